"""Singular vectors and eigenvectors, for which a file cannot match LAPACK's choice.

Each may have either sign, and those of equal values may be any orthonormal basis of their span. So
they are exported only if the example's outputs stay as they are under random choices.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from .. import _core, _torch
from .._errors import Error, UnsupportedError
from .._findings import Kind, RatedFinding
from .file import FileOptions
from .reference import Reference

_TRIALS = 16  # each changes any product of signs with probability 1/2
_ROUNDING = 16  # values count as equal within this many units in the last place of the largest

_EIGH = "aten.linalg_eigh.default", "aten._linalg_eigh.default"
_SVD_WITH_V = "aten.svd.default"  # the others give V transposed
_OPERATORS = "aten.linalg_svd.default", "aten._linalg_svd.default", _SVD_WITH_V, *_EIGH


def findings(functional: _core.Graph, error: UnsupportedError) -> list[RatedFinding]:
    """A warning for each line with such an operator, among those that `error` refuses."""
    message = (
        "The file's vectors may have other signs than PyTorch's, or another basis where values are "
        "equal. The example's outputs do not depend on that; if those of other inputs do, they "
        "will differ."
    )
    found = [
        RatedFinding(Kind.FREE_SIGNS, operator, message, location)
        for operator, _, _, _, location in _core.nodes(functional)
        if operator in _OPERATORS
    ]
    is_refused = any(finding.subject in str(error) for finding in found)
    return list(dict.fromkeys(found)) if is_refused else []


def explain(error: UnsupportedError, *, has_example: bool) -> None:
    """Adds the cause to a refusal of such an operator."""
    verdict = (
        "The example's outputs depend on that choice, or cannot show that they do not."
        if has_example
        else "`export_onnx` writes them if its example's outputs do not depend on that choice."
    )
    error.args = (
        f"{error}\nSingular vectors and eigenvectors are fixed only up to their signs, or up to a "
        f"basis where values are equal, and a file cannot match PyTorch's choice. {verdict}",
    )


def allowed(options: FileOptions) -> FileOptions:
    from .decompositions.matrices import UP_TO_SIGNS

    return dataclasses.replace(
        options, decompositions={**UP_TO_SIGNS, **(options.decompositions or {})}
    )


def are_ignored(functional: _core.Graph, inputs: Sequence[Any]) -> bool:
    """Whether the outputs for these inputs are the same, whichever vectors are chosen."""
    chooser = _RandomChoice()
    try:
        expected = Reference.of(functional, inputs)
        for _ in range(_TRIALS):
            with _torch.below_autograd(), _torch.dispatch_mode(chooser):
                found = Reference.of(functional, inputs)
            if expected.first_difference(found.outputs):
                return False
    except Error:  # a blocker, or a guard on a sign
        return False
    return chooser.has_chosen and not any(expected.is_random)


class _RandomChoice:
    """A dispatch mode that gives each matrix other vectors, which are just as right."""

    def __init__(self) -> None:
        self._generator = torch.Generator().manual_seed(0)
        self.has_chosen = False

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        results, name = operator(*args, **(kwargs or {})), str(operator)
        if name not in _OPERATORS or results[-1].ndim < 2:  # the second, if it gives no vectors
            return results
        self.has_chosen = True
        if name in _EIGH:
            values, vectors = results
            return values, _rotated(vectors, self._noise(_groups(values)))
        u, values, last = results
        v = last if name == _SVD_WITH_V else last.mT
        # Vectors past the last value belong to the value 0, as does the one that is added here.
        groups = _groups(pad(values, (0, 1 + max(u.size(-1), v.size(-1)) - values.size(-1))))
        # U and V turn together, except where the value is 0.
        is_null = (groups == groups[..., -1:])[..., None]
        for_u = self._noise(groups)
        v = _rotated(v, self._noise(groups).where(is_null, for_u))
        return _rotated(u, for_u), values, v if name == _SVD_WITH_V else v.mT

    def _noise(self, groups: Tensor) -> Tensor:
        """Random matrices with a block on the diagonal for each group."""
        is_in_block = groups[..., None] == groups[..., None, :]
        noise = torch.randn(is_in_block.shape, generator=self._generator, device="cpu")
        return noise.double() * is_in_block


def _groups(values: Tensor) -> Tensor:
    """Numbers sorted values, so that equal ones have one number."""
    values = values.cpu()
    largest = pad(values.abs(), (0, 1)).amax(-1, keepdim=True)
    gaps = values.diff(prepend=values[..., :1]).abs()
    return (gaps > _ROUNDING * torch.finfo(values.dtype).eps * largest).cumsum(-1)


def _rotated(columns: Tensor, noise: Tensor) -> Tensor:
    """Times a random orthogonal matrix that has the blocks of `noise`. The layout is kept."""
    count = columns.size(-1)
    q, r = torch.linalg.qr(noise[..., :count, :count])
    rotation = q * r.diagonal(dim1=-2, dim2=-1).sign()[..., None, :]
    return columns.clone().copy_(columns @ rotation.to(columns))
