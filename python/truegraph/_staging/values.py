"""What variables hold after a merge, besides tensors and numbers."""

from __future__ import annotations

import enum
import types
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from .._call.arguments import same_constant
from .._call.trees import ATOMS
from .._record.numbers import Bool, Float, Int
from .._record.wrapper import OWN_ATTRIBUTES, Wrapper
from .sites import Conflict, Site

Truth = bool | Bool
NUMBER_KINDS: dict[type, type] = {
    bool: bool,
    Bool: bool,
    int: int,
    Int: int,
    float: float,
    Float: float,
}


class Marker(enum.Enum):
    UNBOUND = "unassigned"
    UNREAD = "anything"  # no code reads it on this path
    NO_ROWS = "no items"  # the elements of an empty `ListStandIn`


class Part(NamedTuple):
    """One path's part in a merge, as the recorder takes it."""

    kind: Literal["given", "missing", "empty"]
    value: Any  # if it is not given: the other path's

    @staticmethod
    def of(value: object, other: object) -> Part:
        if value is Marker.UNREAD:
            return Part("missing", other)
        return Part("empty", other) if value is Marker.NO_ROWS else Part("given", value)


@dataclass(eq=False, repr=False, frozen=True)
class Unmerged:
    """In a variable that could not be merged. Reading it abandons the staging."""

    site: Site
    reason: str


@dataclass(eq=False, repr=False, frozen=True)
class MaybeBound:
    """In a variable that only some paths assign. Reading it asserts that this one did."""

    is_bound: Bool
    value: Any


def unpacked(held: object) -> tuple[Truth, Any]:
    """Whether a variable is assigned, and its value if so."""
    if type(held) is MaybeBound:
        return held.is_bound, held.value
    return (False, Marker.UNREAD) if held is Marker.UNBOUND else (True, held)


def packed(is_bound: Truth, value: object) -> object:
    if type(is_bound) is Bool:
        return MaybeBound(is_bound, value)
    return value if is_bound else Marker.UNBOUND


def is_absent(value: object) -> bool:
    """Whether its path gives a merge no tensor or number."""
    return value is Marker.UNREAD or value is Marker.NO_ROWS


def is_tensor(value: object) -> bool:
    return issubclass(type(value), Tensor)


def is_tensor_method(function: object) -> bool:
    is_method = type(function) in (types.BuiltinMethodType, types.MethodType)
    return is_method and is_tensor(function.__self__)  # type: ignore[attr-defined]


def is_state(kind: type) -> bool:
    """Whether it is a class of truegraph's whose attributes are merged like a model's."""
    return getattr(kind, "IS_STATE", False)


def is_leaf(value: object) -> bool:
    """Whether it is what a graph can hold."""
    return type(value) in NUMBER_KINDS or is_tensor(value)


def is_immutable(value: object) -> bool:
    return type(value) in ATOMS or type(value) in (range, torch.dtype, torch.device)


def is_tuple_of_values(value: Any) -> bool:
    """Whether it is a tuple with no list or other such object in it, at any depth."""
    return issubclass(type(value), tuple) and all(
        is_leaf(part) or is_immutable(part) or is_tuple_of_values(part) for part in value
    )


def is_same(a: object, b: object) -> bool:
    return a is b or (is_immutable(a) and same_constant(a, b))


def described(value: object) -> str:
    if type(value) is Marker:
        return value.value
    if is_tensor(value):
        assert isinstance(value, Tensor)
        return f"a {str(value.dtype).removeprefix('torch.')} tensor of rank {value.ndim}"
    if type(value) in NUMBER_KINDS:
        return f"a number of type {NUMBER_KINDS[type(value)].__name__}"
    if is_immutable(value):
        return repr(value)[:40]
    if type(value) in (list, tuple, dict):
        return f"a {type(value).__name__} of {len(value)}"  # type: ignore[arg-type]
    return f"a {type(value).__name__}"


def conflict(a: object, b: object) -> Conflict:
    first, second = described(a), described(b)
    second = "another" if second == first else second
    return Conflict(f"{first} on one path and {second} on the other")


def check_leaves(a: Any, b: Any) -> None:
    """Raises Conflict unless one value of the graph can stand for both."""
    given = [one for one in (a, b) if not is_absent(one)]
    if not all(map(is_leaf, given)) or len(set(map(_leaf_type, given))) > 1:
        raise conflict(a, b)
    for value in filter(is_tensor, given):
        # Libraries leave private marks on weights. Only the model puts one on what it computes.
        names = vars(value).keys() - OWN_ATTRIBUTES
        has_attributes = any(type(value) is Wrapper or not name.startswith("_") for name in names)
        if type(value) not in (Wrapper, Tensor, torch.nn.Parameter) or has_attributes:
            raise Conflict("a tensor with a class or attributes of its own")


def _leaf_type(value: Any) -> object:
    return NUMBER_KINDS.get(type(value)) or (value.dtype, value.ndim, value.device)
