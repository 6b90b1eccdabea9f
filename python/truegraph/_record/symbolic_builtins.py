"""Keeps sizes symbolic through `int`, `float`, `len`, `range`, `min`, `max` and `math`.

Python makes these return plain numbers, which pins a size. Where a run shows that happening, the
model runs again with those names shadowed, in the globals of that one source file. `type` leaves
no such trace, so it is shadowed from the start wherever the model's code names it.
"""

from __future__ import annotations

import ast
import builtins
import dis
import functools
import math
import sys
import types
from collections.abc import Callable, Iterable, MutableMapping
from typing import Any

import torch

from .. import _locations
from . import consumers, libraries, name_uses, reach, running
from .numbers import Conversion, Range, applied, hint, is_symbolic
from .wrapper import Wrapper

Names = MutableMapping[str, Any]
_GLOBALS, _ATTRIBUTES = ("LOAD_GLOBAL", "LOAD_NAME"), ("LOAD_ATTR", "LOAD_METHOD")
_CONVERTING = (int, float, round, math.floor, math.ceil, math.sqrt, math.log)


def _number_in(value: Any) -> Any:
    holds_one = isinstance(value, torch.Tensor) and value.dtype is not torch.bool
    return value.item() if holds_one and not value.is_complex() else value


class _Conversion(Conversion):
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


class _TypeOf(type):
    """The class of what stands in for `type`. A metaclass that derives from that is ordinary."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls is not _Type:
            return super().__call__(*args, **kwargs)
        if len(args) == 1 and not kwargs:
            return _as_named(_plain_type(args[0]), _locations.caller())
        if len(args) == 3 and isinstance(args[2], dict):
            home = {"__module__": _locations.caller().f_globals.get("__name__")}
            args = (*args[:2], home | args[2])
        return type(*args, **kwargs)

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, type) if cls is _Type else super().__instancecheck__(value)

    def __subclasscheck__(cls, other: type) -> bool:
        return issubclass(other, type) if cls is _Type else super().__subclasscheck__(other)

    def __eq__(cls, other: object) -> bool:
        return other is cls or (cls is _Type and other is type)

    def __hash__(cls) -> int:
        return hash(type) if cls is _Type else id(cls)


_Type = _TypeOf(
    "type", (type,), {"__class_getitem__": lambda _, item: types.GenericAlias(type, item)}
)


def _plain_type(value: object) -> type:
    is_stand_in = str(type(value).__module__).startswith("truegraph.") and not isinstance(
        value, type
    )
    return value.__class__ if is_stand_in else type(value)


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
    way = consumers.places(sys._getframe(1))
    if way is consumers.Places.AS_A_LIST:
        return [Range(start, count, step, is_list=True)]
    if way is consumers.Places.DIRECTLY or _is_index(sys._getframe(1)):
        return Range(start, count, step)
    has_symbols = is_symbolic(start) or is_symbolic(step)
    if has_symbols and consumers.is_only_iterated(_locations.caller()):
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
    id(type): _Type,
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
    return value.__mro__[1] if type(value) is _Conversion or value is _Type else value  # type: ignore[attr-defined]


class SymbolicBuiltins:
    """The global names that have pinned a number so far."""

    def __init__(self, roots: Iterable[object] = ()) -> None:
        """The `roots` are the model, its modules and its arguments."""
        self._functions = reach.functions(roots)
        self._names: dict[tuple[int, str], tuple[Names, Any]] = {}
        self._types = {
            id(function.__globals__): function.__globals__
            for function in self._functions
            if "type" in reach.names_in(function.__code__) and "type" not in function.__globals__
        }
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
        attributes = _names_in_call(frame, _ATTRIBUTES)
        if "numel" in attributes:
            self._names[id(torch.Size), "numel"] = libraries.SIZE_METHODS, libraries.numel
        has_constructor = not attributes.isdisjoint(consumers.OLD_CONSTRUCTORS)
        for name in sorted(_names_in_call(frame, _GLOBALS)):
            meaning = frame.f_globals.get(name, getattr(builtins, name, None))
            substitute = (
                libraries.TORCH if meaning is torch and has_constructor else symbolic(meaning)
            )
            if meaning is type or substitute is meaning or self._would_show(frame, name):
                continue
            self._names[id(frame.f_globals), name] = frame.f_globals, substitute
            if frame.f_globals.get("type", _Type) is _Type:
                self._types[id(frame.f_globals)] = frame.f_globals

    def _would_show(self, frame: types.FrameType, name: str) -> bool:
        """Whether the model's code in that frame's file may tell a stand-in from `name`."""
        scope = frame.f_globals
        codes = [function.__code__ for function in self._functions if function.__globals__ is scope]
        return any(
            name in reach.names_in(code) and name_uses.may_tell_apart(code, name, scope)
            for code in (frame.f_code, *codes)
        )

    def substitutions(self) -> list[tuple[Names, str, object]]:
        """Each module's globals, a name in them, and what that is to mean."""
        pinning = [(scope, name, new) for (_, name), (scope, new) in self._names.items()]
        return pinning + [(scope, "type", _Type) for scope in self._types.values()]


def _names_in_call(frame: types.FrameType, loads: tuple[str, ...]) -> set[str]:
    """The names loaded on the lines of the running instruction, unless that is an operator."""
    instructions = list(dis.get_instructions(frame.f_code))
    current = [step for step in instructions if step.offset <= frame.f_lasti][-1]
    if not any(word in current.opname for word in ("CALL", "UNPACK", "FOR_ITER")):
        return set()
    if not current.positions or not current.positions.lineno:
        return set()
    lines = range(current.positions.lineno, (current.positions.end_lineno or 0) + 1)
    return {
        step.argval
        for step in instructions
        if step.opname in loads and step.positions and step.positions.lineno in lines
    }
