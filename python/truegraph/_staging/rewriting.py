"""Rewrites a function so that the runtime runs its branches and loops.

Each block becomes a closure over the function's variables, which the runtime can call any number
of times, and whose cells it can read and set. `return`, `break` and `continue` become flags.
"""

from __future__ import annotations

import ast
import copy
import functools
from dataclasses import dataclass
from types import CodeType

from .._record import source
from . import runtime as runtime_module
from . import syntax
from .expressions import (
    RUNTIME,
    Constants,
    Expressions,
    call,
    name,
    parameters,
    placed,
    runtime,
    thunk,
)
from .liveness import Liveness
from .plan import BranchInLoop, hoisted
from .sites import RESULT, RETURNED, CannotRewrite, Key, Site
from .syntax import Block, Jump

_FUNCTION, _OUTER, _ITEM = "_tg_function", "_tg_outer", "_tg_item"


@functools.lru_cache(maxsize=512)
def rewritten(code: CodeType, filename: str, taking_rest: frozenset[Key]) -> CodeType:
    """Code for the same function, with the same lines. Raises CannotRewrite."""
    original, statement = source.definition(code), source.top_statement(code)
    if original is None or statement is None:
        raise CannotRewrite("its source cannot be found")
    node = copy.deepcopy(original)
    body: Block = (
        node.body
        if isinstance(node, ast.FunctionDef)
        else [placed(ast.Return(node.body), node.body)]
    )
    arguments = node.args
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    for parameter in _parameters_of(arguments):
        parameter.annotation = None
    function = placed(_definition(_FUNCTION, arguments, body), node)
    constants = Constants(filename)
    _Function(function, code.co_name, constants, taking_rest, frozenset()).rewrite()
    function.lineno, function.col_offset = code.co_firstlineno, 0
    # It must close over the same names, since it gets the function's own cells.
    function.body.insert(0, _never([ast.Expr(name(one)) for one in code.co_freevars], function))

    top: ast.stmt = _definition(_OUTER, parameters(*code.co_freevars), [function])
    if class_name := _class_around(statement, original):  # which mangles private names
        top = ast.parse(f"class {class_name}: pass").body[0]
        top.body = [_definition(_OUTER, parameters(*code.co_freevars), [function])]  # type: ignore[attr-defined]
    try:
        module = source.compiled([placed(top, function)], code)
    except (SyntaxError, ValueError) as error:
        raise CannotRewrite(f"its rewritten form does not compile: {error}") from None
    made = next(one for one in source.nested_code(module) if one.co_name == _FUNCTION)
    if made.co_freevars != code.co_freevars:
        raise CannotRewrite("its rewritten form closes over other variables")
    objects = {RUNTIME: runtime_module, **constants.objects}
    return _linked(made, objects, (code, statement)).replace(
        co_name=code.co_name, co_qualname=code.co_qualname
    )


def _linked(
    code: CodeType, objects: dict[str, object], origin: tuple[CodeType, ast.stmt]
) -> CodeType:
    """Puts the objects in the place of their names, and adds what `source` looks for."""
    constants = [
        _linked(one, objects, origin)
        if isinstance(one, CodeType)
        else objects.get(one, one)
        if isinstance(one, str)
        else one
        for one in code.co_consts
    ]
    return code.replace(co_consts=(*constants, source.Origin(*origin)))


def _class_around(statement: ast.AST, wanted: source.Function) -> str | None:
    around = source.on_line(statement, wanted.lineno)
    return next((one.name for one in reversed(list(around)) if isinstance(one, ast.ClassDef)), None)


def _parameters_of(arguments: ast.arguments) -> list[ast.arg]:
    listed = (
        *arguments.posonlyargs,
        *arguments.args,
        arguments.vararg,
        *arguments.kwonlyargs,
        arguments.kwarg,
    )
    return [one for one in listed if one is not None]


def _definition(called: str, arguments: ast.arguments, body: Block) -> ast.FunctionDef:
    made = ast.parse("def f(): pass").body[0]  # its fields differ between versions of Python
    assert isinstance(made, ast.FunctionDef)
    made.name, made.args, made.body = called, arguments, body
    return made


def _never(block: Block, like: ast.stmt) -> ast.stmt:
    """Only the compiler's table of names sees the block."""
    place = ast.Pass(lineno=like.lineno, end_lineno=like.lineno, col_offset=0, end_col_offset=0)
    return placed(ast.If(ast.Constant(False), [*block, ast.Pass()], []), place)


def _assign(target: str, value: ast.expr | bool, like: ast.AST) -> ast.stmt:
    given = ast.Constant(value) if isinstance(value, bool) else value
    return placed(ast.Assign([ast.Name(target, ast.Store())], given), like)


def _has_inner_truth(pattern: ast.pattern) -> bool:
    """Such a pattern tests with `is`, which a symbolic condition fails."""
    return any(
        isinstance(one, ast.MatchSingleton) and one.value is not None and one is not pattern
        for one in ast.walk(pattern)
    )


@dataclass(frozen=True)
class _Place:
    is_in_closure: bool = False
    loop: int = 0  # the number of the innermost, from 1
    is_in_try: bool = False


class _Function:
    def __init__(
        self,
        node: ast.FunctionDef,
        called: str,
        constants: Constants,
        taking_rest: frozenset[Key],
        outer: frozenset[str],
    ) -> None:
        self._node, self._called, self._constants, self._taking_rest = (
            node,
            called,
            constants,
            taking_rest,
        )
        self._is_generator = syntax.suspends(*node.body)
        node.body.append(placed(ast.Return(ast.Constant(None)), node.body[-1]))
        self._hoistable = self._hoist_branches()
        syntax.normalize(node.body, lambda branch: constants.key(branch, "branch") in taking_rest)
        own_nodes = list(syntax.own_nodes(node.body))
        declared = {
            kind: {one for at in own_nodes if isinstance(at, kind) for one in at.names}
            for kind in (ast.Global, ast.Nonlocal)
        }
        self._globals, self._nonlocals = declared[ast.Global], declared[ast.Nonlocal]
        self._parameters = [one.arg for one in _parameters_of(node.args)]
        loop_count = sum(isinstance(one, ast.For | ast.While) for one in own_nodes)
        self._flags = {
            self._flag(kind, loop)
            for kind in (ast.Break, ast.Continue)
            for loop in range(1, loop_count + 1)
        } | {RETURNED}
        bound = (
            (syntax.names_bound(node.body) | set(self._parameters))
            - self._globals
            - self._nonlocals
        )
        self._own = frozenset(bound | self._flags | {RESULT})
        self._outer = outer | self._own

        finals = [one for at in own_nodes for one in getattr(at, "finalbody", ())]
        if syntax.jumps(*finals):
            raise CannotRewrite("it jumps out of a `finally`")
        self._lasting = frozenset(syntax.names_captured(node.body) | syntax.names_read(*finals))
        if "locals" in syntax.names_read(*node.body):
            self._lasting = frozenset(bound)
        self._liveness = Liveness(node.body)
        positional = [*node.args.posonlyargs, *node.args.args]
        self._expressions = Expressions(
            constants, self._own, outer, positional[0].arg if positional else None
        )
        self._loop_count = self._closure_count = 0

    def _hoist_branches(self) -> set[Key]:
        """Puts a loop into both sides of a branch on a flag that it tests, where the plan says so.

        What the loop's passes leave for each other then needs no merging. Gives the branches for
        which that is possible.
        """
        body, possible = self._node.body, set()
        declared = [
            at for at in syntax.own_nodes(body) if isinstance(at, ast.Global | ast.Nonlocal)
        ]
        own = syntax.names_bound(body) | {one.arg for one in _parameters_of(self._node.args)}
        own -= {one for statement in declared for one in statement.names}
        wanted: dict[ast.stmt, set[str]] = {}
        for branch, loop, names in syntax.steady_tests(body):
            key = self._constants.key(branch, "branch")
            if names & own and key not in possible:  # the outermost loop comes first
                possible.add(key)
                if hoisted(key) in self._taking_rest:
                    wanted.setdefault(loop, set()).update(names & own)
        for loop, names in reversed(wanted.items()):
            for flag in sorted(names):
                then = [_assign(flag, call("settled", loop, name(flag)), loop), loop]
                otherwise = [_assign(flag, False, loop), copy.deepcopy(loop)]
                choice = ast.If(call("varies", loop, name(flag)), then, otherwise)
                syntax.replace(body, loop, placed(choice, loop))
        return possible

    def rewrite(self) -> None:
        node, first = self._node, self._node.body[0]
        last = node.body[-1]
        body = self._block(node.body, _Place())
        unbound = sorted(self._own - set(self._parameters))
        node.body = [
            *self._declarations(self._globals, self._nonlocals, first),
            _never([_assign(one, False, first) for one in unbound], first),
            *(_assign(flag, False, first) for flag in sorted(self._flags)),
            _assign(RESULT, runtime("UNREAD", first), first),
            *body,
            placed(
                ast.Return(
                    self._returned(call("load", last, name(RESULT)))
                    if not self._is_generator
                    else None
                ),
                last,
            ),
        ]

    def _returned(self, value: ast.expr) -> ast.expr:
        return call("plain", value, value) if self._called == "__bool__" else value

    @staticmethod
    def _declarations(global_names: set[str], nonlocal_names: set[str], like: ast.AST) -> Block:
        pairs = (ast.Global, global_names), (ast.Nonlocal, nonlocal_names)
        return [placed(kind(sorted(names)), like) for kind, names in pairs if names]

    @staticmethod
    def _flag(kind: Jump, loop: int) -> str:
        return RETURNED if kind is ast.Return else f"_tg_{kind.__name__.lower()}{loop}"

    def _flags_of(self, statements: Block, place: _Place) -> list[str]:
        return sorted(self._flag(kind, place.loop) for kind in syntax.jumps(*statements))

    def _site(self, statement: ast.stmt, part: str, live: frozenset[str]) -> Site:
        key = self._constants.key(statement, part)
        kind = BranchInLoop if key in self._hoistable else Site
        return kind(key, self._own, live | self._lasting | self._flags | {RESULT}, self._lasting)

    def _closure(self, body: Block, like: ast.AST, out: Block, *names: str) -> ast.expr:
        """Defines a function in `out`, and gives its name."""
        self._closure_count += 1
        assigned = syntax.names_bound(body) & (self._own | self._nonlocals)
        declarations = self._declarations(self._globals, assigned, like)
        made = _definition(
            f"_tg_block{self._closure_count}",
            parameters(*names),
            [*declarations, *(body or [ast.Pass()])],
        )
        out.append(placed(made, like))
        return name(made.name)

    def _is_staged(self, statement: ast.stmt) -> bool:
        return not self._is_generator or not (syntax.suspends(statement) or syntax.jumps(statement))

    def _block(self, block: Block, place: _Place) -> Block:
        out: Block = []
        for at, statement in enumerate(block):
            rest = block[at + 1 :]
            flags = self._flags_of([statement], place) if self._is_staged(statement) else []
            out += self._statement(statement, place, bool(rest))
            if isinstance(statement, ast.Return | ast.Break | ast.Continue):
                break
            if flags and rest:
                return out + self._unless(flags, rest, place, statement)
        return out

    def _unless(self, flags: list[str], block: Block, place: _Place, cause: ast.stmt) -> Block:
        """The block, for the paths that have set none of the flags."""
        out: Block = []
        like = getattr(cause, "test", cause)
        site = self._site(
            cause,
            "branch around what follows",
            self._liveness.at_block_end[cause] | self._liveness.at_block_end[block[0]],
        )
        known = [_assign(flag, False, like) for flag in flags]
        then = self._closure(
            known + self._block(block, _Place(True, place.loop, place.is_in_try)), like, out
        )
        test = call("none_of", like, *map(name, flags))
        return [
            *out,
            placed(
                ast.Expr(
                    call(
                        "branch",
                        like,
                        self._constants.of(site),
                        test,
                        then,
                        runtime("nothing", like),
                    )
                ),
                like,
            ),
        ]

    def _statement(self, node: ast.stmt, place: _Place, has_rest: bool) -> Block:
        match node:
            case ast.If() if self._is_staged(node):
                return self._if(node, place, has_rest)
            case ast.For() | ast.While() if self._is_staged(node):
                return self._loop(node, place)
            case ast.Return() | ast.Break() | ast.Continue() if place.is_in_closure:
                return self._jump(node, place)
            case ast.Return(value=ast.expr() as value):
                return [placed(ast.Return(self._returned(self._expressions.visit(value))), node)]
            case ast.Global() | ast.Nonlocal() | ast.AnnAssign(value=None):
                return [placed(ast.Pass(), node)]
            case ast.AnnAssign(value=ast.expr() as value):
                return [self._expressions.visit(placed(ast.Assign([node.target], value), node))]
            case ast.AugAssign(target=ast.Name(id=variable)) if variable in self._outer:
                return self._update(node, variable)
            case ast.Assert():
                node.test = call("holds", node.test, self._expressions.test(node.test))
                node.msg = node.msg and self._expressions.visit(node.msg)
                return [node]
            case ast.FunctionDef() | ast.ClassDef():
                self._nested(node)
                return [node]
            case ast.AsyncFunctionDef():
                raise CannotRewrite("it defines a coroutine")
        return [
            self._compound(node, place) if syntax.blocks_of(node) else self._expressions.visit(node)
        ]

    def _update(self, node: ast.AugAssign, variable: str) -> Block:
        self._expressions.visit(node)
        if not isinstance(node.op, ast.Add | ast.Sub):
            return [_assign(variable, call("load", node, name(variable)), node), node]
        site = self._constants.of(Site(self._constants.key(node, "sum")))
        node.value = call("addend", node.value, site, name(variable), node.value)
        return [_assign(variable, call("bound", node, name(variable)), node), node]

    def _nested(self, node: ast.FunctionDef | ast.ClassDef) -> None:
        if isinstance(node, ast.FunctionDef):
            node.args.defaults = list(map(self._expressions.visit, node.args.defaults))
            node.args.kw_defaults = [
                one and self._expressions.visit(one) for one in node.args.kw_defaults
            ]
            _Function(node, node.name, self._constants, self._taking_rest, self._outer).rewrite()
            return
        for member in node.body:
            if isinstance(member, ast.FunctionDef | ast.ClassDef):
                self._nested(member)
            elif not self._outer.isdisjoint(syntax.names_read(member)):
                raise CannotRewrite("it defines a class whose body reads its variables")

    def _jump(self, node: ast.Return | ast.Break | ast.Continue, place: _Place) -> Block:
        out: Block = []
        if isinstance(node, ast.Return):
            out.append(
                _assign(
                    RESULT,
                    self._expressions.visit(node.value or placed(ast.Constant(None), node)),
                    node,
                )
            )
        return [
            *out,
            _assign(self._flag(type(node), place.loop), True, node),
            placed(ast.Return(None), node),
        ]

    def _if(self, node: ast.If, place: _Place, has_rest: bool) -> Block:
        site = self._site(node, "branch", self._liveness.at_merge[node])
        site.is_in_try = place.is_in_try
        site.can_take_rest = has_rest and not self._is_generator
        raising = [
            outcome
            for outcome, side in ((True, node.body), (False, node.orelse))
            if syntax.always_raises(side)
        ]
        site.raising_side = raising[0] if len(raising) == 1 and not place.is_in_try else None
        out: Block = []
        inside, like = _Place(True, place.loop, place.is_in_try), node.test
        sides = [
            self._closure(self._block(side, inside), like, out)
            if side
            else runtime("nothing", like)
            for side in (node.body, node.orelse)
        ]
        staged = call(
            "branch", like, self._constants.of(site), self._expressions.test(node.test), *sides
        )
        return [*out, placed(ast.Expr(staged), like)]

    def _loop(self, node: ast.For | ast.While, place: _Place) -> Block:
        self._loop_count += 1
        inside = _Place(True, self._loop_count, place.is_in_try)
        like = node.iter if isinstance(node, ast.For) else node.test
        flags = self._flags_of(node.body, inside)
        skipping = self._flag(ast.Continue, inside.loop)
        stopping = [flag for flag in flags if flag != skipping]
        site = self._site(node, "loop", self._liveness.at_merge[node])
        site.live -= {skipping}

        out: Block = []
        body = [_assign(flag, False, like) for flag in flags]
        if isinstance(node, ast.For):
            body.append(
                placed(ast.Assign([self._expressions.visit(node.target)], name(_ITEM)), node.target)
            )
            step = self._closure(body + self._block(node.body, inside), like, out, _ITEM)
            how, head = "for_loop", self._expressions.iterable(node.iter)
        else:
            step = self._closure(body + self._block(node.body, inside), like, out)
            how, head = (
                "while_loop",
                self._closure([ast.Return(self._expressions.test(node.test))], like, out),
            )
        goes_on = thunk(call("none_of", like, *map(name, stopping)))
        out.append(
            placed(ast.Expr(call(how, like, self._constants.of(site), head, step, goes_on)), like)
        )
        if node.orelse:
            out += self._unless(stopping, node.orelse, place, node)
        return out + [_assign(flag, False, like) for flag in flags if flag != RETURNED]

    def _compound(self, node: ast.stmt, place: _Place) -> ast.stmt:
        """A `try`, a `with` or a `match`; or in a generator, what cannot go into a closure."""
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
        if not isinstance(node, ast.Try | ast.TryStar):
            for block in syntax.blocks_of(node):
                block[:] = self._block(block, place)
            return node

        flags = [] if self._is_generator else self._flags_of(node.body, place)
        if node.orelse:
            node.orelse = (
                self._unless(flags, node.orelse, place, node)
                if flags
                else self._block(node.orelse, place)
            )
        node.body = self._block(
            node.body,
            _Place(place.is_in_closure, place.loop, place.is_in_try or bool(node.handlers)),
        )
        for handler in node.handlers:
            handler.type = handler.type and visit(handler.type)
            # An exception cancels the jump that was under way.
            handler.body = [_assign(flag, False, handler) for flag in flags] + self._block(
                handler.body, place
            )
        node.finalbody = self._block(node.finalbody, place)
        return node
