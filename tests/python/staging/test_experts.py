import pytest
import torch
import truegraph
from staging_check import CALLS, check_whole, staged
from torch import nn


class Experts(nn.Module):
    """Runs only those that got a token, and finds each by its name."""

    def __init__(self):
        super().__init__()
        self.experts = nn.ModuleDict({f"expert_{at}": nn.Linear(3, 3) for at in range(3)})

    def forward(self, x):
        choice, out = x.argmax(1), torch.zeros_like(x)
        for index in (nn.functional.one_hot(choice, 3).sum(0) > 0).nonzero():
            (tokens,) = torch.where(choice == index)
            out.index_add_(0, tokens, self.experts[f"expert_{index[0]}"](x[tokens]))
        return out


def stops_early(x):
    out = x * 1
    for index in torch.where(x[-1] != 2)[0]:
        out = out * [2, 3, 5][index] + 1
        if out.sum() > 400:
            break
    return out


@pytest.mark.parametrize("model", [Experts(), stops_early])
def test_a_branch_for_each_index(model):
    check_whole(model)


def writes_to_an_index(x):
    out, found = x * 1, torch.nonzero(x[-1] > 0)
    for index in found:
        out = out * [2, 3, 5][index]
        index += 1
    return out + found.sum()


def writes_ahead(x):
    out, found = x * 1, torch.nonzero(x[-1] > 0)
    for index in found:
        out = out * [2, 3, 5][index]
        found.zero_()
    return out


def descends(x):
    out = x * 1
    for index in torch.nonzero(x[-1] > 0).flip(0):
        out = out * [2, 3, 5][index] + 1
    return out


@pytest.mark.parametrize("model", [writes_to_an_index, writes_ahead, descends])
def test_other_orders_and_writes_keep_the_guard(model):
    graph = staged(model)
    torch.testing.assert_close(graph.run(*CALLS[0]), model(*CALLS[0]))
    x = torch.tensor([[-1.0, 1.0, 1.0]])
    with pytest.raises(truegraph.GuardError):
        graph.run(x)
