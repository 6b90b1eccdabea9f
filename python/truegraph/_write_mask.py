"""Finds reads of uninitialised memory, as that of `torch.empty`."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from . import _core, _memory, _torch


class WriteMask:
    """Knows which elements of an uninitialised tensor's memory have been written since."""

    def __init__(self, tensor: Tensor) -> None:
        self._width = tensor.element_size()
        self._missing = 0 if tensor.is_meta else tensor.numel()
        size = _memory.extent(tensor) if self._missing else 0
        self._written = torch.zeros(size, dtype=torch.bool, device=tensor.device)
        if self._missing:
            # As the graph will have it.
            tensor.untyped_storage().fill_(0)  # type: ignore[attr-defined]

    def _marks(self, view: Tensor) -> Tensor:
        if view.element_size() != self._width:
            return self._written
        return self._written.as_strided(view.shape, view.stride(), view.storage_offset())

    def read(self, view: Tensor) -> bool:
        """Whether the view has elements that nothing has written."""
        return self._missing > 0 and view.numel() > 0 and not self._marks(view).all()

    def write(
        self, view: Tensor, operator: _torch.Operator, args: Any, kwargs: dict[str, Any] | None
    ) -> bool:
        """Notes a write. Returns whether it also read elements that nothing had written."""
        if not self.read(view):
            return False
        marks = self._marks(view)
        schema = _torch.schema(operator)
        traits = _core.operator_traits(str(schema))
        required = [a for a in schema.arguments if not (a.kwarg_only or a.has_default_value())]
        source = len(required) - 1 if traits["fills_part"] else None
        accumulates = source == 2 and len(args) > 3 and args[3] is True  # `index_put_`, `put_`
        combines = accumulates or "reduce" in (kwargs or {})
        before = int(marks.count_nonzero())
        if source and not combines and marks.shape == view.shape:
            given = args[source]
            ones = torch.ones_like(given, dtype=torch.bool) if isinstance(given, Tensor) else True
            operator(marks, *args[1:source], ones, *args[source + 1 :], **(kwargs or {}))
            reads = False
        else:
            marks.fill_(True)
            reads = not traits["fills"] and schema.name.endswith("_")
        # Overlapping views count an element twice, so the count only says when to look.
        self._missing -= int(marks.count_nonzero()) - before
        if self._missing <= 0:
            self._missing = self._written.numel() - int(self._written.count_nonzero())
        if self._missing == 0:
            self._written = self._written.new_empty(0)
        return reads
