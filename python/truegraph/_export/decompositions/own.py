"""Decompositions that PyTorch lacks, or has only in a form that ONNX cannot follow."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ... import _torch
from . import accelerators, bins, convolutions, mathematics, matrices, quantization

aten = torch.ops.aten
Function = Callable[..., Any]


def _embedding_renorm(table: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    norms = torch.linalg.vector_norm(table, norm_type, 1)
    is_used = torch.zeros_like(norms, dtype=torch.bool).index_fill(
        0, indices.flatten().long(), True
    )
    scales = torch.where(is_used & (norms > max_norm), max_norm / (norms + 1e-7), 1)
    return table * scales[:, None]


def _combinations(x: Tensor, r: int, with_replacement: bool) -> Tensor:
    if r == 0:
        return x.new_empty(0)
    places = torch.meshgrid([torch.arange(x.size(0), device=x.device)] * r, indexing="ij")
    rises = torch.ones_like(places[0], dtype=torch.bool)
    for earlier, later in itertools.pairwise(places):
        rises = rises & (earlier <= later if with_replacement else earlier < later)
    return x[rises.nonzero()]


def _kron(a: Tensor, b: Tensor) -> Tensor:
    rank = max(a.ndim, b.ndim)
    pairs = list(zip(*([1] * (rank - x.ndim) + list(x.shape) for x in (a, b)), strict=True))
    a = a.reshape([size for outer, _ in pairs for size in (outer, 1)])
    b = b.reshape([size for _, inner in pairs for size in (1, inner)])
    return (a * b).reshape([outer * inner for outer, inner in pairs])


_BY_NAME: dict[str, Function] = {
    "combinations": _combinations,
    "kron": _kron,
    "embedding_renorm": _embedding_renorm,
    **accelerators.DECOMPOSITIONS,
    **bins.DECOMPOSITIONS,
    **convolutions.DECOMPOSITIONS,
    **mathematics.DECOMPOSITIONS,
    **matrices.DECOMPOSITIONS,
    **quantization.DECOMPOSITIONS,
}


def find(operator: _torch.Operator) -> Function | None:
    if any(argument.is_out for argument in _torch.schema(operator).arguments):
        return None
    name = str(operator).removeprefix("aten.")
    base = name.partition(".")[0]
    if base.startswith("_foreach_"):
        return _for_each(operator, base.removeprefix("_foreach_"))
    return _BY_NAME.get(name) or _BY_NAME.get(base)


def _for_each(operator: _torch.Operator, base: str) -> Function | None:
    """`_foreach_add(xs, ys)` is `add` for each place in the lists."""
    single = {"norm": torch.linalg.vector_norm}.get(base) or getattr(Tensor, base, None)
    if single is None:
        return None
    names = [argument.name for argument in _torch.schema(operator).arguments]

    def at(value: Any, name: str, place: int) -> Any:
        return value[place] if isinstance(value, list) or name == "scalars" else value

    def loop(*args: Any, **kwargs: Any) -> list[Tensor] | None:
        results = []
        for place in range(max(len(value) for value in args if isinstance(value, list))):
            operands = [at(value, name, place) for value, name in zip(args, names, strict=False)]
            if base.startswith(("addcmul", "addcdiv")):
                kwargs["value"] = operands.pop()
            if not isinstance(operands[0], Tensor):
                operands[0] = torch.scalar_tensor(operands[0], dtype=torch.result_type(*operands))
            results.append(single(*operands, **kwargs))
        return None if base.endswith("_") else results

    return loop
