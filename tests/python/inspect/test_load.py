"""`truegraph.load`."""

import numpy as np
import onnxruntime
import pytest
import torch
import truegraph
from graph_files import (
    EVENT_FILE,
    FAULTY_MODELS,
    SOUND_MODELS,
    TORCH_GRAPH,
    chain,
    log,
    parse,
    run,
    run_json,
    save,
)

import onnx
from onnx import helper, numpy_helper


class Net(torch.nn.Module):
    def __init__(self, activation=torch.nn.ReLU):
        super().__init__()
        self.body = torch.nn.Sequential(torch.nn.Linear(4, 4), activation(), torch.nn.Linear(4, 2))

    def forward(self, x, unused):
        y = self.body(x)
        if x.shape[0] % 2 == 0:
            y[:, 0] = 0
        return y


def capture(model):
    example = torch.ones(2, 4), torch.ones(1)
    return truegraph.capture(model.eval(), example, dynamic={"x": {0: "batch"}})


@pytest.fixture(scope="module")
def captured():
    return capture(Net())


def test_a_saved_graph_comes_back_but_cannot_run(captured, tmp_path):
    captured.save(tmp_path / "net.tg")
    loaded = truegraph.load(tmp_path / "net.tg")
    assert str(loaded) == str(captured)
    assert (loaded.findings, loaded.guards) == (captured.findings, captured.guards)
    assert loaded.summary() == captured.summary()
    with pytest.raises(truegraph.Error, match="weights"):
        loaded.run(torch.ones(2, 4), torch.ones(1))
    with pytest.raises(truegraph.Error, match="weight"):
        loaded.to_onnx(tmp_path / "net.onnx")


@pytest.mark.filterwarnings("ignore::truegraph.GraphWarning")
def test_an_exported_graph_keeps_its_modules_lines_and_guards(captured, tmp_path):
    captured.to_onnx(tmp_path / "net.onnx")
    loaded = truegraph.load(tmp_path / "net.onnx")
    (guard,), (original,) = loaded.guards, captured.guards
    assert guard.condition == original.condition == "batch % 2 == 0"
    assert str(guard.location) == f"test_load.py:{original.location.line}"
    assert [node.module for node in loaded.nodes if node.op == "onnx.Relu"] == ["body.1"]
    assert [(f.kind, f.subject) for f in loaded.findings] == [("unused-input", "unused")]


@pytest.mark.filterwarnings("ignore::truegraph.GraphWarning")
@pytest.mark.parametrize("write", ["save", "to_onnx", "to_tensorboard"])
def test_diff_of_our_own_files_shows_a_swapped_activation_alone(write, captured, tmp_path):
    for name, graph in [("a", captured), ("b", capture(Net())), ("c", capture(Net(torch.nn.Tanh)))]:
        getattr(graph, write)(tmp_path / name)
    assert run_json("diff", tmp_path / "a", tmp_path / "b") == {"changes": []}
    (change,) = run_json("diff", tmp_path / "a", tmp_path / "c", status=1)["changes"]
    assert (change["change"], change["module"]) == ("changed", "body.1")
    (file,) = run_json("check", tmp_path / "a")["files"]
    assert [finding["kind"] for finding in file["findings"]] == ["unused-input"]


def test_a_text_graph_without_weights_is_not_exported_either(tmp_path):
    text = b"truegraph 1\ninput %x: f32[2, 5]\n%y: f32[2] = slice.Tensor(%x, 1, 1, 5)\noutput %y\n"
    loaded = truegraph.load(save(tmp_path / "m.tg", text))
    for graph in (loaded, loaded.functionalize()):
        with pytest.raises(truegraph.UsageError, match="cannot be exported"):
            graph.to_onnx(tmp_path / "m.onnx")
    assert not (tmp_path / "m.onnx").exists()


class Counting(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(3))
        self.register_buffer("calls", torch.zeros(5))

    def forward(self, x, k):
        self.calls += 1
        return x[:7] * self.scale * k


@pytest.mark.filterwarnings("ignore::truegraph.GraphWarning")
@pytest.mark.parametrize("write", ["save", "to_tensorboard"])
def test_our_own_files_keep_axes_buffers_and_numbering(write, tmp_path):
    dynamic = {"x": {0: "n"}, "k": "k"}
    graph = truegraph.capture(Counting().eval(), (torch.ones(2, 3), 4), dynamic=dynamic)
    getattr(graph, write)(tmp_path / "m")
    shown = run_json("show", tmp_path / "m", "--nodes")
    assert shown["inputs"][0]["type"] == "f32[n, 3]"
    assert shown["inputs"][1]["type"] in ("int", "i64[]")
    assert shown["outputs"][-1]["type"] == "f32[min(n, 7), 3]"
    assert shown["total"]["parameters"] == 3
    names = [result["name"] for node in shown["nodes"] for result in node["outputs"]]
    assert names == [f"%{i}" for i in range(len(names))]
    assert run("check", tmp_path / "m", "--strict").returncode == 0


def test_a_log_loads_as_a_drawing(tmp_path):
    loaded = truegraph.load(save(tmp_path / EVENT_FILE, log(TORCH_GRAPH)).parent)
    assert [(node.op, node.module) for node in loaded.nodes] == [
        ("aten.relu", "act"),
        ("aten.conv2d", "conv"),
        ("aten.relu", "act"),
    ]
    with pytest.raises(truegraph.UnsupportedError, match="drawing"):
        loaded.to_onnx(tmp_path / "m.onnx")


def results(path, x):
    return onnxruntime.InferenceSession(path).run(None, {"x": x})


@pytest.mark.parametrize("name", ["weights", "subgraphs", "functions"])
def test_a_model_that_is_written_again_computes_the_same(name, tmp_path):
    original, copy = save(tmp_path / "a.onnx", SOUND_MODELS[name]), tmp_path / "b.onnx"
    truegraph.load(original).to_onnx(copy)
    onnx.checker.check_model(copy, full_check=True)
    x = np.float32([[-4, 1], [2, 3], [0.5, -1]])
    np.testing.assert_array_equal(results(copy, x), results(original, x))
    assert run_json("diff", original, copy) == {"changes": []}


@pytest.mark.parametrize("name", SOUND_MODELS)
def test_a_loaded_model_can_be_saved_as_text(name, tmp_path):
    loaded = truegraph.load(save(tmp_path / "m.onnx", SOUND_MODELS[name]))
    loaded.save(tmp_path / "m.tg")
    assert str(truegraph.load(tmp_path / "m.tg")) == str(loaded)


def scaling_model(weight):
    model = parse(f"g (float[{weight.size}] x) => (float[{weight.size}] y) {{ y = Mul(x, w) }}")
    model.graph.initializer.append(numpy_helper.from_array(weight, "w"))
    return model


@pytest.mark.parametrize("external", [False, True])
def test_a_model_can_be_written_over_itself(external, tmp_path):
    path, weight = tmp_path / "m.onnx", np.arange(5000, dtype=np.float32)
    onnx.save(scaling_model(weight), path, save_as_external_data=external, location="m.onnx.data")
    loaded = truegraph.load(path)
    for _ in range(2):
        loaded.to_onnx(path, external_data=external)
        np.testing.assert_array_equal(results(path, np.ones_like(weight)), [weight])


def test_weights_that_were_overwritten_are_refused(tmp_path):
    path = save(tmp_path / "m.onnx", scaling_model(np.ones(5000, np.float32)))
    loaded = truegraph.load(path)
    path.write_bytes(b"")
    assert "5,000" in loaded.summary()
    assert "f32[5000]" in str(loaded)
    with pytest.raises(truegraph.UsageError, match="has changed since"):
        loaded.to_onnx(tmp_path / "copy.onnx")


def with_default_input():
    model = scaling_model(np.ones(2, np.float32))
    model.graph.input.append(helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, [2]))
    return model


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (SOUND_MODELS["sparse"], "sparse"),
        (SOUND_MODELS["sequence"], "not tensors"),
        (with_default_input(), "default value"),
        (parse('g () => (string y) { y = Constant<value = string {"a"}>() }'), "strings"),
        *((model, kind) for kind, model in FAULTY_MODELS.items()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_written_again_is_refused(model, reason, tmp_path):
    loaded = truegraph.load(save(tmp_path / "m.onnx", model))
    with pytest.raises(truegraph.UnsupportedError, match=reason):
        loaded.to_onnx(tmp_path / "copy.onnx")
    assert not (tmp_path / "copy.onnx").exists()


def test_what_cannot_be_loaded(tmp_path):
    with pytest.raises(FileNotFoundError):
        truegraph.load(tmp_path / "missing")
    torch.save({}, tmp_path / "m.pt")
    with pytest.raises(truegraph.UsageError, match=r"torch\.save"):
        truegraph.load(tmp_path / "m.pt")
    with pytest.raises(truegraph.UnsupportedError, match="limit"):
        truegraph.load(save(tmp_path / "m.onnx", chain("n" * 20_000)))
    with pytest.raises(truegraph.UsageError, match="not a ModelProto"):
        truegraph.load(chain("a"))
    with pytest.raises(truegraph.UsageError) as refusal:
        truegraph.load(save(tmp_path / "\x1b[2J", b""))
    assert str(refusal.value).isprintable()
