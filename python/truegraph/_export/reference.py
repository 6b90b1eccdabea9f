"""The outputs that a file should give, and how near to them it must come."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _core, _devices, _torch, _undo
from .._call.program import replay
from .._capture import plain_call
from .._capture.generators import Draws
from .runtime import as_stored

# How far a quantized file may be off, as parts of an output's range: on average, and anywhere.
_TYPICAL_ROUNDING, _WORST_ROUNDING = 1 / 32, 1 / 8


class Mismatch(NamedTuple):
    position: int  # among the outputs
    how: str  # as in "differs by up to 0.3"


@dataclasses.dataclass(eq=False, repr=False)
class Reference:
    """A run of a graph on PyTorch's kernels. It changes nothing."""

    outputs: list[Tensor]  # in the file's order
    is_random: list[bool]
    state: list[Tensor]  # the weights that the call changes, as they are before it

    @staticmethod
    @_undo.guarded
    def of(graph: _core.Graph, inputs: Sequence[Any]) -> Reference:
        order = _core.onnx_output_order(graph)
        has_draw = _core.random_outputs(graph)
        draws = Draws()
        draws.begin(["torch"])
        _torch.use_kernels_as_they_are()
        _devices.use_full_precision()  # as ONNX Runtime does
        with draws.watching_operators():
            first = again = replay(graph, inputs)
            if "torch" in draws.own():  # a custom operator need not say that it draws
                again = replay(graph, inputs)
        outputs = [as_stored(first[at].value) for at in order]
        is_random = [has_draw[at] for at in order]
        if again is not first:
            for position, at in enumerate(order):
                if plain_call.difference(as_stored(again[at].value), outputs[position]):
                    is_random[position] = True
        changed = [one.target for one in first if one.role != "gradient" and one.target is not None]
        given = set(map(id, inputs))
        state = list({id(tensor): tensor for tensor in changed if id(tensor) not in given}.values())
        return Reference(outputs, is_random, state)

    def first_difference(
        self, found: Sequence[Tensor], *, is_quantized: bool = False
    ) -> Mismatch | None:
        for at, (got, want) in enumerate(zip(found, self.outputs, strict=True)):
            is_alike = self.is_random[at] and got.dtype == want.dtype
            is_alike = is_alike or (is_quantized and _is_within_rounding(got, want))
            if not is_alike and (difference := plain_call.difference(got, want)):
                return Mismatch(at, difference)
        return None


def _is_within_rounding(got: Tensor, want: Tensor) -> bool:
    """Where one quantized value rounds the other way, so do some of those that follow from it."""
    is_byte = want.dtype in (torch.int8, torch.uint8)
    has_range = (want.is_floating_point() or is_byte) and want.numel() > 0
    if got.shape != want.shape or got.dtype != want.dtype or not has_range:
        return False
    low, high = want.double().nan_to_num(0, 0, 0).aminmax()
    span, got, want = float(high.clamp(min=0) - low.clamp(max=0)), got.double(), want.double()
    if not torch.allclose(got, want, 0, max(span * _WORST_ROUNDING, is_byte), equal_nan=True):
        return False
    typical = float((got - want).nan_to_num().square().mean().sqrt())
    return typical <= max(span * _TYPICAL_ROUNDING, is_byte)
