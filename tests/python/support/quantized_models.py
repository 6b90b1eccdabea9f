"""Models that PyTorch quantizes, and what ONNX Runtime makes of their files."""

import collections
import contextlib
import tempfile

import onnxruntime
import torch
from torch import nn
from torch.ao import quantization
from torch.ao.nn.quantized import FloatFunctional

import onnx


def optimized_operators(exported):
    """How many nodes of each operator ONNX Runtime runs."""
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.optimized_model_filepath = file.name
        onnxruntime.InferenceSession(exported.bytes, options)
        return collections.Counter(node.op_type for node in onnx.load(file.name).graph.node)


def matrices(exported):
    """The element types of the weights that have two or more axes longer than 1."""
    return {
        onnx.TensorProto.DataType.Name(weight.data_type)
        for weight in exported.weights.values()
        if sum(size > 1 for size in weight.dims) > 1
    }


@contextlib.contextmanager
def engine(name):
    before, torch.backends.quantized.engine = torch.backends.quantized.engine, name
    try:
        yield
    finally:
        torch.backends.quantized.engine = before


class Stubbed(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.quant, self.dequant = quantization.QuantStub(), quantization.DeQuantStub()
        self.body = nn.Sequential(*layers)

    def forward(self, x):
        return self.dequant(self.body(self.quant(x)))


def converted(model, example, qconfig=None):
    model.eval().qconfig = qconfig or quantization.get_default_qconfig(
        torch.backends.quantized.engine
    )
    model = quantization.prepare(model)
    model(example)
    return quantization.convert(model)


def trained(model, example, steps=2, version=1):
    """After quantization-aware training with the default settings, its observers still on."""
    name = torch.backends.quantized.engine
    model.train().qconfig = quantization.get_default_qat_qconfig(name, version)
    model = quantization.prepare_qat(model)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for _ in range(steps):
        optimizer.zero_grad()
        model(example).square().mean().backward()
        optimizer.step()
    return model.eval()


def frozen(model):
    return model.apply(quantization.disable_observer)


def unit(inputs, outputs, kernel, stride=1, relu=True, groups=1):
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    layers = nn.Sequential(convolution, nn.BatchNorm2d(outputs, momentum=None), nn.ReLU())
    layers = layers if relu else layers[:2]
    return quantization.fuse_modules_qat(layers, [[str(at) for at in range(len(layers))]])


class Block(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.first = unit(inputs, outputs, 3, stride)
        self.second = unit(outputs, outputs, 3, relu=False)
        self.skip = unit(inputs, outputs, 1, stride, relu=False) if stride > 1 else nn.Identity()
        self.join = FloatFunctional()

    def forward(self, x):
        return self.join.add_relu(self.second(self.first(x)), self.skip(x))


def resnet18(width=64, classes=1000):
    layers, inputs = [unit(3, width, 7, 2), nn.MaxPool2d(3, 2, 1)], width
    for stage in range(4):
        outputs = width << stage
        layers += [Block(inputs, outputs, 2 if stage else 1), Block(outputs, outputs, 1)]
        inputs = outputs
    return Stubbed(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, classes))
