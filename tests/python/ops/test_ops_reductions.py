"""Reductions, running totals and losses."""

from math import inf, nan

import pytest
import torch
import torch.nn.functional as F
from operator_check import EVERY_DTYPE, FLOATS, INTEGERS, Case, check, each, indices, tensor

pytestmark = pytest.mark.filterwarnings("ignore:.*degrees of freedom")

NUMBERS = (*FLOATS, *INTEGERS)
ROWS = [[1, nan, 3, nan], [inf, 2, nan, inf], [2, 5, 5, 2], [-inf] * 4, [inf, -inf, 0, 0]]


def along_axes(function):
    def program(x):
        return function(x), function(x, dim=-2), function(x, dim=(0, 2), keepdim=True)

    return program


@pytest.mark.parametrize(
    ("name", "dtypes"),
    [
        *[(name, EVERY_DTYPE) for name in ["sum", "nansum", "amax", "amin", "any", "all"]],
        *[(name, FLOATS) for name in ["mean", "nanmean", "var", "std", "var_mean", "std_mean"]],
        ("norm", FLOATS),
    ],
)
def test_along_several_axes(name, dtypes):
    function = getattr(torch, name)
    check(along_axes(function), tensor("a", "b", "c"), dtypes=dtypes)
    check(lambda x: (function(x), function(x, dim=0)), tensor())


@pytest.mark.parametrize("name", ["max", "min", "argmax", "argmin", "aminmax", "prod"])
def test_along_one_axis(name):
    def program(x):
        return function(x), function(x, dim=0), function(x, dim=-1, keepdim=True)

    function = getattr(torch, name)
    check(program, tensor("n", "m"), dtypes=NUMBERS if name != "prod" else (*FLOATS, torch.bool))
    check(program, tensor())
    check(program, torch.tensor(ROWS))


@pytest.mark.parametrize("name", ["cumsum", "cumprod", "cummax", "cummin", "logcumsumexp"])
def test_running_totals(name):
    def program(x):
        return function(x, 0), function(x, -1)

    function = getattr(torch, name)
    dtypes = FLOATS if name == "logcumsumexp" else (*FLOATS, torch.int8, torch.bool)
    check(program, tensor("n", 2, "m"), dtypes=dtypes)
    for special in (torch.tensor(ROWS), tensor("n"), tensor(), tensor(0, 3)):
        check(program, special)


@each(
    nothing_to_reduce=Case(
        lambda x: [f(x, dim=1) for f in (torch.sum, torch.mean, torch.prod, torch.any, torch.all)],
        tensor("n", 0),
    ),
    perhaps_nothing=Case(
        lambda x: (x[1:].mean(), x[1:].sum(), x[1:].any(), x[1:].all(), x[1:].norm()), tensor("n")
    ),
    running_over_nothing=Case(
        lambda x: [f(x[1:], d) for f in (torch.cumprod, torch.cummax) for d in (0, 1)],
        tensor("n", 3),
    ),
    cosine_similarity=Case(
        lambda x, y: (F.cosine_similarity(x, y), F.cosine_similarity(x, y[:, None], -1, 2.0)),
        tensor("n", "m"),
        tensor("n", 1),
        dtypes=FLOATS,
    ),
    no_axes_listed=Case(lambda x: (x.any(()), x.all(()), x.sum(())), tensor("n", 2)),
    in_another_type=Case(
        lambda x: (x.sum(dtype=torch.int32), x.mean(dtype=torch.float64), x.cumsum(0, dtype=int)),
        tensor("n", then=lambda x: x * 5),
    ),
    whole_argmax=Case(lambda x: x.argmax(keepdim=True), tensor("n", "m")),
    corrections=Case(
        lambda x: (x.var(False), x.var(0, correction=2), x.std(1, correction=0.5)), tensor("n", 3)
    ),
    norms=Case(
        lambda x: [torch.linalg.vector_norm(x, p, 1) for p in (0, 1, 2, 3, -1, 0.5, inf, -inf)],
        tensor("n", "m"),
        dtypes=FLOATS,
    ),
    counts=Case(lambda x: (x.count_nonzero(), x.count_nonzero(1)), tensor("n", 9), dtypes=NUMBERS),
    awkward_values=Case(
        lambda x: (x.amax(1), x.amin(1), x.nansum(1), x.nanmean(1), x.logsumexp(1), x.norm(inf, 1)),
        torch.tensor(ROWS),
    ),
    truths=Case(
        lambda x, y: (x * torch.equal(x, y), x * torch.allclose(x, x), x * torch.equal(x, x[None])),
        tensor("n"),
        tensor("n"),
        guards=True,
    ),
)
def test_cases(case):
    case.check()


def in_each_reduction(loss, *args, **kwargs):
    return [loss(*args, **kwargs, reduction=reduction) for reduction in ("none", "mean", "sum")]


@pytest.mark.filterwarnings("ignore:reduction")
@pytest.mark.parametrize(
    "loss",
    [
        *[F.mse_loss, F.l1_loss, F.smooth_l1_loss, F.huber_loss, F.kl_div, F.soft_margin_loss],
        *[F.binary_cross_entropy_with_logits, F.poisson_nll_loss],
        lambda x, y, **rest: F.smooth_l1_loss(x, y, beta=0, **rest),
        lambda x, y, **rest: F.kl_div(x, y, log_target=True, **rest),
        lambda x, y, **rest: F.binary_cross_entropy(x.clamp(0, 1), y, y[0], **rest),
        lambda x, y, **rest: F.binary_cross_entropy_with_logits(x, y, y, pos_weight=y[0], **rest),
        lambda x, y, **rest: F.poisson_nll_loss(x.abs(), y * 3, False, True, **rest),
        lambda x, y, **rest: F.hinge_embedding_loss(x, (y - 0.5).sign(), **rest),
        lambda x, y, **rest: F.margin_ranking_loss(x, y, x.sign(), 0.5, **rest),
    ],
)
def test_losses_by_element(loss):
    target = tensor("n", "m", then=lambda y: y.clamp(0, 1))
    check(lambda x, y: in_each_reduction(loss, x, y), tensor("n", "m"), target)


@pytest.mark.parametrize(("before", "after"), [((), ()), (("n",), ()), (("n",), (2, "w"))])
def test_losses_over_classes(before, after):
    def program(x, target, weight):
        return (
            in_each_reduction(F.nll_loss, x, target, weight, ignore_index=1),
            in_each_reduction(F.cross_entropy, x, target),
            in_each_reduction(
                F.cross_entropy, x, target - 1, weight, None, -1, label_smoothing=0.2
            ),
            in_each_reduction(F.cross_entropy, x, x.sigmoid(), weight, label_smoothing=0.2),
        )

    target = indices(*before, *after, below="c")
    check(program, tensor(*before, "c", *after), target, tensor("c", then=torch.exp))


def test_ctc_loss():
    def program(x, labels, frames, counts):
        x = x.log_softmax(2)
        joined = labels[torch.arange(labels.size(1)) < counts[:, None]]
        return (
            in_each_reduction(F.ctc_loss, x, labels + 1, frames, counts),
            in_each_reduction(F.ctc_loss, x, joined, frames, counts, 2, zero_infinity=True),
            in_each_reduction(F.ctc_loss, x[:, 0], labels[0] + 1, frames[0], counts[0] * 0 + 4),
        )

    lengths = indices("n", below="t"), indices("n", below=5)
    sizes = [{"t": 9, "n": 3}, {"t": 14, "n": 30}, {"t": 1, "n": 1}]
    check(
        program,
        tensor("t", "n", 3),
        indices("n", 4, below=2),
        *lengths,
        sizes=sizes,
        fresh_sizes=True,
    )
