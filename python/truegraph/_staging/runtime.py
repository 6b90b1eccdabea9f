"""What rewritten code calls. Outside a capture's own thread, all of it is plain Python."""

from __future__ import annotations

import operator
import types
from collections.abc import Callable
from typing import Any

import torch

from .._record.numbers import Bool, is_symbolic
from .._record.substitutes import plain_meaning
from . import branches, iterators, loops, sequences, values
from .branches import nothing
from .calls import prepare
from .int_or_tensor import Addend, IntOrTensor, RunningTotal, index_in, is_int64
from .lists import ListStandIn
from .sites import Site
from .stager import Stager, current
from .values import NUMBER_KINDS, Marker, MaybeBound, Truth, Unmerged

__all__ = ["index_in", "nothing", "prepare"]

UNREAD = Marker.UNREAD
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "In": lambda item, container: item in container,
    "NotIn": lambda item, container: item not in container,
    "Is": operator.is_,
    "IsNot": operator.is_not,
}


def load(held: Any) -> Any:
    """Each read of a variable."""
    value = bound(held)
    if type(value) is not RunningTotal:
        return value
    return current.stager.totals.read(value) if current.stager else value.number


def bound(held: Any) -> Any:
    """What a variable holds. Raises if this path has not assigned it."""
    kind = type(held)
    if kind is not Unmerged and kind is not MaybeBound:
        return held
    stager = current.stager
    if kind is Unmerged:
        if stager is None:
            raise NameError(held.reason)
        stager.abandon(held.site, held.reason)
    if not (stager.asserted(held.is_bound) if stager else held.is_bound):
        raise UnboundLocalError("cannot access a local variable that has not been assigned")
    return held.value


def addend(site: Site, held: Any, value: Any, read: Callable[[], Any]) -> Any:
    """The right side of `variable += value`, or of `-=`. The variable is read before and after."""
    stager = current.stager
    if stager is None:
        return value
    if type(held) is RunningTotal:
        return stager.totals.addend(held, value, read())
    starts_total = NUMBER_KINDS.get(type(held)) is int and is_int64(value) and value.ndim == 0
    if starts_total and stager.loop_depth and not stager.is_refused(site):
        return Addend(value.item(), stager.mixing(site))
    return value


def variables(closure: types.FunctionType) -> dict[str, Any]:
    """`locals()`."""
    found = {}
    for name, cell in zip(closure.__code__.co_freevars, closure.__closure__ or (), strict=True):
        try:
            found[name] = load(cell.cell_contents)
        except (ValueError, UnboundLocalError):
            continue
    return found


def truth(value: Any) -> Truth:
    stager = current.stager
    return bool(value) if stager is None or type(value) is bool else stager.truth(value)


def plain(value: Any) -> Any:
    """For a place that takes no Bool."""
    return bool(value) if type(value) is Bool else value


def hoisted_test(value: Any) -> Truth:
    """For a branch around a loop: a flag that differs between paths; True for anything else."""
    return value if type(value) is Bool else True


def hoisted_value(value: Any) -> Any:
    """The value, where `hoisted_test` is true."""
    return True if type(value) is Bool else value


def negated(value: Any) -> Truth:
    stager = current.stager
    return not value if stager is None else stager.negated(stager.truth(value))


def none_of(*flags: Truth) -> Truth:
    stager = current.stager
    if stager is None:
        return not any(flags)
    result: Truth = True
    for flag in flags:
        result = stager.both(result, stager.negated(flag))
    return stager.truth(result)


def assertion(test: Any) -> bool:
    stager = current.stager
    return bool(test) if stager is None else stager.asserted(stager.truth(test))


def compare(name: str, a: Any, b: Any) -> Any:
    stager, comparison = current.stager, _COMPARISONS[name]
    if stager is None:
        return comparison(a, b)
    if name in ("Is", "IsNot"):
        found = _identical(stager, a, b)
    elif type(a) in NUMBER_KINDS and type(b) in NUMBER_KINDS:
        return stager.compare(comparison, a, b)
    elif name in ("Eq", "NotEq") and _are_numbers(a) and _are_numbers(b) and _are_alike(a, b):
        found = len(a) == len(b)
        for x, y in zip(a, b, strict=False):
            found = stager.both(found, x is y or stager.compare(operator.eq, x, y))
    elif name in ("In", "NotIn") and is_symbolic(a) and _are_numbers(b):
        found = False
        for item in b:
            found = stager.either(found, a is item or stager.compare(operator.eq, a, item))
    else:
        return comparison(a, b)
    return stager.negated(found) if "Not" in name else found


def _are_numbers(value: Any) -> bool:
    is_sequence = type(value) in (list, tuple, torch.Size)
    return is_sequence and all(type(item) in NUMBER_KINDS for item in value)


def _are_alike(a: object, b: object) -> bool:
    """A list equals no tuple."""
    return isinstance(a, list) == isinstance(b, list)


def _identical(stager: Stager, a: Any, b: Any) -> Truth:
    if type(a) is IntOrTensor or type(b) is IntOrTensor:
        (a if type(a) is IntOrTensor else b).abandon()
    if plain_meaning(a) is plain_meaning(b):
        return True
    if Bool in (type(a), type(b)) and NUMBER_KINDS.get(type(a)) is NUMBER_KINDS.get(type(b)):
        return stager.either(stager.both(a, b), stager.both(stager.negated(a), stager.negated(b)))
    if values.is_tensor(a) and values.is_tensor(b) and (a.dtype, a.ndim) == (b.dtype, b.ndim):
        for one in (a, b):
            stager.abandon_if_merged(one, "a tensor from it is compared with `is`")
    if type(a) is type(b) and issubclass(type(a), tuple) and len(a) == len(b):
        for one in (a, b):
            stager.abandon_if_merged(one, "a tuple from it is compared with `is`")
    if type(a) is type(b) is list:
        for one in (a, b):
            stager.abandon_if_merged(one, "a list from it is compared with `is`")
    return False


def branch(site: Site, test: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    stager = current.stager
    if stager is None or type(test) is bool:
        return then() if test else otherwise()
    return branches.branch(stager, site, test, then, otherwise)


def and_or(site: Site, is_and: bool, first: Any, rest: Callable[[], Any]) -> Any:
    """`first and rest()`, or `first or rest()`."""
    test = truth(first)
    known = not is_and if type(first) is Bool else first
    sides = (rest, lambda: known) if is_and else (lambda: known, rest)
    return branch(site, test, *sides)


def while_loop(
    site: Site, test: Callable[[], Any], body: Callable[[], None], goes_on: Callable[[], Truth]
) -> None:
    """`goes_on` says that there has been no `break` or `return`."""
    stager = current.stager
    if stager is None:
        while goes_on() and test():
            body()
        return
    test_site = site.part("loop's test")

    def passes_test() -> Truth:
        return stager.truth(branch(test_site, goes_on(), lambda: truth(test()), lambda: False))

    loops.run(stager, loops.Loop(site, None, lambda _: body(), passes_test, (test, body, goes_on)))


def for_loop(
    site: Site, iterable: Any, body: Callable[[Any], object], goes_on: Callable[[], Truth]
) -> None:
    stager = current.stager
    if stager is None:
        for item in iterable:
            body(item)
            if not goes_on():
                break
        return
    source = sequences.indexed(iterable)
    if source is None:
        loop = loops.Loop(site, None, body, goes_on, (body, goes_on))
        can_look_ahead = sequences.can_look_ahead(iterable)
        loops.each_pass(stager, loop, iter(iterable), goes_on=True, can_look_ahead=can_look_ahead)
        return
    item_at = source.item
    roots = body, goes_on, item_at
    loop = loops.Loop(site, source.count, lambda at: body(item_at(at)), goes_on, roots)
    if values.is_tensor(iterable) and is_symbolic(source.count):
        by_value = loops.Loop(site, None, body, goes_on, (body, goes_on))
        loop.by_value = lambda: loops.each_index(stager, by_value, iterable)
    loops.run(stager, loop)


def iterated(site: Site, function: Any, /, *args: Any, **kwargs: Any) -> Callable[[], Any]:
    """As `prepare`, for a call in the head of a `for`. `for_loop` then takes its result."""
    if current.stager is None:
        return prepare(site, function, *args, **kwargs)

    def plain_call() -> Callable[[], Any]:
        return prepare(site, function, *sequences.plain_arguments(args), **kwargs)

    made = sequences.made_by(function, args, kwargs)
    made = made or iterators.groups(current.stager, site, function, args, kwargs)
    if made is None:
        return lambda: sequences.marked(plain_call()(), function, args)
    made.plain = lambda: plain_call()()
    return lambda: made


class Fold:
    """The result so far of a comprehension, or of `sum`, `any` or `all` over one."""

    IS_STATE = True

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.result: Any = [] if function is list else 0 if function is sum else function is all

    def add(self, item: Any) -> None:
        if self.function is list:
            self.result.append(item)
        elif self.function is sum:
            self.result = self.result + item
        else:
            self.result = truth(item)

    def goes_on(self) -> Truth:
        if self.function is any:
            return negated(self.result)
        return truth(self.result) if self.function is all else True


def folds(function: object) -> bool:
    return current.stager is not None and any(function is one for one in (list, sum, any, all))


def fold(function: Callable[..., Any], clauses: Callable[[Fold], object]) -> Any:
    state = Fold(function)
    clauses(state)
    return state.result


def collect(clauses: Callable[[Fold], object]) -> list[Any] | ListStandIn:
    return fold(list, clauses)
