"""Convolutions, norms, pools, resizing and sampling grids."""

import pytest
import torch
import truegraph
from exported import Exported
from operator_check import FLOATS, Case, check, each, number, tensor
from torch.nn import functional as F

aten = torch.ops.aten
EXACT = (torch.float32, torch.float64)

# Every remainder by a stride of 2 or 3 occurs.
SIZES = [{"n": 2, "h": 9, "w": 12}, {"n": 1, "h": 14, "w": 7}, {"h": 7, "w": 8}, {"h": 22, "w": 23}]
LINE, IMAGE, VOLUME = tensor("n", 4, "w"), tensor("n", 4, "h", "w"), tensor("n", 4, 5, "h", "w")
UNBATCHED = tensor(4, "h", "w")


def sized(function, *inputs, **options):
    return Case(function, *inputs, sizes=SIZES, **options)


@each(
    plain=sized(
        lambda x, w, b: F.conv2d(x, w, b, 2, 1),
        IMAGE,
        tensor(3, 4, 3, 3),
        tensor(3),
        nodes=["Conv"],
    ),
    every_option=sized(
        lambda x, w, b: F.conv2d(x, w, b, (2, 3), (0, 2), (2, 1), 2),
        IMAGE,
        tensor(6, 2, 2, 3),
        tensor(6),
        dtypes=(*FLOATS, torch.int64),
    ),
    same=sized(
        lambda x, w: F.conv1d(x, w, padding="same", dilation=3), LINE, tensor(2, 4, 2), dtypes=EXACT
    ),
    valid=sized(
        lambda x, w: F.conv3d(x, w, padding="valid"), VOLUME, tensor(2, 4, 2, 1, 3), dtypes=EXACT
    ),
    unbatched=sized(
        lambda x, w: (F.conv2d(x, w), F.conv_transpose2d(x, w)),
        UNBATCHED,
        tensor(4, 4, 2, 2),
        dtypes=EXACT,
    ),
    transposed=sized(
        lambda x, w, b: F.conv_transpose2d(x, w, b, (2, 3), (1, 0), (1, 2), 2, (1, 2)),
        IMAGE,
        tensor(4, 3, 3, 2),
        tensor(6),
        dtypes=EXACT,
    ),
    output_padding_over_stride=sized(
        lambda x, w, b: F.conv_transpose1d(x, w, b, 1, 1, 2, 1, 3), LINE, tensor(4, 2, 2), tensor(2)
    ),
    core=sized(
        lambda x, w: [
            aten.convolution(x, w, None, [2], [1], [1], t, [0], 1) for t in (False, True)
        ],
        LINE,
        tensor(4, 4, 3),
    ),
    dynamic_kernel=Case(
        lambda x, w: F.conv1d(x, w, padding=w.size(2) // 2), tensor(2, 3, 9), tensor(2, 3, "k")
    ),
    dynamic_padding=Case(
        lambda x, w, p: F.conv_transpose1d(x, w, None, 2, p),
        tensor(2, 3, 12),
        tensor(3, 2, 3),
        number("p"),
    ),
)
@pytest.mark.filterwarnings("ignore:Using padding=.same.")
def test_convolutions(case):
    case.check()


@each(
    unfold=Case(lambda x: F.unfold(x.mT[..., None], (3, 1), padding=(1, 0)), tensor("n", "t", 4)),
    diagonal=Case(lambda x: x.mT.diag_embed(1), tensor("n", "t", 4)),
    spectrum=Case(lambda x: torch.fft.ifft(x.permute(1, 2, 0), 8, 1), tensor("n", "t", 4)),
)
def test_padding_survives_the_runtime_moving_a_transpose_past_it(case):
    case.check()


def test_float64_convolution_keeps_its_precision():
    check(
        lambda x, w: F.conv2d(x, w),
        IMAGE,
        tensor(3, 4, 3, 3),
        sizes=SIZES,
        dtypes=(torch.float64,),
        tolerance=1e-12,
    )


CHANNELS, VARIANCES = tensor(4), tensor(4, then=lambda x: x.abs() + 0.5)
AFFINE = CHANNELS, CHANNELS


def trained_batch_norm(x, mean, variance, weight):
    return F.batch_norm(x, mean, variance, weight, None, True, 0.3), mean * 1, variance * 1


@each(
    batch=sized(
        lambda x, m, v, w, b: F.batch_norm(x, m, v, w, b),
        IMAGE,
        CHANNELS,
        VARIANCES,
        *AFFINE,
        dtypes=FLOATS,
    ),
    batch_is_one_node=Case(
        lambda x, m, v, w, b: F.batch_norm(x, m, v, w, b),
        tensor("n", 4),
        CHANNELS,
        VARIANCES,
        *AFFINE,
        nodes=["BatchNormalization"],
    ),
    batch_mixed_types=sized(
        lambda x, m, v: F.batch_norm(x.half(), m, v), LINE, CHANNELS, VARIANCES, tolerance=1e-2
    ),
    batch_training=sized(
        trained_batch_norm, IMAGE, CHANNELS, VARIANCES, CHANNELS, dtypes=EXACT, guards=True
    ),
    batch_core=sized(
        lambda x, m, v: (
            aten._native_batch_norm_legit_no_training(x, None, None, m, v, 0.1, 1e-3),
            aten._native_batch_norm_legit(x, m, v, True, 0.1, 1e-3),
        ),
        LINE,
        CHANNELS,
        VARIANCES,
        fresh_sizes=True,
    ),
    instance=sized(
        lambda x, w, b: F.instance_norm(x, weight=w, bias=b),
        IMAGE,
        *AFFINE,
        dtypes=FLOATS,
        guards=True,
    ),
    instance_running=sized(
        lambda x, m, v: F.instance_norm(x, m, v, use_input_stats=False), LINE, CHANNELS, VARIANCES
    ),
    instance_training=sized(
        lambda x, m, v: (F.instance_norm(x, m, v), m * 1, v * 1),
        tensor(2, 4, 7),
        CHANNELS,
        VARIANCES,
    ),
    group=sized(lambda x, w, b: F.group_norm(x, 2, w, b), IMAGE, *AFFINE, dtypes=FLOATS),
    group_core=sized(
        lambda x: aten.native_group_norm(x, None, None, x.size(0), 4, x.size(2), 2, 1e-5), LINE
    ),
    layer=Case(
        lambda x, w, b: F.layer_norm(x, [4], w, b), tensor("n", 2, 4), *AFFINE, dtypes=FLOATS
    ),
    layer_dynamic=sized(
        lambda x: (
            F.layer_norm(x, x.shape[2:]),
            torch.native_layer_norm(x, x.shape[1:], None, None, 0.1),
        ),
        IMAGE,
    ),
    rms=Case(
        lambda x, w: (
            F.rms_norm(x, [4], w),
            F.rms_norm(x, [2, 4], w.expand(2, 4) * 2, 0.1),
            F.rms_norm(x / 500, [4]),
        ),
        tensor("n", 2, 4),
        CHANNELS,
        dtypes=FLOATS,
        opsets=(18, 23),
    ),
    weight=Case(
        lambda v, g: (torch._weight_norm(v, g, 1), torch._weight_norm(v, g[0, 0, 0], -1)),
        tensor("n", 4, 3),
        tensor(1, 4, 1),
    ),
)
def test_norms(case):
    case.check()


@each(
    max=sized(lambda x: F.max_pool2d(x, 3, 2, 1), IMAGE, nodes=["MaxPool"]),
    max_ceil=sized(
        lambda x: [
            F.max_pool2d(x, k, s, p, ceil_mode=True)
            for k, s, p in [(3, 2, 0), (2, 3, 1), (1, 3, 0)]
        ],
        IMAGE,
        dtypes=FLOATS,
    ),
    max_indices=sized(
        lambda x: F.max_pool2d_with_indices(x.round(), (2, 3), padding=1), UNBATCHED, dtypes=EXACT
    ),
    max_dilated=sized(lambda x: F.max_pool2d_with_indices(x.round(), 2, 3, 1, 2, True), IMAGE),
    max_integers=sized(lambda x: F.max_pool2d(x, 2), IMAGE, dtypes=(torch.int64, torch.uint8)),
    max_other_ranks=sized(
        lambda x: (F.max_pool1d(x[:, :, 0, 0], 2), F.max_pool3d_with_indices(x, 2)), VOLUME
    ),
    max_after_zero_padding=sized(lambda x: F.max_pool2d(F.pad(x, (1, 1, 1, 1)), 2), IMAGE),
    max_adaptive=sized(
        lambda x: (F.adaptive_max_pool2d(x.round(), (4, 9), True), F.adaptive_max_pool2d(x, 1)),
        IMAGE,
    ),
    average=sized(lambda x: F.avg_pool2d(x, 3, 2, 1), IMAGE, dtypes=FLOATS),
    average_ceil=sized(
        lambda x: [
            F.avg_pool2d(x, 3, s, p, True, c)
            for s, p in [(2, 0), (2, 1), (3, 1)]
            for c in (False, True)
        ],
        IMAGE,
        opsets=(18, 22),
    ),
    average_divisor=sized(lambda x: F.avg_pool3d(x, 2, 2, 1, True, divisor_override=3), VOLUME),
    average_after_zero_padding=sized(
        lambda x: F.avg_pool2d(F.pad(x, (1, 1, 1, 1)), 3, 2, 1, count_include_pad=False), IMAGE
    ),
    average_global=sized(lambda x: F.adaptive_avg_pool2d(x, 1), IMAGE, nodes=["GlobalAveragePool"]),
    average_regular=Case(
        lambda x: F.adaptive_avg_pool2d(x, (2, 3)), tensor("n", 2, 4, 9), nodes=["AveragePool"]
    ),
    average_adaptive=sized(
        lambda x: (F.adaptive_avg_pool3d(x, (2, 10, None)), F.adaptive_avg_pool1d(x[0, 0], 5)),
        VOLUME,
        dtypes=EXACT,
    ),
    whole_image=sized(
        lambda x: (F.avg_pool2d(x, x.shape[2:]), F.max_pool2d(x, kernel_size=x.size()[2:])),
        IMAGE,
        nodes=["GlobalAveragePool", "ReduceMax"],
    ),
    dynamic_kernel=sized(
        lambda x: (
            F.max_pool1d(x, x.size(2), return_indices=True),
            F.avg_pool1d(x, x.size(2) // 2, None, 1),
            F.adaptive_avg_pool1d(x, x.size(2) // 3),
        ),
        LINE,
    ),
    max_adaptive_rows=sized(lambda x: F.adaptive_max_pool2d(x, (None, 1)), IMAGE),
    unpool=sized(lambda x: aten.max_unpool2d(*F.max_pool2d_with_indices(x, 2), x.shape[2:]), IMAGE),
)
def test_pools(case):
    case.check()


# The last size makes `scale * size` whole for 0.7, which single precision gets wrong.
RESIZED = [{"n": 2, "h": 9, "w": 12}, {"n": 1, "h": 3, "w": 4}, {"h": 46, "w": 70}]
TARGETS = [
    {"size": (14, 5)},
    {"size": (1, 82)},
    *({"scale_factor": s} for s in (2, 3, 0.5, 0.7, 1.25, 2.1)),
]


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "nearest"},
        {"mode": "nearest-exact"},
        *(
            {"mode": mode, "align_corners": aligned, "antialias": smooth}
            for mode in ("bilinear", "bicubic")
            for aligned in (False, True)
            for smooth in (False, True)
        ),
    ],
    ids=str,
)
def test_resizing(options):
    def resize(x):
        return [F.interpolate(x, **target, **options) for target in TARGETS]

    check(resize, tensor("n", 2, "h", "w"), sizes=RESIZED, tolerance=2e-4)


def test_antialiasing_to_one_column_is_refused_and_guarded():
    def resize(x, like):
        return F.interpolate(x, like.shape, mode="bilinear", antialias=True)

    x = torch.rand(1, 2, 7, 9)
    packed = x.contiguous(memory_format=torch.channels_last)
    assert not torch.allclose(resize(x, torch.ones(3, 1)), resize(packed, torch.ones(3, 1)))
    with pytest.raises(truegraph.UnsupportedError, match="width of 1"):
        Exported(resize, (x, torch.ones(3, 1)))
    file = Exported(resize, (x, torch.ones(3, 2)), dynamic={"like": {0: "h", 1: "w"}})
    file.assert_computes(resize, x, torch.ones(1, 1))
    file.assert_computes(resize, x, torch.ones(7, 1))
    with pytest.raises(Exception, match="truegraph_guard"):
        file(x, torch.ones(3, 1))


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize(("aligned", "smooth"), [(False, False), (False, True), (True, False)])
def test_resizing_bytes_is_exact(mode, aligned, smooth):
    def resize(x):
        options = {"mode": mode, "align_corners": aligned, "antialias": smooth}
        return [F.interpolate(x, **target, **options) for target in TARGETS]

    pixels = tensor("n", 3, "h", "w", then=lambda x: (255 * torch.rand(x.shape)).byte())
    check(resize, pixels, sizes=RESIZED)


@each(
    twice=sized(lambda x: F.interpolate(x, scale_factor=2), IMAGE, nodes=["Resize"]),
    like_another=sized(
        lambda x, y: [F.interpolate(x, y.shape, mode=m) for m in ("nearest", "bilinear")],
        IMAGE,
        tensor("w", "h"),
        dtypes=FLOATS,
    ),
    line=sized(
        lambda x: [F.interpolate(x, None, s, m) for m in ("nearest", "linear") for s in (2, 1.3)],
        LINE,
    ),
    volume=sized(
        lambda x: [F.interpolate(x, (3, 4, 9), mode=m) for m in ("nearest", "trilinear")], VOLUME
    ),
    precise=sized(
        lambda x: F.interpolate(x, (5, 30), mode="bicubic"),
        IMAGE,
        dtypes=(torch.float64,),
        tolerance=1e-12,
    ),
    labels=sized(lambda x: F.interpolate(x, (5, 30)), IMAGE, dtypes=(torch.uint8,)),
)
def test_resizing_forms(case):
    case.check()


@pytest.mark.skipif(not hasattr(aten, "_upsample_lanczos2d_aa"), reason="needs a newer PyTorch")
def test_lanczos():
    check(lambda x: F.interpolate(x, (5, 30), mode="lanczos", antialias=True), IMAGE, sizes=SIZES)


def sample_in_every_way(modes):
    return lambda x, grid: [
        F.grid_sample(x, grid, mode, padding, aligned)
        for mode in modes
        for padding in ("zeros", "border", "reflection")
        for aligned in (False, True)
    ]


@each(
    image=Case(
        sample_in_every_way(["bilinear", "nearest"]), IMAGE, tensor("n", 5, "k", 2), opsets=(18, 20)
    ),
    bicubic=Case(sample_in_every_way(["bicubic"]), IMAGE, tensor("n", 5, "k", 2), opsets=(18, 20)),
    volume=Case(
        sample_in_every_way(["bilinear", "nearest"]), VOLUME, tensor("n", 2, 3, 4, 3), opsets=(20,)
    ),
    affine=Case(
        lambda theta, x: [aten.affine_grid_generator(theta, x.shape, a) for a in (False, True)],
        tensor("n", 2, 3),
        IMAGE,
    ),
    affine_volume=Case(
        lambda theta, x: F.affine_grid(theta, x.shape, False), tensor("n", 3, 4), VOLUME
    ),
)
def test_grids(case):
    case.check()


def test_detection():
    ops = pytest.importorskip("torchvision.ops")

    def detect(image, boxes, scores):
        kept = boxes[ops.nms(boxes, scores, 0.3)]
        pooled = ops.roi_pool(image, [kept], (2, 4), 0.5)
        return (
            kept,
            pooled,
            [ops.roi_align(image, [kept], (2, 3), 0.5, aligned=a) for a in (False, True)],
        )

    boxes = tensor(
        "k", 4, then=lambda x: 3 * torch.cat([x[:, :2], x[:, :2] + 2 + x[:, 2:].abs()], 1)
    )
    sizes = [{"k": 20}, {"k": 1}, {"k": 7}]
    check(detect, tensor(1, 2, 9, 8), boxes, tensor("k"), sizes=sizes, fresh_sizes=True)


def test_deformable_convolution():
    ops = pytest.importorskip("torchvision.ops")

    def convolve(x, weight, steer):
        offset, gain = F.conv2d(x, steer, None, (2, 1), (1, 2), (1, 2)).split(24, 1)
        options = {"stride": (2, 1), "padding": (1, 2), "dilation": (1, 2)}
        return [ops.deform_conv2d(x, offset / 4, weight, mask=m, **options) for m in (None, gain)]

    check(convolve, IMAGE, tensor(6, 2, 2, 3), tensor(36, 4, 2, 3), sizes=SIZES, tolerance=1e-3)
