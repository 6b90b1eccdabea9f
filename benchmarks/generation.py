"""Pretrained GPT-2's whole `generate` as one file, beside PyTorch's exporter and a stepped file."""

from __future__ import annotations

import runpy
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import truegraph
from measuring import medians, report
from transformers import AutoModelForCausalLM

MODEL = "openai-community/gpt2"
RECIPE = Path(__file__).parent.parent / "examples" / "kv_cache.py"
PROMPT, NEW = 16, 64


class _Logits(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids, use_cache=False).logits


def measure() -> None:
    model = AutoModelForCausalLM.from_pretrained(MODEL).eval()
    model.generation_config.pad_token_id = model.generation_config.eos_token_id
    ids = torch.arange(1000, 1000 + PROMPT)[None]
    call = {"input_ids": ids, "attention_mask": torch.ones_like(ids), "max_new_tokens": NEW}
    axes = {0: "batch", 1: "length"}
    dynamic = {"input_ids": axes, "attention_mask": axes, "max_new_tokens": "new"}
    recipe = runpy.run_path(str(RECIPE))
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        whole, step, theirs = (f"{folder}/{name}.onnx" for name in ("whole", "step", "theirs"))
        shapes = [dict.fromkeys(axes, torch.export.Dim.AUTO)]
        exports = {
            "ours": partial(
                truegraph.export_onnx, model.generate, (), whole, kwargs=call, dynamic=dynamic
            ),
            "theirs": partial(
                torch.onnx.export,
                _Logits(model).eval(),
                (ids.repeat(2, 1),),
                theirs,
                dynamic_shapes=shapes,
                verbose=False,
            ),
        }
        for occasion in ("first", "second"):
            times = medians(exports, 1)
            report(f"exporting generate, {occasion} call, s", times["ours"])
            ratio = times["ours"] / times["theirs"]
            report("  over torch.onnx.export of one pass", ratio, at_most=1)
        recipe["export"](model, step)
        sessions = [onnxruntime.InferenceSession(path) for path in (whole, step)]
    feed = {name: np.asarray(value) for name, value in call.items()}
    jobs = {
        "whole": lambda: sessions[0].run(None, feed)[0][:, PROMPT:],
        "step": partial(recipe["generate"], sessions[1], *feed.values()),
    }
    if jobs["whole"]().tolist() != jobs["step"]().tolist():
        raise SystemExit("the two files give other tokens")
    times = medians(jobs, 5)
    report("tokens per second", NEW / times["whole"])
    report("  over the file stepped from Python", times["step"] / times["whole"], at_least=0.9)
