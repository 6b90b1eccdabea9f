"""The `truegraph` program: its command line, `show`, and how it treats files that it is handed."""

import gzip
import io
import json
import os
import pickle
import pty
import resource
import shlex
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
import truegraph
from graph_files import (
    EVENT_FILE,
    FAULTY_MODELS,
    PROGRAM,
    SOUND_GRAPH,
    SOUND_MODELS,
    chain,
    log,
    parse,
    path_of,
    run,
    run_json,
    save,
)

from onnx import TensorProto, helper, numpy_helper, shape_inference

TEXT = """truegraph 1
symbol n = 4
input %x: f32[n, 5]
input %unused: f32[1]
guard n > 1 at model.py:3
module @block: Block
%a: f32[n, 5] = zeros([n, 5]) in @block
%row: f32[5] view %a = select.int(%a, 0, 1) in @block
%first: f32[5] view %x = select.int(%x, 0, 0) in @block
copy_(%row, %first) in @block at model.py:7
output grid = %a
"""


@pytest.fixture
def model(tmp_path):
    return save(tmp_path / "model.onnx", SOUND_MODELS["named"])


def every_command(path, folder):
    return [
        ["show", path],
        ["show", path, "--nodes"],
        ["show", path, "--nodes", "--json"],
        ["check", path],
        ["check", path, "--json"],
        ["draw", path, "-o", folder / "picture.dot"],
        ["tensorboard", path, "--logdir", folder / "run"],
        ["diff", path, save(folder / "other.onnx", chain("other", op="Neg"))],
    ]


# The command line


def test_version_is_the_packages():
    assert run("--version").stdout == f"truegraph {truegraph.__version__}\n"


def test_help_lists_commands_and_their_options():
    overview = run("--help")
    assert overview.returncode == 0
    for command, option in [
        ("show", "--nodes"),
        ("check", "--strict"),
        ("draw", "--depth"),
        ("tensorboard", "--logdir"),
        ("diff", "--json"),
    ]:
        assert f"\n  {command} " in overview.stdout
        assert f"\n  {option} " in run(command, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("", "a command is missing"),
        ("shwo m", "there is no command 'shwo'"),
        ("show", "takes 1 file, but got 0"),
        ("show a b", "takes 1 file, but got 2"),
        ("check", "one or more files"),
        ("diff a", "takes 2 files"),
        ("show m --strict", "show has no option --strict"),
        ("show m --json=yes", "--json takes no value"),
        ("draw m", "draw needs --output"),
        ("draw m -o", "--output needs a value"),
        ("draw m -o p.svg --depth 0", "from 1 to 1000, not '0'"),
        ("draw m -o p.svg --depth=2x", "not '2x'"),
        ("tensorboard m --logdir=", "--logdir needs a value"),
        ("show -- -m", "cannot read -m: No such file"),
    ],
)
def test_wrong_use(arguments, complaint, tmp_path):
    result = run(*arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr
    assert not list(tmp_path.iterdir())


def output_on_a_terminal(arguments, **environment):
    ours, theirs = pty.openpty()
    try:
        subprocess.run([PROGRAM, *arguments], stdout=theirs, env=environment, check=True)
        return os.read(ours, 4096)
    finally:
        os.close(ours)
        os.close(theirs)


def test_colour_only_where_it_is_wanted(model):
    assert b"\x1b[32mok" in output_on_a_terminal(["check", model], TERM="xterm")
    assert b"\x1b" not in output_on_a_terminal(["check", model], TERM="xterm", NO_COLOR="1")
    assert b"\x1b" not in output_on_a_terminal(["check", model], TERM="dumb")
    assert "\x1b" not in run("check", model).stdout


@pytest.mark.parametrize("name", ["it's $(here); ok", "it's (here); ok", 'a "b"', "a\\\\b", "a\\"])
def test_the_suggested_command_keeps_the_directory_one_word(model, tmp_path, name):
    logdir = tmp_path / name
    suggestion = run("tensorboard", model, "--logdir", logdir).stdout.split(": ", 1)[1]
    assert shlex.split(suggestion) == ["tensorboard", "--logdir", str(logdir)]


# show


def modules(path):
    return [(m["path"], m["class"]) for m in run_json("show", path)["modules"]]


@pytest.mark.parametrize(
    ("name", "expected", "location"),
    [
        (
            "named",
            [("layer1", ""), ("layer1.0", ""), ("layer1.0.conv1", ""), ("layer1.0.relu", "")],
            None,
        ),
        ("torch_metadata", [("a", "Block"), ("a.b", "ReLU")], "net.py:7"),
        ("own_metadata", [("layers.0", "Block"), ("layers.0.act", "ReLU")], "net.py:12"),
        (
            "functions",
            [
                ("first", "Block"),
                ("first.Twice", "Twice"),
                ("second", "Block"),
                ("second.Twice", "Twice"),
            ],
            None,
        ),
    ],
)
def test_modules_are_recovered(name, expected, location, tmp_path):
    path = save(tmp_path / "m.onnx", SOUND_MODELS[name])
    assert modules(path) == expected
    assert run_json("show", path, "--nodes")["nodes"][0]["location"] == location


def test_a_module_that_is_called_again_is_listed_again(tmp_path):
    path = save(tmp_path / "m.onnx", chain("act/a", "act/b", "fc/c", "act/d"))
    assert modules(path) == [("act", ""), ("fc", ""), ("act", "")]


def test_show_lists_inputs_outputs_guards_and_parameters(tmp_path):
    model = parse("g (float[n, 2] x) => (float[n, 3] y) { y = MatMul(x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(np.ones((2, 3), np.float32), "w"))
    helper.set_model_props(model, {"truegraph.guards": "max(n, 1) % 2 == 0 (net.py:4)\nn > 0"})
    path = save(tmp_path / "m.onnx", model)
    shown = run_json("show", path)
    assert shown["format"] == "onnx"
    assert shown["inputs"] == [{"name": "x", "type": "f32[n, 2]"}]
    assert shown["outputs"] == [{"name": "y", "type": "f32[n, 3]"}]
    assert shown["guards"] == [
        {"condition": "max(n, 1) % 2 == 0", "location": "net.py:4"},
        {"condition": "n > 0", "location": None},
    ]
    assert shown["total"]["parameters"] == 6
    text = run("show", path).stdout
    assert (shown["total"]["multiply_adds"], shown["dynamic_axes_counted_as_one"]) == (6, True)
    assert "size of 1 on each dynamic axis" in text
    assert "Inputs\n  x  f32[n, 2]\n" in text
    assert "Guards\n  max(n, 1) % 2 == 0  net.py:4\n" in text


def test_nodes_show_attributes_constants_and_subgraphs(tmp_path):
    listing = run("show", save(tmp_path / "w", SOUND_MODELS["weights"]), "--nodes").stdout
    assert "h = onnx.Gemm(x, w: f32[2, 2], alpha=0.5, transB=1) -> f32[n, 2]\n" in listing
    assert "clipped = onnx.Clip(h, None, f32[]{9.5}) -> f32[n, 2]\n" in listing
    assert "y = onnx.Reshape(total, i64[2]{-1, 2}) -> f32[n, 2]\n" in listing
    assert "a = onnx.Cast(q: i8[2], to=f32) -> f32[2]\n" in listing
    nested = run("show", save(tmp_path / "s", SOUND_MODELS["subgraphs"]), "--nodes").stdout
    assert "    body(i, c, v):\n" in nested
    assert "        else_branch():\n          s = onnx.Add(v, x) -> f32[n, 2]\n" in nested


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = Add(x, other)", "f32[?, 6]"),  # either name may stand for 1
        ("y = Concat<axis = 1>(x, x)", "f32[n, 12]"),
        ("y = Concat<axis = 0>(x, x)", "f32[?, 6]"),
        ("s = Constant<value_ints = [-1, 2, 3]>()  y = Reshape(x, s)", "f32[n, 2, 3]"),
        ("s = Constant<value_ints = [-1, 3]>()  y = Reshape(x, s)", "f32[?, 3]"),
        (
            "s = Shape<end = 1>(x)  t = Constant<value_ints = [2, -1]>()"
            "u = Concat<axis = 0>(s, t)  y = Reshape(x, u)",
            "f32[n, 2, 3]",
        ),
        ("t = Transpose(other)  y = MatMul(x, t)", "f32[n, m]"),
        ("t = local.Unknown(x)  y = Add(x, t)", "f32[*]"),
    ],
)
def test_types_that_a_file_leaves_out_are_inferred(body, expected, tmp_path):
    model = parse(f"g (float[n, 6] x, float[m, 6] other) => (y) {{ {body} }}")
    assert run_json("show", save(tmp_path / "m", model))["outputs"][0]["type"] == expected


def test_a_chain_of_inferred_types_is_what_onnx_infers(tmp_path):
    model = SOUND_MODELS["shapes"]
    inferred = shape_inference.infer_shapes(model, strict_mode=True).graph.value_info
    nodes = run_json("show", save(tmp_path / "m", model), "--nodes")["nodes"]
    types = {node["outputs"][0]["name"]: node["outputs"][0]["type"] for node in nodes}
    for value in inferred[:5]:
        sizes = (str(axis.dim_value) for axis in value.type.tensor_type.shape.dim[1:])
        assert types[value.name] == f"f32[n, {', '.join(sizes)}]"
    assert (types["f"], types["q"]) == ("f32[n, 2, 35]", "f32[n, 4]")


def test_inference_completes_a_declared_type_but_never_changes_it(tmp_path):
    model = parse("g (float[n, 6] x) => (double[rows, ?] y, float[?] z) { y = Neg(x)  z = Neg(x) }")
    outputs = run_json("show", save(tmp_path / "m", model))["outputs"]
    assert [output["type"] for output in outputs] == ["f64[rows, 6]", "f32[?]"]


def test_types_that_are_no_tensors(tmp_path):
    inputs = run_json("show", save(tmp_path / "m", SOUND_MODELS["sequence"]))["inputs"]
    assert [entry["type"] for entry in inputs] == ["sequence<f32[2]>", "optional<i64[1]>"]


def test_depth_limits_the_table(model):
    assert "conv1" in run("show", model).stdout
    assert "conv1" not in run("show", model, "--depth", "2").stdout


def test_a_text_graph_is_functionalized_for_drawing(tmp_path):
    path = save(tmp_path / "m.tg", TEXT.encode())
    shown = run_json("show", path, "--nodes")
    assert shown["guards"] == [{"condition": "n > 1", "location": "model.py:3"}]
    assert shown["nodes"][-1]["op"] == "aten.copy_.default"
    assert run("tensorboard", path, "--logdir", tmp_path / "run").returncode == 0
    drawn = run_json("show", tmp_path / "run", "--nodes")["nodes"]
    assert (drawn[-1]["op"], drawn[-1]["module"]) == ("aten.select_scatter", "block")
    (file,) = run_json("check", path)["files"]
    assert [(f["kind"], f["subject"]) for f in file["findings"]] == [("unused-input", "unused")]


def test_a_text_graph_reads_the_same_from_another_editor(tmp_path):
    plain = save(tmp_path / "plain.tg", TEXT.encode())
    edited = save(tmp_path / "edited.tg", TEXT.replace("\n", " \t\r\n").encode("utf-8-sig"))
    assert run_json("diff", plain, edited) == {"changes": []}


# Files


def test_formats_are_told_by_content(tmp_path):
    contents = {"onnx": chain("a"), "tg": TEXT.encode(), "tensorboard": log(SOUND_GRAPH)}
    for kind, content in contents.items():
        for name in ("m.onnx", "m.tg", EVENT_FILE):
            assert run_json("show", save(tmp_path / name, content))["format"] == kind


def test_a_pipe_is_read():
    command = [PROGRAM, "show", "/dev/stdin", "--json"]
    result = subprocess.run(command, input=TEXT.encode(), capture_output=True, check=True)
    assert json.loads(result.stdout)["format"] == "tg"


def archive(member):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as contents:
        contents.writestr(member, "contents")
    return file.getvalue()


FOREIGN = {
    "empty": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "pickle": pickle.dumps({"weight": [1.0]}),
    "torch.save": archive("model/data.pkl"),
    "torch.export.save; `truegraph export`": archive("model/archive_format"),
    "TorchScript; `truegraph export`": archive("model/constants.pkl"),
    "zip archive; unpack": archive("model.onnx"),
    "gzip": gzip.compress(b"model"),
    "safetensors": (8).to_bytes(8, "little") + b'{"a":{}}',
    "HTML": b"<!DOCTYPE html><title>404</title>",
    "JSON": b'{"error": "no access"}',
    "UTF-16": TEXT.encode("utf-16"),
    "text, but without": b"import torch\n",
    "binary data": bytes(100),
    "single tensor": numpy_helper.from_array(np.ones(3, np.float32)).SerializeToString(),
    "truncated": SOUND_MODELS["weights"].SerializeToString()[:200],
}


@pytest.mark.parametrize("verdict", FOREIGN)
def test_a_foreign_file_is_named_for_what_it_is(verdict, tmp_path):
    save(tmp_path / "m.onnx", FOREIGN[verdict])
    result = run("show", "m.onnx", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("truegraph: cannot read m.onnx: ")
    assert verdict in result.stderr


def test_no_truncation_of_a_model_passes(tmp_path):
    whole = chain("a", "b").SerializeToString()
    # The model's last field imports a domain that nothing uses.
    sizes = range(len(whole) - len(b"..\n\5local.."))
    paths = [save(tmp_path / str(size), whole[:size]) for size in sizes]
    assert "ok" not in {file["status"] for file in run_json("check", *paths, status=2)["files"]}


def test_a_device_is_refused():
    assert "neither a file nor a pipe" in run("show", os.devnull).stderr


def nested_ifs(depth):
    """Encoded by hand, since protobuf's own library has a lower limit."""
    graph = b""
    for _ in range(depth):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    return b"\x08\x0a" + field(7, graph)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def header(number, size):
    return varint(number << 3 | 2) + varint(size)


def field(number, contents):
    return header(number, len(contents)) + contents


PAST_LIMITS = {
    "64 levels of nesting": lambda: nested_ifs(500),
    "16384 bytes in a name": lambda: chain("n" * 16385),
    "64 axes": lambda: parse(f"g (float[{', '.join('1' * 65)}] x) => (float x) {{}}"),
    "4194304 nodes": lambda: b"\x08\x0a" + field(7, field(1, b"") * (2**22 + 1)),
}


@pytest.mark.parametrize("limit", PAST_LIMITS)
def test_limits(limit, tmp_path):
    result = run("show", save(tmp_path / "m.onnx", PAST_LIMITS[limit]()))
    assert result.returncode == 2
    assert f"past the limit of {limit}" in result.stderr


def test_the_limits_themselves_are_allowed(tmp_path):
    for contents in (nested_ifs(64), chain("n" * 16384), chain("a/" * 8000 + "b")):
        for command in every_command(save(tmp_path / "m.onnx", contents), tmp_path):
            assert run(*command).stderr == ""


def test_functions_that_double_forty_times_are_not_all_expanded(tmp_path):
    functions = "".join(
        f"<function> F{i} (a) => (b) {{ t = local.F{i + 1}(a)  b = local.F{i + 1}(t) }}"
        for i in range(40)
    )
    model = parse("g (float x) => (float y) { y = local.F0(x) }" + functions)
    assert (
        1000
        < run_json("show", save(tmp_path / "m", model), "--depth=1")["total"]["operators"]
        < 1e5
    )


HOSTILE = "a\x1b[2J\x07\r\n\x9b\u202e\x7f\0z"


def hostile_model():
    model = chain(f"{HOSTILE}/{HOSTILE}", op=HOSTILE)
    node = model.graph.node[0]
    node.domain = model.producer_name = model.graph.name = HOSTILE
    node.input.append(HOSTILE + "?")
    node.attribute.append(helper.make_attribute(HOSTILE, HOSTILE))
    node.metadata_props.add(key="truegraph.source", value=HOSTILE + ":1")
    model.graph.input.append(helper.make_tensor_value_info(HOSTILE, TensorProto.FLOAT, [HOSTILE]))
    helper.set_model_props(model, {HOSTILE: HOSTILE, "truegraph.guards": HOSTILE})
    return model.SerializeToString().replace(b"z", b"\xff")


@pytest.mark.parametrize(
    "contents",
    [hostile_model(), log(path_of(HOSTILE, HOSTILE, op=HOSTILE)), b"truegraph 1\n\x1b[2J"],
    ids=["onnx", "events", "text"],
)
def test_no_control_character_reaches_the_terminal(contents, tmp_path):
    for command in every_command(save(tmp_path / "\x1b[31m\n.onnx", contents), tmp_path):
        result = subprocess.run([PROGRAM, *command], capture_output=True, check=False)
        assert result.returncode in (0, 1, 2)
        assert (result.stdout + result.stderr).decode().replace("\n", "").isprintable()
        if "--json" in command and result.stdout:
            json.loads(result.stdout)


def test_json_keeps_names_exactly(tmp_path):
    name = 'q"\\\x1b\u00e9\u4e16\U0001f600'
    shown = run_json("show", save(tmp_path / "m", chain(name)), "--nodes")
    assert shown["nodes"][0]["name"] == name


@pytest.mark.parametrize("kind", FAULTY_MODELS)
def test_a_faulty_model_can_still_be_shown_and_drawn(kind, tmp_path):
    path = save(tmp_path / "m.onnx", FAULTY_MODELS[kind])
    assert f"[{kind}]" in run("show", path).stdout
    assert run("draw", path, "-o", tmp_path / "m.dot").returncode == 0
    assert "truegraph check" in run("tensorboard", path, "--logdir", tmp_path / "run").stdout
    assert run("check", tmp_path / "run").returncode == 0


def write_sparse_model(path, count, size):
    """Weights of zeros that take no room on the disk."""
    preambles = []
    for i in range(count):
        tensor = TensorProto(name=f"w{i}", dims=[size // 4], data_type=TensorProto.FLOAT)
        fields = tensor.SerializeToString() + header(9, size)
        preambles.append(header(5, len(fields) + size) + fields)
    model = chain("sum", op="Sum")
    model.graph.node[0].input.extend(f"w{i}" for i in range(count))
    graph = model.graph.SerializeToString()
    model.ClearField("graph")
    total = len(graph) + sum(map(len, preambles)) + count * size
    with path.open("wb") as file:
        file.write(model.SerializeToString() + header(7, total))
        for preamble in preambles:
            file.write(preamble)
            file.seek(size, os.SEEK_CUR)
        file.write(graph)


# A process inherits the peak of the one that starts it, so a small one stands between.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def show_and_measure(path):
    """The JSON, and the peak of memory in bytes."""
    command = [sys.executable, "-S", "-c", MEASURE, PROGRAM, "show", path, "--json"]
    shown, peak = subprocess.check_output(command, text=True).splitlines()
    return json.loads(shown), int(peak) * (1 if sys.platform == "darwin" else 1024)


def test_inference_keeps_no_memory_for_its_steps(tmp_path):
    model = chain(*map(str, range(1000)), op="MaxPool")
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", TensorProto.FLOAT, [1] * 64))
    for node in model.graph.node:
        for name in ("kernel_shape", "strides", "dilations"):
            node.attribute.append(helper.make_attribute(name, [1] * 62))
    assert show_and_measure(save(tmp_path / "m", model))[1] < 50e6


def test_showing_three_gigabytes_takes_under_fifty_megabytes(tmp_path):
    path = tmp_path / "large.onnx"
    write_sparse_model(path, count=1500, size=2**21)
    shown, peak = show_and_measure(path)
    assert shown["total"]["parameters"] == 1500 * 2**19
    assert peak < 50e6
    path.unlink()


# Writing


def test_draw_makes_the_format_of_the_extension(model, tmp_path):
    assert run("draw", model, "-o", tmp_path / "m.svg", "--depth", "3").returncode == 0
    assert "conv1" in (tmp_path / "m.svg").read_text()
    refusal = run("draw", model, "-o", tmp_path / "m.gif")
    assert refusal.returncode == 2
    assert "svg" in refusal.stderr
    assert not (tmp_path / "m.gif").exists()


def test_a_full_disk_leaves_the_earlier_picture(model, tmp_path):
    picture = save(tmp_path / "out" / "m.dot", b"earlier")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))

    for command in (["draw", "-o", picture], ["tensorboard", "--logdir", picture.parent]):
        result = run(*command, model, preexec_fn=limit_files)
        assert (result.returncode, result.stdout) == (2, "")
        assert "cannot write" in result.stderr
        assert list(picture.parent.iterdir()) == [picture]
        assert picture.read_bytes() == b"earlier"


def test_output_that_cannot_be_written_is_an_error(model):
    with model.open() as read_only:
        command = [PROGRAM, "show", model]
        result = subprocess.run(command, stdout=read_only, stderr=subprocess.PIPE, check=False)
    assert result.returncode == 2
    assert b"cannot write the output" in result.stderr


def test_show_marks_memory_that_leaves_out_dynamic_results(tmp_path):
    path = tmp_path / "model.onnx"
    call = torch.ones(2, 3), torch.ones(4)
    truegraph.export_onnx(lambda x, y: (x.exp(), y.exp()), call, path, dynamic={"x": {0: "n"}})
    assert ">= 16 B" in run("show", path).stdout
