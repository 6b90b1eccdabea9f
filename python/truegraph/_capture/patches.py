"""Every global of PyTorch or Python that a capture changes, and the one way to change it."""

from __future__ import annotations

import functools
import itertools
import sys
import threading
import warnings
from collections.abc import Callable, Generator, Iterable, MutableMapping, Sequence
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import torch
from torch import nn

from .. import _core, _devices, _fsdp, _torch, _undo
from .._call.arguments import input_device, unwrapped
from .._record import export_hooks
from .._record.symbolic_builtins import SymbolicBuiltins
from .._staging import higher_order, sandbox
from . import sharding, training
from .backward import Differentiation
from .generators import Draws
from .observer import Observer

_ABSENT = object()


class Patch(NamedTuple):
    """A place, as the two functions that read and set it, and what it is to hold for a while."""

    read: Callable[[], Any]
    write: Callable[[Any], object]
    value: object


_in_force: list[tuple[Patch, object]] = []  # oldest first, each with the value that it replaced


@_undo.scoped
def applied(patches: Iterable[Patch]) -> Generator[None, None, None]:
    """Use it below a function that is `environment.exclusive`; then no interrupt leaves a patch.

    A patch's `write` may be given the old value twice, and also when it never got the new one.
    """
    _undo.later(_revert, len(_in_force))
    for patch in patches:
        _apply(patch)
    yield


def _apply(patch: Patch) -> None:
    _in_force.append((patch, patch.read()))
    patch.write(patch.value)


def _revert(kept: int) -> None:
    while len(_in_force) > kept:
        patch, before = _in_force[-1]
        patch.write(before)
        _in_force.pop()


def revert_all() -> None:
    _revert(0)


class _InRun:
    """True in the thread that makes it, and in others while they work on a recorded run."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()

    def __bool__(self) -> bool:
        is_following = isinstance(_torch.innermost_dispatch_mode(), _core.Recorder)
        return is_following or threading.get_ident() == self._thread


def _in_run(owner: object, name: str, stand_in: Callable[..., object]) -> Patch:
    """Replaces a function for the run, but not for the rest of the process."""
    plain, is_in_run = getattr(owner, name), _InRun()

    def either(*args: object, **kwargs: object) -> object:
        return (stand_in if is_in_run else plain)(*args, **kwargs)

    return _attribute(owner, name, either)


def _attribute(owner: object, name: str, value: object) -> Patch:
    return Patch(lambda: getattr(owner, name), lambda new: setattr(owner, name, new), value)


def _wrapped(owner: object, name: str, wrap: Callable[[Any], object]) -> Patch:
    return _attribute(owner, name, wrap(getattr(owner, name)))


def _global(scope: MutableMapping[str, object], name: str, value: object) -> Patch:
    def write(new: object) -> None:
        if new is _ABSENT:
            scope.pop(name, None)
        else:
            scope[name] = new

    return Patch(lambda: scope.get(name, _ABSENT), write, value)


def for_every_run(draws: Draws) -> list[Patch]:
    """Recorded or plain, a run takes no fused shortcut and exchanges no gradients of DDP."""
    mha, stance = torch.backends.mha, _torch.eager_stance()
    return [
        *([Patch(*stance)] if stance else []),
        *(_global(*stand_in) for stand_in in draws.stand_ins()),
        _in_run(mha, "get_fastpath_enabled", lambda: False),
        # The model may set these.
        Patch(mha.get_fastpath_enabled, mha.set_fastpath_enabled, mha.get_fastpath_enabled()),
        Patch(torch.get_default_dtype, torch.set_default_dtype, torch.get_default_dtype()),
        _in_run(nn.parallel.DistributedDataParallel, "forward", _call_unwrapped),
        # On a GPU it would move the weights in memory, only for cuDNN's speed.
        _in_run(nn.RNNBase, "flatten_parameters", lambda _: None),
        *_announcing_export(),
        *_for_higher_order(),
        *(_for_dtensors() if _torch.may_be_distributed() else []),
    ]


def _for_higher_order() -> list[Patch]:
    """`torch.cond` and its kin would compile their functions, unless that seems under way."""
    plain = _torch.HigherOrderOperator.__call__

    def call(operator: Any, /, *args: Any, **kwargs: Any) -> Any:
        own = higher_order.OPERATORS.get(operator.name())
        return own(*args) if own else plain(operator, *args, **kwargs)

    return [
        _in_run(_torch.HigherOrderOperator, "__call__", call),
        _global(*_torch.DYNAMO_FLAG, _InControlFlow()),
        _attribute(*_torch.DYNAMO_FLAG_READER),
    ]


class _InControlFlow(_InRun):
    """True for the run's calls of `is_dynamo_compiling` that come from those operators."""

    def __bool__(self) -> bool:
        asker = sys._getframe(2).f_globals.get("__name__")
        return asker in _torch.CONTROL_FLOW_MODULES and super().__bool__()


def _for_dtensors() -> list[Patch]:
    waiting = _in_run(*_torch.lazy_waiting(), _torch.wait_for_collective)
    if not _fsdp.is_imported():
        return [waiting]
    gatherer, state, group = sharding.Gatherer(), _fsdp.state_class(), _fsdp.group_class()
    run_backward = functools.partial(gatherer.run_backward, getattr(*_fsdp.RUN_BACKWARD))
    return [
        waiting,
        _in_run(state, _fsdp.ROOT_PRE_FORWARD, gatherer.root_pre_forward),
        _in_run(state, _fsdp.REGISTER_PRE_BACKWARD, lambda _, output: output),
        _in_run(group, "pre_forward", gatherer.pre_forward),
        _in_run(group, "post_forward", gatherer.post_forward),
        _in_run(group, "unshard", lambda *_, **__: None),  # as prefetching calls it
        _in_run(*_fsdp.RUN_BACKWARD, run_backward),
    ]


def _announcing_export() -> list[Patch]:
    export, flag = export_hooks.current.get(), _torch.export_flag()
    if export is None or flag is None:
        return []
    plain, is_in_run = getattr(*flag), _InRun()

    def read(settings: object) -> bool:
        return export.answer() if is_in_run else plain.fget(settings)

    return [_attribute(*flag, property(read, plain.fset))]


def _for_functions(observer: Observer) -> list[Patch]:
    """Of each `autograd.Function` with a `symbolic`, also one that the run defines.

    It is `forward` that is replaced, because `apply` is often bound to a name on import.
    """
    base, is_in_run = torch.autograd.Function, _InRun()

    def forward_of(function: Any) -> Patch:
        stand_in = observer.function_forward(function, function.forward)
        return _shadowing(function, "forward", staticmethod(stand_in))

    def on_subclass(function: type, /, **options: object) -> None:
        super(base, function).__init_subclass__(**options)  # type: ignore[misc]
        if is_in_run and hasattr(function, "symbolic"):
            _apply(forward_of(function))

    functions = base.__subclasses__()
    for function in functions:
        functions.extend(function.__subclasses__())
    hooked = [forward_of(function) for function in functions if hasattr(function, "symbolic")]
    return [*hooked, _shadowing(base, "__init_subclass__", classmethod(on_subclass))]


def _shadowing(owner: type, name: str, value: object) -> Patch:
    """Gives a class an attribute that it may otherwise only inherit."""

    def write(new: object) -> None:
        if new is not _ABSENT:
            setattr(owner, name, new)
        elif name in vars(owner):
            delattr(owner, name)

    return Patch(lambda: vars(owner).get(name, _ABSENT), write, value)


def for_recording(observer: Observer, builtins: SymbolicBuiltins) -> list[Patch]:
    return [
        # Libraries then keep from reading tensors in Python to choose a shortcut.
        *(_attribute(reader, "__code__", code) for reader, code in _torch.COMPILER_FLAG_READERS),
        *(_attribute(*flag, _InRun()) for flag in _torch.COMPILER_FLAGS),
        # nn.Transformer compares its mask with a causal one, only to choose a faster kernel.
        _in_run(*_torch.CAUSAL_MASK_TEST, _is_declared_causal),
        *for_every_recording(),
        _wrapped(nn.Module, "__call__", observer.module_call),
        _wrapped(nn.Module, "__setattr__", observer.module_setattr),
        *_for_functions(observer),
        _wrapped(torch.ScriptMethod, "__call__", observer.script_call),
        _wrapped(torch.jit.ScriptFunction, "__call__", observer.script_call),
        _in_run(nn.DataParallel, "forward", _call_unwrapped),
        *(
            _wrapped(owner, name, functools.partial(observer.reseeding, name))
            for owner, name in _devices.seeding_functions()
        ),
        _wrapped(_torch.HigherOrderOperator, "__call__", observer.higher_order),
        *(_global(*substitution) for substitution in builtins.substitutions()),
    ]


def for_saving_step(saver: training.StepSaver) -> list[Patch]:
    """Recorded or plain, a run may be a training step."""
    return [
        _wrapped(torch.autograd, "backward", saver.backward),
        _wrapped(nn.Module, "zero_grad", saver.module_zero_grad),
        _wrapped(torch.optim.Optimizer, "zero_grad", saver.optimizer_zero_grad),
        _global(_torch.BEFORE_EVERY_STEP, "truegraph.save", saver.before_step),
        _wrapped(torch.amp.GradScaler, "scale", saver.stateful_method),
        *(_wrapped(one, "step", saver.stateful_method) for one in training.scheduler_classes()),
    ]


def for_saving_buffers(saver: training.StepSaver) -> list[Patch]:
    """For a plain call that may reach modules which no recorded run has."""
    return [_wrapped(nn.Module, "__call__", saver.module_call)]


def for_differentiation(differentiation: Differentiation) -> list[Patch]:
    return [
        _wrapped(torch.autograd, "backward", differentiation.backward),
        _global(_torch.BEFORE_EVERY_STEP, "truegraph.enter", differentiation.enter_optimizer),
        _global(_torch.AFTER_EVERY_STEP, "truegraph.leave", differentiation.leave_optimizer),
    ]


def for_every_recording() -> list[Patch]:
    """Of a model, or of a decomposition."""
    return [_attribute(*_torch.MODE_POPPING, _torch.FunctionModePopped), *_for_broadcasting()]


def _for_broadcasting() -> list[Patch]:
    """PyTorch's own functions would ask whether a size is 1 even where it meets only itself."""
    places = [
        (torch, "broadcast_shapes", torch.Size),
        (*_torch.BROADCASTING_IN_DECOMPOSITIONS, list),
        (*_torch.BROADCASTING_IN_LOSSES, torch.Size),
    ]
    return [
        _attribute(owner, name, functools.partial(_broadcast_shapes, getattr(owner, name), kind))
        for owner, name, kind in places
        if hasattr(owner, name)
    ]


def ignoring_warnings() -> Patch:
    return _attribute(warnings, "filters", [("ignore", None, Warning, None, 0)])


def _broadcast_shapes(
    plain: Callable[..., Sequence[int]], kind: Callable[[list[int]], Sequence[int]], *shapes: Any
) -> Sequence[int]:
    if not shapes or not all(isinstance(shape, list | tuple) for shape in shapes):
        return plain(*shapes)
    common = []
    for sizes in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        first, *others = [size for size in sizes if type(size) is not int or size != 1] or [1]
        if first < 0 or any(size != first for size in others):
            return plain(*shapes)
        common.append(first)
    return kind(common[::-1])


def _call_unwrapped(parallel: nn.Module, /, *args: object, **kwargs: object) -> object:
    if device := input_device(parallel):
        args, kwargs = _torch.moved((args, kwargs), device)
    return unwrapped(parallel)(*args, **kwargs)


def _is_declared_causal(mask: object, is_causal: bool | None = None, size: object = None) -> bool:
    return is_causal is True


def for_staging(rewritten: dict[FunctionType, CodeType]) -> list[Patch]:
    """Other threads run the rewritten code too, where it does what the original does."""
    swaps = [_attribute(function, "__code__", code) for function, code in rewritten.items()]
    return [*swaps, *(_attribute(*muting) for muting in sandbox.mutings())]
