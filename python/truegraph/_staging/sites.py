"""The statements that may be staged, and the ways in which staging one fails."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

from .._locations import Location

RETURNED, RESULT = "_tg_returned", "_tg_result"  # the variables that stand for a `return`

_numbers = itertools.count(1)


def variable_name(name: str) -> str:
    """For a message."""
    return "the result" if name == RESULT else f"`{name}`"


class Key(NamedTuple):
    """Names a statement in every rewriting of its function."""

    location: Location
    column: int
    part: str  # "branch", "loop", or a branch that one of those needs


@dataclass(eq=False, repr=False)
class Site:
    key: Key
    variables: frozenset[str] = frozenset()  # the function's own, which only its code reads
    live: frozenset[str] = frozenset()  # those that may be read afterwards
    live_after_return: frozenset[str] = frozenset()  # by a closure, or in a `finally`
    raising_side: bool | None = None  # the outcome that leads straight to a `raise`
    is_in_try: bool = False  # so that a `raise` in it may not be the end
    can_take_rest: bool = False  # what follows it in its block could move into both sides
    number: int = field(default_factory=lambda: next(_numbers))

    def part(self, name: str) -> Site:
        return Site(self.key._replace(part=name), self.variables, self.live, self.live_after_return)


# These three are no Exceptions, so that a model does not catch them.


class Restart(BaseException):
    """The run ends early, since the plan has changed and the model will be recorded again."""


class Abandon(BaseException):
    """A statement was staged, and turns out to need its guard. That takes another run."""

    def __init__(self, site: Site, reason: str) -> None:
        super().__init__(reason)
        self.site, self.reason = site, reason


class Refusal(BaseException):
    """The statement that is being staged keeps its guard. The message says why."""

    def __init__(self, reason: str, is_assertion: bool = False) -> None:
        super().__init__(reason)
        self.is_assertion = is_assertion  # the model itself raises on the other path


class Conflict(Exception):
    """Two states of a variable or an object have no common form. The message names the two."""


class CannotRewrite(Exception):
    """The message says what the function does."""
