"""A tensor that is cut into a varying number of views, as by `split`, `unbind` or `list`."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor

from .._record.numbers import maximum, minimum, pinned
from .lists import ListStandIn, check_index, refuse_pytree, size_in
from .sites import Site
from .stager import Stager
from .values import NUMBER_KINDS, is_tensor


class Pieces:
    """Takes the place of the tuple or list of views. It answers as that would, or abandons."""

    IS_STATE = True

    def __init__(
        self, stager: Stager, site: Site, kind: type, whole: Tensor, dim: int, cut: Any
    ) -> None:
        """`cut` is the size of a piece, or a vector of all the bounds; None drops the axis."""
        self._stager, self._site, self._is_list = stager, site, kind is list
        self._dim, self._cut = range(whole.ndim)[dim], cut
        with stager.synthesizing():
            self._whole = torch.ops.aten.alias(whole)  # keeps its shape, if `whole` does not
        stager.note_staged(site)
        stager.watcher.start()

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # type: ignore[override]
        return list if self._is_list else tuple

    def abandon(self, what: str) -> NoReturn:
        self._stager.abandon(self._site, f"the number of pieces varies, and {what}")

    def converted(self, site: Site, kind: type) -> Pieces:
        return Pieces(self._stager, site, kind, self._whole, self._dim, self._cut)

    def length(self) -> Any:
        total = self._whole.shape[self._dim]
        if self._cut is None:
            return total
        if is_tensor(self._cut):
            return self._cut.shape[0] - 1
        return maximum(-(-total // self._cut), 1)

    def item_at(self, index: Any) -> Tensor:
        """The index is in range, and not negative."""
        if self._cut is None:
            piece = self._whole.select(self._dim, index)
        elif is_tensor(self._cut):
            start = size_in(self._cut[index])
            size = size_in(self._cut[index + 1] - self._cut[index])
            piece = self._whole.narrow(self._dim, start, size)
        else:
            left = self._whole.shape[self._dim] - index * self._cut
            piece = self._whole.narrow(self._dim, index * self._cut, minimum(left, self._cut))
        self._stager.note_item(piece, self._site)
        return piece

    def __getitem__(self, index: Any) -> Any:
        index = index.item() if is_tensor(index) else index
        if NUMBER_KINDS.get(type(index)) is not int:
            return self.plain()[index]
        count = self.length()
        check_index(self._stager, index, count, self.__class__)
        return self.item_at(index if type(index) is int and index >= 0 else index % count)

    def _has_any(self) -> bool:
        return self._stager.asserted(self._stager.compare(operator.gt, self.length(), 0))

    def concatenated(self, dim: int = 0) -> Tensor:
        rank = self._whole.ndim - (self._cut is None)
        is_known = -rank <= dim < rank and (self._cut is None or dim % rank == self._dim)
        if not is_known or not self._has_any():
            return torch.cat(self.plain(), dim)
        if self._cut is None:
            return self.stacked(dim % rank).flatten(dim % rank, dim % rank + 1)
        return self._whole.clone(memory_format=torch.contiguous_format)

    def stacked(self, dim: int = 0) -> Tensor:
        if self._cut is not None or not self._has_any():
            return torch.stack(self.plain(), dim)
        return self._whole.movedim(self._dim, dim).clone(memory_format=torch.contiguous_format)

    # Code that has not been rewritten gets plain answers, with guards.

    def plain(self) -> Any:
        return self.__class__(map(self.item_at, range(len(self))))

    def __len__(self) -> int:
        return pinned(self.length())

    def __bool__(self) -> bool:
        return self.length() > 0

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self.plain())

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(self.__class__, name):
            raise AttributeError(f"the pieces of a tensor have no attribute {name!r}")
        self.abandon(f"their `{name}` is used")

    def _unsupported(self, *_: object) -> NoReturn:
        self.abandon("they are compared, copied, shown, extended, or assigned to")

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = _unsupported  # type: ignore[assignment]
    __add__ = __radd__ = __mul__ = __rmul__ = __contains__ = _unsupported
    __setitem__ = __delitem__ = __repr__ = __reduce_ex__ = _unsupported


Sequence.register(Pieces)  # so that `match` takes it for one
refuse_pytree(Pieces)


def holds_ints(sizes: ListStandIn) -> bool:
    items = sizes._type
    return items is not None and items.dtype is torch.int64 and not (items.sizes or items.width)


def bounds_of(stager: Stager, sizes: Tensor, total: Any) -> Tensor | None:
    """Where pieces of these sizes start and end. None if `split` would raise."""
    with stager.synthesizing():
        bounds = torch.cat([sizes.new_zeros(1), sizes.cumsum(0)])
        fits = (sizes >= 0).all() & (bounds[-1] == total)
    return bounds if stager.asserted(stager.truth(fits)) else None
