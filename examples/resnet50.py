"""Classifies a photograph with ResNet-50 in ONNX Runtime, and compares with PyTorch.

Usage: python examples/resnet50.py [IMAGE]
Needs transformers, onnxruntime and pillow; and scikit-image for the default picture, a cat.
"""

import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import onnxruntime
import torch
import truegraph
from PIL import Image
from transformers import AutoModelForImageClassification, ConvNextImageProcessorPil

NAME = "microsoft/resnet-50"

if len(sys.argv) > 1:
    source = Path(sys.argv[1])
elif package := find_spec("skimage"):
    source = Path(package.origin).parent / "data" / "chelsea.png"
else:
    sys.exit("pass an image, or `pip install scikit-image`")
processor = ConvNextImageProcessorPil.from_pretrained(NAME)
pixels = processor(Image.open(source).convert("RGB"), return_tensors="pt").pixel_values
model = AutoModelForImageClassification.from_pretrained(NAME).eval()

with tempfile.TemporaryDirectory() as folder:
    path = f"{folder}/resnet50.onnx"
    axes = {"pixel_values": {0: "batch", 2: "height", 3: "width"}}
    truegraph.export_onnx(model, torch.zeros(2, 3, 64, 96), path, dynamic=axes)
    session = onnxruntime.InferenceSession(path)

logits = torch.from_numpy(session.run(["logits"], {"pixel_values": pixels.numpy()})[0])
with torch.no_grad():
    expected = model(pixels).logits

chance, label = logits[0].softmax(0).max(0)
print(f"{model.config.id2label[int(label)]}: {chance:.0%}")
print(f"largest difference from PyTorch: {(logits - expected).abs().max():.1e}")
torch.testing.assert_close(logits, expected, rtol=1e-3, atol=1e-3)
