"""Clocks, memory gauges, fresh processes and the report's lines."""

from __future__ import annotations

import ctypes
import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Job = Callable[[], object]
Clock = Callable[[], float]


def seconds(job: Job, clock: Clock = time.perf_counter) -> float:
    start = clock()
    job()
    return clock() - start


def medians(
    jobs: dict[str, Job], rounds: int, clock: Clock = time.perf_counter
) -> dict[str, float]:
    """The jobs take turns, so that a change in the machine's load falls on all of them."""
    taken: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            taken[name].append(seconds(job, clock))
    return {name: statistics.median(times) for name, times in taken.items()}


def megabytes(field: str = "VmRSS") -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def time_and_peak(job: Job) -> tuple[float, float]:
    """Seconds, and how many megabytes the process grew by at its largest."""
    ctypes.CDLL(None).malloc_trim(0)  # or the job could grow unseen into what earlier ones freed
    Path("/proc/self/clear_refs").write_text("5")  # has Linux forget the peak so far
    before = megabytes()
    return seconds(job), megabytes("VmHWM") - before


def in_new_process(function: Callable[..., T], *args: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def report(
    what: str, figure: float, *, at_most: float | None = None, at_least: float | None = None
) -> None:
    goal = ""
    if at_most is not None:
        goal = f"at most {at_most:g}" + ("" if figure <= at_most else "  MISSED")
    elif at_least is not None:
        goal = f"at least {at_least:g}" + ("" if figure >= at_least else "  MISSED")
    digits = 0 if figure >= 100 or isinstance(figure, int) else 3 if abs(figure) < 1 else 2
    print(f"  {what:<62}{figure:>9.{digits}f}  {goal}".rstrip(), flush=True)
