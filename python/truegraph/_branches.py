"""Tells when a comparison cannot change what a program does, and so needs no guard.

In `length > 1 and mask is None`, the length does not matter to a call that has a mask. Both
outcomes are followed through the bytecode after the comparison, as long as that only reads plain
values and jumps. If they arrive at one instruction with the same stack, the rest of the run is the
same for both. Any instruction that is not known here ends the walk, which errs toward a guard.
"""

from __future__ import annotations

import dis
import functools
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

_WITHOUT_EFFECT = {"NOP", "NOT_TAKEN", "EXTENDED_ARG"}
_LOCAL_LOADS = {"LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_FAST_BORROW", "LOAD_DEREF"}


class _Unknown(Exception):
    """The instruction might run the user's code, or is not one of those followed here."""


def _truth(value: Any) -> bool:
    if value is not None and type(value) not in (bool, int, float, str):
        raise _Unknown
    return bool(value)


def _attribute(owner: Any, name: str) -> Any:
    kind = type(owner)
    if kind.__getattribute__ is not object.__getattribute__ or hasattr(kind, name):
        raise _Unknown
    return getattr(owner, "__dict__", {})[name]


_JUMP_TESTS: dict[str, Callable[[Any], bool]] = {
    "TRUE": _truth,
    "FALSE": lambda value: not _truth(value),
    "NONE": lambda value: value is None,
    "NOT_NONE": lambda value: value is not None,
}


@functools.lru_cache(maxsize=256)
def _instructions(code: CodeType) -> dict[int, tuple[dis.Instruction, int]]:
    """By offset: each instruction, and the offset of the next."""
    steps = list(dis.get_instructions(code))
    return {
        step.offset: (step, after.offset) for step, after in zip(steps, steps[1:], strict=False)
    }


def _computed(frame: FrameType, step: dis.Instruction, stack: list[Any]) -> list[Any]:
    """The stack after an instruction that is no jump."""
    match step.opname, stack:
        case name, _ if name in _WITHOUT_EFFECT:
            return stack
        case name, _ if name in _LOCAL_LOADS:
            return [*stack, frame.f_locals[step.argval]]
        case "LOAD_CONST", _:
            return [*stack, step.argval]
        case "LOAD_ATTR", [*rest, owner]:
            return [*rest, _attribute(owner, step.argval)]
        case "COPY", [*_, top] if step.arg == 1:
            return [*stack, top]
        case "POP_TOP", [*rest, _]:
            return rest
        case "TO_BOOL" | "UNARY_NOT", [*rest, top]:
            return [*rest, _truth(top) == (step.opname == "TO_BOOL")]
        case "IS_OP", [*rest, left, right]:
            return [*rest, (left is right) != bool(step.arg)]
    raise _Unknown


def _jumped(step: dis.Instruction, after: int, stack: list[Any]) -> tuple[int, list[Any]]:
    if step.argval <= step.offset:
        raise _Unknown
    if step.opname == "JUMP_FORWARD":
        return step.argval, stack
    test = step.opname.partition("_IF_")[2]
    if not _JUMP_TESTS[test.removesuffix("_OR_POP")](stack[-1]):
        return after, stack[:-1]
    return step.argval, stack if test.endswith("_OR_POP") else stack[:-1]


def _followed(frame: FrameType, offset: int, stack: list[Any]) -> tuple[int, list[Any]]:
    steps = _instructions(frame.f_code)
    try:
        while True:
            step, after = steps[offset]
            if "JUMP" in step.opname:
                offset, stack = _jumped(step, after, stack)
            else:
                offset, stack = after, _computed(frame, step, stack)
    except (_Unknown, LookupError):
        return offset, stack


def is_moot(frame: FrameType) -> bool:
    """Whether `frame` is running a comparison whose outcome makes no difference."""
    step, after = _instructions(frame.f_code).get(frame.f_lasti, (None, 0))
    if step is None or step.opname != "COMPARE_OP":
        return False
    (end, stack), (other_end, other) = (_followed(frame, after, [way]) for way in (True, False))
    return end == other_end and list(map(id, stack)) == list(map(id, other))
