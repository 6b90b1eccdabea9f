"""A model that is called once: its usual inputs, and its file."""

from __future__ import annotations

import dataclasses
import inspect

import torch
from torch import Tensor

from ..._errors import UsageError
from .. import inputs
from ..inputs import Input
from ..job import Job, Request
from . import files
from .files import Model

BATCH, LENGTH = "batch_size", "sequence_length"


def export(job: Job, model: Model) -> None:
    example = inputs.example_of(model, usual_inputs(job.request, model), model.dtype)
    if hasattr(model.config, "use_cache"):
        model.config.use_cache = False
    job.write(example, job.main_file)


def takes(model: Model, name: str) -> bool:
    return name in inspect.signature(model.forward).parameters


def tokens(model: Model, batch: int, length: int) -> Tensor:
    count = model.config.get_text_config(decoder=True).vocab_size
    generator = torch.Generator().manual_seed(length)
    return torch.randint(count // 20, count // 2, (batch, length), generator=generator)


def usual_inputs(request: Request, model: Model, length: str = LENGTH) -> list[Input]:
    """Those of --input, or else what the model's kind of data calls for."""
    if request.inputs:
        return inputs.parse(request.inputs)
    config, name = model.config, model.main_input_name
    if name == "input_ids" and not takes(model, "pixel_values"):
        return _text_inputs(request, model, length)
    if name == "pixel_values" and not takes(model, "input_ids"):
        config = getattr(config, "encoder", config)
        size = getattr(config, "image_size", None)
        height, width = size if isinstance(size, list | tuple) else (size, size)
        area = f"{height},{width}" if size else "height=224,width=224"
        sizes = f"{getattr(config, 'num_channels', 3)},{area}"
    elif name == "input_values" and not hasattr(config, "num_mel_bins"):
        sizes = f"{length}=16000"
    elif name == "input_features" and hasattr(config, "num_mel_bins"):
        sizes = f"{config.num_mel_bins},{2 * getattr(config, 'max_source_positions', 1500)}"
    else:
        raise UsageError(
            f"the inputs of {type(model).__name__} are not among the usual ones. Give each, as in "
            '--input "input_ids=i64[batch,length=8]"'
        )
    return inputs.parse([f"{name}=f32[{BATCH},{sizes}]"])


def _text_inputs(request: Request, model: Model, length: str) -> list[Input]:
    ids = Input("input_ids", tokens(model, 2, 8), {0: BATCH, 1: length})
    mask = torch.ones_like(ids.value)
    mask[1, -2:] = 0
    others = {"attention_mask": mask}
    tokenizer = files.load_tokenizer(request)
    has_segments = getattr(model.config, "type_vocab_size", 0) > 1
    if has_segments if tokenizer is None else "token_type_ids" in tokenizer.model_input_names:
        others["token_type_ids"] = (torch.arange(8).repeat(2, 1) >= 4) * int(has_segments)
    return [
        ids,
        *(
            dataclasses.replace(ids, name=name, value=value)
            for name, value in others.items()
            if takes(model, name)
        ),
    ]
