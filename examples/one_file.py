"""Helpers for gpt2.py, t5.py and whisper.py, which export `generate` as one file."""

import sys
import tempfile

import numpy as np
import onnxruntime
import truegraph


def exported(model, example, dynamic):
    """A session for `model.generate(**example)`."""
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/generate.onnx"
        truegraph.export_onnx(model.generate, (), path, kwargs=example, dynamic=dynamic)
        return onnxruntime.InferenceSession(path)


def same_tokens(model, session, call):
    """The file's answer. Exits if that is not PyTorch's."""
    feed = {one.name: np.asarray(call[one.name]) for one in session.get_inputs()}
    (tokens,) = session.run(None, feed)
    expected = model.generate(**call)
    if tokens.tolist() != expected.tolist():
        sys.exit(f"ONNX Runtime gives {tokens}, but PyTorch {expected}")
    print(f"All {tokens.size} tokens are the same as PyTorch's.")
    return tokens
