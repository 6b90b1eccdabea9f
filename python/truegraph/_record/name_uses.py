"""Tells whether code could notice that a builtin's name means a stand-in."""

from __future__ import annotations

import ast
import dis
import functools
import itertools
from collections.abc import Mapping
from types import CodeType, FunctionType

from . import scopes, source
from .source import Span

_PASSING_ON = (ast.Tuple, ast.List, ast.Set, ast.keyword, ast.BinOp, ast.IfExp)


@functools.lru_cache(maxsize=1024)
def names_tested_against(code: CodeType) -> dict[int, str]:
    """For each `f(x) is name`, the global name by the offsets at which the call may be running."""
    steps = list(dis.get_instructions(code))
    found: dict[int, str] = {}
    for at in range(2, len(steps) - 1):
        call, load, test = steps[at - 1 : at + 2]
        if (call.opname, load.opname, test.opname) == ("CALL", "LOAD_GLOBAL", "IS_OP"):
            found |= dict.fromkeys(range(steps[at - 2].offset, load.offset), load.argval)
    return found


def may_tell_apart(code: CodeType, name: str, scope: Mapping[str, object]) -> bool:
    """Whether the meaning of the global `name` may meet `is`, other than in `type(x) is name`."""
    root, function = source.top_statement(code), source.definition(code)
    if root is None or function is None:
        return any(_is_tested(part, name) for part in source.nested_code(code))
    names = scopes.Scope(scopes.tree_of(root), {}, scope)
    return not all(_is_harmless(node, names) for node in scopes.reads(function, name))


def _is_tested(code: CodeType, name: str) -> bool:
    """Without source, only a direct `is` or an assignment shows."""
    steps = list(dis.get_instructions(code))
    starts = {Span.of_code(step.positions).start for step in steps if step.opname == "IS_OP"}
    for (before, step), (_, after) in itertools.pairwise(itertools.pairwise(steps)):
        if step.opname != "LOAD_GLOBAL" or step.argval != name or "NULL" in step.argrepr:
            continue
        is_right = after.opname == "IS_OP" and before.opname != "CALL"
        if is_right or "STORE" in after.opname or Span.of_code(step.positions).start in starts:
            return True
    return False


def _is_harmless(node: ast.AST, names: scopes.Scope) -> bool:
    match parent := names.tree.parents[node]:
        case ast.Attribute():
            is_compared = isinstance(names.tree.parents[parent], ast.Compare)
            return not is_compared or _is_harmless(parent, names)
        case ast.Call():
            return parent.func is node or not _is_python_function(parent.func, names)
        case ast.Compare(ast.Call(ast.Name("type")), [_], [ast.Name() as right]) if right is node:
            return True
        case ast.Compare():
            return not any(isinstance(test, ast.Is | ast.IsNot) for test in parent.ops)
        case ast.AnnAssign():
            return parent.annotation is node
        case ast.arg() | ast.FunctionDef() | ast.Subscript() | ast.MatchClass() | ast.ClassDef():
            return True
    return isinstance(parent, _PASSING_ON) and _is_harmless(parent, names)


def _is_python_function(callee: ast.expr, names: scopes.Scope) -> bool:
    is_method = isinstance(callee, ast.Attribute) and ast.unparse(callee.value) == "self"
    return is_method or isinstance(names.meaning(callee), FunctionType)
