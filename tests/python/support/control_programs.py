"""Seeded random programs of branches and loops, among most of Python's other statements.

All values are small whole numbers, so nothing is rounded. `python control_programs.py FIRST LAST`
checks a range of seeds, and prints the share that needed no guard.
"""

import collections
import contextlib
import gc
import linecache
import random
import sys
import warnings

import agreement
import torch
import truegraph
from replay_check import assert_same
from torch import nn

ROWS = (4, 7, 1, 2, 4)

# {t} and {u} are tensors, {k} is a counter, {c} is a small constant.
TESTS = """\
n > {c}
n % 3 == 1
1 < n <= {c} + 2
n in (1, {c})
{t}[0, 0] > {c}
{t}.sum() % 2
torch.equal({t}[0], {u}[0])
{k} % 2 == 0
i < j
done
not done
done is True
table["count"] > 1
self.total[0] > {c}
n > 1 and {t}[1, 2] > {c}
done or ({t} == 5).any()
any(row[0] == {c} for row in x)
all({t}[0, at] > 0 for at in range(3))
exceeds({t}, {c} + 2)
len(kept) > {c}""".splitlines()
STEPS = """\
{t} = ({t} * 3 + {u} + {c}) % 7
{t} = ({u}.roll(1, 0) + {k}) % 7
{t} = self.layer({t}) % 7
{t}[-1] = ({u}[0] + {c}) % 7
{t}[:, 2].mul_(2).remainder_(7)
a, b = b, a
{k} += {c}
{k} = ({k} * 2 + n) % 6
{k} = int({t}[-1, 1])
{k} = {c} if done else n % 4
{k} = max({k}, int({t}[0, 0]))
{k} = sum(at for at in range(n) if at % 2) % 5
{k} = first_above({t}, {c} + 1)
{t} = clipped({t}, {c})
done = not done
done = {k} > {c}
done = bool({t}[0, 1] > 3) and not done
table["count"] += 1
table["row"] = (table["row"] + {t}[0]) % 7
table.update(count={k})
self.total = (self.total + {t}[0]) % 7
self.total.add_({c}).remainder_(7)
kept.append({t}[0] + {k})
kept.append(kept[-1] * 2 % 7)
kept += [{t}.sum(0) % 7, y[0] * 1]
kept.extend([row * {c} for row in y if row[1] > 2])
pair = (pair[1] + {t}[0]) % 7, pair[0]
bump({c})
{t} = shifted({t})""".splitlines()
# These often leave a guard, so they are rare.
AWKWARD = """\
b = a
table["row"] = {t}[0]
other = table
other["count"] += 2
other = dict(count=0)
self.calls += 1
self.label = "changed"
{k} += next(numbers)
table[{c}] = 1
kept.append({t}[0])
kept.pop() if len(kept) > 1 else None
name = "second"
{k} += len(name) + len(table) + len(self.label)""".splitlines()
# A head, and a first step that uses its variable {v}.
LOOPS = (
    ("for {v} in range(n):", 'table["row"] = (table["row"] + {t}[{v}]) % 7'),
    ("for {v} in range(n - 1, 0, -2):", "{t}[{v}] = ({t}[{v} - 1] + {v}) % 7"),
    ("for {v} in range(6):", "{k} = ({k} + {v}) % 5"),
    ("for {v} in (2, 3):", "{t} = {t} * {v} % 7"),
    ("for {v}, row in enumerate(zip(x, y)):", "kept.append((row[0] + row[1] * {v}) % 7)"),
    ("for {v} in y[:, 0].long().tolist():", "{k} = ({k} + {v}) % 6"),
    ("for {v} in x.split(2):", "self.total = (self.total + {v}.sum(0)) % 7"),
    ("for {v} in multiples({c}):", "{k} = ({k} + {v}) % 7"),
    ("for {v} in range(int(x[0, 1]) % 3):", "{t} = ({t} + {v} + 1) % 7"),
    ("while fuel and {t}[0, 0] != {c}:", "fuel -= 1; {t} = ({t} + 1) % 7"),
)
WRAPPERS = (
    ("with torch.no_grad():", ()),
    ("with counting(table):", ()),
    ("try:", ("finally:", "    {k} += 1")),
    ("try:", ("except KeyError:", "    {k} = 5")),
)
RESULT = (
    'return a + x, b + y, pair[0] + table["row"] + self.total, '
    'torch.stack(kept) + (i + 10 * j + 100 * done + table["count"])'
)
START = """\
def exceeds(t, limit):
    if t.shape[0] == 1:
        return False
    return bool(t[1, 0] > limit)

def clipped(t, limit):
    if t.max() <= limit + 2:
        return t + 0
    if len(t) > 3:
        return t.clamp(max=limit)
    return t.clamp(min=limit)

def first_above(t, limit):
    for at, row in enumerate(t):
        if row[0] > limit:
            return at
    return 0

def multiples(step):
    yield from (step, 2 * step)

@contextlib.contextmanager
def counting(table):
    table["count"] += 1
    try:
        yield
    finally:
        table["count"] += 2

class Model(nn.Module):
  def __init__(self):
    super().__init__()
    self.layer = nn.Linear(3, 3, bias=False).requires_grad_(False)
    self.layer.weight.copy_(torch.arange(9.0).view(3, 3) % 4)
    self.register_buffer("total", torch.ones(3))
    self.calls, self.label = 0, "first"

  def forward(self, x, y):
    a, b, n = x.clone(), y.clone(), x.shape[0]
    i, j, fuel, done, name = 0, 1, 8, False, "one"
    table, other = dict(count=0, row=x[0] + 1), dict(count=0)
    kept, pair, numbers = [y[0] + 0], (x[0] * 1, y[0] * 1), (at * at for at in range(999))
    def bump(by):
        nonlocal j
        if j < 4:
            j += by
    shifted = lambda t: (t + i) % 7 if i > 1 else t * 1
"""


class _Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)

    def fill(self, depth, *texts):
        choice = self.rng.choice
        names = {"t": choice("ab"), "u": choice("ab"), "k": choice("ij"), "c": choice((1, 2, 3))}
        return [text.format(v=f"v{depth}", **names) for text in texts]

    def test(self, keyword):
        return self.fill(0, f"{keyword} {self.rng.choice(TESTS)}:")

    def inner(self, depth, is_in_loop):
        count = self.rng.randint(1, 2)
        return [f"    {line}" for line in self.block(count, depth + 1, is_in_loop)]

    def block(self, count, depth, is_in_loop):
        return [line for _ in range(count) for line in self.statement(depth, is_in_loop)]

    def statement(self, depth, is_in_loop):
        rng = self.rng
        draw = rng.random() * (0.75, 1.3, 2.5, 99)[min(depth, 3)]
        if draw < 0.3:
            lines = self.test("if") + self.inner(depth, is_in_loop)
            lines += self.test("elif") + self.inner(depth, is_in_loop) if draw < 0.05 else []
            return lines + (["else:", *self.inner(depth, is_in_loop)] if draw < 0.16 else [])
        if draw < 0.52:
            head, step = self.fill(depth, *rng.choice(LOOPS))
            lines = [head, f"    {step}", *self.inner(depth, True)]
            return lines + (["else:", *self.inner(depth, is_in_loop)] if draw < 0.33 else [])
        if draw < 0.62:
            head, tail = rng.choice(WRAPPERS)
            lines = [head, *self.inner(depth, is_in_loop)]
            if "except KeyError:" in tail and rng.random() < 0.3:
                lines += [f"    {self.test('if')[0]}", "        raise KeyError"]
            return lines + self.fill(depth, *tail)
        if depth and rng.random() < 0.2:
            jump = rng.choice(("break", "continue", RESULT) if is_in_loop else (RESULT,))
            return [*self.test("if"), f"    {jump}"]
        return self.fill(depth, rng.choice(AWKWARD if rng.random() < 0.08 else STEPS))


def source(seed):
    count = 1 + (seed % 4 == 0) + (seed % 12 == 0)  # of outermost statements, which take the time
    lines = [*_Writer(seed).block(count, 0, False), RESULT]
    return START + "".join(f"    {line}\n" for line in lines)


def _model_class(seed):
    text, name = source(seed), f"control_program_{seed}.py"
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    scope = {"torch": torch, "nn": nn, "contextlib": contextlib}
    exec(compile(text, name, "exec"), scope)
    return scope["Model"]


def _inputs(seed, turn):
    generator = torch.Generator().manual_seed(seed * len(ROWS) + turn)
    return tuple(torch.randint(7, (ROWS[turn], 3), generator=generator).float() for _ in "xy")


def check(seed, with_file):
    """Each call is right or stopped by a guard. Returns whether none was stopped."""
    make = _model_class(seed)
    model = make()
    with warnings.catch_warnings(action="ignore", category=truegraph.GraphWarning):
        dynamic = {"x": {0: "n"}, "y": {0: "n"}}
        graph = truegraph.capture(model, _inputs(seed, 0), dynamic=dynamic, control_flow=True)
    assert_same((model.total, model.calls, model.label), (make().total, 0, "first"))
    assert not [one for one in graph.findings if "other results" in one.message]
    try:
        session = agreement.session_of(graph) if with_file else None
    except truegraph.UnsupportedError:
        assert any(one.kind == "pinned-size" for one in graph.findings)
        session = None
    is_whole = True
    for turn in range(len(ROWS)):
        inputs, eager = _inputs(seed, turn), make()
        want = eager(*inputs)
        model.total = make().total
        try:
            assert_same((graph.run(*inputs), model.total), (want, eager.total))
        except truegraph.GuardError:
            assert turn > 0
            is_whole = False
            continue
        if session:
            outputs = list(agreement.run_file(session, *inputs).values())
            assert_same(tuple(outputs[: len(want)]), want)
    return is_whole


if __name__ == "__main__":
    counts = collections.Counter()
    gc.freeze()  # so that the search for functions has less to look through
    for number in range(int(sys.argv[1]), int(sys.argv[2])):
        try:
            counts["whole" if check(number, with_file=True) else "guarded"] += 1
        except Exception as failure:
            counts["failed"] += 1
            print(number, type(failure).__name__, " ".join(str(failure).split())[:200], flush=True)
    print(dict(counts))
    sys.exit(counts["failed"] > 0)
