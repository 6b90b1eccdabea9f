"""The commonest functions, which the function mode records without a trip through the dispatcher.

Each is a generated binding that does nothing but call one overload for the arguments that fit its
schema. src/python/record/shortcut.c checks that they do, and leaves any other call to the
dispatcher.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch.nn import functional

from .. import _core, _torch
from .wrapper import Wrapper

_OPERATORS = """
    add.Tensor add_.Tensor sub.Tensor mul.Tensor div.Tensor pow.Tensor_Scalar neg matmul bmm addmm
    rsqrt sqrt exp sigmoid tanh relu softmax.int mean.dim sum.dim_IntList cat stack to.dtype view
    reshape expand permute transpose.int unsqueeze linear conv2d
    """.split()
_OVERLOADS = {name: overload for name, _, overload in (op.partition(".") for op in _OPERATORS)}


def _entries() -> Iterator[tuple[Any, _torch.Operator]]:
    for name, overload in _OVERLOADS.items():
        operator = getattr(getattr(torch.ops.aten, name), overload or "default")
        for owner in (functional,) if name in ("linear", "conv2d") else (torch, _torch.TensorBase):
            if hasattr(owner, name):
                yield getattr(owner, name), operator


SHORTCUTS = dict(_entries())
_SPECIAL_METHODS = {
    "__add__": "add",
    "__iadd__": "add_",
    "__matmul__": "matmul",
    "__mul__": "mul",
    "__neg__": "neg",
    "__radd__": "add",
    "__rmul__": "mul",
    "__sub__": "sub",
    "__truediv__": "div",
}


def add_to_wrappers() -> None:
    own = {name: name for name in _OVERLOADS}
    for name, function in (own | _SPECIAL_METHODS).items():
        if hasattr(_torch.TensorBase, function):
            binding = getattr(_torch.TensorBase, function)
            setattr(Wrapper, name, _core.Method(binding, getattr(Wrapper, name)))
