"""Tensors that a graph cannot hold: sparse and nested ones, and subclasses with their own dispatch.

The model has the real one, and the graph a dense stand-in without elements. An operator on them is
a node that can be drawn but not run, unless `sparse` can say it with dense operators.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from .. import _torch
from .._errors import UnsupportedError
from .._findings import Kind, Severity
from . import sparse
from .signatures import base_name, by_name
from .wrapper import Wrapper, has_symbols, mapped, operands, real

if TYPE_CHECKING:
    from .session import Session

aten = torch.ops.aten


class OpaqueTensorError(UnsupportedError):
    """The recorder has met one."""


def kind_of(value: object) -> str | None:
    """None for all that is not such a tensor."""
    if not isinstance(value, Tensor) or type(value) is Wrapper or _torch.is_distributed(value):
        return None
    with _torch.without_function_modes():
        if value.is_nested:
            return "nested"
        if _torch.has_own_dispatch(value):
            return type(value).__name__
        return None if value.layout is torch.strided else str(value.layout).removeprefix("torch.")


class _Entry(NamedTuple):
    tensor: Tensor  # kept, so that its id stays its own
    shown: Tensor | None  # what the graph has; None while it depends on nothing in the call
    is_own: bool  # made in this run, with memory of its own
    matrix: sparse.Matrix | None = None


class OpaqueTensors:
    def __init__(self) -> None:
        self.names: dict[int, tuple[str, str]] = {}  # the origin and name of a weight, by its id
        self.blocks_graph = False
        self._entries: dict[int, _Entry] = {}
        self._weights: dict[int, Tensor] = {}

    def clear(self) -> None:
        self._entries.clear()
        self._weights.clear()

    def add_input(self, session: Session, name: str, tensor: Tensor) -> None:
        shown = session.recorder.add_input(name, stand_in := _stand_in(tensor), [*stand_in.shape])
        self._entries[id(tensor)] = _Entry(tensor, shown, is_own=False)
        self._block(session, tensor)

    def shown(self, session: Session, tensor: Tensor) -> Tensor:
        """What the graph has for any tensor."""
        if kind_of(tensor) is None:
            return tensor
        self._block(session, tensor)
        if (shown := self._entry(tensor).shown) is not None:
            return shown
        if id(tensor) not in self._weights:
            self._weights[id(tensor)] = weight = _stand_in(tensor)
            origin, name = self.names.get(id(tensor), ("constant", None))
            with _torch.Aside():
                session.add_weight(origin, name, weight, weight)
        return self._weights[id(tensor)]

    def _entry(self, tensor: Tensor) -> _Entry:
        return self._entries.setdefault(id(tensor), _Entry(tensor, None, is_own=False))

    def _block(self, session: Session, tensor: Tensor) -> None:
        if not self.blocks_graph:
            self.blocks_graph = True
            message = (
                f"A {kind_of(tensor)} tensor can be drawn, but the graph has only a dense stand-in "
                "for it. To run or export the graph, use dense tensors."
            )
            session.find(Kind.OPAQUE_TENSOR, str(kind_of(tensor)), message, Severity.BLOCKER)

    def matrix(self, session: Session, value: object) -> sparse.Matrix | None:
        """The entries of a sparse matrix, if the graph has them."""
        if not isinstance(value, Tensor) or not sparse.is_sparse(value):
            return None
        entry = self._entry(value)
        if entry.matrix is None and entry.shown is None:
            _note_fixed(session)
            self._entries[id(value)] = entry = entry._replace(matrix=sparse.fixed(session, value))
        return entry.matrix

    def call(self, session: Session, operator: _torch.Operator, args: Any, kwargs: Any) -> Any:
        """Runs an operator that takes or gives one. NotImplemented if this does neither."""
        schema, given = _torch.schema(operator), by_name(operator, args, kwargs)
        tensors = [value for value in operands(given) if isinstance(value, Tensor)]
        inputs = [tensor for tensor in tensors if kind_of(tensor)]
        written = _written(schema, given)
        if any(kind_of(tensor) and not self._entry(tensor).is_own for tensor in written):
            kind = kind_of(inputs[0])
            session.refuse(f"a write to a {kind} tensor from outside cannot be undone")
        plain = _plain_arguments(schema, given)
        positional = list(plain.values())[: len(args)]
        with _torch.without_modes():
            result = operator(*positional, **{name: plain[name] for name in kwargs})
        outputs = [value for value in operands(result) if kind_of(value)]
        if not inputs and not outputs:
            return NotImplemented
        if not written and any(result is tensor for tensor in inputs):
            return result
        is_view = any(one.alias_info for one in schema.returns)
        is_own = not (is_view and kind_of(tensors[0])) or self._entry(tensors[0]).is_own
        is_pure = not written and torch.Tag.nondeterministic_seeded not in operator.tags
        if is_pure and not any(map(has_symbols, operands(given))) and self._are_fixed(tensors):
            _note_fixed(session)
            return mapped(functools.partial(_as_constant, session, is_view), result)
        find = functools.partial(self.matrix, session)
        exact = sparse.translated(session, operator, given, result, find) if is_pure else None
        if isinstance(exact, sparse.Matrix):
            self._entries[id(result)] = _Entry(result, exact.values, is_own, exact)
            return result
        if exact is not None:
            return exact
        self._block(session, [*inputs, *outputs][0])
        if not written:
            return self._add_node(session, operator, tensors, result, is_own)
        copies = _written(schema, plain)
        news = self._add_node(session, operator, tensors, copies, is_own=True)
        for target, new in zip(written, news, strict=True):
            if not kind_of(target):
                session.record(aten.copy_.default, target, new)
        pairs = dict(zip(map(id, copies), written, strict=True))
        return mapped(lambda value: pairs.get(id(value), value), result)

    def _are_fixed(self, tensors: Sequence[Tensor]) -> bool:
        return all(sparse.is_sparse(one) and self._entry(one).shown is None for one in tensors)

    def _add_node(
        self, session: Session, operator: Any, tensors: list[Tensor], result: Any, is_own: bool
    ) -> Any:
        found = [value for value in operands(result) if isinstance(value, Tensor)]
        if not found:
            return result
        with _torch.Aside():
            dense = [
                _stand_in(one) if kind_of(one) else real(one).detach().clone() for one in found
            ]
        schema = f"truegraph_opaque::{base_name(operator)}(Tensor[] tensors) -> Tensor[]"
        node = _torch.UnregisteredOperator(schema, lambda _: dense[:])
        shown = iter(session.record(node, [self.shown(session, one) for one in tensors]))
        dense.clear()  # the recorder keeps its operators

        def for_model(value: Any) -> Any:
            if not isinstance(value, Tensor):
                return value
            if not kind_of(value):
                return next(shown)
            self._entries[id(value)] = _Entry(value, next(shown), is_own)
            return value

        return mapped(for_model, result)


def _written(schema: Any, given: dict[str, Any]) -> list[Any]:
    names = [one.name for one in schema.arguments if one.alias_info and one.alias_info.is_write]
    return operands([given[name] for name in names if given.get(name) is not None])


def _plain_arguments(schema: Any, given: dict[str, Any]) -> dict[str, Any]:
    """With copies of the dense tensors that a result may share memory with."""
    shared = {"values", *(argument.name for argument in schema.arguments if argument.alias_info)}

    def copied(value: Any) -> Any:
        is_dense = isinstance(value, Tensor) and not kind_of(value)
        return real(value).clone() if is_dense else real(value)

    with _torch.Aside():
        return {key: mapped(copied if key in shared else real, one) for key, one in given.items()}


def _stand_in(tensor: Tensor) -> Tensor:
    with _torch.without_modes():
        shape = tensor.values().shape if tensor.is_nested else tensor.shape
        return torch.zeros((), dtype=tensor.dtype, device=tensor.device).expand(shape)


def _as_constant(session: Session, is_view: bool, value: Any) -> Any:
    if not isinstance(value, Tensor) or kind_of(value):
        return value
    before = session.constant(value)
    copy = session.record(aten.lift_fresh_copy.default, before)
    if is_view:
        message = "The call writes to a part of a sparse tensor, which the graph cannot follow."
        session.watch(real(copy), before, "sparse", message)
    return copy


def _note_fixed(session: Session) -> None:
    if not any(finding.subject == "sparse" for finding in session.findings):
        message = "The graph keeps this sparse tensor as it is now. Capture again if it changes."
        session.find(Kind.PYTHON_STATE, "sparse", message, Severity.NOTE)
