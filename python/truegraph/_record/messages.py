"""Tells when a number is made text only for a message, which needs no guard.

Models print shapes, and libraries pass `f"wrong height {height}"` to checks that never show it.
Text that goes anywhere else, such as into a key, may decide what the model does.
"""

from __future__ import annotations

import dis
import functools
import re
import sys
from types import CodeType, FrameType

from .. import _locations

_TELLS = re.compile(
    r"(^|_)(p?print|log|debug|info|warn|warning|error|exception|critical|assert|check)($|_)"
    r"|^record_function$"
)
_NAME_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_ATTR", "LOAD_METHOD", "LOAD_DEREF")
_ENDS_A_STATEMENT = ("POP_TOP", "BEFORE_WITH")

_Span = tuple[tuple[int, int], tuple[int, int]]


def _span(step: dis.Instruction) -> _Span | None:
    line, end_line, column, end_column = step.positions or (None,) * 4
    if line is None or end_line is None or column is None or end_column is None:
        return None
    return (line, column), (end_line, end_column)


@functools.lru_cache(maxsize=1024)
def _is_in_message(code: CodeType, offset: int) -> bool:
    """Whether the instruction is part of a statement such as `print(...)` or `log.info(...)`."""
    steps = [(step, span) for step in dis.get_instructions(code) if (span := _span(step))]
    earlier = [(step, span) for step, span in steps if step.offset <= offset]
    if not earlier:
        return False
    start, end = earlier[-1][1]
    for at in range(len(earlier) - 1, len(steps) - 1):
        (step, (first, last)), (following, _) = steps[at], steps[at + 1]
        is_around = step.opname.startswith("CALL") and first <= start and end <= last
        if is_around and following.opname in _ENDS_A_STATEMENT:
            names = [
                s.argval for s, span in earlier if span[0] == first and s.opname in _NAME_LOADS
            ]
            return bool(names and _TELLS.search(names[-1]))
    return False


def is_for_message() -> bool:
    """Whether the nearest code that may be a model's wants text only to show it."""
    frame: FrameType | None = sys._getframe(1)
    while frame and not _locations.may_be_model(frame.f_code.co_filename):
        frame = frame.f_back
    return frame is not None and _is_in_message(frame.f_code, frame.f_lasti)
