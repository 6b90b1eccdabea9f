"""Iterators whose position is a number of the graph: over a tensor, and `itertools.groupby`'s."""

from __future__ import annotations

import dis
import itertools
import operator
import types
from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch import Tensor

from .._record import source
from .._record.numbers import is_symbolic
from . import loops, sequences
from .lists import ListStandIn, size_in
from .sequences import Indexed
from .sites import Site
from .stager import Stager
from .values import NUMBER_KINDS

_REACHING_OUT = ("LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL", "IMPORT_NAME")


class Cursor:
    """Takes the place of an iterator that gives `item(position)`, and so on up to `stop`."""

    IS_STATE = True

    def __init__(
        self, stager: Stager, site: Site, item: Callable[[Any], Any], position: Any, stop: Any
    ) -> None:
        self._stager, self._site, self._item = stager, site, item
        self._position, self._stop = position, stop

    def abandon(self, what: str) -> NoReturn:
        self._stager.abandon(self._site, f"an iterator's position depends on it, and {what}")

    def advance(self, must_have_item: bool = True) -> Any:
        has_item = self._stager.compare(operator.lt, self._position, self._stop)
        if not (self._stager.asserted if must_have_item else self._stager.decided)(has_item):
            raise StopIteration
        self._position += 1
        return self._item(self._position - 1)

    def rest(self) -> list[Any] | ListStandIn:
        start, item, self._position = self._position, self._item, self._stop
        return _collected(self._stager, self._site, self._stop - start, lambda at: item(start + at))

    def __iter__(self) -> Cursor:
        return self

    def __next__(self) -> Any:
        """Code that has not been rewritten gets a plain answer, with a guard."""
        return self.advance(must_have_item=False)

    def __reduce_ex__(self, _: object) -> NoReturn:
        self.abandon("it is copied")

    def __length_hint__(self) -> NoReturn:
        self.abandon("all its items are taken at once")


def _collected(
    stager: Stager, site: Site, count: Any, item: Callable[[Any], Any]
) -> list[Any] | ListStandIn:
    items: list[Any] = []

    def add(index: Any) -> None:
        items.append(item(index))

    loops.run(stager, loops.Loop(site.part("loop"), count, add, lambda: True, (add,)))
    return items


def _is_pure(key: Any) -> bool:
    """Whether it can reach nothing but its argument, so that it may be called at any time."""
    if type(key) is not types.FunctionType:
        return key is None or type(key) is operator.itemgetter
    steps = itertools.chain(*map(dis.get_instructions, source.nested_code(key.__code__)))
    has_state = key.__closure__ or key.__defaults__ or key.__kwdefaults__
    return not has_state and not any(step.opname in _REACHING_OUT for step in steps)


def _is_numbers(item: Any) -> bool:
    return all(map(_is_numbers, item)) if type(item) is tuple else type(item) in NUMBER_KINDS


def _bounds_of_runs(keys: Tensor) -> Tensor:
    """Where each run of equal keys starts, and then where the last one ends."""
    is_start = keys != torch.cat([keys[:1] + 1, keys[:-1]])
    return torch.cat([is_start, is_start.new_ones(1)]).nonzero()[:, 0]


def groups(
    stager: Stager, site: Site, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Indexed | None:
    """What a call in the head of a `for` gives, if it is `groupby` over a varying count."""
    if function is not itertools.groupby or stager.is_refused(site):
        return None
    match args, [*kwargs.items()]:
        case (iterable,), []:
            key = None
        case ((iterable, key), []) | ((iterable,), [("key", key)]):
            pass
        case _:
            return None
    items = sequences.indexed(iterable)
    if items is None or not is_symbolic(items.count) or not _is_pure(key):
        return None
    item_at = items.item
    stager.note_staged(site)

    def key_at(index: Any) -> Any:
        item = item_at(index)
        found = key(item) if key and _is_numbers(item) else item
        if NUMBER_KINDS.get(type(found)) not in (int, bool):
            stager.abandon(site, "it groups by something other than ints")
        return found

    keys = _collected(stager, site, items.count, key_at)
    if type(keys) is not ListStandIn:
        return None
    with stager.synthesizing():
        bounds = _bounds_of_runs(keys.as_tensor(torch.int64))

    def group_at(index: Any) -> tuple[Any, Cursor]:
        # A group is empty once the next one is asked for. It cannot outlive a rolled pass.
        if not is_symbolic(index):
            stager.abandon(site, "the loop over its groups cannot be rolled")
        start, stop = size_in(bounds[index]), size_in(bounds[index + 1])
        return key_at(start), Cursor(stager, site, lambda at: item_at(at), start, stop)

    return Indexed(bounds.shape[0] - 1, group_at)
