"""Arguments and results as trees whose leaves are tensors. No class has to be registered."""

from __future__ import annotations

import collections
import contextlib
import copy
import enum
import sys
import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from .. import _torch
from .._errors import UnsupportedError

Path = tuple[Any, ...]
Entries = list[tuple[Any, Any]]
Contents = tuple[Entries, Entries]  # a container's items, and its attributes

ATOMS = frozenset({int, float, bool, complex, str, bytes, type(None)})
# The packages whose objects are not looked into.
_FOREIGN = {"logging", "threading", "queue", "concurrent", "multiprocessing", "asyncio", "_io"}
_FOREIGN.add("truegraph")  # a model may keep its own graph
_MAX_DEPTH = 64
_HEAP_TYPE = 1 << 9  # the flag of a class that is defined in Python


@dataclass(eq=False, repr=False)
class Leaf:
    """An input or an output of the graph, by its position."""

    index: int


@dataclass(eq=False, repr=False)
class Given:
    """An input or a container of the call itself, by its position among those."""

    index: int
    is_container: bool


@dataclass(eq=False, repr=False)
class RepeatedItem:
    """An attribute that repeats the item at this position, as in `transformers`' outputs."""

    position: int


@dataclass(eq=False, repr=False)
class Constant:
    value: Any


@dataclass(eq=False, repr=False)
class Branch:
    kind: type
    items: list[tuple[Any, Tree]]
    attributes: list[tuple[str, Tree]]
    limit: int | None = None  # a deque's


Tree = Leaf | Given | RepeatedItem | Constant | Branch


def name_of(path: Path) -> str:
    return ".".join(map(str, path))


def output_name(path: Path) -> str:
    """For a part of a call's result: "logits", or "output.0" where there is no key to name it."""
    is_named = path and isinstance(path[0], str) and path[0]
    return name_of(path if is_named else ("output", *path))


def is_container(value: Any) -> bool:
    """Whether it may hold tensors. Code, and the machinery of threads and logs, do not."""
    if type(value) in ATOMS:
        return False
    if isinstance(value, list | tuple | dict | collections.deque):
        return True
    if callable(value) or isinstance(value, Tensor | enum.Enum | types.ModuleType):
        return False
    return is_plain_object(value)


def is_plain_object(value: Any) -> bool:
    """Whether it has attributes, and is no part of such machinery."""
    kind: type = type(value)
    has_attributes = hasattr(value, "__dict__") or bool(_torch.slot_names(kind))
    return has_attributes and str(kind.__module__).partition(".")[0] not in _FOREIGN


def contents(container: Any) -> Contents:
    items: Entries = []
    if isinstance(container, dict):
        items = list(container.items())
    elif isinstance(container, list | tuple | collections.deque):
        items = list(enumerate(container))
    kind: type = type(container)
    names = list(_torch.slot_names(kind))
    if isinstance(container, collections.defaultdict):
        names.append("default_factory")
    slots = [(name, getattr(container, name)) for name in names if hasattr(container, name)]
    return items, slots + list(getattr(container, "__dict__", {}).items())


def differ(a: Contents, b: Contents) -> bool:
    """Whether two results of `contents` hold other objects."""
    return any(
        len(before) != len(after)
        or any(k != j or x is not y for (k, x), (j, y) in zip(before, after, strict=True))
        for before, after in zip(a, b, strict=True)
    )


def fill(container: Any, items: Entries, attributes: Entries) -> None:
    """Gives a container these contents, past any checks of its class. A tuple keeps its items."""
    fill_items(container, items)
    getattr(container, "__dict__", {}).clear()
    kind: type = type(container)
    for name in set(_torch.slot_names(kind)).difference(name for name, _ in attributes):
        with contextlib.suppress(AttributeError):  # it has no value
            object.__delattr__(container, name)
    slots = (*_torch.slot_names(kind), "default_factory")
    for name, attribute in attributes:
        if name in slots:
            object.__setattr__(container, name, attribute)
        else:
            vars(container)[name] = attribute


def fill_items(container: Any, items: Entries) -> None:
    if isinstance(container, dict):
        base: Any = collections.OrderedDict
        base = base if isinstance(container, base) else dict
        base.clear(container)
        for key, item in items:
            base.__setitem__(container, key, item)
    elif isinstance(container, list | collections.deque):
        container.clear()
        container.extend(item for _, item in items)


def is_written_in_python(kind: type) -> bool:
    return bool(kind.__flags__ & _HEAP_TYPE)


def native_base(kind: type) -> Any:
    return next(base for base in kind.__mro__ if not is_written_in_python(base))


def _new(branch: Branch, items: Entries) -> Any:
    kind: Any = branch.kind
    if issubclass(kind, tuple):
        elements = [item for _, item in items]
        try:
            return tuple.__new__(kind, elements)
        except TypeError:  # one of PyTorch's, written in C
            return kind(elements)
    if issubclass(kind, collections.deque):
        return kind(maxlen=branch.limit)
    return native_base(kind).__new__(kind)


def child_path(container: Any, path: Path, key: Any, child: Any) -> Path:
    """The dict inside a mapping that is not itself one has no part in a path."""
    is_backing = isinstance(container, Mapping) and not isinstance(container, dict)
    return path if is_backing and type(child) is dict else (*path, key)


def _constant(value: Any, path: Path) -> Constant:
    if isinstance(value, set | frozenset) and any(isinstance(item, Tensor) for item in value):
        raise UnsupportedError(
            f"`{name_of(path)}` is a set of tensors, and has no order. Use a list."
        )
    return Constant(_copy_if_mutable(value))


def _copy_if_mutable(value: Any) -> Any:
    numpy = sys.modules.get("numpy")
    is_mutable = isinstance(value, (set, bytearray, numpy.ndarray if numpy else set))
    return copy.copy(value) if is_mutable else value


class Flattener:
    """`leaf(path, value)` gives the tree for a leaf, and None for anything else."""

    def __init__(self, leaf: Callable[[Path, Any], Tree | None]) -> None:
        self._leaf = leaf
        self._open: set[int] = set()
        self.containers: list[tuple[Path, Any]] = []  # in the order met

    def walk(self, value: Any, path: Path) -> Tree:
        tree = self._leaf(path, value)
        if tree is not None:
            return tree
        if not is_container(value) or id(value) in self._open:
            return _constant(value, path)
        return self.branch(value, path)

    def branch(self, container: Any, path: Path) -> Branch:
        if len(self._open) > _MAX_DEPTH:
            raise UnsupportedError(f"`{name_of(path[:3])}` is nested over {_MAX_DEPTH} levels deep")
        self.containers.append((path, container))
        self._open.add(id(container))
        items, attributes = contents(container)
        positions = {id(item): at for at, (_, item) in enumerate(items) if type(item) not in ATOMS}
        branch = Branch(
            type(container),
            [(key, self.walk(item, (*path, key))) for key, item in items],
            [
                (name, RepeatedItem(positions[id(value)]))
                if id(value) in positions
                else (name, self.walk(value, child_path(container, path, name, value)))
                for name, value in attributes
            ],
            container.maxlen if isinstance(container, collections.deque) else None,
        )
        self._open.remove(id(container))
        return branch


def flatten(value: object) -> tuple[Tree, list[tuple[Path, Tensor]]]:
    """A tree whose leaves are all the tensors in `value`; and those, each with its path."""
    tensors: list[tuple[Path, Tensor]] = []

    def leaf(path: Path, found: object) -> Leaf | None:
        if not isinstance(found, Tensor):
            return None
        tensors.append((path, found))
        return Leaf(len(tensors) - 1)

    return Flattener(leaf).walk(value, ()), tensors


def tensors_with_paths(value: object) -> list[tuple[Path, Tensor]]:
    return flatten(value)[1]


def tensors_in(value: object) -> list[Tensor]:
    return [tensor for _, tensor in tensors_with_paths(value)]


@dataclass(eq=False, repr=False)
class Builder:
    """Makes the objects that trees describe."""

    leaves: Sequence[Any]
    inputs: Sequence[Any] = ()
    containers: Sequence[Any] = ()

    def build(self, tree: Tree) -> Any:
        if isinstance(tree, Leaf):
            return self.leaves[tree.index]
        if isinstance(tree, Given):
            return (self.containers if tree.is_container else self.inputs)[tree.index]
        if isinstance(tree, Constant):
            return _copy_if_mutable(tree.value)
        assert isinstance(tree, Branch)
        return self.assemble(tree, None, lambda child, _: self.build(child))

    def refill(self, container: Any, branch: Branch) -> None:
        self.assemble(branch, container, lambda child, _: self.build(child))

    @staticmethod
    def assemble(branch: Branch, into: Any, make: Callable[[Tree, int], Any]) -> Any:
        """Fills `into`, or a new container, with `make(child, position)` for each child."""
        items = [(key, make(child, at)) for at, (key, child) in enumerate(branch.items)]
        attributes = [
            (name, items[child.position][1] if isinstance(child, RepeatedItem) else make(child, at))
            for at, (name, child) in enumerate(branch.attributes, len(items))
        ]
        container = _new(branch, items) if into is None else into
        fill(container, items, attributes)
        return container
