"""Costs that no one model shows: the import, each operator, leaks, `meta` and the program."""

from __future__ import annotations

import gc
import statistics
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import torch
import truegraph
from measuring import in_new_process, medians, megabytes, report
from scaling import chain
from subjects import SUBJECTS, llama_on_meta
from torch import nn

_TIMED_IMPORT = (
    "import time, torch; start = time.perf_counter(); import truegraph; "
    "print(time.perf_counter() - start)"
)


def _import_seconds() -> float:
    command = [sys.executable, "-c", _TIMED_IMPORT]
    return statistics.median(float(subprocess.check_output(command)) for _ in range(5))


def _operator_seconds() -> dict[str, float]:
    count = 10_000
    call = torch.ones(4), count
    capture = partial(truegraph.capture, chain, call, check=False)
    dynamic = partial(capture, dynamic={"x": {0: "n"}})
    times = medians({"plain": partial(chain, *call), "fixed": capture, "dynamic": dynamic}, 9)
    return {sizes: (times[sizes] - times["plain"]) / count for sizes in ("fixed", "dynamic")}


def _growth_over_captures() -> float:
    model, x = nn.TransformerEncoderLayer(32, 4, 64).eval(), torch.randn(5, 2, 32)

    def size_after(captures: int) -> float:
        for _ in range(captures):
            truegraph.capture(model, x, dynamic={"src": {0: "length"}}).functionalize()
        gc.collect()
        return megabytes()

    settled = size_after(100)
    return size_after(1000) - settled


def _meta_ratio(folder: Path) -> float:
    subject = llama_on_meta()
    draw = partial(truegraph.add_graph, folder, subject.model, subject.example)
    subject.forward()
    times = medians({"forward": subject.forward, "draw": draw}, 7)
    return times["draw"] / times["forward"]


def _values_ratio(name: str, folder: Path) -> float:
    subject = SUBJECTS[name]()
    draw = partial(truegraph.add_graph, folder, subject.model, subject.example, values=True)
    subject.forward()
    times = medians({"forward": subject.forward, "draw": draw}, 11)
    return times["draw"] / times["forward"]


def measure_values() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        for name in ("resnet50", "bert_base", "gpt2_small"):
            ratio = in_new_process(_values_ratio, name, Path(temporary))
            report(f"{name}: add_graph with values / forward", ratio, at_most=2.5)


def _show_ratio(folder: Path, program: Path) -> float:
    subject, path = SUBJECTS["bert_base"](), folder / "bert.onnx"
    with warnings.catch_warnings(action="ignore"):
        truegraph.export_onnx(subject.model, subject.example, path, dynamic={"x": subject.axes})
    run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
    load = [sys.executable, "-c", "import onnx, sys; onnx.load(sys.argv[1])", path]
    times = medians({"load": partial(run, load), "show": partial(run, [program, "show", path])}, 7)
    return times["load"] / times["show"]


def measure(program: Path) -> None:
    report("import truegraph after torch, ms", 1e3 * _import_seconds(), at_most=50)
    for sizes, taken in in_new_process(_operator_seconds).items():
        report(f"added to each operator with {sizes} sizes, microseconds", 1e6 * taken, at_most=20)
    report("growth over 1,000 captures, MB", in_new_process(_growth_over_captures), at_most=1)
    with tempfile.TemporaryDirectory() as temporary:
        ratio = in_new_process(_meta_ratio, Path(temporary))
        report("80-layer Llama on meta: add_graph / forward", ratio, at_most=1.5)
        ratio = in_new_process(_show_ratio, Path(temporary), program)
        report("BERT-base: onnx.load in a new Python / truegraph show", ratio, at_least=20)
