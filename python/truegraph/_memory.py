"""Questions about real tensors' memory: what overlaps, what was written, what never was."""

from __future__ import annotations

import math
import weakref
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import _core, _torch

_SMALL_STORAGE = 1 << 15  # a journal saves one of up to twice this many bytes whole
_SMALL_PART = 1 << 12  # what saving a part costs at least, counted in bytes
_ALL_SAVED = -1


def _extent(tensor: Tensor) -> int:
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
    return tensor.data_ptr() + _extent(tensor) * tensor.element_size()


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
        own = _laid_over(marks, tensors[key], tensors[key].data_ptr() - start, unit)
        if own.any():
            yield from ((key, writers[mark - 1]) for mark in own.unique().tolist() if mark)
        if key in written:
            own.fill_(number)


def _laid_over(units: Tensor, like: Tensor, offset: int, unit: int) -> Tensor:
    """The part of a row of `units`, of `unit` bytes each, that `like` takes from byte `offset`."""
    width = like.element_size() // unit
    strides = [step * width for step in like.stride()]
    return units.as_strided([*like.shape, width], [*strides, 1], offset // unit)


def _bytes_of(storage: torch.UntypedStorage) -> Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def _own_bytes(tensor: Tensor) -> Tensor:
    """A view of the bytes of the tensor's elements, with one more axis for those of each."""
    offset = int(tensor.storage_offset()) * tensor.element_size()
    return _laid_over(_bytes_of(tensor.untyped_storage()), tensor, offset, 1)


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


class Journal:
    """Copies of memory from before it was written. It is also a dispatch mode that makes them."""

    def __init__(self, tensors: Iterable[Tensor] = ()) -> None:
        self._copies: list[_Copy] = []  # oldest first
        self._left: dict[int, int] = {}  # by storage: how many more bytes to save part by part
        self._parts: set[tuple[object, ...]] = set()
        self._histories: dict[int, _History] = {}  # by the tensor's id
        self._saved: list[Tensor] = []  # the memory behind each copy, also once it is restored
        self.is_partial = False  # it has saved only a part of some storage
        self.save_all(tensors)

    def save(self, tensor: Tensor, *, is_whole: bool = False) -> bool:
        """Saves the tensor's elements, or all its storage. Returns whether all that is saved."""
        with _torch.Aside():
            return self._save(tensor, is_whole=is_whole)

    def save_all(self, tensors: Iterable[Tensor]) -> None:
        with _torch.Aside():
            for tensor in tensors:
                self._save(tensor, is_whole=False)

    def _save(self, tensor: Tensor, *, is_whole: bool) -> bool:
        if tensor.is_meta:
            return True
        self._keep_history(tensor)
        address, storage = _torch.storage_address(tensor), tensor.untyped_storage()
        # Past half of the storage, one copy of it all costs less than further parts.
        left = self._left.get(address, max(0, storage.nbytes() // 2 - _SMALL_STORAGE))
        if left == _ALL_SAVED:
            return True
        part = address, tensor.dtype, tensor.storage_offset(), tensor.shape, tensor.stride()
        if part in self._parts and not is_whole:
            return False
        left -= max(tensor.nbytes, _SMALL_PART)
        is_whole = is_whole or left < 0
        memory = _bytes_of(storage) if is_whole else _own_bytes(tensor)
        self._copies.append(_Copy(memory, memory.clone(), storage.nbytes()))
        self._saved.append(memory)
        self._left[address] = _ALL_SAVED if is_whole else left
        if not is_whole:
            self._parts.add(part)
            self.is_partial = True
        return is_whole

    def keep_history(self, *tensors: Tensor) -> None:
        """If their memory is saved too, autograd will not know afterwards that it was written."""
        with _torch.Aside():
            for tensor in tensors:
                self._keep_history(tensor)

    def _keep_history(self, tensor: Tensor) -> None:
        known = self._histories.get(id(tensor))
        is_known = known is not None and known.tensor() is tensor
        if not is_known and _is_dense(tensor) and not tensor.is_inference():
            history = _History(weakref.ref(tensor), _torch.version(tensor), tensor.is_leaf)
            self._histories[id(tensor)] = history

    def again(self) -> Journal:
        """A journal that has saved now what this one did."""
        journal = Journal(self._saved)
        owners = (history.tensor() for history in self._histories.values())
        journal.keep_history(*(owner for owner in owners if owner is not None))
        return journal

    def _has(self, tensor: Tensor) -> bool:
        return _is_dense(tensor) and _torch.storage_address(tensor) in self._left

    def __torch_dispatch__(
        self, operator: _torch.Operator, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        """Saves what the operator writes, of the storages that the journal has a part of."""
        schema, kwargs = _torch.schema(operator), kwargs or {}
        for at, declared in enumerate(schema.arguments if schema.is_mutable else ()):
            given = args[at] if at < len(args) else kwargs.get(declared.name)
            if declared.alias_info and declared.alias_info.is_write:
                for tensor in given if isinstance(given, list | tuple) else [given]:
                    if isinstance(tensor, Tensor) and self._has(tensor):
                        self.save(tensor, is_whole=declared.kwarg_only)
        return operator(*args, **kwargs)

    def apart(self, tensor: Tensor) -> Tensor:
        """A tensor with these elements that `restore` leaves alone."""
        return tensor.detach().clone() if self._has(tensor) else tensor.detach()

    def restore(self) -> None:
        """If it is interrupted, a second call finishes the work."""
        with _torch.Aside():
            while self._copies:
                self._copies[-1].restore()
                self._copies.pop()
            for history in self._histories.values():
                tensor = history.tensor()
                if tensor is not None and self._has(tensor):
                    history.restore(tensor)
        self._parts.clear()
        self._left.clear()


def _is_dense(tensor: Tensor) -> bool:
    return tensor.layout is torch.strided and not tensor.is_nested


class _Copy(NamedTuple):
    memory: Tensor
    contents: Tensor
    storage_size: int

    def restore(self) -> None:
        storage = self.memory.untyped_storage()
        if storage.nbytes() != self.storage_size:
            storage.resize_(self.storage_size)
        if not torch.equal(self.memory, self.contents):  # it may be mapped read-only
            write(self.memory, self.contents)


class _History(NamedTuple):
    """What autograd knows of a tensor. It refuses a backward pass through one that has changed."""

    tensor: weakref.ref[Tensor]
    version: int
    is_leaf: bool

    def restore(self, tensor: Tensor) -> None:
        if self.is_leaf and not tensor.is_leaf and _torch.view_base(tensor) is tensor:
            tensor.detach_()  # the run wrote a result of its own into it
        if _torch.version(tensor) != self.version:
            _torch.set_version(tensor, self.version)
