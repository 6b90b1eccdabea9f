"""Generated subscripts, read and written at several sizes."""

import random

import pytest
import torch
from operator_check import check, indices, mask, number, tensor

SHAPE = ("a", "b", 4, "c")
SIZES = [dict(a=3, b=4, c=2, k=2, n=1), dict(a=2, b=2, c=5, k=1, n=-2), dict(b=3, c=3, n=0)]
SLICES = (":", ":", "1:", ":-1", "::2", "n:", ":n", "-3:2", "n:n + 2", "x.size(0) // 2:", "3:1")
NUMBERS = ("0", "-1", "n", "i[0]", "x.size(0) % 2")
# Each picks among the first two places of an axis, and no combination picks one twice.
PLACES = ("i", "i - 2", "[0]", "j[:, None]", "i.int()")


def subscript(rng):
    parts, has_places, has_mask = [], False, rng.random() < 0.3
    while len(parts) < len(SHAPE):
        axis, kind = len(parts), rng.choice((SLICES, SLICES, NUMBERS, PLACES))
        if kind is PLACES and has_mask:
            count = 0 if has_places else rng.randint(1, min(2, len(SHAPE) - axis))
            others = ["0"] * axis + [":"] * count + ["0"] * (len(SHAPE) - axis - count)
            parts += [f"m[{', '.join(others)}]", *[""] * (count - 1)] if count else ["[1]"]
        else:
            parts.append(rng.choice(kind))
        has_places |= kind is PLACES
    if ":" in parts and rng.random() < 0.5:
        parts[parts.index(":")] = "..."
    parts = [part for part in parts if part]
    if rng.random() < 0.3:
        parts.insert(rng.randrange(len(parts) + 1), "None")
    return ", ".join(parts)


def program(rng):
    at = subscript(rng)
    write = rng.choice(("= 2", "= x[0, 0, 0, :1].sum()", f"= -x[{at}]", "*= 3", f"+= x[{at}]"))
    source = f"def f(x, m, i, j, n):\n y = x.clone()\n y[{at}] {write}\n return x[{at}] + 1, y"
    scope = {"torch": torch}
    exec(source, scope)
    return scope["f"], source


@pytest.mark.parametrize("seed", range(60))
def test_reads_and_writes_as_pytorch_does(seed):
    function, source = program(random.Random(seed))
    print(source)
    places = indices("k", below=2, unique=True), indices(2, below=2, unique=True)
    inputs = tensor(*SHAPE), mask(*SHAPE), *places, number("n")
    check(function, *inputs, sizes=SIZES, guards=None, fresh_sizes="m[" in source)
