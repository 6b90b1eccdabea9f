"""What `dynamo=False` means: how PyTorch's TorchScript exporter takes a model and its call."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import nn

from .. import _undo
from .._call.arguments import Call
from .torch_arguments import wants_training

_NUMBER_DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float64}


def set_mode(model: object, training: object) -> None:
    """Until the innermost scope of `_undo` ends, the model is in the mode that `training` names."""
    wanted = wants_training(training)
    modules = list(model.modules()) if isinstance(model, nn.Module) else []
    if wanted is None or all(module.training == wanted for module in modules):
        return
    for module in modules:
        _undo.later(setattr, module, "training", module.training)
    # A module's own `train` may do more than set its flag, such as merging an adapter.
    _undo.later(modules[0].train, modules[0].training)
    modules[0].train(wanted)


def as_traced(call: Call, input_names: Sequence[str], may_name_state: bool) -> Call:
    """Keywords come in the order of the parameters, and numbers that are named are tensors.

    A number is named if its own name is given, or if more names are given than there are tensors.
    """
    order = {name: at for at, name in enumerate(call.parameters.keywords)}
    keywords = sorted(call.kwargs, key=lambda name: order.get(name, len(order)))
    names = [*list(call.arguments)[: len(call.args)], *keywords]
    values = {name: call.arguments[name] for name in names}
    numbers = [name for name in names if type(values[name]) in _NUMBER_DTYPES]
    named = [name for name in numbers if name in input_names]
    surplus = 0 if may_name_state else len(input_names) - len(call.inputs) - len(named)
    named += [name for name in numbers if name not in named][: max(surplus, 0)]
    for name in named:
        values[name] = torch.tensor(values[name], dtype=_NUMBER_DTYPES[type(values[name])])
    args = [values[name] for name in names[: len(call.args)]]
    return call.with_arguments(args, {name: values[name] for name in keywords})
