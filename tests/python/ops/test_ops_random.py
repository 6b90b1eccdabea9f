"""Random operators stay random in the file, with PyTorch's distribution."""

import io

import onnxruntime
import pytest
import torch
import torch.nn.functional as F
import truegraph
from operator_check import check, tensor

import onnx

SAMPLES = 20_000

DRAWS = {
    "rand": lambda x: torch.rand(x.shape),
    "rand_half": lambda x: torch.rand_like(x, dtype=torch.float16),
    "randn": lambda x: torch.randn(x.size(0), dtype=torch.float64),
    "randn_like": torch.randn_like,
    "two_draws": lambda x: torch.randn_like(x) - torch.randn_like(x),
    "randint": lambda x: torch.randint(-3, 4, x.shape),
    "randint_like": lambda x: torch.randint_like(x, 5),
    "randperm": lambda x: torch.randperm(x.size(0)).diff(prepend=x[:1].long()),
    "random": lambda x: x.long().random_(2, 5),
    "uniform": lambda x: x.clone().uniform_(-2, 5),
    "normal": lambda x: x.clone().normal_(3, 2),
    "normal_around": lambda x: torch.normal(x, x + 1),
    "log_normal": lambda x: x.clone().log_normal_(1, 0.5),
    "exponential": lambda x: x.clone().exponential_(3),
    "cauchy": lambda x: x.clone().cauchy_(1, 2),
    "geometric": lambda x: x.clone().geometric_(0.3),
    "poisson": lambda x: torch.poisson(x * 3),
    "poisson_high": lambda x: torch.poisson(x * 12),
    "gamma": lambda x: torch.distributions.Gamma(x * 0.4, x, validate_args=False).sample(),
    "dirichlet": lambda x: torch._sample_dirichlet(torch.stack([x, x * 2, x * 5], 1))[:, 1],
    "bernoulli": lambda x: torch.bernoulli(x / 2),
    "bernoulli_in_place": lambda x: x.clone().bernoulli_(0.2),
    "multinomial": lambda x: torch.multinomial(torch.stack([x * 0, x, x * 3], 1), 1),
    "without_replacement": lambda x: torch.multinomial(torch.stack([x, x, x * 6], 1), 2)[:, 1],
    "with_replacement": lambda x: torch.multinomial(x[:1] * torch.arange(4), x.size(0), True),
    "dropout": lambda x: F.dropout(x, 0.3),
    "native_dropout": lambda x: torch.native_dropout(x, 0.3, True)[1],
    "alpha_dropout": lambda x: F.alpha_dropout(x, 0.3, True),
    "channel_dropout": lambda x: F.dropout1d(x[None, :, None].expand(1, -1, 3), 0.3).sum(2),
    "rrelu": lambda x: F.rrelu(-x, training=True),
}


def largest_gap(a, b):
    """The Kolmogorov-Smirnov distance of two samples, whose last digits do not count."""
    a, b = (x.double().flatten().round(decimals=4).sort().values for x in (a, b))
    points = torch.cat([a, b])
    below_a, below_b = (torch.searchsorted(x, points, right=True) / len(x) for x in (a, b))
    return (below_a - below_b).abs().max()


@pytest.mark.filterwarnings("ignore:training-mode")
@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS.keys())
def test_distribution(draw):
    file = io.BytesIO()
    truegraph.export_onnx(lambda x: draw(x), torch.ones(5), file, dynamic={"x": {0: "n"}})
    onnx.checker.check_model(onnx.load_from_string(file.getvalue()), full_check=True)
    onnxruntime.set_seed(0)
    torch.manual_seed(0)
    session = onnxruntime.InferenceSession(file.getvalue())
    x = torch.ones(SAMPLES)
    first, second = (torch.from_numpy(session.run(None, {"x": x.numpy()})[0]) for _ in range(2))
    expected = draw(x)
    assert (first.shape, first.dtype) == (expected.shape, expected.dtype)
    assert not torch.equal(first, second)
    assert largest_gap(first, expected) < 0.025  # chance exceeds this once in 100,000 times


@pytest.mark.parametrize("dropout", [F.dropout, F.dropout1d, F.alpha_dropout])
def test_dropout_that_is_off_leaves_no_node(dropout):
    check(
        lambda x: dropout(dropout(x, 0.5, training=False), 0.0, training=True).relu(),
        tensor("n", 2, 3),
        nodes=["Relu"],
    )
