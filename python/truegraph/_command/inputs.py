"""The option `--input`: from `x=f32[batch,3,224,224]` to an example."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence, Set
from typing import Any

import torch
from torch import Tensor

from .._call.arguments import Parameters
from .._errors import UsageError
from .example import Example, converted

_SPEC = re.compile(r"\s*(?P<name>[^=\s]+)\s*=\s*(?P<type>\w+)\s*\[(?P<sizes>.*)\]\s*")
_SIZE = re.compile(r"\s*(?:(?P<fixed>[0-9]+)|(?P<name>[^\W\d]\w*)\s*(?:=\s*(?P<hint>[0-9]+))?)\s*")
_DEFAULT_HINT = 2
_TYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "u8": torch.uint8,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "bool": torch.bool,
}


@dataclasses.dataclass(frozen=True)
class Input:
    name: str
    value: Tensor
    axes: dict[int, str]


def parse(specs: Sequence[str]) -> list[Input]:
    parsed: dict[str, tuple[torch.dtype, list[re.Match[str]]]] = {}
    hints: dict[str, int] = {}
    for spec in specs:
        name, dtype, sizes = _parts(spec)
        if name in parsed:
            raise UsageError(f"--input gives `{name}` twice")
        parsed[name] = dtype, sizes
        for size in filter(lambda size: size["hint"], sizes):
            if hints.setdefault(size["name"], int(size["hint"])) != int(size["hint"]):
                raise UsageError(f"--input gives the size `{size['name']}` two values")
    generator = torch.Generator().manual_seed(0)
    inputs = []
    for name, (dtype, sizes) in parsed.items():
        shape = [int(size["fixed"] or hints.get(size["name"], _DEFAULT_HINT)) for size in sizes]
        try:
            value = torch.ones(shape, dtype=dtype)  # valid as a token, a mask and a length
        except (RuntimeError, TypeError):
            raise UsageError(f"--input `{name}` is too large: {shape}") from None
        if dtype.is_floating_point:
            value.normal_(generator=generator)
        axes = {axis: size["name"] for axis, size in enumerate(sizes) if size["name"]}
        inputs.append(Input(name, value, axes))
    return inputs


def _parts(spec: str) -> tuple[str, torch.dtype, list[re.Match[str]]]:
    whole = _SPEC.fullmatch(spec)
    if not whole:
        raise UsageError(f'--input takes the form "x=f32[batch,3,224,224]", not "{spec}"')
    if whole["type"] not in _TYPES:
        raise UsageError(f"--input has no type `{whole['type']}`; there are {', '.join(_TYPES)}")
    sizes = []
    for text in whole["sizes"].split(",") if whole["sizes"].strip() else ():
        size = _SIZE.fullmatch(text)
        if not size:
            raise UsageError(f'a size of --input is like 3, batch or batch=4, not "{text}"')
        sizes.append(size)
    return whole["name"], _TYPES[whole["type"]], sizes


def example_of(
    model: Any, inputs: Sequence[Input], dtype: torch.dtype | None, keywords: Set[str] | None = None
) -> Example:
    """The inputs named in `keywords` go by keyword. By default all do, if each has the name of a
    parameter, and otherwise none."""
    values = {one.name: converted(one.value, dtype) for one in inputs}
    if keywords is None:
        keywords = values.keys() if values.keys() <= set(Parameters(model).keywords) else set()
    args = {name: value for name, value in values.items() if name not in keywords}
    kwargs = {name: value for name, value in values.items() if name in keywords}
    options = {
        "input_names": [*args, *kwargs],
        "dynamic_axes": {one.name: one.axes for one in inputs if one.axes},
    }
    return Example(model, tuple(args.values()), kwargs, options)
