"""The graph that a PyTorch model really ran, for TensorBoard or as ONNX."""

from . import _core, _setup
from ._api.add_graph import add_graph
from ._api.capture import capture
from ._api.diff import diff
from ._api.drop_in import drop_in
from ._api.export_onnx import export_onnx
from ._api.from_autograd import from_autograd
from ._api.load import load
from ._errors import Error, GraphWarning, GuardError, UnsupportedError, UsageError
from ._graph import Graph

_setup.configure()

__version__ = _core.VERSION
__all__ = [
    "Error",
    "Graph",
    "GraphWarning",
    "GuardError",
    "UnsupportedError",
    "UsageError",
    "add_graph",
    "capture",
    "diff",
    "drop_in",
    "export_onnx",
    "from_autograd",
    "load",
]
