"""The Python function that computes a step: one of `builtins`, or an operator of PyTorch."""

from __future__ import annotations

import re
from collections import namedtuple
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import _torch
from .._record import plain_ints
from .._record.session import Session
from . import builtins
from .builtins import with_tensors
from .graphs import Step


class UnsupportedStep(Exception):
    """Says what a step has that cannot be captured."""


def _tuple_maker(node: Any) -> Callable[..., tuple[Any, ...]]:
    # Python sees the names of a NamedTuple's fields only in the node's text.
    head, _, fields = str(node).partition(" = prim::")[0].partition("(")
    if not head.endswith("NamedTuple"):
        return lambda *items: items
    while (flat := re.sub(r"\([^()]*\)", "", fields)) != fields:
        fields = flat
    name = node.output().type().annotation_str.rpartition(".")[2]
    if not name.isidentifier():  # an operator's results, which Python gets as a plain tuple
        return lambda *items: items
    return namedtuple(name, re.findall(r"(\w+) : ", fields), rename=True)


def _operator_of(step: Step, session: Session) -> Callable[..., Any]:
    """The function that runs `step` in PyTorch, given all its arguments by position."""
    operator, schema = _torch.script_operator(step.node)
    if operator is None:
        raise UnsupportedStep(step.kind)
    for argument in schema.arguments:
        # PyTorch would change a copy of the list.
        if argument.is_write and "Tensor" not in str(argument.type):
            raise UnsupportedStep(f"{step.kind} on {argument.type}")
    names = [argument.name for argument in schema.arguments if argument.kwarg_only]
    kernel, may_pin = _torch.kernel(operator), schema.name in plain_ints.OPERATORS

    def call(*args: Any) -> Any:
        args, run = with_tensors(args), kernel
        if may_pin and plain_ints.must_record(session, args):
            args = tuple(map(builtins.decoded, schema.arguments, args))
            run = partial(session.record, operator)
        count = len(args) - len(names)
        return run(*args[:count], **dict(zip(names, args[count:], strict=True)))

    return call


def function_of(step: Step, session: Session) -> Callable[..., Any]:
    if step.kind in builtins.ON_ANY:
        return builtins.ON_ANY[step.kind]
    if step.kind == "prim::TupleConstruct":
        return _tuple_maker(step.node)
    kinds = [value.type().kind() for value in step.node.inputs()]
    table = builtins.ON_TENSOR if kinds[:1] == ["TensorType"] else builtins.ON_PLAIN
    function = table.get(step.kind)
    if function is None:
        return _operator_of(step, session)
    if table is builtins.ON_TENSOR:
        return lambda tensor, *args: function(with_tensors(tensor), *args)
    if len(step.outputs) == 1 and step.node.output().type().kind() == "FloatType":
        return lambda *args: builtins.as_float(function(*args))  # `2 ** 3`, `round(2.5)`
    return function
