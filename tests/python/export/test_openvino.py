"""Files in a second runtime, which shares no kernel with ONNX Runtime."""

import openvino
import pytest
import torch
from exported import BATCH, Exported
from torch.nn import functional as F
from toy_architectures import MODELS, toy_model


def compiled(file, output=0):
    core = openvino.Core()
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    model = core.compile_model(core.read_model(file.bytes), "CPU", settings)
    return lambda *inputs: torch.from_numpy(model([x.numpy() for x in inputs])[output])


@pytest.mark.parametrize("opset", [13, 20])
@pytest.mark.parametrize("kind", ["bert", "llama", "resnet", "wavlm"])
def test_architecture(kind, opset):
    _, call, dynamic = MODELS[kind]
    model = toy_model(kind)
    run = compiled(Exported(model, kwargs=call(1, 2), dynamic=dynamic, opset_version=opset))
    for inputs in (call(3, 4), call(2, 2)):
        with torch.no_grad():
            expected = model(**inputs).last_hidden_state
        torch.testing.assert_close(run(*inputs.values()), expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("opset", [20, 23])
@pytest.mark.parametrize("is_additive", [False, True])
def test_a_wholly_masked_row_is_zero(is_additive, opset):
    def attend(q, mask):
        return F.scaled_dot_product_attention(q, q, q, mask)

    q, mask = torch.randn(1, 2, 4, 8), torch.ones(1, 1, 4, 4, dtype=torch.bool).tril(-1)
    mask = mask.float().log() if is_additive else mask
    found = compiled(Exported(attend, (q, mask), opset_version=opset))(q, mask)
    assert not found[:, :, 0].any()
    torch.testing.assert_close(found, attend(q, mask), rtol=1e-4, atol=1e-4)


def test_guards_as_an_output_are_computed():
    def program(x):
        return x + 1 if x.size(0) % 2 == 0 and x.sum() > 0 else x

    file = Exported(program, torch.ones(4), dynamic=BATCH, guards="output", control_flow=False)
    run = compiled(file, output="guards_hold")
    assert [run(x).item() for x in (torch.ones(6), torch.ones(5), -torch.ones(6))] == [1, 0, 0]
