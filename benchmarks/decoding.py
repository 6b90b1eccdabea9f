"""A chat model's folder from `truegraph export`, beside onnxruntime-genai's hand-written one."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import Job, medians, report

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
STEPS = 64
# The builder's name for a precision, the command's options, and the goal after each prompt.
PRECISIONS = {
    "fp32": ([], {32: 1.0, 1024: 0.95}),
    "int4": (["--quantize", "int4"], {32: 0.9, 1024: 0.9}),
}


def measure() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    for precision, (options, goals) in PRECISIONS.items():
        with tempfile.TemporaryDirectory() as scratch:
            ours, theirs = Path(scratch, "ours"), Path(scratch, "theirs")
            _run("truegraph._command", MODEL, "-o", ours, *options)
            _build(theirs, precision)
            for length, goal in goals.items():
                times = medians(
                    {"ours": _step(ours, length), "theirs": _step(theirs, length)}, STEPS
                )
                what = f"{precision}: tokens per second after {length}"
                report(what, 1 / times["ours"])
                report("  over the builder's", times["theirs"] / times["ours"], at_least=goal)
            size = _size(ours) / _size(theirs)
            report(f"{precision}: file size over the builder's", size, at_most=1.2)


def _run(module: str, *arguments: object) -> None:
    command = [sys.executable, "-m", module, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)


def _build(folder: Path, precision: str) -> None:
    from huggingface_hub.constants import HF_HUB_CACHE

    places = "-m", MODEL, "-o", folder, "-c", HF_HUB_CACHE
    options = "-p", precision, "-e", "cpu", "--extra_options", "hf_token=false"
    _run("onnxruntime_genai.models.builder", *places, *options)


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.glob("model.onnx*"))


def _step(folder: Path, length: int) -> Job:
    """What generates the next token on one thread, after a prompt of that length."""
    import onnxruntime_genai as genai

    config = genai.Config(str(folder))
    one_thread = {"session_options": {"intra_op_num_threads": 1}}
    config.overlay(json.dumps({"model": {"decoder": one_thread}}))
    model = genai.Model(config)
    options = genai.GeneratorParams(model)
    options.set_search_options(min_length=length + STEPS + 1, max_length=length + STEPS + 1)
    generator = genai.Generator(model, options)
    generator.append_tokens([1000 + at for at in range(length)])
    return generator.generate_next_token
