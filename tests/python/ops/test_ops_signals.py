"""Recurrent layers, Fourier transforms, windows and complex numbers."""

import pytest
import torch
from operator_check import Case, check, each, indices, tensor
from torch import fft, nn
from torch.nn.utils import rnn

EXACT = (torch.float32, torch.float64)


@pytest.mark.parametrize(
    ("kind", "options", "dtype"),
    [
        (nn.LSTM, {"num_layers": 2, "bidirectional": True, "batch_first": True}, torch.float32),
        (nn.LSTM, {"proj_size": 2, "bidirectional": True}, torch.float32),
        (nn.LSTM, {"bias": False}, torch.float16),
        (nn.GRU, {"num_layers": 2}, torch.float32),
        (nn.GRU, {"bidirectional": True}, torch.float64),
        (nn.RNN, {"nonlinearity": "relu", "bidirectional": True}, torch.float32),
        (nn.RNN, {"num_layers": 2, "dropout": 1.0}, torch.float32),
    ],
)
@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_recurrent_layers(kind, options, dtype, is_packed):
    torch.manual_seed(0)
    layer = kind(3, 5, **options).to(dtype)
    axes = ("b", "t") if layer.batch_first else ("t", "b")

    def packed(x, lengths):
        steps, last = layer(rnn.pack_padded_sequence(x, lengths + 1, layer.batch_first, False))
        return rnn.pad_packed_sequence(steps, layer.batch_first, 0.5), last

    if is_packed:
        check(
            packed,
            tensor(*axes, 3),
            indices("b", below="t"),
            dtypes=(dtype,),
            guards=True,
            fresh_sizes=True,
        )
    else:
        check(lambda x: layer(x), tensor(*axes, 3), dtypes=(dtype,))


@pytest.mark.parametrize("kind", [nn.LSTMCell, nn.GRUCell, nn.RNNCell])
def test_cells(kind):
    cell = kind(3, 5)
    check(lambda x: cell(x, cell(x)), tensor("b", 3))


SIZES = [{"n": 3, "m": 8}, {"n": 4, "m": 7}, {"n": 2, "m": 2}]
REAL, COMPLEX = tensor("n", 4, "m"), tensor("n", 4, "m", 2)
as_complex = torch.view_as_complex


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
def test_transforms(name):
    one, two, many = (getattr(fft, name + suffix) for suffix in ("", "2", "n"))

    def transforms(pairs):
        x = pairs[..., 0] if name in ("rfft", "ihfft") else as_complex(pairs)
        return (
            one(x),
            one(x, 5, 0, "ortho"),
            one(pairs[..., 1], 4),
            two(x, norm="forward"),
            many(x),
            many(x, (6, -1), (2, 0)),
        )

    check(transforms, COMPLEX, sizes=SIZES, opsets=(18, 20))


def test_long_transform_keeps_its_precision():
    check(lambda x: fft.rfft(x, norm="ortho"), tensor(3001), tolerance=2e-6)


SOUND = [{"n": 2, "m": 40}, {"n": 1, "m": 67}]


def spectrogram(x, window=None, **options):
    return torch.stft(x, 12, 3, 10, window, return_complex=True, **options)


@each(
    core=Case(
        lambda x: torch.ops.aten._fft_c2r(
            torch.ops.aten._fft_c2c(torch.ops.aten._fft_r2c(x, [0, 2], 1, True), [1], 0, True),
            [2],
            2,
            x.size(2),
        ),
        REAL,
        sizes=SIZES,
        dtypes=EXACT,
    ),
    stft=Case(
        lambda x, w: (
            spectrogram(x, w).abs(),
            spectrogram(x[0], center=False, normalized=True, onesided=False),
        ),
        tensor("n", "m"),
        tensor(10),
        sizes=SOUND,
    ),
    complex_stft=Case(
        lambda x, w: spectrogram(as_complex(x), w, center=False),
        tensor("n", "m", 2),
        tensor(10),
        sizes=SOUND,
    ),
    istft=Case(
        lambda x, w: (
            torch.istft(as_complex(x), 12, 3, 10, w),
            torch.istft(as_complex(x), 12, 3, 10, w, length=2 * x.size(2)),
            torch.istft(as_complex(x[0]), 12, normalized=True, length=150),
        ),
        tensor("n", 7, "m", 2),
        tensor(10, then=lambda w: w.abs() + 0.5),
        sizes=SOUND,
    ),
    parts=Case(
        lambda x: (
            as_complex(x).real,
            as_complex(x).imag,
            as_complex(x).conj().imag,
            x.real,
            x.conj(),
            torch.view_as_real(as_complex(x).conj_physical()),
        ),
        COMPLEX,
    ),
    products=Case(
        lambda a, b: (
            as_complex(a) @ as_complex(b),
            as_complex(a) @ as_complex(b)[:, 0],
            torch.einsum("bij,jk->kb", as_complex(a), as_complex(b)),
        ),
        COMPLEX,
        tensor("m", 3, 2),
    ),
    constructors=Case(
        lambda a, b: (torch.complex(a, b), torch.polar(a, b)), REAL, tensor("m"), dtypes=EXACT
    ),
    frequencies=Case(
        lambda x: [x * f(n, 0.3) for f in (fft.fftfreq, fft.rfftfreq) for n in (1, 4, 5)], tensor()
    ),
)
@pytest.mark.filterwarnings("ignore:A window was not provided", "ignore:The length of signal")
def test_signals(case):
    case.check()


@pytest.mark.parametrize("name", ["hann", "hamming", "blackman", "bartlett", "kaiser"])
def test_windows(name):
    window = getattr(torch, f"{name}_window")
    check(
        lambda x: [x * window(n, periodic) for n in (0, 1, 2, 7) for periodic in (False, True)],
        tensor(),
    )
