"""The program on what others write: ONNX's backend tests, and PyTorch's exporters and writer."""

import re
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from graph_files import findings, run, run_json, save
from onnx.backend.test.loader import DATA_DIR, load_node_model_tests
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode
from torch.utils.tensorboard import SummaryWriter

import onnx
from onnx import TensorProto, numpy_helper

DTYPES = {
    TensorProto.BOOL: "bool",
    TensorProto.UINT8: "u8",
    TensorProto.INT32: "i32",
    TensorProto.INT64: "i64",
    TensorProto.FLOAT16: "f16",
    TensorProto.FLOAT: "f32",
    TensorProto.DOUBLE: "f64",
}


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


@pytest.fixture(scope="module")
def backend_cases():
    with warnings.catch_warnings(action="ignore"):
        return load_node_model_tests()


def test_the_models_of_onnxs_backend_tests(backend_cases, tmp_path):
    models = {case.name: case.model for case in backend_cases}
    for number, path in enumerate(sorted(Path(DATA_DIR).rglob("*.onnx"))):
        models[f"stored_{number}"] = onnx.load(path)
    assert len(models) > 1000
    paths = [save(tmp_path / f"{name}.onnx", model) for name, model in models.items()]
    assert {file["status"] for file in run_json("check", *paths)["files"]} == {"ok"}
    # Most of them are one node, and differ only in its type and attributes.
    for number, (path, model) in enumerate(zip(paths, models.values(), strict=True)):
        if number % 25 == 0 or is_unusual(model):
            assert_handled(path, tmp_path)


def without_output_types(case):
    """The inputs that could hold axes or sizes become constants."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for declared, array in zip(model.graph.input, case.data_sets[0][0], strict=False):
        if isinstance(array, np.ndarray) and array.ndim <= 1 and array.dtype.kind in "if":
            model.graph.initializer.append(numpy_helper.from_array(array, declared.name))
    for output in model.graph.output:
        output.ClearField("type")
    return model


def agrees(inferred, known):
    """Whether each part of a type such as "f32[2, ?]" is either unknown or right."""
    parts, others = (re.findall(r"[^][, ]+", text) for text in (inferred, known))
    if parts[1:] == ["*"]:
        parts, others = parts[:1], others[:1]
    return len(parts) == len(others) and all(
        a in ("?", b) for a, b in zip(parts, others, strict=True)
    )


def test_inferred_types_are_those_of_the_backend_tests_results(backend_cases, tmp_path):
    exact = 0
    for case in backend_cases:
        shown = run_json("show", save(tmp_path / "m.onnx", without_output_types(case)))
        for output, declared, result in zip(
            shown["outputs"], case.model.graph.output, case.data_sets[0][1], strict=True
        ):
            if output["type"] == "?[*]" or not isinstance(result, np.ndarray):
                continue
            dtype = DTYPES.get(declared.type.tensor_type.elem_type, output["type"].split("[")[0])
            known = f"{dtype}{list(result.shape)}"
            assert agrees(output["type"], known), (case.name, output, known)
            exact += output["type"] == known
    assert exact > 800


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
    assert sorted(n["op"] for n in nodes) == sorted(
        f"onnx.{n.op_type}" for n in onnx.load(path).graph.node
    )
    assert not [n for n in nodes if "?" in n["outputs"][0]["type"]]
    shown = run_json("show", path, "--depth", "2")
    assert [m["path"] for m in shown["modules"] if m["parameters"]][1:3] == [
        f"model.{name}" for name, _ in list(model.named_children())[:2]
    ]
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        model(example)
    unused = counter.get_flop_counts().get(f"{type(model).__name__}.pooler", {})
    assert 2 * shown["total"]["multiply_adds"] == counter.get_total_flops() - sum(unused.values())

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
