"""`diff`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from .. import _core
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
        self._text = _core.diff(before._core, after._core).rstrip("\n")

    def __bool__(self) -> bool:
        return bool(self._text)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return self._text or "<truegraph: no difference>"

    def _diverge_at(self, node: Node | None) -> None:
        self.first_divergence = node
        if node is not None:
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
