"""Tells whether the model would go on after an error in its arithmetic on numbers."""

from __future__ import annotations

import ast
import contextlib
import itertools
import sys
from types import FrameType

from . import running, scopes, source

_ERRORS = (ZeroDivisionError, OverflowError, ValueError)


def may_catch() -> bool:
    frames = running.model_frames(sys._getframe(1))
    return any(frame.f_code.co_exceptiontable and _may_catch(frame) for frame in frames)


def is_in_try(frame: FrameType) -> bool:
    """Whether the running statement is in the body of a `try` of its own that has handlers."""
    path = source.enclosing(frame.f_code, frame.f_lasti) if frame.f_code.co_exceptiontable else []
    return any(
        isinstance(outer, ast.Try) and outer.handlers and inner in outer.body
        for outer, inner in itertools.pairwise(path)
    )


def _may_catch(frame: FrameType) -> bool:
    here = running.expression(frame)
    if here is None:
        return True
    path = [here.node, *here.scope.tree.around(here.node)]
    for inner, outer in itertools.pairwise(path):
        if outer is here.function:
            return False
        if isinstance(outer, ast.Try | ast.TryStar) and inner in outer.body:
            if any(_goes_on(handler, here.scope) for handler in outer.handlers):
                return True
        elif isinstance(outer, ast.With) and any(_suppresses(i, here.scope) for i in outer.items):
            return True
    return here.function is None  # rebuilt from the bytecode, which shows no handlers


def _goes_on(handler: ast.ExceptHandler, scope: scopes.Scope) -> bool:
    leaves = any(
        isinstance(node, ast.Return | ast.Break | ast.Continue) for node in ast.walk(handler)
    )
    if isinstance(handler.body[-1], ast.Raise) and not leaves:
        return False
    if handler.type is None:
        return True
    names = handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
    kinds = [scope.meaning(name) for name in names]
    return any(not isinstance(k, type) or issubclass(e, k) for k in kinds for e in _ERRORS)


def _suppresses(item: ast.withitem, scope: scopes.Scope) -> bool:
    manager = item.context_expr
    return isinstance(manager, ast.Call) and scope.meaning(manager.func) is contextlib.suppress
