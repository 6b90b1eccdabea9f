"""Convolutions that ONNX's `Conv` does not take as they are."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.nn import functional


def _time_first(x: Tensor, weight: Tensor, bias: Tensor, pad: int) -> Tensor:
    y = functional.conv1d(x.permute(1, 2, 0), weight.permute(2, 1, 0), bias, padding=pad)
    return y.permute(2, 0, 1)


DECOMPOSITIONS: dict[str, Callable[..., Any]] = {"conv_tbc": _time_first}
