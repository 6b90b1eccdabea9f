"""Branches and loops in each viewer."""

import shutil

import pytest
import truegraph
import viewed_models as models
from graph_files import run
from viewed_models import Picture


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
    assert ["loop n times", "m.py:3"] in Picture(graph, tmp_path, 1).boxes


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
