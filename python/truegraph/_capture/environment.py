"""PyTorch's and Python's global state around a run of the model."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

import torch

from .. import _torch
from .._call.state import State
from .._errors import UsageError
from . import patches
from .generators import Generators

_lock = threading.Lock()
_holder = threading.local()


@contextlib.contextmanager
def exclusive() -> Iterator[None]:
    """A capture changes process-wide settings, so captures take turns."""
    if getattr(_holder, "is_capturing", False):
        raise UsageError("a capture cannot start inside the model that is being captured")
    with _lock:
        _holder.is_capturing = True
        try:
            yield
        finally:
            _holder.is_capturing = False


@contextlib.contextmanager
def eager(state: State) -> Iterator[Generators]:
    """What every run of the model has: no compiler, no fused shortcut, and no lasting effect."""
    generators = Generators()
    try:
        with _torch.without_compilation(), patches.applied(patches.for_every_run()):
            torch.clear_autocast_cache()
            yield generators
    finally:
        torch.clear_autocast_cache()
        state.restore()
        generators.restore()
