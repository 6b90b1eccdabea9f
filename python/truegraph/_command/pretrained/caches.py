"""A cache as plain tensors by layer, and back. Its structure comes from a real call."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

from torch import Tensor
from transformers import cache_utils

from ..._call import trees
from ..._errors import UnsupportedError

Layer = dict[str, Tensor]

# By the name in the file: the attributes that grow with the text, and those of a fixed size.
GROWING = {"key": "keys", "value": "values"}
FIXED = {"conv_state": "conv_states", "recurrent_state": "recurrent_states"}


def _places(layer: Any) -> Iterator[tuple[str, dict[Any, Any], Any]]:
    """Where each tensor is kept: its name in the file, a dict, and its key there."""
    for name, attribute in GROWING.items():
        yield name, vars(layer), attribute
    for name, attribute in FIXED.items():
        states = getattr(layer, attribute, {})
        for index in states:
            yield f"{name}_{index}" if index else name, states, index


def tensors_of(cache: Any) -> list[Layer]:
    return [
        {name: held[key] for name, held, key in _places(layer) if held.get(key) is not None}
        for layer in cache.layers
    ]


class Structure:
    """Makes caches like one that the model has filled."""

    def __init__(self, cache: Any) -> None:
        if not hasattr(cache, "layers"):
            raise UnsupportedError(f"the model's cache, a {type(cache).__name__}, has no layers")
        _refuse_other_tensors(cache)
        self._cache = cache
        self._cache = self.filled([dict.fromkeys(layer) for layer in tensors_of(cache)])

    def filled(self, layers: list[dict[str, Any]]) -> Any:
        cache = copy.copy(self._cache)
        cache.layers = [_copy_without_window(layer) for layer in cache.layers]
        for layer, tensors in zip(cache.layers, layers, strict=True):
            for name, held, key in _places(layer):
                tensor = tensors.get(name)
                if name in tensors:  # a state of fixed size is written in place
                    held[key] = tensor if name in GROWING or tensor is None else tensor.clone()
        return cache


def _copy_without_window(layer: Any) -> Any:
    """A sliding layer counts tokens in a Python int. A plain one keeps every position, which is
    what a runtime expects, and the model's mask applies the window."""
    if not getattr(layer, "is_sliding", False):
        fresh = copy.copy(layer)
    elif hasattr(layer, "conv_states"):
        fresh = cache_utils.LinearAttentionAndFullAttentionLayer()
    else:
        fresh = cache_utils.DynamicLayer()
    for name in vars(fresh):
        value = getattr(layer, name)
        setattr(fresh, name, dict(value) if isinstance(value, dict) else value)
    return fresh


def _refuse_other_tensors(cache: Any) -> None:
    known = {id(tensor) for layer in tensors_of(cache) for tensor in layer.values()}
    for path, tensor in trees.tensors_with_paths(cache):
        if tensor.ndim and tensor.numel() and id(tensor) not in known:
            raise UnsupportedError(
                f"the model's cache has the tensor `{trees.name_of(path)}`, which is no key, "
                "value, convolution state or recurrent state, so the usual files have no name for "
                "it. Pass the cache itself to `truegraph.export_onnx`."
            )
