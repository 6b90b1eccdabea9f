"""One call of a model: its arguments' names, its tensors, and which of their axes are dynamic."""

from __future__ import annotations

import contextlib
import copy
import inspect
import sys
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from .. import _torch, _undo
from .._errors import UsageError
from . import trees
from .own_generators import is_generator
from .trees import Branch, Constant, Leaf, Path, Tree

Dynamic = Mapping[str, Mapping[int, str] | str]
Model = Callable[..., Any]
PARALLEL = (nn.DataParallel, nn.parallel.DistributedDataParallel)


def unwrapped(model: Any) -> Any:
    """The model inside DataParallel, DistributedDataParallel and `torch.compile`."""
    while True:
        inner = model.module if isinstance(model, PARALLEL) else _torch.uncompiled(model)
        if inner is model:
            return model
        model = inner


def input_device(model: Any) -> torch.device | None:
    """Where the wrappers that `unwrapped` takes off would move the arguments, if anywhere."""
    if not isinstance(model, PARALLEL):
        inner = _torch.uncompiled(model)
        return None if inner is model else input_device(inner)
    if (device := input_device(model.module)) or not model.device_ids:
        return device
    if isinstance(model, nn.DataParallel):
        return model.src_device_obj
    return torch.device(model.device_type, model.device_ids[0])


class Parameters:
    """Names the arguments of calls, and moves them to the model's `input_device`."""

    def __init__(self, model: Model) -> None:
        self._device, model = input_device(model), unwrapped(model)
        is_module = isinstance(model, torch.nn.Module)
        forward: Any = getattr(model, "forward", model) if is_module else model
        self._names: list[str] = []
        self._rest = "args"
        self.keywords: list[str] = []  # those that can be passed by name, in order
        self.defaults: dict[str, Any] = {}
        if hasattr(forward, "schema"):  # TorchScript
            self._names = [a.name for a in forward.schema.arguments if a.name != "self"]
            self.keywords = self._names
            return
        with contextlib.suppress(TypeError, ValueError):  # a builtin may have no signature
            for name, parameter in inspect.signature(forward).parameters.items():
                if parameter.kind is parameter.VAR_POSITIONAL:
                    self._rest = name
                elif parameter.kind <= parameter.POSITIONAL_OR_KEYWORD:
                    self._names.append(name)
                if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                    self.keywords.append(name)
                if parameter.default is not parameter.empty:
                    self.defaults[name] = parameter.default

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments in the order passed. Those of `*args` are `args.0`, `args.1`."""
        extra = (f"{self._rest}.{at}" for at in range(len(args) - len(self._names)))
        bound = dict(zip([*self._names, *extra], args, strict=False))
        if twice := bound.keys() & kwargs.keys():
            raise UsageError(f"`{min(twice)}` is passed both by position and by keyword")
        bound |= kwargs
        return _torch.moved(bound, self._device) if self._device else bound


def as_call(args: Any, kwargs: Mapping[str, Any] | None) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if isinstance(args, Tensor):
        args = (args,)
    if not isinstance(args, tuple | list):
        raise UsageError(
            f"`args` must be a tuple of arguments or one tensor, not {type(args).__name__}. "
            "Write `(argument,)` for one argument, and pass keyword arguments as `kwargs`."
        )
    if not isinstance(kwargs, Mapping | None):
        raise UsageError(f"`kwargs` must be a mapping of names, not {type(kwargs).__name__}")
    return tuple(args), dict(kwargs or {})


class _Patterns:
    """The keys of `dynamic`, in which `*` stands for any one part of a name."""

    def __init__(self, keys: Iterable[object]) -> None:
        self._order = {key: at for at, key in enumerate(keys) if isinstance(key, str)}
        # Where the stars are. Few of these stand for any number of keys.
        self._forms = {tuple(part == "*" for part in key.split(".")) for key in self._order}

    def matching(self, name: str) -> list[str]:
        parts = name.split(".")
        candidates = {
            ".".join("*" if is_star else part for is_star, part in zip(form, parts, strict=True))
            for form in self._forms
            if len(form) == len(parts)
        }
        return sorted(filter(self._order.__contains__, candidates), key=self._order.__getitem__)


@dataclass(eq=False, repr=False)
class Input:
    name: str
    value: Any  # a tensor, or an int
    symbols: dict[int, str]  # by axis; an int's is under 0


class Call:
    """A model bound to its arguments. All that a capture does starts from one of these."""

    def __init__(
        self,
        model: Model,
        args: object,
        kwargs: Mapping[str, Any] | None,
        dynamic: Dynamic | None = None,
    ) -> None:
        if not callable(model):
            raise UsageError(
                f"the model must be a module or a function, not {type(model).__name__}"
            )
        self.model = unwrapped(model)
        self.parameters = Parameters(model)
        self.args, self.kwargs = as_call(args, kwargs)
        self._find_inputs(dynamic)

    def with_dynamic(self, dynamic: Dynamic | None) -> Call:
        call = copy.copy(self)
        call._find_inputs(dynamic)
        return call

    def with_arguments(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call:
        call = copy.copy(self)
        call.args, call.kwargs = tuple(args), dict(kwargs)
        call._find_inputs(self._dynamic)
        return call

    def _find_inputs(self, dynamic: Dynamic | None) -> None:
        if not isinstance(dynamic, Mapping | None):
            raise UsageError('`dynamic` must be a mapping such as {"x": {0: "batch"}}')
        self._dynamic = dict(dynamic or {})
        self._patterns = _Patterns(self._dynamic)
        self._unused = set(self._dynamic)
        self._taken: set[str] = set()
        self._ints: list[str] = []
        self.arguments = self.parameters.bind(self.args, self.kwargs)
        self.inputs: list[Input] = []
        self.stateful: list[tuple[str, Any]] = []  # the callables and generators, by name
        flattener = trees.Flattener(self._leaf)
        self.trees = {name: flattener.walk(a, (name,)) for name, a in self.arguments.items()}
        self.containers = flattener.containers
        self._check_dynamic()

    def _leaf(self, path: Path, value: Any) -> Tree | None:
        is_tensor = isinstance(value, Tensor)
        is_collection = isinstance(value, list | tuple | dict)
        is_code = callable(value) and not (is_collection or isinstance(value, nn.Module | Tensor))
        if is_code or is_generator(value):
            self.stateful.append((trees.name_of(path), value))
            return Constant(value)
        if not is_tensor and type(value) is not int:
            return None
        name = trees.name_of(path)
        patterns = self._patterns.matching(name)
        if not is_tensor:  # axes under a wildcard are for the tensors among what it matches
            patterns = [
                p for p in patterns if p == name or not isinstance(self._dynamic[p], Mapping)
            ]
        if not is_tensor and not patterns:
            self._ints.append(name)
            return None
        self._unused.difference_update(patterns)
        symbols: dict[int, str] = {}
        for pattern in patterns:
            symbols |= _symbols(name, value, self._dynamic[pattern])
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        self.inputs.append(Input(name, value, symbols))
        return Leaf(len(self.inputs) - 1)

    def _check_dynamic(self) -> None:
        if self._unused:
            known = [one.name for one in self.inputs] + self._ints
            raise UsageError(
                f"`dynamic` names {min(map(repr, self._unused))}, but the call's tensors and ints "
                f"are: {', '.join(known[:40]) or 'none'}{', ...' if len(known) > 40 else ''}"
            )
        first: dict[str, tuple[int, str]] = {}
        for one in self.inputs:
            for axis, symbol in one.symbols.items():
                is_tensor = isinstance(one.value, Tensor)
                size = one.value.shape[axis] if is_tensor else one.value
                place = f"axis {axis} of `{one.name}`" if is_tensor else f"`{one.name}`"
                other_size, other_place = first.setdefault(symbol, (size, place))
                if size != other_size:
                    raise UsageError(
                        f"`dynamic` calls two sizes {symbol!r}: {other_place} is {other_size} and "
                        f"{place} is {size}. One name means one size; give them different names."
                    )

    @_undo.scoped
    def with_inputs(
        self, inputs: Sequence[Any]
    ) -> Generator[tuple[list[Any], dict[str, Any]], None, None]:
        """The caller's own arguments, holding `inputs` for now. Only tuples are made anew."""
        before = [(container, trees.contents(container)) for _, container in self.containers]
        _undo.later(_put_back, before)
        builder = trees.Builder(inputs)
        seen: set[int] = set()

        def put(tree: Tree, value: Any) -> Any:
            if not isinstance(tree, Branch):
                return inputs[tree.index] if isinstance(tree, Leaf) else value
            if id(value) in seen:  # one container passed twice is still two sets of inputs
                return builder.build(tree) if _has_leaf(tree) else value
            seen.add(id(value))
            if not _has_leaf(tree):
                return value
            items, attributes = trees.contents(value)
            old = [child for _, child in items + attributes]
            into = None if isinstance(value, tuple) else value
            return builder.assemble(tree, into, lambda child, at: put(child, old[at]))

        values = [put(self.trees[name], value) for name, value in self.arguments.items()]
        named = list(zip(self.arguments, values, strict=True))
        yield values[: len(self.args)], dict(named[len(self.args) :])


def _put_back(saved: list[tuple[Any, trees.Contents]]) -> None:
    for container, contents in saved:
        if trees.differ(contents, trees.contents(container)):
            trees.fill(container, *contents)


def _has_leaf(tree: Tree) -> bool:
    if isinstance(tree, Branch):
        return any(_has_leaf(child) for _, child in (*tree.items, *tree.attributes))
    return isinstance(tree, Leaf)


def _symbols(name: str, value: Any, given: Any) -> dict[int, str]:
    if not isinstance(value, Tensor):
        if not isinstance(given, str) or not given:
            raise UsageError(f'`{name}` is an int, so `dynamic` takes one name for it, such as "n"')
        return {0: given}
    if not isinstance(given, Mapping):
        raise UsageError(
            f'`{name}` is a tensor, so `dynamic` takes its axes, such as {{0: "batch"}}'
        )
    rank = value.ndim
    for axis, symbol in given.items():
        if type(axis) is not int or not -rank <= axis < rank:
            axes = f"axes 0 to {rank - 1}" if rank else "no axes"
            raise UsageError(f"`dynamic` names axis {axis!r} of `{name}`, which has {axes}")
        if not isinstance(symbol, str) or not symbol:
            raise UsageError(
                f'`dynamic` must name axis {axis} of `{name}` with a string such as "batch", '
                f"not {symbol!r}"
            )
    return {axis % rank: symbol for axis, symbol in given.items()}


def same_constant(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(a, numpy.ndarray):
        return a.dtype == b.dtype and a.shape == b.shape and a.tobytes() == b.tobytes()
    return repr(a) == repr(b) if isinstance(a, float) else bool(a == b)
