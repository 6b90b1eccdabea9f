"""Functions that take a plain `int` where a size is natural, so that PyTorch would pin it.

With a symbolic number among its arguments, such a call is recorded before PyTorch parses it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn import functional

from .. import _torch
from .numbers import Float, Int
from .wrapper import mapped, real

if TYPE_CHECKING:
    from .session import Session

_LISTS = (list, tuple, torch.Size)
_WINDOWS = ("bartlett", "blackman", "hamming", "hann")
_NAMES = (
    *(f"{window}_window" for window in _WINDOWS),
    *("linspace", "logspace", "one_hot", "unfold"),
    *("istft", "tril_indices", "triu_indices", "_pad_packed_sequence"),
    "scaled_dot_product_attention",  # its `scale`
)


def _has_symbols(values: Any) -> bool:
    kinds = set(map(type, values))
    if kinds.isdisjoint(_LISTS):
        return Int in kinds or Float in kinds
    return any(_has_symbols(value if type(value) in _LISTS else [value]) for value in values)


def must_record(session: Session, values: Any) -> bool:
    """Whether a call with these arguments is to go straight to the recorder."""
    return _has_symbols(values) and not session.has_autograd and not _torch.is_autocast_on()


def takes_plain_ints(schema: Any) -> bool:
    name = schema.name.removeprefix("aten::")
    return name in _NAMES or "_pool" in name


def _handler(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    def call(session: Session, *args: Any, **kwargs: Any) -> Any:
        if not must_record(session, (*args, *kwargs.values())):
            return function(*args, **kwargs)
        options = {key: value for key, value in kwargs.items() if value is not None}
        if "device" in options:
            options["device"] = torch.device(options["device"])
        with _torch.Aside():
            operator = _torch.overload_for(name, mapped(real, args), mapped(real, options))
        if operator is None:
            return function(*args, **kwargs)
        return session.record(operator, *args, **options)

    return call


def _functions() -> Iterator[tuple[Any, str]]:
    for name in _NAMES:
        # `functional.unfold` is another operator than the method.
        for owner in (Tensor,) if name == "unfold" else (torch, Tensor, functional):
            if hasattr(owner, name):
                yield getattr(owner, name), name
    yield torch.fft.fftfreq, "fft_fftfreq"
    yield torch.fft.rfftfreq, "fft_rfftfreq"


INTERCEPTS = {function: _handler(function, name) for function, name in _functions()}
