"""Ways of calling a model, and of putting one together."""

import collections
import dataclasses
import functools
import types

import pytest
import torch
import truegraph
from replay_check import BATCH, assert_same, batches, check_replay, findings, line_of
from torch import nn
from torch._higher_order_ops.out_dtype import out_dtype
from torch.utils.checkpoint import checkpoint

Pair = collections.namedtuple("Pair", "left right")
ROWS = {"input": {0: "batch"}}


@dataclasses.dataclass(frozen=True, slots=True)
class Scores:
    logits: torch.Tensor
    extra: object = None


class Cache:
    def __init__(self, layers, length):
        self.layers = [types.SimpleNamespace(keys=torch.randn(length, 2)) for _ in range(layers)]
        self.history = []


def test_nodes_have_modules_types_and_lines():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.blocks = nn.ModuleList([nn.Sequential(nn.Linear(3, 2))])

        def forward(self, x):
            return self.blocks[0](x).relu()

    linear, relu = truegraph.capture(Net(), torch.ones(4, 3), dynamic=BATCH).nodes
    assert (linear.op, linear.module) == ("aten.linear.default", "blocks.0.0")
    assert [value.name for value in linear.inputs] == ["x", "blocks.0.0.weight", "blocks.0.0.bias"]
    assert linear.outputs[0].type == "f32[batch, 2]"
    assert (relu.inputs, relu.module) == (linear.outputs, "")
    assert relu.location == linear.location == (__file__, line_of(Net.forward, "relu"))


def test_result_structures():
    def program(x):
        ordered = collections.OrderedDict(b=x + 1, a=[None, "text", 3])
        return ordered, Pair(x, x * 2), x.max(1), collections.defaultdict(list, c=x), x.shape

    check_replay(program, *batches(3), dynamic=BATCH)


def test_dataclass_result():
    graph = truegraph.capture(lambda x: Scores(x * 2, {"k": x}), torch.ones(2))
    x = torch.randn(2)
    result = graph.run(x)
    assert type(result) is Scores
    assert_same((result.logits, result.extra), (x * 2, {"k": x}))


def test_keywords_and_defaults():
    def program(x, mode="sum", *, scale, bias=None):
        return getattr(x * scale, mode)()

    x, scale = torch.randn(3), torch.randn(3)
    graph = truegraph.capture(program, (x, "sum"), {"scale": scale})
    assert_same(graph.run(scale=x, x=scale * 2, bias=None), (x * scale * 2).sum())


def test_cache_argument_is_updated_and_returned():
    def step(x, cache):
        for layer in cache.layers:
            layer.keys = torch.cat([layer.keys, x])
        cache.history.append(x.sum())
        return cache.layers[0].keys.mean(), cache

    example = Cache(2, 3)
    keys = example.layers[0].keys
    dynamic = {"cache.layers.*.keys": {0: "past"}}
    graph = truegraph.capture(step, (torch.ones(1, 2), example), dynamic=dynamic)
    assert example.layers[0].keys is keys
    assert example.history == []

    cache, x = Cache(2, 5), torch.randn(1, 2)
    wanted = [torch.cat([layer.keys, x]) for layer in cache.layers]
    mean, returned = graph.run(x, cache)
    assert returned is cache
    assert_same(([one.keys for one in cache.layers], cache.history), (wanted, [x.sum()]))
    assert_same(mean, wanted[0].mean())


def test_one_list_passed_twice_is_two_arguments():
    shared = [torch.ones(2)]
    graph = truegraph.capture(lambda a, b: a[0] - b[0], (shared, shared))
    assert graph.run([torch.ones(2)], [torch.zeros(2)]).tolist() == [1, 1]


def test_functions_find_their_modules():
    layer = nn.Linear(3, 2)
    for model in (lambda x: layer(x), functools.partial(nn.Module.__call__, layer), layer.forward):
        (node,) = truegraph.capture(model, torch.ones(1, 3)).nodes
        assert node.inputs[1].name.endswith("weight")


def test_weights_are_borrowed():
    model = nn.Linear(3, 2)
    graph = truegraph.capture(model, torch.ones(1, 3))
    model.weight.data.mul_(2)
    model.bias = nn.Parameter(torch.randn(2))
    assert_same(graph.run(torch.ones(1, 3)), model(torch.ones(1, 3)).detach())
    model.double()
    with pytest.raises(truegraph.GuardError, match="weight `weight` is f64"):
        graph.run(torch.ones(1, 3))


def test_hooks_checkpoints_and_autograd_functions():
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * 2

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(3, 3)
            self.layer.register_forward_hook(lambda module, args, out: out + args[0])

        def forward(self, x):
            return Double.apply(checkpoint(self.layer, x, use_reentrant=False))

    assert check_replay(Net(), *batches(3), dynamic=BATCH).findings == []


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("norm", [nn.utils.weight_norm, nn.utils.parametrizations.spectral_norm])
def test_reparametrized_weights(norm):
    model = norm(nn.Linear(3, 2)).eval()
    graph = truegraph.capture(model, torch.ones(2, 3), dynamic=ROWS)
    x = torch.randn(5, 3)
    assert_same(graph.run(x), model(x).detach())
    assert graph.findings == []


@torch.library.custom_op("truegraph_test::pairs", mutates_args=())
def pairs(x: torch.Tensor) -> torch.Tensor:
    return torch.cat([x, x])


@torch.library.custom_op("truegraph_test::bump", mutates_args=("x",))
def bump(x: torch.Tensor, by: float) -> None:
    x += by


def test_hook_on_an_activation():
    layer = nn.Linear(3, 2)

    def program(x):
        y = layer(x)
        y.register_hook(print)
        return y

    x = torch.randn(5, 3)
    graph = truegraph.capture(program, torch.randn(4, 3), dynamic=BATCH)
    torch.testing.assert_close(graph.run(x), layer(x))


def test_custom_operators():
    def program(x):
        doubled = pairs(x)
        bump(doubled[:, 1], 2.0)
        return doubled / doubled.size(0)

    check_replay(program, *batches(3), dynamic=BATCH)


@pytest.mark.parametrize("inside", [True, False])
def test_autocast_reaches_inside_composites(inside):
    layer = nn.Linear(3, 3)

    def program(x):
        with torch.autocast("cpu", enabled=inside or torch.is_autocast_enabled("cpu")):
            return torch.tensordot(layer(x).float(), x, ([1], [1]))

    x = torch.randn(5, 3)
    with torch.autocast("cpu", enabled=not inside), torch.no_grad():
        wanted = program(x)
        graph = truegraph.capture(program, torch.randn(2, 3), dynamic=BATCH)
    assert wanted.dtype == torch.bfloat16
    assert_same(graph.run(x), wanted)


def test_lazy_modules_get_their_weights_and_nothing_else():
    model = nn.Sequential(nn.LazyLinear(3), nn.LazyBatchNorm1d())
    graph = truegraph.capture(model, torch.randn(4, 5), dynamic=ROWS)
    assert model[0].weight.shape == (3, 5)
    assert model[1].num_batches_tracked == 0
    x = torch.randn(6, 5)
    assert_same(graph.run(x), model(x).detach())


def test_compiled_models_run_as_written():
    def refuse(*_):
        raise AssertionError("compiled")

    inner = nn.Linear(3, 2)
    x = torch.randn(5, 3)
    compiled = torch.compile(inner, backend=refuse)
    function = torch.compile(lambda input: inner(input), backend=refuse)
    for model in (compiled, nn.Sequential(compiled), function, nn.DataParallel(inner)):
        graph = truegraph.capture(model, torch.ones(2, 3), dynamic=ROWS)
        assert_same(graph.run(x), inner(x).detach())


def test_exported_program():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(6, 2)

        def forward(self, x):
            return self.layer(x.view(x.size(0), -1).float()) / x.size(0)

    model, example, x = Net(), torch.ones(4, 2, 3), torch.randn(7, 2, 3)
    shapes = ({0: torch.export.Dim("batch")},)
    module = torch.export.export(model, (example,), dynamic_shapes=shapes).module()
    graph = truegraph.capture(module, example, dynamic=BATCH)
    assert_same(graph.run(x), model(x).detach())


def test_inference_mode_inside_and_outside():
    with torch.inference_mode():
        check_replay(nn.Linear(3, 2), *batches(3), dynamic=ROWS)
    program = torch.inference_mode()(lambda x: x[:, 1:].exp())
    check_replay(program, *batches(3), dynamic=BATCH)


def test_complex_numbers():
    def program(x):
        z = torch.fft.rfft(x)
        return (z.conj() * z).real, torch.vdot(z[0], z[0] * 1j), torch.fft.hfft(z)

    check_replay(program, *batches(6), dynamic=BATCH)


def test_meta_model():
    with torch.device("meta"):
        graph = truegraph.capture(nn.Linear(1 << 20, 1 << 20), torch.ones(2, 1 << 20))
    assert graph.nodes[0].outputs[0].type == "f32[2, 1048576]"


@pytest.mark.parametrize(
    ("program", "name"),
    [
        (lambda x: x.view(torch.bits16).view(torch.float32), "bits16"),
        (lambda x: torch.quantize_per_tensor(x, 0.1, 0, torch.quint4x2).dequantize(), "quint4x2"),
        (lambda x: out_dtype(torch.ops.aten.mul.Tensor, torch.float64, x, x), "out_dtype"),
        (lambda x: x.clone().apply_(abs), "apply_"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_what_cannot_be_captured_is_refused_by_name(program, name):
    line = program.__code__.co_firstlineno
    with pytest.raises(truegraph.UnsupportedError, match=rf"(?s){name}.*test_calls.py:{line}"):
        truegraph.capture(program, torch.ones(2, 2))


def test_refusal_that_the_model_catches_is_still_raised():
    def program(x):
        try:
            return x.view(torch.bits16)
        except Exception:
            return x

    with pytest.raises(truegraph.UnsupportedError, match="bits16"):
        truegraph.capture(program, torch.ones(2))


@pytest.mark.parametrize(
    ("dynamic", "message"),
    [
        ({"z": {0: "n"}}, "tensors and ints are: x, y, k"),
        ({"x": {2: "n"}}, "axes 0 to 1"),
        ({"x": {0: "n"}, "y": {0: "n"}}, "axis 0 of `x` is 2 and axis 0 of `y` is 3"),
        ({"x": "n"}, "takes its axes"),
        ({"k": {0: "n"}}, "one name"),
        ({"x": {0: None}}, "with a string"),
        (["x"], "must be a mapping"),
    ],
)
def test_wrong_dynamic(dynamic, message):
    with pytest.raises(truegraph.UsageError, match=message):
        truegraph.capture(lambda x, y, k: x, (torch.ones(2, 3), torch.ones(3), 1), dynamic=dynamic)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ((torch.ones(2, 3),), "`more` is missing"),
        (
            (torch.ones(2, 4), [torch.ones(2), 1]),
            r"is f32\[2, 4\], but the graph takes f32\[n, 3\]",
        ),
        ((torch.ones(2, 3).double(), [torch.ones(2), 1]), "is f64"),
        ((torch.ones(5, 3), [torch.ones(2), 1]), "n = 5"),
        ((torch.ones(2, 3), [torch.ones(2), 2]), "holds only for 1"),
        ((torch.ones(2, 3), [torch.ones(2), True]), "holds only for 1"),
        ((torch.ones(2, 3), [torch.ones(2)]), "has the parts"),
        ((torch.ones(2, 3), None), "must be a list"),
        ((3, [torch.ones(2), 1]), "must be a tensor"),
        ((torch.ones(2, 3), [torch.ones(2), 1], 0), "not in the captured call"),
    ],
)
def test_call_that_does_not_fit(call, message):
    example = torch.ones(2, 3), [torch.ones(2), 1]
    dynamic = {"x": {0: "n"}, "more.0": {0: "n"}}
    graph = truegraph.capture(lambda x, more: x * more[1], example, dynamic=dynamic)
    with pytest.raises(truegraph.GuardError, match=message):
        graph.run(*call)


def test_wrong_model_or_arguments():
    with pytest.raises(truegraph.UsageError, match="module or a function"):
        truegraph.capture({}, ())
    with pytest.raises(truegraph.UsageError, match="kwargs"):
        truegraph.capture(torch.sin, {"x": torch.ones(1)})
    with pytest.raises(truegraph.UsageError, match="inside"):
        truegraph.capture(lambda x: truegraph.capture(torch.sin, x), torch.ones(1))


def test_backward():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.body = nn.Sequential(nn.Conv1d(2, 3, 2), nn.BatchNorm1d(3), nn.ReLU(inplace=True))
            self.spare = nn.Linear(1, 1, bias=False)

        def forward(self, x):
            y = self.body(x) * 1
            y[:, 0] = x[:, 0, 1:]
            return y.square().mean()

    model = Net()
    graph = truegraph.capture(model, torch.randn(4, 2, 5, requires_grad=True), backward=True)
    assert all(parameter.grad is None for parameter in model.parameters())
    assert [finding.subject for finding in findings(graph, "no-gradient")] == ["spare.weight"]
    assert "backward.body.0" in {node.module for node in graph.nodes}

    x = torch.randn(4, 2, 5, requires_grad=True)
    loss, gradients = graph.run(x)
    wanted = model(x)
    wanted.backward()
    named = {"x": x, **dict(model.body.named_parameters("body"))}
    assert_same((loss, gradients), (wanted.detach(), {k: t.grad for k, t in named.items()}))


def test_forward_that_asks_for_a_gradient():
    def force(x):
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            return torch.autograd.grad(x.sin().sum(), x)[0]

    check_replay(force, *batches(3, sizes=(4, 2, 7)), dynamic=BATCH)
