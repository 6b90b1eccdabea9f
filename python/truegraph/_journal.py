"""Saves tensors before a run writes to them, and restores them afterwards."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import _memory, _torch

_SMALL_STORAGE = 1 << 15  # a journal saves one of up to twice this many bytes whole
_SMALL_PART = 1 << 12  # what saving a part costs at least, counted in bytes
_ALL_SAVED = -1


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
        if not is_known and _memory.is_strided(tensor) and not tensor.is_inference():
            history = _History(weakref.ref(tensor), _torch.version(tensor), tensor.is_leaf)
            self._histories[id(tensor)] = history

    def again(self) -> Journal:
        """A journal that has saved now what this one did."""
        journal = Journal(self._saved)
        owners = (history.tensor() for history in self._histories.values())
        journal.keep_history(*(owner for owner in owners if owner is not None))
        return journal

    def _has(self, tensor: Tensor) -> bool:
        return _memory.is_strided(tensor) and _torch.storage_address(tensor) in self._left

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


def _bytes_of(storage: torch.UntypedStorage) -> Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def _own_bytes(tensor: Tensor) -> Tensor:
    """A view of the bytes of the tensor's elements, with one more axis for those of each."""
    offset = int(tensor.storage_offset()) * tensor.element_size()
    return _memory.laid_over(_bytes_of(tensor.untyped_storage()), tensor, offset, 1)


class _Copy(NamedTuple):
    memory: Tensor
    contents: Tensor
    storage_size: int

    def restore(self) -> None:
        storage = self.memory.untyped_storage()
        if storage.nbytes() != self.storage_size:
            storage.resize_(self.storage_size)
        if not torch.equal(self.memory, self.contents):  # it may be mapped read-only
            _memory.write(self.memory, self.contents)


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
