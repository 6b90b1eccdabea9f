"""Rewrites a function's statements, so that the runtime runs its branches and loops.

Each block becomes a closure over the function's variables, which the runtime can call any number
of times, and whose cells it can read and set. `return`, `break` and `continue` become flags.
"""

from __future__ import annotations

import ast
import copy
from dataclasses import dataclass, replace

from . import nodes, syntax
from .expressions import Expressions
from .liveness import Liveness
from .nodes import ITEM, Constants, assign, call, call_statement, name, placed, runtime, thunk
from .plan import BranchInLoop, hoisted
from .sites import RESULT, RETURNED, CannotRewrite, Key, Site
from .syntax import Block, Jump


def _has_inner_truth(pattern: ast.pattern) -> bool:
    """Such a pattern tests with `is`, which a symbolic condition fails."""
    return any(
        isinstance(one, ast.MatchSingleton) and one.value is not None and one is not pattern
        for one in ast.walk(pattern)
    )


@dataclass(frozen=True)
class _Context:
    is_in_closure: bool = False
    loop: int = 0  # the number of the innermost, from 1
    is_in_try: bool = False


class Statements:
    """`outer` has the variables of the functions around this one, if those are rewritten too."""

    def __init__(
        self,
        node: ast.FunctionDef,
        called: str,
        constants: Constants,
        taking_rest: frozenset[Key],
        outer: frozenset[str],
    ) -> None:
        self._node, self._called = node, called
        self._constants, self._taking_rest = constants, taking_rest
        self._is_generator = syntax.suspends(*node.body)
        self._globals = syntax.names_declared(node.body, ast.Global)
        self._nonlocals = syntax.names_declared(node.body, ast.Nonlocal)
        self._parameters = {one.arg for one in nodes.parameters_of(node.args)}
        bound = syntax.names_bound(node.body) | self._parameters
        bound -= self._globals | self._nonlocals

        node.body.append(placed(ast.Return(ast.Constant(None)), node.body[-1]))
        self._hoistable = self._hoist_branches(bound)
        syntax.normalize(node.body, lambda branch: constants.key(branch, "branch") in taking_rest)
        own_nodes = list(syntax.own_nodes(node.body))
        loops = range(1, 1 + sum(isinstance(one, ast.For | ast.While) for one in own_nodes))
        jumps = ast.Break, ast.Continue
        self._flags = {RETURNED, *(self._flag(kind, loop) for kind in jumps for loop in loops)}
        self._own = frozenset(bound | self._flags | {RESULT})
        self._outer = outer | self._own

        finals = [one for at in own_nodes for one in getattr(at, "finalbody", ())]
        if syntax.jumps(*finals):
            raise CannotRewrite("it jumps out of a `finally`")
        self._always_live = frozenset(syntax.names_captured(node.body) | syntax.names_read(*finals))
        if "locals" in syntax.names_read(*node.body):
            self._always_live = frozenset(bound)
        self._liveness = Liveness(node.body)
        first = next((one.arg for one in (*node.args.posonlyargs, *node.args.args)), None)
        self._expressions = Expressions(constants, self._own, outer, first)
        self._loop_count = self._closure_count = 0

    def _hoist_branches(self, own: set[str]) -> set[Key]:
        """Puts a loop into both sides of a branch on a flag that it tests, where the plan says so.

        What the loop's passes leave for each other then needs no merging. Gives the branches for
        which that is possible.
        """
        body, possible = self._node.body, set()
        wanted: dict[ast.stmt, set[str]] = {}
        for branch, loop, names in syntax.invariant_tests(body):
            key = self._constants.key(branch, "branch")
            if names & own and key not in possible:  # the outermost loop comes first
                possible.add(key)
                if hoisted(key) in self._taking_rest:
                    wanted.setdefault(loop, set()).update(names & own)
        for loop, names in reversed(wanted.items()):
            for flag in sorted(names):
                then = [assign(flag, call("hoisted_value", loop, name(flag)), loop), loop]
                otherwise = [assign(flag, False, loop), copy.deepcopy(loop)]
                choice = ast.If(call("hoisted_test", loop, name(flag)), then, otherwise)
                syntax.replace(body, loop, placed(choice, loop))
        return possible

    def rewrite(self) -> None:
        node = self._node
        first, last = node.body[0], node.body[-1]
        body = self._block(node.body, _Context())
        result = None if self._is_generator else self._returned(call("load", last, name(RESULT)))
        unbound = sorted(self._own - self._parameters)
        node.body = [
            *self._declarations(self._nonlocals, first),
            nodes.never([assign(one, False, first) for one in unbound], first),
            *(assign(flag, False, first) for flag in sorted(self._flags)),
            assign(RESULT, runtime("UNREAD", first), first),
            *body,
            placed(ast.Return(result), last),
        ]

    def _returned(self, value: ast.expr) -> ast.expr:
        return call("plain", value, value) if self._called == "__bool__" else value

    def _declarations(self, nonlocals: set[str], like: ast.AST) -> Block:
        pairs = (ast.Global, self._globals), (ast.Nonlocal, nonlocals)
        return [placed(kind(sorted(names)), like) for kind, names in pairs if names]

    @staticmethod
    def _flag(kind: Jump, loop: int) -> str:
        return RETURNED if kind is ast.Return else f"_tg_{kind.__name__.lower()}{loop}"

    def _flags_of(self, statements: Block, context: _Context) -> list[str]:
        return sorted(self._flag(kind, context.loop) for kind in syntax.jumps(*statements))

    def _site(self, statement: ast.stmt, part: str, live: frozenset[str]) -> Site:
        key = self._constants.key(statement, part)
        kind = BranchInLoop if key in self._hoistable else Site
        live |= self._always_live | self._flags | {RESULT}
        return kind(key, self._own, live, live_after_return=self._always_live)

    def _closure(self, body: Block, like: ast.AST, out: Block, *names: str) -> ast.expr:
        """Defines a function in `out`, and gives its name."""
        self._closure_count += 1
        assigned = syntax.names_bound(body) & (self._own | self._nonlocals)
        body = [*self._declarations(assigned, like), *(body or [ast.Pass()])]
        made = nodes.definition(f"_tg_block{self._closure_count}", nodes.parameters(*names), body)
        out.append(placed(made, like))
        return name(made.name)

    def _is_staged(self, statement: ast.stmt) -> bool:
        return not self._is_generator or not (syntax.suspends(statement) or syntax.jumps(statement))

    def _block(self, block: Block, context: _Context) -> Block:
        out: Block = []
        for at, statement in enumerate(block):
            rest = block[at + 1 :]
            flags = self._flags_of([statement], context) if self._is_staged(statement) else []
            out += self._statement(statement, context, bool(rest))
            if isinstance(statement, ast.Return | ast.Break | ast.Continue):
                break
            if flags and rest:
                return out + self._unless(flags, rest, context, statement)
        return out

    def _unless(self, flags: list[str], block: Block, context: _Context, cause: ast.stmt) -> Block:
        """The block, for the paths that have set none of the flags."""
        out: Block = []
        like = getattr(cause, "test", cause)
        live = self._liveness.at_block_end[cause] | self._liveness.at_block_end[block[0]]
        site = self._constants.of(self._site(cause, "branch around what follows", live))
        body = [assign(flag, False, like) for flag in flags]
        body += self._block(block, replace(context, is_in_closure=True))
        then, test = self._closure(body, like, out), call("none_of", like, *map(name, flags))
        return [*out, call_statement("branch", like, site, test, then, runtime("nothing", like))]

    def _statement(self, node: ast.stmt, context: _Context, has_rest: bool) -> Block:
        match node:
            case ast.If() if self._is_staged(node):
                return self._if(node, context, has_rest)
            case ast.For() | ast.While() if self._is_staged(node):
                return self._loop(node, context)
            case ast.Return() | ast.Break() | ast.Continue() if context.is_in_closure:
                return self._jump(node, context)
            case ast.Return(value=ast.expr() as value):
                return [placed(ast.Return(self._returned(self._expressions.visit(value))), node)]
            case ast.Global() | ast.Nonlocal() | ast.AnnAssign(value=None):
                return [placed(ast.Pass(), node)]
            case ast.AnnAssign(value=ast.expr() as value):
                return [self._expressions.visit(placed(ast.Assign([node.target], value), node))]
            case ast.AugAssign(target=ast.Name(id=variable)) if variable in self._outer:
                return self._update(node, variable)
            case ast.Assert():
                node.test = call("assertion", node.test, self._expressions.test(node.test))
                node.msg = node.msg and self._expressions.visit(node.msg)
                return [node]
            case ast.FunctionDef() | ast.ClassDef():
                self._nested(node)
                return [node]
            case ast.AsyncFunctionDef():
                raise CannotRewrite("it defines a coroutine")
        if syntax.blocks_of(node):
            return [self._compound(node, context)]
        return [self._expressions.visit(node)]

    def _update(self, node: ast.AugAssign, variable: str) -> Block:
        self._expressions.visit(node)
        if not isinstance(node.op, ast.Add | ast.Sub):
            return [assign(variable, call("load", node, name(variable)), node), node]
        site = self._constants.of(Site(self._constants.key(node, "sum")))
        read = thunk(name(variable))  # which makes it a cell, as `in_place.py` needs
        node.value = call("addend", node.value, site, name(variable), node.value, read)
        return [assign(variable, call("bound", node, name(variable)), node), node]

    def _nested(self, node: ast.FunctionDef | ast.ClassDef) -> None:
        if isinstance(node, ast.FunctionDef):
            visit = self._expressions.visit
            node.args.defaults = [visit(one) for one in node.args.defaults]
            node.args.kw_defaults = [one and visit(one) for one in node.args.kw_defaults]
            Statements(node, node.name, self._constants, self._taking_rest, self._outer).rewrite()
            return
        for member in node.body:
            if isinstance(member, ast.FunctionDef | ast.ClassDef):
                self._nested(member)
            elif not self._outer.isdisjoint(syntax.names_read(member)):
                raise CannotRewrite("it defines a class whose body reads its variables")

    def _jump(self, node: ast.Return | ast.Break | ast.Continue, context: _Context) -> Block:
        out: Block = []
        if isinstance(node, ast.Return):
            result = node.value or placed(ast.Constant(None), node)
            out.append(assign(RESULT, self._expressions.visit(result), node))
        out.append(assign(self._flag(type(node), context.loop), True, node))
        return [*out, placed(ast.Return(None), node)]

    def _if(self, node: ast.If, context: _Context, has_rest: bool) -> Block:
        site = self._site(node, "branch", self._liveness.at_merge[node])
        site.is_in_try = context.is_in_try
        site.can_take_rest = has_rest and not self._is_generator
        then_raises, else_raises = map(syntax.always_raises, (node.body, node.orelse))
        if then_raises != else_raises and not context.is_in_try:
            site.raising_side = then_raises
        out: Block = []
        inside, like = replace(context, is_in_closure=True), node.test

        def side(block: Block) -> ast.expr:
            if not block:
                return runtime("nothing", like)
            return self._closure(self._block(block, inside), like, out)

        sides, test = (side(node.body), side(node.orelse)), self._expressions.test(node.test)
        return [*out, call_statement("branch", like, self._constants.of(site), test, *sides)]

    def _loop(self, node: ast.For | ast.While, context: _Context) -> Block:
        self._loop_count += 1
        inside = replace(context, is_in_closure=True, loop=self._loop_count)
        like = node.iter if isinstance(node, ast.For) else node.test
        flags = self._flags_of(node.body, inside)
        skipping = self._flag(ast.Continue, inside.loop)
        stopping = [flag for flag in flags if flag != skipping]
        site = self._site(node, "loop", self._liveness.at_merge[node])
        site.live -= {skipping}

        out: Block = []
        body = [assign(flag, False, like) for flag in flags]
        if isinstance(node, ast.For):
            target = self._expressions.visit(node.target)
            body.append(placed(ast.Assign([target], name(ITEM)), node.target))
            step = self._closure(body + self._block(node.body, inside), like, out, ITEM)
            how, head = "for_loop", self._expressions.iterable(node.iter)
        else:
            step = self._closure(body + self._block(node.body, inside), like, out)
            test = ast.Return(self._expressions.test(node.test))
            how, head = "while_loop", self._closure([test], like, out)
        goes_on = thunk(call("none_of", like, *map(name, stopping)))
        out.append(call_statement(how, like, self._constants.of(site), head, step, goes_on))
        if node.orelse:
            out += self._unless(stopping, node.orelse, context, node)
        return out + [assign(flag, False, like) for flag in flags if flag != RETURNED]

    def _compound(self, node: ast.stmt, context: _Context) -> ast.stmt:
        """A `try`, a `with` or a `match`; or in a generator, what cannot go into a closure."""
        if isinstance(node, ast.Try | ast.TryStar):
            return self._try(node, context)
        visit = self._expressions.visit
        for field in ("test", "iter", "target", "subject"):
            if hasattr(node, field):
                setattr(node, field, visit(getattr(node, field)))
        for item in getattr(node, "items", ()):
            visit(item)
        for case in getattr(node, "cases", ()):
            case.guard = case.guard and visit(case.guard)
            if _has_inner_truth(case.pattern):
                raise CannotRewrite("it matches a part of a value against True or False")
        if isinstance(node, ast.Match):
            node.subject = call("plain", node.subject, node.subject)
        for block in syntax.blocks_of(node):
            block[:] = self._block(block, context)
        return node

    def _try(self, node: ast.Try | ast.TryStar, context: _Context) -> ast.stmt:
        flags = [] if self._is_generator else self._flags_of(node.body, context)
        if node.orelse and flags:
            node.orelse = self._unless(flags, node.orelse, context, node)
        else:
            node.orelse = self._block(node.orelse, context)
        is_in_try = context.is_in_try or bool(node.handlers)
        node.body = self._block(node.body, replace(context, is_in_try=is_in_try))
        for handler in node.handlers:
            handler.type = handler.type and self._expressions.visit(handler.type)
            # An exception cancels the jump that was under way.
            cancelling = [assign(flag, False, handler) for flag in flags]
            handler.body = cancelling + self._block(handler.body, context)
        node.finalbody = self._block(node.finalbody, context)
        return node
