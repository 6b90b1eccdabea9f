"""Singular vectors and eigenvectors, for which a file cannot match LAPACK's choice of signs."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _core, _torch
from .._errors import Error
from .._findings import Kind, RatedFinding
from .file import FileOptions
from .reference import Reference

_FIRST_TRIALS = 2  # that change all signs, and then only the first


@dataclasses.dataclass(eq=False)
class _Flipping:
    """A dispatch mode. Later trials go by one bit of a vector's index, to tell any two apart."""

    target: int | None  # the call whose signs are changed
    trial: int = 0
    counts: list[int] = dataclasses.field(default_factory=list)  # of each call's vectors, at most

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        results = operator(*args, **(kwargs or {}))
        axes = _VECTOR_AXES.get(str(operator))
        if axes is None:
            return results
        is_target = len(self.counts) == self.target
        self.counts.append(max(size for one in results for size in one.shape[-2:]))
        return tuple(map(self._flipped, results, axes)) if is_target else results

    def _flipped(self, vectors: Tensor, axis: int | None) -> Tensor:
        if axis is None or vectors.ndim < 2:
            return vectors
        places = torch.arange(vectors.size(axis), device=vectors.device)
        if self.trial < _FIRST_TRIALS:
            is_changed = places == 0 if self.trial else places >= 0
        else:
            is_changed = (places >> (self.trial - _FIRST_TRIALS)) % 2 == 1
        return vectors.clone().mul_(1 - 2 * (is_changed if axis == -1 else is_changed[:, None]))


# For each result, the axis that counts its vectors.
_VECTOR_AXES = {
    "aten.linalg_svd.default": (-1, None, -2),
    "aten._linalg_svd.default": (-1, None, -2),
    "aten.svd.default": (-1, None, -1),
    "aten.linalg_eigh.default": (None, -1),
    "aten._linalg_eigh.default": (None, -1),
}


def findings(functional: _core.Graph, inputs: Sequence[Any]) -> list[RatedFinding]:
    """A warning for each such operator, if no signs change the outputs for these inputs."""
    message = (
        "The file's vectors may have other signs than PyTorch's. The example's outputs do not "
        "depend on them; if those of other inputs do, they will differ."
    )
    found = [
        RatedFinding(Kind.FREE_SIGNS, operator, message, location)
        for operator, _, _, _, location in _core.nodes(functional)
        if operator in _VECTOR_AXES
    ]
    try:
        return list(dict.fromkeys(found)) if found and _ignores_signs(functional, inputs) else []
    except Error:  # a blocker, or a guard on a sign
        return []


def _ignores_signs(functional: _core.Graph, inputs: Sequence[Any]) -> bool:
    expected = Reference.of(functional, inputs)
    with _torch.below_autograd(), _torch.dispatch_mode(survey := _Flipping(target=None)):
        Reference.of(functional, inputs)
    for target, count in enumerate(survey.counts):
        for trial in range(_FIRST_TRIALS + (count - 1).bit_length()):
            with _torch.below_autograd(), _torch.dispatch_mode(_Flipping(target, trial)):
                found = Reference.of(functional, inputs)
            if expected.first_difference(found.outputs):
                return False
    return bool(survey.counts) and not any(expected.is_random)


def allowed(options: FileOptions) -> FileOptions:
    from .decompositions.matrices import UP_TO_SIGNS

    return dataclasses.replace(
        options, decompositions={**UP_TO_SIGNS, **(options.decompositions or {})}
    )
