"""The form that the Python state has in every pass of a loop."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any

from . import objects, values
from .int_or_tensor import IntOrTensor, RunningTotal
from .lists import ItemType
from .merging import ask_for_stand_in, joined_types, may_outlive_path
from .objects import Contents, Nature, nature
from .sites import Conflict, Site, variable_name
from .snapshots import Changes, Snapshot
from .stager import Stager
from .values import Marker, Part, Unmerged


@dataclass(eq=False, repr=False)
class Same:
    """It is this in every pass."""

    value: Any


@dataclass(eq=False, repr=False)
class Carried:
    """A tensor or a number that the loop's node carries."""

    position: int
    initial: Any  # as the variable held it


@dataclass(eq=False, repr=False)
class Structure:
    """A tuple or an object that each pass makes anew."""

    like: Any
    contents: Contents  # of forms


@dataclass(eq=False, repr=False)
class Variable:
    """A local variable, which may be unassigned before the first pass."""

    is_bound: Form
    value: Form


class AfterAPass:
    """True if there has been a pass."""


Form = Same | Carried | Structure | Variable | AfterAPass


class Carrier:
    def __init__(self, stager: Stager, site: Site, snapshot: Snapshot, loop: int) -> None:
        self._stager, self._site, self._snapshot, self._loop = stager, site, snapshot, loop
        self._forms: dict[int, list[Form]] = {}  # of the slots of each object that changes
        self.initial: list[Any] = []
        # Of the last pass:
        self._following: dict[int, Any] = {}  # the next carried values, by position
        self._shared: dict[tuple[int, int], Carried] = {}  # by the ids before and after it
        self._claimed: set[int] = set()  # new objects that have a `Structure`
        self.has_widened = False

    def install(self, passes: Any, carried: list[Any]) -> None:
        """Makes the state that after so many passes."""
        for value in carried:
            self._stager.note_merged(value, self._site)
        for key, forms in self._forms.items():
            entry = self._snapshot.entries[key]
            built = [self._built(form, passes, carried) for form in forms]
            objects.write(entry.holder, entry.before._replace(values=built))

    def _built(self, form: Form, passes: Any, carried: list[Any]) -> Any:
        if isinstance(form, Same):
            return form.value
        if isinstance(form, Carried):
            return carried[form.position]
        if isinstance(form, Variable):
            is_bound = self._stager.truth(self._built(form.is_bound, passes, carried))
            return values.packed(is_bound, self._built(form.value, passes, carried))
        if isinstance(form, AfterAPass):
            return self._stager.compare(operator.gt, passes, 0)
        parts = [self._built(part, passes, carried) for part in form.contents.values]
        made = objects.rebuilt(form.like, form.contents._replace(values=parts))
        self._stager.note_merged(made, self._site)
        return made

    def follow(self, changes: Changes, inputs: list[Any], may_drop: bool) -> list[Any]:
        """Widens the forms to cover the state after a pass. Gives the next carried values.

        With `may_drop`, a variable that has no one form becomes `Unmerged`.
        """
        self._following, self._shared, self._claimed = {}, {}, set()
        self.has_widened = False
        entries = {key: self._snapshot.entries[key] for key in (*self._forms, *changes)}
        for key, after in changes.items():
            if not entries[key].before.has_form_of(after):
                ask_for_stand_in(self._stager, self._site, entries[key].holder, after.values)
        for key, entry in entries.items():
            after = changes.get(key, entry.before)
            if key in self._snapshot.variables:
                self._forms[key] = [self._variable(key, after.values[0], may_drop)]
            else:
                self._widen_object(key, after)
        unchanged = [*inputs, *self.initial[len(inputs) :]]
        return [self._following.get(at, value) for at, value in enumerate(unchanged)]

    def _widen_object(self, key: int, after: Contents) -> None:
        entry = self._snapshot.entries[key]
        if not entry.before.has_form_of(after):
            name = self._snapshot.name_of(key)
            raise Conflict(f"`{name}` has other items or attributes after each pass")
        forms = self._forms.setdefault(key, [Same(value) for value in entry.before.values])
        for at, value in enumerate(after.values):
            try:
                if entry.is_global and not values.is_same(entry.before.values[at], value):
                    raise Conflict("assigned in each pass, and is global")
                forms[at] = self._widened(forms[at], value)
            except Conflict as conflict:
                name = self._snapshot.name_of_slot(key, after, at)
                raise Conflict(f"`{name}` is {conflict}") from None

    def _variable(self, key: int, held: object, may_drop: bool) -> Form:
        name, before = self._snapshot.variables[key], self._snapshot.entries[key].before.values[0]
        (form,) = self._forms.get(key, [None])
        if isinstance(form, Same):  # it is `Unmerged`
            return form
        if name not in self._site.live:
            return Same(Unmerged(self._site, f"`{name}` differs between its passes"))
        form = form or Variable(*map(Same, values.unpacked(before)))
        assert isinstance(form, Variable)
        is_bound, value = values.unpacked(held)
        try:
            if Unmerged in (type(before), type(held)):
                raise Conflict("not the same kind of thing on every path")
            return Variable(self._flag(form.is_bound, is_bound), self._widened(form.value, value))
        except Conflict as conflict:
            reason = f"{variable_name(name)} is {conflict}"
            if not may_drop:
                raise Conflict(reason) from None
            self.has_widened = True
            return Same(held if type(held) is Unmerged else Unmerged(self._site, reason))

    def _flag(self, form: Form, is_bound: object) -> Form:
        was_unbound = isinstance(form, Same) and form.value is False
        if is_bound is True and (was_unbound or isinstance(form, AfterAPass)):
            self.has_widened |= was_unbound
            return AfterAPass()
        return self._widened(Same(False) if isinstance(form, AfterAPass) else form, is_bound)

    def _widened(self, form: Form, value: Any) -> Form:
        if value is Marker.UNREAD:
            return form
        if type(value) is IntOrTensor and not (isinstance(form, Same) and form.value is value):
            value.abandon()  # as a tensor, it may be carried
        form, value = self._as_totals(form, value)
        if isinstance(form, Carried):
            values.check_leaves(self.initial[form.position], value)
            if value is Marker.NO_ROWS:
                raise Conflict("a list that a pass empties")
            if self._following.setdefault(form.position, value) is value:
                return form
            return self._carried(form.initial, value)  # two places that held one tensor part ways
        if isinstance(form, Structure):
            return self._structure(form, value)
        assert isinstance(form, Same)
        initial = form.value
        if type(value) is ItemType:
            joined = joined_types(initial, value, self._stager)
            self.has_widened |= joined is not initial
            return Same(joined)
        if values.is_same(initial, value):
            return form
        self.has_widened = True
        if initial is Marker.UNREAD and may_outlive_path(value, self._snapshot):
            return Same(value)
        if values.is_leaf(value):
            return self._carried(initial, value)
        return self._structure(self._taken_apart(initial, value), value)

    def _as_totals(self, form: Form, value: Any) -> tuple[Form, Any]:
        """If one is a running total and the other an int, both become totals."""
        held = form.like if isinstance(form, Structure) else getattr(form, "value", None)
        if type(held) is RunningTotal:
            return form, value if value is held else held.like(value)
        if type(value) is not RunningTotal or isinstance(form, Structure):
            return form, value
        self.has_widened = True
        parts = objects.read(value)._replace(values=[form, Same(value.give_up)])
        return Structure(value, parts), value

    def _carried(self, initial: Any, value: Any) -> Carried:
        values.check_leaves(initial, value)
        self.has_widened = True
        pair = id(initial), id(value)
        if pair not in self._shared or not values.is_tensor(value):
            self.initial.append(self._stager.recorder.carry(self._loop, Part.of(initial, value)))
            self._shared[pair] = Carried(len(self.initial) - 1, initial)
            self._following[len(self.initial) - 1] = value
        return self._shared[pair]

    def _taken_apart(self, initial: Any, value: Any) -> Structure:
        is_first = initial is Marker.UNREAD
        if not objects.can_rebuild(value) or not (is_first or type(initial) is type(value)):
            raise values.conflict(initial, value)
        if is_first:
            contents = objects.read(value)
            unread = [Same(Marker.UNREAD) for _ in contents.values]
            return Structure(value, contents._replace(values=unread))
        if nature(type(initial)) is Nature.MUTABLE and not self._snapshot.is_owned(initial):
            name = type(initial).__name__
            raise Conflict(f"another {name} in each pass, and other code refers to the first")
        contents = objects.read(initial)
        if type(initial) is list and len(initial) != len(value):
            ask_for_stand_in(self._stager, self._site, initial, value)
        return Structure(initial, contents._replace(values=list(map(Same, contents.values))))

    def _structure(self, form: Structure, value: Any) -> Structure:
        contents = objects.read(value) if type(value) is type(form.like) else None
        if contents is None or not form.contents.has_form_of(contents):
            raise values.conflict(form.like, value)
        if nature(type(value)) is Nature.MUTABLE:
            if value in self._snapshot or id(value) in self._claimed:
                name = type(value).__name__
                raise Conflict(f"another {name} in each pass, which other code refers to")
            self._claimed.add(id(value))
        parts = list(map(self._widened, form.contents.values, contents.values))
        return Structure(form.like, form.contents._replace(values=parts))
