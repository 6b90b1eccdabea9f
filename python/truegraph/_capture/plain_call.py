"""The plain call that a capture is compared with: a model can tell that it is being captured."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _memory, _torch, _undo
from .._call import trees
from .._call.arguments import same_constant
from .._call.trees import Branch, Constant, Tree, output_name
from . import backward, environment, patches, training
from .attempt import Attempt, plain_alias
from .generators import Draws

_SPARE_BYTES = 16 << 20  # of inputs and buffers that are saved though the capture wrote none
_CHUNK = 1 << 20


def _within_budget(tensors: Iterable[Any]) -> list[Tensor]:
    chosen, left = [], _SPARE_BYTES
    for tensor in tensors:
        if type(tensor) is Tensor and _memory.is_strided(tensor) and tensor.nbytes <= left:
            left -= tensor.nbytes
            chosen.append(tensor)
    return chosen


class Outcome(NamedTuple):
    """A run's result, taken apart, and the random numbers behind it."""

    tree: Tree
    tensors: list[Tensor]
    draws: Draws


def run(attempt: Attempt, *, is_complete: bool = False) -> Outcome:
    """Undoes what the call changes.

    With `is_complete` it also does what no result shows: it follows and computes gradients.
    """
    call, state = attempt.call, attempt.state
    aliases: dict[int, Tensor] = {}  # a tensor that is passed twice has one
    for one in call.inputs:
        if type(one.value) is Tensor:
            aliases[id(one.value)] = plain_alias(one.value).requires_grad_(one.value.requires_grad)
    inputs = [aliases.get(id(one.value), one.value) for one in call.inputs]
    buffers = [weight.tensor for weight in state.weights if weight.origin == "buffer"]
    session = attempt.session
    is_partial = session.journal.is_partial
    session.journal = session.journal.again()
    session.journal.save_all(_within_budget(inputs + buffers))
    session.journal.keep_history(*(one for one in inputs if isinstance(one, Tensor)))
    may_draw = is_complete or "torch" in attempt.draws.used
    with _undo.Scope():
        _undo.later(state.restore_generators)
        _undo.later(session.undo)
        _torch.set_grad_mode(session.has_autograd or is_complete)
        with (
            environment.eager(state) as draws,
            call.with_inputs(inputs) as (args, kwargs),
            # It may write other rows than the recorded run did.
            _torch.dispatch_mode(session.journal) if is_partial else nullcontext(),
            draws.watching_operators() if may_draw else nullcontext(),
        ):
            saver = training.StepSaver(session.journal)
            more = patches.for_saving_buffers(saver) if is_complete else []
            with patches.applied(patches.for_saving_step(saver) + more):
                result = call.model(*args, **kwargs)
                if is_complete and attempt.options.backward:
                    backward.run_plainly(result)
            tree, found = trees.flatten(result)
            tensors = [session.journal.apart(_as_in_graph(tensor)) for _, tensor in found]
    return Outcome(tree, tensors, draws)


def _as_in_graph(tensor: Tensor) -> Tensor:
    return _torch.local_part(tensor.int_repr() if tensor.is_quantized else tensor)


def difference(got: Tensor, want: Tensor) -> str | None:
    """How `got` differs by more than rounding, if it does."""
    if got.shape != want.shape or got.dtype != want.dtype:
        return f"is {got.dtype}{list(got.shape)} instead of {want.dtype}{list(want.shape)}"
    if got.is_meta or want.is_meta or torch.equal(got, want):
        return None
    if not (got.is_floating_point() or got.is_complex()):
        return "has other elements"
    # The two runs may take different kernels to the same result.
    tolerance = max(1e-3, 8 * torch.finfo(got.dtype).eps)
    for a, b in zip(got.flatten().split(_CHUNK), want.flatten().split(_CHUNK), strict=True):
        if a.element_size() < 4:
            a, b = a.float(), b.float()
        magnitudes = b.nan_to_num(0, 0, 0).abs()
        scale = float(magnitudes[magnitudes > 0].median().nan_to_num())
        if not torch.allclose(a, b, tolerance, tolerance * (scale + 1e-3), equal_nan=True):
            return f"differs by up to {float((a - b).abs().nan_to_num(torch.inf).max()):.3g}"
    return None


def _plain_values(tree: Tree, path: trees.Path) -> dict[trees.Path, Any]:
    if isinstance(tree, Branch):
        children = (*tree.items, *tree.attributes)
        return {k: v for key, one in children for k, v in _plain_values(one, (*path, key)).items()}
    is_atom = isinstance(tree, Constant) and type(tree.value) in trees.ATOMS
    return {path: tree.value} if is_atom else {}  # type: ignore[union-attr]


def compare(attempt: Attempt, plain_outcome: Outcome) -> str | None:
    """How the captured run's result differs from the plain one, if it does."""
    tree, tensors, draws = plain_outcome
    if not attempt.draws.is_comparable_with(draws):
        return None
    captured = [(name, value) for name, value in attempt.results if isinstance(value, Tensor)]
    if len(captured) != len(tensors):
        return f"the result has {len(captured)} tensors instead of {len(tensors)}"
    for (name, got), want in zip(captured, tensors, strict=True):
        if how := difference(got, want):
            return f"`{name}` {how}"
    plain = {output_name(path): value for path, value in _plain_values(tree, ()).items()}
    values = {output_name(p): v for p, v in _plain_values(attempt.result_tree, ()).items()}
    for name, got in (values | dict(attempt.results)).items():
        want = plain.get(name, got)
        is_close = type(got) is type(want) is float and abs(got - want) <= 1e-3 * abs(want) + 1e-6
        if not is_close and not same_constant(got, want):
            return f"`{name}` is {got!r} instead of {want!r}"
    return None


def disagree(a: Attempt, b: Attempt) -> bool:
    """Whether two recorded runs gave other tensors."""
    tensors = [value for _, value in b.results if isinstance(value, Tensor)]
    return compare(a, Outcome(b.result_tree, tensors, b.draws)) is not None
