"""Guards as an output, and one guard for many named axes."""

import io

import onnxruntime
import pytest
import torch
import truegraph

import onnx


def exported(model, example, **options):
    file = io.BytesIO()
    truegraph.export_onnx(model, example, file, **options)
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 4
    session = onnxruntime.InferenceSession(file.getvalue(), settings)
    names = [one.name for one in session.get_inputs()]

    def run(*inputs):
        return session.run(None, {name: x.numpy() for name, x in zip(names, inputs, strict=True)})

    return onnx.load_from_string(file.getvalue()), run


def test_an_output_says_whether_the_guards_held():
    def model(x):
        assert x.size(0) % 2 == 0
        return x + 1

    file, run = exported(
        model, torch.ones(4), dynamic={"x": {0: "n"}}, guards="output", verify=True
    )
    assert "Gather" not in {node.op_type for node in file.graph.node}
    assert [run(torch.ones(n))[-1].item() for n in (2, 3, 6)] == [True, False, True]


def test_that_output_is_there_without_any_guard():
    _, run = exported(torch.neg, torch.ones(4), guards="output")
    assert run(torch.ones(4))[-1].item() is True


def test_another_word_for_guards_is_refused():
    with pytest.raises(truegraph.UsageError, match="`guards` must be"):
        exported(torch.neg, torch.ones(4), guards="outputs")


def test_many_inputs_share_one_guard():
    def model(parts):
        return sum(parts)

    parts = [torch.ones(2, 3) for _ in range(20)]
    file, run = exported(model, (parts,), dynamic={"parts.*": {0: "batch", 1: "length"}})
    assert sum(node.name.startswith("truegraph_guard") for node in file.graph.node) < 20 + 20
    assert run(*[torch.ones(4, 5)] * 20)[0].shape == (4, 5)
    for odd in (torch.ones(1, 5), torch.ones(4, 1)):
        with pytest.raises(Exception, match="axes that have one name"):
            run(*[torch.ones(4, 5)] * 19, odd)


def test_inputs_that_meet_one_number_share_a_gate():
    parts, file = [torch.ones(2) for _ in range(30)], io.BytesIO()
    dynamic = {"parts.*": {0: "n"}}
    truegraph.export_onnx(lambda parts: [x * 3 for x in parts], (parts,), file, dynamic=dynamic)
    assert len(onnx.load_from_string(file.getvalue()).graph.node) < 2 * len(parts) + 15
    session = onnxruntime.InferenceSession(file.getvalue())
    feed = {f"parts.{at}": x.numpy() for at, x in enumerate(parts)}
    assert session.run(["output.7"], feed)[0].tolist() == [3, 3]
    with pytest.raises(Exception, match="truegraph_guard"):
        session.run(["output.7"], feed | {"parts.7": torch.ones(5).numpy()})
