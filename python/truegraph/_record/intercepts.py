"""Calls of PyTorch's Python API that would bypass the dispatcher, or pin a size before it.

The function mode hands these over for any tensor. A wrapper also has the methods as its own,
because that mode is off in other threads and inside PyTorch's Python functions.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from .. import _locations, _torch
from . import comparisons, consumers, cudnn_layers, escapes, idioms, indexing, plain_ints
from .numbers import pinned
from .wrapper import Wrapper, real

if TYPE_CHECKING:
    from .session import Session

aten = torch.ops.aten
Handler = Callable[..., Any]  # (session, *args, **kwargs)


class NeedsAutograd(BaseException):
    """The model asks for gradients. Not an Exception, so that the model does not catch it."""


def _item(session: Session, tensor: Tensor) -> Any:
    with _torch.Aside():
        return session.recorder.__torch_dispatch__(aten.item.default, (), (tensor,))


def _converted(name: str) -> Handler:
    def convert(session: Session, tensor: Tensor) -> Any:
        try:
            with _torch.Aside():
                plain = getattr(real(tensor), name)()
        except Exception:  # the model may catch it, so its cause is guarded
            if tensor.numel() == 1 and name != "__index__":
                pinned(_item(session, tensor))
            raise
        number = _item(session, tensor)
        pinned(int(number) if name == "__int__" else number)
        return plain

    return convert


def _format(session: Session, tensor: Tensor, style: str) -> str:
    return format(_item(session, tensor) if tensor.ndim == 0 else repr(tensor), style)


def _contiguous(
    session: Session, tensor: Tensor, memory_format: Any = torch.contiguous_format
) -> Tensor:
    if type(tensor) is Wrapper and session.identity.matters(tensor):
        session.recorder.guard_density(tensor, str(memory_format).removeprefix("torch."))
    return aten.contiguous.default(tensor, memory_format=memory_format)


def _is_contiguous(
    session: Session, tensor: Tensor, memory_format: Any = torch.contiguous_format
) -> bool:
    if type(tensor) is Wrapper:
        is_plain = memory_format == torch.contiguous_format
        if is_plain and comparisons.only_makes_contiguous(_locations.caller(), tensor):
            return False  # `contiguous` asks again
        session.recorder.guard_density(tensor, str(memory_format).removeprefix("torch."))
    with _torch.Aside():
        return real(tensor).is_contiguous(memory_format=memory_format)


def _storage_offset(session: Session, tensor: Tensor) -> Any:
    with _torch.Aside():
        return session.recorder.offset(tensor, real(tensor).storage_offset())


def _of_real(name: str) -> Handler:
    def ask(session: Session, tensor: Tensor) -> Any:
        with _torch.Aside():
            return getattr(real(tensor), name)()

    return ask


def _sharing(name: str) -> Handler:
    def share(session: Session, tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
        shared = escapes.share(session, tensor, name.strip("_"))
        with _torch.Aside():
            return getattr(shared.detach(), name)(*args, **kwargs)

    return share


def _unless_lengths(name: str, handler: Handler) -> Handler:
    def convert(session: Session, tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
        are_whole = tensor.ndim == 1 and tensor.dtype in (torch.int32, torch.int64)
        if are_whole and consumers.are_lengths(_locations.caller(), name):
            is_copied = name == "tolist"
            if is_copied or tensor.is_cpu:
                return tensor.detach().to("cpu", copy=is_copied)
        return handler(session, tensor, *args, **kwargs)

    return convert


def _set_data(session: Session, tensor: Tensor, data: Tensor) -> None:
    session.replace(tensor, session.record(aten.alias.default, data))


def _refused(message: str) -> Handler:
    return lambda session, *args, **kwargs: session.refuse(message)


def _needing_autograd(plain: Callable[..., Any]) -> Handler:
    def call(session: Session, *args: Any, **kwargs: Any) -> Any:
        if not session.has_autograd:
            raise NeedsAutograd
        return plain(*args, **kwargs)

    return call


def _on_gradient(plain: Callable[..., Any]) -> Handler:
    """As for Grad-CAM. It works only on a tensor that autograd follows."""

    def call(session: Session, tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
        if not session.has_autograd and not tensor.requires_grad:
            raise NeedsAutograd
        return plain(tensor, *args, **kwargs)

    return call


def _set_grad_enabled(session: Session, is_enabled: bool) -> None:
    session.has_enabled_grad |= is_enabled
    _torch.set_grad_enabled(is_enabled)


def _asks_autograd(plain: Callable[..., Any]) -> Handler:
    """Without autograd, no result seems to need a gradient, and its derivative seems to be 0."""

    def ask(session: Session, tensor: Tensor) -> Any:
        if session.has_enabled_grad and not session.has_autograd and type(tensor) is Wrapper:
            raise NeedsAutograd
        if session.staging:
            session.staging.on_identity(tensor, _locations.caller())
        return plain(tensor)

    return ask


def _from_data(make: Callable[..., Tensor]) -> Handler:
    return lambda session, *args, **options: indexing.from_data(session, make, *args, **options)


def _new(session: Session, tensor: Tensor, *args: Any, **options: Any) -> Tensor:
    """The old way to make a tensor: of these sizes, or with these elements."""
    if len(args) == 1 and isinstance(args[0], torch.Size):
        return tensor.new_empty(args[0], **options)
    if len(args) == 1 and type(args[0]) in (list, tuple):
        return indexing.from_data(session, Tensor.new_tensor, tensor, args[0], **options)
    return Tensor.new(tensor, *args, **options)


def _setting_flag(plain: Callable[..., Any]) -> Handler:
    def set_flag(session: Session, tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
        if session.staging:
            session.staging.before_replace(tensor)
        return plain(tensor, *args, **kwargs)

    return set_flag


_METHODS: dict[str, Handler] = {
    "item": _item,
    "tolist": _unless_lengths("tolist", escapes.to_list),
    "numpy": _unless_lengths("numpy", _sharing("numpy")),
    "data_ptr": escapes.address,
    "contiguous": _contiguous,
    "is_contiguous": _is_contiguous,
    "storage_offset": _storage_offset,
    "__format__": _format,
    "__repr__": escapes.to_text,
    "__deepcopy__": escapes.deep_copy,
    **{name: _of_real(name) for name in ("is_conj", "is_neg")},
    **{name: _converted(name) for name in ("__int__", "__index__", "__float__", "__complex__")},
    **{
        name: _sharing(name)
        for name in ("__array__", "__dlpack__", "__reduce_ex__", "untyped_storage")
    },
    **{
        name: _refused(f"`{name}` runs Python on each element. Use PyTorch's operators instead.")
        for name in ("apply_", "map_", "map2_")
    },
}
_DATA: Any = _torch.TensorBase.data
_REQUIRES_GRAD: Any = vars(_torch.TensorBase)["requires_grad"]
_AUTOGRAD_GETTERS = [
    vars(_torch.TensorBase)[name].__get__ for name in ("requires_grad", "grad_fn", "is_leaf")
]
INTERCEPTS: dict[Any, Handler] = {
    **{getattr(Tensor, name): handler for name, handler in _METHODS.items()},
    _DATA.__set__: _set_data,
    **{one: _setting_flag(one) for one in (Tensor.requires_grad_, _REQUIRES_GRAD.__set__)},
    Tensor.__getitem__: indexing.get_item,
    Tensor.__setitem__: indexing.set_item,
    torch.unravel_index: indexing.unravel_index,
    **{
        make: _from_data(make)
        for make in (torch.tensor, torch.as_tensor, torch.asarray, Tensor.new_tensor)
    },
    Tensor.new: _new,
    **{one: _needing_autograd(one) for one in (torch.autograd.grad, _torch.make_dual)},
    _torch.set_grad_enabled: _set_grad_enabled,
    **{getter: _asks_autograd(getter) for getter in _AUTOGRAD_GETTERS},
    **{method: _on_gradient(method) for method in (Tensor.register_hook, Tensor.retain_grad)},
    **cudnn_layers.INTERCEPTS,
    **plain_ints.INTERCEPTS,
    **idioms.INTERCEPTS,
}


def _method(handler: Handler, plain: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Wrapper, *args: Any, **kwargs: Any) -> Any:
        session = self._link.recorder.session
        if session is None:
            return plain(self._link.real, *args, **kwargs)
        return handler(session, self, *args, **kwargs)

    method.__name__ = plain.__name__
    return method


for _name, _handler in _METHODS.items():
    setattr(Wrapper, _name, _method(_handler, getattr(Tensor, _name)))
Wrapper.data = property(_DATA.__get__, _method(_set_data, _DATA.__set__))  # type: ignore[assignment]
