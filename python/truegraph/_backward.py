"""Records the backward pass, in scopes named after the modules that it goes back through."""

from __future__ import annotations

import bisect
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from . import _torch, _tree
from ._errors import UsageError
from ._session import Session

_SCOPE = "backward"


def _losses(result: Any) -> list[Tensor]:
    """A result's `loss` if it has one; else all its tensors that have a gradient."""
    loss = result.get("loss") if isinstance(result, Mapping) else getattr(result, "loss", None)
    found: list[Tensor] = []

    def leaf(path: _tree.Path, value: Any) -> None:
        if isinstance(value, Tensor) and value.requires_grad:
            found.append(value)

    _tree.Flattener(leaf).walk(loss if isinstance(loss, Tensor) else result, ())
    return found


def _grad_fns(losses: list[Tensor]) -> set[Any]:
    waiting = [loss.grad_fn for loss in losses]
    seen = set()
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return seen


class _Scopes:
    """Keeps the recorder in the scope of the module that made the running autograd node."""

    def __init__(self, session: Session, sequence: list[tuple[int, str]]) -> None:
        self._recorder = session.recorder
        self._sequence = sequence
        self._open: list[str] = []

    def follow(self, node: Any) -> None:
        at = bisect.bisect(self._sequence, _torch.grad_fn_number(node), key=lambda step: step[0])
        path = self._sequence[at - 1][1] if at else ""
        node.register_prehook(lambda _: self.move([_SCOPE, *path.split(".")] if path else [_SCOPE]))

    def move(self, parts: list[str]) -> None:
        while self._open != parts[: len(self._open)]:
            self._open.pop()
            self._recorder.leave()
        for part in parts[len(self._open) :]:
            self._open.append(part)
            self._recorder.enter(".".join(self._open), "")


def gradients(
    session: Session, result: Any, named: list[tuple[str, Any]], sequence: list[tuple[int, str]]
) -> dict[str, tuple[Tensor, Tensor]]:
    """Each tensor that gets a gradient from the sum of the losses, and that gradient."""
    leaves = [(name, t) for name, t in named if isinstance(t, Tensor) and t.requires_grad]
    losses = _losses(result)
    if not leaves or not losses:
        raise UsageError(
            "`backward=True` needs a result that depends on a parameter or an input that "
            "requires a gradient, and this one has none"
        )
    scopes = _Scopes(session, sequence)
    for node in _grad_fns(losses):
        if node.next_functions:  # the others belong to the parameters, and outlive this run
            scopes.follow(node)
    session.recorder.start_backward()
    scopes.move([_SCOPE])
    with (
        _torch.replaced(session, "is_inside_torch", True),
        torch.autograd.set_multithreading_enabled(False),
    ):
        seeds = [torch.ones_like(loss) for loss in losses]
        found = torch.autograd.grad(losses, [t for _, t in leaves], seeds, allow_unused=True)
    scopes.move([])
    for (name, tensor), gradient in zip(leaves, found, strict=True):
        if gradient is None and isinstance(tensor, nn.Parameter):
            session.find("no-gradient", name, f"`{name}` requires a gradient and gets none.")
    pairs = zip(leaves, found, strict=True)
    return {name: (tensor, gradient) for (name, tensor), gradient in pairs if gradient is not None}
