"""All the Python state that a statement can reach, as it was before the statement."""

from __future__ import annotations

import dis
import functools
import sys
import types
from collections.abc import Iterable, Sequence
from typing import Any

import torch

from .._call.trees import ATOMS
from . import fingerprints, objects
from .objects import Contents, Globals, Nature, nature
from .sites import Refusal, Site
from .values import MaybeBound

_MOST_OBJECTS = 300_000
_IMPORT = dis.opmap["IMPORT_NAME"]
_STORE_ATTRIBUTE = dis.opmap["STORE_ATTR"]

Changes = dict[int, Contents]  # by the id of the object
Names = tuple[str, ...]


def _names_in(code: types.CodeType) -> Names:
    """With those in quotes, as for `setattr` and `globals()`."""
    quoted = [one for one in code.co_consts if type(one) is str and one.isidentifier()]
    return tuple(dict.fromkeys([*code.co_names, *quoted]))


@functools.lru_cache(maxsize=4096)
def _assigned_attributes(code: types.CodeType) -> frozenset[str]:
    steps = dis.get_instructions(code) if _STORE_ATTRIBUTE in code.co_code[::2] else ()
    return frozenset(step.argval for step in steps if step.opcode == _STORE_ATTRIBUTE)


def _watched_part(module: types.ModuleType, code: types.CodeType, names: Names) -> Globals:
    """Of a library such as PyTorch, only what the code may patch, and the modules on the way."""
    scope = vars(module)
    if objects.is_users_module(module):
        return Globals(scope, names)
    assigned = _assigned_attributes(code)
    inner = [name for name in names if assigned and type(scope.get(name)) is types.ModuleType]
    return Globals(scope, (*assigned, *inner))


class Entry:
    __slots__ = ("before", "holder", "is_global", "parents", "reference_count")

    def __init__(self, holder: Any, is_global: bool) -> None:
        self.holder = holder
        self.before = objects.read(holder)
        self.is_global = is_global  # it is reached only through a global or a class
        self.parents: list[Entry] = []  # one for each reference to it
        self.reference_count = 0


class Snapshot:
    def __init__(self, site: Site, roots: Sequence[object], outer: Sequence[Snapshot]) -> None:
        self.site = site
        self.entries: dict[int, Entry] = {}
        self.variables: dict[int, str] = {}  # the names of the function's own, by their cells' ids
        self.generator_frames: list[types.FrameType] = []
        self.kept: list[Changes] = []  # that its statement holds on to
        self.request: tuple[int, Site] | None = None  # for a stand-in, by the list's id
        self._outer = list(outer)
        self._mutable: list[Entry] = []
        self._opaque: list[tuple[object, object]] = []
        self._watched: set[int] = set()
        self._classes: list[type] = []
        self._modules: dict[int, types.ModuleType] = {}  # that it can reach, by id
        for root in roots:
            if type(root) is types.FunctionType:
                cells = zip(root.__code__.co_freevars, root.__closure__ or (), strict=True)
                self.variables |= {id(cell): name for name, cell in cells if name in site.variables}
        self._walk(roots, is_global=False)
        for entry in self.entries.values():
            entry.reference_count = sys.getrefcount(entry.holder)
        self._walk(self._classes, is_global=True)

    def watch_globals(self, code: types.CodeType, scope: dict[str, Any]) -> None:
        """Before `code` first runs, takes in the globals that it names."""
        if id(code) in self._watched:
            return
        self._watched.add(id(code))
        names = _names_in(code)
        self._walk([Globals(scope, names)], is_global=True)
        # It may get at a module through a variable, an attribute, or an `import` of its own.
        imported = (sys.modules.get(name) for name in names if _IMPORT in code.co_code[::2])
        self._modules |= {id(one): one for one in imported if type(one) is types.ModuleType}
        done: set[int] = set()
        while waiting := self._modules.keys() - done:
            done |= waiting
            parts = [_watched_part(self._modules[key], code, names) for key in waiting]
            others = [part for part in parts if part.names and part.scope is not scope]
            self._walk(others, is_global=True)
        self._walk(self._classes, is_global=True)

    def _walk(self, roots: Iterable[object], is_global: bool) -> None:
        entries = self.entries
        waiting = [self._add(root, is_global) for root in list(roots) if id(root) not in entries]
        if roots is self._classes:
            self._classes = []
        while waiting:
            parent = waiting.pop()
            values = parent.before.values
            if ATOMS.issuperset(map(type, values)):
                continue
            for value in values:
                while type(value) is MaybeBound:
                    value = value.value
                kind = type(value)
                if kind is types.ModuleType:
                    self._modules[id(value)] = value
                if kind in ATOMS or nature(kind) is Nature.INERT:
                    continue
                entry = entries.get(id(value))
                if entry is None and issubclass(kind, type) and not is_global:
                    self._classes.append(value)
                    continue
                if entry is None:
                    waiting.append(entry := self._add(value, is_global))
                entry.parents.append(parent)
        if len(entries) > _MOST_OBJECTS:
            raise Refusal(f"it can reach more than {_MOST_OBJECTS:,} objects")

    def _add(self, holder: Any, is_global: bool) -> Entry:
        kind = type(holder)
        entry = self.entries[id(holder)] = Entry(holder, is_global)
        if nature(kind) is Nature.MUTABLE:
            self._mutable.append(entry)
            self._classes += objects.users_classes(holder if issubclass(kind, type) else kind)
        elif kind is types.GeneratorType and holder.gi_frame is not None:
            self.generator_frames.append(holder.gi_frame)
        if nature(kind) is Nature.OPAQUE or issubclass(kind, torch.jit.ScriptModule):
            self._opaque.append((holder, fingerprints.fingerprint(holder)))
        return entry

    def __contains__(self, value: object) -> bool:
        return id(value) in self.entries

    def changes(self) -> Changes:
        found = {}
        for entry in self._mutable:
            now = objects.read(entry.holder)
            if not entry.before.is_unchanged_in(now):
                found[id(entry.holder)] = now
        return found

    def changed_opaque(self) -> list[tuple[object, object]]:
        """Each such object, with the fingerprint that it had."""
        return [(one, was) for one, was in self._opaque if fingerprints.fingerprint(one) != was]

    def restore(self, changes: Changes) -> None:
        for key in changes:
            objects.write(self.entries[key].holder, self.entries[key].before)

    def apply(self, changes: Changes) -> None:
        for key, contents in changes.items():
            objects.write(self.entries[key].holder, contents)

    def is_private(self, value: object) -> bool:
        """Whether this snapshot has every reference to the object, so no other code sees it."""
        entry = self.entries[id(value)]
        if entry.is_global:
            return False
        # Each reference has its copy in a `Contents`. The entry has one, and so had `getrefcount`.
        own = 2 * len(entry.parents) + 2
        return entry.reference_count == own + sum(one.references_to(value) for one in self._outer)

    def is_owned(self, value: object) -> bool:
        """Whether one place alone refers to the object, so that another can take its place."""
        entry = self.entries.get(id(value))
        if entry is None or not self.is_private(value) or len(entry.parents) != 1:
            return False
        holder = entry.parents[0].holder  # whoever has a tuple has its items
        return nature(type(holder)) is Nature.MUTABLE or self.is_owned(holder)

    def references_to(self, value: object) -> int:
        kept = (contents for changes in self.kept for contents in changes.values())
        count = sum(item is value for contents in kept for item in contents.values)
        entry = self.entries.get(id(value))
        return count + (1 + len(entry.parents) if entry else 0)

    def name_of(self, key: int) -> str:
        """How the statement's code would spell the object with this id."""
        entry, suffix = self.entries[key], ""
        for _ in range(20):
            if id(entry.holder) in self.variables:
                return self.variables[id(entry.holder)] + suffix
            if issubclass(type(entry.holder), type):
                return entry.holder.__name__ + suffix
            if not entry.parents or type(entry.holder) is Globals:
                break
            parent = entry.parents[0]
            items = enumerate(parent.before.values)
            at = next((at for at, item in items if item is entry.holder), None)
            if type(parent.holder) is types.FunctionType and at is not None:
                names = parent.holder.__code__.co_freevars
                return (names[at] if at < len(names) else parent.holder.__name__) + suffix
            if type(parent.holder) is not types.CellType and at is not None:
                suffix = parent.before.label(at) + suffix
            entry = parent
        return suffix.removeprefix(".")

    def name_of_slot(self, key: int, contents: Contents, position: int) -> str:
        is_cell = type(self.entries[key].holder) is types.CellType
        return (self.name_of(key) + ("" if is_cell else contents.label(position))).removeprefix(".")
