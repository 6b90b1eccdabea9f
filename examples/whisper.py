"""Exports Whisper's `generate` as one file, and transcribes English speech with it.

Usage: python examples/whisper.py [SOUND.wav]     (16-bit PCM, up to 30 seconds)
Needs transformers and onnxruntime; and for the default sound, a LibriVox reading, Debian's
pocketsphinx-testdata.
"""

import os
import sys
import wave

import numpy as np
from one_file import exported, same_tokens
from transformers import WhisperForConditionalGeneration, WhisperProcessor

NAME = "openai/whisper-tiny"
SOUND = "/usr/share/pocketsphinx/test/data/librivox/sense_and_sensibility_01_austen_64kb-0870.wav"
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


sound = read_sound()
processor = WhisperProcessor.from_pretrained(NAME)
model = WhisperForConditionalGeneration.from_pretrained(NAME).eval()


def call_for(samples):
    features = processor(samples, sampling_rate=RATE, return_tensors="pt").input_features
    return {"input_features": features, "language": "en", "task": "transcribe"}


session = exported(model, call_for(sound[: 2 * RATE]), {})

tokens = same_tokens(model, session, call_for(sound))
print(processor.decode(tokens[0], skip_special_tokens=True).strip())
