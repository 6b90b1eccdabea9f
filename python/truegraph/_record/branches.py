"""Tells when one outcome of a comparison is right at every size, so that it needs no guard.

In `length > 1 and mask is None`, the length does not matter to a call that has a mask. In
`if batch != 1: ids = ids.expand(batch, -1)`, the `if` only skips a view that would change nothing.

Both outcomes are followed through the bytecode after the comparison, as long as that only reads
plain values, names such views and jumps forward. Where they meet with the same stack and
variables, the rest of the run is the same for both. Any instruction that is not known here ends
the walk, which errs toward a guard.
"""

from __future__ import annotations

import dis
import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any, NamedTuple

from .identity import Identity
from .noop_views import METHODS, Condition, View, is_number, subscripted
from .wrapper import Wrapper

_WITHOUT_EFFECT = {"NOP", "NOT_TAKEN", "EXTENDED_ARG", "PRECALL"}
_LOCAL_LOADS = {"LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_FAST_BORROW", "LOAD_DEREF"}
_PAIR_LOADS = {"LOAD_FAST_LOAD_FAST", "LOAD_FAST_BORROW_LOAD_FAST_BORROW"}
_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)
_NODE_METHODS = {"<": "lt", "<=": "le", "==": "eq", "!=": "ne", ">": "gt", ">=": "ge"}
_REFLECTED = {"<": ">", "<=": ">=", "==": "==", "!=": "!=", ">": "<", ">=": "<="}


class _Unknown(Exception):
    """The instruction might run the user's code, or is not one of those followed here."""


class _Point(NamedTuple):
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


def _running(frame: FrameType) -> tuple[dis.Instruction | None, int]:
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


def _followed(
    frame: FrameType, offset: int, outcome: bool, known: Condition = None
) -> dict[int, _Point]:
    """How things stand before each instruction that is reached, by its offset."""
    steps = _instructions(frame.f_code)
    originals = _originals(frame.f_code)
    points: dict[int, _Point] = {}
    stack: list[Any] = [outcome]
    stored: dict[str, Any] = {}

    def variable(name: str) -> Any:
        return stored[name] if name in stored else frame.f_locals[name]

    try:
        while True:
            offset = originals.get(offset, offset)
            points[offset] = _Point(stack, stored)
            step, offset = steps[offset]
            if step.opname == "JUMP_BACKWARD":  # since Python 3.12, each path has its own
                return points | {step.argval: _Point(stack, stored)}
            if step.opname == "COMPARE_OP" and known is not None:
                stack = [*stack[:-2], _compared(step.argval, stack[-2], stack[-1], known)]
            elif "JUMP" in step.opname:
                offset, stack = _jumped(step, offset, stack)
            elif step.opname == "STORE_FAST" and type(stored.get(step.argval)) is not View:
                stack, stored = stack[:-1], stored | {step.argval: stack[-1]}
            else:
                stack = _computed(step, stack, variable)
    except (_Unknown, LookupError, TypeError):
        return points


def _differences(frame: FrameType, taken: _Point, other: _Point) -> list[tuple[Any, Any]]:
    if len(taken.stack) != len(other.stack):
        return [(taken, other)]
    pairs = list(zip(taken.stack, other.stack, strict=True))
    for name in taken.stored | other.stored:
        before = frame.f_locals.get(name, _Unknown)
        pairs.append((taken.stored.get(name, before), other.stored.get(name, before)))
    return [(a, b) for a, b in pairs if a is not b]


def _serves_for(
    frame: FrameType, taken: _Point, other: _Point, when: Condition, identity: Identity
) -> bool:
    """Whether `taken` is the same as `other`, in a run in which `when` holds."""
    return all(
        type(a) is View and a.changes_nothing(b, when) and not identity.matters(b)
        for a, b in _differences(frame, taken, other)
    )


def only_makes_contiguous(frame: FrameType, tensor: Wrapper) -> bool:
    """Whether `frame` is running `if not x.is_contiguous(): x = x.contiguous()`, or the like."""
    step, after = _running(frame)
    if step is None or step.opname != "CALL":
        return False
    no, yes = (_followed(frame, after, outcome) for outcome in (False, True))
    return any(
        all(
            type(a) is View and a.needs_density and a.base is b is tensor
            for a, b in _differences(frame, no[offset], yes[offset])
        )
        for offset in no.keys() & yes.keys()
    )


def outcome_for_all(
    frame: FrameType, operator: str, condition: Condition, identity: Identity
) -> bool | None:
    """An outcome of the comparison that `frame` is running which is right at every size."""
    step, after = _running(frame)
    if step is None or step.opname != "COMPARE_OP":
        return None
    # Two shapes are compared size by size, with `==` whatever the instruction asks.
    is_asked = step.argval in (operator, _REFLECTED[operator])
    points = {outcome: _followed(frame, after, outcome) for outcome in (True, False)}
    for offset in sorted(points[True].keys() & points[False].keys()):
        for outcome in (condition.hint, not condition.hint) if is_asked else (condition.hint,):
            taken, other = points[outcome][offset], points[not outcome][offset]
            when = condition.sym_not() if outcome else condition
            when = when if is_asked else condition.wrap_bool(True)
            if _serves_for(frame, taken, other, when, identity):
                return outcome
    return condition.hint if is_asked and _meet_again(frame, after, condition) else None


def _meet_again(frame: FrameType, offset: int, condition: Condition) -> bool:
    """Whether nothing differs after further comparisons, as in `i != 1 and j != 1 and i != j`."""
    yes = _followed(frame, offset, True, condition)
    no = _followed(frame, offset, False, condition.sym_not())
    return any(not _differences(frame, yes[at], no[at]) for at in yes.keys() & no.keys())


def _raises(frame: FrameType, offset: int, outcome: bool) -> bool:
    """Whether the outcome leads straight to a `raise`."""
    steps = _instructions(frame.f_code)
    offset = max(_followed(frame, offset, outcome))
    while offset in steps:
        step, offset = steps[offset]
        if step.opname == "RAISE_VARARGS":
            return True
        if any(word in step.opname for word in ("JUMP", "RETURN", "FOR_ITER", "YIELD")):
            break
    return False


def is_assertion(frame: FrameType) -> bool:
    """Whether `frame` is running a test whose one outcome raises, and whose other does not."""
    step, after = _running(frame)
    if step is None:
        return False
    takes_outcome = "JUMP" in step.opname or step.opname in ("TO_BOOL", "UNARY_NOT")
    start = step.offset if takes_outcome else after
    return _raises(frame, start, True) != _raises(frame, start, False)
