"""`genai_config.json`, which tells onnxruntime-genai how to run a decoder's file."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import onnx

from ..messages import warn
from . import files
from .caches import Layer
from .files import Model

_UNLIMITED_CONTEXT = 4096  # for a model that states none
_SEARCH_SETTINGS = (
    "do_sample length_penalty min_length no_repeat_ngram_size num_beams repetition_penalty "
    "temperature top_k top_p"
).split()
# The runtime's word for each tensor of a layer.
_WORDS = {"key": "key", "value": "value", "conv_state": "conv", "recurrent_state": "recurrent"}


def can_share_cache(path: Path) -> bool:
    """Whether the file takes a past with room to spare, and can write the present into it."""
    model = onnx.load(path, load_external_data=False)
    return any(entry.key == "truegraph.shared_cache" for entry in model.metadata_props)


def write_config(folder: Path, model: Model, past: list[Layer], shares_cache: bool) -> None:
    if obstacle := _obstacle(past):
        warn(
            f"onnxruntime-genai cannot hold this model's cache, since {obstacle}. The folder has "
            "no genai_config.json; ONNX Runtime itself runs the file."
        )
        return
    config, generation = model.config.get_text_config(decoder=True), model.generation_config
    length = files.context_length(model) or _UNLIMITED_CONTEXT
    search = {name: getattr(generation, name, None) for name in _SEARCH_SETTINGS}
    settings = {
        "model": {
            "type": "decoder",
            "context_length": length,
            "vocab_size": config.vocab_size,
            **_special_tokens(config, generation),
            "decoder": _decoder(config, past),
        },
        "search": {
            "max_length": length,
            "past_present_share_buffer": shares_cache,
            "top_k": 50,  # what `transformers` samples from, unless told otherwise
            "top_p": 1.0,
            **{name: value for name, value in search.items() if value is not None},
        },
    }
    (folder / "genai_config.json").write_text(json.dumps(settings, indent=4) + "\n")


def _obstacle(past: list[Layer]) -> str | None:
    for layer in past:
        if unknown := layer.keys() - _WORDS.keys():
            return f"a layer has `{min(unknown)}`"
        if "key" in layer and layer["key"].shape != layer["value"].shape:
            return "keys and values have different sizes"
    states = {
        tuple((name, layer[name].shape) for name in layer if name.endswith("_state"))
        for layer in past
    } - {()}
    if len(states) > 1:
        return "its layers have different states"
    if any(len(one) == 1 and one[0][0] == "recurrent_state" for one in states):
        return "a layer has a recurrent state but no convolution state"
    return None


def _special_tokens(config: Any, generation: Any) -> dict[str, Any]:
    def token(name: str, default: Any) -> Any:
        given = (getattr(source, name, None) for source in (generation, config))
        return next((value for value in given if value not in (None, [])), default)

    end = token("eos_token_id", config.vocab_size - 1)
    first_end = end[0] if isinstance(end, list) else end
    return {
        "bos_token_id": token("bos_token_id", first_end),
        "eos_token_id": end,
        "pad_token_id": token("pad_token_id", first_end),
    }


def _decoder(config: Any, past: list[Layer]) -> dict[str, Any]:
    names = [name for name in _WORDS if any(name in layer for layer in past)]
    decoder = {
        "filename": "model.onnx",
        "session_options": {"provider_options": []},
        "hidden_size": config.hidden_size,
        "num_hidden_layers": len(past),
        "inputs": {f"past_{_WORDS[name]}_names": f"past_key_values.%d.{name}" for name in names},
        "outputs": {f"present_{_WORDS[name]}_names": f"present.%d.{name}" for name in names},
    }
    key = next((layer["key"] for layer in past if "key" in layer), None)
    if key is not None:
        decoder["num_attention_heads"] = getattr(config, "num_attention_heads", key.size(1))
        decoder["num_key_value_heads"], decoder["head_size"] = key.size(1), key.size(3)
    if "conv_state" in names and "recurrent_state" not in names:
        decoder["layer_types"] = ["full_attention" if "key" in layer else "conv" for layer in past]
    return decoder
