"""A check that the model makes itself stays a guard, but is nothing to warn of.

PYTEST_DONT_REWRITE, so that `assert` below is Python's own.
"""

import io
import warnings

import onnxruntime
import pytest
import torch
import truegraph
from torch import nn
from torch.nn.utils import rnn


def raises(x):
    if x.size(0) > 4:
        raise ValueError(f"{x.size(0)} is too long")
    return x + 1


def asserts(x):
    assert x.ndim == 1 and x.size(0) < 5, "too long"
    return x + 1


def takes_a_truth_value(x):
    if x.size(0) // 5:
        raise ValueError
    return x + 1


def checks_values(x):
    if not (x.sum() < 5).all():
        raise ValueError
    return x + 1


def checks_a_tensor(x):
    torch._check_tensor_all(x.cumsum(0) < 5)
    return x + 1


def branches(x):
    if x.size(0) > 4:
        return x
    return x + 1


def raises_only_sometimes(x):
    if x.size(0) > 4:
        if x.sum() < 0:
            raise ValueError
        return x
    return x + 1


def export(program, file):
    return truegraph.export_onnx(
        program, torch.ones(3), file, dynamic={"x": {0: "n"}}, control_flow=False
    )


@pytest.mark.parametrize(
    "program", [raises, asserts, takes_a_truth_value, checks_values, checks_a_tensor]
)
def test_assertion_is_silent_and_still_checked(program):
    file = io.BytesIO()
    with warnings.catch_warnings(action="error"):
        graph = export(program, file)
    assert " assertion" in str(graph)
    with pytest.raises(truegraph.GuardError):
        graph.run(torch.ones(5))
    with pytest.raises(Exception, match="truegraph_guard"):
        onnxruntime.InferenceSession(file.getvalue()).run(None, {"x": torch.ones(5).numpy()})


@pytest.mark.parametrize("program", [branches, raises_only_sometimes])
def test_branch_is_warned_of(program):
    with pytest.warns(truegraph.GraphWarning, match="n <= 4"):
        export(program, io.BytesIO())


def test_checks_inside_pytorch_are_silent():
    lstm, norm = nn.LSTM(3, 3), nn.InstanceNorm1d(2)

    def program(x, lengths):
        return lstm(rnn.pack_padded_sequence(norm(x), lengths))[0].data

    example = torch.randn(4, 2, 3), torch.tensor([4, 2])
    with warnings.catch_warnings(action="error"):
        graph = truegraph.export_onnx(program, example, io.BytesIO(), dynamic={"x": {0: "t"}})
    assert graph.guards
