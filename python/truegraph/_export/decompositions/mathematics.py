"""Decompositions of statistics, losses, distributions, and functions of complex numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_TRIES = 24  # of rejection sampling; all fail less than once in 10**14 draws
_MOST_EVENTS = 48  # at a Poisson rate below 10, more are rarer still


def _cov(
    x: Tensor, *, correction: int, fweights: Tensor | None = None, aweights: Tensor | None = None
) -> Tensor:
    x = x.reshape(1, -1) if x.ndim < 2 else x
    real_type = torch.result_type(x.real, 1.0)
    weights = x.new_ones(x.size(1), dtype=real_type)
    for factor in (fweights, aweights):
        weights = weights if factor is None else weights * factor
    total = weights.sum()
    lost = correction if aweights is None else correction * (weights * aweights).sum() / total
    centred = x - (x * weights).sum(1, keepdim=True) / total
    return (centred @ (centred * weights).mH / (total - lost).clamp(min=0)).squeeze()


def _linear_cross_entropy(
    x: Tensor,
    matrix: Tensor,
    target: Tensor,
    bias: Tensor | None,
    weight: Tensor | None,
    reduction: str,
    ignored: int,
    smoothing: float,
    *_: Any,
) -> tuple[Tensor, None, None, None]:
    """The other results are gradients, and the other arguments say how to save memory."""
    logits = F.linear(x, matrix, bias)
    loss = F.cross_entropy(
        logits, target, weight, ignore_index=ignored, reduction=reduction, label_smoothing=smoothing
    )
    return loss, None, None, None


def _linear_cross_entropies(*args: Any) -> Tensor:
    x, matrix, target, bias, weight, ignored = args[:6]
    return _linear_cross_entropy(x, matrix, target, bias, weight, "none", ignored, 0.0)[0]


def _first_accepted(tries: Tensor, is_accepted: Tensor) -> Tensor:
    return tries.gather(0, is_accepted.int().argmax(0, keepdim=True))[0]


def _draw(count: int, like: Tensor, sample: Callable[..., Tensor] = torch.rand) -> Tensor:
    return sample(count, *like.shape, dtype=torch.float64, device=like.device)


def _log_gamma_draw(shape: Tensor) -> Tensor:
    """By Marsaglia and Tsang's method for `shape + 1`, scaled down to `shape`."""
    d = shape.double() + 2 / 3
    x = _draw(_TRIES, d, torch.randn)
    v = (1 + x / (9 * d).sqrt()) ** 3
    is_accepted = _draw(_TRIES, d).log() < x * x / 2 + d - d * v + d * v.log()
    return _first_accepted(d * v, is_accepted).log() + _draw(1, d)[0].log() / shape


def _gamma(shape: Tensor, generator: object) -> Tensor:
    return _log_gamma_draw(shape).exp().clamp(min=torch.finfo(shape.dtype).tiny)


def _dirichlet(shape: Tensor, generator: object) -> Tensor:
    limits = torch.finfo(shape.dtype)
    return _log_gamma_draw(shape).softmax(-1).clamp(limits.tiny, 1 - limits.eps / 2)


def _poisson(rate: Tensor, generator: object) -> Tensor:
    """Counts exponential waits at a low rate, and else uses Hormann's transformed rejection."""
    rate = rate.double()
    counted = (-_draw(_MOST_EVENTS, rate).log().cumsum(0) < rate).sum(0)
    b = 0.931 + 2.53 * rate.sqrt()
    a = 0.02483 * b - 0.059
    u = _draw(_TRIES, rate) - 0.5
    margin = 0.5 - u.abs()
    k = ((2 * a / margin + b) * u + rate + 0.43).floor()
    height = _draw(_TRIES, rate) * (1.1239 + 1.1328 / (b - 3.4)) / (a / margin**2 + b)
    is_accepted = (k >= 0) & (height.log() <= k * rate.log() - rate - (k + 1).lgamma())
    return _first_accepted(k, is_accepted).where(rate >= 10, counted)


def _times_i(z: Tensor, sign: int = 1) -> Tensor:
    """Unlike a product, this keeps infinities and the signs of zeros."""
    return torch.complex(-sign * z.imag, sign * z.real)


def _tanh(z: Tensor) -> Tensor:
    """Kahan's form, which does not overflow."""
    t, tangent = z.real.tanh(), z.imag.tan()
    return torch.complex(t, tangent) / torch.complex(torch.ones_like(t), t * tangent)


def _log1p(z: Tensor) -> Tensor:
    x, y = z.real, z.imag
    near_zero = (x * (x + 2) + y * y).log1p() / 2
    return torch.complex(near_zero.where(z.abs() < 0.5, (z + 1).abs().log()), y.atan2(x + 1))


def _expm1(z: Tensor) -> Tensor:
    x, y = z.real, z.imag
    return torch.complex(x.expm1() * y.cos() - 2 * (y / 2).sin().square(), x.exp() * y.sin())


# The operator table computes these for real numbers.
_OF_COMPLEX: dict[str, Callable[..., Tensor]] = {
    "sinh": lambda z: _times_i(_times_i(z).sin(), -1),
    "cosh": lambda z: _times_i(z).cos(),
    "tanh": _tanh,
    "tan": lambda z: _times_i(_tanh(_times_i(z)), -1),
    "sigmoid": lambda z: (1 + (-z).exp()).reciprocal(),
    "rsqrt": lambda z: z.sqrt().reciprocal(),
    "exp2": lambda z: (z * math.log(2)).exp(),
    "expm1": _expm1,
    "log2": lambda z: z.log() / math.log(2),
    "log10": lambda z: z.log() / math.log(10),
    "log1p": _log1p,
}

DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    "cov": _cov,
    "poisson": _poisson,
    "_standard_gamma": _gamma,
    "_sample_dirichlet": _dirichlet,
    "torch_nn._linear_cross_entropy_batch_chunked.default": _linear_cross_entropy,
    "torch_nn._linear_cross_entropy_batch_chunked_no_reduction.default": _linear_cross_entropies,
    **_OF_COMPLEX,
}
