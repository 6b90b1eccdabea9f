"""What `add_graph` writes, as TensorBoard's own reader finds it."""

import inspect
import itertools
import os
import subprocess
import sys

import pytest
import tensorboardX
import torch
import truegraph
import viewed_models as models
from tensorboard.backend.event_processing import plugin_event_accumulator
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn
from torch.utils import tensorboard as torch_tensorboard
from truegraph.tensorboard import SummaryWriter
from viewed_models import children, read_nodes, source_of, written

pytestmark = pytest.mark.filterwarnings("error::truegraph.GraphWarning")
WRITERS = [SummaryWriter, torch_tensorboard.SummaryWriter, tensorboardX.SummaryWriter]


def shapes(node):
    return [[dim.size for dim in shape.dim] for shape in node.attr["_output_shapes"].list.shape]


def text(node, key):
    return node.attr[key].s.decode()


def ancestors(nodes, name):
    found, waiting = set(), [name]
    while waiting:
        new = {source_of(edge) for edge in nodes[waiting.pop()].input} - found
        found |= new
        waiting += new
    return found


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return written(tmp_path_factory.mktemp("small"), models.Small(), models.image())


def test_the_top_level_is_inputs_children_and_outputs(small):
    assert children(small) == {"x", "stem", "body", "mean", "heads.0", "output"}
    assert (small["x"].op, small["output"].op) == ("Input", "Output")
    assert ancestors(small, "output") == small.keys() - {"output"}


def test_each_call_of_a_module_is_a_scope(small):
    assert children(small, "body") == {"0.Residual", "1.Residual"}
    assert children(small, "body/1.Residual") == {"in", "conv1", "relu", "conv2", "add", "relu[2]"}


def test_an_operator_has_its_shape_class_line_and_settings(small):
    node = small["stem/conv2d"]
    assert node.op == "aten::conv2d"
    assert shapes(node) == [[2, 4, 4, 4]]
    line = inspect.getsourcelines(models.Small.forward)[1] + 1
    assert text(node, "location") == f"viewed_models.py:{line}"
    assert [text(node, key) for key in ("class", "module", "stride")] == [
        "Conv2d",
        "stem",
        "[2, 2]",
    ]


def test_operators_from_one_line_keep_their_own_attributes(tmp_path):
    def variants(x):
        return [x.to(dtype).roll(n) for dtype in (torch.float32, torch.int8) for n in (1, -2)]

    nodes = written(tmp_path, variants, torch.ones(3))
    assert [(text(n, "result"), text(n, "shifts")) for n in nodes.values() if "roll" in n.op] == [
        (result, shifts) for result in ("f32[3]", "i8[3]") for shifts in ("[1]", "[-2]")
    ]


def test_a_tensor_that_several_children_use_enters_once(small):
    block = "body/1.Residual/"
    assert small[block + "in"].op == "Port"
    outside = [
        name
        for name, node in small.items()
        if name.startswith(block) and not all(edge.startswith(block) for edge in node.input)
    ]
    assert outside == [block + "in"]
    assert shapes(small[block + "in"]) == [[2, 4, 4, 4]]


def test_a_tied_weight_is_beside_each_user(tmp_path):
    model = nn.Sequential(nn.Embedding(9, 4), nn.Linear(4, 9, bias=False))
    model[1].weight = model[0].weight
    nodes = written(tmp_path, model, torch.tensor([1, 2]))
    weights = {name: text(node, "path") for name, node in nodes.items() if node.op == "Parameter"}
    assert weights == {"0.Embedding/weight": "0.weight", "1.Linear/weight": "0.weight"}


def test_scalars_lists_and_indexing_have_no_nodes(tmp_path):
    def halves(x):
        left, right = x.chunk(2, 1)
        return torch.cat([right + 1, left + 2], 0)

    nodes = written(tmp_path, halves, torch.ones(3, 4))
    assert {name: list(node.input) for name, node in nodes.items()} == {
        "x": [],
        "chunk": ["x"],
        "add": ["chunk:1"],
        "add[2]": ["chunk"],
        "cat": ["add", "add[2]"],
        "output": ["cat"],
    }


def test_a_slice_assignment_is_an_edge_and_an_unused_input_has_none(tmp_path):
    def assign(x, unused):
        grid = torch.zeros(3, 4)
        grid[1, :2] = x
        return grid

    with pytest.warns(truegraph.GraphWarning, match="`unused`") as caught:
        nodes = written(tmp_path, assign, (torch.ones(2), torch.ones(2)))
    assert [warning.filename for warning in caught] == [models.__file__]
    assert "x" in ancestors(nodes, "output")
    assert not any("unused" in node.input for node in nodes.values())
    assert text(nodes["unused"], "finding").startswith("unused-input")


def test_a_dynamic_size_is_unknown_on_edges_and_named_on_the_node(tmp_path):
    nodes = written(
        tmp_path, lambda x: torch.ones(x.shape[0]), torch.ones(2, 3), dynamic={"x": {0: "batch"}}
    )
    assert (shapes(nodes["x"]), text(nodes["x"], "result")) == ([[-1, 3]], "f32[batch, 3]")
    assert list(nodes["ones"].input) == ["^x"]


def test_any_name_is_safe(tmp_path):
    nodes = written(tmp_path, models.Unsafe(), *models.Unsafe.call())
    assert all(name.isprintable() and not set(name) & set(":^\"'\\") for name in nodes)
    assert not children(nodes) & {"constructor", "__proto__", "toString", "length", "__root__"}
    inputs = {name for name, node in nodes.items() if node.op == "Input"}
    assert len(inputs) == len(models.UNSAFE_NAMES) + 1
    for name, node in nodes.items():
        assert node.op != "Output" or inputs <= ancestors(nodes, name)
    assert "名前" in inputs


def test_a_long_forward_is_divided(tmp_path):
    nodes = written(tmp_path, models.chain, torch.ones(2))
    assert len(ancestors(nodes, "output")) == 5001
    assert len(children(nodes)) <= 22
    assert max(map(len, map(list, scopes_of(nodes)))) <= 200


def scopes_of(nodes):
    def scope(name):
        return name.rpartition("/")[0]

    return (names for _, names in itertools.groupby(sorted(nodes, key=scope), scope))


def test_a_meta_decoder_opens_on_its_architecture(tmp_path):
    nodes = written(tmp_path, *models.llama(26))
    assert children(nodes) - {"alias"} == {
        *("input_ids", "embed_tokens", "masking_utils", "rotary_emb", "layers.0..25"),
        *("norm", "lm_head", "logits", "past_key_values"),
    }
    assert children(nodes, "layers.0..25") >= {f"layers.{n}" for n in range(26)}
    assert shapes(nodes["lm_head/weight"]) == [[32000, 8192]]
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 2**20


def test_gradients_are_outputs_in_the_module_that_they_belong_to(tmp_path):
    truegraph.capture(models.Small(), models.image(), backward=True).to_tensorboard(tmp_path)
    nodes = read_nodes(tmp_path)
    gradient = nodes["backward/body/1.Residual/conv2/weight.grad"]
    assert (gradient.op, text(gradient, "path")) == ("Output", "body.1.conv2.weight.grad")
    assert "x" in ancestors(nodes, gradient.name)
    assert not any(node.op == "aten::detach" for node in nodes.values())


def test_a_profile_has_each_operators_time_and_bytes(tmp_path):
    def uneven(x):
        return (x @ x).double().sum()

    nodes = written(tmp_path, uneven, torch.ones(256, 256), profile=True)
    (device,) = EventAccumulator(str(tmp_path)).Reload().RunMetadata("profile").step_stats.dev_stats
    stats = device.node_stats
    assert {one.node_name: one.memory[0].total_bytes for one in stats} == {
        "matmul": 4 * 256 * 256,
        "to": 8 * 256 * 256,
        "sum": 8,
    }
    assert all(one.node_name in nodes and one.all_start_micros > 0 for one in stats)
    assert stats[0].all_end_rel_micros > 1  # which is what an operator without a time gets
    for one, following in itertools.pairwise(stats):
        assert following.all_start_micros == one.all_start_micros + one.all_end_rel_micros


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("by_directory", [False, True])
def test_an_open_writer_has_the_graph_on_disk_at_once(tmp_path, kind, by_directory):
    with kind(str(tmp_path)) as writer:
        writer.add_scalar("loss", 3.0, 1)
        truegraph.add_graph(tmp_path if by_directory else writer, torch.sin, torch.ones(2))
        assert "sin" in read_nodes(tmp_path)
        writer.add_scalar("loss", 2.0, 2)
    assert len(list(tmp_path.iterdir())) == 1
    assert [one.value for one in EventAccumulator(str(tmp_path)).Reload().Scalars("loss")] == [3, 2]


def test_a_resumed_run_keeps_its_graph(tmp_path):
    with SummaryWriter(tmp_path, purge_step=0) as writer:
        writer.add_graph(nn.Tanh(), torch.ones(2))
        writer.add_scalar("loss", 1, 20)
    with SummaryWriter(tmp_path, purge_step=10, filename_suffix=".resumed") as writer:
        writer.add_scalar("loss", 1, 10)
    run = plugin_event_accumulator.EventAccumulator(str(tmp_path)).Reload()  # as the server does
    assert [one.step for one in run.Tensors("loss")] == [10]
    assert run.Tensors("__run_graph__")


@pytest.mark.parametrize("kind", WRITERS)
def test_a_closed_writer_still_names_its_run(tmp_path, kind):
    writer = kind(str(tmp_path))
    writer.close()
    truegraph.add_graph(writer, torch.sin, torch.ones(2))
    assert "sin" in read_nodes(tmp_path)


def test_the_writer_takes_what_torchs_takes(tmp_path, capsys):
    def scaled(x, y=None, *, by=None):
        return (x if y is None else x + y) * (2 if by is None else by)

    def inputs():
        return {name for name, node in read_nodes(tmp_path).items() if node.op == "Input"}

    x = torch.ones(2)
    with SummaryWriter(tmp_path) as writer:
        assert isinstance(writer, torch_tensorboard.SummaryWriter)
        writer.add_graph(scaled, x)
        assert inputs() == {"x"}
        writer.add_graph(scaled, [x, x], False, False)
        assert inputs() == {"x", "y"}
        writer.add_graph(lambda batch: batch["a"] + 1, input_to_model={"a": x})
        assert inputs() == {"batch.a"}
        assert capsys.readouterr().out == ""
        graph = writer.add_graph(scaled, verbose=True, kwargs={"x": x, "by": x})
        assert inputs() == {"x", "by"}
        assert capsys.readouterr().out == f"{graph}\n"


@pytest.mark.parametrize(
    ("destination", "words"), [(7, "not to a int"), ("s3://a/b", "no local"), ("", "empty path")]
)
def test_a_wrong_destination_is_named(destination, words):
    with pytest.raises(truegraph.UsageError, match=words):
        truegraph.add_graph(destination, torch.sin, torch.ones(2))


def test_a_failure_leaves_the_run_as_it_was(tmp_path):
    truegraph.add_graph(tmp_path, torch.sin, torch.ones(2))
    (before,) = tmp_path.iterdir()
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        truegraph.add_graph(tmp_path, nn.Linear(3, 3), torch.ones(1, 2))
    with pytest.raises(OSError, match="tfevents"):
        truegraph.add_graph(before, torch.sin, torch.ones(2))
    assert list(tmp_path.iterdir()) == [before]


TRAINING = """
import datetime, sys, torch, truegraph
from torch import distributed, nn

distributed.init_process_group("gloo", timeout=datetime.timedelta(seconds=120))
model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Linear(4, 1))
model = nn.parallel.DistributedDataParallel(model)
for step in range(2):
    model(torch.randn(3, 4)).sum().backward()
    if step == 0 and distributed.get_rank() == 0:
        truegraph.add_graph(sys.argv[1], model, torch.randn(3, 4))
        truegraph.capture(model, torch.randn(3, 4), backward=True)
gradients = [None, None]
distributed.all_gather_object(gradients, [one.grad for one in model.parameters()])
torch.testing.assert_close(*gradients)
distributed.destroy_process_group()
"""


def test_one_rank_captures_while_the_other_trains(tmp_path):
    script = tmp_path / "train.py"
    script.write_text(TRAINING)
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *loopback]
    interface = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    subprocess.run(
        [*command, script, tmp_path / "run"], env=os.environ | interface, check=True, timeout=400
    )
    assert {"input", "0.Linear", "1.BatchNorm1d"} <= children(read_nodes(tmp_path / "run"))
