"""Scripted and traced models, compared with PyTorch's own interpreter."""

import io

import pytest
import script_models as models
import torch
import truegraph
from exported import BATCH, Exported
from replay_check import line_of
from torch import Tensor, nn

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning"
)


def reloaded(model):
    file = io.BytesIO()
    torch.jit.save(model, file)
    file.seek(0)
    return torch.jit.load(file)


SCRIPT, TRACE = ("script", "script and load"), ("trace", "trace and load")
MODELS = [
    (models.Arithmetic, (4,), SCRIPT),
    (models.Containers, (4,), SCRIPT),
    (models.Control, (4,), SCRIPT + TRACE),
    (models.Objects, (4,), SCRIPT),
    (models.CallsPython, (4,), ("script",)),
    (models.Reshaping, (4,), SCRIPT + TRACE),
    (models.Residual, (3, 8, 8), SCRIPT + TRACE),
    (models.Encoder, (5, 4), SCRIPT + TRACE),
    (models.Recurrent, (5, 4), SCRIPT + TRACE),
]


@pytest.mark.parametrize(
    ("kind", "tail", "how"), [(kind, tail, how) for kind, tail, ways in MODELS for how in ways]
)
def test_holds_at_other_sizes_with_no_guard(kind, tail, how):
    model, x = kind().eval(), torch.randn(3, *tail)
    is_traced = how.startswith("trace")
    model = torch.jit.trace(model, x, check_trace=False) if is_traced else torch.jit.script(model)
    model = reloaded(model) if how.endswith("load") else model
    graph = truegraph.capture(model, x, dynamic=BATCH)
    assert graph.guards == []
    for batch in (1, 6):
        x = torch.randn(batch, *tail)
        torch.testing.assert_close(graph.run(x), model(x))


@pytest.mark.parametrize("how", SCRIPT + TRACE)
def test_keeps_scopes_lines_and_the_names_of_weights(how):
    model, x = models.Residual().eval(), torch.randn(2, 3, 8, 8)
    model = torch.jit.trace(model, x) if how.startswith("trace") else torch.jit.script(model)
    graph = truegraph.capture(reloaded(model) if how.endswith("load") else model, x)
    (head,) = (node for node in graph.nodes if node.op == "aten.linear.default")
    assert head.module == "head.2"
    assert head.inputs[1].name == "head.2.weight"
    assert head.location == (models.__file__, line_of(models.Residual, "return self.head"))


def test_a_named_tuple_keeps_its_fields():
    x = torch.randn(3, 4)
    graph = truegraph.capture(torch.jit.script(models.Objects()), x, dynamic=BATCH)
    assert graph.run(torch.randn(5, 4))._asdict()["count"] == 5


def test_a_script_inside_an_eager_model():
    @torch.jit.script
    def flat(x: Tensor, scale: float = 2.0) -> Tensor:
        return x.reshape(x.size(0) * x.size(1)) * scale

    class Outer(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = torch.jit.script(models.Control())

        def forward(self, x):
            return flat(self.inner(x, turns=2), scale=x.size(0))

    model = Outer()
    graph = truegraph.capture(model, torch.randn(3, 4), dynamic=BATCH)
    x = torch.randn(5, 4)
    torch.testing.assert_close(graph.run(x), model(x))
    assert "inner.layers.0" in {node.module for node in graph.nodes}


def test_a_method_on_its_own_has_its_modules_weights():
    model = torch.jit.script(nn.Linear(2, 2))
    (node,) = truegraph.capture(model.forward, torch.randn(1, 2)).nodes
    assert [value.name for value in node.inputs] == ["input", "weight", "bias"]


def rows_of_ones(rows: int, unused: int) -> Tensor:
    return torch.ones([rows + 1, 2])


def test_int_arguments_may_be_dynamic():
    script = torch.jit.script(rows_of_ones)
    graph = truegraph.capture(script, (5, 1), dynamic={"rows": "n", "unused": "m"})
    assert graph.run(2, 7).shape == (3, 2)
    assert [(f.kind, f.subject) for f in graph.findings] == [("unused-input", "unused")]


def test_a_tensor_passed_for_an_int_is_an_input():
    graph = truegraph.capture(torch.jit.script(rows_of_ones), (torch.tensor(5), 1))
    assert graph.run(torch.tensor(8), 1).shape == (9, 2)


def test_a_tensor_passed_for_an_int_is_an_input_of_the_file():
    file = Exported(torch.jit.script(rows_of_ones), (torch.tensor(5), 1))
    assert file.inputs == {"rows": []}
    assert file(8)[0].shape == (9, 2)


def test_an_unused_int_stays_in_the_file():
    script = reloaded(torch.jit.script(rows_of_ones))
    file = Exported(script, (5, 1), dynamic={"rows": "n", "unused": "m"})
    assert list(file.inputs) == ["rows", "unused"]
    assert file(2, 7)[0].shape == (3, 2)


def pooled(x: Tensor) -> Tensor:
    ramp = torch.linspace(0, 1, x.size(0), dtype=torch.float64)
    return nn.functional.avg_pool1d(x.t()[None], [x.size(0)]).flatten() * ramp.sum()


def test_a_size_stays_dynamic_where_the_schema_has_a_plain_int():
    file = Exported(torch.jit.script(pooled), torch.randn(3, 4), dynamic=BATCH)
    file.assert_computes(pooled, torch.randn(6, 4))


def test_a_frozen_module():
    model = torch.jit.freeze(torch.jit.script(models.Residual().eval()))
    file = Exported(model, torch.randn(2, 3, 8, 8), dynamic=BATCH)
    file.assert_computes(model, torch.randn(5, 3, 8, 8))


def checked(x: Tensor) -> Tensor:
    if x.size(0) > 4:
        raise ValueError(f"too many rows for {x.dim()} axes")
    return x + 1


def test_a_branch_is_a_guard_at_its_line():
    graph = truegraph.capture(torch.jit.script(checked), torch.ones(3), dynamic=BATCH)
    assert [guard.location.line for guard in graph.guards] == [line_of(checked, "if x.size")]
    with pytest.raises(truegraph.GuardError, match="batch <= 4"):
        graph.run(torch.ones(5))


def test_a_raise_passes_through():
    with pytest.raises(torch.jit.Error, match="ValueError: too many rows for 1 axes"):
        truegraph.capture(torch.jit.script(checked), torch.ones(5))


def test_a_call_that_does_not_fit_raises_as_in_pytorch():
    with pytest.raises(RuntimeError, match="missing"):
        truegraph.capture(torch.jit.script(rows_of_ones), (5,))


def test_autocast_in_a_script_is_refused_with_its_line():
    def product(x: Tensor) -> Tensor:
        with torch.autocast("cpu"):
            return x @ x

    with pytest.raises(truegraph.UnsupportedError, match=f":{line_of(product, 'with torch')}"):
        truegraph.capture(torch.jit.script(product), torch.ones(2, 2))


class Stateful(nn.Module):
    seen: list[int]

    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(2))
        self.last = torch.zeros(2)
        self.calls = 0
        self.seen = []

    def forward(self, x: Tensor) -> Tensor:
        self.total = self.total + x
        change, self.last = x - self.last, x * 1
        self.calls += 1
        self.seen.append(1)
        return self.total * change * len(self.seen)


def test_state_is_restored_carried_or_reported():
    model, x = torch.jit.script(Stateful()), torch.tensor([1.0, 2.0])
    graph = truegraph.capture(model, x)
    assert (model.total.tolist(), model.last.tolist()) == ([0, 0], [0, 0])
    assert (model.calls, model.seen) == (0, [])
    assert {f.subject for f in graph.findings if f.kind == "python-state"} == {"calls", "seen"}
    graph.run(x)
    assert graph.run(3 * x).tolist() == [8, 32]
    assert (model.total.tolist(), model.last.tolist()) == ([4, 8], [3, 6])


def test_pytorchs_interpreter_is_back_afterwards():
    before = torch.ScriptMethod.__call__, torch.jit.ScriptFunction.__call__
    truegraph.capture(torch.jit.script(checked), torch.ones(3))
    assert (torch.ScriptMethod.__call__, torch.jit.ScriptFunction.__call__) == before
