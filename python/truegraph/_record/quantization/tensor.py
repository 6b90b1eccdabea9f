"""What a model gets in place of a quantized tensor: a wrapper of its integers, and their grid."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from ... import _quantization, _torch
from ..wrapper import Wrapper, mapped, real

if TYPE_CHECKING:
    from ..session import Session

_INTEGERS = {torch.quint8: torch.uint8, torch.qint8: torch.int8, torch.qint32: torch.int32}


class Grid(NamedTuple):
    """Two numbers, or two tensors of the graph: of one element, or one for each of `axis`."""

    scale: Any
    zero_point: Any
    dtype: torch.dtype
    axis: int | None = None


class Quantized(Tensor):
    """To PyTorch's C++ it has floats, since that would look for a quantizer in any other."""

    __class__ = Tensor  # type: ignore[assignment]
    __torch_function__ = _torch.no_torch_function
    integers: Tensor
    grid: Grid

    is_quantized = True
    dtype = property(lambda self: self.grid.dtype)  # type: ignore[assignment]
    shape = property(lambda self: self.integers.shape)  # type: ignore[assignment]

    @staticmethod
    def of(integers: Tensor, grid: Grid) -> Quantized:
        with _torch.Aside():
            made = _torch.make_wrapper(
                Quantized,
                integers.shape,
                (1,) * integers.ndim,
                0,
                dtype=torch.float32,
                device=integers.device,
                dispatch_sizes_strides_policy="strides",
                storage_size=0,
            )
        made.integers, made.grid = integers, grid
        return made

    def size(self, dim: Any = None) -> Any:
        return self.shape if dim is None else self.integers.size(dim)

    def numel(self) -> Any:
        return self.integers.numel()

    def is_floating_point(self) -> bool:
        return False

    def element_size(self) -> int:
        return self.integers.element_size()

    def is_contiguous(self, *args: Any, **kwargs: Any) -> bool:
        return self.integers.is_contiguous(*args, **kwargs)

    def to(self, *args: Any, **kwargs: Any) -> Tensor:
        plain = as_in_eager(self)
        with _torch.Aside():
            if plain.to(*args, **kwargs) is plain:
                return self
        return super().to(*args, **kwargs)

    def qscheme(self) -> Any:
        return torch.per_tensor_affine if self.grid.axis is None else torch.per_channel_affine

    def __len__(self) -> int:
        return len(self.integers)

    def __repr__(self) -> str:  # type: ignore[override]
        return f"quantized({self.integers!r}, dtype={self.dtype})"

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, operator: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        """Reached after the capture, by one that outlives it."""
        return operator(*mapped(as_in_eager, args), **mapped(as_in_eager, kwargs or {}))


def as_in_eager(value: Any) -> Any:
    """What an operand is in a plain call. A quantized one is a copy."""
    if type(value) is not Quantized:
        return real(value)
    scale, zero_point, _, axis = map(real, value.grid)
    with _torch.Aside():
        return _torch.quantized_from(real(value.integers), scale, zero_point, axis)


def is_quantized(value: object) -> bool:
    return isinstance(value, Tensor) and type(value) is not Wrapper and value.is_quantized


def integer_type(session: Session, dtype: torch.dtype) -> torch.dtype:
    if dtype not in _INTEGERS:
        session.refuse(f"{str(dtype).removeprefix('torch.')} tensors cannot be captured")
    return _INTEGERS[dtype]


def grid_of(session: Session, tensor: Tensor, name: str | None = None) -> Grid:
    """Of one of PyTorch's own. What it has for each channel becomes weights of the graph."""
    if tensor.qscheme() == torch.per_tensor_affine:
        return Grid(tensor.q_scale(), tensor.q_zero_point(), tensor.dtype)
    scales, zero_points = tensor.q_per_channel_scales(), tensor.q_per_channel_zero_points()
    return Grid(
        new_weight(session, scales.float(), "buffer", name and f"{name}_scale"),
        new_weight(session, zero_points, "buffer", name and f"{name}_zero_point"),
        tensor.dtype,
        tensor.q_per_channel_axis(),
    )


def new_weight(session: Session, tensor: Tensor, origin: str, name: str | None) -> Tensor:
    """For what a model holds only in a form that no graph can borrow."""
    tensor = tensor.detach()
    session.add_weight(origin if name else "constant", name, tensor, tensor)
    return tensor


def as_weight(session: Session, tensor: Tensor, name: str | None) -> Quantized:
    """One of PyTorch's own quantized tensors, copied into the graph."""
    integer_type(session, tensor.dtype)
    integers = new_weight(session, tensor.int_repr().contiguous(), "parameter", name)
    return Quantized.of(integers, grid_of(session, tensor, name))


def quantize(session: Session, x: Tensor, grid: Grid) -> Quantized:
    scale, zero_point, dtype, axis = grid
    stored = integer_type(session, dtype)
    if isinstance(scale, Tensor):
        operator = _quantization.QUANTIZE_BY_TENSORS
        return Quantized.of(session.record(operator, x, scale, zero_point, axis, stored), grid)
    return Quantized.of(session.record(_quantization.QUANTIZE, x, scale, zero_point, stored), grid)


def dequantize(session: Session, value: Any) -> Any:
    """Anything but a quantized tensor stays as it is."""
    if type(value) is not Quantized:
        return value
    scale, zero_point, _, axis = value.grid
    if isinstance(scale, Tensor):
        operator = _quantization.DEQUANTIZE_BY_TENSORS
        return session.record(operator, value.integers, scale, zero_point, axis)
    return session.record(_quantization.DEQUANTIZE, value.integers, scale, zero_point)


def quantize_dynamically(
    session: Session, x: Tensor, dtype: torch.dtype, *, reduce_range: bool
) -> Quantized:
    """On the grid that spans the tensor's own elements."""
    bounds, divisor = torch.iinfo(integer_type(session, dtype)), 2 if reduce_range else 1
    limits = bounds.min // divisor, bounds.max // divisor
    scale, zero_point = session.record(_quantization.CHOOSE_QPARAMS_FOR_TENSOR, x, *limits)
    return quantize(session, x, Grid(scale, zero_point, dtype))
