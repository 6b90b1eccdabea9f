"""The capture behind `capture` and `add_graph`, which may be of a step, or of a run that raises."""

from __future__ import annotations

import dataclasses

from .. import _core
from .._call.arguments import Call
from .._call.program import Program
from . import runs
from .attempt import Options
from .failure import Failures


def captured(call: Call, options: Options, *, partial: bool) -> tuple[_core.Graph, Program]:
    """With `partial`, an exception from the model gives the graph so far."""
    failures = Failures() if partial else None
    options = dataclasses.replace(
        options, has_autograd=options.backward, allows_step=True, failures=failures
    )
    try:
        whole = runs.checked(call, options)
    except Exception as error:
        found = failures.take(error) if failures else None
        if found is None:
            raise
        return found.graph, found.program
    return whole.graph, whole.program
