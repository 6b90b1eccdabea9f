"""Tells whether the model may notice that two tensors are, or are not, one Python object.

Whether `x.contiguous()` is `x` depends on its sizes, and so does a slice that an `if` skips. That
needs a guard only in code that asks with `is` or `id`, uses tensors as keys, or changes the object
itself.
"""

from __future__ import annotations

import dis
import functools
import itertools
import sys
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType
from typing import NamedTuple

from torch import Tensor

from .. import _locations
from .._core import Recorder
from . import running, scopes, source
from .source import Span
from .wrapper import OWN_ATTRIBUTES, Wrapper

_TELLING = frozenset(
    """
    id setattr is_set_to t_ transpose_ squeeze_ unsqueeze_ swapaxes_ swapdims_ resize_ resize_as_
    as_strided_ set_ is_ is_not data_ptr untyped_storage _base _is_view requires_grad_ detach_
    """.split()
)
_NO_TENSORS = ("dtype", "device", "layout", "__class__")
_OPERATIONS = frozenset(dis.opmap[name] for name in ("IS_OP", "STORE_ATTR"))


class _Uses(NamedTuple):
    """What a function does that depends on an object, and not only on its value."""

    compares: bool
    tagged: frozenset[str]  # the variables whose attributes are assigned


@functools.lru_cache(maxsize=1024)
def _uses(code: CodeType) -> _Uses:
    compares, tagged = False, set()
    for part in source.nested_code(source.as_written(code)):
        compares |= not _TELLING.isdisjoint(part.co_names)
        if _OPERATIONS.isdisjoint(part.co_code[::2]):
            continue
        steps = list(dis.get_instructions(part))
        for at, (before, step) in enumerate(itertools.pairwise(steps), start=1):
            if step.opname == "IS_OP":
                compares |= _may_compare_tensors(steps[:at], step)
            elif step.opname == "STORE_ATTR" and before.opname.startswith("LOAD_FAST"):
                tagged.add(before.argval[-1] if type(before.argval) is tuple else before.argval)
    return _Uses(compares, frozenset(tagged))


def _may_compare_tensors(earlier: list[dis.Instruction], test: dis.Instruction) -> bool:
    if earlier[-1].opname == "LOAD_ATTR" and earlier[-1].argval in _NO_TENSORS:
        return False
    right = next(step for step in reversed(earlier) if step.opname != "LOAD_ATTR")
    if right.opname in ("LOAD_CONST", "LOAD_GLOBAL"):
        return False
    start = Span.of_code(test.positions).start
    left = [step for step in earlier if Span.of_code(step.positions).start == start]
    return not any(step.opname == "LOAD_GLOBAL" and step.argval == "type" for step in left)


def _helpers(frame: FrameType) -> Iterator[FunctionType]:
    """The user's functions and methods that the frame's code names."""
    code = frame.f_code
    owner = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
    for name in code.co_names:
        member = scopes.attribute(owner, name) if hasattr(type(owner), name) else None
        for value in (frame.f_globals.get(name), member):
            function = scopes.unbound(value)
            if type(function) is FunctionType and _is_users(function.__code__):
                yield function


def _is_users(code: CodeType) -> bool:
    return _locations.classify_file(code.co_filename) is _locations.FileKind.USER


def _holds(value: object, tensor: Tensor) -> bool:
    if type(value) in (list, tuple):
        return any(item is tensor for item in value)  # type: ignore[attr-defined]
    members = value if type(value) is dict else vars(value) if type(value).__dictoffset__ else {}
    return value is tensor or any(member is tensor for member in members.values())


class Identity:
    def __init__(self, recorder: Recorder, always_matters: bool) -> None:
        self._recorder = recorder
        self._always_matters = always_matters  # as when the model hashes tensors
        self._skipped: set[int] = set()  # the owners of memory with a view that an `if` skips
        self._was_ignored = False  # `matters` has said no
        self._known: dict[int, tuple[CodeType, _Uses]] = {}  # holds the code, so its id stays

    def note_key(self, asker: FrameType) -> bool:
        """The code hashes a tensor. Returns whether earlier answers of `matters` are now wrong."""
        is_torchs = _locations.classify_file(asker.f_code.co_filename) is _locations.FileKind.TORCH
        if is_torchs or _locations.is_own(asker):
            return False
        self._always_matters = True
        return self._was_ignored

    def lets_skip(self, base: Tensor) -> bool:
        """Whether a view of all of `base` may stand for `base` itself."""
        if self.matters(base):
            return False
        self._skipped.add(self._recorder.identify(base)[1])
        return True

    def may_be_skipped(self, tensor: Tensor) -> bool:
        """Whether this may be such a view or its base, which a plain call has as one object."""
        return bool(self._skipped) and self._recorder.identify(tensor)[1] in self._skipped

    def _uses_of(self, frame: FrameType) -> _Uses:
        code = frame.f_code
        if id(code) not in self._known:
            own = _uses(code) if _is_users(code) else _Uses(False, frozenset())
            helpers = _helpers(frame) if _is_users(code) else ()
            compares = own.compares or any(_uses(one.__code__).compares for one in helpers)
            self._known[id(code)] = code, own._replace(compares=compares)
        _, uses = self._known[id(code)]
        return uses

    def matters(self, tensor: Tensor) -> bool:
        """Whether a running function has the tensor in a variable, and it or a caller asks."""
        has_attributes = type(tensor) is Wrapper and not vars(tensor).keys() <= OWN_ATTRIBUTES
        if has_attributes or self._always_matters:
            return True
        frames: list[FrameType] = []
        for frame in running.model_frames(sys._getframe(1)):
            frames.append(frame)
            uses = self._uses_of(frame)
            if uses.compares or (uses.tagged and _may_tag(frame, uses.tagged)):
                if any(_holds(value, tensor) for one in frames for value in one.f_locals.values()):
                    return True
                frames.clear()
        self._was_ignored = True
        return False


def _may_tag(frame: FrameType, names: frozenset[str]) -> bool:
    """Whether one of the variables is a tensor, or may yet become one."""
    variables = frame.f_locals
    return any(name not in variables or isinstance(variables[name], Tensor) for name in names)
