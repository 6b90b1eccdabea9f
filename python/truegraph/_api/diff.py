"""`diff`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from .. import _core
from .._drawing import Drawable, Drawing
from .._errors import UsageError
from .._findings import printable
from .._graph import Graph, Node
from .divergence import first_divergence
from .load import load


class Difference(Drawable):
    """What `diff` returns. It is false if the graphs are equal, and prints as the command does.

    `draw` shows the second graph with its changes marked, and what was removed.
    """

    def __init__(self, before: Graph, after: Graph, divergence: int | None = None) -> None:
        """`divergence` is the position of a node in the functional form of `after`."""
        self._before, self._after, self._divergence = before, after, divergence
        self._text = _core.diff(before._core, after._core).rstrip("\n")
        self.first_divergence: Node | None = None  # the first node of `b` whose results differ
        if divergence is not None:
            node = self.first_divergence = Graph(after._functional).nodes[divergence]
            line = f"first divergence: {node.op}"
            line += f" in {node.module}" if node.module else ""
            line += f" ({node.location})" if node.location else ""
            self._text = f"{self._text}\n{printable(line)}".lstrip("\n")

    def _drawing(self, depth: int, focus: str | None, source: bool | None) -> Drawing:
        before, after = self._before, self._after
        if source is None:
            source = before._program is not None and after._program is not None
        if self._divergence is None:
            return Drawing(after._core, depth, focus, source, before._core)
        return Drawing(
            after._functional, depth, focus, source, before._functional, self._divergence
        )

    def __bool__(self) -> bool:
        return bool(self._text)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return self._text or "<truegraph: no difference>"


def _graph(given: Graph | str | os.PathLike[str]) -> Graph:
    if isinstance(given, Graph):
        return given
    if isinstance(given, str | os.PathLike):
        return load(given)
    raise UsageError(
        f"`diff` compares graphs or their files, not a {type(given).__name__}. "
        "Use `truegraph.capture` on a model first."
    )


def diff(
    a: Graph | str | os.PathLike[str],
    b: Graph | str | os.PathLike[str],
    *,
    args: Any = None,
    kwargs: Mapping[str, Any] | None = None,
) -> Difference:
    """The changes in structure from `a` to `b`, each a graph or a file that `load` reads.

    With `args` or `kwargs`, both graphs are also replayed on that call, for `first_divergence`.
    """
    before, after = _graph(a), _graph(b)
    if args is None and kwargs is None:
        return Difference(before, after)
    position = first_divergence(before, after, () if args is None else args, kwargs)
    return Difference(before, after, position)
