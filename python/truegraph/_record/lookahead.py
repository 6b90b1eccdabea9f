"""Follows one outcome of a test through the bytecode after it, without running any user's code.

The walk goes on as long as the code only reads plain values, names views from `noop_views` and
jumps forward. Any instruction that is not known here ends it, which errs toward a guard.
"""

from __future__ import annotations

import dis
import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any, NamedTuple

from .noop_views import METHODS, Condition, View, is_number, subscripted
from .wrapper import Wrapper

_WITHOUT_EFFECT = {"NOP", "NOT_TAKEN", "EXTENDED_ARG", "PRECALL"}
_LOCAL_LOADS = {"LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_FAST_BORROW", "LOAD_DEREF"}
_PAIR_LOADS = {"LOAD_FAST_LOAD_FAST", "LOAD_FAST_BORROW_LOAD_FAST_BORROW"}
_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)
_NODE_METHODS = {"<": "lt", "<=": "le", "==": "eq", "!=": "ne", ">": "gt", ">=": "ge"}


class _Unknown(Exception):
    """The instruction might run the user's code, or is not one of those followed here."""


class State(NamedTuple):
    stack: list[Any]
    stored: dict[str, Any]  # the variables assigned since the comparison


@dataclass(eq=False, repr=False)
class _Method:
    """Takes both of the stack's places for a bound method, whose order differs by version."""

    name: str
    owner: Wrapper


def _truth(value: Any) -> bool:
    if value is not None and type(value) not in (bool, int, float, str):
        raise _Unknown
    return bool(value)


def _attribute(owner: Any, name: str) -> list[Any]:
    kind: Any = type(owner)
    if kind is Wrapper and name == "shape":
        return [tuple(owner.shape)]
    if kind is Wrapper and name in METHODS:
        return [_Method(name, owner)] * 2
    is_ours = kind in (View, _Method)
    if is_ours or kind.__getattribute__ is not object.__getattribute__ or hasattr(kind, name):
        raise _Unknown
    return [getattr(owner, "__dict__", {})[name]]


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
    return {step.offset: (step, after.offset) for step, after in itertools.pairwise(steps)}


@functools.lru_cache(maxsize=256)
def _originals(code: CodeType) -> dict[int, int]:
    """Since Python 3.12, each side of a branch may get its own copy of a short way to the exit.

    Maps each offset on such a way to the same place in one of the copies.
    """
    first: dict[tuple[object, ...], int] = {}
    originals: dict[int, int] = {}
    following: int | None = None  # None unless the next instruction leads straight to the exit
    for step in reversed(list(dis.get_instructions(code))):
        if step.opname.startswith("RETURN_") and step.opname != "RETURN_GENERATOR":
            following = -1
        elif step.opcode in _JUMPS or step.opname in ("RAISE_VARARGS", "RERAISE"):
            following = None
        if following is not None:
            way = step.opname, step.arg, step.positions, following
            following = originals[step.offset] = first.setdefault(way, step.offset)
    return originals


def running_instruction(frame: FrameType) -> tuple[dis.Instruction | None, int]:
    """With the offset of the next."""
    steps = _instructions(frame.f_code)
    # While Python code is called, the offset may be that of a cache after the instruction.
    step, after = next((steps[at] for at in range(frame.f_lasti, 0, -2) if at in steps), (None, 0))
    # Python 3.11 may make a call from the instruction before it.
    return steps[after] if step and step.opname == "PRECALL" else (step, after)


def _computed(step: dis.Instruction, stack: list[Any], variable: Callable[[str], Any]) -> list[Any]:
    """The stack after an instruction that neither jumps nor assigns."""
    count = step.arg or 0
    match step.opname, stack:
        case name, _ if name in _WITHOUT_EFFECT:
            return stack
        case name, _ if name in _LOCAL_LOADS:
            return [*stack, variable(step.argval)]
        case name, _ if name in _PAIR_LOADS:
            return [*stack, *map(variable, step.argval)]
        case "LOAD_CONST" | "LOAD_SMALL_INT", _:
            return [*stack, step.argval]
        case "LOAD_ATTR" | "LOAD_METHOD", [*rest, owner]:
            is_called = step.opname == "LOAD_METHOD" or "self" in step.argrepr.partition("|")[2]
            values = _attribute(owner, step.argval)
            if len(values) == 1 + is_called:
                return rest + values
        case "COPY", [*_, top] if count == 1:
            return [*stack, top]
        case "POP_TOP", [*rest, top] if type(top) is not View:  # making one may fail
            return rest
        case "TO_BOOL" | "UNARY_NOT", [*rest, top]:
            return [*rest, _truth(top) == (step.opname == "TO_BOOL")]
        case "UNARY_NEGATIVE", [*rest, top] if is_number(top):
            return [*rest, -top]
        case "IS_OP", [*rest, left, right] if View not in (type(left), type(right)):
            return [*rest, (left is right) != bool(count)]
        case "BUILD_TUPLE" | "BUILD_SLICE", _ if 0 < count <= len(stack):
            parts = stack[-count:]
            return [*stack[:-count], slice(*parts) if "SLICE" in step.opname else tuple(parts)]
        case "BINARY_SUBSCR" | "BINARY_OP", [*rest, owner, index] if step.argrepr in ("", "[]"):
            return [*rest, subscripted(owner, index)]
        case "BINARY_SLICE", [*rest, owner, start, stop]:
            return [*rest, subscripted(owner, slice(start, stop))]
        case "CALL", _ if type(method := stack[-count - 2]) is _Method:
            arguments = stack[len(stack) - count :]
            return [*stack[: -count - 2], METHODS[method.name](method.owner, *arguments)]
    raise _Unknown


def _jumped(step: dis.Instruction, after: int, stack: list[Any]) -> tuple[int, list[Any]]:
    """The offset and the stack after a jump forward."""
    if step.argval <= step.offset:
        raise _Unknown
    if step.opname == "JUMP_FORWARD":
        return step.argval, stack
    test = step.opname.partition("_IF_")[2]
    if not _JUMP_TESTS[test.removesuffix("_OR_POP")](stack[-1]):
        return after, stack[:-1]
    return step.argval, stack if test.endswith("_OR_POP") else stack[:-1]


def _compared(operator: str, left: Any, right: Any, known: Condition) -> bool:
    """A number against itself, or the very test that is `known` to hold on this path."""
    if not (is_number(left) and is_number(right)):
        raise _Unknown
    if left is right:
        return operator in ("==", "<=", ">=")
    condition = getattr(known.wrap_int(left), _NODE_METHODS[operator])(right)
    if condition.str() != known.str():
        raise _Unknown
    return True


def follow(
    frame: FrameType, offset: int, outcome: bool, known: Condition = None
) -> dict[int, State]:
    """The state before each instruction that is reached, by its offset."""
    steps = _instructions(frame.f_code)
    originals = _originals(frame.f_code)
    states: dict[int, State] = {}
    stack: list[Any] = [outcome]
    stored: dict[str, Any] = {}

    def variable(name: str) -> Any:
        return stored[name] if name in stored else frame.f_locals[name]

    try:
        while True:
            offset = originals.get(offset, offset)
            states[offset] = State(stack, stored)
            step, offset = steps[offset]
            if step.opname == "JUMP_BACKWARD":  # since Python 3.12, each path has its own
                return states | {step.argval: State(stack, stored)}
            if step.opname == "COMPARE_OP" and known is not None:
                stack = [*stack[:-2], _compared(step.argval, stack[-2], stack[-1], known)]
            elif "JUMP" in step.opname:
                offset, stack = _jumped(step, offset, stack)
            elif step.opname == "STORE_FAST" and type(stored.get(step.argval)) is not View:
                stack, stored = stack[:-1], stored | {step.argval: stack[-1]}
            else:
                stack = _computed(step, stack, variable)
    except (_Unknown, LookupError, TypeError):
        return states


def leads_to_raise(frame: FrameType, offset: int, outcome: bool) -> bool:
    steps = _instructions(frame.f_code)
    offset = max(follow(frame, offset, outcome))
    while offset in steps:
        step, offset = steps[offset]
        if step.opname == "RAISE_VARARGS":
            return True
        if any(word in step.opname for word in ("JUMP", "RETURN", "FOR_ITER", "YIELD")):
            break
    return False
