"""What a side or a pass can change outside Python's objects: memory, generators and settings."""

from __future__ import annotations

import functools
import gc
import logging
import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import torch

from .. import _journal, _torch
from .._findings import RatedFinding, Severity
from .._record.session import Session


class _Setting(NamedTuple):
    read: Callable[[], Any]
    write: Callable[[Any], object]


def _attribute(owner: object, name: str) -> _Setting:
    return _Setting(
        functools.partial(getattr, owner, name), functools.partial(setattr, owner, name)
    )


def _of_devices(read: Callable[..., Any], write: Callable[..., object]) -> list[_Setting]:
    return [
        _Setting(functools.partial(read, device), functools.partial(write, device))
        for device in ("cpu", "cuda", "mps", "xpu")
    ]


def _attention_kernel(name: str) -> _Setting:
    names = vars(torch.backends.cuda)
    return _Setting(names[f"{name}_sdp_enabled"], names[f"enable_{name}_sdp"])


def _set_environment(variables: dict[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)


_SETTINGS = (
    _Setting(torch.is_grad_enabled, _torch.set_grad_enabled),
    _Setting(torch.get_default_dtype, torch.set_default_dtype),
    _Setting(torch.get_num_threads, torch.set_num_threads),
    _Setting(torch.get_deterministic_debug_mode, torch.set_deterministic_debug_mode),
    _Setting(torch.is_anomaly_enabled, torch.set_anomaly_enabled),
    *_of_devices(torch.is_autocast_enabled, torch.set_autocast_enabled),
    *_of_devices(torch.get_autocast_dtype, torch.set_autocast_dtype),
    *map(_attention_kernel, ("flash", "mem_efficient", "math", "cudnn")),
    _attribute(torch.backends.mkldnn, "enabled"),
    *(_attribute(torch.backends.cudnn, name) for name in ("enabled", "benchmark", "deterministic")),
    _Setting(lambda: vars(_torch.PRINT_OPTIONS).copy(), vars(_torch.PRINT_OPTIONS).update),
    _Setting(os.environ.copy, _set_environment),
    _Setting(lambda: logging.root.manager.disable, logging.disable),
    _Setting(sys.getrecursionlimit, sys.setrecursionlimit),
    _Setting(gc.isenabled, lambda is_on: gc.enable() if is_on else gc.disable()),
)


class RandomState(Protocol):
    def restore(self) -> None: ...
    def python_has_drawn(self) -> bool: ...


class Checkpoint:
    def __init__(self, session: Session, random_state: Callable[[], RandomState]) -> None:
        self._session = session
        self.journal = _journal.Journal()
        self._finding_count = len(session.findings)
        self._settings = [setting.read() for setting in _SETTINGS]
        with _torch.Aside():
            self.random = random_state()
            used = session.generators.items()
            self._generator_states = {key: one.generator.get_state() for key, one in used}

    def has_other_settings(self) -> bool:
        return self._settings != [setting.read() for setting in _SETTINGS]

    def rewind(self) -> None:
        for setting, value in zip(_SETTINGS, self._settings, strict=True):
            if setting.read() != value:
                setting.write(value)
        with _torch.Aside():
            self.journal.restore()
            self.random.restore()
            for key, used in self._session.generators.items():
                used.generator.set_state(self._generator_states.get(key, used.first_state))

    def new_warning(self) -> RatedFinding | None:
        found = self._session.findings[self._finding_count :]
        return next((one for one in found if one.severity >= Severity.WARNING), None)

    def forget_findings(self) -> None:
        del self._session.findings[self._finding_count :]
