"""`truegraph check` on ONNX models and TensorBoard logs, and the repair of logs."""

import os

import pytest
from graph_files import (
    BROKEN_LOGS,
    EMPTY_LOGS,
    EVENT_FILE,
    FAULTY_MODELS,
    SIGNATURE,
    SOUND_GRAPH,
    SOUND_MODELS,
    TORCH_GRAPH,
    chain,
    findings,
    flip,
    graph_def,
    log,
    parse,
    path_of,
    records,
    run,
    run_json,
    save,
    with_external_weight,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.compat.proto import event_pb2

import onnx

# ONNX


@pytest.mark.parametrize("name", SOUND_MODELS)
def test_what_the_checker_accepts_is_fine(name, tmp_path):
    onnx.checker.check_model(SOUND_MODELS[name])
    assert findings(save(tmp_path / "m.onnx", SOUND_MODELS[name])) == {}


@pytest.mark.parametrize("kind", FAULTY_MODELS)
def test_each_fault_is_named(kind, tmp_path):
    path = save(tmp_path / "m.onnx", FAULTY_MODELS[kind])
    with pytest.raises(onnx.checker.ValidationError):
        onnx.checker.check_model(path)
    assert findings(path) == {kind: "fault"}
    assert run("check", path).returncode == 1


BRANCHES = """{{ c = Constant<value = bool {{1}}>()
    y = If(c) <then_branch = t () => (float[n] r) {{ r = Add(x, {0}) }},
               else_branch = e () => (float[n] s) {{ s = Neg(x) }}>  {1} }}"""


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("{ z = Relu(x) }", "dangling-edge", "provides the output `y`"),
        ("{ y = Add(x, y) }", "cycle", "Add -> Add"),
        ("{ [a] p = Add(x, y) [b] q = Neg(p) [c] y = Neg(q) }", "cycle", "a -> b -> c -> a"),
        (BRANCHES.format("y", ""), "cycle", "If -> If"),
        (BRANCHES.format("late", "late = Neg(x)"), "out-of-order", "`If`"),
        (BRANCHES.format("s", ""), "dangling-edge", "reads `s`"),
        ("{ y = local.F(x) } <function> F (a) => (b) { b = local.F(a) }", "cycle", "calls itself"),
        ("{ y = local.F(x) } <function> F (a) => (b) { b = Add(a, x) }", "dangling-edge", "`x`"),
    ],
)
def test_faults_in_outputs_subgraphs_and_functions(body, kind, words, tmp_path):
    result = run("check", save(tmp_path / "m.onnx", parse(SIGNATURE + body)))
    (fault,) = [line for line in result.stdout.splitlines() if line.startswith("  fault")]
    assert fault.endswith(f"[{kind}]")
    assert words in fault


def test_a_field_of_the_wrong_wire_type_is_skipped(tmp_path):
    model = chain("a")
    model.graph.MergeFromString(bytes([onnx.GraphProto.OUTPUT_FIELD_NUMBER << 3, 1]))
    onnx.checker.check_model(model)
    assert findings(save(tmp_path / "m.onnx", model)) == {}


def test_a_long_model_in_reverse_is_sorted(tmp_path):
    model = chain(*map(str, range(100_000)))
    model.graph.node.reverse()
    assert findings(save(tmp_path / "m.onnx", model)) == {"out-of-order": "fault"}


def test_many_faults_of_a_kind_are_counted(tmp_path):
    model = chain("sum", op="Sum")
    model.graph.node[0].input.extend(f"gone{i}" for i in range(25))
    lines = run("check", save(tmp_path / "m.onnx", model)).stdout.splitlines()
    assert len(lines) == 12
    assert "are 15 more" in lines[-1]


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (parse("g (float x, float z) => (float y) { y = Neg(x)  dead = Neg(z) }"), "unused-input"),
        (
            parse("g (float x) => (float x, float y) <float w = {1}> { y = Neg(w) }"),
            "constant-output",
        ),
        (chain("same", "same"), "duplicate-node-name"),
        *(
            (
                parse(f"{SIGNATURE} {{ a, b = local.F(x)  y = Add(a, b) }} <function> F {rest}"),
                "missing-function-output",
            )
            for rest in ("(a) => (b) { b = Neg(a) }", "(a) => (b, c) { b = Neg(a) }")
        ),
    ],
)
def test_warnings_are_faults_only_when_strict(model, kind, tmp_path):
    onnx.checker.check_model(model)
    path = save(tmp_path / "m.onnx", model)
    assert findings(path) == {kind: "warning"}
    assert run("check", path).returncode == 0
    assert run("check", path, "--strict").returncode == 1


def test_every_file_is_checked_and_the_worst_decides(tmp_path):
    faulty = save(tmp_path / "faulty", FAULTY_MODELS["cycle"])
    fine = save(tmp_path / "fine", chain("a"))
    assert run("check", faulty, fine).returncode == 1
    report = run_json("check", tmp_path / "missing", faulty, fine, status=2)
    assert [file["status"] for file in report["files"]] == ["unreadable", "faulty", "ok"]
    assert "No such file" in report["files"][0]["error"]


@pytest.mark.parametrize(
    ("location", "entries", "kind"),
    [
        ("data/w.bin", {}, None),
        ("data/../data/w.bin", {"offset": 16, "length": 16}, None),
        ("link_inside", {}, None),
        ("data/w.bin", {"offset": 17}, "missing-external-data"),
        ("data/w.bin", {"offset": -1}, "missing-external-data"),
        ("data/w.bin", {"offset": 2**64 - 8, "length": 16}, "missing-external-data"),
        ("data/w.bin", {"length": 8}, "bad-tensor"),
        ("", {}, "missing-external-data"),
        ("data", {}, "missing-external-data"),
        ("pipe", {}, "missing-external-data"),
        ("../model-2/w.bin", {}, "external-data-outside"),
        ("{outside}", {}, "external-data-outside"),
        ("link_outside", {}, "external-data-outside"),
        ("folder_outside/w.bin", {}, "external-data-outside"),
    ],
)
def test_external_data_stays_in_the_models_folder(location, entries, kind, tmp_path):
    folder = tmp_path / "model"
    outside = save(tmp_path / "model-2" / "w.bin", bytes(32))
    (folder / "link_inside").parent.mkdir()
    (folder / "link_inside").symlink_to(save(folder / "data" / "w.bin", bytes(32)))
    (folder / "link_outside").symlink_to(outside)
    (folder / "folder_outside").symlink_to(outside.parent)
    os.mkfifo(folder / "pipe")
    model = with_external_weight(location.format(outside=outside), **entries)
    assert findings(save(folder / "m.onnx", model)) == ({kind: "fault"} if kind else {})


def test_a_download_cache_of_links_is_fine(tmp_path):
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    (snapshot / "m.onnx").symlink_to(save(tmp_path / "blobs" / "1", with_external_weight("w.bin")))
    (snapshot / "w.bin").symlink_to(save(tmp_path / "blobs" / "2", bytes(16)))
    assert run("check", "m.onnx", cwd=snapshot).stdout == "m.onnx: ok\n"


# TensorBoard


def graph_in(logdir):
    """The nodes as TensorBoard's own loader has them."""
    return EventAccumulator(str(logdir)).Reload().Graph().node


def repair(source, tmp_path):
    logdir = tmp_path / "repaired"
    assert run("tensorboard", source, "--logdir", logdir).returncode == 0
    return logdir


def test_a_sound_log_is_fine(tmp_path):
    assert findings(save(tmp_path / EVENT_FILE, log(SOUND_GRAPH))) == {}
    longest = path_of(*(f"relu[{i}]" for i in range(1500)))
    assert findings(save(tmp_path / EVENT_FILE, log(longest))) == {}
    assert findings(save(tmp_path / "renamed", log(SOUND_GRAPH))) == {"file-name": "warning"}


@pytest.mark.parametrize("name", BROKEN_LOGS)
def test_each_cause_is_named_and_repaired(name, tmp_path):
    kind, severity, contents = BROKEN_LOGS[name]
    path = save(tmp_path / "run" / EVENT_FILE, contents)
    assert findings(path)[kind] == severity
    assert run("check", path.parent).returncode == (severity == "fault")

    logdir = repair(path, tmp_path)
    assert set(findings(logdir)) <= {"unused-input", "constant-output"}
    nodes = graph_in(logdir)
    names = {node.name for node in nodes}
    assert len(names) == len(nodes)
    assert all(all(name.split("/")) for name in names)
    assert {source.split(":")[0] for node in nodes for source in node.input} <= names
    assert (
        sum("::" in node.op for node in nodes) == run_json("show", path)["total"]["operators"] > 0
    )


@pytest.mark.parametrize("name", EMPTY_LOGS)
def test_a_log_without_nodes_is_named_but_not_drawn(name, tmp_path):
    kind, contents = EMPTY_LOGS[name]
    path = save(tmp_path / EVENT_FILE, contents)
    assert findings(path)[kind] == "fault"
    assert run("tensorboard", path, "--logdir", tmp_path / "repaired").returncode == 2
    assert not (tmp_path / "repaired").exists()


def test_damage_to_a_record_of_scalars_is_found(tmp_path):
    contents = flip(log(SOUND_GRAPH) + records(event_pb2.Event(step=1)), -1)
    assert findings(save(tmp_path / EVENT_FILE, contents)) == {"bad-checksum": "fault"}


def test_the_repair_joins_a_row_where_the_meaning_is_plain(tmp_path):
    path = save(tmp_path / EVENT_FILE, BROKEN_LOGS["row"][2])
    inputs = {node.name: node.input for node in graph_in(repair(path, tmp_path))}
    assert [inputs[f"s{i}/relu"] for i in range(1, 12)] == [[f"s{i}/relu"] for i in range(11)]


def test_the_repair_of_torchs_graph_opens_on_the_architecture(tmp_path):
    path = save(tmp_path / EVENT_FILE, log(TORCH_GRAPH))
    assert findings(path) == {"root-scope": "warning"}
    assert {node.name: list(node.input) for node in graph_in(repair(path, tmp_path))} == {
        "x": [],
        "act/relu": ["x"],
        "conv/weight": [],
        "conv/conv2d": ["act/relu", "conv/weight"],
        "act[2]/relu": ["conv/conv2d"],
        "output.1": ["act[2]/relu"],
    }


def test_a_run_can_be_repaired_in_place(tmp_path):
    path = save(tmp_path / EVENT_FILE, log(path_of("/a/relu", "/b/relu"), step=1000))
    before = path.read_bytes()
    assert run("tensorboard", tmp_path, "--logdir", tmp_path).returncode == 0
    assert findings(tmp_path) == {}
    assert [node.name for node in graph_in(tmp_path)] == ["x", "a/relu", "b/relu", "y"]
    assert path.read_bytes() == before


def test_a_repaired_log_is_stable(tmp_path):
    first = repair(save(tmp_path / "m.onnx", SOUND_MODELS["functions"]), tmp_path / "first")
    second = repair(first, tmp_path / "second")
    assert run_json("diff", first, second) == {"changes": []}
    assert [n.name for n in graph_in(first)] == [n.name for n in graph_in(second)]


def test_a_result_is_cited_by_its_number(tmp_path):
    graph = graph_def(("x", "Input"), ("s", "Split", "x"), ("f", "Sub", "s:2", "^s"))
    split, sub = run_json("show", save(tmp_path / EVENT_FILE, log(graph)), "--nodes")["nodes"]
    results = [result["name"] for result in split["outputs"]]
    assert sub["inputs"] == [results[2], results[0]]


def test_a_run_shows_its_last_graph(tmp_path):
    save(tmp_path / "logs" / "run" / "b.tfevents", log(path_of("new"), step=2))
    save(tmp_path / "logs" / "run" / "a.tfevents", log(path_of("old"), step=1))
    save(tmp_path / "logs" / "run" / "c.tfevents", b"")
    save(tmp_path / "logs" / "run" / "notes.txt", b"not read")
    assert findings(tmp_path / "logs") == {}
    assert run_json("show", tmp_path / "logs", "--nodes")["nodes"][0]["name"] == "new"


def test_a_directory_must_hold_one_run(tmp_path):
    assert "holds no event file" in run("show", tmp_path).stderr
    for name in "ab":
        save(tmp_path / name / EVENT_FILE, log(SOUND_GRAPH))
    assert "holds 2 runs; name one of them: ./a, ./b" in run("show", ".", cwd=tmp_path).stderr
