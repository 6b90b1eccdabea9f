"""Seeded programs of views, writes, branches and loops, written both as a graph and as Python."""

import itertools
import random

import pytest
import torch
from region_graphs import export, load, load_as_written, replay, rows, runner

MATRIX, ROW = "f32[n, 2]", "f32[2]"


class Writer:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), itertools.count()
        self.graph, self.python, self.depth = [], [], 0

    def line(self, graph, python):
        self.graph.append(graph)
        self.python.append("    " * self.depth + python)

    def pick(self, values, kind):
        return self.random.choice([name for name in values if values[name] == kind])

    def block(self, outer, indices, length):
        values = dict(outer)
        for _ in range(length):
            kinds = [self.view, self.compute, self.write, self.write]
            kinds += [self.branch, self.loop] if self.depth < 2 else []
            self.random.choice(kinds)(values, indices, f"v{next(self.numbers)}")
        return values

    def view(self, values, indices, new):
        base, at = self.pick(values, MATRIX), self.random.choice(indices)
        self.line(
            f"%{new}: {ROW} view %{base} = select.int(%{base}, 0, {at})", f"{new} = {base}[{at}]"
        )
        values[new] = ROW

    def compute(self, values, indices, new):
        a, b = self.random.choice(list(values)), self.pick(values, ROW)
        self.line(f"%{new}: {values[a]} = sub.Tensor(%{a}, %{b})", f"{new} = {a} - {b}")
        values[new] = values[a]

    def write(self, values, indices, new):
        target, source = self.random.choice(list(values)), self.pick(values, ROW)
        self.line(f"%{new}: {ROW} = cos(%{source})", f"{new} = {source}.cos()")
        graph, python = self.random.choice([("add_.Tensor", "add_"), ("copy_", "copy_")])
        self.line(f"{graph}(%{target}, %{new})", f"{target}.{python}({new})")

    def body(self, values, indices, result, kind, ending=""):
        self.depth += 1
        last = self.pick(self.block(values, indices, 3), kind)
        self.line(f"{ending}output %{last}\n}}", f"{result} = {last}.clone()")
        self.depth -= 1

    def branch(self, values, indices, new):
        kind, test = self.random.choice([MATRIX, ROW]), f"(n + {indices[-1]}) % 2 == 0"
        self.line(f"%{new}: {kind} = if {test} {{", f"if {test}:")
        self.body(values, indices, new, kind)
        self.graph.append(self.graph.pop() + " else {")
        self.line("", "else:")
        self.body(values, indices, new, kind)
        values[new] = kind

    def loop(self, values, indices, new):
        first = self.random.choice(list(values))
        kind, index, carried = values[first], f"i{new}", f"c{new}"
        self.line(
            f"%p{new}: int($p{new}), %{new}: {kind} = loop for n - 1 from [%{first}] {{",
            f"{new} = {first}.clone()",
        )
        self.line(f"input %{index}: int(${index})", f"for {index} in range(n - 1):")
        self.line(f"input %{carried}: {kind}", f"    {carried} = {new}")
        self.body(values | {carried: kind}, [*indices, index], new, kind, "continue if True\n")
        values[new] = kind


@pytest.mark.parametrize("seed", range(40))
def test_writes_the_functional_graph_and_the_file_agree_with_python(seed, tmp_path):
    writer = Writer(seed)
    writer.line(f"%y: {MATRIX} = neg(%x)", "y = -x")
    writer.line(f"%r: {ROW} view %y = select.int(%y, 0, 0)", "r = y[0]")
    names = list(writer.block({"y": MATRIX, "r": ROW}, ["0", "-1"], 8))
    text = "\n".join(writer.graph + [f"output %{name}" for name in names])
    written, functional = load_as_written(tmp_path, text), load(tmp_path, text)
    run = runner(export(functional))
    for n in (1, 2, 3):
        space = {"x": rows(n), "n": n}
        exec("\n".join(writer.python), space)
        expected = [space[name] for name in names]
        for found in (replay(written, rows(n)), replay(functional, rows(n)), run(rows(n))):
            torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)
