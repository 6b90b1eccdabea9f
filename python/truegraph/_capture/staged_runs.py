"""Records a model again and again, each time with more of its branches and loops staged."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass

from .. import _core, _locations
from .._call.arguments import Call
from .._call.state import State
from .._findings import Kind, RatedFinding
from .._record.intercepts import NeedsAutograd
from .._staging import plan as planning
from .._staging.rewriting import rewritten
from .._staging.sites import Abandon, Refusal, Restart, Site
from .._staging.stager import Stager
from .attempt import Attempt, Options, Recording, builtins_for

_MOST_RUNS = 40


@dataclass(eq=False, repr=False)
class Outcome:
    recording: Recording | None  # None if staging came to nothing
    first: Recording | None  # the model's code as it is, if such a run came to its end
    findings: list[RatedFinding]


def find(call: Call, state: State, options: Options) -> Outcome:
    """Ends with the first run that finds nothing more to stage: for most models, the first."""
    plan, builtins = planning.Plan(rewritten), builtins_for(call, state)
    first: Recording | None = None
    trouble = "there are too many of them"
    for _ in range(_MOST_RUNS):
        is_untouched, builtin_count = not plan.functions and not builtins, len(builtins)
        attempt = Attempt(call, state, builtins, options, plan)
        stager, start = attempt.stager, time.monotonic()
        assert stager is not None
        graph, failure = _run(attempt, stager)
        plan.longest_run = max(plan.longest_run, time.monotonic() - start)
        if graph is not None and is_untouched and not stager.staged:
            first = Recording(attempt, graph)
        # A symbolic `int` or `len` may be all that the code needs.
        if len(builtins) > builtin_count and graph is not None and not plan.functions:
            continue
        has_more_to_try = plan.want(stager.lines_to_rewrite) or len(builtins) > builtin_count
        # With more functions rewritten, a failure may not come again.
        if failure and (failure.is_final or not (has_more_to_try or failure.blame(plan))):
            trouble = failure.reason
            break
        if graph is not None and not has_more_to_try:
            if not stager.watcher.unrewritten_tests:
                return Outcome(Recording(attempt, graph), first, _findings(plan, stager))
            place = min(stager.watcher.unrewritten_tests)
            trouble = f"the `is` at {place} is in code that cannot be rewritten"
            break
    return Outcome(None, first, [given_up(call, trouble)] if plan.functions else [])


def given_up(call: Call, reason: str) -> RatedFinding:
    message = f"The model's branches and loops keep their guards: {reason}."
    return RatedFinding(Kind.UNSTAGED, "model", message, _locations.of_definition(call.model))


@dataclass(frozen=True)
class _Failure:
    reason: str
    suspects: Sequence[Site] = ()  # the staged statements that may have caused it, likeliest first
    is_final: bool = False  # no change to the plan can help

    def blame(self, plan: planning.Plan) -> bool:
        """Changes the plan for the first suspect that allows it. Whether there was one."""
        return any(plan.blame(site, self.reason) for site in self.suspects)


def _run(attempt: Attempt, stager: Stager) -> tuple[_core.Graph | None, _Failure | None]:
    """Gives neither for a run that was ended early, to start again with a new plan."""
    stager.plan.searches.clear()
    try:
        return attempt.run(), None
    except Restart:
        return None, None
    except NeedsAutograd:
        return None, _Failure("it computes gradients", is_final=True)
    except Abandon as abandon:
        suspects, reason = [abandon.site], abandon.reason
    except (Exception, Refusal) as error:
        stager.note_failure(error)
        suspects = list(reversed(stager.staged.values()))
        first_line = str(error).partition("\n")[0].rstrip(".")
        reason = f"once it is staged, the model raises {type(error).__name__}: {first_line}"
    if stager.abandoned:
        suspects, reason = [stager.abandoned.site], stager.abandoned.reason
    elif objection := stager.recorder.objection:
        suspects, reason = [stager.staged[objection[0]]], objection[1]
    return None, _Failure(reason, suspects)


def _findings(plan: planning.Plan, stager: Stager) -> list[RatedFinding]:
    return [
        *(planning.unstaged(key, reason) for key, reason in stager.unstaged.items()),
        *(planning.unrewritten(code, obstacle) for code, obstacle in plan.obstacles.items()),
    ]
