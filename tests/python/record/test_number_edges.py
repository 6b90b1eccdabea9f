"""Where Python's numbers part from a file's, the file gives Python's answer or fails."""

import contextlib
import math

import numpy as np
import pytest
import torch
import truegraph
from exported import BATCH, Exported

GUARD = "truegraph_guard"


def caught(compute, error=ArithmeticError):
    def program(x):
        try:
            return x * compute(x.size(0))
        except error:
            return -x

    return program


def suppressed(x):
    with contextlib.suppress(ZeroDivisionError):
        x = x * (6 // (x.size(0) - 1))
    return x + 1


@contextlib.contextmanager
def ignoring_division():
    with contextlib.suppress(ZeroDivisionError):
        yield


def managed(x):
    with ignoring_division():
        x = x / (1 / (x.size(0) - 1))
    return x + 1


@ignoring_division()
def inverse(n):
    return 1 / n


def translated(n):
    try:
        return 1 / (n - 1)
    except ZeroDivisionError as error:
        raise KeyError(n) from error


def returns_finally(x):
    try:
        x = x * (1 / (x.size(0) - 1))
    finally:
        return x  # noqa: B012


def carries_a_product(x):
    digest = 1
    for _ in range(len(x)):
        digest = digest * 31 + 1
    return x * (digest % 7)


def carries_a_sum(x):
    a, b = 0, 1
    for _ in range(len(x)):
        a, b = b, a + b
    return x * (a % 7)


def counts_while_testing(x):
    seen = []
    length = 0 if x.size(0) == 0 and not seen.append(1) else x.size(0)
    return x.sum(0, True) + length + len(seen)


# Each with sizes at which it is right, and one at which it must stop.
GUARDED = {
    "mixed_max": (lambda x: x.long() * max(1.0, x.size(0) // 5), [4, 9], 12),
    "power_of_two": (lambda x: x * (2 ** x.size(0) % 7), [4, 61], 64),
    "power_of_three": (lambda x: x * (3 ** x.size(0) % 7), [4, 33], 39),
    "shift": (lambda x: x * ((1 << x.size(0)) % 7), [4, 61], 70),
    "hash": (lambda x: x * (x.size(0) * 10**17 % 7), [4, 40], 100),
    "rounding": (lambda x: x * (int(2.0 ** x.size(0)) % 7), [4, 60], 70),
    "division": (caught(lambda n: 1 / (n - 1)), [4, 2], 1),
    "remainder": (caught(lambda n: 7 % (n - 1), Exception), [4, 2], 1),
    "negative_power": (caught(lambda n: (n - 1) ** -0.5), [4, 2], 1),
    "logarithm": (caught(lambda n: math.log(n - 1), ValueError), [4, 2], 1),
    "suppressed": (suppressed, [4, 2], 1),
    "own_manager": (managed, [4, 2], 1),
    "decorated": (lambda x: x * (inverse(len(x) - 1) or 5), [4, 2], 1),
    "another_error": (caught(translated, KeyError), [4, 2], 1),
    "finally": (returns_finally, [4, 2], 1),
    "root": (caught(lambda n: math.pow(n - 3, 0.5), ValueError), [4, 3], 2),
    "complex_root": (lambda x: x * abs((len(x) - 3) ** 0.5), [4, 3], 2),
    "complex_power": (lambda x: x * abs((-2) ** (len(x) / 2)), [4, 6], 3),
    "carried_product": (carries_a_product, [4, 12], 14),
    "carried_sum": (carries_a_sum, [4, 80], 100),
    "float_overflow": (caught(lambda n: 1 / 1e10**n), [4, 30], 31),
    "empty_by_abs": (lambda x: x.sum(0, True) + abs(len(x) - 1), [4, 1], 0),
    "empty_by_reversed_abs": (lambda x: x.sum(0, True) + abs(1 - len(x)), [4, 1], 0),
    "empty_by_sym_max": (lambda x: x.sum(0, True) / torch.sym_max(x.size(0), 1), [4, 1], 0),
    "empty_by_clip": (lambda x: x.sum(0, True) / np.clip(len(x), 1, 9), [4, 1], 0),
    "empty_by_length": (lambda x: x.sum(0, True) + (5 if len(x) == 0 else x.size(0)), [4, 1], 0),
    "empty_by_truth": (lambda x: x.mean(0, True) if x.numel() else torch.zeros(1), [4, 1], 0),
    "empty_by_max": (lambda x: x.sum(0, True) / max(len(x), 1), [4, 1], 0),
    "empty_by_effect": (counts_while_testing, [4, 1], 0),
    "empty_by_same_size": (lambda x: x.sum(0, True) + x.is_same_size(torch.ones(0)), [4, 1], 0),
    "empty_divisor": (caught(lambda n: 1 / n), [4, 1], 0),
}


@pytest.mark.parametrize("name", GUARDED)
def test_right_or_stopped(name):
    program, right, stopped = GUARDED[name]
    file = Exported(program, torch.ones(right[0]), dynamic=BATCH)
    for size in right:
        file.assert_computes(program, torch.rand(size) + 1)
    with pytest.raises(Exception, match=rf"{GUARD}.*test_number_edges.py"):
        file(torch.ones(stopped))


def test_a_range_that_is_more_than_iterated_is_a_range():
    def program(x):
        return x * (range(len(x) - 3, len(x)) == range(3))

    graph = truegraph.capture(program, torch.ones(4), dynamic=BATCH)
    with pytest.raises(truegraph.GuardError):
        graph.run(torch.ones(3))


class Echo:
    def __getitem__(self, index):
        return index


@pytest.mark.parametrize(
    "program",
    [
        lambda x: x * range(0, len(x), 2).stop,
        lambda x: x * Echo()[range(0, len(x), 2)].stop,
        lambda x: x * (Echo()[range(len(x))] == range(3)),
        lambda x: x * (Echo()[range(len(x))] in {range(3)}),
    ],
)
def test_a_range_that_is_looked_at_is_right_or_stopped(program):
    graph, x = truegraph.capture(program, torch.ones(4), dynamic=BATCH), torch.ones(3)
    with contextlib.suppress(truegraph.GuardError):
        torch.testing.assert_close(graph.run(x), program(x))


@pytest.mark.parametrize("scalar", [np.float32(0.7), np.float16(0.7), np.int8(3)])
def test_a_narrow_numpy_scalar_computes_in_its_own_type(scalar):
    graph = truegraph.capture(lambda x: x * int(x.size(0) * scalar), torch.ones(6), dynamic=BATCH)
    assert [guard.condition for guard in graph.guards] == ["batch == 6"]


@pytest.mark.parametrize(
    "program",
    [
        lambda x: torch.ones(1) * min(1.0, x.sum().item()),
        lambda x: torch.ones(1) * min(x.sum().item(), 1.0),
        lambda x: torch.ones(1) * max(0.0, x[0].item(), x[1].item()),
        lambda x: torch.ones(1) / max(1, x.sum().item()),
    ],
)
def test_min_and_max_treat_nan_as_python_does(program):
    file = Exported(program, torch.ones(2))
    for values in ([0.1, 0.2], [math.nan, 3], [3, math.nan]):
        x = torch.tensor(values)
        torch.testing.assert_close(file(x)[0], program(x), equal_nan=True)


@pytest.mark.parametrize(
    "program",
    [
        lambda x: x * int(max(x.size(0) * 0.3, 1)),
        lambda x: x * (1 / (x.size(0) - 3)),
        lambda x: x * (x.size(0) ** 2 * 64 + (1 << x.size(0).bit_length())),
        caught(lambda n: 1 / (n - 3), KeyError),
    ],
)
def test_no_guard_where_nothing_can_differ(program):
    assert truegraph.capture(program, torch.ones(4), dynamic=BATCH).guards == []


def length_of(past):
    if past.numel() == 0:
        return 0
    return past.shape[-1]


def appends_if_any(past, new):
    if past.size(0) > 0:
        new = torch.cat([past, new], dim=0)
    return new * 2


@pytest.mark.parametrize(
    "program",
    [
        lambda past, new: torch.cat([past, new]).softmax(0),
        lambda past, new: new + length_of(past),
        lambda past, new: new + (len(past) if len(past) > 0 else 0),
        lambda past, new: new * 2 if len(past) + len(new) > 0 else new,
        lambda past, new: new + (0 if len(past) == 0 or past.dim() > 1 else len(past)),
        appends_if_any,
    ],
)
def test_an_empty_cache_passes_where_it_takes_no_other_path(program):
    dynamic = {"past": {0: "past"}, "new": {0: "new"}}
    file = Exported(program, (torch.ones(3), torch.ones(2)), dynamic=dynamic)
    file.assert_computes(program, torch.ones(0), torch.rand(2))


def or_negated(compute):
    def program(x):
        try:
            return x * compute(x)
        except ValueError:
            return -x

    return program


@pytest.mark.parametrize(
    ("compute", "example", "other"),
    [
        (lambda x: float(x), [2.0, 3.0], [2.0]),
        (lambda x: int(x.sum()), [math.nan], [2.0]),
        (lambda x: len(range(0, 4, x.size(0) - 1)), [2.0], [2.0, 3.0]),
        (lambda x: torch.tensor([x, x]).sum(), [2.0, 3.0], [2.0]),
        (lambda x: math.sin(x.sum().item()), [2.0], [math.inf]),
    ],
)
def test_a_conversion_whose_error_is_caught_is_guarded(compute, example, other):
    program, example = or_negated(compute), torch.tensor(example)
    graph = truegraph.capture(program, example, dynamic=BATCH)
    torch.testing.assert_close(graph.run(example), program(example), equal_nan=True)
    assert graph.guards
    with pytest.raises(truegraph.GuardError):
        graph.run(torch.tensor(other))


def test_an_empty_range_without_a_type_is_guarded():
    def program(x):
        return torch.tensor(range(x.size(0) - 2), dtype=None)

    graph = truegraph.capture(program, torch.ones(4), dynamic=BATCH)
    assert graph.run(torch.ones(5)).tolist() == [0, 1, 2]
    with pytest.raises(truegraph.GuardError):
        graph.run(torch.ones(2))


@pytest.mark.parametrize("rounding", [np.floor, np.ceil, np.rint, lambda n: np.round(n)])
def test_numpy_rounds_to_its_own_type_and_keeps_nan(rounding):
    def program(x):
        return x.long() * rounding(x.size(0) // 2), x * rounding(x[0].item())

    file = Exported(program, torch.ones(4), dynamic=BATCH)
    assert file.warnings == []
    file.assert_computes(program, torch.full((7,), 2.5))
    with pytest.raises(Exception, match=GUARD):
        file(torch.full((7,), math.nan))


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_numpy_goes_on_where_python_raises():
    graph = truegraph.capture(lambda x: x * np.log(x.size(0) - 1), torch.ones(1), dynamic=BATCH)
    assert graph.run(torch.ones(1)).tolist() == [-math.inf]
