"""What a capture puts back beside tensors' elements: hooks, autograd's notes, and odd objects."""

import dataclasses
import functools
import random

import numpy as np
import pytest
import torch
import truegraph
from replay_check import findings
from torch import nn
from truegraph import _journal, _memory


class Holder(nn.Module):
    def __init__(self, held, step):
        super().__init__()
        self.held, self.step = held, step

    def forward(self, x):
        return self.step(self.held, x)


class Averaging(nn.Linear):
    def __init__(self):
        super().__init__(3, 3)
        self.register_buffer("level", torch.ones(2, 3))

    def forward(self, x):
        y = super().forward(x)
        self.level[0].add_(y.detach().mean(0))
        return y * self.level[0]


@pytest.mark.parametrize("backward", [False, True])
def test_a_capture_may_come_between_forward_and_backward(backward):
    model = Averaging()
    features = torch.ones(2, 3, requires_grad=True).exp()
    loss = model(features).sum()
    versions = features._version, model.level._version
    truegraph.capture(model, features, backward=backward)
    truegraph.capture(torch.relu_, features)
    assert (features._version, model.level._version) == versions
    loss.backward()


def test_a_buffer_does_not_join_the_captured_runs_history():
    model = Holder(torch.zeros(2), lambda total, x: total.add_(x) * 2)
    truegraph.capture(model, torch.ones(2, requires_grad=True), backward=True)
    assert model.held.grad_fn is None and not model.held.requires_grad


HOOKS = {
    "gradient": lambda m, hook: m.weight.register_hook(hook),
    "accumulated": lambda m, hook: m.weight.register_post_accumulate_grad_hook(hook),
    "backward": lambda m, hook: m.register_full_backward_hook(hook),
    "before_backward": lambda m, hook: m.register_full_backward_pre_hook(hook),
    "state_dict": lambda m, hook: m.register_state_dict_pre_hook(hook),
}


@pytest.mark.parametrize("register", HOOKS.values(), ids=HOOKS)
@pytest.mark.parametrize("earlier", [0, 1])
def test_a_hook_set_on_the_first_call_is_set_once(register, earlier):
    calls = []

    def step(held, x):
        if not held["is_set"]:
            register(held["layer"], lambda *_: calls.append("late"))
            held["is_set"] = True
        return held["layer"](x)

    layer = nn.Linear(2, 2)
    for _ in range(earlier):
        register(layer, lambda *_: calls.append("early"))
    model, x = Holder({"layer": layer, "is_set": False}, step), torch.ones(2, requires_grad=True)
    truegraph.capture(model, x)
    model(x).sum().backward()
    layer.state_dict()
    assert calls == ["early"] * earlier + ["late"]


class Counter:
    def __init__(self):
        self.count = 0

    def __call__(self):
        self.count += 1
        return self.count


@dataclasses.dataclass(slots=True)
class SlottedCounter:
    count: int = 0
    __call__ = Counter.__call__


class Unassigned:
    __slots__ = ("count",)

    def __call__(self):
        self.count = getattr(self, "count", 0) + 1
        return self.count


class CountingDict(dict):
    __init__, __call__ = Counter.__init__, Counter.__call__


def closure():
    count = 0

    def step():
        nonlocal count
        count += 1
        return count

    return step


COUNTERS = {
    "object": Counter,
    "slots": SlottedCounter,
    "unassigned_slot": Unassigned,
    "dict_with_attributes": CountingDict,
    "method": lambda: Counter().__call__,
    "partial": lambda: functools.partial(Counter.__call__, Counter()),
    "closure": closure,
}


@pytest.mark.parametrize("make", COUNTERS.values(), ids=COUNTERS)
def test_the_state_of_what_is_called_is_restored_and_reported(make):
    model = Holder(make(), lambda count, x: x * count())
    (finding,) = truegraph.capture(model, torch.ones(2)).findings
    assert (finding.kind, model.held()) == ("python-state", 1)
    passed = make()
    truegraph.capture(lambda x, count: x * count(), (torch.ones(2), passed))
    assert passed() == 1


GENERATORS = [
    random.Random,
    np.random.RandomState,
    np.random.default_rng,
    lambda seed: np.random.Generator(np.random.MT19937(seed)),
]


@pytest.mark.parametrize("make", GENERATORS)
def test_own_generators_are_restored_and_reported(make):
    def step(generator, x):
        return x * generator.random()

    model, passed, x = Holder(make(0), step), make(0), torch.ones(2)
    graphs = truegraph.capture(model, x), truegraph.capture(step, (passed, x))
    assert [[f.subject for f in graph.findings] for graph in graphs] == [["held"], ["generator"]]
    assert model.held.random() == passed.random() == make(0).random()
    assert truegraph.capture(Holder(make(0), lambda _, x: x + 1), x).findings == []


def test_seeding_an_own_generator_is_undone_and_blocks_the_graph():
    model = Holder(
        torch.Generator().manual_seed(5), lambda g, x: torch.rand(2, generator=g.manual_seed(1))
    )
    graph = truegraph.capture(model, torch.ones(2))
    assert model.held.initial_seed() == 5
    assert [finding.subject for finding in findings(graph, "python-state")] == ["seed"]


def copied_bytes(monkeypatch):
    sizes, restore = [], _journal._Copy.restore
    monkeypatch.setattr(
        _journal._Copy, "restore", lambda copy: (sizes.append(copy.contents.nbytes), restore(copy))
    )
    return sizes


def test_a_write_to_two_rows_saves_two_rows(monkeypatch):
    sizes, table = copied_bytes(monkeypatch), torch.zeros(20_000, 256)
    truegraph.capture(lambda rows: rows.add_(1), table[5:7])
    truegraph.capture(Holder(table, lambda cache, x: cache[:2].add_(x).sum()), torch.ones(256))
    assert max(sizes) == table[:2].nbytes and not table.any()


def test_rows_that_only_the_plain_call_writes_are_restored():
    def step(cache, x):
        cache[0 if torch.compiler.is_compiling() else 9] = x
        return x + 1

    model = Holder(torch.zeros(20_000, 256), step)
    truegraph.capture(model, torch.ones(256))
    assert not model.held.any()


def test_overlapping_parts_are_restored_in_order():
    def step(cache, x):
        for start in range(0, 1000, 25):
            cache[start : start + 40, ::2] += x
        return cache.sum()

    before = torch.randn(1000, 256)
    model = Holder(before.clone(), step)
    assert truegraph.capture(model, torch.ones(128)).findings == []
    assert torch.equal(model.held, before)


def test_overlapping_groups_agree_with_the_sets_of_bytes():
    choose, memory = random.Random(0), torch.zeros(64, dtype=torch.int16)
    for _ in range(200):
        tensors, places = {}, {}
        for key in range(6):
            row = memory.view(choose.choice([torch.uint8, torch.int16, torch.int32]))
            width, start, step = row.element_size(), choose.randrange(28), choose.randrange(1, 5)
            indices = range(len(row))[start::step][: choose.randrange(4)]
            tensors[key] = row[start::step][: len(indices)]
            places[key] = {at * width + byte for at in indices for byte in range(width)}
        written = set(choose.sample(range(6), 3))
        groups = [{key} for key in tensors]
        for a in written:
            touched = {b for b in tensors if places[a] & places[b]} | {a}
            joined = set().union(*(group for group in groups if group & touched))
            groups = [group for group in groups if not group & touched] + [joined]
        found = _memory.overlapping_groups(tensors, written)
        assert sorted(map(sorted, found)) == sorted(sorted(g) for g in groups if len(g) > 1)
