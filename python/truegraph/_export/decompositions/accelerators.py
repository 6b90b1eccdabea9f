"""Decompositions of devices' own kernels, which autograd and autocast reach in PyTorch's layers.

Each gives None for a result that only its backward kernel can read, so a use of that is refused.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten
Results = tuple[Tensor | None, ...]

# By cuDNN's number for each.
_RECURRENCES = (aten.rnn_relu, aten.rnn_tanh, aten.lstm, aten.gru)


def _attend(
    operands: Sequence[Tensor],
    mask: Tensor | None,
    dropout_p: float,
    is_causal: bool,
    scale: float | None,
) -> Tensor:
    query, key, _ = operands
    if mask is not None and is_causal:
        mask, is_causal = mask.masked_fill(~_triangle(query, key, 0), -torch.inf), False
    return aten.scaled_dot_product_attention(
        *operands, mask, dropout_p, is_causal, scale=scale, enable_gqa=True
    )


def _triangle(query: Tensor, key: Tensor, offset: int) -> Tensor:
    return query.new_ones(query.size(-2), key.size(-2), dtype=torch.bool).tril(offset)


def _flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float,
    is_causal: bool,
    return_debug_mask: bool,
    *,
    scale: float | None,
) -> Results:
    """Unlike the others' causal mask, this one's ends at the last key."""
    mask = _triangle(query, key, key.size(-2) - query.size(-2)) if is_causal else None
    return _attend((query, key, value), mask, dropout_p, False, scale), *[None] * 8


def _attention_with_bias(spare_results: int) -> Callable[..., Results]:
    def attention(
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attn_bias: Tensor | None,
        compute_log_sumexp: bool,
        dropout_p: float,
        is_causal: bool,
        return_debug_mask: bool = False,
        *,
        scale: float | None,
    ) -> Results:
        output = _attend((query, key, value), attn_bias, dropout_p, is_causal, scale)
        return output, *[None] * spare_results

    return attention


def _cudnn_rnn(
    sequence: Tensor,
    weights: list[Tensor],
    weights_per_layer: int,
    flat_weights: Tensor | None,
    hidden: Tensor,
    cell: Tensor | None,
    mode: int,
    hidden_size: int,
    proj_size: int,
    num_layers: int,
    batch_first: bool,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_sizes: list[int],
    dropout_state: Tensor | None,
) -> Results:
    layers = _RECURRENCES[mode]
    state = [hidden, cell] if layers is aten.lstm else hidden
    rest = state, weights, weights_per_layer >= 4, num_layers, dropout, train, bidirectional
    if batch_sizes:
        results = layers.data(sequence, torch.tensor(batch_sizes, device="cpu"), *rest)
    else:
        results = layers.input(sequence, *rest, batch_first)
    return *results, *[None] * (5 - len(results))


def _onednn_lstm_layer(
    sequence: Tensor,
    input_weight: Tensor,
    hidden_weight: Tensor,
    input_bias: Tensor,
    hidden_bias: Tensor,
    hidden: Tensor,
    cell: Tensor,
    reverse: bool,
    batch_sizes: list[int],
    mode: int,
    hidden_size: int,
    num_layers: int,
    has_biases: bool,
    *_: bool,
) -> Results:
    """One layer in one direction. Time is always the first axis."""
    weights = [input_weight, hidden_weight, input_bias, hidden_bias][: 4 if has_biases else 2]
    sequence, state = sequence.flip(0) if reverse else sequence, [hidden[None], cell[None]]
    output, hidden, cell = aten.lstm.input(
        sequence, state, weights, has_biases, 1, 0.0, False, False, False
    )
    return output.flip(0) if reverse else output, hidden[0], cell[0], None


def _with_bias(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


def _fused_lstm_cell(
    input_gates: Tensor,
    hidden_gates: Tensor,
    cell: Tensor,
    input_bias: Tensor | None,
    hidden_bias: Tensor | None,
) -> Results:
    gates = _with_bias(input_gates, input_bias) + _with_bias(hidden_gates, hidden_bias)
    input_gate, forget_gate, cell_gate, output_gate = gates.chunk(4, 1)
    cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * cell_gate.tanh()
    return output_gate.sigmoid() * cell.tanh(), cell, None


DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    "_scaled_dot_product_flash_attention.default": _flash_attention,
    "_scaled_dot_product_efficient_attention": _attention_with_bias(3),
    "_scaled_dot_product_cudnn_attention": _attention_with_bias(8),
    "_cudnn_rnn": _cudnn_rnn,
    "mkldnn_rnn_layer": _onednn_lstm_layer,
    "_thnn_fused_lstm_cell": _fused_lstm_cell,
}
