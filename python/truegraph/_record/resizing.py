"""Tensors for code that the example does not run, at sizes with which it would."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from .. import _torch

_MOST_ELEMENTS = 1 << 28  # that a stand-in may have beyond its original's


def fitted(tensor: Tensor, sizes: tuple[int, ...], must_copy: bool) -> Tensor:
    """The tensor's own elements, cut or repeated, so that tokens and indices stay valid."""
    with _torch.Aside():
        if tensor.shape == sizes:
            return tensor.detach().clone() if must_copy else tensor
        if min(sizes) < 0 or math.prod(sizes) > tensor.numel() + _MOST_ELEMENTS:
            raise RuntimeError(f"a tensor would have the sizes {list(sizes)}")
        if tensor.numel() == 0:
            return tensor.new_zeros(sizes)
        for axis, size in enumerate(sizes):
            if size != tensor.shape[axis]:
                places = torch.arange(size, device=tensor.device) % tensor.shape[axis]
                tensor = tensor.detach().index_select(axis, places)
        return tensor
