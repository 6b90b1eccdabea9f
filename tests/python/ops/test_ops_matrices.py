"""Singular values, QR, and the other matrix functions that ONNX has no operator for."""

import io

import pytest
import torch
import truegraph
from operator_check import Case, check, each, tensor
from torch import linalg

SHAPES = [{"m": 5, "n": 3}, {"m": 2, "n": 7}, {"m": 1, "n": 1}, {"m": 40, "n": 33}]
HILBERT = 1 / (torch.arange(8.0).double() + torch.arange(8)[:, None] + 1)


def test_singular_values_and_pseudoinverse_at_every_shape():
    def program(a):
        return linalg.svdvals(a), torch.svd(a).S, linalg.pinv(a), linalg.pinv(a, atol=0.7)

    matrices = tensor(2, "m", "n")
    check(program, matrices, sizes=SHAPES, fresh_sizes=True, tolerance=1e-3)
    check(program, matrices, sizes=SHAPES, fresh_sizes=True, tolerance=1e-11, dtypes=[torch.double])


@each(
    low_rank=Case(
        lambda a: [f(a @ a.mT) for f in (linalg.matrix_rank, linalg.pinv, linalg.eigvalsh)],
        tensor("b", 6, 2),
    ),
    zeros=Case(lambda a: (linalg.svdvals(a), linalg.pinv(a)), torch.zeros(3, 4)),
    ill_conditioned=Case(lambda a: linalg.cond(a * 1e200).log(), HILBERT),
    one_triangle=Case(
        lambda a: (linalg.eigvalsh(a), linalg.eigvalsh(a, "U"), linalg.pinv(a, hermitian=True)),
        tensor("n", "n"),
        dtypes=[torch.float64],
    ),
    some_results=Case(
        lambda a, b: (
            linalg.lstsq(a, b).solution,
            linalg.lstsq(a[0], b[0, :, 0]).solution,
            linalg.eigh(a @ a.mT).eigenvalues,
        ),
        tensor(2, "m", "n"),
        tensor(2, "m", 3),
        dtypes=[torch.float64],
    ),
    qr=Case(
        lambda a: [linalg.qr(x, mode) for x in (a, a.mT, a.triu()) for mode in ("r", "complete")],
        tensor("b", 3, 2),
    ),
    reflections=Case(
        lambda a, x: (linalg.qr(a), torch.orgqr(*a.geqrf()), torch.ormqr(*a.geqrf(), x, False)),
        tensor("m", 1),
        tensor(2, "m"),
    ),
    lu=Case(
        lambda a, b: (
            torch.lu_unpack(*linalg.lu_factor(a[:, :2])),
            linalg.lu_solve(*linalg.lu_factor(a), b),
            linalg.lu_solve(*linalg.lu_factor(a), b.mT, left=False),
        ),
        tensor("b", 3, 3),
        tensor("b", 3, "k"),
        dtypes=[torch.float64],
    ),
    exponential=Case(
        lambda a: (a.matrix_exp(), (a * 0).matrix_exp(), (1000 * (a - a.mT)).matrix_exp()),
        tensor(2, "n", "n"),
        dtypes=[torch.float64],
        tolerance=1e-9,
    ),
)
def test_cases(case):
    case.check(fresh_sizes=True)


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        (lambda a: linalg.svd(a).U, "signs would differ"),
        (lambda a: linalg.eigh(a).eigenvectors, "up to their signs"),
        (lambda a: linalg.lstsq(a, a).rank, "gives no tensor"),
    ],
)
def test_results_that_cannot_be_matched_are_refused(program, reason):
    with pytest.raises(truegraph.UnsupportedError, match=reason):
        truegraph.export_onnx(program, torch.eye(3), io.BytesIO())
