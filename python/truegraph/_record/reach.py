"""The user's functions that a call of a model may run, found by the names that their code uses."""

from __future__ import annotations

import collections
import functools
import sys
from collections.abc import Iterable
from types import CodeType, FunctionType, MethodType, ModuleType

from torch import Tensor, nn

from .. import _locations
from . import scopes, source

_IMPLICIT = ("forward", "backward", "setup_context", "__call__", "__getitem__", "__setitem__")
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
_CONTAINERS = (list, tuple, dict)
_WRAPPERS = (staticmethod, classmethod, functools._lru_cache_wrapper)
_COMMONEST = (nn.Module, Tensor)  # tested first, for speed
_PLAIN = frozenset({bool, int, float, str, type(None), set})
_TABLES = frozenset({dict, collections.OrderedDict})
_MAX_DEPTH = 2  # of attributes and containers below a root


def _is_users(file: object) -> bool:
    return isinstance(file, str) and _locations.classify_file(file) is _locations.FileKind.USER


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> frozenset[str]:
    """The globals and attributes that the code mentions, also in the functions inside it."""
    return frozenset(name for part in source.nested_code(code) for name in part.co_names)


def functions(roots: Iterable[object]) -> list[FunctionType]:
    walk = _Walk()
    for root in roots:
        walk.add(root, _MAX_DEPTH)
    walk.finish()
    return walk.found


class _Walk:
    """A method counts as called if some function that is reached mentions its name."""

    def __init__(self) -> None:
        self.found: list[FunctionType] = []
        self._pending: list[FunctionType] = []
        self._seen: dict[int, object] = {}  # holds them, so that no id is used twice
        self._classes: dict[type, bool] = {}  # whether each is the user's
        self._mentioned = set(_IMPLICIT)
        self._unmentioned: dict[str, list[object]] = {}

    def add(self, value: object, depth: int) -> None:
        kind = type(value)
        if id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if issubclass(kind, _COMMONEST):
            self._add_instance(value, depth)
        elif isinstance(value, FunctionType):
            self._pending.append(value)
        elif isinstance(value, MethodType):
            self._add_all([value.__func__, value.__self__], depth)
        elif isinstance(value, property):
            self.add(value.fget, depth)
        elif isinstance(value, functools.partial):
            self._add_all([value.func, *value.args], depth)
        elif isinstance(value, _WRAPPERS):
            self.add(value.__wrapped__, depth)
        elif issubclass(kind, type):
            self._add_class(value)  # type: ignore[arg-type]
            self._add_all([vars(value).get(name) for name in _CONSTRUCTORS], 0)
        elif issubclass(kind, _CONTAINERS):
            if depth and value:
                self._add_all(dict.values(value) if isinstance(value, dict) else value, depth - 1)  # type: ignore[arg-type]
        elif not issubclass(kind, ModuleType):
            self._add_instance(value, depth)

    def _add_instance(self, value: object, depth: int) -> None:
        kind = type(value)
        if kind not in self._classes:
            self._add_class(kind)
        if depth and kind.__dictoffset__ and hasattr(value, "__dict__"):  # a TypeVar hides it
            self._add_all(vars(value).values(), depth - 1)

    def _add_all(self, values: Iterable[object], depth: int) -> None:
        # Most attributes of a module are numbers and empty tables of hooks.
        for value in [v for v in values if (v if type(v) in _TABLES else type(v) not in _PLAIN)]:
            self.add(value, depth)

    def _add_class(self, kind: type) -> None:
        for base in kind.__mro__:
            if base in self._classes:
                continue
            module = sys.modules.get(base.__module__)
            file = vars(module).get("__file__") if module else None
            self._classes[base] = base.__module__ != "builtins" and (not file or _is_users(file))
            for name, member in vars(base).items() if self._classes[base] else ():
                if name in self._mentioned:
                    self.add(member, 0)
                else:
                    self._unmentioned.setdefault(name, []).append(member)

    def finish(self) -> None:
        while self._pending:
            function = self._pending.pop()
            if function.__closure__:
                self._add_all(scopes.closure_of(function).values(), 1)
            if _is_users(function.__code__.co_filename):
                self.found.append(function)
                self._add_mentioned(function.__globals__, names_in(function.__code__))

    def _add_mentioned(self, scope: dict[str, object], names: frozenset[str]) -> None:
        for name in names - self._mentioned:
            self._mentioned.add(name)
            if name in self._unmentioned:
                self._add_all(self._unmentioned.pop(name), 0)
        pending, entered = [scope], set()
        while pending:
            scope = pending.pop()
            for value in [scope[name] for name in names if name in scope]:
                if not issubclass(type(value), ModuleType):
                    self.add(value, 1)
                elif id(value) not in entered and _is_users(vars(value).get("__file__")):
                    entered.add(id(value))
                    pending.append(vars(value))
