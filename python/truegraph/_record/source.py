"""The syntax tree of running code, where its source is at hand and still compiles to that code."""

from __future__ import annotations
import __future__

import ast
import functools
import itertools
import linecache
import warnings
from collections.abc import Iterator
from types import CodeType

Function = ast.FunctionDef | ast.Lambda
_Point = tuple[int, int]


def top_statement(code: CodeType) -> ast.stmt | None:
    """The statement of its file or notebook cell that defines `code`. Do not change it."""
    return _verified(code, code.co_filename)


def definition(code: CodeType) -> Function | None:
    """The `def` or `lambda` of `code`. Do not change it."""
    statement = top_statement(code)
    spans = [span for span in _spans(code) if span and span[0] != span[1]]
    found = [
        node
        for node in (ast.walk(statement) if statement else ())
        if isinstance(node, Function)
        and getattr(node, "name", "<lambda>") == code.co_name
        and _first_line(node) == code.co_firstlineno
        and (isinstance(node, ast.FunctionDef) or all(_holds(node.body, *span) for span in spans))
    ]
    return found[-1] if found else None


def enclosing(code: CodeType, offset: int) -> list[ast.AST]:
    """The nodes around the instruction at `offset`, from the outermost in; none without source."""
    node: ast.AST | None = top_statement(code)
    span = next(itertools.islice(_spans(code), offset // 2, None), None)
    path = []
    while node is not None and span is not None:
        path.append(node)
        node = next((child for child in _placed_children(node) if _holds(child, *span)), None)
    return path


def compiled(module: ast.Module, like: CodeType) -> CodeType:
    """As the file of `like` was compiled."""
    flags = like.co_flags & __future__.annotations.compiler_flag
    with warnings.catch_warnings(action="ignore"):  # the import has shown them
        return compile(module, like.co_filename, "exec", flags, dont_inherit=True)


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """`code`, and that of all the functions in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


@functools.lru_cache(maxsize=16)
def _parsed(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError):
        return None


@functools.lru_cache(maxsize=1024)
def _verified(code: CodeType, filename: str) -> ast.stmt | None:
    module = _parsed("".join(linecache.getlines(filename)))
    if module is None:
        return None
    imports = [
        node
        for statement in module.body
        if not isinstance(statement, ast.FunctionDef | ast.ClassDef)
        for node in ast.walk(statement)
        if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    for statement in module.body:
        if not _first_line(statement) <= code.co_firstlineno <= (statement.end_lineno or 0):
            continue
        # Calls on imported names compile otherwise, but a notebook compiles each statement alone.
        for body in ([*imports, statement], [statement]):
            try:
                if code in nested_code(compiled(ast.Module(list(body), []), code)):
                    return statement
            except SyntaxError:
                continue
    return None


def _first_line(node: ast.stmt | ast.expr) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def _spans(code: CodeType) -> Iterator[tuple[_Point, _Point] | None]:
    for line, end_line, column, end_column in code.co_positions():
        if line is None or end_line is None or column is None or end_column is None:
            yield None
        else:
            yield (line, column), (end_line, end_column)


def _placed_children(node: ast.AST) -> Iterator[ast.AST]:
    """Some nodes, such as the clauses of a comprehension, have no place of their own."""
    for child in ast.iter_child_nodes(node):
        yield from [child] if hasattr(child, "lineno") else _placed_children(child)


def _holds(node: ast.AST, start: _Point, end: _Point) -> bool:
    place = vars(node)
    own_start, own_end = (
        (place["lineno"], place["col_offset"]),
        (place["end_lineno"], place["end_col_offset"]),
    )
    return own_start <= start and end <= own_end
