"""Reading and writing what any Python object refers to."""

from __future__ import annotations

import collections
import enum
import functools
import gc
import operator
import sys
import threading
import types
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from .. import _locations, _torch
from .._call import trees
from . import fingerprints
from .int_or_tensor import IntOrTensor
from .values import Marker, is_same, is_state

_MACHINERY = frozenset(
    "_io _thread abc asyncio concurrent contextvars importlib inspect logging multiprocessing "
    "pathlib queue re threading typing weakref".split()
)
_FIXED = (
    *(tuple, frozenset, slice, functools.partial, weakref.ref),
    *(types.FunctionType, types.MethodType, types.BuiltinMethodType),
)
_REBUILDABLE = (
    *(object, list, dict),
    *(collections.OrderedDict, collections.defaultdict, types.SimpleNamespace),
)


class Nature(enum.Enum):
    INERT = enum.auto()  # it has no state, or none that is the model's
    FIXED = enum.auto()  # it refers to other objects, and always to the same
    MUTABLE = enum.auto()  # what it refers to can be read and written
    OPAQUE = enum.auto()  # a change can be seen in its `fingerprint`, but not merged


class Contents(NamedTuple):
    keys: Sequence[Any]  # of the items
    names: Sequence[str]  # of the attributes
    values: list[Any]  # of both

    @staticmethod
    def of_attributes(attributes: Mapping[str, Any]) -> Contents:
        return Contents((), tuple(attributes), list(attributes.values()))

    def has_form_of(self, other: Contents) -> bool:
        if len(self.values) != len(other.values) or self.names != other.names:
            return False
        return type(self.keys) is range or all(map(_is_same_key, self.keys, other.keys))

    def is_unchanged_in(self, other: Contents) -> bool:
        return self.has_form_of(other) and all(map(operator.is_, self.values, other.values))

    def label(self, position: int) -> str:
        count = len(self.keys)
        if position < count:
            return f"[{self.keys[position]!r}]"
        return f".{self.names[position - count]}"


def _is_same_key(a: object, b: object) -> bool:
    if type(a) is tuple and type(b) is tuple:
        return len(a) == len(b) and all(map(_is_same_key, a, b))
    return is_same(a, b)


@dataclass(eq=False, repr=False)
class Globals:
    """Some names of a module."""

    scope: dict[str, Any]
    names: tuple[str, ...]


def _nature(kind: type) -> Nature:
    package = str(kind.__module__)
    root = package.partition(".")[0]
    if kind in (types.CellType, Globals) or issubclass(kind, list | dict | collections.deque):
        return Nature.MUTABLE
    if issubclass(kind, _FIXED):
        return Nature.FIXED
    if fingerprints.is_opaque(kind):
        return Nature.OPAQUE
    if issubclass(kind, torch.Tensor | type):
        return Nature.MUTABLE
    if root == "truegraph":
        return Nature.MUTABLE if is_state(kind) else Nature.INERT
    if issubclass(kind, threading.local | weakref.WeakKeyDictionary | weakref.WeakValueDictionary):
        return Nature.MUTABLE
    is_machinery = root in _MACHINERY or package.startswith("torch._")
    if is_machinery or issubclass(kind, enum.Enum | types.ModuleType):
        return Nature.INERT
    return Nature.MUTABLE if _has_attributes(kind) else Nature.INERT


nature: Callable[[type], Nature] = functools.lru_cache(maxsize=4096)(_nature)


def _has_attributes(kind: type) -> bool:
    return bool(kind.__dictoffset__ or _torch.slot_names(kind))


def is_users_module(module: types.ModuleType) -> bool:
    file = vars(module).get("__file__")
    if file is None:  # a notebook's, or one that the user has made
        return vars(module).get("__spec__") is None and not module.__name__.startswith("torch.")
    return _locations.classify_file(file) is _locations.FileKind.USER


def _users_classes(kind: type) -> tuple[type, ...]:
    """The class and its bases, as far as their attributes may be a model's state."""
    return tuple(filter(_is_users_class, kind.__mro__))


users_classes: Callable[[type], tuple[type, ...]] = functools.lru_cache(4096)(_users_classes)


def _is_users_class(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__dict__", {}).get("__file__")
    if file is None:  # a notebook has no file, and neither has a builtin module
        is_builtin = kind.__module__ in sys.builtin_module_names
        return not is_builtin and trees.is_written_in_python(kind)
    return _locations.classify_file(file) is _locations.FileKind.USER


def read(holder: Any) -> Contents:
    """Of an object that is not inert."""
    kind = type(holder)
    if kind is dict or (kind is collections.OrderedDict and not holder):
        return Contents(tuple(holder), (), list(holder.values()))
    if kind is list or kind is tuple:
        return Contents(range(len(holder)), (), list(holder))
    if kind is types.CellType:
        try:
            return Contents((), ("cell_contents",), [holder.cell_contents])
        except ValueError:
            return Contents((), ("cell_contents",), [Marker.UNBOUND])
    if kind is Globals:
        values = [holder.scope.get(name, Marker.UNBOUND) for name in holder.names]
        return Contents((), holder.names, values)
    if issubclass(kind, type):
        return Contents.of_attributes(_class_state(holder))
    if issubclass(kind, torch.Tensor) or is_state(kind):
        return Contents.of_attributes(vars(holder))
    if nature(kind) is not Nature.MUTABLE and not issubclass(kind, tuple):
        referred = _referred(holder)
        return Contents(range(len(referred)), (), referred)
    items, attributes = trees.contents(holder)
    return Contents(
        tuple(key for key, _ in items),
        tuple(name for name, _ in attributes),
        [value for _, value in (*items, *attributes)],
    )


def _class_state(kind: type) -> dict[str, Any]:
    """Its data, and those of its methods that have variables of their own."""
    if kind not in users_classes(kind):
        return {}
    return {
        name: value
        for name, value in vars(kind).items()
        if not (name.startswith("__") and type(value) is not types.FunctionType)
        and (type(value) is not types.FunctionType or value.__closure__ or value.__defaults__)
    }


def _referred(holder: Any) -> list[Any]:
    kind = type(holder)
    if kind is types.FunctionType:
        defaults = (*(holder.__defaults__ or ()), *(holder.__kwdefaults__ or {}).values())
        return [*(holder.__closure__ or ()), *defaults, vars(holder)]
    if kind is types.MethodType:
        return [holder.__self__, holder.__func__]
    if kind is types.BuiltinMethodType:
        return [holder.__self__]
    if issubclass(kind, weakref.ref):
        return [weakref.ref.__call__(holder)]
    if kind is slice:
        return [holder.start, holder.stop, holder.step]
    if issubclass(kind, functools.partial):
        return [holder.func, holder.args, holder.keywords]
    if issubclass(kind, set | frozenset) or fingerprints.is_native_iterator(kind):  # or a generator
        return [one for one in gc.get_referents(holder) if type(one) is not types.FrameType]
    return []


def write(holder: Any, contents: Contents) -> None:
    """Of a mutable object."""
    kind, count = type(holder), len(contents.keys)
    attributes = list(zip(contents.names, contents.values[count:], strict=True))
    if kind is types.CellType:
        holder.cell_contents = contents.values[0]
        if contents.values[0] is Marker.UNBOUND:
            del holder.cell_contents
    elif kind is Globals:
        for name, value in attributes:
            if value is not Marker.UNBOUND:
                holder.scope[name] = value
            elif not issubclass(type(holder.scope.get(name)), types.ModuleType):  # imports last
                holder.scope.pop(name, None)
    elif issubclass(kind, type):
        for name in _class_state(holder).keys() - set(contents.names):
            delattr(holder, name)
        for name, value in attributes:
            setattr(holder, name, value)
    elif issubclass(kind, torch.Tensor) or is_state(kind):
        vars(holder).clear()
        vars(holder).update(attributes)
    else:
        trees.fill(holder, list(zip(contents.keys, contents.values, strict=False)), attributes)


def can_rebuild(value: object) -> bool:
    """Whether `rebuilt` can make another like it."""
    kind = type(value)
    if kind is IntOrTensor:
        return False
    if kind is slice or issubclass(kind, tuple) or is_state(kind):
        return True
    is_plain = trees.native_base(kind) in _REBUILDABLE and not issubclass(kind, torch.nn.Module)
    return is_plain and nature(kind) is Nature.MUTABLE


def rebuilt(like: Any, contents: Contents) -> Any:
    kind = type(like)
    if kind is slice:
        return slice(*contents.values)
    items = contents.values[: len(contents.keys)]
    if issubclass(kind, tuple):
        try:
            made = tuple.__new__(kind, items)
        except TypeError:  # one of PyTorch's, written in C
            return kind(items)
    else:
        made = trees.native_base(kind).__new__(kind)
    if kind is not tuple:
        write(made, contents)
    return made
