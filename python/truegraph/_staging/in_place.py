"""Whether a new object may be the result of `left + right`, for `right.__radd__`.

Python calls that for `left += right` too, before it would extend a list in place.
"""

from __future__ import annotations

import ast
import dis
import operator
import sys
from types import FrameType

from .._record import running


class _Probe:
    def __radd__(self, left: object) -> int:
        return sys.getrefcount(left)


def _count_with_one_holder() -> int:
    holder: list[object] = [[]]
    holder[0] += _Probe()  # type: ignore[operator]
    return holder[0]  # type: ignore[return-value]


_WITH_ONE_HOLDER = _count_with_one_holder()


def _only_adds(frame: FrameType) -> bool:
    """Whether the running call is of a function that changes no operand."""
    here = running.expression(frame)
    if here is None or not isinstance(here.node, ast.Call):
        return False
    callee = here.scope.meaning(here.node.func)
    return callee is sum or callee is operator.add


def may_be_replaced(references: int, frame: FrameType) -> bool:
    """`references` is the count that `__radd__` finds for `left`, and `frame` is its caller."""
    steps = [step for step in dis.get_instructions(frame.f_code) if step.opname != "EXTENDED_ARG"]
    at = max(at for at, step in enumerate(steps) if step.offset <= frame.f_lasti)
    if steps[at].opname != "BINARY_OP":
        return _only_adds(frame)
    # Python 3.14 may use a local variable without counting it. Rewriting makes it a cell.
    is_counted = not steps[at + 1].opname.startswith("STORE_FAST")
    return steps[at].argrepr == "+" or (is_counted and references <= _WITH_ONE_HOLDER)
