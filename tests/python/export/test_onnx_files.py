"""Where the bytes go: paths, files and external data, whole or not at all."""

import contextlib
import errno
import io
import multiprocessing
import os
import resource
import signal
import stat
import sys

import pytest
import torch
import truegraph
from exported import run, session_of
from torch import nn
from truegraph._export import file as onnx_file

import onnx

X = torch.randn(1, 2, 64)


def layers():
    return nn.Sequential(nn.Linear(64, 64), nn.Linear(64, 5))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_holds(path, model):
    onnx.checker.check_model(path, full_check=True)
    torch.testing.assert_close(run(session_of(str(path)), X), [model(X)])


class Trickle(io.RawIOBase):
    """Takes less than it is given, as an unbuffered file may."""

    def __init__(self):
        self.data = b""

    def write(self, data):
        self.data += data[:1000]
        return len(data[:1000])


def test_every_kind_of_destination_gets_the_same_bytes(tmp_path):
    model, memory, trickle = layers(), io.BytesIO(), Trickle()
    with open(tmp_path / "open", "wb") as file:
        for f in (
            tmp_path / "é",
            str(tmp_path / "b"),
            bytes(tmp_path / "c"),
            file,
            memory,
            trickle,
        ):
            truegraph.export_onnx(model, X, f)
    assert len(contents(tmp_path)) == 4
    assert {*contents(tmp_path).values(), trickle.data} == {memory.getvalue()}
    assert_holds(tmp_path / "b", model)


def test_a_missing_folder_is_an_os_error(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent/model\.onnx"):
        truegraph.export_onnx(layers(), X, tmp_path / "absent" / "model.onnx")


def test_an_error_from_the_file_object_passes_through():
    file = io.BytesIO()
    file.close()
    with pytest.raises(ValueError, match="closed file"):
        truegraph.export_onnx(layers(), X, file)


def test_external_data_lies_beside_the_model_and_moves_with_it(tmp_path):
    model = layers()
    (tmp_path / "a").mkdir()
    truegraph.export_onnx(model, X, tmp_path / "a" / "model.onnx", external_data=True)
    folder = (tmp_path / "a").rename(tmp_path / "b")
    files = contents(folder)
    assert files.keys() == {"model.onnx", "model.onnx.data"}
    assert len(files["model.onnx"]) < model[0].weight.nbytes < len(files["model.onnx.data"])
    assert_holds(folder / "model.onnx", model)


def test_a_second_export_replaces_both_files(tmp_path):
    for model in (layers(), nn.Linear(64, 9)):
        truegraph.export_onnx(model, X, tmp_path / "model.onnx", external_data=True)
        assert contents(tmp_path).keys() == {"model.onnx", "model.onnx.data"}
        assert_holds(tmp_path / "model.onnx", model)


def test_the_data_file_is_as_private_as_it_was_or_as_its_model(tmp_path):
    path, data = tmp_path / "model.onnx", tmp_path / "model.onnx.data"
    path.touch(0o600)
    truegraph.export_onnx(layers(), X, path, external_data=True)
    assert stat.S_IMODE(data.stat().st_mode) == 0o600
    data.chmod(0o640)
    truegraph.export_onnx(layers(), X, path, external_data=True)
    assert [stat.S_IMODE(one.stat().st_mode) for one in (path, data)] == [0o600, 0o640]


def test_a_link_never_pairs_one_models_graph_with_anothers_data(tmp_path):
    target, near, far = tmp_path / "v1/model.onnx", tmp_path / "v1/latest.onnx", tmp_path / "m.onnx"
    target.parent.mkdir()
    truegraph.export_onnx(layers(), X, target, external_data=True)
    near.symlink_to(target.name)
    far.symlink_to(target)
    model = layers()
    truegraph.export_onnx(model, X, near, external_data=True)
    with pytest.raises(truegraph.Error, match="a link into another directory"):
        truegraph.export_onnx(layers(), X, far, external_data=True)
    assert_holds(target, model)
    assert_holds(near, model)


def test_exports_to_one_path_leave_one_whole_model(tmp_path):
    path, models = tmp_path / "model.onnx", [layers(), nn.Sequential(layers(), nn.Tanh())]
    graphs = [truegraph.capture(model, X) for model in models]
    forking = multiprocessing.get_context("fork")
    barrier = forking.Barrier(3, timeout=60)

    def export_in_rounds(graph):
        for _ in range(100):
            barrier.wait()
            graph.to_onnx(path, external_data=True)
            barrier.wait()

    for graph in graphs:
        forking.Process(target=export_in_rounds, args=(graph,), daemon=True).start()
    for _ in range(100):
        barrier.wait()
        barrier.wait()
        (found,) = run(session_of(str(path)), X)
        assert any(torch.allclose(found, model(X), atol=1e-5) for model in models)
        assert contents(tmp_path).keys() == {"model.onnx", "model.onnx.data"}


def test_a_model_past_2_gib_is_refused_where_it_cannot_have_external_data(tmp_path):
    model = nn.Embedding(1, 64)
    model.weight = nn.Parameter(torch.ones(1, 64).expand(9 << 20, 64))
    graph, memory = truegraph.capture(model, torch.tensor([0])), io.BytesIO()
    for f, external in ((memory, None), (tmp_path / "model.onnx", False)):
        with pytest.raises(truegraph.UnsupportedError, match=r"2\.[23] GiB"):
            graph.to_onnx(f, external_data=external)
    assert not contents(tmp_path) and not memory.getvalue()


@contextlib.contextmanager
def disk_with_room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("external", [False, True])
def test_a_full_disk_leaves_the_earlier_files(tmp_path, external):
    truegraph.export_onnx(layers(), X, tmp_path / "model.onnx", external_data=external)
    before = contents(tmp_path)
    with pytest.raises(OSError, match=r"model\.onnx") as failure, disk_with_room_for(10_000):
        truegraph.export_onnx(layers(), X, tmp_path / "model.onnx", external_data=external)
    assert failure.value.errno == errno.EFBIG
    assert contents(tmp_path) == before


@pytest.mark.parametrize("external", [False, True])
def test_an_interrupt_leaves_the_earlier_files(tmp_path, monkeypatch, external):
    truegraph.export_onnx(layers(), X, tmp_path / "model.onnx", external_data=external)
    before = contents(tmp_path)

    def interrupt(bar, done, total):
        assert len(os.listdir(tmp_path)) > len(before) and done < total
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(onnx_file._ProgressBar, "update", interrupt)
    with pytest.raises(KeyboardInterrupt):
        large = nn.Embedding.from_pretrained(torch.zeros(5 << 20, 1))
        truegraph.export_onnx(
            large, torch.tensor([0]), tmp_path / "model.onnx", external_data=external
        )
    assert contents(tmp_path) == before


class Stderr(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty = lambda: is_terminal


@pytest.mark.parametrize(
    ("rows", "is_terminal", "is_shown"), [(64, True, True), (64, False, False), (1, True, False)]
)
def test_a_terminal_shows_the_progress_of_large_weights(monkeypatch, rows, is_terminal, is_shown):
    monkeypatch.setattr(sys, "stderr", Stderr(is_terminal))
    model = nn.Embedding.from_pretrained(torch.empty(rows << 20, 1))
    truegraph.export_onnx(model, torch.tensor([0]), os.devnull, check=False)
    shown = sys.stderr.getvalue()
    assert shown.endswith(f"[{'#' * 30}] 0.25 of 0.25 GiB\n") if is_shown else not shown
    assert not is_shown or f"[{'#' * 15:30}]" in shown


@pytest.mark.parametrize("destination", ["path", "external", "memory", "pipe"])
def test_no_byte_shows_of_a_capture_that_differs_from_a_plain_call(tmp_path, destination):
    def model(x):
        return x + torch.compiler.is_compiling() + weight

    weight, memory = torch.ones(8, 64, 1, 1), io.BytesIO()
    reader, writer = os.pipe()
    f = {"memory": memory, "pipe": f"/dev/fd/{writer}"}.get(destination, tmp_path / "model.onnx")
    with pytest.raises(truegraph.Error, match="While it is captured, `output` differs"):
        truegraph.export_onnx(model, X, f, external_data=destination == "external")
    os.close(writer)
    with open(reader, "rb") as pipe:
        assert not (pipe.read() or memory.getvalue() or contents(tmp_path))


def test_the_plain_call_has_the_users_autocast(tmp_path):
    with torch.autocast("cpu", torch.float16):
        truegraph.export_onnx(layers(), X, tmp_path / "model.onnx")
    assert run(session_of(str(tmp_path / "model.onnx")), X)[0].dtype == torch.float16


def test_the_sizes_of_a_split_stay_out_of_external_data(tmp_path):
    weight = torch.rand(300)

    def model(x):
        return torch.cat([piece.cumsum(0) for piece in (x * weight).split([2] * 149 + [1, 1])])

    truegraph.export_onnx(model, weight, tmp_path / "m.onnx", external_data=True)
    assert (tmp_path / "m.onnx.data").exists()
    torch.testing.assert_close(run(session_of(tmp_path / "m.onnx"), weight)[0], model(weight))
