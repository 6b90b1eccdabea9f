"""Pictures, summaries and profiles leave out nothing that matters, and make nothing up."""

import shutil
import subprocess
import sys
import time

import pytest
import torch
import truegraph
import viewed_models as models
from graph_files import graph_def, log, run_json
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn
from viewed_models import Picture, table

from onnx import parser, save

pytestmark = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
X = torch.ones(2, 8)


def layers(model, folder, **options):
    """The title and the details of each box of a `Deep`, from the first to the last."""
    boxes = Picture(truegraph.capture(model, X, **options), folder, 1).boxes
    return [(box[0], box[-1]) for box in boxes if box[0].startswith("layers")]


def test_a_frozen_layer_stands_apart(tmp_path):
    model = models.Deep()
    model.layers[7].requires_grad_(False)
    assert layers(model, tmp_path) == [
        ("layers.0..6", "Logarithm, 72 params"),
        ("layers.7", "Logarithm, 72 params, frozen"),
        ("layers.8..11", "Logarithm, 72 params"),
    ]
    graph = truegraph.capture(model, X)
    assert table(graph.summary())["Total"][-3:-1] == ["864", "792"]
    graph.save(tmp_path / "m.tg")
    assert truegraph.load(tmp_path / "m.tg").summary() == graph.summary()


def test_tied_layers_stand_apart(tmp_path):
    model = models.Deep()
    model.layers[7].fc.weight = model.layers[6].fc.weight
    assert layers(model, tmp_path)[1] == ("layers.6..7", "Logarithm, 72 params, tied")


def test_a_layer_that_is_called_again_is_not_the_next_one(tmp_path):
    model = models.Deep(6)
    model.layers[3] = model.layers[2]
    titles = [title for title, _ in layers(model, tmp_path)]
    assert titles == ["layers.0..1", "layers.2", "layers.4..5"]


def test_an_outlier_stands_apart(tmp_path):
    model = models.Deep()
    model.layers[7].fc.weight.data.fill_(1000)
    titles = [title for title, _ in layers(model, tmp_path, values=True)]
    assert titles == ["layers.0..6", "layers.7", "layers.8..11"]


def test_a_nan_is_red_where_it_arises_and_marked_where_it_spreads(tmp_path):
    graph = truegraph.capture(models.with_nan_in(7), X, values=True)
    assert Picture(graph, tmp_path, 1).red == [["layers.7", "Logarithm, 72 params", "non-finite"]]
    picture = Picture(graph, tmp_path)
    assert picture.red == [["log", "non-finite"]]
    graph.to_tensorboard(tmp_path / "run")
    card = models.read_nodes(tmp_path / "run")["layers.7/log"].attr
    assert card["values"].s == b"16 NaN of 16"
    assert card["finding"].s.startswith(b"non-finite")


class Stepped(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.GRUCell(8, 16)

    def forward(self, x):
        state = x.new_zeros(len(x), 16)
        for step in range(x.size(1)):
            state = self.cell(x[:, step], state)
        return state


def test_an_unrolled_loop_is_shown_once(tmp_path):
    graph = truegraph.capture(Stepped(), torch.ones(2, 100, 8))
    picture = Picture(graph, tmp_path)
    assert picture.clusters == [["cell", "x 100"]]
    assert ["select", "dim=1, index=0..99"] in picture.boxes
    rows = table(graph.summary())
    assert rows["cell x 100"][-2:] == rows["Total"][-2:]


def test_steps_whose_sizes_come_from_data_fold_too(tmp_path):
    def routed(x):
        total = x.sum()
        for expert in range(8):
            total = total + x[x[:, expert] > 0].sum()
        return total

    assert Picture(truegraph.capture(routed, X), tmp_path).clusters == [["unrolled loop", "x 8"]]


@pytest.mark.parametrize(
    ("numbers", "runs"), [(range(8), ["x 8"]), ([0, 1, 2, 3, 9, 5, 6, 7, 8], ["x 4", "x 4"])]
)
def test_a_loops_variable_folds_while_it_steps_evenly(numbers, runs, tmp_path):
    def routed(x):
        chosen, total = x.argmax(1), x.sum()
        for expert in numbers:
            total = total + x[chosen == expert].sum()
        return total

    picture = Picture(truegraph.capture(routed, X), tmp_path, 2)
    assert picture.clusters == [["unrolled loop", count] for count in runs]
    assert ["eq", "0..7" if len(runs) == 1 else "5..8"] in picture.boxes


def test_layers_that_differ_in_an_int_are_not_folded(tmp_path):
    class Power(nn.Module):
        def __init__(self, exponent):
            super().__init__()
            self.exponent = exponent

        def forward(self, x):
            return x.pow(self.exponent).tanh()

    graph = truegraph.capture(nn.Sequential(*map(Power, range(2, 8))), X)
    assert Picture(graph, tmp_path, 1).titles.count("Power") == 6


def test_the_summary_of_a_step_says_what_its_total_leaves_out():
    model = nn.Linear(8, 2)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    def step(x):
        model(x).sum().backward()
        optimizer.step()

    backward, update = truegraph.capture(step, X).summary().splitlines()[-2:]
    assert backward.startswith("Not in the total: `backward`, with ")
    assert update == "Not in the total: `optimizer`, with 2 operators and 72 B of results."


def test_focus_shows_one_module_with_what_enters_and_leaves(tmp_path):
    graph = truegraph.capture(models.Small(3), models.image())
    picture = Picture(graph, tmp_path, 1, focus="body.1")
    assert picture.clusters == [["body.1", "Residual"]]
    assert picture.titles[:2] == ["from body.0.relu", "conv1"]
    assert picture.titles[-1] == "to body.2.conv1"
    assert Picture(graph, tmp_path, focus="1.conv2").clusters == [["body.1.conv2", "Conv2d"]]
    assert Picture(graph, tmp_path, focus="heads").titles[0] == "from mean"
    with pytest.raises(truegraph.UsageError, match=r"`body\.7`.*there are `body\.0`, `body\.1`"):
        graph.draw(focus="body.7")
    with pytest.raises(truegraph.UsageError, match=r"there are `body\.1\.conv1`"):
        graph.draw(focus="1.attn")
    with pytest.raises(truegraph.UsageError, match="path of a module"):
        graph.draw(focus=3)


def test_a_tooltip_names_each_setting_and_the_kernel_size(tmp_path):
    graph = truegraph.capture(nn.Sequential(nn.Conv2d(3, 4, (3, 5), padding=1)), models.image())
    graph.draw(tmp_path / "m.dot")
    assert "(kernel_size=[3, 5], padding=[1, 1])" in (tmp_path / "m.dot").read_text()


class Stashing(nn.Module):
    def forward(self, x):
        self.stash = x.sum()
        return x.t(), {"mask": x > 0}


class Caller(nn.Module):
    def __init__(self):
        super().__init__()
        self.before, self.inner, self.after = (
            nn.Identity(),
            Stashing(),
            nn.Sequential(nn.Identity()),
        )

    def forward(self, x):
        return self.after(self.inner(self.before(x))[0] * self.inner.stash)


def test_the_summary_has_each_call_with_what_it_returned(tmp_path):
    graph = truegraph.capture(Caller(), X)
    assert [(name, row[1]) for name, row in list(table(graph.summary()).items())[2:6]] == [
        ("before", "f32[2, 8]"),
        ("inner", "f32[8, 2], bool[2, 8]"),
        ("after", "f32[8, 2]"),
        ("0", "f32[8, 2]"),
    ]
    graph.save(tmp_path / "m.tg")
    assert truegraph.load(tmp_path / "m.tg").summary() == graph.summary()


class Waiting(nn.Module):
    def forward(self, x):
        time.sleep(0.05)
        return x.expand(1000, 2, 8)


def test_a_profile_has_the_time_in_python_and_no_memory_for_a_view(tmp_path):
    graph = truegraph.add_graph(tmp_path, nn.Sequential(Waiting(), nn.Tanh()), X, profile=True)
    rows = table(graph.summary())
    assert float(rows["0"][-1].removesuffix(" ms")) >= 50
    assert (rows["0"][2], rows["1"][2]) == ("-", "64 kB")
    profile = EventAccumulator(str(tmp_path)).Reload().RunMetadata("profile")
    nodes = {one.node_name: one for one in profile.step_stats.dev_stats[0].node_stats}
    assert nodes["0.Waiting/Python"].all_end_rel_micros >= 50_000
    assert nodes["0.Waiting/expand"].memory[0].total_bytes == 0
    assert [node.op for node in truegraph.load(tmp_path).nodes] == ["aten.expand", "aten.tanh"]


def test_dead_code_in_an_installed_package_is_no_finding(tmp_path):
    def kinds(folder):
        names = {}
        exec(compile("def f(x):\n x.sin()\n return -x", f"/{folder}/m.py", "exec"), names)
        return [finding.kind for finding in truegraph.capture(names["f"], X).findings]

    assert (kinds("project"), kinds("lib/site-packages")) == (["dead-code"], [])


NOTEBOOK = """
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
for cell in [
    "import torch, truegraph",
    "def f(x):\\n    x.sin()  # in the cell\\n    return -x",
    "graph = truegraph.capture(f, torch.ones(2)); print(graph.summary(), *graph.findings)",
    "print('# in the cell' in get_ipython().display_formatter.format(graph)[0]['text/html'])",
]:
    shell.run_cell(cell, store_history=True).raise_error()
"""


def test_a_notebook_cites_and_quotes_the_cell(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    printed = subprocess.run(
        [sys.executable, "-c", NOTEBOOK], capture_output=True, text=True
    ).stdout
    assert printed.count("(Cell In[2]:2)") == 2
    assert printed.endswith("True\n")


def test_weights_in_constant_nodes_are_parameters(tmp_path):
    text = """<ir_version: 8, opset_import: ["" : 17]> g (float[1, 2] x) => (float[3] y) {
        w = Constant<value = float[2, 3] {1, 2, 3, 4, 5, 6}>()
        half = Constant<value = float {0.5}>()
        sizes = Constant<value = int64[1] {3}>()
        a = MatMul(x, w)  b = Mul(a, half)  y = Reshape(b, sizes)
    }"""
    save(parser.parse_model(text), tmp_path / "m.onnx")
    assert run_json("show", tmp_path / "m.onnx")["total"]["parameters"] == 6


def test_the_input_of_an_early_tensorboardx_log_is_no_parameter(tmp_path):
    nodes = [
        ("input/0", "Parameter"),
        ("Net/1", "Parameter"),
        ("Net/2", "onnx::Gemm", "input/0", "Net/1"),
    ]
    (tmp_path / "events.out.tfevents.1").write_bytes(log(graph_def(*nodes)))
    assert [one["name"] for one in run_json("show", tmp_path)["inputs"]] == ["0"]
