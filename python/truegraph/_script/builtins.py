"""TorchScript's operators on numbers, lists and dicts, in Python, so that symbols pass through.

Any that is not here runs in PyTorch, which asks for each number's value and so leaves a guard.
"""

from __future__ import annotations

import math
import operator
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._errors import UnsupportedError
from .._record import ranges
from .._record.numbers import pinned
from .._record.substitutes import symbolic
from .._record.wrapper import mapped

# By the numbers that stand for them in a script.
_DTYPES = {
    **dict(enumerate((torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64))),
    **dict(enumerate((torch.float16, torch.float32, torch.float64), start=5)),
    **dict(enumerate((torch.complex32, torch.complex64, torch.complex128, torch.bool), start=8)),
    15: torch.bfloat16,
    **dict(enumerate((torch.float8_e5m2, torch.float8_e4m3fn), start=23)),
    **dict(enumerate((torch.uint16, torch.uint32, torch.uint64), start=27)),
}
_MEMORY_FORMATS = {0: torch.contiguous_format, 2: torch.channels_last, 3: torch.channels_last_3d}


class Size:
    """A number that a trace treats as a tensor of rank 0. It becomes one only where it must."""

    def __init__(self, number: Any, constant: Tensor | None = None) -> None:
        self.number = number
        self._constant = constant

    def tensor(self) -> Tensor:
        if self._constant is not None:
            return self._constant
        is_float = isinstance(self.number, float)
        dtype = torch.bool if isinstance(self.number, bool) else torch.int64
        return torch.scalar_tensor(self.number, dtype=torch.float64 if is_float else dtype)


def with_tensors(value: Any) -> Any:
    """Turn a trace's sizes into the tensors that they stand for."""
    if isinstance(value, Size):
        return value.tensor()
    if type(value) in (list, tuple) and any(isinstance(i, (Size, list, tuple)) for i in value):
        return type(value)(map(with_tensors, value))
    return value


def _converter(kind: type) -> Callable[[Any], Any]:
    convert = symbolic(kind)
    return lambda value: convert(value.number if isinstance(value, Size) else value)


as_int, as_float, as_bool = _converter(int), _converter(float), _converter(bool)


def _tensor(data: Any, dtype: int | None, device: Any, requires_grad: bool = False) -> Tensor:
    return torch.tensor(data, dtype=None if dtype is None else _DTYPES[dtype], device=device)


def decoded(argument: Any, value: Any) -> Any:
    """A factory's option as Python has it, where a script has a number."""
    if value is None or argument.name not in ("dtype", "layout"):
        return value
    return _DTYPES[value] if argument.name == "dtype" else (torch.strided,)[value]


def encoded(option: torch.dtype | torch.layout | torch.memory_format) -> int:
    """The number that a script has for an option that Python passes."""
    for table in (_DTYPES, _MEMORY_FORMATS, {0: torch.strided}, {1: torch.preserve_format}):
        for number, meaning in table.items():
            if meaning is option:
                return number
    raise UnsupportedError(f"a call of TorchScript with {option} cannot be captured")


def _returning_first(change: Callable[..., Any]) -> Callable[..., Any]:
    def changed(first: Any, *args: Any) -> Any:
        change(first, *args)
        return first

    return changed


def _method(name: str) -> Callable[..., Any]:
    return lambda first, *args: getattr(first, name)(*args)


def _is_contiguous(tensor: Tensor, memory_format: int = 0) -> bool:
    return tensor.is_contiguous(memory_format=_MEMORY_FORMATS[memory_format])


def _text(value: Any) -> str:
    return str(mapped(pinned, value))


def _same(value: Any) -> Any:
    return value


_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_ARITHMETIC = ("add", "sub", "mul", "neg", "floordiv", "pow")
_MATH = ("sqrt", "exp", "log", "log10", "sin", "cos", "tan", "tanh", "fabs")
_CONTAINER_METHODS = ("clear", "copy", "extend", "get", "insert", "pop", "popitem", "remove")

# For a first argument that is not a tensor.
ON_PLAIN: dict[str, Callable[..., Any]] = {
    **{f"aten::{name}": getattr(operator, name) for name in (*_COMPARISONS, *_ARITHMETIC)},
    **{f"aten::{name}": _method(name) for name in (*_CONTAINER_METHODS, "reverse", "setdefault")},
    **{f"aten::{name}": symbolic(getattr(math, name)) for name in _MATH},
    "aten::div": operator.truediv,
    "aten::remainder": operator.mod,
    "aten::floor": math.floor,
    "aten::ceil": math.ceil,
    "aten::round": round,
    "aten::sum": sum,
    "aten::__and__": operator.and_,
    "aten::__or__": operator.or_,
    "aten::__xor__": operator.xor,
    "aten::__lshift__": operator.lshift,
    "aten::__rshift__": operator.rshift,
    "aten::divmod": divmod,
    "aten::sorted": sorted,
    "aten::__not__": operator.not_,
    "aten::__range_length": ranges.length,
    "aten::__derive_index": lambda index, start, step: start + index * step,
    "aten::__getitem__": operator.getitem,
    "aten::__contains__": operator.contains,
    "aten::_set_item": _returning_first(operator.setitem),
    "aten::Delete": operator.delitem,
    "aten::append": _returning_first(_method("append")),
    "aten::add_": operator.iadd,
    "aten::mul_": operator.imul,
    "aten::update": _method("update"),
    "aten::sort": lambda items, reverse: items.sort(reverse=reverse),
    "aten::select": operator.getitem,
    "aten::slice": lambda items, *bounds: items[slice(*bounds)],
    "aten::len": len,
    "aten::list": list,
    "aten::Size": list,
    "aten::dict": dict,
    "aten::keys": list,
    "aten::values": lambda mapping: list(mapping.values()),
    "aten::items": lambda mapping: list(mapping.items()),
    "aten::format": str.format,
    "aten::warn": lambda message, level: warnings.warn(message, stacklevel=2),
    "aten::tensor": _tensor,
    "aten::as_tensor": _tensor,
    "prim::abs": abs,
    "prim::min": symbolic(min),
    "prim::max": symbolic(max),
    "prim::NumToTensor": Size,
    "prim::TupleIndex": operator.getitem,
    "prim::EnumName": operator.attrgetter("name"),
    "prim::EnumValue": operator.attrgetter("value"),
}

# For any first argument.
ON_ANY: dict[str, Callable[..., Any]] = {
    "aten::Int": as_int,
    "aten::IntImplicit": as_int,
    "aten::Float": as_float,
    "aten::FloatImplicit": as_float,
    "aten::Bool": as_bool,
    "aten::str": _text,
    "aten::__is__": operator.is_,
    "aten::__isnot__": operator.is_not,
    "aten::_unwrap_optional": _same,
    "aten::wait": _same,
    "prim::unchecked_cast": _same,
    "prim::unchecked_unwrap_optional": _same,
    "prim::Uninitialized": lambda: None,
    "prim::Print": print,
    "prim::ListConstruct": lambda *items: list(items),
    "prim::DictConstruct": lambda *items: dict(zip(items[::2], items[1::2], strict=True)),
}

# PyTorch would answer these with plain numbers.
ON_TENSOR: dict[str, Callable[..., Any]] = {
    "aten::size": lambda tensor, *dim: tensor.size(*dim) if dim else list(tensor.size()),
    "aten::stride": lambda tensor, *dim: tensor.stride(*dim) if dim else list(tensor.stride()),
    "aten::len": lambda tensor: tensor.size(0),
    "aten::dim": _method("dim"),
    "aten::numel": _method("numel"),
    "aten::storage_offset": _method("storage_offset"),
    "aten::is_contiguous": _is_contiguous,
    "aten::is_floating_point": _method("is_floating_point"),
    "aten::is_complex": _method("is_complex"),
    "aten::item": _method("item"),
    "aten::ScalarImplicit": _method("item"),
    "prim::tolist": lambda tensor, *types: tensor.tolist(),
}


def _divide(a: Any, b: Any, rounding: str | None = None) -> Any:
    if rounding == "trunc" and a >= 0 and b > 0:
        rounding = "floor"
    return a // b if rounding == "floor" else NotImplemented


_ON_SIZES: dict[str, Callable[..., Any]] = {
    "aten::add": lambda a, b, alpha: a + alpha * b,
    "aten::sub": lambda a, b, alpha: a - alpha * b,
    "aten::rsub": lambda a, b, alpha: b - alpha * a,
    "aten::mul": operator.mul,
    "aten::neg": operator.neg,
    "aten::div": _divide,
    "aten::floor_divide": operator.floordiv,
    "aten::remainder": operator.mod,
}


def on_sizes(kind: str, inputs: list[Any]) -> Any:
    """What a trace's operator makes of whole sizes; NotImplemented if that takes tensors."""
    numbers = [value.number if isinstance(value, Size) else value for value in inputs]
    if not all(isinstance(number, int | str) for number in numbers):
        return NotImplemented
    if kind in ("aten::Int", "aten::IntImplicit", "aten::ScalarImplicit"):
        return numbers[0]
    # After an in-place operator, a trace goes on with its result.
    function = _ON_SIZES.get(kind.removesuffix("_"))
    result = function(*numbers) if function else NotImplemented
    return result if result is NotImplemented else Size(result)
