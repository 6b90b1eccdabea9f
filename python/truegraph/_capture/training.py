"""Puts back what a training step changes outside the model: gradients, optimizers, schedules."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from .. import _journal, _torch, _undo


def parameters_of(optimizer: Optimizer) -> list[Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def autograd_nodes(tensors: Iterable[Tensor]) -> Iterator[Any]:
    """Those that a backward pass from `tensors` can reach, each after those that feed it."""
    seen = set()
    waiting = [(tensor.grad_fn, False) for tensor in tensors][::-1]
    while waiting:
        node, is_ready = waiting.pop()
        if is_ready:
            yield node
        elif node is not None and node not in seen:
            seen.add(node)
            waiting.append((node, True))
            waiting += [(earlier, False) for earlier, _ in reversed(node.next_functions)]


def leaves_of(tensors: list[Tensor]) -> list[Tensor]:
    """The tensors whose `.grad` a backward pass from `tensors` can set."""
    reached = [node.variable for node in autograd_nodes(tensors) if hasattr(node, "variable")]
    return reached + [tensor for tensor in tensors if tensor.is_leaf]


def as_tensors(given: Tensor | Iterable[object]) -> list[Tensor]:
    """Of what `torch.autograd.backward` takes first."""
    return [given] if isinstance(given, Tensor) else [t for t in given if isinstance(t, Tensor)]


def scheduler_classes(base: type[object] = torch.optim.lr_scheduler.LRScheduler) -> set[type]:
    """Those with a `step` of their own."""
    derived = {one for child in base.__subclasses__() for one in scheduler_classes(child)}
    return derived | {base} if "step" in vars(base) else derived


class StepSaver:
    """Saves each thing when it first meets it, and restores all as the innermost scope ends.

    Each method that takes `plain`, a function of PyTorch, gives what stands in for it.
    """

    def __init__(self, journal: _journal.Journal) -> None:
        self._journal = journal
        self._thread = threading.get_ident()
        self._gradients: dict[int, tuple[Tensor, Tensor | None]] = {}
        self._containers: dict[int, tuple[Any, Any]] = {}  # a dict or a list, and a copy of it
        _undo.later(self._restore)

    def _restore(self) -> None:
        for container, copy in self._containers.values():
            container.clear()
            (container.update if isinstance(container, dict) else container.extend)(copy)
        for tensor, gradient in self._gradients.values():
            tensor.grad = gradient
        self._containers.clear()
        self._gradients.clear()

    def _save(self, value: object) -> None:
        """A tensor's elements, or all that nested dicts and lists hold."""
        if isinstance(value, Tensor):
            local = _torch.local_part(value)
            if local.layout is torch.strided and not _torch.has_own_dispatch(local):
                self._journal.save(local)
        elif isinstance(value, dict | list) and id(value) not in self._containers:
            self._containers[id(value)] = value, value.copy()
            for item in value.values() if isinstance(value, dict) else value:
                self._save(item)
        elif isinstance(value, Optimizer):
            self._save_gradients(parameters_of(value))
            self._save(vars(value))

    def _save_gradients(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors:
            if id(tensor) not in self._gradients:
                self._gradients[id(tensor)] = tensor, tensor.grad
                self._save(tensor.grad)

    def _before(
        self, save: Callable[[Any], None], plain: Callable[..., object]
    ) -> Callable[..., object]:
        def call(subject: object, /, *args: object, **kwargs: object) -> object:
            if threading.get_ident() == self._thread:
                save(subject)
            return plain(subject, *args, **kwargs)

        return call

    def stateful_method(self, plain: Callable[..., object]) -> Callable[..., object]:
        """Of a scheduler or a gradient scaler."""
        return self._before(lambda owner: self._save(vars(owner)), plain)

    def optimizer_zero_grad(self, plain: Callable[..., object]) -> Callable[..., object]:
        return self._before(self._save, plain)

    def module_zero_grad(self, plain: Callable[..., object]) -> Callable[..., object]:
        return self._before(lambda module: self._save_gradients(module.parameters()), plain)

    def module_call(self, plain: Callable[..., object]) -> Callable[..., object]:
        return self._before(lambda module: self._save(list(module.buffers(recurse=False))), plain)

    def backward(self, plain: Callable[..., object]) -> Callable[..., object]:
        def call(tensors: Any, *args: object, **kwargs: object) -> object:
            if threading.get_ident() == self._thread:
                self._save_gradients(leaves_of(as_tensors(tensors)))
            return plain(tensors, *args, **kwargs)

        return call

    def before_step(self, optimizer: Optimizer, *_: object) -> None:
        if threading.get_ident() == self._thread:
            self._save(optimizer)
