"""What truegraph does for GPUs, as far as the CPU and `meta` can stand in for one."""

import io

import pytest
import torch
import truegraph
from torch import nn
from truegraph import _torch
from truegraph._record import cudnn_layers


class Sum(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(3, 2, device="meta")

    def forward(self, x, *, more):
        return self.fc(x + more["terms"][0])


def data_parallel(module):
    parallel = nn.DataParallel(module)
    parallel.device_ids, parallel.src_device_obj = [0], torch.device("meta")
    return parallel


def distributed(module):
    parallel = object.__new__(nn.parallel.DistributedDataParallel)
    nn.Module.__init__(parallel)
    parallel.module, parallel.device_ids, parallel.device_type = module, [0], "meta"
    return parallel


@pytest.mark.parametrize("wrap", [data_parallel, distributed])
def test_a_parallel_models_inputs_move_to_its_device(wrap):
    x, kwargs = torch.ones(4, 3), {"more": {"terms": [torch.ones(3)]}}
    graph = truegraph.capture(wrap(Sum()), x, kwargs, dynamic={"x": {0: "batch"}})
    result = graph.run(torch.ones(5, 3), **kwargs)
    assert (result.device.type, result.shape) == ("meta", (5, 2))
    assert not kwargs["more"]["terms"][0].is_meta


def test_a_move_inside_the_model_is_in_the_graph():
    model = nn.Sequential(distributed(nn.ReLU()))
    assert truegraph.capture(model, torch.ones(3)).run(torch.ones(3)).is_meta


def test_the_autocast_of_every_kind_of_device_is_seen():
    for kind in ("cpu", "cuda", "xpu", "mps"):
        assert not _torch.is_autocast_on_with_mps()
        torch.set_autocast_enabled(kind, True)
        try:
            assert _torch.is_autocast_on_with_mps()
        finally:
            torch.set_autocast_enabled(kind, False)


def test_cudnns_layers_stay_whole_under_autocast(monkeypatch):
    monkeypatch.setattr(torch, "cudnn_is_acceptable", lambda _: True)
    layers, x = nn.GRU(3, 4), torch.randn(5, 2, 3)
    with torch.autocast("cpu"):  # no plain call, which on the CPU takes other types
        graph = truegraph.capture(layers, x, dynamic={"input": {0: "length"}}, check=False)
    longer = torch.randn(7, 2, 3)
    found = graph.run(longer)
    torch.testing.assert_close(found, layers.half()(longer.half()))


def test_cudnn_finds_no_block_of_weights_under_autograd(monkeypatch):
    def look_for_block(x):
        return x * 2 + torch.empty(0).set_(storage).numel()

    monkeypatch.setattr(torch, "cudnn_is_acceptable", lambda _: True)
    storage, session = torch.ones(9).untyped_storage(), type("Session", (), {"has_autograd": True})
    handler = cudnn_layers._handler(look_for_block)
    graph = truegraph.capture(lambda x: handler(session, x), torch.ones(2))
    assert graph.run(torch.ones(2)).tolist() == [2, 2]


def precisions():
    backends = torch.backends
    return [one.fp32_precision for one in (backends, backends.cuda.matmul, backends.mkldnn.matmul)]


seen = []


@torch.library.custom_op("devices::note_precisions", mutates_args=())
def note_precisions(x: torch.Tensor) -> torch.Tensor:
    seen.append(precisions())
    return x + 1


@pytest.mark.parametrize(
    "lower",
    [
        lambda: torch.set_float32_matmul_precision("high"),
        lambda: setattr(torch.backends.cuda.matmul, "fp32_precision", "tf32"),
        lambda: setattr(torch.backends, "fp32_precision", "tf32"),
    ],
)
def test_verify_compares_with_full_precision(lower):
    try:
        lower()
        before, plain = precisions(), {note_precisions: lambda x: x + 1}
        truegraph.export_onnx(
            lambda x: note_precisions(x),
            torch.ones(2),
            io.BytesIO(),
            verify=True,
            decompositions=plain,
        )
        assert "tf32" in before
        assert "tf32" not in seen[-1]
        assert precisions() == before
    finally:
        torch.set_float32_matmul_precision("highest")
        for one in (torch.backends, torch.backends.cuda.matmul, torch.backends.mkldnn.matmul):
            one.fp32_precision = "none"
