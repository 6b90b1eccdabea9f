"""Runs TorchScript by walking its graphs and calling each operator from Python.

PyTorch's own interpreter asks for concrete sizes and takes concrete ints, so under it no size
could stay dynamic.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from .. import _torch
from .._record.session import Session
from .._staging.stager import current
from . import builtins, control
from .arguments import bind, has_type
from .builtins import Size, with_tensors
from .graphs import Block, Step, read_block
from .operators import UnsupportedStep, function_of

Values = dict[int, Any]


def _constant_of(output: Any) -> Any:
    value = None if output.type().kind() == "FunctionType" else output.toIValue()
    if isinstance(value, Tensor):
        with _torch.Aside():
            if value.dim() == 0 and value.dtype == torch.int64:
                return Size(value.item(), value)
    return value


class Interpreter:
    """Runs scripted and traced calls.

    `within(module, call)` makes each call of a submodule.
    """

    def __init__(self, session: Session, within: Callable[[Any, Callable[[], Any]], Any]) -> None:
        self._session, self._within = session, within
        self._graphs: dict[Any, Block] = {}
        # A module's list or dict reaches Python as a copy. This has the copy, and what it held.
        self._containers: dict[tuple[Any, str], tuple[Any, Any]] = {}

    def call(self, script: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Call a scripted function, or a method of a scripted module."""
        if isinstance(script, torch.ScriptMethod):
            args = (script.owner, *args)
        try:
            result = self._run_graph(script.graph, bind(script.schema, args, kwargs))
        finally:
            self._store_containers()
        return with_tensors(result)

    def _store_containers(self) -> None:
        containers, self._containers = self._containers, {}
        for (owner, name), (container, before) in containers.items():
            if _identities(container) != _identities(before):
                _before_changing(name)
                owner.setattr(name, container)

    def _run_graph(self, graph: Any, args: list[Any]) -> Any:
        if graph not in self._graphs:
            self._graphs[graph] = read_block(graph)
        results = self._run_block(self._graphs[graph], args, {})
        return results[0] if len(results) == 1 else tuple(results)

    def _run_block(self, block: Block, args: list[Any], values: Values) -> list[Any]:
        values.update(zip(block.inputs, args, strict=True))
        for step in block.steps:
            step.call(self._run_step, step, values)
            for number in step.last_uses:
                del values[number]
        return [values[number] for number in block.outputs]

    def _run_step(self, step: Step, values: Values) -> None:
        inputs = [values[number] for number in step.inputs]
        try:
            if step.blocks:
                results = self._run_control(step, inputs, values)
            else:
                result = _HANDLERS.get(step.kind, Interpreter._compute)(self, step, inputs)
                is_one = len(step.outputs) == 1 and not step.kind.endswith("Unpack")
                results = [result] if is_one else result if step.outputs else []
        except UnsupportedStep as what:
            message = f"{what} in TorchScript cannot be captured. Capture the Python model."
            self._session.refuse(message)
        if len(results) != len(step.outputs):
            _raise(f"Expected {len(step.outputs)} elements in a list but found {len(results)}")
        values.update(zip(step.outputs, results, strict=True))

    def _run_control(self, step: Step, inputs: list[Any], values: Values) -> list[Any]:
        if step.kind not in ("prim::If", "prim::Loop"):
            raise UnsupportedStep(step.kind)
        if step.kind == "prim::If" and (type(inputs[0]) is bool or not current.stager):
            return self._run_block(step.blocks[0 if inputs[0] else 1], [], values)
        if stager := current.stager:
            run = self._for_staging(values)
            if step.kind == "prim::If":
                return list(control.branch(step, inputs[0], run))
            return list(control.loop(stager, step, inputs, run))
        limit, goes_on, *carried = inputs
        turn = 0
        while goes_on and turn < limit:
            goes_on, *carried = self._run_block(step.blocks[0], [turn, *carried], values)
            turn += 1
        return carried

    def _for_staging(self, values: Values) -> control.RunBlock:
        """Staging finds `values` through the function. It cannot see a module's attributes."""

        def run(block: Block, args: list[Any]) -> list[Any]:
            before = {key: _identities(held) for key, (held, _) in self._containers.items()}
            results = self._run_block(block, args, dict(values))
            for key, (held, first) in self._containers.items():
                if _identities(held) != before.get(key, _identities(first)):
                    _before_changing(key[1])
            return results

        return run

    def _compute(self, step: Step, inputs: list[Any]) -> Any:
        if current.stager:
            result = control.computed(current.stager, step, inputs)
            if result is not NotImplemented:
                return result
        if any(isinstance(value, Size) for value in inputs):
            result = builtins.on_sizes(step.kind, inputs)
            if result is not NotImplemented:
                return result
        if step.prepared is None:
            step.prepared = function_of(step, self._session)
        return step.prepared(*inputs)

    def _constant(self, step: Step, inputs: list[Any]) -> Any:
        if step.prepared is None:
            step.prepared = [_constant_of(step.node.output())]
        (value,) = step.prepared
        return value.copy() if isinstance(value, (list, dict)) else value

    def _get_attribute(self, step: Step, inputs: list[Any]) -> Any:
        (owner,), name = inputs, step.node.s("name")
        if not isinstance(owner, torch.ScriptObject):
            return getattr(owner, name)
        if (owner, name) in self._containers:
            return self._containers[owner, name][0]
        value = owner.getattr(name)  # type: ignore[attr-defined]
        if isinstance(value, (list, dict)):
            self._containers[owner, name] = value, value.copy()
        return value

    def _set_attribute(self, step: Step, inputs: list[Any]) -> None:
        (owner, value), name = inputs, step.node.s("name")
        if not isinstance(owner, torch.ScriptObject):
            setattr(owner, name, value)
        elif isinstance(value, (list, dict)):
            self._containers[owner, name] = value, None
        else:
            _before_changing(name)
            self._containers.pop((owner, name), None)
            owner.setattr(name, with_tensors(value))

    def _call_inlined(self, step: Step, inputs: list[Any]) -> Any:
        if step.prepared is None:
            step.prepared = _torch.inlined_call(step.node)
        if step.prepared is None:
            raise UnsupportedStep(f"a call on {step.node.inputsAt(0).type().annotation_str}")
        return self._run_graph(step.prepared, inputs)

    def _call_function(self, step: Step, inputs: list[Any]) -> Any:
        # In a script this always says yes, and the fused operator it leads to shows nothing.
        if step.node.inputsAt(0).type().annotation_str.endswith(".get_fastpath_enabled"):
            return torch.backends.mha.get_fastpath_enabled()
        return self._call_inlined(step, inputs[1:])

    def _call_method(self, step: Step, inputs: list[Any]) -> Any:
        owner = inputs[0]
        if not _torch.is_script_module(owner):
            return self._call_inlined(step, inputs)
        graph = _torch.script_method(owner, step.node.s("name")).graph
        return self._within(owner, partial(self._run_graph, graph, inputs))

    def _enter_or_exit(self, step: Step, inputs: list[Any]) -> Any:
        if step.node.inputsAt(0).type().annotation_str.endswith(".autocast"):
            raise UnsupportedStep("autocast")
        return self._call_inlined(step, inputs)

    def _call_python(self, step: Step, inputs: list[Any]) -> Any:
        computed, constants = iter(with_tensors(inputs)), iter(step.node.scalar_args())
        args = [next(computed if source == "d" else constants) for source in step.node.cconv()]
        return step.node.pyobj()(*args)

    def _fork(self, step: Step, inputs: list[Any]) -> Any:
        return self._run_graph(step.node.g("Subgraph"), inputs)


def _before_changing(attribute: str) -> None:
    if (stager := current.stager) and stager.snapshots:
        stager.abandon(stager.snapshots[-1].site, f"it changes a script's attribute `{attribute}`")


def _identities(container: Any) -> list[Any] | None:
    if isinstance(container, dict):
        return [(key, id(value)) for key, value in container.items()]
    return None if container is None else [id(item) for item in container]


def _raise(message: str, kind: str | None = None) -> None:
    raise torch.jit.Error(f"{kind or 'RuntimeError'}: {message}")


def _is_instance(step: Step, value: Any) -> bool:
    return any(map(partial(has_type, with_tensors(value)), step.node.tys("types")))


_HANDLERS: dict[str, Callable[[Interpreter, Step, list[Any]], Any]] = {
    "prim::Constant": Interpreter._constant,
    "prim::GetAttr": Interpreter._get_attribute,
    "prim::SetAttr": Interpreter._set_attribute,
    "prim::CallFunction": Interpreter._call_function,
    "prim::CallMethod": Interpreter._call_method,
    "prim::Enter": Interpreter._enter_or_exit,
    "prim::Exit": Interpreter._enter_or_exit,
    "prim::PythonOp": Interpreter._call_python,
    "prim::fork": Interpreter._fork,
    "prim::ListUnpack": lambda _, step, inputs: inputs[0],
    "prim::TupleUnpack": lambda _, step, inputs: inputs[0],
    "prim::TupleSlice": lambda _, step, inputs: inputs[0][step.node.i("beg") : step.node.i("end")],
    "prim::RaiseException": lambda _, step, inputs: _raise(*inputs),
    "prim::isinstance": lambda _, step, inputs: _is_instance(step, inputs[0]),
    "prim::ModuleContainerIndex": lambda _, step, inputs: inputs[0].getattr(str(inputs[1])),
    "prim::CreateObject": lambda _, step, inputs: SimpleNamespace(
        __script_type__=str(step.node.output().type())
    ),
}
