"""The global random generators of PyTorch, Python and NumPy."""

from __future__ import annotations

import random
import sys
from typing import Any

import torch


class Generators:
    """The states of the global random generators."""

    def __init__(self) -> None:
        self._cpu = torch.default_generator.get_state()
        self._cuda = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
        self._python = random.getstate()
        self._numpy = _numpy_state()

    def torch_has_drawn(self) -> bool:
        now = Generators()
        return not all(map(torch.equal, (self._cpu, *self._cuda), (now._cpu, *now._cuda)))

    def python_has_drawn(self) -> bool:
        if random.getstate() != self._python:
            return True
        before, now = self._numpy, _numpy_state()
        return before is not None and (now[2:] != before[2:] or (now[1] != before[1]).any())

    def restore(self) -> None:
        torch.default_generator.set_state(self._cpu)
        if self._cuda:
            torch.cuda.set_rng_state_all(self._cuda)
        if self.python_has_drawn():
            random.setstate(self._python)
            if self._numpy is not None:
                sys.modules["numpy.random"].set_state(self._numpy)


def _numpy_state() -> Any:
    state = sys.modules["numpy.random"].get_state() if "numpy.random" in sys.modules else None
    return state if isinstance(state, tuple) else None
