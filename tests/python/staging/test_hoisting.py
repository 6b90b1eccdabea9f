import torch
from staging_check import check_whole
from torch import nn


class Decoder(nn.Module):
    """Passes a size down only where doubling would not give it."""

    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(nn.Conv1d(3, 3, 1) for _ in range(2))

    def forward(self, x):
        is_odd, size = x.shape[0] % 2 != 0, None
        hidden = x.t()[None, :, ::2]
        for at, block in enumerate(self.blocks):
            is_last = at == len(self.blocks) - 1
            if not is_last and is_odd:
                size = x.shape[:1]
            hidden = nn.functional.interpolate(block(hidden), size, None if size else 2.0)
        return hidden


def test_a_loop_moves_into_the_sides_of_a_branch_that_it_repeats():
    check_whole(Decoder())


def densifies_large_batches(x):
    y = x * 2
    skip = [y]
    if x.shape[0] >= 5:
        y = y.contiguous()
    return torch.cat([y + 1, *skip])


def test_contiguous_on_one_path():
    check_whole(densifies_large_batches)
