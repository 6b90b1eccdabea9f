"""Says where a model raised, and keeps the graph of the run so far."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from torch import Tensor

from .. import _core, _locations, _torch
from .._call.program import Program
from .._record.session import Session
from .._record.wrapper import Wrapper, operands

_MAX_MESSAGE = 300


class PartialGraph(NamedTuple):
    error: Exception
    graph: _core.Graph
    program: Program


@dataclass(eq=False)
class Failures:
    """The graphs of the runs that raised. A capture may go on after one, and try another way."""

    _found: list[PartialGraph] = field(default_factory=list)

    def add(self, partial: PartialGraph) -> None:
        self._found.append(partial)

    def take(self, error: Exception) -> PartialGraph | None:
        """That of the run which `error` ended. Forgets all, as tracebacks hold activations."""
        found, self._found = self._found, []
        return next((partial for partial in found if partial.error is error), None)


def locate(session: Session, error: Exception, arguments: object) -> None:
    """`error` is leaving a call with these arguments. The innermost place counts."""
    tensors = [_torch.local_part(one) for one in operands(arguments) if isinstance(one, Tensor)]
    known = [one for one in tensors if type(one) is Wrapper or session.knows(one)]
    with _torch.Aside():
        session.recorder.note_failure(error, known, _locations.of_error(error))


def add_note(session: Session, error: Exception) -> None:
    locate(session, error, ())
    note = f"truegraph: raised {session.recorder.failure_text()}"
    if note not in getattr(error, "__notes__", ()):
        error.add_note(note)


def graph_so_far(session: Session, error: Exception) -> _core.Graph:
    """Ends the recording."""
    message = str(error).strip().partition("\n")[0][:_MAX_MESSAGE]
    session.recorder.end_at_failure(type(error).__name__, message)
    return session.recorder.finish()
