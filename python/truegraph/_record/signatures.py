"""An operator's name, and the names of a call's arguments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .. import _torch


def base_name(operator: _torch.Operator) -> str:
    """Without its namespace and its overload."""
    return operator.__name__.partition(".")[0]


def by_name(
    operator: _torch.Operator, args: Sequence[Any], kwargs: Mapping[str, Any] | None
) -> dict[str, Any]:
    """The arguments that a call gives, with the positional ones first."""
    names = (argument.name for argument in _torch.schema(operator).arguments)
    return {**dict(zip(names, args, strict=False)), **(kwargs or {})}
