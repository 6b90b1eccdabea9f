"""Uses an installed truegraph as a new user would. scripts/check_install.sh runs this."""

import importlib.metadata
import re
import subprocess
import sys
from pathlib import Path

import torch
import truegraph

PROGRAM = Path(sys.prefix) / "bin/truegraph"
EXPECTED_FILE = re.compile(
    r"truegraph/(_[a-z]+/([a-z]+/)?)?(\w+\.pyi?|py\.typed|_core\.abi3\.so|__pycache__/.+\.pyc)"
    r"|truegraph-[^/]+\.dist-info/.+"
    r"|(\.\./)+bin/truegraph"
)


def program(*arguments):
    return subprocess.check_output([PROGRAM, *arguments], text=True, env={})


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
print(f"truegraph {package.version} works in {sys.prefix}")
