"""Loading a model, and saving what goes with it: the configuration and the tokenizer."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.utils.hub import cached_file

from ..._errors import UsageError
from ..job import Request
from ..messages import loading, warn

Model = Any  # a PreTrainedModel, whose methods depend on its class

_TOKENIZER_FILES = "tokenizer_config.json", "tokenizer.json", "vocab.txt", "vocab.json"
_PROCESSOR_FILES = "preprocessor_config.json", "processor_config.json"
_REMOTE_CLASSES = "AutoModelForCausalLM", "AutoModelForSeq2SeqLM", "AutoModel"


def load_model(request: Request) -> Model:
    source, is_trusted = request.source, request.trust_remote_code
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    with loading(source):
        try:
            config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=is_trusted)
        except ValueError as error:
            if "trust_remote_code" not in str(error):
                raise
            raise UsageError(
                f"{source} comes with code of its own. Read it, then pass --trust-remote-code."
            ) from None
        model, report = _class_of(config, is_trusted).from_pretrained(
            source,
            dtype=request.dtype or torch.float32,
            trust_remote_code=is_trusted,
            output_loading_info=True,
        )
    if missing := sorted(report["missing_keys"]):
        more = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
        warn(f"{source} lacks {', '.join(missing[:3])}{more}, so the file has random values there")
    return model.eval()


def _class_of(config: Any, is_trusted: bool) -> Any:
    """The class that the weights were saved from; of a model that generates, its text part."""
    remote = getattr(config, "auto_map", {}) if is_trusted else {}
    if name := next((name for name in _REMOTE_CLASSES if name in remote), None):
        return getattr(transformers, name)
    saved = getattr(transformers, (config.architectures or ["AutoModel"])[0], None)
    generates = saved and issubclass(saved, transformers.GenerationMixin)
    is_causal = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    if generates and is_causal and not config.is_encoder_decoder:
        return transformers.AutoModelForCausalLM
    return saved or transformers.AutoModel


def context_length(model: Model) -> int | None:
    length = getattr(model.config.get_text_config(decoder=True), "max_position_embeddings", None)
    return length if isinstance(length, int) and length > 0 else None


def _find(source: str, name: str) -> str | None:
    try:
        return cached_file(source, name)
    except OSError:
        return None


def load_tokenizer(request: Request) -> Any:
    """None if there is none. Asked for one anyway, `transformers` would make up an empty one."""
    if not any(_find(request.source, name) for name in _TOKENIZER_FILES):
        return None
    with loading(f"the tokenizer of {request.source}"):
        return transformers.AutoTokenizer.from_pretrained(
            request.source, trust_remote_code=request.trust_remote_code
        )


def save_companions(request: Request, model: Model, folder: Path) -> None:
    model.config.save_pretrained(folder)
    if model.can_generate():
        # `save_pretrained` refuses settings that many published models have.
        model.generation_config.to_json_file(folder / "generation_config.json")
    tokenizer = load_tokenizer(request)
    if tokenizer is not None:
        # "No limit" is 10 ** 30, which other readers of the file cannot hold.
        if tokenizer.model_max_length >= 2**31:
            tokenizer.model_max_length = context_length(model) or 2**31 - 1
        tokenizer.save_pretrained(folder)
    elif model.main_input_name == "input_ids":
        warn(f"{request.source} has no tokenizer, so the folder has none")
    for name in _PROCESSOR_FILES:
        if path := _find(request.source, name):
            shutil.copyfile(path, folder / name)
