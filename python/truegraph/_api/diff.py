"""`diff`."""

from __future__ import annotations

import os

from .. import _core
from .._errors import UsageError
from .._graph import Graph
from .load import load


class Difference:
    """What `diff` returns. It is false if the graphs are equal, and prints as the command does."""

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


def _graph(given: Graph | str | os.PathLike[str]) -> Graph:
    if isinstance(given, Graph):
        return given
    if isinstance(given, str | os.PathLike):
        return load(given)
    raise UsageError(
        f"`diff` compares graphs or their files, not a {type(given).__name__}. "
        "Use `truegraph.capture` on a model first."
    )


def diff(a: Graph | str | os.PathLike[str], b: Graph | str | os.PathLike[str]) -> Difference:
    """The changes in structure from `a` to `b`, each a graph or a file that `load` reads."""
    return Difference(_graph(a), _graph(b))
