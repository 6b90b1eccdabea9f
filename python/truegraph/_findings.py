"""Things worth knowing about a graph."""

from __future__ import annotations

import enum
import os
import sys
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ._errors import GraphWarning
from ._locations import Location

_MOST_SHOWN = 5


class Severity(enum.IntEnum):
    """As `tg_severity` in src/ir/graph.h."""

    NOTE = 0
    WARNING = 1
    BLOCKER = 2


# Kind, subject, message, location and severity, as the extension takes and gives them.
RawFinding = tuple[str, str, str, tuple[str, int] | None, int]

# Compares a capture with a plain call, and gives the blocker if they differ.
Comparison = Callable[[], RawFinding | None]


@dataclass(frozen=True)
class Finding:
    kind: str
    subject: str
    message: str
    location: Location | None

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}" + (f" ({self.location})" if self.location else "")


def warn(findings: Iterable[RawFinding]) -> None:
    """One warning, at the caller's line, for the findings that matter; none if none do."""
    lines = [
        str(Finding(kind, subject, message, Location(*at) if at else None))
        for kind, subject, message, at, severity in sorted(findings, key=lambda raw: -raw[4])
        if severity >= Severity.WARNING
    ]
    if len(lines) > _MOST_SHOWN:
        lines[_MOST_SHOWN:] = [f"and {len(lines) - _MOST_SHOWN} more, in `graph.findings`"]
    if not lines:
        return
    level, own = 1, os.path.dirname(__file__) + os.sep
    while sys._getframe(level - 1).f_code.co_filename.startswith(own):
        level += 1
    printable = ["".join(c if c.isprintable() else repr(c)[1:-1] for c in line) for line in lines]
    warnings.warn("\n  ".join(printable), GraphWarning, stacklevel=level)
