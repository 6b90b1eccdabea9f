"""Lists whose length differs from path to path, as tensors."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Iterable, Iterator, MutableSequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.utils._pytree import register_pytree_node

from .._record.numbers import Int, maximum, pinned
from .in_place import may_be_replaced
from .sites import Conflict, Site
from .stager import Stager
from .values import NUMBER_KINDS, Marker, is_tensor

_DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float64}


@dataclass(eq=False, repr=False, frozen=True)
class ItemType:
    """What all the items of a list have in common."""

    kind: type  # Tensor; or a kind of number, which with `sizes` is in nested lists
    dtype: torch.dtype
    device: torch.device
    sizes: tuple[Any, ...]  # None for an axis whose size varies
    width: int = 0  # if not 0, an item is a tuple of that many such parts

    @staticmethod
    def of(item: Any, stager: Stager) -> ItemType:
        if type(item) is tuple and (parts := common_type(item, stager)) and not parts.width:
            return replace(parts, width=len(item))
        if is_tensor(item):
            return ItemType(Tensor, item.dtype, item.device, tuple(item.shape))
        if type(item) not in NUMBER_KINDS:
            raise Conflict(f"a list of varying length that holds a {type(item).__name__}")
        kind = NUMBER_KINDS[type(item)]
        return ItemType(kind, _DTYPES[kind], torch.device("cpu"), ())

    def _form(self) -> tuple[object, ...]:
        return self.kind, self.dtype, self.device, len(self.sizes), self.width

    def joined(self, other: ItemType | None, stager: Stager) -> ItemType:
        """Itself, if it holds for the other's items too and means the same here."""
        other = other or self
        if self._form() != other._form():
            raise Conflict("a list of varying length whose items differ in type or rank")
        sizes = tuple(
            a if a is not None and b is not None and stager.are_known_equal(a, b) else None
            for a, b in zip(self.sizes, other.sizes, strict=True)
        )
        return self if all(map(operator.is_, sizes, self.sizes)) else replace(self, sizes=sizes)


def common_type(items: Iterable[object], stager: Stager) -> ItemType | None:
    """Raises Conflict if no stand-in can hold them all."""
    found = None
    for item in items:
        found = ItemType.of(item, stager).joined(found, stager)
    return found


class ListStandIn:
    """Takes a list's place. It answers as the list would, or abandons the staging.

    The items' elements lie end to end in one tensor, and their sizes in another.
    """

    IS_STATE = True
    __class__ = list  # type: ignore[assignment]
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, stager: Stager, site: Site, items: Iterable[object] = ()) -> None:
        self._stager, self._site = stager, site
        self._count: Any = 0
        self._type: ItemType | None = None
        self._elements: Any = Marker.NO_ROWS
        self._sizes: Any = Marker.NO_ROWS
        self.extend(items)

    @staticmethod
    def of_rows(stager: Stager, site: Site, tensor: Tensor, kind: type) -> ListStandIn:
        made = ListStandIn(stager, site)
        made._set_rows(tensor, kind)
        return made

    def _set_rows(self, tensor: Tensor, kind: type, held: Any = None) -> None:
        """For items that are tensors: `held` has the elements that the rows come from."""
        self._count, *sizes = tensor.shape
        self._type = ItemType(kind, tensor.dtype, tensor.device, tuple(sizes))
        with self._stager.synthesizing():
            self._elements = _flat(tensor).clone()
            self._sizes = torch.tensor(sizes, dtype=torch.int64).repeat(self._count)
        if kind is Tensor:
            self._stager.recorder.hold_items(self._site.number, self._elements, held)

    def abandon(self, what: str) -> NoReturn:
        self._stager.abandon(self._site, f"a list's length depends on it, and {what}")

    def length(self) -> Any:
        return self._count

    def version(self) -> object:
        """An object that is replaced whenever the list changes."""
        return self._elements

    def append(self, item: Any) -> None:
        try:
            self._type = ItemType.of(item, self._stager).joined(self._type, self._stager)
        except Conflict as conflict:
            self._stager.abandon(self._site, f"it makes {conflict}")
        with self._stager.synthesizing():
            for part in item if self._type.width else (item,):
                sizes = list(part.shape) if is_tensor(part) else []
                if is_tensor(part):
                    self._stager.note_source(part, self._site)
                self._add(_elements_of(part), torch.tensor(sizes, dtype=torch.int64))
        self._count = self._count + 1

    def _add(self, elements: Tensor, sizes: Tensor) -> None:
        assert self._type is not None
        is_first = self._elements is Marker.NO_ROWS
        parts = [elements] if is_first else [self._elements, elements]
        self._elements = elements.clone() if is_first else torch.cat(parts)
        self._sizes = sizes if is_first else torch.cat([self._sizes, sizes])
        if self._type.kind is Tensor:
            self._stager.recorder.hold_items(self._site.number, self._elements, *parts)

    def extend(self, items: Iterable[object]) -> None:
        if type(items) is not ListStandIn:
            for item in items:
                self.append(item)
        elif items._type is not None:
            try:
                self._type = items._type.joined(self._type, self._stager)
            except Conflict as conflict:
                self._stager.abandon(self._site, f"it makes {conflict}")
            with self._stager.synthesizing():
                self._add(items._elements, items._sizes)
            self._count = self._count + items._count

    def copy(self) -> ListStandIn:
        return ListStandIn(self._stager, self._site, self)

    def __iadd__(self, items: Any) -> ListStandIn:
        self.extend(items)
        return self

    def __add__(self, other: Any) -> Any:
        return self.copy().__iadd__(other) if isinstance(other, list) else NotImplemented

    def __radd__(self, other: Any) -> Any:
        """A list that `+=` must change under its other names takes plain items, with a guard."""
        references = sys.getrefcount(other)
        for snapshot in self._stager.snapshots:
            references -= snapshot.references_to(other)
        if not isinstance(other, list) or not may_be_replaced(references, sys._getframe(1)):
            return NotImplemented
        return ListStandIn(self._stager, self._site, other).__iadd__(self)

    def _rows(self) -> Tensor:
        """The items along a new first axis, as a view."""
        assert self._type is not None
        if self._type.width:
            self.abandon("its tuples are sliced, reversed or joined")
        return self._rows_of_parts()

    def _part_count(self) -> Any:
        assert self._type is not None
        return self._count * (self._type.width or 1)

    def _rows_of_parts(self) -> Tensor:
        assert self._type is not None
        if any(size is None for size in self._type.sizes):
            self.abandon("its items differ in size")
        self._stager.check_copied()
        return self._elements.view(self._part_count(), *self._type.sizes)

    def reverse(self) -> None:
        if self._type is not None:
            self._set_rows(self._rows().flip(0), self._type.kind, self._elements)

    def __getitem__(self, index: Any) -> Any:
        if type(index) is slice:
            return self._sliced(index)
        index = as_index(index)
        if self._type is None:
            return [][0]
        check_index(self._stager, index, self._count, list)
        return self.item_at(index)

    def _sliced(self, part: slice) -> ListStandIn:
        made = self.copy()
        if self._type is not None:
            if part.step is not None and pinned(part.step) < 0:
                if part != slice(None, None, -1):
                    self.abandon("it is sliced backwards")
                made.reverse()
            else:
                made._set_rows(self._rows()[part], self._type.kind, self._elements)
        return made

    def item_at(self, index: Any) -> Any:
        """The index is in range."""
        assert self._type is not None
        if width := self._type.width:
            parts = [self._part_at(index * width + at) for at in range(width)]
        else:
            parts = [self._part_at(index)]
        item = tuple(parts) if width else parts[0]
        for one in (item, *parts):
            self._stager.note_item(one, self._site)
        return item

    def _part_at(self, index: Any) -> Any:
        assert self._type is not None
        if any(size is None for size in self._type.sizes):
            return self._ragged_part(index % self._part_count())
        row = self._rows_of_parts()[index]
        if self._type.kind is Tensor:
            return row
        if not row.ndim:
            return self._stager.truth(row) if self._type.kind is bool else row.tolist()
        made = row.tolist()
        self._stager.note_copied(made, self._site)
        return made

    def _size_table(self) -> Tensor:
        assert self._type is not None
        return self._sizes.view(self._part_count(), len(self._type.sizes))

    def _ragged_part(self, index: Any) -> Tensor:
        assert self._type is not None
        table = self._size_table()
        sizes = [
            size_in(table[index, axis]) if size is None else size
            for axis, size in enumerate(self._type.sizes)
        ]
        start = size_in(table[:index].prod(1).sum())
        return self._elements.narrow(0, start, math.prod(sizes)).view(sizes)

    def _tensor_type(self, function: str) -> ItemType:
        has_items = self._stager.asserted(self._stager.compare(operator.gt, self._count, 0))
        if self._type is None or not has_items:
            raise RuntimeError(f"{function} expects a non-empty list of tensors")
        if self._type.kind is not Tensor or self._type.width:
            raise TypeError(f"{function} expects a list of tensors")
        return self._type

    def _common_sizes(self, but: int | None = None) -> list[Any]:
        """For a function that raises unless the items agree in them. There is an item."""
        assert self._type is not None
        sizes = list(self._type.sizes)
        for axis in [at for at, size in enumerate(sizes) if size is None and at != but]:
            column = self._size_table()[:, axis]
            if not self._stager.asserted(self._stager.truth((column == column[0]).all())):
                raise RuntimeError(f"the tensors must have one size on axis {axis}")
            sizes[axis] = size_in(column[0])
        return sizes

    def stacked(self, dim: int = 0) -> Tensor:
        self._tensor_type("stack")
        rows = self._elements.view(self._count, *self._common_sizes())
        return rows.movedim(0, dim).clone(memory_format=torch.contiguous_format)

    def concatenated(self, dim: int = 0) -> Tensor:
        sizes = self._tensor_type("cat").sizes
        dim = range(len(sizes))[dim]
        if sizes[dim] is not None:
            return self.stacked(dim).flatten(dim, dim + 1)
        common = self._common_sizes(but=dim)
        before, after = common[:dim], common[dim + 1 :]
        lengths = self._size_table()[:, dim]
        total, outer = size_in(lengths.sum()), math.prod(before)
        if dim == 0:
            return self._elements.view(total, *after).clone()
        # Each item is `outer` runs of its length. The result has the first run of each, and so on.
        starts = lengths.cumsum(0) - lengths
        owners = torch.arange(self._count).repeat_interleave(lengths, output_size=total)
        firsts = starts[owners] * (outer - 1) + torch.arange(total)
        places = firsts + torch.arange(outer)[:, None] * lengths[owners]
        pieces = self._elements.view(outer * total, math.prod(after))
        return pieces.index_select(0, places.flatten().to(pieces.device)).view(
            *before, total, *after
        )

    def as_tensor(self, dtype: torch.dtype | None = None, device: Any = None) -> Tensor:
        if self._type is None:
            return torch.tensor([], dtype=dtype, device=device)
        if self._type.sizes and self._type.kind is Tensor:
            self.abandon("it goes to `torch.tensor`")
        own = {**_DTYPES, float: torch.get_default_dtype()}.get(self._type.kind, self._type.dtype)
        # An empty list gives the default type, and one axis.
        is_other_type = dtype is None and own is not torch.get_default_dtype()
        differs = is_other_type or self._type.sizes
        if differs and not self._stager.decided(self._stager.compare(operator.gt, self._count, 0)):
            return torch.tensor([], dtype=dtype, device=device)
        # So does an empty list inside it, for the axes from there on.
        for size in self._type.sizes if is_other_type else self._type.sizes[:-1]:
            if not self._stager.decided(self._stager.compare(operator.gt, size, 0)):
                self.abandon("it holds empty lists")
        return self._rows().to(device=device or "cpu", dtype=dtype or own, copy=True)

    # Code that has not been rewritten gets plain answers, with guards.

    def __len__(self) -> int:
        return pinned(self._count)

    def __bool__(self) -> bool:
        return self._count > 0

    def __iter__(self) -> Iterator[Any]:
        index = 0
        while index < len(self):
            yield self.item_at(index)
            index += 1

    def __getattr__(self, name: str) -> NoReturn:
        if not hasattr(list, name):
            raise AttributeError(f"'list' object has no attribute {name!r}")
        self.abandon(f"its `{name}` is used")

    def _unsupported(self, *_: object) -> NoReturn:
        self.abandon("it is compared, copied, shown, or assigned to in place")

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __mul__ = __rmul__ = _unsupported  # type: ignore[assignment]
    __setitem__ = __delitem__ = __repr__ = __reduce_ex__ = _unsupported


MutableSequence.register(ListStandIn)  # so that `match` takes it for one


def refuse_pytree(kind: type) -> None:
    """It goes by an object's real class, and would take a stand-in for one leaf."""

    def refuse(stand_in: Any, *_: object) -> Any:
        stand_in.abandon("a function of `pytree` looks inside")

    register_pytree_node(kind, refuse, refuse)


refuse_pytree(ListStandIn)


def as_index(value: Any) -> Any:
    """`operator.index`, which keeps a number symbolic."""
    if is_tensor(value) and value.numel() == 1 and not value.is_floating_point():
        value = value.item()
    return value if type(value) is Int else operator.index(value)


def check_index(stager: Stager, index: Any, count: Any, kind: type) -> None:
    is_inside = stager.both(
        stager.compare(operator.ge, index, -count), stager.compare(operator.lt, index, count)
    )
    if not stager.asserted(is_inside):
        raise IndexError(f"{kind.__name__} index out of range")


def size_in(tensor: Tensor) -> Any:
    return maximum(tensor.item(), 0)


def _elements_of(part: Any) -> Tensor:
    if is_tensor(part):
        return _flat(part)
    kind = NUMBER_KINDS[type(part)]
    if kind is bool:
        return torch.full((1,), part + 0, dtype=torch.int64).to(torch.bool)
    return torch.full((1,), part, dtype=_DTYPES[kind])


def _flat(tensor: Tensor) -> Tensor:
    """`flatten` may return its operand, which the session would have to guard."""
    return tensor.reshape(tensor.numel())
