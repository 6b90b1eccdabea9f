"""`values=True`: statistics against PyTorch's own, and the findings that they show."""

import gc
import inspect
import math
import re
import weakref

import pytest
import torch
import torch.nn.functional as F
import truegraph
from torch import nn
from truegraph._capture import measuring

INF, NAN = math.inf, math.nan


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def found(graph, kind):
    return [finding for finding in graph.findings if finding.kind == kind]


def assert_measures(statistics, tensor):
    tensor = tensor.detach()
    elements = (tensor.abs() if tensor.is_complex() else tensor).double().flatten()
    finite = elements[elements.isfinite()]
    scale = finite.abs().max().item() or 1
    assert statistics.non_finite == len(elements) - len(finite)
    assert statistics.zeros == (elements == 0).sum().item() / len(elements)
    assert (statistics.min, statistics.max) == (finite.min().item(), finite.max().item())
    assert statistics.mean / scale == pytest.approx((finite / scale).mean().item(), abs=1e-5)
    deviation = (finite / scale).std(correction=0).item()
    assert statistics.std / scale == pytest.approx(deviation, rel=1e-3, abs=0)


TENSORS = {
    "plain": lambda: torch.randn(5, 7).relu(),
    "offset": lambda: torch.randn(1000) + 1e3,
    "huge": lambda: torch.randn(100) * 1e37,
    "huge_double": lambda: torch.randn(100).double() * 1e300,
    "tiny": lambda: torch.randn(100) * 1e-30,
    "non_finite": lambda: torch.tensor([NAN, 1, 0, -INF, INF, 4]),
    "half": lambda: torch.randn(300, 300).half() * 100,
    "bfloat": lambda: torch.randn(50).bfloat16(),
    "integers": lambda: torch.arange(-3, 9),
    "bools": lambda: torch.arange(7) > 1,
    "complex": lambda: torch.randn(9, dtype=torch.complex64),
    "expanded": lambda: torch.tensor([0, NAN, 3, 5]).expand(6, 4),
    "strided": lambda: torch.randn(6, 8, 4).permute(2, 0, 1)[:, ::2],
    "scalar": lambda: torch.tensor(2.5),
}


@pytest.mark.parametrize("chunk", [1 << 22, 4000, 5])
@pytest.mark.parametrize("name", TENSORS)
def test_statistics_are_those_of_pytorch(name, chunk, monkeypatch):
    x = TENSORS[name]()
    monkeypatch.setattr(measuring, "_CHUNK", max(chunk, x.numel() // 50))
    (node,) = truegraph.capture(torch.clone, x, values=True).nodes
    assert_measures(node.inputs[0].statistics, x)
    assert_measures(node.outputs[0].statistics, x)


def test_writes_and_views_are_measured_as_they_were_then(tmp_path):
    def program(x):
        y = x * 2
        y[0].zero_()
        before = y.t().sum(0)
        y.relu_()
        return before, y.view(-1)

    x = torch.randn(3, 4)
    zeroed = torch.cat([torch.zeros(1, 4), x[1:] * 2])
    graph = truegraph.capture(program, x, values=True)
    graph.save(tmp_path / "m.tg")
    assert str(truegraph.load(tmp_path / "m.tg")) == str(graph)
    assert not truegraph.diff(graph, truegraph.capture(program, x))
    results = {node.op.split(".")[1]: node.outputs[0] for node in graph.functionalize().nodes}
    assert_measures(results["mul"].statistics, x * 2)
    assert_measures(results["t"].statistics, zeroed)
    assert_measures(results["relu"].statistics, zeroed.relu())
    assert_measures(graph.nodes[-1].outputs[0].statistics, zeroed.relu())


def test_no_activation_is_kept():
    def program(x):
        references = []
        for _ in range(3):
            x = x.sin()
            references.append(weakref.ref(x._link.real))
        gc.collect()
        assert [reference() is not None for reference in references] == [False, False, True]
        return x

    truegraph.capture(program, torch.ones(2), values=True, check=False)


def test_tensors_without_elements_are_no_fault():
    on_meta = truegraph.capture(torch.sin, torch.ones(2, device="meta"), values=True)
    empty = truegraph.capture(torch.sin, torch.ones(0), values=True)
    assert on_meta.nodes[0].outputs[0].statistics is None
    assert empty.nodes[0].outputs[0].statistics.non_finite == 0


def test_a_nan_is_named_at_its_module_and_line():
    def root(x):
        return (x - 100).sqrt()

    model = nn.Sequential(nn.Linear(4, 4), Calling(root), nn.Linear(4, 4), nn.ReLU())
    (finding,) = found(truegraph.capture(model, torch.ones(2, 4), values=True), "non-finite")
    assert (finding.subject, finding.location.line) == ("1", inspect.getsourcelines(root)[1] + 1)
    assert "NaN first arises at `sqrt` in `1`, in 8 of 8 elements" in finding.message


def attend(x, mask):
    return (x @ x.t() + mask).softmax(-1) @ x


def overwritten(x):
    y = torch.cat([(-x[:1]).sqrt(), x])
    y[0] = 0
    return y


def written(x):
    y = x.clone()
    y[1].neg_().log_()
    return y


CAUSAL = torch.full((3, 3), -INF).triu(1)
HARMLESS = {
    "made_mask": lambda x: attend(x, torch.full((3, 3), -INF).triu(1)),
    "given_mask": lambda x: attend(x, CAUSAL),
    "log_mask": lambda x: attend(x, torch.ones(3, 3).tril().log()),
    "returned_mask": lambda x: (x.masked_fill(x > 0, -INF) / 2).log_softmax(0).isnan() + CAUSAL,
    "masked_logits": lambda x: x.masked_fill(CAUSAL < 0, -INF).log_softmax(-1),
    "top_of_masked": lambda x: (x + CAUSAL).argmax(-1),
    "not_selected": lambda x: torch.where(x < 0, (-x).sqrt(), x),
    "replaced": lambda x: (x / 0 * 0).nan_to_num(),
    "overwritten": overwritten,
}
HARMFUL = {
    "overflow": (lambda x: (x * 1e3).exp() * 2, "Infinity first arises at `exp`"),
    "then_nan": (lambda x: (x * 1e3).exp().softmax(0), "`exp`.*becomes NaN at `softmax`"),
    "masked_row": (
        lambda x: attend(x, torch.full((3, 3), -INF).triu()),
        "at `softmax`.*infinity from `full`",
    ),
    "beside_mask": (lambda x: attend((-x).log(), CAUSAL), "NaN first arises at `log`"),
    "after_harmless": (lambda x: (-(x / 0).clamp(max=1)).sqrt(), "arises at `sqrt`"),
    "into_indices": (lambda x: (-x).sqrt().argmax(), "`sqrt`.*spreads to `argmax`"),
    "in_place": (written, "arises at `log`"),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_what_does_not_spread_is_no_finding(name):
    graph = truegraph.capture(HARMLESS[name], torch.rand(3, 3) + 1, values=True)
    assert "nans=" in str(graph) or "infs=" in str(graph)
    assert not found(graph, "non-finite")


@pytest.mark.parametrize("name", HARMFUL)
def test_what_spreads_is_one_finding(name):
    program, pattern = HARMFUL[name]
    (finding,) = found(truegraph.capture(program, torch.rand(3, 3) + 1, values=True), "non-finite")
    assert re.search(pattern, finding.message)


def test_a_bad_input_or_weight_is_named():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    graph = truegraph.capture(model, torch.tensor([1, NAN]), values=True)
    assert [finding.subject for finding in found(graph, "non-finite")] == ["input"]
    model[1].weight.data[0, 0] = INF
    graph = truegraph.capture(model, torch.ones(2), values=True)
    assert [finding.subject for finding in found(graph, "non-finite")] == ["1.weight"]


def test_a_nan_that_only_the_backward_pass_has():
    model = nn.Sequential(nn.Linear(2, 2), Calling(lambda x: (x * 0).sqrt()))
    graph = truegraph.capture(model, torch.ones(2), values=True, backward=True)
    assert [finding.subject for finding in found(graph, "non-finite")] == ["backward.1"]


def test_gradient_norms_are_those_of_autograd():
    model = nn.Sequential(nn.Linear(4, 5), nn.ReLU(True), nn.Linear(5, 2), nn.Tanh())
    x = torch.randn(2, 3, 4, requires_grad=True)
    graph = truegraph.capture(model, x, values=True, backward=True).functionalize()
    hidden = model[:2](x)
    last = model[2](hidden)
    tensors = {"input": x, **dict(model.named_parameters()), "relu": hidden, "tanh": last}
    gradients = torch.autograd.grad(last.tanh().sum(), list(tensors.values()))
    forward = [node for node in graph.nodes if not node.module.startswith("backward")]
    values = {value.name: value for node in forward for value in node.inputs}
    values["tanh"] = next(node.inputs[0] for node in forward if "tanh" in node.op)
    values["relu"] = next(node.outputs[0] for node in forward if "relu" in node.op)
    for name, gradient in zip(tensors, gradients, strict=True):
        norm = values[name].statistics.gradient_norm
        assert norm == pytest.approx(gradient.norm().item(), rel=1e-4), name
    assert not found(graph, "zero-gradient")


def test_each_zero_gradient_is_named_with_what_stops_it():
    model = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 2))
    nn.init.constant_(model[0].bias, -100)
    graph = truegraph.capture(model, torch.randn(3, 4), values=True, backward=True)
    messages = {finding.subject: finding.message for finding in found(graph, "zero-gradient")}
    assert list(messages) == ["0.weight", "0.bias", "2.weight"]
    assert "vanishes at `relu` in `1`, whose result is all zero" in messages["0.weight"]


def test_a_tiny_gradient_is_not_zero():
    model = nn.Sequential(nn.Linear(4, 4), Calling(lambda x: x * 1e-40))
    graph = truegraph.capture(model, torch.ones(4), values=True, backward=True)
    assert not found(graph, "zero-gradient")


def through_a_write(x):
    y = torch.zeros(2, 4)
    y[0] = x.detach()
    return y


CUTS = {
    "detach": (lambda x: x.exp().detach(), "cut off by `detach` in `1`"),
    "of_cat": (lambda x: torch.cat([x, x]).detach()[:4], "cut off by `detach` in `1`"),
    "data": (lambda x: x.data, "cut off by `detach` in `1`"),
    "write": (through_a_write, "cut off by `detach` in `1`"),
    "argmax": (lambda x: F.one_hot(x.argmax(), 4).float(), "cut off by `.*` in `1`"),
    "no_grad": (torch.no_grad()(lambda x: x * 2), "as under `torch.no_grad"),
}


@pytest.mark.parametrize("name", CUTS)
def test_no_gradient_names_the_cut(name):
    cut, pattern = CUTS[name]
    model = nn.Sequential(nn.Linear(4, 4, bias=False), Calling(cut), nn.Linear(4, 2))
    (finding,) = found(truegraph.capture(model, torch.ones(4), backward=True), "no-gradient")
    assert finding.subject == "0.weight"
    assert re.search(pattern, finding.message)
    assert name == "no_grad" or finding.location.file == __file__
