"""TorchScript's branches and loops, and the operators that staging must keep symbolic."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from .._record.numbers import Bool, pinned
from .._staging import loops, runtime
from .._staging.lists import ListStandIn
from .._staging.stager import Stager, running_site
from .._staging.values import NUMBER_KINDS, Marker, is_tensor
from .graphs import Block, Step

RunBlock = Callable[[Block, list[Any]], Sequence[Any]]

_NO_LIMIT = 2**63 - 1  # the count of a `while`
_COMPARISONS = {f"aten::{n}": getattr(operator, n) for n in ("eq", "ne", "lt", "le", "gt", "ge")}
_ON_STAND_IN: dict[str, Callable[..., Any]] = {
    "aten::len": ListStandIn.length,
    "aten::list": ListStandIn.copy,
    "aten::stack": ListStandIn.stacked,
    "aten::cat": ListStandIn.concatenated,
}
_TAKING_STAND_IN = ("append", "extend", "reverse", "copy", "add", "add_", "__getitem__", "slice")


def _raises(block: Block) -> bool:
    return any(step.kind == "prim::RaiseException" for step in block.steps)


def branch(step: Step, test: object, run: RunBlock) -> Sequence[Any]:
    site, (then, otherwise) = running_site("branch"), step.blocks
    if _raises(then) != _raises(otherwise):
        site.raising_side = _raises(then)
    sides = (lambda: tuple(run(then, []))), (lambda: tuple(run(otherwise, [])))
    return runtime.branch(site, test, *sides)


def loop(stager: Stager, step: Step, inputs: list[Any], run: RunBlock) -> Sequence[Any]:
    """Takes `inputs` over, so that nothing else refers to the lists among them."""
    limit = inputs.pop(0)

    def make_pass(index: int) -> None:
        inputs[:] = run(step.blocks[0], [index, *inputs[1:]])

    count = None if type(limit) is int and limit == _NO_LIMIT else limit
    site, goes_on = running_site("loop"), lambda: stager.truth(inputs[0])
    loops.run(stager, loops.Loop(site, count, make_pass, goes_on, (make_pass,)))
    return inputs[1:]


def computed(stager: Stager, step: Step, inputs: list[Any]) -> Any:
    """The step's result; or NotImplemented, and then `inputs` are fit for the usual way."""
    kind = step.kind
    first: Any = inputs[0] if inputs else None
    if kind == "prim::Uninitialized":
        return Marker.UNREAD
    if kind in _COMPARISONS and all(type(one) in NUMBER_KINDS for one in inputs):
        return stager.compare(_COMPARISONS[kind], *inputs)
    if kind == "aten::Bool" and (is_tensor(first) or type(first) in NUMBER_KINDS):
        return stager.truth(first)
    if kind == "aten::__not__":
        return stager.negated(first)
    if kind == "prim::tolist" and is_tensor(first):
        return runtime.prepare(running_site("list"), first.tolist)()
    if kind in _ON_STAND_IN and type(first) is ListStandIn:
        return _ON_STAND_IN[kind](*inputs)
    if kind.startswith("aten::") and kind not in ("aten::__and__", "aten::__or__"):
        takes_stand_in = kind.removeprefix("aten::") in _TAKING_STAND_IN and not is_tensor(first)
        for at, one in enumerate(inputs):
            if type(one) is Bool:
                inputs[at] = pinned(one)
            elif type(one) is ListStandIn and not takes_stand_in:
                inputs[at] = list(one)
    return NotImplemented
