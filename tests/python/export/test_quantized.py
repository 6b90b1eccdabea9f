"""Models that torch.ao and torchao have quantized, in ONNX Runtime and in pictures."""

import copy

import onnxruntime
import pytest
import torch
import torch.nn.functional as F
import truegraph
from exported import Exported, run
from quantized_models import (
    Stubbed,
    converted,
    engine,
    frozen,
    matrices,
    optimized_operators,
    resnet18,
    trained,
    unit,
)
from torch import nn
from torch.ao import quantization
from torch.ao.nn.quantized import FloatFunctional
from torch.ao.quantization import quantize_fx
from truegraph.tensorboard import SummaryWriter

pytestmark = pytest.mark.filterwarnings("ignore")
ENGINES = [one for one in ("x86", "qnnpack") if one in torch.backends.quantized.supported_engines]
FLOAT_LAYERS = {"Conv", "FusedConv", "BatchNormalization", "Gemm", "FusedGemm", "MatMul"}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def images(batch=16, channels=4, size=8):
    return torch.randn(batch, channels, size, size)


def export(model, x, **options):
    name = "input" if isinstance(model, nn.Sequential) else "x"
    return Exported(model, (x,), dynamic={name: {0: "batch"}}, **options)


def findings(exported):
    return [text for text in exported.warnings if "deprecated" not in text]


def assert_within(exported, model, x, distance):
    with torch.no_grad():
        wanted, replayed = model(x), exported.graph.run(x)
    for found in (exported(x)[0], replayed):
        torch.testing.assert_close(found, wanted, rtol=0, atol=float(distance) * 1.001 + 1e-6)


@pytest.mark.parametrize("name", ENGINES)
def test_a_trained_resnet_runs_as_integer_convolutions(name):
    x = images(8, 3, 32)
    with engine(name):
        model = frozen(trained(resnet18(16, 10), x, steps=1))
        float_bytes = sum(weight.nbytes for weight in model.parameters())
        for form in (model, quantization.convert(model)):
            exported = export(form, x[:2])
            operators = optimized_operators(exported)
            assert (operators["QLinearConv"], operators["QLinearAdd"]) == (20, 8)
            assert operators.keys().isdisjoint(FLOAT_LAYERS - {"MatMul"})
            assert len(exported.bytes) < 0.3 * float_bytes
            assert findings(exported) == []
            assert_within(exported, form, x[2:], 3 * model.body[-1].activation_post_process.scale)


# Quantization-aware training.


@pytest.mark.parametrize("version", [0, 1], ids=["separate observers", "fused observers"])
def test_a_trained_layer_is_within_one_step(version):
    layers = unit(4, 4, 3, groups=4), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(64, 3)
    layers[0][0][0].weight.data[0].abs_()  # which gives this channel a zero point of its own
    layers[0][0][1].weight.data[1] *= -1
    model = frozen(trained(Stubbed(*layers), images(), version=version))
    exported = export(model, images(2), verify=True)
    assert optimized_operators(exported).keys().isdisjoint(FLOAT_LAYERS)
    assert_within(exported, model, images(), model.body[-1].activation_post_process.scale)


def test_an_observer_that_is_on_goes_on_observing():
    model = trained(Stubbed(unit(4, 4, 3)), images())
    twin, x = copy.deepcopy(model), images(3) * 4
    exported = export(model, images(2))
    assert "disable_observer" in findings(exported)[0]
    torch.testing.assert_close(model.state_dict(), twin.state_dict())
    about_a_step = dict(rtol=0, atol=0.1)
    torch.testing.assert_close(exported(x)[0], wanted := twin(x), **about_a_step)
    torch.testing.assert_close(exported.graph.run(x), wanted, **about_a_step)
    torch.testing.assert_close(model.state_dict(), twin.state_dict())


def test_a_model_that_has_observed_nothing_is_left_so():
    model = trained(Stubbed(unit(4, 4, 3)), images(), steps=0)
    before = copy.deepcopy(model.state_dict())
    assert any(
        node.op.endswith("amin.default") for node in truegraph.capture(model, images()).nodes
    )
    torch.testing.assert_close(model.state_dict(), before)


def test_a_graph_notices_that_its_observers_were_switched_on():
    model = frozen(trained(Stubbed(unit(4, 4, 3)), images()))
    graph = truegraph.capture(model, images())
    model.apply(quantization.enable_observer)
    with pytest.raises(truegraph.GuardError):
        graph.run(images())


@pytest.mark.parametrize("is_symmetric", [False, True])
@pytest.mark.parametrize("bounds", [(0, 255), (0, 127), (-128, 127), (-127, 127), (-8, 7)])
def test_a_file_chooses_scales_as_pytorch_does(bounds, is_symmetric):
    x = torch.tensor([[-1, 2], [-3.1, 1], [1, 2], [-2, -1], [0, 0], [-1e-5, 4e-5], [0, 1]])

    def program(x):
        on, scale = torch.ones(1, dtype=torch.long), torch.ones(7)
        ends, zero_point = (scale * torch.inf, scale * -torch.inf), scale.int()
        torch.fused_moving_avg_obs_fake_quant(
            x, on, on, *ends, scale, zero_point, 0.1, *bounds, 0, True, is_symmetric
        )
        return scale, zero_point

    torch.testing.assert_close(Exported(program, x)(x), list(program(x)), rtol=1e-5, atol=0)


def rounded(x, scale, is_signed):
    grid = (0, -128, 127) if is_signed else (128, 0, 255)
    return torch.fake_quantize_per_tensor_affine(x, scale, *grid)


@pytest.mark.parametrize("is_signed", [False, True])
def test_products_of_full_bytes_are_exact_or_warned_of(is_signed):
    weight, x = torch.full((2, 4, 3, 3), 1.2), torch.full((2, 4, 5, 5), 1.2)

    def program(x):
        y = F.conv2d(rounded(x, 0.01, is_signed), rounded(weight, 0.01, True))
        return rounded(y, 0.5, is_signed)

    exported, options = export(program, x), onnxruntime.SessionOptions()
    assert "QLinearConv" in optimized_operators(exported)
    assert matrices(exported) == {"INT8" if is_signed else "UINT8"}
    assert any("x64quantprecision" in text for text in exported.warnings) == is_signed
    options.add_session_config_entry("session.x64quantprecision", str(int(is_signed)))
    session = onnxruntime.InferenceSession(exported.bytes, options)
    torch.testing.assert_close(run(session, x), [program(x)])


def test_a_bias_too_large_for_int32_stays_a_float():
    weight, bias = torch.randn(2, 4, 1, 1) * 1e-7, torch.tensor([30.0, -20.0])

    def program(x):
        y = F.conv2d(rounded(x, 0.03, False), rounded(weight, 1e-8, True), bias)
        return rounded(y, 0.5, False)

    assert_within(export(program, images(2)), program, images(), 0)


# Converted models.


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.a, self.b = function, FloatFunctional(), FloatFunctional()

    def forward(self, x):
        return self.function(self, x)


def written_through_a_view(_, x):
    x[:, :2].relu_()
    return x


LAYERS = {
    "reflected": lambda: nn.Conv2d(4, 6, 3, padding=1, padding_mode="reflect", groups=2),
    "one axis": lambda: nn.Sequential(nn.Flatten(2), nn.Conv1d(4, 3, 3, 2, 1)),
    "three axes": lambda: nn.Sequential(nn.Unflatten(3, (2, 4)), nn.Conv3d(4, 3, 2)),
    "transposed": lambda: nn.ConvTranspose2d(4, 6, 3, 2, 1, 1),
    "linear": lambda: nn.Linear(8, 3),
    "pools": lambda: nn.Sequential(nn.MaxPool2d(2), nn.Dropout(), nn.AdaptiveAvgPool2d(1)),
    "clamps": lambda: nn.Sequential(nn.ReLU6(True), nn.Hardtanh(0.3, 1.1), nn.ReLU(True)),
    "hardswish": nn.Hardswish,
    "sigmoid": nn.Sigmoid,
    "elu": lambda: nn.ELU(0.5),
    "leaky": lambda: nn.LeakyReLU(0.2),
    "batch norm": lambda: nn.BatchNorm2d(4),
    "layer norm": lambda: nn.LayerNorm(8),
    "group norm": lambda: nn.GroupNorm(2, 4),
    "instance norm": lambda: nn.InstanceNorm2d(4, affine=True),
    "upsample": lambda: nn.Upsample(scale_factor=2, mode="bilinear"),
    "cat": lambda: Calling(lambda s, x: s.a.cat([x, s.b.mul(x, x)], 1)),
    "numbers": lambda: Calling(lambda s, x: s.a.add_scalar(s.b.mul_scalar(x, -2.0), 1.3)),
    "matmul": lambda: Calling(lambda s, x: s.a.matmul(x, x)),
    "views": lambda: Calling(lambda _, x: x.view(x.size(0), 2, -1).transpose(1, 2)[:, 1:, 0]),
    "moves": lambda: Calling(lambda _, x: torch.cat(x.chunk(2, 1)[::-1], 1).to("cpu")[:, [0, 2]]),
    "write": lambda: Calling(written_through_a_view),
}


@pytest.mark.parametrize("make", LAYERS.values(), ids=LAYERS.keys())
def test_a_converted_layer_is_within_one_step(make):
    model = converted(Stubbed(make()), images(), quantization.default_qconfig)
    exported = export(model, images(2))
    assert findings(exported) == [] and matrices(exported) <= {"INT8", "UINT8"}
    assert_within(exported, model, images(5), model.body(model.quant(images())).q_scale())


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.fc = nn.Conv2d(4, 4, 1), nn.BatchNorm2d(4), nn.Linear(256, 3)

    def forward(self, x):
        return self.fc(F.relu(self.norm(self.conv(x)) + x).flatten(1))


@pytest.mark.parametrize(
    "convert",
    [
        quantize_fx.convert_fx,
        quantize_fx.convert_to_reference_fx,
        quantize_fx._convert_to_reference_decomposed_fx,
        lambda model: torch.jit.script(quantize_fx.convert_fx(model)),
    ],
    ids=["kernels", "reference", "decomposed", "scripted"],
)
def test_graph_mode(convert):
    settings = quantization.get_default_qconfig_mapping(torch.backends.quantized.engine)
    model = quantize_fx.prepare_fx(Residual().eval(), settings, (images(),))
    span = model(images()).abs().max().item()
    model = convert(model)
    exported = export(model, images(2))
    assert {"QLinearConv", "QLinearAdd", "QGemm"} <= optimized_operators(exported).keys()
    assert_within(exported, model, images(5), span / 40)


def test_converted_weights_have_their_layers_names():
    model = converted(Stubbed(nn.Conv2d(4, 2, 3), nn.Linear(6, 3)), images())
    assert {"body.0.weight", "body.1.weight"} <= export(model, images(2)).weights.keys()


def test_a_kernel_far_from_exact_arithmetic_is_reported():
    def program(x):  # the kernel and the graph each draw their own numbers
        integers = torch.quantize_per_tensor(x, 0.1, 0, torch.quint8)
        return torch.ops.quantized.dropout(integers, 0.1, 0, 0.5, True).dequantize()

    graph = truegraph.capture(program, torch.full((64,), 5.0), check=False)
    assert "quantization" in [finding.kind for finding in graph.findings]


def test_a_call_with_quantized_ends_is_drawn_but_not_exported():
    model = converted(Stubbed(nn.Conv2d(4, 2, 3)), images())
    x = model.quant(images())
    assert "conv2d" in str(truegraph.capture(model.body, x))
    with pytest.raises(truegraph.UnsupportedError, match="DeQuantStub"):
        Exported(model.body, x)


# Dynamic quantization.


class First(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x):
        return self.layer(x)[0]


def mlp(width=16):
    return nn.Sequential(nn.Linear(width, 64), nn.ReLU(), nn.Linear(64, 16)).eval()


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.parametrize("shape", [(16,), (5, 16)])
def test_dynamic_linear_layers_multiply_integers(name, shape):
    with engine(name):
        model = quantization.quantize_dynamic(mlp())
        exported = export(model, torch.randn(2, *shape), verify=True)
        assert optimized_operators(exported)["MatMulIntegerToFloat"] == 2
        for x in (torch.randn(3, *shape), torch.zeros(1, *shape)):
            assert_within(exported, model, x, 1e-5)


@pytest.mark.parametrize(
    "make",
    [lambda: First(nn.LSTMCell(16, 8)), lambda: nn.Sequential(nn.GRUCell(16, 8), nn.RNNCell(8, 4))],
)
def test_dynamic_cells(make):
    model = quantization.quantize_dynamic(make())
    assert_within(export(model, torch.randn(2, 16)), model, torch.randn(3, 16), 1e-5)


@pytest.mark.parametrize("layer", [nn.LSTM, nn.GRU])
@pytest.mark.parametrize("dtype", [torch.qint8, torch.float16], ids=str)
def test_dynamic_recurrent_layers_say_if_they_round_otherwise(layer, dtype):
    model = First(layer(16, 8, 2, batch_first=True, bidirectional=True))
    model = quantization.quantize_dynamic(model, dtype=dtype)
    exported, is_rounded = export(model, torch.randn(2, 5, 16)), dtype is torch.qint8
    assert len(findings(exported)) == is_rounded and "FLOAT" not in matrices(exported)
    assert_within(exported, model, torch.randn(3, 5, 16), 0.03 if is_rounded else 1e-5)


@pytest.mark.parametrize("is_bag", [False, True])
def test_embeddings(is_bag):
    layer = nn.EmbeddingBag(20, 8, mode="sum") if is_bag else nn.Embedding(20, 8)
    settings = {type(layer): quantization.float_qparams_weight_only_qconfig}
    model = quantization.quantize_dynamic(nn.Sequential(layer), settings)
    exported = export(model, torch.randint(20, (2, 5)))
    assert matrices(exported) == {"UINT8"}
    assert_within(exported, model, torch.randint(20, (3, 5)), 1e-5)


# torchao.


def by_torchao(kind):
    ao = pytest.importorskip("torchao.quantization")
    from torchao.prototype.quantization.int4 import PrototypeInt4WeightOnlyConfig

    groups = ao.PerGroup(32)
    settings = {
        "int8": ao.Int8WeightOnlyConfig,
        "int4": lambda: ao.IntxWeightOnlyConfig(torch.int4, groups, ao.MappingType.ASYMMETRIC),
        "packed": lambda: PrototypeInt4WeightOnlyConfig(group_size=32),
        "inputs too": ao.Int8DynamicActivationInt8WeightConfig,
        "float8": ao.Float8WeightOnlyConfig,
    }
    ao.quantize_(model := mlp(64), settings[kind]())
    return model


@pytest.mark.parametrize(
    ("kind", "stored", "kernel"),
    [
        ("int8", "INT8", "MatMulNBits"),
        ("int4", "INT4", "MatMulNBits"),
        ("packed", "INT4", "MatMulNBits"),
        ("inputs too", "INT8", "MatMulInteger"),
        ("float8", "FLOAT8E4M3FN", "MatMul"),
    ],
)
def test_torchao(kind, stored, kernel):
    model = by_torchao(kind)
    exported = export(model, torch.randn(2, 5, 64), verify=True)
    assert stored in matrices(exported) and optimized_operators(exported)[kernel] == 2
    assert findings(exported) == []
    options, x = onnxruntime.SessionOptions(), torch.randn(1, 5, 64)
    options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
    for file in (exported, export(model, x, opset_version=19)):
        session = onnxruntime.InferenceSession(file.bytes, options)
        torch.testing.assert_close(run(session, x), [model(x)], rtol=0, atol=1e-5)


def test_verify_still_stops_a_wrong_quantized_file():
    model = frozen(trained(Stubbed(unit(4, 4, 3)), images()))
    with pytest.raises(truegraph.Error, match="verification failed"):
        export(model, images(2), verify=True, decompositions={"aten::relu": lambda x: x.abs()})


DRAWN = {
    "trained": lambda: trained(Stubbed(nn.Linear(64, 16)), torch.randn(4, 64)),
    "converted": lambda: converted(Stubbed(nn.Linear(64, 16)), torch.randn(4, 64)),
    "dynamic": lambda: quantization.quantize_dynamic(mlp(64)),
    "torchao": lambda: by_torchao("int4"),
}


@pytest.mark.parametrize("make", DRAWN.values(), ids=DRAWN.keys())
def test_each_kind_draws(make, tmp_path):
    model, x = make(), torch.randn(2, 64)
    with SummaryWriter(tmp_path / "run") as writer:
        writer.add_graph(model, x)
    assert any("linear" in node.op for node in truegraph.load(tmp_path / "run").nodes)
    graph = truegraph.capture(model, x)
    graph.draw(tmp_path / "model.dot")
    assert "Linear" in (tmp_path / "model.dot").read_text() and "Linear" in str(graph.summary())
