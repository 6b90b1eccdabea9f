"""Undoing changes to the process, wherever an interrupt falls.

`with` and `finally` are not enough: Ctrl-C can come between a change and the `try` that covers it,
at the start of `__exit__`, or in the middle of the cleaning up. So each change first puts the step
that undoes it on its thread's stack. A scope runs its own steps as it ends, and the `guarded`
function around it runs any that an interrupt has left there.
"""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class _Thread(threading.local):
    def __init__(self) -> None:
        self.steps: list[Callable[[], object]] = []


_thread = _Thread()


def later(step: Callable[..., object], *args: object) -> None:
    """Has the innermost scope call `step(*args)` as it ends. Call this before making the change.

    The step must do no harm if the change was never made, or if it is called again.
    """
    _thread.steps.append(functools.partial(step, *args))


def enter(make_guard: Callable[..., AbstractContextManager[object]], *args: object) -> None:
    """Holds `make_guard(*args)`, one of PyTorch's C++ guards, until the innermost scope ends.

    Such a guard acts as it is made, and again as it dies, unless it has been left. So it is never
    in a variable, where a traceback would keep it alive, before the step that leaves it has it.
    """
    held: list[AbstractContextManager[object]] = []
    later(_leave, held)
    held.append(make_guard(*args))
    held[0].__enter__()


def _leave(guards: list[AbstractContextManager[object]]) -> None:
    for guard in guards:
        guard.__exit__(None, None, None)


class Scope:
    """As it ends, runs the steps that were added in it, last first."""

    def __enter__(self) -> None:
        self._steps = _thread.steps
        self._depth = len(self._steps)
        self._steps.append(self._mark)

    def _mark(self) -> None:
        """Stands below the scope's steps."""

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        # An abandoned generator leaves its scope when it is collected, long after the steps ran.
        if self._steps[self._depth : self._depth + 1] == [self._mark]:
            _unwind(self._steps, self._depth)


def _unwind(steps: list[Callable[[], object]], depth: int) -> None:
    """Runs all the steps above `depth`, and only then raises what the first to fail raised."""
    errors: list[BaseException] = []
    failed = None
    while len(steps) > depth:
        step = steps[-1]
        try:
            step()
        except BaseException as error:
            errors = errors or [error]
            # A signal's handler may raise an ordinary error too, so each step has a second chance.
            if step is not failed or not isinstance(error, Exception):
                failed = step
                continue
        steps.pop()
    if errors:
        raise errors.pop()


def guarded(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Makes each call a scope that runs all its steps, however often it is interrupted."""

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        steps = _thread.steps
        depth = len(steps)
        errors: list[BaseException] = []
        try:
            return function(*args, **kwargs)
        finally:
            # Python handles signals at calls, so there is none here outside the `try`.
            while steps[depth:]:
                try:
                    _unwind(steps, depth)
                except BaseException as error:
                    errors = errors or [error]
            if errors:
                raise errors.pop()

    return call


def scoped(
    function: Callable[Arguments, Generator[Result, None, None]],
) -> Callable[Arguments, AbstractContextManager[Result]]:
    """Like `contextlib.contextmanager`, with a scope around the generator.

    If an interrupt abandons the generator, it is closed in its turn, not when it is collected.
    """

    @contextlib.contextmanager
    @functools.wraps(function)
    def block(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Iterator[Result]:
        with Scope():
            body = function(*args, **kwargs)
            later(body.close)
            yield from body

    return block
