"""Writes whose result depends on the order in which a kernel visits the elements.

PyTorch runs `x[:, 1:] = x[:, :-1]` without complaint, and reads elements that it has just written.
In a graph, an operator reads all its operands before it writes.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .. import _memory, _torch
from .signatures import by_name
from .wrapper import mapped, operands


def _viewed(memory: Tensor, like: Tensor) -> Tensor:
    return memory.as_strided(like.shape, like.stride(), like.storage_offset())


def _is_same_view(a: Tensor, b: Tensor) -> bool:
    return (a.data_ptr(), a.shape, a.stride()) == (b.data_ptr(), b.shape, b.stride())


def _is_entangled(target: Tensor, operands: Iterable[Tensor]) -> bool:
    return _memory.may_repeat(target) or any(
        not _is_same_view(operand, target) and _memory.overlaps(operand, target)
        for operand in operands
    )


def _is_at_risk(operator: _torch.Operator, target: Tensor, operands: list[Tensor]) -> bool:
    is_copy = operator is torch.ops.aten.copy_.default
    is_also_read = sum(_is_same_view(operand, target) for operand in operands) > 1
    if is_also_read and not (is_copy or torch.Tag.pointwise in operator.tags):
        return True
    return _is_entangled(target, operands)


def _has_entangled_item(targets: list[Tensor], arguments: Iterable[Any]) -> bool:
    """`_foreach_add_` and its kin work on one place in their lists at a time."""
    lists = [items for items in arguments if type(items) is list and len(items) == len(targets)]
    return any(
        _is_entangled(target, filter(torch.is_tensor, items))
        for target, *items in zip(targets, *lists, strict=True)
    )


def depends_on_order(operator: _torch.Operator, written: str, args: Any, kwargs: Any) -> bool:
    """Whether this call, about to write its argument `written`, does otherwise than a graph would.

    Both ways are tried on other memory. That holds scattered numbers, since the example's own may
    be all alike, as in a buffer that starts with zeros.
    """
    given = by_name(operator, args, kwargs)
    target = given[written]
    if isinstance(target, list):
        return _has_entangled_item(target, given.values())
    if target.is_meta or target.numel() == 0 or torch.Tag.nondeterministic_seeded in operator.tags:
        return False
    address = _torch.storage_address(target)

    def shares(value: Any) -> bool:
        is_alike = isinstance(value, Tensor) and value.dtype == target.dtype
        return is_alike and _torch.storage_address(value) == address

    sharing = [value for value in operands(given) if shares(value)]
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
