"""Operators that work element by element: on awkward values, and in every element type."""

from math import inf, nan

import pytest
import torch
import torch.nn.functional as F
from operator_check import EVERY_DTYPE, FLOATS, INTEGERS, Case, check, each, mask, number, tensor
from torch import special

MAGNITUDES = [1e-6, 0.1, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 7.25, 11, 30]
FINITE = [0, *MAGNITUDES, *(-x for x in MAGNITUDES)]
AWKWARD = [*FINITE, inf, -inf, nan]
PRECISE = (torch.float32, torch.float64)


def values(items, *trailing):
    """An input that holds `items`, in the type under test."""
    exact = torch.tensor(items, dtype=torch.float64).reshape(-1, *trailing)
    return tensor(*exact.shape, then=lambda x: exact.to(x.dtype))


def named(space, names):
    return {name: getattr(space, name) for name in names.split()}


def over(functions):
    return pytest.mark.parametrize("function", functions.values(), ids=functions.keys())


def check_floats(function, *inputs, halves=FLOATS[2:]):
    check(function, *inputs, dtypes=[torch.float32, *halves], tolerance=1e-5)
    check(function, *inputs, dtypes=[torch.float64], tolerance=1e-10)


@over(
    named(torch, "neg abs sign sgn floor ceil round trunc square reciprocal sqrt rsqrt relu")
    | named(torch, "exp exp2 expm1 log log2 log10 log1p sigmoid logit erf erfc erfinv sinc angle")
    | named(torch, "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh deg2rad rad2deg")
    | named(torch, "isnan isinf isposinf isneginf isfinite isreal logical_not nan_to_num")
)
def test_functions_of_one_operand(function):
    check_floats(lambda x: function(x), values(AWKWARD))
    check(lambda x: function(x), tensor("n"), dtypes=[torch.int64, torch.uint8])


@over(
    named(F, "relu6 hardtanh leaky_relu elu celu selu silu mish hardsigmoid hardswish softplus")
    | named(F, "logsigmoid hardshrink softshrink softsign tanhshrink rrelu")
    | {
        "elu_scaled": lambda x: torch.ops.aten.elu(x, 0.5, 2, 3),
        "celu_negative": lambda x: F.celu(x, -20),
        "softplus_early": lambda x: F.softplus(x, 2, 1),
        "threshold": lambda x: F.threshold(x, 0.5, -3),
        "frac": torch.frac,
        "frexp": torch.frexp,
        "round_decimals": lambda x: (x.round(decimals=1), x.round(decimals=-1)),
        "logit_eps": lambda x: x.logit(0.2),
        "nan_to_num_given": lambda x: x.nan_to_num(1, 2, 3),
        "bases": lambda x: (2**x, 0.5**x),
        "clamps": lambda x: (x.clamp(0), x.clamp(max=1), x.clamp(-1, 2), x.clamp(2, -1)),
    }
)
def test_functions_of_floats(function):
    check_floats(lambda x: function(x), values(AWKWARD))


def test_signs():
    """ONNX cannot read the sign of a NaN."""
    check_floats(lambda x: (x.signbit(), (-x).signbit()), values([*FINITE, inf]))


def test_powers():
    def powers(x):
        return [x**n for n in (0, 1, 2, 3, -1, -2, 0.5, -0.5, 1.5)]

    check_floats(powers, values([*FINITE, inf, nan]))


@pytest.mark.parametrize("form", ["none", "tanh"])
def test_gelu(form):
    def gelu(x):
        return F.gelu(x, approximate=form)

    check(gelu, values(FINITE), dtypes=FLOATS, opsets=[18, 20])
    check(gelu, values(FINITE), dtypes=[torch.float64], tolerance=1e-12)
    check(gelu, tensor("n"), opsets=[20], nodes=["Gelu"])


@over(
    named(special, "entr erfcx ndtr ndtri log_ndtr gammaln digamma i0 i0e i1 i1e airy_ai")
    | named(special, "bessel_j0 bessel_j1 bessel_y0 bessel_y1 spherical_bessel_j0")
    | named(special, "modified_bessel_i0 modified_bessel_k0 scaled_modified_bessel_k1")
    | {
        "multigammaln": lambda x: special.multigammaln(x.abs() + 1.5, 3),
        "polygamma": lambda x: [special.polygamma(n, x + 0.3) for n in range(4)],
        "zeta": lambda x: (special.zeta(x, 1.5), special.zeta(3, x)),
    }
)
def test_special_functions(function):
    check(lambda x: function(x), values([*FINITE, nan]), dtypes=PRECISE, tolerance=2e-5)


@over(
    {
        "expm1": lambda x: torch.expm1(x * 1e-12),
        "log1p": lambda x: torch.log1p(x * 1e-12),
        "erfinv": lambda x: torch.erfinv(x * 1e-12),
        "erfc": lambda x: torch.erfc(x),
        "ndtri": lambda x: -special.ndtri(x * 1e-30),
        "bessel_k0": lambda x: special.modified_bessel_k0(x * 5),
    }
)
def test_small_results_keep_their_digits(function):
    check(lambda x: function(x).log(), values([1, 2, 3, 5, 8]), tolerance=1e-5)


@over(
    named(torch, "add sub mul div maximum minimum fmax fmin atan2 hypot copysign xlogy heaviside")
    | named(torch, "eq ne lt le gt ge isclose logical_and logical_or logical_xor")
    | named(torch, "logaddexp logaddexp2 remainder fmod floor_divide")
    | {"xlog1py": special.xlog1py, "trunc": lambda a, b: a.div(b, rounding_mode="trunc")}
)
def test_functions_of_two_operands(function):
    check_floats(lambda a, b: function(a, b), values(AWKWARD, 1), values(AWKWARD), halves=())
    few = [0, 0.5, -1, 3, -7.25]
    check(lambda a, b: function(a, b), values(few, 1), values(few), dtypes=FLOATS[2:])


def test_nextafter_is_exact():
    inputs = values([*AWKWARD, 2**-14, 1024], 1), values([-inf, 0, 1, inf])
    check(lambda a, b: a.nextafter(b), *inputs, dtypes=PRECISE, tolerance=0)


@over(
    named(torch, "add sub mul div maximum minimum fmax eq lt ge floor_divide remainder fmod")
    | named(torch, "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift")
    | named(torch, "gcd lcm")
    | {"trunc": lambda a, b: a.div(b, rounding_mode="trunc")}
)
def test_integers_round_and_wrap_as_in_pytorch(function):
    inputs = values([0, 1, 7, 100, 127, -1, -7, -127], 1), values([1, 2, 3, 7, 64, 100, -2, -3])
    check(lambda a, b: function(a, b), *inputs, dtypes=INTEGERS[:-1])
    check(lambda a, b: function(a, b), values([0, 7, 200], 1), values([1, 3]), dtypes=INTEGERS[-1:])


@each(
    large_integers=Case(
        lambda x: (x // 3, x % 3, x.fmod(7), x // -3, x + 2**60 + 1, x >> 1, (x % 4) ** 39),
        torch.tensor([2**62 + 1, -(2**63), 2**53 + 3]),
    ),
    integer_powers=Case(
        lambda x, n: (x**n, 3**n, x**0),
        values([0, 1, -1, 2, 3, -5], 1),
        values([0, 1, 2, 7, 39, 64, 101, -1, -2]),
        dtypes=[torch.int64, torch.int32, torch.int8],
    ),
    bools=Case(
        lambda a, b: (a + b, a * b, a & b, a | b, a ^ b, ~a, a < b, a == b, a.maximum(b), a / b),
        mask("n", 1),
        mask("m"),
    ),
    with_numbers=Case(
        lambda x: (x + 1, x * 0.5, x / 2, x > 0.5, x == 1, x**2, x.clamp(0.5, 3), x * True),
        tensor("n"),
        dtypes=EVERY_DTYPE,
    ),
    reversed=Case(lambda x: (1 - x, 2 / x, torch.rsub(x, 2, alpha=3)), tensor("n"), dtypes=FLOATS),
    mixed_types=Case(
        lambda x, y, z: (x + y, x * z, y < z, torch.where(x > 0, y, z)),
        tensor("n"),
        tensor("n", dtype=torch.int32),
        tensor(dtype=torch.float64),
        dtypes=EVERY_DTYPE,
    ),
    scalars_beyond_half=Case(
        lambda x: (x * 1e-3 * 1e6, x * 1e3 / 1e6 * 1e3), tensor("n"), dtypes=FLOATS
    ),
    dynamic_numbers=Case(
        lambda x, k: (x.add(x, alpha=k), x / k, x**k, x.clamp(-k, k), F.leaky_relu(x, 1 / k)),
        tensor("n"),
        number("k"),
    ),
    numbers_alone=Case(
        lambda x: (torch.div(-7, 2, rounding_mode="floor"), torch.add(x.size(0), 2)), tensor("n")
    ),
    in_place_narrows=Case(
        lambda x, y: x.clone().mul_(y).add_(y, alpha=2),
        tensor("n"),
        tensor("n", dtype=torch.float64),
    ),
    fused_multiplies=Case(
        lambda x, y, z: (x.addcmul(y, z, value=2), x.addcdiv(y, z), x.lerp(y, z), x.lerp(y, 0.7)),
        tensor("n", 1),
        tensor("m"),
        tensor("n", "m"),
    ),
    selection=Case(
        lambda c, x, y: (
            torch.where(c, x, y),
            torch.where(c, x, 1),
            torch.where(c, 0.5, y),
            torch.where(c, 1, 2),
            x.masked_fill(c, 1),
        ),
        mask("m"),
        tensor("n", "m"),
        tensor("n", 1),
        dtypes=EVERY_DTYPE,
    ),
    tensor_bounds=Case(
        lambda x, a, b: (x.clamp(a, b), x.clamp(max=b), x.clamp_min(a)),
        tensor("n", 1),
        tensor("m"),
        tensor(),
        dtypes=[torch.float32, torch.int64],
    ),
    complex=Case(
        lambda z, w, x: (
            (z + w, z - x, x - z, z.add(w, alpha=2j), -z, z.abs(), z.angle(), z.exp()),
            (z * w, z * x, x * 1j, z * (1 + 2j), z / w, z / x, x / z, z.square()),
            (torch.where(x > 0, z, w), z.sum(0), z.mean(), z.norm(), z.var(correction=0)),
            (z.log(), z.sqrt(), z.sgn(), z.sin(), z.cos(), z.cumsum(1), z == z, z != w),
            (z**2, z**-1.5, z**w, 2**z, z**x, z.isnan(), z.isfinite()),
        ),
        tensor("n", "m"),
        tensor("m"),
        tensor("n", 1, dtype=torch.float32),
        dtypes=[torch.complex64],
    ),
    prelu=Case(
        lambda x, w: (F.prelu(x, w), F.prelu(x[:, :, 0], w), F.prelu(x.sum(), w[:1])),
        tensor("n", 3, "m"),
        tensor(3),
        dtypes=FLOATS,
    ),
    glu=Case(lambda x: F.glu(torch.cat([x, -x], 1), 1), tensor("n", "m", 2)),
    softmax=Case(
        lambda x: (x.softmax(0), x.log_softmax(-1, torch.float64), x.sum().softmax(0)),
        tensor("n", "m"),
        dtypes=FLOATS,
    ),
    safe_softmax=Case(
        lambda x: torch.ops.aten._safe_softmax(x, 1), values([-inf, -inf, -inf, 1, 2, 3], 2)
    ),
    incomplete_gamma=Case(
        lambda a, x: (torch.igamma(a, x), torch.igammac(a, x)),
        values([-1, 0, 0.01, 1, 4.5, 5000, inf], 1),
        values([-1, 0, 0.01, 1, 2.5, 30, 4950, 5050, inf]),
        dtypes=[torch.float64],
    ),
)
def test_cases(case):
    case.check()


@over({name: getattr(special, name) for name in dir(special) if "_polynomial_" in name})
def test_polynomials(function):
    degrees = values([-1, 0, 1, 2, 3.5, 9])
    check(lambda x, n: (function(x, n), function(x, 4)), tensor("n", 1), degrees, tolerance=1e-3)


@each(
    add=Case(lambda x, y: x + y, tensor("n", 2), tensor(2), nodes=["Add"]),
    reciprocal=Case(lambda x: 1 / x, tensor("n"), nodes=["Reciprocal"]),
    half_stays_half=Case(lambda x: x * 0.1, tensor("n"), dtypes=[torch.float16], nodes=["Mul"]),
    masks=Case(lambda a, b: a * b, mask("n", 2), mask(2), nodes=["And"]),
    silu=Case(lambda x: F.silu(x), tensor("n"), nodes=["Sigmoid", "Mul"]),
    clamp=Case(lambda x: x.clamp(0, 6), tensor("n"), nodes=["Clip"]),
    softplus=Case(lambda x: F.softplus(x), tensor("n"), nodes=["Softplus"]),
    rms_norm=Case(
        lambda x: x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6),
        tensor("n", 8),
        nodes=["Pow", "ReduceMean", "Add", "Sqrt", "Div"],
    ),
)
def test_common_operators_take_the_fewest_nodes(case):
    case.check()
