"""What the names in a function's syntax tree mean, found without running any of the user's code."""

from __future__ import annotations

import ast
import builtins
import contextlib
import functools
import inspect
import logging
import sys
import types
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from . import source

UNKNOWN = object()
_NAMED = (ast.FunctionDef, ast.ClassDef, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)
_SEEING_ALL_VARIABLES = ("locals", "vars", "eval", "exec")
_LOOPS = (ast.For, ast.While, ast.comprehension)


class Tree:
    """A top-level statement, with the way up from each node."""

    def __init__(self, root: ast.AST) -> None:
        self.parents = {
            child: node for node in ast.walk(root) for child in ast.iter_child_nodes(node)
        }

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """From the innermost out."""
        while node in self.parents:
            node = self.parents[node]
            yield node

    def functions_around(self, node: ast.AST) -> list[source.Function]:
        return [outer for outer in self.around(node) if isinstance(outer, source.Function)]

    def is_in_loop(self, node: ast.AST) -> bool:
        return any(isinstance(outer, _LOOPS) for outer in self.around(node))

    def statement_of(self, node: ast.AST) -> ast.stmt | None:
        return next((outer for outer in self.around(node) if isinstance(outer, ast.stmt)), None)


tree_of = functools.lru_cache(maxsize=64)(Tree)


@functools.lru_cache(maxsize=1024)
def bindings(function: ast.AST, name: str) -> list[ast.AST]:
    """All that may give `name` a value in the function, or in those inside it."""
    return [node for node in ast.walk(function) if name in bound_by(node)]


@functools.lru_cache(maxsize=1024)
def reads(function: ast.AST, name: str) -> list[ast.Name]:
    return [
        node
        for node in ast.walk(function)
        if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load)
    ]


def is_private(function: ast.AST, name: str) -> bool:
    """Whether `reads` has every read of the variable."""
    is_shared = any(isinstance(one, ast.Global | ast.Nonlocal) for one in bindings(function, name))
    return not is_shared and not any(reads(function, one) for one in _SEEING_ALL_VARIABLES)


def bound_by(node: ast.AST) -> list[str | None]:
    """The names that this node alone assigns or declares."""
    match node:
        case ast.Name(ctx=ast.Store()):
            return [node.id]
        case ast.arg():
            return [node.arg]
        case ast.alias():
            return [node.asname or node.name.partition(".")[0]]
        case ast.Global() | ast.Nonlocal():
            return list(node.names)
        case ast.MatchMapping():
            return [node.rest]
    return [node.name] if isinstance(node, _NAMED) else []


def unbound(callee: object) -> object:
    """The function behind a method; anything else as it is."""
    return callee.__func__ if type(callee) is types.MethodType else callee


def closure_of(function: types.FunctionType) -> dict[str, object]:
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it has no value yet
            variables[name] = cell.cell_contents
    return variables


class StandInModule:
    """Has the attributes of a library's module, a few of them replaced."""

    def __init__(self, module: types.ModuleType) -> None:
        self.__wrapped__ = module


def attribute(owner: object, name: str) -> object:
    """`owner.name`, unless a property or a `__getattr__` would compute it."""
    owner = owner.__wrapped__ if isinstance(owner, StandInModule) else owner
    found = UNKNOWN if owner is UNKNOWN else inspect.getattr_static(owner, name, UNKNOWN)
    if isinstance(found, staticmethod):
        return found.__func__
    if isinstance(found, classmethod):
        return found.__get__(None, owner if isinstance(owner, type) else type(owner))
    is_inherited = found is inspect.getattr_static(type(owner), name, None)
    is_function = callable(found) and hasattr(type(found), "__get__")
    if is_inherited and is_function and not isinstance(found, types.MethodType):
        return types.MethodType(found, owner)  # type: ignore[arg-type]
    return UNKNOWN if inspect.isdatadescriptor(found) else found


@dataclass(frozen=True)
class Scope:
    """A function that is running or about to be called, and its variables so far."""

    tree: Tree
    variables: Mapping[str, object]
    globals: Mapping[str, object]
    running: ast.AST | None = None

    def meaning(self, node: ast.AST) -> object:
        """The value of a constant, a name or a chain of attributes; else UNKNOWN."""
        match node:
            case ast.Constant():
                return node.value
            case ast.Name():
                return self._variable(node)
            case ast.Attribute():
                return attribute(self.meaning(node.value), node.attr)
            case ast.Call() if self.meaning(node.func) is logging.getLogger:
                return logging.root
        return UNKNOWN

    def _variable(self, node: ast.Name) -> object:
        places = [
            place
            for function in self.tree.functions_around(node)[-1:]
            for place in bindings(function, node.id)
        ]
        if not places:
            outer = self.globals.get(node.id, vars(builtins).get(node.id, UNKNOWN))
            return self.variables.get(node.id, outer)
        if len(places) == 1 and isinstance(places[0], ast.alias):
            return self._imported(places[0])
        is_assigned_once = len(places) == 1 and not self.tree.is_in_loop(places[0])
        if is_assigned_once or self._is_in_running_statement(node):
            return self.variables.get(node.id, UNKNOWN)
        return UNKNOWN

    def _imported(self, alias: ast.alias) -> object:
        statement = self.tree.parents[alias]
        if isinstance(statement, ast.ImportFrom):
            module = UNKNOWN if statement.level else sys.modules.get(str(statement.module), UNKNOWN)
            return attribute(module, alias.name)
        return sys.modules.get(alias.name if alias.asname else alias.name.split(".")[0], UNKNOWN)

    def _is_in_running_statement(self, node: ast.Name) -> bool:
        """Then it sees the variable's present value."""
        return self.tree.statement_of(node) is (
            self.running and self.tree.statement_of(self.running)
        )
