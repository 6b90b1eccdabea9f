"""Runs a trial copy of an ONNX file in ONNX Runtime, and compares it with PyTorch."""

from __future__ import annotations

import dataclasses
import importlib.util
import itertools
import os
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

from .. import _core
from .._call.arguments import Call
from .._call.program import Program
from .._capture import runs
from .._capture.attempt import Options
from .._errors import Error, GuardError, UsageError
from .._findings import Kind, RatedFinding
from .._locations import Location
from . import trial_inputs
from .coverage import Coverage
from .file import Destination, FileOptions
from .reference import Reference
from .runtime import GraphSession

Arguments = tuple[Sequence[Any], Mapping[str, Any]]

_OTHER_SIZES = 2
_MOST_TRIES = 48  # to reach the paths that are left


@dataclasses.dataclass(eq=False, repr=False)
class Subject:
    """What is verified."""

    functional: _core.Graph
    program: Program | None  # None for a graph that was not captured
    example: Call | None = None  # if the model is at hand
    capture_options: Options = dataclasses.field(default_factory=Options)


def check_request(request: Any) -> None:
    if not isinstance(request, bool | list | tuple):
        raise UsageError(f"`verify` must be True or a list of calls, not {type(request).__name__}")
    if request and importlib.util.find_spec("onnxruntime") is None:
        raise UsageError("`verify` needs ONNX Runtime: pip install onnxruntime")


def verify(
    subject: Subject,
    options: FileOptions,
    destination: Destination | None,
    request: bool | Sequence[Any],
) -> list[RatedFinding]:
    """Raises where the file would differ, and returns findings for what it could not compare.

    With an example, the reference for each call is a capture of its own, which is compared with
    the plain model and leaves it unchanged. Without, the reference is the graph itself.
    """
    if not request:
        return []
    if subject.program is None or (request is True and subject.example is None):
        raise UsageError(
            "`verify` needs calls to try. Use `export_onnx(..., verify=True)`, or give a captured "
            "graph's `to_onnx` a list of them."
        )
    with tempfile.TemporaryDirectory(prefix=".truegraph-", dir=_folder_of(destination)) as scratch:
        trial = _TrialFile(subject, dataclasses.replace(options, external_data=None), scratch)
        if request is True and subject.example is not None:
            trial.compare_around(subject.example)
        for number, call in enumerate(() if isinstance(request, bool) else request):
            trial.compare_call(call, f"for call {number} of `verify`")
        notes = [RatedFinding(Kind.UNVERIFIED, "", note, None) for note in trial.notes]
        return notes + trial.paths.missed()


def _folder_of(destination: Destination | None) -> str | None:
    """Beside the file there is room for a copy, which the system's folder may not have."""
    if not isinstance(destination, bytes):
        return None
    folder = os.path.dirname(os.fsdecode(destination)) or os.curdir
    return folder if os.access(folder, os.W_OK) else None


def _as_arguments(program: Program, call: Any) -> Arguments:
    if isinstance(call, Mapping):
        return (), call
    args = tuple(call) if isinstance(call, list | tuple) else (call,)
    if len(args) == 2 and isinstance(args[0], list | tuple) and isinstance(args[1], Mapping):
        try:
            program.match(args, {})
        except GuardError:  # so these are not two arguments, but `args` and `kwargs`
            return args[0], args[1]
    return args, {}


def failure(message: str, kind: type[Error] = Error) -> Error:
    return kind(f"verification failed, and nothing was written: {message}")


class _TrialFile:
    def __init__(self, subject: Subject, options: FileOptions, folder: str) -> None:
        self._subject, self._options, self._folder = subject, options, folder
        path = os.path.join(folder, "model.onnx")
        self._runtime = GraphSession(subject.functional, options, path, failure)
        self.notes: dict[str, None] = {}
        self.paths = Coverage(subject.functional)

    def compare_around(self, example: Call) -> None:
        inputs = [one.value for one in example.inputs]
        self._compare(inputs, Reference.of(self._subject.functional, inputs), "for the example")
        self.paths.visit(inputs, is_bounded=False)
        compared = 0
        for inputs, name in trial_inputs.at_other_sizes(example):
            if self._try(inputs, name) and (compared := compared + 1) == _OTHER_SIZES:
                break
        if not compared and any(one.symbols for one in example.inputs):
            self.notes["no other sizes were found that the model takes; pass calls to try"] = None
        for inputs, name in itertools.islice(trial_inputs.for_other_paths(example), _MOST_TRIES):
            if not self.paths.missed():
                break
            self._try(inputs, name, only_if_new=True)

    def _try(self, inputs: Sequence[Any], name: str, *, only_if_new: bool = False) -> bool:
        """Compares, if the model takes these inputs; `only_if_new`, if they take a new path."""
        try:
            if not self.paths.visit(inputs) and only_if_new:
                return False
            replayed = Reference.of(self._subject.functional, inputs)
        except (GuardError, RuntimeError, IndexError):
            return False
        self._compare(inputs, self._reference(inputs, replayed), f"for {name}")
        return True

    def compare_call(self, call: Any, occasion: str) -> None:
        program = self._subject.program
        assert program is not None
        try:
            inputs = program.match(*_as_arguments(program, call)).inputs
            replayed = Reference.of(self._subject.functional, inputs)
        except GuardError as error:
            raise failure(f"{occasion}, {error}", GuardError) from None
        self.paths.visit(inputs, is_bounded=False)
        self._compare(inputs, self._reference(inputs, replayed), occasion)

    def _reference(self, inputs: Sequence[Any], replayed: Reference) -> Reference:
        example = self._subject.example
        if example is None:
            return replayed
        # An unstaged capture cannot share a fault of staging. But it may write to fewer tensors.
        options = self._subject.capture_options
        if options.control_flow:
            flat = self._captured(example, inputs, dataclasses.replace(options, control_flow=False))
            if len(flat.outputs) == len(replayed.outputs):
                return flat
        return self._captured(example, inputs, options)

    @staticmethod
    def _captured(example: Call, inputs: Sequence[Any], options: Options) -> Reference:
        # In the example's form, so that inputs and outputs come in the file's order.
        with example.with_inputs(inputs) as arguments:
            call = example.with_arguments(*arguments)
            captured = runs.checked(call, options)
        return Reference.of(_core.functionalize(captured.graph, True), inputs)

    def _compare(self, inputs: Sequence[Any], wanted: Reference, occasion: str) -> None:
        names = self._runtime.output_names
        found = self._runtime.run([*inputs, *wanted.state], occasion)
        if len(found) != len(wanted.outputs):
            raise failure(f"{occasion}, there are {len(wanted.outputs)} outputs, not {len(found)}")
        if difference := wanted.first_difference(found, is_quantized=self._runtime.is_quantized):
            output = f"the output `{names[difference.position]}` {difference.how}"
            raise failure(f"{occasion}, {output}.\n{self._first_wrong_node(inputs, occasion)}")
        for name, is_random in zip(names, wanted.is_random, strict=True):
            if is_random:
                self.notes[f"the output `{name}` is random, so its values were not compared"] = None

    def _first_wrong_node(self, inputs: Sequence[Any], occasion: str) -> str:
        probed, *nodes = _core.with_probes(self._subject.functional)
        options = dataclasses.replace(
            self._options, input_names=None, output_names=None, state_as_inputs=False
        )
        difference = None
        if nodes:
            runtime = GraphSession(
                probed, options, os.path.join(self._folder, "probes.onnx"), failure
            )
            difference = Reference.of(probed, inputs).first_difference(
                runtime.run(inputs, occasion), is_quantized=runtime.is_quantized
            )
        if difference is None:
            return (
                "No node differs when each is computed on its own: either ONNX Runtime fuses them "
                "wrongly, or the model takes another path here in a way that a capture cannot see."
            )
        op, module, location = nodes[difference.position]
        where = f" in {module}" if module else ""
        where += f" at {Location(*location)}" if location else ""
        return f"The first node that differs is {op}{where}: its result {difference.how}."
