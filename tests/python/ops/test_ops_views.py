"""Views, their inverses, and copies."""

import pytest
import torch
import truegraph
from operator_check import EVERY_DTYPE, Case, check, each, indices, number, tensor

aten = torch.ops.aten
X = tensor("a", "b", 4)
COMPLEX = tensor("a", "b", 4, dtype=torch.complex64)
SCALAR = tensor()
BOUNDS = [(1, None), (None, -1), (1, 3), (4, 2), (2, -2), (-3, 2), (-9, -1), (1, None, 2), (0, 99)]


def values(name, *numbers, **others):
    return [{name: value, **others} for value in numbers]


@each(
    aliases=Case(lambda x: (x.detach() + 1, aten.alias(x) + 2, x.mT.contiguous()), X),
    casts=Case(lambda x: (x.long(), x.to(torch.bool), x.double().type_as(x)), X),
    view=Case(lambda x: (x.view(-1), x.view(x.size(0), -1, 2), x.view(2, -1, x.size(1))), X),
    reshape=Case(lambda x: x.mT.reshape(-1, x.size(0)).reshape_as(x), X, dtypes=EVERY_DTYPE),
    reshape_empty=Case(lambda x: x[2:].reshape(x[2:].size(0), 2, 2 * x.size(1)), X),
    flatten=Case(lambda x: (x.flatten(), x.flatten(1), x.flatten(0, -2), x.ravel()), X),
    unflatten=Case(lambda x: (x.unflatten(2, (2, -1)), x.unflatten(0, (1, -1))), X),
    squeeze=Case(lambda x: (x.squeeze(1), x.squeeze((1, 2, 3))), tensor("a", 1, 3, 1)),
    unsqueeze=Case(lambda x: x[None, :, None, ..., None], X, nodes=["Unsqueeze"]),
    at_least=Case(
        lambda x: (torch.atleast_2d(x), torch.atleast_3d(x), torch.atleast_3d(x[None])), tensor("a")
    ),
    scalars=Case(
        lambda x: (
            x.flatten(),
            x.t(),
            x.squeeze(0),
            x.movedim(0, -1),
            x.unfold(0, 1, 1),
            torch.atleast_3d(x),
        ),
        SCALAR,
    ),
    transpose=Case(
        lambda x: (x.transpose(0, -1), x.mT, x.mH, x[0].T, x[0].t(), x.swapaxes(0, 1)), X
    ),
    permute=Case(lambda x: (x.permute(2, 0, -2), x.movedim(0, 2), x.moveaxis((2, 0), (1, 2))), X),
    expand=Case(
        lambda x, n: (x.expand(n, -1, n), x.broadcast_to(2, x.size(0), 3)),
        tensor("a", 1),
        number("n"),
        guards=True,
    ),
    expand_as=Case(lambda x, y: x.expand_as(y), tensor("b", 1), X, dtypes=EVERY_DTYPE),
    expand_from_one=Case(
        lambda x, y: x.expand(y.size(0)),
        tensor("a"),
        tensor("b"),
        sizes=[dict(a=3, b=3), dict(a=1, b=5)],
    ),
    reinterpret=Case(lambda x: x.view(torch.uint8), tensor("a", dtype=torch.int8)),
    complex=Case(
        lambda x: (
            x.reshape(-1, 2),
            x.permute(2, 0, 1),
            x[..., 1],
            x[:, 1::2],
            x[..., None],
            x.diagonal(1, 0, 2),
            x.unfold(2, 2, 1),
            x[:1].expand(2, -1, -1),
            *x.chunk(2, -1),
        ),
        COMPLEX,
    ),
)
def test_whole_views(case):
    case.check()


@each(
    select=Case(lambda x: x[:, -1], X, dtypes=EVERY_DTYPE),
    select_by_number=Case(
        lambda x, i: (x[:, i], x[..., i], x[None, 0, i, [0, 2]], x[x.size(0) - 1], x[:, i, i]),
        X,
        number("i"),
        sizes=values("i", 1, 0, -1, -4, a=3, b=4),
    ),
    slices=Case(
        lambda x: (x[1:], x[:-1], x[-2:], x[2:5], x[1::2], x[-4:-1:3], x[5:2], x[-9:2], x[:99]), X
    ),
    slice_by_size=Case(
        lambda x: (x[: x.size(1)], x[x.size(0) // 2 :], x[-x.size(1) :], x[1 - x.size(1) :]), X
    ),
    slice_by_numbers=Case(
        lambda x, i, j: (x[i:j], x[i::2], x[:j], torch.zeros(x[i:j:2].shape)),
        tensor("a"),
        number("i"),
        number("j"),
        sizes=[dict(a=5, i=i, j=j) for i in (1, 0, -2, -7, 7) for j in (4, 0, -1, -7, 7)],
    ),
    constant_bounds_stay_constant=Case(lambda x: x[-3:-1], X, nodes=["Slice"]),
    one_node_for_all_axes=Case(lambda x: x.flip(0)[:, 1::2, :-1], X, nodes=["Slice"]),
    one_axis_twice=Case(lambda x: x[1:, 1:][:-1], X, nodes=["Slice", "Slice"]),
    step_by_size=Case(lambda x: (x[:, :: x.size(0)], x[1 :: x.size(1), 0]), X),
    narrow=Case(
        lambda x: (x.narrow(0, -1, 1), x.narrow(2, 1, 2), x.narrow(1, 1, x.size(1) - 1)), X
    ),
    split=Case(lambda x: x.split(3, -1), X, nodes=["Split"]),
    split_evenly=Case(lambda x: x.repeat(3, 1, 1).split(x.size(0)), X),
    split_with_sizes=Case(lambda x: x.split([1, 0, x.size(0) - 1]), X, dtypes=EVERY_DTYPE),
    chunk=Case(lambda x: (*x.chunk(3, 2), *torch.cat([x, x]).chunk(2)), X),
    tensor_split=Case(
        lambda x: (
            *x.tensor_split(3),
            *x.tensor_split([3, 1, -1], 1),
            *x.dsplit(2),
            *x.hsplit([1]),
        ),
        X,
    ),
    one_piece=Case(lambda x: x.tensor_split(3)[1], X),
    unbind=Case(lambda x: x.unbind(-1), X),
    diagonal=Case(
        lambda x: (
            x.diagonal(),
            x.diagonal(2, 2, 0),
            x.diagonal(-2, 0, 1),
            torch.linalg.diagonal(x),
        ),
        X,
    ),
    unfold=Case(lambda x: (x.unfold(0, 1, 2), x.unfold(-1, 3, 1), x.unfold(1, 1, 1)), X),
    copies=Case(
        lambda x: (
            torch.view_copy(x, (-1, 2)),
            torch.permute_copy(x, (2, 0, 1)),
            torch.expand_copy(x[:1], (2, -1, -1)),
            torch.slice_copy(x, 1, 1),
            torch.narrow_copy(x, 0, -1, 1),
            torch.diagonal_copy(x, 1),
            torch.unfold_copy(x, 2, 2, 1),
            *torch.unbind_copy(x, 2),
        ),
        X,
    ),
    bounds_from_tensors=Case(
        lambda x, cuts: (*x.tensor_split(cuts), x.narrow(2, cuts[0], 1)), X, indices(2, below=4)
    ),
    as_strided=Case(
        lambda x: (x.as_strided((2, 3), (1, 0), 1), x.as_strided((), (), 2)), X, guards=True
    ),
)
def test_partial_views(case):
    case.check()


@each(
    squeeze=Case(lambda x: x.squeeze(), tensor("a", 1, 4), sizes=values("a", 2, 5)),
    split=Case(lambda x: x.split(2), X, sizes=values("a", 5, 6, b=2)),
    chunk=Case(lambda x: x.chunk(3), X, sizes=values("a", 5, 3, 9, b=2)),
    fewer_chunks=Case(lambda x: x.chunk(4), X, sizes=values("a", 5, 6, 3, 9, b=2)),
)
def test_a_guard_holds_the_rank_or_the_count(case):
    case.check(guards=True)


@pytest.mark.parametrize(
    "pieces",
    [lambda x: x.split(2), lambda x: x.chunk(4), lambda x: x.chunk(3), lambda x: x.unbind()],
)
def test_the_guard_breaks_just_where_the_count_changes(pieces):
    graph = truegraph.capture(pieces, torch.zeros(5), dynamic={"x": {0: "n"}})
    for size in range(1, 14):
        x = torch.arange(float(size))
        if len(pieces(x)) == len(pieces(torch.zeros(5))):
            torch.testing.assert_close(graph.run(x), pieces(x))
        else:
            with pytest.raises(truegraph.GuardError):
                graph.run(x)


@each(
    select=Case(
        lambda x: tuple(
            x.select_scatter(x.select(d, 0).flip(0), d, i) for d in range(3) for i in (0, -1)
        ),
        X,
        dtypes=EVERY_DTYPE,
    ),
    slice=Case(
        lambda x: tuple(
            x.slice_scatter(-aten.slice(x, d, *bounds), d, *bounds)
            for d in (0, 1)
            for bounds in BOUNDS
        ),
        X,
    ),
    by_numbers=Case(
        lambda x, i, j: (
            x.slice_scatter(-x[:, i:j], 1, i, j),
            x.slice_scatter(-x[:, i:], 1, i),
            x.select_scatter(-x[:, i % 8 - 4], 1, i % 8 - 4),
            x.select_scatter(-x[i % 4 - 2], 0, i % 4 - 2),
        ),
        tensor(2, "a"),
        number("i"),
        number("j"),
        sizes=[dict(a=5, i=i, j=j) for i in (1, 0, -2, -7, 7) for j in (4, 0, -1, -7, 7)],
    ),
    needs_no_sizes=Case(
        lambda x: x.slice_scatter(-x[:, 1:3], 1, 1, 3).select_scatter(x[:, 0], 1, -1),
        X,
        nodes=[*["Slice"] * 4, *["Concat"] * 2, "Neg", "Gather", "Unsqueeze"],
    ),
    diagonal=Case(
        lambda x: tuple(
            x.diagonal_scatter(-x.diagonal(*at), *at) for at in [(0, 0, 1), (1, 2, 0), (-2, 1, 2)]
        ),
        X,
    ),
    strided=Case(
        lambda x, y: x.as_strided_scatter(y, (2, 2), (1, 2)), X, tensor(2, 2), guards=True
    ),
    complex=Case(
        lambda x: (x.select_scatter(x[:, 0], 1, -1), x.diagonal_scatter(x.diagonal().flip(0))),
        COMPLEX,
    ),
    copy=Case(
        lambda x, y: aten.copy(x, y), X, tensor("b", 1, dtype=torch.int32), dtypes=EVERY_DTYPE
    ),
    fill=Case(lambda x: (aten.fill(x, x.size(0) / 2), aten.fill(x, x[0, 0, 0]), x.clone()), X),
)
def test_writing_back(case):
    case.check()


def test_heads_are_split_with_a_constant_shape():
    def split_heads(x):
        return x.view(x.size(0), x.size(1), -1, 2).transpose(1, 2)

    check(split_heads, X, nodes=["Reshape", "Transpose"])


def test_minus_one_cancels_the_other_sizes():
    def regroup(x):
        return x[2:].flatten(0, 1).view(x.size(1), -1, 2)

    graph = truegraph.capture(regroup, torch.zeros(5, 3, 4), dynamic={"x": {0: "a", 1: "b"}})
    assert "//" not in str(graph)
