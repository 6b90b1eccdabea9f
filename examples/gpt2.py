"""Exports GPT-2's `generate` as one file, and compares ONNX Runtime's tokens with PyTorch's.

Usage: python examples/gpt2.py ["A prompt" ...]
Needs transformers and onnxruntime.
"""

import sys

from one_file import exported, same_tokens
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "openai-community/gpt2"

prompts = sys.argv[1:] or ["The best way to learn a language is", "Once upon a time", "Why"]
tokenizer = AutoTokenizer.from_pretrained(NAME, padding_side="left")
tokenizer.pad_token = tokenizer.eos_token
model = AutoModelForCausalLM.from_pretrained(NAME).eval()
model.generation_config.pad_token_id = tokenizer.pad_token_id

example = tokenizer(["Hello, my name is", "It was"], padding=True, return_tensors="pt")
axes = {0: "batch", 1: "length"}
dynamic = {"input_ids": axes, "attention_mask": axes, "max_new_tokens": "new"}
session = exported(model, {**example, "max_new_tokens": 4}, dynamic)

batch = tokenizer(prompts, padding=True, return_tensors="pt")
tokens = same_tokens(model, session, {**batch, "max_new_tokens": 30})
print(*map(repr, tokenizer.batch_decode(tokens, skip_special_tokens=True)), sep="\n")
