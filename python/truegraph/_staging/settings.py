"""The settings of the process that a side or a pass may change."""

from __future__ import annotations

import functools
import gc
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from .. import _torch


class _Setting(NamedTuple):
    read: Callable[[], Any]
    write: Callable[[Any], object]


def _attribute(owner: object, name: str) -> _Setting:
    return _Setting(
        functools.partial(getattr, owner, name), functools.partial(setattr, owner, name)
    )


def _autocast(device: str) -> _Setting:
    return _Setting(
        functools.partial(torch.is_autocast_enabled, device),
        functools.partial(torch.set_autocast_enabled, device),
    )


_SETTINGS = (
    _Setting(torch.is_grad_enabled, _torch.set_grad_enabled),
    _Setting(torch.get_default_dtype, torch.set_default_dtype),
    _Setting(torch.get_num_threads, torch.set_num_threads),
    _Setting(torch.get_deterministic_debug_mode, torch.set_deterministic_debug_mode),
    _Setting(torch.is_anomaly_enabled, torch.set_anomaly_enabled),
    *map(_autocast, ("cpu", "cuda", "mps", "xpu")),
    _attribute(torch.backends.mkldnn, "enabled"),
    *(_attribute(torch.backends.cudnn, name) for name in ("enabled", "benchmark", "deterministic")),
    _Setting(lambda: vars(_torch.PRINT_OPTIONS).copy(), vars(_torch.PRINT_OPTIONS).update),
    _Setting(sys.getrecursionlimit, sys.setrecursionlimit),
    _Setting(gc.isenabled, lambda is_on: gc.enable() if is_on else gc.disable()),
)


def read() -> list[Any]:
    return [setting.read() for setting in _SETTINGS]


def restore(values: list[Any]) -> None:
    for setting, value in zip(_SETTINGS, values, strict=True):
        if setting.read() != value:
            setting.write(value)
