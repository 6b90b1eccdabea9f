"""The tensor that a model gets in place of each real one while it is captured."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from .. import _torch
from .numbers import SYMBOLIC, pinned

if TYPE_CHECKING:
    from .._core import Link

OWN_ATTRIBUTES = frozenset({"_link", "_same_objects"})


class Wrapper(Tensor):
    """Has the real tensor's type and symbolic sizes, and no memory.

    One that outlives its capture, in some cache, becomes the real tensor; if autograd holds it too,
    it goes on as that would. The methods that would bypass the dispatcher are in `intercepts`.
    """

    __class__ = Tensor  # type: ignore[assignment]
    _link: Link
    _same_objects: list[weakref.ref[Tensor]]  # if set: those that a plain call has as one object

    __torch_function__ = _torch.no_torch_function

    # The commonest questions are answered without a trip through the function mode.
    shape = property(attrgetter("_link.shape"))  # type: ignore[assignment]
    dtype = property(attrgetter("_link.dtype"))  # type: ignore[assignment]
    device = property(attrgetter("_link.device"))  # type: ignore[assignment]

    @property
    def ndim(self) -> int:  # type: ignore[override]
        return len(self._link.shape)

    def dim(self) -> int:
        return len(self._link.shape)

    def size(self, dim: Any = None) -> Any:
        shape = self._link.shape
        if dim is None:
            return shape
        return shape[dim] if -len(shape) <= dim < len(shape) else super().size(dim)

    def numel(self) -> Any:
        count = 1
        for size in self._link.shape:
            count *= size
        return count

    nelement = numel

    @property
    def nbytes(self) -> Any:  # type: ignore[override]
        return self.numel() * self._link.dtype.itemsize

    def __hash__(self) -> int:
        session = self._link.recorder.session
        if session is not None:
            session.on_hash(self, sys._getframe(1))
        return id(self)

    def __copy__(self) -> Tensor:
        return self.detach()

    def __len__(self) -> int:
        if not self._link.shape:
            raise TypeError("len() of a 0-d tensor")
        return pinned(self._link.shape[0])

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, operator: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        """Reached where no mode is on: in another thread, and after the capture."""
        wrappers = [value for value in operands((args, kwargs)) if type(value) is Wrapper]
        for wrapper in wrappers:
            if wrapper._link.recorder.session is not None:
                return wrapper._link.recorder.__torch_dispatch__(operator, types, args, kwargs)
        return operator(*mapped(real, args), **mapped(real, kwargs or {}))


def unwrap(wrapper: Wrapper) -> None:
    """Makes this very object an ordinary tensor, with the real one's memory."""
    with _torch.Aside():
        if not _torch.take_contents(wrapper, wrapper._link.real.detach()):
            return
    vars(object)["__class__"].__set__(wrapper, Tensor)
    for name in OWN_ATTRIBUTES:
        vars(wrapper).pop(name, None)


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """An operator's arguments, with `change` applied to each that is not a plain container."""
    if type(value) in (list, tuple, torch.Size):
        return (list if type(value) is list else tuple)(mapped(change, item) for item in value)
    if type(value) is dict:
        return {key: mapped(change, item) for key, item in value.items()}
    return change(value)


def operands(value: Any) -> list[Any]:
    """Those that `mapped` would change."""
    found: list[Any] = []
    mapped(found.append, value)
    return found


def real(value: Any) -> Any:
    """What a wrapper or a symbolic number is in this run. Leaves no guard."""
    if type(value) is Wrapper:
        return value._link.real
    return value.node.hint if issubclass(type(value), SYMBOLIC) else value


def pin_sizes(tensor: Tensor) -> None:
    for size in tensor.shape:
        pinned(size)


def has_symbols(value: object) -> bool:
    """Whether this is a symbolic number, or a wrapper with a symbolic size."""
    if type(value) is Wrapper:
        return any(type(size) is not int for size in value.shape)
    return issubclass(type(value), SYMBOLIC)


def with_fixed_sizes(value: Any) -> Any:
    """A wrapper or a number that PyTorch's C++ sees as not symbolic, with guards."""
    if type(value) is not Wrapper:
        return value.node.int_() if issubclass(type(value), SYMBOLIC) else value
    fixed = _torch.make_wrapper(
        Wrapper,
        [size.node.int_() if type(size) is not int else size for size in value.shape],
        dtype=value.dtype,
        device=value.device,
        dispatch_sizes_strides_policy="strides",
    )
    fixed._link = value._link
    return fixed
