"""The models that are measured, at full size and with random weights."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers as hf
from torch import Tensor, nn


class Plain(nn.Module):
    """Takes and returns one tensor, which all of PyTorch's tools can cope with."""

    def __init__(self, inner: nn.Module, **options: Any) -> None:
        super().__init__()
        self.inner, self.options = inner, options

    def forward(self, x: Tensor) -> Tensor:
        return self.inner(x, **self.options)[0]


@dataclass
class Subject:
    model: nn.Module
    example: Tensor
    axes: dict[int, str]

    def forward(self) -> None:
        with torch.no_grad():
            self.model(self.example)


def _on_tokens(inner: nn.Module, length: int, **options: Any) -> Subject:
    tokens = torch.randint(3, 1000, (1, length))
    return Subject(Plain(inner, **options).eval(), tokens, {0: "batch", 1: "length"})


def _resnet50() -> Subject:
    model = Plain(hf.ResNetForImageClassification(hf.ResNetConfig(num_labels=1000))).eval()
    return Subject(model, torch.randn(1, 3, 224, 224), {0: "batch", 2: "height", 3: "width"})


def _llama(layers: int, width: int, inner: int, heads: int, vocabulary: int) -> nn.Module:
    config = hf.LlamaConfig(
        num_hidden_layers=layers,
        hidden_size=width,
        intermediate_size=inner,
        num_attention_heads=heads,
        num_key_value_heads=heads // 4,
        vocab_size=vocabulary,
    )
    return hf.LlamaForCausalLM(config)


def llama_on_meta() -> Subject:
    with torch.device("meta"):
        return _on_tokens(_llama(80, 8192, 28672, 64, 32000), 32)


SUBJECTS: dict[str, Callable[[], Subject]] = {
    "resnet50": _resnet50,
    "bert_base": lambda: _on_tokens(hf.BertModel(hf.BertConfig()), 128),
    "gpt2_small": lambda: _on_tokens(hf.GPT2LMHeadModel(hf.GPT2Config()), 128, use_cache=False),
    "llama_deep": lambda: _on_tokens(_llama(32, 256, 688, 8, 1000), 32, use_cache=False),
}
