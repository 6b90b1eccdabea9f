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


def _pool_handler(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """For a window that comes from a size, as in `F.avg_pool2d(x, x.shape[2:])`."""
    operator = getattr(torch.ops.aten, name).default
    names = ["input", *(argument.name for argument in _torch.schema(operator).arguments[1:])]

    def pool(session: Session, *args: Any, **kwargs: Any) -> Any:
        options = dict(zip(names, args, strict=False)) | kwargs
        tensor, sizes = options.pop("input"), options.get("output_size")
        if isinstance(sizes, list | tuple) and len(sizes) <= tensor.ndim:  # None keeps an axis
            pairs = zip(sizes, tensor.shape[-len(sizes) :], strict=False)
            options["output_size"] = [own if size is None else size for size, own in pairs]
        if session.has_autograd or not _has_symbols(options.values()):
            return function(*args, **kwargs)
        with _torch.Aside():
            expected = function(*mapped(real, args), **mapped(real, kwargs))  # for its errors
        given = {key: options[key] for key in names if options.get(key) is not None}
        result = session.record(operator, tensor, **given)
        has_spare_indices = isinstance(result, tuple) and not isinstance(expected, tuple)
        return result[0] if has_spare_indices else result

    return pool


def _functions() -> Iterator[tuple[Any, str]]:
    for name in _NAMES:
        # `functional.unfold` is another operator than the method.
        for owner in (Tensor,) if name == "unfold" else (torch, Tensor, functional):
            if hasattr(owner, name):
                yield getattr(owner, name), name
    yield torch.fft.fftfreq, "fft_fftfreq"
    yield torch.fft.rfftfreq, "fft_rfftfreq"


def _pools() -> Iterator[tuple[Any, str]]:
    yield functional.adaptive_avg_pool1d, "adaptive_avg_pool1d"
    for rank in (1, 2, 3):
        plain, adaptive = f"max_pool{rank}d", f"adaptive_max_pool{rank}d"
        yield getattr(torch, plain), plain
        yield getattr(functional, f"{adaptive}_with_indices"), adaptive
        for name in (f"avg_pool{rank}d", plain, f"{plain}_with_indices", adaptive):
            yield getattr(functional, name), name


INTERCEPTS = {
    **{function: _handler(function, name) for function, name in _functions()},
    **{function: _pool_handler(function, name) for function, name in _pools()},
}
OPERATORS = frozenset(f"aten::{name}" for _, name in (*_functions(), *_pools()))  # behind those
