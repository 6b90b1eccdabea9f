"""Things worth knowing about a graph."""

from __future__ import annotations

import enum
from dataclasses import dataclass

from ._locations import Location


class Severity(enum.IntEnum):
    """As `tg_severity` in src/ir/graph.h."""

    NOTE = 0
    WARNING = 1
    BLOCKER = 2


# Kind, subject, message, location and severity, as the extension takes and gives them.
RawFinding = tuple[str, str, str, tuple[str, int] | None, int]


@dataclass(frozen=True)
class Finding:
    kind: str
    subject: str
    message: str
    location: Location | None

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}" + (f" ({self.location})" if self.location else "")
