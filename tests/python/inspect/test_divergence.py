"""`diff(a, b, args=...)` and its `first_divergence`."""

import copy

import pytest
import torch
import truegraph
from torch import nn

X = torch.arange(12.0).view(3, 4).sin()


def network():
    torch.manual_seed(0)
    layers = nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.ReLU(True), nn.Linear(4, 4)
    return nn.Sequential(*layers, nn.Linear(4, 2))


def compared(a, b, **call):
    return truegraph.diff(truegraph.capture(a, X), truegraph.capture(b, X), **(call or {"args": X}))


def test_equal_models_do_not_diverge_and_nothing_changes():
    model, twin = network(), network()
    before, state = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    difference = compared(model, twin)
    assert (bool(difference), difference.first_divergence) == (False, None)
    torch.testing.assert_close(model.state_dict(), before)
    assert torch.equal(torch.get_rng_state(), state)


def test_another_weight_diverges_where_it_is_used():
    changed = network()
    changed[4].bias.data[1] += 1e-3
    difference = compared(network(), changed, kwargs={"input": X})
    node = difference.first_divergence
    assert (node.op, node.module) == ("aten.linear.default", "4")
    assert difference
    assert "first divergence: aten.linear.default in 4" in str(difference)
    assert not truegraph.diff(truegraph.capture(network(), X), truegraph.capture(changed, X))


PAIRS = {
    "changed": (lambda x: x.exp().relu().sum(), lambda x: x.exp().tanh().sum(), "tanh"),
    "added": (lambda x: x.exp().sum(), lambda x: x.exp().neg().sum(), "neg"),
    "added_first": (lambda x: x.exp().sum(), lambda x: x.neg().exp().sum(), "neg"),
    "added_last": (lambda x: x.exp(), lambda x: x.exp().neg(), "neg"),
    "removed": (lambda x: x.exp().neg().sum(), lambda x: x.exp().sum(), "sum"),
    "harmless_first": (lambda x: x.exp().sum(0), lambda x: x.exp().abs().sum(1), "sum"),
    "only_rounding": (lambda x: x / 3, lambda x: x * (1 / 3), None),
    "both_nan": (lambda x: x.log(), lambda x: x.log(), None),
}


@pytest.mark.parametrize("name", PAIRS)
def test_the_node_that_is_blamed(name):
    a, b, wanted = PAIRS[name]
    node = compared(a, b).first_divergence
    assert (node and node.op.split(".")[1]) == wanted


def test_it_depends_on_the_arguments():
    a, b = (truegraph.capture(lambda x, m=m: x.clamp(max=m), X) for m in (5, 6))
    assert truegraph.diff(a, b, args=X).first_divergence is None
    assert truegraph.diff(a, b, args=X * 9).first_divergence.op == "aten.clamp.default"
    assert truegraph.diff(a, a, args=X * 9).first_divergence is None


def test_graphs_that_cannot_take_the_call(tmp_path):
    graph, other = truegraph.capture(torch.sin, X), truegraph.capture(torch.sin, X[0])
    graph.save(tmp_path / "m.tg")
    with pytest.raises(truegraph.UsageError, match="only a captured graph"):
        truegraph.diff(graph, tmp_path / "m.tg", args=X)
    for pair in ((graph, other), (other, graph)):
        with pytest.raises(truegraph.GuardError, match=r"f32\[4\]"):
            truegraph.diff(*pair, args=X)
