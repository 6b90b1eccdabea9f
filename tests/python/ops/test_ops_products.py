"""Matrix products, Einstein sums, attention, distances and linear algebra."""

import pytest
import torch
from operator_check import EVERY_OPSET, FLOATS, Case, check, each, indices, mask, tensor
from torch.nn import functional as F

aten = torch.ops.aten
EXACT = (torch.float32, torch.float64)


@each(
    linear=Case(
        lambda x, w, b: F.linear(x, w, b),
        tensor("n", "m", 5),
        tensor(4, 5),
        tensor(4),
        dtypes=(*FLOATS, torch.int64),
    ),
    linear_matrix=Case(
        lambda x, w, b: F.linear(x, w, b), tensor("n", 5), tensor(4, 5), tensor(4), nodes=["Gemm"]
    ),
    linear_vectors=Case(
        lambda x, w, v: (F.linear(x, w), F.linear(w, x), F.linear(x, v)),
        tensor(5),
        tensor("n", 5),
        tensor(5),
    ),
    matmul=Case(
        lambda a, b: a @ b,
        tensor("n", 1, "m", "k"),
        tensor(2, "k", 3),
        dtypes=(*FLOATS, torch.int32),
    ),
    matmul_vectors=Case(
        lambda a, v: (a @ v, v @ a.mT, v @ v, a[0].T.T.mv(v), v.dot(v)),
        tensor("n", "m", "k"),
        tensor("k"),
    ),
    matmul_empty=Case(lambda a, b: a @ b, tensor("n", 0), tensor(0, 3)),
    mm=Case(lambda a, b: (a.bmm(b), a[0].mm(b[0])), tensor(2, "n", "k"), tensor(2, "k", 3)),
    addmm=Case(
        lambda c, a, b: c.addmm(a, b), tensor(3), tensor("n", 4), tensor(4, 3), nodes=["Gemm"]
    ),
    scaled_sums=Case(
        lambda c, a, b: (
            c.addmm(a[0], b[0], beta=0.3, alpha=2),
            c.baddbmm(a, b, alpha=0.7),
            c.addbmm(a, b, beta=2),
            c.addmv(b[0].T, a[0, 0], beta=-1),
            c.addr(a[0, :, 0], b[0, 0], alpha=3),
            (c * torch.nan).baddbmm(a, b, beta=0),
        ),
        tensor(3),
        tensor(2, "n", 4),
        tensor(2, 4, 3),
        dtypes=EXACT,
    ),
    outer=Case(
        lambda a, b: a.outer(b),
        tensor("n"),
        tensor("m"),
        dtypes=(torch.float32, torch.int8, torch.bool),
    ),
    bilinear=Case(
        lambda a, b, w, c: F.bilinear(a, b, w, c),
        tensor("n", 2, 3),
        tensor("n", 2, 4),
        tensor(5, 3, 4),
        tensor(5),
    ),
    tensordot=Case(
        lambda a, b: (torch.tensordot(a, b, ([2, 0], [0, -1])), torch.tensordot(a, b, 0)),
        tensor("n", 2, "k"),
        tensor("k", 5, "n"),
    ),
)
def test_products(case):
    case.check()


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bij,bjk->bik", [("n", "m", 4), ("n", 4, 2)]),
        ("bA, aA", [("n", 4), ("m", 4)]),
        ("...ij,...j->...i", [("n", 2, 3, "k"), (1, "k")]),
        ("i...i", [("n", 2, "n")]),
        ("ij,ij->", [("n", 1), ("n", "m")]),
        ("i...,j->ji", [("n", 2, 3), ("m",)]),
        ("i,,ij,j", [("n",), (), ("n", 2), (2,)]),
    ],
)
def test_einsum(equation, shapes):
    programs = {
        1: lambda a: torch.einsum(equation, a),
        2: lambda a, b: torch.einsum(equation, a, b),
        4: lambda a, b, c, d: torch.einsum(equation, a, b, c, d),
    }
    check(programs[len(shapes)], *(tensor(*shape) for shape in shapes))


def test_grouped_product_with_empty_groups():
    def experts(x, weights, cuts):
        ends = torch.cat([cuts.sort().values, cuts.new_full([1], x.size(0))])
        return F.grouped_mm(x, weights, offs=ends.int())

    check(experts, tensor("n", 8), tensor(5, 8, 4), indices(4, below="n"))


def attention(**options):
    return lambda q, k, v, m=None: F.scaled_dot_product_attention(q, k, v, m, **options)


def close_first_row(allowed):
    return allowed.index_fill(-2, torch.tensor(0), False)


def as_bias(allowed):
    return torch.randn(allowed.shape).masked_fill(~close_first_row(allowed), -torch.inf)


HEADS = tensor("b", 4, "l", 8), tensor("b", 4, "s", 8), tensor("b", 4, "s", 6)
GROUPS = tensor("b", 4, "l", 8), tensor("b", 2, "s", 8), tensor("b", 2, "s", 8)
CLOSED_ROW = tensor("b", 1, "l", "s", dtype=torch.bool, then=close_first_row)


@each(
    plain=Case(attention(), *HEADS, dtypes=FLOATS, opsets=(18, 23)),
    causal=Case(attention(is_causal=True, scale=0.2), *HEADS, opsets=(18, 23)),
    closed_row=Case(attention(), *HEADS, CLOSED_ROW, opsets=EVERY_OPSET),
    half_closed_row=Case(attention(), *HEADS, CLOSED_ROW, dtypes=(torch.float16,), opsets=(18, 23)),
    padding=Case(attention(), *HEADS, mask("b", 1, 1, "s"), opsets=(18, 23)),
    bias=Case(
        attention(), *HEADS, tensor("l", "s", dtype=torch.bool, then=as_bias), opsets=(18, 23)
    ),
    grouped=Case(attention(enable_gqa=True), *GROUPS, CLOSED_ROW, opsets=(18, 23)),
    shared_keys=Case(attention(), tensor("b", "l", "e"), tensor("s", "e"), tensor(1, "s", 3)),
    flash=Case(
        lambda q, k, v: aten._scaled_dot_product_flash_attention_for_cpu(q, k, v, 0.0, True),
        *GROUPS,
    ),
    all_dropped=Case(attention(dropout_p=1.0), *HEADS),
)
def test_attention(case):
    case.check()


@each(
    cdist=Case(
        lambda a, b: [torch.cdist(a, b, p) for p in (0, 0.5, 1, 2, 3, torch.inf)],
        tensor(2, 1, "n", 4),
        tensor(3, "m", 4),
        dtypes=EXACT,
    ),
    cdist_to_itself=Case(lambda a: torch.cdist(a, a), tensor("n", 4)),
    pdist=Case(lambda a: [F.pdist(a, p) for p in (1, 2, 2.5)], tensor("n", 4)),
    cross=Case(
        lambda a, b: (torch.linalg.cross(a, b, dim=1), a.cross(b, 1)),
        tensor("n", 3, 2),
        tensor(1, 3, 2),
        dtypes=(*FLOATS, torch.int64),
    ),
)
def test_distances(case):
    case.check()


def positive_definite(a):
    return a @ a.mT + torch.eye(a.size(-1), dtype=a.dtype)


SQUARE = tensor("b", "n", "n")
POSITIVE = tensor("b", "n", "n", then=positive_definite)
DOUBLE = {"dtypes": (torch.float64,), "tolerance": 1e-9}


@each(
    det=Case(lambda a: a.det(), SQUARE, dtypes=EXACT),
    slogdet=Case(lambda a: (*a.slogdet(), a.logdet()), SQUARE),
    singular=Case(lambda a: (*a.slogdet(), a.det()), torch.tensor([[0.0, 1], [0, 2]]).double()),
    inverse=Case(lambda a: (a.inverse(), *torch.linalg.inv_ex(a[0])), SQUARE, **DOUBLE),
    lu=Case(lambda a: (*torch.linalg.lu(a), *torch.linalg.lu_factor_ex(a)), tensor(2, "n", "m")),
    cholesky=Case(
        lambda a: (torch.linalg.cholesky(a, upper=True), *torch.linalg.cholesky_ex(a)), POSITIVE
    ),
    cholesky_info=Case(lambda a: torch.linalg.cholesky_ex(a + a.mT).info, SQUARE),
    by_cholesky=Case(
        lambda a, b: (b.cholesky_solve(a), a.cholesky_inverse(upper=True)),
        POSITIVE,
        tensor("n", 2),
        **DOUBLE,
    ),
    solve=Case(
        lambda a, b: (
            torch.linalg.solve(a, b),
            torch.linalg.solve(a, b.mT, left=False),
            torch.linalg.solve(a, b[0, 0, :, 0]),
            torch.linalg.solve(a, a[..., 0]),
        ),
        SQUARE,
        tensor(2, 1, "n", 3),
        **DOUBLE,
    ),
    solve_triangular=Case(
        lambda a, b: (
            torch.linalg.solve_triangular(a, b, upper=True),
            torch.linalg.solve_triangular(a, b.T, upper=True, left=False, unitriangular=True),
            *torch.triangular_solve(b, a, upper=False, transpose=True),
        ),
        POSITIVE,
        tensor("n", 2),
        **DOUBLE,
    ),
)
def test_linear_algebra(case):
    case.check()
