"""Pictures and pages, for a file or for a notebook."""

from __future__ import annotations

import abc
import html
import os
from dataclasses import dataclass

from . import _core, _locations
from ._errors import UnsupportedError, UsageError

_FRAME_STYLE = "width: 100%; height: 640px; border: 1px solid #8884; border-radius: 8px"


def checked_depth(depth: int | None) -> int:
    """As the core takes it, where 0 leaves the choice to it."""
    if depth is None:
        return 0
    if isinstance(depth, bool) or not isinstance(depth, int) or depth < 1:
        raise UsageError(f"`depth` must be a whole number from 1 up, or None, not {depth!r}")
    return min(depth, 2**31 - 1)


@dataclass(frozen=True, repr=False)
class Drawing:
    """What `draw` returns without a path. A notebook shows it."""

    graph: _core.Graph
    depth: int = 0
    focus: str | None = None
    has_source: bool = False
    earlier: _core.Graph | None = None  # a graph whose differences from this one are marked
    divergence: int = -1  # the position of a node to mark as well

    def __post_init__(self) -> None:
        if not isinstance(self.focus, str | None):
            raise UsageError(
                f'`focus` is the path of a module, such as "layers.3", not {self.focus!r}'
            )

    def _render(self, format_: str | None, path: bytes | None = None) -> bytes:
        read_source = _locations.source_of if self.has_source else None
        focus = self.focus or None
        return _core.draw(
            self.graph, self.earlier, self.divergence, format_, path, self.depth, focus, read_source
        )

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        """The page, and with Graphviz a still picture for viewers that run no scripts."""
        page = html.escape(self._render("html").decode())
        frame = f'<iframe sandbox="allow-scripts" style="{_FRAME_STYLE}" srcdoc="{page}"></iframe>'
        try:
            return {"text/html": frame, "image/svg+xml": self._render("svg").decode()}
        except UnsupportedError:
            return {"text/html": frame}

    def __repr__(self) -> str:
        return '<a drawing, which a notebook shows; elsewhere give `draw` a path, as "model.html">'


class Drawable(abc.ABC):
    """A graph, or the difference between two."""

    @abc.abstractmethod
    def _drawing(self, depth: int, focus: str | None, source: bool | None) -> Drawing: ...

    def draw(
        self,
        path: str | os.PathLike[str] | None = None,
        depth: int | None = None,
        *,
        focus: str | None = None,
        source: bool | None = None,
    ) -> Drawing | None:
        """Writes a page (`.html`) or a picture: `.dot`, or with Graphviz `.svg`, `.png` or `.pdf`.

        Args:
            path: Without one, the page is returned for a notebook to show.
            depth: How many levels of modules to show. By default, as many as keep it readable.
            focus: The path of a module to show alone, such as "layers.3.attn".
            source: Whether the page has the source lines. By default it has, unless the graph
                was loaded from a file.
        """
        drawing = self._drawing(checked_depth(depth), focus, source)
        if path is None:
            drawing._render("dot")  # so that a wrong `focus` raises here, and not in a notebook
            return drawing
        drawing._render(None, os.fsencode(path))
        return None

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        pictures = self._drawing(0, None, None)._repr_mimebundle_() if self else {}
        return {"text/plain": repr(self), **pictures}
