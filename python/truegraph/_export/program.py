"""What `export_onnx` returns when it is given no file."""

from __future__ import annotations

import dataclasses
import functools
import io
import os
import tempfile
from typing import Any

from torch import Tensor

from .. import _core
from .._call.program import Program
from .file import FileOptions, Target, checked_target
from .runtime import GraphSession


class OnnxProgram:
    """An export that is not yet a file, with the usual members of PyTorch's `ONNXProgram`.

    It shares the model's weights, and reads them when it is saved, read or first called.
    """

    def __init__(self, functional: _core.Graph, program: Program, options: FileOptions) -> None:
        self._functional, self._program, self._options = functional, program, options

    def __call__(self, /, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        """The file's outputs from ONNX Runtime, for arguments as the model takes them."""
        inputs = self._program.match(args, kwargs).inputs
        return tuple(self._runtime.run(inputs, "for this call"))

    @functools.cached_property
    def _runtime(self) -> GraphSession:
        options = dataclasses.replace(self._options, external_data=None, state_as_inputs=False)
        if self._options.state_as_inputs:  # some of the names may be the state's
            options = dataclasses.replace(options, input_names=None)
        self._program.check_runnable()
        with tempfile.TemporaryDirectory(prefix="truegraph-") as folder:
            return GraphSession(self._functional, options, os.path.join(folder, "model.onnx"))

    @property
    def model_proto(self) -> Any:
        """A new `onnx.ModelProto`, weights included. Needs the `onnx` package."""
        import onnx

        file = io.BytesIO()
        self.save(file)
        return onnx.load_from_string(file.getvalue())

    def save(
        self,
        destination: Target,
        *,
        external_data: bool | None = None,
        keep_initializers_as_inputs: bool = False,
    ) -> None:
        """Writes the ONNX file to a path or a binary file, whole or not at all."""
        options = self._options
        if external_data is not None:
            options = dataclasses.replace(options, external_data=external_data)
        if keep_initializers_as_inputs:
            options = dataclasses.replace(options, keep_initializers_as_inputs=True)
        self._program.check_runnable()
        options.write(self._functional, checked_target(destination))

    def optimize(self) -> None:
        """Changes nothing, as `optimize=True` does not: every export is optimized."""
