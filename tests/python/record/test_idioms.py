"""What published models do with sizes, exported with those sizes dynamic."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import truegraph
from exported import BATCH, Exported
from replay_check import check_replay
from torch import nn
from torch.distributions import Categorical, Normal
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.nn.utils.rnn import pack_padded_sequence

FILTERS, BIAS, TABLE = torch.randn(3, 1, 2), torch.randn(2), torch.randn(1, 1, 4, 4)
GRU, LAYERS = nn.GRU(1, 2, batch_first=True), nn.Sequential(nn.Linear(3, 4), nn.SiLU())


class Lookup(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(table, at):
        return table[at[None]][0]

    @staticmethod
    def setup_context(ctx, inputs, output):
        pass


@torch.jit.script
def ramp(count: int, dtype: torch.dtype):
    return torch.arange(count, dtype=dtype)


@torch.jit.script
def ones_like(x, dtype: torch.dtype):
    return torch.ones(x.shape, dtype=dtype)


@torch.jit.script
def best(x):
    return x.topk(2)


def bits(x):
    n = x.size(0)
    return x + torch.tensor([(n | 7) + (n & -4) * 10, (n ^ 5) + (6 & n) * 10, (-n | 2) + (1 ^ -n)])


def numpy_scalars(x):
    n = x.size(0)
    return x * (np.minimum(n, 5) + np.maximum(2, n) + np.abs(4 - n) + np.square(n) + np.cos(n))


def numpy_conversions(x):
    n = x.size(0)
    rounded = np.ceil(n / 2).astype(int) + int(np.round(n / 2)) + np.int64(n / 3)
    return x * (rounded + np.sqrt(n).item())


def resized_outputs(x):
    values, places = x.new_empty(1), torch.zeros(1, dtype=torch.long)
    torch.max(x, 1, out=(values, places))
    return values, places


def lengths_in_a_variable(x):
    lengths = (x[:, 0] > 0).long() + 1
    lengths = lengths.tolist()
    return GRU(pack_padded_sequence(x[..., None], lengths, True, False))[1]


def lengths_as_an_array(x):
    lengths = (x[:, 0] > 0).long() + 1
    options = {"batch_first": True, "enforce_sorted": False}
    return GRU(pack_padded_sequence(x[..., None], lengths=lengths.numpy(), **options))[1]


def listed_places(x):
    y = x.clone()
    rows = list(range(x.size(0)))
    y[rows, 0] = x[rows, 1]
    return y


def scaled(**options):
    return lambda x: F.interpolate(TABLE, scale_factor=((x.size(0) + 0.1) / 4, 1.5), **options)


PROGRAMS = {
    "bits": bits,
    "numpy_scalars": numpy_scalars,
    "numpy_conversions": numpy_conversions,
    "numpy_on_shapes": lambda x: x * (np.max(x.shape) + np.sum(x.shape) + np.clip(len(x), 2, 8)),
    "numpy_range": lambda x: x[np.arange(x.size(0)), 1],
    "listed_places": listed_places,
    "tensor_of_a_range": lambda x: x[torch.tensor(list(range(x.size(0) - 1, -1, -1)))],
    "old_constructor": lambda x: torch.LongTensor([[x.size(0), 2]]).type(torch.FloatTensor),
    "old_constructors": lambda x: torch.Tensor([x.size(0)]) * torch.IntTensor(range(x.size(0))),
    "numel_of_a_shape": lambda x: x.view(x.shape.numel()) / x.shape[:1].numel(),
    "out_of_a_factory": lambda x: torch.arange(x.size(0), out=x.new_zeros(1)),
    "resized_outputs": resized_outputs,
    "range_to_a_fraction": lambda x: x[torch.arange(x.size(0) / 2, dtype=torch.long)],
    "steps_to_a_fraction": lambda x: torch.arange(1, -x.size(0) / 2, -2, dtype=torch.int32),
    "named_step": lambda x: torch.arange(1, -x.size(0) / 2, step=-1, dtype=torch.int32),
    "diagonal": lambda x: (x @ x.T).diagonal(x.size(0) // 2 - 2),
    "diag_of_a_matrix": lambda x: torch.diag(x.repeat(2, 1) @ x.T, -len(x)),
    "diag_of_a_vector": lambda x: x[0].diag(x.size(0) - 4),
    "diag_embed": lambda x: x.diag_embed(4 - x.size(0), 2, 0),
    "dim_arange": lambda x: torch._dim_arange(x, 0),
    "shape_tensor": lambda x: torch._reshape_from_tensor(x, torch._shape_as_tensor(x).flip(0)),
    "conv_tbc": lambda x: F.conv_tbc(x[..., None], FILTERS, BIAS, 1),
    "groups": lambda x: F.conv1d(x[None], x[:, None, :2], x[:, 2], padding=1, groups=len(x)),
    "transposed_groups": lambda x: F.conv_transpose1d(x[None], x[:, None], groups=len(x)),
    "nearest_factor": scaled(),
    "exact_factor": scaled(mode="nearest-exact"),
    "bicubic_factor": scaled(mode="bicubic"),
    "smooth_factor": scaled(mode="bilinear", antialias=True),
    "whole_factor": lambda x: F.interpolate(TABLE, scale_factor=x.size(0)),
    "lengths_in_a_variable": lengths_in_a_variable,
    "lengths_as_an_array": lengths_as_an_array,
    "normal": lambda x: Normal(x, 2.0).log_prob(x + 1),
    "categorical": lambda x: Categorical(logits=x).log_prob(x.argmax(1)),
    "function_under_vmap": lambda x: torch.vmap(lambda at: Lookup.apply(x.T, at))(torch.arange(3)),
    "jvp": lambda x: torch.func.jvp(LAYERS, (x,), (x.cos(),)),
    "script_given_a_dtype": lambda x: ramp(x.size(0), x.dtype),
    "script_returns_topk": lambda x: best(x),
}


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.filterwarnings("ignore:.*(resized|out tensor)")
def test_exports_for_every_size(name):
    file = Exported(PROGRAMS[name], torch.randn(6, 3), dynamic=BATCH)
    for size in (1, 2, 7, 12):
        file.assert_computes(PROGRAMS[name], torch.randn(size, 3))


@pytest.mark.filterwarnings("ignore")
def test_flex_attention_is_the_steps_that_it_takes_in_eager_mode():
    def attend(x):
        heads, bias = x[None, None], x[:, 0].sin()
        causal = create_block_mask(lambda b, h, i, j: i >= j, None, None, 6, 6, "cpu")
        return flex_attention(heads, heads, heads, lambda s, b, h, i, j: s + bias[j], causal)

    Exported(attend, torch.randn(6, 4)).assert_computes(attend, torch.randn(6, 4))


def test_a_start_before_a_named_end_is_not_rounded_as_an_end():
    def program(x):
        return torch.arange(x.size(0) / 2, end=9, dtype=torch.int32)

    graph = truegraph.capture(program, torch.ones(6), dynamic=BATCH)
    assert graph.run(torch.ones(3)).tolist() == program(torch.ones(3)).tolist()


def test_forces_are_the_gradient_of_an_energy_of_pairs():
    forces = torch.func.grad(lambda x: LAYERS(x[:, None] - x).square().mean())
    file = Exported(lambda x: forces(x), torch.randn(4, 3), dynamic=BATCH)
    file.assert_computes(forces, torch.randn(7, 3))


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "uint16", "uint64"])
def test_a_script_gets_the_dtype_that_it_is_given(name):
    call = torch.ones(2), getattr(torch, name)
    assert truegraph.capture(ones_like, call).run(*call).dtype is call[1]


def test_size_has_its_own_numel_back():
    before = torch.Size.numel
    truegraph.capture(PROGRAMS["numel_of_a_shape"], torch.ones(2, 3), dynamic=BATCH)
    assert torch.Size.numel is before


def lengths_are_also_read(x):
    lengths = torch.ones(x.size(0), dtype=torch.long).tolist()
    return pack_padded_sequence(x, lengths, True).data * len(lengths + lengths)


def lengths_grow(x):
    lengths = torch.ones(x.size(0), dtype=torch.long).tolist()
    lengths *= 2
    return pack_padded_sequence(x.repeat(2, 1), lengths, True).data


def places_are_also_counted(x):
    rows = list(range(x.size(0)))
    return x[rows] * len(rows)


def places_in_an_array(x):
    return x * np.ones(9)[list(range(x.size(0)))].size


def places_of_an_earlier_pass(x):
    rows, count = [], 0
    for _ in range(2):
        count += len(rows)
        rows = list(range(x.size(0)))
        x = x[rows]
    return x * count


def places_that_share_memory(x):
    rows = np.arange(x.size(0))
    torch.as_tensor(rows).clamp_(min=4 - x.size(0))
    return x[rows]


def a_test_with_another_bound(x):
    n = x.size(0)
    return x + 1 if n != 1 and n != 3 else x


@pytest.mark.parametrize(
    "program",
    [
        lengths_are_also_read,
        lengths_grow,
        places_are_also_counted,
        places_in_an_array,
        places_of_an_earlier_pass,
        places_that_share_memory,
        a_test_with_another_bound,
    ],
)
@pytest.mark.filterwarnings("ignore::truegraph.GraphWarning")
def test_guard_where_the_size_shows(program):
    check_replay(program, (torch.randn(4, 3),), (torch.randn(4, 3),), dynamic=BATCH)
    with pytest.raises(truegraph.GuardError):
        truegraph.capture(program, torch.randn(4, 3), dynamic=BATCH).run(torch.randn(3, 3))


@pytest.mark.filterwarnings("ignore:.*resized")
def test_an_out_tensor_that_has_a_view_is_not_resized():
    def program(x):
        memory = torch.zeros(9)
        torch.add(x, 1, out=memory[:1])
        return memory

    with pytest.raises(truegraph.UnsupportedError, match="`out=` tensor"):
        truegraph.capture(program, torch.ones(4))
