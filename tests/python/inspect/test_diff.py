"""`truegraph.diff`."""

import copy
import subprocess

import pytest
import torch
import truegraph
from graph_files import PROGRAM
from torch import nn

X = torch.ones(2, 8)


def stack(*middle):
    return nn.Sequential(nn.Linear(8, 8), *middle, nn.Linear(8, 8))


def diff(a, b):
    return truegraph.diff(truegraph.capture(a, X), truegraph.capture(b, X))


def test_equal_graphs_have_no_difference():
    difference = diff(stack(nn.ReLU()), stack(nn.ReLU()))
    assert not difference
    assert str(difference) == ""


def test_it_prints_as_the_command_does_and_leaves_the_graphs_alone(tmp_path):
    graphs = [truegraph.capture(stack(middle), X) for middle in (nn.ReLU(), nn.Tanh())]
    texts = list(map(str, graphs))
    paths = [tmp_path / "a.tg", tmp_path / "b.tg"]
    for graph, path in zip(graphs, paths, strict=True):
        graph.save(path)
    printed = subprocess.run([PROGRAM, "diff", *paths], capture_output=True, text=True).stdout
    assert "changed" in printed
    assert f"{truegraph.diff(*graphs)}\n" == f"{truegraph.diff(*paths)}\n" == printed
    assert list(map(str, graphs)) == texts


@pytest.mark.parametrize("kept", [0, 2])
def test_a_layer_used_twice_is_not_two_layers(kept):
    apart = stack(nn.ReLU())
    tied = copy.deepcopy(apart)
    tied[2 - kept].weight = tied[kept].weight
    assert "0.weight is shared with linear in 0" in str(diff(apart, tied))
    assert str(diff(tied, apart)).endswith("1 rewired")
    assert not diff(tied, copy.deepcopy(tied))


class Gated(nn.Module):
    def __init__(self, first, second):
        super().__init__()
        self.gate, self.up = nn.Linear(8, 8), nn.Linear(8, 8)
        self.order = first, second

    def forward(self, x):
        first, second = (getattr(self, name) for name in self.order)
        return first(x).sigmoid() * second(x)


def test_a_rewiring_says_where_the_operands_come_from():
    lines = str(diff(Gated("gate", "up"), Gated("up", "gate"))).splitlines()
    assert lines[1].endswith("sigmoid.default(%0)  # %0 is from linear in gate")
    assert lines[2].endswith("sigmoid.default(%0)  # %0 is from linear in up")


def test_operands_from_one_line_are_told_apart():
    def scaled(first, second):
        return lambda x: (x * first).sigmoid() - x * second

    lines = str(diff(scaled(2, 3), scaled(3, 2))).splitlines()
    assert lines[1].endswith("(now %2)")


def test_a_model_is_refused():
    with pytest.raises(truegraph.UsageError, match="capture"):
        truegraph.diff(stack(), stack())
