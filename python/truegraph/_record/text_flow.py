"""Follows a piece of text through the syntax tree, to prove that it is at most shown.

What is followed is the text, or something that holds it: longer text, a list, an exception, or a
function that returns it. Any use that is not known here ends the proof.
"""

from __future__ import annotations

import ast
import functools
import inspect
import io
import sys
import types
from collections.abc import Callable
from dataclasses import dataclass, field

from . import scopes, source
from .scopes import Scope

_LEVELS = ("debug", "info", "warn", "warning", "error", "exception", "critical", "fatal", "log")
_SHOWING = {
    "_warnings.warn",
    "torch.autograd.profiler.record_function",
    *(f"torch.cuda.nvtx.{name}" for name in ("mark", "range", "range_push")),
    *(
        f"{owner}.{level}"
        for owner in ("logging", "logging.Logger", "logging.LoggerAdapter", "loguru._logger.Logger")
        for level in _LEVELS
    ),
}
_PRINTING = {"builtins.print", "pprint.pprint", "pprint.pp", "tqdm.std.tqdm.write"}
_CHECKS = ("", "_with", "_index", "_value", "_type", "_tensor_all", "_tensor_all_with")
_RAISING = {"torch._assert", *(f"torch._check{ending}" for ending in _CHECKS)}
_CONVERTING = {
    *(f"builtins.{name}" for name in ("str", "repr", "ascii", "format", "list", "tuple")),
    "pprint.pformat",
}
_ASKING_THE_TYPE = {"builtins.callable", "builtins.isinstance"}
# None of these can make text empty, so its truth never depends on the number.
_TEXT_METHODS = {"format", "join", "ljust", "rjust", "center", "upper", "lower"}
_LIST_METHODS = {"append", "extend"}
_HOLDERS = (
    *(ast.FormattedValue, ast.JoinedStr, ast.Tuple, ast.List, ast.Starred, ast.keyword),
    *(ast.BoolOp, ast.IfExp, ast.ListComp, ast.GeneratorExp),
)
_GIVING_THE_ERROR = ("format_exc", "exc_info", "exception")
_MAX_DEPTH = 4


def _full_name(function: object) -> str:
    function = scopes.unbound(function)
    if not isinstance(function, type | types.FunctionType | types.BuiltinFunctionType):
        return ""
    return f"{function.__module__}.{function.__qualname__}"


def is_console(stream: object) -> bool:
    return stream is None or stream is sys.stdout or stream is sys.stderr


def _is_exception(function: object) -> bool:
    return isinstance(function, type) and issubclass(function, BaseException)


@dataclass
class Flow:
    """Within one function. The two callbacks say whether what leaves it is at most shown."""

    scope: Scope
    function: ast.AST | None
    may_return: Callable[[], bool]
    may_raise: Callable[[], bool]
    depth: int = 0
    followed: set[tuple[ast.AST, str]] = field(default_factory=set)

    def makes_message(self, node: ast.AST) -> bool:
        """Whether `node` does nothing with a number but make text, which is at most shown."""
        match node:
            case ast.Call() if self._shows(node):
                return True
            case ast.Call(func=ast.Attribute(attr="__repr__" | "__str__" | "__format__")):
                return self.is_only_shown(node)
            case ast.Call():
                return self._converts(node) and self.is_only_shown(node)
            case ast.BinOp(op=ast.Mod()):
                return self._is_text(node.left) and self.is_only_shown(node)
        return False

    def is_only_shown(self, node: ast.AST) -> bool:
        """Whether the value of `node` can decide nothing."""
        match parent := self.scope.tree.parents.get(node):
            case ast.Expr() | ast.UnaryOp(op=ast.Not()):
                return True
            case ast.If(test=test) | ast.IfExp(test=test) | ast.Assert(test=test) if test is node:
                return True
            case ast.Compare(ops=[ast.Is() | ast.IsNot()], comparators=[ast.Constant(value=None)]):
                return True
            case ast.Raise() | ast.Assert():
                return self.may_raise()
            case ast.BinOp(op=ast.Add() | ast.Mod()):
                return self.is_only_shown(parent)
            case ast.Dict() if node in parent.values:
                return self.is_only_shown(parent)
            case ast.Assign():
                return all(map(self._may_assign, parent.targets))
            case ast.AnnAssign():
                return self._may_assign(parent.target)
            case ast.NamedExpr():
                return self._may_assign(parent.target) and self.is_only_shown(parent)
            case ast.AugAssign(op=ast.Add()):
                return self._may_extend(parent.target)
            case ast.Attribute() if parent.attr in _TEXT_METHODS | _LIST_METHODS:
                return self.is_only_shown(parent)
            case ast.Call():
                return self.is_only_shown(parent) if parent.func is node else self._may_pass(node)
            case ast.Return() | ast.Lambda():
                return self._may_return(node)
        return isinstance(parent, _HOLDERS) and self.is_only_shown(parent)

    def variable_is_only_shown(self, function: ast.AST, name: str) -> bool:
        if (function, name) in self.followed:
            return True
        self.followed.add((function, name))
        if not scopes.is_private(function, name):
            return False
        updates = [self.scope.tree.parents[place] for place in scopes.bindings(function, name)]
        return all(map(self.is_only_shown, scopes.reads(function, name))) and all(
            isinstance(update.op, ast.Add | ast.Mod)
            for update in updates
            if isinstance(update, ast.AugAssign)
        )

    def _function_of(self, node: ast.AST) -> source.Function | None:
        return next(iter(self.scope.tree.functions_around(node)), None)

    def _may_assign(self, target: ast.AST) -> bool:
        owners = (*self.scope.tree.around(target), None)
        owner = next(o for o in owners if isinstance(o, source.Function | ast.ClassDef | None))
        if not isinstance(target, ast.Name) or not isinstance(owner, source.Function):
            return False
        return self.variable_is_only_shown(owner, target.id)

    def _may_extend(self, target: ast.AST) -> bool:
        """Text is added in place, so the variable must not be a list that others hold too."""
        function = self._function_of(target)
        if not isinstance(target, ast.Name) or function is None:
            return False
        places = scopes.bindings(function, target.id)
        is_own = bool(places) and all(map(self._binds_fresh_value, places))
        return (is_own or self._is_text(target)) and self._may_assign(target)

    def _binds_fresh_value(self, place: ast.AST) -> bool:
        match self.scope.tree.parents[place]:
            case ast.Assign(targets=[_], value=value) | ast.AnnAssign(value=ast.expr() as value):
                return isinstance(value, ast.List | ast.BinOp) or self._is_text(value)
            case ast.AugAssign():
                return True
        return False

    def _may_return(self, node: ast.AST) -> bool:
        function = self._function_of(node)
        if function is self.function:
            return self.may_return()
        if isinstance(function, ast.Lambda):
            return self.is_only_shown(function)
        if function is None or function.decorator_list:
            return False
        owner = self.scope.tree.parents[function]
        outer = self._function_of(function)
        if outer is None or isinstance(owner, ast.ClassDef):
            return False
        return self.variable_is_only_shown(outer, function.name)

    def _is_text(self, node: ast.AST) -> bool:
        match node:
            case ast.JoinedStr():
                return True
            case ast.BinOp():
                return self._is_text(node.left)
            case ast.Call(func=ast.Attribute(attr="format" | "join", value=owner)):
                return self._is_text(owner)
        return type(self.scope.meaning(node)) is str

    def _converts(self, call: ast.Call) -> bool:
        match call.func:
            case ast.Attribute(attr="format" | "join", value=owner) if self._is_text(owner):
                return True
        return _full_name(self.scope.meaning(call.func)) in _CONVERTING

    def _shows(self, call: ast.Call) -> bool:
        match call.func:
            case ast.Attribute(attr="write") if is_console(self.scope.meaning(call.func.value)):
                return True
        name = _full_name(self.scope.meaning(call.func))
        if name not in _PRINTING:
            return name in _SHOWING
        streams = [word.value for word in call.keywords if word.arg in ("file", "stream", None)]
        if name != "builtins.print":
            streams += call.args[1:]
        return all(map(self._cannot_be_read, streams))

    def _cannot_be_read(self, stream: ast.expr) -> bool:
        if isinstance(stream, ast.Call):
            return self.scope.meaning(stream.func) is io.StringIO
        meaning = self.scope.meaning(stream)
        return is_console(meaning) or (type(meaning) is io.TextIOWrapper and not meaning.readable())

    def _may_pass(self, argument: ast.AST) -> bool:
        call = self.scope.tree.parents[argument]
        assert isinstance(call, ast.Call)
        callee = self.scope.meaning(call.func)
        name = _full_name(callee)
        if self._shows(call) or name in _ASKING_THE_TYPE:
            return True
        if name in _RAISING:
            return self.may_raise()
        if self._converts(call) or _is_exception(callee) or self._is_raised(call, callee):
            return self.is_only_shown(call)
        if isinstance(call.func, ast.Attribute) and call.func.attr in _LIST_METHODS:
            return self._may_extend(call.func.value)
        if isinstance(argument, ast.Starred) and self._may_spread_text(argument):
            return False
        return self._parameter_is_only_shown(call, argument, callee)

    def _may_spread_text(self, starred: ast.Starred) -> bool:
        """Then its length would decide which parameters get a value. `*args` has a fixed one."""
        function = self._function_of(starred)
        if function is None:  # rebuilt from the bytecode, where a star marks an unknown position
            return False
        extra = function.args.vararg
        return extra is None or ast.unparse(starred.value) != extra.arg

    def _is_raised(self, call: ast.Call, callee: object) -> bool:
        """As in `raise error_type(message)`."""
        return callee is scopes.UNKNOWN and isinstance(self.scope.tree.parents[call], ast.Raise)

    def _parameter_is_only_shown(self, call: ast.Call, argument: ast.AST, callee: object) -> bool:
        owners = [callee.__self__] if isinstance(callee, types.MethodType) else []
        callee = scopes.unbound(callee)
        if isinstance(callee, functools._lru_cache_wrapper):
            callee = callee.__wrapped__
        if not isinstance(callee, types.FunctionType) or self.depth == _MAX_DEPTH:
            return False
        root, function = source.top_statement(callee.__code__), source.definition(callee.__code__)
        if root is None or function is None or inspect.isgeneratorfunction(callee):
            return False
        positional = [one.arg for one in (*function.args.posonlyargs, *function.args.args)]
        variables = scopes.closure_of(callee) | dict(zip(positional, owners, strict=False))
        for passed in (*call.args, *call.keywords):
            names = _receivers(function.args, call, passed, len(owners))
            if len(names) == 1:
                value = passed.value if isinstance(passed, ast.keyword) else passed
                variables[names[0]] = self.scope.meaning(value)
        inner = Flow(
            Scope(scopes.tree_of(root), variables, callee.__globals__),
            function,
            may_return=lambda: self.is_only_shown(call),
            may_raise=lambda: inner.handlers_only_show(function) and self.may_raise(),
            depth=self.depth + 1,
        )
        receivers = _receivers(function.args, call, argument, len(owners))
        return all(inner.variable_is_only_shown(function, name) for name in receivers)

    def handlers_only_show(self, function: ast.AST) -> bool:
        """Whether the function does nothing else with the exceptions that it catches."""
        return all(self._only_shows_caught(function, node) for node in ast.walk(function))

    def _only_shows_caught(self, function: ast.AST, node: ast.AST) -> bool:
        match node:
            case ast.ExceptHandler(name=str() as name):
                return self.variable_is_only_shown(function, name)
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if name in _GIVING_THE_ERROR:
                is_followed = (node, name) in self.followed
                self.followed.add((node, name))
                return is_followed or self.is_only_shown(node)
        return True


def _receivers(parameters: ast.arguments, call: ast.Call, passed: ast.AST, bound: int) -> list[str]:
    """The parameters that may get the argument `passed`. A method has one `bound` already."""
    positional = [one.arg for one in (*parameters.posonlyargs, *parameters.args)][bound:]
    extra = [parameters.vararg.arg] if parameters.vararg else []
    if isinstance(passed, ast.keyword):
        named = [one.arg for one in (*parameters.args, *parameters.kwonlyargs)]
        others = [parameters.kwarg.arg] if parameters.kwarg else []
        if passed.arg is None:
            return named + others
        return [passed.arg] if passed.arg in named else others
    at = next(at for at, one in enumerate(call.args) if one is passed)
    if any(isinstance(one, ast.Starred) for one in call.args[: at + 1]):
        return positional + extra
    return positional[at : at + 1] or extra
