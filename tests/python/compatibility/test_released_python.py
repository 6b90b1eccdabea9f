"""Each function, class and argument of the released Python package."""

import io
import re

import numpy as np
import onnxruntime
import pytest
import torch
import truegraph
from torch import nn
from truegraph.tensorboard import SummaryWriter

import onnx

X = torch.arange(8.0).reshape(2, 4) - 3
LONGER = torch.arange(20.0).reshape(5, 4) - 9
BATCH = {"x": {0: "batch"}}
OPERATORS = ["aten.linear.default", "aten.relu.default", "aten.mul.Tensor"]


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = nn.Sequential(nn.Linear(4, 3), nn.ReLU())

    def forward(self, x, scale=2.0):
        return self.block(x) * scale


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(4))

    def forward(self, x):
        self.total += x.sum(0)
        return x + self.total


def branching(x, unused=None):
    y = x.clone()
    if x.shape[0] > 1:
        y[0] = x[1]
    return y


@pytest.fixture
def net():
    torch.manual_seed(0)
    return Net().eval()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def operators(graph):
    return [node.op for node in graph.nodes]


def run_file(file, **inputs):
    session = onnxruntime.InferenceSession(file)
    return session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})


def assert_computes(file, wanted, **inputs):
    np.testing.assert_allclose(run_file(file, **inputs)[0], wanted.detach(), atol=1e-5)


def has_linear(logdir):
    return any("linear" in op for op in operators(truegraph.load(logdir)))


def test_the_names():
    names = """Error Graph GraphWarning GuardError UnsupportedError UsageError add_graph capture
    export_onnx from_autograd load"""
    assert set(names.split()) <= set(truegraph.__all__)
    assert re.match(r"\d+\.\d+\.\d+", truegraph.__version__)


def test_capture(net):
    by_position = truegraph.capture(net, (X,), {"scale": 3.0}, dynamic=BATCH)
    by_name = truegraph.capture(
        model=net, args=X, kwargs={"scale": 3.0}, dynamic=BATCH, backward=False, check=False
    )
    for graph in (by_position, by_name):
        assert isinstance(graph, truegraph.Graph)
        torch.testing.assert_close(graph.run(LONGER, scale=3.0), net(LONGER, 3.0))
    torch.testing.assert_close(truegraph.capture(lambda: torch.ones(2)).run(), torch.ones(2))


@pytest.mark.parametrize(("check", "count"), [(True, 2), (False, 1)])
def test_check_makes_a_plain_call(check, count, capsys):
    truegraph.capture(lambda x: print("called") or x + 1, X, check=check)
    assert capsys.readouterr().out.count("called") == count


def test_each_form_of_dynamic():
    def model(cache, steps):
        return cache["layers"][0] * steps

    dynamic = {"cache.layers.*": {-2: "past"}, "steps": "n"}
    graph = truegraph.capture(model, ({"layers": [X]}, 2), dynamic=dynamic)
    torch.testing.assert_close(graph.run({"layers": [LONGER]}, 7), LONGER * 7)


def test_backward(net):
    result, gradients = truegraph.capture(net, X, backward=True).run(X)
    net(X).sum().backward()
    torch.testing.assert_close(result, net(X))
    torch.testing.assert_close(gradients, {name: p.grad for name, p in net.named_parameters()})


def test_nodes(net):
    graph = truegraph.capture(net, X, dynamic=BATCH)
    assert operators(graph) == OPERATORS
    linear = graph.nodes[0]
    assert (linear.inputs[0].name, linear.inputs[0].type) == ("x", "f32[batch, 4]")
    assert [value.type for value in linear.outputs] == ["f32[batch, 3]"]
    assert linear.module == "block.0"
    assert linear.location.file == __file__
    assert linear.location.line == Net.forward.__code__.co_firstlineno + 1


def test_guards_findings_and_functionalize():
    graph = truegraph.capture(branching, (X, X + 1), dynamic=BATCH)
    (guard,) = graph.guards
    assert (guard.condition, guard.location.file) == ("batch > 1", __file__)
    (finding,) = graph.findings
    assert (finding.kind, finding.subject, finding.location) == ("unused-input", "unused", None)
    assert "`unused`" in finding.message
    functional = graph.functionalize()
    assert "aten.copy_.default" in set(operators(graph)) - set(operators(functional))
    torch.testing.assert_close(functional.run(LONGER, X), branching(LONGER))


def test_views_of_a_graph(net, tmp_path):
    graph = truegraph.capture(net, X)
    assert "Linear" in graph.summary()
    assert "Linear" in graph.summary(2)
    assert "Linear" not in graph.summary(depth=1)
    graph.draw(tmp_path / "whole.svg")
    graph.draw(path=tmp_path / "top.dot", depth=1)
    assert "Linear" in (tmp_path / "whole.svg").read_text()
    assert "Linear" not in (tmp_path / "top.dot").read_text()
    graph.to_tensorboard(logdir=tmp_path / "run")
    assert has_linear(tmp_path / "run")
    graph.save(path=tmp_path / "net.tg")
    assert (tmp_path / "net.tg").read_text() == str(graph)
    assert operators(truegraph.load(path=tmp_path / "net.tg")) == OPERATORS


def test_from_autograd(net):
    assert "block.0.weight" in str(truegraph.from_autograd(output=net(X), model=net))
    assert any("Relu" in op for op in operators(truegraph.from_autograd(net(X))))


def test_add_graph(net, tmp_path):
    graph = truegraph.add_graph(
        logdir_or_writer=tmp_path / "a",
        model=net,
        args=(),
        kwargs={"x": X},
        dynamic=BATCH,
        profile=True,
    )
    assert graph.nodes[0].outputs[0].type == "f32[batch, 3]"
    assert "\nprofiled\n" in str(graph)
    with torch.utils.tensorboard.SummaryWriter(tmp_path / "b") as writer:
        truegraph.add_graph(writer, net, (X,), {"scale": 3.0})
    assert has_linear(tmp_path / "a")
    assert has_linear(tmp_path / "b")


def test_summary_writer(net, tmp_path, capsys):
    with SummaryWriter(tmp_path / "a") as writer:
        assert isinstance(writer, torch.utils.tensorboard.SummaryWriter)
        assert operators(writer.add_graph(net, X, False, True)) == OPERATORS
    with SummaryWriter(tmp_path / "b") as writer:
        graph = writer.add_graph(
            model=net,
            input_to_model=[X],
            verbose=True,
            use_strict_trace=False,
            kwargs={"scale": 3.0},
            dynamic=BATCH,
            profile=True,
        )
    assert str(graph) in capsys.readouterr().out
    assert "\nprofiled\n" in str(graph)
    torch.testing.assert_close(graph.run(LONGER, scale=3.0), net(LONGER, 3.0))
    assert has_linear(tmp_path / "a")
    assert has_linear(tmp_path / "b")


def test_export_onnx(net, path):
    graph = truegraph.export_onnx(
        model=net, args=(X,), f=path, kwargs={"scale": 3.0}, dynamic=BATCH, check=False, verify=True
    )
    assert operators(graph) == OPERATORS
    assert onnx.load(path).opset_import[0].version == 20
    assert_computes(path, net(LONGER, 3.0), x=LONGER)
    file = io.BytesIO()
    truegraph.export_onnx(net, X, file)
    assert_computes(file.getvalue(), net(X), x=X)


@pytest.fixture(params=["export_onnx", "to_onnx"])
def export(request, path):
    """Writes `path` with the options that both ways take, and returns the file's model."""

    def write(model, **options):
        if request.param == "export_onnx":
            truegraph.export_onnx(model, X, path, dynamic=BATCH, **options)
        else:
            truegraph.capture(model, X, dynamic=BATCH).to_onnx(f=path, **options)
        return onnx.load(path, load_external_data=False)

    return write


@pytest.mark.parametrize("opset", [18, 23])
def test_names_and_opset(export, net, path, opset):
    model = export(net, input_names=["a"], output_names=["b"], opset_version=opset)
    assert [output.name for output in model.graph.output] == ["b"]
    assert model.opset_import[0].version == opset
    assert_computes(path, net(LONGER), a=LONGER)


@pytest.mark.parametrize("external", [False, True])
def test_external_data(export, path, external):
    wide = nn.Linear(4, 512)
    export(lambda x: wide(x), external_data=external)
    assert len(list(path.parent.iterdir())) == (2 if external else 1)
    assert_computes(path, wide(LONGER), x=LONGER)


def test_state_as_inputs(export, path):
    model = export(Counter(), state_as_inputs=True)
    assert model.graph.output[1].name == "total.new"
    assert_computes(path, X + X.sum(0) + 1, x=X, total=torch.ones(4))


@pytest.mark.filterwarnings("ignore::truegraph.GraphWarning")
def test_guards_in_the_file(export):
    assert len(export(branching, guards=False).graph.node) < len(
        export(branching, guards=True).graph.node
    )


@pytest.mark.parametrize("key", [torch.ops.aten.relu, torch.ops.aten.relu.default, "aten::relu"])
def test_decompositions(export, net, path, key):
    model = export(net, decompositions={key: lambda x: (x + x.abs()) / 2})
    assert "Abs" in [node.op_type for node in model.graph.node]
    assert_computes(path, net(LONGER), x=LONGER)


@pytest.mark.parametrize("verify", [[LONGER], [(LONGER,)], [{"x": LONGER}], [((LONGER,), {})]])
def test_verify(export, net, path, verify):
    with pytest.raises(truegraph.Error, match="verification failed"):
        export(net, verify=verify, decompositions={"aten::relu": torch.neg})
    assert not path.exists()
    export(net, verify=verify)
    assert_computes(path, net(LONGER), x=LONGER)


@pytest.mark.parametrize(
    "options",
    [
        {"dynamic_axes": {"x": {0: "batch"}}},
        {"dynamic_shapes": {"x": {0: torch.export.Dim("batch")}}},
        {"dynamic_shapes": ({0: torch.export.Dim.AUTO},)},
    ],
)
def test_torchs_dynamic_sizes(net, path, options):
    truegraph.export_onnx(net, (X,), path, **options)
    assert_computes(path, net(LONGER), x=LONGER)


def test_verify_without_calls(net, path):
    with pytest.raises(truegraph.Error, match="verification failed"):
        truegraph.export_onnx(net, X, path, verify=True, decompositions={"aten::relu": torch.neg})


def test_torchs_forms_of_the_call(net, path):
    truegraph.export_onnx(net, (X, {"scale": 3.0}), path)
    assert_computes(path, net(X, 3.0), x=X)
    truegraph.export_onnx(torch.export.export(net, (X,)), f=path)
    assert_computes(path, net(X), x=X)


def test_torchs_options_that_change_nothing(net, path):
    plain = io.BytesIO()
    truegraph.export_onnx(net, X, plain)
    flags = """verbose dynamo optimize do_constant_folding fallback report profile
    dump_exported_program autograd_inlining export_params"""
    truegraph.export_onnx(
        net,
        X,
        path,
        artifacts_dir=".",
        custom_opsets={"mine": 1},
        training=torch.onnx.TrainingMode.EVAL,
        keep_initializers_as_inputs=False,
        export_modules_as_functions=False,
        custom_translation_table=None,
        operator_export_type=torch.onnx.OperatorExportTypes.ONNX,
        **dict.fromkeys(flags.split(), True),
    )
    assert path.read_bytes() == plain.getvalue()


def test_errors_and_the_warning(net, path):
    with pytest.raises(truegraph.UsageError, match="absent") as usage:
        truegraph.capture(net, X, dynamic={"absent": {0: "batch"}})
    with pytest.raises(truegraph.UnsupportedError, match="export_params") as unsupported:
        truegraph.export_onnx(net, X, path, export_params=False)
    with pytest.raises(truegraph.GuardError, match="batch > 1") as guard:
        truegraph.capture(branching, X, dynamic=BATCH).run(X[:1])
    assert all(isinstance(caught.value, truegraph.Error) for caught in (usage, unsupported, guard))
    assert isinstance(usage.value, ValueError)
    with pytest.raises(OSError, match=r"model\.onnx"):
        truegraph.load(path)
    with pytest.warns(truegraph.GraphWarning, match="unused-input"):
        truegraph.export_onnx(branching, (X, X + 1), path)
