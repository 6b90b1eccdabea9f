"""A C program that was written against the released header still builds, and does the same."""

import subprocess
from pathlib import Path

import onnxruntime
import pytest
import torch
import truegraph
from c_library import ROOT
from torch.nn import functional

import onnx


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Where the program has run."""
    folder = tmp_path_factory.mktemp("released")
    source = Path(__file__).with_name("released_program.c")
    library = ROOT / "build/dev/libtruegraph.a"
    command = ["cc", "-std=c11", "-Werror", "-I", ROOT / "include", source, library, "-lm"]
    subprocess.run([*command, "-o", folder / "program"], check=True)
    printed = subprocess.check_output([folder / "program"], cwd=folder, text=True)
    assert printed.strip() == truegraph.__version__
    return folder


@pytest.mark.parametrize(("name", "opset"), [("default.onnx", 20), ("18.onnx", 18)])
def test_its_onnx_files_compute_what_pytorch_does(folder, name, opset):
    x = torch.arange(15.0).reshape(5, 3) / 10 - 0.5
    weight = torch.tensor([[1.0, 2, 3], [-4, 5, -6]])
    y = functional.gelu(functional.linear(x, weight), approximate="tanh") * 0.5
    total = y.reshape(5, 1, 2).sum([-1], True, dtype=torch.float64)
    results = onnxruntime.InferenceSession(folder / name).run(["y", "total"], {"x": x.numpy()})
    torch.testing.assert_close(list(map(torch.from_numpy, results)), [y, total], atol=1e-5, rtol=0)
    assert onnx.load(folder / name).opset_import[0].version == opset


def test_its_other_files_hold_the_program(folder):
    recorded = truegraph.load(folder / "recorded.tg").nodes
    assert (recorded[0].op, recorded[0].module) == ("aten.linear.default", "fc")
    assert recorded[2].op == "aten.mul_.Tensor"
    assert truegraph.load(folder / "functional.tg").nodes[2].op == "aten.mul.Tensor"
    assert any("gelu" in node.op for node in truegraph.load(folder / "run").nodes)
