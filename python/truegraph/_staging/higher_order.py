"""PyTorch's own operators for control flow, as the Python that they stand for.

Their operands are flat by now. Without staging, each takes its path as any Python code would.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _torch
from . import runtime
from .stager import running_site

Function = Callable[..., Any]


def _cond(pred: object, true_fn: Function, false_fn: Function, operands: Sequence[object]) -> Any:
    return runtime.branch(
        running_site("branch"), pred, lambda: true_fn(*operands), lambda: false_fn(*operands)
    )


def _while_loop(
    cond_fn: Function, body_fn: Function, carried: Sequence[object], others: Sequence[object]
) -> tuple[object, ...]:
    state = tuple(carried)

    def step() -> None:
        nonlocal state
        made = body_fn(*state, *others)
        state = tuple(made) if isinstance(made, list | tuple) else (made,)

    runtime.while_loop(running_site("loop"), lambda: cond_fn(*state, *others), step, lambda: True)
    return state


def _scan(
    combine_fn: Function, init: Sequence[Tensor], xs: Sequence[Tensor], others: Sequence[object]
) -> tuple[Tensor, ...]:
    site, carried = running_site("loop"), tuple(init)
    columns: list[list[Tensor]] = []

    def step(index: int) -> None:
        nonlocal carried
        made = combine_fn(*carried, *(x[index] for x in xs), *others)
        carried, items = tuple(made[: len(init)]), made[len(init) :]
        columns.extend([] for _ in items[len(columns) :])
        for column, item in zip(columns, items, strict=True):
            column.append(item)

    step(0)  # which shows how many results there are
    runtime.for_loop(site, runtime.iterated(site, range, 1, xs[0].shape[0])(), step, lambda: True)
    return *carried, *(runtime.prepare(site, torch.stack, column)() for column in columns)


def _map(function: Function, xs: Sequence[Tensor], others: Sequence[object]) -> Any:
    shape: list[Any] = []

    def flat(*operands: object) -> list[Tensor]:
        leaves, spec = _torch.flatten(function(*operands))
        shape[:] = shape or [spec]
        return leaves

    return _torch.unflatten(_scan(flat, (), xs, others), shape[0])


OPERATORS: dict[str, Function] = {
    "cond": _cond,
    "while_loop": _while_loop,
    "scan": _scan,
    "map_impl": _map,
}
