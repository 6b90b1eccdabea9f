"""Tells when a number or a tensor is made text only for a message, which needs no guard.

Models print shapes, and libraries pass `f"wrong height {height}"` to checks that never show it.
Text that goes anywhere else, such as into a key, may decide what the model does.
"""

from __future__ import annotations

import ast
import dis
import logging
import sys
from types import CodeType, FrameType, FunctionType

from .. import _locations, _torch
from . import running, scopes
from .text_flow import Flow

_LOGGING = logging.LogRecord.getMessage.__code__
_EXCEPT_CLAUSE = dis.opmap["CHECK_EXC_MATCH"]
_CONVERSIONS = ("__repr__", "__str__", "__format__")
_REDIRECTING = frozenset({"redirect_stdout", "redirect_stderr", "stdout", "stderr"})
_READING = frozenset({"getvalue", "read", "readline", "readlines"})


def is_for_message() -> bool:
    """Whether the nearest code that may be a model's wants text only to show it."""
    asker, frames = _locations.caller().f_code, list(running.model_frames(sys._getframe(1)))
    if asker is _torch.CHOOSING_AN_OVERLOAD:
        # PyTorch's `toIValue` and `argumentToIValue` make text of an argument only for the error of
        # an overload that does not fit. `getOpWithStack` drops those errors at the first that fits,
        # and otherwise raises them all as one (torch/csrc/jit/python/pybind_utils.cpp).
        return _callers_only_show_errors(sys._getframe(1))
    if any(_collects_output(frame.f_code) for frame in frames):
        return False
    # A log record's text goes to filters and handlers, which are taken only to show it.
    return asker is _LOGGING or (bool(frames) and _makes_message(frames[0]))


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
        may_raise=lambda: _errors_are_only_shown(here, flow),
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
        callee = scopes.unbound(here.scope.meaning(here.node.func))
        if isinstance(callee, FunctionType) and callee.__code__ is frame.f_code:
            return _flow(here).is_only_shown(here.node)
    return frame.f_code.co_name in _CONVERSIONS and _makes_message(caller)


def _errors_are_only_shown(here: running.Running, flow: Flow) -> bool:
    """Whether neither this function nor a caller of it reads an exception that it catches."""
    if here.function is None:
        return _callers_only_show_errors(here.home)
    return flow.handlers_only_show(here.function) and _callers_only_show_errors(here.home.f_back)


def _callers_only_show_errors(innermost: FrameType | None) -> bool:
    for frame in running.model_frames(innermost):
        if not frame.f_code.co_exceptiontable:
            continue
        here = running.expression(frame)
        if here is not None and here.function is not None:
            return _errors_are_only_shown(here, _flow(here))
        if _EXCEPT_CLAUSE in frame.f_code.co_code[::2]:  # with no source to say what it does
            return False
    return True
