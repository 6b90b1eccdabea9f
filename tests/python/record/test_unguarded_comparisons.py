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


def expands_if_needed(x):
    ids, batch = torch.arange(3)[None], x.shape[0]
    if batch != ids.shape[0]:
        ids = ids.expand(batch, -1)
    return ids.cumsum(0)


def expands_if_more_than_one(x):
    row = torch.ones(1, 2)
    return (row.expand(x.size(0), 2) if x.size(0) > 1 else row).cumsum(0)


def expands_like(x):
    one = torch.ones(1)
    if len(x.shape) == 1 and not x.shape[0] == one.shape[0]:  # noqa: SIM201
        one = one.expand_as(x)
    return one.cumsum(0)


def keeps_the_last(x, window=2):
    if x.size(0) > window:
        x = x[-window:]
    return x * 2


def keeps_the_first(x, window=2):
    x = x[None]
    x = x if x.size(1) <= window else x[..., :window]
    return x * 2


@pytest.mark.parametrize(
    "program",
    [expands_if_needed, expands_if_more_than_one, expands_like, keeps_the_last, keeps_the_first],
)
@pytest.mark.parametrize("example", [1, 3])
def test_no_guard_where_a_branch_skips_a_view_that_changes_nothing(program, example):
    graph = truegraph.capture(program, torch.rand(example), dynamic={"x": {0: "n"}})
    assert not graph.guards
    for x in map(torch.rand, range(1, 6)):
        torch.testing.assert_close(graph.run(x), program(x))


def cuts_more_than_it_asked(x):
    if x.size(0) > 4:
        x = x[:2]
    return x * 2


def expands_too_late(x):
    row = torch.ones(1)
    if x.size(0) > 4:
        row = row.expand(x.size(0))
    return row * 2


def cuts_another_tensor(x):
    y = x + 1
    if x.size(0) > 4:
        y = x[:4]
    return y * 2


def notes_the_cut(x, was_cut=0):
    if x.size(0) > 4:
        x = x[:4]
        was_cut = 1
    return x + was_cut


def compares_shapes(x):
    if x.shape != (3,):
        x = x[:3]
    return x * 2


@pytest.mark.parametrize(
    "program",
    [
        cuts_more_than_it_asked,
        expands_too_late,
        cuts_another_tensor,
        notes_the_cut,
        compares_shapes,
    ],
)
@pytest.mark.parametrize(("example", "other"), [(3, 5), (5, 3)])
def test_guard_where_the_view_or_the_branch_does_more(program, example, other):
    graph = truegraph.capture(program, torch.rand(example), dynamic={"x": {0: "n"}})
    x = torch.rand(example)
    torch.testing.assert_close(graph.run(x), program(x))
    with pytest.raises(truegraph.GuardError):
        graph.run(torch.ones(other))


def makes_contiguous(x):
    first = x[:, 0]
    if not first.is_contiguous():
        first = first.contiguous()
    return first.view(-1)


def makes_another_contiguous(x):
    first = x[:, 0]
    if not first.is_contiguous():
        first = x.contiguous()
    return first * 2


@pytest.mark.parametrize(("example", "other"), [(3, 1), (1, 3)])
def test_asking_before_making_contiguous(example, other):
    options = {"args": torch.rand(example, 2, 4), "dynamic": {"x": {0: "n"}}}
    graph, x = truegraph.capture(makes_contiguous, **options), torch.rand(other, 2, 4)
    assert not graph.guards
    torch.testing.assert_close(graph.run(x), makes_contiguous(x))
    with pytest.raises(truegraph.GuardError):
        truegraph.capture(makes_another_contiguous, **options).run(x)
