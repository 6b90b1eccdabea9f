"""`t[i]`, `t[i] = x` and `torch.tensor([...])`, without the pins that PyTorch's C++ would leave."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from .. import _torch
from .numbers import is_symbolic, pinned
from .ranges import Range
from .wrapper import mapped, pin_sizes, real

if TYPE_CHECKING:
    from .session import Session

aten = torch.ops.aten
_MASKS = (torch.bool, torch.uint8)
_PLAIN = frozenset({int, type(None), type(...)})


def _leaves(data: Any) -> list[Any]:
    if not isinstance(data, list | tuple):
        return [data]
    return [leaf for item in data for leaf in _leaves(item)]


def _is_recorded(leaf: Any) -> bool:
    return is_symbolic(leaf) or isinstance(leaf, Tensor)


def from_data(session: Session, make: Callable[..., Tensor], *args: Any, **options: Any) -> Tensor:
    """`torch.tensor(data)` and its kin, where `data`, the last of `args`, may hold sizes."""
    data = args[-1] if args else None
    if (indices := Range.of(data)) is not None:
        with _torch.Aside():
            like = make(*mapped(real, args[:-1]), [0], **options)
        # PyTorch makes floats of an empty list.
        if options.get("dtype") or len(args) > 1 or indices.length != 0:
            return indices.tensor(like.device).to(like.dtype).requires_grad_(like.requires_grad)
        return make([], **options)
    leaves = [] if isinstance(data, Tensor) else _leaves(data)
    if not any(map(_is_recorded, leaves)):
        return make(*args, **options)
    try:
        with _torch.Aside():
            example = make(*mapped(real, args), **options)
    except ValueError:  # the model may catch it, and other sizes may not raise it
        for leaf in leaves:
            if isinstance(leaf, Tensor):
                pin_sizes(leaf)
        raise
    if example.numel() != len(leaves):  # it holds arrays as well
        return make(*mapped(pinned, args), **options)
    kind: dict[str, Any] = {"dtype": example.dtype, "device": example.device}
    scalars = [
        leaf.detach().reshape(()).to(**kind, copy=True)
        if isinstance(leaf, Tensor)
        else torch.scalar_tensor(leaf, **kind)
        for leaf in leaves
    ]
    made = torch.stack(scalars) if example.ndim else scalars[0]
    made = made.reshape(example.shape) if example.ndim > 1 else made
    return made.requires_grad_(example.requires_grad)


def _as_number(session: Session, value: Any) -> Any:
    is_scalar = isinstance(value, Tensor) and value.ndim == 0 and value.dtype not in _MASKS
    is_index = is_scalar and not value.dtype.is_floating_point
    return session.recorder.number(aten.item.default(value)) if is_index else value


def _resolved(session: Session, item: Any, tensor: Tensor) -> Any:
    """One part of a subscript of `tensor`, with tensors that stand for numbers made numbers."""
    kind = type(item)
    if kind in _PLAIN:
        return item
    if kind is slice:
        if _PLAIN.issuperset(map(type, (item.start, item.stop, item.step))):
            return item
        return slice(*(_as_number(session, n) for n in (item.start, item.stop, item.step)))
    if (indices := Range.of(item)) is not None:
        return indices.tensor(tensor.device)
    if kind is list and any(map(is_symbolic, item)) and all(isinstance(n, int) for n in item):
        return from_data(session, torch.tensor, item)
    return _as_number(session, item)


def _is_scalar_mask(item: Any) -> bool:
    return isinstance(item, Tensor) and item.ndim == 0 and item.dtype in _MASKS


def _without_scalar_masks(tensor: Tensor, index: Any) -> tuple[Tensor, Any]:
    """PyTorch would read such a mask's value. It means a mask on a new axis of one element."""
    items = list(index) if type(index) is tuple else [index]
    if not any(map(_is_scalar_mask, items)):
        return tensor, index
    others = [item for item in items if not _is_scalar_mask(item)]
    spare = tensor.ndim - sum(map(_axes_taken, others))
    if spare < 0 or not all(map(_is_ordinary, others)):
        return tensor, index
    axis = 0
    for at, item in enumerate(items):
        if _is_scalar_mask(item):
            tensor, items[at] = tensor.unsqueeze(axis), item.unsqueeze(0)
        axis += spare if item is ... else _axes_taken(items[at])
    return tensor, tuple(items)


def get_item(session: Session, tensor: Tensor, index: Any) -> Tensor:
    tensor, index = _without_scalar_masks(tensor, index)
    if type(index) is tuple:
        return _subscript(tensor, [_resolved(session, item, tensor) for item in index])
    index = _resolved(session, index, tensor)
    if _would_pin(index):
        return _subscript(tensor, [index])
    return _torch.TensorBase.__getitem__(tensor, index)


def _would_pin(item: Any) -> bool:
    return is_symbolic(item.step if type(item) is slice else item)


def _subscript(tensor: Tensor, items: list[Any]) -> Tensor:
    view, rest = _apply_symbolic(tensor, items)
    return _torch.TensorBase.__getitem__(view, tuple(rest)) if rest or view is tensor else view


def _apply_symbolic(tensor: Tensor, items: list[Any]) -> tuple[Tensor, list[Any]]:
    """Takes the indices and steps that PyTorch would pin. Gives a view, and what is left to do."""
    if not any(map(_would_pin, items)):
        return tensor, items
    items = [_index_tensor(item, tensor.device) for item in items]
    spare = tensor.ndim - sum(map(_axes_taken, items))
    if spare < 0 or not all(map(_is_ordinary, items)) or sum(item is ... for item in items) > 1:
        return tensor, items
    axis, rest = 0, []
    for item in items:
        if is_symbolic(item):
            tensor = aten.select.int(tensor, axis, item)
            continue
        if _would_pin(item):
            tensor = aten.slice.Tensor(tensor, axis, item.start, item.stop, item.step)
            item = slice(None)
        rest.append(item)
        axis += spare if item is ... else _axes_taken(item)
    return tensor, rest


def _axes_taken(item: Any) -> int:
    if isinstance(item, Tensor) and item.dtype in _MASKS:
        return item.ndim
    return 0 if item is None or item is ... else 1


def _is_symbolic_int(item: Any) -> bool:
    return is_symbolic(item) and isinstance(item, int)


def _is_ordinary(item: Any) -> bool:
    if isinstance(item, Tensor):
        return item.ndim > 0
    return type(item) in _PLAIN or type(item) is slice or _is_symbolic_int(item)


def _split(tensor: Tensor, items: list[Any]) -> tuple[Tensor, list[Tensor | None]]:
    """The view that the basic parts of a subscript select, and the index tensors into it."""
    basic: list[Any] = []
    indices: list[Tensor | None] = []
    for item in items:
        if isinstance(item, Tensor):
            basic += [slice(None)] * _axes_taken(item)
            indices.append(item)
            continue
        basic.append(item)
        if item is ...:
            indices += [None] * (tensor.ndim - sum(map(_axes_taken, items)))
        elif item is None or type(item) is slice:
            indices.append(None)
    while indices and indices[-1] is None:
        indices.pop()
    is_whole = all(type(item) is slice and item == slice(None) for item in basic)
    return tensor if is_whole else _subscript(tensor, basic), indices


def _index_tensor(item: Any, device: torch.device) -> Any:
    """A sequence or an array of indices, or of booleans, as a tensor; anything else as it is."""
    if type(item) in (list, tuple, range):
        is_index = {*map(type, item)} in ({int}, {bool})
    else:
        is_index = hasattr(item, "__array_interface__") and item.ndim and item.dtype.kind in "bi"
    if not is_index:
        return item
    indices = torch.tensor(item, device=device)
    return indices if indices.dtype in (torch.bool, torch.int64) else indices.long()


def set_item(session: Session, tensor: Tensor, index: Any, value: Any) -> None:
    """PyTorch compares the two sides' sizes to find shortcuts, and each comparison is a guard."""
    tensor, index = _without_scalar_masks(tensor, index)
    parts = index if type(index) is tuple else (index,)
    items = [_index_tensor(_resolved(session, item, tensor), tensor.device) for item in parts]
    is_number = type(value) in (int, float) and tensor.dtype in (torch.float32, torch.float64)
    if not (is_number or _is_recorded(value)) or not all(map(_is_ordinary, items)):
        view, rest = _apply_symbolic(tensor, items)
        index = tuple(rest) if type(index) is tuple or view is not tensor else rest[0]
        return _torch.TensorBase.__setitem__(view, index, value)

    view, indices = _split(tensor, items)
    given = [item for item in indices if item is not None]
    if not isinstance(value, Tensor):
        if not given:
            view.fill_(value)
            return None
        value = torch.scalar_tensor(value, dtype=tensor.dtype, device=tensor.device)
    rank = view.ndim - sum(map(_axes_taken, given))
    rank += max((1 if item.dtype in _MASKS else item.ndim for item in given), default=0)
    while value.ndim > rank and value.shape[0] == 1:
        value = value.squeeze(0)
    if given:
        aten.index_put_.default(view, indices, value)
    else:
        view.copy_(value)
    return None


def unravel_index(session: Session, indices: Tensor, shape: Any) -> tuple[Tensor, ...]:
    """PyTorch's makes a `torch.Size` of plain numbers."""
    with _torch.Aside():
        torch.unravel_index(real(indices), mapped(real, shape))  # for its errors
    rest, coordinates = indices.long(), []
    for size in reversed([shape] if isinstance(shape, int) else shape):
        coordinates.append(rest % size)
        rest = rest // size
    return tuple(reversed(coordinates))
