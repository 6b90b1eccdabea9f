"""Ranges whose bounds may be symbolic."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

from .numbers import maximum


def bounds(*args: Any) -> tuple[Any, Any, Any]:
    """The start, the stop and the step of `range(*args)`."""
    start, stop, step = (*args, 1)[:3] if len(args) > 1 else (0, *args, 1)
    return start, stop, step


def length(start: Any, stop: Any, step: Any) -> Any:
    return maximum(-((start - stop) // step), 0)


class Range:
    """A `range` of symbolic numbers. It indexes a tensor as it is, and any other use pins them.

    It has no `__getitem__`, since PyTorch looks through every sequence in a subscript.
    """

    __class__ = range  # type: ignore[assignment]

    def __init__(self, start: int, stop: int, step: int, is_list: bool = False) -> None:
        self.start, self.stop, self.step = start, stop, step
        self.length = length(start, stop, step)
        self.is_list = is_list  # `[self]` stands for `list(self)`
        self._end = start + self.length * step  # never before the start, as `arange` requires

    @staticmethod
    def of(value: object) -> Range | None:
        if type(value) is list and len(value) == 1 and type(value[0]) is Range:
            return value[0] if value[0].is_list else None
        return value if type(value) is Range else None

    def tensor(self, device: torch.device | None) -> torch.Tensor:
        return torch.arange(self.start, self._end, self.step, device=device)

    def plain(self) -> range:
        return range(self.start, self._end, self.step)

    def __iter__(self) -> Iterator[int]:
        return iter(self.plain())

    def __len__(self) -> int:
        return len(self.plain())

    def __eq__(self, other: object) -> bool:
        return self.plain() == other

    def __hash__(self) -> int:
        return hash(self.plain())

    def __repr__(self) -> str:
        return repr(range(self.start, self.stop, self.step))

    def __array__(self, dtype: object = None, copy: object = None) -> Any:
        import numpy

        return numpy.array(list(self), dtype or int)  # type: ignore[call-overload]
