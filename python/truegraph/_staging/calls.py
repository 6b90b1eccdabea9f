"""Calls in rewritten code: those that would decide a condition, or need a list's length."""

from __future__ import annotations

import functools
import operator
import sys
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from .. import _locations
from .._locations import FileKind, classify_file
from .._record.numbers import Bool, is_symbolic
from .._record.substitutes import plain_meaning, symbolic
from .._record.wrapper import Wrapper
from . import branches, fingerprints, loops, sandbox, sequences
from .branches import Work
from .int_or_tensor import IntOrTensor, is_int_like, number_in
from .iterators import Cursor
from .lists import ListStandIn
from .pieces import Pieces, bounds_of, holds_ints
from .plan import Search
from .sites import Site
from .stager import Stager, current
from .values import is_tensor, is_tensor_method

aten = torch.ops.aten
_STAND_INS = (ListStandIn, Pieces)


class _Call(NamedTuple):
    stager: Stager
    site: Site
    function: Any
    args: tuple[Any, ...]  # for a tensor's method, with the tensor first
    kwargs: dict[str, Any]

    @property
    def has_one_argument(self) -> bool:
        return len(self.args) == 1 and not self.kwargs

    @property
    def is_refused(self) -> bool:
        return self.stager.is_refused(self.site)


# Gives what to call in place of the function, or None to leave the call alone.
Handler = Callable[[_Call], Work | None]


def prepare(site: Site, function: Any, /, *args: Any, **kwargs: Any) -> Callable[[], Any]:
    """What the model's frame calls in place of `function(*args, **kwargs)`."""
    stager = current.stager
    if stager is None:
        return functools.partial(function, *args, **kwargs)
    if is_tensor_method(function):
        handler = _METHODS.get(getattr(function, "__name__", ""))
        operands = function.__self__, *args
    else:
        handler, operands = _FUNCTIONS.get(id(function)), args
    if handler and (instead := handler(_Call(stager, site, function, operands, kwargs))):
        return instead
    kinds = {*map(type, args), *map(type, kwargs.values())}
    if IntOrTensor in kinds and args and plain_meaning(function) in (type, id):
        next(one for one in args if type(one) is IntOrTensor).abandon()
    if Bool in kinds and not _is_users(function):
        return lambda: _for_each_outcome(stager, site, function, args, kwargs)
    if not kinds.isdisjoint(_STAND_INS) and _is_torchs(function):
        args = tuple(list(one) if type(one) in _STAND_INS else one for one in args)
    # No profile function hears of what a `partial` calls.
    if type(function) is types.BuiltinFunctionType and sandbox.confinement.is_on:
        sandbox.check_native_call(function, sys._getframe(1))
    return functools.partial(symbolic(function), *args, **kwargs)


def _is_users(function: Any) -> bool:
    if isinstance(function, type):
        function = function.__init__  # type: ignore[misc]
    elif isinstance(function, torch.nn.Module):
        function = function.forward
    elif not hasattr(function, "__code__"):
        function = type(function).__call__
    code = getattr(function, "__code__", None)
    return code is not None and classify_file(code.co_filename) is FileKind.USER


def _is_torchs(function: Any) -> bool:
    owner = getattr(function, "__self__", None)
    return is_tensor(owner) or str(getattr(function, "__module__", "")).partition(".")[0] == "torch"


def _for_each_outcome(
    stager: Stager, site: Site, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    flag = next(one for one in (*args, *kwargs.values()) if type(one) is Bool)

    def call(outcome: bool) -> Any:
        given = [outcome if one is flag else one for one in args]
        named = {name: outcome if one is flag else one for name, one in kwargs.items()}
        return prepare(site, function, *given, **named)()

    return branches.branch(stager, site, flag, lambda: call(True), lambda: call(False))


def _identity(call: _Call) -> None:
    """`isinstance` tells a merged tensor from what it stands for only by `Parameter`."""
    kinds = call.args[-1] if call.function is isinstance and call.args else torch.nn.Parameter
    if any(kind is torch.nn.Parameter for kind in (kinds if type(kinds) is tuple else (kinds,))):
        for operand in call.args:
            call.stager.on_identity(operand, _locations.caller())


def _iter(call: _Call) -> Work | None:
    if len(call.args) != 1 or (operands := _operands(call, 1)) is None:
        return None
    pieces = Pieces(call.stager, call.site, tuple, operands[0], 0, None)
    return lambda: Cursor(call.stager, call.site, pieces.item_at, 0, pieces.length())


def _next(call: _Call) -> Work | None:
    """An iterator of Python's own cannot be set back."""
    if len(call.args) == 1 and type(call.args[0]) is Cursor:
        return call.args[0].advance
    if call.args and fingerprints.is_native_iterator(type(call.args[0])):
        for snapshot in reversed(call.stager.snapshots):
            if call.args[0] in snapshot:
                reason = "it advances an iterator that was made before it"
                call.stager.abandon(snapshot.site, reason)
    return None


def _bool(call: _Call) -> Work | None:
    return functools.partial(call.stager.truth, *call.args) if call.has_one_argument else None


def _item(call: _Call) -> Work | None:
    return _bool(call) if call.args[0].dtype is torch.bool else None


def _conversion(call: _Call) -> Work | None:
    """`int` and `float`."""
    if not call.has_one_argument:
        return None
    if type(call.args[0]) is IntOrTensor:
        return functools.partial(symbolic(call.function), call.args[0].number)
    if type(call.args[0]) is Bool or (is_tensor(call.args[0]) and call.args[0].dtype is torch.bool):
        return lambda: symbolic(call.function)(call.stager.truth(call.args[0]) + 0)
    return None


def _predicate(operator_: Any) -> Handler:
    def handle(call: _Call) -> Work | None:
        has_other_options = call.kwargs.keys() - {"rtol", "atol", "equal_nan"}
        if has_other_options or not all(map(is_tensor, call.args[:2])):
            return None
        record = functools.partial(call.stager.session.record, operator_, *call.args, **call.kwargs)
        return lambda: call.stager.unguarded(record)

    return handle


def _to_list(call: _Call) -> Work | None:
    tensor = call.args[0]
    has_symbolic_length = tensor.ndim > 0 and is_symbolic(tensor.shape[0])
    if not has_symbolic_length or tensor.is_complex() or call.is_refused:
        return None
    kind = bool if tensor.dtype is torch.bool else float if tensor.is_floating_point() else int
    wide = {bool: torch.bool, int: torch.int64, float: torch.float64}[kind]
    call.stager.note_staged(call.site)
    call.stager.watcher.start()
    return lambda: ListStandIn.of_rows(call.stager, call.site, tensor.to("cpu", wide), kind)


def _on_stand_in(method: str, *options: str) -> Handler:
    def handle(call: _Call) -> Work | None:
        if (
            not call.args
            or type(call.args[0]) not in _STAND_INS
            or not hasattr(type(call.args[0]), method)
            or call.kwargs.keys() - set(options)
            or len(call.args) > 1 + len(options)
        ):
            return None
        return functools.partial(getattr(call.args[0], method), *call.args[1:], **call.kwargs)

    return handle


def _operands(call: _Call, count: int) -> tuple[Any, ...] | None:
    """A tensor, further arguments to make up the count, and a valid `dim`."""
    args = call.args if len(call.args) > count else (*call.args, call.kwargs.get("dim", 0))
    if (
        len(args) != count + 1
        or call.kwargs.keys() - ({"dim"} if len(call.args) == count else set())
        or type(args[0]) not in (Wrapper, torch.Tensor, torch.nn.Parameter)
        or type(args[-1]) is not int
        or not -args[0].ndim <= args[-1] < args[0].ndim
        or call.is_refused
    ):
        return None
    return args


def _unbind(call: _Call, kind: type = tuple) -> Work | None:
    match _operands(call, 1):
        case (tensor, dim) if is_symbolic(tensor.shape[dim]):
            return lambda: Pieces(call.stager, call.site, kind, tensor, dim, None)
    return None


def _split(call: _Call) -> Work | None:
    if (operands := _operands(call, 2)) is None:
        return None
    tensor, cut, dim = operands
    if type(cut) is ListStandIn and holds_ints(cut):
        cut = bounds_of(call.stager, cut.as_tensor(torch.int64), tensor.shape[dim])
        if cut is None:
            return None
    else:
        is_piece_size = type(cut) is int and cut > 0 and call.function.__name__ == "split"
        if not is_piece_size or not is_symbolic(tensor.shape[dim]):
            return None
    return lambda: Pieces(call.stager, call.site, tuple, tensor, dim, cut)


def _collection(call: _Call) -> Work | None:
    """`list` and `tuple`."""
    if not call.has_one_argument:
        return None
    if type(call.args[0]) is Pieces:
        if call.function is tuple and isinstance(call.args[0], tuple):
            return lambda: call.args[0]
        return None if call.is_refused else lambda: call.args[0].converted(call.site, call.function)
    if type(call.args[0]) is ListStandIn and call.function is list:
        return call.args[0].copy
    if type(call.args[0]) is Cursor and call.function is list:
        return call.args[0].rest
    return _unbind(call, call.function)


def _contiguous(call: _Call) -> Work | None:
    """It may return the tensor itself. On one path only, that is a merge of the two objects."""
    stager, tensor = call.stager, call.args[0]
    if (
        not stager.snapshots
        or type(tensor) is not Wrapper
        or tensor not in stager.snapshots[-1]
        or stager.session.identity.matters(tensor)
    ):
        return None

    def of_an_alias() -> Any:
        result = aten.alias(tensor).contiguous(*call.args[1:], **call.kwargs)
        for one in (tensor, result):
            stager.note_merged(one, stager.snapshots[-1].site)
        return result

    return of_an_alias


def _nonzero(call: _Call) -> Work | None:
    """Notes the length of a vector that is searched, for a loop over what is found."""
    mask: Any = call.args[0] if len(call.args) == 1 else None
    if not is_tensor(mask) or mask.ndim != 1 or is_symbolic(mask.shape[0]):
        return None
    args = () if is_tensor_method(call.function) else call.args

    def noted() -> Any:
        found = call.function(*args, **call.kwargs)
        indices = found[0] if type(found) is tuple else found
        call.stager.plan.searches.append(Search(indices.shape[0], mask.shape[0]))
        return found

    return noted


def _sum(call: _Call) -> Work | None:
    is_stand_in = call.has_one_argument and type(call.args[0]) in _STAND_INS
    source = sequences.indexed(call.args[0]) if is_stand_in else None
    if source is None:
        return None
    item_at = source.item

    def add_up() -> Any:
        total: Any = 0

        def add(index: Any) -> None:
            nonlocal total
            total = total + item_at(index)

        loop = loops.Loop(call.site.part("loop"), source.count, add, lambda: True, (add,))
        loops.run(call.stager, loop)
        return total

    return add_up


def _one_of(call: _Call, site: Site, number: Any) -> IntOrTensor:
    """In Python it is one of the arguments itself, so it changes if that is written to."""
    stager, give_up = call.stager, call.stager.mixing(site)
    mixed = [one for one in call.args if type(one) is IntOrTensor]  # which stay in use
    with stager.synthesizing():
        copies = [one.clone() for one in call.args if is_tensor(one)]
    for copy, tensor in zip(copies, filter(is_tensor, call.args), strict=True):
        stager.recorder.hold_items(site.number, copy, tensor)
        stager.note_source(tensor, site)

    def read_arguments() -> None:
        """For the check of aliases, before which an unused synthesized node would be removed."""
        for one in mixed:
            number_in(one)
        for copy in copies:
            copy.repeat(0)  # an empty result is not reported as dead code

    return IntOrTensor(number, give_up, read_arguments)


def _extreme(plain: Callable[..., Any], is_better: Callable[[Any, Any], Any]) -> Handler:
    def handle(call: _Call) -> Work | None:
        is_mixed = any(is_tensor(one) or type(one) is IntOrTensor for one in call.args)
        if len(call.args) < 2 or call.kwargs or not is_mixed or call.is_refused:
            return None
        site = call.site.part("choice of a number")
        are_numbers = all(map(is_int_like, call.args)) and not all(map(is_tensor, call.args))
        if are_numbers and not call.stager.is_refused(site):
            return lambda: _one_of(call, site, symbolic(plain)(*map(number_in, call.args)))

        def choose(best: Any, other: Any) -> Any:
            test = is_better(other, best)
            return branches.branch(call.stager, call.site, test, lambda: other, lambda: best)

        return lambda: functools.reduce(choose, call.args)

    return handle


_EQUAL, _ALL_CLOSE = _predicate(aten.equal.default), _predicate(aten.allclose.default)
_METHODS: dict[str, Handler] = {
    "item": _item,
    "tolist": _to_list,
    "split": _split,
    "split_with_sizes": _split,
    "unbind": _unbind,
    "contiguous": _contiguous,
    "nonzero": _nonzero,
    "equal": _EQUAL,
    "allclose": _ALL_CLOSE,
    "is_nonzero": _bool,
}
_FUNCTIONS: dict[int, Handler] = {
    id(meaning): handler
    for function, handler in (
        *((asking, _identity) for asking in (id, isinstance, operator.is_, operator.is_not)),
        (iter, _iter),
        (next, _next),
        (bool, _bool),
        (int, _conversion),
        (float, _conversion),
        (len, _on_stand_in("length")),
        (list, _collection),
        (tuple, _collection),
        (torch.split, _split),
        (torch.unbind, _unbind),
        (torch.nonzero, _nonzero),
        (torch.where, _nonzero),
        (sum, _sum),
        (min, _extreme(min, operator.lt)),
        (max, _extreme(max, operator.gt)),
        (torch.equal, _EQUAL),
        (torch.allclose, _ALL_CLOSE),
        (torch.stack, _on_stand_in("stacked", "dim")),
        (torch.cat, _on_stand_in("concatenated", "dim")),
        (torch.concat, _on_stand_in("concatenated", "dim")),
        (torch.tensor, _on_stand_in("as_tensor", "dtype", "device")),
        (torch.as_tensor, _on_stand_in("as_tensor", "dtype", "device")),
    )
    for meaning in (function, symbolic(function))
}
