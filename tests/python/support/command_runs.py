"""`truegraph export` in this process, and toy models of `transformers` for it."""

import sys

import onnxruntime
import pytest
import torch
import transformers
from truegraph._command.main import main


@pytest.fixture
def export(capsys, monkeypatch, tmp_path):
    """Runs the command in `tmp_path`, and checks its status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*arguments, status=0):
        found = main([str(argument) for argument in arguments])
        errors = capsys.readouterr().err
        assert found == status, errors
        return errors

    return run


def run_file(path, **feed):
    session = onnxruntime.InferenceSession(path)
    outputs = session.run(None, {name: tensor.numpy() for name, tensor in feed.items()})
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, map(torch.from_numpy, outputs), strict=True))


TOKENS = {"vocab_size": 1024, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
LAYERS = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
DECODER = {
    **TOKENS,
    **LAYERS,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "initializer_range": 0.3,
    "tie_word_embeddings": False,
}


def saved(folder, kind, auto=transformers.AutoModelForCausalLM, **settings):
    torch.manual_seed(0)
    model = auto.from_config(transformers.AutoConfig.for_model(kind, **settings)).eval()
    model.save_pretrained(folder)
    return model
