"""`from_autograd`: the graph that autograd has kept for a result."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from .. import _core, _torch
from .._call import trees
from .._call.arguments import unwrapped
from .._capture.training import autograd_nodes
from .._errors import UsageError
from .._graph import Graph

_NO_CALL = -1
_LISTS = (nn.ModuleList, nn.ModuleDict)  # which are never called
_Home = list[str]  # the paths of nested modules, the outermost first
_Type = tuple[torch.dtype, list[int]]


@dataclasses.dataclass
class _Step:
    """An autograd node."""

    name: str
    operands: list[int]
    types: list[_Type]
    home: _Home | None  # the modules around its weights; None if it takes none
    call: int = _NO_CALL


def from_autograd(output: Any, model: nn.Module | None = None) -> Graph:
    """The `grad_fn` graph behind a result, to draw. Nothing is run, and nothing changes.

    Args:
        output: A tensor, or a structure that holds some.
        model: The module that gives parameters and buffers their names.
    """
    if model is not None and not isinstance(model, nn.Module):
        raise UsageError(f"`model` must be a module or None, not {type(model).__name__}")
    results = [
        (trees.output_name(path), tensor)
        for path, tensor in trees.tensors_with_paths(output)
        if tensor.requires_grad
    ]
    if not results:
        raise UsageError(
            "the output has no tensor that requires a gradient, so autograd has kept no graph for "
            "it. Compute it outside `torch.no_grad()`, or use `truegraph.capture` on the model."
        )
    return Graph(_History(unwrapped(model)).build(results))


def _type(dtype: torch.dtype, shape: Any) -> _Type:
    return dtype, [size if isinstance(size, int) else -1 for size in shape]


class _History:
    """Collects the arguments of `_core.autograd_graph`, which numbers values as they come."""

    def __init__(self, model: nn.Module | None) -> None:
        self._model = model
        named = [*model.named_parameters(), *model.named_buffers()] if model is not None else []
        self._names = {id(tensor): name for name, tensor in named}
        self._modules = dict(model.named_modules()) if model is not None else {}
        self._unnamed: collections.Counter[str] = collections.Counter()
        self._steps: list[_Step | tuple[str, str, _Type]] = []  # a leaf is origin, name and type
        self._value_count = 0
        self._first_result: dict[Any, int] = {}  # by autograd node
        self._leaves: dict[int, tuple[int, Tensor]] = {}  # by id, which the tensor keeps taken
        self._weight_only: set[int] = set()  # values that no input goes into
        self._owners: dict[int, str] = {}  # for those that belong to a module, its path

    def build(self, results: list[tuple[str, Tensor]]) -> _core.Graph:
        for node in autograd_nodes(tensor for _, tensor in results):
            self._add_node(node)
        outputs = [
            (name, self._first_result[t.grad_fn] + t.output_nr if t.grad_fn else self._leaf(t))
            for name, t in results
        ]
        name = "autograd" if self._model is None else type(self._model).__name__
        calls = self._assign_calls()
        steps = [
            (one.name, one.call, one.operands, one.types) if isinstance(one, _Step) else one
            for one in self._steps
        ]
        return _core.autograd_graph(name, calls, steps, outputs)

    def _leaf(self, tensor: Tensor, is_input: bool = True) -> int:
        if id(tensor) in self._leaves:
            return self._leaves[id(tensor)][0]
        value, name = self._value_count, self._names.get(id(tensor))
        if isinstance(tensor, nn.Parameter):
            origin = "parameter"
        else:
            origin = "buffer" if name else "input" if is_input else "saved"
        if origin != "input":
            self._weight_only.add(value)
        if name is None:
            self._unnamed[origin] += 1
            count = self._unnamed[origin]
            name = origin if count == 1 else f"{origin}[{count}]"
        else:
            self._owners[value] = name.rpartition(".")[0]
        self._leaves[id(tensor)] = value, tensor
        self._steps.append((origin, name, _type(tensor.dtype, tensor.shape)))
        self._value_count += 1
        return value

    def _saved_operands(self, node: Any, is_first: bool) -> Iterator[int]:
        """Operands that need no gradient have no edge, but the node may have saved them."""
        for tensor in _torch.saved_operands(node):
            base = _torch.view_base(tensor)
            tensor = base if id(base) in self._names else tensor
            if not tensor.requires_grad and tensor.dim() > 0:
                yield self._leaf(tensor, is_input=is_first)

    def _owner(self, operands: list[int]) -> str | None:
        return next((self._owners[value] for value in operands if value in self._owners), None)

    def _home(self, operands: list[int]) -> _Home | None:
        """The modules around the one whose weights a node takes; None if it takes none."""
        owner = self._owner(operands)
        if owner is None:
            return None
        parts = owner.split(".")
        paths = [".".join(parts[:end]) for end in range(1, len(parts))]
        return [path for path in paths if not isinstance(self._modules[path], _LISTS)]

    def _assign_calls(self) -> list[tuple[int, str, str]]:
        """Gives each step its module call, and returns each call's parent, name and class.

        A step without weights goes into the innermost call that has the steps before and after it.
        """
        steps = [step for step in self._steps if isinstance(step, _Step)]
        following: list[_Home] = [[]]  # from the end: each step's home, or else the next one
        for step in reversed(steps):
            following.append(following[-1] if step.home is None else step.home)
        calls: list[tuple[int, str, str]] = []
        entered: list[tuple[str, int]] = []
        for step, later in zip(steps, reversed(following), strict=False):
            while entered and entered[-1][0] not in later:
                entered.pop()
            for path in (step.home or [])[len(entered) :]:
                outer, parent = entered[-1] if entered else ("", _NO_CALL)
                name = path[len(outer) + 1 :] if outer else path
                entered.append((path, len(calls)))
                calls.append((parent, name, type(self._modules[path]).__name__))
            step.call = entered[-1][1] if entered else _NO_CALL
        return calls

    def _add_node(self, node: Any) -> None:
        if not node.next_functions and hasattr(node, "variable"):
            self._first_result[node] = self._leaf(node.variable)
            return
        edges = [edge for edge in node.next_functions if edge[0] is not None]
        operands = [self._first_result[earlier] + slot for earlier, slot in edges]
        is_first = all(value in self._weight_only for value in operands)
        operands += self._saved_operands(node, is_first)
        types = [_type(*result) for result in _torch.forward_results(node)]
        values = range(self._value_count, self._value_count + len(types))
        if all(value in self._weight_only for value in operands):
            self._weight_only.update(values)
            if (owner := self._owner(operands)) is not None:
                self._owners.update(dict.fromkeys(values, owner))
        self._first_result[node] = values.start
        self._value_count = values.stop
        name = node.name().rpartition("::")[2]
        self._steps.append(_Step(name, operands, types, self._home(operands)))
