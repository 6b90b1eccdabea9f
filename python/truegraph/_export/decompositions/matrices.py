"""Decompositions of matrix functions and factorizations, with LAPACK's conventions.

Those that step through a matrix's columns fix their number; the batch stays dynamic.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ... import _torch
from ..._record.wrapper import Wrapper

_TAYLOR_TERMS = 16  # enough for double precision at a norm of 1/2
_MOST_SQUARINGS = 32


def _row_numbers(a: Tensor) -> Tensor:
    return torch.arange(a.size(-2), device=a.device)[:, None]


def _identity(a: Tensor, columns: int) -> Tensor:
    eye = torch.eye(a.size(-2), columns, dtype=a.dtype, device=a.device)
    return eye.expand(*a.shape[:-1], columns)


def _require_real(a: Tensor) -> None:
    if a.is_complex():
        raise NotImplementedError("the matrix is complex")


def _reflect(packed: Tensor, tau: Tensor, step: int, x: Tensor) -> Tensor:
    """Applies the Householder reflection that is stored below the diagonal in column `step`."""
    rows = _row_numbers(packed)
    v = packed[..., step, None].where(rows > step, rows == step)
    return x - tau[..., None, None] * v * (v.mT @ x)


def _geqrf(a: Tensor) -> tuple[Tensor, Tensor]:
    _require_real(a)
    rows, columns = _row_numbers(a), torch.arange(a.size(-1), device=a.device)
    taus = []
    for step in range(torch.sym_min(*a.shape[-2:])):
        column, alpha = a[..., step, None], a[..., step, step]
        below = torch.linalg.vector_norm(column.where(rows > step, 0), dim=(-2, -1))
        beta = -alpha.hypot(below).copysign(alpha)
        taus.append(((beta - alpha) / beta).where(below != 0, 0))
        scaled = column / (alpha - beta).where(below != 0, 1)[..., None, None]
        packed = scaled.where((columns == step) & (rows > step), a)
        is_open = (columns > step) | ((columns == step) & (rows == step))
        a = _reflect(packed, taus[-1], step, a).where(is_open, packed)
    return a, torch.stack(taus, -1)


def _ormqr(packed: Tensor, tau: Tensor, x: Tensor, left: bool, transpose: bool) -> Tensor:
    _require_real(packed)
    if not left:
        return _ormqr(packed, tau, x.mT, left=True, transpose=not transpose).mT
    steps = range(tau.size(-1))
    for step in steps if transpose else reversed(steps):
        x = _reflect(packed, tau[..., step], step, x)
    return x


def _householder_product(packed: Tensor, tau: Tensor) -> Tensor:
    return _ormqr(packed, tau, _identity(packed, packed.size(-1)), left=True, transpose=False)


def _qr(a: Tensor, mode: str) -> tuple[Tensor, Tensor]:
    packed, tau = _geqrf(a)
    size = a.size(-2) if mode == "complete" else tau.size(-1)
    r = packed[..., :size, :].triu()
    if mode == "r":
        return a.new_empty(0), r
    return _ormqr(packed, tau, _identity(a, size), left=True, transpose=False), r


def _permutation(lu: Tensor, pivots: Tensor) -> Tensor:
    places = _row_numbers(lu)[:, 0]
    order = places.expand(*pivots.shape[:-1], -1)
    for step in range(pivots.size(-1)):
        other = pivots[..., step, None].long() - 1
        order = order.gather(-1, other.where(places == step, places.where(places != other, step)))
    return (places[:, None] == order[..., None, :]).to(lu.dtype)


def _lu_unpack(
    lu: Tensor, pivots: Tensor, unpack_data: bool, unpack_pivots: bool
) -> tuple[Tensor, Tensor, Tensor]:
    size, nothing = torch.sym_min(*lu.shape[-2:]), lu.new_empty(0)
    return (
        _permutation(lu, pivots) if unpack_pivots else nothing,
        lu[..., :size].tril(-1) + _identity(lu, size) if unpack_data else nothing,
        lu[..., :size, :].triu() if unpack_data else nothing,
    )


def _lu_solve(lu: Tensor, pivots: Tensor, b: Tensor, *, left: bool, adjoint: bool) -> Tensor:
    if not left:
        return _lu_solve(lu, pivots, b.mH, left=True, adjoint=not adjoint).mH
    p, solve = _permutation(lu, pivots), torch.linalg.solve_triangular
    if adjoint:
        return p @ solve(lu.mH, solve(lu.mH, b, upper=False), upper=True, unitriangular=True)
    return solve(lu, solve(lu, p.mT @ b, upper=False, unitriangular=True), upper=True)


def _shifted(a: Tensor, triangle: str) -> tuple[Tensor, Tensor]:
    """A shift by the norm leaves no eigenvalue negative, so they are the singular values."""
    _require_real(a)
    lower = (a if triangle.upper() == "L" else a.mT).double()
    full = lower.tril() + lower.tril(-1).mT
    shift = torch.linalg.vector_norm(full, dim=(-2, -1))[..., None]
    return shift, shift[..., None] * _identity(full, a.size(-1)) - full


def _eigvalsh(a: Tensor, triangle: str) -> Tensor:
    shift, positive = _shifted(a, triangle)
    return shift - torch.linalg.svdvals(positive)


_LEFT_VECTORS = _torch.UnregisteredOperator(
    "truegraph::left_singular_vectors(Tensor A) -> Tensor", lambda a: torch.linalg.svd(a).U
)


def _left_vectors(a: Tensor) -> Tensor:
    with _torch.Aside():
        return Wrapper.__torch_dispatch__(_LEFT_VECTORS, (), (a,))


def _eigh(a: Tensor, triangle: str, has_vectors: bool = True) -> tuple[Tensor, Tensor]:
    vectors = _left_vectors(_shifted(a, triangle)[1]) if has_vectors else a.new_empty(0)
    return _eigvalsh(a, triangle).to(a.dtype), vectors.to(a.dtype)


def _svd(a: Tensor, is_full: bool, has_vectors: bool = True, **_: Any) -> tuple[Tensor, ...]:
    """Reflections make V from `V S`, so that it is orthogonal also where a value is 0."""
    _require_real(a)
    if not has_vectors:
        return a.new_empty(0), torch.linalg.svdvals(a), a.new_empty(0)
    if a.size(-2) > a.size(-1):
        v, values, uh = _svd(a.mT, is_full)
        return uh.mT, values, v.mT
    u = _left_vectors(a.double())
    q, r = _qr(a.double().mT @ u, "complete" if is_full else "reduced")
    values = r.diagonal(dim1=-2, dim2=-1)
    u = u.where(values[..., None, :] >= 0, -u)
    return u.to(a.dtype), values.abs().to(a.dtype), q.mT.to(a.dtype)


def _old_svd(a: Tensor, is_reduced: bool, has_vectors: bool) -> tuple[Tensor, ...]:
    u, values, vh = _svd(a, not (is_reduced and has_vectors))
    if has_vectors:
        return u, values, vh.mT
    return u.new_zeros(u.shape), values, vh.new_zeros(vh.shape)


def _lstsq(a: Tensor, b: Tensor, rcond: float | None, **_: Any) -> tuple[Tensor, None, None, None]:
    """Only the solution: whether there are other results depends on the driver and the data."""
    inverse = torch.linalg.pinv(a, rtol=torch.finfo(a.dtype).eps if rcond and rcond < 0 else rcond)
    is_vector = b.ndim == 1 or (b.ndim == a.ndim - 1 and b.shape == a.shape[:-1])
    solution = inverse @ (b[..., None] if is_vector else b)
    return solution[..., 0] if is_vector else solution, None, None, None


def _matrix_exp(a: Tensor) -> Tensor:
    """Scaling and squaring, in double precision. NaN where the norm is beyond 2**31."""
    _require_real(a)
    norm = a.double().abs().sum(-2, keepdim=True).amax(-1, keepdim=True)
    squarings = (norm.log2().ceil() + 1).clamp(min=0)
    small = a / squarings.exp2()
    result = identity = _identity(small, a.size(-1))
    for term in range(_TAYLOR_TERMS, 0, -1):
        result = identity + (small / term) @ result
    for done in range(_MOST_SQUARINGS):
        result = (result @ result).where(done < squarings, result)
    return result.where(squarings <= _MOST_SQUARINGS, torch.nan)


# Their vectors may have other signs than LAPACK's.
UP_TO_SIGNS: dict[str, Callable[..., Any]] = {
    "aten.linalg_svd.default": _svd,
    "aten._linalg_svd.default": _svd,
    "aten.svd.default": _old_svd,
    "aten.linalg_eigh.default": _eigh,
    "aten._linalg_eigh.default": _eigh,
}
DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    "geqrf": _geqrf,
    "ormqr": _ormqr,
    "linalg_householder_product": _householder_product,
    "linalg_qr": _qr,
    "lu_unpack": _lu_unpack,
    "linalg_lu_solve": _lu_solve,
    "linalg_eigvalsh": _eigvalsh,
    "linalg_eigh": lambda a, triangle: (_eigvalsh(a, triangle), None),
    "linalg_lstsq": _lstsq,
    "linalg_matrix_exp": _matrix_exp,
    # Where PyTorch raises because a matrix is singular, the file gives infinities or NaN.
    "_linalg_check_errors": lambda *args, **kwargs: None,
}
