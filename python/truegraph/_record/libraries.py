"""What stands in for parts of `numpy` and `torch`, in the run after one has pinned a size."""

from __future__ import annotations

import ast
import collections
import ctypes
import functools
import gc
import math
import sys
from collections.abc import Callable, Mapping
from types import FrameType, ModuleType
from typing import Any

import torch

from . import consumers, running, scopes
from .numbers import as_type, hint, is_symbolic, maximum, minimum, rounded
from .ranges import Range
from .wrapper import operands

Replacement = Callable[..., Any]  # takes what it replaces first


class _Library(scopes.StandInModule):
    def __init__(self, module: ModuleType, replacements: Mapping[str, Replacement]) -> None:
        super().__init__(module)
        self.__replacements = replacements

    def __getattr__(self, name: str) -> Any:
        plain, replacement = getattr(self.__wrapped__, name), self.__replacements.get(name)
        # A class is also a dtype, or an argument of `isinstance`.
        if replacement is None or (isinstance(plain, type) and not _is_called(sys._getframe(1))):
            return plain
        return functools.partial(replacement, plain)


def _is_called(frame: FrameType) -> bool:
    here = running.expression(frame)
    call = here and here.scope.tree.parents.get(here.node)
    return here is not None and isinstance(call, ast.Call) and call.func is here.node


def _are_sizes(values: object) -> bool:
    items = values if isinstance(values, list | tuple) else ()
    return all(isinstance(n, int) for n in items) and any(map(is_symbolic, items))


def _of_sizes(reduce: Callable[[Any], Any]) -> Replacement:
    def replacement(plain: Callable[..., Any], *args: Any, **options: Any) -> Any:
        is_exact = len(args) == 1 and not options and _are_sizes(args[0])
        return reduce(args[0]) if is_exact else plain(*args, **options)

    return replacement


def _clip(plain: Callable[..., Any], *args: Any, **options: Any) -> Any:
    if len(args) != 3 or options or not _are_sizes(args):
        return plain(*args, **options)
    return minimum(maximum(args[0], args[1]), args[2])


def _of_a_number(compute: Callable[[Any, Any], Any]) -> Replacement:
    def replacement(plain: Callable[..., Any], *args: Any, **options: Any) -> Any:
        is_exact = len(args) == 1 and not options and is_symbolic(args[0])
        return compute(args[0], plain) if is_exact else plain(*args, **options)

    return replacement


def _arange(plain: Callable[..., Any], *args: Any, **options: Any) -> Any:
    is_exact = len(args) == 1 and not options and _are_sizes(args) and hint(args[0]) > 0
    use = consumers.index_use(sys._getframe(1), is_array=True) if is_exact else None
    return Range(0, args[0], 1) if use is consumers.IndexUse.DIRECTLY else plain(*args, **options)


@_of_a_number
def _round(number: Any, plain: Callable[..., Any]) -> Any:
    result = rounded(round, number)
    return plain(number.pin()) if result is NotImplemented else result


_NUMPY: dict[str, Replacement] = {
    "prod": _of_sizes(math.prod),
    "sum": _of_sizes(sum),
    **dict.fromkeys(("min", "amin"), _of_sizes(functools.partial(functools.reduce, minimum))),
    **dict.fromkeys(("max", "amax"), _of_sizes(functools.partial(functools.reduce, maximum))),
    **dict.fromkeys(("int64", "float64"), _of_a_number(as_type)),
    "round": _round,
    "around": _round,
    "clip": _clip,
    "arange": _arange,
}


def for_numpy(numpy: ModuleType) -> object:
    return _Library(numpy, _NUMPY)


def _old_constructor(plain: Any, *args: Any, **options: Any) -> torch.Tensor:
    """`torch.LongTensor([n])` tells no mode of its elements."""
    data = args[0] if len(args) == 1 and not options else None
    has_sizes = type(data) in (list, tuple) and any(map(is_symbolic, operands(data)))
    if not has_sizes and Range.of(data) is None:
        return plain(*args, **options)
    dtype = torch.get_default_dtype() if plain is torch.Tensor else plain.dtype
    return torch.tensor(data, dtype=dtype, device="cpu")


TORCH = _Library(torch, dict.fromkeys(consumers.OLD_CONSTRUCTORS, _old_constructor))


class _SizeMethods(collections.UserDict[str, object]):
    """Those of `torch.Size`, which can be neither subclassed nor assigned to."""

    def __init__(self) -> None:
        (self.data,) = gc.get_referents(vars(torch.Size))

    def __setitem__(self, name: str, method: object) -> None:
        self.data[name] = method
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(torch.Size))  # clears Python's caches


SIZE_METHODS = _SizeMethods()


def numel(size: torch.Size) -> int:
    return math.prod(size)
