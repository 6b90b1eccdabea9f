"""One recorded run. The recorder, in C, calls its session for whatever is rare."""

from __future__ import annotations

import contextlib
import functools
import sys
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from types import FrameType
from typing import Any, NamedTuple, NoReturn, Protocol

import torch
from torch import Tensor

from .. import _core, _journal, _locations, _torch, _undo, _write_mask
from .._errors import UnsupportedError
from .._findings import Kind, RatedFinding, Severity
from . import comparisons, empty_axes, handlers, messages, races, resizing, running
from .identity import Identity
from .opaque import OpaqueTensorError, OpaqueTensors, kind_of
from .quantization.operators import on_quantized
from .quantization.packed import Unpacker
from .quantization.tensor import is_quantized
from .signatures import base_name
from .symbolic_builtins import SymbolicBuiltins
from .wrapper import Wrapper, has_symbols, mapped, operands, real, unwrap, with_fixed_sizes

aten = torch.ops.aten
Keywords = dict[str, object]
_Location = tuple[str, int] | None


class Replaced(NamedTuple):
    """A tensor from outside the run that was given other memory."""

    tensor: Tensor
    old_data: Tensor
    value: int  # the id of what it stood for


class UsedGenerator(NamedTuple):
    generator: torch.Generator
    first_state: Tensor
    location: _Location


class _Watch(NamedTuple):
    tensor: Tensor
    before: Tensor
    finding: RatedFinding  # for when the two differ


class Staging(Protocol):
    """Hears of what matters to a branch or a loop that is being recorded."""

    def before_write(self, tensor: Tensor) -> None: ...
    def before_replace(self, tensor: Tensor) -> None: ...
    def is_literal(self, tensor: Tensor) -> bool: ...
    def read_literal(self, operator: _torch.Operator, tensor: Tensor) -> object: ...
    def on_identity(self, tensor: Tensor, asker: FrameType) -> None: ...
    def on_guard(self) -> None: ...
    def on_pin(self) -> None: ...


class Session:
    """Leaving the `with` block undoes what the run did to tensors and generators outside it."""

    def __init__(
        self,
        open_recorder: Callable[[Session], _core.Recorder],
        builtins: SymbolicBuiltins | None = None,
        has_autograd: bool = False,
    ) -> None:
        self.recorder = open_recorder(self)
        self.has_autograd = has_autograd
        self.findings: list[RatedFinding] = []
        self.journal = _journal.Journal()
        self.weights: dict[int, Tensor] = {}  # by value id
        self.written: dict[int, Tensor] = {}  # outside tensors, by value id
        self.replaced: dict[int, Replaced] = {}  # by the tensor's id
        self.generators: dict[int, UsedGenerator] = {}
        self.is_inside_torch = False  # its C++ makes small tensors that no mode sees
        self.has_enabled_grad = False  # the model has, at some time
        self.identity = Identity(self.recorder, builtins is not None and builtins.needs_identity)
        self.opaque = OpaqueTensors()
        self.staging: Staging | None = None
        self.unpacker = Unpacker()
        self._builtins = builtins
        self._known: set[int] = set()
        self._adopted: list[tuple[weakref.ref[Tensor], _Location]] = []
        self._watched: list[_Watch] = []
        self._write_warnings: dict[int, RatedFinding] = {}  # by the value that owns the memory
        self._kernel_error: BaseException | None = None
        self.refusal: UnsupportedError | None = None

    def __enter__(self) -> Session:
        self._scope = _undo.Scope()
        self._scope.__enter__()
        _undo.later(self._close)
        return self

    def __exit__(self, *_: object) -> None:
        self._scope.close()

    def finish(self) -> _core.Graph:
        self._unwrap_survivors()
        return self.recorder.finish()

    def _unwrap_survivors(self) -> None:
        for wrapper in self.recorder.wrappers() if self.recorder.session else ():
            if type(wrapper) is Wrapper:
                unwrap(wrapper)

    def _close(self) -> None:
        self._unwrap_survivors()
        self.recorder.close()
        self.refusal = self._kernel_error = None
        self._watched.clear()
        self.opaque.clear()
        self.weights.clear()
        self.written.clear()
        self.unpacker.clear()
        self.undo()

    def undo(self) -> None:
        self.journal.restore()
        for tensor, data, _ in self.replaced.values():
            tensor.data = data
        for generator, state, _ in self.generators.values():
            generator.set_state(state)

    @_undo.scoped
    def recording(self, front: object = None) -> Generator[None, None, None]:
        """PyTorch's calls in this thread go to the recorder, or to a mode in `front` of it."""
        _torch.set_grad_mode(self.has_autograd)
        with (
            self._autograd_if_wanted(),
            _torch.dispatch_mode(front or self.recorder),
            _torch.function_mode(self.recorder),
        ):
            yield
        if self.refusal:  # the model caught it
            raise self.refusal
        self.findings += self.broken_watches()

    @contextlib.contextmanager
    def following(self, arguments: Iterable[Any]) -> Iterator[None]:
        """For another thread: records all that it does, if it works on tensors of this run."""
        if not any(type(a) is Wrapper and a._link.recorder is self.recorder for a in arguments):
            yield
            return
        with self._autograd_if_wanted(), _torch.dispatch_mode(self.recorder):
            yield

    def _autograd_if_wanted(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext() if self.has_autograd else _torch.below_autograd()

    @contextlib.contextmanager
    def inside_torch(self) -> Iterator[None]:
        before, self.is_inside_torch = self.is_inside_torch, True
        try:
            yield
        finally:
            self.is_inside_torch = before

    def record(self, operator: _torch.Operator, *args: Any, **kwargs: Any) -> Any:
        """Runs the operator as one node, whichever modes are on."""
        with _torch.Aside():
            return self.recorder.record(operator, args, kwargs)

    def find(
        self, kind: Kind, subject: str, message: str, severity: Severity = Severity.WARNING
    ) -> None:
        self.findings.append(
            RatedFinding(kind, subject, message, self.recorder.location(), severity)
        )

    def refuse(self, message: str, kind: type[UnsupportedError] = UnsupportedError) -> NoReturn:
        error = kind(message + _locations.at(self.recorder.location()))
        self.refusal = self.refusal or error
        raise error

    def watch(self, tensor: Tensor, before: Tensor, subject: str, message: str) -> None:
        """Blocks the graph unless `tensor` still equals `before` when the run ends."""
        location = self.recorder.location()
        finding = RatedFinding(Kind.ESCAPED_VALUE, subject, message, location, Severity.BLOCKER)
        self._watched.append(_Watch(tensor, before, finding))

    def warn_of_writes(self, tensor: Tensor, subject: str, message: str) -> None:
        """Of any to the tensor's memory from now on, even one that leaves the example as it is."""
        self.recorder.watch_writes(tensor)
        _, owner = self.recorder.identify(tensor)
        location = self.recorder.location()
        self._write_warnings[owner] = RatedFinding(Kind.ESCAPED_VALUE, subject, message, location)

    def broken_watches(self) -> list[RatedFinding]:
        return [
            finding
            for tensor, before, finding in self._watched
            if not torch.allclose(tensor, before, rtol=0, atol=0, equal_nan=True)
        ]

    # Tensors from outside.

    def knows(self, tensor: Tensor) -> bool:
        return id(tensor) in self._known

    def can_hold(self, tensor: Tensor) -> bool:
        """Whether the tensor is new to the graph, and an ordinary dense one."""
        is_odd = tensor.layout is not torch.strided or tensor.is_quantized or tensor.is_nested
        return not (is_odd or _torch.has_own_dispatch(tensor) or id(tensor) in self._known)

    def add_weight(
        self, origin: str, name: str | None, tensor: Tensor, handle: Any, is_literal: bool = False
    ) -> int:
        value = self.recorder.add_weight(origin, name, tensor, handle, is_literal)
        self.weights[value] = tensor
        self._known.add(id(tensor))
        return value

    def constant(self, tensor: Tensor) -> Tensor:
        """A copy of the tensor's present elements, as a constant of the graph."""
        with _torch.Aside():
            copy = tensor.detach().clone()
            self.add_weight("constant", None, copy, copy, copy.is_cpu)
        return copy

    def replace(self, tensor: Tensor, shown: Tensor) -> Tensor:
        """Has the Python object `tensor` stand for the wrapper `shown` from now on."""
        assert type(shown) is Wrapper
        if self._builtins is not None and self.identity.may_be_skipped(tensor):
            self._builtins.needs_identity = True
        references = getattr(tensor, "_same_objects", ())
        same = [one for reference in references if (one := reference()) is not None]
        if self.staging:
            for one in same or [tensor]:
                self.staging.before_replace(one)
        for one in same if len(same) > 1 else ():
            self.recorder.strides(one)  # guards that `contiguous` and its kin go on returning it
        for one in same or [tensor]:
            self._replace_one(one, shown)
        return tensor

    def _replace_one(self, tensor: Tensor, shown: Wrapper) -> None:
        with _torch.Aside():
            if type(tensor) is Wrapper:
                _torch.TensorBase.data.__set__(tensor, shown)
                tensor._link = shown._link
                return
            value, _ = self.recorder.identify(tensor)
            self.replaced.setdefault(id(tensor), Replaced(tensor, tensor.data, value))
            self.recorder.redirect(tensor, shown)
            tensor.data = real(shown)

    def lost_edges(self) -> list[RatedFinding]:
        """Tensors that came from nowhere and did not outlive the call were made out of sight."""
        message = (
            "A tensor that is used here was made where the capture cannot see, such as in another "
            "thread. Make it in the calling thread, or pass it as an argument."
        )
        return [
            RatedFinding(Kind.ESCAPED_VALUE, "thread", message, location, Severity.BLOCKER)
            for reference, location in self._adopted
            if reference() is None
        ]

    def on_hash(self, tensor: Wrapper, asker: FrameType) -> None:
        """A dict or a set finds a tensor by its identity."""
        if self.staging:
            self.staging.on_identity(tensor, asker)
        if self.identity.note_key(asker) and self._builtins is not None:
            self._builtins.needs_identity = True

    # What the recorder calls; src/python/session.h lists these.

    def adopt(self, tensor: Tensor) -> None:
        """Makes a constant of a tensor that the graph has not met."""
        if _torch.has_own_dispatch(tensor):
            self.refuse_tensor(tensor)
        with _torch.Aside():
            if self.is_inside_torch and tensor.ndim == 0:
                self.add_weight("constant", None, tensor, tensor, tensor.is_cpu)
                return
            # The graph holds an alias, which leaves the tensor itself free to die.
            self.add_weight("constant", None, tensor, tensor.data)
            if tensor.is_meta:  # `torch.tensor` makes those without telling any mode
                return
        self._adopted.append((weakref.ref(tensor), self.recorder.location()))

    def refuse_tensor(self, tensor: Tensor) -> NoReturn:
        with _torch.Aside():
            if _torch.has_own_dispatch(tensor) and not tensor.is_quantized:
                kind = type(tensor).__name__
            elif tensor.is_nested or tensor.is_quantized:
                kind = "nested" if tensor.is_nested else "quantized"
            else:
                odd = tensor.dtype if tensor.layout is torch.strided else tensor.layout
                kind = str(odd).removeprefix("torch.")
        message = f"{kind} tensors cannot be captured. Use dense tensors of a common type."
        self.refuse(message, OpaqueTensorError if kind_of(tensor) else UnsupportedError)

    def on_refusal(
        self,
        error: UnsupportedError,
        operator: _torch.Operator,
        args: Sequence[object],
        kwargs: Keywords | None,
    ) -> object:
        """The operator's result after all, or NotImplemented."""
        if type(error) is not OpaqueTensorError:
            return NotImplemented
        earlier = self.refusal
        self.refusal = None if earlier is error else earlier
        result = self.opaque.call(self, operator, args, kwargs or {})
        self.refusal = earlier if result is NotImplemented else self.refusal
        return result

    def has_parts(self, tensor: Tensor) -> bool:
        """Whether the graph is to hold what this tensor is made of, in place of itself."""
        with _torch.Aside():
            parts = [getattr(tensor, name) for name in _torch.inner_tensors(tensor)]
            are_held = (type(p) is Wrapper or self.knows(p) or self.has_parts(p) for p in parts)
            return tensor.is_quantized or (bool(parts) and all(are_held))

    def on_parts(
        self, operator: _torch.Operator, args: Sequence[object], kwargs: Keywords | None
    ) -> object:
        """An operand `has_parts`. NotImplemented has its class compute on those, in our sight."""
        with _torch.Aside():
            if not any(map(is_quantized, operands(args))):
                return NotImplemented
        return on_quantized(self, operator, args, kwargs)

    def before_write(self, tensor: Tensor, value: int | None, may_grow: bool = False) -> bool:
        """Saves memory from outside the run. `value` owns it, if the graph knows of the write.

        Returns whether all of that storage is saved now.
        """
        if value is not None:
            self.written[value] = tensor
        if value in self.weights:
            self.journal.keep_history(self.weights[value])
        return self.journal.save(tensor, is_whole=may_grow)

    def before_write_in_block(self, tensor: Tensor, value: int | None) -> None:
        """A side or a pass writes to older memory. `value` owns that, if it is outside the run."""
        if value is not None:
            self.before_write(tensor, value)
        if self.staging:
            self.staging.before_write(tensor)

    def stand_in(self, tensor: Tensor, sizes: tuple[int, ...], must_copy: bool) -> Tensor:
        """A wrapper's real tensor must have these sizes, since its symbols' hints have changed."""
        return resizing.fitted(tensor, sizes, must_copy)

    def on_same_object(self, operand: Tensor, result: Wrapper, is_by_layout: bool) -> Tensor:
        """In a plain call, the operator would have returned `operand` itself. Gives the result."""
        if self.identity.matters(operand):
            if is_by_layout:
                self.recorder.strides(result)  # guards that the operator goes on returning it
            return operand
        result._same_objects = getattr(operand, "_same_objects", None) or [weakref.ref(operand)]
        result._same_objects.append(weakref.ref(result))
        if type(operand) is Wrapper:
            operand._same_objects = result._same_objects
        return result

    def on_watched_write(self, owner: int) -> None:
        if finding := self._write_warnings.pop(owner, None):
            self.findings.append(finding)

    def on_aliased_write(
        self,
        operator: _torch.Operator,
        written: str,
        args: Sequence[object],
        kwargs: Keywords | None,
    ) -> None:
        """The argument `written` may overlap itself or another."""
        with _torch.Aside():
            if not races.depends_on_order(operator, written, args, kwargs):
                return
        name = base_name(operator)
        self.find(
            Kind.OVERLAPPING_WRITE,
            name,
            f"`{name}` reads or writes elements that it has just written, so PyTorch's result "
            "depends on the order of its kernel. Clone the tensor that overlaps.",
            Severity.BLOCKER,
        )

    def new_write_mask(self, tensor: Tensor) -> _write_mask.WriteMask:
        """An operator has returned memory that nothing has written."""
        with _torch.Aside():
            return _write_mask.WriteMask(tensor)

    def on_object(self, argument: object) -> None:
        """An operator gets something that is neither a tensor nor a plain value."""
        if isinstance(argument, torch.Generator):
            saved = UsedGenerator(argument, argument.get_state(), self.recorder.location())
            self.generators.setdefault(_torch.generator_identity(argument), saved)

    def on_comparison(self, operator: str, condition: Any) -> bool | None:
        """An answer for the caller that needs no guard, if there is one."""
        return comparisons.outcome_for_all(sys._getframe(1), operator, condition, self.identity)

    def on_decided(self) -> empty_axes.Pairs | None:
        """A test would go the other way for an empty axis. Which equalities make that harmless?"""
        return empty_axes.agreement(sys._getframe(1))

    def may_catch(self) -> bool:
        """Whether the model would go on if the running arithmetic raised."""
        return handlers.may_catch()

    def is_asserting(self) -> bool:
        """Whether the running test raises on its other outcome."""
        frame = _locations.caller()
        is_assertion = _torch.is_tensor_check(frame.f_code) or (
            comparisons.is_assertion(frame) and not handlers.is_in_try(frame)
        )
        if self.staging and not is_assertion:
            self.staging.on_guard()
        return is_assertion

    def on_pin(self) -> bool:
        """Python is about to get a plain number for a symbolic one. Does that need a guard?"""
        # `"%d" % n` asks for the plain number, not for its text.
        if running.operation(_locations.caller()) == "BINARY_OP" and messages.is_for_message():
            return False
        if self._builtins is not None:
            self._builtins.note_pin()
        if self.staging:
            self.staging.on_pin()
        return True

    def on_raise(self, operator: str, error: BaseException) -> None:
        """The real kernel has raised. The finding counts only if the model goes on."""
        self._kernel_error = error
        self.find(
            Kind.VALUE_BRANCH,
            operator,
            f"{operator} raised an error here, and the model went on. The graph is the path taken "
            "after the error, also for inputs that would not raise it.",
        )

    def retry_pinned(
        self,
        error: Exception,
        function: Callable[..., object],
        args: Sequence[object],
        kwargs: Keywords | None,
    ) -> object:
        """Calls again with guarded sizes, since some of PyTorch's C++ takes no symbolic ones.

        Gives NotImplemented if the error has another cause.
        """
        if error is self._kernel_error or not any(map(has_symbols, operands((args, kwargs)))):
            return NotImplemented
        fixed_args, fixed_kwargs = mapped(with_fixed_sizes, (args, kwargs or {}))
        try:
            return function(*fixed_args, **fixed_kwargs)
        except RuntimeError:
            return NotImplemented

    def with_numbers_as_tensors(
        self, operator: _torch.Operator, args: Sequence[object], kwargs: Keywords | None
    ) -> object:
        """PyTorch's C++ may pass a number for a tensor where Python may not."""
        like = next((real(a) for a in args if isinstance(a, Tensor)), None)

        def as_tensor(argument: Any, value: Any) -> Any:
            is_number = isinstance(real(value), bool | int | float | complex)
            if not is_number or "Tensor" not in str(argument.type):
                return value
            dtype = torch.result_type(real(value) if like is None else like, real(value))
            return self.record(aten.scalar_tensor.default, value, dtype=dtype)

        arguments = {argument.name: argument for argument in _torch.schema(operator).arguments}
        options = {name: as_tensor(arguments[name], v) for name, v in (kwargs or {}).items()}
        return self.record(operator, *map(as_tensor, arguments.values(), args), **options)

    def under_autocast(
        self, operator: _torch.Operator, args: Sequence[object], kwargs: Keywords | None
    ) -> object:
        """Autocast acts on the operators inside a composite, so those are recorded instead."""
        kwargs = kwargs or {}
        tensors = [real(value) for value in operands(args) if isinstance(value, Tensor)]
        floats = [tensor for tensor in tensors if tensor.is_floating_point()]
        with _torch.as_when_dispatched():
            is_on = _torch.is_autocast_on()  # an intercept may have switched it off
        if not (is_on and floats) or _torch.has_autocast_rule(operator, floats[0].device):
            return self.recorder.record(operator, tuple(args), kwargs)
        with self.inside_torch(), _torch.as_when_dispatched(), _torch.dispatch_mode(self.recorder):
            composite = functools.partial(_torch.run_composite, operator)
            try:
                return composite(*args, **kwargs)
            except RuntimeError as error:
                result = self.retry_pinned(error, composite, args, kwargs)
                if result is NotImplemented:
                    raise
                return result
