"""Indexing, scattering, sorting and searching, and the numbers and assertions that read data."""

import numpy
import pytest
import torch
import torch.nn.functional as F
import truegraph
from operator_check import EVERY_DTYPE, Case, each, indices, mask, number, tensor

X = tensor("a", "b", 4)
ROWS = indices("k", below="a", negative=True)
COLUMNS = indices("k", below=4, negative=True)
DISTINCT = indices(2, below=4, unique=True)
FEW_VALUES = tensor("a", "b", 4, then=lambda x: x.round() if x.is_floating_point() else x)
WITH_NAN = tensor("a", "b", 4, then=lambda x: x.masked_fill(x > 0.7, torch.nan))
REDUCTIONS = ("sum", "prod", "mean", "amax", "amin")


def written(x, where, values):
    x = x.clone()
    x[where] = values
    return x


@each(
    one=Case(lambda x, i: x[i], X, ROWS, dtypes=EVERY_DTYPE),
    later_axis=Case(
        lambda x, j: x[..., j], X, indices("k", 2, below=4, dtype=torch.int32), nodes=["Gather"]
    ),
    apart=Case(
        lambda x, i, j: (x[i, :, j], x[i[:, None], :, j], x[None][:, i, :, j]), X, ROWS, COLUMNS
    ),
    adjacent=Case(
        lambda x, i, j: (x.transpose(0, 1)[:, i[:, None], j], x.mT[i, j]), X, ROWS, COLUMNS
    ),
    no_places=Case(lambda x, i, j: x[i[1:], :, j[1:]], X, ROWS, COLUMNS),
    complex=Case(
        lambda x, i, j: (x[i, :, j], x[..., j]),
        tensor("a", "b", 4, dtype=torch.cfloat),
        ROWS,
        COLUMNS,
    ),
    masks=Case(
        lambda x: (x[x > 0], x[x[:, 0, 0] > 0], x[:, x[0] > 0], x[x[..., 0] > 9]),
        X,
        fresh_sizes=True,
    ),
    mask_and_index=Case(
        lambda x, m: (x[m, :, [1]], x[[[0], [-1]], x[0, :, 0] > 0]), X, mask("a"), fresh_sizes=True
    ),
    by_range=Case(
        lambda x, j: (x[range(len(j)), 0, j], x[:, range(x.size(1) - 1, 0, -2)]),
        X,
        indices("a", below=4),
    ),
    by_arange=Case(
        lambda x: (
            x[torch.arange(x.size(0) - 1, -1, -1)],
            x[torch.arange(-x.size(0), 0)],
            x[torch.arange(0, -x.size(0), -1)],
            x[:, torch.arange(-1, x.size(1))],
        ),
        X,
    ),
    by_array=Case(
        lambda x: (x[x.size(0) - 1, :, numpy.array([1, 2])], x[x.size(0) - 1, (0, 0)]), X
    ),
    unravel=Case(lambda x: torch.unravel_index(x.flatten().argsort(), x.shape), X),
    elements_of_complex=Case(
        lambda z, i: (
            z.gather(1, i),
            z.masked_select(z[0].real > 0),
            z.scatter_add(1, i, z),
            z.scatter(1, i, 1j),
        ),
        tensor("a", 4, dtype=torch.cfloat),
        indices("a", 2, below=4),
        fresh_sizes=True,
    ),
    index_select=Case(
        lambda x, i: (
            x.index_select(1, i),
            x.index_select(1, i[0]),
            x[0, 0, 0].index_select(0, i[:1] * 0),
        ),
        X,
        indices("k", below="b"),
    ),
    gather=Case(
        lambda x, i: (x.gather(0, i), x[0, 0, 0].gather(0, i[0, 0, 0] * 0)),
        X,
        indices("k", 1, 3, below="a"),
        dtypes=EVERY_DTYPE,
    ),
    take=Case(lambda x, j: x.take(j), X, COLUMNS),
    take_along_dim=Case(
        lambda x, j: (x.take_along_dim(j, 2), x[:1].take_along_dim(j, -1), x.take_along_dim(j)),
        X,
        indices("a", 1, "k", below=4),
    ),
    embedding=Case(
        lambda i, w: F.embedding(i, w), indices("a", "b", below=5), tensor(5, 3), nodes=["Gather"]
    ),
    embedding_with_max_norm=Case(
        lambda i, w: (F.embedding(i, w, max_norm=1.5), w), indices("a", below=5), tensor(5, 3)
    ),
    one_hot=Case(lambda i: F.one_hot(i, 5), indices("a", "b", below=5)),
    one_hot_from_data=Case(lambda i: F.one_hot(i), indices("a", below=5), fresh_sizes=True),
    masked_select=Case(lambda x, m: x.masked_select(m), X, mask("b", 1), fresh_sizes=True),
    nonzero=Case(
        lambda x: (
            x.nonzero(),
            x[0, 0, 0].nonzero(),
            x.argwhere(),
            *torch.where(x),
            *x.nonzero(as_tuple=True),
        ),
        FEW_VALUES,
        fresh_sizes=True,
        dtypes=(torch.float32, torch.bool, torch.int8),
    ),
    places_have_one_count=Case(
        lambda x: x[rows] if (rows := (at := torch.where(x > 0))[0]).shape == at[1].shape else x,
        X,
        fresh_sizes=True,
    ),
    nonzero_static=Case(lambda x: x.nonzero_static(size=9), FEW_VALUES),
)
def test_reading(case):
    case.check()


@pytest.mark.parametrize(
    "program",
    [
        lambda x: x[sum(range(len(x))) - 1],
        lambda x: x[0] + x[range(len(x))[-1]],
        lambda x: x[0] + numpy.arange(9)[range(len(x))].max(),
    ],
)
def test_a_range_that_indexes_no_tensor_is_pinned(program):
    graph = truegraph.capture(program, torch.arange(3.0), dynamic={"x": {0: "n"}})
    assert graph.run(torch.arange(3.0)) == 2
    with pytest.raises(truegraph.GuardError):
        graph.run(torch.arange(4.0))


@each(
    one=Case(
        lambda x, j: (written(x, (..., j), x[..., :2].flip(0)), written(x.permute(2, 0, 1), j, 1)),
        X,
        DISTINCT,
        dtypes=EVERY_DTYPE,
    ),
    apart=Case(
        lambda x, j, v: written(x, ([0, -1], slice(None), j - 4), v), X, DISTINCT, tensor("b")
    ),
    adjacent=Case(
        lambda x, j, v: written(x, (slice(None), [0, -1], j), v), X, DISTINCT, tensor("a", 1)
    ),
    by_size=Case(
        lambda x: (
            written(x, x.size(0) - 1, True),
            written(x, (slice(None), x.size(1) - 1, [0, 2]), 3),
            written(x, (..., numpy.array([True, False, True, False])), x[..., :2].flip(0)),
        ),
        X,
        dtypes=(torch.float32, torch.float16, torch.int32, torch.bool),
    ),
    blocks=Case(
        lambda x, j, v: (
            written(x[None].mT, (slice(None), [0, -1], j), v),
            written(x[None].mT, ([0], slice(None), j[:, None]), v),
            written(x.mT, (slice(None), j[None]), v),
            written(x[None, None].mT, (slice(None), [0], slice(None), j), v),
        ),
        X,
        DISTINCT,
        tensor("b"),
    ),
    mask_is_where=Case(lambda x, m: written(x, m, 0.5), tensor(3, 4), mask(3, 4), nodes=["Where"]),
    mask_of_rows=Case(
        lambda x, m, v: (written(x, m, v), written(x, (slice(None), m[0]), v[None])),
        X,
        mask("a", "b"),
        tensor(4),
    ),
    mask_of_values=Case(
        lambda x, m: (
            written(x, m, -x[m]),
            written(x, (slice(None), m[0]), -x[:, :1]),
            written(x, (m[:, 0], slice(None), [1]), 3.0),
        ),
        X,
        mask("a", "b"),
        fresh_sizes=True,
    ),
    accumulate=Case(
        lambda x, i, v: (x.index_put((i,), v, True), x.index_put((i, i * 0), v[0], True)),
        X,
        ROWS,
        tensor("b", 4),
        dtypes=EVERY_DTYPE,
    ),
    accumulate_by_mask=Case(lambda x, m: x.index_put((m,), x[0, 0], True), X, mask("a", "b")),
    complex=Case(
        lambda x, m, j: (written(x, m, 1j), written(x, (..., j), 2)),
        tensor("a", 4, dtype=torch.cfloat),
        mask("a", 4),
        DISTINCT,
    ),
    put=Case(lambda x, j, v: (x.put(j[:1], v[:1]), x.put(j, v, True)), X, COLUMNS, tensor("k")),
    masked_scatter=Case(
        lambda x, m: x.masked_scatter(m, x.flip(0)), X, mask("b", 1), dtypes=EVERY_DTYPE
    ),
)
def test_writing(case):
    case.check()


@each(
    scatter=Case(
        lambda x, i: (x.scatter(2, i, x.flip(0)), x.scatter(-1, i, 1)),
        X,
        indices("a", 1, 1, below=4),
        dtypes=EVERY_DTYPE,
    ),
    scatter_add=Case(
        lambda x, i, v: x.scatter_add(0, i, v),
        X,
        indices("k", "b", 3, below="a"),
        tensor("k", "b", 4),
        dtypes=EVERY_DTYPE,
    ),
    scatter_reduce=Case(
        lambda x, i: tuple(
            x.scatter_reduce(2, i, x.flip(1), how, include_self=own)
            for how in REDUCTIONS
            for own in (True, False)
        ),
        X,
        indices("a", "b", 4, below=4),
        dtypes=(torch.float32, torch.int64),
    ),
    scatter_nan=Case(
        lambda x, i: tuple(
            x.scatter_reduce(2, i, x.flip(1), how, include_self=own)
            for how in ("amax", "amin")
            for own in (True, False)
        ),
        WITH_NAN,
        indices("a", "b", 4, below=4),
    ),
    scalars=Case(
        lambda x, i: (x.scatter_add(0, i, x), x.index_fill(0, i, 2), x.index_add(0, i, x)),
        tensor(),
        indices(below=1),
    ),
    index_add=Case(
        lambda x, i, v: (x.index_add(1, i, v, alpha=2), x.index_add(1, i[1:], v[:, 1:])),
        X,
        indices("k", below="b"),
        tensor("a", "k", 4),
    ),
    index_copy=Case(
        lambda x, j: (x.index_copy(2, j, -x[..., :2]), x.mT[0].index_copy(0, j, x.mT[0, :2])),
        X,
        DISTINCT,
    ),
    index_fill=Case(
        lambda x, i: (x.index_fill(0, i, 2), x.transpose(0, 1).index_fill(1, i, x[0, 0, 0])),
        X,
        ROWS,
    ),
    index_reduce=Case(
        lambda x, i, v: tuple(
            x.index_reduce(0, i, v, how, include_self=False) for how in REDUCTIONS[1:]
        ),
        X,
        indices("k", below="a"),
        tensor("k", "b", 4),
    ),
    embedding_bag=Case(
        lambda i, w, offsets: (
            *(
                F.embedding_bag(i, w, offsets, mode=mode, padding_idx=pad)
                for mode in ("sum", "mean", "max")
                for pad in (None, -1)
            ),
            F.embedding_bag(i, w, offsets, mode="sum", per_sample_weights=i.float()),
            F.embedding_bag(i[:4], w, offsets, include_last_offset=True),
            F.embedding_bag(i[:4].view(2, 2), w),
        ),
        indices("k", below=5),
        tensor(5, "d"),
        torch.tensor([0, 1, 1, 4]),
        sizes=[dict(k=7, d=3), dict(k=4, d=1)],
        fresh_sizes=True,
    ),
    bincount=Case(
        lambda i, w: (i.bincount(), i.bincount(w, 9), i[1:].bincount()),
        indices("k", below=5),
        tensor("k"),
        fresh_sizes=True,
    ),
    histogram=Case(
        lambda x: (
            *x.histogram(4),
            *x.histogram(3, range=(-1, 1), weight=x.abs()),
            *x.histogram(torch.tensor([-9.0, 0, 1, 9]), density=True),
            *torch.histogramdd(x[..., :2], [2, 3]),
        ),
        X,
        fresh_sizes=True,
    ),
    segments=Case(
        lambda x: tuple(
            torch.segment_reduce(x, how, lengths=torch.tensor([1, 0, 3]), initial=initial)
            for how in ("sum", "prod", "mean", "max", "min")
            for initial in (None, 2)
        ),
        tensor(4, "a"),
        fresh_sizes=True,
    ),
    histc=Case(lambda x: (x.histc(5), x.histc(3, -1, 1), x[0, 0, :1].histc(4)), X),
)
def test_scattering(case):
    case.check()


@each(
    sort=Case(
        lambda x: (
            *x.sort(dim=0, stable=True),
            *x.sort(descending=True, stable=True),
            x.argsort(dim=1, stable=True),
            x.msort(),
        ),
        FEW_VALUES,
        dtypes=EVERY_DTYPE,
    ),
    sort_nan=Case(
        lambda x: (
            *x.sort(stable=True),
            *x.sort(dim=0, descending=True, stable=True),
            x.topk(2).values,
        ),
        WITH_NAN,
    ),
    sort_little=Case(
        lambda x: (*x[0, 0, 0].sort(), *x[1:].sort(0), *x[0, 0, 0].topk(1), *x[0, 0, 0].median(0)),
        X,
    ),
    topk=Case(
        lambda x, k: (*x.topk(k), *x.topk(1, 0, largest=False)),
        X,
        number("k"),
        sizes=[dict(a=2, b=3, k=2), dict(a=1, k=4), dict(k=0)],
    ),
    kthvalue=Case(lambda x: (*x.kthvalue(2), *x.kthvalue(x.size(0), 0, keepdim=True)), X),
    median=Case(
        lambda x: (x.median(), *x.median(1), *x.median(0, keepdim=True)),
        FEW_VALUES,
        dtypes=(torch.float32, torch.int32),
    ),
    median_nan=Case(
        lambda x: (x.median(), *x.median(1), x.nanmedian(), x.nanmedian(0).values), WITH_NAN
    ),
    mode=Case(lambda x: (*x.mode(), *x.mode(0, keepdim=True)), FEW_VALUES),
    unique=Case(
        lambda x: (*x.unique(return_inverse=True, return_counts=True), x[1:].unique()),
        FEW_VALUES,
        fresh_sizes=True,
        dtypes=(torch.float32, torch.int32, torch.bool),
    ),
    unique_rows=Case(
        lambda x: (*x.unique(dim=0, return_inverse=True, return_counts=True), x.unique(dim=1)),
        indices("a", 2, below=2),
        fresh_sizes=True,
    ),
    unique_consecutive=Case(
        lambda x: (*x.unique_consecutive(True, True), *x.unique_consecutive(True, True, 0)),
        indices("a", 2, below=2),
        fresh_sizes=True,
    ),
    search=Case(
        lambda x, edges: (
            torch.bucketize(x, edges.sort().values),
            torch.bucketize(x, edges.sort().values, right=True, out_int32=True),
            torch.searchsorted(x.sort().values, x[..., :2], side="right"),
            torch.searchsorted(edges, 0.5, sorter=edges.argsort()),
        ),
        FEW_VALUES,
        tensor("k", then=torch.round),
        sizes=[dict(a=3, b=4, k=k) for k in (5, 1, 2, 3, 8, 100)],
    ),
    search_rows=Case(
        lambda x, edges: (
            torch.searchsorted(edges, x, sorter=edges.argsort()),
            torch.searchsorted(edges[:, 1:].sort().values, x, right=True),
        ),
        tensor("a", "b"),
        tensor("a", "k"),
        dtypes=(torch.float32, torch.float16, torch.int32),
    ),
    search_among_few=Case(
        lambda x: torch.bucketize(x, torch.arange(3)),
        tensor("a", dtype=torch.int64),
        nodes=["Unsqueeze", "LessOrEqual", "Not", "Cast", "ReduceSum"],
    ),
    search_nan=Case(
        lambda x: (
            *(torch.bucketize(x, torch.arange(n) / 2) for n in (3, 99)),
            torch.isin(x, x[0]),
        ),
        WITH_NAN,
    ),
    isin=Case(
        lambda x, y: (
            torch.isin(x, y),
            torch.isin(x, 1, invert=True),
            torch.isin(1, y),
            torch.isin(x, y[1:]),
        ),
        FEW_VALUES,
        tensor("k", dtype=torch.int64),
    ),
)
def test_sorting(case):
    case.check()


@each(
    item=Case(lambda x: x[:1, :1, 0].item() * 2, X, dtypes=(torch.float32, torch.int64)),
    size_from_item=Case(lambda x, i: x[: i.item()], X, indices(below=6)),
    equal=Case(lambda x, y: x if torch.equal(x, y) else -x, tensor("a"), tensor("b"), guards=True),
    allclose=Case(lambda x: x if torch.allclose(x, x + 1e-9) else -x, X, guards=True),
)
def test_numbers(case):
    case.check()
