"""The syntax tree of running code, where its source is at hand and still compiles to that code."""

from __future__ import annotations
import __future__

import ast
import functools
import itertools
import linecache
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType
from typing import NamedTuple

Function = ast.FunctionDef | ast.Lambda
Point = tuple[int, int]  # a line and a column


class Span(NamedTuple):
    start: Point
    end: Point

    @staticmethod
    def of_node(node: ast.AST) -> Span:
        at = vars(node)
        return Span((at["lineno"], at["col_offset"]), (at["end_lineno"], at["end_col_offset"]))

    @staticmethod
    def of_code(positions: tuple[int | None, ...] | None) -> Span:
        """From an instruction's positions. What the compiler has left out counts as 0."""
        line, end_line, column, end_column = (part or 0 for part in positions or (0, 0, 0, 0))
        return Span((line, column), (end_line, end_column))

    def holds(self, other: Span) -> bool:
        return self.start <= other.start and other.end <= self.end


@dataclass(eq=False, repr=False)
class Origin:
    """The last constant of code that was rewritten for staging."""

    code: CodeType
    statement: ast.stmt


def top_statement(code: CodeType) -> ast.stmt | None:
    """The statement of its file or notebook cell that defines `code`. Do not change it."""
    return code.co_consts[-1].statement if is_rewritten(code) else _verified(code, code.co_filename)


def is_rewritten(code: CodeType) -> bool:
    return bool(code.co_consts) and type(code.co_consts[-1]) is Origin


def as_written(code: CodeType) -> CodeType:
    """For rewritten code, that of the function which it is made from."""
    return code.co_consts[-1].code if is_rewritten(code) else code


def is_loop_head(code: CodeType, offset: int) -> bool:
    """Whether the instruction is part of what a `for` walks."""
    path = enclosing(code, offset)
    return any(
        isinstance(outer, ast.For) and outer.iter is inner
        for outer, inner in itertools.pairwise(path)
    )


def definition(code: CodeType) -> Function | None:
    """The `def` or `lambda` of `code`. Do not change it."""
    return _definition(code, code.co_filename)


@functools.lru_cache(maxsize=1024)
def _definition(code: CodeType, filename: str) -> Function | None:
    statement = top_statement(code)
    spans = [span for span in _spans(code) if span and span.start != span.end]
    found = [
        node
        for node in (on_line(statement, code.co_firstlineno) if statement else ())
        if isinstance(node, Function)
        and getattr(node, "name", "<lambda>") == code.co_name
        and _first_line(node) == code.co_firstlineno
        and (isinstance(node, ast.FunctionDef) or all(map(Span.of_node(node.body).holds, spans)))
    ]
    return found[-1] if found else None


def on_line(node: ast.AST, line: int) -> Iterator[ast.AST]:
    """The node and those in it that span the line, each before its parts."""
    yield node
    for child in _placed_children(node):
        if _first_line(child) <= line <= vars(child)["end_lineno"]:
            yield from on_line(child, line)


def enclosing(code: CodeType, offset: int) -> list[ast.AST]:
    """The nodes around the instruction at `offset`, from the outermost in; none without source."""
    node: ast.AST | None = top_statement(code)
    span = span_at(code, offset)
    path = []
    while node is not None and span is not None:
        path.append(node)
        node = next((one for one in _placed_children(node) if Span.of_node(one).holds(span)), None)
    return path


def span_at(code: CodeType, offset: int) -> Span | None:
    return next(itertools.islice(_spans(code), offset // 2, None), None)


def compiled(statements: list[ast.stmt], like: CodeType) -> CodeType:
    """As the file of `like` was compiled."""
    return _compiled(statements, like.co_filename, _future_flags(like))


def _compiled(statements: list[ast.stmt], filename: str, flags: int) -> CodeType:
    with warnings.catch_warnings(action="ignore"):  # the import has shown them
        return compile(ast.Module(statements, []), filename, "exec", flags, dont_inherit=True)


def _future_flags(code: CodeType) -> int:
    return code.co_flags & __future__.annotations.compiler_flag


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
    flags = _future_flags(code)
    for statement in module.body if module else ():
        # Calls on imported names compile otherwise, but a notebook compiles each statement alone.
        if _first_line(statement) <= code.co_firstlineno <= (statement.end_lineno or 0) and (
            code in _code_of(statement, module, flags) or code in _code_of(statement, None, flags)
        ):
            return statement
    return None


@functools.lru_cache(maxsize=256)
def _code_of(statement: ast.stmt, module: ast.Module | None, flags: int) -> list[CodeType]:
    """All the code that the statement compiles to, after the imports of `module`."""
    imports: list[ast.stmt] = [
        node
        for other in (module.body if module else ())
        if not isinstance(other, ast.FunctionDef | ast.ClassDef)
        for node in ast.walk(other)
        if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    try:
        return list(nested_code(_compiled([*imports, statement], "", flags)))
    except SyntaxError:
        return []


def _first_line(node: ast.AST) -> int:
    return min(vars(part)["lineno"] for part in (node, *getattr(node, "decorator_list", ())))


def _spans(code: CodeType) -> Iterator[Span | None]:
    return (None if None in at else Span.of_code(at) for at in code.co_positions())


def _placed_children(node: ast.AST) -> Iterator[ast.AST]:
    """Some nodes, such as the clauses of a comprehension, have no place of their own."""
    for child in ast.iter_child_nodes(node):
        yield from [child] if hasattr(child, "lineno") else _placed_children(child)
