"""Compares an operator's rule and ONNX lowering with eager PyTorch, at several sizes.

    @each(
        roll=Case(lambda x, shift: x.roll(shift, 0), tensor("n", 4), number("shift")),
        pick=Case(lambda x, i: x[i], tensor("n"), indices("k", below="n"), dtypes=EVERY_DTYPE),
    )
    def test_moves(case):
        case.check()

A size or number given as a name is dynamic, and takes several values in turn.
"""

from __future__ import annotations

import functools
import inspect
import io
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pytest
import torch
import truegraph
from exported import session_of
from torch.utils import _pytree as pytree

import onnx

FLOATS = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)
EVERY_DTYPE = (*FLOATS, *INTEGERS, torch.bool)
OLDEST_OPSET, DEFAULT_OPSET, NEWEST_OPSET = 13, 20, 28
EVERY_OPSET = tuple(range(OLDEST_OPSET, NEWEST_OPSET + 1))

# ONNX Runtime has these only up to opset 21, and the first two not in the newest.
LOST_KERNELS = re.compile(
    r"(Q|Deq)uantizeLinear|Random\w+|Bernoulli|Multinomial|RoiAlign|MaxRoiPool"
)

TOLERANCES = {torch.float16: 1e-2, torch.bfloat16: 5e-2}

Sizes = Mapping[str, int]


@dataclass(frozen=True)
class Tensor:
    """An input. `make` gets the sizes, the element type under test, and each name's value."""

    sizes: tuple[int | str, ...]
    make: Callable[[list[int], torch.dtype, Sizes], torch.Tensor]


@dataclass(frozen=True)
class Number:
    name: str


def tensor(*sizes, dtype=None, then=lambda x: x):
    """Random elements of the type under test, or of `dtype`, passed through `then`."""

    def make(shape, tested, _):
        kind = dtype or tested
        if kind.is_floating_point or kind.is_complex:
            return then(torch.randn(shape, dtype=kind))
        low, high = (0, 2) if kind == torch.bool else (-9 if kind.is_signed else 0, 10)
        return then(torch.randint(low, high, shape).to(kind))

    return Tensor(sizes, make)


def mask(*sizes):
    return tensor(*sizes, dtype=torch.bool)


def indices(*sizes, below, negative=False, unique=False, dtype=torch.int64):
    """Places along an axis whose size is `below`, some counted from the end if `negative`."""

    def make(shape, _, values):
        limit = values.get(below, below)
        if unique:
            places = torch.randperm(limit)[: torch.Size(shape).numel()].reshape(shape)
        else:
            places = torch.randint(max(limit, 1), shape)
        return (places - limit * torch.randint(2, shape) if negative else places).to(dtype)

    return Tensor(sizes, make)


def number(name):
    """A dynamic int argument."""
    return Number(name)


def each(**cases):
    """Runs a test once for each case, under its name."""
    return pytest.mark.parametrize("case", cases.values(), ids=cases.keys())


class Case:
    """The arguments of a call of `check`."""

    def __init__(self, function, *inputs, **options):
        self.check = functools.partial(check, function, *inputs, **options)


def check(
    function,
    *inputs,
    sizes: Sequence[Sizes] = (),
    dtypes=(torch.float32,),
    opsets=(DEFAULT_OPSET,),
    guards=False,
    fresh_sizes=False,
    tolerance=1e-4,
    nodes=None,
):
    """Exports `function`, and compares ONNX Runtime and `Graph.run` with eager PyTorch.

    inputs: from `tensor`, `mask`, `indices` and `number`; a torch.Tensor is passed as it is.
    sizes: the values of the names, the example's first. Later ones give only what differs from it.
        The default is two sets of distinct values, and then all ones.
    opsets: the files that must exist. The oldest and the newest are tried beside them.
    guards: whether the graph is to have guards; None allows either.
    fresh_sizes: whether a size may be a symbol of its own, and not come from a shape rule.
    nodes: the ONNX operators that those files are to hold, in any order.

    Returns the last of those files.
    """
    settings = [{**sizes[0], **values} for values in sizes] or _default_sizes(inputs)
    for dtype in dtypes:
        program = _through_float32(function) if dtype == torch.bfloat16 else function
        stored = torch.float32 if dtype == torch.bfloat16 else dtype
        calls = [_arguments(inputs, stored, values, seed) for seed, values in enumerate(settings)]
        graph, first = _export(program, inputs, calls[0], opsets[0])
        assert guards in (None, bool(graph.guards)), f"guards: {graph.guards}\n{graph}"
        assert fresh_sizes or not re.search(r"\w_dim\d", str(graph)), f"no rule:\n{graph}"
        models = [first, *(_rewrite(graph, opset) for opset in opsets[1:])]
        for model in models if nodes is not None else ():
            found = [node.op_type for node in model.graph.node]
            assert sorted(found) == sorted(nodes), f"the file holds {found}"
        sessions = {
            one.opset_import[0].version: session_of(one.SerializeToString())
            for one in (*models, *_at_both_ends(graph, opsets))
        }
        for values, call in zip(settings, calls, strict=True):
            where = f"{dtype}, sizes {values}"
            _compare(program, graph, sessions, call, TOLERANCES.get(dtype, tolerance), where)
    return models[-1]


def _at_both_ends(graph, opsets):
    """The files of the oldest opset and the newest. A refusal must name an opset that works."""
    oldest = OLDEST_OPSET
    while oldest not in opsets:
        try:
            yield _rewrite(graph, oldest)
            break
        except truegraph.UnsupportedError as error:
            needed = max(map(int, re.findall(r"opset (\d+) or later", str(error))), default=0)
            assert needed > oldest, error
            oldest = needed
    if NEWEST_OPSET not in opsets:
        newest = _rewrite(graph, NEWEST_OPSET)
        if not LOST_KERNELS.search(" ".join(_operators(newest.graph))):
            yield newest


def _operators(graph):
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            yield from _operators(attribute.g)


def _names(spec):
    if isinstance(spec, Number):
        return [spec.name]
    return [size for size in getattr(spec, "sizes", ()) if isinstance(size, str)]


def _default_sizes(inputs):
    names = list(dict.fromkeys(name for spec in inputs for name in _names(spec)))
    if not names:
        return [{}, {}]
    choices = [(3, 4, 5, 6, 7, 8), (7, 2, 3, 9, 4, 5), (1,) * 6]
    return [dict(zip(names, values, strict=False)) for values in choices]


def _arguments(inputs, dtype, values, seed):
    def make(spec):
        if isinstance(spec, Number):
            return values[spec.name]
        if isinstance(spec, Tensor):
            return spec.make([values.get(size, size) for size in spec.sizes], dtype, values)
        return spec

    torch.manual_seed(seed)
    return tuple(make(spec) for spec in inputs)


def _through_float32(function):
    """NumPy has no bfloat16, so it is used only between the file's inputs and outputs."""

    def recast(tree, old, new):
        return pytree.tree_map_only(
            torch.Tensor, lambda x: x.to(new) if x.dtype == old else x, tree
        )

    @functools.wraps(function)
    def program(*args):
        result = function(*recast(args, torch.float32, torch.bfloat16))
        return recast(result, torch.bfloat16, torch.float32)

    return program


def _export(program, inputs, example, opset):
    dynamic = {}
    if any(_names(spec) for spec in inputs):
        for name, spec in zip(inspect.signature(program).parameters, inputs, strict=False):
            if isinstance(spec, Number):
                dynamic[name] = spec.name
            elif _names(spec):
                dynamic[name] = {i: s for i, s in enumerate(spec.sizes) if isinstance(s, str)}
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=truegraph.GraphWarning):
        graph = truegraph.export_onnx(
            program,
            _copies(example),
            file,
            dynamic=dynamic,
            opset_version=opset,
            control_flow=False,
        )
    return graph, _checked(file)


def _rewrite(graph, opset):
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=truegraph.GraphWarning):
        graph.to_onnx(file, opset_version=opset)
    return _checked(file)


def _checked(file):
    model = onnx.load_from_string(file.getvalue())
    onnx.checker.check_model(model, full_check=True)
    return model


def _copies(call):
    return pytree.tree_map_only(torch.Tensor, torch.clone, call)


def _as_stored(leaf):
    """A tensor or a number as ONNX holds it."""
    x = torch.as_tensor(leaf, dtype=torch.float64 if isinstance(leaf, float) else None).detach()
    return torch.view_as_real(x.resolve_conj()) if x.is_complex() else x.resolve_neg()


def _compare(program, graph, sessions, call, tolerance, where):
    def assert_close(actual, expected, source):
        margin = tolerance if expected.is_floating_point() else 0
        torch.testing.assert_close(
            actual,
            expected,
            rtol=margin,
            atol=margin,
            equal_nan=True,
            msg=lambda text: f"{source}, {where}: {text}\n{actual}\n{expected}\n{graph}",
        )

    def in_file_order(result):
        leaves = [leaf for leaf in pytree.tree_leaves(result) if leaf is not None]
        return [_as_stored(x) for x in sorted(leaves, key=lambda x: not torch.is_tensor(x))]

    with torch.no_grad():
        expected = in_file_order(program(*_copies(call)))
        replayed = in_file_order(graph.run(*_copies(call)))
    for wanted, from_run in zip(expected, replayed, strict=True):
        assert_close(from_run, wanted, "Graph.run")
    for opset, session in sessions.items():
        names = [one.name for one in session.get_inputs()]
        feed = {name: _as_stored(x).numpy() for name, x in zip(names, call, strict=True)}
        # After the results, the file has the inputs that the call changed.
        computed = session.run(None, feed)[: len(expected)]
        for wanted, from_file in zip(expected, computed, strict=True):
            assert_close(torch.from_numpy(from_file), wanted, f"ONNX Runtime at opset {opset}")
