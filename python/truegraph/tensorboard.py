"""torch's SummaryWriter, with truegraph's `add_graph`. Needs the `tensorboard` package."""

from collections.abc import Callable, Mapping
from typing import Any

from torch.utils import tensorboard as _torch_tensorboard

from ._api.add_graph import add_graph as _add_graph
from ._api.add_graph import as_arguments as _as_arguments
from ._graph import Graph

__all__ = ["SummaryWriter"]


class SummaryWriter(_torch_tensorboard.SummaryWriter):
    """`torch.utils.tensorboard.SummaryWriter`, in all but `add_graph`."""

    def add_graph(  # type: ignore[override]
        self,
        model: Callable[..., Any],
        input_to_model: Any = None,
        verbose: bool = False,
        use_strict_trace: bool = True,
        *,
        kwargs: Mapping[str, Any] | None = None,
        dynamic: Mapping[str, Any] | None = None,
        control_flow: bool = False,
        profile: bool = False,
        backward: bool = False,
        values: bool = False,
        partial: bool = False,
    ) -> Graph:
        """Makes one call of `model` this run's graph, and returns the graph.

        A list or tuple in `input_to_model` holds the positional arguments; anything else is the
        only one. `verbose` prints the graph. `use_strict_trace` has no effect: any result is fine.
        The other arguments are those of `truegraph.add_graph`.
        """
        args = _as_arguments(input_to_model)
        graph = _add_graph(
            self,
            model,
            args,
            kwargs,
            dynamic=dynamic,
            control_flow=control_flow,
            profile=profile,
            backward=backward,
            values=values,
            partial=partial,
        )
        if verbose:
            print(graph)
        return graph
