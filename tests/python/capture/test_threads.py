"""The rest of the process goes on as usual while one thread captures."""

import io
import multiprocessing
import os
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import truegraph
from torch import nn
from torch.testing._internal.distributed.fake_pg import FakeStore

X = torch.ones(3)
DRAWS = {"torch": lambda: float(torch.rand(())), "python": lambda: random.random()}
DRAWS |= {"methods": lambda: random.randrange(1 << 50), "numpy": lambda: np.random.rand()}


@pytest.fixture
def elsewhere():
    """Calls a function in a thread that is older than the test's captures."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        yield lambda function: pool.submit(function).result(60)


SEEN = []  # a capture would restore a variable that the model closes over


def meanwhile(elsewhere, function, model=torch.neg):
    """What `function` gives in another thread during each run of a capture, and the graph."""

    def program(x):
        result = model(x)
        SEEN.append(elsewhere(function))
        return model(result)

    SEEN.clear()
    graph = truegraph.capture(program, X)
    return list(SEEN), graph


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
@pytest.mark.parametrize("model", [torch.neg, torch.bernoulli])
def test_another_thread_never_gets_its_numbers_twice(elsewhere, draw, model):
    during, graph = meanwhile(elsewhere, draw, lambda x: model(x.abs() / 2))
    numbers = during + [draw() for _ in range(20)]
    assert len(set(numbers)) == len(numbers)
    assert graph.findings == []


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_an_idle_thread_does_not_keep_generators_from_being_restored(elsewhere, draw):
    def seed():
        torch.manual_seed(0), random.seed(0), np.random.seed(0)

    seed()
    wanted = draw()
    seed()
    graph = truegraph.capture(lambda x: x * draw(), X)
    truegraph.export_onnx(torch.rand_like, X, io.BytesIO(), verify=True)
    truegraph.capture(lambda x: (torch.manual_seed(7), x)[1], X)
    assert draw() == wanted
    assert "differs-from-eager" not in [finding.kind for finding in graph.findings]


def test_a_random_model_is_still_compared_beside_an_idle_thread(elsewhere):
    graph = truegraph.capture(lambda x: x * torch.rand(3) + torch.compiler.is_compiling(), X)
    assert [finding.kind for finding in graph.findings] == ["differs-from-eager"]


def test_other_threads_keep_their_settings(elsewhere):
    def settings():
        compiler = torch.compiler
        flags = compiler.is_compiling(), compiler.is_exporting()
        return *flags, torch.backends.mha.get_fastpath_enabled()

    during, _ = meanwhile(elsewhere, settings)
    assert during == [(False, False, True)] * 2


def test_another_threads_gradients_are_still_exchanged(elsewhere):
    def count(counts, bucket):
        counts.append(1)
        future = torch.futures.Future()
        future.set_result(bucket.buffer())
        return future

    class Training:
        counts = []  # noqa: RUF012

        @staticmethod
        def step():
            Training.model(X).sum().backward()
            return len(Training.counts)

    torch.distributed.init_process_group("fake", rank=0, world_size=2, store=FakeStore())
    try:
        Training.model = nn.parallel.DistributedDataParallel(nn.Linear(3, 1), init_sync=False)
        Training.model.register_comm_hook(Training.counts, count)
        assert meanwhile(elsewhere, Training.step)[0] == [1, 2]
    finally:
        torch.distributed.destroy_process_group()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_of_another_thread_is_free_of_the_capture(elsewhere):
    plain_call = nn.Module.__call__

    def child():
        is_free = (
            nn.Module.__call__ is plain_call and len(truegraph.capture(torch.neg, X).nodes) == 1
        )
        os._exit(0 if is_free else 1)

    def fork():
        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join(30)
        process.kill()
        return process.exitcode

    assert meanwhile(elsewhere, fork)[0] == [0, 0]
