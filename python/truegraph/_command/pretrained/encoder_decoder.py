"""An encoder-decoder as the usual three files: the encoder, the first step, and later steps."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import EncoderDecoderCache
from transformers.modeling_outputs import BaseModelOutput

from ..._export.runtime import OrtSession
from ..._export.verification import failure
from .. import inputs
from ..example import Example, Expected, converted, in_float32
from ..job import Job
from . import caches, encoder
from .caches import Layer
from .encoder import BATCH
from .files import Model

SOURCE, TARGET = "encoder_sequence_length", "decoder_sequence_length"
PAST = "past_decoder_sequence_length"
_FILES = "encoder_model.onnx", "decoder_model.onnx", "decoder_with_past_model.onnx"

Layers = list[dict[str, Layer]]  # each has the parts "decoder" and "encoder"


def _decode(model: Model, ids: Tensor, states: Tensor, mask: Tensor | None, cache: Any) -> Any:
    return model(
        decoder_input_ids=ids,
        encoder_outputs=BaseModelOutput(last_hidden_state=states),  # type: ignore[arg-type]
        past_key_values=cache,
        use_cache=True,
        **({} if mask is None else {"attention_mask": mask}),
    )


def _layers(cache: Any) -> Layers:
    own = caches.tensors_of(cache.self_attention_cache)
    cross = caches.tensors_of(cache.cross_attention_cache)
    return [{"decoder": a, "encoder": b} for a, b in zip(own, cross, strict=True)]


class FirstStep(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(
        self,
        input_ids: Tensor,
        encoder_hidden_states: Tensor,
        encoder_attention_mask: Tensor | None = None,
    ) -> dict[str, Tensor | Layers]:
        result = _decode(self.model, input_ids, encoder_hidden_states, encoder_attention_mask, None)
        return {"logits": result.logits, "present": _layers(result.past_key_values)}


class LaterStep(nn.Module):
    def __init__(self, model: Model, cache: Any, width: int) -> None:
        super().__init__()
        self.model, self.width = model, width
        self.own = caches.Structure(cache.self_attention_cache)
        self.cross = caches.Structure(cache.cross_attention_cache)

    def forward(
        self,
        input_ids: Tensor,
        past_key_values: Layers,
        encoder_attention_mask: Tensor | None = None,
    ) -> dict[str, Tensor | Layers]:
        cache = EncoderDecoderCache(
            self.own.filled([layer["decoder"] for layer in past_key_values]),
            self.cross.filled([layer["encoder"] for layer in past_key_values]),
        )
        # The cache has all that the model needs of the encoder's states but their sizes.
        key = past_key_values[0]["encoder"]["key"]
        states = key.new_zeros(key.size(0), key.size(2), self.width)
        logits = _decode(self.model, input_ids, states, encoder_attention_mask, cache).logits
        present = caches.tensors_of(cache.self_attention_cache)
        return {"logits": logits, "present": [{"decoder": layer} for layer in present]}


@torch.no_grad()
def export(job: Job, model: Model) -> None:
    given = encoder.usual_inputs(job.request, model, SOURCE)
    encoding = inputs.example_of(model.get_encoder(), given, model.dtype)
    source = dict(zip([one.name for one in given], encoding.inputs(), strict=True))
    states = encoding.model(*encoding.args, **encoding.kwargs).last_hidden_state
    mask = source.get("attention_mask")
    masked = {} if mask is None else {"encoder_attention_mask": mask}
    ids = encoder.tokens(model, len(states), 5)
    start, rest = ids[:, :3].contiguous(), ids[:, 3:].contiguous()
    cache = _decode(model, start, states, mask, None).past_key_values

    is_source_dynamic = any(axis > 0 for one in given for axis in one.axes)

    def along_source(axis: int) -> dict[int, str]:
        return {0: BATCH, axis: SOURCE} if is_source_dynamic else {0: BATCH}

    dynamic = {"input_ids": {0: BATCH, 1: TARGET}} | dict.fromkeys(masked, along_source(1))
    first = Example(
        FirstStep(model).eval(),
        kwargs={"input_ids": start, "encoder_hidden_states": states, **masked},
        options={"dynamic": dynamic | {"encoder_hidden_states": along_source(1)}},
    )
    past_axes = {
        "past_key_values.*.decoder.*": {0: BATCH, 2: PAST},
        "past_key_values.*.encoder.*": along_source(2),
    }
    later = Example(
        LaterStep(model, cache, states.size(2)).eval(),
        kwargs={"input_ids": rest, "past_key_values": _layers(cache), **masked},
        options={"dynamic": dynamic | past_axes},
    )
    examples = dict(zip(_FILES, (encoding, first, later), strict=True))
    for name, example in examples.items():
        job.export(example, job.folder / name, verify=job.request.verify)
    if job.request.verify:
        job.announce("Verifying the three files together")
        _verify_steps(model, job.folder, source, ids)
    for name, example in examples.items():
        job.quantize(example, job.folder / name)


def _verify_steps(model: Model, folder: Path, source: Mapping[str, Tensor], ids: Tensor) -> None:
    """Feeds one token at a time, and compares with one call of the model on the whole text."""

    def whole(model: Model) -> list[Tensor]:
        given = converted(source, model.dtype)
        return [model(**given, decoder_input_ids=ids, use_cache=False).logits]

    found = []
    encoding, first, later = (OrtSession(str(folder / name), failure) for name in _FILES)
    values = {"encoder_hidden_states": encoding.run(list(source.values()), "for the source")[0]}
    if "attention_mask" in source:
        values["encoder_attention_mask"] = source["attention_mask"]
    for at in range(ids.size(1)):
        session, occasion = later if at else first, f"at token {at}"
        values["input_ids"] = ids[:, at : at + 1]
        logits, *present = session.run([values[name] for name in session.input_names], occasion)
        for name, tensor in zip(session.output_names[1:], present, strict=True):
            values[name.replace("present", "past_key_values")] = tensor
        found.append(logits)
    expected = Expected(whole(model), lambda: whole(in_float32(model)))
    if difference := expected.first_difference([torch.cat(found, 1)]):
        raise failure(f"token by token, the output `logits` {difference.how}")
