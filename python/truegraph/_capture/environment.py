"""PyTorch's and Python's global state around a run of the model."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Generator
from typing import ParamSpec, TypeVar

import torch

from .. import _torch, _undo
from .._call.state import State
from .._errors import UsageError
from . import patches
from .generators import Draws

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class _CaptureLock:
    """A capture changes process-wide settings, so only one runs at a time."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # which, unlike a Lock, only its holder can release
        self._holder: int | None = None

    def acquire(self) -> None:
        if self._holder == threading.get_ident():
            raise UsageError("a capture cannot start inside the model that is being captured")
        _undo.later(self._release)
        self._lock.acquire()
        self._holder = threading.get_ident()

    def _release(self) -> None:
        if self._holder == threading.get_ident():
            self._holder = None
        with contextlib.suppress(RuntimeError):
            self._lock.release()

    def after_fork(self) -> None:
        """A child has only the thread that forked, so another's capture never ends there."""
        if self._holder != threading.get_ident():
            self._lock, self._holder = threading.RLock(), None
            patches.revert_all()


_capture_lock = _CaptureLock()
if hasattr(os, "register_at_fork"):  # Windows does not fork
    os.register_at_fork(after_in_child=_capture_lock.after_fork)


def exclusive(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a function that applies patches. It holds the capture lock, outside inference mode.

    However it ends, all that it told `_undo` is undone, and the thread's modes are as they were.
    """

    @_undo.guarded
    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        _capture_lock.acquire()
        _torch.leave_inference_mode()
        return function(*args, **kwargs)

    return call


@_undo.scoped
def eager(state: State) -> Generator[Draws, None, None]:
    """What every run of the model has: no compiler, no fused shortcut, and no lasting effect."""
    draws = Draws()
    draws.begin()
    _undo.later(state.restore)
    # Its cache would hand a run the casts of another. Each thread has its own.
    _undo.later(torch.clear_autocast_cache)
    _undo.later(torch.set_autocast_cache_enabled, torch.is_autocast_cache_enabled())
    torch.set_autocast_cache_enabled(False)
    torch.clear_autocast_cache()
    with patches.applied(patches.for_every_run(draws)):
        yield draws
