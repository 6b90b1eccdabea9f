"""What a capture needs of each kind of device: its generators, and a way to wait for it."""

from __future__ import annotations

from types import ModuleType

import torch

from . import _torch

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
