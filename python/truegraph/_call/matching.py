"""Checks that a later call has the form of the captured one, and finds its inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from .._errors import GuardError
from . import trees
from .arguments import same_constant
from .own_generators import is_generator
from .trees import Branch, Constant, Leaf, Path, Tree


class Matcher:
    """Takes a later call apart along the trees of the captured one."""

    def __init__(self, is_tensor: Sequence[bool]) -> None:
        self._is_tensor = is_tensor
        self.inputs: list[Any] = []
        self.containers: list[Any] = []

    def match_call(
        self, captured: Mapping[str, Tree], defaults: Mapping[str, Any], given: Mapping[str, Any]
    ) -> None:
        takes = f"the graph takes {', '.join(captured) or 'no arguments'}"
        for name, value in given.items():
            if name in captured:
                continue
            if name not in defaults or not same_constant(defaults[name], value):
                raise GuardError(f"`{name}` was not in the captured call: {takes}")
        for name, tree in captured.items():
            if name not in given and name not in defaults:
                raise GuardError(f"`{name}` is missing: {takes}")
            self._match(tree, given[name] if name in given else defaults[name], (name,))

    def _match(self, tree: Tree, value: Any, path: Path) -> None:
        name = trees.name_of(path)
        if isinstance(tree, Leaf):
            is_tensor = self._is_tensor[tree.index]
            if not (isinstance(value, Tensor) if is_tensor else type(value) is int):
                wanted = "a tensor" if is_tensor else "an int"
                raise GuardError(f"`{name}` must be {wanted}, not {type(value).__name__}")
            self.inputs.append(value)
        elif isinstance(tree, Constant):
            is_cycle = trees.is_container(tree.value) and not is_generator(tree.value)
            if not same_constant(tree.value, value) and not is_cycle:
                advice = ", or name it in `dynamic`" if type(tree.value) is int else ""
                raise GuardError(
                    f"`{name}` is {_brief(value)}, but the graph holds only for "
                    f"{_brief(tree.value)}. Capture again with this value{advice}."
                )
        elif isinstance(tree, Branch):
            self._match_branch(tree, value, path)

    def _match_branch(self, tree: Branch, value: Any, path: Path) -> None:
        name = trees.name_of(path)
        if type(value) is not tree.kind:
            raise GuardError(f"`{name}` must be a {tree.kind.__name__}, not {type(value).__name__}")
        self.containers.append(value)
        items, attributes = trees.contents(value)
        for children, entries in ((tree.items, items), (tree.attributes, attributes)):
            wanted, found = [key for key, _ in children], [key for key, _ in entries]
            # The model may have walked a mapping in its order, so that must be the same too.
            if wanted != found:
                raise GuardError(f"`{name}` has the parts {found}, but the graph takes {wanted}")
            for (key, child), (_, entry) in zip(children, entries, strict=True):
                self._match(child, entry, trees.child_path(value, path, key, entry))


def _brief(value: Any) -> str:
    text = "a tensor" if isinstance(value, Tensor) else repr(value)
    return text if len(text) <= 60 else text[:57] + "..."
