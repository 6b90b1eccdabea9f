"""Quantized tensors among a call's arguments and results. The graph has their integers."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from .._record.quantization.tensor import Quantized, grid_of, integer_type, is_quantized
from .._record.session import Session

REFUSAL = (
    "the call takes or gives a quantized tensor, of which the graph has only the integers, so it "
    "can only be drawn. Quantize and dequantize inside the call, as with QuantStub and DeQuantStub."
)


def integers(session: Session, tensor: Tensor) -> Tensor:
    integer_type(session, tensor.dtype)
    return tensor.integers if type(tensor) is Quantized else tensor.int_repr()


def like(session: Session, example: Any, wrapper: Any) -> Any:
    """What the model gets for the input `example`, of which the graph has `wrapper`."""
    return Quantized.of(wrapper, grid_of(session, example)) if is_quantized(example) else wrapper
