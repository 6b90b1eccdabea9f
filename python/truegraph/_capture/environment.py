"""PyTorch's and Python's global state around a run of the model."""

from __future__ import annotations

import contextlib
import itertools
import random
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn

from .. import _torch
from .._call.state import State, unwrapped
from .._errors import UsageError
from .._findings import Severity
from .._record.session import Session
from .._script.interpreter import Interpreter

_SCRIPTS = (torch.ScriptMethod, torch.jit.ScriptFunction)
_lock = threading.Lock()
_holder = threading.local()


@contextlib.contextmanager
def exclusive() -> Iterator[None]:
    """A capture changes process-wide settings, so captures take turns."""
    if getattr(_holder, "is_capturing", False):
        raise UsageError("a capture cannot start inside the model that is being captured")
    with _lock:
        _holder.is_capturing = True
        try:
            yield
        finally:
            _holder.is_capturing = False


class Generators:
    """The states of the global random generators."""

    def __init__(self) -> None:
        self._cpu = torch.default_generator.get_state()
        self._cuda = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
        self._python = random.getstate()
        self._numpy = _numpy_state()

    def torch_has_drawn(self) -> bool:
        now = Generators()
        return not all(map(torch.equal, (self._cpu, *self._cuda), (now._cpu, *now._cuda)))

    def python_has_drawn(self) -> bool:
        if random.getstate() != self._python:
            return True
        before, now = self._numpy, _numpy_state()
        return before is not None and (now[2:] != before[2:] or (now[1] != before[1]).any())

    def restore(self) -> None:
        torch.default_generator.set_state(self._cpu)
        if self._cuda:
            torch.cuda.set_rng_state_all(self._cuda)
        if self.python_has_drawn():
            random.setstate(self._python)
            if self._numpy is not None:
                sys.modules["numpy.random"].set_state(self._numpy)


def _numpy_state() -> Any:
    state = sys.modules["numpy.random"].get_state() if "numpy.random" in sys.modules else None
    return state if isinstance(state, tuple) else None


@contextlib.contextmanager
def _setting(get: Callable[[], Any], put: Callable[[Any], Any], value: Any) -> Iterator[None]:
    before = get()
    put(value)
    try:
        yield
    finally:
        put(before)


@contextlib.contextmanager
def eager(state: State) -> Iterator[Generators]:
    """What every run of the model has: no compiler, no fused shortcut, and no lasting effect."""
    mha = torch.backends.mha
    generators = Generators()
    try:
        with (
            _torch.without_compilation(),
            _setting(mha.get_fastpath_enabled, mha.set_fastpath_enabled, False),
            # Its cache would hand a run the casts of another.
            _setting(torch.is_autocast_cache_enabled, torch.set_autocast_cache_enabled, False),
            _setting(torch.get_default_dtype, torch.set_default_dtype, torch.get_default_dtype()),
            _torch.replaced(
                nn.parallel.DistributedDataParallel,
                "forward",
                lambda module, *args, **kwargs: module.module(*args, **kwargs),
            ),
        ):
            torch.clear_autocast_cache()
            yield generators
    finally:
        torch.clear_autocast_cache()
        state.restore()
        generators.restore()


_plain_broadcast_shapes = torch.broadcast_shapes


def _broadcast_shapes(*shapes: Any) -> torch.Size:
    """Where two sizes are equal, PyTorch's would still ask whether each is 1."""
    if not shapes or not all(isinstance(shape, list | tuple) for shape in shapes):
        return _plain_broadcast_shapes(*shapes)
    result = []
    for sizes in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        first, *others = [n for n in sizes if type(n) is not int or n != 1] or [1]
        if first < 0 or not all(n == first for n in others):
            return _plain_broadcast_shapes(*shapes)
        result.append(first)
    return torch.Size(reversed(result))


class Observer:
    """Tells a session which module is running, and notes where attributes are set."""

    def __init__(self, session: Session, state: State) -> None:
        self._session = session
        self._state = state
        self._thread = threading.get_ident()
        self._weight_count = 0
        self.assignments: dict[str, Any] = {}  # a location by path
        self._seeded: tuple[Generators, Any] | None = None  # the states it set, and the location

    def add_new_weights(self) -> None:
        weights = self._state.weights
        with _torch.Aside():
            for origin, name, tensor, handle in weights[self._weight_count :]:
                # One that cannot be captured is refused only if the model uses it.
                if self._session.can_hold(tensor):
                    self._session.add_weight(origin, name, tensor, handle)
        self._weight_count = len(weights)

    def _adopt(self, module: nn.Module) -> tuple[str, str]:
        self._state.add_module(module, self._state.free_name(type(module).__name__))
        self.add_new_weights()
        return self._state.labels[id(module)]

    def _module_call(self) -> Callable[..., Any]:
        labels, recorder, plain = self._state.labels, self._session.recorder, nn.Module.__call__
        get_ident, call_module, thread = threading.get_ident, _torch.call_module, self._thread
        enter, leave = recorder.enter, recorder.leave

        def call(module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            if get_ident() != thread:
                with self._session.following((*args, *kwargs.values())):
                    return plain(module, *args, **kwargs)
            enter(*(labels.get(id(module)) or self._adopt(module)))
            try:
                return call_module(module)(*args, **kwargs)
            finally:
                leave()

        return call

    def _within_script(self, compiled: Any, call: Callable[[], Any]) -> Any:
        module = self._state.scripted.get(compiled)
        if module is None:
            return call()
        self._session.recorder.enter(*self._state.labels[id(module)])
        try:
            return call()
        finally:
            self._session.recorder.leave()

    def _script_call(self, plain: Callable[..., Any]) -> Callable[..., Any]:
        interpreter = Interpreter(self._session, self._within_script)

        def call(script: Any, /, *args: Any, **kwargs: Any) -> Any:
            run = interpreter.call if threading.get_ident() == self._thread else plain
            return run(script, *args, **kwargs)

        return call

    def _module_setattr(self) -> Callable[..., None]:
        plain = nn.Module.__setattr__

        def assign(module: nn.Module, name: str, value: Any) -> None:
            path, _ = self._state.labels.get(id(module), (None, None))
            if path is not None:
                self.assignments[f"{path}.{name}" if path else name] = (
                    self._session.recorder.location()
                )
            plain(module, name, value)

        return assign

    def _reseeding(self, plain: Callable[..., Any], may_keep: bool = False) -> Callable[..., Any]:
        """With `may_keep`, a call that sets the state that there is already does not count."""

        def reseed(*args: Any, **kwargs: Any) -> Any:
            if threading.get_ident() != self._thread:
                return plain(*args, **kwargs)
            with _torch.Aside():
                before = Generators()
                self._report_seed()
                result = plain(*args, **kwargs)
                if not may_keep or self._seeded or before.torch_has_drawn():
                    self._seeded = Generators(), self._session.recorder.location()
            return result

        return reseed

    def _report_seed(self) -> None:
        """The results depend on a seed only if something was drawn after it."""
        if self._seeded:
            generators, location = self._seeded
            severity = Severity.BLOCKER if generators.torch_has_drawn() else Severity.WARNING
            message = "The model seeds the generator, which a graph cannot. Seed it outside."
            self._session.findings.append(("python-state", "seed", message, location, severity))

    def _higher_order(self, name: str, plain: Callable[..., Any]) -> Callable[..., Any]:
        def refuse(*args: Any, **kwargs: Any) -> Any:
            if threading.get_ident() != self._thread:
                return plain(*args, **kwargs)
            operator = name or args[0].name()
            return self._session.refuse(
                f"the higher-order operator `{operator}` cannot be captured. Python's own `if` "
                "and `while` can, and leave guards."
            )

        return refuse

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        higher_order = _torch.HigherOrderOperator
        replacements = (
            (nn.Module, "__call__", self._module_call()),
            (nn.Module, "__setattr__", self._module_setattr()),
            *((kind, "__call__", self._script_call(kind.__call__)) for kind in _SCRIPTS),
            (nn.DataParallel, "forward", lambda m, *a, **k: unwrapped(m)(*a, **k)),
            (torch, "manual_seed", self._reseeding(torch.manual_seed)),
            (torch.random, "manual_seed", self._reseeding(torch.random.manual_seed)),
            (torch, "set_rng_state", self._reseeding(torch.set_rng_state, may_keep=True)),
            (torch.random, "set_rng_state", self._reseeding(torch.set_rng_state, may_keep=True)),
            (torch, "broadcast_shapes", _broadcast_shapes),
            (torch, "cond", self._higher_order("cond", torch.cond)),
            (torch, "while_loop", self._higher_order("while_loop", torch.while_loop)),
            (higher_order, "__call__", self._higher_order("", higher_order.__call__)),
        )
        with contextlib.ExitStack() as stack:
            stack.enter_context(_torch.as_if_exporting())
            stack.enter_context(_torch.with_symbolic_broadcasting())
            for replacement in replacements:
                stack.enter_context(_torch.replaced(*replacement))
            yield
        with _torch.Aside():
            self._report_seed()
