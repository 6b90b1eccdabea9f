"""Text of a size or a tensor leaves a guard, unless it is at most shown."""

import contextlib
import functools
import io
import logging
import sys
import textwrap
import traceback
import warnings

import pytest
import torch
import truegraph
from replay_check import BATCH

LOGGER = logging.getLogger(__name__)
PRELUDE = """
KEYS = []

def complain(condition, *, text):
    if not condition:
        raise ValueError("bad: " + text)

def lazily(condition, text):
    import torch as library
    if not callable(text):
        def make():
            return text
    else:
        make = text
    library._check(condition, make)

@functools.lru_cache
def once(logger, *args):
    logger.debug(*args)

def describe(x):
    return f"{x.shape}"

def log(text):
    KEYS.append(text)

class Box:
    def __init__(self, x):
        self.x = x
    def __repr__(self):
        return f"Box({self.x.shape})"
    def tell(self, first, second):
        print(first)
        KEYS.append(second)
"""
DIRECT = [
    "print(x, x.shape, n)",
    "print(f'{n} of {str(n)}', 'rows %s' % (x.size(0),), '{}'.format(n))",
    "print('%d %.2f' % (n, n / 2))",
    "LOGGER.warning('%d rows, %.1f', n, x.sum().item())",
    "torch._assert(x.ndim == 1, f'got {n}')",
]
SHOWN = [
    *DIRECT,
    "print(', '.join(str(size) for size in x.shape), file=sys.stderr)",
    "text = 'rows'\ntext += f' {n}'\nif x.ndim > 1:\n    warnings.warn(text + '!')",
    "error = ValueError('%d' % n)\nif x.ndim > 1:\n    raise error",
    "lines = []\nlines.append(str(n))\nif lines:\n    print('; '.join(lines))",
    "complain(True, text=f'{n}')",
    "lazily(True, f'{n}')",
    "once(LOGGER, f'{n}')",
    "print(describe(x), Box(x))",
    "box = Box(x)\nbox.tell(str(n), 'other')",
    "try:\n    raise ValueError(f'{n}')\nexcept ValueError as error:\n    print(error)",
]
DIRECTLY_KEPT = [
    "log(str(n))",
    "print(f'a {log(str(n))}')",
    "print(key := str(n), log(key))",
    "print(n, file=(stream := io.StringIO()))\nlog(stream.getvalue())",
    "print = log\nprint(f'{n}')",
    "log('%d' % n)",
    "try:\n    raise ValueError(f'{n}')\nexcept ValueError as error:\n    log(str(error))",
]
KEPT = [
    *DIRECTLY_KEPT,
    "text = str(n)\nprint(text)\nlog(text)",
    "text = str(n)\nlog(locals()['text'])",
    "global TEXT\nTEXT = str(n)",
    "keys = KEYS\nkeys += [str(n)]",
    "keys = KEYS\nkeys.append(str(n))",
    "show = print\ntext = str(n)\nshow = log\nshow(text)",
    "box = Box(x)\nbox.tell('other', str(n))",
    "log(describe(x))",
    "log(repr(Box(x)))",
    "log(ValueError(f'{n}').args)",
    "try:\n    complain(False, text=f'{n}')\nexcept ValueError as error:\n    log(str(error))",
    "if f'{str():{n - 4}}':\n    log('long')",
    "if str(n) == '4':\n    print('four')",
]


def guards_of(body, path):
    lines = textwrap.indent(f"n = x.size(0)\n{body}\nreturn x + 1", "    ")
    text = f"{PRELUDE}\ndef program(x):\n{lines}\n"
    if path:
        path.write_text(text)
    scope = {module.__name__: module for module in (functools, io, sys, torch, warnings)}
    scope["LOGGER"] = LOGGER
    exec(compile(text, str(path or "<no source>"), "exec"), scope)
    graph = truegraph.capture(scope["program"], torch.ones(4), dynamic=BATCH)
    return [guard.condition for guard in graph.guards]


@pytest.mark.parametrize("body", SHOWN)
def test_text_that_is_only_shown_leaves_no_guard(body, tmp_path):
    assert guards_of(body, tmp_path / "model.py") == []


@pytest.mark.parametrize("body", KEPT)
def test_text_that_may_be_read_is_guarded(body, tmp_path):
    assert guards_of(body, tmp_path / "model.py") == ["batch == 4"]


def reads_the_output(x):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        print(x.size(0))
    return x * len(output.getvalue())


def reads_the_warnings(x):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        warnings.warn(f"{x.size(0)}", stacklevel=1)
    return x * len(str(seen[0].message))


def reads_the_traceback(x):
    try:
        raise ValueError(f"{x.size(0)} rows")
    except ValueError:
        return x * ("4 rows" in traceback.format_exc())


def is_long(first, *others):
    return 1 if others else 0


def spreads_the_digits(x):
    return x * is_long(*str(x.size(0)))


@pytest.mark.parametrize(
    "program", [reads_the_output, reads_the_warnings, reads_the_traceback, spreads_the_digits]
)
def test_text_that_comes_back_another_way_is_guarded(program):
    graph = truegraph.capture(program, torch.ones(4), dynamic=BATCH)
    assert [guard.condition for guard in graph.guards] == ["batch == 4"]


def reads_why_no_overload_fits(x):
    try:
        return torch.ops.aten.relu([x])
    except RuntimeError as error:
        return x * ("nan" in str(error))


def test_the_error_of_an_overload_shows_a_tensors_values():
    graph = truegraph.capture(reads_why_no_overload_fits, torch.ones(2))
    with pytest.raises(truegraph.GuardError):
        graph.run(torch.tensor([1, torch.nan]))


def test_an_overload_that_does_not_fit_leaves_no_guard():
    def program(x):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            return torch.ops.aten.max(x, 0)[0] + torch.ops.aten.pow(2, x) + len(output.getvalue())

    graph = truegraph.capture(program, torch.ones(4), dynamic=BATCH)
    assert (graph.guards, graph.findings) == ([], [])


@pytest.mark.parametrize("body", DIRECT + DIRECTLY_KEPT)
def test_code_without_source(body):
    assert guards_of(body, None) == ([] if body in DIRECT else ["batch == 4"])


@pytest.mark.parametrize("text", [str, repr, "{}".format])
def test_text_of_a_tensor_reads_its_values(text):
    graph = truegraph.capture(lambda x: -x if "nan" in text(x) else x, torch.ones(2))
    assert graph.run(torch.ones(2)).tolist() == [1, 1]
    with pytest.raises(truegraph.GuardError):
        graph.run(torch.tensor([1, torch.nan]))
