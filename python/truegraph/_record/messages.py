"""Tells when a number or a tensor is made text only for a message, which needs no guard.

Models print shapes, and libraries pass `f"wrong height {height}"` to checks that never show it.
Text that goes anywhere else, such as into a key, may decide what the model does.
"""

from __future__ import annotations

import ast
import logging
import sys
import types
from types import CodeType, FrameType

from .. import _locations, _torch
from . import running, source
from .text_flow import Flow

# The second words an error for each overload of an operator that does not fit.
_ONLY_SHOWING = logging.LogRecord.getMessage.__code__, _torch.CHOOSING_AN_OVERLOAD
_CONVERSIONS = ("__repr__", "__str__", "__format__")
_REDIRECTING = frozenset({"redirect_stdout", "redirect_stderr", "stdout", "stderr"})
_READING = frozenset({"getvalue", "read", "readline", "readlines"})


def is_for_message() -> bool:
    """Whether the nearest code that may be a model's wants text only to show it."""
    if any(_collects_output(one.f_code) for one in running.model_frames(sys._getframe(1))):
        return False
    if _locations.caller().f_code in _ONLY_SHOWING:
        return True
    frame = next(running.model_frames(sys._getframe(1)), None)
    return frame is not None and _makes_message(frame)


def _collects_output(code: CodeType) -> bool:
    """Whether the function may read back what is printed or warned of while it runs."""
    names = code.co_names
    if not _REDIRECTING.isdisjoint(names) and not _READING.isdisjoint(names):
        return True
    keywords = (constant for constant in code.co_consts if type(constant) is tuple)
    return "catch_warnings" in names and any("record" in words for words in keywords)


def _flow(here: running.Running) -> Flow:
    flow = Flow(
        here.scope,
        here.function,
        may_return=lambda: _result_is_only_shown(here.home),
        may_raise=lambda: _errors_are_only_shown(here.home, flow, here.function),
    )
    return flow


def _makes_message(frame: FrameType) -> bool:
    here = running.expression(frame)
    if here is None:
        return False
    if running.operation(frame) in running.FORMATTING:
        return not _may_be_a_width(here) and _flow(here).is_only_shown(here.node)
    return _flow(here).makes_message(here.node)


def _may_be_a_width(here: running.Running) -> bool:
    """As in `f"{name:{n}}"`, where the number decides whether there is any text."""
    parts = (*here.scope.tree.around(here.node), *ast.walk(here.node))
    styles = [part.format_spec for part in parts if isinstance(part, ast.FormattedValue)]
    return any(
        isinstance(part, ast.FormattedValue) for one in styles if one for part in ast.walk(one)
    )


def _result_is_only_shown(frame: FrameType) -> bool:
    caller = next(running.model_frames(frame.f_back), None)
    here = running.expression(caller) if caller else None
    if caller is None or here is None:
        return False
    if isinstance(here.node, ast.Call):
        callee = here.scope.meaning(here.node.func)
        callee = callee.__func__ if isinstance(callee, types.MethodType) else callee
        if isinstance(callee, types.FunctionType) and callee.__code__ is frame.f_code:
            return _flow(here).is_only_shown(here.node)
    return frame.f_code.co_name in _CONVERSIONS and _makes_message(caller)


def _errors_are_only_shown(frame: FrameType, flow: Flow, function: source.Function | None) -> bool:
    """Whether no function of the model's that is under way reads an exception that it catches."""
    if function is not None and not flow.handlers_only_show(function):
        return False
    callers = (one for one in running.model_frames(frame.f_back) if one.f_code.co_exceptiontable)
    caller = next(callers, None)
    if caller is None:
        return True
    here = running.expression(caller)
    if here is None:
        return _errors_are_only_shown(caller, flow, None)
    return _errors_are_only_shown(here.home, _flow(here), here.function)
