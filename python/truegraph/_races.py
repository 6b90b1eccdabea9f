"""Writes whose result depends on the order in which a kernel visits the elements.

PyTorch runs `x[:, 1:] = x[:, :-1]` without complaint, and reads elements that it has just written.
In a graph, an operator reads all its operands before it writes.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch import Tensor

from . import _memory, _torch
from ._wrapper import mapped


def _viewed(memory: Tensor, like: Tensor) -> Tensor:
    return memory.as_strided(like.shape, like.stride(), like.storage_offset())


def _may_repeat(tensor: Tensor) -> bool:
    """False only if the tensor shows each element of its memory at most once."""
    reach = 0
    for step, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size > 1 and step <= reach:
            return True
        reach += step * (size - 1)
    return False


def _is_same_view(a: Tensor, b: Tensor) -> bool:
    return (a.data_ptr(), a.shape, a.stride()) == (b.data_ptr(), b.shape, b.stride())


def _is_at_risk(operator: _torch.Operator, target: Tensor, tensors: list[Tensor]) -> bool:
    is_elementwise = (
        operator is torch.ops.aten.copy_.default or torch.Tag.pointwise in operator.tags
    )
    same = sum(_is_same_view(tensor, target) for tensor in tensors)
    return (
        _may_repeat(target)
        or (same > 1 and not is_elementwise)
        or any(not _is_same_view(t, target) and _memory.overlaps(t, target) for t in tensors)
    )


def depends_on_order(operator: _torch.Operator, written: str, args: Any, kwargs: Any) -> bool:
    """Whether this call, about to write its argument `written`, does otherwise than a graph would.

    Both ways are tried on other memory. That holds scattered numbers, since the example's own may
    be all alike, as in a buffer that starts with zeros.
    """
    names = (argument.name for argument in _torch.schema(operator).arguments)
    given = dict(zip(names, args, strict=False)) | (kwargs or {})
    target = given[written]
    if target.is_meta or target.numel() == 0 or torch.Tag.nondeterministic_seeded in operator.tags:
        return False
    address = _torch.storage_address(target)

    def shares(value: Any) -> bool:
        is_alike = isinstance(value, Tensor) and value.dtype == target.dtype
        return is_alike and _torch.storage_address(value) == address

    sharing: list[Tensor] = []
    mapped(lambda value: shares(value) and sharing.append(value), given)
    if not _is_at_risk(operator, target, sharing):
        return False

    count = target.untyped_storage().nbytes() // target.element_size()
    limit = 2 if target.dtype is torch.bool else 100
    generator = torch.Generator().manual_seed(0)
    before = torch.randint(limit, (count,), generator=generator, device="cpu").to(target)
    in_place = before.clone()

    def operand(value: Any, is_apart: bool) -> Any:
        if not shares(value):
            return value.clone() if isinstance(value, Tensor) else value  # it may be written too
        return _viewed(before, value).clone() if is_apart else _viewed(in_place, value)

    apart = mapped(partial(operand, is_apart=True), given)
    try:
        operator(**mapped(partial(operand, is_apart=False), given))
        operator(**apart)
    except (RuntimeError, IndexError):  # the real call will say so, unless they were indices
        return False
    places = _viewed(torch.arange(count, device=target.device), target)
    scattered = before.index_put((places.flatten(),), apart[written].flatten())
    return not torch.allclose(in_place, scattered, equal_nan=True)
