"""Rewrites expressions: tests stay symbolic, and whatever chooses or repeats calls the runtime."""

from __future__ import annotations

import ast
import copy
from collections.abc import Sequence
from typing import TypeVar

from .._locations import Location, shown_name
from . import syntax
from .sites import CannotRewrite, Key, Site

Node = TypeVar("Node", bound=ast.AST)

RUNTIME = "\0truegraph"  # constants that are replaced once the code is compiled
_FOLD, _ITEM = "_tg_fold", "_tg_item"
_SEEING_THE_FRAME = ("vars", "dir", "eval", "exec")


def placed(node: Node, like: ast.AST) -> Node:
    """Gives it, and each new node in it, the place of `like`."""
    return ast.fix_missing_locations(ast.copy_location(node, like))


def runtime(name: str, like: ast.AST) -> ast.expr:
    # On one line, or the compiler would give a call of it the last line.
    line, column = like.lineno, like.col_offset  # type: ignore[attr-defined]
    place = {"lineno": line, "end_lineno": line, "col_offset": column, "end_col_offset": column}
    return ast.Attribute(ast.Constant(RUNTIME, **place), name, ast.Load(), **place)


def call(name: str, like: ast.AST, *args: ast.expr) -> ast.Call:
    return placed(ast.Call(runtime(name, like), list(args), []), like)


def parameters(*names: str) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def thunk(body: ast.expr, *names: str) -> ast.Lambda:
    return ast.Lambda(parameters(*names), body)


def name(identifier: str) -> ast.Name:
    return ast.Name(identifier, ast.Load())


def _can_defer(*nodes: ast.AST) -> bool:
    """Whether they mean the same inside a lambda."""
    return not syntax.suspends(*nodes) and not syntax.has(nodes, ast.NamedExpr)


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


class Expressions(ast.NodeTransformer):
    def __init__(
        self, constants: Constants, own: frozenset[str], outer: frozenset[str], first: str | None
    ) -> None:
        self._constants = constants
        self._own, self._loaded = own, own | outer  # the function's variables; and those around it
        self._first = first  # its first parameter, for `super()`

    def _site(self, node: ast.expr, part: str = "branch in an expression") -> ast.expr:
        return self._constants.of(Site(self._constants.key(node, part), self._own, self._own))

    def test(self, node: ast.expr) -> ast.expr:
        """For a place where only its truth matters."""
        if not isinstance(node, ast.BoolOp) or not _can_defer(*node.values[1:]):
            return self.visit(node)
        first, *others = node.values
        rest = thunk(call("truth", node, self.test(self._joined(node, others))))
        is_and = isinstance(node.op, ast.And)
        settled = thunk(ast.Constant(not is_and))
        sides = (rest, settled) if is_and else (settled, rest)
        return call("branch", first, self._site(others[0]), self.test(first), *sides)

    @staticmethod
    def _joined(like: ast.BoolOp, operands: list[ast.expr]) -> ast.expr:
        return operands[0] if len(operands) == 1 else placed(ast.BoolOp(like.op, operands), like)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        first, *others = node.values
        if not _can_defer(*others):
            return self.generic_visit(node)
        site, rest = self._site(others[0]), thunk(self.visit(self._joined(node, others)))
        is_and = ast.Constant(isinstance(node.op, ast.And))
        return call("connect", first, site, is_and, self.visit(first), rest)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return call("negated", node, self.test(node.operand))
        return self.generic_visit(node)

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if not _can_defer(node.body, node.orelse):
            return self.generic_visit(node)
        sides = [thunk(self.visit(side)) for side in (node.body, node.orelse)]
        return call("branch", node.test, self._site(node), self.test(node.test), *sides)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        operands = [node.left, *node.comparators]
        if len(node.ops) > 1:
            if not all(isinstance(middle, ast.Name | ast.Constant) for middle in operands[1:-1]):
                return self.generic_visit(node)
            steps: list[ast.expr] = [
                placed(ast.Compare(copy.copy(left), [op], [right]), right)
                for left, op, right in zip(operands, node.ops, operands[1:], strict=False)
            ]
            return self.visit(placed(ast.BoolOp(ast.And(), steps), node))
        if any(
            isinstance(one, ast.Constant) and isinstance(one.value, str | None) for one in operands
        ):
            return self.generic_visit(node)
        return call(
            "compare", node, ast.Constant(type(node.ops[0]).__name__), *map(self.visit, operands)
        )

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id == "UnboundLocalError":  # a block's closure raises NameError instead
            raise CannotRewrite("it handles UnboundLocalError")
        is_variable = isinstance(node.ctx, ast.Load) and node.id in self._loaded
        return call("load", node, node) if is_variable else node

    def visit_Slice(self, node: ast.Slice) -> ast.AST:
        for part in ("lower", "upper", "step"):
            if (bound := getattr(node, part)) is not None:
                setattr(node, part, call("index_in", bound, self.visit(bound)))
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node.func:
            case ast.Attribute(value=ast.Constant(value=owner)) if owner == RUNTIME:
                return self.generic_visit(node)
        callee = (
            node.func.id
            if isinstance(node.func, ast.Name) and node.func.id not in self._loaded
            else None
        )
        if callee == "super" and not node.args and self._first:
            node.args = [name("__class__"), name(self._first)]
            return placed(node, node)
        if callee == "locals":
            every = ast.Tuple(
                [name(one) for one in sorted(self._own) if not one.startswith("_tg_")], ast.Load()
            )
            return call("variables", node, thunk(every))
        if callee in _SEEING_THE_FRAME and len(node.args) < (
            2 if callee in ("eval", "exec") else 1
        ):
            raise CannotRewrite(f"it calls `{callee}`, which reads its variables")
        only = node.args[0] if len(node.args) == 1 and not node.keywords else None
        is_fold = callee in ("list", "sum", "any", "all")
        if callee and is_fold and isinstance(only, ast.GeneratorExp) and _can_stage(only):
            folded = call("fold", node, name(callee), self._clauses(copy.deepcopy(only)))
            self.generic_visit(node)
            return placed(ast.IfExp(call("folds", node, name(callee)), folded, node), node)
        return self._prepared("prepare", node, [self.visit(one) for one in node.args])

    def _prepared(self, how: str, node: ast.Call, args: list[ast.expr]) -> ast.expr:
        site, callee = self._site(node, "branch on an argument"), node.func
        ready = call(how, node, site, self.visit(callee), *args)
        ready.keywords = [self.visit(keyword) for keyword in node.keywords]
        made = placed(ast.Call(ready, [], []), node)
        if (
            isinstance(callee, ast.Attribute)
            and callee.end_lineno
            and callee.end_lineno != node.lineno
        ):
            made.lineno, made.col_offset = (
                callee.end_lineno,
                0,
            )  # as the compiler places a method's call
        return made

    def iterable(self, node: ast.expr) -> ast.expr:
        """For the head of a `for`."""
        is_special = (
            isinstance(node, ast.Call)
            and isinstance(node.func, ast.Name)
            and node.func.id in ("super", "locals", "list", *_SEEING_THE_FRAME)
        )
        if not isinstance(node, ast.Call) or is_special:
            return self.visit(node)
        return self._prepared("iterated", node, [self.iterable(one) for one in node.args])

    def visit_ListComp(self, node: ast.ListComp) -> ast.AST:
        return (
            call("collect", node, self._clauses(node))
            if _can_stage(node)
            else self.generic_visit(node)
        )

    def _clauses(self, node: ast.ListComp | ast.GeneratorExp) -> ast.expr:
        """A function that adds each item to the fold that it is given."""
        add = ast.Attribute(name(_FOLD), "add", ast.Load())
        inner: ast.expr = placed(ast.Call(add, [self.visit(node.elt)], []), node.elt)
        for clause in reversed(node.generators):
            for test in reversed(clause.ifs):
                site = self._site(test, "branch in a comprehension")
                inner = call(
                    "branch", test, site, self.test(test), thunk(inner), runtime("nothing", test)
                )
            # A comprehension of one item binds the target.
            binding = ast.comprehension(clause.target, ast.Tuple([name(_ITEM)], ast.Load()), [], 0)
            body = thunk(ast.ListComp(inner, [binding]), _ITEM)
            goes_on = ast.Attribute(name(_FOLD), "goes_on", ast.Load())
            site = self._site(clause.iter, "loop in a comprehension")
            inner = call("for_loop", clause.iter, site, self.iterable(clause.iter), body, goes_on)
        return placed(thunk(inner, _FOLD), node)


def _can_stage(node: ast.ListComp | ast.GeneratorExp) -> bool:
    """A closure made in it would share one variable with those of the other items."""
    parts: Sequence[ast.AST] = list(ast.iter_child_nodes(node))
    lazy = [
        one for one in syntax.own_nodes(parts) if isinstance(one, ast.Lambda | ast.GeneratorExp)
    ]
    targets = {
        one.id
        for clause in node.generators
        for one in ast.walk(clause.target)
        if isinstance(one, ast.Name)
    }
    has_closure = not targets.isdisjoint(syntax.names_read(*lazy))
    return (
        _can_defer(*parts)
        and not has_closure
        and not any(clause.is_async for clause in node.generators)
    )
