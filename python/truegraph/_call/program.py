"""What a captured graph needs in order to be called as its model was."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from .. import _core, _memory, _torch, _undo
from .._errors import GuardError, UnsupportedError
from .arguments import Parameters
from .borrowed import Layers
from .matching import Matcher
from .trees import Branch, Builder, Constant, Tree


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
            _check_overlaps(_core.places(functional, inputs))
            outputs = self._replay(functional, inputs)
            # Nothing has changed so far, and nothing below fails.
            written = {id(new): target for role, new, target in outputs if role == "write"}
            for role, new, target in outputs:
                if role == "write":
                    _memory.write(target.data, new)
            values = [written.get(id(new), new) for _, new, _ in outputs]
            replaced = {id(target) for role, _, target in outputs if role == "replace"}
            values = [new.data if id(new) in replaced else new for new in values]
            for (role, _, target), new in zip(outputs, values, strict=True):
                if role == "replace":
                    target.data = new.data
        for container, key, index in self.rebinds:
            container[key] = values[index]
        builder = Builder(values, inputs, call.containers)
        for index, branch in self.refills:
            builder.refill(call.containers[index], branch)
        return builder.build(self.result)

    def _replay(self, functional: _core.Graph, inputs: tuple[Any, ...]) -> Any:
        if not self.has_autograd:
            return _core.run(functional, inputs)
        # Some kernels, such as oneDNN's LSTM, give what their gradient needs only in grad mode.
        with _undo.Scope(), _torch.below_autograd():
            _torch.set_grad_mode(True)
            return _core.run(functional, inputs)


def _check_overlaps(places: Sequence[tuple[str | None, Any, int, int]]) -> None:
    """A write reaches other tensors that share the memory only if the example's did."""
    tensors = {at: place[1] for at, place in enumerate(places) if isinstance(place[1], Tensor)}
    written = {at for at, (*_, is_written) in enumerate(places) if is_written}
    for at in written:
        if _memory.may_repeat(tensors[at]):
            raise GuardError(
                f"the graph writes to `{places[at][0]}`, which here shows an element more than "
                "once, as an expanded tensor does. Pass a clone."
            )
    for group in _memory.overlapping_groups(tensors, written):
        first = min(group & written)
        name, _, captured_group, _ = places[first]
        for second in sorted(group - {first}):
            other, _, other_group, _ = places[second]
            if not captured_group or captured_group != other_group:
                raise GuardError(
                    f"the graph writes to `{name}`, which shares memory with `{other}` here "
                    "but did not in the example. Pass a copy, or capture with such a call."
                )
