"""A function that skips the dispatcher is recorded just as it would have been."""

from unittest import mock

import pytest
import torch
import torch.nn.functional as F
import truegraph
from replay_check import BATCH, batches, check_replay
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from truegraph._record.shortcuts import SHORTCUTS

WEIGHT = torch.randn(4, 4)
FILTER = torch.randn(2, 1, 3, 3)


def every_shortcut(x):
    n, y = x.size(0), x.exp()
    y += 2
    return [
        *(x + y, 2 + x, x - n, x * 0.5, n * x, x / y, -x, x @ WEIGHT, x.long() / 2),
        *(torch.add(x, y, alpha=2), x.sub(y, alpha=0.5), x.div(y, rounding_mode="floor")),
        *(x.pow(2), y.pow(x), torch.pow(2, x), y.rsqrt(), torch.sqrt(y), x.sigmoid(), x.tanh()),
        *(x.relu(), x.softmax(-1), x.softmax(0, torch.float64), x[None].bmm(WEIGHT[None])),
        *(x.mean(), x.mean(-1, keepdim=True), x.mean((0, 1)), x.sum(dim=[0]), x.sum(None)),
        *(torch.cat((x, y)), torch.cat([x, y], dim=-1), torch.stack([x, y], 1)),
        *(torch.cat([x, y], axis=1), torch.addmm(x, y, WEIGHT, beta=2)),
        *(x.to(torch.float64), x.to(x.dtype), x.to(dtype=torch.int32), x.to("cpu"), x.to(y)),
        *(x.view(n, 2, 2), x.view(-1), x.view((n * 4,)), x.view(torch.int32), x.view(y.shape)),
        *(x.reshape([-1, 2]), torch.reshape(x, (4, n)), x.expand(3, n, -1), x.permute(1, 0)),
        *(x.transpose(0, 1).contiguous(), x.contiguous(), x.unsqueeze(dim=1)),
        *(F.conv2d(x[None], FILTER, None, (1, 2), (1, 1)), F.conv2d(x[None], FILTER, padding=1)),
        *(F.linear(x, WEIGHT), F.linear(x, WEIGHT, None), F.linear(x, WEIGHT, bias=WEIGHT[0])),
    ]


def test_the_graph_is_the_same_without_shortcuts():
    calls = batches(4)
    quick = check_replay(every_shortcut, *calls, dynamic=BATCH)
    with mock.patch.dict(SHORTCUTS, clear=True):
        slow = truegraph.capture(every_shortcut, calls[0], dynamic=BATCH)
    assert str(quick) == str(slow)
    assert {str(operator) for operator in SHORTCUTS.values()} <= {node.op for node in quick.nodes}


class AddingFunctions(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        return (torch.add if function is torch.Tensor.mul else function)(*args, **(kwargs or {}))


class AddingOperators(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        is_product = operator is torch.ops.aten.mul.Tensor
        return (torch.ops.aten.add.Tensor if is_product else operator)(*args, **(kwargs or {}))


@pytest.mark.parametrize("mode", [AddingFunctions, AddingOperators])
def test_the_models_own_modes_come_first(mode):
    def program(x):
        with mode():
            return x * x

    assert [node.op for node in check_replay(program, *batches(2)[:1]).nodes] == ["aten.add.Tensor"]


def test_a_function_mode_around_the_capture_is_recorded():
    with AddingFunctions():
        graph = truegraph.capture(lambda x: x * x, torch.ones(2))
    assert [node.op for node in graph.nodes] == ["aten.add.Tensor"]


def test_a_weights_own_torch_function_is_recorded():
    class Adding(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            with torch._C.DisableTorchFunctionSubclass():
                return AddingFunctions().__torch_function__(function, types, args, kwargs)

    weight = torch.ones(2).as_subclass(Adding)
    graph = truegraph.capture(lambda x: x * weight, torch.ones(2))
    assert [node.op for node in graph.nodes] == ["aten.add.Tensor"]


def test_transforms_come_first():
    program = torch.vmap(lambda x: (x * x).sum(0) + WEIGHT @ x)
    check_replay(lambda x: program(x), *batches(4), dynamic=BATCH)


def test_capture_goes_on_after_a_kernel_raises():
    def program(x):
        with pytest.raises(RuntimeError, match="invalid for input"):
            x.view(5)
        return x + 1

    graph = check_replay(program, (torch.ones(4),))
    assert [node.op for node in graph.nodes] == ["aten.add.Tensor"]
