"""Which variables may still be read where paths meet. The others need not be merged.

A mistake here costs a guard, not a wrong graph: reading a variable that was not merged is noticed.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass, replace

from . import syntax

Names = frozenset[str]


@dataclass(frozen=True)
class _Targets:
    """What is read after each way of leaving a block early."""

    after_break: Names = frozenset()
    after_continue: Names = frozenset()
    after_raise: Names = frozenset()


class Liveness:
    def __init__(self, body: syntax.Block) -> None:
        self.at_merge: dict[ast.stmt, Names] = {}  # after an `if`; at the head of a loop
        self.at_block_end: dict[ast.stmt, Names] = {}  # of the block that holds the statement
        self._block(body, frozenset(), _Targets())

    def _block(self, block: syntax.Block, after: Names, targets: _Targets) -> Names:
        live, leaving = after, _with_jumps(after, block, targets)
        for statement in reversed(block):
            self.at_block_end[statement] = leaving
            live = self._statement(statement, live, targets) | targets.after_raise
        return live

    def _statement(self, statement: ast.stmt, after: Names, targets: _Targets) -> Names:
        match statement:
            case ast.Return() | ast.Raise():
                return frozenset(syntax.names_read(statement))
            case ast.Break():
                return targets.after_break
            case ast.Continue():
                return targets.after_continue
            case ast.Assign():
                assigned = syntax.names_bound(statement.targets)
                return (after - assigned) | syntax.names_read(statement)
            case ast.If():
                self.at_merge[statement] = _with_jumps(after, [statement], targets)
                then = self._block(statement.body, after, targets)
                otherwise = self._block(statement.orelse, after, targets)
                return then | otherwise | syntax.names_read(statement.test)
            case ast.For() | ast.While():
                return self._loop(statement, after, targets)
        # Any part of a `try`, a `with` or a `match` may be followed by any other.
        everything = after | syntax.names_read(statement)
        handling = after if isinstance(statement, ast.With) else everything
        inside = replace(targets, after_raise=targets.after_raise | handling)
        for block in syntax.blocks_of(statement):
            self._block(block, handling, inside)
        return _with_jumps(everything, [statement], targets)

    def _loop(self, loop: ast.For | ast.While, after: Names, targets: _Targets) -> Names:
        is_for = isinstance(loop, ast.For)
        head_part = loop.target if isinstance(loop, ast.For) else loop.test
        head = after | self._block(loop.orelse, after, targets) | syntax.names_read(head_part)
        assigned = syntax.names_bound([head_part]) if is_for else set()
        # What a pass reads first is known after one walk; the second tells the statements in it.
        for _ in range(2):
            inside = replace(targets, after_break=after, after_continue=head)
            head |= self._block(loop.body, head, inside) - assigned
        self.at_merge[loop] = head
        return head | syntax.names_read(getattr(loop, "iter", None))


def _with_jumps(after: Names, block: syntax.Block, targets: _Targets) -> Names:
    kinds = syntax.jumps(*block)
    live = after | targets.after_raise
    live |= targets.after_break if ast.Break in kinds else frozenset()
    return live | (targets.after_continue if ast.Continue in kinds else frozenset())
