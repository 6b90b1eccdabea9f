"""Python's values against a script's declared types."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from . import builtins

_FROM_TENSOR = {
    "IntType": builtins.as_int,
    "FloatType": builtins.as_float,
    "BoolType": builtins.as_bool,
}
_PYTHON_TYPES: dict[str, Any] = {
    "TensorType": (Tensor,),
    "IntType": (int,),
    "FloatType": (float,),
    "NumberType": (int, float),
    "BoolType": (bool,),
    "StringType": (str,),
    "NoneType": (type(None),),
    "ListType": (list,),
    "TupleType": (tuple,),
    "DictType": (dict,),
    "DeviceObjType": (torch.device,),
    "AnyType": (object,),
}


def has_type(value: Any, declared: Any) -> bool:
    kind, inner = declared.kind(), declared.containedTypes()
    if kind in ("OptionalType", "UnionType"):
        is_none = value is None and kind == "OptionalType"
        return is_none or any(has_type(value, option) for option in inner)
    if kind not in _PYTHON_TYPES:  # `list`, `tuple` or a class
        name = str(declared)
        return getattr(value, "__script_type__", type(value).__name__) == name
    if not isinstance(value, _PYTHON_TYPES[kind]) or (kind == "IntType" and type(value) is bool):
        return False
    if kind == "TupleType":
        return len(value) == len(inner) and all(map(has_type, value, inner))
    items = value.values() if kind == "DictType" else value if kind == "ListType" else ()
    return all(has_type(item, inner[-1]) for item in items)


def _as_declared(value: Any, declared: Any) -> Any:
    """Convert an argument as a call from Python does, which also copies lists and dicts."""
    kind, inner = declared.kind(), declared.containedTypes()
    if kind == "OptionalType":
        return None if value is None else _as_declared(value, inner[0])
    if kind == "IntType" and isinstance(value, torch.dtype | torch.layout | torch.memory_format):
        return builtins.encoded(value)
    if kind in _FROM_TENSOR:
        return _FROM_TENSOR[kind](value)
    if kind == "ListType":
        return [_as_declared(item, inner[0]) for item in value]
    if kind == "TupleType":
        return tuple(map(_as_declared, value, inner))
    if kind == "DictType":
        return {key: _as_declared(item, inner[1]) for key, item in value.items()}
    return value


def bind(schema: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    parameters = schema.arguments
    extra = kwargs.keys() - {parameter.name for parameter in parameters[len(args) :]}
    if len(args) > len(parameters) or extra:
        raise RuntimeError(f"{schema.name}() got too many arguments. Declaration: {schema}")
    bound = list(args)
    for parameter in parameters[len(args) :]:
        if parameter.name not in kwargs and not parameter.has_default_value():
            raise RuntimeError(f"{schema.name}() is missing '{parameter.name}': {schema}")
        bound.append(kwargs.get(parameter.name, parameter.default_value))
    return [_as_declared(value, p.type) for value, p in zip(bound, parameters, strict=True)]
