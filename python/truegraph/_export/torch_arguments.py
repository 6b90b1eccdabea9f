"""The arguments of `torch.onnx.export`, in truegraph's terms."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from .. import _core
from .._call.arguments import Call, Dynamic, unwrapped
from .._errors import UnsupportedError, UsageError
from .._findings import Kind, RatedFinding, findings_of
from .file import FileOptions
from .names import placed

# They tune PyTorch's exporters, or ask for their reports.
_MEANINGLESS = frozenset(
    {
        "artifacts_dir",
        "autograd_inlining",
        "do_constant_folding",
        "dump_exported_program",
        "fallback",
        "optimize",
        "profile",
        "report",
        "verbose",
    }
)

# Whether the value that changes nothing is true, and what to do instead of another.
_FIXED = {
    "export_params": (True, "The file always has the weights."),
    "export_modules_as_functions": (False, "Each node has its module in its name and metadata."),
    "custom_translation_table": (False, "Use `decompositions`, with functions in PyTorch."),
}


def check_torch_options(model: Any, options: Mapping[str, Any], sets_mode: bool) -> None:
    for name, value in options.items():
        advice = None
        if name in _FIXED:
            advice = _FIXED[name][1] if bool(value) != _FIXED[name][0] else None
        elif name == "operator_export_type":
            advice = None if getattr(value, "name", "") == "ONNX" else "All operators are ONNX's."
        elif name == "training":
            advice = None if sets_mode else _training_advice(model, value)
        elif name not in _MEANINGLESS:
            raise UsageError(f"export_onnx has no argument `{name}`")
        if advice:
            raise UnsupportedError(f"`{name}={value!r}` is not supported. {advice}")


def checked_versions(custom_opsets: Any) -> Mapping[str, int]:
    versions = custom_opsets or {}
    if not isinstance(versions, Mapping) or not all(type(v) is int for v in versions.values()):
        raise UsageError(f"`custom_opsets` must map domains to versions, not {custom_opsets!r}")
    return versions


def wants_training(mode: object) -> bool | None:
    """For the argument `training`. None keeps the model's own mode."""
    name = getattr(mode, "name", "TRAINING" if mode else "EVAL")
    return None if name == "PRESERVE" else name == "TRAINING"


def _training_advice(model: Any, mode: Any) -> str | None:
    wanted = wants_training(mode)
    modules = model.modules() if isinstance(model, torch.nn.Module) else ()
    if wanted is None or all(module.training == wanted for module in modules):
        return None
    return f"The model is exported as it is; call `model.{'train' if wanted else 'eval'}()` first."


def split_keywords(model: Any, args: Any) -> tuple[Any, Mapping[str, Any] | None]:
    """PyTorch takes any last dict for keyword arguments; here, only one that the model would."""
    if not (isinstance(args, tuple) and args and isinstance(args[-1], Mapping)):
        return args, None
    model = unwrapped(model)
    try:
        signature = inspect.signature(getattr(model, "forward", model))
        signature.bind(*args[:-1], **args[-1])
    except (TypeError, ValueError):
        return args, None
    try:
        signature.bind(*args)
    except TypeError:
        return args[:-1], args[-1]
    return (args[:-1], args[-1]) if args[-1].keys() & signature.parameters.keys() else (args, None)


class Axes:
    """Gathers the three ways of naming dynamic sizes into one `dynamic`."""

    def __init__(self, dynamic: Dynamic | None) -> None:
        self.dynamic: Any = dynamic
        self.findings: list[RatedFinding] = []
        self._automatic: set[str] = set()  # given as `Dim.AUTO`, so they may turn out fixed

    def add_torch_forms(self, call: Call, options: FileOptions, axes: Any, shapes: Any) -> None:
        if sum(map(bool, (self.dynamic, axes, shapes))) > 1:
            raise UsageError("give only one of `dynamic`, `dynamic_axes` and `dynamic_shapes`")
        self.dynamic = {}
        if axes:
            self._add_axes(call, options, axes)
            return
        if hasattr(shapes, "dynamic_shapes"):  # a ShapesCollection, or AdditionalInputs
            shapes = shapes.dynamic_shapes(call.model, call.args, call.kwargs)
        self._add_shapes(call, shapes)

    def add_program(self, program: torch.export.ExportedProgram, call: Call) -> None:
        """The axes that were dynamic for `torch.export`, each named after its first place."""
        given = set(program.graph_signature.user_inputs)
        values = [node.meta.get("val") for node in program.graph.nodes if node.name in given]
        tensors = [value for value in values if isinstance(value, Tensor)]
        names: dict[str, str] = {}
        self.dynamic = {
            one.name: {
                axis: names.setdefault(str(size), f"{one.name}_axis{axis}")
                for axis, size in enumerate(tensor.shape)
                if not str(size).isdigit()
            }
            for one, tensor in zip(call.inputs, tensors, strict=False)
        }

    def _add_axes(self, call: Call, options: FileOptions, given: Any) -> None:
        if not isinstance(given, Mapping):
            raise UsageError('`dynamic_axes` must be a mapping such as {"x": {0: "batch"}}')
        own = [one.name for one in call.inputs]
        inputs = dict(zip(own, own, strict=True))
        renamed = zip(placed(options.input_names or (), own), own, strict=False)
        inputs |= {new: old for new, old in renamed if new is not None}
        for name, axes in given.items():
            if name in inputs:
                if isinstance(axes, list | tuple):
                    axes = {axis: f"{name}_axis{axis}" for axis in axes}
                self.dynamic[inputs[name]] = axes
            elif name not in (options.output_names or ()):  # their sizes follow from the inputs'
                message = (
                    f"`dynamic_axes` names {name!r}, which is neither among `output_names` nor "
                    f"an input: {', '.join(inputs) or 'there are none'}. It is ignored."
                )
                self.findings.append(RatedFinding(Kind.UNKNOWN_NAME, str(name), message, None))

    def _add_shapes(self, call: Call, given: Any) -> None:
        if not isinstance(given, Mapping):
            self._add_parts("", call, call.arguments, given)
            return
        for name, shape in given.items():
            rest = {k: v for k, v in call.arguments.items() if k.startswith(f"{name}.")}
            if name in call.arguments:
                self._add(name, call, call.arguments[name], shape)
            elif rest:  # `*args`
                self._add_parts("", call, rest, shape)
            elif isinstance(shape, Mapping) and shape and shape.keys() <= call.arguments.keys():
                self._add_shapes(call, shape)  # `**kwargs`
            elif shape is not None:
                raise UsageError(
                    f"`dynamic_shapes` names {name!r}, but the call's arguments are: "
                    f"{', '.join(call.arguments)}"
                )

    def _add_parts(self, prefix: str, call: Call, parts: Mapping[Any, Any], shapes: Any) -> None:
        if isinstance(shapes, list | tuple) and len(shapes) == len(parts):
            shapes = dict(zip(parts, shapes, strict=True))
        if not isinstance(shapes, Mapping) or not shapes.keys() <= parts.keys():
            raise UsageError(
                f"`dynamic_shapes` must have an entry for each part of "
                f"{f'`{prefix[:-1]}`' if prefix else 'the call'}: {list(parts)}"
            )
        for key, shape in shapes.items():
            self._add(f"{prefix}{key}", call, parts[key], shape)

    def _add(self, name: str, call: Call, value: Any, shape: Any) -> None:
        if shape is None:
            return
        if isinstance(value, Tensor):
            if not isinstance(shape, Mapping | list | tuple):
                raise UsageError(f"`dynamic_shapes` must give the axes of `{name}`, not {shape!r}")
            dims = shape.items() if isinstance(shape, Mapping) else enumerate(shape)
            named = {axis: self._symbol(dim, f"{name}_axis{axis}") for axis, dim in dims}
            self.dynamic[name] = {axis: symbol for axis, symbol in named.items() if symbol}
        elif type(value) is int:
            if symbol := self._symbol(shape, name):
                self.dynamic[name] = symbol
        elif isinstance(value, list | tuple | dict):
            parts = value if isinstance(value, dict) else dict(enumerate(value))
            self._add_parts(f"{name}.", call, parts, shape)
        else:  # PyTorch wants the tensors of any other object in a list, however nested
            tensors = {i.name: i.value for i in call.inputs if i.name.startswith(f"{name}.")}
            self._add_parts("", call, tensors, list(_tensor_shapes(shape)))

    def _symbol(self, dim: Any, fallback: str) -> str | None:
        if dim is None or isinstance(dim, int):
            return None
        name = dim if isinstance(dim, str) else getattr(dim, "__name__", None)
        hint = getattr(getattr(dim, "type", dim), "name", None)
        if name is None and hint not in ("AUTO", "DYNAMIC", "STATIC"):
            raise UsageError(f"`dynamic_shapes` takes a Dim, a name or None, not {dim!r}")
        if hint == "AUTO":
            self._automatic.add(fallback)
        return None if hint == "STATIC" else name or fallback

    def drop_pinned_automatic(self, functional: _core.Graph) -> bool:
        """Makes static each `Dim.AUTO` that the graph leaves one value. Whether there was any."""
        if not self._automatic:
            return False
        findings = findings_of(functional)
        pinned = self._automatic & {f.subject for f in findings if f.kind == Kind.PINNED_SIZE}
        self._automatic -= pinned
        for name, axes in list(self.dynamic.items()):
            if isinstance(axes, Mapping):
                self.dynamic[name] = {a: s for a, s in axes.items() if s not in pinned}
            elif axes in pinned:
                del self.dynamic[name]
        return bool(pinned)


def _tensor_shapes(shapes: Any) -> Iterator[Any]:
    is_nested = isinstance(shapes, list | tuple) and all(
        isinstance(shape, Mapping | list | tuple | None) for shape in shapes
    )
    if is_nested:
        for shape in shapes:
            yield from _tensor_shapes(shape)
    else:
        yield shapes
