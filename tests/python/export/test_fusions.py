"""Layers that are written as steps become one operator; near misses stay. Both match PyTorch."""

import math

import pytest
import torch
from exported import Exported
from region_graphs import export, load, rows, runner
from torch import nn

NORMS = {"RMSNormalization", "LayerNormalization"}
NAN, INF, LOWEST = math.nan, math.inf, torch.finfo().min
torch.manual_seed(0)
W, B = torch.randn(8), torch.randn(8)


def exported(function, inputs, dynamic=None, opset=23, **options):
    file = Exported(function, inputs, dynamic=dynamic, opset_version=opset, **options)
    assert_same(file, function, *inputs)
    return file


def assert_same(file, function, *inputs):
    with torch.no_grad():
        wanted = function(*inputs)
    wanted = [wanted] if torch.is_tensor(wanted) else list(wanted)
    tolerance = 1e-2 if wanted[0].dtype == torch.float16 else 1e-4
    torch.testing.assert_close(
        file(*inputs), wanted, rtol=tolerance, atol=tolerance, equal_nan=True
    )


def mean(x, dim=-1):
    return x.mean(dim, keepdim=True)


def by_moments(x):
    variance, centre = torch.var_mean(x, -1, keepdim=True, correction=0)
    return (x - centre) * torch.rsqrt(variance + 0.1) * W + B


def half_rms(x):
    wide = x.half().float()
    return W.half() * (wide * torch.rsqrt(mean(wide**2) + 0.1)).half()


RMS, LAYER = ["RMSNormalization"], ["LayerNormalization"]
NORM_FORMS = {
    "rsqrt": (lambda x: W * (x * torch.rsqrt(mean(x.pow(2)) + 0.1)), RMS),
    "quotient": (lambda x: x / (0.1 + mean(x * x)).sqrt() * W, RMS),
    "one over": (lambda x: (1 / torch.sqrt(mean(x.square(), 2) + 0.1)) * x, RMS),
    "power": (lambda x: x * (mean(x**2, (1, 2)) + 0.1) ** -0.5, RMS),
    "one plus weight": (lambda x: x * torch.rsqrt(mean(x**2)) * (1 + W), RMS),
    "half": (half_rms, ["Cast", *RMS]),
    "centred twice": (lambda x: (x - mean(x)) / (mean((x - mean(x)) ** 2) + 0.1).sqrt() * W, LAYER),
    "var": (lambda x: (x - mean(x)) / (x.var(-1, False, True) + 0.1).sqrt() + B, LAYER),
    "var_mean": (by_moments, LAYER),
}
NO_NORMS = {
    "eps outside": lambda x: x / (mean(x**2).sqrt() + 0.1),
    "negative eps": lambda x: x * torch.rsqrt(mean(x**2) - 1e-3),
    "other axis": lambda x: x * torch.rsqrt(mean(x**2, 1) + 0.1),
    "dynamic axis": lambda x: x * torch.rsqrt(mean(x**2, (0, 1, 2)) + 0.1),
    "other tensor": lambda x: x.exp() * torch.rsqrt(mean(x**2) + 0.1),
    "fourth power": lambda x: x * torch.rsqrt(mean(x**4) + 0.1),
    "sum": lambda x: x * torch.rsqrt((x**2).sum(-1, keepdim=True) + 0.1),
    "dropped axis": lambda x: x[0] * torch.rsqrt((x[0] ** 2).mean(-1) + 0.1),
    "alpha": lambda x: x * torch.rsqrt(torch.add(mean(x**2), 0.1, alpha=3)),
    "floor": lambda x: torch.div(x, (mean(x**2) + 0.1).sqrt(), rounding_mode="floor"),
    "float64": lambda x: x.double() * torch.rsqrt(mean(x.double() ** 2) + 0.1),
    "unbiased": lambda x: (x - mean(x)) / (x.var(-1, keepdim=True) + 0.1).sqrt(),
    "not centred": lambda x: x / (x.var(-1, False, True) + 0.1).sqrt(),
}


def norm_file(function):
    file = exported(function, (torch.randn(2, 8, 8),), {"x": {0: "batch"}})
    x = torch.randn(3, 8, 8) + 2
    x[1, 0, 0], x[2, 1, 1] = NAN, INF
    assert_same(file, function, x)
    return file


@pytest.mark.parametrize("name", NORM_FORMS)
def test_a_norm_is_one_node(name):
    function, wanted = NORM_FORMS[name]
    assert [op for op in norm_file(function).ops if op != "ConstantOfShape"] == wanted


@pytest.mark.parametrize("name", NO_NORMS)
def test_what_is_nearly_a_norm_stays(name):
    assert not NORMS & set(norm_file(NO_NORMS[name]).ops)


def test_a_layer_norm_keeps_its_digits_far_from_zero():
    function, x = NORM_FORMS["centred twice"][0], torch.randn(2, 8) + 1000
    torch.testing.assert_close(Exported(function, x)(x), [function(x)], rtol=0, atol=2e-3)


def test_two_draws_are_two_tensors():
    def noisy(x):
        return (x + torch.rand(8)) * torch.rsqrt(mean((x + torch.rand(8)) ** 2) + 0.1)

    assert not NORMS & set(Exported(noisy, torch.randn(2, 8), opset_version=23).ops)


def test_a_factor_that_is_no_weight_stays_outside_the_norm():
    def gated(x):
        return x * torch.rsqrt(mean(x**2) + 0.1) * x.sigmoid() + B

    assert norm_file(gated).ops[-4:] == [*RMS, "Sigmoid", "Mul", "Add"]


def test_a_decomposition_of_the_user_s_is_not_swallowed():
    function, x = NORM_FORMS["rsqrt"][0], torch.randn(2, 8)
    own = {"aten::rsqrt": lambda x: torch.exp(-0.5 * x.log())}
    assert "Log" in exported(function, (x,), decompositions=own).ops


def test_a_norm_in_a_loop_and_a_branch(tmp_path):
    def steps(x, y):
        return f"""
            %{y}0: f32[n, 2] = square(%{x})
            %{y}1: f32[n, 1] = mean.dim(%{y}0, [-1], keepdim=True)
            %{y}2: f32[n, 1] = add.Tensor(%{y}1, 0.5)
            %{y}3: f32[n, 1] = rsqrt(%{y}2)
            %{y}: f32[n, 2] = mul.Tensor(%{x}, %{y}3)
            """

    text = f"""
        %p: int($p), %y: f32[n, 2] = loop for n from [%x] {{
            input %i: int($i)
            input %c: f32[n, 2]
            {steps("c", "a")}
            %z: f32[n, 2] = if i > 1 {{
                {steps("a", "b")}
                output %b
            }} else {{
                output %a
            }}
            continue if True
            output %z
        }}
        output %y
        """
    model = export(load(tmp_path, text), opset_version=23)
    assert str(model).count('op_type: "RMSNormalization"') == 2 and "Sqrt" not in str(model)
    wanted = rows(3)
    for _ in range(4):
        wanted = nn.functional.rms_norm(wanted, [2], eps=0.5)
    torch.testing.assert_close(runner(model)(rows(3)), [wanted])


# Rotary embeddings. `x` is [batch, heads, length, 8], and `angles` [length, 4].


def halves(x, sign=-1):
    first, second = x.chunk(2, -1)
    return torch.cat([sign * second if sign > 0 else -second, first], -1)


def by_halves(x, angles, turn=halves):
    both = torch.cat([angles, angles], -1)
    return x * both.cos() + turn(x) * both.sin()


def by_members(x, angles):
    a, b, cos, sin = x[..., :4], x[..., 4:], angles.cos(), angles.sin()
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


def interleaved(x, angles, widen=lambda t: t.repeat_interleave(2, -1)):
    turned = torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)
    return x * widen(angles.cos()) + turned * widen(angles.sin())


def by_pairs(x, angles, sign=1):
    x, cos, sin = x.transpose(1, 2), angles.cos()[:, None], angles.sin()[:, None]
    a, b = x.reshape(*x.shape[:-1], 4, 2).unbind(-1)[::sign]
    return torch.stack([a * cos - b * sin, b * cos + a * sin], -1).flatten(3)


def by_complex(x, angles):
    pairs = torch.view_as_complex(x.reshape(*x.shape[:-1], 4, 2))
    return torch.view_as_real(pairs * torch.polar(torch.ones_like(angles), angles)).flatten(3)


def from_table(table):
    cos, sin = table.cos(), table.sin()
    return lambda x, angles: x * cos[: x.size(2)] + halves(x) * sin[: x.size(2)]


TABLE = torch.randn(9, 4)
ROTATIONS = {
    "halves": by_halves,
    "members": by_members,
    "interleaved": interleaved,
    "pairs": by_pairs,
    "complex": by_complex,
    "table": from_table(TABLE.repeat(1, 2)),
    "half precision": lambda x, angles: by_halves(x.half(), angles.half()),
}
NO_ROTATIONS = {
    "no sign": lambda x, angles: by_halves(x, angles, lambda x: halves(x, 1)),
    "other tensor": lambda x, angles: by_halves(x, angles, lambda x: halves(x + 1)),
    "uneven parts": lambda x, angles: by_halves(
        x, angles, lambda x: torch.cat([-x[..., 3:], x[..., :3]], -1)
    ),
    "other layout": lambda x, angles: interleaved(x, angles, lambda t: torch.cat([t, t], -1)),
    "swapped members": lambda x, angles: by_pairs(x, angles, -1),
    "angles for each head": lambda x, angles: by_halves(x, angles + x[..., :4]),
    "unequal table": from_table(torch.cat([TABLE, TABLE.flip(0)], -1)),
}


def rotary_file(function, **options):
    def call(x, angles):
        return function(x, angles)

    dynamic = {"x": {0: "batch", 2: "length"}, "angles": {0: "length"}}
    file = exported(call, (torch.randn(2, 3, 5, 8), torch.randn(5, 4)), dynamic, **options)
    assert_same(file, call, torch.randn(1, 3, 7, 8), torch.randn(7, 4))
    return file


@pytest.mark.parametrize("opset", [20, 23])
@pytest.mark.parametrize("name", ROTATIONS)
def test_a_rotation_is_one_node_where_the_opset_has_it(name, opset):
    ops = rotary_file(ROTATIONS[name], opset=opset).ops
    assert ops.count("RotaryEmbedding") == (opset == 23)


@pytest.mark.parametrize("name", NO_ROTATIONS)
def test_what_is_nearly_a_rotation_stays(name):
    assert "RotaryEmbedding" not in rotary_file(NO_ROTATIONS[name]).ops


def test_a_table_that_the_caller_may_replace_proves_nothing():
    class Rotary(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Buffer(TABLE.repeat(1, 2))

        def forward(self, x):
            return x * self.table.cos() + halves(x) * self.table.sin()

    x = (torch.randn(2, 3, 9, 8),)
    assert "RotaryEmbedding" in exported(Rotary(), x).ops
    assert "RotaryEmbedding" not in exported(Rotary(), x, keep_initializers_as_inputs=True).ops


# Attention. `q` has 4 heads, and `k` and `v` have 2.


def repeat(x):
    batch, heads, length, width = x.shape
    return x[:, :, None].expand(batch, heads, 2, length, width).reshape(batch, -1, length, width)


def plain(q, k, v, mask, softmax=lambda s: s.softmax(-1), widen=repeat):
    return softmax(q @ widen(k).transpose(2, 3) / 8**0.5 + mask) @ widen(v)


def by_einsum(q, k, v, mask):
    k, v = k.repeat_interleave(2, 1), v.repeat_interleave(2, 1)
    weights = (mask + torch.einsum("b h i d, b h j d -> b h i j", q * 0.3, k)).softmax(3)
    return torch.einsum("bhij,bhjd->bhid", nn.functional.dropout(weights, 0.5, False), v)


def built_in(q, k, v, mask, widen=repeat):
    return nn.functional.scaled_dot_product_attention(q, widen(k), widen(v), mask)


def with_weights(q, k, v, mask):
    weights = nn.functional.dropout((q @ repeat(k).mT + mask).softmax(-1), 0.5, False)
    return weights @ repeat(v), weights


def tiled(x):
    return x.repeat(1, 2, 1, 1)


ATTENTIONS = {
    "plain": plain,
    "einsum": by_einsum,
    "built in": built_in,
    "mask for each head": lambda q, k, v, mask: plain(q, k, v, mask + q[..., :1]),
    "mask for each key": lambda q, k, v, mask: plain(q, k, v, mask[:, :, :1]),
    "no mask": lambda q, k, v, mask: (q @ repeat(k).mT).softmax(-1) @ repeat(v),
    "one head": lambda q, k, v, mask: (
        (q[:, 0] @ k[:, 0].mT * 0.5 + mask[:, 0]).softmax(-1).bmm(v[:, 0])
    ),
}
NO_ATTENTIONS = {
    "other axis": lambda *inputs: plain(*inputs, softmax=lambda s: s.softmax(-2)),
    "capped": lambda *inputs: plain(*inputs, softmax=lambda s: s.tanh().softmax(-1)),
    "scaled mask": lambda *inputs: plain(*inputs, softmax=lambda s: (s * 2).softmax(-1)),
    "logarithm": lambda *inputs: plain(*inputs, softmax=lambda s: s.log_softmax(-1).clamp(min=-9)),
    "negative scale": lambda q, k, v, mask: (q @ repeat(k).mT * -2).softmax(-1) @ repeat(v),
    "weights are returned": with_weights,
    "hides a NaN": lambda q, k, v, mask: (
        (q @ repeat(k).mT).masked_fill(mask.isinf(), -INF).softmax(-1) @ repeat(v)
    ),
}


def attention_file(function, opset=23):
    def call(q, k, v, mask):
        return function(q, k, v, mask)

    def inputs(batch, queries, keys):
        k, v = torch.randn(2, batch, 2, keys, 8)
        mask = torch.randn(batch, 1, queries, keys)
        return torch.randn(batch, 4, queries, 8), k.clone(), v.clone(), mask

    dynamic = {name: {0: "batch", 2: "keys"} for name in "kv"}
    dynamic |= {"q": {0: "batch", 2: "queries"}, "mask": {0: "batch", 2: "queries", 3: "keys"}}
    file = exported(call, inputs(2, 3, 5), dynamic, opset)
    q, k, v, mask = inputs(3, 4, 6)
    mask[0, 0, 0], mask[0, 0, 1], mask[0, 0, 2, :3], mask[0, 0, 3, 1:] = -INF, LOWEST, -INF, LOWEST
    mask[1, :, :, 2], k[1, 0, 2, 0] = -INF, NAN
    assert_same(file, call, q, k, v, mask)
    return file


@pytest.mark.parametrize("opset", [13, 20, 23])
@pytest.mark.parametrize("name", ATTENTIONS)
def test_attention_keeps_its_hidden_rows_and_copies_no_keys(name, opset):
    file = attention_file(ATTENTIONS[name], opset)
    assert file.ops.count("Attention") == (opset == 23) != ("Softmax" in file.ops)
    ranks = {len(value.type.tensor_type.shape.dim) for value in file.model.graph.value_info}
    assert 5 not in ranks or name == "one head"


@pytest.mark.parametrize("name", NO_ATTENTIONS)
def test_what_is_nearly_attention_stays(name):
    assert "Attention" not in attention_file(NO_ATTENTIONS[name]).ops


@pytest.mark.parametrize("function", [plain, built_in])
def test_heads_that_are_tiled_are_not_grouped(function):
    file = attention_file(lambda *inputs: function(*inputs, widen=tiled))
    assert "Attention" in file.ops and "Tile" in file.ops


class SelfAttention(nn.Module):
    def __init__(self, fill):
        super().__init__()
        self.fill, self.project = fill, nn.Linear(8, 24)

    def forward(self, x, is_hidden):
        q, k, v = self.project(x).unflatten(-1, (3, 2, 4)).permute(2, 0, 3, 1, 4)
        return (q @ k.mT * 0.5).masked_fill(is_hidden, self.fill).softmax(-1) @ v


@pytest.mark.parametrize(("fill", "is_fused"), [(-INF, True), (LOWEST, False), (-1e4, False)])
def test_filled_scores_of_one_input_s_projections(fill, is_fused):
    model, x = SelfAttention(fill), torch.randn(3, 5, 8)
    is_hidden = torch.ones(5, 5, dtype=torch.bool).triu(1)
    file = exported(model, (x, is_hidden))
    assert ("Attention" in file.ops) == is_fused
    is_hidden[1], is_hidden[:, 4], x[1, 4, 0], x[2, 4, 0] = True, True, NAN, INF
    assert_same(file, model, x, is_hidden)


@pytest.mark.parametrize("axis", ["queries", "keys"])
def test_attention_to_a_selection_that_may_be_empty_stays_in_steps(axis):
    def function(x, chosen):
        query, key = (x[:, :, chosen], x) if axis == "queries" else (x, x[:, :, chosen])
        return (query @ key.mT).softmax(-1) @ key

    x, chosen = torch.randn(2, 2, 3, 8), torch.ones(3, dtype=torch.bool)
    assert_same(exported(function, (x, chosen)), function, x, ~chosen)


@pytest.mark.parametrize("opset", [18, 23])
def test_a_row_of_nan_in_a_mask_is_not_taken_for_a_hidden_one(opset):
    def function(x, mask):
        return nn.functional.scaled_dot_product_attention(x, x, x, mask)

    mask = torch.tensor([[NAN, NAN, NAN], [NAN, -INF, -INF], [-INF, -INF, -INF]])
    exported(function, (torch.randn(2, 2, 3, 8), mask), opset=opset)
