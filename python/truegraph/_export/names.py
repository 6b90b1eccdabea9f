"""Which input or output each of `input_names` and `output_names` goes to."""

from __future__ import annotations

import collections
from collections.abc import Sequence


def placed(given: Sequence[str], own: Sequence[str]) -> list[str | None]:
    """The new name, or None, for each of the values called `own`; then any names that are left.

    A name that is a value's own, or the last part of only one value's path, goes to that value.
    The others go to the remaining values in order.
    """
    if not given:
        return []
    last_parts = [name.rpartition(".")[2] for name in own]
    counts = collections.Counter(last_parts)
    places = {
        part: at for at, part in enumerate(last_parts) if counts[part] == 1 and not part.isdigit()
    }
    places |= {name: at for at, name in enumerate(own)}
    names: list[str | None] = [None] * len(own)
    others: collections.deque[str] = collections.deque()
    for name in given:
        if name in places and names[places[name]] is None:
            names[places[name]] = name
        else:
            others.append(name)
    return [others.popleft() if name is None and others else name for name in names] + list(others)
