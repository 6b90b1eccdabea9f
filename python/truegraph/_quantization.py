"""The operators that stand for work on quantized tensors, with their kernels.

A graph holds no quantized tensor, only its integers. src/ops/families/quantization.c has the rows.
"""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

from . import _torch

OPERATORS: dict[str, _torch.UnregisteredOperator] = {}  # by name and overload


def _operator(schema: str, kernel: Callable[..., object]) -> _torch.UnregisteredOperator:
    made = _torch.UnregisteredOperator(f"truegraph::{schema}", kernel)
    return OPERATORS.setdefault(schema.partition("(")[0], made)


def _along(values: Tensor, axis: int | None, rank: int) -> Tensor:
    return values.reshape([-1 if at == axis else 1 for at in range(rank)])


def _quantize_by_tensors(
    x: Tensor, scale: Tensor, zero_point: Tensor, axis: int | None, dtype: torch.dtype
) -> Tensor:
    scale, zero_point = (_along(one.to(x.device), axis, x.ndim) for one in (scale, zero_point))
    steps, bounds = (x.float() * scale.float().reciprocal()).round(), torch.iinfo(dtype)
    return (steps.double() + zero_point).clamp(bounds.min, bounds.max).to(dtype)


def _quantize(x: Tensor, scale: float, zero_point: int, dtype: torch.dtype) -> Tensor:
    return _quantize_by_tensors(x, torch.tensor(scale), torch.tensor(zero_point), None, dtype)


def _dequantize(x: Tensor, scale: float, zero_point: int) -> Tensor:
    return (x.float() - zero_point) * scale


def _dequantize_by_tensors(
    x: Tensor, scale: Tensor, zero_point: Tensor, axis: int | None
) -> Tensor:
    scale, zero_point = (_along(one.float(), axis, x.ndim) for one in (scale, zero_point))
    return (x.float() - zero_point) * scale


def _dequantize_groups(x: Tensor, scale: Tensor, group_size: int, *_: int) -> Tensor:
    return x.to(scale.dtype) * scale.repeat_interleave(group_size, -1)


def _choose_qparams(
    low: Tensor, high: Tensor, quant_min: int, quant_max: int, symmetric: bool
) -> tuple[Tensor, Tensor]:
    """PyTorch's kernel for this is only to be had as a part of its observer's."""
    ends = [one.float().flatten().clone() for one in (low, high)]
    scale = torch.ones_like(ends[0])
    zero_point = torch.zeros_like(scale, dtype=torch.int32)
    if not low.is_meta:
        off, on = torch.tensor([[0], [1]], device=low.device)
        settings = 0.0, quant_min, quant_max, 0, True, symmetric
        torch.ops.aten.fused_moving_avg_obs_fake_quant.default(
            torch.zeros_like(scale)[:, None], off, on, *ends, scale, zero_point, *settings
        )
    return scale.view(low.shape), zero_point.view(low.shape)


def _choose_qparams_for_tensor(x: Tensor, quant_min: int, quant_max: int) -> tuple[Tensor, Tensor]:
    low, high = (x if x.numel() else x.new_zeros(())).aminmax()
    return _choose_qparams(low, high, quant_min, quant_max, False)


def _unpack_int4(packed: Tensor) -> Tensor:
    """The layout differs between processors, so it is found by packing each element's place."""
    rows, columns = packed.shape[0], 2 * packed.shape[1]
    if packed.is_meta:
        return packed.new_empty((rows, columns), dtype=torch.int8)

    def halves(pairs: Tensor) -> Tensor:
        return torch.stack((pairs & 15, pairs >> 4), -1).flatten()

    places = torch.arange(rows * columns, dtype=torch.int32, device="cpu").view(rows, columns)
    origins = torch.zeros_like(places).flatten()
    for shift in range(0, (rows * columns).bit_length(), 4):
        origins |= halves(_torch.pack_int4((places >> shift) & 15)).int() << shift
    elements = packed.new_empty(rows * columns, dtype=torch.int8)
    elements[origins] = halves(packed).to(torch.int8) - 8
    return elements.view(rows, columns)


QUANTIZE = _operator(
    "quantize(Tensor input, float scale, int zero_point, ScalarType dtype) -> Tensor", _quantize
)
QUANTIZE_BY_TENSORS = _operator(
    "quantize.tensor(Tensor input, Tensor scale, Tensor zero_point, int? axis, ScalarType dtype) "
    "-> Tensor",
    _quantize_by_tensors,
)
DEQUANTIZE = _operator(
    "dequantize(Tensor input, float scale, int zero_point) -> Tensor", _dequantize
)
DEQUANTIZE_BY_TENSORS = _operator(
    "dequantize.tensor(Tensor input, Tensor scale, Tensor zero_point, int? axis) -> Tensor",
    _dequantize_by_tensors,
)
DEQUANTIZE_GROUPS = _operator(
    "dequantize.groups(Tensor input, Tensor scale, int group_size, int quant_min, int quant_max) "
    "-> Tensor",
    _dequantize_groups,
)
CHOOSE_QPARAMS = _operator(
    "choose_qparams(Tensor low, Tensor high, int quant_min, int quant_max, bool symmetric) "
    "-> (Tensor, Tensor)",
    _choose_qparams,
)
CHOOSE_QPARAMS_FOR_TENSOR = _operator(
    "choose_qparams.tensor(Tensor input, int quant_min, int quant_max) -> (Tensor, Tensor)",
    _choose_qparams_for_tensor,
)
UNPACK_INT4 = _operator("unpack_int4(Tensor packed) -> Tensor", _unpack_int4)
