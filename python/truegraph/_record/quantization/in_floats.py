"""What each operator of the `quantized` namespace computes, before its result is rounded."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from ... import _quantization, _torch
from ..._findings import Kind
from ..wrapper import real
from .packed import Layer
from .tensor import Grid, dequantize, quantize, quantize_dynamically

if TYPE_CHECKING:
    from ..session import Session

aten = torch.ops.aten
# Takes the session and all of the operator's arguments in order, its tensors dequantized.
Form = Callable[..., Any]


def _floats(session: Session, layer: Layer) -> tuple[Tensor, Tensor | None]:
    if layer.weight.is_quantized:
        return dequantize(session, layer.weight), layer.bias
    return session.record(aten.to.dtype, layer.weight, torch.float32), layer.bias


def _rounded(session: Session, x: Tensor, reduce_range: bool) -> Tensor:
    """The input of a dynamically quantized layer."""
    is_narrow = reduce_range and _torch.quantized_engine() != "qnnpack"
    integers = quantize_dynamically(session, x, torch.quint8, reduce_range=is_narrow)
    return dequantize(session, integers)


def _linear(session: Session, x: Tensor, packed: Any, *_: object, is_narrow: bool = True) -> Tensor:
    layer = session.unpacker.layer(session, packed, is_narrow=is_narrow)
    return session.record(aten.linear.default, x, *_floats(session, layer))


def _dynamic_linear(session: Session, x: Tensor, packed: Any, reduce_range: bool) -> Tensor:
    return _linear(session, _rounded(session, x, reduce_range), packed, is_narrow=reduce_range)


def _linear_of_floats(
    session: Session, x: Tensor, scale: float, zero_point: int, packed: Any
) -> Tensor:
    integers = quantize(session, x, Grid(scale, zero_point, torch.quint8))
    return _linear(session, dequantize(session, integers), packed)


def _convolution(
    session: Session, x: Tensor, packed: Any, *_: object, is_narrow: bool = True
) -> Tensor:
    count = x.ndim - 2  # a layer with one axis is packed as one with two
    layer = session.unpacker.layer(session, packed, rank=x.ndim, is_narrow=is_narrow)
    stride, padding, dilation, output_padding = (
        setting()[-count:]
        for setting in (packed.stride, packed.padding, packed.dilation, packed.output_padding)
    )
    operands = x, *_floats(session, layer), stride, padding
    if not packed.transpose():
        forward = getattr(aten, f"conv{count}d").default
        return session.record(forward, *operands, dilation, packed.groups())
    settings = dilation, True, output_padding, packed.groups()
    return session.record(aten.convolution.default, *operands, *settings)


def _dynamic_convolution(session: Session, x: Tensor, packed: Any, reduce_range: bool) -> Tensor:
    """PyTorch rounds its result to the grid of its input."""
    given = quantize_dynamically(session, x, torch.quint8, reduce_range=reduce_range)
    y = _convolution(session, dequantize(session, given), packed, is_narrow=reduce_range)
    return dequantize(session, quantize(session, y, given.grid))


def _convolution_plus(session: Session, x: Tensor, other: Tensor, packed: Any, *_: Any) -> Tensor:
    return session.record(aten.add.Tensor, _convolution(session, x, packed), other)


def _arithmetic(operator: _torch.Operator, session: Session, a: Any, b: Any, *_: object) -> Tensor:
    return session.record(operator, *((a, b) if isinstance(a, Tensor) else (b, a)))


def _add_number(session: Session, x: Tensor, number: Any, *, step: float) -> Tensor:
    """PyTorch first rounds the number to whole steps."""
    return session.record(aten.add.Tensor, x, round(float(number) / step) * step)


def _batch_norm(session: Session, x: Tensor, *args: Any) -> Tensor:
    *weights, eps, _, _ = args
    return session.record(aten.batch_norm.default, x, *weights, False, 0.0, eps, False)


def _instance_norm(session: Session, x: Tensor, weight: Any, bias: Any, eps: float, *_: Any) -> Any:
    settings = None, None, True, 0.0, eps, False
    return session.record(aten.instance_norm.default, x, weight, bias, *settings)


def _taking(operator: _torch.Operator, *places: int) -> Form:
    """The operator of ATen that takes the arguments at these places."""
    return lambda session, *args: session.record(operator, *(args[at] for at in places))


def _then(first: Form, operator: _torch.Operator, *places: int) -> Form:
    def form(session: Session, *args: Any) -> Tensor:
        return session.record(operator, first(session, *args), *(args[at] for at in places))

    return form


def _rows(session: Session, packed: Any, indices: Tensor, *_: object) -> Tensor:
    integers, scales, offsets = (
        session.record(aten.embedding.default, part, indices)
        for part in session.unpacker.table(session, packed)
    )
    return _scaled(session, integers, scales, offsets)


def _scaled(session: Session, integers: Tensor, scales: Tensor, offsets: Tensor) -> Tensor:
    floats = session.record(aten.to.dtype, integers, torch.float32)
    return session.record(aten.add.Tensor, session.record(aten.mul.Tensor, floats, scales), offsets)


def _bags(session: Session, packed: Any, indices: Tensor, offsets: Any, *args: Any) -> Tensor:
    _, _, is_pruned, weights, _, has_end = args
    if is_pruned:
        session.refuse("a pruned quantized EmbeddingBag cannot be captured")
    rows = _rows(session, packed, indices)
    if weights is not None:
        weights = session.record(aten.reshape.default, weights, [*indices.shape, 1])
        rows = session.record(aten.mul.Tensor, rows, weights)
    if offsets is None:
        return session.record(aten.sum.dim_IntList, rows, [1])
    kind = {"dtype": offsets.dtype, "device": offsets.device}
    places = session.record(aten.arange.default, indices.shape[0], **kind)
    settings = False, 0, False, None, has_end
    return session.record(aten.embedding_bag.default, rows, places, offsets, *settings)[0]


def _gates(session: Session, x: Tensor, state: Tensor, packed: tuple[Any, ...]) -> list[Tensor]:
    """Of a cell, which has its biases among its packed weights."""
    return [
        _dynamic_linear(session, one, weights, True)
        for one, weights in zip((x, state), packed, strict=False)
    ]


def _plain_cell(activation: Any, session: Session, x: Tensor, state: Tensor, *packed: Any) -> Any:
    gates = session.record(aten.add.Tensor, *_gates(session, x, state, packed))
    return session.record(activation, gates)


def _lstm_cell(session: Session, x: Tensor, state: list[Tensor], *packed: Any) -> Any:
    record = session.record
    gates = record(aten.add.Tensor, *_gates(session, x, state[0], packed))
    admit, keep, new, show = record(aten.chunk.default, gates, 4, 1)
    admit, keep, show = (record(aten.sigmoid.default, gate) for gate in (admit, keep, show))
    added = record(aten.mul.Tensor, admit, record(aten.tanh.default, new))
    cell = record(aten.add.Tensor, record(aten.mul.Tensor, keep, state[1]), added)
    return record(aten.mul.Tensor, show, record(aten.tanh.default, cell)), cell


def _gru_cell(session: Session, x: Tensor, state: Tensor, *packed: Any) -> Tensor:
    record = session.record
    given, own = (record(aten.chunk.default, g, 3, 1) for g in _gates(session, x, state, packed))
    reset, keep = (
        record(aten.sigmoid.default, record(aten.add.Tensor, given[at], own[at])) for at in (0, 1)
    )
    new = record(aten.add.Tensor, given[2], record(aten.mul.Tensor, reset, own[2]))
    return record(aten.lerp.Tensor, record(aten.tanh.default, new), state, keep)


def recurrent(session: Session, operator: _torch.Operator, args: list[Any]) -> Any:
    """`quantized_lstm` and `quantized_gru`, as the layer in floats with dequantized weights."""
    name, _, overload = operator.__name__.removeprefix("quantized_").partition(".")
    at = 2 if overload == "input" else 3
    has_biases, is_rounded = args[at + 1], False
    weights: list[Tensor | None] = []
    for packed in args[at]:
        layers = session.unpacker.cell(session, packed)
        is_rounded |= layers[0].weight.is_quantized
        matrices, biases = zip(*(_floats(session, layer) for layer in layers), strict=True)
        weights += [*matrices, *biases] if has_biases else matrices
    if is_rounded:
        message = (
            f"The graph has this {name.upper()} with its quantized weights, but does not round its "
            "inputs and states to seven bits as PyTorch does. The results differ by that rounding."
        )
        session.find(Kind.QUANTIZATION, name, message)
    plain = getattr(getattr(aten, name), overload)
    count = len(_torch.schema(plain).arguments)
    return session.record(plain, *args[:at], weights, *args[at + 1 : count])


def int4_product(session: Session, x: Tensor, packed: Tensor, size: int, grid: Tensor) -> Tensor:
    """Each group of `size` weights is `integer * scale + offset`. The offsets meet sums of `x`."""
    record = session.record
    scales, offsets = (record(aten.select.int, grid, 2, part) for part in (0, 1))
    integers = record(_quantization.UNPACK_INT4, packed)
    scales = record(aten.t.default, scales)
    weight = record(_quantization.DEQUANTIZE_GROUPS, integers, scales, size, -8, 7)
    groups = record(aten.reshape.default, x, [x.shape[0], real(grid).shape[0], size])
    shifts = record(aten.mm.default, record(aten.sum.dim_IntList, groups, [2]), offsets)
    return record(aten.linear.default, x, weight, shifts)


_FORMS: dict[str, Form] = {
    "linear": _linear,
    "linear_dynamic": _dynamic_linear,
    "linear_dynamic_fp16": _linear,
    "linear_leaky": _then(_linear, aten.leaky_relu.default, 4),
    "linear_tanh": _then(_linear, aten.tanh.default),
    "linear_with_input_q_dq_qweight_dq_output_fp32": _linear_of_floats,
    "conv": _convolution,
    "conv_transpose": _convolution,
    "conv_dynamic": _dynamic_convolution,
    "conv_transpose_dynamic": _dynamic_convolution,
    "conv_add": _convolution_plus,
    "add": functools.partial(_arithmetic, aten.add.Tensor),
    "mul": functools.partial(_arithmetic, aten.mul.Tensor),
    "mul_scalar": functools.partial(_arithmetic, aten.mul.Tensor),
    "matmul": _taking(aten.matmul.default, 0, 1),
    "cat": _taking(aten.cat.default, 0, 1),
    "batch_norm": _batch_norm,
    "layer_norm": _taking(aten.layer_norm.default, 0, 1, 2, 3, 4),
    "group_norm": _taking(aten.group_norm.default, 0, 1, 2, 3, 4),
    "instance_norm": _instance_norm,
    "relu6": _taking(aten.relu6.default, 0),
    "leaky": _taking(aten.leaky_relu.default, 0, 1),
    "prelu": _taking(aten.prelu.default, 0, 1),
    "elu": _taking(aten.elu.default, 0, 3, 4, 5),
    "celu": _taking(aten.celu.default, 0, 3),
    "hardswish": _taking(aten.hardswish.default, 0),
    "sigmoid": _taking(aten.sigmoid.default, 0),
    "softmax": _taking(aten.softmax.int, 0, 1),
    "threshold": _taking(aten.threshold.default, 0, 1, 2),
    "clamp": _taking(aten.clamp.default, 0, 1, 2),
    "dropout": _taking(aten.dropout.default, 0, 3, 4),
    "embedding_byte": _rows,
    "embedding_4bit": _rows,
    "embedding_bag_byte": _bags,
    "embedding_bag_4bit": _bags,
    "lstm_cell_dynamic": _lstm_cell,
    "gru_cell_dynamic": _gru_cell,
    "rnn_tanh_cell_dynamic": functools.partial(_plain_cell, aten.tanh.default),
    "rnn_cell_dynamic": functools.partial(_plain_cell, aten.relu.default),
}
_RELU_IS_INSIDE = ("leaky", "linear_leaky", "rnn_cell_dynamic")


def find(operator: _torch.Operator, step: float | None = None) -> Form | None:
    """`step` is the scale of the first quantized operand."""
    name, _, overload = operator.__name__.removeprefix("quantized_").partition(".")
    if name.startswith("max_pool"):
        return _taking(getattr(aten, name).default, *range(6))
    key = re.sub(r"[123]d|_relu", "", name)
    form = _FORMS.get(key) if "out" not in overload else None
    if key == "add_scalar" or (key, overload) == ("add", "Scalar"):
        form = functools.partial(_add_number, step=step) if step else None
    has_relu = "_relu" in name and key not in _RELU_IS_INSIDE
    return _then(form, aten.relu.default) if form and has_relu else form
