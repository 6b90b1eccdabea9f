"""Makes the README's pictures: a screenshot of the real TensorBoard, and a drawn graph.

Usage: readme_pictures.py FOLDER
"""

import io
import sys
import tempfile
from pathlib import Path

import tensorboard_page
import torch
import truegraph
from PIL import Image
from transformers import LlamaConfig, LlamaForCausalLM, ResNetConfig, ResNetForImageClassification

WINDOW = (1000, 1240)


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
            tensorboard_page.browse(chromium) as page,
        ):
            page.open(server, "resnet18", WINDOW)
            page.expand("stages.1.layers.0")
            page.select("stages.1.layers.0/add")
            picture = Image.open(io.BytesIO(page.screenshot()))
    picture.convert("RGB").quantize(256, Image.Quantize.MEDIANCUT).save(path, optimize=True)


def drawing(path: Path) -> None:
    """A Llama of 7 billion parameters, which on the meta device takes no memory."""
    with torch.device("meta"):
        model = LlamaForCausalLM(LlamaConfig()).eval()
        tokens = torch.ones(1, 128, dtype=torch.long)
    truegraph.capture(model, tokens).draw(path)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    chromium = tensorboard_page.find_chromium()
    if not chromium:
        sys.exit("The screenshot needs Chromium: apt install chromium")
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    drawing(folder / "graph.svg")
    screenshot(folder / "tensorboard.png", chromium)


if __name__ == "__main__":
    main()
