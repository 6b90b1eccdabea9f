"""Keeps sizes symbolic through `int`, `float`, `len`, `range`, `min`, `max` and `math`.

Python makes these return plain numbers, which pins a size. Where a run shows that happening, the
model runs again with those names shadowed, in the globals of that one source file.
"""

from __future__ import annotations

import ast
import builtins
import dis
import functools
import math
import sys
import types
from collections.abc import Callable
from typing import Any

import torch

from .. import _locations
from . import running
from .numbers import Range, applied, hint, is_symbolic
from .wrapper import Wrapper

_CONVERTING = (int, float, round, math.floor, math.ceil, math.sqrt, math.log)


def _number_in(value: Any) -> Any:
    holds_one = isinstance(value, torch.Tensor) and value.dtype is not torch.bool
    return value.item() if holds_one and not value.is_complex() else value


class _Conversion(type):
    """A class that stands in for `int` or `float`, also in `isinstance`."""

    expression: str

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if len(args) != 1 or kwargs:
            return cls.__mro__[1](*args, **kwargs)
        return applied(cls.expression, cls.__mro__[1], _number_in(args[0]))

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, cls.__mro__[1])

    def __subclasscheck__(cls, other: type) -> bool:
        return issubclass(other, cls.__mro__[1])

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls.__mro__[1]

    def __hash__(cls) -> int:
        return hash(cls.__mro__[1])


def _len(value: Any) -> Any:
    return value.shape[0] if type(value) is Wrapper and value.ndim else len(value)


def _is_index(frame: types.FrameType) -> bool:
    """Whether the running call is by itself one part of a subscript: `x[range(n), labels]`."""
    steps = [
        (step, (at.lineno, at.col_offset), (at.end_lineno, at.end_col_offset))
        for step in dis.get_instructions(frame.f_code)
        if (at := step.positions) and None not in at
    ]
    for _, start, end in [entry for entry in steps if entry[0].offset <= frame.f_lasti][-1:]:
        for step, first, last in steps:
            encloses = step.offset > frame.f_lasti and first <= start and end <= last
            if encloses and step.opname != "BUILD_TUPLE":
                return first < start and ("SUBSCR" in step.opname or step.argrepr == "[]")
    return False


def _range(*args: Any) -> Any:
    """With a symbolic start or step, as in a loop over chunks, only the count is pinned."""
    start, stop, step = (*args, 1)[:3] if len(args) > 1 else (0, *args, 1)
    if not any(map(is_symbolic, args)):
        return range(*args)
    range(*map(hint, args))  # for its errors
    count = _extreme(max)(-((start - stop) // step), 0)
    if _is_index(sys._getframe(1)):
        return Range(start, count, step)
    if is_symbolic(start) or is_symbolic(step):
        return tuple(start + turn * step for turn in range(count))
    return range(start, start + int(count) * step, step)


def _loses_its_type() -> bool:
    """Whether the running call's result is at once rounded, or made a float."""
    here = running.expression(_locations.caller())
    if here is None or not isinstance(here.node, ast.Call):
        return False
    if here.scope.meaning(here.node.func) not in (min, max, symbolic(min), symbolic(max)):
        return False
    match parent := here.scope.tree.parents.get(here.node):
        case ast.BinOp(op=ast.Div()) | ast.AugAssign(op=ast.Div()):
            return True
        case ast.Call(args=[_], keywords=[]):
            function = symbolic(here.scope.meaning(parent.func))
            return any(function is symbolic(one) for one in _CONVERTING)
    return False


def _extreme(plain: Callable[..., Any]) -> Callable[..., Any]:
    def extreme(*args: Any, **options: Any) -> Any:
        if options:
            return plain(*args, **options)
        items = list(args[0] if len(args) == 1 else args)
        if not any(map(is_symbolic, items)) or not all(isinstance(n, int | float) for n in items):
            return plain(items)
        # An expression makes a float of mixed numbers; Python keeps the chosen one as it is.
        if len({isinstance(n, float) for n in items}) > 1 and not _loses_its_type():
            return plain(items)
        return functools.reduce(functools.partial(applied, plain.__name__, plain), items)

    return extreme


def _function(plain: Callable[..., float]) -> Callable[..., Any]:
    return lambda value: applied(plain.__name__, plain, _number_in(value))


def _rounding(plain: Callable[[Any], int]) -> Callable[[Any], Any]:
    return lambda value: plain(_number_in(value))


def _log(value: Any, *base: Any) -> Any:
    natural = _function(math.log)
    return natural(value) / natural(*base) if base else natural(value)


def _pow(base: Any, exponent: Any) -> Any:
    is_plain = not is_symbolic(base) and not is_symbolic(exponent)
    return math.pow(base, exponent) if is_plain else (base * 1.0) ** exponent


def _isqrt(value: Any) -> Any:
    is_small = is_symbolic(value) and value.is_live_size  # a float holds any size exactly
    return math.floor(_function(math.sqrt)(value)) if is_small else math.isqrt(value)


class _NumPy:
    """Stands in for the module, whose `prod` would make an array of a shape."""

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.modules["numpy"], name)

    @staticmethod
    def prod(values: Any, *args: Any, **options: Any) -> Any:
        is_shape = isinstance(values, list | tuple) and all(isinstance(n, int) for n in values)
        if is_shape and any(map(is_symbolic, values)) and not (args or options):
            return math.prod(values)
        return sys.modules["numpy"].prod(values, *args, **options)


_MATH: dict[str, Any] = {
    **{
        name: _function(getattr(math, name))
        for name in ("sqrt", "exp", "log2", "log10", "sin", "cos", "tan", "tanh")
    },
    **{plain.__name__: _rounding(plain) for plain in (math.floor, math.ceil)},
    "isqrt": _isqrt,
    "log": _log,
    "pow": _pow,
    "isnan": lambda value: (number := _number_in(value)) != number,
    "isinf": lambda value: abs(_number_in(value)) == math.inf,
    "isfinite": lambda value: abs(_number_in(value)) < math.inf,
    "fabs": lambda value: abs(value * 1.0) if is_symbolic(value) else math.fabs(value),
}
# By the identity of what a name means.
_SUBSTITUTES: dict[int, Any] = {
    id(int): _Conversion("int", (int,), {"expression": "trunc"}),
    id(float): _Conversion("float", (float,), {"expression": "float"}),
    id(len): _len,
    id(range): _range,
    id(min): _extreme(min),
    id(max): _extreme(max),
    id(math): types.SimpleNamespace(**vars(math) | _MATH),
    **{id(getattr(math, name)): substitute for name, substitute in _MATH.items()},
}
_ABSENT = object()


def symbolic(meaning: Any) -> Any:
    """What stands in for a builtin or a function of `math`; itself if nothing does."""
    is_numpy = meaning is sys.modules.get("numpy", _ABSENT)
    return _NumPy() if is_numpy else _SUBSTITUTES.get(id(meaning), meaning)


class SymbolicBuiltins:
    """The global names that have pinned a number so far."""

    def __init__(self) -> None:
        self._names: dict[tuple[int, str], tuple[dict[str, Any], Any]] = {}
        self._seen: set[tuple[types.CodeType, int]] = set()

    def __len__(self) -> int:
        return len(self._names)

    def note_pin(self) -> None:
        """Looks at the call that is running in the nearest frame of a model's own code."""
        frame: types.FrameType | None = sys._getframe()
        while frame and not _locations.may_be_model(frame.f_code.co_filename):
            frame = frame.f_back
        if not frame or (frame.f_code, frame.f_lasti) in self._seen:
            return
        self._seen.add((frame.f_code, frame.f_lasti))
        for name in _names_in_call(frame):
            meaning = frame.f_globals.get(name, getattr(builtins, name, None))
            if (substitute := symbolic(meaning)) is not meaning:
                self._names[id(frame.f_globals), name] = frame.f_globals, substitute

    def substitutions(self) -> list[tuple[dict[str, object], str, object]]:
        """Each module's globals, a name in them, and what that is to mean."""
        return [(scope, name, new) for (_, name), (scope, new) in self._names.items()]


def _names_in_call(frame: types.FrameType) -> list[str]:
    """The global names on the lines of the running instruction, unless that is an operator."""
    instructions = list(dis.get_instructions(frame.f_code))
    current = [step for step in instructions if step.offset <= frame.f_lasti][-1]
    if not any(word in current.opname for word in ("CALL", "UNPACK", "FOR_ITER")):
        return []
    if not current.positions or not current.positions.lineno:
        return []
    lines = range(current.positions.lineno, (current.positions.end_lineno or 0) + 1)
    return [
        step.argval
        for step in instructions
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
        and step.positions
        and step.positions.lineno in lines
    ]
