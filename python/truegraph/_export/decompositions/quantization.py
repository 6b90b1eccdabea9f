"""Quantizing operators that are arithmetic around those with a lowering."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def _learnable(x: Tensor, scale: Tensor, zero_point: Tensor, *settings: Any) -> Tensor:
    *axis, low, high, _ = settings
    whole = zero_point.round().clamp(low, high).int()
    if axis:
        return torch.fake_quantize_per_channel_affine(x, scale, whole, axis[0], low, high)
    return torch.fake_quantize_per_tensor_affine(x, scale, whole, low, high)


def _range_with_zero(x: Tensor) -> tuple[Tensor, Tensor]:
    return x.min().clamp(max=0).reshape(1), x.max().clamp(min=0).reshape(1)


def _affine_qparams(
    x: Tensor, quant_min: int, quant_max: int, eps: float, _: object
) -> tuple[Tensor, Tensor]:
    low, high = _range_with_zero(x)
    scale = ((high - low) / (quant_max - quant_min)).float().clamp(min=eps)
    return scale.double(), (quant_min - (low / scale).round()).clamp(quant_min, quant_max).long()


def _symmetric_qparams(
    x: Tensor, quant_min: int, quant_max: int, eps: float, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    low, high = _range_with_zero(x)
    scale = (torch.maximum(-low, high) / ((quant_max - quant_min) / 2)).float().clamp(min=eps)
    middle = 128 if dtype is torch.uint8 else 0
    return scale.double(), torch.full_like(scale, middle, dtype=torch.int64)


def _symmetric_qparams_per_token(x: Tensor, _: object) -> tuple[Tensor, Tensor]:
    largest = x.abs().amax(-1, keepdim=True)
    scales = (largest.float() if x.dtype is torch.float16 else largest).clamp(min=1e-5) / 127
    return scales, torch.zeros_like(scales)


def _affine_qparams_per_token(x: Tensor, _: object) -> tuple[Tensor, Tensor]:
    low, high = x.amin(-1, keepdim=True).clamp(max=0), x.amax(-1, keepdim=True).clamp(min=0)
    scales = ((high - low) / 255).clamp(min=torch.finfo(torch.float32).eps)
    below, above = low / scales, high / scales
    zero_points = torch.where(below + above > 1, -128 - below, 127 - above)
    return scales.double(), zero_points.clamp(-128, 127).round().long()


def _scaled_product(
    a: Tensor, b: Tensor, a_scale: Tensor, b_scale: Tensor, bias: Any, result_scale: Any, *_: Any
) -> Tensor:
    if result_scale is not None or {a_scale.dtype, b_scale.dtype} != {torch.float32}:
        raise NotImplementedError("a scale for the result, or for blocks")
    if a_scale.shape[1:] not in ((), (1,)):
        raise NotImplementedError("scales for blocks")
    product = (a.float() @ b.float()) * a_scale * b_scale
    return product if bias is None else product + bias


DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    "_fake_quantize_learnable_per_tensor_affine": _learnable,
    "_fake_quantize_learnable_per_channel_affine": _learnable,
    "_scaled_mm": _scaled_product,
    "quantized_decomposed.choose_qparams.tensor": _affine_qparams,
    "quantized_decomposed.choose_qparams_symmetric.tensor": _symmetric_qparams,
    "quantized_decomposed.choose_qparams_per_token.default": _symmetric_qparams_per_token,
    "quantized_decomposed.choose_qparams_per_token_asymmetric.default": _affine_qparams_per_token,
    "quantized_decomposed.convert_element_type.no_fuse": lambda x, dtype: x.to(dtype),
}
