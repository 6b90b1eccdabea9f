"""`diff`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from .. import _core
from .._drawing import Drawing, checked_depth
from .._errors import UsageError
from .._findings import printable
from .._graph import Graph, Node
from .divergence import first_divergence
from .load import load


class Difference:
    """What `diff` returns. It is false if the graphs are equal, and prints as the command does."""

    first_divergence: Node | None = None  # the first node of `b` whose results differ

    def __init__(self, before: Graph, after: Graph) -> None:
        self._before = before
        self._after = after
        self._divergence: int | None = None
        self._text = _core.diff(before._core, after._core).rstrip("\n")

    def draw(
        self,
        path: str | os.PathLike[str] | None = None,
        depth: int | None = None,
        *,
        focus: str | None = None,
        source: bool | None = None,
    ) -> Drawing | None:
        """As `Graph.draw`: the second graph with its changes marked, and what was removed."""
        return self._drawing(checked_depth(depth), focus, source).delivered(path)

    def _drawing(self, depth: int, focus: str | None, source: bool | None) -> Drawing:
        if source is None:
            source = self._before._program is not None and self._after._program is not None
        if self._divergence is not None:
            before, after = self._before._functional, self._after._functional
            return Drawing(after, depth, focus, source, before, self._divergence)
        return Drawing(self._after._core, depth, focus, source, self._before._core)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        pictures = self._drawing(0, None, None)._repr_mimebundle_() if self else {}
        return {"text/plain": repr(self), **pictures}

    def __bool__(self) -> bool:
        return bool(self._text)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return self._text or "<truegraph: no difference>"

    def _diverge_at(self, position: int | None) -> None:
        self._divergence = position
        if position is not None:
            node = self.first_divergence = Graph(self._after._functional).nodes[position]
            place = f" in {node.module}" if node.module else ""
            line = f"first divergence: {node.op}{place}" + (
                f" ({node.location})" if node.location else ""
            )
            self._text = f"{self._text}\n{printable(line)}".lstrip("\n")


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
    difference = Difference(before, after)
    if args is not None or kwargs is not None:
        difference._diverge_at(
            first_divergence(before, after, () if args is None else args, kwargs)
        )
    return difference
