"""Compares a program with its functional graph and its ONNX file, side effects included.

`make_args()` gives equal arguments in fresh memory each time.
"""

import copy
import io
import warnings

import exported
import torch
import truegraph
from replay_check import assert_same
from torch.utils._pytree import tree_leaves


def session_of(graph, **options):
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=truegraph.GraphWarning):
        graph.to_onnx(file, **options)
    return exported.session_of(file.getvalue())


def run_file(session, *inputs):
    """The outputs by name. A guard that fires is raised as `run` would raise it."""
    try:
        results = exported.run(session, *copy.deepcopy(inputs))
    except Exception as error:
        if "truegraph_guard: " in str(error):
            raise truegraph.GuardError(str(error)) from None
        raise
    return dict(zip((one.name for one in session.get_outputs()), results, strict=True))


def assert_replays(graph, program, make_args):
    ours, theirs = make_args(), make_args()
    assert_same((graph.run(*ours), ours), (program(*theirs), theirs))


def assert_file_agrees(session, program, make_args):
    args, before = make_args(), make_args()
    outputs = run_file(session, *args)
    results = tree_leaves(program(*args))
    names = (f"{one.name}.new" for one in session.get_inputs())
    after = [outputs.get(name, old) for name, old in zip(names, before, strict=True)]
    got = [*list(outputs.values())[: len(results)], *after]
    torch.testing.assert_close(got, [*results, *args], rtol=1e-4, atol=1e-5, equal_nan=True)
