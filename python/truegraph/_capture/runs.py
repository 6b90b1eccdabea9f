"""A capture: as many recorded runs as keep the sizes symbolic, then one plain call."""

from __future__ import annotations

import dataclasses

import torch

from .. import _core, _locations
from .._call.arguments import Call
from .._call.program import Program
from .._call.state import State
from .._errors import Error, UnsupportedError
from .._findings import Comparison, Kind, RatedFinding, Severity, findings_of
from .._record.intercepts import NeedsAutograd
from . import environment, lazy_modules, plain_call, staged_runs
from .attempt import Attempt, Options, Recording, builtins_for

_MAX_RERUNS = 4


@dataclasses.dataclass(eq=False, repr=False)
class Capture:
    graph: _core.Graph
    program: Program
    comparison: Comparison  # makes the plain call, if the options ask for one
    is_staged: bool


def checked(call: Call, options: Options) -> Capture:
    captured = unchecked(call, options)
    if blocker := captured.comparison():
        _core.add_finding(captured.graph, blocker)
    return captured


@environment.exclusive
def unchecked(call: Call, options: Options) -> Capture:
    """Leaves the plain call to the caller, who may have a better time for it."""
    state = lazy_modules.materialized_state(call)
    findings: list[RatedFinding] = []
    if options.control_flow and (options.has_autograd or options.values or options.failures):
        reason = "`backward`, `values` and `partial` follow one path"
        findings = [staged_runs.given_up(call, reason)]
    elif options.control_flow:
        outcome = staged_runs.find(call, state, options)
        findings = outcome.findings
        if outcome.recording and (staged := _validated(outcome.recording, outcome.first)):
            return _with_findings(staged, findings)
        if outcome.recording and outcome.recording.attempt.is_staged:
            findings = [staged_runs.given_up(call, "with them staged, it gives other results")]
    return _with_findings(_capture_of(*_best_attempt(call, state, options)), findings)


def _with_findings(captured: Capture, findings: list[RatedFinding]) -> Capture:
    for finding in findings:
        _core.add_finding(captured.graph, finding)
    return captured


def _validated(recording: Recording, first: Recording | None) -> Capture | None:
    """A run of changed code must give what the code gives as it is."""
    attempt, graph = recording
    if first is None:
        if attempt.options.check and _compare(attempt, graph) is None:
            return Capture(graph, attempt.program, lambda: None, attempt.is_staged)
        first = _best_attempt(attempt.call, attempt.state, attempt.options)
    is_same = first.attempt is attempt or not plain_call.disagree(attempt, first.attempt)
    return _capture_of(attempt, graph) if is_same else None


def _capture_of(attempt: Attempt, graph: _core.Graph) -> Capture:
    @environment.exclusive
    def comparison() -> RatedFinding | None:
        return _compare(attempt, graph) if attempt.options.check and not attempt.is_step else None

    return Capture(graph, attempt.program, comparison, attempt.is_staged)


def _best_attempt(call: Call, state: State, options: Options) -> Recording:
    builtins = builtins_for(call, state)
    attempt = Attempt(call, state, builtins, options)
    try:
        best = Recording(attempt, attempt.run())
    except NeedsAutograd:
        options = dataclasses.replace(options, has_autograd=True)
        return _best_attempt(call, state, options)
    except Error:
        raise
    except Exception as error:
        if options.check and _runs_plainly(attempt):
            raise UnsupportedError(
                f"the model runs, but not while it is captured: {type(error).__name__}: {error}"
                + _locations.at(_locations.of_error(error))
            ) from error
        raise
    tried = 0
    for _ in range(_MAX_RERUNS):
        if len(builtins) == tried:
            break
        tried = len(builtins)
        attempt = Attempt(call, state, builtins, options)
        try:
            rerun = Recording(attempt, attempt.run())
        except Exception:  # the model uses a substituted name in another way; its sizes stay pinned
            break
        if plain_call.disagree(attempt, best.attempt):
            break
        best = rerun
    return best


def _runs_plainly(attempt: Attempt) -> bool:
    try:
        plain_call.run(attempt, is_complete=True)
    except Exception:
        return False
    return True


def _compare(attempt: Attempt, recorded: _core.Graph) -> RatedFinding | None:
    is_meta = any(torch.is_tensor(value) and value.is_meta for _, value in attempt.results)
    if is_meta or attempt.session.opaque.blocks_graph:
        return None
    location = None
    try:
        difference = plain_call.compare(attempt, plain_call.run(attempt))
    except Exception as error:
        difference = f"the model runs, but a plain call raises {type(error).__name__}: {error}"
        location = _locations.of_error(error)
    # A plain call reads whatever the memory held, so its result says nothing then.
    if difference is None or _reads_uninitialized(recorded):
        return None
    message = (
        f"While it is captured, {difference}. The model can tell that it is captured, or keeps "
        "state outside its modules; `check=False` accepts the captured run."
    )
    location = location or _locations.of_definition(attempt.call.model)
    return RatedFinding(Kind.DIFFERS_FROM_EAGER, "", message, location, Severity.BLOCKER)


def _reads_uninitialized(recorded: _core.Graph) -> bool:
    findings = findings_of(_core.functionalize(recorded, True))
    return any(finding.kind == Kind.UNINITIALIZED_READ for finding in findings)
