"""`capture(..., backward=True)` and `from_autograd`, against PyTorch's own autograd."""

import copy
import gc
import inspect
import re

import onnxruntime
import pytest
import torch
import torch.nn.functional as F
import truegraph
from torch import nn
from torch.utils.checkpoint import checkpoint


class Cubed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, gradient):
        return 2 * ctx.saved_tensors[0] ** 2 * gradient  # not the true one, so that it shows


class Using(nn.Module):
    def __init__(self, program, **layers):
        super().__init__()
        self.program = program
        for name, layer in layers.items():
            self.add_module(name, layer)

    def forward(self, x):
        return self.program(self, x)


def linear(program):
    return lambda: Using(program, a=nn.Linear(4, 4), b=nn.Linear(4, 4))


def writes(m, x):
    y = m.a(x).clone()
    y[0] = m.b(x)[1] * 2
    y[:, 1:3].mul_(x[:, :2])
    return y.relu_()


def tied():
    model = nn.Sequential(nn.Embedding(9, 4, padding_idx=0), nn.Linear(4, 9))
    model[1].weight = model[0].weight
    return model


def images():
    return nn.Sequential(
        *(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(True), nn.MaxPool2d(2)),
        *(nn.Upsample(scale_factor=2, mode="bilinear"), nn.GroupNorm(2, 4), nn.Softmax(1)),
        *(nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Dropout(), nn.Linear(16, 2)),
    )


def rows():
    return torch.randn(3, 4, requires_grad=True)


MODELS = {
    "images": (images, lambda: torch.randn(2, 3, 8, 8)),
    "transformer": (
        lambda: nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True),
        lambda: torch.randn(2, 5, 8),
    ),
    "lstm": (lambda: nn.LSTM(4, 3, 2, bidirectional=True), lambda: torch.randn(5, 2, 4)),
    "frozen_lstm": (
        lambda: Using(
            lambda m, x: m.b(torch.no_grad()(m.a)(x)[0]), a=nn.LSTM(4, 4), b=nn.Linear(4, 2)
        ),
        rows,
    ),
    "gru": (lambda: nn.GRU(4, 3), lambda: torch.randn(5, 2, 4)),
    "tied": (tied, lambda: torch.randint(9, (2, 5))),
    "writes": (linear(writes), rows),
    "function": (linear(lambda m, x: m.b(Cubed.apply(m.a(x)))), rows),
    "checkpoint": (
        linear(lambda m, x: checkpoint(lambda y: m.a(y).sin(), m.b(x), use_reentrant=False)),
        rows,
    ),
    "twice": (linear(lambda m, x: (m.a(m.a(x)), {"more": m.b(x).exp()})), rows),
    "indices": (linear(lambda m, x: m.b(m.a(x).sort(1)[0][x.argmax(1) % 3]).max(0)[0]), rows),
    "cross_entropy": (linear(lambda m, x: F.cross_entropy(m.b(m.a(x)), x.argmax(1))), rows),
    "no_grad": (linear(lambda m, x: m.a(x) * torch.no_grad()(m.b)(x)), rows),
    "script": (lambda: torch.jit.script(nn.Sequential(nn.Linear(4, 4), nn.Tanh())), rows),
}


@pytest.mark.filterwarnings("ignore:.*torch.jit.*:DeprecationWarning")
@pytest.mark.parametrize("name", MODELS)
def test_run_gives_the_gradients_of_autograd(name):
    make, example = MODELS[name]
    model = make()
    graph = truegraph.capture(model, example(), backward=True)
    assert all(parameter.grad is None for parameter in model.parameters())
    assert not {finding.kind for finding in graph.findings} - {"no-gradient", "dead-code"}

    with torch.no_grad():  # as an optimizer would
        for parameter in model.parameters():
            parameter.add_(torch.randn_like(parameter), alpha=0.1)
    x, twin = example(), copy.deepcopy(model)
    torch.manual_seed(0)
    result, gradients = graph.run(x)
    torch.manual_seed(0)
    wanted = twin(x)
    leaves = dict(twin.named_parameters())
    if x.requires_grad:
        leaves["input" if name == "script" else "x"] = x
    loss = sum(part.sum() for part in torch.utils._pytree.tree_leaves(wanted))
    found = torch.autograd.grad(loss, list(leaves.values()), allow_unused=True)
    torch.testing.assert_close(result, wanted)
    torch.testing.assert_close(
        gradients, {key: one for key, one in zip(leaves, found, strict=True) if one is not None}
    )
    torch.testing.assert_close(model.state_dict(), twin.state_dict())


def test_only_the_loss_is_differentiated_if_there_is_one():
    model = linear(lambda m, x: {"loss": m.a(x).square().mean(), "logits": m.b(x)})()
    x = torch.randn(3, 4)
    _, gradients = truegraph.capture(model, x, backward=True).run(x)
    model(x)["loss"].backward()
    torch.testing.assert_close(
        gradients, {"a.weight": model.a.weight.grad, "a.bias": model.a.bias.grad}
    )


def test_gradients_are_named_outputs_of_an_onnx_file(tmp_path):
    model, x = nn.Linear(4, 2), torch.randn(3, 4)
    truegraph.capture(model, torch.randn(3, 4), backward=True).to_onnx(tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    (gradient,) = session.run(["weight.grad"], {"input": x.numpy()})
    model(x).sum().backward()
    torch.testing.assert_close(torch.from_numpy(gradient), model.weight.grad)


def test_a_parameter_without_a_gradient_is_a_finding_unless_it_is_frozen():
    model = linear(lambda m, x: m.b(m.a(x).detach()))()
    model.a.bias.requires_grad_(False)
    findings = truegraph.capture(model, torch.randn(3, 4), backward=True).findings
    assert [(f.kind, f.subject) for f in findings] == [("no-gradient", "a.weight")]


def test_a_result_without_a_gradient_is_refused():
    with pytest.raises(truegraph.UsageError, match="requires a gradient"):
        truegraph.capture(torch.sin, torch.ones(2), backward=True)


def test_backward_operators_have_the_module_and_line_that_they_differentiate():
    def program(m, x):
        y = m.b(x)
        return y.tanh()

    model = Using(program, b=nn.Sequential(nn.Conv1d(2, 2, 1), nn.MaxPool1d(2)))
    graph = truegraph.capture(model, torch.randn(1, 2, 4), backward=True)
    first = inspect.getsourcelines(program)[1]
    found = {
        node.op.split(".")[1]: (node.module, node.location.line - first, node.outputs[0].type)
        for node in graph.nodes
        if "_backward" in node.op
    }
    assert found["tanh_backward"] == ("backward", 2, "f32[1, 2, 2]")
    assert found["max_pool2d_with_indices_backward"] == ("backward.b.1", 1, "f32[1, 2, 1, 4]")
    assert found["convolution_backward"][:2] == ("backward.b.0", 1)


@pytest.mark.parametrize("backward", [False, True])
def test_a_forward_may_ask_for_gradients_itself(backward):
    def forces(m, x):
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            return torch.autograd.grad(m.b(m.a(x).tanh()).sum(), x, create_graph=True)[0]

    model, x = linear(forces)(), torch.randn(3, 4)
    got = truegraph.capture(model, torch.randn(3, 4), backward=backward).run(x)
    torch.testing.assert_close(got[0] if backward else got, model(x))
    if backward:
        model(x).sum().backward()
        torch.testing.assert_close(got[1]["a.weight"], model.a.weight.grad)


def operands(graph):
    return [(node.op.rpartition(".")[2], [v.name for v in node.inputs]) for node in graph.nodes]


def test_from_autograd_names_parameters_and_shows_inputs_that_nobody_holds():
    model = nn.Sequential(nn.Linear(4, 5), nn.ReLU(), nn.Linear(5, 2))
    output = model(rows())
    gc.collect()
    graph = truegraph.from_autograd(output, model)
    used = {name for _, names in operands(graph) for name in names}
    assert used >= {"input", "0.weight", "0.bias", "2.weight", "2.bias"}
    assert graph.nodes[-1].outputs[0].type == "f32[3, 2]"
    assert graph.findings == []
    output.sum().backward()  # nothing was freed


def test_from_autograd_says_that_its_graph_is_for_drawing(tmp_path):
    graph = truegraph.from_autograd(nn.Linear(4, 2)(rows()))
    with pytest.raises(truegraph.UnsupportedError, match="can only be drawn"):
        graph.to_onnx(tmp_path / "model.onnx")


def test_from_autograd_groups_nodes_by_the_weights_that_they_lie_between():
    def block():
        return nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4))

    model = Using(
        lambda m, x: m.blocks[1](m.blocks[0](x).exp()), blocks=nn.ModuleList([block(), block()])
    )
    graph = truegraph.from_autograd(model(rows()), model)
    homes = [node.module for node in graph.nodes if re.search("Tanh|Exp", node.op)]
    assert homes == ["blocks.0", "", "blocks.1"]


def test_from_autograd_shows_saved_inputs_until_they_are_freed():
    model = nn.Linear(4, 2)
    loss = model(torch.randn(3, 4)).sum()
    assert "input %input: f32[3, 4]" in str(truegraph.from_autograd(loss, model))
    loss.backward()
    after = str(truegraph.from_autograd(loss, model))
    assert "%weight" in after
    assert "%input" not in after


def test_from_autograd_takes_structures_and_operators_with_several_results():
    x = rows()
    left, right = x.split([1, 3], 1)
    graph = truegraph.from_autograd({"wide": Cubed.apply(right), "narrow": left, "same": x})
    split, cubed = graph.nodes
    assert cubed.inputs == (split.outputs[1],)
    assert re.findall(r"^output (\w+)", str(graph), re.M) == ["wide", "narrow", "same"]


def test_from_autograd_follows_a_long_history():
    y = rows()
    for _ in range(3000):
        y = y + 1
    assert len(truegraph.from_autograd(y).nodes) == 3000


def test_from_autograd_says_what_it_cannot_do(tmp_path):
    with pytest.raises(truegraph.UsageError, match="no_grad"):
        truegraph.from_autograd(torch.ones(2))
    with pytest.raises(truegraph.UsageError, match="must be a module"):
        truegraph.from_autograd(rows(), "model")
    graph = truegraph.from_autograd(rows().sin())
    with pytest.raises(truegraph.UsageError, match="only a captured graph"):
        graph.run(rows())
    with pytest.raises(truegraph.Error):
        graph.to_onnx(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
