"""Records the backward pass, in scopes named after the modules that it goes back through."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from .. import _torch
from .._call import trees
from .._errors import UsageError
from .._findings import Kind
from .._record.session import Session

_NO_NODE = -1


def _losses(result: Any) -> list[Tensor]:
    """A result's `loss` if it has one; else all its tensors that have a gradient."""
    loss = result.get("loss") if isinstance(result, Mapping) else getattr(result, "loss", None)
    found: list[Tensor] = []

    def leaf(path: trees.Path, value: Any) -> None:
        if isinstance(value, Tensor) and value.requires_grad:
            found.append(value)

    trees.Flattener(leaf).walk(loss if isinstance(loss, Tensor) else result, ())
    return found


def _follow(session: Session, losses: list[Tensor]) -> list[Any]:
    """Has each autograd node tell the recorder when it runs. Returns the hooks."""
    waiting = [loss.grad_fn for loss in losses]
    hooks = {}
    while waiting:
        node = waiting.pop()
        if node is not None and node not in hooks and node.next_functions:
            number = _torch.grad_fn_number(node)
            hooks[node] = node.register_prehook(lambda _, n=number: session.recorder.go_back(n))
            waiting += [earlier for earlier, _ in node.next_functions]
    return list(hooks.values())


def gradients(
    session: Session, result: Any, named: list[tuple[str, Any]]
) -> dict[str, tuple[Tensor, Tensor]]:
    """Each tensor that gets a gradient from the sum of the losses, and that gradient."""
    leaves = [(name, t) for name, t in named if isinstance(t, Tensor) and t.requires_grad]
    losses = _losses(result)
    if not leaves or not losses:
        raise UsageError(
            "`backward=True` needs a result that depends on a parameter or an input that "
            "requires a gradient, and this one has none"
        )
    hooks = _follow(session, losses)
    session.recorder.go_back(_NO_NODE)
    try:
        with (
            session.inside_torch(),
            torch.autograd.set_multithreading_enabled(False),
        ):
            seeds = [torch.ones_like(loss) for loss in losses]
            found = torch.autograd.grad(losses, [t for _, t in leaves], seeds, allow_unused=True)
    finally:
        for hook in hooks:  # a node from before the call outlives it
            hook.remove()
    session.recorder.go_back(_NO_NODE)
    pairs = list(zip(leaves, found, strict=True))
    for (name, tensor), gradient in pairs:
        if gradient is None and isinstance(tensor, nn.Parameter):
            session.find(Kind.NO_GRADIENT, name, f"`{name}` requires a gradient and gets none.")
    return {name: (tensor, gradient) for (name, tensor), gradient in pairs if gradient is not None}
