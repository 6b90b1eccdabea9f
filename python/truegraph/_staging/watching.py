"""Hears of each function that runs once something has been staged.

That finds the globals which a statement can change, the `is` tests which could tell a merged value
from a plain one, and the calls which a confined side must not make.
"""

from __future__ import annotations

import ctypes
import dis
import functools
import sys
from collections.abc import Callable, Sequence
from types import BuiltinFunctionType, CodeType, FrameType
from typing import Any

from torch import nn

from .. import _core, _locations, _undo
from .._locations import FileKind, Location, classify_file
from .._record import source
from . import sandbox
from .sites import Refusal, Site
from .snapshots import Snapshot
from .values import NUMBER_KINDS, is_tensor

_IS = dis.opmap["IS_OP"]


class Watcher:
    def __init__(
        self, snapshots: Sequence[Snapshot], abandon: Callable[[Site, str], object]
    ) -> None:
        self._snapshots, self._abandon = snapshots, abandon
        self.unrewritten_tests: set[Location] = set()  # whose functions must be rewritten
        self._seen: dict[int | None, bool] = {}  # as `_core.watch_calls` takes it
        self._codes: dict[int, CodeType] = {}  # so that no other gets the id of one that is seen
        self._seen_for_snapshots: set[int] = set()
        self._boundary: CodeType | None = None
        self._is_on = False

    def prepare(self, boundary: CodeType) -> None:
        """Lasts as long as the scope. `boundary` is the code that calls the model."""
        self._boundary = boundary
        _undo.later(self._stop, sys.getprofile())

    def _stop(self, profiler: Any) -> None:
        if self._is_on:
            sys.setprofile(profiler if callable(profiler) else None)
            if profiler is not None and not callable(profiler):  # cProfile's, before Python 3.12
                profiler.enable()

    def start(self) -> None:
        if self._is_on:
            return
        self._is_on = True
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame.f_code is not self._boundary:
            self._on_call(frame)
            frame = frame.f_back
        address = ctypes.cast(ctypes.pythonapi.PyEval_SetProfile, ctypes.c_void_p).value
        assert address is not None
        _core.watch_calls(address, self._seen, self._on_call, self._on_native_call)

    def note_snapshot(self) -> None:
        """The newest has yet to hear of any code."""
        generators = [id(frame.f_code) for frame in self._snapshots[-1].generator_frames]
        for key in (*self._seen_for_snapshots, *generators):
            self._seen.pop(key, None)
        self._seen_for_snapshots.clear()

    def hear_native_calls(self, is_wanted: bool) -> None:
        self._seen[None] = is_wanted

    def _on_native_call(self, frame: FrameType, callee: BuiltinFunctionType) -> bool:
        is_checked = sandbox.confinement.is_on and not _locations.is_own(frame)
        return is_checked and sandbox.check_native_call(callee, frame)

    def _on_call(self, frame: FrameType) -> None:
        code = frame.f_code
        self._codes[id(code)] = code
        for snapshot in reversed(self._snapshots):
            if frame in snapshot.generator_frames:
                self._abandon(snapshot.site, "it advances a generator that was made before it")
        may_resume = any(f.f_code is code for s in self._snapshots for f in s.generator_frames)
        if not sandbox.check_call(frame) and not may_resume:
            self._seen[id(code)] = not _locations.is_own(frame)
        if classify_file(code.co_filename) is FileKind.USER and code.co_name != "<module>":
            self._seen_for_snapshots.add(id(code))
            self._on_users_call(code, frame.f_globals)

    def _on_users_call(self, code: CodeType, scope: dict[str, Any]) -> None:
        for snapshot in self._snapshots:
            try:
                snapshot.watch_globals(code, scope)
            except Refusal as refusal:
                self._abandon(snapshot.site, str(refusal))
        for line, name in () if source.is_rewritten(code) else _identity_tests(code):
            if name is None or _may_lead_to_merged(scope.get(name)):
                file = _locations.shown_name(code.co_filename)
                self.unrewritten_tests.add(Location(file, line))


def _may_lead_to_merged(value: object) -> bool:
    return is_tensor(value) or type(value) in NUMBER_KINDS or isinstance(value, nn.Module)


@functools.lru_cache(maxsize=4096)
def _identity_tests(code: CodeType) -> tuple[tuple[int, str | None], ...]:
    """Each line with an `is` or an `id` that could tell a merged value from what it stands for.

    If the right operand is a global, its name comes with it.
    """
    may_test = _IS in code.co_code[::2] or "id" in code.co_names
    if not may_test or "__create_fn__" in code.co_qualname:
        return ()
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    found = []
    for at, step in enumerate(steps):
        if not step.positions or not step.positions.lineno:
            continue
        if (step.opname, step.argval) == ("LOAD_GLOBAL", "id"):
            found.append((step.positions.lineno, None))
        if step.opcode != _IS:
            continue
        operand = steps[at - 1]
        if operand.opname == "LOAD_CONST" and type(operand.argval) is not bool:
            continue
        start = next(one for one in reversed(steps[:at]) if one.opname != "LOAD_ATTR")
        name = start.argval if start.opname == "LOAD_GLOBAL" else None
        found.append((step.positions.lineno, name))
    return tuple(found)
