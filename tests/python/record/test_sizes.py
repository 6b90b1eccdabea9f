"""Python's arithmetic on dynamic sizes, and the guards that it leaves."""

import copy
import functools
import io
import logging
import math
from math import sqrt

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import truegraph
from replay_check import BATCH, batches, check_replay, findings, line_of

FREE = {
    "len": lambda x: x.sum(0) / len(x),
    "int": lambda x: x[: int(x.size(0) * 0.6) + 1],
    "float": lambda x: x * float(x.size(0)),
    "floor": lambda x: x[-x.size(0) // 2 :] * (-x.size(0) % 3),
    "true_division": lambda x: x * (1 / x.size(0)) + x.size(0) / 3,
    "power": lambda x: x * x.size(0) ** -0.5 + 2.0 ** x.size(0) + x.size(0) ** 2,
    "math": lambda x: x * math.sqrt(x.size(0)) + math.log(x.size(0), 2) + math.ceil(len(x) / 3),
    "imported_math": lambda x: x / sqrt(x.size(0)),
    "numpy": lambda x: x / np.sqrt(x.size(0)) + np.float64(2.0) * x.size(0),
    "round": lambda x: x + round(x.size(0) / 2) + abs(3 - x.size(0)) + divmod(x.size(0), 3)[1],
    "min_max": lambda x: x[: min(x.size(0), 3), : max([1, x.size(0) - 2])],
    "bits": lambda x: x + (x.size(0) >> 1) + (x.size(0) << 2) + (x.size(0) & 3),
    "bit_length": lambda x: x + (1 << (x.size(0) - 1).bit_length()) + math.isqrt(x.size(0)),
    "numpy_product": lambda x: x / np.prod(x.shape),
    "rounded_tensor": lambda x: x * math.floor(x.max()),
    "window": lambda x: x.T * torch.hann_window(x.size(0)),
    "broadcast_shapes": lambda x: x.expand(torch.broadcast_shapes(x.shape, (2, x.size(0), 1))),
    "numel": lambda x: x / x.numel() + torch.numel(x) + math.prod(x.shape),
    "isinstance": lambda x: x * x.size(0) if isinstance(x.size(0), int) else x,
    "tensor_of_sizes": lambda x: x[:, :2] / torch.tensor([x.size(0), 3]),
    "tensor_of_elements": lambda x: torch.tensor([[x.sum(), 1.5], [x.size(0), x.max()]]),
    "triu_indices": lambda x: torch.triu_indices(x.size(0), x.size(0), offset=1),
    "linspace": lambda x: torch.linspace(0, 1, x.size(0)),
    "pad": lambda x: F.pad(x, (0, -x.size(0) % 4)),
    "message": lambda x: with_messages(x),
    "measures": lambda x: x * (x.nbytes + torch._shape_as_tensor(x)[0]),
    "returned": lambda x: (x, x.size(0) * 2, x.size(0) / 2),
    "item": lambda x: x * x.sum().item() + float(x.max()) + int(x.min() * 10),
    "tolist": lambda x: x * sum(x.sum(0).tolist()),
    "count": lambda x: x[x > 0].sum() / ((x > 0).nonzero().size(0) + 1),
    "size_from_data": lambda x: torch.zeros((x > 0).sum()),
    "bound_from_data": lambda x: x.flatten()[: (x > 0).sum()],
    "masked_assignment": lambda x: assign(x.clone(), x > 1.5, x[x > 1.5] * 2),
    "size_assigned": lambda x: assign(x.clone(), (..., 0), x.size(0)),
}


def with_messages(x):
    torch._assert(x.size(1) == 5, f"got {x.size(0)} rows")
    logging.getLogger(__name__).debug("a mean of %.1f in " + str(x.shape), x.mean().item())
    print(f"{x.sum():.2f}", x.shape, file=io.StringIO())
    with torch.profiler.record_function(f"batch of {x.size(0)}"):
        return copy.copy(x) + 1


def assign(tensor, index, value):
    tensor[index] = value
    return tensor


@pytest.mark.parametrize("sizes", [(4, 1, 7), (1, 6, 3)])
@pytest.mark.parametrize("name", FREE)
def test_holds_at_every_size(name, sizes):
    graph = check_replay(FREE[name], *batches(5, sizes=sizes), dynamic=BATCH)
    assert graph.guards == []


def with_key(x):
    keys = []
    keys.append(f"{x.size(0)}")
    return x * {"7": 2}.get(keys[0], 3)


@pytest.mark.parametrize(
    "program", [with_key, lambda x: x * len(str(x.shape)), lambda x: x * int(repr(x.size(0)))]
)
def test_size_in_text_that_is_no_message_is_guarded(program):
    graph = check_replay(program, (torch.ones(4),), dynamic=BATCH)
    assert [guard.condition for guard in graph.guards] == ["batch == 4"]


@pytest.mark.parametrize(
    "program",
    [lambda x: x if math.isfinite(x.sum()) else -x, lambda x: -x if math.isnan(x.sum()) else x],
)
def test_check_for_nan_leaves_other_values_free(program):
    graph = check_replay(program, *batches(2), dynamic=BATCH)
    with pytest.raises(truegraph.GuardError):
        graph.run(torch.full((2, 2), math.nan))


def test_shadowed_names_are_put_back():
    before = dict(globals())
    truegraph.capture(FREE["math"], torch.ones(3, 2), dynamic=BATCH)
    assert globals() == before


def test_a_shadow_that_would_change_the_result_is_not_used():
    def program(x):
        return x * int(x.size(0)) if int.__bases__ == (object,) else x

    graph = check_replay(program, (torch.randn(4, 2),), dynamic=BATCH)
    assert [guard.condition for guard in graph.guards] == ["batch == 4"]


def test_int_argument():
    def program(x, shift):
        return x.roll(shift, 0) + shift // 2

    calls = [(torch.randn(5), shift) for shift in (2, -3, 0)]
    check_replay(program, *calls, dynamic={"shift": "shift"})


def test_branch_is_guarded_at_its_line():
    def program(x):
        if x.size(0) > 3:
            x += 1
        return x

    graph = check_replay(program, *batches(2, sizes=(4, 9)), dynamic=BATCH)
    (guard,) = graph.guards
    assert guard.condition == "batch > 3"
    assert guard.location == (__file__, line_of(program, "if x.size"))
    small = torch.zeros(2, 2)
    with pytest.raises(truegraph.GuardError, match=rf"batch = 2\n.*:{guard.location.line}\n"):
        graph.run(small)
    assert not small.any()


def test_loop_reports_its_guard_once():
    def program(x):
        for _ in range(50):
            x = x * 1.01 if x.size(0) % 2 == 0 else x
        for step in range(51):
            x = x + 1 if x.size(0) > step else x
        return x

    graph = truegraph.capture(program, torch.ones(60), dynamic=BATCH)
    assert [guard.condition for guard in graph.guards] == ["batch % 2 == 0", "batch > 50"]


@pytest.mark.parametrize(("mask", "guards"), [(1.0, []), (None, ["batch > 1"])])
def test_comparison_that_cannot_matter_leaves_no_guard(mask, guards):
    def program(x, mask):
        causal = x.size(0) > 1 and mask is None
        return x.cumsum(0) if causal else -x

    graph = truegraph.capture(program, (torch.ones(3), mask), dynamic=BATCH)
    assert [guard.condition for guard in graph.guards] == guards


def test_comparison_before_a_call_is_guarded():
    def program(x):
        flag = False
        return x.size(0) > 1 and x.add_(1) is None and flag

    assert len(truegraph.capture(program, torch.ones(3), dynamic=BATCH).guards) == 1


@functools.cache
def cached_ramp(size):
    return torch.arange(size)


PINNING = {
    "range": lambda x: sum(x[i] for i in range(x.size(0))),
    "iteration": lambda x: sum(x),
    "list": lambda x: torch.tensor([7] * x.size(0)),
    "hash": lambda x: x[:, 0] + cached_ramp(x.size(0)),
    "gcd": lambda x: x * math.gcd(x.size(0), 6),
}


@pytest.mark.parametrize("name", PINNING)
def test_pinned_size_is_reported_and_guarded(name):
    graph = check_replay(PINNING[name], *batches(2, sizes=(4, 4)), dynamic=BATCH)
    (finding,) = findings(graph, "pinned-size")
    assert finding.location.line == PINNING[name].__code__.co_firstlineno
    with pytest.raises(truegraph.GuardError):
        graph.run(torch.ones(5, 2))


def test_repeated_token_is_refused_with_a_remedy(tmp_path):
    line = PINNING["list"].__code__.co_firstlineno
    with pytest.raises(truegraph.Error, match=rf"(?s)(?=.*test_sizes.py:{line})(?=.*torch\.full)"):
        truegraph.export_onnx(PINNING["list"], torch.ones(4), tmp_path / "m.onnx", dynamic=BATCH)
    assert list(tmp_path.iterdir()) == []


def test_value_branch():
    def program(x):
        return x + 1 if x.sum() > 0 else x - 1

    graph = check_replay(program, (torch.ones(3),), (torch.rand(3),))
    assert findings(graph, "value-branch")[0].location.line == line_of(program, "x.sum()")
    with pytest.raises(truegraph.GuardError):
        graph.run(-torch.ones(3))


def test_size_of_zero_needs_an_example_with_one():
    def program(x):
        return x.sum(0)

    with pytest.raises(truegraph.GuardError, match="at least 1"):
        truegraph.capture(program, torch.ones(2, 3), dynamic=BATCH).run(torch.ones(0, 3))
    check_replay(program, *batches(3, sizes=(0, 2)), dynamic=BATCH)


def test_layout_that_python_sees_is_guarded():
    def program(x):
        return x + 1 if x.is_contiguous() else x

    graph = check_replay(program, *batches(3), dynamic=BATCH)
    with pytest.raises(truegraph.GuardError, match="stride"):
        graph.run(torch.ones(3, 4).t())


def test_strides_and_offsets_are_symbolic():
    def program(x):
        y = (x * 2).t()[1:]
        return y * y.stride(1) + y.storage_offset()

    calls = [(torch.randn(shape),) for shape in ((3, 4), (5, 7))]
    check_replay(program, *calls, dynamic={"x": {0: "rows", 1: "columns"}})


def test_division_by_a_size_of_zero_raises_as_in_python():
    with pytest.raises(ZeroDivisionError):
        truegraph.capture(lambda x: 1 // (x.size(0) - 3), torch.ones(3), dynamic=BATCH)
