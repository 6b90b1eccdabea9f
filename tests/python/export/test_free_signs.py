"""Singular vectors and eigenvectors are exported where their signs do not matter."""

import io

import pytest
import torch
import truegraph
from exported import BATCH, Exported, line_here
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


def test_equal_values_are_fine_where_the_basis_does_not_show():
    x = torch.eye(4).repeat(2, 1, 1)
    Exported(whitening, x).assert_computes(whitening, x)


@pytest.mark.parametrize(
    ("program", "shape"),
    [
        (lambda x: x @ linalg.svd(x).Vh[2], (4, 4)),
        (lambda x: linalg.eigh(x).eigenvectors[:, 1:3].prod(1), (4, 4)),
        (lambda x: torch.det(linalg.svd(x).U), (4, 4)),
        (lambda x: linalg.svd(x).U * linalg.svd(x + 1).U, (4, 4)),
        (lambda x: linalg.svd(x).U + torch.randn(4), (4, 4)),
        (lambda x: linalg.svd(x).U[:, 4:].prod(1) * 100, (8, 8)),
        (lambda x: linalg.svd(x).U.prod(0), (2, 4, 4)),  # each matrix has signs of its own
        (lambda x: linalg.svd(x).Vh[-1].abs(), (2, 5)),  # any basis of the null space is right
        (lambda x: linalg.eigh(x.mT @ x).eigenvectors.abs(), (2, 5)),
    ],
)
def test_a_use_that_shows_the_choice_is_refused(program, shape):
    with pytest.raises(truegraph.UnsupportedError, match="example's outputs depend on that choice"):
        truegraph.export_onnx(program, torch.randn(shape), io.BytesIO())


def test_a_graph_without_its_example_says_why_it_refuses():
    graph = truegraph.capture(whitening, torch.randn(2, 5, 4))
    with pytest.raises(truegraph.UnsupportedError, match=r"up to their signs.*`export_onnx`"):
        graph.to_onnx(io.BytesIO())


@torch.library.custom_op("free_signs_test::opaque", mutates_args=())
def opaque(x: torch.Tensor) -> torch.Tensor:
    return x + 1


def test_the_check_is_made_again_when_the_export_takes_another_path():
    def program(x):
        u = linalg.svd(x).U
        return opaque(u.abs()) if torch.onnx.is_in_onnx_export() else u

    with pytest.raises(truegraph.UnsupportedError):
        truegraph.export_onnx(program, torch.randn(4, 4), io.BytesIO())


def test_the_warning_stays_when_a_branch_keeps_its_guard():
    def program(x):
        if x.sum() > 100:
            x = opaque(x)
        return linalg.svd(x).U.abs()

    (warning,) = Exported(program, torch.randn(4, 4)).warnings
    assert "unstaged" in warning and "free-signs" in warning


def test_the_warning_names_a_line_that_the_example_does_not_reach():
    def program(x):
        if x.sum() > 100:
            x = linalg.svd(x).U
        return linalg.svd(x).U.abs()

    (warning,) = Exported(program, torch.randn(4, 4)).warnings
    assert line_here(-4) in warning
