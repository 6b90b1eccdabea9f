"""Things worth knowing about a graph."""

from __future__ import annotations

import enum
import sys
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from . import _core
from ._errors import GraphWarning
from ._locations import Location, is_own

_MOST_SHOWN = 5


class Severity(enum.IntEnum):
    NOTE = _core.NOTE
    WARNING = _core.WARNING  # shown to the user unasked
    BLOCKER = _core.BLOCKER  # the graph can be drawn, but not run or exported


class Kind(enum.StrEnum):
    """The kinds that the Python side makes or looks for. docs/python-api.md lists them all."""

    DIFFERS_FROM_EAGER = "differs-from-eager"
    ESCAPED_VALUE = "escaped-value"
    EXPORT_HOOK = "export-hook"
    FREE_SIGNS = "free-signs"
    NO_GRADIENT = "no-gradient"
    OPAQUE_TENSOR = "opaque-tensor"
    OVERLAPPING_WRITE = "overlapping-write"
    PINNED_SIZE = "pinned-size"
    PYTHON_STATE = "python-state"
    QUANTIZATION = "quantization"
    UNINITIALIZED_READ = "uninitialized-read"
    UNKNOWN_NAME = "unknown-name"
    UNSTAGED = "unstaged"
    UNVERIFIED = "unverified"
    VALUE_BRANCH = "value-branch"


@dataclass(frozen=True)
class Finding:
    kind: str
    subject: str
    message: str
    location: Location | None

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}" + (f" ({self.location})" if self.location else "")


class RatedFinding(NamedTuple):
    """A finding with its severity, as the extension takes it."""

    kind: str
    subject: str
    message: str
    location: tuple[str, int] | None
    severity: int = Severity.WARNING

    def unrated(self) -> Finding:
        return Finding(self.kind, self.subject, self.message, Location.of(self.location))


# Compares a capture with a plain call, and gives the blocker if they differ.
Comparison = Callable[[], RatedFinding | None]


def findings_of(graph: _core.Graph) -> list[RatedFinding]:
    return [RatedFinding(*fields) for fields in _core.findings(graph)]


def printable(line: str) -> str:
    """Safe for a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)


def warn(findings: Iterable[RatedFinding]) -> None:
    """One warning, at the caller's line, for the findings that matter; none if none do."""
    lines = [
        str(finding.unrated())
        for finding in sorted(findings, key=lambda finding: -finding.severity)
        if finding.severity >= Severity.WARNING
    ]
    if len(lines) > _MOST_SHOWN:
        lines[_MOST_SHOWN:] = [f"and {len(lines) - _MOST_SHOWN} more, in `graph.findings`"]
    if not lines:
        return
    level = 1
    while is_own(sys._getframe(level - 1)):
        level += 1
    warnings.warn("\n  ".join(map(printable, lines)), GraphWarning, stacklevel=level)
