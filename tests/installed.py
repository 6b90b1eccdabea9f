"""Uses an installed truegraph as a new user would. scripts/check_install.sh and cibuildwheel
run this."""

import importlib.metadata
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import torch
import truegraph

PROGRAM = Path(sysconfig.get_path("scripts")) / "truegraph"
EXPECTED_FILE = re.compile(
    r"truegraph/(_[a-z]+/([a-z]+/)?)?(\w+\.pyi?|py\.typed|__pycache__/.+\.pyc)"
    r"|truegraph/_core\.(abi3\.so|pyd)"
    r"|truegraph-[^/]+\.dist-info/.+"
    r"|(\.\./)+(bin/truegraph|Scripts/truegraph\.exe)"
)


def program(*arguments):
    needed = {name: value for name, value in os.environ.items() if name == "SYSTEMROOT"}
    return subprocess.check_output([PROGRAM, *arguments], text=True, env=needed)


assert Path(truegraph.__file__).is_relative_to(sys.prefix), truegraph.__file__
package = importlib.metadata.distribution("truegraph")
strays = [file for file in package.files if not EXPECTED_FILE.fullmatch(str(file))]
assert not strays, strays
assert package.version == truegraph.__version__
assert program("--version").split() == ["truegraph", package.version]

model = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.ReLU()).eval()
x = torch.randn(2, 4)
truegraph.export_onnx(model, x, "model.onnx", dynamic={"input": {0: "batch"}}, verify=True)
truegraph.add_graph("logs", model, x)
assert "f32[batch, 3]" in program("show", "model.onnx")
program("check", "--strict", "model.onnx", "logs")
truegraph.capture(model, x, values=True).draw("captured.html")
program("draw", "model.onnx", "-o", "exported.html")
for name in ("captured.html", "exported.html"):
    page = Path(name).read_text("utf-8")
    assert "<script" in page and "Linear" in page and page.rstrip().endswith("</html>"), name


def halve_until_small(x):
    while x.abs().max() > 1:
        x = x / 2
    return x


truegraph.export_onnx(halve_until_small, x * 9, "loop.onnx", verify=True)
assert "Loop" in [node.op.rpartition(".")[2] for node in truegraph.load("loop.onnx").nodes]
program("draw", "loop.onnx", "-o", "loop.html")
print(f"truegraph {package.version} works in {sys.prefix}")
