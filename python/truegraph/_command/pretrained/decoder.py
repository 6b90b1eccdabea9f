"""A decoder as one file, for the prompt and for each later token."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor, nn

from ..._errors import UnsupportedError, UsageError
from ..._export.file import ort_operators
from ..._export.runtime import OrtSession
from ..._export.verification import failure
from ..example import Example, Expected, in_float32
from ..job import Job
from . import caches, encoder, files, genai
from .caches import Layer
from .encoder import BATCH, LENGTH
from .files import Model

PAST, TOTAL = "past_sequence_length", "total_sequence_length"

# Longer than the chunks of 64 in which recurrent layers work.
_LONG_PROMPT = 70
_EXAMPLE_PAST, _EXAMPLE_TOTAL = 6, 10  # tokens


class Step(nn.Module):
    """Reads some new tokens. Inputs and outputs are named by their paths."""

    def __init__(self, model: Model, keyword: str, structure: caches.Structure) -> None:
        super().__init__()
        self.model, self.keyword, self.structure = model, keyword, structure

    def forward(self, *, past_key_values: list[Layer], **text: Tensor) -> dict[str, Any]:
        keys = [layer["key"] for layer in past_key_values if "key" in layer]
        if keys and "attention_mask" in text:
            total = keys[0].size(2) + text["input_ids"].size(1)
            assert text["attention_mask"].size(1) == total
        has_states = any(name not in caches.GROWING for layer in past_key_values for name in layer)
        # Models with such states have another way for a lone token, which often cannot be joined
        # with the first where it begins. So the file has two whole steps, on the same weights.
        if has_states and text["input_ids"].size(1) == 1:
            return self._read(past_key_values, _one_token(text))
        return self._read(past_key_values, text)

    def _read(self, past: list[Layer], text: dict[str, Tensor]) -> dict[str, Any]:
        cache = self.structure.filled(past)
        logits = _continue(self.model, self.keyword, cache, text).logits
        return {"logits": logits, "present": caches.tensors_of(cache)}


def _continue(model: Model, keyword: str, cache: Any, text: dict[str, Tensor]) -> Any:
    """A model that keeps no keys takes a mask of the new tokens alone."""
    has_keys = cache is None or any("key" in layer for layer in caches.tensors_of(cache))
    if not has_keys and "attention_mask" in text:
        text = text | {"attention_mask": text["attention_mask"][:, -text["input_ids"].size(1) :]}
    return model(**text, **{keyword: cache}, use_cache=True)


def _one_token(text: dict[str, Tensor]) -> dict[str, Tensor]:
    """With a length that is a plain 1."""
    return {name: x if name == "attention_mask" else x[:, :1] for name, x in text.items()}


def export(job: Job, model: Model) -> None:
    if job.request.inputs:
        raise UsageError("a decoder has the usual inputs; leave --input out")
    # From the middle of a text: models take shortcuts for an empty cache or a lone token.
    tokens = encoder.tokens(model, 2, _EXAMPLE_TOTAL)
    mask = torch.ones_like(tokens)
    keyword, cache = _first_cache(model, _text(model, tokens, mask, 0, _EXAMPLE_PAST))
    past = caches.tensors_of(cache)
    for layer in past:  # a sliding layer has dropped what its mask hides
        for name in layer.keys() & caches.GROWING.keys():
            dropped = _EXAMPLE_PAST - layer[name].size(2)
            layer[name] = nn.functional.pad(layer[name], (0, 0, dropped, 0))
    text = _text(model, tokens, mask, _EXAMPLE_PAST, _EXAMPLE_TOTAL)
    dynamic = {name: {0: BATCH, 1: TOTAL if name == "attention_mask" else LENGTH} for name in text}
    for name in {name for layer in past for name in layer}:
        axes = {0: BATCH, 2: PAST} if name in caches.GROWING else {0: BATCH}
        dynamic[f"past_key_values.*.{name}"] = axes
    step = Step(model, keyword, caches.Structure(cache)).eval()
    example = Example(step, (), {**text, "past_key_values": past}, {"dynamic": dynamic})
    path = job.main_file
    with ort_operators(job.is_folder):
        job.export(example, path, verify=False)
    shares_cache = genai.can_share_cache(path)
    if job.request.verify:
        job.announce("Verifying prompts and steps against the model")
        if mismatch := _first_mismatch(model, keyword, path, past, shares_cache):
            with ort_operators(job.is_folder):  # this names the node, if one is to blame
                job.export(example, path, verify=True)
            raise failure(mismatch)
    job.quantize(example, path)
    if job.is_folder:
        genai.write_config(job.folder, model, past, shares_cache)


def _text(model: Model, tokens: Tensor, mask: Tensor, start: int, end: int) -> dict[str, Tensor]:
    """The arguments that read the tokens from `start` to `end`."""
    text = {
        "input_ids": tokens[:, start:end],
        "attention_mask": mask[:, :end],
        "position_ids": (mask.cumsum(1) - 1).clamp(min=0)[:, start:end],
    }
    return {name: value.contiguous() for name, value in text.items() if encoder.takes(model, name)}


@torch.no_grad()
def _first_cache(model: Model, text: dict[str, Tensor]) -> tuple[str, Any]:
    """The cache after a prompt, and the keyword under which the model takes it back."""
    for keyword, value in model(**text, use_cache=True).items():
        if isinstance(value, transformers.Cache):
            return keyword, value
    raise UnsupportedError(
        f"{type(model).__name__} returns no `Cache`, so it has no step to export. For one call "
        "on a whole text, export a factory that returns the model."
    )


def _texts(model: Model) -> Iterator[tuple[str, Tensor, Tensor, list[int]]]:
    """What to verify: a description, tokens, their mask, and where each call ends."""
    length = min(_LONG_PROMPT, (files.context_length(model) or 2 * _LONG_PROMPT) - 8)
    tokens = encoder.tokens(model, 1, length + 5)
    ends = [length, length + 1, length + 4, length + 5]
    yield "one text", tokens, torch.ones_like(tokens), ends
    tokens = encoder.tokens(model, 1, 2)
    yield "a prompt of one token", tokens, torch.ones_like(tokens), [1, 2]
    if encoder.takes(model, "attention_mask"):
        tokens = encoder.tokens(model, 3, 7)
        mask = torch.ones_like(tokens)
        mask[1, :2] = mask[2, 3:5] = 0  # `transformers` pads on the left, the runtime on the right
        yield "padded texts", tokens, mask, [5, 6, 7]


class _Call(NamedTuple):
    occasion: str  # for messages
    start: int  # the position of its first token
    text: dict[str, Tensor]  # its arguments, but for the cache
    is_token: Tensor  # false for padding


def _calls(model: Model) -> Iterator[_Call]:
    for subject, tokens, mask, ends in _texts(model):
        for start, end in itertools.pairwise([0, *ends]):
            occasion = f"for {subject}, at positions {start} to {end - 1}"
            text = _text(model, tokens, mask, start, end)
            yield _Call(occasion, start, text, mask[:, start:end].bool())


@torch.no_grad()
def _logits_of_model(model: Model, keyword: str) -> list[Tensor]:
    """With the cache that it makes itself."""
    found, cache = [], None
    for _, start, text, is_token in _calls(model):
        result = _continue(model, keyword, cache if start else None, text)
        cache = result[keyword]
        found.append(result.logits[is_token])
    return found


def _logits_of_file(model: Model, path: Path, like: list[Layer], room: int) -> list[Tensor]:
    """As a runtime would run it: from zeros, with `room` positions for keys and values."""
    session, found = OrtSession(str(path), failure), []
    for occasion, start, text, is_token in _calls(model):
        if start == 0:
            past = [
                tensor.new_zeros(len(is_token), tensor.size(1), room, tensor.size(3))
                if name in caches.GROWING
                else tensor.new_zeros(len(is_token), *tensor.shape[1:])
                for layer in like
                for name, tensor in layer.items()
            ]
        logits, *past = session.run([*text.values(), *past], occasion)
        found.append(logits[is_token])
    return found


def _first_mismatch(
    model: Model, keyword: str, path: Path, like: list[Layer], shares_cache: bool
) -> str | None:
    found = _logits_of_file(model, path, like, 2 * _LONG_PROMPT if shares_cache else 0)
    expected = Expected(
        _logits_of_model(model, keyword), lambda: _logits_of_model(in_float32(model), keyword)
    )
    if difference := expected.first_difference(found):
        occasion = list(_calls(model))[difference.position].occasion
        return f"{occasion}, the output `logits` {difference.how}"
    return None
