"""How the program hands `export` over to Python. tests/python/command has the rest."""

import os
import shutil
import subprocess
import sys

from graph_files import PROGRAM, run

import onnx


def test_a_factory_in_the_working_directory_is_exported(tmp_path):
    (tmp_path / "nets.py").write_text("import torch\ndef make(): return torch.nn.Linear(3, 2)\n")
    (tmp_path / "argparse.py").write_text("raise SystemExit('not the standard module')\n")
    environment = os.environ | {"PATH": os.path.dirname(sys.executable)}
    command = "export", "nets:make", "--input", "x=f32[batch, 3]", "-o", "a net.onnx"
    result = run(*command, cwd=tmp_path, env=environment)
    assert result.returncode == 0, result.stderr
    assert "verifying" in result.stderr and result.stdout.endswith("  a net.onnx\n")
    assert [value.name for value in onnx.load(tmp_path / "a net.onnx").graph.input] == ["x"]


def test_the_python_beside_the_program_gets_the_arguments_and_gives_the_status(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "link").symlink_to(shutil.copy(PROGRAM, tmp_path / "bin"))
    python = tmp_path / "bin/python3"
    python.write_text("#!/bin/sh\nprintf '%s|' \"$@\"\nexit 7\n")
    python.chmod(0o755)
    command = [tmp_path / "link", "export", "$(a) b", "--help", ""]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (7, "-P|-m|truegraph._command|$(a) b|--help||")


def test_without_python_the_need_is_named(tmp_path):
    result = run("export", "m.pt2", "-o", "m.onnx", env={"PATH": str(tmp_path)})
    assert result.returncode == 2 and "export needs Python" in result.stderr


def test_other_commands_point_to_export_for_a_models_folder(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    result = run("show", tmp_path)
    assert result.returncode == 2 and "`truegraph export`" in result.stderr
