"""Replay of branches and loops, against the Python that they stand for."""

import signal

import pytest
import torch
from region_graphs import PROGRAMS, load, replay, rows

import truegraph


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
