"""Replays two graphs on one call, for `diff`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch

from .. import _core, _torch
from .._call.arguments import as_call
from .._capture.generators import Generators
from .._errors import UsageError
from .._graph import Graph


def _differ(reference: object, other: object) -> bool:
    """By more than rounding."""
    try:
        torch.testing.assert_close(
            other, reference, equal_nan=True, check_dtype=False, check_device=False
        )
    except (AssertionError, TypeError):  # the second, for a tensor and a number
        return True
    return False


def _inputs(graph: Graph, args: object, kwargs: Mapping[str, Any] | None) -> tuple[object, ...]:
    if graph._program is None:
        raise UsageError(
            "with `args` or `kwargs`, `diff` runs both graphs, and only a captured graph can run. "
            "Use `truegraph.capture` on the model."
        )
    graph._program.check_runnable()
    return tuple(graph._program.match(*as_call(args, kwargs)).inputs)


def first_divergence(
    before: Graph, after: Graph, args: object, kwargs: Mapping[str, Any] | None
) -> int | None:
    """The position of a node in the functional form of `after`.

    Both graphs draw the same random numbers, and neither changes anything.
    """
    first, second = (_inputs(graph, args, kwargs) for graph in (before, after))
    has_autograd = any(graph._program and graph._program.has_autograd for graph in (before, after))
    generators = Generators()
    try:
        with (
            _torch.without_autocast(),
            _torch.below_autograd(),
            torch.set_grad_enabled(has_autograd),
        ):
            position = _core.first_divergence(
                before._functional, first, after._functional, second, generators.restore, _differ
            )
    finally:
        generators.restore()
    return position
