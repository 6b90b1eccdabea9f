"""What the recorder needs to know of each operator, and those that are not simply one node."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from .. import _core, _kernels, _torch
from . import escapes
from .numbers import pinned
from .quantization import operators as quantization
from .signatures import base_name
from .wrapper import Wrapper, mapped, operands, real

if TYPE_CHECKING:
    from .session import Session

aten = torch.ops.aten
Special = Callable[["Session", _torch.Operator, Any, dict[str, Any] | None], Any]


def _unrecorded(session: Session, operator: Any, args: Any, kwargs: Any) -> Any:
    """Neither sizes nor elements decide the answer, or nothing that is recorded depends on it."""
    return operator(*mapped(real, args), **mapped(real, kwargs or {}))


def _measure(session: Session, operator: Any, args: Any, kwargs: Any) -> Any:
    name = base_name(operator)
    tensor, *axis = args
    answer: Any
    if name.endswith("size"):
        answer = list(tensor.shape)
    elif name.endswith("numel"):
        answer = math.prod(tensor.shape)
    elif name.endswith("stride"):
        answer = session.recorder.strides(tensor)
    else:
        answer = session.recorder.offset(tensor, real(tensor).storage_offset())
    answer = answer[axis[0]] if axis else answer
    return answer if name.startswith("sym_") else mapped(pinned, answer)


def _same_size(session: Session, operator: Any, args: Any, kwargs: Any) -> bool:
    return tuple(args[0].shape) == tuple(args[1].shape)


def _shape_as_tensor(session: Session, operator: Any, args: Any, kwargs: Any) -> Any:
    kind = {"dtype": torch.int64, "device": torch.device("cpu")}
    if not args[0].shape:
        return session.record(aten.zeros.default, [0], **kind)
    sizes = [session.record(aten.full.default, [1], size, **kind) for size in args[0].shape]
    return session.record(aten.cat.default, sizes)


def _first(session: Session, operator: Any, args: Any, kwargs: Any) -> Any:
    return args[0]


def _lazy_zeros(session: Session, operator: Any, args: Any, kwargs: Any) -> Any:
    """Autograd's zeros have no memory, which a kernel that is called from a mode would read."""
    return session.record(aten.zeros.default, *args, **(kwargs or {}))


def _literal(session: Session, operator: Any, args: Any, kwargs: Any) -> Any:
    """`torch.tensor(...)`. It is copied anew in each run, since the model may write to it."""
    (tensor,) = args
    if type(tensor) is Wrapper or session.knows(tensor):
        return session.record(aten.lift_fresh_copy.default, tensor)
    copy = session.record(aten.lift_fresh_copy.default, session.constant(tensor))
    escapes.watch_source(session, tensor, copy)
    return copy


def _item(session: Session, operator: Any, args: Any, kwargs: Any) -> Any:
    if not real(args[0]).is_complex():
        if session.staging and session.staging.is_literal(args[0]):
            return session.staging.read_literal(operator, args[0])
        return session.record(operator, *args)
    parts = session.record(aten.view_as_real.default, session.record(aten.clone.default, args[0]))
    escapes.guard_elements(session, parts)
    return real(args[0]).item()


def _view_in_place(session: Session, operator: Any, args: Any, kwargs: Any) -> Any:
    """`t_`, `unsqueeze_` and their kin: the view, which the same Python object then stands for."""
    name = base_name(operator)
    view = _functional_form(operator, name.removesuffix("_"))
    if view is None:
        session.refuse(f"`{name}` changes a tensor in a way that cannot be captured")
    return session.replace(args[0], session.record(view, *args, **(kwargs or {})))


def _set(session: Session, operator: Any, args: Any, kwargs: Any) -> Any:
    if len(args) != 2 or not isinstance(args[1], Tensor):
        session.refuse("`set_` with a storage cannot be captured. Use `as_strided` or `copy_`.")
    return session.replace(args[0], session.record(aten.alias.default, args[1]))


def _resize(session: Session, operator: Any, args: Any, kwargs: Any) -> Any:
    tensor, size = args
    size = mapped(session.recorder.number, list(size.shape if isinstance(size, Tensor) else size))
    count = math.prod(size)
    if tensor.numel() == 0:
        return session.replace(tensor, session.record(aten.new_empty.default, tensor, size))
    if not tensor.is_contiguous() or count > tensor.numel():
        session.refuse(
            "`resize_` can be captured only where it shrinks a contiguous tensor or fills an "
            "empty one. Use `torch.cat`, `F.pad` or `reshape`."
        )
    flat = session.record(aten.view.default, tensor, [-1])
    start = session.record(aten.slice.Tensor, flat, 0, 0, count)
    return session.replace(tensor, session.record(aten.view.default, start, size))


def _fill_diagonal(session: Session, operator: Any, args: Any, kwargs: Any) -> Any:
    """As a write to a view, which holds at any size."""
    tensor, value, *wraps = args
    if any(wraps) or real(tensor).ndim != 2:
        return session.record(operator, *args)
    session.record(aten.fill_.Scalar, session.record(aten.diagonal.default, tensor), value)
    return tensor


def _narrow_from_tensor(session: Session, operator: Any, args: Any, kwargs: Any) -> Any:
    tensor, dim, start, length = args
    start = session.record(aten.item.default, start)
    return session.record(aten.narrow.default, tensor, dim, start, length)


def _split_by_tensor(session: Session, operator: Any, args: Any, kwargs: Any) -> Any:
    """As the form that takes numbers, whose pieces have sizes that the graph can follow."""
    tensor, cuts, *dim = args
    operator(*mapped(real, args), **(kwargs or {}))  # for its errors
    if cuts.ndim == 0:
        form, numbers = aten.tensor_split.sections, session.record(aten.item.default, cuts)
    else:
        parts = session.record(aten.unbind.int, cuts)
        form = aten.tensor_split.indices
        numbers = [session.record(aten.item.default, part) for part in parts]
    return session.record(form, tensor, numbers, *dim, **(kwargs or {}))


def _functional_form(operator: Any, name: str) -> Any:
    """The overload of `name` with the same arguments, less `out` and perhaps with more options."""

    def arguments(candidate: Any) -> list[tuple[str, str]]:
        return [(a.name, str(a.type)) for a in _torch.schema(candidate).arguments if not a.is_out]

    options = {"dtype", "layout", "device", "pin_memory"}
    wanted = arguments(operator)
    for candidate in _kernels.overloads("aten", name):
        given = [a for a in arguments(candidate) if a in wanted or a[0] not in options]
        if given == wanted and not _torch.schema(candidate).is_mutable:
            return candidate
    return None


def _resizable(operator: Any, args: Any, kwargs: Any, targets: list[Tensor]) -> list[bool]:
    """Which `out` tensors may be resized: the empty ones, and those that nothing else shows."""
    inputs = [value for value in operands((args, kwargs)) if isinstance(value, Tensor)]
    if any(0 in real(target).shape for target in targets):
        return [0 in real(target).shape for target in targets]
    are_private = all(
        type(target) is Wrapper
        and _torch.is_sole_owner(real(target))
        and sum(real(one) is real(target) for one in inputs) == 1
        for target in targets
    )
    if not are_private or len(inputs) == len(targets):  # a factory's result has no other meaning
        return [are_private] * len(targets)
    if torch.Tag.nondeterministic_seeded in operator.tags:
        return [False] * len(targets)
    spares = {id(target): real(target).new_empty(0) for target in targets}
    with contextlib.suppress(RuntimeError, IndexError):  # the recorded call raises it
        operator(*mapped(real, args), **mapped(lambda v: spares.get(id(v), real(v)), kwargs))
        return [spares[id(target)].shape != real(target).shape for target in targets]
    return [False] * len(targets)


def _with_out(session: Session, operator: Any, args: Any, kwargs: Any) -> Any:
    """PyTorch resizes an `out` tensor of another shape, which then is simply the result."""
    names = [a.name for a in _torch.schema(operator).arguments if a.is_out]
    targets = [kwargs[name] for name in names if isinstance(kwargs.get(name), Tensor)]
    shapes = [real(target).shape for target in targets]
    is_replaced = _resizable(operator, args, kwargs, targets)
    is_resized = len(targets) == len(names) and any(is_replaced)
    functional = _functional_form(operator, base_name(operator)) if is_resized else None
    if functional is None:
        result = session.record(operator, *args, **kwargs)
        for target, shape in zip(targets, shapes, strict=True):
            if real(target).shape != shape:
                real(target).resize_(shape)
                session.refuse("an `out=` tensor has the wrong shape. Pass one of the result's.")
        return result
    options = {name: value for name, value in kwargs.items() if name not in names}
    if any(a.name == "layout" for a in _torch.schema(functional).arguments):
        options |= {"dtype": targets[0].dtype, "device": targets[0].device}
    results = session.record(functional, *args, **options)
    results = results if len(names) > 1 else [results]
    for target, result, may_resize in zip(targets, results, is_replaced, strict=True):
        is_shared = not _torch.is_sole_owner(real(target))
        if may_resize and not (is_shared and tuple(target.shape) == tuple(result.shape)):
            copy = session.record(aten.to.dtype, result, target.dtype, False, True)
            session.replace(target, copy)
        else:
            session.record(aten.copy_.default, target, result)
    return tuple(targets) if len(names) > 1 else targets[0]


_SPECIALS: dict[str, Special] = {
    "is_same_size": _same_size,
    "_shape_as_tensor": _shape_as_tensor,
    "detach_": _first,
    "lift_fresh": _literal,
    "_efficientzerotensor": _lazy_zeros,
    "item": _item,
    "_local_scalar_dense": _item,
    "fill_diagonal_": _fill_diagonal,
    "set_": _set,
    "resize_": _resize,
    "resize_as_": _resize,
    "narrow.Tensor": _narrow_from_tensor,
    "tensor_split.tensor_indices_or_sections": _split_by_tensor,
}


def _special_for(operator: Any, space: str, name: str) -> Special | None:
    traits = _core.operator_traits(str(_torch.schema(operator)))
    if traits["unrecorded"] or space in ("profiler", "prim"):
        return _unrecorded
    if traits["measures"]:
        return _measure
    if space == "aten" and (special := _SPECIALS.get(name) or _SPECIALS.get(operator.__name__)):
        return special
    if special := quantization.special_for(operator):
        return special
    if torch.Tag.inplace_view in operator.tags:
        return _view_in_place
    is_out = space == "aten" and any(a.is_out for a in _torch.schema(operator).arguments)
    return _with_out if is_out else None


class Description(NamedTuple):
    """What PyTorch says of an operator. `info_for` in src/python/record/dispatch.c reads it."""

    declaration: _kernels.Declaration
    kernel: Callable[..., Any]
    special: Special | None
    hides_autocast: bool
    takes_numbers: bool


@functools.lru_cache(maxsize=4096)
def describe_operator(operator: _torch.Operator) -> Description:
    schema = _torch.schema(operator)
    space, _, name = schema.name.partition("::")
    returns_alias = any(result.alias_info for result in schema.returns)
    return Description(
        declaration=_kernels.declaration(operator),
        kernel=_torch.kernel(operator),
        special=_special_for(operator, space, name),
        hides_autocast=_torch.is_composite(operator) and not returns_alias,
        takes_numbers=_torch.takes_numbers_as_tensors(operator),
    )
