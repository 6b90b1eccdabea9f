"""Where the source shows the result of the running call to go.

A list of dynamic length cannot exist. But if it goes only to a function that takes a tensor as
well, nothing can tell when the tensor is passed in its place.
"""

from __future__ import annotations

import ast
import dis
import enum
import itertools
from collections.abc import Sequence
from types import FrameType

import torch
from torch.nn.utils import rnn

from . import running, scopes, source
from .source import Span

OLD_CONSTRUCTORS = {
    f"{kind}Tensor": getattr(torch, f"{kind}Tensor")
    for kind in ("", "Bool", "Byte", "Char", "Short", "Int", "Long", "Half", "Float", "Double")
}
_MAKERS = (torch.tensor, torch.as_tensor, *OLD_CONSTRUCTORS.values())
_ITERATING = (list, tuple, enumerate, zip, reversed, sorted, sum, map, iter, *_MAKERS)


class IndexUse(enum.Enum):
    """How a range of indices reaches a tensor's subscript, or becomes a tensor."""

    DIRECTLY = enum.auto()
    AS_A_LIST = enum.auto()


def index_use(frame: FrameType, is_array: bool = False) -> IndexUse | None:
    """None if the result of the running call may go anywhere else."""
    here = running.expression(frame)
    if here is None or not isinstance(here.node, ast.Call):
        return None
    match parent := here.scope.tree.parents.get(here.node):
        case ast.Call(function, [_], []) if here.scope.meaning(function) is list:
            node, way = parent, IndexUse.AS_A_LIST
        case _:
            node, way = here.node, IndexUse.DIRECTLY
    uses = _uses(node, here)
    # The others share an array's memory, so a write to their tensor would show in a later use.
    makers = (torch.tensor,) if is_array and uses != [node] else _MAKERS
    return way if uses and all(_takes_indices(use, here.scope, makers) for use in uses) else None


def _takes_indices(node: ast.AST, scope: scopes.Scope, makers: Sequence[object]) -> bool:
    parents = scope.tree.parents
    part = parents[node] if isinstance(parents[node], ast.Tuple) else node
    match parents.get(part):
        case ast.Subscript(owner, index) if index is part:
            return isinstance(scope.meaning(owner), torch.Tensor)
        case ast.Call(function, [first, *_]) if first is node:
            return any(scope.meaning(function) is maker for maker in makers)
    return False


def is_only_iterated(frame: FrameType) -> bool:
    """Whether nothing but its items is taken from the result of the running call."""
    here = running.expression(frame)
    if here is None:
        later = (step for step in dis.get_instructions(frame.f_code) if step.offset > frame.f_lasti)
        return next(step.opname for step in later if step.opname != "CALL") == "GET_ITER"
    uses = _uses(here.node, here)
    return bool(uses) and all(_takes_items(use, here.scope) for use in uses)


def _takes_items(node: ast.AST, scope: scopes.Scope) -> bool:
    match parent := scope.tree.parents[node]:
        case ast.For() | ast.comprehension():
            return parent.iter is node
        case ast.Call(function) if function is not node:
            return any(scope.meaning(function) is one for one in _ITERATING)
    return isinstance(parent, ast.Starred)


def are_lengths(frame: FrameType, method: str) -> bool:
    """Whether `x.method()` is running, and gives only the lengths of sequences that are packed."""
    here = running.expression(frame)
    if here is None:
        return False
    match here.node:
        case ast.Call(ast.Attribute(attr=name), [], []) if name == method:
            uses = _uses(here.node, here)
            return bool(uses) and all(_takes_lengths(use, here) for use in uses)
    return False


def _takes_lengths(node: ast.AST, here: running.Running) -> bool:
    parents = here.scope.tree.parents
    match parent := parents[node]:
        case ast.keyword("lengths"):
            call = parents[parent]
        case ast.Call(args=[first, second, *_]) if (
            second is node and type(first) is not ast.Starred
        ):
            call = parent
        case _:
            return False
    return isinstance(call, ast.Call) and here.scope.meaning(call.func) is rnn.pack_padded_sequence


def _uses(node: ast.AST, here: running.Running) -> list[ast.AST]:
    """The node itself, or each later read of the local variable that it is assigned to."""
    tree, function = here.scope.tree, here.function
    match statement := tree.parents.get(node):
        case ast.Assign([ast.Name(name)]) if function is not None:
            pass
        case _:
            return [node] if statement else []
    if not scopes.is_private(function, name):
        return []
    end, is_repeated = Span.of_node(statement).end, tree.is_in_loop(statement)
    later = [
        read
        for read in scopes.reads(function, name)
        if is_repeated or Span.of_node(read).start >= end or _is_deferred(read, function, tree)
    ]
    # `name += ...` reads it too.
    targets = scopes.bindings(function, name)
    return later + [one for one in targets if isinstance(tree.parents.get(one), ast.AugAssign)]


def _is_deferred(node: ast.AST, function: ast.AST, tree: scopes.Tree) -> bool:
    """Whether the node may run later than where it stands."""
    inside = itertools.takewhile(lambda outer: outer is not function, tree.around(node))
    return any(isinstance(outer, source.Function | ast.GeneratorExp) for outer in inside)
