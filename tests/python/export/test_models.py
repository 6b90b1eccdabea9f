"""Real architectures, tiny and with random weights: no warning, and right at other sizes."""

import io
import warnings

import onnxruntime
import pytest
import torch
import truegraph
from operator_check import check, tensor
from torch import nn
from toy_architectures import MODELS, toy_model

import onnx


@pytest.mark.parametrize("kind", MODELS)
def test_architecture(kind):
    _, call, dynamic = MODELS[kind]
    model, file = toy_model(kind), io.BytesIO()
    with warnings.catch_warnings(action="error", category=truegraph.GraphWarning):
        truegraph.export_onnx(model, (), file, kwargs=call(1, 2), dynamic=dynamic)
    onnx.checker.check_model(file.getvalue(), full_check=True)
    session = onnxruntime.InferenceSession(file.getvalue())
    for inputs in (call(3, 4), call(2, 2)):
        (found,) = session.run(["last_hidden_state"], {k: v.numpy() for k, v in inputs.items()})
        with torch.no_grad():
            expected = model(**inputs).last_hidden_state
        torch.testing.assert_close(torch.from_numpy(found), expected, rtol=1e-3, atol=1e-3)


def test_transformer_takes_any_mask_after_a_causal_example():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    model, x = nn.TransformerEncoder(layer, 1).eval(), torch.randn(2, 5, 8)
    graph = truegraph.capture(model, (x, nn.Transformer.generate_square_subsequent_mask(5)))
    mask = torch.randn(5, 5)
    torch.testing.assert_close(graph.run(x, mask), model(x, mask))


def test_loop_over_chunks_fixes_only_their_number():
    def in_halves(x):
        half = (x.size(0) + 1) // 2
        return torch.cat([x[at : at + half].cumsum(0) for at in range(0, x.size(0), half)])

    check(in_halves, tensor("n"), sizes=[{"n": 6}, {"n": 9}, {"n": 2}], guards=True)


def test_integer_range_between_positions_that_are_floats():
    def relative_positions(x):
        positions = torch.arange(x.size(0), dtype=x.dtype)
        return torch.arange(positions[-1], -positions[-1] - 1, -2, dtype=torch.int64)

    check(relative_positions, tensor("n"), fresh_sizes=True)
