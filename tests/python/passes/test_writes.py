"""Writes of every kind, replayed and in ONNX Runtime at sizes other than the example's."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
import truegraph
from agreement import assert_file_agrees, assert_replays, run_file, session_of
from replay_check import BATCH, assert_same, findings, line_of
from torch import nn

AXES = {0: "rows", 1: "columns"}


def inputs(rows, columns):
    generator = torch.Generator().manual_seed(rows)
    return tuple(torch.randn(rows, columns, generator=generator) for _ in range(2))


def numbers_into_other_types(x, y):
    tokens, mask = torch.zeros_like(x, dtype=torch.long), torch.zeros_like(x, dtype=torch.bool)
    tokens[:, : x.size(1) // 2] = 1
    tokens[0] = y[0] * -5
    tokens[1].fill_(3.9)
    mask[:, x[0] > 0] = True
    mask |= y > 1
    return tokens, mask


def index_tensors(x, y):
    x[[0, 1], [1, 2]] = y[0, :2]
    x[torch.arange(x.size(0)), y.argmax(1)] = 0
    x[torch.tensor([0, 0, 1])] += 1
    x.index_put_((torch.tensor([0, 0]),), y[:2], accumulate=True)
    return (x.sum(0),)


def indices_from_data(x, y):
    rows, column = x[:, 0] > 0, y[0].argmax()
    x[rows, 1:3] = y[rows, :2]
    x[rows][:, 0] = 9  # a copy
    x[:, column:] *= 2
    x[x.size(0) - 1, x.size(1) // 2] = x.size(1)
    return (x,)


def masks_of_no_axes(x, y):
    for element in x[0, :3].unbind():
        element[element > 0] = -1.0
        element[element < 0] *= 2
    x[1:, y[0, 0] > 0] = y[0]
    x[..., y[0, 0] < 0] = 3
    return x[y[0, 1] > 0], x[0, y[0, 1] < 0, :2]


def diagonals(x, y):
    gram = x @ y.T
    gram.fill_diagonal_(-1)
    x.fill_diagonal_(0).diagonal(1).mul_(2)
    return (gram,)


def shift_to_the_left(x, y):
    x[:, :-1] = x[:, 1:]
    y[:, 0], y[:, 1] = y[:, 1], y[:, 0]
    return (x + y,)


def out_arguments(x, y):
    values, indices = x.new_empty(x.size(0)), torch.empty(x.size(0), dtype=torch.long)
    torch.max(x, 1, out=(values, indices))
    joined = torch.cat([x, y], 1, out=torch.empty(0))
    torch.cumsum(y, 0, out=y)
    return values, indices, joined


def for_each_of_one_memory(x, y):
    torch._foreach_add_([x[0], x[:, 0], x.view(-1)[::2]], 1.0)
    torch._foreach_addcmul_([y], [x], [x], 2)
    return (x * y,)


def parts_of_complex_numbers(x, y):
    z = torch.complex(x, y)
    z.real.mul_(2)
    z.imag[0] = 1
    return (torch.view_as_real(z),)


def copies_that_look_like_views(x, y):
    x.flip(0)[0] = 2
    x.double()[0] = 3
    x.float()[1] = 4
    F.dropout(x, training=False)[2] = 5
    return (x + y,)


def one_object_under_two_names(x, y):
    first = x * 2
    second = F.dropout(first, training=False).contiguous()
    second.unsqueeze_(0)
    return first, second


def earlier_view_of_a_reshaped_input(x, y):
    earlier = x.data
    x.t_()
    x[0] = 1
    return (earlier,)


def views_that_have_no_inverse(x, y):
    torch.einsum("ii->i", x[:2, :2]).add_(3)
    torch.meshgrid(x[0], y[1], indexing="ij")[0][1, 0] = 7
    return (x + y,)


def rebound_data(x, y):
    first = x.clone()
    flat = first.view(-1)
    first.data = y.clone()
    flat += 1
    first += 2
    return first, flat


def old_constructors(x, y):
    table = x.new(x.size()).zero_()
    table[0] = y[0]
    column = torch.Tensor(x.size(1), 2).fill_(1)
    column[:, 0] = x[0]
    return table, column, x.new([x.size(0)])


PROGRAMS = [
    numbers_into_other_types,
    index_tensors,
    indices_from_data,
    masks_of_no_axes,
    diagonals,
    shift_to_the_left,
    out_arguments,
    for_each_of_one_memory,
    parts_of_complex_numbers,
    copies_that_look_like_views,
    one_object_under_two_names,
    earlier_view_of_a_reshaped_input,
    views_that_have_no_inverse,
    rebound_data,
    old_constructors,
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_holds_at_other_sizes(program):
    graph = truegraph.capture(program, inputs(4, 6), dynamic={"x": AXES, "y": AXES})
    session = session_of(graph)
    for sizes in ((4, 6), (3, 9), (7, 5)):
        assert_replays(graph.functionalize(), program, partial(inputs, *sizes))
        assert_file_agrees(session, program, partial(inputs, *sizes))


def shift_to_the_right(x):
    x[:, 1:] = x[:, :-1]  # the race


def overlapping_windows(x):
    x.unfold(1, 2, 1).add_(1)  # the race


def for_each_shifted(x):
    torch._foreach_add_([x[:, 1:]], [x[:, :-1]])  # the race


@pytest.mark.parametrize("program", [shift_to_the_right, overlapping_windows, for_each_shifted])
def test_a_race_is_refused_even_where_the_examples_values_hide_it(program):
    graph = truegraph.capture(program, torch.zeros(2, 5))
    (finding,) = findings(graph, "overlapping-write")
    assert finding.location.line == line_of(program, "the race")
    with pytest.raises(truegraph.UnsupportedError, match="Clone"):
        graph.run(torch.zeros(2, 5))


def test_a_write_to_an_expanded_input_is_refused():
    def program(x):
        x[0] = 1
        return x + 1

    plain, expanded = torch.zeros(2, 3), torch.zeros(3).expand(2, 3)
    with pytest.raises(truegraph.GuardError, match="`x`, which here shows an element more"):
        truegraph.capture(program, plain).run(expanded)
    with pytest.raises(truegraph.UnsupportedError, match="overlapping-write"):
        truegraph.capture(program, expanded).run(plain)


def test_overlapping_windows_may_be_filled():
    def program(x, y):
        x.unfold(1, 3, 1)[:, :2].fill_(1)
        return (x,)

    graph = truegraph.capture(program, inputs(2, 6))
    assert_replays(graph, program, partial(inputs, 2, 6))


def test_a_variable_that_the_function_closes_over_is_state():
    total = torch.zeros(2)

    def program(x):
        nonlocal total
        total = total + x
        return total * 2

    graph = truegraph.capture(program, torch.ones(2))
    assert total.tolist() == [0, 0]
    assert [graph.run(torch.ones(2)).tolist() for _ in range(2)] == [[2, 2], [4, 4]]
    assert total.tolist() == [2, 2]


class Stream(nn.Module):
    """A causal convolution with a rebound tail, a ring of past means, and running statistics."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.convolution, self.norm = nn.Conv1d(2, 2, 3), nn.BatchNorm1d(2)
        self.register_buffer("tail", torch.zeros(2, 2))
        self.register_buffer("ring", torch.zeros(3, 2))
        self.register_buffer("position", torch.tensor(0))
        self.register_buffer("gain", torch.tensor([1.0, 2.0]))

    def forward(self, x):
        signal = torch.cat([self.tail, x])
        self.tail = signal[-2:]
        self.ring[self.position] = x.mean(0)
        self.position.add_(1).remainder_(3)
        return self.norm(self.convolution(signal.T).T) * self.gain + self.ring.sum(0)


STATE = ["tail", "ring", "position", "norm.running_mean", "norm.running_var"]
STATE += ["norm.num_batches_tracked"]


def test_changed_buffers_are_extra_outputs():
    model, x = Stream(), torch.randn(5, 2)
    outputs = run_file(session_of(truegraph.capture(model, x)), x)
    want = {"output": model(x).detach()} | {f"{n}.new": model.get_buffer(n) for n in STATE}
    torch.testing.assert_close(outputs, want)


def test_a_streaming_model_is_stepped_through_its_file_and_its_graph():
    model, eager = Stream(), Stream()
    graph = truegraph.capture(model, torch.randn(4, 2), dynamic=BATCH)
    session = session_of(graph, state_as_inputs=True)
    names = [one.name for one in session.get_inputs()][1:]
    assert sorted(names) == sorted(STATE)
    state = [model.get_buffer(name).clone() for name in names]
    for length in (4, 2, 7, 3, 5):
        x = torch.randn(length, 2)
        outputs, want = run_file(session, x, *state), eager(x).detach()
        state = [outputs[f"{name}.new"] for name in names]
        torch.testing.assert_close(outputs["output"], want, rtol=1e-3, atol=1e-4)
        torch.testing.assert_close(state, [eager.get_buffer(name) for name in names])
        assert_same((graph.run(x), model.state_dict()), (want, eager.state_dict()))


def test_what_is_wholly_overwritten_is_not_used():
    def model(old, new):
        canvas = torch.ones(3)
        canvas += old
        canvas.copy_(new)
        return canvas

    findings = truegraph.capture(model, (torch.ones(3), torch.ones(3))).findings
    assert [one.subject for one in findings if one.kind == "unused-input"] == ["old"]


def test_scaling_a_weights_data_is_one_write():
    class Decaying(torch.nn.Linear):
        def forward(self, x):
            self.weight.data *= 0.5
            return super().forward(x)

    model = Decaying(2, 2)
    graph = truegraph.capture(model, torch.ones(2))
    assert "replace" not in str(graph.functionalize())
    before = model.weight.detach().clone()
    graph.run(torch.ones(2))
    assert torch.equal(model.weight, before / 2)
