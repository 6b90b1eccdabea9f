"""Questions about real tensors' memory: what overlaps, what was written, what never was."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from . import _core, _torch


def _extent(tensor: Tensor) -> int:
    """How many elements lie from the tensor's first to its last."""
    return 1 + sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))


def overlaps(a: Tensor, b: Tensor) -> bool:
    """Whether some element of one is also an element of the other."""
    if a.device != b.device or a.is_meta or a.numel() == 0 or b.numel() == 0:
        return False
    start = min(a.data_ptr(), b.data_ptr())
    spans = [(t.data_ptr() - start, _extent(t) * t.element_size()) for t in (a, b)]
    if any(first >= other + size for (first, _), (other, size) in (spans, spans[::-1])):
        return False
    marks = torch.zeros(max(map(sum, spans)), dtype=torch.bool, device="cpu")

    def bytes_of(tensor: Tensor) -> Tensor:
        width = tensor.element_size()
        strides = [step * width for step in tensor.stride()]
        return marks.as_strided([*tensor.shape, width], [*strides, 1], tensor.data_ptr() - start)

    bytes_of(a).fill_(True)
    return bool(bytes_of(b).any())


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


def overlapping_pairs(
    tensors: Mapping[int, Tensor], written: Collection[int]
) -> Iterator[tuple[int, int]]:
    """Each written tensor's key with that of each other which overlaps it.

    One sweep by address, since a model in training writes hundreds of its thousands of tensors.
    """
    spans = sorted(
        (t.data_ptr(), t.data_ptr() + _extent(t) * t.element_size(), key)
        for key, t in (tensors.items() if written else ())
        if t.numel() and not t.is_meta
    )
    reaching: list[tuple[int, int]] = []
    for start, end, key in spans:
        reaching = [(stop, other) for stop, other in reaching if stop > start]
        for _, other in reaching:
            if (key in written or other in written) and overlaps(tensors[key], tensors[other]):
                yield (key, other) if key in written else (other, key)
        reaching.append((end, key))


def _without_repeats(tensor: Tensor, like: Tensor) -> Tensor:
    """`tensor`, less the axes along which `like` is expanded."""
    return tensor[tuple(slice(0, 1 if step == 0 else None) for step in like.stride())]


def write(target: Tensor, contents: Tensor) -> None:
    """`target.copy_(contents)`, also where `target` is an expanded view."""
    _without_repeats(target, target).copy_(_without_repeats(contents, target))


def overlay(own: Tensor, written: Tensor, own_place: Tensor, written_place: Tensor) -> Tensor:
    """`own`, with what `own_place` shares with `written_place` taken from `written`."""
    if not overlaps(own_place, written_place):
        return own.clone()
    places = own_place, written_place
    start = min(t.data_ptr() for t in places) // 16 * 16  # keeps every element aligned
    end = max(t.data_ptr() + _extent(t) * t.element_size() for t in places)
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


class Journal:
    """Copies of memory from before it was written."""

    def __init__(self, tensors: Iterable[Tensor] = ()) -> None:
        self._copies: dict[int, tuple[torch.UntypedStorage, torch.UntypedStorage]] = {}
        for tensor in tensors:
            self.save(tensor)

    def save(self, tensor: Tensor) -> None:
        with _torch.Aside():
            address = _torch.storage_address(tensor)
            if address not in self._copies and not tensor.is_meta:
                storage = tensor.untyped_storage()
                self._copies[address] = storage, storage.clone()

    def apart(self, tensor: Tensor) -> Tensor:
        """A tensor with these elements that `restore` leaves alone."""
        is_saved = tensor.layout is torch.strided and _torch.storage_address(tensor) in self._copies
        return tensor.detach().clone() if is_saved else tensor.detach()

    def restore(self) -> None:
        while self._copies:
            storage, copy = next(reversed(self._copies.values()))
            if storage.nbytes() != copy.nbytes():
                storage.resize_(copy.nbytes())
            if not _same_bytes(storage, copy):  # it may be mapped read-only
                storage.copy_(copy)
            self._copies.popitem()


def _same_bytes(a: torch.UntypedStorage, b: torch.UntypedStorage) -> bool:
    views = (torch.empty(0, dtype=torch.uint8, device=s.device).set_(s) for s in (a, b))
    return torch.equal(*views)


class WriteMask:
    """Knows which elements of an uninitialised tensor's memory have been written since."""

    def __init__(self, tensor: Tensor) -> None:
        self._width = tensor.element_size()
        self._missing = 0 if tensor.is_meta else tensor.numel()
        size = _extent(tensor) if self._missing else 0
        self._written = torch.zeros(size, dtype=torch.bool, device=tensor.device)
        if self._missing:
            # As the graph will have it.
            tensor.untyped_storage().fill_(0)  # type: ignore[attr-defined]

    def _marks(self, view: Tensor) -> Tensor:
        if view.element_size() != self._width:
            return self._written
        return self._written.as_strided(view.shape, view.stride(), view.storage_offset())

    def read(self, view: Tensor) -> bool:
        """Whether the view has elements that nothing has written."""
        return self._missing > 0 and view.numel() > 0 and not self._marks(view).all()

    def write(
        self, view: Tensor, operator: _torch.Operator, args: Any, kwargs: dict[str, Any] | None
    ) -> bool:
        """Notes a write. Returns whether it also read elements that nothing had written."""
        if not self.read(view):
            return False
        marks = self._marks(view)
        schema = _torch.schema(operator)
        traits = _core.operator_traits(str(schema))
        required = [a for a in schema.arguments if not (a.kwarg_only or a.has_default_value())]
        source = len(required) - 1 if traits["fills_part"] else None
        combines = "reduce" in (kwargs or {}) or (source == 2 and len(args) > 3 and args[3] is True)
        before = int(marks.count_nonzero())
        if source and not combines and marks.shape == view.shape:
            given = args[source]
            ones = torch.ones_like(given, dtype=torch.bool) if isinstance(given, Tensor) else True
            operator(marks, *args[1:source], ones, *args[source + 1 :], **(kwargs or {}))
            reads = False
        else:
            marks.fill_(True)
            reads = not traits["fills"] and schema.name.endswith("_")
        # Overlapping views count an element twice, so the count only says when to look.
        self._missing -= int(marks.count_nonzero()) - before
        if self._missing <= 0:
            self._missing = self._written.numel() - int(self._written.count_nonzero())
        if self._missing == 0:
            self._written = self._written.new_empty(0)
        return reads
