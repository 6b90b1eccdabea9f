import agreement
import pytest
import torch
import truegraph
from staging_check import CALLS, check_guarded, check_never_wrong, check_whole, count, rows, staged
from torch import nn


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.GRUCell(3, 2)

    def forward(self, x):
        state, states = None, []
        for frame in x:
            state = self.cell(frame, state)
            states.append(state)
        return torch.stack(states), states[-1] * len(states)


def fills_rows(x):
    out, total = torch.empty_like(x), 0
    for at in reversed(range(len(x))):
        total = total * 0.5 + x[at]
        out[at] = total
    return out


def halves_to_a_tolerance(x):
    steps = 0
    while x.abs().max() > 1:
        x, steps = x / 2, steps + 1
    return x + steps


def breaks_on_data(x):
    tokens = x[:1, 0]
    for step in range(20):
        tokens = torch.cat([tokens, tokens[-1:] * 2 + step])
        if tokens[-1].abs() > 50:
            break
    else:
        tokens = tokens * 0
    return tokens


def skips_and_returns(x):
    total = x[0] * 0
    for at, row in enumerate(x):
        if at % 2:
            continue
        if row.sum() > 60:
            return row
        total = total + row
    return total


def differs_in_one_late_pass(x):
    total = x[0]
    for at in range(len(x)):
        total = total * -1 if at == 5 else total + 1
    return total


def joins_chunks_of_unequal_length(x):
    return torch.cat([x[start : start + 3].cumsum(0) for start in range(0, len(x), 3)])


def walks_two_tensors(x):
    return sum(a * b for a, b in zip(x, x.flip(0), strict=True))


def walks_a_list_of_numbers(x):
    kept = [value + 1 for value in x[:, 0].long().tolist() if value % 2]
    return torch.tensor(kept, dtype=torch.int64)


def nests(x):
    total = x[0] * 0
    for i in range(len(x)):
        for j in range(i):
            total = total + x[i] * x[j]
    return total


def asks_whether_any(x):
    return x * 2 if any(row.sum() < -8 for row in x) else x


def may_make_no_pass(x):
    parts = [x[0]]
    for at in range(4, len(x)):
        parts.append(x[at] + parts[-1])
    return torch.stack(parts)


@pytest.mark.parametrize(
    "model",
    [
        Recurrent(),
        fills_rows,
        halves_to_a_tolerance,
        breaks_on_data,
        skips_and_returns,
        differs_in_one_late_pass,
        joins_chunks_of_unequal_length,
        walks_two_tensors,
        walks_a_list_of_numbers,
        nests,
        asks_whether_any,
        may_make_no_pass,
    ],
)
@pytest.mark.parametrize("first", [0, 2])
def test_one_graph_serves_every_number_of_passes(model, first):
    assert count(check_whole(model, CALLS[first:] + CALLS[:first]), "loop") > 0


def test_an_int_argument_counts_the_passes():
    def repeat(x, times):
        for _ in range(times):
            x = x.sin() + 1
        return x

    check_whole(repeat, [(*rows(2), times) for times in (3, 0, 8)], {"times": "times"})


def test_the_graph_does_not_grow_with_the_example():
    assert len(staged(Recurrent(), rows(5)).nodes) == len(staged(Recurrent(), rows(500)).nodes)


def test_a_loop_over_modules_stays_unrolled():
    class EarlyExit(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.ModuleList(nn.Linear(3, 3) for _ in range(3))

        def forward(self, x):
            for layer in self.layers:
                x = 2 * x + layer(x) / 10
                if x.abs().max() > 15:
                    break
            return x

    graph = check_whole(EarlyExit())
    assert (count(graph, "loop"), count(graph, "if")) == (0, 2)


def test_a_loop_on_literals_alone_is_plain_python():
    def counts_in_a_tensor(x):
        done = torch.zeros(1)
        while (done < 2).any():
            x = x[: len(x) - int(done)] if x.sum() > 0 else x
            done += 1
        return x

    graph = check_whole(counts_in_a_tensor)
    assert (count(graph, "loop"), graph.guards) == (0, [])


def test_a_literal_that_a_pass_writes_to_is_not_settled():
    def toggles(x):
        flag, total = torch.zeros(1), x[0]
        for row in x:
            total = total + row if flag.item() == 0 else total * 2
            flag += 1
        return total + flag.item()

    check_whole(toggles)


def sorts_its_list(x):
    sums = []
    for row in x:
        sums.append(row.sum().item())
    sums.sort()
    return x * sums[0]


def returns_its_list(x):
    return [row + 1 for row in x]


def indexes_a_tuple_by_pass(x):
    factors = (1, 2, 3, 4, 5, 6, 7)
    for at in range(len(x)):
        x = x * factors[at]
    return x


def changes_a_stored_item(x):
    state, seen = x[0].clone(), []
    for row in x:
        state += row
        seen.append(state)
    return torch.stack(seen)


def fills_a_dict(x):
    table = {}
    for at in range(len(x)):
        table[f"row {len(table)}"] = x[at]
    return table["row 0"] * len(table)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (sorts_its_list, "its `sort` is used"),
        (returns_its_list, "the model returns it"),
        (indexes_a_tuple_by_pass, "the number of the pass as a plain int"),
        (changes_a_stored_item, "also known by another name"),
        (fills_a_dict, "`table` has other items"),
    ],
)
def test_what_cannot_be_rolled_keeps_its_guard(model, reason):
    check_guarded(model, reason)


def test_a_sum_of_a_list_keeps_its_start():
    def model(x):
        return x * sum(x[:, 0].tolist(), start=len(x) - 4)

    check_never_wrong(model)


def add_rows(total, x):
    for row in x:
        total = total + row
    return total


def walks_a_selection(x):
    return add_rows(x[0], x[x[:, 0] > 0])


def walks_found_indices(x):
    total = x[0]
    for index in (x[:, 0] > 0).nonzero():
        total = total + x[index[0]]
    return total


def walks_the_rest_on_one_side(x):
    return add_rows(x[0], x[4:]) if len(x) > 4 else x[0]


@pytest.mark.parametrize(
    "model", [walks_a_selection, walks_found_indices, walks_the_rest_on_one_side]
)
def test_a_loop_that_makes_no_pass_in_the_example_is_in_the_file(model):
    assert count(check_whole(model, (rows(4, -1), *CALLS)), "loop") == 1


def test_without_staging_a_loop_that_makes_no_pass_is_guarded_in_the_file():
    session = agreement.session_of(truegraph.capture(walks_a_selection, rows(4, -1)))
    agreement.assert_file_agrees(session, walks_a_selection, lambda: rows(4, -2))
    with pytest.raises(truegraph.GuardError):
        agreement.run_file(session, *rows(4))
