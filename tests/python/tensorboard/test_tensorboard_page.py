"""The real TensorBoard on loopback: both of its loaders, and its page in Chromium."""

import json
import os
import re

import pytest
import tensorboard_page
import tensorboardX
import torch
import truegraph
import viewed_models as models
from chromium import browse, find_chromium, wait_for
from torch import nn
from torch.utils import tensorboard as torch_tensorboard

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.trace")  # torch's own add_graph
X = torch.ones(1, 4)


def by_directory(run):
    with torch_tensorboard.SummaryWriter(run) as writer:
        writer.add_scalar("loss", 3, 100)
    truegraph.add_graph(run, torch.sin, X)
    truegraph.add_graph(run, torch.cos, X)
    with torch_tensorboard.SummaryWriter(run) as writer:
        writer.add_scalar("loss", 2, 101)


def by_writer(run, kind=torch_tensorboard.SummaryWriter):
    truegraph.add_graph(run, torch.tan, X)
    with kind(str(run)) as writer:
        writer.add_scalar("loss", 3, 100)
        truegraph.add_graph(writer, torch.sin, X)
        truegraph.add_graph(writer, torch.cos, X)
        writer.add_scalar("loss", 2, 101)


def by_tensorboardx(run):
    by_writer(run, tensorboardX.SummaryWriter)


def after_torchs(run):
    with torch_tensorboard.SummaryWriter(run) as writer:
        writer.add_scalar("loss", 3, 100)
        writer.add_graph(nn.Tanh(), X)
        writer.add_scalar("loss", 2, 101)
    truegraph.add_graph(run, torch.cos, X)


REPLACEMENTS = [by_directory, by_writer, by_tensorboardx, after_torchs]


def check_replaced(server, run):
    def has_caught_up():
        operators = re.findall(r'op: "aten::(\w+)"', server.get("plugin/graphs/graph", run=run))
        if "loss" not in json.loads(server.get("plugin/scalars/tags")).get(run, ()):
            return False
        scalars = json.loads(server.get("plugin/scalars/scalars", run=run, tag="loss"))
        return operators == ["cos"] and [one[1:] for one in scalars] == [[100, 3], [101, 2]]

    wait_for(f"the last graph and all scalars of {run}", has_caught_up)


@pytest.fixture(scope="module")
def logdir(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    truegraph.add_graph(root / "resnet", *models.resnet18())
    truegraph.add_graph(root / "unsafe", models.Unsafe(), *models.Unsafe.call())
    truegraph.add_graph(root / "chain", models.chain, X)
    truegraph.add_graph(root / "branches", models.Branches(), X)
    truegraph.add_graph(root / "profile", models.Small(), models.image(), profile=True)
    gradients = truegraph.capture(models.Small(1), models.image(), backward=True)
    gradients.to_tensorboard(root / "backward")
    for write in REPLACEMENTS:
        write(root / "replaced" / write.__name__)
    return root


@pytest.fixture(scope="module")
def server(logdir):
    runs = {str(file.parent.relative_to(logdir)) for file in logdir.rglob("*tfevents*")}
    with tensorboard_page.serve(logdir, runs, "--load_fast=true") as running:
        yield running


@pytest.fixture(scope="module")
def page():
    chromium = find_chromium()
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with browse(chromium, tensorboard_page.Page) as tab:
        yield tab


def test_the_default_loader_has_the_last_graph_and_every_scalar(server):
    for write in REPLACEMENTS:
        check_replaced(server, f"replaced/{write.__name__}")


def test_the_python_loader_has_the_last_graph_and_every_scalar(logdir):
    runs = {write.__name__ for write in REPLACEMENTS}
    with tensorboard_page.serve(logdir / "replaced", runs, "--load_fast=false") as server:
        for run in runs:
            check_replaced(server, run)


def test_resnet_opens_as_one_column(page, server):
    view = page.open(server, "resnet")
    assert {"pixel_values", "embedder", "classifier", "logits"} <= set(view.boxes)
    assert len(view.boxes) >= 10
    assert view.height > 3 * view.width
    assert view.aside == []


def test_unsafe_names_draw(page, server, logdir):
    page.open(server, "unsafe")
    assert set(page.expand().boxes) >= set(models.read_nodes(logdir / "unsafe"))


def test_five_thousand_operators_draw(page, server):
    assert "ops 1-1000" in page.open(server, "chain").boxes
    assert "ops 1-1000/ops 1-100/sin[50]" in page.expand("ops 1-1000", "ops 1-1000/ops 1-100").boxes


def test_a_wide_join_stays_on_the_main_path(page, server):
    page.open(server, "branches")
    view = page.expand()
    assert any(box.endswith("cat") for box in view.boxes)
    assert view.aside == []


def test_the_backward_pass_draws(page, server):
    assert "backward" in page.open(server, "backward").boxes
    assert "backward/stem/weight.grad" in page.expand().boxes


def test_the_page_takes_times_and_sizes_from_a_profile(page, server):
    page.open(server, "profile")
    page.show_profile()
    stats = "element('tf-graph').renderHierarchy.getNodeByName('stem').stats"
    assert page.evaluate(f"{stats}.getTotalMicros()") > 0
    assert page.evaluate(f"{stats}.totalBytes") == 4 * 2 * 4 * 4 * 4
