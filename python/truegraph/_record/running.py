"""The expression that a frame is running, and what its names mean there."""

from __future__ import annotations

import ast
import dis
import functools
import itertools
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import NamedTuple

from .. import _locations
from . import scopes, source
from .source import Span

_ENTRY_POINTS = "truegraph._api"
_NAME_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_FAST", "LOAD_FAST_BORROW")
_WITHOUT_A_NODE = ("PRECALL", "KW_NAMES", "PUSH_NULL", "EXTENDED_ARG", "NOP")
FORMATTING = ("FORMAT_VALUE", "FORMAT_SIMPLE", "FORMAT_WITH_SPEC", "CONVERT_VALUE")


class Running(NamedTuple):
    node: ast.AST
    scope: scopes.Scope
    function: source.Function | None
    home: FrameType  # of `function`; a comprehension or a rewritten block has a frame of its own


def model_frames(frame: FrameType | None) -> Iterator[FrameType]:
    """From `frame` up to where the capture was asked for."""
    while frame and frame.f_globals.get("__package__") != _ENTRY_POINTS:
        if _locations.may_be_model(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def operation(frame: FrameType) -> str:
    """The name of the running instruction."""
    return dis.opname[frame.f_code.co_code[frame.f_lasti]]


def expression(frame: FrameType) -> Running | None:
    root, node = _located(frame.f_code, frame.f_lasti, frame.f_code.co_filename)
    if root is None or node is None:
        return None
    tree = scopes.tree_of(root)
    function = next(iter(tree.functions_around(node)), None)
    home = _home(frame, function) if function else frame
    variables = {**home.f_locals, **frame.f_locals}
    return Running(node, scopes.Scope(tree, variables, frame.f_globals, node), function, home)


def _home(frame: FrameType, function: source.Function) -> FrameType:
    name = getattr(function, "name", "<lambda>")
    outer: FrameType | None = frame
    while outer is not None:
        code = outer.f_code
        is_named = (code.co_name, code.co_filename) == (name, frame.f_code.co_filename)
        if is_named and source.definition(code) is function:
            return outer
        outer = outer.f_back
    return frame


@functools.lru_cache(maxsize=1024)
def _located(code: CodeType, offset: int, filename: str) -> tuple[ast.AST | None, ast.AST | None]:
    """The top-level statement and the node in it. Equal code may come from several files."""
    span, path = source.span_at(code, offset), source.enclosing(code, offset)
    if span is None:
        return None, None
    if not path:
        return _rebuilt(code, offset, span)
    statement = next(node for node in reversed(path) if isinstance(node, ast.stmt))
    # Before Python 3.12, each part of an f-string has the place of the whole.
    expressions = [node for node in ast.walk(statement) if isinstance(node, ast.expr)]
    found = [
        node
        for node in expressions
        if (own := Span.of_node(node)).end == span.end and own.holds(span)
    ]
    return path[0], max(found, key=Span.of_node, default=None)


def _rebuilt(code: CodeType, offset: int, span: Span) -> tuple[ast.AST | None, ast.AST | None]:
    """For code with no source: the calls and text around the instruction, from the bytecode."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in _WITHOUT_A_NODE]
    earlier = [step for step in steps if step.offset <= offset]
    is_under_way = bool(earlier) and Span.of_code(earlier[-1].positions) == span
    nodes: list[ast.expr] = []
    for step, following in itertools.pairwise(steps[len(earlier) - is_under_way :]):
        if not Span.of_code(step.positions).holds(span) or step.opname == "LOAD_CONST":
            continue
        node = _node_for(step, nodes[-1] if nodes else ast.Constant(...), steps)
        if node is None:
            break
        if isinstance(node, ast.Call) and may_pass_a_stream(code):
            node.keywords.append(ast.keyword("file", ast.Constant(...)))
        nodes.append(node)
        if following.opname in ("POP_TOP", "BEFORE_WITH"):
            return ast.Expr(node), nodes[0]
        if following.opname == "RAISE_VARARGS":
            return ast.Raise(node), nodes[0]
    return None, None


def may_pass_a_stream(code: CodeType) -> bool:
    keywords = [names for names in code.co_consts if isinstance(names, tuple)]
    return any("file" in names or "stream" in names for names in keywords)


def _node_for(
    step: dis.Instruction, operand: ast.expr, steps: list[dis.Instruction]
) -> ast.expr | None:
    if step.opname in (*FORMATTING, "BUILD_STRING", "BUILD_TUPLE"):
        return ast.JoinedStr([operand])
    if step.opname == "BINARY_OP" and step.argrepr == "+":
        return ast.BinOp(operand, ast.Add(), ast.Constant(...))
    first = _first_operand(step, steps)
    if first and step.opname == "BINARY_OP" and step.argrepr == "%":
        return ast.BinOp(first, ast.Mod(), operand)
    if first and step.opname in ("CALL", "CALL_KW"):
        return ast.Call(first, [ast.Starred(operand)], [])
    return None


def _first_operand(step: dis.Instruction, steps: list[dis.Instruction]) -> ast.expr | None:
    """A constant, a name or a chain of attributes that starts where `step` does."""
    start = Span.of_code(step.positions).start
    node: ast.expr | None = None
    for part in steps:
        if part.offset >= step.offset or Span.of_code(part.positions).start != start:
            continue
        if node is None and part.opname in _NAME_LOADS:
            node = ast.Name(part.argval, ast.Load())
        elif node is None and part.opname == "LOAD_CONST":
            node = ast.Constant(part.argval)
        elif node is not None and part.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            node = ast.Attribute(node, part.argval)
        elif part.positions != step.positions:
            return None
    return node
