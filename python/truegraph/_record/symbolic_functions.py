"""An `autograd.Function` that has a `symbolic`. In an export, a call of it is one node.

That node holds both `forward`, which may be a placeholder or leave PyTorch, and the ONNX nodes that
`symbolic` makes. src/ops/families/spelled_out.c reads their description.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _kernels, _locations, _torch
from .._findings import Kind, Severity
from . import export_hooks
from .numbers import pinned
from .session import Session
from .wrapper import Wrapper, mapped, operands

aten = torch.ops.aten
_OPERATOR = _torch.UnregisteredOperator(
    "truegraph::symbolic(Tensor[] inputs, Any forward, str name, int opset, Any[] nodes, "
    "Tensor[] constants, int[] outputs, Any[] dtypes, Any[] shapes) -> Tensor[]",
    _kernels.call_forward,
)

ScriptValue = Any  # of a TorchScript graph


class _CannotWrite(Exception):
    """Why a function's nodes cannot stand for it."""


@dataclass(frozen=True)
class _Operand:
    """Stands in the call's arguments for one of the node's inputs."""

    index: int
    is_number: bool = False


@dataclass(eq=False)
class _Forward:
    """The node's kernel. It works on copies, so that the node writes to nothing."""

    apply: Callable[..., Any]
    arguments: Any  # `args` and `kwargs`, with operands
    result: Any = None  # of the first call, with operands for its tensors
    changed: dict[int, int] = field(default_factory=dict)  # the result that each such input became

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        def given(value: Any) -> Any:
            if not isinstance(value, _Operand):
                return value
            return copies[value.index].item() if value.is_number else copies[value.index]

        with _torch.counting_versions():
            copies = [tensor.clone() for tensor in inputs]
            args, kwargs = mapped(given, self.arguments)
            result = self.apply(*args, **kwargs)
        tensors = [value for value in operands(result) if isinstance(value, Tensor)]
        if self.result is None:
            self._describe(result, tensors, inputs, copies)
        return tensors

    def _describe(
        self, result: Any, tensors: list[Tensor], inputs: Sequence[Tensor], copies: list[Tensor]
    ) -> None:
        places = iter(range(len(tensors)))
        self.result = mapped(lambda v: _Operand(next(places)) if torch.is_tensor(v) else v, result)
        returned = {id(tensor): at for at, tensor in enumerate(tensors)}
        for at, (before, after) in enumerate(zip(inputs, copies, strict=True)):
            # A write may leave the example as it is, and one through a pointer is not counted.
            is_same = before.is_meta or torch.allclose(before, after, 0, 0, equal_nan=True)
            if is_same and not _torch.version(after):
                continue
            if id(after) not in returned:
                raise _CannotWrite("its `forward` changes an argument that it does not return")
            self.changed[at] = returned[id(after)]


class _Node(NamedTuple):
    """Values are numbered: the inputs, then each node's outputs."""

    domain: str
    version: int
    operator: str
    inputs: list[int | None]
    output_count: int
    attributes: list[tuple[str, Any]]
    tensor_attributes: list[tuple[str, int]]  # each with its place among the constants


class _Description:
    """What `symbolic` makes of a call."""

    def __init__(
        self,
        function: Any,
        arguments: Any,
        inputs: Sequence[Tensor],
        export: export_hooks.Export,
    ) -> None:
        self.nodes: list[_Node] = []
        self.constants: list[Tensor] = []
        self._versions = export.custom_opsets
        types = [(t.dtype, [n if type(n) is int else None for n in t.shape]) for t in inputs]

        def build(g: Any, values: list[ScriptValue]) -> list[ScriptValue]:
            args, kwargs = mapped(
                lambda v: values[v.index] if isinstance(v, _Operand) else v, arguments
            )
            return [v for v in operands(function.symbolic(g, *args, **kwargs)) if v is not None]

        try:
            with _torch.Aside():
                graph = _torch.symbolic_graph(build, types, export.opset)
        except Exception as error:
            first_line = str(error).partition("\n")[0]
            place = _locations.at(_locations.of_error(error))
            raise _CannotWrite(f"it raises {type(error).__name__}: {first_line}{place}") from error
        self._numbers: dict[int, int | None] = {}
        self._count = 0
        self._number(graph.inputs())
        for node in graph.nodes():
            self._add(node)
        self.outputs = [self._numbers[value.unique()] for value in graph.outputs()]
        declared = [value.type() for value in graph.outputs()]
        if None in self.outputs or not all(isinstance(t, torch.TensorType) for t in declared):
            raise _CannotWrite("it returns something that is no tensor")
        self.dtypes = [one.dtype() for one in declared]
        shapes = [one.varyingSizes() for one in declared]
        self.shapes = [] if None in shapes else shapes

    def _number(self, values: Any) -> None:
        for value in values:
            self._numbers[value.unique()] = self._count
            self._count += 1

    def _add(self, node: Any) -> None:
        domain, _, operator = node.kind().partition("::")
        if node.mustBeNone():  # an optional input that is left out
            self._numbers[node.output().unique()] = None
            return
        if domain in ("prim", "aten") or list(node.blocks()):
            raise _CannotWrite(f"it makes a `{node.kind()}`, which is no plain node of ONNX")
        inputs = [self._numbers[value.unique()] for value in node.inputs()]
        version = self._versions.get(domain, 1)
        described = _Node(domain, version, operator, inputs, node.outputsSize(), [], [])
        for name in node.attributeNames():
            kind = node.kindOf(name)
            if kind == "t":
                described.tensor_attributes.append((name, len(self.constants)))
                self.constants.append(node.t(name))
            elif kind in ("i", "is", "f", "fs", "s", "ss"):
                described.attributes.append((name, getattr(node, kind)(name)))
            else:
                raise _CannotWrite(f"the attribute `{name}` of its {operator} is of kind `{kind}`")
        self.nodes.append(described)
        self._number(node.outputs())


def note_passed_over(session: Session, function: Any) -> None:
    name = function.__name__
    message = f"The graph has what `{name}.forward` computes; `export_onnx` uses its `symbolic`."
    session.find(Kind.EXPORT_HOOK, name, message, Severity.NOTE)


def record(session: Session, export: export_hooks.Export, function: Any, arguments: Any) -> Any:
    """Stands in for `function.forward`. `arguments` are the `args` and `kwargs` of `apply`."""
    try:
        return _record(session, export, function, arguments)
    except _CannotWrite as reason:
        session.refuse(
            f"cannot write the nodes of `{function.__name__}.symbolic`: {reason}. To write what "
            "its `forward` computes instead, use `truegraph.capture(...).to_onnx(...)`. "
            "It is called"
        )


def _record(session: Session, export: export_hooks.Export, function: Any, arguments: Any) -> Any:
    inputs: list[Tensor] = []

    def as_operand(value: Any) -> Any:
        if not isinstance(value, Tensor):
            return pinned(value)
        inputs.append(value)
        return _Operand(len(inputs) - 1)

    def as_argument(value: Any) -> Any:
        if not isinstance(value, torch.SymInt):
            return mapped(as_operand, value)
        inputs.append(session.record(aten.scalar_tensor.default, value, dtype=torch.int64))
        return _Operand(len(inputs) - 1, is_number=True)

    args, kwargs = arguments
    arguments = [as_argument(a) for a in args], {k: as_argument(v) for k, v in kwargs.items()}
    if session.has_autograd and any(t.requires_grad for t in inputs):
        raise _CannotWrite("the model takes a gradient that may pass through it")
    made = _Description(function, arguments, inputs, export)
    forward = _Forward(function.apply, arguments)
    constants = [session.constant(tensor) for tensor in made.constants]
    results: list[Wrapper] = session.record(
        _OPERATOR,
        inputs,
        forward,
        function.__name__,
        export.opset,
        made.nodes,
        constants,
        made.outputs,
        made.dtypes,
        made.shapes,
    )
    if len(results) != len(made.outputs):
        raise _CannotWrite(f"it gives {len(made.outputs)} tensors, and `forward` {len(results)}")
    if any(not isinstance(value, _Operand | None) for value in operands(forward.result)):
        message = (
            f"`{function.__name__}.forward` returns something that is no tensor, and that its "
            "`symbolic` does not compute. The graph has the example's as a constant."
        )
        session.find(Kind.ESCAPED_VALUE, function.__name__, message)
    returned: list[Tensor] = list(results)
    for source, result in forward.changed.items():
        returned[result] = session.record(aten.copy_.default, inputs[source], results[result])
    return mapped(lambda v: returned[v.index] if isinstance(v, _Operand) else v, forward.result)
