"""`capture`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._call.arguments import Call, Dynamic
from .._capture import viewing
from .._capture.attempt import Options
from .._graph import Graph


def capture(
    model: Any,
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic: Dynamic | None = None,
    backward: bool = False,
    check: bool = True,
    control_flow: bool = False,
    profile: bool = False,
    values: bool = False,
    partial: bool = False,
) -> Graph:
    """The graph of `model(*args, **kwargs)`. The model and its arguments stay as they were.

    Args:
        model: A module, or any other callable.
        args: The positional arguments; a lone tensor may stand for them.
        kwargs: The keyword arguments.
        dynamic: The sizes that may differ later, as in `{"x": {0: "batch"}, "rows": "n"}`.
        backward: Also record the backward pass. `run` then returns the result, and a dict of
            gradients by the name of the parameter or input.
        check: Compare the result with that of one plain call.
        control_flow: Record branches and loops as such, where they would leave guards.
        profile: Also record each operator's time, and the size of its results.
        values: Also measure each result and gradient, and find where NaN or infinity arises.
        partial: If the model raises, return the graph so far, with the finding `raised`.
    """
    options = Options(
        check=check, backward=backward, profile=profile, values=values, control_flow=control_flow
    )
    return Graph(*viewing.captured(Call(model, args, kwargs, dynamic), options, partial=partial))
