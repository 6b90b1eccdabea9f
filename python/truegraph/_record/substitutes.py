"""Versions of `int`, `float`, `len`, `range`, `min`, `max` and `math` that keep sizes symbolic.

That of `type` answers as in a plain call.
"""

from __future__ import annotations

import ast
import dis
import functools
import math
import sys
import types
from collections.abc import Callable
from typing import Any

import torch

from .. import _locations
from . import consumers, libraries, name_uses, ranges, running, source
from .numbers import Conversion, applied, hint, is_symbolic
from .source import Span
from .wrapper import Wrapper

_CONVERTING = (int, float, round, math.floor, math.ceil, math.sqrt, math.log)


def _number_in(value: Any) -> Any:
    holds_one = isinstance(value, torch.Tensor) and value.dtype is not torch.bool
    return value.item() if holds_one and not value.is_complex() else value


class _Conversion(Conversion):
    """A class that stands in for `int` or `float`, also in `isinstance`."""

    expression: str

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if len(args) != 1 or kwargs:
            return cls.plain(*args, **kwargs)
        return applied(cls.expression, cls.plain, _number_in(args[0]))

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, cls.plain)

    def __subclasscheck__(cls, other: type) -> bool:
        return issubclass(other, cls.plain)

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls.plain

    def __hash__(cls) -> int:
        return hash(cls.plain)


class _TypeOf(type):
    """The class of what stands in for `type`. A metaclass that derives from that is ordinary."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls is not TYPE:
            return super().__call__(*args, **kwargs)
        if len(args) == 1 and not kwargs:
            return _as_named(_plain_type(args[0]), _locations.caller())
        if len(args) == 3 and isinstance(args[2], dict):
            home = {"__module__": _locations.caller().f_globals.get("__name__")}
            args = (*args[:2], home | args[2])
        return type(*args, **kwargs)

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, type) if cls is TYPE else super().__instancecheck__(value)

    def __subclasscheck__(cls, other: type) -> bool:
        return issubclass(other, type) if cls is TYPE else super().__subclasscheck__(other)

    def __eq__(cls, other: object) -> bool:
        return other is cls or (cls is TYPE and other is type)

    def __hash__(cls) -> int:
        return hash(type) if cls is TYPE else id(cls)


TYPE = _TypeOf(
    "type", (type,), {"__class_getitem__": lambda _, item: types.GenericAlias(type, item)}
)


def _plain_type(value: object) -> type:
    is_ours = str(type(value).__module__).startswith("truegraph.")
    return value.__class__ if is_ours and not isinstance(value, type) else type(value)


def _as_named(kind: type, frame: types.FrameType) -> object:
    """In `type(n) is int`, what `int` means there."""
    stand_in = _SUBSTITUTES.get(id(kind))
    if stand_in is None:
        return kind
    name = name_uses.names_tested_against(frame.f_code).get(frame.f_lasti)
    return stand_in if frame.f_globals.get(name or "") is stand_in else kind


def _len(value: Any) -> Any:
    return value.shape[0] if type(value) is Wrapper and value.ndim else len(value)


def _is_index(frame: types.FrameType) -> bool:
    """Whether the running call is by itself one part of a subscript: `x[range(n), labels]`."""
    call = source.span_at(frame.f_code, frame.f_lasti)
    if call is None:
        return False
    for step in dis.get_instructions(frame.f_code):
        around = Span.of_code(step.positions)
        is_outer = step.offset > frame.f_lasti and around.holds(call)
        if is_outer and step.opname != "BUILD_TUPLE":
            return around.start < call.start and ("SUBSCR" in step.opname or step.argrepr == "[]")
    return False


def _range(*args: Any) -> Any:
    """With a symbolic start or step, as in a loop over chunks, only the count is pinned."""
    if not any(map(is_symbolic, args)):
        return range(*args)
    if len(args) == 3 and hint(args[2]) == 0:
        return range(*args)  # raises, with guards
    range(*map(hint, args))  # for its other errors
    start, stop, step = ranges.bounds(*args)
    use = consumers.index_use(sys._getframe(1))
    if use is consumers.IndexUse.AS_A_LIST:
        return [ranges.Range(start, stop, step, is_list=True)]
    if use is consumers.IndexUse.DIRECTLY or _is_index(sys._getframe(1)):
        return ranges.Range(start, stop, step)
    if not consumers.is_only_iterated(_locations.caller()):
        return range(start, stop, step)
    count = int(ranges.length(start, stop, step))
    if is_symbolic(start) or is_symbolic(step):
        return tuple(start + turn * step for turn in range(count))
    return range(start, start + count * step, step)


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
    id(type): TYPE,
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
    return libraries.for_numpy(meaning) if is_numpy else _SUBSTITUTES.get(id(meaning), meaning)


def plain_meaning(value: object) -> object:
    """The builtin class that a stand-in is for; any other object itself."""
    return value.plain if type(value) is _Conversion else type if value is TYPE else value
