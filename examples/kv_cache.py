"""Exports a decoder from `transformers` with its KV cache, and generates with the file.

docs/kv-cache.md explains the recipe. This file is a module to import, and not a script.
"""

import numpy as np
import torch
import truegraph
from transformers import DynamicCache


class Step(torch.nn.Module):
    """Reads some new tokens. `past` and `present` hold a key and a value for each layer."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask, past):
        cache = DynamicCache()
        for index, layer in enumerate(past):
            cache.update(layer["key"], layer["value"], index)
        positions = (attention_mask.cumsum(1) - 1).clamp(min=0)[:, -input_ids.size(1) :]
        logits = self.model(
            input_ids, attention_mask=attention_mask, position_ids=positions, past_key_values=cache
        ).logits
        present = [{"key": layer.keys, "value": layer.values} for layer in cache.layers]
        return {"logits": logits, "present": present}


def export(model, path):
    tokens = torch.ones(2, 3, dtype=torch.int64)
    with torch.no_grad():
        cache = model(tokens, use_cache=True).past_key_values
    past = [{"key": layer.keys, "value": layer.values} for layer in cache.layers]
    dynamic = {
        "input_ids": {0: "batch", 1: "new"},
        "attention_mask": {0: "batch", 1: "total"},
        "past.*.*": {0: "batch", 2: "past"},
    }
    example = (tokens[:, :2], torch.ones(2, 5, dtype=torch.int64), past)
    return truegraph.export_onnx(
        Step(model).eval(), example, path, dynamic=dynamic, control_flow=False
    )


def generate(session, input_ids, attention_mask, count):
    """The `count` likeliest next tokens, one at a time, for prompts that are padded on the left."""
    batch = len(input_ids)
    slots = [slot for slot in session.get_inputs() if slot.name.startswith("past.")]
    # The cache is never empty: it starts with one position that the mask hides.
    past = [np.zeros((batch, slot.shape[1], 1, slot.shape[3]), np.float32) for slot in slots]
    attention_mask = np.pad(attention_mask, ((0, 0), (1, 0)))
    chosen = []
    for _ in range(count):
        feed = {slot.name: tensor for slot, tensor in zip(slots, past, strict=True)}
        feed |= {"input_ids": input_ids, "attention_mask": attention_mask}
        logits, *past = session.run(None, feed)
        input_ids = logits[:, -1:].argmax(-1)
        attention_mask = np.pad(attention_mask, ((0, 0), (0, 1)), constant_values=1)
        chosen.append(input_ids)
    return np.concatenate(chosen, axis=1)
