"""The graph that a PyTorch model really ran, for TensorBoard or as ONNX."""

from . import _core, _setup
from ._errors import Error, GraphWarning, GuardError, UnsupportedError, UsageError
from ._graph import Graph
from ._load import load
from ._onnx._export import export_onnx
from ._running._capture import capture
from ._viewing._autograd import from_autograd
from ._viewing._show import add_graph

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
    "export_onnx",
    "from_autograd",
    "load",
]
