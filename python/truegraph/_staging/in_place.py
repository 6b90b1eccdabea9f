"""Whether a new object may be the result of `left + right`, for `right.__radd__`.

Python calls that for `left += right` too, before it would extend a list in place.
"""

from __future__ import annotations

import dis
import sys
from types import FrameType


class _Probe:
    def __radd__(self, left: object) -> int:
        return sys.getrefcount(left)


def _counts_with_one_holder() -> tuple[int, int]:
    """For a local variable, which Python may load without a new reference; and for any other."""
    local: object = []
    local += _Probe()  # type: ignore[operator]
    holder: list[object] = [[]]
    holder[0] += _Probe()  # type: ignore[operator]
    return local, holder[0]  # type: ignore[return-value]


_IN_A_LOCAL, _ELSEWHERE = _counts_with_one_holder()


def may_be_replaced(references: int, frame: FrameType) -> bool:
    """`references` is the count that `__radd__` finds for `left`, and `frame` is its caller."""
    steps = [step for step in dis.get_instructions(frame.f_code) if step.opname != "EXTENDED_ARG"]
    at = max(at for at, step in enumerate(steps) if step.offset <= frame.f_lasti)
    if steps[at].opname != "BINARY_OP":  # `sum`, or a function of `operator`
        return "iadd" not in frame.f_code.co_names
    is_local = steps[at + 1].opname.startswith("STORE_FAST")
    return steps[at].argrepr == "+" or references <= (_IN_A_LOCAL if is_local else _ELSEWHERE)
