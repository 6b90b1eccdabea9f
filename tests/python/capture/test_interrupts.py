"""Ctrl-C, at each call and return in turn, leaves the process and the model as they were."""

import gc
import io
import itertools
import random
import sys
import threading
import traceback
import warnings

import pytest
import torch
import truegraph
from torch import nn
from truegraph._capture import environment, patches

# Python cannot raise out of a finalizer, so it prints an interrupt that falls there.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


def process_state():
    watched = (torch, torch.random, torch.compiler, torch.backends.mha, torch._refs, warnings)
    watched += (nn.Module, nn.DataParallel, nn.parallel.DistributedDataParallel, torch.ScriptMethod)
    return (
        [list(map(id, vars(owner).values())) for owner in watched],
        torch.compiler.is_compiling.__code__,
        str(torch._C._dispatch_tls_local_include_set()),
        str(torch._C._dispatch_tls_local_exclude_set()),
        torch._C._len_torch_dispatch_stack(),
        torch._C._len_torch_function_stack(),
        torch._C._get_torch_function_state(),
        torch.is_grad_enabled(),
        torch.autograd.is_multithreading_enabled(),
        torch.is_autocast_cache_enabled(),
        bytes(torch.get_rng_state().numpy()),
        random.getstate(),
        sys.getprofile(),
        "int" in globals(),
    )


def interrupt(work, is_due):
    """Whether `work` got an interrupt, which comes at the first event for which `is_due` holds."""
    was_sent = []

    def watch(frame, event, argument):
        # A real signal is handled after a call of C, never before it.
        if event != "c_call" and is_due(frame):
            was_sent.append(True)
            raise KeyboardInterrupt

    set_profile = sys.setprofile
    set_profile(watch)
    try:
        work()
    except KeyboardInterrupt as error:
        return error
    finally:
        set_profile(None)
    return bool(was_sent)


def where(error):
    return "".join(traceback.format_exception(error)) if isinstance(error, BaseException) else ""


def first_and_last_visits(work, is_of_interest):
    """The numbers of those events, for each place in the code and each place that calls it."""
    places = []

    def note(frame):
        if is_of_interest(frame):
            places.append((frame.f_code, frame.f_lasti, frame.f_back.f_code, frame.f_back.f_lasti))

    interrupt(work, note)
    last = {place: at for at, place in enumerate(places)}
    first = {place: at for at, place in reversed(list(enumerate(places)))}
    return sorted({*first.values(), *last.values()})


def sweep(work, look, is_of_interest=lambda frame: True):
    """Interrupts `work` at each place in turn. `look()` must stay the same."""
    work()
    work()
    before = look(), *process_state()
    turns = first_and_last_visits(work, is_of_interest)
    for turn in turns:
        events = itertools.count()
        # The error is kept during the look, as a prompt keeps it, and with it all its frames.
        error = interrupt(work, lambda f, t=turn, e=events: is_of_interest(f) and next(e) == t)
        assert (look(), *process_state()) == before, where(error)
    gc.collect()
    assert (look(), *process_state()) == before
    assert len(turns) > 10
    other = threading.Thread(target=work, daemon=True)  # it would wait for a turn never given up
    other.start()
    other.join(60)
    assert not other.is_alive()


def is_ours(frame):
    """Leaves out the inside of libraries, which change nothing that the caller's events miss."""
    return frame.f_globals["__name__"].startswith(("truegraph", "contextlib", __name__))


class Restless(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(2))
        self.calls = 0

    def forward(self, xs):
        self.calls += 1
        self.total.add_(xs[0].mul_(2))
        xs.append(random.random())
        return torch.rand(int(xs[0].size(0)))


def test_a_capture():
    model, xs = Restless(), [torch.ones(2)]

    def look():
        return model.calls, model.total.tolist(), model.total._version, repr(xs), type(xs[0])

    sweep(lambda: truegraph.capture(model, (xs,)), look, is_ours)


def test_an_export_that_decomposes_an_operator():
    graph = truegraph.capture(torch.neg, torch.ones(2))
    decompositions = {torch.ops.aten.neg.default: lambda x: 0 - x}
    sweep(lambda: graph.to_onnx(io.BytesIO(), decompositions=decompositions), list, is_ours)


def test_a_run():
    graph, x = truegraph.capture(torch.neg, torch.ones(2)), torch.ones(2)
    sweep(lambda: graph.run(x), list)


def test_patches_are_undone_though_the_undoing_is_interrupted_again_and_again():
    place, interrupts = ["old"], iter(range(3))

    def write(value):
        if value == "old" and next(interrupts, None) is not None:
            raise KeyboardInterrupt
        place[0] = value

    @environment.exclusive
    def work():
        with patches.applied([patches.Patch(lambda: place[0], write, "new")]):
            assert place == ["new"]

    with pytest.raises(KeyboardInterrupt):
        work()
    assert place == ["old"]
