"""A training step draws as forward, backward and optimizer, and changes nothing."""

import itertools
import types

import pytest
import torch
import torch.nn.functional as F
import truegraph
from torch import nn, optim
from torch.utils.checkpoint import checkpoint

OPTIMIZERS = {
    "sgd": lambda weights: optim.SGD(weights, 0.1, momentum=0.9),
    "adamw": lambda weights: optim.AdamW(weights, 0.1),
    "foreach": lambda weights: optim.Adam(weights, 0.1, foreach=True),
    "fused": lambda weights: optim.Adam(weights, 0.1, fused=True),
    "rmsprop": lambda weights: optim.RMSprop(weights, 0.1),
}


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 2))


def training(make_optimizer):
    model = network()
    adam = make_optimizer(model.parameters())
    schedule = optim.lr_scheduler.StepLR(adam, 1)

    def step(x, y):
        adam.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        adam.step()
        schedule.step()
        return loss.item()

    return step, model, adam, schedule


def batch():
    return torch.arange(24.0).view(6, 4).sin(), torch.arange(6) % 2


def everything(model, *others):
    gradients = [parameter.grad for parameter in model.parameters()]
    states = [repr(one.state_dict()) for one in (model, *others)]
    return states, repr(gradients), list(map(id, gradients)), torch.get_rng_state().tolist()


@pytest.mark.parametrize("earlier_steps", [0, 2])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_step_draws_and_changes_nothing(name, earlier_steps, tmp_path):
    step, *parts = training(OPTIMIZERS[name])
    for _ in range(earlier_steps):
        step(*batch())
    before = everything(*parts)
    graph = truegraph.capture(step, batch(), values=True)
    assert everything(*parts) == before
    modules = {node.module for node in graph.nodes}
    assert modules >= {"model.0", "model.3", "backward.model.0", "backward.model.3", "optimizer"}
    assert {finding.kind for finding in graph.findings} <= {"dead-code"}
    functional = str(graph.functionalize())
    assert "write model.0.weight" in functional
    assert "gradient model.0.weight.grad" in functional
    assert ("buffer %optimizer.model.0.weight." in functional) == (earlier_steps > 0)
    graph.draw(tmp_path / "step.dot")

    losses = [step(*batch()) for _ in range(2)]
    undisturbed, *_ = training(OPTIMIZERS[name])
    assert [undisturbed(*batch()) for _ in range(earlier_steps + 2)][-2:] == losses


TRAINER = types.SimpleNamespace()


def hidden_step(x):
    TRAINER.optimizer.zero_grad(set_to_none=False)
    for _ in range(2):
        loss = checkpoint(TRAINER.model, x.requires_grad_(), use_reentrant=True).sum()
        TRAINER.scaler.scale(loss).backward()
    TRAINER.scaler.step(TRAINER.optimizer)
    TRAINER.scaler.update()
    TRAINER.schedule.step()


def test_what_the_step_reaches_through_a_global_is_restored():
    _, TRAINER.model, TRAINER.optimizer, TRAINER.schedule = training(OPTIMIZERS["adamw"])
    TRAINER.scaler = torch.amp.GradScaler("cpu")
    parts = TRAINER.model, TRAINER.optimizer, TRAINER.schedule, TRAINER.scaler
    hidden_step(batch()[0])
    before = everything(*parts)
    graph = truegraph.capture(hidden_step, batch()[0])
    assert everything(*parts) == before
    assert "optimizer" in {node.module for node in graph.nodes}


def test_gradients_accumulate_onto_those_that_there_are():
    model = nn.Linear(2, 2)
    model(torch.ones(2)).sum().backward()
    before = everything(model)
    graph = truegraph.capture(lambda x: model(x).sum().backward(), torch.ones(2))
    assert everything(model) == before
    assert "write model.weight.grad" in str(graph.functionalize())


def test_a_step_that_fails_only_while_captured_is_not_taken_by_the_plain_call():
    step, *parts = training(OPTIMIZERS["sgd"])

    def shy(x, y):
        assert not torch.compiler.is_compiling()
        step(x, y)

    before = everything(*parts)
    with pytest.raises(truegraph.UnsupportedError, match="not while it is captured"):
        truegraph.capture(shy, batch())
    assert everything(*parts) == before


def test_two_optimizers_and_a_forward_pass_after_a_backward_one():
    maker, judge = nn.Linear(2, 2), nn.Linear(2, 1)
    first, second = optim.SGD(judge.parameters(), 0.1), optim.SGD(maker.parameters(), 0.1)

    def step(x):
        judge(maker(x).detach()).sum().backward()
        first.step()
        judge(maker(x).tanh()).sum().backward()
        second.step()

    graph = truegraph.capture(step, torch.ones(3, 2))
    phases = [node.module.partition(".")[0] for node in graph.nodes if node.module]
    assert [phase for phase, _ in itertools.groupby(phases)] == [
        *("maker", "judge", "backward", "optimizer"),
        *("maker", "judge", "backward", "optimizer_2"),
    ]
    assert "no-gradient" not in {finding.kind for finding in graph.findings}


def test_a_step_names_the_parameter_that_it_does_not_train():
    model = nn.Sequential(nn.Linear(2, 2, bias=False), nn.Linear(2, 2))
    optimizer = optim.SGD(model.parameters(), 0.1)

    def step(x):
        model[1](model[0](x).detach()).sum().backward()
        optimizer.step()

    findings = truegraph.capture(step, torch.ones(2)).findings
    (finding,) = [one for one in findings if one.kind == "no-gradient"]
    assert (finding.subject, "`detach`" in finding.message) == ("model.0.weight", True)


def test_a_step_can_neither_run_nor_be_exported(tmp_path):
    step, *parts = training(OPTIMIZERS["sgd"])
    before = everything(*parts)
    graph = truegraph.capture(step, batch())
    for refused in (
        lambda: graph.run(*batch()),
        lambda: graph.to_onnx(tmp_path / "m.onnx"),
        lambda: truegraph.export_onnx(step, batch(), tmp_path / "m.onnx"),
    ):
        with pytest.raises(truegraph.UnsupportedError, match=r"uses `backward\(\)`"):
            refused()
    with pytest.raises(truegraph.UsageError, match="leave out `backward=True`"):
        truegraph.capture(step, batch(), backward=True)
    assert everything(*parts) == before
    assert not list(tmp_path.iterdir())


def test_capture_profiles_and_add_graph_differentiates(tmp_path):
    model, x = nn.Linear(4, 2), torch.ones(4)
    assert " took " in str(truegraph.capture(model, x, profile=True))
    truegraph.add_graph(tmp_path, model, x, backward=True)
    assert any(node.module.startswith("backward") for node in truegraph.load(tmp_path).nodes)
