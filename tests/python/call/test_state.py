"""Side effects: a capture has none, and `run` has the model's."""

import gc
import random
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import truegraph
from replay_check import BATCH, assert_same, batches, check_replay, findings, line_of
from torch import nn


class Stateful(nn.Module):
    def __init__(self, error=None):
        super().__init__()
        self.norm = nn.BatchNorm1d(3)
        self.gain = nn.Parameter(torch.ones(3))
        self.register_buffer("last", torch.zeros(3))
        self.hidden = [torch.zeros(3)]
        self.error = error

    def forward(self, x):
        x.mul_(2)
        y = nn.functional.dropout(self.norm(x) + self.last + self.hidden[0]) * self.gain
        self.last = y.mean(0)
        self.hidden[0] = self.hidden[0] + 1
        self.gain.data = self.gain * 0.5
        if self.error:
            self.note = y
            raise self.error("from the model")
        return y


def test_run_carries_state_from_call_to_call():
    check_replay(Stateful(), *batches(3, sizes=(4, 2, 7)), dynamic=BATCH)


def settings():
    return (
        torch.get_rng_state().tolist(),
        torch.is_grad_enabled(),
        torch.compiler.is_compiling(),
        torch.backends.mha.get_fastpath_enabled(),
        torch.is_autocast_cache_enabled(),
        nn.Module.__call__,
        nn.Module.__setattr__,
        torch.manual_seed,
        type(torch.ones(1) + 1),
    )


@pytest.mark.parametrize("error", [None, KeyError, KeyboardInterrupt])
def test_capture_leaves_nothing_behind(error):
    model, x = Stateful(error), torch.randn(4, 3)
    tensors = [x, model.hidden[0], *model.state_dict(keep_vars=True).values()]
    copies = [tensor.detach().clone() for tensor in tensors]
    before, attributes = settings(), dict(vars(model))
    if error:
        with pytest.raises(error, match="from the model"):
            truegraph.capture(model, x, dynamic=BATCH)
    else:
        truegraph.capture(model, x, dynamic=BATCH)
    now = [x, model.hidden[0], *model.state_dict(keep_vars=True).values()]
    assert all(a is b for a, b in zip(now, tensors, strict=True))
    assert_same([tensor.detach() for tensor in now], copies)
    assert vars(model).keys() == attributes.keys()
    assert settings() == before


def test_written_input_is_returned_as_itself():
    x = torch.ones(3)
    assert truegraph.capture(lambda x: x.add_(1), x).run(x) is x
    assert x.tolist() == [2, 2, 2]


def reshape_input(x):
    x.add_(1).unsqueeze_(0).transpose_(0, 1)
    return x * 2


def swap_data(x):
    y = x + 1
    old = y[:, 0]
    y.data = x.t() * 3
    return y + 1, old


def fill_empty_out(x):
    out = torch.empty(0)
    torch.cat([x, x], out=out)
    values, indices = torch.empty(0), torch.empty(0, dtype=torch.long)
    torch.max(out, 1, out=(values, indices))
    return out, values, indices


def shrink(x):
    return x.clone().resize_(x.size(0), 2), x.new_empty(0).resize_as_(x).copy_(x)


def write_literal(x):
    counts = torch.tensor([1.0, 2.0, 3.0])
    counts += x.sum(0)
    return counts


@pytest.mark.parametrize(
    "program", [reshape_input, swap_data, fill_empty_out, shrink, write_literal]
)
def test_tensor_objects_that_change(program):
    check_replay(program, *batches(3), dynamic=BATCH)


def test_overlap_that_the_example_lacked_is_refused():
    graph = truegraph.capture(lambda x, y: x.add_(1) + y, (torch.ones(3), torch.ones(3)))
    whole = torch.zeros(6)
    assert graph.run(whole[::2], whole[1::2]).tolist() == [1, 1, 1]
    with pytest.raises(truegraph.GuardError, match="shares memory"):
        graph.run(whole[:3], whole[1:4])


def test_overlap_that_the_example_had_may_differ_later():
    def program(x, y):
        return x.add_(1) + y

    same = torch.ones(3)
    graph = truegraph.capture(program, (same, same))
    for cut in (lambda t: (t[:3], t[:3]), lambda t: (t[:3], t[2:5]), lambda t: (t[:3], t[3:])):
        ours, theirs = torch.arange(6.0), torch.arange(6.0)
        assert_same((graph.run(*cut(ours)), ours), (program(*cut(theirs)), theirs))


def test_own_generator_goes_on():
    generator = torch.Generator().manual_seed(1)
    graph = truegraph.capture(lambda x: x + torch.rand(3, generator=generator), torch.zeros(3))
    twin = torch.Generator().manual_seed(1)
    for _ in range(2):
        assert_same(graph.run(torch.zeros(3)), torch.rand(3, generator=twin))
    assert graph.findings == []


def test_python_state():
    class Counter(nn.Module):
        def __init__(self, by):
            super().__init__()
            self.step, self.by = 1000, by

        def forward(self, x):
            self.step += self.by
            return x * self.step

    model = Counter(1)
    (finding,) = truegraph.capture(model, torch.ones(2)).findings
    assert (finding.kind, finding.subject) == ("python-state", "step")
    assert finding.location.line == line_of(Counter.forward, "+=")
    assert model.step == 1000
    assert truegraph.capture(Counter(0), torch.ones(2)).findings == []


@pytest.mark.parametrize(
    ("program", "subject"),
    [
        (lambda x: x + random.random(), "random"),
        (lambda x: (torch.manual_seed(0), torch.rand(2))[1], "seed"),
        (lambda x: torch.rand(2, generator=torch.Generator()), "generator"),
    ],
)
def test_randomness_that_a_graph_cannot_repeat(program, subject):
    found = findings(truegraph.capture(program, torch.ones(2)), "python-state")
    assert [finding.subject for finding in found] == [subject]


def test_seed_blocks_the_graph_only_if_something_is_drawn_after_it():
    def harmless(x):
        with torch.random.fork_rng():
            torch.manual_seed(0)
            return x + 1

    def draws_twice_the_same(x):
        with torch.random.fork_rng():
            first = torch.rand_like(x)
        return first - torch.rand_like(x)

    assert truegraph.capture(harmless, torch.ones(2)).run(torch.zeros(2)).tolist() == [1, 1]
    with pytest.raises(truegraph.UnsupportedError, match="seeds the generator"):
        truegraph.capture(draws_twice_the_same, torch.ones(2)).run(torch.ones(2))


def test_training_mode():
    model = nn.Sequential(nn.Linear(3, 3), nn.Dropout(0.0), nn.BatchNorm1d(3), nn.Dropout())
    (finding,) = findings(truegraph.capture(model, torch.randn(4, 3)), "training-mode")
    assert finding.subject == "2"
    assert truegraph.capture(model.eval(), torch.randn(4, 3)).findings == []


def test_differs_from_eager():
    def program(x):
        return x + 1 if torch.compiler.is_compiling() else x + 2

    graph = truegraph.capture(program, torch.ones(2))
    assert [finding.kind for finding in graph.findings] == ["differs-from-eager"]
    with pytest.raises(truegraph.UnsupportedError, match="differs by up to 1"):
        graph.run(torch.ones(2))
    assert truegraph.capture(program, torch.ones(2), check=False).run(torch.ones(2))[0] == 2


def test_graph_keeps_no_activation_or_input_alive():
    seen = []

    def program(x):
        for _ in range(3):
            x = x + 1
            seen.append(weakref.ref(x._link.real if hasattr(x, "_link") else x.untyped_storage()))
        assert seen[-3]() is None
        return x

    x = torch.ones(3)
    graph = truegraph.capture(program, x, dynamic=BATCH, check=False)
    given = weakref.ref(x)
    del x
    gc.collect()
    assert given() is None
    assert not any(reference() is not None for reference in seen)
    assert len(graph.nodes) == 3


def test_tensor_that_outlives_its_capture_is_an_ordinary_one():
    def leak(x):
        leak.stale = x * 2

    truegraph.capture(leak, torch.ones(3), dynamic=BATCH, check=False)
    stale = leak.stale
    assert (stale + stale.size(0)).tolist() == [5, 5, 5]
    assert stale.view(-1, len(stale)).shape == (1, 3)
    check_replay(lambda x: x + stale, (torch.ones(3),))


def test_threads_capture_and_run_at_once():
    model = nn.Sequential(nn.Linear(32, 32), nn.ReLU())
    shared = truegraph.capture(model, torch.ones(2, 32), dynamic={"input": {0: "batch"}})

    def work(size):
        x = torch.randn(size, 32)
        return shared.run(x), truegraph.capture(model, x).run(x), model(x).detach()

    with ThreadPoolExecutor(4) as pool:
        for replayed, captured, wanted in pool.map(work, range(1, 30)):
            assert_same((replayed, captured), (wanted, wanted))


def test_nothing_slow_is_imported(tmp_path):
    script = """if True:
        import sys, torch, truegraph
        model = torch.nn.TransformerEncoderLayer(8, 2, 16).eval()
        dynamic = {"src": {0: "time", 1: "batch"}}
        truegraph.export_onnx(model, torch.ones(3, 2, 8), "m.onnx", dynamic=dynamic)
        truegraph.add_graph("logs", model, torch.ones(3, 2, 8))
        print(*({"torch._dynamo", "sympy", "onnx", "tensorboard"} & sys.modules.keys()), end="")
    """
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b""), done.stderr


def test_arrays_and_gradient_flags_are_put_back():
    class Model(nn.Linear):
        def forward(self, x):
            self.counts += 1
            self.weight.requires_grad_(False)
            self.zero_grad()
            return super().forward(x) * float(self.counts[0])

    model = Model(2, 2)
    model.counts = np.zeros(2)
    gradient = model.bias.grad = torch.ones(2)
    graph = truegraph.capture(model, torch.ones(2))
    assert [(f.kind, f.subject) for f in graph.findings] == [("python-state", "counts")]
    assert model.counts.tolist() == [0, 0]
    assert model.weight.requires_grad and model.bias.grad is gradient
