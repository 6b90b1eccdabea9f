"""Values that leave PyTorch, for NumPy or for Python's lists."""

from __future__ import annotations

from copy import deepcopy
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from .. import _locations, _memory, _torch
from .._findings import Kind
from . import messages
from .wrapper import OWN_ATTRIBUTES, pin_sizes, real

if TYPE_CHECKING:
    from .session import Session

aten = torch.ops.aten
_FOLLOWED_ELEMENTS = 64  # a longer `tolist()` is guarded as a whole


def guard_elements(session: Session, tensor: Tensor) -> Tensor:
    """Guards that the tensor is what it is in this run. Returns a copy of that."""
    pin_sizes(tensor)
    copy = session.constant(real(tensor))
    if copy.dtype.is_floating_point or copy.dtype.is_complex:
        session.record(aten.allclose.default, tensor, copy, 0.0, 0.0, True)  # NaN equals NaN
    else:
        session.record(aten.equal.default, tensor, copy)
    return copy


def _escape(session: Session, tensor: Tensor, way: str) -> Tensor:
    session.find(
        Kind.ESCAPED_VALUE,
        way,
        f"A tensor leaves PyTorch through `{way}`, and the graph loses the edge here. It holds "
        "only while that tensor has the example's values; use PyTorch's operators instead.",
    )
    return guard_elements(session, tensor)


def share(session: Session, tensor: Tensor, way: str) -> Tensor:
    """The real tensor, for something that will see its memory from now on."""
    if tensor.is_meta:
        pin_sizes(tensor)
        return real(tensor)
    copy = _escape(session, tensor, way)
    session.before_write(real(tensor), None)
    session.watch(
        real(tensor),
        copy,
        way,
        f"Memory that was handed out through `{way}` changed afterwards, so the graph misses a "
        "write or a read. Hand out a `.clone()`, or use PyTorch's operators.",
    )
    return real(tensor)


def watch_source(session: Session, source: Tensor, copy: Tensor) -> None:
    """After `torch.from_numpy`, the array and the tensor must not see each other's writes."""
    with _torch.Aside():
        if source.is_meta or source.untyped_storage().resizable():
            return
        before = source.clone()
    message = (
        "An array and the tensor made from it share memory, which changed afterwards. "
        "Use `torch.tensor(array)`, which copies."
    )
    for side in (source, real(copy)):
        session.watch(side, before, "from_numpy", message)
    message = (
        "A tensor that shares an array's memory is written to, and the graph misses what the array "
        "gets. Use `torch.tensor(array)`, which copies."
    )
    session.warn_of_writes(copy, "from_numpy", message)


def deep_copy(session: Session, tensor: Tensor, memo: dict[Any, Any]) -> Tensor:
    """In a plain call, the copies of tensors that overlap do so too."""
    copy = tensor.detach().clone()
    attributes = {key: one for key, one in vars(tensor).items() if key not in OWN_ATTRIBUTES}
    memo[id(tensor)] = copy
    vars(copy).update(deepcopy(attributes, memo))
    with _torch.Aside():
        source = real(tensor)
        if not _memory.is_strided(source) or _torch.has_own_dispatch(source):
            return copy
        earlier = memo.setdefault((deep_copy, _torch.storage_address(source)), [])
        twins = [twin for other, twin in earlier if _memory.overlaps(source, other)]
    earlier.append((source, copy))
    message = (
        "Tensors that share memory are copied together, and one copy is written to afterwards. "
        "The graph's copies share none; use `clone()`, and take the views from that."
    )
    for one in [copy, *twins] if twins else ():
        session.warn_of_writes(one, "deepcopy", message)
    return copy


def to_list(session: Session, tensor: Tensor) -> Any:
    with _torch.Aside():
        count, elements = real(tensor).numel(), real(tensor).tolist()
    if count > _FOLLOWED_ELEMENTS or tensor.dtype.is_complex:
        _escape(session, tensor, "tolist")
        return elements

    def follow(part: Tensor) -> Any:
        if not part.shape:
            return session.record(aten.item.default, part)
        return [follow(session.record(aten.select.int, part, 0, at)) for at in range(part.shape[0])]

    return follow(tensor)


def to_text(session: Session, tensor: Tensor, **options: Any) -> str:
    if not messages.is_for_message():
        if tensor.is_meta:
            pin_sizes(tensor)
        else:
            _escape(session, tensor, "str")
    with _torch.Aside():
        return Tensor.__repr__(real(tensor), **options)


def address(session: Session, tensor: Tensor) -> int:
    if session.staging:
        session.staging.on_identity(tensor, _locations.caller())
    session.find(
        Kind.ESCAPED_VALUE,
        "data_ptr",
        "A tensor's address is taken here. The graph has nothing that is read or written "
        "through it.",
    )
    with _torch.Aside():
        return real(tensor).data_ptr()
