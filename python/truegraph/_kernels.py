"""What the C core asks of PyTorch: schemas, kernels, and the bytes of tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from . import _memory, _quantization, _torch
from ._errors import UnsupportedError

# The schema; whether the operator is random; whether its results' sizes depend on data.
Declaration = tuple[str, bool, bool]


def declaration(operator: _torch.Operator) -> Declaration:
    return (
        str(_torch.schema(operator)),
        torch.Tag.nondeterministic_seeded in operator.tags,
        torch.Tag.dynamic_output_shape in operator.tags,
    )


def overloads(space: str, base: str) -> list[_torch.Operator]:
    packet = getattr(getattr(torch.ops, space), base, None)
    names = packet.overloads() if hasattr(packet, "overloads") else []  # type: ignore[union-attr]
    return [getattr(packet, name) for name in names]


@functools.lru_cache(maxsize=1024)
def _aten_schemas(base: str) -> tuple[Declaration, ...]:
    return tuple(map(declaration, overloads("aten", base)))


def schemas(space: str, base: str) -> tuple[Declaration, ...]:
    if space == "aten":
        return _aten_schemas(base)
    return tuple(map(declaration, overloads(space, base)))


def kernel(space: str, base: str, overload: str) -> Callable[..., Any]:
    if space == "truegraph":
        if base == "overlay":
            return _memory.overlay
        if base == "symbolic":
            return call_forward
        if own := _quantization.OPERATORS.get(f"{base}.{overload}" if overload else base):
            return _torch.kernel(own)
    packet = getattr(getattr(torch.ops, space), base, None)
    operator = getattr(packet, overload or "default", None)
    if operator is None:
        raise UnsupportedError(
            f"PyTorch has no operator {space}::{base}. Import the library that defines it."
        )
    return _torch.kernel(operator)


def call_forward(inputs: list[Tensor], forward: Callable[..., Any], *_: object) -> Any:
    """The kernel of an `autograd.Function` that is one node."""
    return forward(inputs)


def _copied(value: Any) -> Any:
    if isinstance(value, list):
        return [_copied(item) for item in value]
    return value.clone() if isinstance(value, Tensor) else value


def on_copies(
    mutating: Callable[..., Any], written: Sequence[int | str], kept: Sequence[bool]
) -> Callable[..., Any]:
    """A kernel that gives the `kept` returns of `mutating`, then its `written` arguments."""

    def functional(*args: Any, **kwargs: Any) -> list[Any]:
        given: dict[Any, Any] = dict(enumerate(args)) | kwargs
        given |= {key: _copied(given[key]) for key in written}
        result = mutating(*(given[i] for i in range(len(args))), **{k: given[k] for k in kwargs})
        returns = [result] if len(kept) == 1 else result or ()
        results = [one for one, keep in zip(returns, kept, strict=True) if keep]
        return results + [given[key] for key in written if given[key] is not None]

    return functional


@functools.cache
def in_place(base: str) -> Callable[..., Tensor]:
    """`index_put`, `select_scatter` or `slice_scatter`, on the first argument itself."""
    if base == "index_put":
        return kernel("aten", "index_put_", "")
    views = {"select_scatter": ("select", "int"), "slice_scatter": ("slice", "Tensor")}
    take_part = kernel("aten", *views[base])

    def scatter(whole: Tensor, source: Tensor, *place: int | None) -> Tensor:
        take_part(whole, *place).copy_(source)
        return whole

    return scatter


def join(parts: list[Tensor], axis: int) -> Tensor:
    return torch.cat(parts, axis)


def owns_memory(tensor: Tensor) -> bool:
    """Whether no other tensor shows this one's memory, and none of its elements share a place."""
    return (
        type(tensor) is Tensor
        and tensor.layout is torch.strided
        and not tensor.requires_grad
        and tensor.is_contiguous()
        and _torch.is_sole_owner(tensor)
    )


def current(handle: Tensor | Callable[[], Tensor]) -> Tensor:
    """A weight: itself, or what the function finds in the model now."""
    return handle if isinstance(handle, Tensor) else handle()


def from_bytes(data: bytearray, dtype: torch.dtype, sizes: tuple[int, ...]) -> Tensor:
    if not data:
        return torch.empty(sizes, dtype=dtype, device="cpu")
    return torch.frombuffer(data, dtype=dtype).reshape(sizes)


def in_main_memory(tensor: Tensor) -> tuple[Tensor, int, int]:
    """A row-major tensor with these elements, its address, and its size in bytes."""
    with _torch.Aside():
        if tensor.is_meta:
            raise UnsupportedError(
                "the model is on the meta device, so its weights have no values to write. "
                "Load them first; drawing works without."
            )
        dense = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous()
        return dense, dense.data_ptr(), dense.nbytes
