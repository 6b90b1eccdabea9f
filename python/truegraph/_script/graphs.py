"""TorchScript graphs, read into plain Python objects that are quick to walk."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from types import FunctionType
from typing import Any

from .._locations import FileKind, Location, classify_file

# A scripted node has `File "model.py", line 12`; a traced one has a stack of `model.py(12): name`.
_SOURCE = re.compile(r'^(?:  File "(.+)", line (\d+)|(\S.*)\((\d+)\): \S+$)', re.MULTILINE)

Caller = Callable[..., Any]


@dataclass(eq=False, repr=False, slots=True)
class Step:
    """One node. Values go by number."""

    node: Any
    kind: str
    inputs: list[int]
    outputs: list[int]
    blocks: list[Block]
    call: Caller
    last_uses: list[int]
    prepared: Any = None  # what the interpreter worked out on its first visit


@dataclass(eq=False, repr=False, slots=True)
class Block:
    inputs: list[int]
    steps: list[Step]
    outputs: list[int]


# A lambda, so that all its code is on its first line.
_call: Caller = lambda function, *args: function(*args)  # noqa: E731


@lru_cache(maxsize=4096)
def _caller_at(place: Location) -> Caller:
    """`_call` as if it stood at this line.

    The capture and tracebacks take places from Python's frames, so they then name the script's.
    """
    code = _call.__code__.replace(
        co_filename=place.file, co_firstlineno=place.line, co_name="<script>"
    )
    return FunctionType(code, {})


def _caller_for(node: Any) -> Caller:
    if node.kind() in ("prim::Enter", "prim::Exit"):  # these have no line of their own
        node = node.input().node()
    found = _SOURCE.findall(node.sourceRange())
    places = [Location(a or c, int(b or d)) for a, b, c, d in found]
    users = [place for place in places if classify_file(place.file) is FileKind.USER]
    return _caller_at((users or places)[0]) if places else _call


def _numbers(values: Any) -> list[int]:
    return [value.unique() for value in values]


def _used_by(step: Step) -> set[int]:
    used = set(step.inputs)
    for block in step.blocks:
        used.update(block.outputs, *map(_used_by, block.steps))
    return used


def read_block(source: Any) -> Block:
    """Read a graph, or one of the blocks in it."""
    steps = [
        Step(
            node,
            node.kind(),
            _numbers(node.inputs()),
            _numbers(node.outputs()),
            [read_block(block) for block in node.blocks()],
            _caller_for(node),
            [],
        )
        for node in source.nodes()
    ]
    block = Block(_numbers(source.inputs()), steps, _numbers(source.outputs()))
    # A traced model is one long block, which would otherwise keep every activation alive.
    unseen = {number for step in steps for number in step.outputs} - set(block.outputs)
    for step in reversed(steps):
        step.last_uses = [number for number in (*_used_by(step), *step.outputs) if number in unseen]
        unseen.difference_update(step.last_uses)
    return block
