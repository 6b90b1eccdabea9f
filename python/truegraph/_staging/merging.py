"""One Python state from the two that the sides of a branch leave."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from . import objects, values
from .int_or_tensor import IntOrTensor, RunningTotal
from .lists import ItemType, ListStandIn, common_type
from .objects import Contents, Nature, nature
from .sites import RESULT, RETURNED, Conflict, Site, variable_name
from .snapshots import Changes, Entry, Snapshot
from .stager import Stager
from .values import Marker, MaybeBound, Part, Unmerged


@dataclass(eq=False, repr=False)
class Side:
    block: int
    changes: Changes
    result: object
    has_returned: bool  # so the function's variables do not matter any more


class NeedsStandIn(BaseException):
    """A list's length differs. The outermost statement that has it replaces it, and restarts."""

    def __init__(self, snapshot: Snapshot, key: int, site: Site) -> None:
        self.snapshot, self.key, self.site = snapshot, key, site


def ask_for_stand_in(stager: Stager, site: Site, holder: object, items: Iterable[object]) -> None:
    """Raises NeedsStandIn if one can take this object's place everywhere."""
    outermost = next(snapshot for snapshot in stager.snapshots if holder in snapshot)
    entry = outermost.entries[id(holder)]
    if type(holder) is not list or not outermost.is_private(holder):
        return
    if any(nature(type(parent.holder)) is not Nature.MUTABLE for parent in entry.parents):
        return
    try:
        common_type([*entry.before.values, *items], stager)
    except Conflict:
        return
    outermost.request = id(holder), site
    raise_if_requested(outermost)


def raise_if_requested(snapshot: Snapshot) -> None:
    """Also after each side or pass, in case the model has caught the exception."""
    if snapshot.request:
        raise NeedsStandIn(snapshot, *snapshot.request)


def put_stand_in(stager: Stager, need: NeedsStandIn) -> None:
    """The state is as in the need's snapshot."""
    entry = need.snapshot.entries[need.key]
    stand_in = ListStandIn(stager, need.site, entry.before.values)
    for parent in entry.parents:
        now = objects.read(parent.holder)
        replaced = [stand_in if value is entry.holder else value for value in now.values]
        labels = {now.label(at) for at, value in enumerate(replaced) if value is stand_in}
        stager.at_end.append(functools.partial(_put_back, parent.holder, labels, entry.holder))
        objects.write(parent.holder, now._replace(values=replaced))


def _put_back(holder: object, labels: set[str], original: object) -> None:
    """The holder may outlive the capture, which a stand-in cannot."""
    now = objects.read(holder)
    restored = [
        original if type(value) is ListStandIn and now.label(at) in labels else value
        for at, value in enumerate(now.values)
    ]
    if any(map(operator.is_not, restored, now.values)):
        objects.write(holder, now._replace(values=restored))


def may_outlive_path(value: object, snapshot: Snapshot) -> bool:
    """Whether it can hold nothing that only one path has computed."""
    kind = type(value)
    if kind in (IntOrTensor, ItemType) or values.is_leaf(value):
        return False
    return (
        value in snapshot
        or values.is_immutable(value)
        or nature(kind) is Nature.INERT
        or issubclass(kind, type)
    )


def joined_types(a: Any, b: Any, stager: Stager) -> ItemType:
    """At least one is an `ItemType`. The other path's list may never have had an item."""
    first, second = (a, b) if type(a) is ItemType else (b, a)
    return first.joined(second if type(second) is ItemType else None, stager)


class Merger:
    def __init__(
        self, stager: Stager, site: Site, snapshot: Snapshot, sides: tuple[Side, Side]
    ) -> None:
        self._stager, self._site, self._snapshot, self._sides = stager, site, snapshot, sides
        self._made: dict[tuple[int, int], object] = {}  # by the ids of the two that it stands for
        self._kept: list[object] = []  # those, so that no other gets their ids
        self._used: tuple[set[int], set[int]] = set(), set()  # each side's that the result has
        self._replaced: set[int] = set()  # objects of the snapshot whose place a new one takes

    def merge(self) -> tuple[Changes, object]:
        """The state after the branch, and its result. Raises Conflict if there is none."""
        snapshot = self._snapshot
        keys = list(self._sides[0].changes | self._sides[1].changes)
        merged: Changes = {}
        dropped: dict[int, Unmerged] = {}
        for key in sorted(keys, key=snapshot.variables.__contains__):
            if key in snapshot.variables:
                merged[key] = snapshot.entries[key].before._replace(values=[self._variable(key)])
                continue
            try:
                merged[key] = self._object(key)
            except Conflict as conflict:
                marker = Unmerged(self._site, str(conflict))
                dropped |= dict.fromkeys(self._holders(key, conflict), marker)
        for key, marker in dropped.items():
            merged[key] = snapshot.entries[key].before._replace(values=[marker])
        try:
            result = self._value(*(side.result for side in self._sides))
        except Conflict as conflict:
            raise Conflict(f"its result is {conflict}") from None
        for key in self._replaced & snapshot.entries.keys():
            self._retire(key, merged, result)
        return merged, result

    def _retire(self, key: int, merged: Changes, result: object) -> None:
        """A new object has taken this one's place, so no code may come upon this one again."""
        snapshot, entry = self._snapshot, self._snapshot.entries[key]
        reason = f"`{snapshot.name_of(key)}` has a second name on only one path"
        gone = {key}
        while nature(type(entry.parents[0].holder)) is not Nature.MUTABLE:
            entry = entry.parents[0]
            gone.add(id(entry.holder))
        owner = entry.parents[0]
        if self._reaches([result], gone):
            raise Conflict(reason)
        for at, contents in ({id(owner.holder): owner.before} | merged).items():
            if at in self._replaced or not self._reaches(contents.values, gone):
                continue
            if at not in snapshot.variables:
                raise Conflict(reason)
            merged[at] = contents._replace(values=[Unmerged(self._site, reason)])

    def _contents(self, side: int, holder: object) -> Contents:
        entry = self._snapshot.entries.get(id(holder))
        if entry is None:
            return objects.read(holder)
        return self._sides[side].changes.get(id(holder), entry.before)

    def _is_read_after(self, side: int, name: str) -> bool:
        if self._sides[side].has_returned:
            return name in self._site.live_after_return or name in (RESULT, RETURNED)
        return name in self._site.live

    def _variable(self, key: int) -> object:
        name, cell = self._snapshot.variables[key], self._snapshot.entries[key].holder
        are_read = [self._is_read_after(side, name) for side in (0, 1)]
        if not any(are_read):
            return Unmerged(self._site, f"`{name}` differs between its paths")
        flags, pair = [], []
        for side, is_read in enumerate(are_read):
            held = self._contents(side, cell).values[0] if is_read else Marker.UNREAD
            if type(held) is Unmerged:
                return held
            flag, value = values.unpacked(held)
            flags.append(Marker.UNREAD if held is Marker.UNREAD else flag)
            pair.append(value)
        try:
            value = self._value(*pair)
        except Conflict as conflict:
            return Unmerged(self._site, f"{variable_name(name)} is {conflict}")
        is_bound = self._value(*flags)
        return value if is_bound is Marker.UNREAD else values.packed(is_bound, value)

    def _object(self, key: int) -> Contents:
        entry = self._snapshot.entries[key]
        first, second = (self._contents(side, entry.holder) for side in (0, 1))
        if not first.has_form_of(second):
            name = self._snapshot.name_of(key)
            raise Conflict(f"`{name}` has other items or attributes on each path")
        merged = []
        for at, (a, b) in enumerate(zip(first.values, second.values, strict=True)):
            try:
                if entry.is_global and not values.is_same(a, b):
                    raise Conflict("assigned on one path, and is global")
                merged.append(self._value(a, b))
            except Conflict as conflict:
                name = self._snapshot.name_of_slot(key, first, at)
                raise Conflict(f"`{name}` is {conflict}") from None
        return first._replace(values=merged)

    def _holders(self, key: int, conflict: Conflict) -> set[int]:
        """For an object that cannot be merged: the variables that alone can reach it."""
        holder = self._snapshot.entries[key].holder
        cells = self._variables_that_reach(self._snapshot.entries[key])
        is_read = cells is None or any(
            self._is_read_after(side, self._snapshot.variables[cell])
            for cell in cells
            for side in (0, 1)
        )
        if is_read and type(holder) is list:
            items = [item for side in (0, 1) for item in self._contents(side, holder).values]
            ask_for_stand_in(self._stager, self._site, holder, items)
        if cells is None:
            raise conflict
        return cells

    def _variables_that_reach(self, start: Entry) -> set[int] | None:
        """None if anything else does too."""
        snapshot = self._snapshot
        unmergeable: set[int] = set()
        cells: set[int] = set()
        waiting = [start]
        while waiting:
            entry = waiting.pop()
            if id(entry.holder) in snapshot.variables:
                cells.add(id(entry.holder))
            elif id(entry.holder) not in unmergeable:
                if not snapshot.is_private(entry.holder):
                    return None
                unmergeable.add(id(entry.holder))
                waiting += entry.parents
        for side in self._sides:
            if self._reaches([side.result], unmergeable):
                return None
            for key, contents in side.changes.items():
                if key not in unmergeable and self._reaches(contents.values, unmergeable):
                    if key not in snapshot.variables:
                        return None
                    cells.add(key)
        return cells

    def _reaches(self, start: list[object], wanted: set[int]) -> bool:
        """Through objects that a side has made."""
        waiting, seen = list(start), set()
        while waiting:
            value = waiting.pop()
            if id(value) in wanted:
                return True
            if type(value) is MaybeBound:
                waiting.append(value.value)
            elif (
                id(value) not in seen
                and not may_outlive_path(value, self._snapshot)
                and nature(type(value)) is not Nature.INERT
            ):
                seen.add(id(value))
                waiting += objects.read(value).values
        return False

    def _value(self, a: Any, b: Any) -> Any:
        if values.is_same(a, b):
            if id(a) in self._replaced:
                raise Conflict("an object that another variable holds only on one path")
            for used in self._used:
                used.add(id(a))
            if type(a) is not ItemType:
                return a
        if type(total := a if type(a) is RunningTotal else b) is RunningTotal:
            a, b = total.like(a), total.like(b)
        if ItemType in (type(a), type(b)):
            return joined_types(a, b, self._stager)
        given, other = (b, a) if values.is_absent(a) else (a, b)
        if other is Marker.UNREAD and may_outlive_path(given, self._snapshot):
            return given
        pair = id(a), id(b)
        if pair not in self._made:
            self._made[pair] = self._leaf(a, b) if values.is_leaf(given) else self._structure(a, b)
            self._kept += a, b
        return self._made[pair]

    def _leaf(self, a: object, b: object) -> object:
        values.check_leaves(a, b)
        joined = self._stager.recorder.join(Part.of(a, b), Part.of(b, a))
        if joined is not a and joined is not b:
            self._stager.note_merged(joined, self._site)
        return joined

    def _structure(self, a: Any, b: Any) -> object:
        """A new tuple or object, for two that nothing else refers to."""
        given = [(side, one) for side, one in enumerate((a, b)) if one is not Marker.UNREAD]
        _, like = given[0]
        if len({type(one) for _, one in given}) > 1 or not objects.can_rebuild(like):
            raise values.conflict(a, b)
        contents = {side: self._contents(side, one) for side, one in given}
        first, *others = contents.values()
        if not all(map(first.has_form_of, others)):
            items = [item for own in contents.values() for item in own.values]
            for one in (a, b):
                if type(one) is list and self._snapshot.is_owned(one):
                    ask_for_stand_in(self._stager, self._site, one, items)
            raise values.conflict(a, b)
        if nature(type(like)) is Nature.MUTABLE:
            for side, one in given:
                self._take_place_of(side, one)
        unread = [Marker.UNREAD] * len(first.values)
        columns = [contents[side].values if side in contents else unread for side in (0, 1)]
        made = objects.rebuilt(like, first._replace(values=list(map(self._value, *columns))))
        self._stager.note_merged(made, self._site)
        return made

    def _take_place_of(self, side: int, old: object) -> None:
        is_shared = old in self._snapshot and not self._snapshot.is_owned(old)
        if is_shared or id(old) in self._used[side]:
            name = type(old).__name__
            raise Conflict(f"one of two objects of class {name}, which other code refers to")
        self._used[side].add(id(old))
        self._replaced.add(id(old))
