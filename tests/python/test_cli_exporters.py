"""The program on what others write: ONNX's backend tests, and PyTorch's exporters and writer."""

import warnings
from pathlib import Path

import onnx
import pytest
import torch
import transformers
from graph_files import findings, run, run_json, save
from onnx.backend.test.loader import DATA_DIR, load_node_model_tests
from torch.utils.tensorboard import SummaryWriter


def assert_handled(path, folder):
    for command in (
        ["show", path],
        ["show", path, "--nodes"],
        ["draw", path, "-o", folder / "picture.dot"],
        ["tensorboard", path, "--logdir", folder / path.stem],
        ["check", folder / path.stem],
        ["diff", path, path],
    ):
        result = run(*command)
        assert (result.returncode, result.stderr) == (0, ""), (command, result.stdout)


def is_unusual(model):
    values = (*model.graph.input, *model.graph.output)
    return (
        model.functions
        or any(attribute.HasField("g") for n in model.graph.node for attribute in n.attribute)
        or not all(value.type.HasField("tensor_type") for value in values)
    )


@pytest.mark.filterwarnings("ignore")
def test_the_models_of_onnxs_backend_tests(tmp_path):
    models = {case.name: case.model for case in load_node_model_tests()}
    for number, path in enumerate(sorted(Path(DATA_DIR).rglob("*.onnx"))):
        models[f"stored_{number}"] = onnx.load(path)
    assert len(models) > 1000
    paths = [save(tmp_path / f"{name}.onnx", model) for name, model in models.items()]
    assert {file["status"] for file in run_json("check", *paths)["files"]} == {"ok"}
    # Most of them are one node, and differ only in its type and attributes.
    for number, (path, model) in enumerate(zip(paths, models.values(), strict=True)):
        if number % 25 == 0 or is_unusual(model):
            assert_handled(path, tmp_path)


class LastHiddenState(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x):
        return self.model(x).last_hidden_state


def resnet():
    config = transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=[4, 8], depths=[2, 1], layer_type="basic"
    )
    return transformers.ResNetModel(config), torch.randn(1, 3, 16, 16)


def bert():
    config = transformers.BertConfig(
        vocab_size=20,
        hidden_size=8,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=16,
        hidden_act="relu",
    )
    return transformers.BertModel(config), torch.randint(20, (2, 5))


def export(model, example, path, dynamo):
    with warnings.catch_warnings(action="ignore"):
        wrapped = LastHiddenState(model).eval()
        torch.onnx.export(wrapped, (example,), path, dynamo=dynamo, verbose=False)
    return path


@pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])
@pytest.mark.parametrize(
    ("make", "activation"),
    [
        (resnet, "encoder.stages.0.layers.1.activation"),
        (bert, "encoder.layer.1.intermediate.intermediate_act_fn"),
    ],
    ids=["resnet", "bert"],
)
def test_pytorchs_exporters(make, activation, dynamo, tmp_path):
    model, example = make()
    path = export(model, example, tmp_path / "model.onnx", dynamo)
    onnx.checker.check_model(path)
    assert findings(path) == {}
    assert_handled(path, tmp_path)
    nodes = run_json("show", path, "--nodes")["nodes"]
    assert [n["op"] for n in nodes] == [f"onnx.{n.op_type}" for n in onnx.load(path).graph.node]

    model.set_submodule(activation, torch.nn.Tanh())
    swapped = export(model, example, tmp_path / "swapped.onnx", dynamo)
    (change,) = run_json("diff", path, swapped, status=1)["changes"]
    assert change["module"] == f"model.{activation}"
    assert (change["before"]["op"], change["after"]["op"]) == ("onnx.Relu", "onnx.Tanh")


@pytest.mark.filterwarnings("ignore")
def test_pytorchs_add_graph(tmp_path):
    model, example = resnet()
    with SummaryWriter(tmp_path / "run") as writer:
        writer.add_graph(LastHiddenState(model).eval(), example)
    assert findings(tmp_path / "run") == {"root-scope": "warning"}
    modules = run_json("show", tmp_path / "run", "--depth", "1")["modules"]
    assert [(m["path"], m["class"]) for m in modules] == [
        ("embedder", "ResNetEmbeddings"),
        ("encoder", "ResNetEncoder"),
    ]
    (tmp_path / "out").mkdir()
    assert_handled(tmp_path / "run", tmp_path / "out")
