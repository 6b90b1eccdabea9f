"""The numbers that a model gets for dynamic sizes and for `.item()`.

They pass for `int` and `float` with `isinstance`, and for SymInt and SymFloat with PyTorch.
Arithmetic and comparisons are in C. Whatever else Python's numbers can do is done on the plain
value, with a guard.
"""

from __future__ import annotations

import contextlib
import functools
import math
import operator
import sys
import types
from collections.abc import Callable
from typing import Any

import torch

from .. import _torch
from .._core import Number, Recorder
from . import handlers, messages, running

SYMBOLIC = (Number, torch.SymInt, torch.SymFloat)


def is_symbolic(value: object) -> bool:
    """Looks at the true type, which `isinstance` does not."""
    return issubclass(type(value), Number)


def pinned(value: Any) -> Any:
    return value.pin() if is_symbolic(value) else value


def hint(value: Any) -> Any:
    return value.hint if is_symbolic(value) else value


def applied(name: str, plain: Callable[..., Any], first: Any, *rest: Any) -> Any:
    """`plain(first, *rest)`: as the expression `name` if there is one, else on pinned values."""
    number = next(filter(is_symbolic, (first, *rest)), None)
    result = NotImplemented if number is None else number.apply(name, first, *rest)
    return plain(*map(pinned, (first, *rest))) if result is NotImplemented else result


def maximum(a: Any, b: Any) -> Any:
    return applied("max", max, a, b)


def minimum(a: Any, b: Any) -> Any:
    return applied("min", min, a, b)


def _symbolic(name: str, plain: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *rest: applied(name, plain, self, *rest)


def _of_ints(extreme: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """NumPy's extremes treat floats otherwise than Python's."""
    return lambda a, b: (
        extreme(a, b) if isinstance(a, int) and isinstance(b, int) else NotImplemented
    )


def rounded(to_int: Callable[[Any], int], number: Any) -> Any:
    """As NumPy rounds: to the same type. NotImplemented for a float that no int holds."""
    if isinstance(number, int):
        return number
    fits = number.is_live_size or number.node.abs().lt(2.0**62).expect_true()
    return to_int(number) * 1.0 if fits else NotImplemented


_FUNCTIONS = ("sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tan", "tanh")
_UFUNCS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "power": operator.pow,
    "minimum": _of_ints(minimum),
    "maximum": _of_ints(maximum),
    "absolute": abs,
    "negative": operator.neg,
    "square": lambda n: n * n,
    "rint": functools.partial(rounded, round),
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "ceil": functools.partial(rounded, math.ceil),
    "floor": functools.partial(rounded, math.floor),
    **{name: _symbolic(name, getattr(math, name)) for name in _FUNCTIONS},
}


def as_type(number: Any, dtype: Any) -> Any:
    """What NumPy makes of the number in that type."""
    import numpy

    kind = numpy.dtype(dtype.plain if isinstance(dtype, Conversion) else dtype)
    if kind == numpy.int64:
        return math.trunc(number)
    return applied("float", float, number) if kind == numpy.float64 else kind.type(pinned(number))


class Conversion(type):
    """Of a class that stands in for its base, `int` or `float`."""

    @property
    def plain(cls) -> type:
        return cls.__mro__[1]


_SCALAR_METHODS: dict[str, Callable[..., Any]] = {"item": lambda number: number, "astype": as_type}


def _is_recording() -> bool:
    return isinstance(_torch.innermost_dispatch_mode(), Recorder)


def _call_plainly(function: Any, kinds: object, args: Any = (), kwargs: Any = None) -> Any:
    """For a number that outlives its run, in some cache. PyTorch's kernels take no SymInt."""
    from .wrapper import mapped

    return function(*mapped(pinned, args), **mapped(pinned, kwargs or {}))


class _Common(Number):
    __abs__ = _symbolic("abs", abs)
    __floor__ = _symbolic("floor", math.floor)
    __ceil__ = _symbolic("ceil", math.ceil)
    __trunc__ = __sym_int__ = _symbolic("trunc", math.trunc)
    __sym_float__ = _symbolic("float", float)
    __sym_min__ = _symbolic("min", min)
    __sym_max__ = _symbolic("max", max)
    __sym_sqrt__ = _symbolic("sqrt", math.sqrt)

    def __hash__(self) -> int:
        if self.is_live and handlers.can_skip_cache(sys._getframe(1)):
            raise TypeError("a dynamic number is kept out of this cache")
        return hash(self.settle())  # a cache then keeps plain results

    def __or__(self, other: Any) -> Any:
        return self + other - (self & other) if isinstance(other, int) else NotImplemented

    def __xor__(self, other: Any) -> Any:
        return self + other - 2 * (self & other) if isinstance(other, int) else NotImplemented

    __ror__, __rxor__ = __or__, __xor__

    def __bool__(self) -> bool:
        return self != 0  # type: ignore[comparison-overlap]

    def __int__(self) -> int:
        return pinned(math.trunc(self))

    def __neg__(self) -> Any:
        return self * -1

    def __pos__(self) -> Any:
        return self

    def __invert__(self) -> Any:
        return -1 - self

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __round__(self, digits: int | None = None) -> Any:
        return applied("round", round, self) if digits is None else round(self.pin(), digits)

    def __format__(self, style: str) -> str:
        return format(self.hint if messages.is_for_message() else self.pin(), style)

    def __repr__(self) -> str:
        return format(self)

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: object) -> Any:
        return self

    def __reduce_ex__(self, protocol: object) -> Any:
        return type(self.hint), (self.pin(),)

    def __getattr__(self, name: str) -> Any:
        if name == "__torch_function__" and not self.is_live and not _is_recording():
            return _call_plainly
        # NumPy's functions give these numbers, where a plain call gets NumPy's scalars.
        if name in _SCALAR_METHODS and running.operation(sys._getframe(1)).startswith("LOAD_"):
            return types.MethodType(_SCALAR_METHODS[name], self)
        if not hasattr(self.hint, name):
            raise AttributeError(f"{type(self.hint).__name__!r} object has no attribute {name!r}")
        return getattr(self.pin(), name)

    def __array__(self, dtype: object = None, copy: object = None) -> Any:
        import numpy

        return numpy.array(self.pin(), dtype)  # type: ignore[call-overload]

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        import numpy

        # NumPy computes in the scalar's own type, which only for these is the graph's.
        scalars = [n.item() if type(n) in (numpy.int64, numpy.float64) else n for n in inputs]
        exact = _UFUNCS.get(ufunc.__name__) if method == "__call__" and not options else None
        if exact and all(isinstance(n, int | float) for n in scalars):
            result = NotImplemented
            with contextlib.suppress(ArithmeticError, ValueError):  # NumPy only warns
                result = exact(*scalars)
            if type(result) is bool:
                return numpy.bool_(result)
            if result is not NotImplemented:
                # Whether an int is rounded to an int depends on the function and the release.
                is_float = isinstance(result, int) and isinstance(ufunc(*map(hint, inputs)), float)
                return result * 1.0 if is_float else result
        return getattr(ufunc, method)(*map(pinned, inputs), **options)


class Int(_Common, torch.SymInt):  # type: ignore[misc]
    __class__ = int  # type: ignore[assignment]
    __index__ = _Common.__int__

    def bit_length(self) -> int:
        if not self.is_live_size:  # a float holds any size exactly, but not any number
            return self.pin().bit_length()
        bits = math.floor(applied("log2", math.log2, 2 * abs(self) + 1))
        return maximum(bits, 0)  # so that a shift by it needs no guard


class Float(_Common, torch.SymFloat):  # type: ignore[misc]
    __class__ = float  # type: ignore[assignment]

    def is_integer(self) -> bool:
        return self == math.floor(self)


def _logical(method: str, plain: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def combine(self: Any, other: Any) -> Any:
        if type(other) in (bool, Bool):
            return self.adopt(getattr(self.node, method)(other))
        if isinstance(other, torch.Tensor):
            return NotImplemented
        return plain(self.pin(), pinned(other))

    return combine


class Bool(_Common, torch.SymBool):  # type: ignore[misc]
    """Only code that was rewritten for staging makes these; elsewhere a test leaves a guard."""

    __class__ = bool  # type: ignore[assignment]
    __index__ = _Common.__int__
    __and__ = __rand__ = _logical("sym_and", operator.and_)
    __or__ = __ror__ = _logical("sym_or", operator.or_)
