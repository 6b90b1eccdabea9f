"""Tells when one outcome of a comparison is right at every size, so that it needs no guard.

In `length > 1 and mask is None`, the length does not matter to a call that has a mask. In
`if batch != 1: ids = ids.expand(batch, -1)`, the `if` only skips a view that would change nothing.

Both outcomes are followed by `lookahead`. Where they meet with the same stack and variables, the
rest of the run is the same for both.
"""

from __future__ import annotations

from types import FrameType
from typing import Any

from .identity import Identity
from .lookahead import State, follow, leads_to_raise, running_instruction
from .noop_views import Condition, View
from .wrapper import Wrapper

_REFLECTED = {"<": ">", "<=": ">=", "==": "==", "!=": "!=", ">": "<", ">=": "<="}
_UNASSIGNED = object()


def _differences(frame: FrameType, taken: State, other: State) -> list[tuple[Any, Any]]:
    """The pairs of values on the stack or in a variable that are not one object."""
    if len(taken.stack) != len(other.stack):
        return [(taken, other)]
    pairs = list(zip(taken.stack, other.stack, strict=True))
    for name in taken.stored | other.stored:
        before = frame.f_locals.get(name, _UNASSIGNED)
        pairs.append((taken.stored.get(name, before), other.stored.get(name, before)))
    return [(a, b) for a, b in pairs if a is not b]


def _serves_for(
    frame: FrameType, taken: State, other: State, when: Condition, identity: Identity
) -> bool:
    """Whether `taken` is the same as `other`, in a run in which `when` holds."""
    return all(
        type(a) is View and a.changes_nothing(b, when) and identity.lets_skip(b)
        for a, b in _differences(frame, taken, other)
    )


def only_makes_contiguous(frame: FrameType, tensor: Wrapper) -> bool:
    """Whether `frame` is running `if not x.is_contiguous(): x = x.contiguous()`, or the like."""
    step, after = running_instruction(frame)
    if step is None or step.opname != "CALL":
        return False
    no, yes = (follow(frame, after, outcome) for outcome in (False, True))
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
    step, after = running_instruction(frame)
    if step is None or step.opname != "COMPARE_OP":
        return None
    # Two shapes are compared size by size, with `==` whatever the instruction asks.
    is_asked = step.argval in (operator, _REFLECTED[operator])
    states = {outcome: follow(frame, after, outcome) for outcome in (True, False)}
    for offset in sorted(states[True].keys() & states[False].keys()):
        for outcome in (condition.hint, not condition.hint) if is_asked else (condition.hint,):
            taken, other = states[outcome][offset], states[not outcome][offset]
            when = condition.sym_not() if outcome else condition
            when = when if is_asked else condition.wrap_bool(True)
            if _serves_for(frame, taken, other, when, identity):
                return outcome
    return condition.hint if is_asked and _rejoin_after_same_test(frame, after, condition) else None


def _rejoin_after_same_test(frame: FrameType, offset: int, condition: Condition) -> bool:
    """Whether nothing differs after further comparisons, as in `i != 1 and j != 1 and i != j`.

    Each path passes only those that its own outcome settles. The run still makes them on its path,
    and each leaves a guard unless it has a proof of its own.
    """
    yes = follow(frame, offset, True, condition)
    no = follow(frame, offset, False, condition.sym_not())
    return any(not _differences(frame, yes[at], no[at]) for at in yes.keys() & no.keys())


def is_assertion(frame: FrameType) -> bool:
    """Whether `frame` is running a test whose one outcome raises, and whose other does not."""
    step, after = running_instruction(frame)
    if step is None:
        return False
    takes_outcome = "JUMP" in step.opname or step.opname in ("TO_BOOL", "UNARY_NOT")
    start = step.offset if takes_outcome else after
    return leads_to_raise(frame, start, True) != leads_to_raise(frame, start, False)
