"""How time grows with what is not a number of operators: axes, inputs, passes and unused memory."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial

import torch
import truegraph
from measuring import Job, in_new_process, medians, report
from torch import Tensor

FACTOR = 4


def _named_axes(count: int) -> Job:
    parts = [torch.ones(3) for _ in range(count)]
    dynamic = {f"parts.{at}": {0: f"n{at}"} for at in range(count)}
    return partial(truegraph.capture, lambda parts: torch.cat(parts), (parts,), dynamic=dynamic)


def _written_views(count: int) -> Job:
    columns = list(torch.ones(3, count).unbind(1))
    return partial(truegraph.capture, lambda views: [view.add_(1) for view in views], (columns,))


def _running_sums(x: Tensor) -> Tensor:
    sums, total = torch.zeros_like(x), 0 * x[0]
    for step in range(x.size(0)):
        sums[step] = total = total + x[step]
    return sums


def _filled_output(count: int) -> Job:
    x = torch.randn(count, 2048)
    return partial(truegraph.capture(_running_sums, x, check=False).run, x)


def _two_rows(count: int) -> Job:
    cache = torch.zeros(count, 2048)
    return partial(truegraph.capture, lambda cache: cache[:2].add_(1), cache, check=False)


def _growth(make: Callable[[int], Job], count: int) -> float:
    times = medians({"small": make(count), "large": make(FACTOR * count)}, 9, time.process_time)
    return times["large"] / times["small"]


def measure() -> None:
    for what, make, count, at_most in (
        ("capture, named axes", _named_axes, 500, 6),
        ("capture, written views as inputs", _written_views, 200, 6),
        ("run, passes that fill an output", _filled_output, 500, 6),
        ("capture of a write to two rows, rows", _two_rows, 5000, 1.5),
    ):
        title = f"{what}: {count} to {FACTOR * count}"
        report(title, in_new_process(_growth, make, count), at_most=at_most)
