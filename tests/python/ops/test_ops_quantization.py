"""Operators between floats and integers. Scales are powers of two, so that ties round alike."""

import pytest
import torch
import torch.ao.quantization.fx._decomposed  # registers the operators
import torch.nn.functional as F
import truegraph
from exported import Exported
from operator_check import Case, each, tensor
from quantized_models import matrices

ops = torch.ops.quantized_decomposed
X = tensor("n", 4)
BYTES = tensor("n", 4, dtype=torch.int8)
SCALES = 2.0 ** -torch.arange(3, 7)
ZEROS = torch.tensor([0, 3, -2, 1], dtype=torch.int32)
PAIR = ["QuantizeLinear", "DequantizeLinear"]
FLOAT8 = (torch.float8_e4m3fn, torch.float8_e4m3fnuz, torch.float8_e5m2, torch.float8_e5m2fnuz)


def fake(*grid):
    return lambda x: torch.fake_quantize_per_tensor_affine(x, *grid)


@each(
    unsigned=Case(fake(2**-7, 100, 0, 255), X, nodes=PAIR),
    signed=Case(fake(2**-7, -3, -128, 127), X, nodes=PAIR),
    seven_bits=Case(fake(2**-7, 60, 0, 127), X, nodes=[*PAIR, "Clip"]),
    sixteen_bits=Case(fake(2**-15, 0, -32768, 32767), X),
    other_floats=Case(fake(2**-4, 3, -8, 7), X, dtypes=(torch.float16, torch.float64)),
    tensors=Case(fake(SCALES[3:], ZEROS[1:2], 0, 255), X, nodes=PAIR),
    computed_scale=Case(lambda x: fake(x.abs().max().ceil() / 64, ZEROS[0], -128, 127)(x), X),
    channels=Case(
        lambda x: torch.fake_quantize_per_channel_affine(x, SCALES, ZEROS, 1, -128, 127),
        X,
        nodes=PAIR,
    ),
    float_zero_points=Case(
        lambda x: torch.fake_quantize_per_channel_affine(x, SCALES, ZEROS + 9.25, 1, 0, 255), X
    ),
    learnable=Case(
        lambda x: torch._fake_quantize_learnable_per_tensor_affine(
            x, SCALES[:1], torch.tensor([2.6]), 0, 15
        ),
        X,
    ),
    learnable_channels=Case(
        lambda x: torch._fake_quantize_learnable_per_channel_affine(
            x, SCALES, ZEROS + 0.3, 1, 0, 15
        ),
        X,
    ),
)
def test_fake_quantize(case):
    case.check()


def per_token(x):
    grid = ops.choose_qparams_per_token_asymmetric(x, torch.int8)
    integers = ops.quantize_per_token(x, *grid, -128, 127, torch.int8)
    return ops.dequantize_per_token(integers, *grid, -128, 127, torch.int8, torch.float32)


def dynamic(choose):
    def program(x):
        grid = choose.tensor(x, -128, 127, 1e-7, torch.int8)
        return ops.dequantize_per_tensor.tensor(
            ops.quantize_per_tensor.tensor(x * 0.9, *grid, -128, 127, torch.int8),
            *grid, -128, 127, torch.int8,
        )  # fmt: skip

    return program


GROUPS = SCALES.repeat(2).view(4, 2), ZEROS.repeat(2).view(4, 2)


@each(
    quantize=Case(lambda x: ops.quantize_per_tensor(x, 2**-6, 3, -127, 127, torch.int8), X),
    wide=Case(lambda x: ops.quantize_per_tensor(x, 2**-9, 3, -999, 999, torch.int16), X),
    bounds_in_tensors=Case(
        lambda x: ops.quantize_per_tensor.tensor2(
            x, SCALES[0], ZEROS[1], ZEROS[2], ZEROS[1], torch.int8
        ),
        X,
    ),
    dequantize=Case(lambda q: ops.dequantize_per_tensor(q, 0.3, 3, -128, 127, torch.int8), BYTES),
    far_zero_point=Case(
        lambda q: ops.dequantize_per_tensor(q, 0.3, 300, -128, 127, torch.int8), BYTES
    ),
    int32=Case(lambda q: ops.dequantize_per_tensor(q.int(), 0.3, 2, -99, 99, torch.int32), BYTES),
    channels=Case(
        lambda x: ops.quantize_per_channel(x, SCALES, ZEROS, 1, -128, 127, torch.int8), X
    ),
    no_zero_points=Case(
        lambda q: ops.dequantize_per_channel(q, SCALES, None, 1, -128, 127, torch.int8), BYTES
    ),
    groups=Case(
        lambda x: ops.dequantize_per_channel_group(
            ops.quantize_per_channel_group(x, *GROUPS, -8, 7, torch.int8, 4),
            *GROUPS, -8, 7, torch.int8, 4, torch.float32,
        ),
        tensor(4, 8),
        opsets=(20, 21),
    ),
    tokens=Case(per_token, tensor("n", 3, 8)),
    affine_choice=Case(dynamic(ops.choose_qparams), X),
    symmetric_choice=Case(dynamic(ops.choose_qparams_symmetric), X),
)  # fmt: skip
def test_decomposed(case):
    case.check()


WEIGHT = torch.arange(-64, 64, dtype=torch.int8).view(4, 32)


@each(
    integers=Case(
        lambda q: torch._int_mm(q, WEIGHT.t()),
        tensor("n", 32, dtype=torch.int8, then=lambda q: q * 14),
    ),
    weights=Case(
        lambda x: torch._weight_int8pack_mm(x, WEIGHT, SCALES / 64), tensor("n", 32), tolerance=0.02
    ),
)
def test_products(case):
    case.check()


@pytest.mark.parametrize("dtype", FLOAT8, ids=str)
def test_float8_casts_round_and_overflow_as_in_pytorch(dtype):
    x = torch.cat([torch.randn(200) * 30, torch.tensor([0.0, 1e-4, 440, 1e6, -1e6, torch.nan])])
    if dtype is torch.float8_e4m3fn and x[-2].to(dtype).float().isnan():  # in older releases
        x = x.clamp(-448, 448)
    program = lambda x: x.to(dtype).view(2, -1).t().half().float()  # noqa: E731
    torch.testing.assert_close(
        Exported(program, x)(x), [program(x)], rtol=0, atol=0, equal_nan=True
    )
    with pytest.raises(truegraph.UnsupportedError, match="opset 19"):
        Exported(program, x, opset_version=18)


def test_float8_goes_in_and_out_of_a_verified_file():
    x = torch.randn(3, 4).to(torch.float8_e5m2)
    exported = Exported(lambda x: (x, x.float().neg().to(torch.float8_e4m3fn)), x, verify=True)
    assert [one.type.tensor_type.elem_type for one in exported.model.graph.output] == [19, 17]


def test_a_product_of_float8_matrices():
    weight, scale = torch.randn(16, 16).to(torch.float8_e4m3fn), torch.tensor(0.5)

    def program(x):
        narrow = x.to(torch.float8_e4m3fn)
        return torch._scaled_mm(narrow, weight.t(), scale, scale, out_dtype=torch.float32)

    x = torch.randn(16, 16)
    Exported(program, x).assert_computes(program, x)


@pytest.mark.parametrize(
    ("dtype", "name"),
    [(torch.int8, "INT8"), (torch.uint8, "UINT8"), (torch.float8_e4m3fn, "FLOAT8E4M3FN")],
)
def test_a_small_narrow_matrix_is_not_folded_into_floats(dtype, name):
    weight, scales = (torch.rand(4, 6) * 100).to(dtype), torch.rand(4, 1)

    def program(x):
        return F.linear(x, weight.float() * scales) + x @ weight.t().float()

    exported = Exported(program, torch.randn(2, 6))
    assert matrices(exported) == {name}
    exported.assert_computes(program, torch.randn(2, 6))
