"""Takes ResNet-18 and BERT to TensorBoard and to ONNX, and checks the files at other sizes.

The weights are random, so nothing is downloaded. Usage: python demo.py DIRECTORY
"""

import argparse
import shlex
import sys
import time
from pathlib import Path

import onnxruntime
import torch
import transformers
import truegraph

TOLERANCE = 1e-4  # of an output's largest value


def resnet18():
    """The model, a call to capture, a call of other sizes, and which axes may differ."""
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2, 2, 2, 2], hidden_sizes=[64, 128, 256, 512], num_labels=1000
    )
    return (
        transformers.ResNetForImageClassification(config),
        {"pixel_values": torch.randn(1, 3, 224, 224)},
        {"pixel_values": torch.randn(3, 3, 160, 200)},
        {"pixel_values": {0: "batch", 2: "height", 3: "width"}},
    )


def bert():
    config = transformers.BertConfig()

    def sentences(*lengths):
        mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long()
        tokens = torch.randint(1, config.vocab_size, mask.shape)
        return {"input_ids": tokens * mask, "attention_mask": mask}

    axes = {0: "batch", 1: "length"}
    return (
        transformers.BertModel(config),
        sentences(16),
        sentences(40, 7, 23),  # has padding, which the example has not
        {"input_ids": axes, "attention_mask": axes},
    )


def largest_difference(model, path, call):
    """Between the file in ONNX Runtime and the model. Raises if they disagree."""
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    with torch.no_grad():
        expected = model(**call)
    feed = {name: tensor.numpy() for name, tensor in call.items()}
    largest = 0.0
    for (name, want), got in zip(expected.items(), session.run(list(expected), feed), strict=True):
        got = torch.from_numpy(got)
        limit = TOLERANCE * want.abs().max().item()
        torch.testing.assert_close(got, want, rtol=0, atol=limit, msg=f"{path}: {name} differs")
        largest = max(largest, (got - want).abs().max().item())
    return largest


def demonstrate(build, directory):
    model, example, other, dynamic = build()
    model.eval()
    logdir, path = directory / "logs" / build.__name__, directory / f"{build.__name__}.onnx"

    start = time.perf_counter()
    graph = truegraph.add_graph(logdir, model, kwargs=example, dynamic=dynamic)
    drawn = time.perf_counter()
    truegraph.export_onnx(model, (), path, kwargs=example, dynamic=dynamic)
    exported = time.perf_counter()

    captured, checked = (list(next(iter(call.values())).shape) for call in (example, other))
    print(f"{type(model).__name__}: {len(graph.nodes)} operators, captured at {captured}")
    print(f"  TensorBoard   {drawn - start:5.2f} s  {logdir}")
    print(f"  ONNX          {exported - drawn:5.2f} s  {path} ({path.stat().st_size / 1e6:.0f} MB)")
    difference = largest_difference(model, path, other)
    print(f"  ONNX Runtime at {checked} differs from PyTorch by at most {difference:.1e}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path, help="where the logs and the .onnx files go")
    directory = parser.parse_args().directory
    directory.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    for build in (resnet18, bert):
        demonstrate(build, directory)

    beside_python = Path(sys.executable).with_name("tensorboard")
    tensorboard = beside_python if beside_python.exists() else "tensorboard"
    print("To look at the graphs, run this and open the Graphs tab:")
    print(" ", shlex.join([str(tensorboard), "--logdir", str(directory / "logs")]))


if __name__ == "__main__":
    main()
