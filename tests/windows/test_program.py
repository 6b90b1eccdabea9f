"""The Windows program, under Wine, gives what this system's gives. `make test-cross` builds it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
import truegraph
import viewed_models as models
from graph_files import FAULTY_MODELS, PROGRAM, save, with_external_weight
from torch import nn
from torch.utils.tensorboard import SummaryWriter

ROOT = Path(__file__).parents[2]
WINDOWS_PROGRAM = ROOT / "build/cross/windows/truegraph.exe"
FOLDER = "mes modèles 模型"
RELEASED = ["backward.tg", "expressions.tg", "profiled.tg", "regions.tg", "run"]
FILES = ["réseau 1.onnx", "encoder.onnx", "values.tg", "torch's run", *RELEASED]


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    """The environment of a new Wine, whose server stays up between programs."""
    environment = os.environ | {
        "WINEPREFIX": str(tmp_path_factory.mktemp("wine")),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
        "LC_ALL": "C.UTF-8",
    }
    quiet = {"env": environment, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run(["wineserver", "--persistent"], check=True, **quiet)
    try:
        subprocess.run(["wine", "wineboot"], check=True, **quiet)
        yield environment
    finally:
        subprocess.run(["wineserver", "--kill"], check=False, **quiet)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files") / FOLDER
    shutil.copytree(ROOT / "tests/data/released", folder)
    for blocks in (1, 2):
        path, dynamic = folder / f"réseau {blocks}.onnx", {"x": {0: "batch"}}
        model = models.Small(blocks).eval()
        truegraph.export_onnx(model, models.image(), path, dynamic=dynamic, external_data=True)
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 64, batch_first=True), 4)
    truegraph.export_onnx(encoder.eval(), torch.randn(2, 5, 32), folder / "encoder.onnx")
    graph = truegraph.capture(models.with_nan_in(7), torch.randn(2, 8), values=True)
    graph.save(folder / "values.tg")
    with SummaryWriter(folder / "torch's run") as writer:
        writer.add_graph(models.Small(), models.image())
    for name, model in FAULTY_MODELS.items():
        save(folder / "faulty" / f"{name}.onnx", model)
    return folder


class System:
    """A program, and a folder of its own in which it finds the files."""

    def __init__(self, command, environment, folder, files):
        self.command, self.environment, self.folder = command, environment, folder
        shutil.copytree(files, folder / FOLDER)

    def run(self, *arguments):
        done = subprocess.run(
            [*self.command, *arguments], capture_output=True, cwd=self.folder, env=self.environment
        )
        return done.returncode, done.stdout.decode(), done.stderr.decode()


@pytest.fixture
def here(tmp_path, files):
    return System([PROGRAM], None, tmp_path / "here", files)


@pytest.fixture
def windows(tmp_path, files, wine):
    return System(["wine", WINDOWS_PROGRAM], wine, tmp_path / "windows", files)


@pytest.fixture
def on_both(here, windows):
    """Runs a command on each system, and returns the exit status and the output that they share."""

    def run(*arguments):
        status, output, errors = here.run(*arguments)
        assert windows.run(*arguments) == (status, output, errors)
        return status, output + errors

    return run


@pytest.mark.parametrize("name", FILES)
def test_show_and_check(on_both, name):
    for options in ([], ["--nodes"], ["--nodes", "--json"]):
        assert on_both("show", f"{FOLDER}/{name}", *options)[0] == 0
    assert name in on_both("check", f"{FOLDER}/{name}")[1]


def test_check_finds_the_same_faults(on_both, files):
    paths = [f"{FOLDER}/faulty/{path.name}" for path in (files / "faulty").iterdir()]
    assert on_both("check", *paths)[0] == 1


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_diff(on_both, options):
    one, two = f"{FOLDER}/réseau 1.onnx", f"{FOLDER}/réseau 2.onnx"
    assert on_both("diff", one, two, *options)[0] == 1
    assert on_both("diff", one, one, *options)[0] == 0


@pytest.mark.parametrize("name", FILES)
def test_draw(on_both, here, windows, name):
    for picture in (f"{FOLDER}/vue générale.html", "图.dot"):
        (windows.folder / picture).write_text("an earlier picture")
        assert on_both("draw", f"{FOLDER}/{name}", "-o", picture, "--source")[0] == 0
        assert (windows.folder / picture).read_bytes() == (here.folder / picture).read_bytes()
    assert not list(windows.folder.rglob("*.tmp"))


def test_tensorboard(on_both, here, windows):
    logdir = "nouveaux essais/été"
    for name in FILES:  # each graph replaces the one before
        assert on_both("tensorboard", f"{FOLDER}/{name}", "--logdir", logdir)[0] == 0
        assert models.read_nodes(windows.folder / logdir) == models.read_nodes(here.folder / logdir)


@pytest.mark.parametrize(
    "arguments",
    [
        ["show", "pas là.onnx"],
        ["show", f"{FOLDER}/README.md"],
        ["draw", f"{FOLDER}/values.tg", "-o", "pas là/a.html"],
        ["draw", f"{FOLDER}/values.tg", "-o", "a.jpeg"],
        ["tensorboard", f"{FOLDER}/values.tg", "--logdir", f"{FOLDER}/values.tg"],
    ],
)
def test_errors(on_both, arguments):
    assert on_both(*arguments)[0] == 2


def test_drives_backslashes_and_long_paths(here, windows):
    deep = windows.folder.joinpath(*["é" * 50] * 6)
    on_drive = "Z:" + str(deep).replace("/", "\\")
    assert windows.run("tensorboard", f"{FOLDER}\\réseau 1.onnx", "--logdir", on_drive)[0] == 0
    assert models.read_nodes(deep)
    shutil.copytree(windows.folder / FOLDER, deep / FOLDER)
    assert windows.run("check", "--strict", f"{on_drive}\\{FOLDER}\\réseau 1.onnx")[0] == 0


@pytest.mark.parametrize("location", ["..\\w.bin", "Z:\\w.bin", "\\w.bin"])
def test_external_data_stays_in_the_models_folder(windows, location):
    save(windows.folder / "w.bin", bytes(16))
    save(windows.folder / FOLDER / "m.onnx", with_external_weight(location))
    assert "external-data-outside" in windows.run("check", f"{FOLDER}/m.onnx", "--json")[1]


def test_dot_is_run_from_the_path_with_its_streams(windows, tmp_path):
    command = ["draw", f"{FOLDER}/encoder.onnx", "-o"]
    assert "`dot` is not on PATH" in windows.run(*command, "a.svg")[2]
    source = Path(__file__).with_name("echo.c")
    subprocess.run(["x86_64-w64-mingw32-gcc", source, "-o", tmp_path / "dot.exe"], check=True)
    windows.environment = windows.environment | {"WINEPATH": f"Z:{tmp_path}"}
    assert windows.run(*command, "a.svg")[0] == windows.run(*command, "a.dot")[0] == 0
    drawn, dot = ((windows.folder / name).read_text() for name in ("a.svg", "a.dot"))
    assert drawn == "-Tsvg\n" + dot


@pytest.mark.parametrize("place", ["on path", "environment", "environment/Scripts"])
def test_export_hands_its_arguments_and_status_on(windows, tmp_path, place):
    for folder in ("on path", "environment/Scripts"):
        (tmp_path / folder).mkdir(parents=True)
    windows.command = ["wine", shutil.copy(WINDOWS_PROGRAM, tmp_path / "environment/Scripts")]
    assert "export needs Python" in windows.run("export", "m.pt2")[2]
    source, python = Path(__file__).with_name("python.c"), tmp_path / place / "python.exe"
    subprocess.run(["x86_64-w64-mingw32-gcc", source, "-o", python], check=True)
    windows.environment = windows.environment | {"WINEPATH": f"Z:{tmp_path}/on path"}
    words = ["a b", "", 'say "x"', "dir\\", 'a\\\\"b', "c:\\d"]
    status, output, _ = windows.run("export", *words)
    assert (status, output.splitlines()) == (7, ["-P", "-m", "truegraph._command", *words])
