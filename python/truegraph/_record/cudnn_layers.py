"""Recurrent layers that cuDNN runs.

It wants all their weights in one block of memory, which PyTorch finds or fills through raw storages
and addresses. A graph cannot hold that. But given no block, the kernel makes one by itself.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from .. import _torch
from .wrapper import mapped, real

if TYPE_CHECKING:
    from .session import Session


class _WithoutBlock:
    """A dispatch mode. The tensor that would show the block stays empty, so none is found."""

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        if operator is torch.ops.aten.set_.source_Storage:
            return args[0]
        return operator(*args, **(kwargs or {}))


def _as_autocast_would(value: Any) -> Any:
    """For cuDNN's layers it takes float16, whichever type it was given."""
    is_cast = isinstance(value, Tensor) and value.dtype in (torch.float32, torch.bfloat16)
    return value.half() if is_cast else value


def _handler(layers: Callable[..., Any]) -> Callable[..., Any]:
    def call(session: Session, *args: Any, **kwargs: Any) -> Any:
        with _torch.Aside():
            is_for_cudnn = bool(args) and torch.cudnn_is_acceptable(real(args[0]))
        if not is_for_cudnn:
            return layers(*args, **kwargs)
        if torch.is_autocast_enabled(args[0].device.type):
            args = mapped(_as_autocast_would, args)
            kwargs = {name: mapped(_as_autocast_would, value) for name, value in kwargs.items()}
        # Without autograd and autocast, the recorder gets the layers whole.
        mode = _torch.dispatch_mode(_WithoutBlock()) if session.has_autograd else nullcontext()
        with _torch.without_autocast(), mode:
            return layers(*args, **kwargs)

    return call


INTERCEPTS = {
    layers: _handler(layers) for layers in (torch.lstm, torch.gru, torch.rnn_tanh, torch.rnn_relu)
}
