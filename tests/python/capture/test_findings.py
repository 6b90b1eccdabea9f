"""Each kind of finding: a program that raises it, and one much like it that does not."""

import contextlib
import io
import warnings

import numpy as np
import pytest
import torch
import transformers
import truegraph
from exported import Exported
from replay_check import BATCH, findings, line_of
from torch import nn

pytestmark = pytest.mark.filterwarnings("error::truegraph.GraphWarning")


class Faulty(nn.Module):
    """Each method named after a kind has that fault, at the line marked so, unless `is_sound`."""

    def __init__(self, kind, is_sound=False):
        super().__init__()
        self.kind, self.is_sound, self.step = kind, is_sound, 0
        if kind == "unused-parameter":
            self.gain = nn.Parameter(torch.ones(2))
        self.dropout = nn.Dropout().train(not is_sound)

    def forward(self, x, y):
        return getattr(self, self.kind.replace("-", "_"))(x, y)

    def unused_input(self, x, y):
        return x + y if self.is_sound else x + 1

    def shape_only_input(self, x, y):
        return x + (y if self.is_sound else torch.ones_like(y))

    def unused_parameter(self, x, y):
        return x + y * (self.gain if self.is_sound else 2)

    def dead_code(self, x, y):
        extra = x.sin()  # here
        return x + y + (extra if self.is_sound else 0)

    def escaped_value(self, x, y):
        if self.is_sound:
            return x + y[0].tanh()
        return x + torch.from_numpy(np.tanh(y[0].numpy()))  # here

    def value_branch(self, x, y):
        if self.is_sound:
            return torch.where(x.sum() > 0, x + y, x)
        return x + y if x.sum() > 0 else x  # here

    def pinned_size(self, x, y):
        if self.is_sound:
            return x + y + torch.full((x.size(0), 1), 7)
        return x + y + torch.tensor([[7]] * x.size(0))  # here

    def uninitialized_read(self, x, y):
        grid = torch.empty_like(x)
        grid[:, : 2 if self.is_sound else 1] = 3
        return x + y * grid  # here

    def mutated_input(self, x, y):
        x = x.clone() if self.is_sound else x
        x += y  # here
        return x * 2

    def training_mode(self, x, y):
        return self.dropout(x) + y  # here

    def python_state(self, x, y):
        self.step += 0 if self.is_sound else 1  # here
        return x + y

    def differs_from_eager(self, x, y):
        return x + y + (not self.is_sound and torch.compiler.is_compiling())

    def overlapping_write(self, x, y):
        z = torch.cat([x, y], 1)
        z[:, 1:] = z[:, :-1].clone() if self.is_sound else z[:, :-1]  # here
        return z


# The subject, and whether the finding has the marked line.
KINDS = {
    "unused-input": ("y", False),
    "shape-only-input": ("y", False),
    "unused-parameter": ("gain", False),
    "dead-code": ("sin", True),
    "escaped-value": ("numpy", True),
    "value-branch": ("bool(sum(...) > 0)", True),
    "pinned-size": ("batch", True),
    "uninitialized-read": ("mul", True),
    "mutated-input": ("x", True),
    "training-mode": ("dropout", True),
    "python-state": ("step", True),
    "differs-from-eager": ("", False),
    "overlapping-write": ("copy_", True),
}
NOTES = {"shape-only-input", "unused-parameter", "dead-code"}
REFUSED_BY_EXPORT = {"pinned-size", "differs-from-eager", "overlapping-write"}
BOTH = {"x": {0: "batch"}, "y": {0: "batch"}}


def example():
    return torch.ones(3, 2), torch.ones(3, 2)


@pytest.mark.parametrize("kind", KINDS)
def test_the_fault_is_found_and_nothing_else(kind):
    (finding,) = truegraph.capture(Faulty(kind), example(), dynamic=BOTH).findings
    subject, has_line = KINDS[kind]
    assert (finding.kind, finding.subject) == (kind, subject)
    if has_line:
        method = getattr(Faulty, kind.replace("-", "_"))
        assert finding.location == (__file__, line_of(method, "# here"))


@pytest.mark.parametrize("kind", KINDS)
def test_the_sound_program_has_no_finding(kind):
    assert truegraph.capture(Faulty(kind, True), example(), dynamic=BOTH).findings == []


@contextlib.contextmanager
def shown():
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield caught
    assert all((w.category, w.filename) == (truegraph.GraphWarning, __file__) for w in caught)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "differs-from-eager"])
def test_add_graph_warns_of_what_matters(kind, tmp_path):
    with shown() as caught:
        truegraph.add_graph(tmp_path, Faulty(kind), example(), dynamic=BOTH)
    assert [str(w.message).partition(":")[0] for w in caught] == ([] if kind in NOTES else [kind])


@pytest.mark.parametrize("kind", KINDS)
def test_export_warns_of_what_matters_or_refuses(kind):
    refusal = pytest.raises(truegraph.UnsupportedError, match=r"test_findings.py:\d+")
    with shown() as caught, refusal if kind in REFUSED_BY_EXPORT else contextlib.nullcontext():
        options = {"dynamic": BOTH, "control_flow": False}
        truegraph.export_onnx(Faulty(kind), example(), io.BytesIO(), **options)
    is_silent = kind in NOTES | REFUSED_BY_EXPORT
    assert [str(w.message).partition(":")[0] for w in caught] == ([] if is_silent else [kind])


def test_many_findings_make_one_short_warning(tmp_path):
    def program(a, b, c, d, e, f, g, h):
        return a + 1

    with shown() as caught:
        graph = truegraph.add_graph(tmp_path, program, (torch.ones(1),) * 8)
    (warning,) = caught
    assert len(findings(graph, "unused-input")) == 7
    assert str(warning.message).splitlines()[5:] == ["  and 2 more, in `graph.findings`"]


def test_a_loop_has_its_finding_once():
    def program(x):
        for _ in range(50):
            x.cos()
            x = x + 1 if x.sum() > 0 else x
        return x

    graph = truegraph.capture(program, torch.ones(2))
    assert sorted(finding.kind for finding in graph.findings) == ["dead-code", "value-branch"]
    assert len(graph.guards) == 1


def test_an_unused_part_of_an_argument_goes_by_its_path():
    batch = {"image": torch.ones(2), "label": torch.ones(2)}
    graph = truegraph.capture(lambda batch, rest: batch["image"] * 2, (batch, [torch.ones(1)] * 2))
    assert [finding.subject for finding in graph.findings] == ["batch.label", "rest"]


SMALL = {"vocab_size": 20, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
TOKENS = {"input_ids": {0: "batch", 1: "time"}}
CLEAN = {
    "ResNet": {"embedding_size": 4, "hidden_sizes": [8, 8], "depths": [1, 1]},
    "Bert": SMALL | {"intermediate_size": 8},
    "GPT2": SMALL | {"bos_token_id": 0, "eos_token_id": 0},
    "Llama": SMALL | {"intermediate_size": 8},
}


@pytest.mark.parametrize("family", CLEAN)
def test_a_clean_model_prints_nothing(family, tmp_path, capfd):
    config = getattr(transformers, f"{family}Config")(**CLEAN[family])
    model = getattr(transformers, f"{family}Model")(config).eval()
    is_text = "vocab_size" in CLEAN[family]
    x = torch.randint(1, 20, (2, 5)) if is_text else torch.randn(2, 3, 16, 16)
    dynamic = TOKENS if is_text else {"pixel_values": {0: "batch"}}
    capfd.readouterr()
    with shown() as caught:
        truegraph.add_graph(tmp_path, model, x)
        truegraph.export_onnx(model, x, io.BytesIO(), dynamic=dynamic)
    assert [str(warning.message) for warning in caught] == []
    assert capfd.readouterr() == ("", "")


def test_an_element_assigned_into_uninitialized_memory():
    def program(x):
        grid = torch.Tensor(3, 2)
        grid[1, 0] = x
        return (grid * 5).sum()

    file = Exported(program, torch.ones(1, requires_grad=True))
    (finding,) = file.graph.findings
    assert finding.kind == "uninitialized-read"
    assert finding.location.line == line_of(program, "grid * 5")
    x = torch.tensor([3.0])
    assert file.graph.run(x) == file(x)[0] == 15  # so the input is connected to the output


def test_a_repeated_token_is_right_with_the_remedy_that_its_refusal_names():
    def with_list(x):
        return torch.tensor([7] * x.size(0))

    def with_full(x):
        return torch.full((x.size(0),), 7)

    line = line_of(with_list, "[7]")
    with pytest.raises(truegraph.UnsupportedError, match=rf"(?s)findings.py:{line}.*torch\.full"):
        Exported(with_list, torch.ones(4), dynamic=BATCH)
    Exported(with_full, torch.ones(4), dynamic=BATCH).assert_computes(with_full, torch.ones(9))
