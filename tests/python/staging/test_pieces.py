import pytest
import torch
import truegraph
from staging_check import CALLS, check_whole, rows, staged


def by_row(x):
    """Sizes that depend on the data, some of them 0, and a tensor that they add up to."""
    sizes = (x[:, 0].abs().long() + 1) % 3
    return sizes, x.repeat_interleave(sizes, dim=0)


def attends_within_pieces(x):
    sizes, tokens = by_row(x)
    tokens = tokens.t()
    splits = [torch.split(one, sizes.tolist(), dim=1) for one in (tokens, tokens * 2)]
    return torch.cat([q * k.sum() for q, k in zip(*splits, strict=False)], dim=1)


def features(x):
    sizes, tokens = by_row(x)
    return tokens.split(sizes.tolist())


def joins_elsewhere(x):
    pieces = features(x)
    return torch.cat(pieces, dim=0), pieces[-1] * len(pieces), pieces[0]


def lists_rows(x):
    listed = list(x[:, None] * x[:, :, None])
    return (
        torch.cat(listed),
        torch.cat(listed, -1),
        torch.stack(tuple(listed), isinstance(listed, list) + 0),
    )


def writes_through_chunks(x):
    y = x.clone()
    chunks = y.split(3)
    for at, chunk in enumerate(chunks):
        chunk += chunk.sum() * at
    return y * isinstance(chunks, tuple), sum(x.unbind())


@pytest.mark.parametrize(
    "model", [attends_within_pieces, joins_elsewhere, lists_rows, writes_through_chunks]
)
def test_any_number_of_pieces(model):
    check_whole(model)


def returns_them(x):
    return x.unbind()


def appends(x):
    listed = list(x)
    listed.append(x[0])
    return torch.stack(listed)


def reshapes_one_in_place(x):
    pieces = x.clone().unbind()
    pieces[0].unsqueeze_(0)
    return pieces[0] * 1


@pytest.mark.parametrize("model", [returns_them, appends, reshapes_one_in_place])
def test_what_needs_the_real_tuple_keeps_its_guard(model):
    graph = staged(model)
    torch.testing.assert_close(graph.run(*CALLS[4]), model(*CALLS[4]))
    with pytest.raises(truegraph.Error):
        graph.run(*CALLS[1])


def splits_by_first_column(x):
    return torch.cat(x.flatten().split(x[:, 0].long().tolist()))


def test_sizes_must_add_up():
    graph = staged(splits_by_first_column, (torch.full((2, 3), 3.0),))
    torch.testing.assert_close(graph.run(torch.full((5, 3), 3.0)), torch.full((15,), 3.0))
    with pytest.raises(truegraph.GuardError):
        graph.run(*rows(2))
