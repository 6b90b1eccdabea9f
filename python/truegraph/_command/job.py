"""What one run of the command is asked for, and the steps that every source shares."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import tempfile
import time
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from .._api.export_onnx import export_onnx
from .._errors import Error, GraphWarning, UsageError
from .._export.file import FileOptions
from .._export.runtime import OrtSession
from .._export.verification import failure
from .example import HALF_TYPES, Example, Expected
from .messages import require, say


@dataclasses.dataclass(frozen=True)
class Request:
    source: str
    output: Path
    inputs: Sequence[str]
    opset: int | None
    dtype: torch.dtype | None
    quantize: str | None
    verify: bool
    trust_remote_code: bool

    def check(self) -> None:
        """Finds what is wrong before time is spent on the model."""
        try:
            FileOptions(opset_version=self.opset)
        except Error as error:
            raise UsageError(str(error)) from None
        if self.verify:
            require("verification, which --no-verify skips,", "onnxruntime")
        if self.quantize:
            require("--quantize", "onnx", "onnx_ir", "onnxruntime")
            if self.dtype not in (None, torch.float32):
                raise UsageError("--quantize starts from float32; leave --dtype out")
        paths = self.source, str(self.output)
        if all(map(os.path.exists, paths)) and os.path.samefile(*paths):
            raise UsageError(f"{self.output} is the source; write to another place")


class Job:
    """Files are made in `folder`, and reach their places only when all of them are right."""

    def __init__(self, request: Request, folder: Path, is_folder: bool) -> None:
        self.request, self.folder, self.is_folder = request, folder, is_folder
        self.main_file = folder / ("model.onnx" if is_folder else request.output.name)
        self.written: list[Path] = []
        self._start = time.monotonic()

    @staticmethod
    @contextlib.contextmanager
    def in_scratch_folder(request: Request, is_folder: bool) -> Iterator[Job]:
        output = request.output
        if output.exists() and not (output.is_dir() if is_folder else output.is_file()):
            kind = "folder" if is_folder else "file"
            raise UsageError(f"{output} is no {kind}, but this source gives one")
        destination = output if is_folder else output.parent
        nearest = next(path for path in (destination, *destination.parents) if path.exists())
        with tempfile.TemporaryDirectory(prefix=".truegraph-", dir=nearest) as folder:
            job = Job(request, Path(folder), is_folder)
            yield job
            destination.mkdir(parents=True, exist_ok=True)
            for path in sorted(filter(Path.is_file, job.folder.rglob("*"))):
                place = destination / path.relative_to(job.folder)
                place.parent.mkdir(exist_ok=True)
                job.written.append(path.replace(place))

    def announce(self, step: str) -> None:
        say(f"[{time.monotonic() - self._start:5.1f} s] {step}")

    def export(self, example: Example, path: Path, *, verify: bool) -> None:
        self.announce(f"{'Exporting and verifying' if verify else 'Exporting'} {path.name}")
        is_half = self.request.dtype in HALF_TYPES
        is_converted = is_half and not isinstance(example.model, torch.export.ExportedProgram)
        self._export(example, path, verify=verify and not is_converted)
        if verify and is_converted:
            self._verify_half(example, path)

    def _export(self, example: Example, path: Path | None, *, verify: bool) -> None:
        export_onnx(
            example.model,
            tuple(example.args),
            path,
            kwargs=example.kwargs,
            opset_version=self.request.opset,
            verify=verify,
            **example.options,
        )

    @torch.no_grad()
    def _verify_half(self, example: Example, path: Path) -> None:
        """A float32 copy is verified at several sizes, and the file itself on the example."""
        exact = example.in_float32()
        with warnings.catch_warnings(action="ignore", category=GraphWarning):  # they are known
            self._export(exact, None, verify=True)
        session = OrtSession(str(path), failure)
        found = session.run(example.inputs(), "for the example")
        if difference := Expected(example.outputs(), exact.outputs).first_difference(found):
            name = session.output_names[difference.position]
            raise failure(f"for the example, the output `{name}` {difference.how}")

    def quantize(self, example: Example, path: Path) -> None:
        """If that is asked for."""
        kind = self.request.quantize
        if not kind:
            return
        from . import quantization

        self.announce(f"Quantizing {path.name} to {kind}")
        before = quantization.first_output(path, example.inputs()) if self.request.verify else None
        quantization.quantize(path, int(kind.removeprefix("int")))
        if before is not None:
            self.announce(quantization.loss(before, path, example.inputs()))

    def write(self, example: Example, path: Path) -> None:
        self.export(example, path, verify=self.request.verify)
        self.quantize(example, path)
