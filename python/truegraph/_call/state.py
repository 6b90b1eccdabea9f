"""What a model holds: its modules, its weights, and the containers that a call may change."""

from __future__ import annotations

import collections
import functools
import inspect
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from .. import _core, _torch
from . import trees
from .arguments import PARALLEL, same_constant
from .script_attributes import ScriptAttributes
from .trees import ATOMS

ABSENT: Any = object()
_MAX_DEPTH = 5  # of plain objects below a module; further out lie trainers and data sets
_MAX_ITEMS = 10_000  # a longer container is restored, but not searched for weights
_MAX_ARRAY_BYTES = 1 << 22  # a larger NumPy array is taken for a table that does not change
_TABLES = ("parameter", _torch.PARAMETERS), ("buffer", _torch.BUFFERS)
_NAMED_AS_GLOBALS = nn.Module, Tensor, torch.Generator, torch.optim.Optimizer
_NOTHING: dict[Any, Any] = {}

# A container, a copy of it, and what the paths of its items begin with.
Saved = tuple[Any, Any, str]
# Origin, name, tensor, and where the tensor is kept: see `_kernels.current`.
Weight = tuple[str, str, Tensor, Any]


@dataclass(eq=False, repr=False)
class Change:
    path: str
    container: Any
    key: Any  # ABSENT for a change to the container as a whole
    before: Any
    after: Any


class State:
    def __init__(self, model: Any) -> None:
        self.labels: dict[int, tuple[str, str]] = {}  # each module's path and class, by id
        self.modules: list[nn.Module] = []
        self.scripted: dict[Any, nn.Module] = {}  # by their compiled parts
        self.weights: list[Weight] = []
        self.generators: set[int] = set()
        self._copies: list[Saved] = []
        self._hooks: list[Saved] = []
        self._arrays: list[tuple[str, Any, Any]] = []  # NumPy's: the path, the array and a copy
        self._gradients: list[tuple[nn.Parameter, bool, Tensor | None]] = []
        self._seen: set[int] = set()
        self._roots: set[str] = set()
        self._add_callable(model, 0)

    def _add_callable(self, model: Any, depth: int) -> None:
        """A function's modules and tensors are those that it closes over or names as globals."""
        is_scripted = isinstance(model, torch.ScriptMethod)
        owner = _torch.owner_of(model) if is_scripted else getattr(model, "__self__", model)
        if isinstance(owner, nn.Module):
            self.add_module(owner, "" if depth == 0 else self.free_name(type(owner).__name__))
        elif isinstance(model, functools.partial):
            self._add_callable(model.func, depth)
            for name, value in (*enumerate(model.args), *model.keywords.items()):
                self._add_value(value, self.free_name(str(name)), None, None, 1)
        elif inspect.isfunction(model):
            cells = _Cells(model)
            self._copies.append((cells, dict(cells.items()), ""))
            for name, value in cells.items():
                self._add_value(value, self.free_name(name), cells, name, _MAX_DEPTH - 2)
            for name in model.__code__.co_names:
                if isinstance(model.__globals__.get(name), _NAMED_AS_GLOBALS):
                    self._add_value(model.__globals__[name], self.free_name(name), None, None, 1)
        elif hasattr(owner, "__dict__") and not inspect.ismodule(owner):
            self._add_container(vars(owner), "", 1)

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
        for key in _torch.HOOKS:
            hooks = attributes[key]
            self._hooks.append((hooks, dict(hooks) if hooks else _NOTHING, prefix))
        copies.append((attributes, attributes.copy(), prefix))

        table = attributes[_torch.CHILDREN]
        children = table.copy() if type(table) is dict else dict(table.items())
        if type(table) is dict:
            copies.append((table, children, prefix))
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

    def _add_script_attributes(self, module: nn.Module, buffers: Any, prefix: str) -> None:
        self.scripted[_torch.compiled_part(module)] = module
        table = ScriptAttributes(module, buffers)
        entries = dict(table.items())
        self._copies.append((table, entries, prefix))
        for name, value in entries.items():
            self._add_value(value, prefix + name, table, name, 1)

    def _add_tensor(self, origin: str, name: str, tensor: Tensor, container: Any, key: Any) -> None:
        if id(tensor) not in self._seen:
            self._seen.add(id(tensor))
            handle = tensor if container is None else (container, key, name)
            self.weights.append((origin, name, tensor, handle))
            if type(tensor) is nn.Parameter:
                self._gradients.append((tensor, tensor.requires_grad, tensor.grad))

    def _add_value(self, value: Any, path: str, container: Any, key: Any, depth: int) -> None:
        if id(value) in self._seen or (type(value) is tuple and ATOMS.issuperset(map(type, value))):
            return
        if isinstance(value, Tensor):
            origin = "parameter" if isinstance(value, nn.Parameter) else "buffer"
            self._add_tensor(origin, path, value, container, key)
        elif isinstance(value, nn.Module):
            self.add_module(value, path)
        elif isinstance(value, torch.optim.Optimizer):  # its tensors are named at its step
            self._seen.add(id(value))
            self._copies += [(group, dict(group), path + ".") for group in value.param_groups]
        elif isinstance(value, torch.Generator):
            self.generators.add(_torch.generator_identity(value))
        elif "numpy" in sys.modules and type(value) is sys.modules["numpy"].ndarray:
            self._seen.add(id(value))
            if value.flags.writeable and value.nbytes <= _MAX_ARRAY_BYTES:
                self._arrays.append((path, value, value.copy()))
        elif depth <= _MAX_DEPTH and (isinstance(value, set) or trees.is_container(value)):
            self._seen.add(id(value))
            if isinstance(value, list | tuple | dict | set | collections.deque):
                self._add_container(value, path + ".", depth)
            elif hasattr(value, "__dict__"):
                self._add_container(vars(value), path + ".", depth)

    def _add_container(self, container: Any, prefix: str, depth: int) -> None:
        is_mapping = isinstance(container, dict)
        if not isinstance(container, tuple):
            copy = dict(container) if is_mapping else list(container)
            self._copies.append((container, copy, prefix))
        if len(container) > _MAX_ITEMS or isinstance(container, set):
            return
        holder = None if isinstance(container, tuple) else container
        for key, value in container.items() if is_mapping else enumerate(container):
            if type(value) not in ATOMS:
                self._add_value(value, f"{prefix}{key}", holder, key, depth + 1)

    def forget(self, modules: Sequence[Any]) -> None:
        """Has `restore` leave these modules' own attributes and hooks alone."""
        own = {id(part) for module in modules for part in (vars(module), *vars(module).values())}
        self._copies = [saved for saved in self._copies if id(saved[0]) not in own]
        self._hooks = [saved for saved in self._hooks if id(saved[0]) not in own]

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

    def restore(self) -> None:
        for _, array, before in self._changed_arrays():
            array[...] = before
        for parameter, requires_grad, gradient in self._gradients:
            if parameter.requires_grad != requires_grad or parameter.grad is not gradient:
                parameter.requires_grad, parameter.grad = requires_grad, gradient
        for container, before, _ in _core.maybe_changed(self._copies + self._hooks):
            if isinstance(container, set):
                container.intersection_update(before)
                container.update(before)
            elif isinstance(container, dict | list | collections.deque):
                trees.fill(container, list(_as_dict(before).items()), trees.contents(container)[1])
            else:  # a TorchScript module's table, or a function's cells
                for key, value in before.items():
                    container[key] = value


def _as_dict(container: Any) -> dict[Any, Any]:
    return dict(container.items() if hasattr(container, "items") else enumerate(container))


class _Cells:
    """The variables that a function closes over, which `nonlocal` lets it assign."""

    def __init__(self, function: Any) -> None:
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        self._cells = {name: cell for name, cell in cells if _is_assigned(cell)}

    def __getitem__(self, name: str) -> Any:
        return self._cells[name].cell_contents

    def __setitem__(self, name: str, value: Any) -> None:
        self._cells[name].cell_contents = value

    def items(self) -> list[tuple[str, Any]]:
        return [(name, self[name]) for name in self._cells]


def _is_assigned(cell: Any) -> bool:
    try:
        cell.cell_contents  # noqa: B018
    except ValueError:
        return False
    return True
