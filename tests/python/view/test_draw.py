"""Pictures and the summary."""

import shutil

import pytest
import torch
import torch.nn.functional as F
import truegraph
import viewed_models as models
from torch import nn
from torch.utils.flop_counter import FlopCounterMode
from viewed_models import Picture, table

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


@pytest.fixture(scope="module")
def small():
    return truegraph.capture(models.Small(12), models.image())


@needs_dot
@pytest.mark.parametrize(
    ("name", "start"),
    [("m.svg", b"<?xml"), ("m.PNG", b"\x89PNG"), ("m.pdf", b"%PDF"), ("$(x) 'm.dot", b"digraph")],
)
def test_each_format(small, tmp_path, name, start):
    small.draw(tmp_path / name)
    assert [file.read_bytes()[: len(start)] for file in tmp_path.iterdir()] == [start]


@needs_dot
def test_depth_opens_modules_and_identical_layers_fold(small, tmp_path):
    top = Picture(small, tmp_path, 1)
    assert sorted(top.titles) == ["body", "heads.0", "mean", "output", "stem", "x"]
    assert ["stem", "Conv2d, 112 params"] in top.boxes
    assert ["body", "Sequential, 3.5K params"] in top.boxes
    assert ["2\N{MULTIPLICATION SIGN}4"] in top.arrows
    assert ["Residual", "x 12", "body.0..11, 292 params"] in Picture(small, tmp_path, 2).boxes
    deep = Picture(small, tmp_path, 3)
    assert ["Residual", "x 12", "body.0..11"] in deep.clusters
    assert deep.titles.count("conv1") == 1
    assert deep.titles.count("relu") == 2


@needs_dot
def test_layers_that_differ_in_a_setting_stay_apart(tmp_path):
    model = nn.Sequential(*(nn.LeakyReLU(0.2 if n == 4 else 0.1) for n in range(8)))
    boxes = Picture(truegraph.capture(model, torch.ones(2)), tmp_path).boxes
    assert sorted(box[1:] for box in boxes if box[0] == "LeakyReLU") == [
        ["4"],
        ["x 3", "5..7"],
        ["x 4", "0..3"],
    ]


@needs_dot
def test_a_large_model_shows_one_layer_and_hides_its_mask_arithmetic(tmp_path):
    graph = truegraph.capture(*models.llama(3))
    picture = Picture(graph, tmp_path)
    assert ["layers.0..2", "x 3", "LlamaDecoderLayer"] in picture.clusters
    assert {"self_attn", "gate_proj", "masking_utils"} <= set(picture.titles)
    assert ["past_key_values", "6 outputs"] in picture.boxes
    assert len(picture.boxes) < 35
    assert picture.red == []
    assert "arange" in Picture(graph, tmp_path, 9).titles


@needs_dot
def test_findings_mark_only_what_they_are_about(tmp_path):
    def flawed(x, unused):
        return (x.exp(), x.sin())[1] if x.sum() > 0 else x

    picture = Picture(truegraph.capture(flawed, (torch.ones(2), torch.ones(2))), tmp_path)
    assert sorted((box[0], box[-1]) for box in picture.red) == [
        ("guard", "value-branch"),
        ("unused", "unused-input"),
    ]
    assert [box[0] for box in picture.boxes if "dead-code" in box] == ["exp"]
    assert "No output depends on the input `unused`" in "".join(picture.root.itertext())


@needs_dot
def test_a_closed_module_shows_the_finding_inside_it(tmp_path):
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 3))
    model[0].register_forward_hook(lambda module, args, result: result.detach())
    picture = Picture(truegraph.capture(model, torch.ones(1, 2), backward=True), tmp_path, 1)
    assert picture.red == [["Linear", "0, 6 params", "no-gradient"]]
    assert "backward" in picture.titles


@needs_dot
def test_a_history_shows_its_parameters_by_name(tmp_path):
    model = models.Small(1)
    picture = Picture(truegraph.from_autograd(model(models.image()), model), tmp_path)
    assert {"input", "stem.weight", "conv1.bias", "ConvolutionBackward0"} <= set(picture.titles)


@needs_dot
def test_names_stay_text(tmp_path):
    graph = truegraph.capture(models.Unsafe(), *models.Unsafe.call())
    picture = Picture(graph, tmp_path, 2)
    assert {'<b>"q"</b>', "a\\N", "名前", "a/b"} <= set(picture.titles)
    assert all(line.isprintable() for line in graph.summary().split("\n"))


@needs_dot
def test_a_notebook_shows_the_picture(small, tmp_path):
    small.draw(tmp_path / "m.svg")
    assert small._repr_mimebundle_()["image/svg+xml"] == (tmp_path / "m.svg").read_text()


def test_without_graphviz_dot_files_work_and_the_rest_says_what_to_install(
    small, tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", str(tmp_path))
    small.draw(tmp_path / "m.dot")
    with pytest.raises(truegraph.UnsupportedError, match="apt install graphviz"):
        small.draw(tmp_path / "m.svg")
    assert [file.name for file in tmp_path.iterdir()] == ["m.dot"]
    assert set(small._repr_mimebundle_()) == {"text/plain", "text/html"}


def test_a_failing_graphviz_leaves_the_earlier_picture(small, tmp_path, monkeypatch):
    (tmp_path / "dot").write_text("#!/bin/sh\necho half\necho out of memory >&2\nexit 1\n")
    (tmp_path / "dot").chmod(0o755)
    (tmp_path / "m.svg").write_text("earlier")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(truegraph.Error, match="out of memory"):
        small.draw(tmp_path / "m.svg")
    assert (tmp_path / "m.svg").read_text() == "earlier"


def test_wrong_use_says_what_would_be_right(small, tmp_path):
    with pytest.raises(truegraph.UsageError, match=r"\.svg, \.png, \.pdf or \.dot"):
        small.draw(tmp_path / "m.jpg")
    for depth in (0, -1, 1.5, True):
        with pytest.raises(truegraph.UsageError, match="from 1 up"):
            small.draw(tmp_path / "m.dot", depth=depth)
    with pytest.raises(FileNotFoundError):
        small.draw(tmp_path / "missing" / "m.dot")


def count(cell):
    return int(cell.replace(",", "").replace("-", "0"))


def test_the_summary_is_a_table_by_module_and_then_the_findings():
    model = models.Small(1)
    model.spare = nn.Parameter(torch.ones(7))
    summary = truegraph.capture(model, models.image(), dynamic={"x": {0: "batch"}}).summary(1)
    assert repr(summary) == (
        "Module   Class       Output               Memory  Parameters  Multiply-adds\n"
        "---------------------------------------------------------------------------\n"
        "stem     Conv2d      f32[batch, 4, 4, 4]   512 B         112          3,456\n"
        "body     Sequential  f32[batch, 4, 4, 4]  2.6 kB         292          9,216\n"
        "heads.0  Linear      f32[batch, 5]          40 B          25             40\n"
        "---------------------------------------------------------------------------\n"
        "Total    Small       f32[batch, 5]        3.1 kB         436         12,712\n"
        "The weights take 1.7 kB. All parameters are trainable.\n"
        "\n"
        "Findings\n"
        "unused-parameter: No output depends on the parameter `spare`."
    )


def test_a_profiled_summary_has_times(tmp_path):
    graph = truegraph.add_graph(tmp_path, models.Small(), models.image(), profile=True)
    times = {name: row[-1] for name, row in table(graph.summary()).items() if row}
    assert 0 < float(times["stem"].removesuffix(" ms")) <= float(times["Total"].removesuffix(" ms"))


def grouped_attention(q, k):
    return F.scaled_dot_product_attention(q, k, k, enable_gqa=True)


def on_meta(*shapes):
    return [torch.empty(shape, device="meta") for shape in shapes]


# On the meta device PyTorch fuses nothing, so that its counter sees every product.
COUNTED = {
    "resnet": models.resnet18,
    "llama": lambda: models.llama(2),
    "depthwise": lambda: (nn.Conv1d(6, 12, 3, groups=6, dilation=2), *on_meta((2, 6, 11))),
    "transposed": lambda: (nn.ConvTranspose3d(4, 6, 3, 2, groups=2), *on_meta((1, 4, 3, 4, 5))),
    "transformer": lambda: (nn.Transformer(8, 2, 1, 1, 12, 0.0), *on_meta((5, 2, 8), (3, 2, 8))),
    "lstm": lambda: (nn.LSTM(4, 6, 2, bidirectional=True, proj_size=3), *on_meta((5, 2, 4))),
    "gru": lambda: (nn.GRU(4, 6), *on_meta((5, 2, 4))),
    "matmul": lambda: (torch.matmul, *on_meta((2, 1, 3, 4), (5, 4, 6))),
    "einsum": lambda: (lambda *x: torch.einsum("bij,bkj->bik", *x), *on_meta((2, 3, 4), (2, 5, 4))),
    "attention": lambda: (grouped_attention, *on_meta((2, 4, 5, 8), (2, 2, 7, 8))),
}


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
@pytest.mark.parametrize("name", COUNTED)
def test_counts_are_those_of_torch(name):
    with torch.device("meta"):
        model, *args = COUNTED[name]()
    total = table(truegraph.capture(model, tuple(args)).summary())["Total"]
    with FlopCounterMode(display=False) as counter:
        model(*args)
    assert 2 * count(total[-1]) == counter.get_total_flops() > 0
    parameters = model.parameters() if isinstance(model, nn.Module) else []
    assert count(total[-2]) == sum(parameter.numel() for parameter in parameters)


def cached_attention(q, k, past):
    keys, values = torch.cat([past, k], 2), torch.cat([past, -k], 2)
    return F.scaled_dot_product_attention(q, keys, values, enable_gqa=True)


@pytest.mark.parametrize(
    ("model", "shapes"),
    [
        (grouped_attention, [(2, 4, 5, 8), (2, 2, 7, 8)]),
        (cached_attention, [(2, 4, 5, 8), (2, 2, 5, 8), (2, 2, 3, 8)]),
    ],
)
def test_a_fused_node_of_a_file_counts_as_the_layer_does(model, shapes, tmp_path):
    args = tuple(torch.randn(shape) for shape in shapes)
    graph = truegraph.export_onnx(model, args, tmp_path / "m.onnx", opset_version=23)
    file = truegraph.load(tmp_path / "m.onnx")
    assert "onnx.Attention" in [node.op for node in file.nodes]
    assert table(file.summary())["Total"][-1] == table(graph.summary())["Total"][-1]
