"""FSDP2, for the length of a run.

FSDP2 gathers into buffers whose storage it resizes, and keeps state from one call to the next. A
run leaves all that alone. It gathers each parameter by redistributing its DTensor, which gives the
same numbers, and whose gradient is the same reduce-scatter.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch import Tensor

from .. import _fsdp, _undo
from .._call.state import State
from .._errors import UnsupportedError


def name_shards(state: State) -> None:
    """FSDP2 may have left a parameter gathered. The weight is the shard all the same."""
    if not _fsdp.is_imported():
        return
    groups = [group for module in state.modules for group in _fsdp.groups_of(module)]
    shards = {
        id(parameter.held()): parameter.shard
        for group in groups
        for parameter in _fsdp.parameters_of(group)
    }
    state.weights[:] = [
        weight._replace(tensor=shards.get(id(weight.tensor), weight.tensor))
        for weight in state.weights
    ]


def _gathered(parameter: _fsdp.Parameter) -> Tensor:
    from torch.distributed.tensor import DTensor, Partial, Replicate

    if parameter.has_own_layout:
        raise UnsupportedError(
            "FSDP2 cannot be captured with `dp_mesh_dims`, or with a tensor subclass that gathers "
            "itself. Capture the model before `fully_shard`."
        )
    mesh, inner = parameter.mesh, parameter.inner_spec
    local = parameter.shard.to_local().to(parameter.device, parameter.dtype)
    sharded = DTensor.from_local(
        local, mesh, parameter.placements, shape=parameter.shape, stride=parameter.stride
    )
    whole = sharded.redistribute(mesh, [Replicate()] * mesh.ndim)
    plain = whole.to_local(grad_placements=[Partial("avg")] * mesh.ndim)
    if inner is None:
        return plain
    return DTensor.from_local(
        plain, inner.mesh, inner.placements, shape=inner.shape, stride=inner.stride
    )


class Gatherer:
    """Its methods stand in for those of FSDP2's classes."""

    def __init__(self) -> None:
        self._held: dict[_fsdp.Parameter, Tensor] = {}  # by the modules, before the run
        self._gathered: dict[_fsdp.Parameter, Tensor] = {}
        self._states: set[object] = set()
        _undo.later(self._restore)

    def _restore(self) -> None:
        for state in self._states:  # an exception leaves it in the forward phase
            _fsdp.make_idle(state)
        for parameter, tensor in self._held.items():
            parameter.hold(tensor)

    def root_pre_forward(
        self, state: object, module: object, args: object, kwargs: object
    ) -> tuple[object, object]:
        self._states.add(state)
        return _fsdp.on_device(state, (args, kwargs))

    def pre_forward(
        self, group: object, module: object, args: object, kwargs: object
    ) -> tuple[object, object]:
        for parameter in _fsdp.parameters_of(group):
            self._held.setdefault(parameter, parameter.held())
            self._gathered[parameter] = _gathered(parameter)
            parameter.hold(self._gathered[parameter])
        return args, kwargs

    def post_forward(self, group: object, module: object, args: object, output: object) -> object:
        for parameter in _fsdp.parameters_of(group):
            parameter.hold(parameter.shard)
        return output

    def run_backward(self, plain: Callable[..., object], *args: Any, **kwargs: Any) -> object:
        """A checkpoint calls the modules inside a sharded one again."""
        before = {parameter: parameter.held() for parameter in self._gathered}
        for parameter, tensor in self._gathered.items():
            parameter.hold(tensor)
        try:
            return plain(*args, **kwargs)
        finally:
            for parameter, tensor in before.items():
                parameter.hold(tensor)
