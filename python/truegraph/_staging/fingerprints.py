"""Objects in which a change can be seen, and perhaps undone, but not merged."""

from __future__ import annotations

import array
import contextvars
import io
import itertools
import operator
import queue
import random
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from .. import _torch
from .._call.script_attributes import ScriptAttributes
from .._call.trees import ATOMS
from .sites import Refusal
from .values import Marker

_MOST_ARRAY_BYTES = 1 << 24  # a larger NumPy array is taken for a table that does not change
_KINDS = (
    set,
    bytearray,
    array.array,
    random.Random,
    torch.Generator,
    contextvars.ContextVar,
    io.StringIO,
    io.BytesIO,
    threading.Event,
    queue.Queue,
    queue.SimpleQueue,
)
_ITERATORS_HOMES = "builtins", "itertools", "collections", "_collections"
_NUMPY_KINDS = "ndarray", "RandomState", "Generator"


@dataclass(repr=False, frozen=True)
class _Keyed:
    key: object
    state: Any = field(compare=False)


def is_opaque(kind: type) -> bool:
    is_numpys = str(kind.__module__).startswith("numpy") and kind.__name__ in _NUMPY_KINDS
    return is_numpys or issubclass(kind, _KINDS) or is_native_iterator(kind)


def is_native_iterator(kind: type) -> bool:
    return issubclass(kind, Iterator) and kind.__module__ in _ITERATORS_HOMES


def fingerprint(holder: Any) -> object:
    """Equal for as long as the object is unchanged."""
    match holder:
        case set():
            return set(holder)
        case bytearray() | array.array():
            return holder[:]
        case random.Random():
            return None if isinstance(holder, random.SystemRandom) else holder.getstate()
        case torch.Generator():  # its draws are in the graph, and its seeds are not
            with _torch.Aside():
                return _Keyed(holder.initial_seed(), holder.get_state())
        case contextvars.ContextVar():
            value = holder.get(Marker.UNBOUND)
            return _Keyed(id(value), value)
        case io.StringIO() | io.BytesIO():
            return None if holder.closed else holder.tell()
        case threading.Event():
            return holder.is_set()
        case torch.jit.ScriptModule():
            return _script_state(holder)
        case queue.Queue() | queue.SimpleQueue():
            return holder.qsize()
    if is_native_iterator(type(holder)):
        return _position(holder)
    return _numpy_fingerprint(holder)


def _script_state(module: torch.jit.ScriptModule) -> _Keyed:
    """The attributes that it keeps in C++."""

    def comparable(value: object) -> object:
        if isinstance(value, dict):
            value = list(value.items())
        if isinstance(value, list | tuple):
            return list(map(comparable, value))
        return repr(value) if type(value) in ATOMS else _Keyed(id(value), value)

    table = ScriptAttributes(module, ())
    items = table.items()
    return _Keyed(comparable(items), (table, items))


def _position(iterator: Any) -> object:
    kind = type(iterator)
    if kind is itertools.count:
        return repr(iterator)
    if kind is enumerate:
        return iterator.__reduce__()[1][1]
    if kind.__module__ == "itertools" and kind is not itertools.repeat:
        raise Refusal(f"it can reach an `itertools.{kind.__name__}`, whose state cannot be read")
    return operator.length_hint(iterator, -1)


def _numpy_fingerprint(holder: Any) -> object:
    if type(holder).__name__ == "ndarray":
        return holder.shape, holder.tobytes() if holder.nbytes <= _MOST_ARRAY_BYTES else None
    if type(holder).__name__ == "Generator":
        return repr(holder.bit_generator.state)
    return [part.tobytes() if hasattr(part, "tobytes") else part for part in holder.get_state()]


def restore(holder: Any, before: Any) -> None:
    """Puts the object back as its fingerprint says, as far as that can be done."""
    match holder:
        case set():
            holder.intersection_update(before)
            holder.update(before)
        case bytearray() | array.array():
            holder[:] = before
        case random.Random():
            holder.setstate(before)
        case torch.Generator():
            with _torch.Aside():
                holder.set_state(before.state)
        case contextvars.ContextVar() if before.state is not Marker.UNBOUND:
            holder.set(before.state)
        case torch.jit.ScriptModule():
            table, items = before.state
            for name, value in items:
                table[name] = value
    if type(holder).__name__ == "ndarray" and not holder.dtype.hasobject:
        shape, elements = before
        if holder.shape != shape:
            holder.resize(shape, refcheck=False)
        if elements is not None:
            holder[...] = sys.modules["numpy"].frombuffer(elements, holder.dtype).reshape(shape)
