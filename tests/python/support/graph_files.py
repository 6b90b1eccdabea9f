"""Graph files, sound and faulty, made with ONNX's and TensorBoard's own libraries; and the program
that reads them. The fuzzers' seeds are made from these too."""

import io
import json
import os
import struct
import subprocess
from pathlib import Path

import numpy as np
import onnx.parser
from tensorboard.compat.proto import event_pb2, graph_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

import onnx
from onnx import TensorProto, helper, numpy_helper

PROGRAM = Path(__file__).resolve().parents[3] / "build" / "dev" / "truegraph"


def run(*arguments, **options):
    command = [PROGRAM, *map(os.fspath, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def run_json(*arguments, status=0):
    result = run(*arguments, "--json")
    assert result.returncode == status, result.stdout + result.stderr
    return json.loads(result.stdout)


def findings(path):
    """Each kind of finding that `check` reports, with its severity."""
    (file,) = json.loads(run("check", path, "--json").stdout)["files"]
    assert file["error"] is None
    return {finding["kind"]: finding["severity"] for finding in file["findings"]}


def save(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents if isinstance(contents, bytes) else contents.SerializeToString())
    return path


# ONNX


def parse(text):
    header = '<ir_version: 10, opset_import: ["": 20, "local": 1]>'
    function_header = '<domain: "local", opset_import: ["": 20, "local": 1]>'
    return onnx.parser.parse_model(header + text.replace("<function>", function_header))


def chain(*names, op="Relu"):
    """A model whose nodes have these names, each reading the one before."""
    values = ["x", *(f"v{i}" for i in range(1, len(names))), "y"]
    model = parse("g (float[n] x) => (float[n] y) {}")
    model.graph.node.extend(
        helper.make_node(op, [values[i]], [values[i + 1]], name) for i, name in enumerate(names)
    )
    return model


def with_external_weight(location, **entries):
    model = parse("g (float[4] x) => (float[4] y) { y = Mul(x, w) }")
    weight = model.graph.initializer.add(name="w", dims=[4], data_type=TensorProto.FLOAT)
    weight.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        weight.external_data.add(key=key, value=str(value))
    return model


def with_sparse_weight():
    model = parse("g (float[2, 3] x) => (float[2, 3] y) { y = Mul(x, w) }")
    values = numpy_helper.from_array(np.float32([1, 2]), "w")
    indices = numpy_helper.from_array(np.int64([0, 4]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2, 3]))
    return model


def with_short_weight():
    model = parse("g (float[4] x) => (float[4] y) { y = Mul(x, w) }")
    model.graph.initializer.add(name="w", dims=[4], data_type=TensorProto.FLOAT, raw_data=b"1234")
    return model


def with_metadata(*pairs):
    model = chain("node")
    for key, value in pairs:
        model.graph.node[0].metadata_props.add(key=key, value=value)
    return model


def without_opset():
    model = chain("node")
    del model.opset_import[:]
    return model


SOUND_MODELS = {
    "weights": parse("""
        g (float[n, 2] x) => (float[n, 2] y)
        <float[2, 2] w = {1, 2, 3, 4}, int64[2] shape = {-1, 2}, int8[2] q = {-3, 4},
         uint32[2] u = {5, 6}, double[2] d = {0.5, 2}>
        {
            h = Gemm<alpha = 0.5, transB = 1>(x, w)
            top = Constant<value = float {9.5}>()
            clipped = Clip(h, , top)
            a = Cast<to = 1>(q)
            b = Cast<to = 1>(u)
            c = Cast<to = 1>(d)
            total = Sum(clipped, a, b, c)
            y = Reshape(total, shape)
        }"""),
    "subgraphs": parse("""
        g (float[n, 2] x) => (float[n, 2] y) <int64 count = {3}, bool go = {1}> {
            y = Loop(count, go, x) <body = body (int64 i, bool c, float[n, 2] v)
                                               => (bool again, float[n, 2] next) {
                again = Identity(c)
                one = Constant<value_int = 1>()
                is_late = Greater(i, one)
                next = If(is_late) <
                    then_branch = t () => (float[n, 2] r) <float k = {2}> { r = Mul(v, k) },
                    else_branch = e () => (float[n, 2] r) <float k = {5}> {
                        s = Add(v, x)
                        r = Sub(s, k)
                    }>
            }>
        }"""),
    "functions": parse("""
        g (float[n, 2] x) => (float[n, 2] y, float[n, 2] same) {
            [first] h, same = local.Block<slope = 0.25>(x)
            [second] y, unused = local.Block(h)
        }
        <function> Block <slope: float = 0.5> (a, top) => (b, c) {
            t = LeakyRelu<alpha: float = @slope>(a)
            u = Clip(t, , top)
            b = local.Twice(u)
            c = Identity(a)
        }
        <function> Twice (a) => (b) { b = Add(a, a) }"""),
    "shapes": parse("""
        g (float[n, 1, 8, 8] x) => (float[n, 1] y)
        <float[1, 1, 1, 2] w = {1, 2}, int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1},
         float[4] scales = {1, 1, 2, 2}, int64[1] zero = {0}, int64[1] two = {2},
         int64[1] rest = {-1}>
        {
            a = Conv<strides = [2, 2], pads = [0, 1, 0, 0]>(x, w)
            b = MaxPool<kernel_shape = [2, 2], ceil_mode = 1>(a)
            c = Pad(b, pads)
            d = Resize(c, , scales)
            e = Slice(d, two, rest, rest)
            sizes = Shape(e)
            rows = Gather(sizes, zero)
            flat = Concat<axis = 0>(rows, two, rest)
            f = Reshape(e, flat)
            t = Transpose<perm = [0, 2, 1]>(f)
            p = MatMul(f, t)
            q = Flatten(p)
            y = ReduceSum(q, rest)
        }"""),
    "sequence": parse("""
        g (seq(float[2]) items, optional(int64[1]) maybe) => (float[m] y, bool has) {
            y = ConcatFromSequence<axis = 0>(items)
            has = OptionalHasElement(maybe)
        }"""),
    "sparse": with_sparse_weight(),
    "named": chain("/layer1/layer1.0/conv1/Conv", "/layer1/layer1.0/relu/Relu", "/Relu"),
    "torch_metadata": with_metadata(
        ("namespace", ": lib.Net/a: lib.Block/a.b: torch.nn.ReLU/relu: aten.relu.default"),
        (
            "pkg.torch.onnx.stack_trace",
            'File "net.py", line 7, in forward\n  File "/lib/torch/nn/x.py", line 1, in forward',
        ),
    ),
    "own_metadata": with_metadata(
        ("truegraph.scope", "layers.0/act"),
        ("truegraph.class", "Block/ReLU"),
        ("truegraph.source", "net.py:12"),
    ),
}

SIGNATURE = "g (float[n] x) => (float[n] y)"

# The kind of fault, and a model that has no other.
FAULTY_MODELS = {
    "dangling-edge": parse(SIGNATURE + "{ y = Add(x, nowhere) }"),
    "cycle": parse(SIGNATURE + "{ a = Add(x, y)  b = Relu(a)  y = Neg(b) }"),
    "duplicate-name": parse(SIGNATURE + "{ y = Relu(x)  y = Neg(y) }"),
    "out-of-order": parse(SIGNATURE + "{ y = Neg(a)  a = Relu(x) }"),
    "missing-external-data": with_external_weight("gone.bin"),
    "external-data-outside": with_external_weight("../weights.bin"),
    "bad-tensor": with_short_weight(),
    "no-operator": chain("node", op=""),
    "no-opset": without_opset(),
}


# TensorBoard

EVENT_FILE = "events.out.tfevents.1.test"


def graph_def(*nodes):
    """Each node is its name, its type and its inputs; and last, perhaps, a dict of attributes."""
    graph = graph_pb2.GraphDef()
    for name, op, *inputs in nodes:
        attributes = inputs.pop() if inputs and isinstance(inputs[-1], dict) else {}
        node = graph.node.add(name=name, op=op, input=inputs)
        for key, value in attributes.items():
            if isinstance(value, str):
                node.attr[key].s = value.encode()
            else:
                node.attr[key].list.i.extend(value)
        shape = node.attr["_output_shapes"].list.shape.add()
        shape.dim.add(size=-1)
        shape.dim.add(size=3)
    return graph.SerializeToString()


def records(*events):
    file = io.BytesIO()
    for event in (event_pb2.Event(file_version="brain.Event:2"), *events):
        RecordWriter(file).write(event.SerializeToString())
    return file.getvalue()


def log(graph, **fields):
    return records(event_pb2.Event(graph_def=graph, **{"wall_time": 1.0, **fields}))


def path_of(*names, op="aten::relu"):
    """An input, operators with these names in a line, and an output."""
    sources = ["x", *names]
    operators = [(name, op, sources[i]) for i, name in enumerate(names)]
    return graph_def(("x", "Input"), *operators, ("y", "Output", sources[-1]))


def flip(contents, offset):
    damaged = bytearray(contents)
    damaged[offset] ^= 1
    return bytes(damaged)


def with_parameters(*names):
    return graph_def(
        ("x", "Input"),
        *((name, "Parameter") for name in names),
        ("a/linear", "aten::linear", "x", names[0]),
        ("b/linear", "aten::linear", "a/linear", names[1]),
        ("y", "Output", "b/linear"),
    )


SOUND_GRAPH = with_parameters("a/weight", "b/weight")
TORCH_GRAPH = graph_def(
    ("input/x", "IO Node"),
    ("output/output.1", "IO Node", "Net/ReLU[act]/9"),
    ("Net/Conv2d[conv]/3", "prim::Constant", {"attr": "{ value : 2}"}),
    ("Net/Conv2d[conv]/4", "prim::ListConstruct", "Net/Conv2d[conv]/3", "Net/Conv2d[conv]/3"),
    ("Net/Conv2d[conv]/weight/w", "prim::GetAttr", "Net/Conv2d[conv]/weight/conv"),
    ("Net/ReLU[act]/5", "aten::relu", "input/x"),
    (
        "Net/Conv2d[conv]/7",
        "aten::conv2d",
        "Net/ReLU[act]/5",
        "Net/Conv2d[conv]/weight/w",
        "Net/Conv2d[conv]/4",
    ),
    ("Net/ReLU[act]/9", "aten::relu", "Net/Conv2d[conv]/7"),
)
OWN_GRAPH = graph_def(
    ("x", "Input", {"result": "f32[n, 3]"}),
    ("0.Block/in", "Port", "x", {"result": "f32[n, 3]"}),
    ("0.Block/fc[2]/weight", "Parameter", {"result": "f32[3, 3]", "path": "m.0.fc.weight"}),
    (
        "0.Block/fc[2]/linear",
        "aten::linear",
        "0.Block/in",
        "0.Block/fc[2]/weight",
        {"result": "f32[n, 3]", "module": "m.0.fc", "location": "m.py:3", "stride": [1, 2]},
    ),
    ("y", "Output", "0.Block/fc[2]/linear", {"result": "f32[n, 3]", "path": "y"}),
)
SECOND_RECORD = len(records())
LENGTH_SIZE = struct.calcsize("<Q")

# A name, then the kind of finding, its severity and a log that shows it.
BROKEN_LOGS = {
    "leading_slash": ("empty-name", "fault", log(path_of("/a/relu", "/b/relu"))),
    "no_name": ("empty-name", "fault", log(path_of("", "b"))),
    "empty_segment": ("empty-name", "fault", log(path_of("a//relu", "b/"))),
    "wrapper": ("root-scope", "warning", log(path_of("Net/a/relu", "Net/b/relu", "Net/c/relu"))),
    "row": (
        "dangling-edge",
        "fault",
        log(graph_def(*((f"s{i}/n{i}", "aten::relu", f"n{i - 1}") for i in range(12)))),
    ),
    "unconnected": ("no-edges", "fault", log(graph_def(("a/f", "Relu"), ("b/f", "Relu")))),
    "parameter_scope": ("loose-parameter", "warning", log(with_parameters("p/a", "p/b"))),
    "parameters_on_top": ("loose-parameter", "warning", log(with_parameters("wa", "wb"))),
    "chain": ("long-chain", "fault", log(path_of(*(f"relu[{i}]" for i in range(3000))))),
    "constants": ("only-constants", "fault", log(graph_def(("a", "Const"), ("b", "Const")))),
    "bad_protobuf": ("malformed-graph", "fault", log(SOUND_GRAPH[:-3])),
    "bad_utf8": ("bad-utf8", "fault", log(path_of("caf@", "b").replace(b"@", b"\xff"))),
    "constructor": ("reserved-name", "fault", log(path_of("constructor/relu", "b"))),
    "proto": ("reserved-name", "fault", log(path_of("__proto__", "b"))),
    "library": ("reserved-name", "fault", log(path_of("__function_library__f/relu", "b"))),
    "constructor_type": ("reserved-type", "fault", log(path_of("a", "b", op="constructor"))),
    "duplicate": ("duplicate-name", "fault", log(path_of("a", "a"))),
    "colon": ("ambiguous-name", "fault", log(path_of("a:1", "b"))),
    "caret": ("ambiguous-name", "fault", log(path_of("^a", "b"))),
    "double_colon": (
        "ambiguous-name",
        "fault",
        log(graph_def(("x", "Input"), ("aten::split", "S", "x"), ("y", "Output", "aten::split:1"))),
    ),
    "quote": ("escaped-name", "warning", log(path_of('say "a"', "b"))),
    "pad": ("drawn-as-constant", "warning", log(path_of("a", "b", op="ConstantPad2d"))),
    "constant_scope": (
        "constant-and-scope",
        "warning",
        log(graph_def(("s", "Const"), ("s/f", "Relu", "s"), ("t", "Relu", "s/f"))),
    ),
    "loop": ("cycle", "fault", log(graph_def(("a", "Relu", "b"), ("b", "Relu", "a")))),
    "data_checksum": ("bad-checksum", "fault", flip(log(SOUND_GRAPH), -1)),
    "length_checksum": (
        "bad-checksum",
        "fault",
        flip(log(SOUND_GRAPH), SECOND_RECORD + LENGTH_SIZE),
    ),
    "first_checksum": ("bad-checksum", "fault", flip(log(SOUND_GRAPH), LENGTH_SIZE)),
    "cut_after": ("truncated", "fault", log(SOUND_GRAPH) + records()[:-5]),
    "nan": ("bad-wall-time", "fault", log(SOUND_GRAPH, wall_time=float("nan"))),
    "no_version": ("no-version", "warning", log(SOUND_GRAPH)[SECOND_RECORD:]),
    "two_graphs": ("several-graphs", "warning", log(SOUND_GRAPH) + log(path_of("a", "b"))),
}

# Those from which nothing can be drawn.
EMPTY_LOGS = {
    "no_nodes": ("empty-graph", log(b"")),
    "no_graph": ("no-graph", records(event_pb2.Event(step=3))),
    "cut_graph": ("truncated", log(SOUND_GRAPH)[:-9]),
}
