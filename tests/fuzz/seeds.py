"""Writes the files that the fuzzers start from into a directory for each reader."""

import re
import sys
from pathlib import Path

import graph_files as files

DATA = Path(__file__).resolve().parents[1] / "data"
LARGEST = 4096


def onnx_seeds():
    for model in (files.SOUND_MODELS | files.FAULTY_MODELS).values():
        yield model.SerializeToString()


def event_seeds():
    yield files.SOUND_GRAPH
    yield files.TORCH_GRAPH
    yield files.OWN_GRAPH
    for _, _, log in files.BROKEN_LOGS.values():
        yield log


def text_seeds():
    for path in sorted(DATA.glob("*.tg")):
        yield path.read_bytes()
    for path in sorted(DATA.glob("passes/*.txt")):
        for before in re.findall(rb"^===.*?\n(.*?)^---", path.read_bytes(), re.M | re.S):
            yield b"truegraph 1\n" + before


def main(corpus):
    seeds = {"onnx": onnx_seeds(), "events": event_seeds(), "text": text_seeds()}
    for reader, contents in seeds.items():
        for number, seed in enumerate(contents):
            if len(seed) <= LARGEST:
                files.save(corpus / reader / f"seed-{number}", seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
