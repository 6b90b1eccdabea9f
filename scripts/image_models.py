"""Exports image models of timm, torchvision and diffusers, and runs each file on other sizes.

    python scripts/image_models.py [NAME...]

The weights are random. It exits with an error if a guard fires, or if ONNX Runtime differs from
PyTorch.
"""

from __future__ import annotations

import io
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import onnxruntime
import torch
import truegraph
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

IMAGE_AXES = {0: "batch", 2: "height", 3: "width"}


class Subject(NamedTuple):
    model: nn.Module
    calls: list[tuple[Any, ...]]  # the first is the example
    dynamic: dict[str, dict[int, str]]


def _images(channels: int, *sizes: tuple[int, int, int]) -> list[tuple[Tensor]]:
    return [(torch.rand(batch, channels, height, width),) for batch, height, width in sizes]


def _classifier(name: str) -> Subject:
    import timm

    calls = _images(3, (2, 224, 224), (1, 256, 256), (3, 160, 288), (1, 97, 131))
    model = timm.create_model(name)
    for norm in model.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.momentum = 1.0
            nn.init.ones_(norm.weight)  # some start at 0, which would hide their block
    model.train()(*calls[0])  # for statistics that fit the data
    return Subject(model, calls, {"x": IMAGE_AXES})


def _retinanet() -> Subject:
    from torchvision.models.detection import RetinaNet
    from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
    from torchvision.ops.feature_pyramid_network import LastLevelP6P7

    backbone = resnet_fpn_backbone(
        backbone_name="resnet18",
        weights=None,
        returned_layers=[2, 3, 4],
        extra_blocks=LastLevelP6P7(256, 256),
    )
    model = RetinaNet(backbone, 3, min_size=96, max_size=160, detections_per_img=10)
    nn.init.normal_(model.head.classification_head.cls_logits.weight, std=0.5)
    calls = _images(3, (2, 96, 128), (2, 150, 101), (2, 64, 64))
    # The result is a list with a dict for each image, so their number is fixed.
    return Subject(model, calls, {"images": {2: "height", 3: "width"}})


def _unet() -> Subject:
    from diffusers import UNet2DConditionModel

    model = UNet2DConditionModel(
        block_out_channels=(32, 64),
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        layers_per_block=1,
        cross_attention_dim=16,
    )
    calls = [
        (latent, torch.randint(1000, (len(latent),)), torch.randn(len(latent), 7, 16))
        for (latent,) in _images(4, (2, 16, 16), (1, 8, 24), (3, 15, 9), (64, 4, 4))
    ]
    batch = {0: "batch"}
    dynamic = {"sample": IMAGE_AXES, "timestep": batch, "encoder_hidden_states": batch}
    return Subject(model, calls, dynamic)


def _vae() -> Subject:
    from diffusers import AutoencoderKL

    model = AutoencoderKL(
        block_out_channels=(32, 64),
        down_block_types=("DownEncoderBlock2D",) * 2,
        up_block_types=("UpDecoderBlock2D",) * 2,
    )
    calls = _images(3, (2, 32, 32), (1, 16, 48), (3, 31, 17), (64, 8, 8))
    return Subject(model, calls, {"sample": IMAGE_AXES})


SUBJECTS: dict[str, Callable[[], Subject]] = {
    "mobilevit": lambda: _classifier("mobilevit_xxs"),
    "tiny_vit": lambda: _classifier("tiny_vit_5m_224"),
    "retinanet": _retinanet,
    "unet": _unet,
    "vae": _vae,
}


def largest_difference(subject: Subject) -> float:
    """As a share of an output's largest value."""
    model, file = subject.model.eval(), io.BytesIO()
    truegraph.export_onnx(model, subject.calls[0], file, dynamic=subject.dynamic)
    session = onnxruntime.InferenceSession(file.getvalue())
    names = [one.name for one in session.get_inputs()]
    differences = []
    for call in subject.calls:
        got = session.run(None, {name: t.numpy() for name, t in zip(names, call, strict=True)})
        for ours, theirs in zip(got, tree_leaves(model(*call)), strict=True):
            scale = float(theirs.abs().max())
            torch.testing.assert_close(torch.from_numpy(ours), theirs, rtol=0, atol=2e-3 * scale)
            differences.append(float((torch.from_numpy(ours) - theirs).abs().max()) / (scale or 1))
    return max(differences)


def main() -> None:
    for name in sys.argv[1:] or SUBJECTS:
        torch.manual_seed(0)
        with torch.no_grad():
            print(f"{name}: within {largest_difference(SUBJECTS[name]()):.1e}", flush=True)


if __name__ == "__main__":
    main()
