"""What truegraph needs of each kind of device: its generators, its precision, and to wait."""

from __future__ import annotations

import contextlib
from types import ModuleType
from typing import Any

import torch

from . import _torch, _undo

# The functions that give a generator a new state, in `torch.random` and in each device's module.
SEEDING = ("seed", "seed_all", "manual_seed", "manual_seed_all")
STATE_SETTING = ("set_rng_state", "set_rng_state_all")


def _in_use() -> list[ModuleType]:
    """The modules of the kinds of device that may have tensors. Asking starts none."""
    started: list[ModuleType] = [kind for kind in (torch.cuda, torch.xpu) if kind.is_initialized()]
    return [*started, torch.mps] if torch.backends.mps.is_available() else started


def default_generators() -> list[torch.Generator]:
    found = [torch.default_generator]
    for kind in _in_use():
        found += [_torch.mps_generator()] if kind is torch.mps else kind.default_generators
    return found


def seeding_functions() -> list[tuple[ModuleType, str]]:
    """Each as its module and its name."""
    kinds = [torch, *_in_use()]
    owners = kinds + [kind.random for kind in kinds if kind is not torch.mps]
    names = SEEDING + STATE_SETTING
    return [(owner, name) for owner in owners for name in names if name in vars(owner)]


def synchronize() -> None:
    """Waits for all the work of every device."""
    for kind in _in_use():
        if kind is torch.mps:
            kind.synchronize()
            continue
        # Waiting for a device would start it, and one that has never had memory has no work.
        for index in range(kind.device_count()):
            if kind.max_memory_reserved(index):
                kind.synchronize(index)


def use_full_precision() -> None:
    """No float32 kernel rounds to TF32 or bfloat16, until the innermost scope of `_undo` ends."""
    backends: Any = torch.backends
    # Each comes before those that inherit from it, which are then left as they are.
    settings = [backends, backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn]
    if torch.cuda.is_initialized():
        settings += [backends.cudnn, backends.cudnn.conv, backends.cudnn.rnn]
    products = (backends.cuda.matmul, backends.mkldnn.matmul)
    with contextlib.suppress(RuntimeError):  # which says that the older setting is not in use
        if (older := torch.get_float32_matmul_precision()) != "highest":
            for setting in products:
                _undo.later(setattr, setting, "fp32_precision", setting.fp32_precision)
            _undo.later(torch.set_float32_matmul_precision, older)
            torch.set_float32_matmul_precision("highest")
    for setting in (*settings, backends.cuda.matmul):
        if setting.fp32_precision not in ("ieee", "none"):
            _undo.later(setattr, setting, "fp32_precision", setting.fp32_precision)
            setting.fp32_precision = "ieee"
