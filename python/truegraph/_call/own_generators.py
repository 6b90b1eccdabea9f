"""Random generators that a model or an argument holds: PyTorch's, Python's and NumPy's."""

from __future__ import annotations

import random
import sys
from typing import Any

import torch

from .. import _torch


def is_generator(value: object) -> bool:
    kinds: tuple[type, ...] = (torch.Generator, random.Random)
    if numpy := sys.modules.get("numpy.random"):
        kinds += (numpy.Generator, numpy.RandomState, numpy.BitGenerator)
    # SystemRandom has no state.
    return issubclass(type(value), kinds) and not isinstance(value, random.SystemRandom)


class SavedGenerator:
    def __init__(self, generator: Any, path: str) -> None:
        self.path = path
        self.generator = getattr(generator, "bit_generator", generator)
        self._state = self._read()

    def _read(self) -> Any:
        if isinstance(self.generator, random.Random):
            return self.generator.getstate()
        if isinstance(self.generator, torch.Generator):
            return self.generator.get_state()
        if hasattr(self.generator, "get_state"):
            return self.generator.get_state(legacy=False)
        return self.generator.state

    def was(self, state: Any) -> bool:
        """Whether it was saved in this state."""
        if isinstance(state, torch.Tensor):
            with _torch.Aside():
                return torch.equal(state, self._state)
        return _plain(state) == _plain(self._state)

    def has_moved(self) -> bool:
        return not self.was(self._read())

    def restore(self) -> None:
        if isinstance(self.generator, random.Random):
            self.generator.setstate(self._state)
        elif hasattr(self.generator, "set_state"):
            self.generator.set_state(self._state)
        else:
            self.generator.state = self._state


def _plain(state: Any) -> Any:
    """NumPy's states are dicts with arrays in them, which `==` cannot compare."""
    if isinstance(state, dict):
        return {key: _plain(part) for key, part in state.items()}
    return state.tolist() if hasattr(state, "tolist") else state
