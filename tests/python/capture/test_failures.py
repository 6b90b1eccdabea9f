"""A model that raises: the note on its exception, and `partial=True`."""

import inspect

import pytest
import torch
import truegraph
from torch import nn


class Checked(nn.Module):
    def forward(self, x):
        raise ValueError("too wide\nand more")


class Net(nn.Module):
    def __init__(self, last):
        super().__init__()
        self.norm = nn.BatchNorm1d(4)
        self.body = nn.Sequential(nn.Linear(4, 8), last)
        self.head = nn.Linear(2, 2)

    def forward(self, x, unused_so_far=None):
        skip = x.sin()
        return self.head(self.body(self.norm(x))) + skip


@pytest.mark.parametrize("dynamic", [None, {"x": {0: "batch"}}])
def test_the_exception_passes_with_a_note(dynamic):
    model, x = Net(nn.Linear(6, 2)), torch.ones(3, 4)
    with pytest.raises(RuntimeError) as plain:
        model(x)
    with pytest.raises(RuntimeError) as captured:
        truegraph.capture(model, x, dynamic=dynamic)
    assert str(captured.value) == str(plain.value)
    assert captured.value.__notes__ == [
        "truegraph: raised in `body.1` (Linear), from "
        "linear(input: f32[3, 8], weight: f32[2, 6], bias: f32[2])"
    ]


def test_python_code_that_raises_is_noted_with_its_modules_arguments():
    with pytest.raises(ValueError, match="too wide") as captured:
        truegraph.capture(Net(Checked()), torch.ones(3, 4))
    assert captured.value.__notes__ == [
        "truegraph: raised in `body.1` (Checked), which was called with f32[3, 8]"
    ]


def test_an_error_that_the_model_handles_is_not_blamed():
    def program(x):
        try:
            x.view(5)
        except RuntimeError:
            x = x.cos()
        return torch.cat([x, x[0]], 1)

    with pytest.raises(RuntimeError) as captured:
        truegraph.capture(program, torch.ones(3, 4))
    assert captured.value.__notes__[0].endswith("cat(tensors: [f32[3, 4], f32[4]], dim: 1)")


@pytest.mark.parametrize("options", [{}, {"values": True}, {"backward": True}, {"profile": True}])
@pytest.mark.parametrize("last", [nn.Linear(6, 2), Checked()], ids=["kernel", "python"])
def test_partial_gives_the_graph_so_far(last, options, tmp_path):
    model, x = Net(last), torch.randn(3, 4)
    graph = truegraph.capture(model, (x, x + 1), partial=True, **options)
    (finding,) = [one for one in graph.findings if one.kind != "training-mode"]
    assert (finding.kind, finding.subject) == ("raised", "body.1")
    lines, first = inspect.getsourcelines(type(last if isinstance(last, Checked) else model))
    assert finding.location == (__file__, first + len(lines) - 1)
    nodes = graph.functionalize().nodes
    assert nodes[0].op == "aten.sin.default"
    assert (nodes[-1].op.partition(".")[0], nodes[-1].module) == ("raised", "body.1")
    assert not model.norm.running_mean.any()

    graph.save(tmp_path / "m.tg")
    assert truegraph.load(tmp_path / "m.tg").findings == graph.findings
    graph.draw(tmp_path / "m.dot")
    with pytest.raises(truegraph.UnsupportedError, match="raised"):
        graph.run(x, x + 1)
    with pytest.raises(truegraph.UnsupportedError, match="raised"):
        graph.to_onnx(tmp_path / "m.onnx")


def test_add_graph_writes_the_partial_graph_and_warns(tmp_path):
    with pytest.warns(truegraph.GraphWarning, match="raised: RuntimeError in `body.1`"):
        truegraph.add_graph(tmp_path, Net(nn.Linear(6, 2)).eval(), torch.ones(3, 4), partial=True)
    assert truegraph.load(tmp_path).nodes[-1].module.startswith("body.1")


def test_partial_changes_nothing_for_a_model_that_works():
    model, x = nn.Linear(4, 2), torch.ones(4)
    assert str(truegraph.capture(model, x, partial=True)) == str(truegraph.capture(model, x))


def test_a_nan_that_makes_an_operator_raise_is_found():
    graph = truegraph.capture(
        lambda x: (-x).sqrt().multinomial(1), torch.ones(4), partial=True, values=True
    )
    assert [finding.kind for finding in graph.findings] == ["raised", "non-finite"]


def test_a_failure_in_the_backward_pass_names_its_module():
    class Broken(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 2)
        backward = staticmethod(lambda ctx, gradient: gradient.view(7))

    model = Net(nn.Linear(8, 2))
    model.head.forward = lambda x: Broken.apply(x).repeat(1, 2)
    graph = truegraph.capture(model, torch.ones(3, 4), backward=True, partial=True)
    assert [(one.kind, one.subject) for one in graph.findings] == [("raised", "backward.head")]
