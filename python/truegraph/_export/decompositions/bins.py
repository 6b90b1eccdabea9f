"""Decompositions of operators that sort elements into bins, for which PyTorch has none."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

# The name that `scatter_reduce` has for each reduction, and its neutral element.
_REDUCTIONS = {
    "sum": ("sum", 0.0),
    "mean": ("sum", 0.0),
    "prod": ("prod", 1.0),
    "max": ("amax", -math.inf),
    "min": ("amin", math.inf),
}


def _segment_reduce(
    data: Tensor,
    reduce: str,
    *,
    lengths: Tensor | None = None,
    offsets: Any = None,
    axis: int = 0,
    initial: float | None = None,
    **_: Any,
) -> Tensor:
    """What lies before the first segment or after the last goes to a spare bin on that side."""
    axis %= data.ndim
    if lengths is not None:
        offsets = F.pad(lengths.cumsum(-1), (1, 0))
    spread = (..., *[None] * (data.ndim - axis - 1))
    places = torch.arange(data.size(axis), device=data.device).expand(data.shape[: axis + 1])
    bins = torch.searchsorted(offsets, places, right=True)[spread].expand_as(data)
    how, neutral = _REDUCTIONS[{"amax": "max", "amin": "min"}.get(reduce, reduce)]
    sizes = [*data.shape[:axis], offsets.size(-1) + 1, *data.shape[axis + 1 :]]
    start = data.new_full(sizes, neutral if initial is None else initial)
    result = start.scatter_reduce(axis, bins, data, how).narrow(axis, 1, offsets.size(-1) - 1)
    if reduce != "mean":
        return result
    counts = offsets.diff()[spread]
    return result / (counts if initial is None else counts.clamp(min=1))


def _edges(x: Tensor, count: int, bounds: Sequence[float] | None) -> Tensor:
    if bounds is not None:
        low, high = (x.new_full((), bound) for bound in bounds)
    elif x.numel() == 0:
        low, high = x.new_zeros(()), x.new_ones(())
    else:
        low, high = x.min(), x.max()
    margin = (low == high).to(x.dtype) / 2
    return torch.linspace(low - margin, high + margin, count + 1, dtype=x.dtype, device=x.device)


def _edges_by_axis(
    points: Tensor, bins: list[int], *, range: Sequence[float] | None = None, **_: Any
) -> list[Tensor]:
    return [
        _edges(points[..., axis], count, range[2 * axis : 2 * axis + 2] if range else None)
        for axis, count in enumerate(bins)
    ]


def _count_points(
    points: Tensor, bins: list[Tensor], *, weight: Tensor | None = None, density: bool = False
) -> Tensor:
    """Each bin includes its lower edge, and the last one its upper edge too."""
    sizes = [edges.size(0) - 1 for edges in bins]
    place = points.new_zeros(points.shape[:-1], dtype=torch.int64)
    weight = points.new_ones(points.shape[:-1]) if weight is None else weight
    for axis, (edges, size) in enumerate(zip(bins, sizes, strict=True)):
        x = points[..., axis]
        place = place * size + torch.bucketize(x, edges[1:-1], right=True)
        weight = torch.where((x >= edges[0]) & (x <= edges[-1]), weight, 0)
    counts = points.new_zeros(math.prod(sizes)).scatter_add(0, place.flatten(), weight.flatten())
    if not density:
        return counts.view(sizes)
    volumes = functools.reduce(lambda a, b: a[..., None] * b, [edges.diff() for edges in bins])
    return counts.view(sizes) / counts.sum() / volumes


def _count_points_evenly(
    points: Tensor, bins: list[int], *, range: Sequence[float] | None = None, **options: Any
) -> Tensor:
    return _count_points(points, _edges_by_axis(points, bins, range=range), **options)


def _histogram(
    x: Tensor, bins: Tensor | int, *, range: Sequence[float] | None = None, **options: Any
) -> tuple[Tensor, Tensor]:
    edges = bins.clone() if isinstance(bins, Tensor) else _edges(x, bins, range)
    return _count_points(x[..., None], [edges], **options), edges


DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    "segment_reduce": _segment_reduce,
    "histogram": _histogram,
    "_histogramdd_bin_edges": _edges_by_axis,
    "_histogramdd_from_bin_tensors": _count_points,
    "_histogramdd_from_bin_cts": _count_points_evenly,
}
