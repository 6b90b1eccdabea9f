"""`Graph`, and what it shows of itself."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from . import _core, _event_writers
from ._call.program import Program
from ._drawing import Drawable, Drawing, checked_depth
from ._errors import Error, UnsupportedError, UsageError
from ._export import free_signs, verification
from ._export.file import FileOptions, Target, checked_target
from ._findings import Finding, Kind, Severity, findings_of, warn
from ._locations import Location


@dataclass(frozen=True)
class Statistics:
    """What `values=True` measured. The range, mean and deviation are of the finite elements."""

    min: float
    max: float
    mean: float
    std: float
    zeros: float  # their share, from 0 to 1
    non_finite: int
    gradient_norm: float | None


@dataclass(frozen=True)
class Value:
    name: str
    type: str  # "f32[batch, 4]"
    statistics: Statistics | None = field(default=None, compare=False)
    placement: str | None = None  # of a rank's part of a DTensor


@dataclass(frozen=True)
class Node:
    op: str  # "aten.add.Tensor"
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    module: str  # its path; "" for the model itself
    location: Location | None


@dataclass(frozen=True)
class Guard:
    condition: str
    location: Location | None

    def __str__(self) -> str:
        return self.condition + (f" ({self.location})" if self.location else "")


def _values(raw: _core._Values) -> tuple[Value, ...]:
    return tuple(
        Value(name, type_, Statistics(*measured) if measured else None, placement)
        for name, type_, measured, placement in raw
    )


class _Text(str):
    """Shows as itself at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)


class Graph(Drawable):
    """What `capture`, `load` and the other functions return. It does not change."""

    def __init__(self, core: _core.Graph, program: Program | None = None) -> None:
        self._core = core
        self._program = program
        self._is_from_text = False

    @cached_property
    def _functional(self) -> _core.Graph:
        """Has the findings and the user's dead code; this is what runs and is written out."""
        return _core.functionalize(self._core, self._program is not None)

    @property
    def nodes(self) -> list[Node]:
        """The operators, in the order that they ran."""
        return list(self._nodes)

    @cached_property
    def _nodes(self) -> list[Node]:
        return [
            Node(op, _values(inputs), _values(outputs), module, Location.of(at))
            for op, inputs, outputs, module, at in _core.nodes(self._core)
        ]

    @property
    def findings(self) -> list[Finding]:
        return [finding.unrated() for finding in findings_of(self._functional)]

    @property
    def guards(self) -> list[Guard]:
        """The conditions under which the graph is the model."""
        return [Guard(condition, Location.of(at)) for condition, at in _core.guards(self._core)]

    def functionalize(self) -> Graph:
        """A graph in which no operator writes to anything, without dead code."""
        graph = Graph(_core.without_dead_code(self._functional), self._program)
        graph._functional = graph._core
        graph._is_from_text = self._is_from_text
        return graph

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        """Replays the graph on PyTorch's kernels, with the model's result and side effects.

        Raises:
            GuardError: The graph does not hold for this call. Nothing has been changed.
        """
        if self._program is None:
            raise UsageError(
                "only a captured graph can run; this one has neither weights nor a call. "
                "Use `truegraph.capture` on the model."
            )
        return self._program.run(self._functional, args, kwargs)

    def summary(self, depth: int | None = None) -> str:
        """A table of each module's output, memory, parameters and multiply-adds, then the findings.

        Args:
            depth: How many levels of modules to list. By default, as many as keep it short.
        """
        return _Text(_core.summary(self._linted, checked_depth(depth)).rstrip("\n"))

    def to_tensorboard(self, logdir: Any) -> None:
        """Makes this the graph of a run, given by its directory or by a SummaryWriter."""
        _event_writers.write(self._linted, logdir)

    def to_onnx(self, f: Target, *, verify: bool | Sequence[Any] = False, **options: Any) -> None:
        """Writes an ONNX file with the weights' present values, whole or not at all.

        Args:
            f: A path, or a binary file.
            verify: Calls on which ONNX Runtime must agree with `run` first.
            **options: As `export_onnx` takes them: `input_names`, `output_names`, `opset_version`,
                `external_data`, `state_as_inputs`, `keep_initializers_as_inputs`, `guards` and
                `decompositions`.
        """
        # The lowerings rely on the declared types, which only a capture has checked.
        if self._is_from_text:
            raise UsageError(
                "a graph from a `.tg` file cannot be exported, since the file holds no weights. "
                "Use `truegraph.export_onnx` on the model."
            )
        if self._program:
            self._program.check_runnable()
        destination, chosen = checked_target(f), FileOptions.of(options)
        verification.check_request(verify)
        subject = verification.Subject(self._functional, self._program)
        try:
            notes = verification.verify(subject, chosen, destination, verify)
            own = chosen.write(self._functional, destination)
        except UnsupportedError as error:
            if free_signs.findings(self._functional, error):
                free_signs.explain(error, has_example=False)
            raise
        findings = findings_of(self._functional)
        skipped = [f for f in findings if f.kind == Kind.EXPORT_HOOK]
        warn([*own, *notes, *findings, *(f._replace(severity=Severity.WARNING) for f in skipped)])

    def _drawing(self, depth: int, focus: str | None, source: bool | None) -> Drawing:
        has_source = self._program is not None if source is None else source
        return Drawing(self._linted, depth, focus, has_source)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes `str(graph)` as a `.tg` file: structure and small constants, but no weights."""
        _core.text(self._core, (self._linted, os.fsencode(path)))

    @property
    def _linted(self) -> _core.Graph:
        """A graph that cannot be functionalized can still be read, with the findings it has."""
        try:
            return self._functional
        except Error:
            return self._core

    def __deepcopy__(self, memo: object) -> Graph:
        """It does not change, so a copy of whatever holds it can share it."""
        return self

    def __str__(self) -> str:
        return _core.text(self._core, (self._linted, None))

    def __repr__(self) -> str:
        return f"<truegraph.Graph of {len(self._nodes)} nodes>"
