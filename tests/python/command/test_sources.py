"""`truegraph export` of files and factories."""

import os
import sys
from pathlib import Path

import pytest
import torch
from command_runs import run_file
from torch import nn
from truegraph._command import example, inputs
from truegraph._command.main import main

import onnx

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit")

HERE = __file__


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.body = nn.Sequential(nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.Dropout())
        self.head = nn.Linear(32, 4)

    def forward(self, x, shift):
        return self.head(self.body(x).relu().mean((2, 3))) - shift


def with_example():
    return Net(), (torch.randn(2, 3, 5, 5), torch.randn(4))


def with_keywords():
    return Net(), {"shift": torch.randn(4), "x": torch.randn(2, 3, 5, 5)}


def linear():
    return nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 64))


def convolution():
    return nn.Conv2d(32, 32, 3)


def no_model():
    return 3


@torch.library.custom_op("command_test::opaque", mutates_args=())
def opaque(x: torch.Tensor) -> torch.Tensor:
    return x + 1


def unsupported():
    return opaque, torch.ones(2)


INPUTS = "--input", "x=f32[batch, 3, height=6, 5]", "--input", "shift=f32[4]"


def assert_is_net(path, batch=3, height=5):
    x, shift = torch.randn(batch, 3, height, 5), torch.randn(4)
    (found,) = run_file(path, x=x, shift=shift).values()
    torch.testing.assert_close(found, Net().eval()(x, shift))


def test_a_program_keeps_its_dynamic_sizes(export):
    shapes = {"x": {0: torch.export.Dim("batch")}, "shift": None}
    program = torch.export.export(Net().eval(), with_example()[1], dynamic_shapes=shapes)
    torch.export.save(program, "net.pt2")
    export("net.pt2", "-o", "new/net.onnx")
    assert_is_net("new/net.onnx")
    export("net.pt2", "-o", "b.onnx", "--input", "x=f32[7,3,5,5]", "--input", "shift=f32[4]")
    assert_is_net("b.onnx", batch=7)
    assert "built in" in export("net.pt2", "-o", "c.onnx", "--dtype", "float16", status=2)


@pytest.mark.parametrize("is_traced", [False, True])
def test_torchscript_is_exported_for_inference(export, is_traced):
    script = (
        torch.jit.trace(Net().eval(), with_example()[1]) if is_traced else torch.jit.script(Net())
    )
    script.save("net.bin")
    assert "--input" in export("net.bin", "-o", "net.onnx", status=2)
    export("net.bin", "-o", "net.onnx", *INPUTS, "--opset", 13)
    assert_is_net("net.onnx", height=9)
    assert onnx.load("net.onnx").opset_import[0].version == 13


@pytest.mark.parametrize("factory", ["with_example", "with_keywords"])
def test_a_factory_may_bring_its_example(export, factory):
    export(f"{HERE}:{factory}", "-o", ".")
    assert_is_net("model.onnx", batch=2)


def test_inputs_go_by_name_if_the_model_has_those_names_and_otherwise_by_position(export):
    export(f"{HERE}:Net", "-o", "a.onnx", *INPUTS[2:], *INPUTS[:2])
    assert_is_net("a.onnx")
    export(f"{HERE}:Net", "-o", "b.onnx", "--input", "image=f32[n,3,5,5]", "--input", "b=f32[]")
    assert run_file("b.onnx", image=torch.ones(3, 3, 5, 5), b=torch.ones(()))["output"].shape == (
        3,
        4,
    )


@pytest.mark.parametrize("parameters", ["x, *, y", "x, /, y"])
def test_inputs_reach_parameters_of_every_kind(export, parameters):
    name = "by_keyword" if "*" in parameters else "by_position"
    Path(f"{name}.py").write_text(f"def make(): return lambda {parameters}: x - y")
    export(f"{name}.py:make", "-o", "a.onnx", "--input", "x=f32[2]", "--input", "y=f32[2]")
    assert run_file("a.onnx", x=torch.ones(2), y=torch.zeros(2))["output"].tolist() == [1, 1]


@pytest.mark.parametrize("stem", ["twice.v2", "random", "has_a_package"])
def test_a_factory_comes_from_the_file_that_is_named(export, stem):
    source = "import torch\ndef make(): return (lambda x: x * {}), torch.ones(1)"
    Path("has_a_package").mkdir()
    Path("has_a_package/__init__.py").write_text(source.format(3))
    Path(f"{stem}.py").write_text(source.format(2))
    export(f"{stem}.py:make", "-o", "a.onnx")
    assert run_file("a.onnx", x=torch.ones(1))["output"].item() == 2


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_dtype_converts_weights_and_inputs(export, dtype):
    export(f"{HERE}:with_example", "-o", "net.onnx", "--dtype", dtype)
    graph, wanted = onnx.load("net.onnx").graph, getattr(onnx.TensorProto, dtype.upper())
    assert {value.type.tensor_type.elem_type for value in graph.input} == {wanted}
    assert {w.data_type for w in graph.initializer if w.name.startswith("head.")} == {wanted}


def test_in_16_bits_a_file_may_round_as_much_as_pytorch_and_no_more():
    exact = torch.linspace(1, 2, 100)
    noise = torch.linspace(0, 300, 100).sin()
    expected = example.Expected([(exact + 0.02 * noise).half()], lambda: [exact])
    assert expected.first_difference([(exact - 0.02 * noise).half()]) is None
    assert expected.first_difference([(exact - 0.1 * noise).half()])
    assert expected.first_difference([torch.full((100,), torch.nan).half()])


@pytest.mark.parametrize(
    ("factory", "spec", "kind", "node", "shrinkage", "error"),
    [
        ("linear", "f32[n,64]", "int8", "MatMulNBits", 2.5, 0.02),
        ("linear", "f32[n,64]", "int4", "MatMulNBits", 4, 0.2),
        ("convolution", "f32[n,32,4,4]", "int8", "ConvInteger", 3, 0.02),
    ],
)
def test_quantize(export, factory, spec, kind, node, shrinkage, error):
    for name, options in {"a.onnx": [], "b.onnx": ["--quantize", kind]}.items():
        torch.manual_seed(0)
        report = export(f"{HERE}:{factory}", "-o", name, "--input", f"x={spec}", *options)
    assert "the first output changes by" in report
    assert node in {one.op_type for one in onnx.load("b.onnx").graph.node}
    assert os.path.getsize("a.onnx") > shrinkage * os.path.getsize("b.onnx")
    x = torch.randn_like(inputs.parse([f"x={spec}"])[0].value)
    a, b = (run_file(name, x=x)["output"] for name in ("a.onnx", "b.onnx"))
    assert (a - b).norm() < error * a.norm()


REFUSED = [
    (["missing.pt2"], 2, "there is no file or folder missing.pt2"),
    (["weights.pth"], 2, "checkpoint of `torch.save`"),
    (["cut.pt2"], 2, "neither a whole .pt2 file nor TorchScript"),
    (["old.onnx"], 2, "is the source"),
    ([HERE], 2, ".py:build"),
    ([f"{HERE}:absent"], 2, "no attribute 'absent'"),
    (["no_such_module:make"], 2, "No module named"),
    ([f"{HERE}:no_model"], 2, "must return a model"),
    ([f"{HERE}:Net", "--input", "x"], 2, "takes the form"),
    ([f"{HERE}:Net", "--input", "x=float[2]"], 2, "no type `float`"),
    ([f"{HERE}:Net", "--input", "x=f32[-1]"], 2, 'not "-1"'),
    ([f"{HERE}:Net", "--input", "x=f32[n=2,n=3]"], 2, "`n` two values"),
    ([f"{HERE}:Net", "--input", "x=f32[1]", "--input", "x=f32[1]"], 2, "`x` twice"),
    ([f"{HERE}:Net", "--input", f"x=f32[{10**20}]"], 2, "too large"),
    ([f"{HERE}:Net", "--input", "x=f32[\x1b[2J]"], 2, "\\x1b[2J"),
    ([f"{HERE}:Net", *INPUTS, "--opset", "7"], 2, "opset 7"),
    ([f"{HERE}:Net", *INPUTS, "--quantize", "int8", "--dtype", "float16"], 2, "from float32"),
    ([f"{HERE}:Net", "--input", "x=f32[1,3,h,w]", *INPUTS[2:]], 1, "Does --input fit"),
    ([f"{HERE}:unsupported"], 1, "command_test"),
    ([f"{HERE}:convolution", "--input", "x=f32[1,32,4,4]", "--quantize", "int4"], 1, "has none"),
]


@pytest.mark.parametrize(("arguments", "status", "words"), REFUSED, ids=[r[2] for r in REFUSED])
def test_a_failure_names_its_cause_and_changes_nothing(export, arguments, status, words):
    torch.save(Net().state_dict(), "weights.pth")
    Path("cut.pt2").write_bytes(Path("weights.pth").read_bytes()[:300])
    Path("old.onnx").write_text("earlier")
    errors = export(*arguments, "-o", "old.onnx", status=status)
    assert words in errors and "Traceback" not in errors
    assert sorted(os.listdir()) == ["cut.pt2", "old.onnx", "weights.pth"]
    assert Path("old.onnx").read_text() == "earlier"


def test_a_missing_package_is_named(export, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "pip install onnxruntime" in export(f"{HERE}:with_example", "-o", "a.onnx", status=2)
    export(f"{HERE}:with_example", "-o", "a.onnx", "--no-verify")


def test_the_help_says_that_loading_runs_code(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    assert "runs its code" in capsys.readouterr().out
