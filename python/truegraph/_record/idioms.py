"""Calls that PyTorch would make with plain numbers, said with other operators."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn import functional

from .. import _torch
from . import plain_ints, ranges
from .numbers import Float, is_symbolic
from .wrapper import mapped, real

if TYPE_CHECKING:
    from .session import Session

aten = torch.ops.aten
Handler = Callable[..., Any]
_INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


def _from(tensor: Tensor, axis: int, start: int) -> Tensor:
    return aten.slice.Tensor(tensor, axis, torch.sym_max(start, 0))


def _diagonal(
    session: Session, input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    """Another diagonal is the main one of a corner."""
    if is_symbolic(offset):
        input, offset = _from(_from(input, dim1, -offset), dim2, offset), 0
    return torch.diagonal(input, offset, dim1, dim2)


def _last_diagonal(
    session: Session, A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1
) -> Tensor:
    if not is_symbolic(offset):
        return torch.linalg.diagonal(A, offset=offset, dim1=dim1, dim2=dim2)
    return _diagonal(session, A, offset, dim1, dim2)


def _diag_embed(
    session: Session, input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1
) -> Tensor:
    if not is_symbolic(offset):
        return torch.diag_embed(input, offset, dim1, dim2)
    above, below = torch.sym_max(offset, 0), torch.sym_max(-offset, 0)
    matrices = functional.pad(torch.diag_embed(input), (above, below, below, above))
    return matrices.movedim((-2, -1), (dim1, dim2)).contiguous()


def _diagflat(session: Session, input: Tensor, offset: int = 0) -> Tensor:
    if not is_symbolic(offset):
        return torch.diagflat(input, offset)
    return _diag_embed(session, input.flatten(), offset)


def _diag(session: Session, input: Tensor, diagonal: int = 0, **options: Any) -> Tensor:
    if not is_symbolic(diagonal) or options or input.ndim not in (1, 2):
        return torch.diag(input, diagonal, **options)
    if input.ndim == 1:
        return _diag_embed(session, input, diagonal)
    return _diagonal(session, input, diagonal).clone(memory_format=torch.contiguous_format)


def _arange(session: Session, *args: Any, **options: Any) -> Tensor:
    dtype = options.get("dtype")
    if len(args) == 1 and "end" in options:
        args = (*args, options.pop("end"))
    if len(args) == 2 and "step" in options:
        args = (*args, options.pop("step"))
    start, end, step = ranges.bounds(*args or [None])
    is_fraction = type(end) is Float or (type(end) is float and math.isfinite(end) and end % 1)
    if is_fraction and dtype in _INTEGERS and isinstance(start, int) and isinstance(step, int):
        outward = math.ceil if step > 0 else math.floor
        whole = math.trunc(end) if _cuts_off_fractions(dtype) else outward(end)
        args = (whole,) if len(args) == 1 else (start, whole, *args[2:])
    return torch.arange(*args, **options)


@functools.cache
def _cuts_off_fractions(dtype: torch.dtype) -> bool:
    """Whether `arange` does so before it counts, which depends on the type and the release."""
    with _torch.Aside():
        return len(torch.arange(1.5, dtype=dtype, device="cpu")) == 1


def _interpolate(session: Session, input: Tensor, **options: Any) -> Tensor:
    """PyTorch's kernels take only plain factors."""
    factors, mode, rank = options["scale_factor"], options["mode"], input.ndim - 2
    has_symbols = plain_ints.must_record(session, [factors])
    if not has_symbols or options["recompute_scale_factor"] or mode == "area":
        return functional.interpolate(input, **options)
    with _torch.Aside():
        functional.interpolate(real(input), **mapped(real, options))  # for its errors
    factors = factors if isinstance(factors, list | tuple) else [factors] * rank
    name = f"upsample_{mode.replace('-', '_')}{rank}d" + "_aa" * options["antialias"]
    operator = getattr(aten, f"_{name}" if options["antialias"] or "exact" in mode else name).vec
    corners = [] if mode.startswith("nearest") else [bool(options["align_corners"])]
    return session.record(operator, input, None, *corners, [one * 1.0 for one in factors])


def _linear(session: Session, input: Tensor, *args: Any, **options: Any) -> Tensor:
    """Under `torch.func`, PyTorch flattens three axes to two with plain sizes."""
    if not _torch.are_transforms_active() or input.ndim != 3:
        return functional.linear(input, *args, **options)
    return functional.linear(input.flatten(0, 1), *args, **options).unflatten(0, input.shape[:2])


def _dim_arange(session: Session, like: Tensor, dim: int) -> Tensor:
    return torch.arange(like.size(dim), device=like.device)


def _reshape_from_tensor(session: Session, input: Tensor, shape: Tensor) -> Tensor:
    with _torch.Aside():
        _torch.reshape_from_tensor(real(input), real(shape))  # for its errors
    sizes: list[Any] = [size.item() for size in shape.unbind()]
    return input.reshape(sizes)


INTERCEPTS: dict[Any, Handler] = {
    torch.diagonal: _diagonal,
    Tensor.diagonal: _diagonal,
    torch.diag: _diag,
    Tensor.diag: _diag,
    torch.arange: _arange,
    _torch.dim_arange: _dim_arange,
    _torch.reshape_from_tensor: _reshape_from_tensor,
    torch.linalg.diagonal: _last_diagonal,
    torch.diag_embed: _diag_embed,
    Tensor.diag_embed: _diag_embed,
    torch.diagflat: _diagflat,
    Tensor.diagflat: _diagflat,
    functional.interpolate: _interpolate,
    functional.linear: _linear,
}
