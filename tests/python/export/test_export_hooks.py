"""What models write for PyTorch's exporters: `symbolic`, `is_in_onnx_export`, `torch.onnx.ops`."""

import io
import queue
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
import torch.onnx
import truegraph
from exported import BATCH, Exported, line_here
from torch import nn
from torch.nn import functional as F

import onnx


def function(forward, symbolic):
    methods = {"forward": staticmethod(forward), "symbolic": staticmethod(symbolic)}
    return type("Custom", (torch.autograd.Function,), methods)


def attributes(node):
    return {one.name: onnx.helper.get_attribute_value(one) for one in node.attribute}


RunningTotal = function(
    lambda ctx, x, axis: torch.from_numpy(np.cumsum(x.numpy(), axis)),
    lambda g, x, axis: g.op("CumSum", x, g.op("Constant", value_t=torch.tensor(axis))),
)
running_total = RunningTotal.apply  # bound before any export

Plugin = function(
    lambda ctx, x: (torch.zeros(len(x), 3), torch.zeros(1, dtype=torch.int32)),
    lambda g, x: g.op(
        "vendor::Pick", x, most_i=3, gain_f=0.5, mode_s="top", steps_i=[1, 2], outputs=2
    ),
)


@pytest.mark.parametrize("opset", [13, 20])
def test_a_forward_outside_pytorch_is_written_as_its_nodes(opset):
    def model(x):
        return running_total(x * 2, 1).relu() + x

    file = Exported(model, torch.randn(2, 4), dynamic=BATCH, opset_version=opset, verify=True)
    assert file.warnings == []
    x = torch.randn(5, 4)
    file.assert_computes(model, x)
    torch.testing.assert_close(file.graph.run(x), model(x))


def test_a_plugins_node_has_its_attributes_and_its_domain():
    file = Exported(lambda x: Plugin.apply(x + 1), torch.ones(2, 5), custom_opsets={"vendor": 4})
    node = file.nodes[-1]
    assert (node.domain, node.op_type, len(node.output)) == ("vendor", "Pick", 2)
    assert attributes(node) == {"most": 3, "gain": 0.5, "mode": b"top", "steps": [1, 2]}
    assert {one.domain: one.version for one in file.model.opset_import} == {"": 20, "vendor": 4}
    # The placeholder's sizes need not be the plugin's.
    assert all(isinstance(size, str) for size in file.outputs["output.0"])


def test_a_placeholder_of_constants_is_not_folded():
    constant = torch.ones(2, 5)
    assert "Pick" in Exported(lambda x: x + Plugin.apply(constant)[0].sum(), torch.ones(1)).ops


def test_a_node_named_like_one_of_onnxs_is_not_taken_for_it():
    Odd = function(lambda ctx, x: x.clone(), lambda g, x: g.op("vendor::Reshape", x))
    file = Exported(lambda x: Odd.apply(x).view(2, 3).view(3, 2), torch.ones(6))
    assert file.nodes[0].domain == "vendor"


def test_symbolic_may_use_pytorchs_helpers_sizes_and_absent_inputs():
    from torch.onnx import symbolic_helper, symbolic_opset9

    @symbolic_helper.parse_args("v", "v", "f")
    def symbolic(g, x, count, limit):
        assert x.type().varyingSizes() == [None, 3]
        high = g.op("Constant", value_t=torch.tensor(limit))
        clipped = g.op("Clip", x, symbolic_opset9.unused(g), high)
        return g.op("Mul", clipped, g.op("Cast", count, to_i=1))

    Scaled = function(lambda ctx, x, count, limit: x.clamp(max=limit) * count, symbolic)

    def model(x):
        return Scaled.apply(x, x.size(0), 0.5)

    Exported(model, torch.randn(2, 3), dynamic=BATCH).assert_computes(model, torch.randn(4, 3))


def test_a_subclass_and_a_function_with_setup_context_are_their_own_nodes():
    class Negate(torch.autograd.Function):
        forward = staticmethod(lambda x, gain=2.0: torch.zeros_like(x))
        setup_context = staticmethod(lambda ctx, inputs, output: None)
        symbolic = staticmethod(lambda g, x, gain: g.op("Neg", x))

    class Magnitude(Negate):
        symbolic = staticmethod(lambda g, x, gain: g.op("Abs", x))

    before = dict(vars(Negate)), dict(vars(Magnitude))
    file = Exported(lambda x: Negate.apply(Magnitude.apply(x)), torch.ones(2))
    assert file(torch.tensor([-3.0, 2.0]))[0].tolist() == [-3, -2]
    assert (dict(vars(Negate)), dict(vars(Magnitude))) == before


def test_a_direct_call_of_forward_is_ordinary_code():
    Shift = function(lambda ctx, x: x + 1, lambda g, x: g.op("Neg", x))
    assert Exported(lambda x: Shift.forward(None, x), torch.ones(2)).ops == ["Add"]


def test_a_function_that_works_in_place_changes_its_argument():
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.neg_()

    Negate = function(forward, lambda g, x: g.op("Neg", x))

    def model(x):
        y = x + 1
        Negate.apply(y)
        return y * 2

    Exported(model, torch.ones(2)).assert_computes(model, torch.randn(2))


@pytest.mark.parametrize(
    ("forward", "symbolic", "reason"),
    [
        (lambda ctx, x: x + 1, lambda g, x: 1 / 0, "raises ZeroDivisionError"),
        (lambda ctx, x: x + 1, lambda g, x: g.op("aten::relu", x), "aten::relu"),
        (lambda ctx, x: x + 1, lambda g, x: (x, g.op("Neg", x)), "gives 2 tensors"),
        (lambda ctx, x: x.add_(1) + 1, lambda g, x: g.op("Neg", x), "changes an argument"),
    ],
)
def test_what_cannot_be_written_is_refused_by_name(forward, symbolic, reason):
    x = torch.ones(2)
    with pytest.raises(truegraph.UnsupportedError, match=f"Custom.symbolic.*{reason}") as failure:
        Exported(lambda x: function(forward, symbolic).apply(x), x)
    assert line_here(-1) in str(failure.value)
    assert x.tolist() == [1, 1]


def test_a_capture_follows_forward_and_its_file_says_so():
    graph = truegraph.capture(lambda x: Plugin.apply(x)[0] + x[:, :3], torch.ones(2, 5))
    assert "aten.zeros.default" in [node.op for node in graph.nodes]
    with pytest.warns(truegraph.GraphWarning, match="export-hook.*Custom.forward"):
        graph.to_onnx(io.BytesIO())


def test_the_nodes_hold_only_for_their_opset(tmp_path):
    graph = Exported(lambda x: running_total(x, 0), torch.ones(2)).graph
    with pytest.raises(truegraph.UnsupportedError, match="was run for opset 20"):
        graph.to_onnx(io.BytesIO(), opset_version=18)
    graph.save(tmp_path / "graph.tg")
    assert str(truegraph.load(tmp_path / "graph.tg")) == str(graph)


def test_the_flag_is_set_in_every_run_of_an_export_and_nowhere_else():
    seen, elsewhere = queue.SimpleQueue(), queue.SimpleQueue()  # a capture would restore a list

    def model(x):
        seen.put(torch.onnx.is_in_onnx_export())
        other = threading.Thread(target=lambda: elsewhere.put(torch.onnx.is_in_onnx_export()))
        other.start()
        other.join()
        return x + 1 if torch.onnx.is_in_onnx_export() else x

    file = Exported(model, torch.zeros(2), dynamic=BATCH, verify=True)
    assert file(torch.zeros(1))[0].tolist() == [1]
    assert {repr(seen.get()) for _ in range(seen.qsize())} == {"True"}
    assert {elsewhere.get() for _ in range(elsewhere.qsize())} == {False}
    truegraph.capture(model, torch.zeros(2))
    assert seen.get() is False


def test_the_flag_is_set_though_the_model_is_the_first_to_import_it():
    program = """if True:
        import io, sys, torch, truegraph
        def model(x):
            return x.exp() if torch.onnx.is_in_onnx_export() else x.sin()
        print(truegraph.export_onnx(model, torch.ones(1), io.BytesIO()).nodes[0].op)
    """
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.strip() == "aten.exp.default"


@pytest.mark.parametrize(
    "for_the_tracer",
    [lambda x: x / x.size(0).float(), lambda x: x / (1, 1, 2)[len(x)]],
    ids=["raises", "is_refused"],
)
def test_an_export_path_that_fails_gives_way_with_a_warning(for_the_tracer):
    def model(x):
        return for_the_tracer(x) if torch.onnx.is_in_onnx_export() else x / x.size(0)

    file = Exported(model, torch.ones(2), dynamic=BATCH)
    assert "`is_in_onnx_export()` is false" in file.warnings[0]
    file.assert_computes(model, torch.ones(5))


def test_when_both_paths_fail_the_error_is_the_export_paths():
    def model(x):
        raise KeyError(torch.onnx.is_in_onnx_export())

    with pytest.raises(KeyError, match="True"):
        Exported(model, torch.ones(2))


def test_ops_symbolic_writes_its_node():
    def model(x):
        options = {"dtype": x.dtype, "shape": x.shape, "version": 1}
        return torch.onnx.ops.symbolic("com.microsoft::Gelu", [x], **options) + 1

    file = Exported(model, torch.ones(2), dynamic=BATCH)
    assert file.outputs == {"output": ["batch"]}
    file.assert_computes(lambda x: F.gelu(x) + 1, torch.randn(5))


def test_ops_symbolic_takes_attributes_absent_inputs_and_several_outputs():
    given = {"a": 1, "b": 0.5, "c": "x", "d": [2, 3], "e": [0.25], "f": ["y", "z"]}

    def model(x):
        return torch.onnx.ops.symbolic_multi_out(
            "mine::Two", [x, None, x], given, dtypes=[x.dtype, torch.int32], shapes=[[2], []]
        )

    (node,) = Exported(model, torch.ones(2)).nodes
    assert list(node.input) == ["x", "", "x"]
    assert attributes(node) == given | {"c": b"x", "f": [b"y", b"z"]}


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        angles = torch.arange(16.0)[:, None] * 0.5 ** torch.arange(2.0)
        self.cos, self.sin = angles.cos(), angles.sin()

    def forward(self, x, past):
        positions = torch.arange(x.size(2)).expand(x.size(0), -1)
        x = torch.onnx.ops.rotary_embedding(x, self.cos, self.sin, positions)
        y, keys, _, _ = torch.onnx.ops.attention(x, x, x, past_key=past, past_value=past)
        merged = y.transpose(1, 2).flatten(2)
        heads = {"q_num_heads": 2, "kv_num_heads": 2}
        return torch.onnx.ops.attention(merged, merged, merged, is_causal=True, **heads)[0], keys


@pytest.mark.parametrize("opset", [20, 23])
def test_ops_attention_and_rotary_embedding(opset):
    dynamic = {"x": {2: "time"}, "past": {2: "past"}}
    example = torch.randn(1, 2, 3, 4), torch.randn(1, 2, 2, 4)
    file = Exported(Attending(), example, dynamic=dynamic, opset_version=opset)
    counts = file.ops.count("RotaryEmbedding"), file.ops.count("Attention")
    assert counts == ((1, 2) if opset == 23 else (0, 0))
    file.assert_computes(Attending(), torch.randn(1, 2, 5, 4), torch.randn(1, 2, 7, 4))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_write_of_forward_that_leaves_the_example_as_it_is(mode):
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.relu_()

    Clip = function(forward, lambda g, x: g.op("Relu", x))

    def model(x):
        y = x * 2
        return Clip.apply(y) + y

    with mode():
        file = Exported(model, torch.ones(2))
    x = torch.tensor([-1.0, 2.0])
    assert file(x)[0].tolist() == file.graph.run(x).tolist() == [0, 8]


def test_a_number_that_only_forward_returns_is_warned_of():
    Counted = function(lambda ctx, x: (x.relu(), len(x)), lambda g, x: g.op("Relu", x))
    file = Exported(lambda x: torch.div(*Counted.apply(x)), torch.ones(2), dynamic=BATCH)
    (warning,) = file.warnings
    assert "is no tensor" in warning and line_here(-2) in warning


def test_a_symbolic_is_not_told_the_values_of_an_earlier_one():
    def doubled(g, x):
        return g.op("Mul", x, g.op("Constant", value_t=torch.tensor(2.0)))

    Double = function(lambda ctx, x: x * 2, doubled)
    Find = function(lambda ctx, x: x.nonzero(), lambda g, x: g.op("Transpose", g.op("NonZero", x)))

    def model(x):
        return Find.apply(Double.apply(x) > 1).float()

    Exported(model, torch.ones(2, 2), dynamic=BATCH).assert_computes(model, torch.rand(5, 2))
