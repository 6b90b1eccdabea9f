"""The installed C library: its example, and its operators against eager PyTorch."""

import contextlib
import os
import random
import re
import subprocess

import c_library
import numpy as np
import onnxruntime
import pytest
import torch
from agreement import assert_same, run_file
from c_library import ROOT, RefusedError
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from truegraph import GuardError

import onnx


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", ROOT / "build/dev", "--prefix", folder)
    return folder


@pytest.fixture(scope="module")
def flags(prefix):
    search = {"PKG_CONFIG_PATH": str(next(prefix.rglob("truegraph.pc")).parent)}
    return run("pkg-config", "--cflags", "--libs", "truegraph", env=os.environ | search).split()


@pytest.fixture(scope="module")
def functions(flags, tmp_path_factory):
    return c_library.load(flags, tmp_path_factory.mktemp("shared"))


def session_for(path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    onnx.checker.check_model(path, full_check=True)
    return onnxruntime.InferenceSession(path, options)


@pytest.mark.parametrize("tool", ["pkg-config", "cmake"])
def test_the_example_builds_and_its_files_work(tool, prefix, flags, tmp_path):
    source = ROOT / "examples/c"
    program = tmp_path / "slice_assign"
    if tool == "cmake":
        run("cmake", "-G", "Ninja", "-S", source, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
        run("cmake", "--build", tmp_path)
    else:
        strict = ["-std=c11", "-pedantic", "-Wall", "-Werror"]
        run("cc", *strict, source / "slice_assign.c", "-o", program, *flags)
    assert run(program, tmp_path / "model.onnx", tmp_path / "log") == ""

    session = session_for(tmp_path / "model.onnx")
    assert session.get_inputs()[0].shape == ["batch", 2]
    for batch in (1, 3, 7):
        x = np.random.default_rng(batch).random((batch, 2), np.float32)
        expected = np.zeros((batch, 4), np.float32)
        expected[:, 1:3] = x * np.float32([10, 100])
        np.testing.assert_array_equal(session.run(["y"], {"x": x})[0], expected)
    nodes = EventAccumulator(str(tmp_path / "log")).Reload().Graph().node
    assert any(node.name.startswith("assign/slice_scatter") for node in nodes)


def test_the_program_is_installed_with_the_library(prefix):
    assert run(prefix / "bin/truegraph", "--version").startswith("truegraph ")


def test_the_library_has_no_global_state_and_cannot_print_or_exit(prefix):
    library = next(prefix.rglob("libtruegraph.a"))
    variables = re.findall(r" O (\S+)\t\w+ (.+)", run("objdump", "--syms", library))
    assert variables
    assert [v for v in variables if not v[0].startswith((".rodata", ".data.rel.ro"))] == []

    symbols = re.findall(r"^(\w+) (\w)", run("nm", "-g", "--format=posix", library), re.M)
    assert [name for name, kind in symbols if kind != "U" and not name.startswith("tg_")] == []
    used = {name for name, kind in symbols if kind == "U"}
    assert "malloc" in used
    assert not used & {"stdout", "stderr", "printf", "puts", "perror", "exit", "_exit", "abort"}


def documented_operators():
    page = (ROOT / "docs/c-library.md").read_text()
    table = page[page.index("| Kind | Operators |") :].split("\n\n")[0]
    return re.findall(r"`([\w.]+)`", table)


def overload(name):
    base, _, variant = name.partition(".")
    packet = getattr(torch.ops.aten, base, None)
    return getattr(packet, variant or "default", None)


class Calls:
    """Random calls of an operator, many of them wrong. Sizes of 3 and 5 are dynamic."""

    def __init__(self, name):
        self.op = overload(name)
        self.results = len(self.op._schema.returns)
        self.random = random.Random(name)
        self.is_layer = bool(re.search("conv|pool|norm|linear", name))

    def draw(self):
        choose = self.random.choice
        self.dtype = choose([torch.float32] * (12 if self.is_layer else 2) + [*c_library.DTYPES])
        rank = choose([1, 2, 3, 3, 4, 4] if self.is_layer else [0, 1, 2, 2, 3])
        self.shape = [choose([1, 2, 2, 3, 3, 4, 5]) for _ in range(rank)]
        self.made = 0
        return {
            parameter.name: self.value(parameter.name, str(parameter.real_type))
            for parameter in self.op._schema.arguments
            if not re.search("Device|Layout|MemoryFormat", str(parameter.real_type))
            and parameter.name not in ("pin_memory", "padding_idx")
            and not (parameter.has_default_value() and self.random.random() < 0.6)
        }

    def tensor(self, name):
        choose = self.random.choice
        shape, dtype = list(self.shape), self.dtype
        if self.made > 0 and shape:
            channels = shape[1 % len(shape)]
            filters = (
                [2, shape[-3:][0], 2, 1],
                [2, shape[-2:][0], 2],
                [2, shape[-1]],
                [shape[-1], 2],
            )
            others = [shape] * 4 + [shape[1:], [1, *shape[1:]], [*shape[:-1], 3], [2], filters[3]]
            if self.is_layer:
                others = [*filters[:3], shape[-1:]] if name == "weight" else [[2], shape[-1:]]
            if "batch_norm" in str(self.op):
                others = [[channels]] * 20 + [[2]]
            shape = choose(others)
        if self.random.random() < 0.1:
            dtype = choose(list(c_library.DTYPES))
        elif name in ("condition", "mask", "index", "indices"):
            dtype = torch.int64 if name.startswith("ind") else torch.bool
        self.made += 1
        # Values of 0 are valid indices, and the others are safe to divide by.
        generator = torch.Generator().manual_seed(self.random.getrandbits(32))
        values = torch.rand(shape, generator=generator) * 4 + 1
        if dtype == torch.bool:
            return values > 3
        return (values * (not name.startswith("ind"))).to(dtype)

    def value(self, name, kind):
        choose = self.random.choice
        if kind.startswith("Optional[") and self.random.random() < 0.2:
            return None
        if "List[Tensor]" in kind:
            return [self.tensor(name) for _ in range(choose([0, 1, 2, 2, 3]))]
        if "Tensor" in kind:
            is_number = name == "other" and self.random.random() < 0.2
            return choose([2, 1.5]) if is_number else self.tensor(name)
        if "List" in kind:
            return self.integers(name)
        if "ScalarType" in kind:
            return choose(list(c_library.DTYPES))
        if "bool" in kind:
            return name != "training" and choose([False, True])
        if "str" in kind:
            return choose(["none", "tanh", "other"])
        if "number" in kind or "float" in kind:
            return choose([0.5, 1e-3]) if "float" in kind else choose([2, 1, 0.5, -1, 300])
        return choose([-4, -2, -1, 0, 0, 1, 1, 1, 2, 3])

    def integers(self, name):
        choose = self.random.choice
        if self.is_layer and name != "normalized_shape":
            return [choose([0, 1, 1, 1, 2, 2, 3]) for _ in range(choose([1, 1, 1, 2, 2, 3]))]
        order = self.random.sample(range(len(self.shape)), len(self.shape))
        anything = [choose([-2, -1, 0, 1, 2, 3]) for _ in range(choose([0, 1, 2]))]
        if name.startswith("dim"):
            return choose([order, order[:1], anything])
        return choose([self.shape, self.shape[-1:], [2, *self.shape], [-1], [2, -1], anything])


def map_tensors(kwargs, change):
    def mapped(value):
        if isinstance(value, list):
            return [mapped(item) for item in value]
        return change(value) if isinstance(value, torch.Tensor) else value

    return {name: mapped(value) for name, value in kwargs.items()}


def eager_results(op, kwargs):
    """None if PyTorch refuses the call."""
    kwargs = map_tensors(kwargs, torch.clone)
    if isinstance(kwargs.get("other"), int | float) and "Scalar other" not in str(op._schema):
        dtype = torch.result_type(kwargs["self"], kwargs["other"])
        kwargs["other"] = torch.tensor(kwargs["other"], dtype=dtype)
    try:
        results = op(**kwargs)
    except (RuntimeError, IndexError, ValueError, TypeError):
        return None
    return [results] if isinstance(results, torch.Tensor) else list(results)


def record(program, name, kwargs, result_count):
    """Records the call and makes its results outputs. Returns the feed for the inputs."""
    feed = {}

    def as_input(tensor):
        axes = [{3: b"three", 5: b"five"}.get(size) for size in tensor.shape]
        feed[f"x{len(feed)}"] = tensor.numpy()
        return program.input(f"x{len(feed) - 1}", tensor, axes)

    handles = map_tensors(kwargs, as_input)
    is_in_place = overload(name)._schema.is_mutable
    results = program.call(name, handles, 0 if is_in_place else result_count)
    for index, result in enumerate([handles["self"]] if is_in_place else results):
        program.output(f"y{index}", result)
    return feed


def in_place_forms():
    names = [re.sub(r"^\w+", r"\g<0>_", name) for name in documented_operators()]
    return [
        name
        for name in names
        if overload(name) and torch.Tag.inplace_view not in overload(name).tags
    ]


@pytest.mark.parametrize("name", documented_operators() + in_place_forms())
def test_a_call_is_refused_or_matches_pytorch(name, functions, tmp_path):
    calls, compared = Calls(name), 0
    wanted = int(os.environ.get("TG_TEST_SEEDS", "3"))
    for attempt in range(1000 * wanted):
        if compared >= wanted and attempt >= 10 * wanted:
            return
        kwargs = calls.draw()
        expected = eager_results(calls.op, kwargs)
        described = map_tensors(kwargs, lambda tensor: (tensor.dtype, tensor.shape))
        with contextlib.closing(c_library.Program(functions)) as program:
            try:
                feed = record(program, name, kwargs, len(expected) if expected else calls.results)
            except RefusedError:
                continue
            assert expected is not None, f"PyTorch refuses {described}"
            if compared >= wanted:
                continue
            try:
                program.write_onnx(tmp_path / "call.onnx")
            except RefusedError:
                continue
        outputs = [f"y{index}" for index in range(len(expected))]
        found = session_for(tmp_path / "call.onnx").run(outputs, feed)
        for ours, theirs in zip(found, expected, strict=True):
            torch.testing.assert_close(
                torch.from_numpy(ours),
                theirs,
                equal_nan=True,
                rtol=1e-4,
                atol=1e-5,
                msg=lambda message, call=described: f"{call}: {message}",
            )
        compared += 1
    pytest.fail(f"only {compared} calls were accepted")


class Twins:
    """Makes each call in the library and notes it, to make it again on PyTorch's tensors."""

    def __init__(self, program, seed):
        self.program, self.random, self.steps = program, random.Random(seed), []
        self.tensors = self.inputs(3)
        names = [b"batch", None, None]
        self.handles = [program.input(f"x{i}", x, names) for i, x in enumerate(self.tensors)]

    @staticmethod
    def inputs(batch):
        return [x.clone() for x in torch.arange(batch * 32.0).reshape(2, batch, 4, 4)]

    def call(self, name, operands, **kwargs):
        """`operands` are indices of tensors, by argument. Returns the result's, if it has one."""
        count = 0 if overload(name)._schema.is_mutable else 1
        handles = {key: self.handles[index] for key, index in operands.items()}
        self.handles += self.program.call(name, handles | kwargs, count)
        self.steps.append((name, operands, kwargs))
        self.take(self.steps[-1], self.tensors)
        return len(self.tensors) - 1

    @staticmethod
    def take(step, tensors):
        name, operands, kwargs = step
        result = overload(name)(**{key: tensors[at] for key, at in operands.items()}, **kwargs)
        if not overload(name)._schema.is_mutable:
            tensors.append(result)

    def add_step(self):
        choose = self.random.choice
        at = self.random.randrange(len(self.tensors))
        dims, one = range(self.tensors[at].dim()), {"self": at}
        kind = (
            choose(["view", "view", "write"])
            if len(dims) > 1 and all(self.tensors[at].shape)
            else "write"
        )
        if kind == "write":
            other = self.call("mul.Tensor", one, other=0.5)
            name, operands, kwargs = choose(
                [
                    ("copy_", {"src": other}, {}),
                    ("add_.Tensor", {"other": other}, {"alpha": 2}),
                    ("fill_.Scalar", {}, {"value": len(self.steps)}),
                    ("neg_", {}, {}),
                ]
            )
            return self.call(name, one | operands, **kwargs)
        first, second = self.random.sample(dims, 2)
        bounds = {"start": choose([0, 1, -2]), "end": choose([None, -1, 3]), "step": choose([1, 2])}
        name, kwargs = choose(
            [
                ("select.int", {"dim": first, "index": choose([0, -1])}),
                ("slice.Tensor", {"dim": first, **bounds}),
                ("transpose.int", {"dim0": first, "dim1": second}),
                ("diagonal", {"offset": choose([0, 1, -1]), "dim1": first, "dim2": second}),
                ("unsqueeze", {"dim": first}),
                ("clone", {}),
            ]
        )
        return self.call(name, one, **kwargs)


@pytest.mark.parametrize("seed", range(10 * int(os.environ.get("TG_TEST_SEEDS", "3"))))
def test_a_program_of_views_and_writes_matches_pytorch(seed, functions, tmp_path):
    with contextlib.closing(c_library.Program(functions)) as program:
        twins = Twins(program, seed)
        for _ in range(12):
            twins.add_step()
        for index, handle in enumerate(twins.handles):
            program.output(f"y{index}", handle)
        program.write_onnx(tmp_path / "program.onnx")
    session = session_for(tmp_path / "program.onnx")
    for batch in (3, 4, 7):
        tensors = Twins.inputs(batch)
        inputs = [x.clone() for x in tensors]
        try:
            for step in twins.steps:
                Twins.take(step, tensors)
        except IndexError:
            with pytest.raises(GuardError):
                run_file(session, *inputs)
        else:
            assert_same(list(run_file(session, *inputs).values())[: len(tensors)], tensors)
