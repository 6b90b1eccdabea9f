"""The first call of a model with lazy modules, such as `nn.LazyLinear`."""

from __future__ import annotations

from typing import Any

import torch
from torch import nn

from .. import _journal, _torch, _undo
from .._call.arguments import Call
from .._call.state import State
from . import environment, patches, training
from .attempt import plain_alias


def materialized_state(call: Call) -> State:
    """Lazy modules get their weights as in any first call; all else that it does is undone."""
    state = State(call.model, call.stateful)
    lazy = [m for m in state.modules if isinstance(m, nn.modules.lazy.LazyModuleMixin)]
    if not any(module.has_uninitialized_params() for module in lazy):  # type: ignore[attr-defined]
        return state
    state.forget(lazy)
    ready = [one.tensor for one in state.weights if not nn.parameter.is_lazy(one.tensor)]
    tensors = [one.value for one in call.inputs if torch.is_tensor(one.value)]
    journal = _journal.Journal([t for t in ready if not isinstance(t, nn.Parameter)] + tensors)

    def save(module: nn.Module, args: Any) -> None:
        for buffer in module.buffers(recurse=False):
            journal.save(buffer)

    inputs = [plain_alias(i.value) if torch.is_tensor(i.value) else i.value for i in call.inputs]
    with _undo.Scope():
        _undo.later(journal.restore)
        _torch.set_grad_mode(False)
        for module in lazy:
            _torch.add_pre_hook(module, save)
        with (
            environment.eager(state),
            call.with_inputs(inputs) as (args, kwargs),
            patches.applied(patches.for_saving_step(training.StepSaver(journal))),
        ):
            call.model(*args, **kwargs)
    return State(call.model, call.stateful)
