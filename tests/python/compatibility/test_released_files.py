"""Files that the released commit wrote are still read, with nothing lost."""

from pathlib import Path

import pytest
import truegraph

RELEASED = Path(__file__).resolve().parents[2] / "data" / "released"
TEXTS = """autograd backward captured expressions from_events from_onnx functional profiled regions
statements""".split()


def statements(text):
    """All but the line with the version."""
    return text.splitlines()[1:]


@pytest.mark.parametrize("name", TEXTS)
def test_a_text_file_prints_as_it_was_stored(name):
    path = RELEASED / f"{name}.tg"
    stored = path.read_text(encoding="utf-8")
    assert stored.startswith("truegraph 1\n")
    assert statements(str(truegraph.load(path))) == statements(stored)


@pytest.mark.parametrize(
    ("name", "text"), [("model.onnx", "from_onnx.tg"), ("run", "from_events.tg")]
)
def test_another_format_is_read_as_the_release_read_it(name, text):
    stored = (RELEASED / text).read_text(encoding="utf-8")
    assert statements(str(truegraph.load(RELEASED / name))) == statements(stored)


def test_a_stored_capture_keeps_its_meaning():
    graph = truegraph.load(RELEASED / "captured.tg")
    linear = graph.nodes[0]
    assert (linear.op, linear.module) == ("aten.linear.default", "block.0")
    assert (linear.location.file, linear.location.line) == ("/home/ada/model.py", 8)
    assert [value.type for value in linear.outputs] == ["f32[batch, 3]"]
    assert [guard.condition for guard in graph.guards] == ["batch > 1"]
    assert [(found.kind, found.subject) for found in graph.findings] == [("unused-input", "unused")]


def test_a_stored_capture_functionalizes_as_it_did():
    now = truegraph.load(RELEASED / "captured.tg").functionalize()
    then = truegraph.load(RELEASED / "functional.tg")
    assert [node.op for node in now.nodes] == [node.op for node in then.nodes]
    assert "aten.select_scatter.default" in [node.op for node in now.nodes]
