"""Finds and records the decomposition of an operator that has no ONNX lowering.

A decomposition is a function of the operator's arguments. It is recorded like a model, on
stand-ins that have the node's symbolic sizes but not its values, which the capture did not keep.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor

from ... import _core, _kernels, _torch, _undo
from ..._capture import environment, patches
from ..._capture.generators import Draws
from ..._errors import UsageError
from ..._findings import Kind
from ..._record.numbers import pinned
from ..._record.session import Session
from ..._record.wrapper import mapped, real, with_fixed_sizes
from . import own

# The elements of a stand-in, if they are floats and if they are not. One of these suits most
# operators, and together they show whether a decomposition's path depends on the values.
_FILLS = ((0.5, 1), (-3.0, 0), (0.25, 2))


@dataclass(frozen=True)
class Decomposition:
    function: Callable[..., Any]
    source: Literal["user", "truegraph", "composite", "table"]


class _Circular(Exception):
    """One of PyTorch's decompositions leads back to its own operator."""


class _ReadsElements(Exception):
    """What a decomposition does depends on what the stand-ins hold."""


def decomposer(user_table: Mapping[Any, Callable[..., Any]] | None) -> Decomposer:
    """`user_table` is keyed by overload, by packet of overloads, or by the name of either."""
    supplied = {}
    for key, function in (user_table or {}).items():
        name = _name_of(key)
        if not callable(function):
            raise UsageError(f"the decomposition of {name} must be a function, not {function!r}")
        supplied[name] = [Decomposition(function, "user")]
    return Decomposer(supplied)


def _name_of(key: Any) -> str:
    """As in "aten.add.Tensor", or "aten.add" for all its overloads."""
    name = str(_torch.operator_behind(key)).replace("::", ".")
    parts = name.split(".")
    found = _kernels.overloads(*parts[:2]) if len(parts) in (2, 3) and all(parts) else []
    if not found or (len(parts) == 3 and name not in map(str, found)):
        raise UsageError(
            f"`decompositions` has the key {key!r}, which is no operator of PyTorch. Use one such "
            'as `torch.ops.mylib.scale`, or its name: "mylib::scale".'
        )
    return name


def _operator(name: str) -> _torch.Operator:
    found: Any = torch.ops
    for part in name.split("."):
        found = getattr(found, part, None)
    return found


class Decomposer:
    """What src/python/record/decompose.c calls."""

    def __init__(self, supplied: dict[str, list[Decomposition]]) -> None:
        self._supplied = supplied

    def ways(self, name: str, by_user: bool) -> list[Decomposition]:
        """The decompositions to try for an operator, best first."""
        if by_user:
            return self._supplied.get(name) or self._supplied.get(name.rpartition(".")[0], [])
        operator = _operator(name)
        if operator is None:
            return []
        ours, table = own.find(operator), _torch.decomposition(operator)
        found = [Decomposition(ours, "truegraph")] if ours else []
        if _torch.is_composite(operator):
            found.append(
                Decomposition(functools.partial(_torch.run_composite, operator), "composite")
            )
        return [*found, Decomposition(table, "table")] if table else found

    def record(
        self, request: object, name: str, candidates: list[Decomposition], copying: Any
    ) -> _core.Graph | str | None:
        """The graph; or why there is none, if there is anything to say."""
        reason = None
        for is_pinned in (False, True):
            for candidate in candidates:
                trial = _Trial(request, _operator(name), candidate, copying, is_pinned)
                try:
                    return trial.best_graph()
                except _Circular:
                    continue
                except _ReadsElements:
                    reason = "its decomposition reads the elements of a tensor in Python or C++"
                except MemoryError:
                    raise
                except Exception as error:
                    first_line = str(error).partition("\n")[0]
                    reason = f"its decomposition raises {type(error).__name__}: {first_line}"
        if not candidates and name.partition(".")[0] not in ("aten", "prims"):
            packet = name.rpartition(".")[0]
            return f"a custom operator; pass decompositions={{torch.ops.{packet}: function}}"
        return reason


@dataclass(frozen=True)
class _Trial:
    request: object
    operator: _torch.Operator
    decomposition: Decomposition
    copying: Any  # for a functional form, how `_kernels.on_copies` makes it
    is_pinned: bool  # sizes are plain numbers, with guards

    def best_graph(self) -> _core.Graph:
        graphs, errors = [], []
        for fill in _FILLS:
            try:
                graphs.append(self._record("cpu", fill))
            except (_Circular, _ReadsElements):
                raise
            except Exception as error:
                errors.append(error)
                continue
            if not _core.has_guard_on_data(graphs[0]):
                break
        if len(set(map(_conditions, graphs))) > 1:
            raise _ReadsElements
        if graphs:
            return graphs[0]
        # No kernel runs there, so none can object to the stand-ins.
        with contextlib.suppress(Exception):
            return self._record("meta", _FILLS[0])
        raise errors[0]

    @environment.exclusive
    def _record(self, device: str, fill: tuple[float, int]) -> _core.Graph:
        with Session(functools.partial(_core.open_decomposition, self.request)) as session:
            args, kwargs = self._arguments(session.recorder, device, fill)
            function = self.decomposition.function
            if self.copying is not None:
                function = _kernels.on_copies(function, *self.copying)
            with self._recording(session):
                result = function(*args, **kwargs)
            for index, leaf in enumerate(_leaves(result)):
                session.recorder.add_output(f"output.{index}", "result", leaf)
            graph = session.recorder.finish()
        for finding in session.findings + session.lost_edges():
            if finding.kind == Kind.ESCAPED_VALUE and finding.subject != "thread":
                raise _ReadsElements
            _core.add_finding(graph, finding)
        return graph

    def _arguments(
        self, recorder: _core.Recorder, device: str, fill: tuple[float, int]
    ) -> tuple[list[Any], dict[str, Any]]:
        names = (f"operand.{index}" for index in itertools.count())

        def stand_in(dtype: torch.dtype, sizes: list[Any]) -> Any:
            element = fill[0] if dtype.is_floating_point or dtype.is_complex else fill[1]
            tensor = torch.full(mapped(real, sizes), element, dtype=dtype, device=device)
            return recorder.add_input(next(names), tensor, mapped(adapted, sizes))

        def adapted(value: Any) -> Any:
            if isinstance(value, torch.device):
                return torch.device(device)
            return pinned(value) if self.is_pinned else value

        given = mapped(adapted, _core.decomposed_arguments(self.request, recorder, stand_in))
        declared = _torch.schema(self.operator).arguments
        args = [given.pop(argument.name) for argument in declared if not argument.kwarg_only]
        return args, given

    @_undo.scoped
    def _recording(self, session: Session) -> Generator[None, None, None]:
        Draws().begin(["torch"])
        is_cpp = self.decomposition.source == "composite"
        session.is_inside_torch = self.decomposition.source != "user"
        with (
            _torch.without_autocast(),
            # Warnings would be about the stand-ins.
            patches.applied([*patches.for_every_recording(), patches.ignoring_warnings()]),
            session.recording(_Filter(self, session.recorder)),
            _torch.without_function_modes() if is_cpp else contextlib.nullcontext(),
        ):
            yield


@dataclass(frozen=True)
class _Filter:
    """A dispatch mode in front of the recorder."""

    trial: _Trial
    recorder: _core.Recorder

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        if operator is self.trial.operator and self.trial.decomposition.source in (
            "composite",
            "table",
        ):
            raise _Circular
        # PyTorch's Python decompositions end in `prims`, which have no rules of their own.
        if in_aten := _torch.primitive_in_aten(operator):
            with _torch.as_when_dispatched(), _torch.dispatch_mode(self):
                return in_aten(*args, **(kwargs or {}))
        result = self.recorder.__torch_dispatch__(operator, types, args, kwargs)
        return mapped(_fixed, result) if self.trial.is_pinned else result


def _fixed(value: Any) -> Any:
    is_fixed = isinstance(value, Tensor) and all(type(size) is int for size in value.shape)
    return value if is_fixed else with_fixed_sizes(value)


def _leaves(result: Any) -> list[Any]:
    """A graph has no output for an absent result, so a number keeps its place."""
    if isinstance(result, list | tuple):
        return [leaf for item in result for leaf in _leaves(0 if item is None else item)]
    return [] if result is None else [result]


def _conditions(graph: _core.Graph) -> str:
    """Without the suffixes that keep the symbols of one recording apart from another's."""
    return re.sub(r"_\d+\b", "", repr([condition for condition, _ in _core.guards(graph)]))
