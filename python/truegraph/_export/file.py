"""The options of an ONNX file, and writing one."""

from __future__ import annotations

import contextlib
import contextvars
import io
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import IO, Any, Literal

from .. import _core, _torch, _undo
from .._errors import UnsupportedError, UsageError
from .._findings import Comparison, RatedFinding
from .names import placed

Target = str | bytes | os.PathLike[str] | IO[bytes]
Decompositions = Mapping[Any, Callable[..., Any]]
Guards = bool | Literal["output"]

# A path, or a function that takes all the bytes that it is given.
Destination = bytes | Callable[[bytes], None]

_OPSETS = range(_core.FIRST_OPSET, _core.LAST_OPSET + 1)

_has_ort_operators = contextvars.ContextVar("has_ort_operators", default=False)


@contextlib.contextmanager
def ort_operators(is_on: bool = True) -> Iterator[None]:
    """Sets `FileOptions.ort_operators`, for which `export_onnx` has no argument."""
    earlier = _has_ort_operators.set(is_on)
    try:
        yield
    finally:
        _has_ort_operators.reset(earlier)


def checked_target(f: Any) -> Destination:
    if isinstance(f, str | bytes | os.PathLike):
        if b"\0" in (path := os.fsencode(f)):
            raise UsageError("the path `f` has a NUL character in it")
        return path
    if isinstance(f, io.TextIOBase) or not hasattr(f, "write"):
        found = "a text file" if hasattr(f, "write") else type(f).__name__
        raise UsageError(f"`f` must be a path or a file opened with 'wb', not {found}")

    @_undo.guarded
    def write(data: bytes) -> None:
        taken = f.write(data)
        # Only an unbuffered file may take less than it is given.
        while isinstance(f, io.RawIOBase) and (data := data[taken or 0 :]):
            taken = f.write(data)

    return write


class _ProgressBar:
    _LEAST_BYTES = 256 << 20
    _WIDTH = 30

    def __init__(self) -> None:
        self._is_shown = False

    def update(self, done: int, total: int) -> None:
        if total >= self._LEAST_BYTES and sys.stderr is not None and sys.stderr.isatty():
            bar = "#" * (self._WIDTH * done // total)
            amount = f"{done / 2**30:.2f} of {total / 2**30:.2f} GiB"
            self._is_shown = True
            print(f"\rwriting weights [{bar:{self._WIDTH}}] {amount}", end="", file=sys.stderr)
            sys.stderr.flush()

    def close(self) -> None:
        if self._is_shown:
            print(file=sys.stderr)


@dataclass(frozen=True)
class FileOptions:
    """As `export_onnx` takes them. They are checked before anything runs."""

    input_names: Sequence[str] | None = None
    output_names: Sequence[str] | None = None
    opset_version: int | None = None
    external_data: bool | None = None
    state_as_inputs: bool = False
    guards: Guards = True
    decompositions: Decompositions | None = None
    keep_initializers_as_inputs: bool = False
    # Not for users: the file may have ONNX Runtime's own operators, and share its caches.
    ort_operators: bool = field(default_factory=_has_ort_operators.get)

    @staticmethod
    def of(options: Mapping[str, Any]) -> FileOptions:
        known = [one.name for one in fields(FileOptions) if one.name != "ort_operators"]
        if unknown := options.keys() - known:
            raise UsageError(f"there is no option `{min(unknown)}`; there are {', '.join(known)}")
        return FileOptions(**options)

    def __post_init__(self) -> None:
        for key in ("input_names", "output_names"):
            given = getattr(self, key)
            names = () if given is None else given
            is_iterable = hasattr(names, "__iter__") and not isinstance(names, str)
            names = tuple(names) if is_iterable else (None,)
            if not all(isinstance(name, str) for name in names):
                raise UsageError(f"`{key}` must be a list of strings, not {given!r}")
            if not all(name.isprintable() for name in names):
                raise UsageError(f"`{key}` has a name that cannot be printed: {given!r}")
            object.__setattr__(self, key, names)
        if not isinstance(self.guards, str):
            object.__setattr__(self, "guards", bool(self.guards))
        elif self.guards != "output":
            raise UsageError(f'`guards` must be True, False or "output", not {self.guards!r}')
        opset = self.opset_version
        if opset is not None and (not isinstance(opset, int) or opset not in _OPSETS):
            raise UnsupportedError(
                f"opset {opset!r} is not supported; use one from {_OPSETS[0]} to {_OPSETS[-1]}"
            )
        if not isinstance(self.decompositions, Mapping | None):
            raise UsageError("`decompositions` must map operators to functions")

    def write(
        self,
        graph: _core.Graph,
        destination: Destination | None,
        comparison: Comparison | None = None,
    ) -> list[RatedFinding]:
        """Returns the findings of the file's own. `comparison` runs while the disk is busy.

        With no destination, it does all but the writing.
        """
        from .decompositions.decomposer import decomposer

        inputs, outputs = _core.interface_names(graph)
        bar, modes = _ProgressBar(), _undo.Scope()

        def last_check() -> None:
            modes.close()  # the model is called as its user would call it
            if comparison and (blocker := comparison()):
                _core.add_finding(graph, blocker)

        try:
            with modes:
                _torch.use_kernels_as_they_are()
                own = _core.write_onnx(
                    graph,
                    destination,
                    opset=self.opset_version or 0,
                    guards=self.guards,
                    state_as_inputs=self.state_as_inputs,
                    weights_as_inputs=self.keep_initializers_as_inputs,
                    input_names=tuple(placed(self.input_names or (), inputs)),
                    output_names=tuple(placed(self.output_names or (), outputs)),
                    external=None if self.external_data is None else bool(self.external_data),
                    decompose=decomposer(self.decompositions),
                    has_decompositions=bool(self.decompositions),
                    ort_operators=self.ort_operators,
                    progress=bar.update,
                    last_check=last_check,
                )
        finally:
            bar.close()
        return [RatedFinding(*finding) for finding in own]
