"""`export_onnx` of models with branches and loops."""

import io
import warnings

import exported
import pytest
import torch
import transformers
import truegraph
from replay_check import line_of
from staging_check import ROWS, rows

import onnx


def branching(x):
    return x[::2] if len(x) > 5 else x + 1


def export(model, example=None, **options):
    file = io.BytesIO()
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always", truegraph.GraphWarning)
        truegraph.export_onnx(model, example or rows(4), file, **{"dynamic": ROWS, **options})
    operators = {node.op_type for node in onnx.load_from_string(file.getvalue()).graph.node}
    return file.getvalue(), operators, " ".join(str(one.message) for one in shown)


@pytest.mark.parametrize(
    ("options", "has_if"),
    [
        ({}, True),
        ({"control_flow": False}, False),
        ({"guards": False}, False),
        ({"guards": False, "control_flow": True}, True),
    ],
)
def test_it_is_the_default_unless_a_flat_file_is_asked_for(options, has_if):
    assert ("If" in export(branching, **options)[1]) == has_if


@torch.library.custom_op("staging_test::opaque", mutates_args=())
def _opaque(x: torch.Tensor) -> torch.Tensor:
    return x + 1


def test_a_side_that_no_file_can_hold_gives_the_flat_file():
    _, operators, shown = export(lambda x: _opaque(x) if len(x) > 5 else x + 1)
    assert "If" not in operators
    assert "staging_test.opaque" in shown


def test_a_refusal_says_why_the_loop_was_not_rolled():
    with pytest.raises(truegraph.UnsupportedError, match="the model returns it"):
        export(lambda x: [row + 1 for row in x])


def test_a_decomposition_on_the_other_side_holds_there():
    def model(x):
        return torch.diag_embed(x[5:]).logcumsumexp(0).sum(1) if len(x) > 5 else x

    session = exported.session_of(export(model)[0])
    for call in (rows(4), rows(6), rows(9)):
        torch.testing.assert_close(exported.run(session, *call)[0], model(*call))


def _wrong_softplus(x, *_):
    return x


@pytest.mark.parametrize(
    "test", [lambda x: len(x) == 1, lambda x: x.sum() < 0, lambda x: x.max() > 20]
)
def test_verify_reaches_the_other_side(test):
    def model(x):
        return torch.nn.functional.softplus(x / 50) if test(x) else x + 1

    assert "unverified" not in export(model, verify=True)[2]
    with pytest.raises(truegraph.Error, match="verification failed"):
        export(model, verify=True, decompositions={"aten::softplus": _wrong_softplus})


def test_verify_says_which_side_it_could_not_reach():
    def model(x):
        if x.sum() == 12345:
            x = x * 2
        return x + 1

    shown = export(model, verify=True)[2]
    assert "No input reached the side" in shown
    assert f":{line_of(model, '12345')})" in shown
    assert "No input" not in export(model, verify=[rows(1), (torch.full((1, 3), 4115.0),)])[2]


def test_verify_gives_up_an_input_for_which_a_loop_never_ends():
    def model(x):
        while x.max() < 100:
            x = x * 2
        return x if x.sum() != 12345 else x + 1

    assert "No input reached" in export(model, verify=True)[2]


def _gpt2():
    torch.manual_seed(0)
    sizes = {"n_embd": 16, "n_layer": 2, "n_head": 2, "vocab_size": 40, "initializer_range": 1.0}
    config = transformers.GPT2Config(**sizes, bos_token_id=1, eos_token_id=2, pad_token_id=0)
    model = transformers.GPT2LMHeadModel(config).eval()
    model.generation_config.eos_token_id = [2, 7, 12, 17]
    return model


def _prompt(batch, length, new):
    ids = torch.randint(3, 40, (batch, length))
    mask = torch.ones_like(ids)
    mask[0, : length // 2] = 0
    return {"input_ids": ids, "attention_mask": mask, "max_new_tokens": new}


def _generating_session(model, **options):
    axes = {0: "batch", 1: "length"}
    dynamic = {"input_ids": axes, "attention_mask": axes, "max_new_tokens": "new"}
    file = io.BytesIO()
    kwargs = _prompt(2, 4, 9) | options
    with warnings.catch_warnings(action="error", category=truegraph.GraphWarning):
        truegraph.export_onnx(model.generate, (), file, kwargs=kwargs, dynamic=dynamic)
    return exported.session_of(file.getvalue())


def test_generate_is_one_file():
    model = _gpt2()
    session = _generating_session(model)
    for sizes in ((1, 1, 1), (3, 7, 30), (1, 5, 2), (2, 2, 12)):
        call = _prompt(*sizes)
        (got,) = exported.run(session, *map(torch.as_tensor, call.values()))
        assert got.tolist() == model.generate(**call).tolist()


def test_sampling_stays_random():
    session = _generating_session(_gpt2(), do_sample=True, top_k=20, temperature=50.0)
    inputs = [torch.as_tensor(value) for value in _prompt(4, 3, 10).values()]
    assert len({str(exported.run(session, *inputs)[0].tolist()) for _ in range(4)}) > 1


@pytest.mark.parametrize("depth", [1, 2])
def test_a_side_may_pass_on_a_constant_from_a_branch_that_onnx_runtime_folds(depth):
    """A buffer that the model writes is a constant in the file, so the runtime folds its tests."""

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", torch.zeros(()))

        def forward(self, x):
            y = x
            if x.sum() > 0:
                if self.calls > 0:
                    y = x * 2
                elif depth > 1 and self.calls < -1:
                    y = x * 3
                else:
                    y = torch.ones(2, 3)
            self.calls += 1
            return y + 1

    session = exported.session_of(export(Model())[0])
    for call in (rows(4), rows(5, -1)):
        torch.testing.assert_close(exported.run(session, *call)[0], Model()(*call))
