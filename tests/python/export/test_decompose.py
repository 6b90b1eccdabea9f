"""Operators that reach ONNX through others: by PyTorch's decompositions, ours, or the user's."""

import io

import onnxruntime
import pytest
import torch
import torch.nn.functional as F
import truegraph
from operator_check import Case, check, each, indices, tensor

import onnx

aten = torch.ops.aten
COMPLEX_FUNCTIONS = "sinh cosh tanh tan sigmoid rsqrt exp2 expm1 log2 log10 log1p"


@torch.library.custom_op("decompose_test::scale", mutates_args=())
def scale(x: torch.Tensor, factor: float, *, shift: int = 0) -> torch.Tensor:
    return torch.from_numpy(x.numpy() * factor + shift)


@torch.library.custom_op("decompose_test::halves", mutates_args=())
def halves(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return x[: len(x) // 2].clone(), x[len(x) // 2 :].clone()


@torch.library.custom_op("decompose_test::bump", mutates_args=["x"])
def bump(x: torch.Tensor, others: list[torch.Tensor]) -> None:
    x += sum(others)


def scaled(x, factor, *, shift=0):
    return x * factor + shift


def exported(program, decompositions=None):
    file = io.BytesIO()
    dynamic = {"x": {0: "n"}}
    truegraph.export_onnx(
        program, torch.ones(4, 3), file, dynamic=dynamic, decompositions=decompositions
    )
    onnx.checker.check_model(file.getvalue(), full_check=True)
    return file.getvalue()


def assert_same(program, model):
    x = torch.rand(7, 3)
    computed = onnxruntime.InferenceSession(model).run(None, {"x": x.numpy()})
    expected = program(x)
    expected = list(expected) if isinstance(expected, tuple) else [expected]
    torch.testing.assert_close([torch.from_numpy(y) for y in computed], expected)


@each(
    composite=Case(lambda x, y: torch.trapezoid(x, y), tensor("n", "m"), tensor("m")),
    from_the_table=Case(lambda x: aten.hardswish_backward(x, x * 4), tensor("n", "m")),
    through_prims=Case(lambda x: torch.renorm(x, 2, 0, 0.5), tensor("n", "m")),
    covariance=Case(
        lambda x, w: (x.cov(), x.cov(correction=0, aweights=w), x[0].cov(fweights=w.long() + 2)),
        tensor(3, "n"),
        tensor("n", then=torch.exp),
    ),
    complex_functions=Case(
        lambda z: [getattr(z, name)() for name in COMPLEX_FUNCTIONS.split()],
        tensor("n", 9),
        dtypes=[torch.complex64],
    ),
    for_each=Case(
        lambda x, y: (torch._foreach_add([x, y], [y, x], alpha=2), torch._foreach_norm([x, y])),
        tensor("n"),
        tensor("n"),
    ),
)
def test_sizes_stay_dynamic(case):
    case.check(fresh_sizes=True)


def test_sizes_are_pinned_where_the_kernel_needs_plain_ones():
    def program(x):
        return torch.gradient(x[0] * x.size(0))[0]

    assert_same(program, exported(program))
    with pytest.raises(truegraph.Error, match=r"(?s)n == 4.*test_decompose\.py"):
        exported(lambda x: torch.gradient(x, dim=0))


@pytest.mark.parametrize(
    "key",
    [
        scale,
        torch.ops.decompose_test.scale,
        torch.ops.decompose_test.scale.default,
        "decompose_test::scale",
    ],
)
def test_custom_operator(key):
    def program(x):
        return scale(scale(x, 0.5), 3.0, shift=x.size(0))

    assert_same(program, exported(program, {key: scaled}))


@pytest.mark.skipif(not hasattr(F, "linear_cross_entropy"), reason="needs a later PyTorch")
@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_pytorchs_own_custom_operator(reduction):
    def program(x, matrix, target):
        options = torch.nn.LinearCrossEntropyOptions(batch_chunk_size=2, allow_retain_graph=True)
        return F.linear_cross_entropy(x, matrix, target, reduction=reduction, options=options)

    check(program, tensor(5, 4), tensor(3, 4), indices(5, below=3), fresh_sizes=True)


def test_sizes_of_results_come_from_the_decomposition():
    def program(x):
        first, second = halves(x)
        return first, second * second.size(0)

    def split(x):
        return x[: x.size(0) // 2], x[x.size(0) // 2 :]

    assert_same(program, exported(program, {halves: split}))


def test_operator_that_writes():
    def program(x):
        y = x.clone()
        bump(y[1:], [x[1:], x[:-1]])
        return y

    def in_place(x, others):
        x.add_(others[0]).add_(others[1])

    assert_same(program, exported(program, {bump: in_place}))


def test_decomposition_may_use_other_ones_and_tensors_of_its_own():
    ones = torch.ones(3)

    def program(x):
        return halves(x)

    def split(x):
        return scale(x[: x.size(0) // 2], 1.0), x[x.size(0) // 2 :] * ones

    assert_same(program, exported(program, {halves: split, scale: scaled}))


def test_users_decomposition_comes_before_the_lowering_and_may_use_it():
    model = exported(lambda x: F.silu(x), {aten.silu: lambda x: F.silu(x.clamp(-9, 9))})
    operators = [node.op_type for node in onnx.load_from_string(model).graph.node]
    assert operators == ["Clip", "Sigmoid", "Mul"]


def test_one_error_lists_every_operator_and_the_remedy():
    with pytest.raises(truegraph.UnsupportedError) as caught:
        exported(lambda x: halves(scale(scale(x, 2.0), 3.0)))
    assert "scale.default (2 calls)" in str(caught.value)
    assert "decompositions={torch.ops.decompose_test.halves: function}" in str(caught.value)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x, "raises TypeError"),
        (lambda x, factor, shift: (x, x), "gives 2 results where it has 1"),
        (lambda x, factor, shift: x.sum(0), r"gives f32\[3\] where it has f32\["),
        (lambda x, factor, shift: x[1:], r"gives f32\[.*\] where it has f32\["),
        (lambda x, factor, shift: x.mul_(factor), "changes an argument"),
        (lambda x, factor, shift: x if x.sum() > 0 else -x, "reads the elements"),
        (lambda x, factor, shift: scale(x, factor), "needs decompose_test.scale"),
        (lambda x, factor, shift: torch.from_numpy(x.numpy() * 2), "reads the elements"),
    ],
)
def test_decomposition_that_cannot_be_right(function, reason):
    with pytest.raises(truegraph.UnsupportedError, match=reason):
        exported(lambda x: scale(x, 2.0), {scale: function})


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"decompose_test::scael": scaled}, "is no operator"),
        ({torch.relu: scaled}, "is no operator"),
        ({scale: 3}, "must be a function"),
    ],
)
def test_wrong_table(table, message):
    with pytest.raises(truegraph.UsageError, match=message):
        exported(lambda x: x + 1, table)


def test_decomposing_leaves_the_generator_alone():
    before = torch.get_rng_state()
    exported(lambda x: scale(x, 2.0), {scale: lambda x, factor, shift: x + torch.rand_like(x)})
    assert torch.equal(torch.get_rng_state(), before)
