"""The memory of real tensors: how far each reaches, and which of them overlap."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping

import torch
from torch import Tensor


def is_strided(tensor: Tensor) -> bool:
    """Whether it has one shape and strides, as no sparse or nested tensor has."""
    return tensor.layout is torch.strided and not tensor.is_nested


def extent(tensor: Tensor) -> int:
    """How many elements lie from the tensor's first to its last."""
    return 1 + sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))


def overlaps(a: Tensor, b: Tensor) -> bool:
    """Whether some element of one is also an element of the other."""
    if a.device != b.device or a.is_meta or a.numel() == 0 or b.numel() == 0:
        return False
    if a.data_ptr() >= _end(b) or b.data_ptr() >= _end(a):
        return False
    return any(_overlaps_in({0: a, 1: b}, written={0}))


def may_repeat(tensor: Tensor) -> bool:
    """False only if the tensor shows each element of its memory at most once."""
    if tensor.numel() == 0:
        return False
    reach = 0
    for step, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size > 1 and step <= reach:
            return True
        reach += step * (size - 1)
    return False


def overlapping_groups(tensors: Mapping[int, Tensor], written: Collection[int]) -> list[set[int]]:
    """The keys of the tensors, grouped so that each written one is with all that overlap it.

    Leaves out those that stand alone. The cost follows the tensors' sizes, not their pairs: a model
    in training writes hundreds of its thousands of tensors, and the columns of one all interleave.
    """
    parents: dict[int, int] = {}

    def root(key: int) -> int:
        while parents.setdefault(key, key) != key:
            parents[key] = parents[parents[key]]
            key = parents[key]
        return key

    for cluster in _clusters(tensors) if written else ():
        if len(cluster) > 1 and any(key in written for key in cluster):
            for first, second in _overlaps_in({key: tensors[key] for key in cluster}, written):
                parents[root(first)] = root(second)
    groups: dict[int, set[int]] = {}
    for key in list(parents):
        groups.setdefault(root(key), set()).add(key)
    return list(groups.values())


def _end(tensor: Tensor) -> int:
    return tensor.data_ptr() + extent(tensor) * tensor.element_size()


def _clusters(tensors: Mapping[int, Tensor]) -> list[list[int]]:
    """Keys, split wherever no tensor's range of addresses reaches across."""
    spans = sorted(
        (str(tensor.device), tensor.data_ptr(), _end(tensor), key)
        for key, tensor in tensors.items()
        if tensor.numel() and not tensor.is_meta
    )
    clusters: list[list[int]] = []
    reached = "", 0
    for device, start, end, key in spans:
        if (device, start) >= reached:
            clusters.append([])
        clusters[-1].append(key)
        reached = max(reached, (device, end))
    return clusters


def _overlaps_in(tensors: dict[int, Tensor], written: Collection[int]) -> Iterator[tuple[int, int]]:
    """Enough pairs to join each written tensor with all that overlap it.

    Each written tensor leaves its mark on a map of the memory, after reading what is there.
    """
    start = min(tensor.data_ptr() for tensor in tensors.values())
    offsets = (tensor.data_ptr() - start for tensor in tensors.values())
    unit = math.gcd(*offsets, *(tensor.element_size() for tensor in tensors.values()))
    writers = [key for key in tensors if key in written]
    readers = [key for key in tensors if key not in written]
    size = (max(map(_end, tensors.values())) - start) // unit
    dtype = torch.uint8 if len(writers) < 256 else torch.int32
    marks = torch.zeros(size, dtype=dtype, device="cpu")
    for number, key in enumerate(writers + readers, 1):
        own = laid_over(marks, tensors[key], tensors[key].data_ptr() - start, unit)
        if own.any():
            yield from ((key, writers[mark - 1]) for mark in own.unique().tolist() if mark)
        if key in written:
            own.fill_(number)


def laid_over(units: Tensor, like: Tensor, offset: int, unit: int) -> Tensor:
    """The part of a row of `units`, of `unit` bytes each, that `like` takes from byte `offset`."""
    width = like.element_size() // unit
    strides = [step * width for step in like.stride()]
    return units.as_strided([*like.shape, width], [*strides, 1], offset // unit)


def without_repeats(tensor: Tensor, like: Tensor) -> Tensor:
    """`tensor`, less the axes along which `like` is expanded."""
    return tensor[tuple(slice(0, 1 if step == 0 else None) for step in like.stride())]


def write(target: Tensor, contents: Tensor) -> None:
    """`target.copy_(contents)`, also where `target` is an expanded view."""
    without_repeats(target, target).copy_(without_repeats(contents, target))


def overlay(own: Tensor, written: Tensor, own_place: Tensor, written_place: Tensor) -> Tensor:
    """`own`, with what `own_place` shares with `written_place` taken from `written`."""
    if not overlaps(own_place, written_place):
        return own.clone()
    places = own_place, written_place
    start = min(t.data_ptr() for t in places) // 16 * 16  # keeps every element aligned
    end = max(map(_end, places))
    scratch = own.new_empty((end - start + 15) // 16 * 16, dtype=torch.uint8)
    own_view, written_view = (
        scratch.view(t.dtype).as_strided(
            t.shape, t.stride(), (t.data_ptr() - start) // t.element_size()
        )
        for t in places
    )
    write(own_view, own)
    write(written_view, written)
    return own_view.clone()
