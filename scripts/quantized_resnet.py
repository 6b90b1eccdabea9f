"""Trains a pretrained ResNet-18 with fake quantization, and compares its files with PyTorch.

    python scripts/quantized_resnet.py PHOTO...

It trains on random crops of the photos, to give the float model's logits, and compares on others.
"""

from __future__ import annotations

import sys
import tempfile
import warnings
from pathlib import Path

import onnxruntime
import timm
import torch
import truegraph
from torch import Tensor, nn
from torch.ao import quantization
from torch.ao.nn import quantized
from torchvision.io import decode_image
from torchvision.models.quantization import resnet18
from torchvision.transforms import v2

import onnx

STEPS, BATCH, COMPARED = 20, 8, 32


def _crops(photos: list[Tensor], count: int) -> Tensor:
    crop = v2.RandomResizedCrop(224)
    crops = torch.stack([crop(photos[at % len(photos)]) for at in range(count)]) / 255
    return v2.functional.normalize(crops, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


def _trained(teacher: nn.Module, photos: list[Tensor]) -> nn.Module:
    model = resnet18()
    model.load_state_dict(teacher.state_dict())
    model.train().fuse_model(is_qat=True)
    model.qconfig = quantization.get_default_qat_qconfig("x86")
    model = quantization.prepare_qat(model).apply(torch.ao.nn.intrinsic.qat.freeze_bn_stats)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4, momentum=0.9)
    for _ in range(STEPS):
        x = _crops(photos, BATCH)
        optimizer.zero_grad()
        nn.functional.mse_loss(model(x), teacher(x)).backward()
        optimizer.step()
    return model.apply(quantization.disable_observer).eval()


def _run_file(model: nn.Module, x: Tensor, folder: Path) -> tuple[Tensor, int, int]:
    """Its logits, its bytes, and how many integer convolutions ONNX Runtime runs."""
    path, optimized = folder / "model.onnx", folder / "optimized.onnx"
    truegraph.export_onnx(model, x[:2], path, input_names=["x"], dynamic_axes={"x": [0]})
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.optimized_model_filepath = 3, str(optimized)
    (logits,) = onnxruntime.InferenceSession(path, options).run(None, {"x": x.numpy()})
    operators = [node.op_type for node in onnx.load(optimized).graph.node]
    return torch.from_numpy(logits), path.stat().st_size, operators.count("QLinearConv")


def _agreement(got: Tensor, wanted: Tensor, step: float) -> str:
    steps = ((got - wanted) / step).round().abs()
    same_class = (got.argmax(1) == wanted.argmax(1)).sum()
    return (
        f"{(steps <= 1).double().mean():.1%} of logits within one step, at most "
        f"{steps.max():.0f} steps apart, the same class for {same_class} of {len(got)}"
    )


def _worst_layer(converted: nn.Module, x: Tensor, folder: Path) -> float:
    """In steps, when each layer's file gets the input that the layer had in PyTorch."""
    inputs: dict[nn.Module, Tensor] = {}
    layers = [m for m in converted.modules() if isinstance(m, quantized.Conv2d | quantized.Linear)]
    hooks = [one.register_forward_pre_hook(lambda m, a: inputs.update({m: a[0]})) for one in layers]
    converted(x)
    for hook in hooks:
        hook.remove()
    worst = 0.0
    for layer, given in inputs.items():
        entry = quantized.Quantize(given.q_scale(), given.q_zero_point(), given.dtype)
        alone, floats = nn.Sequential(entry, layer, quantized.DeQuantize()), given.dequantize()
        difference = _run_file(alone.eval(), floats, folder)[0] - alone(floats)
        worst = max(worst, float(difference.abs().max() / layer.scale))
    return worst


def main() -> None:
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    photos = [decode_image(path, "RGB") for path in sys.argv[1:]] or sys.exit(__doc__)
    teacher = timm.create_model("resnet18.a1_in1k", pretrained=True).eval().requires_grad_(False)
    trained = _trained(teacher, photos)
    converted = quantization.convert(trained)
    x, step = _crops(photos, COMPARED), converted.fc.scale
    with torch.no_grad(), tempfile.TemporaryDirectory() as folder:
        _, float_size, _ = _run_file(teacher, x, Path(folder))
        for name, model in (("trained", trained), ("converted", converted)):
            logits, size, convolutions = _run_file(model, x, Path(folder))
            print(f"{name}: {size / float_size:.3f} of the size, {convolutions} QLinearConv")
            print(f"  its file: {_agreement(logits, model(x), step)}")
        print(f"the two in PyTorch: {_agreement(converted(x), trained(x), step)}")
        with torch.backends.mkldnn.flags(enabled=False):
            other_kernels = trained(x)
        print(f"trained, with and without oneDNN: {_agreement(other_kernels, trained(x), step)}")
        print(f"each converted layer alone: {_worst_layer(converted, x, Path(folder)):.0f} steps")


if __name__ == "__main__":
    main()
