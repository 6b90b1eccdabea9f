"""The observer of quantization-aware training, which PyTorch fuses with its rounding."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ... import _quantization
from ..._findings import Kind
from ..numbers import pinned
from ..wrapper import real

if TYPE_CHECKING:
    from ..session import Session

aten = torch.ops.aten


def _is_on(session: Session, switch: Tensor) -> bool:
    return pinned(session.record(aten.item.default, switch)) != 0


def _observe(
    session: Session, x: Tensor, ends: list[Tensor], rate: float, axis: int | None
) -> None:
    """Moves the lowest and the highest so far towards those of `x`."""
    record = session.record
    others = [at for at in range(x.ndim) if at != axis]
    for end, reduction in zip(ends, (aten.amin, aten.amax), strict=True):
        seen = record(reduction.default, x, others) if others else x
        change = record(aten.mul.Tensor, record(aten.sub.Tensor, seen, end), rate)
        moved = record(aten.add.Tensor, end, change)
        is_first = record(aten.isinf.default, end)
        record(aten.copy_.default, end, record(aten.where.self, is_first, seen, moved))


def _warn_once(session: Session) -> None:
    if not any(
        one.kind == Kind.QUANTIZATION and one.subject == "observer" for one in session.findings
    ):
        message = (
            "An observer is on, so each call moves its scale, and a file can hold no integer "
            "weights. After training, use `model.apply(torch.ao.quantization.disable_observer)`."
        )
        session.find(Kind.QUANTIZATION, "observer", message)


def fake_quantize(
    session: Session,
    x: Tensor,
    observes: Tensor,
    rounds: Tensor,
    low: Tensor,
    high: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    rate: float,
    quant_min: int,
    quant_max: int,
    axis: int,
    is_per_channel: bool,
    is_symmetric: bool,
) -> Tensor:
    """`fused_moving_avg_obs_fake_quant`, with guards on its two switches."""
    record = session.record
    if is_per_channel and real(low).numel() == 0:  # its first call
        firsts = (low, torch.inf), (high, -torch.inf), (scale, 1), (zero_point, 0)
        for buffer, fill in firsts:
            session.replace(buffer, record(aten.new_full.default, buffer, [x.shape[axis]], fill))
    is_observing = _is_on(session, observes)
    if is_observing:
        _observe(session, x, [low, high], rate, axis % x.ndim if is_per_channel else None)
        _warn_once(session)
    if not _is_on(session, rounds):
        return record(aten.clone.default, x)
    grid = record(_quantization.CHOOSE_QPARAMS, low, high, quant_min, quant_max, is_symmetric)
    # The kernel only ever writes these two, so writing what they hold changes nothing.
    for buffer, chosen in zip((scale, zero_point), grid, strict=True):
        if is_observing or chosen.is_meta or not (real(buffer) == real(chosen)).all():
            record(aten.copy_.default, buffer, chosen)
    if is_per_channel:
        operator = aten.fake_quantize_per_channel_affine.default
        return record(operator, x, *grid, axis, quant_min, quant_max)
    operator = aten.fake_quantize_per_tensor_affine.tensor_qparams
    return record(operator, x, *grid, quant_min, quant_max)
