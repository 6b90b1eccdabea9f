"""Records a model again and again, each time with more of its branches and loops staged."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

from .. import _core, _locations
from .._call.arguments import Call
from .._call.state import State
from .._findings import Kind, RatedFinding
from .._record.intercepts import NeedsAutograd
from .._staging import plan as planning
from .._staging.rewriting import rewritten
from .._staging.sites import Abandon, Refusal, Restart
from .._staging.stager import Stager
from .attempt import Attempt, Options, Recording, builtins_for

_MOST_RUNS = 40


@dataclass(eq=False, repr=False)
class Outcome:
    recording: Recording | None  # None if staging came to nothing
    first: Recording | None  # the model's code as it is, if such a run came to its end
    findings: list[RatedFinding]


def find(call: Call, state: State, options: Options) -> Outcome:
    """Ends with the first run that has nothing new to tell. For most models that is the first."""
    plan, builtins = planning.Plan(rewritten), builtins_for(call, state)
    first: Recording | None = None
    trouble = "there are too many of them"
    for _ in range(_MOST_RUNS):
        is_untouched, builtin_count = not plan.functions and not builtins, len(builtins)
        attempt = Attempt(call, state, builtins, options, plan)
        stager, start = attempt.stager, time.monotonic()
        assert stager is not None
        graph, learn = _run(attempt, stager)
        plan.longest_run = max(plan.longest_run, time.monotonic() - start)
        if graph is not None and is_untouched and not stager.staged:
            first = Recording(attempt, graph)
        # A symbolic `int` or `len` may be all that the code needs.
        if len(builtins) > builtin_count and graph is not None and not plan.functions:
            continue
        has_news = plan.want(stager.lines_to_rewrite) or len(builtins) > builtin_count
        problem = learn(has_news)
        if problem is None and not has_news and graph is not None:
            if not stager.watcher.unrewritten_tests:
                return Outcome(Recording(attempt, graph), first, _findings(plan, stager))
            place = min(stager.watcher.unrewritten_tests)
            problem = f"the `is` at {place} is in code that cannot be rewritten"
        if problem is not None:
            trouble = problem
            break
    return Outcome(None, first, [given_up(call, trouble)] if plan.functions else [])


def given_up(call: Call, reason: str) -> RatedFinding:
    message = f"The model's branches and loops keep their guards: {reason}."
    return RatedFinding(Kind.UNSTAGED, "model", message, _locations.of_definition(call.model))


def _run(
    attempt: Attempt, stager: Stager
) -> tuple[_core.Graph | None, Callable[[bool], str | None]]:
    """The graph, and a function that changes the plan after a failure, or says why it cannot."""
    plan = stager.plan
    plan.searches.clear()
    try:
        graph = attempt.run()
        return graph, lambda has_news: None
    except Restart:
        return None, lambda has_news: None
    except NeedsAutograd:
        return None, lambda has_news: "it computes gradients"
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

    def learn(has_news: bool) -> str | None:
        # With more functions rewritten, the failure may not come again.
        return None if has_news or any(plan.blame(site, reason) for site in suspects) else reason

    return None, learn


def _findings(plan: planning.Plan, stager: Stager) -> list[RatedFinding]:
    return [
        *(planning.unstaged(key, reason) for key, reason in stager.unstaged.items()),
        *(planning.unrewritten(code, obstacle) for code, obstacle in plan.obstacles.items()),
    ]
