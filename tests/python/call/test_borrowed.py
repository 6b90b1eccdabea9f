"""A graph follows the tensors that are in the model now, or says that it cannot."""

import copy
import io
import types

import numpy as np
import pytest
import torch
import truegraph
from replay_check import assert_same
from torch import nn

X = torch.ones(2, 3)


def stack(is_tied=False):
    model = nn.Sequential(nn.Linear(3, 3), nn.ReLU(), nn.Sequential(nn.Linear(3, 3)))
    if is_tied:
        model[2][0].weight = model[0].weight
    return model


@pytest.mark.parametrize("is_tied", [False, True])
def test_assigned_weights_are_followed(is_tied):
    model = stack(is_tied)
    graph = truegraph.capture(model, X)
    model.load_state_dict(stack(is_tied).state_dict(), assign=True)
    assert_same(graph.run(X), model(X).detach())


CHANGES = {
    "were one tensor": lambda model: model.load_state_dict(stack().state_dict(), assign=True),
    "`2.0` is not": lambda model: model[2].__setitem__(0, nn.Linear(3, 3)),
    "`1` is not": lambda model: model.__setitem__(1, nn.Tanh()),
    "`2.1` is not": lambda model: model[2].append(nn.Tanh()),
    "`2` is not": lambda model: model.pop(2),
    "no longer has the weight `0.bias`": lambda model: setattr(model[0], "bias", None),
}


@pytest.mark.parametrize(("words", "change"), CHANGES.items(), ids=CHANGES)
def test_what_cannot_be_followed_is_refused(words, change):
    model = stack(is_tied=True)
    graph = truegraph.capture(model, X)
    change(model)
    with pytest.raises(truegraph.GuardError, match=words):
        graph.run(X)
    with pytest.raises(truegraph.GuardError, match=words):
        graph.to_onnx(io.BytesIO())


def test_a_new_child_that_no_code_names_is_no_change():
    model = nn.Linear(3, 3)
    graph = truegraph.capture(model, X)
    model.criterion = nn.MSELoss()
    assert_same(graph.run(X), model(X).detach())


class Scattered(nn.Module):
    def __init__(self):
        super().__init__()
        self.refill(1.0)
        self.layers = [nn.ReLU()]

    def refill(self, value):
        self.pair = (torch.tensor(value), None)
        self.statistics = types.SimpleNamespace(means={"x": torch.tensor(value)})
        self.totals = [torch.tensor(value)]

    def forward(self, x):
        self.totals[0] = self.totals[0] + 1
        return self.layers[0](x) * self.pair[0] + self.statistics.means["x"] * self.totals[0]


def test_tensors_in_replaced_containers_are_followed():
    model = Scattered()
    graph = truegraph.capture(model, X)
    model.refill(3.0)
    twin = copy.deepcopy(model)
    assert_same([graph.run(X), graph.run(X)], [twin(X), twin(X)])
    model.layers = [nn.Tanh()]
    with pytest.raises(truegraph.GuardError, match=r"`layers\.0` is not"):
        graph.run(X)


def test_the_tensors_of_a_callable_argument_are_followed():
    class Shift:
        def __call__(self, x):
            return x + self.amount

    shift = Shift()
    shift.amount = torch.zeros(3)
    graph = truegraph.capture(lambda x, f: f(x), (X, shift))
    shift.amount = torch.ones(3)
    assert_same(graph.run(X, shift), X + 1)


def test_each_run_returns_an_array_of_its_own():
    graph = truegraph.capture(lambda x: (x + 1, np.zeros(1)), X)
    graph.run(X)[1].fill(7)
    assert graph.run(X)[1].tolist() == [0]


def test_a_model_that_keeps_its_graph_can_be_copied_and_captured():
    model = nn.Linear(3, 3)
    model.graph = truegraph.capture(model, X)
    assert copy.deepcopy(model).graph is model.graph
    assert str(truegraph.capture(model, X)) == str(model.graph)
