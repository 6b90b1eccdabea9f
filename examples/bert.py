"""Fills in masked words with BERT in ONNX Runtime, and compares with PyTorch.

Usage: python examples/bert.py ["A sentence with a [MASK] in it." ...]
Needs transformers and onnxruntime.
"""

import sys
import tempfile

import onnxruntime
import torch
import truegraph
from transformers import AutoModelForMaskedLM, AutoTokenizer

NAME = "google-bert/bert-base-uncased"

sentences = sys.argv[1:] or [
    "The capital of France is [MASK].",
    "She poured herself a cup of [MASK] and sat down by the window to read.",
]
tokenizer = AutoTokenizer.from_pretrained(NAME)
model = AutoModelForMaskedLM.from_pretrained(NAME).eval()

# The example is one sentence without padding; the file takes any batch.
example = dict(tokenizer("Hello.", return_tensors="pt"))
with tempfile.TemporaryDirectory() as folder:
    path = f"{folder}/bert.onnx"
    axes = {name: {0: "batch", 1: "length"} for name in example}
    truegraph.export_onnx(model, (), path, kwargs=example, dynamic=axes)
    session = onnxruntime.InferenceSession(path)

batch = tokenizer(sentences, padding=True, return_tensors="pt")
logits = torch.from_numpy(session.run(["logits"], {k: v.numpy() for k, v in batch.items()})[0])
with torch.no_grad():
    expected = model(**batch).logits

for sentence, ids, scores in zip(sentences, batch.input_ids, logits, strict=True):
    print(sentence, "->", tokenizer.decode(scores[ids == tokenizer.mask_token_id].argmax(-1)))
print(f"largest difference from PyTorch: {(logits - expected).abs().max():.1e}")
torch.testing.assert_close(logits, expected, rtol=1e-3, atol=1e-3)
