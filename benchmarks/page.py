"""How long the page of a large graph takes to open in Chromium."""

from __future__ import annotations

import random
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import torch
import truegraph
from chromium import browse, find_chromium
from drawn_page import DrawnPage
from measuring import report, seconds
from scaling import LARGE, chain
from subjects import llama_on_meta
from torch import Tensor


def _tangle(x: Tensor, operators: int) -> Tensor:
    """Nothing in it repeats, so nothing folds."""
    choose = random.Random(0).choice
    values = [x]
    for _ in range(operators):
        operator = choose([torch.add, torch.mul, torch.maximum, torch.atan2])
        values.append(operator(values[-1], choose(values[-8:])))
    return values[-1]


def _opening(page: DrawnPage, path: Path) -> tuple[float, float]:
    """Seconds on the clock and of the processor, until the page is painted."""
    before = page.processor_seconds()
    taken = seconds(partial(page.open, path)) + seconds(page.screenshot)
    return taken, page.processor_seconds() - before


def measure() -> None:
    chromium = find_chromium() or sys.exit("This part needs Chromium: apt install chromium")
    llama = llama_on_meta()
    graphs = {
        "80-layer Llama": truegraph.capture(llama.model, llama.example),
        "100,000 operators that repeat": truegraph.capture(chain, (torch.ones(4), LARGE)),
        "100,000 operators that do not": truegraph.capture(_tangle, (torch.ones(4), LARGE)),
    }
    with tempfile.TemporaryDirectory() as folder, browse(chromium, DrawnPage) as page:
        for number, (name, graph) in enumerate(graphs.items()):
            path = Path(folder, f"{number}.html")
            report(f"{name}: writing the page, s", seconds(partial(graph.draw, path)))
            clock, processor = zip(*(_opening(page, path) for _ in range(5)), strict=True)
            report(f"{name}: opening it, s", statistics.median(clock), at_most=2)
            report(f"{name}: the tab's processor time, s", statistics.median(processor))
            report(f"{name}: its size, MB", path.stat().st_size / 1e6)
