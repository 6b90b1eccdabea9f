"""Calls of `torch.onnx.export` that mean more than a file, and libraries that make them."""

import io

import numpy as np
import pytest
import torch
import truegraph
from exported import BATCH, Exported, run, session_of
from torch import nn

import onnx


def test_without_a_file_the_result_can_be_called_saved_and_read(tmp_path):
    model, x = nn.Linear(30, 20), torch.randn(4, 30)
    program = truegraph.export_onnx(model, x[:2], dynamic={"input": {0: "n"}}, output_names=["y"])
    torch.testing.assert_close(program(input=x), (model(x),))
    program.save(tmp_path / "m.onnx", external_data=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.onnx", "m.onnx.data"]
    assert onnx.load(tmp_path / "m.onnx").graph.node == program.model_proto.graph.node
    assert program.model_proto.graph.output[0].name == "y"


def test_without_a_file_a_layer_that_is_replaced_later_is_noticed():
    model, x = nn.Sequential(nn.Linear(3, 3)), torch.randn(3)
    program = truegraph.export_onnx(model, x)
    model[0] = nn.Linear(3, 3)
    for use in (lambda: program.save(io.BytesIO()), lambda: program(x)):
        with pytest.raises(truegraph.GuardError, match="module at `0`"):
            use()


def test_without_a_file_refusals_and_warnings_still_come_at_once():
    with pytest.raises(truegraph.UnsupportedError, match="'batch' is dynamic"):
        truegraph.export_onnx(lambda x: sum(x), torch.ones(2), dynamic=BATCH)
    with pytest.warns(truegraph.GraphWarning, match="restricted-input"):
        program = truegraph.export_onnx(
            lambda x: x * 2 if len(x) > 2 else x,
            torch.ones(3),
            dynamic=BATCH,
            verify=True,
            control_flow=False,
        )
    with pytest.raises(truegraph.Error, match="truegraph_guard: batch > 2"):
        program(torch.ones(1))


def normalizing():
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Dropout())
    model[0].eval()
    return model


def test_the_older_exporter_exports_for_inference_and_restores_each_mode():
    model = normalizing()
    file = Exported(model, torch.randn(4, 3), dynamo=False)
    assert [module.training for module in model.modules()] == [True, False, True, True]
    assert file.warnings == []
    file.assert_computes(model.eval(), torch.randn(4, 3))


def test_the_modes_are_restored_after_an_error():
    model = normalizing()
    with pytest.raises(RuntimeError):
        Exported(model, torch.ones(4, 5), dynamo=False)
    assert [module.training for module in model.modules()] == [True, False, True, True]


@pytest.mark.parametrize(("mode", "is_training"), [("TRAINING", False), ("PRESERVE", True)])
def test_the_older_exporter_takes_the_mode_from_training(mode, is_training):
    model, training = normalizing().train(is_training), getattr(torch.onnx.TrainingMode, mode)
    file = Exported(model, torch.randn(4, 3), dynamo=False, training=training)
    assert "1.running_mean.new" in file.outputs
    assert model.training == is_training


@pytest.mark.parametrize(
    ("names", "inputs"),
    [
        (["a", "b"], ["a", "b"]),
        (["a", "b", "c"], ["a", "b", "c"]),
        (["x", "shift"], ["x", "y", "shift"]),
    ],
)
def test_the_older_exporter_makes_inputs_of_named_numbers(names, inputs):
    def model(x, gain, y, shift):
        return x * gain + y + shift

    x = torch.ones(2)
    file = Exported(model, (x, 2.0, x, 3), input_names=names, dynamo=False)
    assert list(file.inputs) == inputs
    if "c" in names:
        assert file(x, np.float64(5), x)[0].tolist() == [9, 9]
    if "shift" in names:
        assert file(x, x, 10)[0].tolist() == [13, 13]


def test_the_older_exporter_orders_keywords_by_the_signature():
    call = {"y": torch.ones(2), "x": torch.ones(1)}
    file = Exported(lambda x, y: x - y, kwargs=call, input_names=["a", "b"], dynamo=False)
    assert list(file.inputs.items()) == [("a", [1]), ("b", [2])]


@pytest.mark.parametrize("opset", [13, 20])
def test_weights_as_inputs_can_be_replaced(opset):
    def build():
        model = nn.Sequential(nn.Conv1d(2, 2, 1), nn.BatchNorm1d(2), nn.Linear(3, 4)).eval()
        model[1].running_var.uniform_(1, 2)
        return model

    x, other = torch.randn(1, 2, 3), build()
    file = Exported(build(), x, keep_initializers_as_inputs=True, opset_version=opset, verify=True)
    weights = {name: t.numpy() for name, t in other.state_dict().items() if t.is_floating_point()}
    assert set(file.inputs) == {"input", *weights}
    (found,) = session_of(file.bytes).run(None, {"input": x.numpy(), **weights})
    torch.testing.assert_close(torch.from_numpy(found), other(x))


@pytest.mark.parametrize("dynamo", [False, True])
def test_drop_in_reroutes_the_exporter(dynamo):
    model, x, file, plain = nn.Linear(2, 2), torch.ones(1, 2), io.BytesIO(), torch.onnx.export
    with truegraph.drop_in():
        result = torch.onnx.export(model, (x,), file, dynamo=dynamo, opset_version=14)
    assert torch.onnx.export is plain
    assert onnx.load_from_string(file.getvalue()).producer_name == "truegraph"
    torch.testing.assert_close(run(session_of(file.getvalue()), x), [model(x)])
    assert result.model_proto.SerializeToString() if dynamo else result is None


@pytest.mark.parametrize("package", ["torch.utils.tensorboard", "tensorboardX"])
def test_drop_in_reroutes_add_graph_until_it_ends(package, tmp_path):
    writers = pytest.importorskip(package).SummaryWriter
    plain = writers.add_graph
    with writers(str(tmp_path)) as writer, pytest.raises(KeyError), truegraph.drop_in():
        graph = writer.add_graph(nn.Linear(2, 2), torch.ones(1, 2))
        raise KeyError
    assert writers.add_graph is plain
    assert [node.op for node in graph.nodes] == ["aten.linear.default"]
    assert any("linear" in node.op for node in truegraph.load(tmp_path).nodes)
