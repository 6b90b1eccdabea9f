"""Models with DTensors. The graph is one rank's: operators on its parts, and the collectives."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from typing import Any

from torch import Tensor

from .. import _torch, _undo
from .._record.intercepts import NeedsAutograd
from .._record.session import Session
from .._record.wrapper import Wrapper, has_symbols, operands

REFUSAL = (
    "the call takes or gives a DTensor, of which the graph has only this rank's part, so it can "
    "only be drawn. Use `to_local` and `DTensor.from_local` inside the call."
)


def _placement(tensor: Any) -> str:
    """Of a DTensor, as in "dp: Shard(dim=0), tp: Replicate()"."""
    names = tensor.device_mesh.mesh_dim_names
    if not names:
        return ", ".join(map(repr, tensor.placements))
    return ", ".join(f"{name}: {one!r}" for name, one in zip(names, tensor.placements, strict=True))


def note_placements(session: Session, tensors: Iterable[object]) -> None:
    """Of those that are DTensors."""
    for tensor in _dtensors_in(list(tensors)):
        local = _torch.local_part(tensor)
        if has_symbols(local):
            session.refuse("a DTensor cannot have a dynamic size. Leave out `dynamic`.")
        if type(local) is Wrapper or session.knows(local):
            session.recorder.set_placement(local, _placement(tensor))


class _DTensorMode:
    """A mode before the recorder, which lets a DTensor turn each operator into local ones."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def __torch_function__(
        self, function: Callable[..., object], types: Any, args: Any = (), kwargs: Any = None
    ) -> object:
        if not _torch.is_faking() and not _dtensors_in((args, kwargs)):
            return function(*args, **(kwargs or {}))
        with _torch.without_function_modes():
            result = function(*args, **(kwargs or {}))
            note_placements(self._session, [result])
        return result

    def __torch_dispatch__(
        self, operator: _torch.Operator, types: Any, args: Any = (), kwargs: Any = None
    ) -> object:
        if _torch.is_faking():  # DTensor works out a result's shape
            return operator(*args, **(kwargs or {}))
        if distributed := _dtensors_in((args, kwargs)):
            note_placements(self._session, distributed)
            return NotImplemented
        return self._session.recorder.__torch_dispatch__(operator, types, args, kwargs)


def _dtensors_in(value: object) -> list[Tensor]:
    return [one for one in operands(value) if _torch.is_distributed(one)]


@_undo.scoped
def recording(session: Session) -> Generator[None, None, None]:
    """`session.recording()`, which also takes DTensors if there can be any."""
    if not (session.has_autograd and _torch.may_be_distributed()):
        with session.recording():
            yield
        return
    mode = _DTensorMode(session)
    with session.recording(mode), _torch.function_mode(mode):
        yield


def local_part(session: Session, tensor: Tensor) -> Tensor:
    """What the graph has of a weight or an input."""
    if _torch.is_distributed(tensor) and not session.has_autograd:
        raise NeedsAutograd  # DTensor has rules for the operators below it, not for composites
    return _torch.local_part(tensor)


def like(example: object, wrapper: Any) -> Any:
    """What the model gets for the input `example`, of which the graph has `wrapper`."""
    return _torch.with_local_part(example, wrapper) if _torch.is_distributed(example) else wrapper
