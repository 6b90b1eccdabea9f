"""A comparison of sizes leaves a guard exactly where its outcome can matter."""

import pytest
import torch

import truegraph


class Options:
    def __init__(self):
        self.on, self.off, self.reads = True, False, 0

    @property
    def counted(self):
        self.reads += 1
        return False


def choose(condition, x):
    return x + 1 if condition else x - 1


def with_a_mask(x, options, mask=True):
    is_causal = x.size(0) > 1 and mask is None and options.on
    return choose(is_causal, x)


def switched_off(x, options):
    if x.size(0) > 1 and options.off:
        x = x * 2
    return x + 1


def always_taken(x, options):
    if x.size(0) > 1 or not options.off:
        x = x * 2
    return x + 1


def switched_on(x, options):
    return choose(x.size(0) > 1 and options.on, x)


def falsy_in_two_ways(x, options, nothing=None):
    return choose((x.size(0) > 1 and nothing) is None, x)


def calls_a_property(x, options):
    choose(x.size(0) > 1 and options.counted, x)
    return x + options.reads


def assigns_on_one_path(x, options, step=1):
    if x.size(0) > 1:
        step = 2
    return x + step


def captured(program, size):
    return truegraph.capture(
        lambda x: program(x, Options()), torch.ones(size), dynamic={"x": {0: "n"}}
    )


@pytest.mark.parametrize("program", [with_a_mask, switched_off, always_taken])
@pytest.mark.parametrize(("example", "other"), [(3, 1), (1, 3)])
def test_no_guard_where_both_outcomes_agree(program, example, other):
    graph, x = captured(program, example), torch.rand(other)
    assert not graph.guards
    torch.testing.assert_close(graph.run(x), program(x, Options()))


@pytest.mark.parametrize(
    "program", [switched_on, falsy_in_two_ways, calls_a_property, assigns_on_one_path]
)
def test_guard_where_they_may_differ(program):
    with pytest.raises(truegraph.GuardError, match="n > 1"):
        captured(program, 3).run(torch.ones(1))
