"""Which sides and numbers of passes the inputs of a verification have reached."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import _core, _torch, _undo
from .._capture.generators import Draws
from .._findings import Kind, RatedFinding

_SPARE_PASSES = 256  # made-up inputs may keep a loop from ever ending


class Coverage:
    def __init__(self, graph: _core.Graph) -> None:
        self._graph = graph
        self._nodes = _core.control_nodes(graph)
        self._outcomes: list[set[int]] = [set() for _ in self._nodes]
        self._most_passes = 0

    @_undo.guarded
    def visit(self, inputs: Sequence[Any], *, is_bounded: bool = True) -> bool:
        """Replays the graph. Returns whether that has reached something that was missed."""
        if not self._nodes:
            return False
        Draws().begin(["torch"])
        _torch.use_kernels_as_they_are()
        limit = 16 * self._most_passes + _SPARE_PASSES if is_bounded else 0
        passes, *found = _core.outcomes(self._graph, (tuple(inputs), limit))
        if not is_bounded:
            self._most_passes = max(self._most_passes, passes)
        is_new = False
        for known, outcomes in zip(self._outcomes, found, strict=True):
            is_new |= len(known) < 2 and not known.issuperset(outcomes)
            known.update(outcomes)
        return is_new

    def missed(self) -> list[RatedFinding]:
        """A node that was never reached is left to the one around it."""
        findings = []
        for (is_loop, condition, location), known in zip(self._nodes, self._outcomes, strict=True):
            if len(known) != 1:
                continue
            (only,) = known
            if is_loop:
                what = f"made this loop's number of passes other than {only}"
            else:
                what = f"reached the side of this branch where `{condition}` is {not only}"
            message = f"No input {what}; pass calls to try."
            findings.append(RatedFinding(Kind.UNVERIFIED, "path", message, location))
        return findings
