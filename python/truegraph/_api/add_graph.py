"""`add_graph`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .. import _event_writers, _findings
from .._call.arguments import Call, Dynamic
from .._capture import viewing
from .._capture.attempt import Options
from .._findings import findings_of
from .._graph import Graph


def add_graph(
    logdir_or_writer: Any,
    model: Any,
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic: Dynamic | None = None,
    control_flow: bool = False,
    profile: bool = False,
    backward: bool = False,
    values: bool = False,
    partial: bool = False,
) -> Graph:
    """Makes the graph of `model(*args, **kwargs)` that of a TensorBoard run, and returns it.

    Args:
        logdir_or_writer: The run's directory, or a SummaryWriter of torch or tensorboardX.
        model, args, kwargs, dynamic, control_flow, profile, backward, values, partial: As for
            `capture`.
    """
    destination = _event_writers.resolve(logdir_or_writer)  # before the model's time is spent
    options = Options(
        check=False, backward=backward, profile=profile, values=values, control_flow=control_flow
    )
    graph = Graph(*viewing.captured(Call(model, args, kwargs, dynamic), options, partial=partial))
    graph.to_tensorboard(destination)
    _findings.warn(findings_of(graph._linted))
    return graph


def as_arguments(input_to_model: Any) -> tuple[Any, ...]:
    """The positional arguments that a SummaryWriter's `add_graph` means by this."""
    if input_to_model is None:
        return ()
    return tuple(input_to_model) if isinstance(input_to_model, list | tuple) else (input_to_model,)
