"""Whole programs that move elements about, written as users write them."""

import pytest
import torch
import torch.nn.functional as F
import truegraph
from operator_check import Case, each, indices, mask, number, tensor

TOKENS = tensor("b", "t", 8)
CACHE = tensor("b", 2, "capacity", 4)
STEPS = [dict(b=2, capacity=9, t=3, at=2), dict(b=1, capacity=5, t=1, at=4), dict(t=9, at=0)]
MAPS = [dict(b=2, h=6, w=9), dict(b=1, h=7, w=4), dict(h=1, w=1)]


def shifted_windows(x):
    batch, height, width, channels = x.shape
    x = F.pad(x, (0, 0, 0, (3 - width % 3) % 3, 0, (3 - height % 3) % 3))
    _, rows, columns, _ = x.shape
    x = torch.roll(x, (-1, -1), (1, 2))
    windows = x.view(batch, rows // 3, 3, columns // 3, 3, channels).permute(0, 1, 3, 2, 4, 5)
    windows = windows.contiguous().view(-1, 9, channels).softmax(1)
    x = windows.view(-1, rows // 3, columns // 3, 3, 3, channels).permute(0, 1, 3, 2, 4, 5)
    x = torch.roll(x.contiguous().view(-1, rows, columns, channels), (1, 1), (1, 2))
    return x[:, :height, :width].contiguous()


def window_regions(x):
    regions = x.new_zeros(1, x.size(1), x.size(2), 1)
    bands = (slice(0, -3), slice(-3, -1), slice(-1, None))
    for i, rows in enumerate(bands):
        for j, columns in enumerate(bands):
            regions[:, rows, columns, :] = 3 * i + j
    return regions


def merge_patches(x):
    x = F.pad(x, (0, 0, 0, x.size(2) % 2, 0, x.size(1) % 2))
    parts = [x[:, i::2, j::2] for i in (0, 1) for j in (0, 1)]
    return torch.cat(parts, -1).view(x.size(0), -1, 4 * x.size(3))


def relative_positions(x, table):
    grid = torch.stack(torch.meshgrid(*map(torch.arange, x.shape[1:3]), indexing="ij")).flatten(1)
    offsets = (grid[:, :, None] - grid[:, None, :]).permute(1, 2, 0).contiguous()
    offsets[:, :, 0] += x.size(1) - 1
    offsets[:, :, 1] += x.size(2) - 1
    offsets[:, :, 0] *= 2 * x.size(2) - 1
    return table[offsets.sum(-1).view(-1)]


def overlap_add(x):
    frames = F.pad(x, (2, 2), mode="replicate").unfold(-1, 4, 2) * torch.hann_window(4)
    length = 2 * frames.size(2) + 2
    places = (2 * torch.arange(frames.size(2))[:, None] + torch.arange(4)).flatten()
    return x.new_zeros(*x.shape[:2], length).index_add_(2, places, frames.flatten(2))


def relative_shift(x):
    padded = torch.cat([x.new_zeros(*x.shape[:2], 1), x], -1)
    return padded.view(x.size(0), x.size(2) + 1, x.size(1))[:, 1:].view_as(x)


@each(
    shifted_windows=Case(shifted_windows, tensor("b", "h", "w", 2), sizes=MAPS),
    window_regions=Case(window_regions, tensor("b", "h", "w", 2), sizes=MAPS),
    merge_patches=Case(merge_patches, tensor("b", "h", "w", 2), sizes=MAPS),
    relative_positions=Case(relative_positions, tensor("b", "h", "w"), tensor(200, 2), sizes=MAPS),
    overlap_add=Case(overlap_add, tensor("b", 2, "t")),
    relative_shift=Case(relative_shift, tensor("b", "q", "k")),
)
def test_windows(case):
    case.check()


def write_span(cache, new, at):
    cache[:, :, at : at + new.size(2)] = new
    return cache[:, :, : at + new.size(2)].sum(2), cache


def write_positions(cache, new, at):
    positions = torch.arange(at, at + new.size(2))
    other = cache.clone()
    other[:, :, positions] = new
    return cache.index_copy_(2, positions, new), other


def write_step(cache, new, at):
    cache[:, :, at] = new[:, :, -1]
    cache[:, 0, at % 2] += 1
    return cache


def write_at_own_length(cache, new, lengths):
    cache[torch.arange(cache.size(0)), :, lengths] = new
    return cache


def slide(cache, new):
    kept = torch.cat([cache, new], 2)[:, :, -4:]
    cache = cache.roll(-1, 2)
    cache[:, :, -1:] = new[:, :, -1:]
    return kept, cache


def paged(pages, new, slots):
    pages.view(-1, 4)[slots] = new
    return pages[slots // 2, slots % 2], pages


def share_heads(keys):
    batch, heads, length, width = keys.shape
    wide = keys[:, :, None].expand(batch, heads, 3, length, width)
    return wide.reshape(batch, 3 * heads, length, width), keys.repeat_interleave(3, dim=1)


@each(
    span=Case(write_span, CACHE, tensor("b", 2, "t", 4), number("at"), sizes=STEPS),
    positions=Case(write_positions, CACHE, tensor("b", 2, "t", 4), number("at"), sizes=STEPS),
    step=Case(write_step, CACHE, tensor("b", 2, "t", 4), number("at"), sizes=STEPS),
    step_from_tensor=Case(
        write_step, CACHE, tensor("b", 2, "t", 4), indices(below=5, negative=True), sizes=STEPS
    ),
    own_length=Case(write_at_own_length, CACHE, tensor("b", 2, 4), indices("b", below="capacity")),
    slide=Case(slide, CACHE, tensor("b", 2, "t", 4)),
    paged=Case(paged, tensor(5, 2, 4), tensor("t", 4), indices("t", below=10, unique=True)),
    share_heads=Case(share_heads, CACHE),
    reorder_beams=Case(
        lambda cache, beams: cache.copy_(cache.index_select(0, beams)),
        CACHE,
        indices("b", below="b"),
    ),
)
def test_caches(case):
    case.check()


def route(x):
    tokens = x.view(-1, 8)
    weights, chosen = tokens[:, :4].softmax(-1).topk(2)
    return tokens, weights / weights.sum(-1, keepdim=True), chosen


def experts_by_where(x, experts):
    tokens, weights, chosen = route(x)
    out = torch.zeros_like(tokens)
    assigned = F.one_hot(chosen, 4).permute(2, 1, 0)
    for which, expert in enumerate(experts):
        slot, token = torch.where(assigned[which])
        hidden = tokens[None, token].reshape(-1, 8) @ expert
        out.index_add_(0, token, hidden * weights[token, slot, None])
    return out.view_as(x)


def experts_by_mask(x, experts):
    tokens, weights, chosen = route(x)
    tokens = tokens.repeat_interleave(2, dim=0)
    out = torch.empty_like(tokens)
    for which, expert in enumerate(experts):
        out[chosen.view(-1) == which] = tokens[chosen.view(-1) == which] @ expert
    return (out.view(*weights.shape, -1) * weights.unsqueeze(-1)).sum(1)


def experts_by_adding(x, experts):
    tokens, weights, chosen = route(x)
    out = torch.zeros_like(tokens)
    for which, expert in enumerate(experts):
        mine = chosen[:, 0] == which
        out[mine] += weights[mine, :1] * F.linear(tokens[mine], expert)
    return out


def experts_by_sorting(x, experts):
    tokens, weights, chosen = route(x)
    order = chosen.flatten().argsort(stable=True)
    counts = order.new_zeros(4).scatter_add(0, chosen.flatten(), torch.ones_like(order))
    groups = tokens[order // 2].split(counts.tolist())
    done = torch.cat([group @ expert for group, expert in zip(groups, experts, strict=True)])
    out = torch.empty_like(done)
    out[order] = done
    return (out.view(-1, 2, 8) * weights[..., None]).sum(1)


def experts_with_capacity(x, experts):
    tokens, _, chosen = route(x)
    capacity = (tokens.size(0) + 3) // 4
    rank = F.one_hot(chosen[:, 0], 4).cumsum(0).gather(1, chosen[:, :1]).squeeze(1) - 1
    fits = rank < capacity
    slots = tokens.new_zeros(4, capacity, 8)
    slots[chosen[fits, 0], rank[fits]] = tokens[fits]
    return (slots @ experts)[chosen[:, 0], rank.clamp(max=capacity - 1)] * fits[:, None]


@each(
    **{
        program.__name__: Case(program, TOKENS, tensor(4, 8, 8), fresh_sizes=True)
        for program in (
            experts_by_where,
            experts_by_mask,
            experts_by_adding,
            experts_by_sorting,
            experts_with_capacity,
        )
    }
)
def test_mixtures_of_experts(case):
    case.check()


def best_detections(predictions):
    found = predictions[predictions[:, 4] > 0]
    found[:, 5:] *= found[:, 4:5]
    boxes = torch.empty_like(found[:, :4])
    boxes[..., :2] = found[..., :2] - found[..., 2:4] / 2
    boxes[..., 2:] = found[..., :2] + found[..., 2:4] / 2
    score, label = found[:, 5:].max(1, keepdim=True)
    found = torch.cat((boxes, score, label.float()), 1)[score.view(-1) > 0.1]
    return found[found[:, 4].argsort(descending=True)[:3]]


def top_candidates(boxes, logits):
    scores = logits.sigmoid().flatten()
    keep = scores > 0.6
    places = torch.where(keep)[0]
    scores, best = scores[keep].topk(min(4, places.size(0)))
    places = places[best]
    return boxes[places // logits.size(1)], scores, places % logits.size(1)


def suppress_by_matrix(boxes, logits):
    boxes = boxes[logits[:, 0].sort(descending=True).indices]
    corner = torch.max(boxes[:, None, :2], boxes[:, :2])
    overlap = (torch.min(boxes[:, None, 2:], boxes[:, 2:]) - corner).clamp(min=0).prod(2)
    return boxes[overlap.triu_(1).amax(0) < 0.01]


def clip_boxes(boxes, logits):
    boxes = boxes.clone()
    boxes[:, [0, 2]] = boxes[:, [0, 2]].clamp(0, logits.size(1))
    boxes[:, 1::2].clamp_(min=0)
    keep = ((boxes[:, 2:] - boxes[:, :2]) > 0).all(1).nonzero().squeeze(1)
    return boxes[keep], logits[keep].softmax(-1), torch.full((keep.numel(), 1), 7)


def peaks(heat):
    is_peak = (F.max_pool2d(heat, 3, 1, 1) == heat) & (heat > 1)
    image, label, y, x = is_peak.nonzero(as_tuple=True)
    return torch.stack([x, y], 1), heat[image, label, y, x], heat[is_peak] * label


def by_level(boxes, logits):
    out = boxes.new_zeros(boxes.size(0), 4)
    for level in range(3):
        mine = torch.where(logits.argmax(1) == level)[0]
        out[mine] = boxes[mine] * level
    return out


@each(
    best=Case(
        best_detections,
        tensor("n", 8),
        fresh_sizes=True,
        sizes=[{"n": n} for n in (20, 9, 1, 1, 1)],
    ),
    peaks=Case(peaks, tensor("b", 2, "h", "w"), fresh_sizes=True),
    **{
        program.__name__: Case(program, tensor("n", 4), tensor("n", "classes"), fresh_sizes=True)
        for program in (top_candidates, suppress_by_matrix, clip_boxes, by_level)
    },
)
def test_detection(case):
    case.check()


def nucleus(logits):
    ranked, order = logits.sort(descending=True)
    drop = ranked.softmax(-1).cumsum(-1) > 0.8
    drop[..., 1:] = drop[..., :-1].clone()
    drop[..., 0] = False
    logits[drop.scatter(1, order, drop)] = -torch.inf
    return logits


def unpad_and_pad(x, present):
    places = present.flatten().nonzero().flatten()
    packed = x.flatten(0, 1)[places].tanh()
    out = x.new_zeros(x.size(0) * x.size(1), 8)
    out[places] = packed
    return out.unflatten(0, x.shape[:2]), F.pad(present.sum(1).cumsum(0), (1, 0))


def splice_images(x, present):
    features = x[present] * 2
    return x.masked_scatter(present[..., None].expand_as(x), features)


def stretch(x, durations):
    frames = x.repeat_interleave(durations, dim=0)
    return frames + torch.arange(frames.size(0))[:, None]


def collapse_repeats(logits):
    labels = logits.argmax(-1).unique_consecutive()
    return labels[labels != 0]


def pool_segments(x, ids):
    _, inverse, counts = ids.unique(return_inverse=True, return_counts=True)
    return x.new_zeros(counts.size(0), 8).index_add(0, inverse, x) / counts[:, None]


def pass_messages(x, edges):
    loops = torch.arange(x.size(0)).repeat(2, 1)
    source, target = torch.cat([edges[:, edges[0] != edges[1]], loops], 1)
    degree = x.new_zeros(x.size(0)).index_put_((target,), x.new_ones(()), accumulate=True)
    messages = x[source] / degree[target].view(-1, 1)
    return torch.zeros_like(x).scatter_add_(0, target[:, None].expand_as(messages), messages)


def shift_right(ids):
    shifted = ids.new_zeros(ids.shape)
    shifted[:, 1:] = ids[:, :-1].clone()
    shifted[:, 0] = 2
    shifted[shifted == 3] = 0
    return shifted


def masked_loss(x, present):
    guess, truth, places = x[present], x.flip(0)[present], present.nonzero()
    assert len(places) == len(truth) == x[..., 0].masked_select(present).numel()
    return F.mse_loss(guess, truth, reduction="sum")


def pad_batch(x, y):
    return torch.nn.utils.rnn.pad_sequence([x, y], batch_first=True)


@each(
    nucleus=Case(nucleus, tensor("b", "v")),
    unpad=Case(unpad_and_pad, TOKENS, mask("b", "t"), fresh_sizes=True),
    splice=Case(splice_images, TOKENS, mask("b", "t"), fresh_sizes=True),
    masked_loss=Case(masked_loss, TOKENS, mask("b", "t"), fresh_sizes=True),
    stretch=Case(stretch, tensor("t", 8), indices("t", below=3), fresh_sizes=True),
    collapse=Case(collapse_repeats, tensor("t", 3), fresh_sizes=True),
    segments=Case(pool_segments, tensor("t", 8), indices("t", below=4), fresh_sizes=True),
    messages=Case(pass_messages, tensor("n", 8), indices(2, "e", below="n"), fresh_sizes=True),
    shift_right=Case(shift_right, indices("b", "t", below=5)),
    last_token=Case(lambda x, m: x[torch.arange(x.size(0)), m.sum(1) - 1], TOKENS, mask("b", "t")),
    trim=Case(lambda x, m: x[:, : m.sum(1).max()], TOKENS, mask("b", "t")),
    pad_batch=Case(pad_batch, tensor("s", 8), tensor("t", 8)),
)
def test_sequences(case):
    case.check()


def test_a_mask_is_counted_anew_after_a_write():
    def program(x):
        keep = x > 0
        before = x[keep]
        keep[0] = True
        return x + 1 if x[keep].shape == before.shape else x - 1

    graph = truegraph.capture(program, torch.tensor([1.0, -1.0]))
    with pytest.raises(truegraph.GuardError):
        graph.run(torch.tensor([-1.0, -1.0]))
