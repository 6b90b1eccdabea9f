"""The recipe of docs/kv-cache.md, on tiny decoders with random weights."""

import copy
import io
import re
import runpy
from pathlib import Path

import onnxruntime
import pytest
import torch
import transformers
import truegraph

ROOT = Path(__file__).parents[3]
EXAMPLE = ROOT / "examples" / "kv_cache.py"
TINY = {
    "vocab_size": 97,
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "bos_token_id": None,
    "eos_token_id": None,
    "initializer_range": 0.5,
}
GROUPED = {"num_key_value_heads": 2, "intermediate_size": 24}
PROMPTS = torch.tensor([[5, 9, 3, 44, 8], [0, 0, 7, 61, 2], [0, 0, 0, 0, 13]])


def decoder(kind, **options):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **TINY, **options)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


@pytest.mark.parametrize(
    ("kind", "options"), [("gpt2", {}), ("mistral", {**GROUPED, "sliding_window": 4})]
)
def test_generation_matches_token_for_token(kind, options):
    model, recipe, file = decoder(kind, **options), runpy.run_path(str(EXAMPLE)), io.BytesIO()
    with pytest.warns(truegraph.GraphWarning, match="total"):
        recipe["export"](model, file)
    session = onnxruntime.InferenceSession(file.getvalue())
    assert [one.name for one in session.get_inputs()][2:4] == ["past.0.key", "past.0.value"]
    assert [one.name for one in session.get_outputs()][:2] == ["logits", "present.0.key"]

    mask = (PROMPTS != 0).long()
    tokens = recipe["generate"](session, PROMPTS.numpy(), mask.numpy(), 8)
    expected = model.generate(
        PROMPTS, attention_mask=mask, do_sample=False, max_new_tokens=8, pad_token_id=0
    )
    assert tokens.tolist() == expected[:, -8:].tolist()


def test_cache_object_needs_no_wrapper():
    model = decoder("llama", **GROUPED)

    def call(batch, past, new):
        cache = model(torch.randint(97, (batch, past))).past_key_values
        mask = torch.ones(batch, past + new, dtype=torch.int64)
        return torch.randint(97, (batch, new)), mask, cache

    names = dict(zip(("input_ids", "attention_mask", "cache"), call(2, 3, 2), strict=True))
    names |= {"truegraph": truegraph, "model": model, "path": io.BytesIO()}
    with pytest.warns(truegraph.GraphWarning, match="total"):
        exec(code_blocks()[-1], names)
    session = onnxruntime.InferenceSession(names["path"].getvalue())

    with torch.no_grad():
        tokens, mask, cache = call(3, 6, 1)
        expected = model(tokens, mask, past_key_values=copy.deepcopy(cache))
    given = [tokens, mask, *(t for layer in cache.layers for t in (layer.keys, layer.values))]
    feed = {one.name: t.numpy() for one, t in zip(session.get_inputs(), given, strict=True)}
    logits, keys, *_ = map(torch.from_numpy, session.run(None, feed))
    torch.testing.assert_close(logits, expected.logits, rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(keys, expected.past_key_values.layers[0].keys, rtol=1e-4, atol=1e-4)


def code_blocks():
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "kv-cache.md").read_text(), re.S)


def test_page_shows_the_example_s_wrapper():
    source = re.sub(r'    """.*"""\n\n', "", EXAMPLE.read_text())
    assert code_blocks()[0] in source


@pytest.mark.parametrize(("kind", "options"), [("gpt2", {}), ("llama", GROUPED)])
def test_the_first_step_may_get_an_empty_cache(kind, options):
    model, recipe, file = decoder(kind, **options), runpy.run_path(str(EXAMPLE)), io.BytesIO()
    with pytest.warns(truegraph.GraphWarning, match="total"):
        recipe["export"](model, file)
    session = onnxruntime.InferenceSession(file.getvalue())
    tokens, mask, *past = session.get_inputs()
    feed = {one.name: torch.zeros(1, one.shape[1], 0, one.shape[3]).numpy() for one in past}
    feed |= {tokens.name: PROMPTS[:1].numpy(), mask.name: torch.ones_like(PROMPTS[:1]).numpy()}
    logits = torch.from_numpy(session.run(None, feed)[0])
    expected = model(PROMPTS[:1]).logits
    torch.testing.assert_close(logits.flatten()[-97:], expected[0, -1], rtol=1e-4, atol=1e-4)
