"""Reading graphs from files."""

from __future__ import annotations

import os

from .. import _core
from .._errors import UsageError
from .._graph import Graph


def load(path: str | os.PathLike[str]) -> Graph:
    """Reads a `.tg` file, an ONNX model, or a TensorBoard event file or run directory.

    The graph can be inspected and drawn, but not run; only an ONNX model can be written as ONNX
    again. What is wrong with the file is among its `findings`.

    Raises:
        UsageError: The file is damaged, or of another kind; the message says which.
        UnsupportedError: The file is past a limit, or from a newer truegraph.
        OSError: The file cannot be opened.
    """
    if not isinstance(path, str | bytes | os.PathLike):
        raise UsageError(f"`load` takes the path of a file, not a {type(path).__name__}")
    core, is_from_text = _core.load(os.fsencode(path))
    graph = Graph(core)
    graph._is_from_text = is_from_text
    return graph
