"""A graph's ONNX file, loaded in ONNX Runtime."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _core
from .._errors import Error
from .._findings import Kind
from .file import FileOptions

# The types that NumPy lacks, with ONNX's number and name for each.
_NOT_IN_NUMPY = {
    torch.bfloat16: (16, "tensor(bfloat16)"),
    torch.float8_e4m3fn: (17, "tensor(float8e4m3fn)"),
    torch.float8_e4m3fnuz: (18, "tensor(float8e4m3fnuz)"),
    torch.float8_e5m2: (19, "tensor(float8e5m2)"),
    torch.float8_e5m2fnuz: (20, "tensor(float8e5m2fnuz)"),
}
_BY_NAME = {name: dtype for dtype, (_, name) in _NOT_IN_NUMPY.items()}


def as_stored(value: Any) -> Tensor:
    """A tensor or a number as ONNX holds it."""
    tensor = torch.as_tensor(value, dtype=torch.float64 if isinstance(value, float) else None)
    tensor = tensor.detach().cpu().resolve_conj().resolve_neg()
    return (torch.view_as_real(tensor) if tensor.is_complex() else tensor).contiguous()


class OrtSession:
    """Loads the file at `path`. `failure` makes the error for a message."""

    def __init__(
        self, path: str, failure: Callable[[str], Error] = Error, *, has_guard_output: bool = False
    ) -> None:
        import onnxruntime

        settings = onnxruntime.SessionOptions()
        settings.log_severity_level = 4  # its errors come as exceptions too
        self._values = onnxruntime.OrtValue
        self._failure = failure
        try:
            self._session = onnxruntime.InferenceSession(path, settings, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's have no common base
            raise failure(f"ONNX Runtime cannot load the file: {error}") from None
        self.input_names = [one.name for one in self._session.get_inputs()]
        self.output_names = [output.name for output in self._session.get_outputs()]
        self._guard_output = [self.output_names.pop()] if has_guard_output else []

    def run(self, inputs: Sequence[Any], occasion: str) -> list[Tensor]:
        """`occasion` begins an error's message, as in "for the example"."""
        tensors = [as_stored(value) for value in inputs]
        feed = dict(zip(self.input_names, map(self._to_runtime, tensors), strict=False))
        try:
            outputs = self._session.run_with_ort_values(
                self.output_names + self._guard_output, feed
            )
        except Exception as error:
            raise self._failure(f"{occasion}, ONNX Runtime fails: {error}") from None
        if self._guard_output and not outputs.pop().numpy():
            raise self._failure(f"{occasion}, the file says that a guard fails")
        return [self._from_runtime(output) for output in outputs]

    def _to_runtime(self, tensor: Tensor) -> Any:
        if tensor.dtype not in _NOT_IN_NUMPY:
            return self._values.ortvalue_from_numpy(tensor.numpy())
        bits = tensor.view(torch.int16 if tensor.element_size() == 2 else torch.uint8).numpy()
        return self._values.ortvalue_from_numpy_with_onnx_type(bits, _NOT_IN_NUMPY[tensor.dtype][0])

    @staticmethod
    def _from_runtime(value: Any) -> Tensor:
        if value.data_type() not in _BY_NAME:
            return torch.from_numpy(value.numpy().copy())
        tensor = torch.empty(value.shape(), dtype=_BY_NAME[value.data_type()], device="cpu")
        if tensor.nbytes:
            ctypes.memmove(tensor.data_ptr(), value.data_ptr(), tensor.nbytes)
        return tensor


class GraphSession(OrtSession):
    """Writes the graph to the file at `path` first."""

    def __init__(
        self,
        graph: _core.Graph,
        options: FileOptions,
        path: str,
        failure: Callable[[str], Error] = Error,
    ) -> None:
        findings = options.write(graph, os.fsencode(path))
        self.is_quantized = any(finding.kind == Kind.QUANTIZATION for finding in findings)
        super().__init__(path, failure, has_guard_output=options.guards == "output")
