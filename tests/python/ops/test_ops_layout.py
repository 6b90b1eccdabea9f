"""Factories, and operators that join, pad and rearrange tensors."""

import torch
import torch.nn.functional as F
from operator_check import EVERY_DTYPE, Case, each, indices, number, tensor
from torch.nn.utils.rnn import pad_sequence

X = tensor("a", "b", 4)
VECTOR = tensor("a")
IMAGE = tensor("n", 4, "h", "w")
IMAGE_SIZES = [dict(n=2, h=4, w=6), dict(n=1, h=8, w=4)]


@each(
    like=Case(
        lambda x: (torch.zeros_like(x), torch.ones_like(x), torch.full_like(x, 3)),
        X,
        dtypes=EVERY_DTYPE,
    ),
    new=Case(lambda x: (x.new_zeros(x.size(1), 2), x.new_ones(()), x.new_full((2,), x.size(0))), X),
    sized=Case(
        lambda x: (
            torch.zeros(x.size(0) - 1),
            torch.full(x.shape, 2**60 + 1),
            torch.ones(2, dtype=torch.cfloat),
            torch.full((2,), 1j),
        ),
        X,
    ),
    empty=Case(
        lambda x: (
            torch.empty(x.shape).copy_(x),
            x.new_empty(x.size(0)).fill_(2),
            torch.empty_strided((2, 3), (1, 2)).zero_(),
        ),
        X,
    ),
    scalar=Case(lambda x: torch.scalar_tensor(x.size(0) / 3), X),
    arange=Case(
        lambda x: (
            torch.arange(n := x.size(0)),
            torch.arange(1, n, 2.0),
            torch.arange(n, -2, -3),
            torch.arange(0.5, n, 0.3),
            torch.arange(n / 2),
            torch.arange(n, dtype=torch.int16),
        ),
        VECTOR,
    ),
    arange_by_number=Case(
        lambda end, step: torch.zeros_like(r := torch.arange(0, end, step)) + r,
        number("end"),
        number("step"),
        sizes=[dict(end=7, step=2), dict(end=-7, step=-3)],
    ),
    spaced=Case(
        lambda x: (
            torch.linspace(x[0], x[-1], 5),
            torch.linspace(0, x.size(0), 1),
            torch.linspace(-3, x.size(0), 6, dtype=torch.long),
            torch.logspace(x[0], 1, 4, base=2),
        ),
        VECTOR,
    ),
    eye=Case(
        lambda x: (torch.eye(x.size(0)), torch.eye(x.size(0), x.size(1), dtype=torch.bool)), X
    ),
    triangle_indices=Case(
        lambda x: tuple(
            f(x.size(0), x.size(1), k)
            for f in (torch.tril_indices, torch.triu_indices)
            for k in (0, 1, -2, 9)
        ),
        X,
    ),
)
def test_factories(case):
    case.check()


@each(
    cat=Case(lambda x, y: torch.cat([x, y, x[:0]]), X, tensor("c", "b", 4), dtypes=EVERY_DTYPE),
    cat_promotes=Case(
        lambda x, y: torch.concat([x, y], -1), X, tensor("a", "b", 1, dtype=torch.int32)
    ),
    cat_passes_over_empty_vectors=Case(
        lambda x: torch.cat([torch.empty(0), x, x], -2), X, nodes=["Concat"]
    ),
    cat_complex=Case(
        lambda x, z: (torch.cat([x, z], -1), torch.stack([z, z], -1)),
        VECTOR,
        tensor("b", dtype=torch.cfloat),
    ),
    stack=Case(
        lambda x: (torch.stack([x, -x], -1), torch.stack([x[0, 0, 0]] * 2), torch.stack([x])), X
    ),
    sides=Case(
        lambda x: (torch.hstack([x, x[0]]), torch.vstack([x, x]), torch.hstack([x[None]] * 2)),
        VECTOR,
    ),
    depth=Case(
        lambda x: (
            torch.dstack([x, x[None]]),
            torch.dstack([x[0]]),
            torch.column_stack([x, x[:, None]]),
            torch.row_stack([x, x]),
        ),
        VECTOR,
    ),
    all_pairs=Case(
        lambda x: (
            torch.kron(x[0], x[:, 0, 0]),
            torch.combinations(x[:, 0, 0]),
            torch.combinations(x[0, :, 0], 3, with_replacement=True),
            torch.cartesian_prod(x[:, 0, 0], x[0, :, 0]),
        ),
        X,
        fresh_sizes=True,
    ),
    block_diag=Case(lambda x: torch.block_diag(x[0], x[:, 0, 0], x[0, 0, 0], x[1:, 0]), X),
    pad_sequence=Case(
        lambda x, y: (
            pad_sequence([x, y, x[1:]]),
            pad_sequence([x[:, 0], y[:, 0]], True, 1, "left"),
        ),
        tensor("a", 2),
        tensor("b", 2),
        dtypes=EVERY_DTYPE,
    ),
    diff=Case(
        lambda x: (x.diff(), x.diff(2, 0), x.diff(1, 1, x[:, :1], x), x.diff(0, append=x)),
        X,
        dtypes=(torch.float32, torch.int8, torch.bool),
    ),
    repeat=Case(
        lambda x: (
            x.repeat(2, 1, x.size(0), 1),
            x.tile(2),
            x.repeat(2, 1, 1, 1),
            x.repeat(0, 1, 1),
        ),
        X,
        dtypes=EVERY_DTYPE,
    ),
    interleave=Case(
        lambda x: (
            x.repeat_interleave(2, 1),
            x.repeat_interleave(x.size(0)),
            x.repeat_interleave(0, 0),
        ),
        X,
    ),
    interleave_by_tensor=Case(
        lambda x, counts: (
            x.repeat_interleave(counts, 0),
            x.repeat_interleave(counts[:1]),
            torch.repeat_interleave(counts),
        ),
        X,
        indices("a", below=4),
        fresh_sizes=True,
    ),
    broadcast=Case(lambda x, y: torch.broadcast_tensors(x, y), tensor("a", 1), tensor("b")),
    meshgrid=Case(
        lambda x, y: (
            *torch.meshgrid(x, y, x[0], indexing="xy"),
            *torch.meshgrid(x, y, indexing="ij"),
        ),
        VECTOR,
        tensor("b"),
    ),
)
def test_joining(case):
    case.check()


@each(
    constant=Case(
        lambda x: (F.pad(x, (1, 2)), F.pad(x, (-1, 2, 0, x.size(0)), value=1)),
        X,
        dtypes=EVERY_DTYPE,
    ),
    nothing=Case(lambda x: F.pad(x, (0, 0)).neg(), X, nodes=["Neg"]),
    empty=Case(lambda x: F.pad(x[:, 1:], (0, 0, 1, 1), value=2), X),
    modes=Case(
        lambda x: tuple(
            F.pad(x, amounts, mode)
            for mode in ("reflect", "replicate", "circular")
            for amounts in [(1, 3, 2, 0), (-1, 3, 2, -1), (x.size(3) - 5, 1, 0, 0)]
        ),
        IMAGE,
        sizes=IMAGE_SIZES,
        opsets=(18, 19),
    ),
    empty_batch=Case(lambda x: F.pad(x[1:], (1, 2), "circular"), X),
    aten=Case(
        lambda x: (
            torch.ops.aten.reflection_pad1d(x, [3, 1]),
            torch.ops.aten.replication_pad2d(x, [5, 0, 1, 1]),
        ),
        X,
    ),
)
def test_padding(case):
    case.check()


@each(
    flip=Case(lambda x: (x.flip(0, -1), x[1:].flip(0), x.flip(())), X, dtypes=EVERY_DTYPE),
    roll_complex=Case(lambda z: (z.roll(1, -1), z.roll(-3)), tensor("a", "b", dtype=torch.cfloat)),
    turns=Case(lambda x: (x.fliplr(), x.flipud(), *(x.rot90(k, (2, 0)) for k in range(-1, 3))), X),
    diag=Case(lambda x: (x[0].diag(-1), x[:, 0, 0].diag(2), x[0].diagflat(-1)), X),
    roll=Case(
        lambda x: (
            x.roll(1, 0),
            x.roll((-5, 2), (1, 2)),
            x.roll(3),
            x[1:].roll(2, 0),
            x.roll(x.size(1), 0),
        ),
        X,
    ),
    triangles=Case(lambda x: (x.tril(), x.triu(1), x.tril(-x.size(0))), X, dtypes=EVERY_DTYPE),
    diag_embed=Case(lambda x: (x.diag_embed(), x.diag_embed(2, 0, 2), x.diag_embed(-1, 3, 1)), X),
    pixels=Case(
        lambda x: (F.pixel_shuffle(x, 2), F.pixel_shuffle(x[0], 2), F.pixel_unshuffle(x, 2)),
        IMAGE,
        sizes=IMAGE_SIZES,
        dtypes=(torch.float32, torch.int64),
    ),
    channels=Case(lambda x: F.channel_shuffle(x, 2), IMAGE),
    im2col=Case(
        lambda x: (F.unfold(x, (2, 3), (2, 1), (1, 0), (1, 2)), F.unfold(x[0], 2)),
        IMAGE,
        sizes=IMAGE_SIZES,
    ),
    col2im=Case(
        lambda x: (
            F.fold(F.unfold(x, 3, 1, 1, 2), x.shape[2:], 3, 1, 1, 2),
            F.fold(F.unfold(x[0], 2), x.shape[2:], 2),
        ),
        IMAGE,
        sizes=IMAGE_SIZES,
        opsets=(18, 20),
    ),
)
def test_rearranging(case):
    case.check()
