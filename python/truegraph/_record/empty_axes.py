"""Tells when a test for an empty axis only takes a shortcut to the same result.

A cache's length is `0 if keys.numel() == 0 else keys.shape[-2]`, and new keys are appended to old
ones only `if past.size(2) > 0`. The path for other sizes is then right for an empty cache too.
"""

from __future__ import annotations

import ast
from types import FrameType
from typing import Any

import torch

from .. import _locations
from . import running
from .noop_views import is_number
from .scopes import UNKNOWN, Scope, attribute
from .substitutes import symbolic
from .wrapper import Wrapper

Pairs = list[tuple[object, object]]
_ASKING_FOR_THE_MODEL = (
    *(f"truegraph._record.{name}" for name in ("numbers", "ranges", "substitutes", "libraries")),
    "truegraph._record.operators",
    "torch.overrides",
)
_READING = (symbolic(len), isinstance, hasattr)
_EXTREMES = (torch.sym_min.__code__, torch.sym_max.__code__)


def agreement(frame: FrameType) -> Pairs | None:
    """Numbers that, if equal, make both outcomes of the running test agree; None if none do."""
    while frame.f_back and (
        frame.f_globals.get("__name__") in _ASKING_FOR_THE_MODEL or frame.f_code in _EXTREMES
    ):
        frame = frame.f_back
    package = frame.f_globals.get("__package__")
    if package == "truegraph._script":
        return None
    if package == "truegraph._staging":
        frame = _locations.caller()
    if _locations.classify_file(frame.f_code.co_filename) is not _locations.FileKind.USER:
        return []
    here = running.expression(frame)
    if here is None:
        return None
    test, parents = here.node, here.scope.tree.parents
    while isinstance(parents.get(test), ast.BoolOp | ast.UnaryOp):
        operands = getattr(parents[test], "values", [test])
        if not all(_only_reads(here.scope, one) for one in operands[operands.index(test) + 1 :]):
            return None  # the outcome decides whether those run
        test = parents[test]
    match choice := parents.get(test):
        case ast.IfExp() if choice.test is test:
            return _same(here.scope, choice.body, choice.orelse)
        case ast.If():
            return _same_statements(here.scope, choice)
    return None


def _only_reads(scope: Scope, operand: ast.expr) -> bool:
    for node in ast.walk(operand):
        match node:
            case ast.Call(ast.Attribute(attr="size" | "numel" | "dim")):
                pass
            case ast.Call(function) if symbolic(_value(scope, function)) in _READING:
                pass
            case ast.Call() | ast.NamedExpr():
                return False
    return True


def _same_statements(scope: Scope, choice: ast.If) -> Pairs | None:
    block = getattr(scope.tree.parents[choice], "body", [])
    following = block[block.index(choice) + 1 :] if choice in block else []
    match choice.body, choice.orelse or following[:1]:
        case [ast.Return(ast.expr() as first)], [ast.Return(ast.expr() as second)]:
            return _same(scope, first, second)
    first_values, second_values = _assigned(choice.body), _assigned(choice.orelse)
    if first_values is None or second_values is None:
        return None
    pairs: Pairs = []
    for name, value in (first_values | second_values).items():
        unchanged = ast.Name(name, ast.Load())
        found = _same(scope, first_values.get(name, unchanged), second_values.get(name, unchanged))
        if found is None or _reads_other(value, name, {*first_values, *second_values}):
            return None
        pairs += found
    return pairs


def _assigned(block: list[ast.stmt]) -> dict[str, ast.expr] | None:
    values = {}
    for statement in block:
        match statement:
            case ast.Assign([ast.Name(name)], value) if name not in values:
                values[name] = value
            case _:
                return None
    return values


def _reads_other(value: ast.expr, own: str, assigned: set[str]) -> bool:
    return any(isinstance(n, ast.Name) and n.id in assigned - {own} for n in ast.walk(value))


def _same(scope: Scope, first: ast.expr, second: ast.expr) -> Pairs | None:
    a, b = _value(scope, first), _value(scope, second)
    if is_number(a) and is_number(b):
        return [(a, b)]
    return _only_appends(scope, first, b) or _only_appends(scope, second, a)


def _only_appends(scope: Scope, node: ast.expr, kept: object) -> Pairs | None:
    """For `torch.cat([past, kept], axis)`: that the other parts are empty."""
    match node:
        case ast.Call(function, [ast.List(items) | ast.Tuple(items), *rest], keywords):
            axes = [_value(scope, axis) for axis in (*rest, *(word.value for word in keywords))]
        case _:
            return None
    axis, *others = axes or [0]
    if others or type(axis) is not int or _value(scope, function) not in (torch.cat, torch.concat):
        return None
    parts = [part for item in items if type(part := _value(scope, item)) is Wrapper]
    added = [part for part in parts if part is not kept]
    if not len(added) + 1 == len(parts) == len(items) or len({p.dtype for p in parts}) > 1:
        return None
    return [(part.shape[axis], 0) for part in added if -part.ndim <= axis < part.ndim]


def _value(scope: Scope, node: ast.expr) -> Any:
    """As it would be now."""
    match node:
        case ast.Name() if node.id in scope.variables:
            return scope.variables[node.id]
        case ast.UnaryOp(ast.USub(), ast.Constant(int() as number)):
            return -number
        case ast.Attribute(owner, name):
            found = _value(scope, owner)
            is_shape = type(found) is Wrapper and name == "shape"
            return tuple(found.shape) if is_shape else attribute(found, name)
        case ast.Call(ast.Attribute(owner, "size"), [axis], []):
            return _value(scope, ast.Subscript(ast.Attribute(owner, "shape"), axis))
        case ast.Call(function, [owner], []) if symbolic(_value(scope, function)) is symbolic(len):
            return _value(scope, ast.Subscript(ast.Attribute(owner, "shape"), ast.Constant(0)))
        case ast.Subscript(owner, index):
            items, at = _value(scope, owner), _value(scope, index)
            fits = (
                type(items) in (list, tuple) and type(at) is int and -len(items) <= at < len(items)
            )
            return items[at] if fits else UNKNOWN
    return scope.meaning(node)
