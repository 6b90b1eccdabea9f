"""`export_onnx`: a capture, then the file, verified first if that is asked for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from .. import _core
from .._call.arguments import Call, Dynamic
from .._capture import runs
from .._capture.attempt import Options
from .._export import torch_arguments, verification
from .._export.file import Decompositions, FileOptions, Target, checked_target
from .._findings import findings_of, warn
from .._graph import Graph


def export_onnx(
    model: Any,
    args: Any = (),
    f: Target | None = None,
    *,
    kwargs: Mapping[str, Any] | None = None,
    dynamic: Dynamic | None = None,
    check: bool = True,
    verify: bool | Sequence[Any] = False,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    opset_version: int | None = None,
    external_data: bool | None = None,
    state_as_inputs: bool = False,
    guards: bool = True,
    decompositions: Decompositions | None = None,
    dynamic_axes: Mapping[str, Any] | None = None,
    dynamic_shapes: Any = None,
    **torch_options: Any,
) -> Graph:
    """Writes `model(*args, **kwargs)` as an ONNX file, whole or not at all, and returns its graph.

    Args:
        model: A module, any other callable, or an `ExportedProgram`.
        args: The positional arguments; a lone tensor may stand for them.
        f: A path, or a binary file.
        kwargs: The keyword arguments. Without them, a last dict in `args` whose keys are the
            model's parameters stands for them.
        dynamic: The sizes that may differ later, as in `{"x": {0: "batch"}, "rows": "n"}`.
        check: Compare the captured run with one plain call.
        verify: Compare ONNX Runtime with the model before writing: on the example and at other
            sizes, or on a list of calls. A call is its `args`, its `kwargs`, or the pair of both.
        input_names: Names for the first inputs, in place of their arguments' own.
        output_names: Names for the first outputs.
        opset_version: From 18 to 23; 20 by default.
        external_data: Whether the weights go into a second file. By default they do past 2 GiB.
        state_as_inputs: Make the buffers that the call changes inputs as well as outputs.
        guards: Have the file check the conditions under which it is the model.
        decompositions: For an operator, a function of the same arguments that computes it.
        dynamic_axes: As `torch.onnx.export` takes it.
        dynamic_shapes: As `torch.onnx.export` takes it.
        **torch_options: The other arguments of `torch.onnx.export`. Those that would change the
            file are refused.
    """
    program = model if isinstance(model, torch.export.ExportedProgram) else None
    if program is not None:
        model = program.module()
        if program.example_inputs and not isinstance(args, torch.Tensor) and not (args or kwargs):
            args, kwargs = program.example_inputs
    if kwargs is None:
        args, kwargs = torch_arguments.split_keywords(model, args)
    torch_arguments.check_torch_options(model, torch_options)
    target = checked_target(f)
    options = FileOptions(
        input_names,
        output_names,
        opset_version,
        external_data,
        state_as_inputs,
        guards,
        decompositions,
    )
    verification.check_request(verify)
    call = Call(model, args, kwargs)
    axes = torch_arguments.Axes(dynamic)
    if dynamic_axes or dynamic_shapes:
        axes.add_torch_forms(call, options, dynamic_axes, dynamic_shapes)
    elif program is not None and dynamic is None:
        axes.add_program(program, call)

    capture_options = Options(check=check)
    while True:
        call = call.with_dynamic(axes.dynamic)
        captured = runs.unchecked(call, capture_options)
        graph = Graph(captured.graph, captured.program)
        if not axes.drop_pinned_automatic(graph._functional):
            break
    notes = []
    if verify:
        if blocker := captured.comparison():
            _core.add_finding(graph._functional, blocker)
        subject = verification.Subject(graph._functional, captured.program, call, capture_options)
        notes = verification.verify(subject, options, target, verify)
    own = options.write(graph._functional, target, None if verify else captured.comparison)
    warn([*own, *notes, *findings_of(graph._functional)])
    return graph
