"""One recorded run of a model, from its inputs to its outputs and side effects."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import Tensor

from .. import _core, _devices, _locations, _memory, _torch, _undo
from .._call import trees
from .._call.arguments import Call
from .._call.program import Program
from .._call.state import State
from .._call.trees import Given, Leaf, Path, Tree
from .._errors import Error
from .._findings import Kind, RatedFinding, Severity
from .._record import opaque
from .._record.numbers import SYMBOLIC
from .._record.quantization.tensor import is_quantized
from .._record.session import Session
from .._record.symbolic_builtins import SymbolicBuiltins
from .._record.wrapper import Wrapper, real
from .._staging.plan import Plan
from .._staging.stager import Stager
from . import (
    backward,
    distributed,
    environment,
    failure,
    measuring,
    patches,
    python_state,
    quantized_io,
    training,
)
from .generators import Draws, Generators
from .observer import Observer


@dataclass(frozen=True)
class Options:
    """The first five are arguments of `capture`."""

    check: bool = True
    backward: bool = False
    profile: bool = False
    values: bool = False
    control_flow: bool = False
    has_autograd: bool = False  # the recorder lets autograd see the operators
    allows_step: bool = False  # the call may use `backward()`
    failures: failure.Failures | None = None  # gets the graph so far of a run that raises


class Recording(NamedTuple):
    """A run that came to its end."""

    attempt: Attempt
    graph: _core.Graph


def builtins_for(call: Call, state: State) -> SymbolicBuiltins:
    return SymbolicBuiltins([call.model, *state.modules, *call.arguments.values()])


def plain_alias(tensor: Tensor) -> Tensor:
    """The same memory under an object of our own, whose shape the model may change."""
    with _torch.Aside():
        alias = _torch.TensorBase.detach(real(tensor))
    if type(tensor) is Tensor:
        vars(alias).update(vars(tensor))
    return alias


class Attempt:
    """Runs once. With a `plan`, it stages the branches and loops that the plan names."""

    def __init__(
        self,
        call: Call,
        state: State,
        builtins: SymbolicBuiltins,
        options: Options,
        plan: Plan | None = None,
    ) -> None:
        self.call, self.state, self.options = call, state, options
        name = getattr(call.model, "__name__", None)
        name = name if isinstance(name, str) else type(call.model).__name__
        self.session = Session(
            lambda session: _core.new_recorder(session, name), builtins, options.has_autograd
        )
        self._recorder = self.session.recorder
        self.stager = Stager(self.session, plan, Generators) if plan else None
        self._observer = Observer(self.session, state)
        self._differentiation = backward.Differentiation(
            self.session, state, options.values, options.allows_step
        )
        is_tensor = [isinstance(one.value, Tensor) for one in call.inputs]
        self.program = Program(
            call.parameters, call.trees, is_tensor, state.layers, has_autograd=options.has_autograd
        )
        self.results: list[tuple[str, Any]] = []  # as they were in this run, by name
        self.result_tree: Tree = trees.Constant(None)  # without the gradients
        self.draws: Draws  # once it runs
        self._builtins = builtins

    @property
    def is_staged(self) -> bool:
        return self.stager is not None and bool(self.stager.staged or self.stager.plan.functions)

    @property
    def is_step(self) -> bool:
        return self._differentiation.is_step

    def run(self) -> _core.Graph:
        """Leaves the model and the arguments as they were, also when it raises."""
        with _undo.Scope():
            _undo.later(self.state.restore_generators)
            if self.stager:
                _undo.later(self.stager.clean_up)
            with self.session:
                graph = self._record()
        for finding in self.session.findings + self.session.lost_edges():
            _core.add_finding(graph, finding)
        return graph

    def _record(self) -> _core.Graph:
        inputs = self._add_inputs()
        links = [one._link if type(one) is Wrapper else None for one in inputs]
        self._observer.add_new_weights()
        has_shortcuts = not (self.options.has_autograd or _torch.is_function_mode_on())
        if self.options.has_autograd:
            self._recorder.follow_autograd(_torch.sequence_number)
        if self.options.values:
            self._start_measuring(inputs)
        named = [
            (one.name, self._as_model_gets(one.value, given))
            for one, given in zip(self.call.inputs, inputs, strict=True)
        ]
        distributed.note_placements(self.session, (given for _, given in named))
        with (
            environment.eager(self.state) as self.draws,
            self.call.with_inputs([given for _, given in named]) as (args, kwargs),
            patches.applied(patches.for_saving_step(training.StepSaver(self.session.journal))),
            patches.applied(patches.for_differentiation(self._differentiation)),
        ):
            before = [trees.contents(container) for _, container in self.call.containers]
            recording_patches = patches.for_recording(self._observer, self._builtins)
            with (
                self._noting_failure(),
                patches.applied(recording_patches),
                distributed.recording(self.session),
                self._staging(),
            ):
                synchronize = _devices.synchronize if self.options.profile else None
                self._recorder.start(synchronize, has_shortcuts)
                result = self.call.model(*args, **kwargs)
                if self.stager:
                    self.stager.finish([result], self.call.containers)
                if self.options.backward:
                    gradients = self._differentiation.of_result(result, named)
                else:
                    gradients = self._differentiation.of_step(named)
            self._observer.report_seed()
            self._add_result(result, gradients)
            self._add_changed_arguments(inputs, links, before)
            self._add_changed_state()
            for finding in python_state.of_generators(self.session, self.state, self.draws):
                self._report(finding)
            self._add_overlaps(links)
        return self.session.finish()

    @_undo.scoped
    def _staging(self) -> Generator[None, None, None]:
        if self.stager is None:
            yield
            return
        with patches.applied(patches.for_staging(self.stager.plan.rewritten_code())):
            self.stager.start(Attempt._record.__code__)
            try:
                yield
            finally:
                self.stager.note_guards()

    def _declare_symbols(self) -> dict[str, int]:
        """Axes come first: a name that is also an axis cannot be negative."""
        tensors = [one for one in self.call.inputs if isinstance(one.value, Tensor)]
        ints = [one for one in self.call.inputs if not isinstance(one.value, Tensor)]
        sizes = {
            name: real(one.value).shape[axis]
            for one in tensors
            for axis, name in one.symbols.items()
        }
        numbers = {one.symbols[0]: one.value for one in ints}
        return {
            name: self._recorder.symbol(name, example, name in sizes)
            for name, example in (sizes | numbers).items()
        }

    def _add_inputs(self) -> list[Any]:
        symbols = self._declare_symbols()
        inputs = []
        for one in self.call.inputs:
            if not isinstance(one.value, Tensor):
                inputs.append(self._recorder.add_input(one.name, symbols[one.symbols[0]]))
                continue
            if opaque.kind_of(one.value) and not one.symbols:
                self.session.opaque.add_input(self.session, one.name, one.value)
                inputs.append(one.value)
                continue
            local = self._local_part(one.value)
            if not self.session.can_hold(real(local)) or (
                one.symbols and _torch.is_distributed(one.value)
            ):
                self.session.refuse_tensor(one.value)
            tensor = plain_alias(local)
            sizes = list(tensor.shape)
            for axis, name in one.symbols.items():
                sizes[axis] = symbols[name]
            wrapper = self._recorder.add_input(one.name, tensor, sizes)
            vars(wrapper).update(vars(tensor))
            inputs.append(wrapper.requires_grad_(one.value.requires_grad))
        return inputs

    def _as_model_gets(self, example: object, wrapper: Any) -> Any:
        """The reverse of `_local_part`, for an input."""
        return quantized_io.like(self.session, example, distributed.like(example, wrapper))

    def _local_part(self, tensor: Tensor) -> Tensor:
        """What the graph has of an input or a result: a DTensor's shard, or quantized integers."""
        if is_quantized(tensor):
            self.program.refusal = quantized_io.REFUSAL
            return quantized_io.integers(self.session, tensor)
        if _torch.is_distributed(tensor):
            self.program.refusal = distributed.REFUSAL
        return self.session.opaque.shown(self.session, distributed.local_part(self.session, tensor))

    def _start_measuring(self, inputs: list[Any]) -> None:
        edge_of = measuring.edge_of if self.options.has_autograd else None
        self._recorder.start_measuring(measuring.statistics_of, edge_of)
        for given in inputs:
            if type(given) is Wrapper:
                self._recorder.measure(given)

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except Error:  # a refusal says where it comes from
            raise
        except Exception as error:
            failure.add_note(self.session, error)
            if self.options.failures:
                graph = failure.graph_so_far(self.session, error)
                self.options.failures.add(failure.PartialGraph(error, graph, self.program))
            raise

    def _output(self, name: str, role: str, value: Any, target: int | None = None) -> int:
        mask = self._recorder.write_mask_of(value) if isinstance(value, Tensor) else None
        if mask is not None and mask.read(real(value)):
            message = f"Part of `{name}` was never written. The graph has zeros there."
            location = self._recorder.location(value)
            self._report(RatedFinding(Kind.UNINITIALIZED_READ, name, message, location))
        index = self._recorder.add_output(name, role, value, target)
        if self.options.values and isinstance(value, Tensor):
            self._recorder.measure_output(value)
        return index

    def _report(self, finding: RatedFinding) -> None:
        """One without a line gets that of the model's definition."""
        location = finding.location or _locations.of_definition(self.call.model)
        self.session.findings.append(finding._replace(location=location))

    def _flattener(self, leaf: Callable[[Path, Any], Tree], *, enters: bool) -> trees.Flattener:
        """The call's own containers stay themselves; with `enters`, their leaves count too."""
        known = {
            id(container): at
            for at, (_, container) in enumerate(self.call.containers)
            if not isinstance(container, tuple)
        }
        entered: set[int] = set()

        def visit(path: Path, value: Any) -> Tree | None:
            if isinstance(value, Tensor) or issubclass(type(value), SYMBOLIC):
                return leaf(path, self._local_part(value))
            if id(value) not in known:
                return None
            if enters and id(value) not in entered:
                entered.add(id(value))
                flattener.branch(value, path)
                entered.remove(id(value))
            return Given(known[id(value)], is_container=True)

        flattener = trees.Flattener(visit)
        return flattener

    def _add_result(self, result: Any, gradients: dict[str, backward.Gradient]) -> None:
        def leaf(path: Path, value: Any) -> Leaf:
            name, seen = trees.output_name(path), real(value)
            self.results.append(
                (name, self.session.journal.apart(seen) if isinstance(seen, Tensor) else seen)
            )
            return Leaf(self._output(name, "result", value))

        if type(result) in (bool, int, float):
            tree: Tree = leaf((), result)
        else:
            tree = self._flattener(leaf, enters=True).walk(result, ())
        self.result_tree = tree
        if self.is_step:
            self.program.refusal = backward.STEP_REFUSAL
        if self.options.backward or self.is_step:
            entries: list[tuple[Any, Tree]] = []
            for name, (tensor, gradient) in gradients.items():
                target, _ = self._recorder.identify(tensor)
                shown = self.session.opaque.shown(self.session, gradient)
                index = self._output(f"{name}.grad", "gradient", shown, target)
                entries.append((name, Leaf(index)))
            tree = trees.Branch(tuple, [(0, tree), (1, trees.Branch(dict, entries, []))], [])
        self.program.result = tree

    def _add_changed_arguments(
        self, inputs: list[Any], links: list[Any], before: list[Any]
    ) -> None:
        # The inputs are the graph's first values, so an input's position is its value's id.
        positions = {id(given): at for at, given in enumerate(inputs)}
        names = {one.name: at for at, one in enumerate(self.call.inputs)}
        for at, (given, link) in enumerate(zip(inputs, links, strict=True)):
            if link is not None and given._link is not link:
                self._output(self.call.inputs[at].name, "replace", given, at)

        def leaf(path: Path, value: Any) -> Tree:
            name = trees.name_of(path)
            if positions.get(id(value), -1) == names.get(name):
                return Given(names[name], is_container=False)
            return Leaf(self._output(name, "rebind", value, names.get(name)))

        for at, (path, container) in enumerate(self.call.containers):
            if trees.differ(before[at], trees.contents(container)):
                branch = self._flattener(leaf, enters=False).branch(container, path)
                self.program.refills.append((at, branch))

    def _add_changed_state(self) -> None:
        names = self.state.weight_names()
        for tensor, _, value in self.session.replaced.values():
            self._output(names.get(id(tensor), "constant"), "replace", tensor, value)
        changes = list(self.state.changes())
        used = self._recorder.used_weights() if changes else set()
        values = {id(tensor): value for value, tensor in self.session.weights.items()}
        registered = {
            id(vars(_torch.scripted(module))[table])
            for module in (self.state.modules if changes else ())
            for table in (_torch.PARAMETERS, _torch.BUFFERS)
        }
        for change in changes:
            target = values.get(id(change.before))
            is_weight = target is not None and isinstance(change.after, Tensor)
            if is_weight and (target in used or id(change.container) in registered):
                index = self._output(change.path, "rebind", change.after, target)
                self.program.rebinds.append((self.state.holder(change), change.key, index))
            # Another tensor is only a result that the call leaves there, as `weight_norm` does.
            elif not is_weight and not self.is_step:
                location = self._observer.assignments.get(change.path)
                self._report(python_state.of_change(change, location))

    def _add_overlaps(self, links: list[Any]) -> None:
        """Groups each written input or weight with the others that share its memory."""
        if not self.session.written:
            return
        places = {at: link.real for at, link in enumerate(links) if link is not None}
        places |= self.session.weights
        if any(_memory.may_repeat(places[written]) for written in self.session.written):
            message = (
                "The call writes to an input or a buffer that shows an element more than once, as "
                "an expanded tensor does. Clone it first."
            )
            self._report(
                RatedFinding(Kind.OVERLAPPING_WRITE, "expand", message, None, Severity.BLOCKER)
            )
        groups = _memory.overlapping_groups(places, self.session.written)
        for number, group in enumerate(groups, 1):
            for value in group:
                self._recorder.set_overlap(value, number)
