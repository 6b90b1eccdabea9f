"""Measures tensors for `values=True`. src/python/record/measure.c decides which."""

from __future__ import annotations

import math
from typing import NamedTuple

from torch import Tensor

from .. import _memory, _torch
from .._record.wrapper import real

_CHUNK = 1 << 22  # elements; it bounds the memory for conversions
_WELL_CONDITIONED = 1e-2  # the least variance, over the mean square, that sums still give well
_SMALLEST_SQUARE = 1e-30  # below it, squares underflow in float32
_RESULTS_PER_NODE = 1 << 20


class Statistics(NamedTuple):
    """The first fields of `tg_statistics`."""

    size: int = 0
    zeros: int = 0
    nans: int = 0
    positive_infinities: int = 0
    negative_infinities: int = 0
    minimum: float = 0
    maximum: float = 0
    mean: float = 0
    deviation: float = 0

    @property
    def finite(self) -> int:
        return self.size - self.nans - self.positive_infinities - self.negative_infinities


def _elements(tensor: Tensor) -> Tensor:
    """Those that it has in memory, along one axis. It copies only a tensor with gaps."""
    if not tensor.is_contiguous():
        strides = tensor.stride()
        tensor = _memory.without_repeats(tensor, tensor)
        tensor = tensor.permute(sorted(range(tensor.ndim), key=strides.__getitem__, reverse=True))
    return tensor.reshape(-1)


def _as_floats(elements: Tensor) -> Tensor:
    if elements.is_complex():
        elements = elements.abs()
    return elements.double() if elements.element_size() == 8 else elements.float()


def _mean_and_deviation(finite: Tensor, largest: float) -> tuple[float, float]:
    mean = finite.sum().item() / len(finite)
    mean_square = finite.dot(finite).item() / len(finite)
    variance = mean_square - mean * mean
    if _SMALLEST_SQUARE < mean_square < math.inf and variance > _WELL_CONDITIONED * mean_square:
        return mean, math.sqrt(variance)
    scaled = finite / largest
    mean = scaled.mean().item()
    return mean * largest, scaled.sub_(mean).square_().mean().sqrt().item() * largest


def _of_chunk(elements: Tensor) -> Statistics:
    size = elements.numel()
    low, high = (bound.item() for bound in elements.aminmax())
    if not (math.isfinite(low) and math.isfinite(high)):
        finite = elements[elements.isfinite()]
        return (_of_chunk(finite) if len(finite) else Statistics())._replace(
            size=size,
            nans=int(elements.isnan().count_nonzero()),
            positive_infinities=int(elements.isposinf().count_nonzero()),
            negative_infinities=int(elements.isneginf().count_nonzero()),
        )
    if low == high:
        return Statistics(size, size if low == 0 else 0, minimum=low, maximum=high, mean=low)
    # Counting bools is many times as fast as counting floats.
    zeros = size - int(elements.bool().count_nonzero()) if low <= 0 <= high else 0
    mean, deviation = _mean_and_deviation(elements, max(-low, high))
    return Statistics(size, zeros, minimum=low, maximum=high, mean=mean, deviation=deviation)


def _joined(parts: list[Statistics], repeats: int) -> Statistics:
    counts = Statistics(
        size=repeats * sum(part.size for part in parts),
        zeros=repeats * sum(part.zeros for part in parts),
        nans=repeats * sum(part.nans for part in parts),
        positive_infinities=repeats * sum(part.positive_infinities for part in parts),
        negative_infinities=repeats * sum(part.negative_infinities for part in parts),
    )
    shares = [(repeats * part.finite / counts.finite, part) for part in parts if part.finite]
    if not shares:
        return counts
    mean = sum(share * part.mean for share, part in shares)
    spreads = [math.sqrt(share) * math.hypot(p.deviation, p.mean - mean) for share, p in shares]
    return counts._replace(
        minimum=min(part.minimum for _, part in shares),
        maximum=max(part.maximum for _, part in shares),
        mean=mean,
        deviation=math.hypot(*spreads),
    )


def statistics_of(tensor: Tensor) -> Statistics | None:
    """None for a tensor that has no values, as on `meta`."""
    with _torch.Aside():
        if tensor.is_meta:
            return None
        if tensor.numel() == 0:
            return Statistics()
        elements = _elements(tensor.detach())
        if len(elements) == tensor.numel() <= _CHUNK:
            return _of_chunk(_as_floats(elements))
        parts = [_of_chunk(_as_floats(chunk)) for chunk in elements.split(_CHUNK)]
        return _joined(parts, repeats=tensor.numel() // len(elements))


def norm(gradient: Tensor) -> float | None:
    """It is 0 only if all elements are, however small they may be."""
    found = statistics_of(real(_torch.local_part(gradient)))
    if found is None:
        return None
    if found.finite < found.size:
        return math.nan if found.nans else math.inf
    euclidean = math.sqrt(found.size) * math.hypot(found.mean, found.deviation)
    return max(euclidean, -found.minimum, found.maximum)


def edge(node_number: int, result: int) -> int:
    """Names the gradient of one result of the operator that made an autograd node."""
    return node_number * _RESULTS_PER_NODE + result


def edge_of(tensor: Tensor) -> int | None:
    """The edge along which this tensor's gradient will come, if it is not a leaf."""
    with _torch.without_function_modes():
        node = tensor.grad_fn
        return None if node is None else edge(_torch.grad_fn_number(node), tensor.output_nr)
