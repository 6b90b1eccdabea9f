"""Models for the viewers' tests, and what TensorBoard and Graphviz make of them."""

import re
from xml.etree import ElementTree

import torch
import truegraph
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

SVG = "{http://www.w3.org/2000/svg}"
RED = "#c62828"
UNSAFE_NAMES = [
    *("constructor", "__proto__", "toString", "length", "__root__", "__function_library__f"),
    *(
        "a/b",
        "/a",
        "x:1",
        "^x",
        "",
        "名前",
        '<b>"q"</b>',
        "a\\N",
        "two\nlines",
        "\x1b[2J",
        "\udcff",
    ),
    *("output", "Const", "x"),
]


class Unsafe(nn.Module):
    """Has a module and a keyword argument of each name."""

    def __init__(self):
        super().__init__()
        for name in UNSAFE_NAMES:
            self._modules[name] = nn.Linear(4, 4)

    def forward(self, first, /, **others):
        for name, module in self._modules.items():
            first = module(first) * others[name]
        return dict.fromkeys(others, first)

    @staticmethod
    def call():
        return torch.ones(1, 4), {name: torch.ones(1, 4) for name in UNSAFE_NAMES}


class Residual(nn.Module):
    def __init__(self, width=4):
        super().__init__()
        self.conv1 = nn.Conv2d(width, width, 3, padding=1)
        self.relu = nn.ReLU(inplace=True)
        self.conv2 = nn.Conv2d(width, width, 3, padding=1, bias=False)

    def forward(self, x):
        return self.relu(self.conv2(self.relu(self.conv1(x))) + x)


class Small(nn.Module):
    def __init__(self, blocks=2):
        super().__init__()
        self.stem = nn.Conv2d(3, 4, 3, stride=2)
        self.body = nn.Sequential(*(Residual() for _ in range(blocks)))
        self.heads = nn.ModuleList([nn.Linear(4, 5)])

    def forward(self, x):
        return self.heads[0](self.body(self.stem(x)).mean((2, 3)))


def image():
    return torch.randn(2, 3, 9, 9)


class Logarithm(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.shift = nn.Linear(8, 8), 3.0

    def forward(self, x):
        return (self.fc(x).tanh() + torch.tensor(self.shift)).log()


class Deep(nn.Module):
    def __init__(self, layers=12):
        super().__init__()
        self.layers = nn.ModuleList(Logarithm() for _ in range(layers))

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


def with_nan_in(layer):
    model = Deep()
    model.layers[layer].shift = -3.0
    return model


CONTROL_FLOW = """truegraph 2
symbol n = 3
input %x: f32[n, 2]
parameter %cell.weight: f32[2, 2]
module @cell: Linear
symbol passes = 3 from result in [0, inf]
symbol i = 0 from result in [0, inf]
symbol item: float = 1.0 from data
%0: int(passes), %y: f32[n, 2] = loop for n from [%x] {
    input %1: int(i)
    input %2: f32[n, 2]
    %3: f32[n, 2] = linear(%2, %cell.weight) in @cell at m.py:4
    %4: f32[] = sum(%3) at m.py:5
    %5: float(item) = item(%4) at m.py:5
    %6: f32[n, 2] = if item > 0.0 {
        %7: f32[n, 2] = neg(%3) at m.py:6
        output %7
    } else {
        output %3
    } at m.py:5
    continue if True
    output %6
} at m.py:3
output y = %y
"""


def with_control_flow(folder, text=CONTROL_FLOW):
    (folder / "control.tg").write_text(text)
    return truegraph.load(folder / "control.tg")


class Branches(nn.Module):
    """Has more than 14 children, and joins six of them."""

    def __init__(self):
        super().__init__()
        self.before = nn.ModuleList(nn.Linear(4, 4) for _ in range(10))
        self.sides = nn.ModuleList(nn.Linear(4, 4) for _ in range(6))

    def forward(self, x):
        for layer in self.before:
            x = layer(x)
        return torch.cat([side(x) for side in self.sides], 1).tanh()


def chain(x):
    for _ in range(2500):
        x = (x + 1).sin()
    return x


def resnet18():
    """On the meta device, with its input."""
    from transformers import ResNetConfig, ResNetForImageClassification

    config = ResNetConfig(depths=[2] * 4, layer_type="basic", hidden_sizes=[64, 128, 256, 512])
    with torch.device("meta"):
        return ResNetForImageClassification(config).eval(), torch.empty(1, 3, 224, 224)


def llama(layers):
    """As wide as Llama 70B, on the meta device, with its input."""
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 8192, "intermediate_size": 28672, "num_attention_heads": 64}
    config = LlamaConfig(num_hidden_layers=layers, num_key_value_heads=8, **sizes)
    with torch.device("meta"):
        return LlamaForCausalLM(config).eval(), torch.ones(1, 16, dtype=torch.long)


def source_of(edge):
    return edge.lstrip("^").partition(":")[0]


def read_nodes(logdir):
    """The run's nodes by name. They must be well formed."""
    listed = EventAccumulator(str(logdir)).Reload().Graph().node
    nodes = {node.name: node for node in listed}
    assert len(nodes) == len(listed)
    for name, node in nodes.items():
        parts = name.split("/")
        assert all(parts)
        assert not any("/".join(parts[:end]) in nodes for end in range(1, len(parts)))
        assert all(source_of(edge) in nodes for edge in node.input)
        assert node.attr["_output_shapes"].list.shape
    return nodes


def written(logdir, *call, **options):
    truegraph.add_graph(logdir, *call, **options)
    return read_nodes(logdir)


def children(nodes, scope=""):
    prefix = scope and scope + "/"
    return {name.removeprefix(prefix).split("/")[0] for name in nodes if name.startswith(prefix)}


class Picture:
    """What Graphviz made of a drawing. Each box, cluster and arrow is its lines of text."""

    def __init__(self, graph, folder, depth=None, **options):
        graph.draw(folder / "picture.svg", depth=depth, **options)
        self.root = ElementTree.parse(folder / "picture.svg").getroot()
        self.boxes = [box for box in map(self._lines, self._all("node")) if box]
        self.clusters = list(map(self._lines, self._all("cluster")))
        self.arrows = list(map(self._lines, self._all("edge")))
        self.titles = [box[0] for box in self.boxes]
        outlined = [g for g in self._all("node") if g.find(f".//*[@stroke='{RED}']") is not None]
        self.red = list(map(self._lines, outlined))

    def _all(self, kind):
        return self.root.iterfind(f".//{SVG}g[@class='{kind}']")

    @staticmethod
    def _lines(group):
        lines = (" ".join(text.text.split()) for text in group.iter(f"{SVG}text"))
        return [line for line in lines if line]


def table(summary):
    """The cells of each row, by its first."""
    rows = (re.split(r"  +", line.strip()) for line in summary.split("\n"))
    return {name: cells for name, *cells in rows}
