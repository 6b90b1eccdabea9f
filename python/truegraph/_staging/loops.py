"""Staging a loop: its body is recorded once, on values that stand for those of any pass."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor

from .. import _torch
from .._errors import Error
from .._record.numbers import hint, is_symbolic, pinned
from . import branches
from .carrying import Carrier
from .sites import Conflict, Refusal, Site
from .snapshots import Snapshot
from .stager import Stager
from .values import Truth

_MOST_PEELS = 2
_MOST_PASSES = 24  # each is more general than the last, so few are ever needed
_LEAST_ROLLED = 4  # fewer passes of a fixed count are unrolled, with a branch around each
_MOST_CHOICES = 256  # of indices that get a branch each
_MOST_SPECULATED = 64  # passes, for which a loop off the example's path is still run
_END = object()


@dataclass(eq=False, repr=False)
class Loop:
    """`step(index)` is the body, and `goes_on()` says before each pass whether to make it."""

    site: Site
    count: Any  # None for no limit
    step: Callable[[Any], object]
    goes_on: Callable[[], Truth]
    roots: tuple[Callable[..., object], ...]  # the functions of the model's code behind those
    by_value: Callable[[], bool] | None = None  # another way to run it; False if there is none


def run(stager: Stager, loop: Loop) -> None:
    _run_from(stager, loop, 0, loop.goes_on(), 0)


def _run_from(stager: Stager, loop: Loop, index: int, goes_on: Truth, peels: int) -> None:
    while goes_on is not False:
        left = None if loop.count is None else loop.count - index
        is_short = left is not None and not is_symbolic(left) and left < _LEAST_ROLLED
        if is_short and type(goes_on) is not bool:
            return _unroll(stager, loop, index, goes_on)
        if is_symbolic(left) or type(goes_on) is not bool:
            return _roll_or_peel(stager, loop, index, goes_on, peels)
        if left is not None and left <= 0:
            break
        loop.step(index)
        index += 1
        goes_on = loop.goes_on()
    return None


def _roll_or_peel(stager: Stager, loop: Loop, index: int, goes_on: Truth, peels: int) -> None:
    """A pass that changes the state's structure, as from None to a cache, is made on its own."""
    has_more = True if loop.count is None else stager.compare(operator.lt, index, loop.count)
    makes_a_pass = stager.truth(stager.both(goes_on, has_more))
    if makes_a_pass is False:
        return
    try:
        stager.check_allowed(loop.site)
        branches.with_stand_ins(
            stager,
            loop.site,
            loop.roots,
            lambda snapshot: _roll(stager, loop, snapshot, index, goes_on, peels == _MOST_PEELS),
        )
        return
    except (Conflict, Refusal) as obstacle:
        if stager.is_violating():
            raise
        reason = str(obstacle)
        may_peel = isinstance(obstacle, Conflict) and peels < _MOST_PEELS
    if not may_peel:
        if index == 0 and loop.by_value and loop.by_value():
            return None
        if loop.count is None or is_symbolic(loop.count):
            stager.keep_guard(loop.site, reason)
        return _unroll(stager, loop, index, goes_on)

    def first_and_rest() -> None:
        loop.step(index)
        _run_from(stager, loop, index + 1, loop.goes_on(), peels + 1)

    site = loop.site.part("loop's first pass")
    branches.branch(stager, site, makes_a_pass, first_and_rest, branches.nothing, loop.roots)


def _unroll(stager: Stager, loop: Loop, start: int, goes_on: Truth) -> None:
    if loop.count is None:
        while stager.decided(goes_on):
            loop.step(start)
            start += 1
            goes_on = loop.goes_on()
        return
    each_pass(stager, loop, iter(range(start, pinned(loop.count))), goes_on)


def each_pass(
    stager: Stager, loop: Loop, items: Iterator[Any], goes_on: Truth, can_look_ahead: bool = True
) -> None:
    """A branch around each pass. The next item is taken before it, so that must have no effect."""
    site = loop.site.part("loop's pass")
    while True:
        if type(goes_on) is not bool and not can_look_ahead:
            reason = "taking the next item from its iterator may have an effect"
            stager.keep_guard(loop.site, reason)
            goes_on = stager.decided(goes_on)
        if goes_on is False or (item := next(items, _END)) is _END:
            return

        def make_pass(item: Any = item) -> Truth:
            loop.step(item)
            return loop.goes_on()

        again = branches.branch(stager, site, goes_on, make_pass, lambda: False, loop.roots)
        goes_on = stager.truth(again)


def each_index(stager: Stager, loop: Loop, indices: Tensor) -> bool:
    """For a loop over what `nonzero` found: a branch for each index that it could have found.

    The body gets a constant, so it can choose a module by it. Returns False if it has done nothing.
    """
    searches = stager.plan.searches
    sizes = [one.among for one in searches if stager.are_known_equal(one.found, indices.shape[0])]
    site = loop.site.part("loop over indices")
    is_column = all(type(size) is int and size == 1 for size in indices.shape[1:])
    are_indices = is_column and indices.dtype is torch.int64
    if not sizes or sizes[-1] > _MOST_CHOICES or not are_indices or stager.is_refused(site):
        return False
    stager.note_staged(site)
    with stager.synthesizing():
        flat = indices.reshape(indices.shape[0])
        is_found = (flat[:, None] == torch.arange(sizes[-1], device=flat.device)).any(0)
        # So a write to the indices or to one of them, which share memory in Python, is noticed.
        stager.recorder.hold_items(site.number, is_found, indices)
        is_ascending = (flat[1:] > flat[:-1]).all() & (is_found.sum() == flat.shape[0])
    if not stager.decided(stager.truth(is_ascending)):
        return False
    goes_on: Truth = True
    for at in range(sizes[-1]):

        def make_pass(at: int = at) -> Truth:
            with stager.synthesizing():
                index = torch.full(indices.shape[1:], at, device=flat.device)
                stager.recorder.hold_items(site.number, index, indices)
            loop.step(index)
            return loop.goes_on()

        with stager.synthesizing():
            test = stager.both(goes_on, stager.truth(is_found[at]))
        skipped = functools.partial(stager.truth, goes_on)
        goes_on = stager.truth(branches.branch(stager, site, test, make_pass, skipped, loop.roots))
    return True


def _roll(
    stager: Stager, loop: Loop, snapshot: Snapshot, start: int, goes_on: Truth, may_drop: bool
) -> None:
    recorder, site = stager.recorder, loop.site
    count = None if loop.count is None else loop.count - start
    stager.loop_depth += 1
    try:
        handle = recorder.new_loop(site.number, count, goes_on)
        carrier = Carrier(stager, site, snapshot, handle)
        following = _general_pass(stager, loop, snapshot, start, handle, carrier, may_drop)
        if stager.has_more_to_rewrite():
            stager.restart()  # running the loop may take long, and this run will not be the last
        running: Literal["always", "if possible", "never"] = "always"
        if stager.is_speculating:
            is_short = count is not None and hint(count) <= _MOST_SPECULATED
            running = "if possible" if is_short else "never"
        with stager.checkpoint() as checkpoint:
            try:
                with _torch.Aside():
                    passes, *carried = recorder.end_loop(
                        handle, carrier.initial, following, running
                    )
            except (Error, RuntimeError, IndexError) as error:
                checkpoint.rewind()
                reason = f"one of the example's passes differs from the first: {_summary(error)}"
                raise Refusal(reason) from None
        carrier.install(passes, carried)
    finally:
        stager.loop_depth -= 1
        if stager.loop_depth == 0:
            recorder.leave_loops()


def _summary(error: Exception) -> str:
    return " ".join(str(error).split("\n")[:2]).replace("   ", " ").rstrip(".")


def _general_pass(
    stager: Stager,
    loop: Loop,
    snapshot: Snapshot,
    start: int,
    handle: int,
    carrier: Carrier,
    may_drop: bool,
) -> list[Any]:
    """Records passes until one covers all. Gives the carried values after it."""
    opened: dict[int, list[Any]] = {}  # each block's index and inputs

    def open_pass(needs_hints: bool) -> int | None:
        with _torch.Aside():
            made = stager.recorder.open_pass(handle, carrier.initial, needs_hints)
        if made is None:
            return None
        block, inputs = made
        opened[block] = inputs
        return block

    def work() -> Truth:
        index, *inputs = opened[max(opened)]
        carrier.install(index, inputs)
        loop.step(start + index)
        return loop.goes_on()

    for _ in range(_MOST_PASSES):
        with stager.checkpoint() as checkpoint:
            trial = branches.speculate(stager, loop.site, snapshot, open_pass, work)
            _, *inputs = opened[trial.block]
            try:
                following = carrier.follow(trial.changes, inputs, may_drop)
                outcome = stager.recorder.end_pass(handle, trial.block, trial.outcome, following)
                if outcome == "general" and not carrier.has_widened:
                    return following
            except BaseException:
                checkpoint.forget_findings()
                raise
            checkpoint.forget_findings()
        opened.clear()
        if outcome == "pinned":
            raise Refusal("its body needs the number of the pass as a plain int")
    raise Refusal("its state takes another form in each pass")
