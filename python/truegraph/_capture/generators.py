"""The global random generators of PyTorch, Python and NumPy, and who draws from them.

A run puts them back as they were. But all threads share them, and one that has drawn meanwhile
would then get the same numbers again. So a generator that another thread uses is left as it is.
"""

from __future__ import annotations

import contextlib
import functools
import random
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from .. import _devices, _torch, _undo

Library = Literal["torch", "random", "numpy"]
LIBRARIES: tuple[Library, ...] = ("torch", "random", "numpy")
TorchStates = dict[torch.Generator, Tensor]


def _torch_states() -> TorchStates:
    return {generator: generator.get_state() for generator in _devices.default_generators()}


def _differ(before: TorchStates, after: TorchStates) -> bool:
    with _torch.Aside():
        return not all(torch.equal(before[one], after[one]) for one in before.keys() & after.keys())


def _have_moved(states: TorchStates) -> bool:
    return _differ(states, _torch_states())


def _numpy_state() -> Any:
    state = sys.modules["numpy.random"].get_state() if "numpy.random" in sys.modules else None
    return state if isinstance(state, tuple) else None


class Generators:
    """The states of the global random generators."""

    def __init__(self) -> None:
        self._torch = _torch_states()
        self._python = random.getstate()
        self._numpy = _numpy_state()

    def torch_has_drawn(self) -> bool:
        return _have_moved(self._torch)

    def python_has_drawn(self) -> bool:
        """Whether this thread may have used the generator of `random` or of NumPy."""
        moved = self.moved() - {"torch"}
        return bool(moved and (_thread.draws is None or moved & _thread.draws.own()))

    def moved(self, later: Generators | None = None) -> set[Library]:
        """Those that are in another state in `later`; by default, now."""
        later = later or Generators()
        before, now = self._numpy, later._numpy
        answers: dict[Library, bool] = {
            "torch": _differ(self._torch, later._torch),
            "random": later._python != self._python,
            "numpy": before is not None and (now[2:] != before[2:] or (now[1] != before[1]).any()),
        }
        return {library for library, has_moved in answers.items() if has_moved}

    def restore(self, libraries: Sequence[Library] = LIBRARIES) -> None:
        """Leaves out those that the running `Draws` has seen another thread use."""
        moved = self.moved().intersection(libraries)
        if _thread.draws is not None:
            moved -= _thread.draws.shared()
        if "torch" in moved:
            for generator, state in self._torch.items():
                draw(generator.set_state, (state,), None)
        if "random" in moved:
            random.setstate(self._python)
        if "numpy" in moved:
            sys.modules["numpy.random"].set_state(self._numpy)


class StandIn(NamedTuple):
    """A function to have under a name for as long as the run lasts."""

    scope: dict[str, Any]
    name: str
    function: Callable[..., Any]


class Draws:
    """Tells one run's draws from those of the threads that were there before it."""

    def __init__(self) -> None:
        self.start = Generators()
        self.used: set[Library] = set()  # by the run; complete only once it has ended
        self._others = {thread.ident for thread in threading.enumerate()} - {threading.get_ident()}
        self._shared: set[Library] = set()
        self._expected = _torch_states()  # after the run's last draw

    def begin(self, libraries: Sequence[Library] = LIBRARIES) -> None:
        """Watches until the innermost scope of `_undo` ends, which restores these generators."""
        _undo.later(setattr, _thread, "draws", _thread.draws)
        _undo.later(self.start.restore, libraries)
        _undo.later(self.own)
        _thread.draws = self

    def shared(self) -> set[Library]:
        """The generators that another thread has used."""
        if _thread.draws is self and self._others and _have_moved(self._expected):
            self._shared.add("torch")
        return self._shared

    def own(self) -> set[Library]:
        """The generators that the run has used."""
        self.used |= self.start.moved() - self.shared()
        return self.used

    def is_comparable_with(self, later: Draws) -> bool:
        """Whether two runs have drawn from the same numbers, if they drew any."""
        disturbed = self.shared() | later.shared() | self.start.moved(later.start)
        return not disturbed & (self.used | later.used)

    def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Calls a function of the run's that may move PyTorch's generators."""
        if not self._others:
            return function(*args, **kwargs)
        self.shared()
        before = _torch_states()
        try:
            return function(*args, **kwargs)
        finally:
            self._expected = _torch_states()
            if _have_moved(before):
                self.used.add("torch")

    def watching_operators(self) -> contextlib.AbstractContextManager[None]:
        """For a run that is not recorded. The recorder calls `draw` by itself."""
        return _torch.dispatch_mode(self) if self._others else contextlib.nullcontext()

    def __torch_dispatch__(
        self, operator: _torch.Operator, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        may_draw = (
            torch.Tag.nondeterministic_seeded in operator.tags or operator.namespace != "aten"
        )
        return draw(operator, args, kwargs) if may_draw else operator(*args, **(kwargs or {}))

    def stand_ins(self) -> list[StandIn]:
        """For the functions that move a generator, so that it shows which thread calls them."""
        if not self._others:
            return []
        found = [
            StandIn(vars(owner), name, functools.partial(_seed, getattr(owner, name)))
            for owner, name in _devices.seeding_functions()
        ]
        # The other functions of `random` are methods that call these two.
        python = vars(random)["_inst"]
        for name in ("random", "getrandbits"):
            noting = functools.partial(self._note, "random", getattr(python, name))
            found += [StandIn(vars(owner), name, noting) for owner in (random, python)]
        numpy = vars(sys.modules["numpy.random"]) if "numpy.random" in sys.modules else {}
        for name in numpy.get("__all__", ()):
            is_method = isinstance(getattr(numpy[name], "__self__", None), numpy["RandomState"])
            if is_method and name != "get_state":
                noting = functools.partial(self._note, "numpy", numpy[name])
                found.append(StandIn(numpy, name, noting))
        return found

    def _note(
        self, library: Library, plain: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        (self._shared if threading.get_ident() in self._others else self.used).add(library)
        return plain(*args, **kwargs)


def _seed(plain: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return draw(plain, args, kwargs)


class _Thread(threading.local):
    draws: Draws | None = None


_thread = _Thread()


def draw(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any] | None
) -> Any:
    """Calls a function that may move PyTorch's generators, on behalf of this thread's run."""
    if _thread.draws is None:
        return function(*args, **(kwargs or {}))
    return _thread.draws.call(function, *args, **(kwargs or {}))
