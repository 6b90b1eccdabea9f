"""Transcribes English speech with Whisper in ONNX Runtime, and compares with PyTorch.

Usage: python examples/whisper.py [SOUND.wav]     (16-bit PCM, up to 30 seconds)
Needs transformers and onnxruntime; and for the default sound, a LibriVox reading, Debian's
pocketsphinx-testdata.
"""

import os
import sys
import tempfile
import wave

import numpy as np
import onnxruntime
import torch
import truegraph
from transformers import WhisperForConditionalGeneration, WhisperProcessor

NAME = "openai/whisper-tiny"
SOUND = "/usr/share/pocketsphinx/test/data/librivox/sense_and_sensibility_01_austen_64kb-0870.wav"
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
RATE = 16000


def read_sound():
    source = sys.argv[1] if len(sys.argv) > 1 else SOUND
    if not os.path.exists(source):
        sys.exit(f"{source} is missing: pass a .wav file, or `apt install pocketsphinx-testdata`")
    with wave.open(source) as file:
        if file.getsampwidth() != 2:
            sys.exit("the sound must be 16-bit PCM")
        rate = file.getframerate()
        samples = np.frombuffer(file.readframes(30 * rate), "<i2")
        samples = samples.reshape(-1, file.getnchannels()).mean(1) / 32768
    return np.interp(np.arange(0, len(samples), rate / RATE), np.arange(len(samples)), samples)


class Decoder(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, tokens, heard):
        return self.model(
            encoder_outputs=(heard,), decoder_input_ids=tokens, use_cache=False
        ).logits


def exported(module, example, dynamic):
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/model.onnx"
        truegraph.export_onnx(module.eval(), example, path, dynamic=dynamic)
        return onnxruntime.InferenceSession(path)


sound = read_sound()
processor = WhisperProcessor.from_pretrained(NAME)
model = WhisperForConditionalGeneration.from_pretrained(NAME).eval()
features = processor(sound, sampling_rate=RATE, return_tensors="pt").input_features
tokens = processor.tokenizer.convert_tokens_to_ids(PROMPT)

encoder = exported(
    model.get_encoder(), torch.zeros_like(features), {"input_features": {0: "batch"}}
)
(heard,) = encoder.run(None, {"input_features": features.numpy()})
axes = {"tokens": {0: "batch", 1: "length"}, "heard": {0: "batch"}}
decoder = exported(Decoder(model), (torch.tensor([tokens]), torch.from_numpy(heard)), axes)

while tokens[-1] != model.config.eos_token_id and len(tokens) < model.config.max_target_positions:
    (logits,) = decoder.run(None, {"tokens": np.array([tokens], np.int64), "heard": heard})
    tokens.append(int(logits[0, -1].argmax()))
with torch.no_grad():
    expected = model(features, decoder_input_ids=torch.tensor([tokens[:-1]])).logits

print(processor.decode(tokens, skip_special_tokens=True).strip())
print(f"largest difference from PyTorch: {np.abs(logits - expected.numpy()).max():.1e}")
torch.testing.assert_close(torch.from_numpy(logits), expected, rtol=1e-3, atol=1e-3)
if expected[0, len(PROMPT) - 1 :].argmax(-1).tolist() != tokens[len(PROMPT) :]:
    sys.exit("PyTorch chooses other tokens")
