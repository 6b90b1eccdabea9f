"""Inputs near the example, for verification."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from .._call.arguments import Call

Sizes = dict[str, int]
Candidate = tuple[list[Any], str]  # the inputs, and how to name them after "for"

_NEAR: list[Callable[[int], int]] = [
    lambda n: n + 1,
    lambda n: (n + 1) // 2,
    lambda n: 2 * n,
    lambda n: n - 1 if n > 1 else n,
]
_FAR: list[Callable[[int], int]] = [
    lambda n: 1,
    lambda n: n + 2,
    lambda n: n + 3,
    lambda n: 4 * n,
    lambda n: 0,
]
_FOR_FLOATS: dict[str, Callable[[Tensor], Tensor]] = {
    "negated": torch.neg,
    "times 8": lambda x: x * 8,
    "times 1/16": lambda x: x / 16,
    "zero": torch.zeros_like,
    "reversed": lambda x: x.flatten().flip(0).view(x.shape),
    "plus 1": lambda x: x + 1,
    "minus 1": lambda x: x - 1,
}
_FOR_INTEGERS: dict[str, Callable[[Tensor], Tensor]] = {
    "halved": lambda x: x // 2,
    "plus 1": lambda x: x + 1,
    "reversed": _FOR_FLOATS["reversed"],
    "zero": torch.zeros_like,
    "doubled": lambda x: x * 2,
}


def at_other_sizes(example: Call) -> Iterator[Candidate]:
    """Likeliest first: guards often want a multiple, or a bound."""
    return _with_sizes(example, _NEAR)


def for_other_paths(example: Call) -> Iterator[Candidate]:
    """Other sizes and other elements, in turns."""
    sized, changed = _with_sizes(example, _NEAR + _FAR), _with_elements(example)
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(sized, changed)))


def _with_sizes(example: Call, changes: list[Callable[[int], int]]) -> Iterator[Candidate]:
    sizes = {
        symbol: one.value.shape[axis] if isinstance(one.value, Tensor) else one.value
        for one in example.inputs
        for axis, symbol in one.symbols.items()
    }
    together = [{name: change(size) for name, size in sizes.items()} for change in changes]
    alone = [sizes | {name: change(sizes[name])} for change in changes for name in sizes]
    tried = [sizes]
    for candidate in together + alone:
        if candidate not in tried:
            tried.append(candidate)
            inputs = [_resized(one.value, one.symbols, candidate) for one in example.inputs]
            yield inputs, ", ".join(f"{name} = {size}" for name, size in candidate.items())


def _with_elements(example: Call) -> Iterator[Candidate]:
    inputs = [one.value for one in example.inputs]
    for turn in range(len(_FOR_FLOATS)):
        for at, one in enumerate(example.inputs):
            for how, change in list(_changes_for(one.value).items())[turn : turn + 1]:
                try:
                    changed = change(one.value.detach())
                except NotImplementedError:  # PyTorch has little arithmetic for some narrow types
                    continue
                yield [*inputs[:at], changed, *inputs[at + 1 :]], f"`{one.name}` {how}"


def _changes_for(value: object) -> dict[str, Callable[[Tensor], Tensor]]:
    if not isinstance(value, Tensor):
        return {}
    if value.dtype is torch.bool:
        return {"inverted": torch.logical_not, "true": torch.ones_like, "false": torch.zeros_like}
    return _FOR_FLOATS if value.is_floating_point() or value.is_complex() else _FOR_INTEGERS


def _resized(value: Any, symbols: Mapping[int, str], sizes: Mapping[str, int]) -> Any:
    """The example's own elements, cut or repeated, so that tokens and indices stay valid.

    Repeats of fractions shrink a little: a runtime may order equal elements in another way.
    """
    if not isinstance(value, Tensor):
        return sizes[symbols[0]]
    value = value.detach()
    has_fractions = value.is_floating_point() and bool(value.nan_to_num().frac().any())
    for axis, symbol in symbols.items():
        if size := value.shape[axis]:
            value = value.index_select(
                axis, torch.arange(sizes[symbol], device=value.device) % size
            )
            if has_fractions:
                value.movedim(axis, 0)[size:] *= 0.97 ** (axis + 1)
        else:
            value = value.new_zeros(*value.shape[:axis], sizes[symbol], *value.shape[axis + 1 :])
    return value
