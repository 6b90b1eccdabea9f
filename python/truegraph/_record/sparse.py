"""Sparse matrices as three dense vectors, and their products with dense ones."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from .. import _memory, _torch
from .numbers import pinned
from .signatures import base_name
from .wrapper import Wrapper, pin_sizes

if TYPE_CHECKING:
    from .session import Session

aten = torch.ops.aten
_LAYOUTS = (torch.sparse_coo, torch.sparse_csr, torch.sparse_csc)
_CONVERSIONS = {f"{mark}to_sparse{to}" for mark in ("", "_") for to in ("", "_csr", "_csc")}
_COPIES = {"coalesce", "_coalesce", "clone", "to", "_to_copy", *_CONVERSIONS}
_CONSTRUCTORS = {"sparse_coo_tensor", "_sparse_coo_tensor_with_dims_and_tensors"}


class Matrix(NamedTuple):
    """Entries at one place add up."""

    rows: Tensor
    columns: Tensor
    values: Tensor
    height: int
    width: int

    def transposed(self) -> Matrix:
        return Matrix(self.columns, self.rows, self.values, self.width, self.height)


def is_sparse(tensor: Tensor) -> bool:
    with _torch.Aside():
        return not _torch.has_own_dispatch(tensor) and tensor.layout in _LAYOUTS


def _is_matrix(value: object) -> bool:
    with _torch.Aside():
        is_tensor = isinstance(value, Tensor) and is_sparse(value)
        return is_tensor and (value.ndim, value.dense_dim()) == (2, 0)  # type: ignore[attr-defined]


def _is_dense(value: object) -> bool:
    if type(value) is Wrapper:
        return True
    with _torch.Aside():
        is_plain = isinstance(value, Tensor) and not _torch.has_own_dispatch(value)
        return is_plain and _memory.is_strided(value)  # type: ignore[arg-type]


def fixed(session: Session, tensor: Tensor) -> Matrix | None:
    """With its present entries as constants."""
    if not _is_matrix(tensor):
        return None
    with _torch.Aside():
        entries = tensor.detach().to_sparse_coo().coalesce()
        (rows, columns), values = entries.indices(), entries.values()
        height, width = tensor.shape
    return Matrix(*map(session.constant, (rows, columns, values)), height, width)  # type: ignore[call-arg,arg-type]


def translated(
    session: Session,
    operator: _torch.Operator,
    given: dict[str, Any],
    result: object,
    find: Callable[[object], Matrix | None],
) -> Matrix | Tensor | None:
    """The call's `result`, computed with dense operators; None where there is no way."""
    name, args = base_name(operator), list(given.values())
    if _is_matrix(result):
        return _matrix(session, name, given, result, find)  # type: ignore[arg-type]
    if not _is_dense(result):
        return None
    if name in ("to_dense", "_to_dense") and not given.get("dtype") and (matrix := find(args[0])):
        rows, columns, values, height, width = matrix
        zeros = session.record(aten.new_zeros.default, values, (height, width))
        return session.record(aten.index_put.default, zeros, [rows, columns], values, True)
    if name in ("mm", "mv", "matmul", "_sparse_mm") and len(args) == 2:
        return _product(session, args[0], args[1], find)
    if name in ("addmm", "_sparse_addmm") and _is_dense(args[0]) and given.get("beta", 1) == 1:
        product = _product(session, args[1], args[2], find)
        if product is not None:
            return session.record(aten.add.Tensor, args[0], product, alpha=given.get("alpha", 1))
    return None


def _matrix(
    session: Session,
    name: str,
    given: dict[str, Any],
    result: Tensor,
    find: Callable[[object], Matrix | None],
) -> Matrix | None:
    record, source = session.record, given.get("self")
    with _torch.Aside():
        (height, width), dtype, device = result.shape, result.dtype, result.device
    if name in _CONSTRUCTORS and "size" in given:
        rows, columns = record(aten.unbind.int, given["indices"])
        is_as_given = (given["values"].dtype, given["values"].device) == (dtype, device)
        for size in given["size"]:
            pinned(session.recorder.number(size))
        return Matrix(rows, columns, given["values"], height, width) if is_as_given else None
    if name in _CONVERSIONS and isinstance(source, Tensor) and _is_dense(source):
        pin_sizes(source)
        rows, columns = record(aten.unbind.int, record(aten.nonzero.default, source), 1)
        values = record(aten.index.Tensor, source, [rows, columns])
        return Matrix(rows, columns, values, height, width)
    matrix = find(source)
    if matrix is None or (matrix.values.dtype, matrix.values.device) != (dtype, device):
        return None
    if name in _COPIES:
        parts = matrix.rows, matrix.columns, matrix.values
        rows, columns, values = (record(aten.clone.default, part) for part in parts)
        return Matrix(rows, columns, values, height, width)
    swaps_axes = name == "transpose" and (given["dim0"] - given["dim1"]) % 2
    if swaps_axes or name in ("t", "numpy_T", "mT"):
        return matrix.transposed()
    return matrix if name in ("detach", "alias") else None


def _product(
    session: Session, left: Tensor, right: Tensor, find: Callable[[object], Matrix | None]
) -> Tensor | None:
    if _is_dense(right) and right.ndim in (1, 2) and (matrix := find(left)):
        return _times(session, matrix, right)
    if _is_dense(left) and left.ndim == 2 and (matrix := find(right)):
        flipped = _times(session, matrix.transposed(), session.record(aten.t.default, left))
        return session.record(aten.contiguous.default, session.record(aten.t.default, flipped))
    return None


def _times(session: Session, matrix: Matrix, dense: Tensor) -> Tensor:
    """Gathers the dense rows, scales them, and adds up those for each row of the result."""
    record = session.record
    pinned(dense.shape[0])
    scales = record(aten.unsqueeze.default, matrix.values, 1) if dense.ndim == 2 else matrix.values
    rows = record(aten.index_select.default, dense, 0, matrix.columns)
    zeros = record(aten.new_zeros.default, dense, [matrix.height, *dense.shape[1:]])
    return record(
        aten.index_add.default, zeros, 0, matrix.rows, record(aten.mul.Tensor, rows, scales)
    )
