"""A scripted module's attributes, which live in C++, as a table that can be saved and restored."""

from __future__ import annotations

from typing import Any

from torch import Tensor, nn

from .. import _torch
from .trees import ATOMS


def _is_same(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        a, b = list(a.items()), list(b.items())
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_is_same, a, b))
    return a is b or (type(a) in ATOMS and type(a) is type(b) and a == b)


class ScriptAttributes:
    """Has neither the parameters and buffers, which have tables of their own, nor objects."""

    def __init__(self, module: nn.Module, buffers: Any) -> None:
        self._compiled = _torch.compiled_part(module)
        names = (name for name in _torch.script_attribute_names(module) if name not in buffers)
        self._last = {
            name: value
            for name in names
            if type(value := self._compiled.getattr(name)) in ATOMS
            or isinstance(value, Tensor | list | tuple | dict)
        }

    def __getitem__(self, name: str) -> Any:
        # Each read makes a new copy of a list, which would look like a change.
        value = self._compiled.getattr(name)
        return self._last[name] if _is_same(self._last[name], value) else value

    def __setitem__(self, name: str, value: Any) -> None:
        if self[name] is not value:
            self._compiled.setattr(name, value)

    def items(self) -> list[tuple[str, Any]]:
        return [(name, self[name]) for name in self._last]
