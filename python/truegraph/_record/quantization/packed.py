"""The weights of converted layers, which PyTorch keeps packed in objects of its kernels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from ... import _torch
from . import tensor
from .tensor import Quantized

if TYPE_CHECKING:
    from ..session import Session


class Layer(NamedTuple):
    weight: Tensor  # `Quantized`, or of float16
    bias: Tensor | None


class Unpacker:
    """Makes weights of the graph from each packed object or quantized tensor, once."""

    def __init__(self) -> None:
        self.paths: dict[int, str] = {}  # where the model has each, by its hash
        self._made: dict[int, tuple[object, Any]] = {}  # with what keeps that hash in use

    def clear(self) -> None:
        self._made.clear()

    def _name(self, packed: object, part: str) -> str | None:
        """As in the model before its conversion: "fc.weight"."""
        path = self.paths.get(hash(packed))
        if path is None:
            return None
        owners = [name for name in path.split(".") if name not in _torch.PACKED_ATTRIBUTES]
        return ".".join([*owners, part])

    def tensor(self, session: Session, value: Any) -> Any:
        """Anything but one of PyTorch's own quantized tensors stays as it is."""
        if type(value) is Quantized or not tensor.is_quantized(value):
            return value
        if hash(value) not in self._made:
            name = self.paths.get(hash(value))
            self._made[hash(value)] = value, tensor.as_weight(session, value, name)
        return self._made[hash(value)][1]

    def layer(
        self, session: Session, packed: Any, *, rank: int = 0, is_narrow: bool = True
    ) -> Layer:
        """Of a linear layer, or of a convolution whose weight has this `rank`.

        `is_narrow` says that the layer's inputs are meant to have seven bits.
        """
        if hash(packed) not in self._made:
            weight, bias = packed.unpack()
            weight = weight.squeeze(2) if rank and weight.ndim > rank else weight
            self._made[hash(packed)] = (
                packed,
                Layer(
                    _weight(session, weight, self._name(packed, "weight"), is_narrow=is_narrow),
                    _bias(session, bias, self._name(packed, "bias")),
                ),
            )
        return self._made[hash(packed)][1]

    def cell(self, session: Session, packed: Any) -> list[Layer]:
        """The two products of one direction of one layer of a recurrent network."""
        if hash(packed) not in self._made:
            layers = [
                Layer(
                    _weight(session, weight, self._name(packed, f"weight_{side}"), is_narrow=True),
                    _bias(session, bias, self._name(packed, f"bias_{side}")),
                )
                for side, (weight, bias) in zip(("ih", "hh"), _torch.cell_of(packed), strict=True)
            ]
            self._made[hash(packed)] = packed, layers
        return self._made[hash(packed)][1]

    def table(self, session: Session, packed: Any) -> list[Tensor]:
        """An embedding's integers, and the scale and the offset of each row as columns."""
        if hash(packed) not in self._made:
            table = packed.unpack()
            scales = table.q_per_channel_scales().float()[:, None]
            zero_points = table.q_per_channel_zero_points().float()[:, None]
            integers, offsets = table.int_repr(), -zero_points * scales
            if table.dtype is not torch.quint8:  # two to a byte
                pairs = integers.flatten()[: table.numel() // 2]
                integers = torch.stack((pairs & 15, pairs >> 4), -1).view(table.shape)
                scales, offsets = scales.half().float(), offsets.half().float()
            parts = [
                ("parameter", "weight", integers),
                ("buffer", "weight_scale", scales),
                ("buffer", "weight_offset", offsets),
            ]
            made = [tensor.new_weight(session, t, o, self._name(packed, n)) for o, n, t in parts]
            self._made[hash(packed)] = packed, made
        return self._made[hash(packed)][1]


def _weight(session: Session, weight: Tensor, name: str | None, *, is_narrow: bool) -> Tensor:
    if not weight.is_quantized:
        return tensor.new_weight(session, weight.half(), "parameter", name)
    if weight.dtype is torch.qint8 and (not is_narrow or _torch.quantized_engine() == "qnnpack"):
        weight = _unsigned(weight)
    return tensor.as_weight(session, weight, name)


def _unsigned(weight: Tensor) -> Tensor:
    """With inputs of eight bits, signed weights overflow x86's kernels that lack VNNI."""
    integers = (weight.int_repr().short() + 128).byte()
    if weight.qscheme() == torch.per_tensor_affine:
        return _torch.quantized_from(integers, weight.q_scale(), weight.q_zero_point() + 128, None)
    scales, zero_points = weight.q_per_channel_scales(), weight.q_per_channel_zero_points()
    return _torch.quantized_from(integers, scales, zero_points + 128, weight.q_per_channel_axis())


def _bias(session: Session, bias: Tensor | None, name: str | None) -> Tensor | None:
    return None if bias is None else tensor.new_weight(session, bias, "parameter", name)
