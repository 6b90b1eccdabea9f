"""Compares a capture with `control_flow=True`, and its file, with eager PyTorch."""

import copy
import warnings

import agreement
import pytest
import torch
import truegraph
from replay_check import assert_same, state_of
from torch.utils._pytree import tree_leaves

ROWS = {"x": {0: "n"}}


def rows(count, scale=1.0):
    return ((torch.arange(count * 3.0).view(count, 3) % 5 + 1) * scale,)


CALLS = rows(4), rows(7, -1), rows(1), rows(2, 10), rows(4, -0.1)


def staged(model, example=CALLS[0], dynamic=ROWS):
    with warnings.catch_warnings(action="ignore", category=truegraph.GraphWarning):
        return truegraph.capture(model, example, dynamic=dynamic, control_flow=True)


def count(graph, op):
    return sum(node.op == f"truegraph.{op}.default" for node in graph.functionalize().nodes)


def reasons(graph):
    return " ".join(one.message for one in graph.findings if one.kind == "unstaged")


def check_whole(model, calls=CALLS, dynamic=ROWS):
    """One graph and one file serve every call."""
    eager = copy.deepcopy(model) if isinstance(model, torch.nn.Module) else model
    graph = staged(model, calls[0], dynamic)
    assert not reasons(graph)
    session = agreement.session_of(graph)
    for turn, call in enumerate(calls):
        ours, theirs = copy.deepcopy(call), copy.deepcopy(call)
        with torch.no_grad():
            want = eager(*theirs)
        assert_same((graph.run(*ours), ours, state_of(model)), (want, theirs, state_of(eager)))
        if turn == 0 or not any(True for _ in getattr(model, "buffers", tuple)()):
            got = list(agreement.run_file(session, *map(torch.as_tensor, call)).values())
            wanted = tree_leaves(want)
            torch.testing.assert_close(got[: len(wanted)], wanted, rtol=1e-4, atol=1e-5)
    return graph


def check_guarded(model, reason, stopped=CALLS[1], example=CALLS[0]):
    """The graph is right for the example, refuses the other call, and says why."""
    eager = copy.deepcopy(model)
    graph = staged(model, example)
    assert reason in reasons(graph)
    assert_same(graph.run(*copy.deepcopy(example)), eager(*copy.deepcopy(example)))
    with pytest.raises(truegraph.GuardError):
        graph.run(*stopped)
    return graph


def check_never_wrong(model, examples=CALLS[:2]):
    """Whichever side the example takes, each call gets eager PyTorch's result or a GuardError."""
    for example in examples:
        graph = staged(model, example)
        for call in CALLS:
            try:
                got = graph.run(*copy.deepcopy(call))
            except truegraph.GuardError:
                assert call is not example
                continue
            with torch.no_grad():
                assert_same(got, model(*copy.deepcopy(call)))
