"""Sees what a recorded run does besides operators: module calls, assignments and seeding."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any

from torch import nn

from .. import _devices, _torch
from .._call.state import State
from .._findings import Kind, RatedFinding, Severity
from .._record import export_hooks, symbolic_functions
from .._record.session import Session
from .._script.interpreter import Interpreter
from .._staging.higher_order import OPERATORS
from . import distributed, failure, sharding
from .generators import Generators


class Observer:
    """Each method that takes `plain`, a function of PyTorch, gives what stands in for it."""

    def __init__(self, session: Session, state: State) -> None:
        self._session = session
        self._state = state
        self._thread = threading.get_ident()
        self._weight_count = 0
        self._is_in_function = False  # one that has a `symbolic`
        self.assignments: dict[str, Any] = {}  # a location by path
        self._seeded: tuple[Generators, Any] | None = None  # the states it set, and the location
        self._is_seeding = False

    def add_new_weights(self) -> None:
        sharding.name_shards(self._state)
        weights = self._state.weights
        self._session.unpacker.paths = self._state.packed
        with _torch.Aside():
            for origin, name, whole, place in weights[self._weight_count :]:
                tensor = distributed.local_part(self._session, whole)
                is_part = tensor is not whole
                handle = tensor.detach().requires_grad_(whole.requires_grad) if is_part else place
                # One that cannot be captured is refused only if the model uses it.
                if self._session.can_hold(tensor):
                    self._session.add_weight(origin, name, tensor, handle)
                else:
                    self._session.opaque.names[id(tensor)] = origin, name
                if is_part:
                    distributed.note_placements(self._session, [whole])
        self._weight_count = len(weights)

    def _adopt(self, module: nn.Module) -> tuple[str, str]:
        self._state.add_module(module, self._state.free_name(type(module).__name__))
        self.add_new_weights()
        return self._state.labels[id(module)]

    def module_call(self, plain: Callable[..., Any]) -> Callable[..., Any]:
        labels, recorder = self._state.labels, self._session.recorder
        get_ident, call_module, thread = threading.get_ident, _torch.call_module, self._thread
        enter, returning, leave = recorder.enter, recorder.returning, recorder.leave

        def call(module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            if get_ident() != thread:
                with self._session.following((*args, *kwargs.values())):
                    return plain(module, *args, **kwargs)
            enter(*(labels.get(id(module)) or self._adopt(module)))
            try:
                return returning(call_module(module)(*args, **kwargs))
            except Exception as error:
                failure.locate(self._session, error, (args, kwargs))
                raise
            finally:
                leave()

        return call

    def _within_script(self, compiled: Any, call: Callable[[], Any]) -> Any:
        module = self._state.scripted.get(compiled)
        if module is None:
            return call()
        self._session.recorder.enter(*self._state.labels[id(module)])
        try:
            return self._session.recorder.returning(call())
        finally:
            self._session.recorder.leave()

    def script_call(self, plain: Callable[..., Any]) -> Callable[..., Any]:
        interpreter = Interpreter(self._session, self._within_script)

        def call(script: Any, /, *args: Any, **kwargs: Any) -> Any:
            is_walked = threading.get_ident() == self._thread and not _torch.is_unpacking(script)
            run = interpreter.call if is_walked else plain
            return run(script, *args, **kwargs)

        return call

    def function_forward(self, function: Any, plain: Callable[..., Any]) -> Callable[..., Any]:
        """For an `autograd.Function` that has a `symbolic`."""
        session = self._session

        @functools.wraps(plain)
        def forward(*args: Any, **kwargs: Any) -> Any:
            given = _torch.applied_arguments(function, args)
            is_recorded = _torch.innermost_dispatch_mode() is session.recorder
            if given is None or not is_recorded or self._is_in_function:
                return plain(*args, **kwargs)
            export = export_hooks.current.get()
            if export is None:
                symbolic_functions.note_passed_over(session, function)
                return plain(*args, **kwargs)
            self._is_in_function = True
            try:
                return symbolic_functions.record(session, export, function, (given, kwargs))
            finally:
                self._is_in_function = False

        return forward

    def module_setattr(self, plain: Callable[..., None]) -> Callable[..., None]:
        def assign(module: nn.Module, name: str, value: Any) -> None:
            path, _ = self._state.labels.get(id(module), (None, None))
            if path is not None:
                self.assignments[f"{path}.{name}" if path else name] = (
                    self._session.recorder.location()
                )
            plain(module, name, value)

        return assign

    def reseeding(self, name: str, plain: Callable[..., Any]) -> Callable[..., Any]:
        may_keep = name in _devices.STATE_SETTING  # setting the state that there is does not count

        def reseed(*args: Any, **kwargs: Any) -> Any:
            # `torch.manual_seed` calls that of each device.
            if threading.get_ident() != self._thread or self._is_seeding:
                return plain(*args, **kwargs)
            with _torch.Aside():
                before = Generators()
                self.report_seed()
                self._is_seeding = True
                try:
                    result = plain(*args, **kwargs)
                finally:
                    self._is_seeding = False
                if not may_keep or self._seeded or before.torch_has_drawn():
                    self._seeded = Generators(), self._session.recorder.location()
            return result

        return reseed

    def report_seed(self) -> None:
        """The results depend on a seed only if something was drawn after it."""
        if self._seeded:
            generators, location = self._seeded
            severity = Severity.BLOCKER if generators.torch_has_drawn() else Severity.WARNING
            message = "The model seeds the generator, which a graph cannot. Seed it outside."
            finding = RatedFinding(Kind.PYTHON_STATE, "seed", message, location, severity)
            self._session.findings.append(finding)

    def higher_order(self, plain: Callable[..., Any]) -> Callable[..., Any]:
        def call(operator: Any, /, *args: Any, **kwargs: Any) -> Any:
            if threading.get_ident() == self._thread and operator.name() == "flex_attention":
                return _torch.flex_attention_in_steps(*args, **kwargs)
            # The second is an `autograd.Function` under `torch.func`.
            is_known = operator.name() in OPERATORS or operator.name() == "custom_function_call"
            if threading.get_ident() == self._thread and not is_known:
                self._session.refuse(
                    f"the higher-order operator `{operator.name()}` cannot be captured."
                )
            return plain(operator, *args, **kwargs)

        return call
