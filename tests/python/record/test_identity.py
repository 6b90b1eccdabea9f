"""`type`, `is` and a tensor's attributes answer as in a plain call, or leave a guard."""

import json
import math
import operator

import pytest
import torch
import truegraph
from replay_check import BATCH, batches, check_replay
from torch import nn


def is_tensor(value):
    return type(value) is torch.Tensor


class Asks(nn.Module):
    def _scale(self, x):
        return 2 if is_tensor(x) else 3

    def forward(self, x):
        return x * self._scale(x + 1)


def uses_type_otherwise(x):
    class Meta(type):
        pass

    made = Meta("Made", (type("Base", (), {}),), {})
    facts = [isinstance(int, type), type(int) is type, type(made) is Meta, not isinstance(3, type)]
    return x * sum([*facts, not isinstance(int, Meta), made.__base__.__module__ == __name__])


TYPES = [
    Asks(),
    uses_type_otherwise,
    lambda x: x + 1 if x.__class__ is torch.Tensor else x,
    lambda x: x + 1 if type(x).__name__ == "Tensor" else x,
    lambda x: x + 1 if type(x.size(0)) is int else x,
    lambda x: x + 1 if type(x.size(0) / 2) in (float, complex) else x,
    lambda x: x * int(x.size(0) / 2) + (type(x.size(0)) is int) + (type(x.ndim) is int),
    lambda x: x * math.sqrt(x.size(0)) + (type(x.sum().item()) is float),
]


@pytest.mark.parametrize("model", TYPES)
def test_types_are_those_of_a_plain_call(model):
    assert check_replay(model, *batches(2), dynamic=BATCH).guards == []
    assert "type" not in globals()


def is_a(value, kind):
    return type(value) is kind


def keeps_the_class(x):
    kind = type(x.ndim)
    return x * int(x.size(0)) + (x > 9) * (kind is int)


def passes_the_class(x):
    return x * int(x.size(0)) + (x > 9) * is_a(x.ndim, int)


@pytest.mark.parametrize("program", [keeps_the_class, passes_the_class])
def test_a_name_is_not_shadowed_where_that_would_show(program):
    check_replay(program, (torch.ones(4),), (torch.full((4,), 10.0),), dynamic=BATCH)


def crop(x):
    if x.size(0) > 3:
        x = x[:3]
    return x


def same(a, b):
    return a is b


def tags_before(x):
    x = x + 1
    x.gain = 2
    return getattr(crop(x), "gain", 3) * x


def tags_afterwards(x):
    columns = x.t()
    dense = columns.contiguous()
    dense.gain = 2
    return getattr(columns, "gain", 3) * x


def reshapes_afterwards(x):
    x = x + 1
    crop(x).unsqueeze_(0)
    return x


def flags_afterwards(x):
    columns = (x + 1).t()
    columns.contiguous().requires_grad_()
    return x + columns.requires_grad


def asks_contiguous(x):
    columns = x.t()
    return x + (columns.contiguous() is columns)


def looks_up_a_crop(x):
    gains = {x: 2}
    return x * gains.get(crop(x), 3)


def asks_politely(x):
    columns = dense = x.t()
    if not dense.is_contiguous():
        dense = dense.contiguous()
    return x + same(dense, columns)


@pytest.mark.parametrize(
    "program",
    [
        lambda x: x + (crop(x) is x),
        lambda x: x + same(crop(x), x),
        lambda x: x + (id(crop(x)) == id(x)),
        lambda x: x + operator.is_(crop(x), x),
        tags_before,
        tags_afterwards,
        reshapes_afterwards,
        flags_afterwards,
        asks_contiguous,
        asks_politely,
        looks_up_a_crop,
    ],
)
@pytest.mark.parametrize(("example", "other"), [(5, 1), (1, 5)])
def test_identity_that_depends_on_a_size_is_guarded(program, example, other):
    graph = check_replay(program, (torch.ones(example, 2),), dynamic=BATCH)
    with pytest.raises(truegraph.GuardError):
        graph.run(torch.ones(other, 2))


def test_a_tensor_that_is_hashed_only_afterwards_is_guarded():
    def program(x):
        columns = x.t()
        return x * len({columns.contiguous(), columns})

    graph = check_replay(program, (torch.ones(5, 2),), dynamic=BATCH)
    with pytest.raises(truegraph.GuardError):
        graph.run(torch.ones(1, 2))


def test_asking_for_a_base_keeps_the_guard():
    graph = truegraph.capture(lambda x: x + (crop(x)._base is None), torch.ones(2), dynamic=BATCH)
    with pytest.raises(truegraph.GuardError):
        graph.run(torch.ones(5))


def test_an_operator_with_nothing_to_do_returns_its_operand():
    def program(x):
        return x + (x.contiguous() is x) + (x.flatten(1) is x) + (x.float() is x) + (x[:] is x)

    check_replay(program, *batches(2), dynamic=BATCH)


def test_an_input_keeps_its_attributes():
    x = torch.ones(2)
    x.gain = 2
    assert truegraph.capture(lambda x: x * getattr(x, "gain", 3), x).run(x).tolist() == [2, 2]


KEPT = []


def test_a_tensor_that_outlives_the_capture_is_an_ordinary_one():
    def program(x):
        KEPT.append(x * 2)
        return x + 1

    truegraph.capture(program, torch.ones(3), dynamic=BATCH, check=False)
    kept = KEPT.pop()
    assert (type(kept), vars(kept), json.dumps(kept.shape)) == (torch.Tensor, {}, "[3]")
    assert nn.Parameter(kept).tolist() == [2, 2, 2]
    assert torch.zeros(kept.shape).shape == (3,)


class AddsAxis(nn.Module):
    def forward(self, x):
        return x.unsqueeze_(0) * 2


def test_a_skipped_view_that_another_module_reshapes_in_place_is_guarded():
    layer = AddsAxis()

    def program(x):
        whole = recent = x + 1
        if recent.size(0) > 6:
            recent = recent[-6:]
        return layer(recent), whole

    graph = check_replay(program, *batches(2, sizes=(8, 9)), dynamic=BATCH)
    with pytest.raises(truegraph.GuardError):
        graph.run(torch.ones(4, 2))
