"""Chooses the global names that a run shadows with their `substitutes`.

Python makes `int`, `len`, `math.sqrt` and the like return plain numbers, which pins a size. Where a
run shows that happening, the model runs again with those names shadowed, in the globals of that one
source file. `type` leaves no such trace, so it is shadowed from the start wherever the model's code
names it.
"""

from __future__ import annotations

import builtins
import dis
import sys
import types
from collections.abc import Iterable, MutableMapping
from typing import Any

import torch

from . import consumers, libraries, name_uses, reach, running
from .substitutes import TYPE, symbolic

Names = MutableMapping[str, Any]
_GLOBALS, _ATTRIBUTES = ("LOAD_GLOBAL", "LOAD_NAME"), ("LOAD_ATTR", "LOAD_METHOD")


class SymbolicBuiltins:
    """The global names that have pinned a number so far. A capture runs again while this grows."""

    def __init__(self, roots: Iterable[object] = ()) -> None:
        """The `roots` are the model, its modules and its arguments."""
        self.needs_identity = False  # a run has shown that `Identity` must always matter
        self._functions = reach.functions(roots)
        self._names: dict[tuple[int, str], tuple[Names, Any]] = {}
        self._types = {
            id(function.__globals__): function.__globals__
            for function in self._functions
            if "type" in reach.names_in(function.__code__) and "type" not in function.__globals__
        }
        self._seen: set[tuple[types.CodeType, int]] = set()

    def __len__(self) -> int:
        return len(self._names) + self.needs_identity

    def note_pin(self) -> None:
        """Looks at the call that is running in the nearest frame of a model's own code."""
        frame = next(running.model_frames(sys._getframe()), None)
        if not frame or (frame.f_code, frame.f_lasti) in self._seen:
            return
        self._seen.add((frame.f_code, frame.f_lasti))
        attributes = _names_in_call(frame, _ATTRIBUTES)
        if "numel" in attributes:
            self._names[id(torch.Size), "numel"] = libraries.SIZE_METHODS, libraries.numel
        has_constructor = not attributes.isdisjoint(consumers.OLD_CONSTRUCTORS)
        for name in sorted(_names_in_call(frame, _GLOBALS)):
            meaning = frame.f_globals.get(name, getattr(builtins, name, None))
            is_for_constructor = has_constructor and meaning is torch
            substitute = libraries.TORCH if is_for_constructor else symbolic(meaning)
            if meaning is type or substitute is meaning or self._would_show(frame, name):
                continue
            self._names[id(frame.f_globals), name] = frame.f_globals, substitute
            if frame.f_globals.get("type", TYPE) is TYPE:
                self._types[id(frame.f_globals)] = frame.f_globals

    def _would_show(self, frame: types.FrameType, name: str) -> bool:
        """Whether the model's code in that frame's file may tell a stand-in from `name`."""
        scope = frame.f_globals
        codes = [function.__code__ for function in self._functions if function.__globals__ is scope]
        return any(
            name in reach.names_in(code) and name_uses.may_tell_apart(code, name, scope)
            for code in (frame.f_code, *codes)
        )

    def substitutions(self) -> list[tuple[Names, str, object]]:
        """Each module's globals, a name in them, and what that is to mean."""
        pinning = [(scope, name, new) for (_, name), (scope, new) in self._names.items()]
        return pinning + [(scope, "type", TYPE) for scope in self._types.values()]


def _names_in_call(frame: types.FrameType, loads: tuple[str, ...]) -> set[str]:
    """The names loaded on the lines of the running instruction, unless that is an operator."""
    instructions = list(dis.get_instructions(frame.f_code))
    current = [step for step in instructions if step.offset <= frame.f_lasti][-1]
    if not any(word in current.opname for word in ("CALL", "UNPACK", "FOR_ITER")):
        return set()
    if not current.positions or not current.positions.lineno:
        return set()
    lines = range(current.positions.lineno, (current.positions.end_lineno or 0) + 1)
    return {
        step.argval
        for step in instructions
        if step.opname in loads and step.positions and step.positions.lineno in lines
    }
