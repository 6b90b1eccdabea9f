"""The private names of PyTorch's FSDP2. tests/python/capture/test_distributed.py uses them all."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from . import _torch

_PACKAGE = "torch.distributed.fsdp._fully_shard."

# What a run replaces.
ROOT_PRE_FORWARD = "_root_pre_forward"
REGISTER_PRE_BACKWARD = "_register_pre_backward_hook"
RUN_BACKWARD = torch.autograd, "_engine_run_backward"


def is_imported() -> bool:
    """Until it is, no model has been sharded."""
    return _PACKAGE + "_fully_shard" in sys.modules


def state_class() -> type:
    return sys.modules[_PACKAGE + "_fsdp_state"].FSDPState


def group_class() -> type:
    return sys.modules[_PACKAGE + "_fsdp_param_group"].FSDPParamGroup


def make_idle(state: Any) -> None:
    state._training_state = type(state._training_state).IDLE


def on_device(state: Any, arguments: tuple[object, object]) -> tuple[object, object]:
    """FSDP2 moves the arguments of the outermost module to its accelerator."""
    if state._device.type == "cpu":
        return arguments
    return torch.utils._pytree.tree_map_only(Tensor, lambda t: t.to(state._device), arguments)


def groups_of(module: nn.Module) -> list[object]:
    """The groups of parameters that a sharded module gathers; none for another module."""
    if not hasattr(type(module), "_get_fsdp_state"):
        return []
    state = module._get_fsdp_state()  # type: ignore[operator]
    if hasattr(state, "_fsdp_param_groups"):  # older releases have at most one
        return state._fsdp_param_groups
    return [state._fsdp_param_group] if state._fsdp_param_group else []


def parameters_of(group: Any) -> list[Parameter]:
    return [Parameter(one) for one in group.fsdp_params]


@dataclass(frozen=True)
class Parameter:
    """One that FSDP2 has sharded."""

    _own: Any

    @property
    def shard(self) -> Any:
        """The DTensor that an optimizer updates."""
        return self._own.sharded_param

    @property
    def mesh(self) -> Any:
        """Of the data-parallel ranks."""
        return self._own.mesh_info.mesh

    @property
    def placements(self) -> list[Any]:
        """On that mesh."""
        own = self.shard.placements[: self.mesh.ndim]
        return [one if one.is_replicate() else self._own.fsdp_placement for one in own]

    @property
    def shape(self) -> torch.Size:
        """Once it is gathered on that mesh; so are the next three."""
        return self._own._orig_size

    @property
    def stride(self) -> tuple[int, ...]:
        return self._own._contiguous_orig_stride

    @property
    def device(self) -> torch.device:
        return self._own.device

    @property
    def dtype(self) -> torch.dtype:
        chosen = self._own.mp_policy.param_dtype
        return chosen if chosen and self.shard.dtype.is_floating_point else self.shard.dtype

    @property
    def inner_spec(self) -> Any:
        """How tensor parallelism has distributed it, or None."""
        fields = vars(self._own)
        return fields.get("_unsharded_dtensor_spec") or fields.get("_tp_spec")

    @property
    def has_own_layout(self) -> bool:
        gathers_itself = hasattr(_torch.local_part(self.shard), "fsdp_pre_all_gather")
        return gathers_itself or getattr(self._own.mesh_info, "is_spmd_mesh", False)

    def held(self) -> Tensor:
        """What its module has now."""
        where = self._own._module_info
        return vars(where.module)[_torch.PARAMETERS][where.param_name]

    def hold(self, tensor: Tensor) -> None:
        where = self._own._module_info
        modules = where.module, *where.shared_modules
        for module, name in zip(
            modules, (where.param_name, *where.shared_param_names), strict=True
        ):
            vars(module)[_torch.PARAMETERS][name] = tensor
