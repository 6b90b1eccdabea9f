"""Compares a captured graph with eager PyTorch."""

import copy
import inspect

import torch
import truegraph
from torch import nn
from torch.utils import _pytree as pytree

BATCH = {"x": {0: "batch"}}


def assert_same(got, want):
    got_leaves, got_spec = pytree.tree_flatten(got)
    want_leaves, want_spec = pytree.tree_flatten(want)
    assert got_spec == want_spec
    for a, b in zip(got_leaves, want_leaves, strict=True):
        assert type(a) is type(b)
        if isinstance(b, torch.Tensor | float):
            torch.testing.assert_close(a, b, equal_nan=True)
        else:
            assert a == b


def state_of(model):
    return model.state_dict() if isinstance(model, nn.Module) else {}


def check_replay(model, example, *others, dynamic=None):
    """Each call is a tuple of arguments. Results and side effects must be eager's."""
    eager = copy.deepcopy(model)
    untouched = copy.deepcopy(example)
    graph = truegraph.capture(model, example, dynamic=dynamic)
    assert_same((example, state_of(model)), (untouched, state_of(eager)))
    for seed, call in enumerate((example, *others)):
        ours, theirs = copy.deepcopy(call), copy.deepcopy(call)
        torch.manual_seed(seed)
        got = graph.run(*ours)
        torch.manual_seed(seed)
        with torch.no_grad():
            want = eager(*theirs)
        assert_same((got, ours, state_of(model)), (want, theirs, state_of(eager)))
    return graph


def batches(*tail, sizes=(4, 1, 7)):
    return [(torch.randn(size, *tail),) for size in sizes]


def findings(graph, kind):
    return [finding for finding in graph.findings if finding.kind == kind]


def line_of(function, text):
    """The number of the line in the function's source that has `text`."""
    lines, first = inspect.getsourcelines(function)
    (offset,) = (at for at, line in enumerate(lines) if text in line)
    return first + offset
