"""Values that are an int on some paths, and an int64 scalar tensor on others."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import torch

from .._record.numbers import Int

GiveUp = Callable[[], NoReturn]  # abandons the statement that made the value
REASON = "the result is an int on one path and a tensor on the other"

_ARITHMETIC = frozenset(
    form.format(name)
    for name in ("add", "sub", "mul")
    for form in ("{}", "{}_", "__{}__", "__i{}__", "__r{}__")
)


def is_int64(value: Any) -> bool:
    return issubclass(type(value), torch.Tensor) and value.dtype is torch.int64


def is_int_like(value: Any) -> bool:
    return type(value) in (int, Int, IntOrTensor) or (is_int64(value) and value.ndim == 0)


def index_in(value: Any) -> Any:
    return value.number if type(value) is IntOrTensor else value


def number_in(int_like: Any) -> Any:
    return int_like.item() if is_int64(int_like) else index_in(int_like)


def _arithmetic(plain: Callable[[Any, Any], Any]) -> Callable[[IntOrTensor, Any], Any]:
    def apply(self: IntOrTensor, other: Any) -> Any:
        if is_int64(other):
            return plain(self.number, other)
        if not is_int_like(other):
            self.abandon()
        return IntOrTensor(plain(self.number, index_in(other)), self.give_up)

    return apply


class IntOrTensor:
    """What `max(box[0], 0)` gives. It does only what an int and a tensor do alike."""

    __slots__ = ("__weakref__", "give_up", "number")

    def __init__(self, number: Any, give_up: GiveUp) -> None:
        self.number, self.give_up = number, give_up

    def abandon(self, *_: object) -> NoReturn:
        self.give_up()

    @classmethod
    def __torch_function__(
        cls, function: Any, types: object, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        is_arithmetic = function.__name__ in _ARITHMETIC and not kwargs and is_int64(args[0])
        own = next((one for one in args if type(one) is cls), None)
        if own is None:  # it is in a list, or has a keyword
            raise TypeError(REASON)
        if not is_arithmetic and function is not torch.arange:
            own.abandon()
        return function(*map(index_in, args), **kwargs or {})

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__ = _arithmetic(operator.sub)
    __rsub__ = _arithmetic(lambda own, other: other - own)
    __class__ = property(abandon)  # type: ignore[assignment]
    __getattr__ = __bool__ = __index__ = __hash__ = __eq__ = __lt__ = __le__ = abandon  # type: ignore[assignment]
    __gt__ = __ge__ = __repr__ = __format__ = __neg__ = __abs__ = __float__ = abandon
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = abandon
    __iadd__ = __isub__ = __imul__ = abandon  # a tensor would change, under all its names


class RunningTotal(NamedTuple):
    """In a variable after `offset += size`, where `offset` was an int and `size` is a tensor.

    That tensor is new, and only this variable has it. So a further `+=` changes nothing else, as
    long as no code has kept what it read from the variable.
    """

    number: Any
    give_up: GiveUp

    def like(self, other: Any) -> Any:
        """An int or another total, in a form that can be merged with this one."""
        if type(other) is RunningTotal:
            return self._replace(number=other.number)
        return self._replace(number=other) if type(other) in (int, Int) else other


class Totals:
    """Knows which of the values that were read from running totals are still in use."""

    def __init__(self) -> None:
        self._in_use: weakref.WeakValueDictionary[int, IntOrTensor] = weakref.WeakValueDictionary()

    def read(self, total: RunningTotal) -> IntOrTensor:
        value = IntOrTensor(*total)
        self._in_use[id(value)] = value
        return value

    def addend(self, total: RunningTotal, value: object) -> Addend:
        if self._in_use or not is_int_like(value):
            total.give_up()
        return Addend(number_in(value), total.give_up)


class Addend:
    """The right side of a `+=` or a `-=` that gives a running total."""

    def __init__(self, number: Any, give_up: GiveUp) -> None:
        self._number, self._give_up = number, give_up

    def _applied(self, operation: Callable[[Any, Any], Any], left: Any) -> RunningTotal:
        before = left.number if type(left) is RunningTotal else left
        return RunningTotal(operation(before, self._number), self._give_up)

    def __radd__(self, left: Any) -> RunningTotal:
        return self._applied(operator.add, left)

    def __rsub__(self, left: Any) -> RunningTotal:
        return self._applied(operator.sub, left)
