"""Random programs of views and writes are right at every size, or a guard says that they are not.

`PROGRAM_SEEDS=1000:5000 pytest tests/python/passes/test_random_programs.py` tries others.
"""

import collections
import os
import re
from functools import partial

import pytest
import random_programs
import truegraph
from agreement import assert_file_agrees, assert_replays, session_of

DYNAMIC = {"x": {0: "n"}, "y": {0: "n"}}
SEEDS = range(*map(int, os.environ.get("PROGRAM_SEEDS", "0:80").split(":")))
PAST_FAILURES = (187, 353, 701, 838, 1015, 2589)


def unless_refused(make, *reasons):
    try:
        return make()
    except truegraph.UnsupportedError as error:
        if not any(reason in str(error) for reason in reasons):
            raise
        return None


def outcomes(program):
    """Raises where an answer is wrong. The example's own size may not meet a guard."""
    function, example = program.function(), program.sizes[0]
    capture = partial(truegraph.capture, function, program.inputs(example), dynamic=DYNAMIC)
    graph = unless_refused(capture, "these strides address memory outside")
    if graph is None:
        yield "refused"
        return
    functional = graph.functionalize()
    assert not [node.op for node in functional.nodes if re.search(r"[^_]_\.|__i|out$", node.op)]
    checks = [partial(assert_replays, graph), partial(assert_replays, functional)]
    # Empty inputs do not overlap, and a file cannot see that later ones do.
    if program.layout != "overlapping" or example > 0:
        session = unless_refused(partial(session_of, graph), "shares its memory", "holds only when")
        checks += [partial(assert_file_agrees, session)] if session else []
    for size in filter(program.is_defined, program.sizes):
        for check in checks:
            try:
                check(function, partial(program.inputs, size))
            except truegraph.GuardError as error:
                if size == example:
                    raise
                yield "refused"
                if "layout in memory" in str(error):
                    break  # a file's inputs have no layout, so it cannot tell
            else:
                yield "right"


def tally(seeds):
    counts = collections.Counter()
    for seed in seeds:
        program = random_programs.generate(seed)
        try:
            counts.update(outcomes(program))
        except Exception as error:
            error.add_note(f"seed {seed}: {program.dtype}, {program.layout}, {program.sizes}")
            error.add_note(program.source())
            raise
    return counts


def test_random_programs():
    counts = tally(SEEDS)
    assert counts["right"] >= 0.85 * counts.total()


@pytest.mark.parametrize("seed", PAST_FAILURES)
def test_programs_that_once_failed(seed):
    assert tally([seed])["right"] > 0
