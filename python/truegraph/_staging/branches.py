"""Staging an `if`: both sides are recorded from one state, and their states are merged."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from . import objects
from .merging import Merger, NeedsStandIn, Side, put_stand_in, raise_if_requested
from .sites import RETURNED, Conflict, Refusal, Site
from .snapshots import Changes, Snapshot
from .stager import Stager
from .values import Truth

Work = Callable[[], Any]
Outcome = TypeVar("Outcome")


@dataclass(eq=False, repr=False)
class Speculation(Generic[Outcome]):
    """Code that was recorded and then undone."""

    block: int
    changes: Changes
    outcome: Outcome
    has_guards: bool


def nothing() -> None:
    """The side of an `if` that has no `else`."""


def branch(
    stager: Stager,
    site: Site,
    test: Truth,
    then: Work,
    otherwise: Work,
    roots: tuple[Callable[..., object], ...] = (),
) -> Any:
    """`then() if test else otherwise()`. `roots` lead to state that those two do not."""
    test = stager.truth(test)
    if type(test) is bool:
        return then() if test else otherwise()
    if site.raising_side is not None:
        is_passed = stager.asserted(stager.negated(test) if site.raising_side else test)
        return then() if is_passed != site.raising_side else otherwise()
    is_assertion = False
    try:
        stager.check_allowed(site)
        return with_stand_ins(
            stager,
            site,
            (*roots, then, otherwise),
            lambda snapshot: _both_sides(stager, site, snapshot, test, then, otherwise),
        )
    except Refusal as refusal:
        if stager.is_violating():
            raise
        is_assertion = refusal.is_assertion and not site.is_in_try
        if not is_assertion:
            stager.keep_guard(site, refusal)
    return then() if stager.decided(test, is_assertion) else otherwise()


def with_stand_ins(
    stager: Stager,
    site: Site,
    roots: tuple[Callable[..., object], ...],
    stage: Callable[[Snapshot], Outcome],
) -> Outcome:
    """Stages a statement again for each list that turns out to need a stand-in."""
    while True:
        with stager.snapshot(site, roots) as snapshot, stager.checkpoint() as checkpoint:
            try:
                return stage(snapshot)
            except NeedsStandIn as need:
                if need.snapshot is not snapshot:
                    raise
                snapshot.restore(snapshot.changes())
                checkpoint.rewind()
                checkpoint.forget_findings()
                put_stand_in(stager, need)
        del snapshot  # whose references would count as those of unknown code


def speculate(
    stager: Stager,
    site: Site,
    snapshot: Snapshot,
    open_block: Callable[[bool], int | None],
    work: Callable[[], Outcome],
) -> Speculation[Outcome]:
    """Records code that the example may not run, and undoes what it did.

    The example's own tensors come first. If the code raises or leaves guards with those, it gets
    stand-ins of sizes with which it would run.
    """

    def attempt(needs_hints: bool) -> Speculation[Outcome] | None:
        block = open_block(needs_hints)
        if block is None:
            return None
        with stager.checkpoint() as checkpoint, stager.speculating(site):
            try:
                try:
                    outcome = stager.confined(work)
                finally:
                    changes = stager.changes(site, snapshot, checkpoint)
                    snapshot.restore(changes)
                    raise_if_requested(snapshot)
                if warning := checkpoint.new_warning():
                    raise Refusal(f"one of its paths has the finding {warning.unrated()}")
            except BaseException:
                checkpoint.forget_findings()
                raise
            finally:
                checkpoint.rewind()
                has_guards = stager.close_block(block)
        return Speculation(block, changes, outcome, has_guards)

    found, refusals = None, []
    for needs_hints in (False, True):
        try:
            found = attempt(needs_hints) or found
        except Refusal as refusal:
            refusals.append(Refusal(str(refusal), refusal.is_assertion))  # without its frames
        if found is not None and not found.has_guards:
            break
    if found is None:
        raise refusals[-1]
    return found


def _has_returned(stager: Stager, snapshot: Snapshot) -> bool:
    for key, name in snapshot.variables.items():
        if name == RETURNED:
            (flag,) = objects.read(snapshot.entries[key].holder).values
            return stager.truth(flag) is True
    return False


def _both_sides(
    stager: Stager, site: Site, snapshot: Snapshot, test: Any, then: Work, otherwise: Work
) -> Any:
    recorder = stager.recorder
    is_then_taken = test.hint
    taken_work, other_work = (then, otherwise) if is_then_taken else (otherwise, then)
    premise = test if is_then_taken else stager.negated(test)

    def open_other(needs_hints: bool) -> int | None:
        return recorder.open_side(site.number, stager.negated(premise), needs_hints)

    def run_other() -> tuple[object, bool]:
        return other_work(), _has_returned(stager, snapshot)

    untaken = speculate(stager, site, snapshot, open_other, run_other)
    other = Side(untaken.block, untaken.changes, *untaken.outcome)
    snapshot.kept.append(other.changes)

    taken = _taken_side(stager, site, snapshot, premise, taken_work)
    sides = (taken, other) if is_then_taken else (other, taken)
    recorder.new_branch(sides[0].block, sides[1].block)
    try:
        merged, result = Merger(stager, site, snapshot, sides).merge()
    except Conflict as conflict:
        recorder.cancel_branch()
        recorder.inline_block(taken.block)
        stager.keep_guard(site, conflict)
        return taken.result
    except NeedsStandIn:
        recorder.cancel_branch()
        raise
    snapshot.apply(merged)
    return result


def _taken_side(stager: Stager, site: Site, snapshot: Snapshot, premise: Truth, work: Work) -> Side:
    block = stager.recorder.open_side(site.number, premise, False)
    assert block is not None
    try:
        try:
            result = work()
            has_returned = _has_returned(stager, snapshot)
        finally:
            stager.close_block(block)
            raise_if_requested(snapshot)
    except (Exception, SystemExit) as error:
        stager.recorder.inline_block(block)
        stager.keep_guard(site, f"the example's path raises {type(error).__name__}")
        raise
    return Side(block, stager.changes(site, snapshot, stager.checkpoints[-1]), result, has_returned)
