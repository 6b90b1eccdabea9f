"""`export_onnx`: a capture, then the file, verified first if that is asked for."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from .. import _core, _torch, _undo
from .._call.arguments import Call, Dynamic
from .._capture import runs, staged_runs
from .._capture.attempt import Options
from .._errors import Error, UnsupportedError
from .._export import free_signs, older_exporter, torch_arguments, verification
from .._export.file import Decompositions, Destination, FileOptions, Guards, Target, checked_target
from .._export.program import OnnxProgram
from .._findings import Kind, RatedFinding, findings_of, warn
from .._graph import Graph
from .._record import export_hooks


@_undo.guarded
def export_onnx(
    model: Any,
    args: Any = (),
    f: Target | None = None,
    *,
    kwargs: Mapping[str, Any] | None = None,
    dynamic: Dynamic | None = None,
    control_flow: bool | None = None,
    check: bool = True,
    verify: bool | Sequence[Any] = False,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    opset_version: int | None = None,
    external_data: bool | None = None,
    state_as_inputs: bool = False,
    guards: Guards = True,
    decompositions: Decompositions | None = None,
    dynamic_axes: Mapping[str, Any] | None = None,
    dynamic_shapes: Any = None,
    dynamo: bool = True,
    keep_initializers_as_inputs: bool | None = False,
    custom_opsets: Mapping[str, int] | None = None,
    **torch_options: Any,
) -> Any:
    """Writes `model(*args, **kwargs)` as an ONNX file, whole or not at all, and returns its graph.

    Args:
        model: A module, any other callable, or an `ExportedProgram`.
        args: The positional arguments; a lone tensor may stand for them.
        f: A path, or a binary file. With None, nothing is written, and the result is no graph: it
            can be called and has `save` and `model_proto`, as PyTorch's `ONNXProgram` has.
        kwargs: The keyword arguments. Without them, a last dict in `args` whose keys are the
            model's parameters stands for them.
        dynamic: The sizes that may differ later, as in `{"x": {0: "batch"}, "rows": "n"}`.
        control_flow: Write branches and loops as `If` and `Loop`, where they would leave guards.
            By default it is on, unless `guards` is False.
        check: Compare the captured run with one plain call.
        verify: Compare ONNX Runtime with the model before writing: on the example and at other
            sizes, or on a list of calls. A call is its `args`, its `kwargs`, or the pair of both.
        input_names: Names for the first inputs, in place of their arguments' own. A name that is
            an input's own stays with that input.
        output_names: The same for the outputs.
        opset_version: From 13 to 28; 20 by default, or 21 if quantized weights need it.
        external_data: Whether the weights go into a second file. By default they do past 2 GiB.
        state_as_inputs: Make the buffers that the call changes inputs as well as outputs.
        guards: Have the file check the conditions under which it is the model. With
            "output", it does not fail, and has a last output that says whether they all held.
        decompositions: For an operator, a function of the same arguments that computes it.
        dynamic_axes: As `torch.onnx.export` takes it.
        dynamic_shapes: As `torch.onnx.export` takes it.
        dynamo: False takes the call as PyTorch's older exporter does: in inference mode unless
            `training` says otherwise, and with named Python numbers as inputs.
        keep_initializers_as_inputs: Make the weights inputs whose defaults are in the file.
        custom_opsets: The versions of the domains that a `symbolic` uses; 1 by default.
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
    is_traced = not dynamo and program is None
    torch_arguments.check_torch_options(model, torch_options, sets_mode=is_traced)
    target = None if f is None else checked_target(f)
    options = FileOptions(
        input_names,
        output_names,
        opset_version,
        external_data,
        state_as_inputs,
        guards,
        decompositions,
        bool(keep_initializers_as_inputs),
    )
    verification.check_request(verify)
    versions = torch_arguments.checked_versions(custom_opsets)
    call = Call(model, args, kwargs)
    if is_traced:
        call = older_exporter.as_traced(call, options.input_names or (), state_as_inputs)
        older_exporter.set_mode(call.model, torch_options.get("training"))
    axes = torch_arguments.Axes(dynamic)
    if dynamic_axes or dynamic_shapes:
        axes.add_torch_forms(call, options, dynamic_axes, dynamic_shapes)
    elif program is not None and dynamic is None:
        axes.add_program(program, call)

    hooks = export_hooks.Export(opset_version or _core.DEFAULT_OPSET, versions)
    _undo.later(export_hooks.current.set, export_hooks.current.get())
    export_hooks.current.set(hooks)
    is_staging = bool(guards) if control_flow is None else control_flow
    capture_options = Options(check=check, control_flow=is_staging)
    exporter = _Exporter(call, axes, options, target, verify)
    graph, options, findings = exporter.run(capture_options, hooks)
    warn([*axes.findings, *findings, *findings_of(graph._functional)])
    assert graph._program is not None
    return OnnxProgram(graph._functional, graph._program, options) if f is None else graph


class _Exported(NamedTuple):
    graph: Graph
    options: FileOptions  # with which it could be written
    findings: list[RatedFinding]  # of the file's own

    def with_finding(self, finding: RatedFinding) -> _Exported:
        return self._replace(findings=[finding, *self.findings])


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())


@dataclasses.dataclass(eq=False)
class _Exporter:
    """Captures and writes. Where that fails, it tries again with less of the model's code."""

    call: Call
    axes: torch_arguments.Axes
    options: FileOptions
    target: Destination | None
    verify: bool | Sequence[Any]
    is_writing: bool = False
    last_capture: runs.Capture | None = None

    def run(self, capture_options: Options, hooks: export_hooks.Export) -> _Exported:
        """A path that the model keeps for export may suit only PyTorch's own exporters."""
        try:
            return self._export_or_flatten(capture_options)
        except Exception as error:
            # Nothing is written before the last of truegraph's own errors can come.
            if not hooks.was_asked or (self.is_writing and not isinstance(error, Error)):
                raise
            hooks.is_announced = False
            try:
                exported = self._export_or_flatten(capture_options)
            except Exception:
                raise error from error.__cause__
            message = (
                "The file has the path that the model takes when `is_in_onnx_export()` is false. "
                f"The other fails: {type(error).__name__}: {_one_line(error)}"
            )
            return exported.with_finding(RatedFinding(Kind.EXPORT_HOOK, "", message, None))

    def _export_or_flatten(self, capture_options: Options) -> _Exported:
        """A path that the example does not take may hold what no file can."""
        try:
            return self._export(capture_options)
        except UnsupportedError as error:
            last = self.last_capture
            if last and last.is_staged:
                with contextlib.suppress(UnsupportedError):
                    flat = self._export(dataclasses.replace(capture_options, control_flow=False))
                    reason = f"with them staged, {_one_line(error).rstrip('.')}"
                    return flat.with_finding(staged_runs.given_up(self.call, reason))
            causes = [f for f in findings_of(last.graph) if f.kind == Kind.UNSTAGED] if last else []
            error.args = ("\n".join([str(error), *(str(one.unrated()) for one in causes)]),)
            raise

    def _export(self, capture_options: Options) -> _Exported:
        while True:
            call = self.call.with_dynamic(self.axes.dynamic)
            captured = self.last_capture = _capture(call, capture_options)
            captured.program.check_runnable()
            graph = Graph(captured.graph, captured.program)
            if not self.axes.drop_pinned_automatic(graph._functional):
                break
        subject = verification.Subject(graph._functional, captured.program, call, capture_options)
        try:
            return _Exported(graph, self.options, self._write(subject, captured, self.options))
        except UnsupportedError as error:
            if not (findings := free_signs.findings(subject.functional, error)):
                raise
            if not free_signs.are_ignored(subject.functional, [one.value for one in call.inputs]):
                free_signs.explain(error, has_example=True)
                raise
        options = free_signs.allowed(self.options)
        return _Exported(graph, options, findings + self._write(subject, captured, options))

    def _write(
        self, subject: verification.Subject, captured: runs.Capture, options: FileOptions
    ) -> list[RatedFinding]:
        notes = []
        if self.verify:
            if blocker := captured.comparison():
                _core.add_finding(subject.functional, blocker)
            notes = verification.verify(subject, options, self.target, self.verify)
        self.is_writing = True
        comparison = None if self.verify else captured.comparison
        return options.write(subject.functional, self.target, comparison) + notes


def _capture(call: Call, options: Options) -> runs.Capture:
    """`torch.onnx` takes long to import, so its flag is set only once something has done so.

    If the model itself imports it, the flag was missed, and the model is captured again.
    """
    if not _torch.export_flag():
        try:
            captured = runs.unchecked(call, options)
            if not _torch.export_flag():
                return captured
        except Exception:
            if not _torch.export_flag():
                raise
    return runs.unchecked(call, options)
