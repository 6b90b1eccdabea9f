"""`truegraph diff`."""

import copy
import random

import pytest
from graph_files import SOUND_MODELS, chain, parse, run, run_json, save

from onnx import helper


@pytest.fixture
def diff(tmp_path):
    def summarize(side):
        return side and side.get("op", side["name"])

    def compare(before, after):
        paths = save(tmp_path / "before", before), save(tmp_path / "after", after)
        status = run("diff", *paths).returncode
        changes = run_json("diff", *paths, status=status)["changes"]
        assert status == bool(changes)
        return [(c["change"], summarize(c["before"]), summarize(c["after"])) for c in changes]

    return compare


def model(body, weights=""):
    return parse(f"g (float[n, 2] x, float[n, 2] z) => (float[n, 2] y) {weights} {{ {body} }}")


def renamed(original):
    """With new names for all that an exporter makes up."""
    twin = copy.deepcopy(original)
    for node in twin.graph.node:
        node.name = ""
        node.input[:] = [name and name + "'" for name in node.input]
        node.output[:] = [name + "'" for name in node.output]
    for value in (*twin.graph.input, *twin.graph.output, *twin.graph.initializer):
        value.name += "'"
    return twin


@pytest.mark.parametrize("name", SOUND_MODELS)
def test_a_model_equals_itself_and_prints_nothing(name, tmp_path):
    path = save(tmp_path / "m.onnx", SOUND_MODELS[name])
    result = run("diff", path, path)
    assert (result.returncode, result.stdout) == (0, "")


SAME = {
    "order": ("a = Relu(x)  b = Neg(z)  y = Sub(a, b)", "q = Neg(z)  p = Relu(x)  y = Sub(p, q)"),
    "defaults": ("y = Gemm(x, z)", "y = Gemm<beta = 1.0, transA = 0>(x, z, )"),
    "attributes": (
        "y = Selu<alpha = 2.0, gamma = 3.0>(x)",
        "y = Selu<gamma = 3.0, alpha = 2.0>(x)",
    ),
    "dead twins": ("a = Neg(x)  b = Neg(x)  y = Abs(z)", "y = Abs(z)  c = Neg(x)  d = Neg(x)"),
}


@pytest.mark.parametrize("name", SAME)
def test_what_is_no_difference(name, diff):
    before, after = map(model, SAME[name])
    assert diff(before, renamed(after)) == []


def test_weights_count_by_type_and_small_constants_by_value(diff):
    def scaled(weight):
        return model("y = Mul(x, w)", f"<{weight}>")

    changed = [("changed", "onnx.Mul", "onnx.Mul")]
    assert diff(scaled("float[2] w = {1, 2}"), scaled("float[2] w = {3, 4}")) == []
    assert diff(scaled("float[2] w = {1, 2}"), scaled("float[1, 2] w = {1, 2}")) == changed
    assert diff(scaled("float w = {1}"), scaled("float w = {2}")) == changed
    as_node = model("w = Constant<value = float {1}>()  y = Mul(w, x)")
    assert diff(scaled("float w = {1}"), as_node) == []


BASE = "a = Neg(x)  b = Relu(a)  c = Sub(b, z)  y = Softmax<axis = 1>(c)"

EDITS = {
    "swap": ("Relu", "Tanh", [("changed", "onnx.Relu", "onnx.Tanh")]),
    "attribute": ("axis = 1", "axis = 0", [("changed", "onnx.Softmax", "onnx.Softmax")]),
    "operands": ("Sub(b, z)", "Sub(z, b)", [("rewired", "onnx.Sub", "onnx.Sub")]),
    "insertion": ("b = Relu(a)", "t = Relu(a)  b = Abs(t)", [("added", None, "onnx.Abs")]),
    "dead code": ("b = Relu(a)", "b = Relu(a)  t = Abs(b)", [("added", None, "onnx.Abs")]),
    "removal": ("b = Relu(a)  c = Sub(b", "c = Sub(a", [("removed", "onnx.Relu", None)]),
    "expansion": (
        "b = Relu(a)",
        "s = Sigmoid(a)  b = Mul(a, s)",
        [("added", None, "onnx.Sigmoid"), ("changed", "onnx.Relu", "onnx.Mul")],
    ),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_shows_alone(name, diff):
    old, new, expected = EDITS[name]
    assert diff(model(BASE), renamed(model(BASE.replace(old, new)))) == expected


def test_inputs_and_outputs(diff):
    before = parse("g (float[n] x) => (float[n] y) { y = Neg(x) }")
    after = parse("g (int64 extra, float[3] x) => (float[3] x, float[3] y) { y = Neg(x) }")
    assert diff(before, after) == [
        ("added", None, "extra"),
        ("changed", "x", "x"),
        ("added", None, "x"),
    ]
    assert diff(before, parse("g (float[batch] x) => (float[batch] y) { y = Neg(x) }")) == []


def test_a_change_in_a_subgraph_or_a_function(diff):
    branching = copy.deepcopy(SOUND_MODELS["subgraphs"])
    branching.graph.node[0].attribute[0].g.node[-1].attribute[1].g.node[0].op_type = "Max"
    assert diff(SOUND_MODELS["subgraphs"], branching) == [("changed", "onnx.Add", "onnx.Max")]
    calling = copy.deepcopy(SOUND_MODELS["functions"])
    calling.graph.node[0].attribute[0].f = 0.75
    assert diff(SOUND_MODELS["functions"], calling) == [("changed", *["onnx.LeakyRelu"] * 2)]


def test_changes_are_listed_by_module(tmp_path):
    before = chain("/a/x", "/b/x", "/a/y", "/c/x")
    after = copy.deepcopy(before)
    for node in after.graph.node[:3]:
        node.op_type = "Abs"
    after.graph.node[1].op_type = "Neg"
    assert run("diff", save(tmp_path / "1", before), save(tmp_path / "2", after)).stdout == (
        "a\n"
        "  changed - v1 = onnx.Relu(x)\n"
        "          + v1 = onnx.Abs(x)\n"
        "  changed - v3 = onnx.Relu(v2)\n"
        "          + v3 = onnx.Abs(v2)\n"
        "b\n"
        "  changed - v2 = onnx.Relu(v1)\n"
        "          + v2 = onnx.Neg(v1)\n"
        "3 changed\n"
    )


def text_graph(stop, bound):
    return f"""truegraph 1
symbol n = 4
symbol m = 3
input %x: f32[n, m]
guard n > {bound}
%a: f32[{stop}] = zeros([{stop}])
output %a
""".encode()


def test_sizes_and_guards_of_text_graphs(diff):
    before = text_graph("n + 2 * m", 1)
    assert diff(before, text_graph("2 * m + n", 1).replace(b"n = 4", b"n = 9")) == []
    assert diff(before, text_graph("m + 2 * n", 1)) == [("changed", *["aten.zeros.default"] * 2)]
    assert diff(before, text_graph("n + 2 * m", 2)) == [
        ("changed", *["truegraph.guard.default"] * 2)
    ]


def residual_stack(layers, activations):
    """Layers that are all alike and have no names, which leaves a comparison nothing to hold on."""
    stack = parse("g (float[n] x0) => (float[n] y) {}")
    for i in range(layers):
        stack.graph.node.extend(
            helper.make_node(op, [f"{name}{i}" for name in inputs], [output])
            for op, inputs, output in [
                ("Neg", "x", f"q{i}"),
                ("Neg", "x", f"k{i}"),
                ("Sub", "qk", f"s{i}"),
                (activations.get(i, "Relu"), "s", f"a{i}"),
                ("Max", "xa", f"x{i + 1}" if i + 1 < layers else "y"),
            ]
        )
    return stack


@pytest.mark.parametrize(("layers", "swaps"), [(12, 1), (12, 4), (12, 12), (10_000, 100)])
def test_swapped_activations_among_identical_layers(layers, swaps, diff):
    swapped = dict.fromkeys(random.Random(swaps).sample(range(layers), swaps), "Elu")
    changes = diff(residual_stack(layers, {}), residual_stack(layers, swapped))
    assert changes == [("changed", "onnx.Relu", "onnx.Elu")] * swaps


def random_model(rng, count):
    values, lines = ["x", "z"], []
    for i in range(count):
        op, arity = rng.choice([("Relu", 1), ("Neg", 1), ("Sub", 2), ("Div", 2)])
        operands = [values[-1], rng.choice(values)][:arity]
        rng.shuffle(operands)
        values.append(f"v{i}" if i + 1 < count else "y")
        lines.append(f"{values[-1]} = {op}({', '.join(operands)})")
    return model("\n".join(lines))


@pytest.mark.parametrize("seed", range(20))
def test_any_one_operator_of_a_random_graph_shows_alone(seed, diff):
    rng = random.Random(seed)
    before = random_model(rng, 40)
    after = renamed(before)
    assert diff(before, after) == []
    node = rng.choice(after.graph.node)
    old, node.op_type = node.op_type, "Other"
    assert diff(before, after) == [("changed", f"onnx.{old}", "onnx.Other")]
