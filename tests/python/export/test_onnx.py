"""What an exported file holds: its interface, names, types and weights."""

import collections
import io

import pytest
import torch
import truegraph
from exported import BATCH, Exported, line_here, metadata, run, session_of, sizes
from operator_check import EVERY_DTYPE, EVERY_OPSET
from torch import nn

import onnx


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(8)
        self.project = nn.Linear(8, 24)

    def forward(self, x):
        batch, length, _ = x.shape
        q, k, v = self.project(self.norm(x)).view(batch, length, 3, 2, 4).permute(2, 0, 3, 1, 4)
        y = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        return x + nn.functional.gelu(y.transpose(1, 2).reshape(batch, length, 8))

    GELU_LINE = line_here(-2)


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(11, 8)
        self.layers = nn.Sequential(Block(), Block())
        self.head = nn.Linear(8, 11, bias=False)
        self.head.weight = self.embed.weight

    def forward(self, tokens):
        return {"logits": self.head(self.layers(self.embed(tokens)))}


def export_decoder(model, **options):
    dynamic = {"tokens": {0: "batch", 1: "length"}}
    return Exported(model, torch.randint(11, (2, 5)), dynamic=dynamic, **options)


@pytest.fixture(scope="module")
def decoder():
    return Decoder().eval()


@pytest.fixture(scope="module")
def decoder_file(decoder):
    return export_decoder(decoder)


@pytest.mark.parametrize("opset", EVERY_OPSET)
def test_each_opset_loads_and_computes_the_model(decoder, opset):
    file = export_decoder(decoder, opset_version=opset)
    assert [(one.domain, one.version) for one in file.model.opset_import] == [("", opset)]
    file.assert_computes(lambda tokens: decoder(tokens).values(), torch.randint(11, (3, 7)))


@pytest.mark.parametrize("opset", [12, 29, 0, "18", 18.0])
def test_another_opset_is_refused_with_the_range(opset):
    with pytest.raises(truegraph.UnsupportedError, match="from 13 to 28"):
        Exported(torch.relu, torch.ones(1), opset_version=opset)


@pytest.mark.parametrize("dtype", EVERY_DTYPE, ids=str)
def test_inputs_weights_and_outputs_keep_their_type(dtype):
    weight = torch.tensor([0, 1, 1]).to(dtype)
    x = torch.tensor([[3, 0, 2], [1, 5, 0]]).to(dtype)
    file = Exported(lambda x: (x * weight + x).flip(0), x, dynamic=BATCH, verify=True)
    code = onnx.TensorProto.DataType.Value(
        {"float32": "FLOAT", "float64": "DOUBLE"}.get(str(dtype)[6:], str(dtype)[6:].upper())
    )
    ends = [*file.model.graph.input, *file.model.graph.output]
    assert [value.type.tensor_type.elem_type for value in ends] == [code, code]
    assert not file.warnings


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64], ids=str)
def test_weights_are_stored_in_the_models_type(dtype):
    model = Decoder().to(dtype).eval()
    file = export_decoder(model, verify=True)
    for name, weight in model.named_parameters():
        assert len(file.weights[name].raw_data) == weight.nbytes


def test_precision_that_the_runtime_lacks_is_reported():
    file = Exported(nn.Fold((2, 2), 1), torch.rand(1, 1, 4, dtype=torch.float64))
    assert "reduced-precision: ONNX Runtime has no Col2Im for float64" in file.warnings[0]


def test_a_clean_model_warns_of_nothing(decoder_file):
    assert decoder_file.warnings == []
    assert metadata(decoder_file.model) == {}


def test_axes_have_the_users_names(decoder_file):
    assert decoder_file.inputs == {"tokens": ["batch", "length"]}
    assert decoder_file.outputs == {"logits": ["batch", "length", 11]}


def test_a_derived_axis_is_named_by_its_expression():
    file = Exported(lambda x: torch.cat([x, x, x[:1]]), torch.ones(2, 3), dynamic=BATCH)
    assert file.outputs == {"output": ["2 * batch + 1", 3]}


def test_nodes_have_their_module_and_line(decoder_file):
    nodes = {node.name: node for node in decoder_file.nodes}
    assert len(nodes) == len(decoder_file.nodes)
    assert {"embed/Gather", "layers.0.norm/LayerNormalization", "head/MatMul"} <= nodes.keys()
    assert metadata(nodes["layers.1/Gelu"]) == {
        "truegraph.scope": "layers/1",
        "truegraph.class": "Sequential/Block",
        "truegraph.source": Block.GELU_LINE,
    }
    assert __file__.rpartition("/")[0].encode() not in decoder_file.bytes


def test_every_value_has_its_type_and_sizes(decoder_file):
    graph = decoder_file.model.graph
    types = {value.name: value for value in [*graph.value_info, *graph.output]}
    for name in (name for node in graph.node for name in node.output):
        assert types[name].type.tensor_type.HasField("shape"), name
        assert all(sizes(types[name])), name
    assert sizes(types["layers.0/Softmax"]) == ["batch", 2, "length", "length"]


def test_weights_have_their_state_dict_names_and_tied_ones_are_stored_once(decoder, decoder_file):
    stored = {name for name in decoder_file.weights if not name.startswith("constant")}
    assert stored == decoder.state_dict().keys() - {"head.weight"}
    assert decoder_file.bytes.count(decoder.embed.weight.detach().numpy().tobytes()) == 1


def test_a_weight_that_is_stored_changed_says_how(decoder, decoder_file):
    stored = decoder_file.weights["layers.0.project.weight"]
    assert metadata(stored) == {"truegraph.stored": "transposed"}
    assert (
        onnx.numpy_helper.to_array(stored) == decoder.layers[0].project.weight.detach().T.numpy()
    ).all()


def test_sizes_and_masks_are_computed_once_and_there_is_no_litter(decoder_file):
    counts = collections.Counter(decoder_file.ops)
    assert (counts["Shape"], counts["Range"]) == (1, 1)
    assert not {"Identity", "Constant", "Cast"} & counts.keys()


def test_constants_are_folded():
    def scale(x):
        return x * (1 / 10000 ** (torch.arange(0, 8, 2).float() / 8)).cos()

    file = Exported(scale, torch.ones(2, 4), dynamic=BATCH)
    assert file.ops == ["Mul"]
    file.assert_computes(scale, torch.randn(3, 4))


@pytest.mark.parametrize("bias", [True, False])
def test_a_batch_norm_is_folded_into_its_convolution(bias):
    model = nn.Sequential(nn.Conv2d(2, 3, 3, bias=bias), nn.BatchNorm2d(3)).eval()
    for tensor in model[1].state_dict().values():
        tensor.copy_(torch.rand(tensor.shape) + 0.5)
    file = Exported(model, torch.ones(1, 2, 5, 5))
    assert file.ops == ["Conv"]
    assert file.weights.keys() == {"0.weight", "0.bias"}
    file.assert_computes(model, torch.randn(1, 2, 5, 5))


def test_a_kernel_that_two_convolutions_share_stays_as_it_is():
    convolution, norm = nn.Conv1d(2, 2, 1), nn.BatchNorm1d(2)
    norm.running_var.fill_(4)
    model = nn.Sequential(convolution, norm, convolution).eval()
    Exported(model, torch.ones(1, 2, 3)).assert_computes(model, torch.randn(1, 2, 3))


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("shape", [(1, 1), (3, 70), (37, 21), (64, 32), (2050, 300)], ids=str)
def test_a_matrix_of_any_shape_is_transposed_exactly(shape, dtype):
    layer = nn.Linear(shape[1], shape[0], bias=False, dtype=dtype)
    file = Exported(layer, torch.ones(1, 1, shape[1], dtype=dtype))
    assert file.weights["weight"].raw_data == layer.weight.detach().T.contiguous().numpy().tobytes()


def test_weights_in_any_layout_are_written_in_row_major_order():
    model = nn.Conv2d(2, 3, 2).to(memory_format=torch.channels_last)
    model.bias = nn.Parameter(torch.randn(6)[::2])
    Exported(model, torch.ones(1, 2, 3, 3)).assert_computes(model, torch.randn(1, 2, 3, 3))


def test_inputs_are_named_by_path_in_the_order_passed_and_unused_ones_stay():
    def model(x, extra, *, rows, unused, flag):
        return x.repeat(rows) + extra["pair"][1]

    one = torch.ones(1)
    file = Exported(
        model,
        (one, {"pair": [one * 2, one * 3]}),
        kwargs={"unused": one * 4, "flag": True, "rows": 2},
        dynamic={"rows": "n"},
    )
    assert list(file.inputs) == ["x", "extra.pair.0", "extra.pair.1", "unused", "rows"]
    assert file.inputs["rows"] == []
    assert file(one, one, one * 5, one, 3)[0].tolist() == [6, 6, 6]


class Accumulator(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(2))

    def forward(self, x):
        self.total += x.sum(0)
        x.clamp_(max=1)
        return {"rows": len(x), "total_so_far": self.total * 1}


def test_outputs_are_tensors_then_numbers_then_what_changed():
    file = Exported(Accumulator(), torch.ones(2, 2), dynamic=BATCH)
    assert list(file.outputs) == ["total_so_far", "rows", "x.new", "total.new"]
    found = [output.tolist() for output in file(torch.full((3, 2), 2.0))]
    assert found == [[6, 6], 3, [[1, 1]] * 3, [6, 6]]


def test_state_as_inputs_lets_a_model_be_stepped():
    file = Exported(Accumulator(), torch.ones(1, 2), state_as_inputs=True)
    assert list(file.inputs) == ["x", "total"]
    total = torch.zeros(2)
    for _ in range(3):
        total = file(torch.tensor([[1.0, 2.0]]), total)[-1]
    assert total.tolist() == [3, 6]


def test_an_input_a_weight_and_a_repeated_value_can_be_outputs():
    weight = torch.arange(3.0)

    def model(x):
        y = x + 1
        return x, weight, y, y

    Exported(model, torch.ones(3)).assert_computes(model, torch.randn(3))


def test_a_call_with_no_output_is_refused():
    with pytest.raises(truegraph.UnsupportedError, match="at least one output"):
        Exported(lambda x: None, torch.ones(1))


def test_a_write_to_inputs_that_overlap_is_refused():
    base = torch.zeros(4)
    with pytest.raises(truegraph.UnsupportedError, match="shares its memory"):
        Exported(lambda a, b: a.add_(1) + b, (base[:3], base[1:]))


def test_the_same_model_and_call_give_the_same_bytes(decoder, decoder_file):
    twin = Decoder().eval()
    twin.load_state_dict(decoder.state_dict())
    assert export_decoder(twin).bytes == decoder_file.bytes
    again = io.BytesIO()
    decoder_file.graph.to_onnx(again)
    assert again.getvalue() == decoder_file.bytes


def test_writing_a_graph_again_gives_the_same_bytes_for_sizes_from_data():
    graph = truegraph.capture(lambda x: x[x > 0].unique() * 2, torch.randn(9), dynamic=BATCH)
    files = [io.BytesIO(), io.BytesIO()]
    for file in files:
        graph.to_onnx(file)
    assert files[0].getvalue() == files[1].getvalue()


class Scaled(nn.Linear):
    def __init__(self):
        super().__init__(3, 3)
        self.register_buffer("log_scale", torch.zeros(3))

    def forward(self, x):
        return super().forward(x) * self.log_scale.exp()


def test_to_onnx_writes_the_present_weights():
    model, x, file = Scaled(), torch.randn(1, 2, 3), io.BytesIO()
    graph = truegraph.capture(model, x)
    graph.to_onnx(io.BytesIO())
    model.weight.data.normal_()
    model.bias = nn.Parameter(torch.randn(3))
    model.log_scale += 1
    graph.to_onnx(file)
    torch.testing.assert_close(run(session_of(file.getvalue()), x), [model(x)])


def test_a_weight_whose_type_has_changed_is_refused():
    model = nn.Linear(3, 3)
    graph = truegraph.capture(model, torch.ones(1, 3))
    model.half()
    with pytest.raises(truegraph.Error, match=r"weight is no longer f32\[3, 3\]"):
        graph.to_onnx(io.BytesIO())


def test_a_model_without_values_is_refused():
    with pytest.raises(truegraph.UnsupportedError, match="meta device"):
        Exported(nn.Linear(3, 3, device="meta"), torch.ones(1, 3, device="meta"))


@torch.library.custom_op("test_onnx::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2


@torch.library.custom_op("test_onnx::head", mutates_args=())
def head(x: torch.Tensor) -> torch.Tensor:
    return x[:1].clone()


def test_one_error_lists_every_operator_without_a_lowering(tmp_path):
    def model(x):
        x = twice(twice(x))
        return twice(head(x).relu())

    first, second = line_here(-3), line_here(-2)
    with pytest.raises(truegraph.UnsupportedError) as refusal:
        truegraph.export_onnx(model, torch.ones(2), tmp_path / "model.onnx", dynamic=BATCH)
    title, about_twice, about_head = str(refusal.value).split("\n  test_onnx.")
    assert "2 operators have no lowering" in title
    assert about_twice.startswith("twice.default (3 calls)")
    assert first in about_twice and second in about_twice
    assert about_head.startswith("head.default (1 call)") and second in about_head
    assert not list(tmp_path.iterdir())


def test_a_size_that_clamps_has_a_name_that_tract_does_not_read():
    file = Exported(lambda x: (x[:3], x[1:]), torch.ones(5), dynamic={"x": {0: "n"}})
    assert file.outputs == {"output.0": ["unk__min(n, 3)"], "output.1": ["n - 1"]}
