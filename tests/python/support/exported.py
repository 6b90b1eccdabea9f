"""An exported file as its users meet it: checked by ONNX, and run by ONNX Runtime."""

import io
import sys
import warnings

import onnxruntime
import torch
import truegraph

import onnx

BATCH = {"x": {0: "batch"}}


def line_here(offset=0):
    """The caller's line, as files and messages give it."""
    frame = sys._getframe(1)
    return f"{frame.f_code.co_filename.rpartition('/')[2]}:{frame.f_lineno + offset}"


def session_of(source):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(source, options)


def run(session, *inputs):
    values = [torch.as_tensor(one).numpy() for one in inputs]
    feed = {one.name: value for one, value in zip(session.get_inputs(), values, strict=True)}
    return [torch.from_numpy(output) for output in session.run(None, feed)]


def metadata(proto):
    return {entry.key: entry.value for entry in proto.metadata_props}


def sizes(value):
    return [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]


class Exported:
    """Takes the arguments of `export_onnx`, but for the file."""

    def __init__(self, model, args=(), **options):
        file = io.BytesIO()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            self.graph = truegraph.export_onnx(model, args, file, **options)
        self.warnings = [str(one.message) for one in caught]
        self.bytes = file.getvalue()
        self.model = onnx.load_from_string(self.bytes)
        onnx.checker.check_model(self.model, full_check=True)
        self.nodes = list(self.model.graph.node)
        self.ops = [node.op_type for node in self.nodes]
        self.inputs = {value.name: sizes(value) for value in self.model.graph.input}
        self.outputs = {value.name: sizes(value) for value in self.model.graph.output}
        self.weights = {weight.name: weight for weight in self.model.graph.initializer}

    def __call__(self, *inputs):
        return run(session_of(self.bytes), *inputs)

    def assert_computes(self, model, *inputs):
        with torch.no_grad():
            wanted = model(*inputs)
        wanted = [wanted] if torch.is_tensor(wanted) else list(wanted)
        torch.testing.assert_close(self(*inputs), wanted, rtol=1e-4, atol=1e-5)
