"""A model with a call, and what a file of it should give."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .._call import trees
from .._capture.plain_call import difference
from .._export.reference import Mismatch

HALF_TYPES = torch.float16, torch.bfloat16
_ROUNDING_MARGIN = 2


def converted(value: Any, dtype: torch.dtype | None) -> Any:
    """A copy of `value` whose float tensors, at any depth, have that type."""
    if dtype is None:
        return value
    tree, tensors = trees.flatten(value)
    leaves = [one.to(dtype) if one.is_floating_point() else one for _, one in tensors]
    return trees.Builder(leaves).build(tree)


def in_float32(model: Any) -> Any:
    return copy.deepcopy(model).float() if isinstance(model, nn.Module) else model


@dataclasses.dataclass(eq=False)
class Example:
    model: Any
    args: Sequence[Any] = ()
    kwargs: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # of `export_onnx`

    def inputs(self) -> list[Tensor]:
        """In the file's order, as are the outputs."""
        return trees.tensors_in([self.args, self.kwargs])

    def outputs(self) -> list[Tensor]:
        return trees.tensors_in(self.model(*copy.deepcopy(self.args), **copy.deepcopy(self.kwargs)))

    def in_float32(self) -> Example:
        args, kwargs = converted((self.args, self.kwargs), torch.float32)
        return Example(in_float32(self.model), args, kwargs, self.options)


class Expected:
    """The model's results. `exact` gives them as a float32 copy of the model computes them.

    In 16 bits, two right ways to compute a deep model differ by more than a fixed tolerance. A file
    is then right if it is about as near to the exact results as PyTorch's own are.
    """

    def __init__(self, results: Sequence[Tensor], exact: Callable[[], Sequence[Tensor]]) -> None:
        self._results, self._exact = results, exact

    def first_difference(self, found: Sequence[Tensor]) -> Mismatch | None:
        exact = None
        for at, (got, want) in enumerate(zip(found, self._results, strict=False)):
            how = difference(got, want)
            if how and got.shape == want.shape and got.dtype == want.dtype in HALF_TYPES:
                exact = exact or self._exact()
                ours, theirs = ((one.float() - exact[at]).norm() for one in (got, want))
                how = None if ours <= _ROUNDING_MARGIN * theirs < torch.inf else how
            if how:
                return Mismatch(at, how)
        return None
