"""Makes the README's pictures: screenshots of the page and the real TensorBoard, and a drawing.

Usage: readme_pictures.py FOLDER
"""

import io
import sys
import tempfile
from pathlib import Path

import tensorboard_page
import torch
import truegraph
from chromium import browse, find_chromium
from drawn_page import DrawnPage
from PIL import Image
from transformers import LlamaConfig, LlamaForCausalLM, ResNetConfig, ResNetForImageClassification

WINDOW = (1000, 1240)
PAGE_WINDOW = (1180, 1040)


def save_screenshot(png: bytes, path: Path) -> None:
    picture = Image.open(io.BytesIO(png)).convert("RGB")
    picture.quantize(256, Image.Quantize.MEDIANCUT).save(path, optimize=True)


def page_screenshot(path: Path, chromium: str) -> None:
    """A small Llama, one of whose norms has an epsilon of the wrong sign."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 172, "num_attention_heads": 4}
    model = LlamaForCausalLM(LlamaConfig(num_hidden_layers=12, use_cache=False, **sizes)).eval()
    model.model.layers[7].post_attention_layernorm.variance_epsilon = -1e-2
    graph = truegraph.capture(model, torch.arange(16)[None], values=True)
    with tempfile.TemporaryDirectory() as folder, browse(chromium, DrawnPage) as page:
        graph.draw(Path(folder, "llama.html"))
        page.open(Path(folder, "llama.html"), PAGE_WINDOW)
        save_screenshot(page.screenshot(), path)


def screenshot(path: Path, chromium: str) -> None:
    """ResNet-18, with one block open and an operator's card."""
    config = ResNetConfig(
        depths=[2] * 4, layer_type="basic", hidden_sizes=[64, 128, 256, 512], num_labels=1000
    )
    with torch.device("meta"):
        model, image = ResNetForImageClassification(config).eval(), torch.empty(1, 3, 224, 224)
    with tempfile.TemporaryDirectory() as logdir:
        truegraph.add_graph(Path(logdir, "resnet18"), model, image)
        with (
            tensorboard_page.serve(Path(logdir), {"resnet18"}) as server,
            browse(chromium, tensorboard_page.Page) as page,
        ):
            page.open(server, "resnet18", WINDOW)
            page.expand("stages.1.layers.0")
            page.select("stages.1.layers.0/add")
            save_screenshot(page.screenshot(), path)


def drawing(path: Path) -> None:
    """A Llama of 7 billion parameters, which on the meta device takes no memory."""
    with torch.device("meta"):
        model = LlamaForCausalLM(LlamaConfig()).eval()
        tokens = torch.ones(1, 128, dtype=torch.long)
    truegraph.capture(model, tokens).draw(path)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    chromium = find_chromium()
    if not chromium:
        sys.exit("The screenshot needs Chromium: apt install chromium")
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    drawing(folder / "graph.svg")
    page_screenshot(folder / "page.png", chromium)
    screenshot(folder / "tensorboard.png", chromium)


if __name__ == "__main__":
    main()
