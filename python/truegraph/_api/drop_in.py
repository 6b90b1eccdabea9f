"""`drop_in`: for libraries that call PyTorch's exporter or `add_graph` themselves."""

from __future__ import annotations

import contextlib
import importlib.util
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .._export.program import OnnxProgram
from .._graph import Graph
from .add_graph import add_graph, as_arguments
from .export_onnx import export_onnx

_WRITER_MODULES = {"tensorboard": "torch.utils.tensorboard", "tensorboardX": "tensorboardX"}


def _export(model: Any, args: Any = (), f: Any = None, **options: Any) -> OnnxProgram | None:
    """Returns what PyTorch would, so that a caller's `save` writes ONNX."""
    if f is not None and options.get("dynamo") is False:
        export_onnx(model, args, f, **options)
        return None
    program = export_onnx(model, args, None, **options)
    if f is not None:
        program.save(f)
    return program


def _add_graph(
    writer: Any,
    model: Any,
    input_to_model: Any = None,
    verbose: bool = False,
    use_strict_trace: bool = True,
) -> Graph:
    graph = add_graph(writer, model, as_arguments(input_to_model))
    if verbose:
        print(graph)
    return graph


@contextlib.contextmanager
def drop_in() -> Iterator[None]:
    """In the block, `torch.onnx.export` and each SummaryWriter's `add_graph` are truegraph's.

    That holds for all threads, but not for a name that was bound before, as by `from torch.onnx
    import export`.
    """
    from unittest import mock

    places: list[tuple[object, str, Callable[..., object]]] = [(torch.onnx, "export", _export)]
    for package, module in _WRITER_MODULES.items():
        if importlib.util.find_spec(package):
            writer = importlib.import_module(module).SummaryWriter
            places.append((writer, "add_graph", _add_graph))
    with contextlib.ExitStack() as stack:
        for owner, name, stand_in in places:
            stack.enter_context(mock.patch.object(owner, name, stand_in))
        yield
