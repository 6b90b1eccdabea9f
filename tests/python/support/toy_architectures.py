"""Real architectures, tiny and with random weights: a config, a call, and its dynamic axes."""

import torch
import transformers

SMALL = {
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "vocab_size": 50,
    "initializer_range": 0.3,
}
DECODER = {**SMALL, "num_key_value_heads": 2, "use_cache": False}
TEXT = {name: {0: "batch", 1: "length"} for name in ("input_ids", "attention_mask")}
IMAGE = {"pixel_values": {0: "batch", 2: "height", 3: "width"}}
SOUND = {"input_values": {0: "batch", 1: "samples"}}


def text(batch, scale):
    length = 5 * scale
    mask = torch.arange(length) >= torch.arange(batch)[:, None]
    return {"input_ids": torch.randint(3, 50, (batch, length)), "attention_mask": mask.long()}


def image(batch, scale):
    return {"pixel_values": torch.randn(batch, 3, 17 * scale, 24 + scale)}


def sound(batch, scale):
    return {"input_values": torch.randn(batch, 111 * scale)}


CONVOLUTIONS = {"conv_dim": (8, 8), "conv_stride": (5, 2), "conv_kernel": (10, 3)}
MODELS = {
    "bert": (SMALL, text, TEXT),
    "convbert": ({**SMALL, "embedding_size": 16}, text, TEXT),
    "llama": (DECODER, text, TEXT),
    "mixtral": (DECODER, text, TEXT),
    "resnet": ({"embedding_size": 8, "hidden_sizes": [16, 16], "depths": [1, 1]}, image, IMAGE),
    "wavlm": ({**SMALL, **CONVOLUTIONS, "num_conv_pos_embeddings": 16}, sound, SOUND),
}


def toy_model(kind):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **MODELS[kind][0])
    return transformers.AutoModel.from_config(config).eval()
