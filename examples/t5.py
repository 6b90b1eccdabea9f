"""Exports T5's `generate` as one file, and translates with it in ONNX Runtime.

Usage: python examples/t5.py ["An English sentence" ...]
Needs transformers and onnxruntime.
"""

import sys

from one_file import exported, same_tokens
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

NAME = "google-t5/t5-small"

sentences = sys.argv[1:] or ["The train leaves at noon, and we are late.", "Thank you.", "Where?"]
tokenizer = AutoTokenizer.from_pretrained(NAME)
model = AutoModelForSeq2SeqLM.from_pretrained(NAME).eval()


def encoded(texts):
    tasks = [f"translate English to German: {text}" for text in texts]
    return tokenizer(tasks, padding=True, return_tensors="pt")


axes = {0: "batch", 1: "length"}
dynamic = {"input_ids": axes, "attention_mask": axes, "max_new_tokens": "new"}
session = exported(model, {**encoded(["The house is small.", "No."]), "max_new_tokens": 4}, dynamic)

tokens = same_tokens(model, session, {**encoded(sentences), "max_new_tokens": 40})
print(*tokenizer.batch_decode(tokens, skip_special_tokens=True), sep="\n")
