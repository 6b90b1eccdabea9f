"""What a side or a pass can change outside Python's objects: memory, generators and settings."""

from __future__ import annotations

import functools
import gc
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
