"""Code that could tell the stand-in for a list, or for a tensor's pieces, from the real thing."""

import contextlib
import functools
import operator

import numpy
import pytest
import torch
from staging_check import check_never_wrong, check_whole
from torch.utils._pytree import tree_map_only


def negative_rows(x):
    return [row * 2 for row in x if row[0] < 0]


def slice_of_a_list_beside_a_write(x):
    total = x.sum(0)
    total += 1
    rows = [row * 2 for row in x][1:]
    rows.append(total)
    return torch.stack(rows)


def equal_views_beside_a_write(x):
    row = x[0] if x.sum() > 0 else x[0]  # noqa: RUF034
    total = x.sum(0)
    total += row
    return total


def equal_appends_beside_a_write(x):
    rows, total = negative_rows(x), x.sum(0)
    total += 1
    if x.sum() > 0:
        rows.append(total)
    else:
        rows.append(total)
    rows.append(x[0])
    return torch.stack(rows)


@pytest.mark.parametrize(
    "model",
    [slice_of_a_list_beside_a_write, equal_views_beside_a_write, equal_appends_beside_a_write],
)
def test_a_write_to_another_tensor_leaves_it_staged(model):
    check_whole(model)


def write_to_the_source_of_a_slice(x):
    y = x * 1
    rows = [row for row in y][1:]
    rows.append(x[0])
    if x.shape[0] < 3:
        y += 1
    return torch.stack(rows)


def write_to_one_of_equal_views(x):
    y = x * 1
    row = y[0] if x.sum() > 0 else y[0]  # noqa: RUF034
    if x.shape[0] < 3:
        row += 1
    return y


def write_to_a_reshape_of_equal_views(x):
    y = x * 1
    turned = y.t() if x.sum() > 0 else y.t()  # noqa: RUF034
    turned.reshape(-1).add_(1)
    return turned


@pytest.mark.parametrize(
    "model",
    [
        write_to_the_source_of_a_slice,
        write_to_one_of_equal_views,
        write_to_a_reshape_of_equal_views,
    ],
)
def test_a_write_to_an_alias_is_never_wrong(model):
    check_never_wrong(model)


def test_a_bare_except_does_not_lose_an_append():
    def model(x):
        rows = [x.sum(0)]
        for row in x:
            try:
                if row[0] < 0:
                    rows.append(row)
            except:  # noqa: E722
                continue
        return torch.stack(rows)

    check_whole(model)


@pytest.mark.parametrize("items", [lambda x: [row * 2 for row in x], lambda x: list(x)])
@pytest.mark.parametrize(
    "change", [lambda items: items.pop(), lambda items: items.append(items[0].double())]
)
def test_a_bare_except_does_not_hide_what_a_stand_in_lacks(items, change):
    def model(x):
        rows = items(x)
        if x.shape[0] < 3:
            with contextlib.suppress(BaseException):
                change(rows)
        return x + len(rows)

    check_never_wrong(model)


def extend(rows, more):
    rows += more


def extend_an_item(rows, more):
    holder = {"rows": rows}
    holder["rows"] += more


def extend_by_a_function(rows, more):
    functools.reduce(operator.iadd, [more], rows)


def extend_by_another_function(rows, more):
    operator.iconcat(rows, more)
    ADD_IN_PLACE(rows, more)


ADD_IN_PLACE = operator.iadd


@pytest.mark.parametrize(
    "change", [extend, extend_an_item, extend_by_a_function, extend_by_another_function]
)
def test_adding_in_place_changes_a_list_under_all_its_names(change):
    def model(x):
        rows = [x.sum(0)]
        change(rows, negative_rows(x))
        return torch.stack(rows)

    check_never_wrong(model)


def test_adding_in_place_to_a_list_with_one_name_is_staged():
    def model(x):
        rows, holder = [x[0]], {"rows": [x[-1]]}
        rows += negative_rows(x)
        holder["rows"] += negative_rows(-x)
        inner = [x.sum(0)]
        for row in x:
            inner += negative_rows(x * row[0])
        return torch.stack(sum([rows, holder["rows"], inner], []))  # noqa: RUF017

    check_whole(model)


def pieces_in_a_match(x):
    match x.unbind():
        case [only]:
            return only * 100
    return x.sum(0)


def list_in_a_pytree(x):
    tree = tree_map_only(torch.Tensor, torch.neg, {"rows": negative_rows(x)})
    tree["rows"].append(x[0])
    return torch.stack(tree["rows"])


def pieces_in_a_pytree(x):
    tree = tree_map_only(torch.Tensor, torch.relu, {"rows": x.unbind()})
    return torch.stack(tree["rows"])


def tuple_of_pieces(x):
    rows = x.unbind()
    return x + (tuple(rows) is rows) if x.shape[0] < 3 else x


def count_from_a_tensor(x):
    start, total = x.sum().long(), x.new_zeros(3)
    for at, row in enumerate(x, start):
        total = total + row * at
        if row[0] < 0:
            start += 1
    return total


def tensor_of_empty_rows(x):
    return torch.tensor(x.long()[:, : x.shape[0] - 1].tolist())


def tensor_of_empty_tables(x):
    return torch.tensor(x[:, : x.shape[0] - 1, None].tolist())


def iterator_over_a_total(x):
    total = 0
    for value in x[:, 0].long():
        total += value
    if x.shape[0] < 3:
        with contextlib.suppress(TypeError):
            iter(total)
            return -x
    return x


@pytest.mark.parametrize(
    "model",
    [
        pieces_in_a_match,
        list_in_a_pytree,
        pieces_in_a_pytree,
        tuple_of_pieces,
        count_from_a_tensor,
        tensor_of_empty_rows,
        tensor_of_empty_tables,
        iterator_over_a_total,
    ],
)
def test_a_stand_in_follows_python_s_protocols_or_keeps_its_guard(model):
    check_never_wrong(model)


@pytest.mark.parametrize("index", [True, numpy.int64(1)])
def test_a_list_takes_any_index_that_python_does(index):
    def model(x):
        try:
            return negative_rows(x)[index]
        except IndexError:
            return x[0]

    check_never_wrong(model)


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.t_(),
        lambda table: table.contiguous().t_(),
        lambda table: setattr(table, "data", table + 1),
    ],
)
def test_a_tensor_that_changes_its_form_after_it_is_appended_is_never_wrong(change):
    def model(x):
        tables = [torch.zeros(3, 3)]
        for row in x:
            if row[0] < 0:
                tables.append(table := row[:, None] * torch.arange(3.0))
                change(table)
        return torch.stack(tables)

    check_never_wrong(model)


def operand_of_a_minimum_gets_other_data(x):
    total = x.sum().long()
    least = min(total, 0)
    total.data = total + 5
    return total + least


def attribute_of_a_total(x):
    total = 0
    for value in x[:, 0].long():
        total += value
    if x.shape[0] < 3:
        with contextlib.suppress(AttributeError):
            total.weight = 2.0
            return -x
    return x


def attribute_of_a_piece(x):
    rows = list(x)
    if x.shape[0] < 3:
        rows[0].weight = 2.0
        return x * getattr(rows[0], "weight", 1.0)
    return x


def identity_of_a_row_of_tolist(x):
    rows = x.tolist()
    return x + (rows[0] is rows[-1])


def row_of_tolist_changed_for_a_while(x):
    rows, length = x.tolist(), 0
    if x.shape[0] < 3:
        first = rows[0]
        first.append(7.0)
        length = len(rows[0])
        first.pop()
    return x + length


@pytest.mark.parametrize(
    "model",
    [
        operand_of_a_minimum_gets_other_data,
        attribute_of_a_total,
        attribute_of_a_piece,
        identity_of_a_row_of_tolist,
        row_of_tolist_changed_for_a_while,
    ],
)
def test_what_belongs_to_an_object_and_not_to_its_value_is_never_wrong(model):
    check_never_wrong(model)
