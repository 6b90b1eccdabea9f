"""TorchScript's control flow, and PyTorch's operators for it."""

import pytest
import torch
import truegraph
from staging_check import CALLS, ROWS, check_whole, count, reasons, rows, staged
from torch import Tensor, nn
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan


def scripted_branches(x: Tensor) -> Tensor:
    if x.size(0) == 1 or bool(x.sum() < 0):
        return x.abs()
    assert x.size(0) < 100
    return x[1:] * 2


def scripted_loops(x: Tensor) -> Tensor:
    sums: list[Tensor] = []
    total = x[0] * 0
    for at in range(x.size(0)):
        if at == 5:
            continue
        total = total + x[at]
        sums.append(total)
    while bool(total.abs().max() > 1):
        total = total / 2
    return torch.stack(sums) + total * len(sums)


@pytest.mark.parametrize("function", [scripted_branches, scripted_loops])
def test_a_script_has_every_path(function):
    check_whole(torch.jit.script(function))


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = 0

    def forward(self, x):
        if bool(x.sum() < 0):
            self.calls += 1
        return x + self.calls


def test_a_script_that_assigns_an_attribute_keeps_its_guard():
    model = torch.jit.script(Counting())
    graph = staged(model)
    assert "attribute `calls`" in reasons(graph)
    assert model.calls == 0
    with pytest.raises(truegraph.GuardError):
        graph.run(*rows(2, -1))


def with_cond(x):
    return torch.cond(x.sum() > 0, lambda y: y.sin(), lambda y: y.cos(), (x,))


def with_while_loop(x):
    return torch.while_loop(lambda y: y.abs().max() > 1, lambda y: (y / 2,), (x,))[0]


def with_scan(x):
    return scan(lambda total, row: (total + row, total * row), x[0] * 0, x, reverse=True)


def with_map(x):
    return map_rows(lambda row, other: row * other, x, x[0] + 1)


def _while_in_python(x):
    while x.abs().max() > 1:
        x = x / 2
    return x


def _scan_in_python(x):
    totals = x.flip(0).cumsum(0).flip(0)
    return totals[0], (totals - x) * x


OPERATORS = [
    (with_cond, lambda x: x.sin() if x.sum() > 0 else x.cos(), "if"),
    (with_while_loop, _while_in_python, "loop"),
    (with_scan, _scan_in_python, "loop"),
    (with_map, lambda x: x * (x[0] + 1), "loop"),
]


@pytest.mark.parametrize(("model", "meaning", "node"), OPERATORS)
def test_a_higher_order_operator_is_a_node(model, meaning, node):
    graph = staged(model)
    assert count(graph, node) == 1
    for call in CALLS:
        torch.testing.assert_close(graph.run(*call), meaning(*call))


@pytest.mark.parametrize(("model", "meaning", "node"), OPERATORS)
@pytest.mark.filterwarnings("ignore::truegraph.GraphWarning")
def test_without_staging_it_gives_its_path_with_a_guard(model, meaning, node):
    graph = truegraph.capture(model, rows(4), dynamic=ROWS)
    torch.testing.assert_close(graph.run(*rows(4)), meaning(*rows(4)))
    with pytest.raises(truegraph.GuardError):
        graph.run(*rows(3, -100))


def test_an_exported_programs_branch_is_staged():
    class Model(nn.Module):
        def forward(self, x):
            return with_cond(x)

    module = torch.export.export(Model(), rows(4)).module()
    graph = staged(module, dynamic=None)
    torch.testing.assert_close(graph.run(*rows(4, -1)), rows(4, -1)[0].cos())
