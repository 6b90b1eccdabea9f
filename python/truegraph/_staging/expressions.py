"""Rewrites expressions: tests stay symbolic, and whatever chooses or repeats calls the runtime."""

from __future__ import annotations

import ast
import copy

from . import syntax
from .nodes import ITEM, RUNTIME, Constants, call, name, placed, runtime, thunk
from .sites import CannotRewrite, Site

_FOLD = "_tg_fold"
_SEEING_THE_FRAME = {"vars": 1, "dir": 1, "eval": 2, "exec": 2}  # with fewer arguments than that


def _can_defer(*nodes: ast.AST) -> bool:
    """Whether they mean the same inside a lambda."""
    return not syntax.suspends(*nodes) and not syntax.has(nodes, ast.NamedExpr)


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
        skipped = thunk(ast.Constant(not is_and))
        sides = (rest, skipped) if is_and else (skipped, rest)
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
        return call("and_or", first, site, is_and, self.visit(first), rest)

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
        constants = (one.value for one in operands if isinstance(one, ast.Constant))
        if any(isinstance(value, str | None) for value in constants):
            return self.generic_visit(node)
        comparison = ast.Constant(type(node.ops[0]).__name__)
        return call("compare", node, comparison, *map(self.visit, operands))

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
        callee = node.func.id if isinstance(node.func, ast.Name) else None
        callee = None if callee in self._loaded else callee  # a variable hides the builtin
        if callee == "super" and not node.args and self._first:
            node.args = [name("__class__"), name(self._first)]
            return placed(node, node)
        if callee == "locals":
            names = [one for one in sorted(self._own) if not one.startswith("_tg_")]
            return call("variables", node, thunk(ast.Tuple(list(map(name, names)), ast.Load())))
        if callee and len(node.args) < _SEEING_THE_FRAME.get(callee, 0):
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
        last_line = callee.end_lineno if isinstance(callee, ast.Attribute) else None
        if last_line and last_line != node.lineno:  # as the compiler places a method's call
            made.lineno, made.col_offset = last_line, 0
        return made

    def iterable(self, node: ast.expr) -> ast.expr:
        """For the head of a `for`."""
        match node:
            case ast.Call(ast.Name(one)) if one in ("super", "locals", "list", *_SEEING_THE_FRAME):
                pass
            case ast.Call():
                return self._prepared("iterated", node, [self.iterable(one) for one in node.args])
        return self.visit(node)

    def visit_ListComp(self, node: ast.ListComp) -> ast.AST:
        if not _can_stage(node):
            return self.generic_visit(node)
        return call("collect", node, self._clauses(node))

    def _clauses(self, node: ast.ListComp | ast.GeneratorExp) -> ast.expr:
        """A function that adds each item to the fold that it is given."""
        add = ast.Attribute(name(_FOLD), "add", ast.Load())
        inner: ast.expr = placed(ast.Call(add, [self.visit(node.elt)], []), node.elt)
        for clause in reversed(node.generators):
            for test in reversed(clause.ifs):
                site = self._site(test, "branch in a comprehension")
                sides = thunk(inner), runtime("nothing", test)
                inner = call("branch", test, site, self.test(test), *sides)
            # A comprehension of one item binds the target.
            binding = ast.comprehension(clause.target, ast.Tuple([name(ITEM)], ast.Load()), [], 0)
            body = thunk(ast.ListComp(inner, [binding]), ITEM)
            goes_on = ast.Attribute(name(_FOLD), "goes_on", ast.Load())
            site = self._site(clause.iter, "loop in a comprehension")
            inner = call("for_loop", clause.iter, site, self.iterable(clause.iter), body, goes_on)
        return placed(thunk(inner, _FOLD), node)


def _can_stage(node: ast.ListComp | ast.GeneratorExp) -> bool:
    """A closure made in it would share one variable with those of the other items."""
    parts = list(ast.iter_child_nodes(node))
    below = syntax.own_nodes(parts)
    closures = [one for one in below if isinstance(one, ast.Lambda | ast.GeneratorExp)]
    targets = syntax.names_bound(clause.target for clause in node.generators)
    is_async = any(clause.is_async for clause in node.generators)
    return _can_defer(*parts) and not is_async and targets.isdisjoint(syntax.names_read(*closures))
