"""The tables in which an object keeps its parts. Those that are no dict are made to act as one."""

from __future__ import annotations

import collections
import contextlib
import enum
import functools
import inspect
from collections.abc import Callable
from typing import Any

from .. import _torch
from . import trees

_SEQUENCES = list, tuple, set, collections.deque


class Cells:
    """The variables that a function closes over, which `nonlocal` lets it assign."""

    def __init__(self, function: Any) -> None:
        names = function.__code__.co_freevars
        self._cells = dict(zip(names, function.__closure__ or (), strict=True))

    def __getitem__(self, name: str) -> Any:
        if not _is_assigned(self._cells[name]):
            raise KeyError(name)
        return self._cells[name].cell_contents

    def __setitem__(self, name: str, value: Any) -> None:
        self._cells[name].cell_contents = value

    def __delitem__(self, name: str) -> None:
        del self._cells[name].cell_contents

    def items(self) -> list[tuple[str, Any]]:
        return [(name, self[name]) for name, cell in self._cells.items() if _is_assigned(cell)]


def _is_assigned(cell: Any) -> bool:
    try:
        cell.cell_contents  # noqa: B018
    except ValueError:
        return False
    return True


class Slots:
    """The attributes that an object's class names in `__slots__`, past any checks of that class."""

    def __init__(self, owner: object) -> None:
        self._owner = owner

    def __getitem__(self, name: str) -> Any:
        try:
            return object.__getattribute__(self._owner, name)
        except AttributeError:
            raise KeyError(name) from None

    def __setitem__(self, name: str, value: Any) -> None:
        object.__setattr__(self._owner, name, value)

    def __delitem__(self, name: str) -> None:
        object.__delattr__(self._owner, name)

    def items(self) -> list[tuple[str, Any]]:
        found = []
        kind: type = type(self._owner)
        for name in _torch.slot_names(kind):
            # A subclass may have put something else under the name.
            if inspect.ismemberdescriptor(getattr(kind, name)):
                with contextlib.suppress(KeyError):  # it was never assigned
                    found.append((name, self[name]))
        return found


class Inside:
    """The table of whatever `holder[key]` is at the time of asking; `opener` gives that table."""

    def __init__(self, holder: Any, key: Any, opener: Callable[[Any], Any]) -> None:
        self._holder, self._key, self._opener = holder, key, opener

    def __getitem__(self, key: Any) -> Any:
        return self._opener(self._holder[self._key])[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._opener(self._holder[self._key])[key] = value


def has_parts(value: Any) -> bool:
    if isinstance(value, set | functools.partial) or trees.is_container(value):
        return True
    if inspect.isfunction(value):
        return bool(value.__closure__) and not _is_pytorchs(value)
    is_callable_object = inspect.isfunction(inspect.getattr_static(type(value), "__call__", None))
    is_data = is_callable_object and not isinstance(value, type | enum.Enum)
    return is_data and trees.is_plain_object(value) and not _is_pytorchs(type(value))


def _is_pytorchs(definition: Any) -> bool:
    return str(definition.__module__).partition(".")[0] == "torch"


def openers(value: Any) -> list[Callable[[Any], Any]]:
    """The functions that give the tables in which `value` keeps its parts."""
    if inspect.isfunction(value):
        return [Cells]
    if isinstance(value, functools.partial):
        return [_parts_of_partial]
    found: list[Callable[[Any], Any]] = []
    kind: type = type(value)
    if isinstance(value, (dict, *_SEQUENCES)):
        found.append(_itself)
    if type(getattr(value, "__dict__", None)) is dict:
        found.append(vars)
    if _torch.slot_names(kind):
        found.append(Slots)
    return found


def _itself(value: Any) -> Any:
    return value


def owner_of(method: Any) -> tuple[Any]:
    return (method.__self__,)


def _parts_of_partial(function: functools.partial[Any]) -> tuple[Any, ...]:
    return function.func, function.args, function.keywords


def copy_of(table: Any) -> Any:
    """A list or a dict."""
    if isinstance(table, _SEQUENCES):
        return list(table)
    return dict(table if isinstance(table, dict) else table.items())
