"""Guards in an exported file: where the graph is not the model, ONNX Runtime says so."""

import functools
import io
import re

import exported
import onnxslim
import pytest
import torch
import truegraph
from exported import BATCH, line_here, metadata, run, session_of
from torch import nn

# Without this, most of these guards would be branches in the file.
Exported = functools.partial(exported.Exported, control_flow=False)


def by_size(x):
    return x * 2 if x.shape[0] % 4 == 0 else x


def before_a_reshape(x):
    if len(x) % 2:
        x = x[1:]
    return x.reshape(len(x) // 2, 2).sum(1)


def by_value(x):
    y = x.exp()
    return y + 1 if y.sum() > 10 else y - 1


def by_count(x):
    return x[x > 0] if (x > 0).nonzero().shape[0] > 2 else x


def to_a_constant(x):
    return torch.ones(2) if x.sum() > 0 else torch.zeros(2)


def to_a_size(x):
    return torch.ones(x.shape[0]) if x.shape[0] > 3 else torch.zeros(2)


def by_index(x):
    return x[torch.tensor([3])] if x.shape[0] > 3 else x


def on_ints(x):
    return x.long() + 1 if x.max() > 0 else x.long()


def branch_line(function):
    return f"test_onnx_guards.py:{function.__code__.co_firstlineno + 1 + (function is by_value)}"


EXAMPLE, FITS, BREAKS = torch.ones(4), torch.ones(8), -torch.ones(3)
BRANCHES = [
    *(by_size, before_a_reshape, by_value, by_count),
    *(to_a_constant, to_a_size, by_index, on_ints),
]


def guard_failure(text):
    return pytest.raises(Exception, match=rf"truegraph_guard: [^\n]*{re.escape(text)}")


@pytest.mark.parametrize("slimmed", [False, True], ids=["as written", "after onnxslim"])
@pytest.mark.parametrize("model", BRANCHES)
def test_a_guard_fires_with_the_users_line(model, slimmed):
    proto = Exported(model, EXAMPLE, dynamic=BATCH).model
    session = session_of((onnxslim.slim(proto) if slimmed else proto).SerializeToString())
    torch.testing.assert_close(run(session, FITS), [model(FITS)])
    with guard_failure(f"({branch_line(model)})"):
        run(session, BREAKS)


@pytest.mark.parametrize(
    ("holds", "names", "fitting", "breaking"),
    [
        (lambda n, m: True, "nn", (5, 5), (5, 1)),
        (lambda n, m: n == m, "nm", (5, 5), (5, 1)),
        (lambda n, m: n == 2 * m, "nm", (4, 2), (1, 1)),
        (lambda n, m: n != m, "nm", (5, 1), (5, 5)),
        (lambda n, m: n != 1, "nm", (5, 1), (1, 1)),
        (lambda n, m: n / m == 1.5, "nm", (3, 2), (2, 2)),
    ],
    ids=["one name", "equal", "multiple", "unequal", "not one", "ratio"],
)
def test_onnxslim_does_not_settle_an_equality_by_the_sizes_names(holds, names, fitting, breaking):
    def model(x, y):
        return x.sum() + y.sum() if holds(x.shape[0], y.shape[0]) else x

    example = tuple(torch.ones(2 * size) for size in fitting)
    file = Exported(model, example, dynamic={"x": {0: names[0]}, "y": {0: names[1]}})
    session = session_of(onnxslim.slim(file.model).SerializeToString())
    assert run(session, *map(torch.ones, fitting)) == [sum(fitting)]
    with guard_failure("="):
        run(session, *map(torch.ones, breaking))


def test_a_guard_fires_whichever_output_is_asked_for():
    def model(x, y):
        return (x + 1, y * 2) if x.sum() > 0 else (x, y)

    session = session_of(Exported(model, (EXAMPLE, EXAMPLE + 1)).bytes)
    for output in session.get_outputs():
        with guard_failure("test_onnx_guards.py"):
            session.run([output.name], {"x": -EXAMPLE.numpy(), "y": EXAMPLE.numpy()})


def test_of_several_guards_the_first_that_fails_is_named():
    def model(x):
        if x[0] > 0:
            x = x + 1
        if x[1] > 0:
            x = x * 2
        return x

    first, second = line_here(-6), line_here(-4)
    file = Exported(model, EXAMPLE[:2])
    with guard_failure(first):
        file(torch.tensor([-5.0, -5.0]))
    with guard_failure(second):
        file(torch.tensor([5.0, -5.0]))


def test_axes_of_one_name_must_be_equal():
    dynamic = {"x": {0: "batch"}, "y": {0: "batch"}}
    file = Exported(lambda x, y: x + y, (EXAMPLE, EXAMPLE + 1), dynamic=dynamic)
    assert file.warnings == []
    file.assert_computes(torch.add, FITS, FITS)
    with guard_failure("y.shape[0] == x.shape[0]"):
        file(FITS, torch.ones(1))


def test_an_int_and_an_axis_of_one_name_must_be_equal():
    file = Exported(lambda x, n: x.sum() / n, (EXAMPLE, 4), dynamic={**BATCH, "n": "batch"})
    assert file(FITS, 8) == [1]
    with guard_failure("n == x.shape[0]"):
        file(FITS, 4)


def test_a_guard_on_sizes_is_shown_and_is_in_the_metadata():
    file = Exported(by_size, EXAMPLE, dynamic=BATCH)
    assert metadata(file.model) == {"truegraph.guards": f"batch % 4 == 0 ({branch_line(by_size)})"}
    assert len(file.warnings) == 1
    assert "the file is right only where batch % 4 == 0" in file.warnings[0]


def test_nodes_that_serve_guards_are_named_so():
    file = Exported(by_size, EXAMPLE, dynamic=BATCH)
    assert [n.op_type for n in file.nodes if not n.name.startswith("truegraph_guard")] == ["Mul"]


@pytest.mark.parametrize("model", [by_size, by_value])
def test_without_guards_only_the_metadata_stays(model):
    file = Exported(model, EXAMPLE, dynamic=BATCH, guards=False)
    assert file.ops == (["Mul"] if model is by_size else ["Exp", "Add"])
    assert branch_line(model) in metadata(file.model)["truegraph.guards"]
    assert file.warnings


def test_a_guard_that_a_loop_repeats_is_checked_once():
    def model(x):
        for _ in range(50):
            x = by_size(x)
        return x

    file = Exported(model, EXAMPLE, dynamic=BATCH)
    assert sum(node.name.startswith("truegraph_guard: ") for node in file.nodes) == 1


def test_an_axis_that_is_left_one_value_is_refused(tmp_path):
    def model(x):
        return sum(x[i] for i in range(x.shape[0]))

    line = line_here(-2)
    with pytest.raises(truegraph.UnsupportedError) as refusal:
        truegraph.export_onnx(
            model, EXAMPLE, tmp_path / "model.onnx", dynamic=BATCH, control_flow=False
        )
    assert "'batch' is dynamic, but the graph holds only when it is 4" in str(refusal.value)
    assert line in str(refusal.value)
    assert not list(tmp_path.iterdir())


def test_two_guards_that_together_leave_one_value_are_refused():
    with pytest.raises(truegraph.UnsupportedError, match="only when it is 4"):
        Exported(lambda x: x * 2 if 3 < len(x) < 5 else x, EXAMPLE, dynamic=BATCH, guards=False)


class Switched(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("is_on", torch.tensor(True))

    def forward(self, x):
        return x * 2 if self.is_on else x


def test_a_branch_on_a_weight_is_settled_when_the_file_is_written():
    model = Switched()
    file = Exported(model, EXAMPLE)
    assert file.ops == ["Mul"]
    model.is_on.fill_(False)
    with pytest.raises(truegraph.GuardError, match="its present weights"):
        file.graph.to_onnx(io.BytesIO())
