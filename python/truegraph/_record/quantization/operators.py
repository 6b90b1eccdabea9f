"""Operators that take or give quantized tensors, or packed weights.

Each is recorded as: dequantize the operands, compute in floats, quantize the result. PyTorch's own
kernel runs too. It gives the result's grid and the example's elements, and checks that form.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from ... import _core, _torch
from ..._findings import Kind
from ..numbers import pinned
from ..signatures import base_name
from ..wrapper import Wrapper, mapped, operands, real
from . import in_floats, observers, tensor
from .tensor import Grid, Quantized, as_in_eager, dequantize, quantize

if TYPE_CHECKING:
    from ..session import Session

aten = torch.ops.aten
Keywords = dict[str, Any] | None
Special = Callable[["Session", _torch.Operator, Any, Keywords], Any]

_FLOAT_TOLERANCE = 0.03  # of the largest element, for layers that round their inputs


def _in_order(operator: _torch.Operator, args: Any, kwargs: Keywords) -> list[Any]:
    rest = _torch.schema(operator).arguments[len(args) :]
    return [*args, *((kwargs or {}).get(one.name, one.default_value) for one in rest)]


def _in_eager(session: Session, operator: _torch.Operator, args: Any, kwargs: Keywords) -> Any:
    try:
        return operator(*mapped(as_in_eager, args), **mapped(as_in_eager, kwargs or {}))
    except Exception as error:
        session.on_raise(operator.name(), error)
        raise


def _number(session: Session, value: Any) -> Any:
    """With a guard, where it is a tensor's."""
    is_tensor = isinstance(value, Tensor)
    return pinned(session.record(aten.item.default, value)) if is_tensor else value


def _result_grid(session: Session, wanted: Tensor, first: Grid | None, is_given: bool) -> Grid:
    """Unless it `is_given` in the arguments, it follows from that of the `first` operand."""
    if wanted.qscheme() != torch.per_tensor_affine:
        if first is None or first.axis != wanted.q_per_channel_axis():
            session.refuse("this use of a tensor with a scale for each channel cannot be captured")
        return first
    grid = tensor.grid_of(session, wanted)
    if first is not None and first.axis is None and not is_given:
        for part in (first.scale, first.zero_point):
            _number(session, part)
    return grid


def _take_elements(session: Session, name: str, recorded: Tensor, wanted: Tensor) -> None:
    """Has the run go on from PyTorch's own result, which rounding may set apart from the form's."""
    found = real(recorded)
    if found.shape != wanted.shape:
        session.refuse(f"`{name}` cannot be captured with these arguments")
    if found.numel() and not found.is_meta:
        distance = float((found.double() - wanted.double()).abs().max())
        is_float = found.is_floating_point()
        if distance > (_FLOAT_TOLERANCE * float(wanted.abs().max()) if is_float else 1):
            message = (
                f"PyTorch's kernel for `{name}` differs from exact arithmetic, which the graph "
                f"has, by up to {distance:.3g}{'' if is_float else ' steps'}."
            )
            session.find(Kind.QUANTIZATION, name, message)
    found.copy_(wanted)


def _rounded_as(
    session: Session, name: str, floats: Any, wanted: Any, grid_for: Callable[[Tensor], Grid]
) -> Any:
    """The recorded result, with its tensors quantized where PyTorch's are."""
    if isinstance(wanted, list | tuple):
        pairs = zip(floats, wanted, strict=True)
        return type(wanted)(_rounded_as(session, name, *pair, grid_for) for pair in pairs)
    if not isinstance(wanted, Tensor):
        return floats
    if not wanted.is_quantized:
        if wanted.is_floating_point():
            _take_elements(session, name, floats, wanted)
        return floats
    result = quantize(session, floats, grid_for(wanted))
    _take_elements(session, name, result.integers, wanted.int_repr())
    return result


def _record(session: Session, operator: _torch.Operator, args: Any, kwargs: Keywords) -> Any:
    """As for any operands that are not quantized."""
    return session.recorder.__torch_dispatch__(operator, (), tuple(args), kwargs)


def _compute(session: Session, operator: _torch.Operator, args: Any, kwargs: Keywords) -> Any:
    schema, name = _torch.schema(operator), base_name(operator)
    grid = next((one.grid for one in operands(args) if type(one) is Quantized), None)
    wanted = _in_eager(session, operator, args, kwargs)
    given = _in_order(operator, args, kwargs)
    settings = dict(zip((one.name for one in schema.arguments), given, strict=True))
    floats_of = functools.partial(dequantize, session)
    if operator.namespace == "aten" and not name.startswith("quantized_"):
        floats = _record(session, operator, mapped(floats_of, args), mapped(floats_of, kwargs))
    else:
        step = None if grid is None or grid.axis is not None else float(real(grid.scale))
        form = in_floats.find(operator, step)
        if form is None:
            session.refuse(f"`{schema.name}` cannot be captured on quantized tensors")
        floats = form(session, *mapped(floats_of, given))
    is_given = any("zero_point" in key and value is not None for key, value in settings.items())
    grid_for = functools.partial(_result_grid, session, first=grid, is_given=is_given)
    result = _rounded_as(session, name, floats, wanted, grid_for)
    is_in_place = settings.get("inplace") and name == "relu6"
    if not (schema.is_mutable or is_in_place) or type(args[0]) is not Quantized:
        return args[0] if schema.is_mutable else result
    target = args[0]
    if type(target.integers) is not Wrapper or not _is_same_grid(result.grid, target.grid):
        session.refuse(f"`{name}` changes a quantized weight or a scale, which cannot be captured")
    session.record(aten.copy_.default, target.integers, result.integers)
    return target


def _is_same_grid(a: Grid, b: Grid) -> bool:
    if a.axis is not None or b.axis is not None:
        return a is b
    return all(
        float(real(one)) == float(real(other)) for one, other in zip(a[:2], b[:2], strict=True)
    )


def _view(session: Session, operator: _torch.Operator, args: Any, kwargs: Keywords) -> Any:
    whole, *settings = args
    if whole.grid.axis is not None:  # the view may move or drop that axis
        session.refuse("a view of a tensor with a scale for each channel cannot be captured")
    result = _record(session, operator, [whole.integers, *map(_integers, settings)], kwargs)
    return mapped(lambda part: Quantized.of(part, whole.grid), result)


def _integers(value: Any) -> Any:
    return value.integers if type(value) is Quantized else value


_QUESTIONS: dict[str, Callable[[Session, Quantized], Any]] = {
    "int_repr": lambda session, x: session.record(aten.clone.default, x.integers),
    "q_scale": lambda session, x: _number(session, x.grid.scale),
    "q_zero_point": lambda session, x: _number(session, x.grid.zero_point),
    "q_per_channel_axis": lambda session, x: x.grid.axis,
    "q_per_channel_scales": lambda session, x: session.record(
        aten.to.dtype, x.grid.scale, torch.float64
    ),
    "q_per_channel_zero_points": lambda session, x: session.record(
        aten.to.dtype, x.grid.zero_point, torch.int64
    ),
}


def on_quantized(session: Session, operator: _torch.Operator, args: Any, kwargs: Keywords) -> Any:
    """For an operator that has a quantized operand or a packed one."""
    with _torch.Aside():
        args, kwargs = mapped(functools.partial(session.unpacker.tensor, session), (args, kwargs))
        schema, name = _torch.schema(operator), base_name(operator)
        traits = _core.operator_traits(str(schema))
        if traits["unrecorded"] or traits["measures"] or operator.namespace == "prim":
            return _record(session, operator, mapped(_integers, args), kwargs)
        if name == "dequantize":
            return mapped(functools.partial(dequantize, session), args[0])
        if name in _QUESTIONS:
            _in_eager(session, operator, args, kwargs)  # for its errors
            return _QUESTIONS[name](session, args[0])
        is_dropout = operator.namespace == "aten" and name.rstrip("_").endswith("dropout")
        if is_dropout and not args[-1]:
            return args[0]  # not in training
        is_view = any(one.alias_info and not one.alias_info.is_write for one in schema.returns)
        if is_view and name != "to" and type(args[0]) is Quantized:
            return _view(session, operator, args, kwargs)
        return _compute(session, operator, args, kwargs)


# Operators that have no quantized operand.


def _quantize(session: Session, operator: _torch.Operator, args: Any, kwargs: Keywords) -> Any:
    with _torch.Aside():
        wanted = _in_eager(session, operator, args, kwargs)
        x, *settings = _in_order(operator, args, kwargs)
        if operator is aten.quantize_per_tensor_dynamic.default:
            if not wanted.is_quantized:
                return session.record(aten.to.dtype, x, wanted.dtype)
            is_narrow = settings[1] and _torch.quantized_engine() != "qnnpack"
            result = tensor.quantize_dynamically(session, x, wanted.dtype, reduce_range=is_narrow)
        else:
            result = quantize(session, x, _given_grid(wanted, settings))
        _take_elements(session, "quantize", result.integers, wanted.int_repr())
        return result


def _given_grid(wanted: Tensor, settings: list[Any]) -> Grid:
    axis = None if wanted.qscheme() == torch.per_tensor_affine else wanted.q_per_channel_axis()
    return Grid(settings[0], settings[1], wanted.dtype, axis)


def _from_integers(session: Session, operator: _torch.Operator, args: Any, kwargs: Keywords) -> Any:
    with _torch.Aside():
        grid = _given_grid(_in_eager(session, operator, args, kwargs), args[1:])
        return Quantized.of(session.record(aten.clone.default, args[0]), grid)


def _recurrent(session: Session, operator: _torch.Operator, args: Any, kwargs: Keywords) -> Any:
    with _torch.Aside():
        wanted = _in_eager(session, operator, args, kwargs)
        results = in_floats.recurrent(session, operator, _in_order(operator, args, kwargs))
        for recorded, elements in zip(results, wanted, strict=True):
            real(recorded).copy_(elements)
        return results


def _int4_product(session: Session, operator: _torch.Operator, args: Any, kwargs: Keywords) -> Any:
    with _torch.Aside():
        wanted = _in_eager(session, operator, args, kwargs)
        result = in_floats.int4_product(session, *args)
        _take_elements(session, base_name(operator), result, wanted)
        return result


def _observer(session: Session, operator: _torch.Operator, args: Any, kwargs: Keywords) -> Any:
    with _torch.Aside():
        return observers.fake_quantize(session, *_in_order(operator, args, kwargs))


def _choose_qparams_affine(
    session: Session, operator: _torch.Operator, args: Any, kwargs: Keywords
) -> Any:
    """A Python function of torchao, which would ask whether each dynamic size is 1.

    Where each block is whole axes, it gets the two ends of each instead, and those twice over.
    """
    x, mapping, blocks, *settings, keeps_axes = _in_order(operator, args, kwargs)
    with _torch.as_when_dispatched(), _torch.dispatch_mode(session.recorder):
        axes = [at for at, block in enumerate(blocks) if type(block) is not int or block != 1]
        if not axes or len(blocks) != x.ndim or any(blocks[at] != x.shape[at] for at in axes):
            return _torch.run_composite(operator, x, mapping, blocks, *settings, keeps_axes)
        low, high = x.amin(axes, keeps_axes), x.amax(axes, keeps_axes)
        ends = torch.stack((low, high), -1).reshape(-1, 2).repeat(2, 1)
        grid = _torch.run_composite(operator, ends, mapping, [1, 2], *settings, False)
        return tuple(part.reshape(2, -1)[0].reshape(low.shape) for part in grid)


_SPECIALS: dict[str, Special] = {
    "aten::quantize_per_tensor": _quantize,
    "aten::quantize_per_tensor.tensor_qparams": _quantize,
    "aten::quantize_per_tensor_dynamic": _quantize,
    "aten::quantize_per_channel": _quantize,
    "aten::_make_per_tensor_quantized_tensor": _from_integers,
    "aten::_make_per_channel_quantized_tensor": _from_integers,
    "aten::quantized_lstm.input": _recurrent,
    "aten::quantized_lstm.data": _recurrent,
    "aten::quantized_gru.input": _recurrent,
    "aten::quantized_gru.data": _recurrent,
    "aten::_weight_int4pack_mm_for_cpu": _int4_product,
    "aten::fused_moving_avg_obs_fake_quant": _observer,
    "torchao::choose_qparams_affine": _choose_qparams_affine,
}


def special_for(operator: _torch.Operator) -> Special | None:
    if operator.name().startswith("quantized::") and in_floats.find(operator):
        return on_quantized
    return _SPECIALS.get(operator.name())
