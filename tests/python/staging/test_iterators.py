"""`itertools.groupby`, iterators over tensors, lists of tuples, and sums of ints and tensors."""

import itertools
import operator

import pytest
import torch
import truegraph
from staging_check import CALLS, check_never_wrong, check_whole, count, staged

TOKENS = {"kinds": {0: "n"}}
KINDS = [(torch.tensor(one),) for one in ([0, 0, 1, 1, 1, 0], [1], [2, 0, 0, 2], [3, 3], [0, 1, 0])]


def lengths_of_runs(kinds):
    return torch.tensor([len(list(group)) for _, group in itertools.groupby(kinds.tolist())])


def spans(kinds):
    found = []
    for key, group in itertools.groupby(enumerate(kinds.tolist()), lambda pair: pair[1]):
        members = list(group)
        found.append((key, members[0][0], members[-1][0] + 1))
    return torch.cat([torch.arange(start, stop) * 10 + key for key, start, stop in found])


def first_of_each_run(kinds):
    total = kinds.new_zeros(())
    for is_large, group in itertools.groupby(kinds.tolist(), key=lambda kind: kind > 0):
        total = total * 7 + next(group) + is_large
    return total


def runs_by_item(kinds):
    groups = []
    for key, _ in itertools.groupby(enumerate(kinds.tolist()), operator.itemgetter(1)):
        groups.append(key)
    return torch.tensor(groups)


@pytest.mark.parametrize("model", [lengths_of_runs, spans, first_of_each_run, runs_by_item])
def test_groupby_is_a_loop_over_the_runs(model):
    assert count(check_whole(model, KINDS, TOKENS), "loop") >= 1


def positions(kinds, grids):
    """As vision-language models number their tokens."""
    result = torch.zeros_like(kinds)
    sizes = {1: iter(grids), 2: None}
    for row, own in enumerate(kinds):
        offset, parts = 0, []
        for kind, group in itertools.groupby(own.tolist()):
            length = len(list(group))
            if kind == 0:
                parts.append(torch.arange(length) + offset)
                offset += length
            else:
                grid = next(sizes[kind])
                part = torch.arange(length) // grid[0]
                part[:] += offset
                parts.append(part)
                offset += max(grid[0], grid[1]) // 2
        result[row] = torch.cat(parts)
    return result


def test_an_iterator_over_a_tensor_advances_in_a_branch():
    calls = [
        ([[0, 1, 1, 0, 0], [1, 1, 0, 0, 1]], [[2, 4], [1, 6], [8, 2]]),
        ([[1, 1, 1, 0, 1, 0, 0]], [[3, 5], [1, 1]]),
        ([[0, 0], [0, 0], [1, 0]], [[4, 9]]),
    ]
    calls = [tuple(map(torch.tensor, call)) for call in calls]
    check_whole(positions, calls, {"kinds": {0: "batch", 1: "length"}, "grids": {0: "images"}})


def test_a_list_of_tuples_of_tensors_is_carried():
    def model(sizes, tokens):
        grids = [(size[0] // 2, size[1] // 2) for size in sizes]
        images = []
        for at, image in enumerate(tokens.split([height * width for height, width in grids])):
            height, width = grids[at]
            images.append(image.view(height, width).t().reshape(-1))
        return torch.cat(images)

    calls = [
        (torch.tensor(sizes), torch.arange(float(total)))
        for sizes, total in (([[4, 6], [6, 4]], 12), ([[4, 8]], 8), ([[4, 4], [2, 6], [6, 6]], 16))
    ]
    check_whole(model, calls, {"sizes": {0: "n"}, "tokens": {0: "total"}})


def ints(x):
    return (x[:, 0] > 2).long()


def sizes_in(x):
    return x[:, 0].abs().long() % 4


def group_kept_for_later(x):
    kept = [group for _, group in itertools.groupby(ints(x).tolist())]
    return torch.tensor([len(list(group)) for group in kept])


def last_group_after_the_loop(x):
    for _, group in itertools.groupby(ints(x).tolist()):  # noqa: B007
        pass
    return torch.tensor(len(list(group)))


def previous_group(x):
    total, previous = 0, None
    for _, group in itertools.groupby(ints(x).tolist()):
        total += 1 if previous is None else 10 + len(list(previous))
        previous = group
    return torch.tensor(total)


def group_read_twice(x):
    total = 0
    for _, group in itertools.groupby(ints(x).tolist()):
        total += len(list(group)) * 10 + len(list(group))  # noqa: B031
    return torch.tensor(total)


def key_that_the_body_changes(x):
    limit, total = 0, 0
    for key, _ in itertools.groupby(ints(x).tolist(), lambda value: value + limit):  # noqa: B023
        total, limit = total * 3 + key, limit + 1
    return torch.tensor(total)


def list_reversed_while_grouped(x):
    values, total = ints(x).tolist(), 0
    for key, _ in itertools.groupby(values):
        total = total * 3 + key + 1
        values.reverse()
    return torch.tensor(total)


def iterator_that_runs_out(x):
    rows, total = iter(x), x.new_zeros(3)
    try:
        for _ in range(3):
            total = total + next(rows)
    except StopIteration:
        total = -total
    return total + next(rows, 5.0) if x.sum() > 0 else total


def write_through_an_iterator(x):
    rows = iter(x)
    for value in ints(x):
        if value > 0:
            next(rows).mul_(2)
    return x + 1


def total_with_a_second_name(x):
    offset, seen = 0, x.new_zeros((), dtype=torch.int64)
    for value in ints(x):
        if value > 0:
            offset += value
        start = offset
        offset += 3
        seen = seen + start
    return seen


def total_kept_in_a_list(x):
    offset, starts = 0, []
    for value in ints(x):
        offset += value
        starts.append(offset)
    return torch.stack(starts)


def type_of_a_total(x):
    offset = 0
    for value in ints(x):
        if value > 0:
            offset += value
    return x + (1 if type(offset) is int else 2) + (0 if torch.is_tensor(offset) else 4)


def maximum_written_in_place(x):
    box = x[0].long() - 2
    left = max(box[1], 0) if x.sum() > 0 else max(-box[1], 9)
    left += 1
    return box


def maximum_added_in_place(x):
    sums = torch.zeros(2, dtype=torch.int64)
    view = sums[:1]
    view += max(x[0, 0].long(), 0)
    return sums


def write_to_a_tuple_s_part(x):
    pairs = [(row * 2, row) for row in x]
    pairs[0][1].zero_()
    return x + pairs[-1][0]


def maximum_that_is_the_total(x):
    offset, seen = 0, x.new_zeros((), dtype=torch.int64)
    for value in sizes_in(x):
        offset += value
        start = max(offset, 12)
        offset += value
        seen = seen + start
    return seen


def total_changed_by_its_addend(x):
    offset = 0

    def advance():
        nonlocal offset
        offset += 2
        return 1

    for value in sizes_in(x):
        offset += value
        if value == 3 and x.shape[0] > 4:
            offset += advance()
    return sizes_in(x) + offset


def operand_of_a_maximum_written_later(x):
    box = x[0].long()
    left = min(max(box[0], 5), 30)
    box.clamp_(max=8)
    return box + left


def operand_of_a_maximum_written_in_a_loop(x):
    box, seen = x[0].long(), x.new_zeros((), dtype=torch.int64)
    left = max(box[0], 9)
    for value in sizes_in(x):
        seen = seen + left
        box += value
    return seen


def operand_of_a_maximum_written_on_one_path(x):
    box = x[0].long()
    left = max(box[0], 5)
    other = box if x.shape[0] < 3 else box * 2
    other += 1
    return sizes_in(x) + left


def identity_of_a_list_s_tuple(x):
    pairs = [(value, value + 1) for value in sizes_in(x).tolist()]
    return x + (pairs[0] is pairs[-1]) if x.shape[0] < 3 else x


def identity_of_a_list_s_tensor(x):
    doubled = [row * 2 for row in x]
    return x + (doubled[0] is doubled[-1]) if x.shape[0] < 3 else x


def identity_of_a_carried_tuple(x):
    first = state = x[0], 0
    for row in x[2:]:
        state = row, 1
    return x + (state is first) if x.shape[0] < 3 else x


def write_to_a_row_of_tolist(x):
    rows = x.tolist()
    for row in rows:
        if row[0] < 0:
            row[0] = 0.0
    return torch.tensor(rows)


def write_to_the_indices_of_a_loop(x):
    found, result = (x[0] > 0).nonzero(), x[0]
    for index in found:
        result = [torch.sin, torch.cos, torch.exp][index](result)
        if x.shape[0] < 3:
            found.zero_()
    return result


@pytest.mark.parametrize(
    "model",
    [
        group_kept_for_later,
        last_group_after_the_loop,
        previous_group,
        group_read_twice,
        key_that_the_body_changes,
        list_reversed_while_grouped,
        iterator_that_runs_out,
        write_through_an_iterator,
        total_with_a_second_name,
        total_kept_in_a_list,
        type_of_a_total,
        maximum_written_in_place,
        maximum_added_in_place,
        write_to_a_tuple_s_part,
        maximum_that_is_the_total,
        total_changed_by_its_addend,
        operand_of_a_maximum_written_later,
        operand_of_a_maximum_written_in_a_loop,
        operand_of_a_maximum_written_on_one_path,
        identity_of_a_list_s_tuple,
        identity_of_a_list_s_tensor,
        identity_of_a_carried_tuple,
        write_to_a_row_of_tolist,
        write_to_the_indices_of_a_loop,
    ],
)
def test_what_could_tell_a_stand_in_from_the_real_thing_is_never_wrong(model):
    check_never_wrong(model)


@pytest.mark.parametrize(
    "use",
    [
        lambda total: total**2,
        lambda total: 1 & total,
        lambda total: total[None],
        lambda total: torch.stack([total, total]).sum(),
        lambda total: torch.arange(end=total).sum(),
    ],
)
def test_a_total_that_only_the_other_side_uses_as_a_tensor_stays_one(use):
    def model(x):
        offset = 0
        for value in sizes_in(x):
            offset += value
        if x.shape[0] < 3:
            try:
                return x * use(offset)
            except TypeError:
                return x
        return x + 1

    check_whole(model)


def test_a_maximum_that_a_loop_carries_becomes_a_tensor():
    def model(x):
        largest = -1
        for value in sizes_in(x):
            largest = max(largest, value)
        return largest

    graph = staged(model)
    for call in CALLS:
        assert graph.run(*call) == model(*call)


def test_the_check_of_a_maximum_s_operands_leaves_no_finding():
    def model(x):
        counts = torch.zeros(5)
        for value in sizes_in(x):
            counts[max(value - 1, 0) :] += 1
        return counts

    assert not check_whole(model).findings


@pytest.mark.parametrize("join", [torch.stack, torch.cat, lambda parts: torch.cat(parts, 1)])
def test_items_that_are_joined_need_only_agree_in_the_run(join):
    def model(grids):
        parts = [torch.arange(h * w).view(h, w) for h, w in grids.tolist()]
        return join(parts)

    calls = [(torch.tensor(grids),) for grids in ([[2, 3]] * 2, [[4, 1]], [[1, 5]] * 3)]
    graph = check_whole(model, calls, {"grids": {0: "n"}})
    with pytest.raises(truegraph.GuardError):
        graph.run(torch.tensor([[2, 3], [3, 2]]))
