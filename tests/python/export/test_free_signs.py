"""Singular vectors and eigenvectors are exported where their signs do not matter."""

import io

import pytest
import torch
import truegraph
from exported import BATCH, Exported
from torch import linalg


def nearest_rotation(x):
    u, _, vh = linalg.svd(x)
    return torch.cat([u[..., :2], u[..., 2:] * torch.det(u @ vh)[:, None, None]], -1) @ vh


def best_of_rank_one(x):
    u, values, v = torch.svd(x)
    return u[..., :1] * values[:, None, :1] @ v[..., :1].mT


def whitening(x):
    values, vectors = linalg.eigh(x.mT @ x + torch.eye(x.size(-1)), "U")
    return vectors * values.rsqrt()[:, None] @ vectors.mT


def products(x):
    u, values, vh = linalg.svd(x)
    return u @ u.mT, vh.mT @ vh, u * values[:, None] @ vh[:, : values.size(1)]


@pytest.mark.parametrize(
    ("program", "shape"),
    [(nearest_rotation, (3, 3)), (best_of_rank_one, (5, 2)), (whitening, (5, 4))],
)
def test_a_use_that_ignores_signs_is_exported(program, shape):
    file = Exported(program, torch.randn(2, *shape), dynamic=BATCH, verify=True)
    assert [warning.partition(":")[0] for warning in file.warnings] == ["free-signs"]
    file.assert_computes(program, torch.randn(5, *shape))


def test_the_vectors_are_orthogonal_also_where_values_are_zero():
    file = Exported(products, torch.randn(2, 3, 5))
    file.assert_computes(products, torch.stack([torch.zeros(3, 5), torch.ones(3, 5)]))


@pytest.mark.parametrize(
    "program",
    [
        lambda x: x @ linalg.svd(x).Vh[2],
        lambda x: linalg.eigh(x).eigenvectors[:, 1:3].prod(1),
        lambda x: torch.det(linalg.svd(x).U),
        lambda x: linalg.svd(x).U * linalg.svd(x + 1).U,
        lambda x: linalg.svd(x).U + torch.randn(4),
    ],
)
def test_a_use_that_shows_signs_is_refused(program):
    with pytest.raises(truegraph.UnsupportedError, match="no lowering"):
        truegraph.export_onnx(program, torch.randn(4, 4), io.BytesIO())
