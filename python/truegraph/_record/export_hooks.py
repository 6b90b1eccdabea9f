"""What a model is told of the ONNX export that its thread is making."""

from __future__ import annotations

import contextvars
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(eq=False)
class Export:
    opset: int
    custom_opsets: Mapping[str, int] = field(default_factory=dict)  # versions, by domain
    is_announced: bool = True  # the answer of `torch.onnx.is_in_onnx_export()`
    was_asked: bool = False

    def answer(self) -> bool:
        self.was_asked = True
        return self.is_announced


current: contextvars.ContextVar[Export | None] = contextvars.ContextVar("export", default=None)
