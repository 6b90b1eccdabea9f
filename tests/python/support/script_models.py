"""Small models that between them use most of the TorchScript language."""

import enum
import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional


class Pair(NamedTuple):
    sums: tuple[Tensor, Tensor]
    count: int


class Mode(enum.Enum):
    DOUBLE = 2


class Scaler:
    def __init__(self, factor: int):
        self.factor = factor

    def apply(self, x: Tensor) -> Tensor:
        return x * self.factor


def _halved(x: Tensor) -> Tensor:
    return x / 2


@torch.jit.ignore
def _in_python(x: Tensor) -> Tensor:
    return x.flip(0)


class Arithmetic(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        n = x.size(0)
        steps = torch.arange((3 * n + 1) // 2 - n % 2, dtype=torch.float64).sum()
        scale = math.sqrt(float(n)) + n / 4 + math.floor(n * 0.5) + max(n, 3) + abs(-n) + n**2
        scale += float((n >> 1) + (n << 1) + divmod(n, 4)[1] + len(str(x.dim())))
        sizes = torch.tensor([len(x), x.numel(), int(n * 1.5)])
        return x.view(n * 2, -1)[: min(n, 4)] * scale + steps + sizes.sum()


class Containers(nn.Module):
    def forward(self, x: Tensor) -> dict[str, Tensor]:
        shape = list(x.shape[:-1])
        shape.append(2)
        shape += [2]
        parts: list[Tensor] = []
        for index, part in enumerate(x.view(shape).unbind(-1)):
            if index in [0, 1]:
                parts.insert(0, part + index)
        first, second = parts
        named = {"first": first}
        named["rest"] = torch.cat(parts[1:] + [second], -1)  # noqa: RUF005 - as a script must
        for key in named.keys():  # noqa: SIM118 - a script cannot iterate over a dict
            named[key] = named[key] * len(key)
        return named


class Control(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(4, 4), nn.Tanh()])

    def forward(self, x: Tensor, bias: Tensor | None = None, turns: int = 3) -> Tensor:
        while turns > 0:
            for layer in self.layers:
                x = layer(x)
            turns -= 1
            if turns == 1:
                break
        for i in range(5, 0, -2):
            x[:, i % 4] += i
        return x if bias is None else x + bias


class Objects(nn.Module):
    def __init__(self):
        super().__init__()
        self.mode = Mode.DOUBLE

    def forward(self, x: Tensor) -> Pair:
        with torch.no_grad():
            scaled = Scaler(self.mode.value).apply(x)
        later = torch.jit.fork(_halved, scaled)
        either: int | Tensor = scaled
        if x.dim() > 5:
            either = 0
        if isinstance(either, Tensor):
            x = either.to(x.device, x.dtype) + 1
        return Pair((x, torch.jit.wait(later)), x.size(0))


class CallsPython(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return _in_python(x + 1)


class Reshaping(nn.Module):
    """In a trace, its arithmetic on sizes is done with tensors."""

    def forward(self, x: Tensor) -> Tensor:
        count = x.size(0)
        count *= 2
        halves = x.reshape(count, x.size(1) // 2)
        return (1 - halves[: count - 1]) / x.size(0) + torch.zeros(count - 1, 2)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.MaxPool2d(2))
        self.block = nn.Sequential(nn.Conv2d(4, 4, 3, padding=1), nn.ReLU(inplace=True))
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 2))

    def forward(self, x: Tensor) -> Tensor:
        x = functional.interpolate(self.stem(x), scale_factor=2.0)
        y = self.block(x)
        y += x
        return self.head(functional.dropout(y, 0.5, self.training))


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.layer(x)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(4, 3, 2, batch_first=True, bidirectional=True)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        y, (hidden, _) = self.lstm(x)
        return y[:, -1], hidden
