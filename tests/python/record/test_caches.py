"""Sizes that go into a cache which the capture cannot restore."""

import functools
import json

import pytest
import torch
import truegraph
from exported import BATCH, Exported
from torch.nn import functional as F


def test_what_a_cache_computes_from_its_key_is_plain():
    @functools.lru_cache
    def plan(rows, columns):
        return rows * columns, -rows % 4

    def program(x):
        count, padding = plan(*x.shape)
        return F.pad(x.view(count, 1), (0, padding))

    x = torch.rand(5, 3)
    graph = truegraph.capture(program, x, dynamic=BATCH)
    assert json.dumps(plan(5, 3)) == "[15, 3]"
    torch.testing.assert_close(graph.run(x), program(x))
    with pytest.raises(truegraph.GuardError):
        graph.run(torch.rand(6, 3))


def test_a_size_that_outlives_the_capture_still_makes_tensors():
    kept = {}

    def program(x):
        if kept.get("shape") != x.shape:
            kept.update(shape=x.shape, rows=x.size(0))
        return x.flatten().view(kept["shape"]) + torch.ones(1, kept["rows"]).sum()

    x = torch.rand(5, 3)
    graph = truegraph.capture(program, x, dynamic=BATCH)
    torch.testing.assert_close([program(x), graph.run(x)], [x + 5, x + 5])
    again = truegraph.capture(lambda x: x.view(kept["rows"], -1), x)
    torch.testing.assert_close(again.run(x), x)


def split_rows(shape):
    return [shape[0] * 2, shape[1] // 2]


cached_split = functools.lru_cache(split_rows)


def falls_back(x):
    try:
        sizes = cached_split(x.shape)
    except TypeError:
        sizes = split_rows(x.shape)
    return x.reshape(sizes)


def gives_up(x):
    try:
        sizes = cached_split(x.shape)
    except TypeError:
        sizes = [8, -1]
    return x.reshape(sizes)


def test_a_cache_that_the_code_can_do_without_is_skipped():
    cached_split.cache_clear()
    file = Exported(falls_back, torch.rand(4, 6), dynamic=BATCH, check=False)
    assert (file.graph.guards, cached_split.cache_info().currsize) == ([], 0)
    file.assert_computes(falls_back, torch.rand(7, 6))


def test_any_other_handler_is_not_entered():
    graph = truegraph.capture(gives_up, torch.rand(4, 6), dynamic=BATCH)
    with pytest.raises(truegraph.GuardError):
        graph.run(torch.rand(8, 6))
