"""Branches and loops as ONNX's If and Loop, against the Python that they stand for."""

import pytest
import torch
import truegraph
from region_graphs import PROGRAMS, export, load, rows, runner


def nodes_in(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_in(attribute.g)


def operators_in_loop(model):
    (loop,) = [node for node in model.graph.node if node.op_type == "Loop"]
    return {node.op_type for node in nodes_in(loop.attribute[0].g)}


@pytest.mark.parametrize("opset", [13, 20, 28])
@pytest.mark.parametrize("name", PROGRAMS)
def test_the_file_agrees_with_python(name, opset, tmp_path):
    text, function = PROGRAMS[name]
    run = runner(export(load(tmp_path, text), opset_version=opset))
    for n in (1, 2, 3, 4, 7, 2):
        torch.testing.assert_close(run(rows(n)), list(map(torch.as_tensor, function(rows(n)))))


@pytest.mark.parametrize("name", ["rows_filled_until_a_break", "a_list_that_is_appended_to"])
def test_a_pass_does_not_copy_what_the_loop_accumulates(name, tmp_path):
    operators = operators_in_loop(export(load(tmp_path, PROGRAMS[name][0])))
    assert not operators & {"Concat", "ScatterND", "ScatterElements"}


def test_a_weight_is_stored_once_and_not_rearranged_in_a_pass(tmp_path):
    model = export(load(tmp_path, PROGRAMS["weights_inside_and_outside"][0]))
    assert [tuple(weight.dims) for weight in model.graph.initializer].count((2, 2)) == 1
    assert not {node.op_type for node in nodes_in(model.graph)} & {"Transpose", "Exp"}


def test_each_pass_draws_anew(tmp_path):
    text = """
        %first: f32[1] = rand([1])
        %p: int($p), %all: f32[$m] = loop for n from [%first] {
            input %i: int($i)
            input %acc: f32[$s]
            %draw: f32[1] = rand([1])
            %next: f32[s + 1] = cat([%acc, %draw])
            continue if True
            output %next
        }
        output %all
    """
    (draws,) = runner(export(load(tmp_path, text)))(rows(4))
    assert len(draws.unique()) == 5


# Each holds for up to 4 rows.
GUARDED = {
    "a loop with nothing else": """
        %p: int($p) = loop for n {
            input %i: int($i)
            guard i < 4 at model.py:7
            continue if True
        }
        output %x
    """,
    "a side that always fails": """
        %y: f32[n, 2] = if n > 4 {
            guard False at model.py:7
            output %x
        } else {
            %a: f32[n, 2] = neg(%x)
            output %a
        }
        output %y
    """,
    "before a node that would fail, two levels down": """
        constant %table: f32[4] = [1.0, 2.0, 3.0, 4.0]
        %p: int($p), %y: f32[n, 2] = loop for n from [%x] {
            input %i: int($i)
            input %c: f32[n, 2]
            %next: f32[n, 2] = if i % 2 == 0 {
                guard i < 4 at model.py:7
                %item: f32[] view %table = select.int(%table, 0, i)
                %sum: f32[n, 2] = add.Tensor(%c, %item)
                output %sum
            } else {
                output %c
            }
            continue if True
            output %next
        }
        output %y
    """,
    "before a loop whose operands are constants": """
        guard n <= 4 at model.py:7
        constant %table: f32[5] = [1.0, 2.0, 3.0, 4.0, 5.0]
        constant %zero: f32[] = 0.0
        %p: int($p), %y: f32[] = loop for 2 from [%zero] {
            input %i: int($i)
            input %c: f32[]
            %item: f32[] view %table = select.int(%table, 0, n)
            %sum: f32[] = add.Tensor(%c, %item)
            continue if True
            output %sum
        }
        output %y
    """,
}


@pytest.mark.parametrize("name", GUARDED)
def test_a_guard_fires_by_name(name, tmp_path):
    model = export(load(tmp_path, GUARDED[name]))
    run = runner(model)
    run(rows(4))
    with pytest.raises(Exception, match=r"truegraph_guard: .* \(model.py:7\)"):
        run(rows(5))
    assert "model.py:7" in {one.key: one.value for one in model.metadata_props}["truegraph.guards"]


@pytest.mark.parametrize("name", list(GUARDED)[:2])
def test_guards_as_an_output(name, tmp_path):
    model = export(load(tmp_path, GUARDED[name]), guards="output")
    assert model.graph.output[-1].name == "guards_hold"
    assert [runner(model)(rows(n))[-1].item() for n in (1, 4, 5)] == [True, True, False]


@pytest.mark.parametrize("name", GUARDED)
def test_guards_can_be_left_out(name, tmp_path):
    model = export(load(tmp_path, GUARDED[name]), guards=False)
    assert not any("truegraph_guard" in node.name for node in nodes_in(model.graph))
    runner(model)(rows(4))


def test_a_row_past_the_end_is_an_error(tmp_path):
    text = """
        %out: f32[3, 2] = zeros([3, 2])
        %p: int($p) = loop for n {
            input %i: int($i)
            %from: f32[2] view %x = select.int(%x, 0, i)
            %to: f32[2] view %out = select.int(%out, 0, i)
            copy_(%to, %from) at model.py:7
            continue if True
        }
        output %out
    """
    run = runner(export(load(tmp_path, text)))
    assert torch.equal(run(rows(3))[0], rows(3))
    with pytest.raises(Exception, match=r"model.py:7"):
        run(rows(4))


def test_an_operator_without_a_lowering_names_its_line(tmp_path):
    text = """
        operator "mylib::odd(Tensor x) -> Tensor"
        %y: f32[n, 2] = if n > 4 {
            %a: f32[n, 2] = mylib.odd.default(%x) at model.py:7
            output %a
        } else {
            output %x
        }
        output %y
    """
    with pytest.raises(truegraph.UnsupportedError, match=r"mylib.odd(.|\n)*model.py:7"):
        export(load(tmp_path, text))
