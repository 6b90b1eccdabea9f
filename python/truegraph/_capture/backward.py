"""Records backward passes and optimizers' steps, each in a scope of its own."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from .. import _torch
from .._call import trees
from .._call.state import State
from .._errors import UsageError
from .._record.intercepts import NeedsAutograd
from .._record.session import Session
from . import failure, measuring, training

_NO_NODE = -1
STEP_REFUSAL = (
    "the call uses `backward()`, which writes to `.grad` outside the graph, so it can only be "
    "drawn. Use `torch.autograd.grad`, or capture the model with `backward=True`."
)


class Gradient(NamedTuple):
    """For a distributed tensor, these are this rank's parts."""

    of: Tensor
    value: Tensor


def _losses(result: Any) -> list[Tensor]:
    """A result's `loss` if it has one; else all its tensors that have a gradient."""
    loss = result.get("loss") if isinstance(result, Mapping) else getattr(result, "loss", None)
    tensors = trees.tensors_in(loss if isinstance(loss, Tensor) else result)
    return [tensor for tensor in tensors if tensor.requires_grad]


def run_plainly(result: Any) -> None:
    """The backward pass of `backward=True`, to see whether it raises. It sets no `.grad`."""
    if losses := _losses(result):
        seeds = [torch.ones_like(loss) for loss in losses]
        torch.autograd.grad(losses, training.leaves_of(losses), seeds, allow_unused=True)


class Differentiation:
    """The gradients of one recorded run: those of `backward=True`, or of a training step."""

    def __init__(
        self, session: Session, state: State, is_measured: bool, allows_step: bool
    ) -> None:
        self._session, self._recorder, self._state = session, session.recorder, state
        self._is_measured, self._allows_step = is_measured, allows_step
        self._thread = threading.get_ident()
        self._depth = 0  # of backward passes; a reentrant checkpoint starts one inside another
        self._step_losses: list[Tensor] = []
        self._step_gradients: dict[int, Gradient] = {}  # by the id of the leaf
        self._optimizers: dict[Optimizer, str] = {}  # with their scopes' names
        self.is_step = False

    def _enter_node(self, number: int, gradients: Sequence[Tensor | None]) -> None:
        self._recorder.go_back(number)
        for result, gradient in enumerate(gradients if self._is_measured else ()):
            if gradient is not None:
                self._set_norm(measuring.edge(number, result), gradient)

    def _set_norm(self, subject: Tensor | int, gradient: Tensor) -> None:
        if (norm := measuring.norm(gradient)) is not None:
            self._recorder.set_gradient_norm(subject, norm)

    @contextlib.contextmanager
    def _backward_pass(self, losses: list[Tensor]) -> Iterator[None]:
        """Has each autograd node tell the recorder when it runs."""
        hooks = [
            node.register_prehook(functools.partial(self._enter_node, _torch.grad_fn_number(node)))
            for node in training.autograd_nodes(losses)
            if node.next_functions
        ]
        self._depth += 1
        self._recorder.go_back(_NO_NODE)
        try:
            with self._session.inside_torch(), torch.autograd.set_multithreading_enabled(False):
                yield
        except Exception as error:
            failure.locate(self._session, error, ())
            raise
        finally:
            for hook in hooks:  # a node from before the call outlives it
                hook.remove()
            self._depth -= 1
            if self._depth == 0:
                self._recorder.come_back()

    def _gradient(self, leaf: Tensor, value: Tensor) -> Gradient:
        gradient = Gradient(_torch.local_part(leaf), _torch.local_part(value))
        if self._is_measured:
            self._set_norm(gradient.of, gradient.value)
        return gradient

    def _explain_missing(self, losses: list[Tensor], tensors: Iterable[Tensor]) -> None:
        parameters = [_torch.local_part(t) for t in tensors if isinstance(t, nn.Parameter)]
        known = [parameter for parameter in parameters if self._session.knows(parameter)]
        self._recorder.explain_missing_gradients(list(map(_torch.local_part, losses)), known)

    def _leaves(self, inputs: list[tuple[str, Any]]) -> dict[str, Tensor]:
        named = inputs + [(weight.name, weight.tensor) for weight in self._state.weights]
        return {name: t for name, t in named if isinstance(t, Tensor) and t.requires_grad}

    def of_result(self, result: Any, inputs: list[tuple[str, Any]]) -> dict[str, Gradient]:
        """For each input and weight that gets one from the sum of the result's losses."""
        if self.is_step:
            raise UsageError("the call itself uses `backward()`, so leave out `backward=True`")
        leaves, losses = self._leaves(inputs), _losses(result)
        if not leaves or not losses:
            raise UsageError(
                "`backward=True` needs a result that depends on a parameter or an input that "
                "requires a gradient, and this one has none"
            )
        with self._backward_pass(losses):
            seeds = [torch.ones_like(loss) for loss in losses]
            values = torch.autograd.grad(losses, list(leaves.values()), seeds, allow_unused=True)
        found = {
            name: self._gradient(leaf, value)
            for (name, leaf), value in zip(leaves.items(), values, strict=True)
            if value is not None
        }
        self._explain_missing(losses, (t for name, t in leaves.items() if name not in found))
        return found

    def of_step(self, inputs: list[tuple[str, Any]]) -> dict[str, Gradient]:
        """Those that the call's own backward passes left in `.grad`, if it had any."""
        if not self.is_step:
            return {}
        leaves, found = self._leaves(inputs), self._step_gradients
        trained = [p for optimizer in self._optimizers for p in training.parameters_of(optimizer)]
        wanted = [tensor for tensor in trained or leaves.values() if tensor.requires_grad]
        self._explain_missing(self._step_losses, (t for t in wanted if id(t) not in found))
        self._step_losses, self._step_gradients = [], {}
        return {name: found[id(leaf)] for name, leaf in leaves.items() if id(leaf) in found}

    def _add_buffers(self, tensors: dict[str, object]) -> None:
        """Names what earlier steps have left."""
        with _torch.Aside():
            for name, value in tensors.items():
                tensor = _torch.local_part(value) if isinstance(value, Tensor) else None
                if tensor is not None and self._session.can_hold(tensor):
                    self._session.add_weight("buffer", name, tensor, tensor)

    def backward(self, plain: Callable[..., None]) -> Callable[..., None]:
        """What stands in for `torch.autograd.backward`."""

        def call(tensors: Any, *args: object, **kwargs: object) -> None:
            if threading.get_ident() != self._thread:
                return plain(tensors, *args, **kwargs)
            if not self._allows_step:
                self._session.refuse(STEP_REFUSAL)
            if not self._session.has_autograd:
                raise NeedsAutograd
            self.is_step = True
            losses = training.as_tensors(tensors)
            leaves, names = training.leaves_of(losses), self._state.weight_names()
            self._add_buffers({f"{names[id(t)]}.grad": t.grad for t in leaves if id(t) in names})
            # With the function mode on, `plain` would come back here through it.
            with self._backward_pass(losses), _torch.without_function_modes():
                plain(tensors, *args, **kwargs)
            self._step_losses += losses
            for leaf in leaves:
                if leaf.grad is not None:
                    self._step_gradients[id(leaf)] = self._gradient(leaf, leaf.grad)
            return None

        return call

    def enter_optimizer(self, optimizer: Optimizer, *_: object) -> None:
        if threading.get_ident() != self._thread:
            return
        if optimizer not in self._optimizers:
            count = len(self._optimizers)
            scope = self._optimizers[optimizer] = f"optimizer_{count + 1}" if count else "optimizer"
            names = self._state.weight_names()
            self._add_buffers(
                {
                    f"{scope}.{names.get(id(parameter), at)}.{key}": value
                    for at, parameter in enumerate(training.parameters_of(optimizer))
                    for key, value in optimizer.state.get(parameter, {}).items()
                }
            )
        self._recorder.enter(self._optimizers[optimizer], type(optimizer).__name__)

    def leave_optimizer(self, *_: object) -> None:
        self._recorder.leave()
