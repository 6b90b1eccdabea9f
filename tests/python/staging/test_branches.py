import contextlib
import dataclasses
import functools

import agreement
import pytest
import torch
import torch.nn.functional as F
import truegraph
from replay_check import findings, line_of
from staging_check import CALLS, check_guarded, check_whole, count, reasons, rows, staged
from torch import nn


def on_a_size(x):
    if x.shape[0] > 3:
        x = x[::2] + 1
    return x * 2


def on_data_three_ways(x):
    if x.mean() > 5:
        y = x.sin()
    elif x.mean().item() > 0:
        y = x.cos()
    else:
        y = x[:1]
    return y + 1


def returns_early(x):
    chosen = x[x > 0]
    if chosen.numel() == 0:
        return x.new_zeros(1)
    return chosen.max()[None]


def counts_what_two_branches_did(x):
    hits = 0
    if x.sum() > 0:
        hits += 1
    if len(x) > 3:
        hits += 1
    return x * 3 if hits == 2 else x - hits


def skips_the_right_operand(x):
    return x + 1 if len(x) > 2 and x[2, 0] > 0 else x - 1


def needs_both_operands(x):
    late = x[x > 20]
    return late[-1] + x if late.numel() > 0 and late[-1] != 30 else x


def repeats_its_test(x):
    if len(x) % 3 == 1:
        x = x + 1 if len(x) % 3 == 1 else x - 1
    return x


def _is_done(x):
    return bool(x.sum() < 0)


def branches_on_a_stored_result(x):
    state = {"done": _is_done(x) or len(x) == 1}
    return x * 0 if state["done"] is True else x + 1


def keeps_an_unmerged_variable_unread(x):
    if x.sum() > 0:
        name, y = "up", x + 1
    else:
        name, y = 3, x - 1  # noqa: F841
    return y


def takes_the_rest_into_both_sides(x):
    if x.sum() > 0:  # noqa: SIM108
        mode = "max"
    else:
        mode = "min"
    return getattr(x, f"a{mode}")(0)


def writes_to_its_input(x):
    if x.sum() > 0:
        x[0] = 0
    return x + 1


@dataclasses.dataclass
class _Box:
    value: torch.Tensor
    scale: int


def makes_an_object_on_each_side(x):
    box = _Box(x + 1, 2) if x.sum() > 0 else _Box(x[:1] * 2, 3)
    return box.value * box.scale


def branches_within_try_and_with(x):
    total = 0
    with contextlib.nullcontext():
        try:
            if x.sum() < 0:
                return x.abs()
        finally:
            total += 1
    return x + total


def passes_a_test_to_pytorch(x):
    return x.sort(0, descending=len(x) > 3).values


def chains_and_membership(x):
    n = len(x)
    return x * (2 if 1 < n <= 4 else 3) + (n in (1, 7)) + (x.shape[:1] == (2,))


def _decorated(function):
    @functools.wraps(function)
    def call(self, x):
        return function(self, x) + 1

    return call


class _Base(nn.Module):
    def forward(self, x):
        return x * 2


class WithSuperAndPrivateNames(_Base):
    def __init__(self):
        super().__init__()
        self.__shift = 5

    @_decorated
    def forward(self, x):
        if x.sum() > 0:
            return super().forward(x) + self.__shift
        return x


class WithABuffer(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("seen", torch.zeros(3))

    def forward(self, x):
        if x.sum() < 0:
            self.seen += x[0]
        return x + self.seen


@pytest.mark.parametrize(
    "model",
    [
        on_a_size,
        on_data_three_ways,
        returns_early,
        counts_what_two_branches_did,
        skips_the_right_operand,
        needs_both_operands,
        repeats_its_test,
        branches_on_a_stored_result,
        keeps_an_unmerged_variable_unread,
        takes_the_rest_into_both_sides,
        writes_to_its_input,
        makes_an_object_on_each_side,
        branches_within_try_and_with,
        passes_a_test_to_pytorch,
        chains_and_membership,
        WithSuperAndPrivateNames(),
        WithABuffer(),
        lambda x: x.exp() if x.sum() < 0 else x.log(),
    ],
)
@pytest.mark.parametrize("first", [0, 1])
def test_one_graph_has_every_path(model, first):
    check_whole(model, CALLS[first:] + CALLS[:first])


def test_numbers_that_differ_need_no_if():
    def pad_to_even(x):
        extra = 0
        if len(x) % 2:
            extra = 1
        return F.pad(x, (0, 0, 0, extra))

    assert count(check_whole(pad_to_even), "if") == 0


def test_a_branch_that_only_warns_leaves_nothing():
    def complain(x):
        if (x < 0).any():
            print("negative")
        return x + 1

    graph = check_whole(complain)
    assert (count(graph, "if"), graph.guards) == (0, [])


def test_the_models_own_raise_stays_a_guard_with_its_line():
    def checks(x):
        if len(x) > 1:
            if x.sum() < 0:
                raise ValueError("negative")
            x = x + 1
        return x

    graph = staged(checks)
    assert not reasons(graph)
    torch.testing.assert_close(graph.run(*rows(1, -1)), *rows(1, -1))
    with pytest.raises(truegraph.GuardError, match=f":{line_of(checks, 'x.sum()')}"):
        graph.run(*rows(2, -1))


def test_each_side_draws_only_when_it_runs():
    def noisy(x):
        y = x + torch.rand(3) if x.sum() < 0 else x
        return y + torch.rand(3)

    graph = staged(noisy)
    for call in CALLS:
        torch.manual_seed(1)
        got = graph.run(*call)
        torch.manual_seed(1)
        torch.testing.assert_close(got, noisy(*call))


class ShrinksItsWindow(nn.Module):
    window = 3

    def forward(self, x):
        if len(x) < self.window:
            self.window, self.label = len(x), "small"
        return x[: self.window]


def test_what_an_untaken_side_assigns_is_undone():
    model = ShrinksItsWindow()
    check_guarded(model, "other items or attributes", rows(2))
    assert model.window == 3
    assert not hasattr(model, "label")


_calls = 0


def assigns_a_global(x):
    global _calls
    if x.sum() < 0:
        _calls += 1
    return x + _calls


def writes_through_an_alias(x):
    a, b = x.clone(), x.clone()
    if x.sum() < 0:
        b = a
    b += 1
    return a


def compares_identity(x):
    y = x if x.sum() > 0 else x + 1
    return _is_same(x, y) * y


def _is_same(a, b):
    return 2 if a is b else 3


def differs_in_rank(x):
    return x if x.sum() > 0 else x[0]


def advances_an_iterator(x):
    numbers = iter([1, 2, 3])
    if x.sum() < 0:
        next(numbers)
    return x * next(numbers), numbers.__length_hint__()


def reads_values_on_the_other_side(x):
    return x if x.sum() > 0 else torch.from_numpy(x.numpy() * 2)


def catches_its_own_raise(x):
    try:
        if x.sum() < 0:
            raise KeyError
    except KeyError:
        return x * 0
    return x


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (assigns_a_global, "`_calls` is assigned on one path"),
        (differs_in_rank, "rank 2 on one path"),
        (advances_an_iterator, "advances an iterator"),
        (reads_values_on_the_other_side, "escaped-value"),
        (catches_its_own_raise, "raises KeyError"),
    ],
)
def test_what_cannot_be_merged_keeps_its_guard(model, reason):
    check_guarded(model, reason)
    assert _calls == 0


@pytest.mark.parametrize("model", [writes_through_an_alias, compares_identity])
def test_aliasing_is_followed_or_guarded(model):
    graph = staged(model)
    for call in CALLS:
        with contextlib.suppress(truegraph.GuardError):
            torch.testing.assert_close(graph.run(*call), model(*call))
    assert reasons(graph) or not graph.guards


def test_the_finding_names_the_statement():
    (finding,) = findings(staged(differs_in_rank), "unstaged")
    assert finding.location.line == line_of(differs_in_rank, "x.sum()")


def test_it_is_off_by_default_for_a_capture():
    graph = truegraph.capture(on_a_size, rows(4), dynamic={"x": {0: "n"}})
    assert (count(graph, "if"), len(graph.guards)) == (0, 1)


def test_branches_nest_only_as_deep_as_a_file_can():
    def counts_up(x, left=40):
        return x if left == 0 or x.sum() > 1000 else counts_up(x + 1, left - 1)

    def model(x):
        return counts_up(x)

    graph = staged(model)
    assert "inside 24 others" in reasons(graph)
    (got,) = agreement.run_file(agreement.session_of(graph), *rows(4)).values()
    torch.testing.assert_close(got, model(*rows(4)))
