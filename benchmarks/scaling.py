"""How time and memory grow from 10,000 to 100,000 operators."""

from __future__ import annotations

import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
import truegraph
from measuring import in_new_process, report, time_and_peak
from torch import Tensor

SMALL, LARGE = 10_000, 100_000
ROUNDS = 3
_LEAST_MEGABYTES = 1.0  # under this, the allocator's spare memory decides what is measured


def chain(x: Tensor, operators: int) -> Tensor:
    for _ in range(operators // 2):
        x = x.sin() + 1
    return x


def rows(x: Tensor, operators: int) -> Tensor:
    out = x.new_zeros(operators // 3, x.size(0))
    for row in range(operators // 3):
        out[row] = x * row
    return out


def _stages(program: Callable[..., Tensor], operators: int) -> dict[str, tuple[float, float]]:
    graphs: list[truegraph.Graph] = []

    def capture(count: int) -> None:
        graphs.append(truegraph.capture(program, (torch.ones(4), count), dynamic={"x": {0: "n"}}))

    capture(100)  # PyTorch's own first-use costs are not the subject
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        stages: dict[str, Callable[[], object]] = {
            "capture": lambda: capture(operators),
            "functionalize": lambda: graphs.append(graphs[1].functionalize()),
            "to_tensorboard": lambda: graphs[1].to_tensorboard(folder),
            "to_onnx": lambda: graphs[1].to_onnx(folder / "graph.onnx"),
            "save": lambda: graphs[1].save(folder / "graph.tg"),
            "draw (.dot)": lambda: graphs[1].draw(folder / "graph.dot"),
            "draw (.html)": lambda: graphs[1].draw(folder / "graph.html"),
        }
        return {name: time_and_peak(stage) for name, stage in stages.items()}


def _typical(program: Callable[..., Tensor], operators: int) -> dict[str, list[float]]:
    runs = [in_new_process(_stages, program, operators) for _ in range(ROUNDS)]
    return {
        stage: [statistics.median(run[stage][part] for run in runs) for part in (0, 1)]
        for stage in runs[0]
    }


def measure() -> None:
    for program in (chain, rows):
        small, large = _typical(program, SMALL), _typical(program, LARGE)
        for stage, (taken, peak) in large.items():
            title = f"{program.__name__}, {stage}"
            report(f"{title}: time, to {taken:.2f} s", taken / small[stage][0], at_most=12)
            growth = peak / max(small[stage][1], _LEAST_MEGABYTES)
            report(f"{title}: memory, to {peak:.0f} MB", growth, at_most=12)
