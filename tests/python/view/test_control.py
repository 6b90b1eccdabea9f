"""Branches and loops in each viewer."""

import shutil

import pytest
import torch
import truegraph
import viewed_models as models
from graph_files import run
from viewed_models import Picture

from onnx import parser, save


@pytest.fixture
def graph(tmp_path):
    return models.with_control_flow(tmp_path)


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_a_picture_has_a_box_for_a_loop_and_two_for_a_branch(graph, tmp_path):
    assert Picture(graph, tmp_path).clusters == [
        ["loop n times", "m.py:3"],
        ["if sum(...).item() > 0.0", "m.py:5"],
        ["else, if not (sum(...).item() > 0.0)", "m.py:5"],
    ]
    assert ["loop n times", "m.py:3, calls cell"] in Picture(graph, tmp_path, 1).boxes


def test_a_captured_branch_has_its_comparison_and_line():
    def signed(x):
        if x.sum() > 0:
            return x.sin()
        return x.cos()

    rows = models.table(truegraph.capture(signed, torch.ones(2), control_flow=True).summary())
    line = f"test_control.py:{signed.__code__.co_firstlineno + 1}"
    assert rows["if bool(sum(...) > 0)"][0] == rows["else, if not (bool(sum(...) > 0))"][0] == line


@pytest.mark.parametrize(("inside", "is_shown"), [("", False), ("guard n < 9\n", True)])
def test_a_branch_without_results_shows_only_if_it_does_something(inside, is_shown, tmp_path):
    text = (
        "truegraph 2\nsymbol n = 3\ninput %x: f32[n]\n"
        f"if n > 1 {{\n%0: f32[n] = sin(%x)\n{inside}}} else {{\n}}\noutput y = %x\n"
    )
    assert ("if n > 1" in models.with_control_flow(tmp_path, text).summary()) == is_shown


def test_a_crowd_of_carried_values_is_one_box(tmp_path):
    results = ", ".join(f"%y{slot}: f32[n]" for slot in range(6))
    lines = [
        "truegraph 2\nsymbol n = 3\ninput %x: f32[n]\nmodule @cell: Cell",
        "symbol passes = 3 from result in [0, inf]\nsymbol i = 0 from result in [0, inf]",
        f"%0: int(passes), {results} = loop for n from [%x, %x, %x, %x, %x, %x] {{",
        "input %1: int(i)",
        *(f"input %t{at}: f32[n]" for at in range(6)),
        *(f"%t{at + 6}: f32[n] = sin(%t{at}) in @cell" for at in range(48)),
        "continue if True",
        *(f"output %t{at}" for at in range(48, 54)),
        "}\noutput y = %y0\n",
    ]
    text = "\n".join(lines)
    graph = models.with_control_flow(tmp_path, text)
    assert ["carried", "6 values"] in Picture(graph, tmp_path, 2).boxes
    graph.to_tensorboard(tmp_path / "run")
    assert models.children(models.read_nodes(tmp_path / "run"), "loop n times") == {
        "carried",
        "cell",
        "repeat",
    }


def test_the_loop_of_an_onnx_file_is_one_box(tmp_path):
    text = """<ir_version: 8, opset_import: ["" : 17]> g (int64 n, float[2] x) => (float[2] y) {
        y = Loop<body = pass (int64 i, bool go, float[2] h) => (bool again, float[2] next) {
            again = Identity(go)  next = Sin(h)
        }>(n, "", x)
    }"""
    save(parser.parse_model(text), tmp_path / "m.onnx")
    truegraph.load(tmp_path / "m.onnx").to_tensorboard(tmp_path / "run")
    nodes = models.read_nodes(tmp_path / "run")
    assert models.children(nodes) == {"n", "x", "Loop", "y"}
    assert (nodes["Loop/i"].input, nodes["Loop/h"].input) == (["n"], ["x"])
    assert (nodes["Loop/Sin"].input, nodes["y"].input) == (["Loop/h"], ["Loop/Loop"])


def test_tensorboard_has_them_as_groups(graph, tmp_path):
    graph.to_tensorboard(tmp_path / "run")
    nodes = models.read_nodes(tmp_path / "run")
    loop = "loop n times, line 3"
    then, otherwise = (
        "if sum(...).item() > 0.0, line 5",
        "else, if not (sum(...).item() > 0.0), line 5",
    )
    assert models.children(nodes) == {"x", loop, "y"}
    assert {then, otherwise} < models.children(nodes, loop)
    assert nodes[f"{loop}/carried"].input == ["x"]
    assert nodes[f"{loop}/end if"].input == [
        f"{loop}/item",
        f"{loop}/{then}/neg",
        f"{loop}/{otherwise}/pass",
    ]
    assert run("check", tmp_path / "run").returncode == 0


def test_the_summary_has_rows_for_them(graph):
    rows = [line.split("  m.py")[0].rstrip() for line in graph.summary().splitlines()[2:6]]
    assert rows[0] == "loop n times"
    assert rows[1].startswith("  cell  ")
    assert rows[2:] == ["  if sum(...).item() > 0.0", "  else, if not (sum(...).item() > 0.0)"]
    assert "A loop counts as one pass" in graph.summary()


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("neg(", "abs(", "aten.abs"),
        ("item > 0.0", "item > 1.0", "truegraph.if"),
        ("loop for n", "loop for 2 * n", "truegraph.loop"),
        ("output %3\n    }", "output %2\n    }", "rewired"),
    ],
)
def test_diff_sees_into_them(graph, tmp_path, old, new, line):
    assert not truegraph.diff(graph, models.with_control_flow(tmp_path))
    other = models.with_control_flow(tmp_path, models.CONTROL_FLOW.replace(old, new))
    difference = truegraph.diff(graph, other)
    assert line in str(difference)
    assert str(difference).splitlines()[-1] in ("1 changed", "1 rewired")
    difference.draw(tmp_path / "d.dot")
    assert str(difference).split()[-1] in (tmp_path / "d.dot").read_text()


def test_check_sees_into_them(tmp_path):
    text = models.CONTROL_FLOW.replace("parameter", "input %z: f32[n, 2]\nparameter")
    models.with_control_flow(tmp_path, text)
    assert "unused-input" in run("check", tmp_path / "control.tg").stdout
    models.with_control_flow(tmp_path, text.replace("neg(%3)", "neg(%z)"))
    assert "unused-input" not in run("check", tmp_path / "control.tg").stdout
