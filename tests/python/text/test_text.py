"""`str(graph)` and `graph.save`, on captures of real models."""

from pathlib import Path

import pytest
import torch
import transformers
import truegraph


class Assign(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = torch.nn.Linear(4, 2)

    def forward(self, x, unused):
        y = torch.zeros(x.size(0), 4)
        y[:, 1:3] = self.fc(x)
        return y


@torch.library.custom_op("text_test::bump_", mutates_args=["x"])
def bump_(x: torch.Tensor, by: float = 1.5) -> None:
    x.add_(by)


def data_dependent(x, rows):
    picked = x[x > 0] * x.sum().item()
    bump_(picked, 2.0)
    return picked, torch.randn(rows, int(x.size(0) * 0.3)), x.size(0) / 2, x * 1j


def small_bert():
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=16, num_hidden_layers=1, **sizes)
    ids = torch.ones(2, 5, dtype=torch.long)
    return transformers.BertModel(config).eval(), (ids,), {"input_ids": {0: "batch", 1: "length"}}


def small_resnet():
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[4, 8], depths=[1, 1])
    axes = {"pixel_values": {0: "batch", 2: "height", 3: "width"}}
    return transformers.ResNetModel(config).train(), (torch.ones(2, 3, 32, 32),), axes


CASES = {
    "assign": lambda: (Assign(), (torch.ones(3, 4), torch.ones(1)), {"x": {0: "batch"}}),
    "data": lambda: (data_dependent, (torch.ones(9), 2), {"x": {0: "n"}, "rows": "rows"}),
    "bert": small_bert,
    "resnet": small_resnet,
}


def capture(name):
    model, args, dynamic = CASES[name]()
    return truegraph.capture(model, args, dynamic=dynamic)


@pytest.mark.parametrize("name", CASES)
def test_a_saved_graph_loads_as_it_was(name, tmp_path):
    captured = capture(name)
    for graph in (captured, captured.functionalize()):
        graph.save(tmp_path / "graph.tg")
        assert (tmp_path / "graph.tg").read_text() == str(graph)
        loaded = truegraph.load(tmp_path / "graph.tg")
        assert str(loaded) == str(graph)
        assert loaded.guards == graph.guards
        assert loaded.findings == graph.findings
        assert loaded.nodes == graph.nodes
        for value in (value for node in graph.nodes for value in node.outputs):
            assert f"{value.name}: {value.type}" in str(graph)


def test_the_text_names_what_a_person_would_look_for():
    text = str(capture("assign").functionalize())
    assert text.startswith("truegraph 2\ngraph Assign\n")
    assert "input %x: f32[batch, 4]\n" in text
    assert ": f32[batch, 2] = linear(%x, %fc.weight, bias=%fc.bias) in @fc at test_text.py:" in text
    assert ": f32[batch, 4] = slice_scatter(" in text
    assert '"unused-input" "unused"' in text
    assert ' = zeros([batch, 4], device="cpu") at ' in text
    assert ", training=True, momentum=0.1, eps=1e-05, " in str(capture("resnet"))


def test_the_same_call_gives_the_same_text():
    assert str(capture("bert")) == str(capture("bert"))


def test_a_path_that_cannot_be_written_is_an_os_error(tmp_path):
    graph = capture("assign")
    with pytest.raises(FileNotFoundError, match="missing"):
        graph.save(tmp_path / "missing" / "graph.tg")
    with pytest.raises(ValueError, match="null byte"):
        graph.save(tmp_path / "a\0b.tg")
    assert list(tmp_path.iterdir()) == []


def test_the_example_in_the_manual_is_as_it_would_be_written(tmp_path):
    page = (Path(__file__).parents[3] / "docs/text-format.md").read_text()
    example = page.split("```tg\n")[1].split("```")[0]
    (tmp_path / "example.tg").write_text(example)
    assert str(truegraph.load(tmp_path / "example.tg")) == example


def test_guards_on_different_inputs_and_lines_are_all_listed(tmp_path):
    lines = ["truegraph 1", *(f"input %x{i}: f32[2]" for i in range(4))]
    for i in range(4):
        lines += [f"truegraph.guard_strides.default(%x{i}, [1]) at m.py:{n}" for n in range(1, 5)]
    (tmp_path / "guards.tg").write_text("\n".join(lines))
    assert len(truegraph.load(tmp_path / "guards.tg").guards) == 16
