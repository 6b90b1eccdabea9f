"""Graphs with branches and loops, written as text, each beside the Python that it stands for."""

import io
import re
import textwrap

import onnxruntime
import torch
from truegraph import _core
from truegraph._export.file import FileOptions

import onnx

PROGRAMS = {}


def program(text):
    """The graph takes `x: f32[n, 2]`, unless it has inputs of its own."""

    def register(function):
        PROGRAMS[function.__name__] = (text, function)
        return function

    return register


def load_as_written(directory, text):
    """Each `$name` is a symbol that a result binds, and is declared here."""
    text = textwrap.dedent(text)
    names = dict.fromkeys(re.findall(r"\$(\w+)", text))
    lines = ["truegraph 2", *(f"symbol {name} = 1 from result in [0, inf]" for name in names)]
    lines += ["symbol n = 3", "input %x: f32[n, 2]", text.replace("$", "")]
    path = directory / "graph.tg"
    path.write_text("\n".join(lines))
    return _core.load(bytes(path))[0]


def load(directory, text):
    return _core.functionalize(load_as_written(directory, text), False)


def replay(graph, *inputs):
    return [torch.as_tensor(value) for _, value, _ in _core.run(graph, inputs)]


def export(graph, **options):
    file = io.BytesIO()
    FileOptions(**options).write(graph, file.write)
    model = onnx.load_from_string(file.getvalue())
    onnx.checker.check_model(model, full_check=True)
    return model


def runner(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda x: [torch.as_tensor(y) for y in session.run(None, {"x": x.numpy()})]


def rows(n):
    return torch.randn(n, 2, generator=torch.Generator().manual_seed(n))


@program("""
    %y: f32[$m, 2], %k: int($k) = if n > 2 {
        %a: f32[2 * n, 2] = cat([%x, %x])
        output %a
        output 7
    } else {
        output %x
        output n
    }
    %z: f32[m, 2] = mul.Tensor(%y, k + m)
    output %z
""")
def sides_of_different_sizes(x):
    y, k = (torch.cat([x, x]), 7) if len(x) > 2 else (x, len(x))
    return [y * (k + len(y))]


@program("""
    %y: f32[2] = if n > 3 {
        %a: f32[2] view %x = select.int(%x, 0, 3)
        %b: f32[2] = mul.Tensor(%a, 12 // (n - 3))
        output %b
    } else {
        %c: f32[2] = zeros([2])
        output %c
    }
    output %y
""")
def a_side_that_would_fail_on_the_other_path(x):
    return [x[3] * (12 // (len(x) - 3)) if len(x) > 3 else torch.zeros(2)]


@program("""
    %p: int($p), %y: f32[$m, 2], %k: int($k) = loop for n - 2 from [%x, 0] {
        input %i: int($i)
        input %c: f32[$s, 2]
        input %j: int($j)
        %a: f32[s, 2] = neg(%c)
        %b: f32[s, 2] = add.Tensor(%a, i)
        %d: f32[2 * s, 2] = cat([%b, %c])
        continue if s < 20
        output %d
        output j + s
    }
    output %y
    output p
    output k
""")
def a_carried_tensor_that_grows(x):
    passes = total = 0
    for i in range(len(x) - 2):
        size = len(x)
        x, total, passes = torch.cat([-x + i, x]), total + size, passes + 1
        if size >= 20:
            break
    return [x, passes, total]


@program("""
    symbol first: float = 1.0 from data
    symbol later: float = 1.0 from data
    %a: f32[n, 2] = abs(%x)
    %m: f32[] = max(%a)
    %f: float(first) = item(%m)
    %p: int($p), %y: f32[n, 2] = loop while first > 1.0 from [%a] {
        input %i: int($i)
        input %c: f32[n, 2]
        %h: f32[n, 2] = mul.Tensor(%c, 0.9)
        %g: f32[] = max(%h)
        %l: float(later) = item(%g)
        continue if later > 1.0
        output %h
    }
    output %y
""")
def a_loop_to_a_tolerance(x):
    x = x.abs()
    while x.max() > 1:
        x = x * 0.9
    return [x]


@program("""
    %one: f32[n, 2] = ones_like(%x)
    %p: int($p), %a: f32[n, 2], %b: f32[n, 2], %c: f32[n, 2] = loop for n from [%x, %one, %x] {
        input %i: int($i)
        input %a0: f32[n, 2]
        input %b0: f32[n, 2]
        input %c0: f32[n, 2]
        continue if True
        output %b0
        output %a0
        output %a0
    }
    output %a
    output %b
    output %c
""")
def carried_values_that_only_change_places(x):
    a, b, c = x, torch.ones_like(x), x
    for _ in x:
        a, b, c = b, a, a
    return [a, b, c]


@program("""
    %out: f32[n, 2] = ones([n, 2])
    %p: int($p) = loop for n - 1 {
        input %i: int($i)
        %from: f32[2] view %x = select.int(%x, 0, i)
        %to: f32[2] view %out = select.int(%out, 0, i)
        copy_(%to, %from)
        continue if i < 3
    }
    output %out
""")
def rows_filled_until_a_break(x):
    out = torch.ones_like(x)
    count = min(len(x) - 1, 4)
    out[:count] = x[:count]
    return [out]


@program("""
    %out: f32[n, 2] = clone(%x)
    %last: f32[2] view %out = select.int(%out, 0, -1)
    %p: int($p) = loop for n - 1 {
        input %i: int($i)
        %from: f32[2] view %out = select.int(%out, 0, i)
        %to: f32[2] view %out = select.int(%out, 0, i + 1)
        if i % 2 == 0 {
            add_.Tensor(%to, %from)
        } else {
            %q: int($q) = loop for i {
                input %j: int($j)
                sub_.Tensor(%last, %from)
                continue if True
            }
        }
        continue if True
    }
    %z: f32[2] = neg(%last)
    output %out
    output %z
""")
def nested_writes_through_views(x):
    out = x.clone()
    for i in range(len(x) - 1):
        if i % 2 == 0:
            out[i + 1] += out[i]
        else:
            for _ in range(i):
                out[-1] -= out[i]
    return [out, -out[-1]]


@program("""
    %out: f32[2, n + 2] = ones([2, n + 2])
    %none: f32[n, 0] = zeros([n, 0])
    %no_steps: i64[0] = zeros([0], dtype=i64)
    %p: int($p), %k: int($k), %wide: f32[n, $m], %steps: i64[$q] = loop for n - 1 from [
            9, %none, %no_steps] {
        input %i: int($i)
        input %j: int($j)
        input %acc: f32[n, $s]
        input %so_far: i64[$t]
        %from: f32[2] view %x = select.int(%x, 0, i)
        %to: f32[2] view %out = select.int(%out, 1, i + 1)
        copy_(%to, %from)
        %scaled: f32[n, 2] = mul.Tensor(%x, j)
        %next: f32[n, s + 2] = cat([%acc, %scaled], dim=-1)
        %step: i64[1] = full([1], i, dtype=i64)
        %more: i64[t + 1] = cat([%so_far, %step])
        continue if True
        output i
        output %next
        output %more
    }
    output %out
    output %wide
    output %steps
    output k
""")
def columns_and_the_index_itself(x):
    out, parts, last = torch.ones(2, len(x) + 2), [x[:, :0]], 9
    for i in range(len(x) - 1):
        out[:, i + 1] = x[i]
        parts.append(x * last)
        last = i
    return [out, torch.cat(parts, 1), torch.arange(len(x) - 1), last]


@program("""
    constant %start: f32[1] = [5.0]
    %p: int($p), %all: f32[$m] = loop for n - 1 from [%start] {
        input %i: int($i)
        input %acc: f32[$s]
        %row: f32[2] view %x = select.int(%x, 0, i)
        %next: f32[s + 2] = cat([%acc, %row])
        continue if True
        output %next
    }
    output %all
""")
def a_list_that_is_appended_to(x):
    return [torch.cat([torch.tensor([5.0]), *x[:-1]])]


@program("""
    %none: f32[0] = zeros([0])
    %p: int($p), %a: f32[$m], %b: f32[$k] = loop for n - 1 from [%none, %none] {
        input %i: int($i)
        input %a0: f32[$s]
        input %b0: f32[$t]
        %long: f32[i] = ones([i])
        %size: f32[1] = full([1], t, dtype=f32)
        %a1: f32[s + i] = cat([%a0, %long])
        %b1: f32[t + 1] = cat([%b0, %size])
        continue if True
        output %a1
        output %b1
    }
    output %a
    output %b
""")
def lists_whose_sizes_vary_or_are_read(x):
    return [torch.ones(sum(range(len(x) - 1))), torch.arange(len(x) - 1.0)]


@program("""
    parameter %unused: f32[1] = [0.0]
    parameter %w: f32[2, 2] = [0.5, -1.0, 0.25, 2.0]
    constant %k: f32[2] = [1.0, 2.0]
    %b: f32[1, n, 2] = unsqueeze(%x, 0)
    %first: f32[1, n, 2] = linear(%b, %w)
    %p: int($p), %y: f32[1, n, 2] = loop for n - 1 from [%first] {
        input %i: int($i)
        input %c: f32[1, n, 2]
        %folded: f32[2] = exp(%k)
        %l: f32[1, n, 2] = linear(%c, %w)
        %s: f32[1, n, 2] = add.Tensor(%l, %folded)
        %t: f32[1, n, 2] = tanh(%s)
        continue if True
        output %t
    }
    output %y
""")
def weights_inside_and_outside(x):
    w = torch.tensor([[0.5, -1.0], [0.25, 2.0]])
    y = x[None] @ w.T
    for _ in range(len(x) - 1):
        y = (y @ w.T + torch.tensor([1.0, 2.0]).exp()).tanh()
    return [y]


@program("""
    %y: f32[n, 2] = if n > 2 {
        neg_(%x)
        %a: f32[n, 2] = exp(%x)
        output %a
    } else {
        output %x
    }
    add_.Tensor(%x, 1)
    output %y
""")
def an_input_that_one_side_changes(x):
    return [(-x).exp(), 1 - x] if len(x) > 2 else [x, x + 1]
