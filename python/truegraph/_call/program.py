"""What a captured graph needs in order to be called as its model was."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch import Tensor

from .. import _core, _memory, _torch, _undo
from .._errors import GuardError, UnsupportedError
from .arguments import Parameters
from .borrowed import Layers
from .matching import Matcher
from .trees import Branch, Builder, Constant, Tree


class Output(NamedTuple):
    role: str  # "result", "gradient", or an effect on `target`: "write", "replace" or "rebind"
    value: Any  # a tensor or a number
    target: Any  # an input or a weight; None for a result


def replay(functional: _core.Graph, inputs: Sequence[Any]) -> list[Output]:
    """Runs the graph on PyTorch's kernels, and applies none of its effects."""
    return [Output(*fields) for fields in _core.run(functional, tuple(inputs))]


@dataclass(eq=False, repr=False)
class Program:
    """Holds no tensor of the example."""

    parameters: Parameters
    arguments: dict[str, Tree]
    is_tensor: list[bool]  # of each input
    layers: Layers
    result: Tree = field(default_factory=lambda: Constant(None))
    refills: list[tuple[int, Branch]] = field(default_factory=list)  # the call's changed containers
    rebinds: list[tuple[Any, Any, int]] = field(default_factory=list)  # container, key, output
    has_autograd: bool = False
    refusal: str | None = None  # why the graph can neither run nor be exported

    def check_runnable(self) -> None:
        if self.refusal:
            raise UnsupportedError(self.refusal)
        self.layers.check()

    def match(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Matcher:
        """The inputs and containers of a call. Raises GuardError if it does not fit."""
        matcher = Matcher(self.is_tensor)
        given = self.parameters.bind(args, kwargs)
        matcher.match_call(self.arguments, self.parameters.defaults, given)
        return matcher

    @_undo.guarded
    def run(self, functional: _core.Graph, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        self.check_runnable()
        call = self.match(args, kwargs)
        inputs = tuple(call.inputs)
        with _undo.Scope():
            _torch.use_kernels_as_they_are()
            _check_overlaps([_Place(*fields) for fields in _core.places(functional, inputs)])
            outputs = self._replay(functional, inputs)
            # Nothing has changed so far, and nothing below fails.
            values = _apply_effects(outputs)
        for container, key, index in self.rebinds:
            container[key] = values[index]
        builder = Builder(values, inputs, call.containers)
        for index, branch in self.refills:
            builder.refill(call.containers[index], branch)
        return builder.build(self.result)

    def _replay(self, functional: _core.Graph, inputs: tuple[Any, ...]) -> list[Output]:
        if not self.has_autograd:
            return replay(functional, inputs)
        # Some kernels, such as oneDNN's LSTM, give what their gradient needs only in grad mode.
        with _undo.Scope(), _torch.below_autograd():
            _torch.set_grad_mode(True)
            return replay(functional, inputs)


def _apply_effects(outputs: list[Output]) -> list[Any]:
    """Changes the inputs and weights, and returns each output's value as the model gives it."""
    writes = [output for output in outputs if output.role == "write"]
    for write in writes:
        _memory.write(write.target.data, write.value)
    # Where the model returns a tensor that it has written, the result is that very tensor.
    targets = {id(write.value): write.target for write in writes}
    values = [targets.get(id(output.value), output.value) for output in outputs]
    # A tensor whose `.data` is about to be replaced is returned with its old memory.
    replaced = {id(output.target) for output in outputs if output.role == "replace"}
    values = [value.data if id(value) in replaced else value for value in values]
    for output, value in zip(outputs, values, strict=True):
        if output.role == "replace":
            output.target.data = value.data
    return values


class _Place(NamedTuple):
    """An input or a weight."""

    name: str | None
    value: Any
    overlap_group: int  # equal for those that shared memory in the example; 0 if it shared none
    is_written: int


def _check_overlaps(places: Sequence[_Place]) -> None:
    """A write reaches other tensors that share the memory only if the example's did."""
    tensors = {at: one.value for at, one in enumerate(places) if isinstance(one.value, Tensor)}
    written = {at for at, place in enumerate(places) if place.is_written}
    for at in written:
        if _memory.may_repeat(tensors[at]):
            raise GuardError(
                f"the graph writes to `{places[at].name}`, which here shows an element more than "
                "once, as an expanded tensor does. Pass a clone."
            )
    for group in _memory.overlapping_groups(tensors, written):
        first = min(group & written)
        writer = places[first]
        for other in (places[at] for at in sorted(group - {first})):
            if not writer.overlap_group or writer.overlap_group != other.overlap_group:
                raise GuardError(
                    f"the graph writes to `{writer.name}`, which shares memory with `{other.name}` "
                    "here but did not in the example. Pass a copy, or capture with such a call."
                )
