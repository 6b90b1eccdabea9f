"""What a graph borrows from its model, and whether the model still has it."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch import Tensor, nn

from .. import _core
from .._errors import GuardError


class Place(NamedTuple):
    holder: Any
    key: Any
    path: str

    def read(self) -> Any:
        """What is there now; None if nothing is."""
        try:
            return self.holder[self.key]
        except (LookupError, TypeError, AttributeError):  # something on the way has changed
            return None


def present_weight(places: list[Place]) -> Tensor:
    """The tensor that is now in the places which held one and the same during the capture."""
    first, *others = places
    tensor = first.read()
    if not isinstance(tensor, Tensor):
        raise GuardError(f"the model no longer has the weight `{first.path}`; capture again")
    for place in others:
        other = place.read()
        if isinstance(other, Tensor) and other is not tensor and not _is_alias(other, tensor):
            raise GuardError(
                f"`{first.path}` and `{place.path}` were one tensor when the model was captured, "
                "and now are two; capture again"
            )
    return tensor


def _is_alias(a: Tensor, b: Tensor) -> bool:
    """`load_state_dict(assign=True)` makes two parameters around a checkpoint's tied tensor."""
    return (a.device, a.dtype) == (b.device, b.dtype) and not a.is_meta and a.is_set_to(b)


@dataclass(eq=False, repr=False)
class Layers:
    """Which module is where. A graph has each one's code, so it cannot follow a replacement."""

    # For each module: its table of children, a copy, and what their paths begin with.
    children: list[tuple[Any, Any, str]] = field(default_factory=list)
    # The ids of the tables of containers, which use children that their code does not name.
    open_ended: set[int] = field(default_factory=set)
    others: list[tuple[Place, nn.Module]] = field(default_factory=list)  # held in any other way

    def check(self) -> None:
        for table, before, prefix in _core.maybe_changed(self.children):
            for name, child in before.items():
                if table.get(name) is not child:
                    raise _replaced(prefix + name)
            if id(table) in self.open_ended:
                for name, old_name in itertools.zip_longest(table, before):
                    if name != old_name:
                        raise _replaced(prefix + name)
        for place, module in self.others:
            if place.read() is not module:
                raise _replaced(place.path)


def _replaced(path: str) -> GuardError:
    return GuardError(f"the module at `{path}` is not the one that was captured; capture again")
