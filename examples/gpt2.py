"""Continues a text with GPT-2 and its KV cache in ONNX Runtime, and compares with PyTorch.

Usage: python examples/gpt2.py ["A prompt" ...]
Needs transformers and onnxruntime.
"""

import sys
import tempfile

import kv_cache
import onnxruntime
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "openai-community/gpt2"
COUNT = 30

prompts = sys.argv[1:] or ["The best way to learn a language is", "Once upon a time"]
tokenizer = AutoTokenizer.from_pretrained(NAME, padding_side="left")
tokenizer.pad_token = tokenizer.eos_token
model = AutoModelForCausalLM.from_pretrained(NAME).eval()

with tempfile.TemporaryDirectory() as folder:
    path = f"{folder}/gpt2.onnx"
    kv_cache.export(model, path)
    session = onnxruntime.InferenceSession(path)

batch = tokenizer(prompts, padding=True, return_tensors="pt")
tokens = kv_cache.generate(session, batch.input_ids.numpy(), batch.attention_mask.numpy(), COUNT)
expected = model.generate(**batch, do_sample=False, max_new_tokens=COUNT, eos_token_id=None)

for prompt, continuation in zip(prompts, tokenizer.batch_decode(tokens), strict=True):
    print(repr(prompt + continuation))
same = tokens == expected[:, -COUNT:].numpy()
print(f"{same.sum()} of {same.size} tokens are the same as PyTorch's")
sys.exit(0 if same.all() else 1)
