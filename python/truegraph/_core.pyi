"""The C extension, in src/python."""

from collections.abc import Callable, Mapping, Sequence
from types import FrameType
from typing import Any, Literal, TypedDict

import torch

from ._record.session import Session
from ._write_mask import WriteMask

_Location = tuple[str, int] | None
_Finding = tuple[str, str, str, _Location, int]  # the fields of `_findings.RatedFinding`
_Statistics = tuple[float, float, float, float, float, int, float | None]
_Values = list[tuple[str, str, _Statistics | None, str | None]]

VERSION: str
FIRST_OPSET: int
DEFAULT_OPSET: int
LAST_OPSET: int
NOTE: int
WARNING: int
BLOCKER: int
USER_FILE: int
TORCH_FILE: int
OTHER_FILE: int

class Graph: ...

class Number:
    node: Any
    hint: Any  # the value in this run, with no guard
    is_live: bool  # its run is still going on
    is_live_size: bool
    def pin(self) -> Any: ...
    def settle(self) -> Any:
        """Pins it. What is computed from it afterwards is plain too."""
    def adopt(self, node: Any, /) -> Any: ...
    def apply(self, name: str, first: Any, second: Any = ..., /) -> Any: ...
    def __add__(self, other: Any, /) -> Any: ...
    def __and__(self, other: Any, /) -> Any: ...
    def __mul__(self, other: Any, /) -> Any: ...
    def __rsub__(self, other: Any, /) -> Any: ...
    def __floordiv__(self, other: Any, /) -> Any: ...
    def __rfloordiv__(self, other: Any, /) -> Any: ...
    def __mod__(self, other: Any, /) -> Any: ...
    def __rmod__(self, other: Any, /) -> Any: ...

class Method:
    def __init__(self, binding: Any, otherwise: Callable[..., Any], /) -> None: ...

class Link:
    recorder: Recorder
    real: torch.Tensor
    shape: torch.Size
    dtype: torch.dtype
    device: torch.device

class Recorder:
    """Values are named by their ids. Where a method takes a tensor, a wrapper does too."""

    session: Session | None  # None once closed
    objection: tuple[int, str] | None  # once closed: a statement that must not be staged, and why
    def __torch_dispatch__(self, op: Any, types: Any, args: Any, kwargs: Any = ..., /) -> Any: ...
    def record(self, op: Any, args: tuple[Any, ...], kwargs: Any = ..., /) -> Any:
        """Runs the operator as exactly one node."""
    def symbol(self, name: str, value: int, is_size: bool, /) -> Any: ...
    def wrappers(self) -> list[Any]:
        """Those that are still alive."""
    def number(self, number: Any, /) -> Any:
        """A SymInt or SymFloat of PyTorch's own class, as a Number."""
    def add_input(self, name: str, real: Any, sizes: Sequence[Any] | None = ..., /) -> Any:
        """Gives the wrapper; or, for a symbol with no `sizes`, that."""
    def add_weight(
        self, origin: str, name: str | None, tensor: Any, handle: Any, is_literal: bool = ..., /
    ) -> int: ...
    def redirect(self, plain: torch.Tensor, tensor: torch.Tensor, /) -> None:
        """From now on, the plain tensor stands for the value of the other."""
    def identify(self, tensor: torch.Tensor, /) -> tuple[int, int]:
        """The value, and the one that owns its memory."""
    def watch_writes(self, tensor: torch.Tensor, /) -> None:
        """The session hears of each later write to the tensor's memory."""
    def used_weights(self) -> set[int]: ...
    def set_overlap(self, value: int, group: int, /) -> None: ...
    def write_mask_of(self, tensor: torch.Tensor, /) -> WriteMask | None: ...
    def add_output(self, name: str, role: str, value: Any, target: int | None = ..., /) -> int: ...
    def location(self, tensor: torch.Tensor = ..., /) -> _Location:
        """The user's line that is running; or the one that made the tensor's memory."""
    def set_location(self, location: _Location, /) -> None:
        """Has this line stand for all, until it is set to None."""
    def strides(self, tensor: torch.Tensor, /) -> list[Any]: ...
    def offset(self, tensor: torch.Tensor, real_offset: int, /) -> Any: ...
    def guard_density(self, tensor: torch.Tensor, memory_format: str, /) -> None: ...
    def enter(self, path: str, class_name: str, /) -> None: ...
    def returning(self, result: Any, /) -> Any:
        """Notes what the module that was last entered returns, and gives that back."""
    def leave(self) -> None: ...
    def start(self, synchronize: Callable[[], None] | None, has_shortcuts: bool, /) -> None:
        """Call it from the frame that calls the model. With `synchronize`, nodes are timed."""
    def follow_autograd(self, next_number: Callable[[], int], /) -> None:
        """Has the recorder note where each autograd node is made, for `go_back`."""
    def go_back(self, number: int, /) -> None:
        """What follows is the backward pass of the autograd node with this number; -1 for none."""
    def come_back(self) -> None:
        """Ends the backward pass."""
    def start_measuring(
        self,
        statistics_of: Callable[[torch.Tensor], tuple[float, ...] | None],
        edge_of: Callable[[torch.Tensor], int | None] | None,
        /,
    ) -> None:
        """From now on, results get statistics. The functions are in `_capture/measuring.py`."""
    def measure(self, tensor: torch.Tensor, /) -> None: ...
    def measure_output(self, tensor: torch.Tensor, /) -> None:
        """For the output that was added last."""
    def set_gradient_norm(self, tensor_or_edge: torch.Tensor | int, norm: float, /) -> None: ...
    def explain_missing_gradients(
        self, losses: list[torch.Tensor], parameters: list[torch.Tensor], /
    ) -> None:
        """Adds the finding no-gradient for each parameter."""
    def set_placement(self, tensor: torch.Tensor, placement: str, /) -> None: ...
    def note_failure(
        self, error: Exception, operands: list[torch.Tensor], at: _Location, /
    ) -> None:
        """The error comes from the present module, unless it already has a place."""
    def failure_text(self) -> str: ...
    def end_at_failure(self, error_class: str, message: str, /) -> None: ...
    def known_truth(self, condition: Any, /) -> bool | None:
        """What the guards and the tests around this point say of a condition."""
    def is_visible(self, number: Any, /) -> bool:
        """Whether the number has a value here, whichever path led here."""
    def keep_conditions(self, keeps: bool, /) -> None:
        """While set, a comparison or a bool result is given as a Bool, with no guard."""
    def synthesize(self, is_on: bool, /) -> bool:
        """While on, nodes are marked as not the user's. Returns the earlier setting."""
    def is_literal(self, tensor: torch.Tensor, /) -> bool:
        """Whether so far it follows from numbers in the model's code alone."""
    def guard_truth(self, condition: Any, is_assertion: bool, /) -> None: ...
    def guard_sites(self, block: int = ..., /) -> list[tuple[_Location, bool]]:
        """Of each guard right in the block or the body: its line, and if it is an assertion."""
    def hold_items(self, statement: int, new: torch.Tensor, /, *sources: torch.Tensor) -> None:
        """`new` stands for a list that holds the very tensors that the sources are or hold."""
    def open_side(self, statement: int, premise: Any, needs_hints: bool, /) -> int | None:
        """Opens a block; see src/record/blocks.h for this and what follows."""
    def close_block(self) -> None: ...
    def inline_block(self, block: int, /) -> None: ...
    def new_branch(self, then: int, otherwise: int, /) -> None: ...
    def join(self, then: tuple[str, Any], otherwise: tuple[str, Any], /) -> Any: ...
    def cancel_branch(self) -> None: ...
    def new_loop(self, statement: int, count: Any, condition: Any, /) -> int: ...
    def carry(self, loop: int, initial: tuple[str, Any], /) -> Any: ...
    def open_pass(
        self, loop: int, initial: list[Any], needs_hints: bool, /
    ) -> tuple[int, list[Any]] | None:
        """The block; and the pass's number, followed by the carried values."""
    def end_pass(
        self, loop: int, block: int, again: Any, following: list[Any], /
    ) -> Literal["general", "widened", "pinned"]: ...
    def end_loop(
        self,
        loop: int,
        initial: list[Any],
        following: list[Any],
        running: Literal["always", "if possible", "never"],
        /,
    ) -> list[Any]:
        """Appends the node, and runs it for its real results: the passes, and the last values."""
    def leave_loops(self) -> None:
        """Lets go of the tensors that loops have used."""
    def finish(self) -> Graph: ...
    def close(self) -> None: ...

def configure(objects: Mapping[str, Any], /) -> None: ...
def new_recorder(session: Session, name: str, /) -> Recorder: ...
def open_decomposition(request: object, session: Session, /) -> Recorder:
    """A recorder in the context of the node that `request` asks to have decomposed."""

def decomposed_arguments(
    request: object, recorder: Recorder, make_tensor: Callable[[torch.dtype, list[Any]], Any], /
) -> dict[str, Any]:
    """The node's arguments by name. Its symbols become the recorder's first inputs."""

def watch_calls(
    set_profile: int,
    seen: dict[int | None, bool],
    on_call: Callable[[FrameType], None],
    on_native_call: Callable[[FrameType, Any], bool],
    /,
) -> None:
    """`on_call` hears of code whose id is not in `seen`.

    While `seen[None]`, the other hears of the calls into C from code that is not False there, until
    it returns True for a function.
    """

def for_events(
    prefixes: tuple[str, ...], hook: Callable[[str, Any], None], /
) -> Callable[[str, Any], None]:
    """An audit hook that calls `hook` for these events, and costs the others next to nothing."""

def has_guard_on_data(graph: Graph, /) -> bool: ...
def maybe_changed(saved: list[tuple[Any, Any, str]], /) -> list[tuple[Any, Any, str]]: ...
def nodes(graph: Graph, /) -> list[tuple[str, _Values, _Values, str, _Location]]: ...
def findings(graph: Graph, /) -> list[_Finding]: ...
def add_finding(graph: Graph, finding: _Finding, /) -> None: ...
def guards(graph: Graph, /) -> list[tuple[str, _Location]]: ...
def functionalize(graph: Graph, lint: bool, /) -> Graph: ...
def without_dead_code(graph: Graph, /) -> Graph: ...
def text(graph: Graph, findings_and_path: tuple[Graph, bytes | None], /) -> Any: ...
def places(graph: Graph, inputs: tuple[Any, ...], /) -> list[tuple[str | None, Any, int, int]]: ...
def run(graph: Graph, inputs: tuple[Any, ...], /) -> list[tuple[str, Any, Any]]: ...
def control_nodes(graph: Graph, /) -> list[tuple[bool, str, _Location]]:
    """Each branch and loop: whether it is a loop, its condition, and its line."""

def outcomes(graph: Graph, inputs_and_most_passes: tuple[tuple[Any, ...], int], /) -> list[Any]:
    """Runs the graph. Gives the passes in all; then each of those nodes' least and most outcome."""

def write_onnx(
    graph: Graph,
    target: bytes | Callable[[bytes], None] | None,
    opset: int,
    guards: bool | str,
    state_as_inputs: bool,
    weights_as_inputs: bool,
    input_names: tuple[str | None, ...],
    output_names: tuple[str | None, ...],
    external: bool | None,
    decompose: object,
    has_decompositions: bool,
    ort_operators: bool,
    progress: Callable[[int, int], None] | None,
    last_check: Callable[[], None],
) -> list[_Finding]: ...
def interface_names(graph: Graph, /) -> list[list[str]]: ...
def onnx_output_order(graph: Graph, /) -> list[int]: ...
def random_outputs(graph: Graph, /) -> list[bool]: ...
def with_probes(graph: Graph, /) -> list[Any]: ...
def write_tensorboard(graph: Graph, logdir: bytes, /) -> None: ...
def tensorboard_events(graph: Graph, logdir: bytes, /) -> tuple[bytes, ...]: ...
def draw(
    graph: Graph,
    earlier: Graph | None,
    divergence: int,
    format: str | None,
    path: bytes | None,
    depth: int,
    focus: str | None,
    read_source: Callable[[str], str] | None,
    /,
) -> bytes:
    """Gives the picture in `format`; or writes it to `path`, and gives no bytes."""

def diff(before: Graph, after: Graph, /) -> str: ...
def first_divergence(
    before: Graph,
    before_inputs: tuple[object, ...],
    after: Graph,
    after_inputs: tuple[object, ...],
    prepare_replay: Callable[[], None],
    differ: Callable[[object, object], bool],
    /,
) -> int | None:
    """A position in `nodes(after)`. Both graphs are functional."""

def summary(graph: Graph, depth: int, /) -> str: ...

class _Traits(TypedDict):
    unrecorded: bool
    measures: bool
    fills: bool
    fills_part: bool

def operator_traits(schema: str, /) -> _Traits: ...
def operator_table() -> list[tuple[str, str, bool, bool]]: ...
def autograd_graph(
    name: str,
    calls: list[tuple[int, str, str]],
    steps: list[Any],
    outputs: list[tuple[str, int]],
    /,
) -> Graph: ...
def load(path: bytes, /) -> tuple[Graph, bool]: ...
