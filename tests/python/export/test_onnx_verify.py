"""`verify`: ONNX Runtime against PyTorch, before anything is written."""

import contextlib
import importlib.util
import io
import itertools

import pytest
import torch
import truegraph
from exported import BATCH, Exported, line_here
from torch import nn
from torch.nn import functional as F


@torch.library.custom_op("test_verify::center", mutates_args=())
def center(x: torch.Tensor) -> torch.Tensor:
    return x - x.mean(0)


class Center(nn.Module):
    def forward(self, x):
        return center(x.tanh()) * 3

    LINE = line_here(-2)


def export_centering(path, lowering, **options):
    model = nn.Sequential(nn.Linear(3, 3), Center(), nn.Linear(3, 2))
    decompositions = {torch.ops.test_verify.center.default: lowering}
    truegraph.export_onnx(
        model,
        torch.randn(2, 3),
        path,
        dynamic={"input": {0: "batch"}},
        decompositions=decompositions,
        **options,
    )


def test_a_right_file_is_written_and_nothing_else_stays(tmp_path):
    export_centering(tmp_path / "model.onnx", lambda x: x - x.sum(0) / x.shape[0], verify=True)
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]


def test_a_mismatch_names_the_first_node_that_differs_and_keeps_the_earlier_file(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(b"earlier")
    with pytest.raises(truegraph.Error) as failure:
        export_centering(path, lambda x: x + 1, verify=True)
    message = str(failure.value)
    assert "for the example, the output `output` differs by up to" in message
    assert "The first node that differs is test_verify.center.default in 1 at " in message
    assert Center.LINE in message
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"earlier"


def test_other_sizes_are_tried():
    with pytest.raises(truegraph.Error, match=r"(?s)for batch = 3, .*test_verify.center"):
        export_centering(io.BytesIO(), lambda x: x - x.sum(0) / 2, verify=True)


def test_the_users_own_calls_are_tried():
    calls = [torch.randn(2, 3), (torch.randn(5, 3),)]
    export_centering(io.BytesIO(), lambda x: x - x.sum(0) / 2, verify=calls[:1])
    with pytest.raises(truegraph.Error, match=r"for call 1 of `verify`"):
        export_centering(io.BytesIO(), lambda x: x - x.sum(0) / 2, verify=calls)


@pytest.mark.parametrize(
    "call",
    [lambda x, y: (x, y), lambda x, y: {"y": y, "x": x}, lambda x, y: ((x,), {"y": y})],
    ids=["args", "kwargs", "both"],
)
def test_a_call_is_its_args_its_kwargs_or_both(call):
    def export(rows):
        Exported(
            lambda x, y: center(x) + y,
            (torch.randn(2), torch.ones(1)),
            dynamic=BATCH,
            verify=[call(torch.arange(float(rows)), torch.zeros(1))],
            decompositions={torch.ops.test_verify.center.default: lambda x: x - x.sum() / 2},
        )

    export(rows=2)
    with pytest.raises(truegraph.Error, match="first node that differs"):
        export(rows=3)


def test_a_call_that_breaks_a_guard_is_an_error():
    with pytest.raises(truegraph.GuardError, match=r"(?s)call 0 of `verify`.*batch > 2"):
        Exported(
            lambda x: x * 2 if len(x) > 2 else x,
            torch.ones(4),
            dynamic=BATCH,
            control_flow=False,
            verify=[torch.ones(1)],
        )


def test_sizes_that_the_model_does_not_take_are_passed_over():
    file = Exported(lambda x: x.view(-1, 4).sum(1), torch.ones(8), dynamic=BATCH, verify=True)
    assert not any("unverified" in warning for warning in file.warnings)


def test_it_says_when_no_other_size_fits():
    file = Exported(lambda x: x + torch.ones(8), torch.ones(8), dynamic=BATCH, verify=True)
    assert "no other sizes were found" in "".join(file.warnings)


def test_indices_stay_valid_at_other_sizes():
    file = Exported(
        nn.Embedding(3, 2), torch.tensor([2, 0]), dynamic={"input": {0: "n"}}, verify=True
    )
    assert file.warnings == []


def test_larger_inputs_have_no_ties_that_the_example_lacks():
    def model(x):
        return x.flatten().topk(x.numel()).indices

    x = torch.randn(5, 9, generator=torch.Generator().manual_seed(0))
    assert Exported(model, x, dynamic={"x": {0: "n", 1: "m"}}, verify=True).warnings == []


def test_a_model_that_changes_unseen_fails():
    steps = itertools.count()
    with pytest.raises(truegraph.Error, match="cannot see"):
        Exported(
            lambda x: x + (next(steps) > 1), torch.ones(2), dynamic=BATCH, verify=[torch.ones(3)]
        )


def test_random_outputs_are_compared_by_type_only():
    file = Exported(
        lambda x: (x + 1, torch.rand_like(x)), torch.ones(4), dynamic=BATCH, verify=True
    )
    assert len(file.warnings) == 1
    assert "the output `output.1` is random" in file.warnings[0]


@pytest.mark.parametrize(
    "draw",
    [
        lambda x: (torch.rand_like(x) < 1e-9).float(),
        lambda x: x.new_ones((torch.rand_like(x) < 1e-9).nonzero().shape[0]),
        lambda x: x + (torch.rand(()) < 1e-9).sum().item(),
        lambda x: F.dropout(x, 1e-9),
    ],
    ids=["elements", "size", "number", "dropout"],
)
def test_an_output_is_random_even_if_two_draws_agree(draw):
    file = Exported(draw, torch.ones(4), verify=True)
    assert "the output `output` is random" in "".join(file.warnings)


def test_what_draws_nothing_is_compared_beside_what_does():
    def model(x):
        noise = torch.rand_like(x)
        attended = F.scaled_dot_product_attention(x, x, x)
        return noise, F.dropout(attended, training=False) + torch.zeros_like(noise)

    (warning,) = Exported(model, torch.ones(1, 2, 2), verify=True).warnings
    assert "`output.0`" in warning
    assert "`output.1`" not in warning


@pytest.mark.parametrize(("error", "is_accepted"), [(1e-5, True), (0.1, False)])
def test_zeros_are_compared_on_the_scale_of_the_other_elements(error, is_accepted):
    x = torch.tensor([-5.0, 0, 0, 0, 5])
    wrong = {torch.ops.test_verify.center.default: lambda x: x - x.mean(0) + error}
    with contextlib.nullcontext() if is_accepted else pytest.raises(truegraph.Error):
        Exported(lambda x: center(x).relu(), x, verify=True, decompositions=wrong)


@pytest.mark.parametrize("state_as_inputs", [False, True])
def test_the_model_its_inputs_and_the_generator_are_left_alone(state_as_inputs):
    model = nn.Sequential(nn.ReLU(inplace=True), nn.BatchNorm1d(3), nn.Dropout()).train()
    x = torch.randn(4, 3)
    before = [
        x.clone(),
        {k: v.clone() for k, v in model.state_dict().items()},
        torch.get_rng_state(),
    ]
    Exported(
        model, x, dynamic={"input": {0: "batch"}}, verify=True, state_as_inputs=state_as_inputs
    )
    after = [x, dict(model.state_dict()), torch.get_rng_state()]
    torch.testing.assert_close(after, before, rtol=0, atol=0)


def test_ints_and_computed_numbers_are_compared():
    def model(x, n):
        return x.repeat(n), x.shape[0] / n, x.shape[0] * n

    file = Exported(model, (torch.ones(2), 3), dynamic={**BATCH, "n": "n"}, verify=True)
    assert file.warnings == []


def test_a_graph_verifies_on_calls_only():
    graph = truegraph.capture(lambda x: center(x), torch.randn(2, 3), dynamic=BATCH)
    wrong = {torch.ops.test_verify.center.default: lambda x: x + 1}
    with pytest.raises(truegraph.Error, match="first node that differs"):
        graph.to_onnx(io.BytesIO(), verify=[torch.randn(3, 3)], decompositions=wrong)
    with pytest.raises(truegraph.UsageError, match="needs calls"):
        graph.to_onnx(io.BytesIO(), verify=True)


def test_a_tensor_is_not_a_list_of_calls():
    with pytest.raises(truegraph.UsageError, match="True or a list of calls"):
        Exported(torch.relu, torch.ones(2), verify=torch.ones(2))


def test_without_the_runtime_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(truegraph.UsageError, match="pip install onnxruntime"):
        Exported(torch.relu, torch.ones(2), verify=True)


def test_the_trial_copy_lies_beside_a_file_in_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    truegraph.export_onnx(torch.relu, torch.ones(2), "model.onnx", verify=True)
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]
