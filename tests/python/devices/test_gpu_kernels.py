"""The kernels of GPUs, captured on `meta` tensors and compared with PyTorch's layers on the CPU."""

import pytest
import torch
import torch.nn.functional as F
import truegraph
from exported import Exported, run, session_of
from torch import nn

aten = torch.ops.aten


def through_meta(function, tensors, **options):
    """The file, as a function."""
    exported = Exported(function, [tensor.detach().to("meta") for tensor in tensors], **options)
    session = session_of(exported.bytes)
    return exported, lambda *inputs: run(session, *(tensor.detach() for tensor in inputs))


def heads(queries, keys, key_heads=4):
    return torch.randn(2, 4, queries, 8), *torch.randn(2, 2, key_heads, keys, 8)


LENGTHS = {"q": {2: "queries"}, "k": {2: "keys"}, "v": {2: "keys"}}


@pytest.mark.parametrize("is_causal", [False, True])
def test_flash_attention(is_causal):
    def attend(q, k, v):
        return aten._scaled_dot_product_flash_attention(q, k, v, 0.0, is_causal, scale=0.3)[0]

    exported, file = through_meta(attend, heads(3, 5, 2), dynamic=LENGTHS)
    assert list(exported.outputs.values()) == [[2, 4, "queries", 8]]
    assert "%0: f32[2, 4, queries, 8]" in str(exported.graph)
    for queries, keys in ((3, 5), (6, 6), (1, 4)):
        q, k, v = heads(queries, keys, 2)
        is_seen = torch.arange(keys) <= torch.arange(keys - queries, keys)[:, None]
        mask = is_seen if is_causal else None
        wanted = F.scaled_dot_product_attention(q, k, v, mask, scale=0.3, enable_gqa=True)
        torch.testing.assert_close(file(q, k, v), [wanted])


@pytest.mark.parametrize("kernel", ["efficient", "cudnn"])
@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize("is_causal", [False, True])
def test_attention_with_a_bias(kernel, has_bias, is_causal):
    def attend(q, k, v, bias):
        operator = getattr(aten, f"_scaled_dot_product_{kernel}_attention")
        return operator(q, k, v, bias if has_bias else None, True, 0.0, is_causal)[0]

    dynamic = LENGTHS | {"bias": {2: "queries", 3: "keys"}}
    exported, file = through_meta(attend, [*heads(3, 5), torch.randn(2, 4, 3, 5)], dynamic=dynamic)
    assert list(exported.outputs.values()) == [[2, 4, "queries", 8]]
    (q, k, v), bias = heads(4, 7), torch.randn(2, 4, 4, 7)
    scores = q @ k.mT / 8**0.5 + bias * has_bias
    if is_causal:
        scores += torch.full((4, 7), -torch.inf).triu(1)
    torch.testing.assert_close(file(q, k, v, bias), [scores.softmax(-1) @ v])


def test_fixed_sizes_stay_fixed_through_the_backward_kernel():
    def attend(q, k, v):
        return aten._scaled_dot_product_efficient_attention(q, k, v, None, True)[0]

    operands = [tensor.to("meta").requires_grad_() for tensor in heads(3, 5)]
    text = str(truegraph.capture(attend, operands, backward=True))
    assert "_scaled_dot_product_efficient_attention_backward(" in text
    assert "symbol" not in text


def test_a_result_that_is_for_the_backward_kernel_is_refused():
    with pytest.raises(truegraph.UnsupportedError, match="_scaled_dot_product_flash_attention"):
        through_meta(lambda *qkv: aten._scaled_dot_product_flash_attention(*qkv)[1], heads(3, 5))


@pytest.mark.parametrize(
    ("mode", "layers"),
    [
        (0, nn.RNN(3, 4, nonlinearity="relu")),
        (1, nn.RNN(3, 4, 2, bias=False)),
        (2, nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True)),
        (2, nn.LSTM(3, 4, proj_size=2, bias=False)),
        (3, nn.GRU(3, 4, bidirectional=True)),
    ],
)
@pytest.mark.parametrize("is_packed", [False, True])
def test_cudnn_rnn(mode, layers, is_packed):
    count = len(layers.all_weights)
    state = [torch.randn(count, 2, layers.proj_size or 4), torch.randn(count, 2, 4)]
    weights = list(layers.parameters())

    def recur(x, h, c, *weights):
        return aten._cudnn_rnn(
            *(x, weights, len(weights) // count, None, h, c if mode == 2 else None, mode),
            *(4, layers.proj_size, layers.num_layers, layers.batch_first and not is_packed),
            *(0.0, False, layers.bidirectional, [2, 2, 1] if is_packed else [], None),
        )[: 3 if mode == 2 else 2]

    def sequence(length):
        return torch.randn(length, 2, 3).movedim(0, int(layers.batch_first)).contiguous()

    if is_packed:
        x = nn.utils.rnn.pack_sequence([torch.randn(3, 3), torch.randn(2, 3)])
        _, file = through_meta(recur, [x.data, *state, *weights])
    else:
        x, dynamic = sequence(7), {"x": {int(layers.batch_first): "length"}}
        exported, file = through_meta(recur, [sequence(5), *state, *weights], dynamic=dynamic)
        assert "length" in next(iter(exported.outputs.values()))
    y, last = layers(x, tuple(state) if mode == 2 else state[0])
    wanted = [y.data, *(last if mode == 2 else [last])]
    torch.testing.assert_close(file(x.data, *state, *weights), wanted)


def test_the_fused_lstm_cell():
    cell, x, h, c = nn.LSTMCell(3, 4), torch.randn(2, 3), *torch.randn(2, 2, 4)
    inputs = [x @ cell.weight_ih.T, h @ cell.weight_hh.T, c, cell.bias_ih, cell.bias_hh]
    _, file = through_meta(lambda *inputs: aten._thnn_fused_lstm_cell(*inputs)[:2], inputs)
    torch.testing.assert_close(file(*inputs), list(cell(x, (h, c))))


@pytest.mark.filterwarnings("ignore:.*as in training")
@pytest.mark.parametrize("training", [False, True])
def test_cudnn_batch_norm_updates_the_statistics_in_training(training):
    def normalize(x, weight, bias, mean, variance):
        mean, variance = mean.clone(), variance.clone()
        y = aten.cudnn_batch_norm(x, weight, bias, mean, variance, training, 0.2, 1e-3)[0]
        return y, mean, variance

    rest = [torch.rand(3) + 0.5 for _ in range(4)]
    _, file = through_meta(normalize, [torch.randn(2, 3, 4), *rest], dynamic={"x": {0: "batch"}})
    x = torch.randn(5, 3, 4)
    found = file(x, *rest)
    weight, bias, mean, variance = rest
    wanted = F.batch_norm(x, mean, variance, weight, bias, training, 0.2, 1e-3)
    torch.testing.assert_close(found, [wanted, mean, variance])


@pytest.mark.parametrize("bias", [False, True])
def test_the_cpus_lstm_under_autograd(bias):
    layers = nn.LSTM(3, 4, 2, bias, batch_first=True, bidirectional=True)

    def with_slope(x):
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            return layers(x)[0].detach(), torch.autograd.grad(x.square().sum(), x)[0]

    exported, x = Exported(with_slope, torch.randn(2, 5, 3)), torch.randn(2, 5, 3)
    assert exported.ops.count("LSTM") == 4
    torch.testing.assert_close(run(session_of(exported.bytes), x), list(with_slope(x)))
