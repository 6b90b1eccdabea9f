"""Values that leave PyTorch are followed, guarded or refused."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import truegraph
from replay_check import BATCH, batches, check_replay, findings, line_of
from torch import nn

LOST = {
    "numpy": lambda x: x + torch.from_numpy(np.sort(x.numpy(), axis=None)[:1]),
    "array": lambda x: x + float(np.asarray(x)[0, 1]),
    "dlpack": lambda x: x + float(np.from_dlpack(x)[0, 1]),
    "long_list": lambda x: x + x.tolist()[0][1],
}


@pytest.mark.parametrize("name", LOST)
def test_lost_edge_is_found_and_guarded(name):
    x = torch.randn(10, 10)
    x[5, 5] = torch.nan
    graph = check_replay(LOST[name], (x,))
    (finding,) = findings(graph, "escaped-value")
    assert finding.location.line == LOST[name].__code__.co_firstlineno
    with pytest.raises(truegraph.GuardError):
        graph.run(x + 1)


def test_short_list_is_followed():
    def program(x, lengths):
        return [part.sum(0) for part in x.split(lengths.tolist())]

    calls = [(torch.randn(6, 2), torch.tensor(lengths)) for lengths in ([2, 4], [5, 1])]
    assert findings(check_replay(program, *calls), "escaped-value") == []


@pytest.mark.parametrize(
    ("read", "is_followed"),
    [(torch.Tensor.tolist, True), (float, False), (lambda t: float(t.numpy()[0]), False)],
)
def test_weight_read_in_python_is_not_frozen(read, is_followed):
    model = nn.Module()
    model.register_buffer("scale", torch.tensor([2.0]))
    model.forward = lambda x: x * torch.tensor(read(model.scale))
    graph = truegraph.capture(model, torch.ones(1))
    model.scale.fill_(3)
    if is_followed:
        assert graph.run(torch.ones(1)) == 3
    else:
        with pytest.raises(truegraph.GuardError):
            graph.run(torch.ones(1))


def write_through_array(x):
    x.numpy()[0] = 5  # the escape
    return x * 2


def write_behind_array(x):
    array = np.zeros(3, np.float32)
    tensor = torch.from_numpy(array)  # the escape
    tensor += x
    return x * float(array[0])


@pytest.mark.parametrize("program", [write_through_array, write_behind_array])
def test_write_to_shared_memory_is_refused_but_drawn(program, tmp_path):
    x = torch.ones(3)
    graph = truegraph.capture(program, x)
    assert x.tolist() == [1, 1, 1]
    with pytest.raises(truegraph.UnsupportedError, match=f":{line_of(program, 'the escape')}"):
        graph.run(x)
    graph.draw(tmp_path / "graph.dot")
    assert (tmp_path / "graph.dot").read_text().startswith("digraph")


def test_work_in_another_thread_is_recorded():
    layer = nn.Linear(3, 2)

    def program(x):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(lambda: layer(x + 1).detach()).result() * 2

    assert check_replay(program, *batches(3, sizes=(4, 2)), dynamic=BATCH).findings == []


def test_tensor_made_in_another_thread_is_refused():
    weight = torch.ones(3)

    def program(x):
        with ThreadPoolExecutor(1) as pool:
            return x + pool.submit(weight.mul, 2).result()

    graph = truegraph.capture(program, torch.ones(3))
    with pytest.raises(truegraph.UnsupportedError, match="another thread"):
        graph.run(torch.ones(3))


def test_printing_and_copying_lose_nothing(capsys):
    def program(x):
        print(x, x.shape)
        return copy.deepcopy(x) + 1

    graph = truegraph.capture(program, torch.ones(2), dynamic=BATCH, check=False)
    assert capsys.readouterr().out.startswith("tensor([1., 1.])")
    assert (graph.guards, graph.findings) == ([], [])
    assert graph.run(torch.zeros(3)).tolist() == [1, 1, 1]


def test_error_that_the_model_catches_is_a_branch():
    def program(x):
        try:
            return torch.linalg.cholesky(x)
        except RuntimeError:
            return x

    (finding,) = findings(truegraph.capture(program, -torch.eye(2)), "value-branch")
    assert finding.location.line == line_of(program, "cholesky")


def partly_written(x):
    grid = torch.Tensor(3, 2)
    grid[1, 0] = x
    return (grid * 5).sum()


def returned_unwritten(x):
    grid = torch.empty(2)
    grid[0] = x
    return grid


def written_by_masks(x):
    grid = torch.empty(4)
    mask = torch.arange(4) % 2 == 0
    grid[mask] = x
    grid[~mask] = 1.0
    return grid * 2


def unwritten_part_unread(x):
    grid = torch.empty(3, 2)
    grid[:2] = x
    return grid[:2].sum()


@pytest.mark.parametrize(
    ("program", "count", "total"),
    [
        (partly_written, 1, 10),
        (returned_unwritten, 1, 2),
        (written_by_masks, 0, 12),
        (unwritten_part_unread, 0, 8),
    ],
)
def test_uninitialized_memory(program, count, total):
    graph = truegraph.capture(program, torch.tensor(1.0))
    assert [finding.kind for finding in graph.findings] == ["uninitialized-read"] * count
    assert graph.run(torch.tensor(2.0)).sum() == total


def write_to_a_copied_view(x):
    whole, part = copy.deepcopy([x, x[:1]])  # the escape
    part.relu_()
    return whole


@pytest.mark.parametrize("program", [write_behind_array, write_to_a_copied_view])
def test_write_to_shared_memory_is_found_though_the_example_stays_the_same(program):
    graph = truegraph.capture(program, torch.zeros(3))
    (finding,) = findings(graph, "escaped-value")
    assert finding.location.line == line_of(program, "the escape")


def test_deep_copies_keep_attributes_and_may_be_written_if_apart():
    def program(x):
        keys, values = (x + 1).chunk(2, dim=1)
        keys.gain = 3
        keys, values, again = copy.deepcopy([keys, values, keys])
        return keys.mul_(getattr(keys, "gain", 1)) + values + again

    assert not findings(check_replay(program, *batches(4), dynamic=BATCH), "escaped-value")


def test_an_untaken_write_to_shared_memory_keeps_its_guard():
    def program(x):
        array = np.zeros(3, np.float32)
        tensor = torch.from_numpy(array)
        if x.sum() < 0:
            tensor += 1
        return x + float(array[0])

    graph = truegraph.capture(program, torch.ones(3), control_flow=True)
    assert graph.run(torch.ones(3)).tolist() == [1, 1, 1]
    with pytest.raises(truegraph.GuardError):
        graph.run(-torch.ones(3))
