"""Replay of branches and loops, against the Python that they stand for."""

import signal

import pytest
import torch
import truegraph
from region_graphs import PROGRAMS, load, replay, rows
from torch.utils._python_dispatch import TorchDispatchMode


@pytest.mark.parametrize("name", PROGRAMS)
def test_replay_agrees_with_python(name, tmp_path):
    text, function = PROGRAMS[name]
    graph = load(tmp_path, text)
    for n in (1, 2, 3, 4, 7):
        x = rows(n)
        torch.testing.assert_close(replay(graph, x), list(map(torch.as_tensor, function(rows(n)))))
        assert torch.equal(x, rows(n))


def test_a_guard_in_a_late_pass_names_its_line(tmp_path):
    text = """
        %p: int($p) = loop for n {
            input %i: int($i)
            guard i < 3 at model.py:7
            continue if True
        }
        output %x
    """
    graph = load(tmp_path, text)
    replay(graph, rows(3))
    with pytest.raises(truegraph.GuardError, match=r"i = 3\s+at model.py:7"):
        replay(graph, rows(4))


def test_an_interrupt_stops_an_endless_loop(tmp_path):
    text = """
        %p: int($p) = loop {
            input %i: int($i)
            continue if True
        }
        output p
    """
    graph = load(tmp_path, text)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
    with pytest.raises(KeyboardInterrupt):
        replay(graph, rows(3))
    signal.signal(signal.SIGVTALRM, before)


class Allocations(TorchDispatchMode):
    """Counts the elements of the tensors that operators make."""

    elements = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **(kwargs or {}))
        if not operator._schema.returns[0].alias_info:
            self.elements += result.numel()
        return result


def test_a_list_is_joined_once(tmp_path):
    graph = load(tmp_path, PROGRAMS["a_list_that_is_appended_to"][0])
    x = rows(200)
    with Allocations() as made:
        replay(graph, x)
    assert x.numel() / 2 < made.elements < 3 * x.numel()


def test_rows_are_filled_in_place(tmp_path):
    graph = load(tmp_path, PROGRAMS["rows_filled_until_a_break"][0].replace("i < 3", "True"))
    x = rows(200)
    with Allocations() as made:
        replay(graph, x)
    assert x.numel() / 2 < made.elements < 3 * x.numel()


def test_a_view_that_is_still_needed_keeps_its_old_elements():
    def model(x):
        y = x * 2
        return y[0], torch.select_scatter(y, x[1], 0, 0), torch.select_scatter(x[:2], x[1], 0, 0)

    x = rows(3)
    torch.testing.assert_close(truegraph.capture(model, x).run(x), model(rows(3)))
    assert torch.equal(x, rows(3))
