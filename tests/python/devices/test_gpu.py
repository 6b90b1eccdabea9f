"""Tests that need a GPU: CUDA, XPU or MPS, whichever PyTorch finds."""

import copy
import io

import pytest
import torch
import torch.nn.functional as F
import truegraph
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

if not torch.accelerator.is_available():
    pytestmark = pytest.mark.skip("needs a GPU")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
HALF = {"rtol": 2e-2, "atol": 2e-2}


@pytest.fixture
def device():
    return torch.accelerator.current_accelerator()


class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv1d(16, 64, 3, padding=1), nn.BatchNorm1d(64)
        self.lstm = nn.LSTM(64, 64, batch_first=True)

    def forward(self, x):
        self.lstm.flatten_parameters()
        y = self.lstm(self.norm(self.conv(x)).mT)[0].unflatten(2, (2, 32)).transpose(1, 2)
        return F.scaled_dot_product_attention(y, y, y, is_causal=True)


def test_an_export_is_verified_though_tf32_is_on(device):
    model, x = Layers().eval().to(device), torch.randn(2, 16, 9, device=device)
    torch.set_float32_matmul_precision("high")
    try:
        graph = truegraph.export_onnx(
            model, x, io.BytesIO(), dynamic={"x": {0: "batch", 2: "length"}}, verify=True
        )
    finally:
        torch.set_float32_matmul_precision("highest")
    other = torch.randn(3, 16, 5, device=device)
    torch.testing.assert_close(graph.run(other), model(other))


def test_autocast(device):
    model, x = Layers().eval().to(device), torch.randn(2, 16, 9, device=device)
    with torch.autocast(device.type, torch.float16), torch.no_grad():
        graph, wanted = truegraph.capture(model, x), model(x)
    torch.testing.assert_close(graph.run(x), wanted, **HALF)


def test_a_backward_pass_leaves_the_statistics_and_replays_their_update(device):
    model, x = Layers().to(device), torch.randn(2, 16, 9, device=device)
    twin = copy.deepcopy(model)
    graph = truegraph.capture(model, x, backward=True)
    torch.testing.assert_close(model.state_dict(), twin.state_dict())
    graph.run(x)
    twin(x)
    torch.testing.assert_close(model.state_dict(), twin.state_dict())


@needs_cuda
@pytest.mark.parametrize("kernel", ["FLASH", "EFFICIENT", "CUDNN"])
def test_each_attention_kernel_under_autograd(kernel):
    def slope(x):
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            y = F.scaled_dot_product_attention(x, x, x, is_causal=True)
            return y.detach() + torch.autograd.grad(x.square().sum(), x)[0]

    x = torch.randn(2, 2, 64, 64, device="cuda", dtype=torch.float16)
    with sdpa_kernel(getattr(SDPBackend, f"{kernel}_ATTENTION")):
        graph = truegraph.export_onnx(slope, x, io.BytesIO(), verify=True)
    assert f"_scaled_dot_product_{kernel.lower()}_attention(" in str(graph)


@needs_cuda
def test_data_parallel_takes_inputs_from_the_cpu():
    model, x = nn.DataParallel(nn.Linear(3, 2).cuda()), torch.randn(4, 3)
    for outer in (model, nn.Sequential(model)):
        torch.testing.assert_close(truegraph.capture(outer, x).run(x), model(x))


def test_a_capture_leaves_the_devices_generator(device):
    x, kind = torch.ones(64, device=device), torch.get_device_module(device)
    before = kind.get_rng_state()
    truegraph.capture(nn.Dropout(), x)
    assert torch.equal(kind.get_rng_state(), before)


def test_seeding_the_device_is_reported_like_seeding_all(device):
    def kinds(owner):
        def draw(x):
            owner.manual_seed(0)
            return x + torch.rand_like(x)

        return [one.kind for one in truegraph.capture(draw, torch.ones(3, device=device)).findings]

    assert kinds(torch.get_device_module(device)) == kinds(torch) != []
