"""What a model holds: its modules, its weights, and the containers that a call may change."""

from __future__ import annotations

import collections
import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from .. import _core, _torch
from . import tables, trees
from .arguments import PARALLEL, same_constant
from .borrowed import Layers, Place, present_weight
from .own_generators import SavedGenerator, is_generator
from .script_attributes import ScriptAttributes
from .trees import ATOMS

ABSENT: Any = object()
_MAX_DEPTH = 5  # of plain objects below a module; further out lie trainers and data sets
_CLOSURE_DEPTH = _MAX_DEPTH - 2  # where arguments and a function's free variables begin
_MAX_ITEMS = 10_000  # a longer container is restored, but not searched for weights
_MAX_ARRAY_BYTES = 1 << 22  # a larger NumPy array is taken for a table that does not change
_TABLES = ("parameter", _torch.PARAMETERS), ("buffer", _torch.BUFFERS)
_NAMED_AS_GLOBALS = nn.Module, Tensor, torch.optim.Optimizer
_CONTAINERS = nn.Sequential, nn.ModuleList, nn.ModuleDict
_NO_GRADIENT_HOOKS = None, None

# A container, a copy of it, and what the paths of its items begin with.
Saved = tuple[Any, Any, str]


class Weight(NamedTuple):
    origin: str  # "parameter" or "buffer"
    name: str
    tensor: Tensor
    handle: Tensor | Callable[[], Tensor]  # finds it again later: see `_kernels.current`


@dataclass(eq=False, repr=False)
class Change:
    path: str
    container: Any
    key: Any  # ABSENT for a change to the container as a whole
    before: Any
    after: Any


class State:
    def __init__(self, model: Any, arguments: Sequence[tuple[str, Any]] = ()) -> None:
        """`arguments` are those of the call that have a state of their own, by name."""
        self.labels: dict[int, tuple[str, str]] = {}  # each module's path and class, by id
        self.modules: list[nn.Module] = []
        self.layers = Layers()
        self.scripted: dict[Any, nn.Module] = {}  # by their compiled parts
        self.weights: list[Weight] = []
        self.packed: dict[int, str] = {}  # the paths of quantized and packed weights, by hash
        self.generators: list[SavedGenerator] = []
        self._copies: list[Saved] = []
        self._holders: dict[int, Any] = {}  # how to find each container again later, by id
        self._places: dict[int, list[Place]] = {}  # of each tensor, by id
        self._hooks: list[Saved] = []
        self._no_hooks: list[Any] = []  # the tables of hooks that are empty, as nearly all are
        self._arrays: list[tuple[str, Any, Any]] = []  # NumPy's: the path, the array and a copy
        self._gradients: list[_Gradient] = []
        self._seen: set[int] = set()
        self._roots: set[str] = set()
        self._add_hooks(_torch.GLOBAL_HOOKS)
        self._add_callable(model)
        for name, value in arguments:
            self._add_value(value, self.free_name(name), None, None, _CLOSURE_DEPTH)

    def _add_callable(self, model: Any) -> None:
        """A function's modules and tensors are those that it closes over or names as globals."""
        is_scripted = isinstance(model, torch.ScriptMethod)
        owner = _torch.owner_of(model) if is_scripted else getattr(model, "__self__", model)
        if isinstance(owner, nn.Module):
            self.add_module(owner, "")
        elif isinstance(model, functools.partial):
            self._add_callable(model.func)
            for name, value in (*enumerate(model.args), *model.keywords.items()):
                self._add_value(value, self.free_name(str(name)), None, None, 1)
        elif inspect.isfunction(model):
            self._seen.add(id(model))
            cells, scope = tables.Cells(model), model.__globals__
            self._copies.append((cells, dict(cells.items()), ""))
            for name, value in cells.items():
                self._add_value(value, self.free_name(name), cells, name, _CLOSURE_DEPTH)
            for name in model.__code__.co_names:
                if isinstance(scope.get(name), _NAMED_AS_GLOBALS) or is_generator(scope.get(name)):
                    self._add_value(scope[name], self.free_name(name), scope, name, 1)
        elif not inspect.ismodule(owner) and not inspect.isclass(owner):
            self._seen.add(id(owner))
            self._add_parts(owner, "", None, None, 1)

    def free_name(self, name: str) -> str:
        """A path for something that is not below the model."""
        while name in self._roots:
            name += "_"
        self._roots.add(name)
        return name

    def add_module(self, module: nn.Module, path: str) -> None:
        if id(module) in self.labels:
            return
        self.modules.append(module)
        prefix = path + "." if path else ""
        is_scripted = isinstance(module, torch.jit.ScriptModule)
        attributes = vars(_torch.scripted(module) if is_scripted else module)
        self.labels[id(module)] = (
            path,
            _torch.class_before_scripting(module) if is_scripted else type(module).__name__,
        )
        copies = self._copies
        for origin, key in _TABLES:
            table = attributes[key]
            entries = table.copy() if type(table) is dict else dict(table.items())
            copies.append((table, entries, prefix))
            for name, tensor in entries.items():
                if tensor is not None:
                    self._add_tensor(origin, prefix + name, tensor, table, name)
        self._add_hooks([attributes[key] for key in _torch.HOOKS if key in attributes])
        copies.append((attributes, attributes.copy(), prefix))

        table = attributes[_torch.CHILDREN]
        children = table.copy() if type(table) is dict else dict(table.items())
        if type(table) is dict:  # a TorchScript module's children cannot change
            copies.append((table, children, prefix))
            self.layers.children.append((table, children, prefix))
            if isinstance(module, _CONTAINERS):
                self.layers.open_ended.add(id(table))
        if not path:
            self._roots.update(children)
        for name, child in children.items():
            if child is not None:
                self.add_module(child, prefix + name)
        if is_scripted:
            self._add_script_attributes(module, attributes[_torch.BUFFERS], prefix)
        if is_scripted or isinstance(module, PARALLEL):
            return
        internals = _torch.MODULE_INTERNALS
        for name, value in attributes.items():
            if name in internals or type(value) in ATOMS:
                continue
            if not name.startswith(_torch.COMPOSABLE_STATE):
                self._add_value(value, prefix + name, attributes, name, 1)

    def _add_hooks(self, hooks: Sequence[Any]) -> None:
        if any(hooks):
            self._hooks += [(table, table.copy(), "") for table in hooks]
        else:
            self._no_hooks += hooks

    def _add_script_attributes(self, module: nn.Module, buffers: Any, prefix: str) -> None:
        self.scripted[_torch.compiled_part(module)] = module
        table = ScriptAttributes(module, buffers)
        entries = dict(table.items())
        self._copies.append((table, entries, prefix))
        for name, value in entries.items():
            self._add_value(value, prefix + name, table, name, 1)

    def _add_tensor(self, origin: str, name: str, tensor: Tensor, holder: Any, key: Any) -> None:
        places = self._places.get(id(tensor))
        if places is None:
            places = self._places[id(tensor)] = []
            handle = tensor if holder is None else functools.partial(present_weight, places)
            self.weights.append(Weight(origin, name, tensor, handle))
            if type(tensor) is nn.Parameter or (tensor.requires_grad and tensor.is_leaf):
                self._gradients.append(_Gradient.of(tensor))
            if tensor.is_quantized:
                self.packed[hash(tensor)] = name
            for part in _torch.inner_tensors(tensor):
                owner = None if holder is None else tables.Inside(holder, key, vars)
                self._add_tensor(origin, f"{name}.{part}", getattr(tensor, part), owner, part)
        if holder is not None:
            places.append(Place(holder, key, name))

    def _add_value(self, value: Any, path: str, holder: Any, key: Any, depth: int) -> None:
        """`holder[key]` is where `value` is, unless `holder` is None."""
        if isinstance(value, Tensor):
            origin = "parameter" if isinstance(value, nn.Parameter) else "buffer"
            self._add_tensor(origin, path, value, holder, key)
        elif isinstance(value, nn.Module):
            if holder is not None:
                self.layers.others.append((Place(holder, key, path), value))
            self.add_module(value, path)
        elif id(value) in self._seen or (
            type(value) is tuple and ATOMS.issuperset(map(type, value))
        ):
            return
        elif type(value) is torch.ScriptObject:
            self.packed.setdefault(hash(value), path)
        elif is_generator(value):
            self._seen.add(id(value))
            self.generators.append(SavedGenerator(value, path))
        elif isinstance(value, torch.optim.Optimizer):  # its tensors are named at its step
            self._seen.add(id(value))
            self._copies += [(group, dict(group), path + ".") for group in value.param_groups]
        elif "numpy" in sys.modules and type(value) is sys.modules["numpy"].ndarray:
            self._seen.add(id(value))
            if value.flags.writeable and value.nbytes <= _MAX_ARRAY_BYTES:
                self._arrays.append((path, value, value.copy()))
        elif inspect.ismethod(value):
            if not isinstance(value.__self__, nn.Module):  # which has its path from elsewhere
                owner = tables.Inside(holder, key, tables.owner_of) if holder is not None else None
                self._add_value(value.__self__, path, owner, 0, depth)
        elif depth <= _MAX_DEPTH and tables.has_parts(value):
            self._seen.add(id(value))
            self._add_parts(value, path + ".", holder, key, depth)

    def _add_parts(self, value: Any, prefix: str, holder: Any, key: Any, depth: int) -> None:
        for opener in tables.openers(value):
            table = opener(value)
            found_again = table if holder is None else tables.Inside(holder, key, opener)
            self._holders[id(table)] = found_again
            copy = tables.copy_of(table)
            if not isinstance(table, tuple):
                self._copies.append((table, copy, prefix))
            if len(copy) > _MAX_ITEMS or isinstance(table, set):
                continue
            for name, part in copy.items() if type(copy) is dict else enumerate(copy):
                if type(part) not in ATOMS:
                    self._add_value(part, f"{prefix}{name}", found_again, name, depth + 1)

    def weight_names(self) -> dict[int, str]:
        """By the tensor's id."""
        return {id(weight.tensor): weight.name for weight in self.weights}

    def holder(self, change: Change) -> Any:
        """Stands for the change's container, or for the one that has its place at a later time."""
        return self._holders.get(id(change.container), change.container)

    def forget(self, modules: Sequence[Any]) -> None:
        """Has `restore` leave these modules' own attributes and hooks alone."""
        own = {id(part) for module in modules for part in (vars(module), *vars(module).values())}
        self._copies = [saved for saved in self._copies if id(saved[0]) not in own]
        self._hooks = [saved for saved in self._hooks if id(saved[0]) not in own]
        self._no_hooks = [table for table in self._no_hooks if id(table) not in own]

    def _changed_arrays(self) -> list[tuple[str, Any, Any]]:
        return [
            (path, array, before)
            for path, array, before in self._arrays
            if array.shape == before.shape and not same_constant(array, before)
        ]

    def changes(self) -> Iterator[Change]:
        for path, array, before in self._changed_arrays():
            yield Change(path, array, ABSENT, before, array)
        for container, before, prefix in _core.maybe_changed(self._copies):
            if isinstance(before, list) and len(before) != len(container):
                yield Change(prefix[:-1], container, ABSENT, before, container)
            elif not isinstance(container, set):
                old, new = map(_as_dict, (before, container))
                for key in old | new:
                    a, b = old.get(key, ABSENT), new.get(key, ABSENT)
                    if a is not b and not (type(a) in ATOMS and same_constant(a, b)):
                        yield Change(f"{prefix}{key}", container, key, a, b)

    def restore_generators(self) -> None:
        """A session knows one only from its first draw, so this must follow its end too."""
        for generator in self.generators:
            generator.restore()

    def restore(self) -> None:
        """If it is interrupted, a second call finishes the work."""
        for _, array, before in self._changed_arrays():
            array[...] = before
        self.restore_generators()
        for gradient in self._gradients:
            gradient.restore()
        for table in filter(None, self._no_hooks):
            table.clear()
        for container, before, _ in _core.maybe_changed(self._copies + self._hooks):
            if isinstance(container, set):
                container.intersection_update(before)
                container.update(before)
            elif isinstance(container, dict | list | collections.deque):
                trees.fill_items(container, list(_as_dict(before).items()))
            else:  # a TorchScript module's table, a function's cells, or an object's slots
                for key in _as_dict(container).keys() - before.keys():
                    del container[key]
                for key, value in before.items():
                    container[key] = value


class _Gradient(NamedTuple):
    """What a leaf of autograd has beside its elements."""

    tensor: Tensor
    is_required: bool
    value: Tensor | None
    hooks: tuple[Any, ...]  # a copy of each of its tables, or None

    @staticmethod
    def of(tensor: Tensor) -> _Gradient:
        hooks: tuple[Any, ...] = _torch.gradient_hooks(tensor)
        if hooks != _NO_GRADIENT_HOOKS:
            hooks = tuple(None if table is None else table.copy() for table in hooks)
        return _Gradient(tensor, tensor.requires_grad, tensor.grad, hooks)

    def restore(self) -> None:
        tensor = self.tensor
        if tensor.requires_grad != self.is_required or tensor.grad is not self.value:
            tensor.requires_grad, tensor.grad = self.is_required, self.value
        now = _torch.gradient_hooks(tensor)
        if now != self.hooks:
            for table, before in zip(now, self.hooks, strict=True):
                if table is not None:
                    trees.fill_items(table, list((before or {}).items()))


def _as_dict(container: Any) -> dict[Any, Any]:
    return dict(container.items() if hasattr(container, "items") else enumerate(container))
