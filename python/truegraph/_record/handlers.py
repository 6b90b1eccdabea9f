"""Tells whether the model would go on after an error in what it does with numbers."""

from __future__ import annotations

import ast
import contextlib
import functools
import itertools
import sys
from types import FrameType, FunctionType

from . import running, scopes, source

_ERRORS = (ZeroDivisionError, OverflowError, ValueError)


def may_catch() -> bool:
    frames = running.model_frames(sys._getframe(1))
    return any(
        _is_managed(frame) or (frame.f_code.co_exceptiontable and _may_catch(frame))
        for frame in frames
    )


def _is_managed(frame: FrameType) -> bool:
    """Whether the function is decorated with a context manager."""
    caller = frame.f_back
    return caller is not None and caller.f_code.co_qualname.startswith("ContextDecorator.")


def is_in_try(frame: FrameType) -> bool:
    """Whether the running statement is in the body of a `try` of its own that has handlers."""
    path = source.enclosing(frame.f_code, frame.f_lasti) if frame.f_code.co_exceptiontable else []
    return any(
        isinstance(outer, ast.Try) and outer.handlers and inner in outer.body
        for outer, inner in itertools.pairwise(path)
    )


def can_skip_cache(frame: FrameType) -> bool:
    """Whether `frame` is calling an `lru_cache`, and on a TypeError calls the function behind it.

    Libraries do so for symbolic sizes, since PyTorch's own cannot be hashed.
    """
    here = running.expression(frame) if frame.f_code.co_exceptiontable else None
    if here is None or not isinstance(call := here.node, ast.Call):
        return False
    scope = here.scope
    cache, statement = scope.meaning(call.func), scope.tree.statement_of(call)
    if statement is None or not isinstance(cache, functools._lru_cache_wrapper):
        return False
    match scope.tree.parents[statement]:
        case ast.Try([only], [ast.ExceptHandler(ast.expr() as kind, body=[first, *_])]) if (
            only is statement and scope.meaning(kind) is TypeError
        ):
            again = getattr(first, "value", None)
            return (
                isinstance(again, ast.Call)
                and scope.meaning(again.func) is cache.__wrapped__
                and _arguments(again) == _arguments(call)
            )
    return False


def _arguments(call: ast.Call) -> list[str]:
    return [ast.dump(argument) for argument in (*call.args, *call.keywords)]


def _may_catch(frame: FrameType) -> bool:
    here = running.expression(frame)
    if here is None:
        return True
    path = [here.node, *here.scope.tree.around(here.node)]
    for inner, outer in itertools.pairwise(path):
        if outer is here.function:
            return False
        if isinstance(outer, ast.Try | ast.TryStar):
            handlers = outer.handlers if inner in outer.body else []
            if any(map(_leaves, outer.finalbody)) or any(_goes_on(h, here.scope) for h in handlers):
                return True
        elif isinstance(outer, ast.With) and any(_may_suppress(i, here.scope) for i in outer.items):
            return True
    return here.function is None  # rebuilt from the bytecode, which shows no handlers


def _leaves(block: ast.AST) -> bool:
    return any(isinstance(node, ast.Return | ast.Break | ast.Continue) for node in ast.walk(block))


def _raises_again(handler: ast.ExceptHandler) -> bool:
    """Only the same error counts: another kind may be one that a caller catches."""
    raised = [node.exc for node in ast.walk(handler) if isinstance(node, ast.Raise)]
    is_same = all(error is None or ast.unparse(error) == handler.name for error in raised)
    return is_same and isinstance(handler.body[-1], ast.Raise) and not _leaves(handler)


def _goes_on(handler: ast.ExceptHandler, scope: scopes.Scope) -> bool:
    if _raises_again(handler):
        return False
    if handler.type is None:
        return True
    names = handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
    kinds = [scope.meaning(name) for name in names]
    return any(not isinstance(k, type) or issubclass(e, k) for k in kinds for e in _ERRORS)


def _may_suppress(item: ast.withitem, scope: scopes.Scope) -> bool:
    """Any context manager may, but PyTorch's, such as `no_grad` and `autocast`, do not."""
    manager = item.context_expr
    maker = scope.meaning(manager.func) if isinstance(manager, ast.Call) else None
    if not isinstance(maker, type | FunctionType):
        return True
    return maker is not contextlib.nullcontext and str(maker.__module__).split(".")[0] != "torch"
