"""Measures truegraph's time and memory, each as a ratio within one run. Needs Linux with glibc."""

from __future__ import annotations

import argparse
import os
from functools import partial
from pathlib import Path

import breadth
import costs
import decoding
import generation
import page
import peers
import scaling
import torch
from subjects import SUBJECTS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default="truegraph", help="the native program")
    parser.add_argument("parts", nargs="*", help="by default all; a wrong one lists them")
    options = parser.parse_args()
    parts = {name: partial(peers.compare, name) for name in SUBJECTS}
    parts |= {"costs": partial(costs.measure, options.program), "scaling": partial(scaling.measure)}
    parts["values"] = partial(costs.measure_values)
    parts["decoding"] = partial(decoding.measure)
    parts["generation"] = partial(generation.measure)
    parts["breadth"] = partial(breadth.measure)
    parts["page"] = partial(page.measure)
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"there is no part {min(unknown)!r}; there are {', '.join(parts)}")
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads, {os.cpu_count()} cores")
    for name in options.parts or parts:
        print(f"\n{name}", flush=True)
        parts[name]()


if __name__ == "__main__":
    main()
