"""Each command and flag of the released `truegraph` program."""

import re
from pathlib import Path

import pytest
import truegraph
from graph_files import run, run_json

RELEASED = Path(__file__).resolve().parents[2] / "data" / "released"
CAPTURED = RELEASED / "captured.tg"
FUNCTIONAL = RELEASED / "functional.tg"
FLAGS = {
    "show": ["--nodes", "--depth", "--json"],
    "check": ["--strict", "--json"],
    "draw": ["-o", "--output", "--depth"],
    "tensorboard": ["--logdir"],
    "diff": ["--json"],
}


def output_of(*arguments, status=0):
    result = run(*arguments)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def test_version():
    assert output_of("--version").split() == ["truegraph", truegraph.__version__]


@pytest.mark.parametrize("flag", ["--help", "-h"])
@pytest.mark.parametrize("command", FLAGS)
def test_help(command, flag):
    assert command in output_of(flag).split()
    assert set(FLAGS[command]) <= set(re.findall(r"-[-\w]+", output_of(command, flag)))


def test_show():
    assert "batch > 1" in output_of("show", CAPTURED)
    assert "select" in output_of("show", "--nodes", "--", CAPTURED)
    assert "Linear" in output_of("show", CAPTURED, "--depth", "2")
    assert "Linear" not in output_of("show", CAPTURED, "--depth=1")


def test_show_as_json():
    shown = run_json("show", CAPTURED)
    assert (shown["path"], shown["format"], shown["properties"]) == (str(CAPTURED), "tg", {})
    assert shown["inputs"][0].items() >= {"name": "x", "type": "f32[batch, 4]"}.items()
    assert [output["name"] for output in shown["outputs"]] == ["y", "picked", "rows"]
    guard = {"condition": "batch > 1", "location": "/home/ada/model.py:9"}
    assert shown["guards"][0].items() >= guard.items()
    assert shown["total"]["operators"] == 11
    assert shown["dynamic_axes_counted_as_one"] is False
    module = {
        "path": "block.0",
        "class": "Linear",
        "depth": 2,
        "output": "f32[batch, 3]",
        "operators": 1,
        "parameters": 15,
        "multiply_adds": 24,
        "multiply_adds_complete": True,
    }
    assert shown["modules"][1].items() >= module.items()
    assert [finding["kind"] for finding in shown["findings"]] == ["unused-input"]
    nodes = run_json("show", CAPTURED, "--nodes")["nodes"]
    (relu,) = [node for node in nodes if node["op"] == "aten.relu.default"]
    node = {
        "name": None,
        "module": "block.1",
        "location": "/home/ada/model.py:8",
        "inputs": ["%1"],
        "attributes": {},
    }
    assert relu.items() >= node.items()
    assert relu["outputs"][0].items() >= {"name": "%2", "type": "f32[batch, 3]"}.items()


def test_check():
    assert "unused" in output_of("check", CAPTURED)
    output_of("check", CAPTURED, "--strict", status=1)
    output_of("check", RELEASED / "regions.tg", "--strict")
    paths = [
        CAPTURED,
        RELEASED / "model.onnx",
        RELEASED / "run",
        RELEASED / "statements.tg",
        RELEASED / "absent.tg",
    ]
    files = run_json("check", *paths, status=2)["files"]
    assert [file["path"] for file in files] == list(map(str, paths))
    assert [file["format"] for file in files] == ["tg", "onnx", "tensorboard", "tg", None]
    assert [file["status"] for file in files] == ["ok", "ok", "ok", "faulty", "unreadable"]
    assert "absent.tg" in files[-1]["error"]
    (finding,) = files[0]["findings"]
    wanted = {"severity": "warning", "kind": "unused-input", "subject": "unused", "location": None}
    assert finding.items() >= wanted.items()
    assert "`unused`" in finding["message"]


@pytest.mark.parametrize(
    ("suffix", "mark"),
    [("svg", b"<svg"), ("png", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digraph")],
)
def test_draw(suffix, mark, tmp_path):
    output_of("draw", CAPTURED, "-o", tmp_path / f"picture.{suffix}")
    assert mark in (tmp_path / f"picture.{suffix}").read_bytes()


def test_draw_to_a_depth(tmp_path):
    for depth in ("1", "2"):
        output_of("draw", CAPTURED, "--output", tmp_path / f"{depth}.dot", "--depth", depth)
    assert "Linear" not in (tmp_path / "1.dot").read_text()
    assert "Linear" in (tmp_path / "2.dot").read_text()


def test_tensorboard(tmp_path):
    output_of("tensorboard", RELEASED / "model.onnx", "--logdir", tmp_path / "run")
    assert any("Relu" in node.op for node in truegraph.load(tmp_path / "run").nodes)


def test_diff():
    assert run_json("diff", CAPTURED, RELEASED / "profiled.tg")["changes"] == []
    assert "select_scatter" in output_of("diff", CAPTURED, FUNCTIONAL, status=1)
    change = run_json("diff", CAPTURED, FUNCTIONAL, status=1)["changes"][0]
    assert change.items() >= {"change": "added", "of": "node", "module": "", "before": None}.items()
    assert change["after"]["op"] == "aten.select_scatter.default"
