"""Values that are an int on some paths, and an int64 scalar tensor on others."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import torch
from torch.utils._pytree import tree_leaves

from .._record.numbers import Int

GiveUp = Callable[[], NoReturn]  # abandons the statement that made the value
REASON = "the result is an int on one path and a tensor on the other"

_ARITHMETIC = frozenset(
    form.format(name)
    for name in ("add", "sub", "mul")
    for form in ("{}", "{}_", "__{}__", "__i{}__", "__r{}__")
)
# A TypeError would not do for these: the model may catch it. An in-place operator changes a
# tensor under all its names.
_UNSUPPORTED = (
    *"getattr getitem setitem iter bool index float hash repr format reduce_ex".split(),
    *"eq lt le gt ge neg pos abs invert round trunc iadd isub imul".split(),
    *(
        side + name
        for name in "truediv floordiv mod divmod pow lshift rshift and or xor".split()
        for side in ("", "r")
    ),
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

    __slots__ = ("__weakref__", "_number", "_on_read", "give_up")

    def __init__(
        self, number: Any, give_up: GiveUp, on_read: Callable[[], None] = lambda: None
    ) -> None:
        self._number, self.give_up, self._on_read = number, give_up, on_read

    @property
    def number(self) -> Any:
        self._on_read()
        return self._number

    def __setattr__(self, name: str, value: object) -> None:
        if name not in self.__slots__:
            self.abandon()
        object.__setattr__(self, name, value)

    def abandon(self, *_: object) -> NoReturn:
        self.give_up()

    @classmethod
    def __torch_function__(
        cls, function: Any, types: object, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        is_arithmetic = function.__name__ in _ARITHMETIC and not kwargs and is_int64(args[0])
        is_understood = is_arithmetic or function is torch.arange
        others = [one for one in args if type(one) is not cls] if is_understood else args
        for one in tree_leaves((others, kwargs), is_leaf=lambda one: type(one) is cls):
            if type(one) is cls:
                one.abandon()
        return function(*map(index_in, args), **kwargs or {})

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__ = _arithmetic(operator.sub)
    __rsub__ = _arithmetic(lambda own, other: other - own)
    __class__ = property(abandon)  # type: ignore[assignment]


for _name in _UNSUPPORTED:
    setattr(IntOrTensor, f"__{_name}__", IntOrTensor.abandon)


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

    def addend(self, total: RunningTotal, value: object, held_now: object) -> Addend:
        """Computing the value may have added to the same tensor. Then `held_now` is another."""
        if self._in_use or held_now is not total or not is_int_like(value):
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
