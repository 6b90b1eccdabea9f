"""Views that a branch might make, and the sizes at which they are the whole tensor unchanged."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .numbers import Int
from .wrapper import Wrapper

Condition = Any  # a boolean `_core.Node`


@dataclass(eq=False, repr=False)
class View:
    """Stands for a view that has not been made."""

    base: Wrapper
    needs: list[tuple[Any, str, Any]]  # two numbers, and the Node's method that compares them
    needs_density: bool = False  # it is `base.contiguous()`

    def changes_nothing(self, other: Any, when: Condition) -> bool:
        """Whether this is all of `other`, as it is, provided that `when` holds."""
        return (
            other is self.base
            and not self.needs_density
            and all(
                when.implies(getattr(when.wrap_int(left), comparison)(right))
                for left, comparison, right in self.needs
            )
        )


def is_number(value: Any) -> bool:
    return type(value) in (int, Int)


# Each function below raises TypeError for what it cannot answer.


def _size(tensor: Wrapper, axis: Any = None) -> Any:
    return tuple(tensor.shape) if axis is None else subscripted(tuple(tensor.shape), axis)


def _expanded(tensor: Wrapper, *sizes: Any) -> View:
    if len(sizes) == 1 and type(sizes[0]) is tuple:
        sizes = sizes[0]
    if len(sizes) != tensor.ndim or not all(map(is_number, sizes)):
        raise TypeError
    pairs = zip(sizes, tensor.shape, strict=True)
    return View(tensor, [(new, "eq", old) for new, old in pairs if type(new) is Int or new != -1])


def _expanded_as(tensor: Wrapper, other: Any) -> View:
    if type(other) is not Wrapper:
        raise TypeError
    return _expanded(tensor, tuple(other.shape))


METHODS: dict[str, Callable[..., Any]] = {
    "size": _size,
    "contiguous": lambda tensor: View(tensor, [], needs_density=True),
    "expand": _expanded,
    "broadcast_to": _expanded,
    "expand_as": _expanded_as,
}


def subscripted(owner: Any, index: Any) -> Any:
    """An item of a shape, or slices of a tensor, which stop at its ends."""
    if type(owner) is tuple and type(index) is int:
        return owner[index]
    if type(owner) is not Wrapper:
        raise TypeError
    parts = index if type(index) is tuple else (index,)
    if parts and parts[0] is ...:
        parts = (slice(None),) * (owner.ndim - len(parts) + 1) + parts[1:]
    if len(parts) > owner.ndim:
        raise TypeError
    needs = []
    for part, size in zip(parts, owner.shape, strict=False):
        is_plain = type(part) is slice and part.step is None
        if not is_plain or not all(n is None or is_number(n) for n in (part.start, part.stop)):
            raise TypeError
        if part.stop is not None:
            needs.append((size, "le", part.stop))
        if part.start is not None and (type(part.start) is Int or part.start != 0):
            needs.append((part.start, "le", -size))
    return View(owner, needs)
