"""Questions about statements, and the few changes that keep them plain Python."""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable, Iterable, Iterator

from .._record import scopes

Block = list[ast.stmt]
Jump = type[ast.Return] | type[ast.Break] | type[ast.Continue]

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_DECLARATIONS = (ast.Global, ast.Nonlocal)


def own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """All that are below these, but not inside a nested function or class."""
    waiting = list(nodes)
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, _FUNCTIONS):
            waiting += ast.iter_child_nodes(node)


def has(nodes: Iterable[ast.AST], *kinds: type[ast.AST]) -> bool:
    return any(isinstance(node, kinds) for node in own_nodes(nodes))


def suspends(*nodes: ast.AST) -> bool:
    return has(nodes, ast.Yield, ast.YieldFrom, ast.Await)


def names_read(*nodes: ast.AST | None) -> set[str]:
    below = [inner for node in nodes if node for inner in ast.walk(node)]
    changed = [node.target for node in below if isinstance(node, ast.AugAssign)]
    used = [one for one in below if isinstance(one, ast.Name) and type(one.ctx) is not ast.Store]
    return {node.id for node in (*used, *changed) if isinstance(node, ast.Name)}


def names_bound(nodes: Iterable[ast.AST]) -> set[str]:
    below = list(own_nodes(nodes))
    targets = (node.target for node in below if isinstance(node, ast.comprehension))
    inner = {name for target in targets for name in ast.walk(target)}
    deleted = {one.id for one in below if isinstance(one, ast.Name) and type(one.ctx) is ast.Del}
    own = (one for one in below if one not in inner and not isinstance(one, _DECLARATIONS))
    return deleted | {name for node in own for name in scopes.bound_by(node) if name}


def names_declared(block: Block, kind: type[ast.Global | ast.Nonlocal]) -> set[str]:
    return {name for node in own_nodes(block) if isinstance(node, kind) for name in node.names}


def names_captured(block: Block) -> set[str]:
    """Those that a function or a generator made here may read at any later time."""
    later = [node for node in own_nodes(block) if isinstance(node, (*_FUNCTIONS, ast.GeneratorExp))]
    return names_read(*later)


def blocks_of(statement: ast.stmt) -> list[Block]:
    if isinstance(statement, _FUNCTIONS):
        return []
    clauses = [*getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
    own = [getattr(statement, name, None) for name in ("body", "orelse", "finalbody")]
    return [block for block in own if block is not None] + [clause.body for clause in clauses]


def jumps(*statements: ast.stmt) -> set[Jump]:
    """The kinds of jump that may leave these statements."""
    found: set[Jump] = set()
    for statement in statements:
        if isinstance(statement, ast.Return | ast.Break | ast.Continue):
            found.add(type(statement))
        elif isinstance(statement, ast.For | ast.While):
            found |= (jumps(*statement.body) & {ast.Return}) | jumps(*statement.orelse)
        else:
            found |= jumps(*(inner for block in blocks_of(statement) for inner in block))
    return found


def always_leaves(block: Block) -> bool:
    last = block[-1] if block else None
    if isinstance(last, ast.If):
        return always_leaves(last.body) and always_leaves(last.orelse)
    return isinstance(last, ast.Return | ast.Break | ast.Continue | ast.Raise)


def always_raises(block: Block) -> bool:
    return always_leaves(block) and not jumps(*block)


def normalize(block: Block, takes_rest: Callable[[ast.If], bool]) -> None:
    """Moves what follows an `if` into its sides, where one of them leaves or `takes_rest` says so.

    The sides then need no flag between them, and are merged only at the end of the block.
    """
    for at, statement in enumerate(block):
        statement = block[at] = _lifted(statement)
        rest = block[at + 1 :]
        if isinstance(statement, ast.If) and rest and not suspends(*block[at:]):
            sides = statement.body, statement.orelse
            staying = [side for side in sides if not always_leaves(side)]
            jumps_away = len(staying) == 1 and not any(map(always_raises, sides))
            if jumps_away or (len(staying) == 2 and takes_rest(statement)):
                del block[at + 1 :]
                for side in staying:
                    side += rest if side is staying[-1] else copy.deepcopy(rest)
        for inner in blocks_of(statement):
            normalize(inner, takes_rest)


def invariant_tests(block: Block) -> Iterator[tuple[ast.If, ast.stmt, set[str]]]:
    """Each `if` in a loop, that loop, and the flags in its test which the loop leaves alone."""
    for loop in own_nodes(block):
        if isinstance(loop, ast.For | ast.While) and not suspends(loop):
            assigned = names_bound([loop])
            for branch in own_nodes(loop.body):
                if isinstance(branch, ast.If):
                    yield branch, loop, _flags_in(branch.test) - assigned


def _flags_in(test: ast.expr) -> set[str]:
    match test:
        case ast.Name():
            return {test.id}
        case ast.UnaryOp(op=ast.Not()):
            return _flags_in(test.operand)
        case ast.BoolOp():
            return {name for value in test.values for name in _flags_in(value)}
    return set()


def replace(block: Block, old: ast.stmt, new: ast.stmt) -> None:
    for at, statement in enumerate(block):
        if statement is old:
            block[at] = new
            return
        for inner in blocks_of(statement):
            replace(inner, old, new)


def _lifted(statement: ast.stmt) -> ast.stmt:
    """`x = a if c else b` as an `if`, in which `x` need not be merged unless it is read."""
    if not isinstance(statement, ast.Assign | ast.Return):
        return statement
    choice, targets = statement.value, getattr(statement, "targets", ())
    if not isinstance(choice, ast.IfExp) or not all(type(one) is ast.Name for one in targets):
        return statement
    sides: list[Block] = []
    for value in (choice.body, choice.orelse):
        side = copy.copy(statement)
        side.value = value
        sides.append([side])
    return ast.copy_location(ast.If(choice.test, *sides), choice)
