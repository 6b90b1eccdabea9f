"""`truegraph export` of models of `transformers`, against their own `generate` and `forward`."""

import json
import os
from pathlib import Path

import onnxruntime_genai as genai
import pytest
import tokenizers
import torch
import transformers
from command_runs import DECODER, LAYERS, TOKENS, run_file, saved
from truegraph._command.pretrained import caches

import onnx

LINEAR_ATTENTION = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
DECODERS = {
    "qwen3": DECODER,
    "gemma3_text": DECODER
    | {"sliding_window": 4, "layer_types": ["sliding_attention", "full_attention"]},
    "lfm2": DECODER | {"layer_types": ["conv", "full_attention"]},
    "qwen3_5_text": DECODER | LINEAR_ATTENTION,
    "mamba": TOKENS | LAYERS | {"state_size": 4, "initializer_range": 1.0, "num_hidden_layers": 1},
    "gpt2": TOKENS | {"n_embd": 32, "n_layer": 1, "n_head": 4, "initializer_range": 0.3},
}
ENCODER = {**LAYERS, "num_attention_heads": 4, "num_hidden_layers": 1}
PROMPT = [5, 60, 7, 80, 9, 100, 11]


def generated(folder, prompt=PROMPT, length=16):
    model = genai.Model(folder)
    options = genai.GeneratorParams(model)
    options.set_search_options(min_length=length, max_length=length)
    generator = genai.Generator(model, options)
    generator.append_tokens(prompt)
    while not generator.is_done():
        generator.generate_next_token()
    return generator.get_sequence(0).tolist()


@pytest.mark.parametrize("kind", DECODERS)
def test_a_decoders_folder_generates_the_models_tokens(export, kind):
    model = saved("source", kind, **DECODERS[kind])
    assert "restricted-input" not in export("source", "-o", "out")
    wanted = model.generate(torch.tensor([PROMPT]), min_length=16, max_length=16)
    assert generated("out") == wanted[0].tolist()
    assert len(set(wanted[0, len(PROMPT) :].tolist())) > 3


def test_a_decoder_has_the_usual_names_its_tokenizer_and_its_settings(export):
    model = saved("source", "llama", **DECODER | {"num_hidden_layers": 1})
    model.generation_config.update(eos_token_id=[2, 3], do_sample=True, temperature=0.5)
    model.generation_config.save_pretrained("source")
    pieces = tokenizers.ByteLevelBPETokenizer()
    pieces.train_from_iterator(["a small text"], special_tokens=["<|endoftext|>"], min_frequency=1)
    pieces.save_model("source")
    tokenizer = transformers.GPT2Tokenizer.from_pretrained("source")
    tokenizer.save_pretrained("source")
    assert "warning" not in export("source", "-o", "out")
    graph = onnx.load("out/model.onnx").graph
    text, cache = ["input_ids", "attention_mask", "position_ids"], ["0.key", "0.value"]
    assert [x.name for x in graph.input] == text + [f"past_key_values.{name}" for name in cache]
    assert [y.name for y in graph.output] == ["logits"] + [f"present.{name}" for name in cache]
    found = genai.Tokenizer(genai.Model("out")).encode("a small test")
    assert found.tolist() == tokenizer.encode("a small test")
    settings = json.loads(Path("out/genai_config.json").read_text())
    assert settings["model"]["eos_token_id"] == [2, 3] and settings["search"]["temperature"] == 0.5


def test_a_step_that_is_not_the_model_fails_verification(export, monkeypatch):
    saved("source", "qwen3", **DECODER)
    right = caches.Structure.filled

    def with_layers_swapped(self, layers):
        return right(self, layers[::-1])

    monkeypatch.setattr(caches.Structure, "filled", with_layers_swapped)
    assert "for one text, at positions 70 to 70" in export("source", "-o", "out", status=1)
    assert os.listdir() == ["source"]


@pytest.mark.parametrize(("kind", "is_tied"), [("int4", True), ("int4", False), ("int8", True)])
def test_quantizing_leaves_no_large_float_weight_and_a_tied_one_once(export, kind, is_tied):
    model = saved("source", "llama", **DECODER | {"tie_word_embeddings": is_tied})
    export("source", "-o", "out", "--quantize", kind)
    weights = onnx.load("out/model.onnx").graph.initializer
    large = [weight for weight in weights if len(weight.raw_data) >= 1024 * 32 // 2]
    assert [weight.data_type for weight in large] == [onnx.TensorProto.UINT8] * (2 - is_tied)
    assert len(generated("out")) == 16
    ids = torch.tensor([PROMPT])
    feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "position_ids": torch.arange(7)[None]}
    for name in ("0.key", "0.value", "1.key", "1.value"):
        feed[f"past_key_values.{name}"] = torch.zeros(1, 2, 7 * shares_cache("out"), 8)
    found, wanted = run_file("out/model.onnx", **feed)["logits"], model(ids).logits
    assert torch.cosine_similarity(found, wanted, -1).mean() > (0.99 if kind == "int8" else 0.7)


def test_the_two_steps_of_a_convolutional_decoder_share_their_quantized_weights(export):
    saved("source", "lfm2", **DECODERS["lfm2"] | {"tie_word_embeddings": True})
    export("source", "-o", "out", "--quantize", "int4")
    weights = onnx.load("out/model.onnx").graph.initializer
    assert len({weight.name for weight in weights}) == len(weights)
    large = [weight for weight in weights if len(weight.raw_data) >= 1024 * 32 // 2]
    assert [weight.data_type for weight in large] == [onnx.TensorProto.UINT8]
    assert len(generated("out")) == 16


def shares_cache(folder):
    settings = json.loads(Path(folder, "genai_config.json").read_text())
    return settings["search"]["past_present_share_buffer"]


def test_a_decoder_in_float16(export):
    saved("source", "llama", **DECODER)
    export("source", "-o", "out", "--dtype", "float16")
    logits = onnx.load("out/model.onnx").graph.output[0]
    assert logits.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    assert len(generated("out")) == 16


def test_a_cache_that_the_runtime_cannot_hold_gets_a_file_and_a_warning(export):
    sizes = {"qk_nope_head_dim": 8, "qk_rope_head_dim": 4, "v_head_dim": 8, "kv_lora_rank": 8}
    settings = {**TOKENS, **ENCODER, **sizes, "num_key_value_heads": 4, "q_lora_rank": 8}
    saved("source", "deepseek_v3", **settings)
    assert "keys and values have different sizes" in export("source", "-o", "out")
    assert "model.onnx" in os.listdir("out") and "genai_config.json" not in os.listdir("out")


def test_an_encoder_keeps_its_head(export):
    auto = transformers.AutoModelForSequenceClassification
    model = saved("source", "bert", auto, **TOKENS, **ENCODER)
    export("source", "-o", "one.onnx")
    assert sorted(os.listdir()) == ["one.onnx", "source"]
    ids = torch.randint(3, 50, (3, 11))
    feed = {"input_ids": ids, "attention_mask": (ids > 9).long(), "token_type_ids": ids % 2}
    torch.testing.assert_close(run_file("one.onnx", **feed)["logits"], model(**feed).logits)


def test_an_image_model_takes_its_size_from_its_configuration(export):
    model = saved("source", "vit", transformers.AutoModel, **ENCODER, image_size=8, patch_size=4)
    Path("source/preprocessor_config.json").write_text("{}")
    export("source", "-o", "out")
    assert sorted(os.listdir("out")) == ["config.json", "model.onnx", "preprocessor_config.json"]
    x = torch.randn(3, 3, 8, 8)
    found = run_file("out/model.onnx", pixel_values=x)["last_hidden_state"]
    torch.testing.assert_close(found, model(x).last_hidden_state)


def test_an_encoder_decoders_files_chain(export):
    sizes = {"d_model": 16, "d_ff": 16, "d_kv": 4, "num_heads": 2, "num_layers": 2}
    model = saved("source", "t5", transformers.AutoModelForSeq2SeqLM, **TOKENS, **sizes)
    assert "must be a folder" in export("source", "-o", "one.onnx", status=2)
    export("source", "-o", "out")
    source, target = torch.randint(3, 50, (3, 13)), torch.randint(3, 50, (3, 2))
    mask = (torch.arange(13) < torch.tensor([[13], [4], [9]])).long()
    (states,) = run_file("out/encoder_model.onnx", input_ids=source, attention_mask=mask).values()
    feed = {"input_ids": target[:, :1], "encoder_attention_mask": mask}
    first = run_file("out/decoder_model.onnx", encoder_hidden_states=states, **feed)
    del first["logits"]
    assert list(first)[:3] == [
        f"present.0.{n}" for n in ("decoder.key", "decoder.value", "encoder.key")
    ]
    feed |= {name.replace("present", "past_key_values"): x for name, x in first.items()}
    second = run_file("out/decoder_with_past_model.onnx", **feed | {"input_ids": target[:, 1:]})
    wanted = model(source, mask, decoder_input_ids=target).logits[:, 1:]
    torch.testing.assert_close(second["logits"], wanted, atol=1e-4, rtol=1e-4)


def test_a_models_own_code_runs_only_if_asked(export, monkeypatch, tmp_path):
    monkeypatch.setattr(transformers.dynamic_module_utils, "HF_MODULES_CACHE", str(tmp_path / "hf"))
    saved("source", "bert", transformers.AutoModel, **TOKENS, **ENCODER)
    Path("source/own.py").write_text(
        "import pathlib, transformers\n"
        "pathlib.Path('ran').touch()\n"
        "class Config(transformers.BertConfig): model_type = 'own'\n"
        "class Model(transformers.BertModel): config_class = Config\n"
    )
    config = json.loads(Path("source/config.json").read_text())
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    Path("source/config.json").write_text(
        json.dumps(config | {"model_type": "own", "auto_map": classes})
    )
    assert "--trust-remote-code" in export("source", "-o", "out", status=2)
    assert not os.path.exists("ran")
    export("source", "-o", "out", "--trust-remote-code")
    assert os.path.exists("ran") and os.path.exists("out/model.onnx")


def test_weights_that_the_source_lacks_are_named(export):
    saved("source", "bert", transformers.AutoModel, **TOKENS, **ENCODER)
    config = Path("source/config.json")
    config.write_text(config.read_text().replace("BertModel", "BertForTokenClassification"))
    assert "lacks classifier.bias, classifier.weight" in export("source", "-o", "out")


def test_a_folder_is_not_written_over_its_source_or_a_file(export):
    saved("source", "bert", transformers.AutoModel, **TOKENS, **ENCODER)
    Path("taken").touch()
    assert "is the source" in export("source", "-o", "./source/", status=2)
    assert "is no folder" in export("source", "-o", "taken", status=2)
    os.mkdir("empty")
    assert "cannot load empty" in export("empty", "-o", "out", status=2)
