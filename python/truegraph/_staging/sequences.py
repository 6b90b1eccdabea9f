"""What a `for` walks, as a count and an item for each index, either of which may be symbolic."""

from __future__ import annotations

import functools
import types
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from .._locations import FileKind, classify_file
from .._record import ranges
from .._record.numbers import hint, is_symbolic, maximum, minimum
from .._record.substitutes import symbolic
from .int_or_tensor import index_in
from .lists import ListStandIn, as_index
from .pieces import Pieces
from .values import NUMBER_KINDS, is_tensor, is_tensor_method

# Walking these has no effect, and no other code can tell how far it has gone.
_CONTAINERS = frozenset(
    {list, tuple, str, dict, OrderedDict, deque, range, torch.Size}
    | {nn.ModuleList, nn.Sequential, nn.ModuleDict, nn.ParameterList}
    | {
        type(view)
        for made in ({0: 0}, OrderedDict({0: 0}))
        for view in (made.keys(), made.values(), made.items())
    }
)


@dataclass(eq=False, repr=False)
class Indexed:
    count: Any
    item: Callable[[Any], Any]
    plain: Callable[[], Any] = list  # makes what the model's own call would have given


@dataclass(eq=False, repr=False)
class Private:
    """An iterator that only its loop has, and whose steps have no effect."""

    iterator: Iterator[Any]

    def __iter__(self) -> Iterator[Any]:
        return self.iterator


def indexed(iterable: Any) -> Indexed | None:
    kind = type(iterable)
    if kind is Indexed:
        return iterable
    if kind is range:
        return _range(iterable.start, iterable.stop, iterable.step)
    if kind is ListStandIn:
        return _items(iterable)
    if kind is Pieces:
        return Indexed(iterable.length(), iterable.item_at)
    return _unbound(iterable) if is_tensor(iterable) and iterable.ndim else None


def can_look_ahead(iterable: object) -> bool:
    return type(iterable) in _CONTAINERS or type(iterable) in (Private, Indexed)


def _items(stand_in: ListStandIn) -> Indexed:
    count, before = stand_in.length(), stand_in.version()

    def item(index: Any) -> Any:
        if stand_in.version() is not before:
            stand_in.abandon("it changes while a loop walks it")
        return stand_in.item_at(index)

    return Indexed(count, item)


def _range(*args: Any) -> Indexed | None:
    args = tuple(one.item() if is_tensor(one) and one.numel() == 1 else one for one in args)
    if not all(NUMBER_KINDS.get(type(one)) is int for one in args):
        return None
    range(*map(hint, args))  # for its errors
    start, stop, step = ranges.bounds(*args)
    return Indexed(ranges.length(start, stop, step), lambda index: start + index * step)


def _unbound(tensor: Tensor, dim: int = 0) -> Indexed:
    return Indexed(tensor.shape[dim], functools.partial(tensor.select, dim))


def _split(tensor: Tensor, split_size: Any, dim: int = 0) -> Indexed | None:
    total = tensor.shape[dim]
    if (
        NUMBER_KINDS.get(type(split_size)) is not int
        or not is_symbolic(total)
        or not split_size > 0
    ):
        return None

    def piece(index: Any) -> Tensor:
        start = index * split_size
        return tensor.narrow(dim, start, minimum(total - start, split_size))

    return Indexed(maximum(-(-total // split_size), 1), piece)


def _zip(*iterables: Any, strict: bool = False) -> Indexed | None:
    parts = [part for part in map(indexed, iterables) if part is not None]
    if not parts or len(parts) != len(iterables):
        return None
    if strict and any(part.count != parts[0].count for part in parts):
        return None
    count = functools.reduce(minimum, (part.count for part in parts))
    return Indexed(count, lambda index: tuple(part.item(index) for part in parts))


def _enumerate(iterable: Any, start: Any = 0) -> Indexed | None:
    if (part := indexed(iterable)) is None:
        return None
    first = as_index(index_in(start))
    return Indexed(part.count, lambda index: (first + index, part.item(index)))


def _reversed(iterable: Any) -> Indexed | None:
    if is_tensor(iterable):  # which `reversed` copies
        return indexed(iterable.flip(0)) if iterable.ndim else None
    part = indexed(iterable)
    return part and Indexed(part.count, lambda index: part.item(part.count - 1 - index))


_MAKERS: dict[int, Callable[..., Indexed | None]] = {
    id(range): _range,
    id(symbolic(range)): _range,
    id(zip): _zip,
    id(enumerate): _enumerate,
    id(reversed): _reversed,
    id(torch.unbind): _unbound,
    id(torch.split): _split,
}
_METHODS: dict[str, Callable[..., Indexed | None]] = {"unbind": _unbound, "split": _split}


def made_by(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Indexed | None:
    """What a call in the head of a `for` gives, if that has a form here."""
    maker = _MAKERS.get(id(function))
    if is_tensor_method(function):
        maker, args = _METHODS.get(getattr(function, "__name__", "")), (function.__self__, *args)
    if maker is None or kwargs.keys() - {"dim", "start", "strict"}:
        return None
    return maker(*args, **kwargs)


def plain_arguments(args: tuple[Any, ...]) -> tuple[Any, ...]:
    """For any other call there, whose arguments may have come from `made_by`."""
    return tuple(_plain(one) for one in args)


def _plain(argument: Any) -> Any:
    if type(argument) is Indexed:
        return argument.plain()
    return argument.iterator if type(argument) is Private else argument


def marked(result: Any, function: Any, args: tuple[Any, ...]) -> Any:
    """The result of such a call, as `Private` if it is."""
    if function is zip or function is enumerate or function is reversed:
        is_private = all(can_look_ahead(one) or is_tensor(one) or type(one) is int for one in args)
    else:  # `self.children()`
        is_generator = type(result) is types.GeneratorType
        is_private = is_generator and classify_file(result.gi_code.co_filename) is FileKind.TORCH
    return Private(result) if is_private else result
