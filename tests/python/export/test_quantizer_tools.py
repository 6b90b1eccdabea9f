"""Files suit the steps that ONNX Runtime takes before it quantizes."""

import pytest
import torch
import transformers
import truegraph
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.quantization.shape_inference import quant_pre_process
from toy_architectures import DECODER, MODELS, TEXT, text, toy_model

import onnx


def prepared(folder, model, args=(), *, auto_merge=False, **options):
    truegraph.export_onnx(model, args, folder / "a.onnx", **options)
    quant_pre_process(str(folder / "a.onnx"), str(folder / "b.onnx"), auto_merge=auto_merge)
    return folder / "b.onnx"


def sizes_of_output(path):
    axes = onnx.load(path).graph.output[0].type.tensor_type.shape.dim
    return [axis.dim_param or axis.dim_value for axis in axes]


def test_sizes_are_inferred_past_a_guard_on_many_inputs(tmp_path):
    def model(parts):
        rows = torch.arange(len(parts[0]))[:, None] + torch.arange(2.0).expand(len(parts[0]), 2)
        return sum(parts) + rows

    parts = [torch.ones(3, 2) for _ in range(12)]
    path = prepared(tmp_path, model, (parts,), dynamic={"parts.*": {0: "n"}})
    assert sizes_of_output(path) == ["n", 2]


def test_sizes_are_inferred_through_masked_attention(tmp_path):
    options = {"kwargs": text(2, 1), "dynamic": MODELS["bert"][2], "auto_merge": True}
    assert sizes_of_output(prepared(tmp_path, toy_model("bert"), **options))[::2] == ["batch", 16]


@pytest.mark.filterwarnings("ignore::truegraph.GraphWarning")
def test_a_tied_output_layer_is_quantized(tmp_path):
    config = transformers.AutoConfig.for_model("llama", **DECODER, tie_word_embeddings=True)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    path = prepared(tmp_path, model, kwargs=text(2, 1), dynamic=TEXT)
    assert sizes_of_output(path) == ["batch", "length", 50]
    quantize_dynamic(path, tmp_path / "c.onnx")
    weights = onnx.load(tmp_path / "c.onnx").graph.initializer
    assert not [w.name for w in weights if 50 in w.dims and w.data_type == onnx.TensorProto.FLOAT]
