"""Caches in the standard operators, and in ONNX Runtime's own, which may share their buffers."""

import math

import onnxruntime
import pytest
import torch
import transformers
from exported import Exported, metadata, session_of
from torch import nn
from truegraph._export.file import ort_operators

attend = nn.functional.scaled_dot_product_attention
DYNAMIC = {
    "x": {0: "batch", 1: "new"},
    "is_token": {0: "batch", 1: "total"},
    "keys": {0: "batch", 2: "past"},
    "values": {0: "batch", 2: "past"},
}


def positions(new, past):
    return torch.arange(past, past + new)[:, None], torch.arange(past + new)


def causal(new, past, ahead=0):
    query, key = positions(new, past)
    return key <= query + ahead


def window(new, past):
    query, key = positions(new, past)
    return (query >= key) & (key > query - 3)


def ones(new, past):
    return torch.ones(new, past + new, dtype=torch.bool)


CAUSAL = {
    "comparison": causal,
    "strict": lambda new, past: torch.lt(*positions(new, past)[::-1]),
    "negated": lambda new, past: ~torch.lt(*positions(new, past)),
    "window": window,
    "tril": lambda new, past: ones(new, past).tril(past),
    "triu": lambda new, past: ~ones(new, past).triu(past + 1),
}
NOT_CAUSAL = {
    "one ahead": lambda new, past: causal(new, past, 1),
    "or": lambda new, past: causal(new, past) | (positions(new, past)[1] % 2 == 0),
    "reversed": lambda new, past: ~causal(new, past, -1),
    "tril": lambda new, past: ones(new, past).tril(past + 1),
    "all": ones,
}


def step(mask_of, attention=attend, more=lambda keys: ()):
    def call(x, is_token, keys, values):
        q, k, v = x.unflatten(-1, (8, 8)).transpose(1, 2).split([4, 2, 2], 1)
        new, past = x.size(1), keys.size(2)
        assert is_token.size(1) == past + new
        mask = mask_of(new, past) & is_token[:, None, None]
        k, v = torch.cat([keys, k], 2), torch.cat([values, v], -2)
        y = attention(q, k.repeat_interleave(2, 1), v.repeat_interleave(2, 1), mask)
        return y, k, v, *more(keys)

    return call


def written_out(q, k, v, mask, fill=-math.inf):
    return (q @ k.mT + torch.where(mask, 0.0, fill)).softmax(-1) @ v


def inputs(batch, new, past, width=8):
    is_token = torch.rand(batch, past + new) > 0.3
    is_token[0, : past + 1] = False
    keys, values = (torch.randn(batch, 2, past, width) for _ in range(2))
    return torch.randn(batch, new, 64), is_token, keys, values


def checked(call, *, is_ort, opset=20):
    with ort_operators(is_ort):
        file = Exported(call, inputs(2, 3, 4), dynamic=DYNAMIC, opset_version=opset)
    for sizes in (3, 4, 5), (1, 1, 6), (2, 1, 3), (2, 5, 0):
        given = inputs(*sizes)
        torch.testing.assert_close(
            file(*given), list(call(*given)), rtol=1e-4, atol=1e-5, equal_nan=True
        )
    return file


def is_shared(file):
    return "truegraph.shared_cache" in metadata(file.model)


@pytest.mark.parametrize("attention", [attend, written_out])
def test_the_standard_operator_takes_the_past(attention):
    file = checked(step(NOT_CAUSAL["or"], attention), is_ort=False, opset=23)
    (node,) = [node for node in file.nodes if node.op_type == "Attention"]
    assert node.input[4:] == ["keys", "values"] and len(node.output) == 3
    assert not is_shared(file) and {node.domain for node in file.nodes} == {""}


@pytest.mark.parametrize("name", CAUSAL)
def test_a_causal_mask_is_proved(name):
    file = checked(step(CAUSAL[name]), is_ort=True)
    (node,) = [node for node in file.nodes if node.op_type == "GroupQueryAttention"]
    (size,) = [one.i for one in node.attribute if one.name == "local_window_size"]
    assert is_shared(file) and size == (3 if name == "window" else -1)


@pytest.mark.parametrize("name", NOT_CAUSAL)
def test_a_mask_that_may_show_later_keys_keeps_its_steps(name):
    file = checked(step(NOT_CAUSAL[name]), is_ort=True)
    assert "GroupQueryAttention" not in file.ops and not is_shared(file)


@pytest.mark.parametrize("fill", [-math.inf, torch.finfo().min])
def test_a_row_of_a_finite_fill_sees_later_keys(fill):
    file = checked(step(causal, lambda *inputs: written_out(*inputs, fill)), is_ort=True)
    assert ("GroupQueryAttention" in file.ops) == math.isinf(fill)


def test_a_cache_that_another_node_reads_is_not_shared():
    file = checked(step(causal, more=lambda keys: [keys * 2]), is_ort=True)
    assert "GroupQueryAttention" in file.ops and not is_shared(file)


def test_a_shared_buffer_is_written_in_place_and_must_hold_the_past():
    call = step(window)
    file = checked(call, is_ort=True)
    x, is_token, keys, values = inputs(2, 3, 5)
    buffers = [nn.functional.pad(one, (0, 0, 0, 9), value=math.nan) for one in (keys, values)]
    session = session_of(file.bytes)
    binding, names = session.io_binding(), list(file.outputs)
    given = [onnxruntime.OrtValue.ortvalue_from_numpy(t.numpy()) for t in (x, is_token, *buffers)]
    for name, value in zip(file.inputs, given, strict=True):
        binding.bind_ortvalue_input(name, value)
    binding.bind_output(names[0])
    for name, value in zip(names[1:], given[2:], strict=True):
        binding.bind_ortvalue_output(name, value)
    session.run_with_iobinding(binding)
    found = [torch.from_numpy(binding.get_outputs()[0].numpy()), *(b[:, :, :8] for b in buffers)]
    torch.testing.assert_close(found, list(call(x, is_token, keys, values)))

    for wrong, message in [
        ((is_token, keys[:, :, :4], values[:, :, :4]), "hold only 4 rows"),
        ((is_token, keys, values[:, :, :4]), "GroupQueryAttention"),
        ((is_token, keys[:1], values[:1]), "GroupQueryAttention"),
        ((is_token[:, :2], keys, values), "truegraph_guard"),
        ((is_token[:1], keys, values), "truegraph_guard"),
    ]:
        with pytest.raises(Exception, match=message):
            file(x, *wrong)


@pytest.mark.parametrize(
    ("places", "is_run"),
    [
        (lambda at, n: slice(at, at + n), True),
        (lambda at, n: torch.arange(n) + at, True),
        (lambda at, n: slice(at, at + 2 * n, 2), False),
        (lambda at, n: torch.arange(n).flip(0) + at, False),
    ],
)
def test_a_run_of_positions_in_a_fixed_cache(places, is_run):
    def write(cache, new, at):
        where = places(at, new.size(2))
        if torch.is_tensor(where):
            return cache.index_copy_(2, where, new) + 1
        cache[:, :, where] = new
        return cache + 1

    dynamic = {"new": {2: "n"}, "at": "at"}
    example = torch.randn(2, 3, 12, 4), torch.randn(2, 3, 2, 4), 3
    file = Exported(write, example, dynamic=dynamic, opset_version=24)
    assert ("TensorScatter" in file.ops) == is_run
    cache, new = torch.randn(2, 3, 12, 4), torch.randn(2, 3, 3, 4)
    torch.testing.assert_close(file(cache, new, 5)[0], write(cache.clone(), new, 5))


class Decoder(nn.Module):
    def __init__(self, kind, width=8, **options):
        super().__init__()
        torch.manual_seed(0)
        sizes = {
            "hidden_size": 4 * width,
            "intermediate_size": 8,
            "vocab_size": 20,
            "head_dim": width,
        }
        counts = {"num_hidden_layers": 1, "num_attention_heads": 4, "num_key_value_heads": 2}
        config = transformers.AutoConfig.for_model(
            kind, **sizes, **counts, **options, initializer_range=0.3, pad_token_id=0
        )
        self.model = transformers.AutoModel.from_config(config).eval()

    def forward(self, x, is_token, position, keys, values):
        assert is_token.size(1) == keys.size(2) + x.size(1)
        cache = transformers.DynamicCache()
        cache.update(keys, values, 0)
        y = self.model(x, is_token, position, cache).last_hidden_state
        return y, cache.layers[0].keys, cache.layers[0].values


def text(width, batch, new, past):
    _, is_token, keys, values = inputs(batch, new, past, width)
    return torch.randint(20, (batch, new)), is_token, torch.randint(9, (batch, new)), keys, values


def decoder_file(model, **options):
    dynamic = DYNAMIC | {"position": DYNAMIC["x"]}
    width = model.model.config.head_dim
    file = Exported(model, text(width, 2, 3, 4), dynamic=dynamic, **options)
    for sizes in (3, 4, 5), (1, 1, 6), (2, 5, 0):
        file.assert_computes(model, *text(width, *sizes))
    return file


@pytest.mark.parametrize(
    ("kind", "options"),
    [("llama", {}), ("gemma3_text", {"sliding_window": 3, "width": 16}), ("helium", {"width": 16})],
)
def test_a_decoder_has_one_node_for_each_layer_of_it(kind, options):
    model = Decoder(kind, **options)
    ops = decoder_file(model, opset_version=23).ops
    assert (ops.count("Attention"), ops.count("RotaryEmbedding")) == (1, 2) and "Sqrt" not in ops
    with ort_operators():
        file = decoder_file(model)
    assert file.ops.count("GroupQueryAttention") == 1
    # That node rotates heads of 16 itself.
    assert file.ops.count("RotaryEmbedding") == (0 if "width" in options else 2)
    assert file.ops.count("SkipSimplifiedLayerNormalization") == 2 and is_shared(file)


@pytest.mark.parametrize("has_bias", [False, True])
def test_three_projections_are_stored_as_one(has_bias):
    model = Decoder("llama", 16, attention_bias=has_bias)
    for weight in model.parameters():
        nn.init.normal_(weight, std=0.3)
    with ort_operators():
        file = decoder_file(model)
    (packed,) = [
        weight
        for name, weight in file.weights.items()
        if "_proj.weight" in name and 128 in weight.dims
    ]
    assert packed.dims == [64, 128] and "k_proj.weight" in metadata(packed)["truegraph.stored"]
    assert not any(name.endswith("k_proj.weight") for name in file.weights)


def test_onnxscript_fuses_the_steps_of_the_default_opset():
    ir = pytest.importorskip("onnx_ir")
    fusions = pytest.importorskip("onnxscript.rewriter.ort_fusions")
    model = Decoder("llama")
    file = decoder_file(model)
    optimized, counts = fusions.optimize_for_ort(ir.from_proto(file.model))
    assert (counts["sdpa"], counts["rotary_embedding"], counts["cos_sin_cache"]) == (1, 2, 2)
    file.bytes = ir.to_proto(optimized).SerializeToString()
    file.assert_computes(model, *text(8, 2, 3, 4))
