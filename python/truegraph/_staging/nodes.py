"""Builds the syntax nodes that rewritten code is made of."""

from __future__ import annotations

import ast
from typing import TypeVar

from .._locations import Location, shown_name
from .sites import Key, Site
from .syntax import Block

Node = TypeVar("Node", bound=ast.AST)

RUNTIME = "\0truegraph"  # constants that are replaced once the code is compiled
ITEM = "_tg_item"  # the parameter of a loop's body


class Constants:
    """The objects that rewritten code refers to."""

    def __init__(self, filename: str) -> None:
        self.filename = filename
        self.objects: dict[str, object] = {}

    def key(self, node: ast.stmt | ast.expr, part: str) -> Key:
        return Key(Location(shown_name(self.filename), node.lineno), node.col_offset, part)

    def of(self, site: Site) -> ast.expr:
        self.objects[text := f"{RUNTIME} {site.number}"] = site
        return ast.Constant(text)


def placed(node: Node, like: ast.AST) -> Node:
    """Gives it, and each new node in it, the place of `like`."""
    return ast.fix_missing_locations(ast.copy_location(node, like))


def runtime(name: str, like: ast.AST) -> ast.expr:
    # On one line, or the compiler would give a call of it the last line.
    line, column = like.lineno, like.col_offset  # type: ignore[attr-defined]
    place = {"lineno": line, "end_lineno": line, "col_offset": column, "end_col_offset": column}
    return ast.Attribute(ast.Constant(RUNTIME, **place), name, ast.Load(), **place)


def call(name: str, like: ast.AST, *args: ast.expr) -> ast.Call:
    """Of a function in `runtime.py`."""
    return placed(ast.Call(runtime(name, like), list(args), []), like)


def parameters(*names: str) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def thunk(body: ast.expr, *names: str) -> ast.Lambda:
    return ast.Lambda(parameters(*names), body)


def name(identifier: str) -> ast.Name:
    return ast.Name(identifier, ast.Load())


def call_statement(function: str, like: ast.AST, *args: ast.expr) -> ast.stmt:
    return placed(ast.Expr(call(function, like, *args)), like)


def parameters_of(arguments: ast.arguments) -> list[ast.arg]:
    positional = *arguments.posonlyargs, *arguments.args
    listed = *positional, arguments.vararg, *arguments.kwonlyargs, arguments.kwarg
    return [one for one in listed if one is not None]


def definition(called: str, arguments: ast.arguments, body: Block) -> ast.FunctionDef:
    made = ast.parse("def f(): pass").body[0]  # its fields differ between versions of Python
    assert isinstance(made, ast.FunctionDef)
    made.name, made.args, made.body = called, arguments, body
    return made


def never(block: Block, like: ast.stmt) -> ast.stmt:
    """Only the compiler's table of names sees the block."""
    place = ast.Pass(lineno=like.lineno, end_lineno=like.lineno, col_offset=0, end_col_offset=0)
    return placed(ast.If(ast.Constant(False), [*block, ast.Pass()], []), place)


def assign(target: str, value: ast.expr | bool, like: ast.AST) -> ast.stmt:
    given = ast.Constant(value) if isinstance(value, bool) else value
    return placed(ast.Assign([ast.Name(target, ast.Store())], given), like)
