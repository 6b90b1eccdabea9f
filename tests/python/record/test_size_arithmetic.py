"""Random arithmetic on sizes, against Python's own: in `run`, in ONNX and in the text form."""

import math
import os
import random

import pytest
import torch
import truegraph
from agreement import run_file, session_of

INTEGERS = [
    *["{i} + {i}", "{i} - {i}", "{i} * {i}", "{i} // {i}", "{i} % {i}", "-{i}", "abs({i})"],
    *["{i} // 4", "{i} % 4", "{i} // -3", "{i} % -3", "-(-{i} // 8) * 8", "{i} ** 2", "~{i}"],
    *["2 ** ({i} % 5)", "{i} >> 1", "{i} << 2", "{i} & 3", "divmod({i}, 3)[1]", "{i}.bit_length()"],
    *["min({i}, {i})", "max({i}, {i})", "torch.sym_min({i}, {i})", "torch.sym_max({i}, {i})"],
    *["int({f})", "round({f})", "math.floor({f})", "math.ceil({f})", "math.trunc({f})"],
    *["{i} if {i} < {i} else {i}", "{i} if {f} <= {f} else {i}", "{i} + ({i} == {i})"],
]
FLOATS = [
    *["{i} / {i}", "{i} / 2", "{i} * 0.1", "float({i})", "{f} + {f}", "{f} - {i}", "{f} * {f}"],
    *["{f} / {i}", "{f} // 1.5", "{f} % 2.5", "{f} % -2.0", "-{f}", "abs({f})", "max({f}, {f})"],
    *["math.sqrt(abs({i}))", "abs({i}) ** 0.5", "math.log2(abs({i}) + 1)", "{i} ** -1"],
]
SIZES = [(1, 1), (2, 3), (3, 2), (4, 8), (5, 5), (7, 1), (9, 27), (10, 30), (16, 15), (31, 64)]


def expression(draw, kind, depth):
    if depth == 0 and kind == "i":
        return draw.choice(["a", "b", "a", "b", f"({draw.randint(-3, 9)})"])
    text = draw.choice(INTEGERS if kind == "i" else FLOATS if depth else FLOATS[:4])
    for hole in "if":
        while f"{{{hole}}}" in text:
            operand = expression(draw, hole, draw.randrange(max(depth, 1)))
            text = text.replace(f"{{{hole}}}", operand, 1)
    return f"({text})"


def model_of(source):
    body = f"a, b = x.shape\n    return torch.full([], {source}, dtype=torch.float64)"
    names = {"math": math, "torch": torch}
    exec(compile(f"def model(x):\n    {body}", "model.py", "exec"), names)
    return names["model"]


def defined_results(model):
    results = {}
    for sizes in SIZES:
        try:
            results[sizes] = model(torch.zeros(sizes)).item()
        except ZeroDivisionError:
            continue
    return results


@pytest.mark.parametrize("seed", range(int(os.environ.get("TG_TEST_SEEDS", "4"))))
def test_random_arithmetic_is_pythons_or_guarded(seed, tmp_path):
    draw, compared = random.Random(seed), 0
    for _ in range(25):
        source = expression(draw, draw.choice("iif"), 3)
        model = model_of(source)
        expected = defined_results(model)
        if not expected:
            continue
        example = torch.zeros(draw.choice(list(expected)))
        graph = truegraph.capture(model, example, dynamic={"x": {0: "a", 1: "b"}})
        graph.save(tmp_path / "graph.tg")
        assert str(truegraph.load(tmp_path / "graph.tg")) == str(graph), source

        if any(finding.kind == "pinned-size" for finding in graph.findings):
            continue
        session = session_of(graph)
        for sizes, value in expected.items():
            x = torch.zeros(sizes)
            try:
                assert graph.run(x).item() == value, (source, sizes)
            except truegraph.GuardError:
                with pytest.raises(truegraph.GuardError):
                    run_file(session, x)
                continue
            found = run_file(session, x)["output"].item()
            assert found == pytest.approx(value, rel=1e-12, abs=1e-12), (source, sizes)
            compared += 1
    assert compared > 100


@pytest.mark.parametrize("operator", ["//", "%"])
def test_a_guard_fires_before_the_division_that_it_protects(operator):
    model = model_of(f"b {operator} (a - 1) if a > 1 else 0")
    graph = truegraph.capture(model, torch.zeros(3, 5), dynamic={"x": {0: "a", 1: "b"}})
    session, x = session_of(graph), torch.zeros(4, 11)
    assert run_file(session, x)["output"] == model(x)
    with pytest.raises(truegraph.GuardError, match="a > 1"):
        run_file(session, torch.zeros(1, 5))
