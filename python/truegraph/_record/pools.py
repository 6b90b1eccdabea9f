"""Pooling whose window comes from a size, as in `F.avg_pool2d(x, x.shape[2:])`.

The schemas say `int[]`, so the dispatcher would pin those sizes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import torch
from torch.nn import functional

from .. import _torch
from .numbers import is_symbolic
from .wrapper import mapped, real

if TYPE_CHECKING:
    from .session import Session

_Intercept = tuple[Callable[..., Any], Callable[..., Any]]


def _has_symbol(value: Any) -> bool:
    return any(map(is_symbolic, value if isinstance(value, list | tuple) else [value]))


def _intercept(function: Callable[..., Any], name: str) -> _Intercept:
    operator = getattr(torch.ops.aten, name).default
    names = ["input", *(argument.name for argument in _torch.schema(operator).arguments[1:])]

    def pool(session: Session, *args: Any, **kwargs: Any) -> Any:
        options = dict(zip(names, args, strict=False)) | kwargs
        tensor, sizes = options.pop("input"), options.get("output_size")
        if isinstance(sizes, list | tuple) and len(sizes) <= tensor.ndim:  # None keeps an axis
            pairs = zip(sizes, tensor.shape[-len(sizes) :], strict=False)
            options["output_size"] = [own if size is None else size for size, own in pairs]
        if session.has_autograd or not any(map(_has_symbol, options.values())):
            return function(*args, **kwargs)
        with _torch.Aside():
            expected = function(*mapped(real, args), **mapped(real, kwargs))  # for its errors
        given = {key: options[key] for key in names if options.get(key) is not None}
        result = session.record(operator, tensor, **given)
        has_spare_indices = isinstance(result, tuple) and not isinstance(expected, tuple)
        return result[0] if has_spare_indices else result

    return function, pool


def _intercepts() -> Iterator[_Intercept]:
    yield _intercept(functional.adaptive_avg_pool1d, "adaptive_avg_pool1d")
    for rank in (1, 2, 3):
        plain, adaptive = f"max_pool{rank}d", f"adaptive_max_pool{rank}d"
        yield _intercept(getattr(torch, plain), plain)
        yield _intercept(getattr(functional, f"{adaptive}_with_indices"), adaptive)
        for name in (f"avg_pool{rank}d", plain, f"{plain}_with_indices", adaptive):
            yield _intercept(getattr(functional, name), name)


INTERCEPTS = dict(_intercepts())
