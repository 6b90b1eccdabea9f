"""Which functions a capture rewrites, and which statements keep their guards, from run to run."""

from __future__ import annotations

import collections
import functools
import gc
import itertools
import operator
from collections.abc import Callable, Iterable
from types import CodeType, FunctionType
from typing import NamedTuple

from .._findings import Kind, RatedFinding
from .._locations import FileKind, Location, classify_file, file_named, shown_name
from .._record import source
from .sites import CannotRewrite, Key, Site

_MOST_DUPLICATIONS = 6  # each doubles what follows it


class Search(NamedTuple):
    """A call of `nonzero` on a vector."""

    found: object  # how many
    among: int


class BranchInLoop(Site):
    """Its test reads a variable that the loop around it does not assign."""


def hoisted(key: Key) -> Key:
    """In `taking_rest`: the whole loop around this branch moves into both of its sides."""
    return key._replace(part="loop around a branch")


class Plan:
    def __init__(self, rewrite: Callable[[CodeType, str, frozenset[Key]], CodeType]) -> None:
        self._rewrite = rewrite
        self.obstacles: dict[CodeType, str] = {}  # of functions that cannot be rewritten
        self.refused: dict[Key, str] = {}  # and why
        self.taking_rest: set[Key] = set()  # branches that are merged only at their block's end
        self.functions: dict[FunctionType, CodeType] = {}  # to be rewritten, with their own code
        self.longest_run = 0.0  # in seconds
        self.searches: list[Search] = []  # of this run
        self._lines: set[Location] = set()
        self._all_functions: dict[str, list[FunctionType]] = {}

    def is_promising(self, line: Location) -> bool:
        """Whether `want` has not had the line, and it is not in a function that is rewritten."""
        if line in self._lines or classify_file(line.file) is not FileKind.USER:
            return False
        return not any(
            code.co_filename == file_named(line.file) and line.line in _lines_of(code)
            for code in self.functions.values()
        )

    def want(self, lines: Iterable[Location]) -> bool:
        """Has the functions around these lines rewritten. Returns whether that changes anything."""
        count = len(self.functions)
        new = {one for one in lines if classify_file(one.file) is FileKind.USER} - self._lines
        self._lines |= new
        if not all([self._add_functions_at(line) for line in new]):
            self._all_functions = _functions_by_file()
            for line in new:
                self._add_functions_at(line)
        return len(self.functions) > count

    def _add_functions_at(self, line: Location) -> bool:
        """Returns whether any has the line."""
        in_file = self._all_functions.get(file_named(line.file), ())
        around = {
            function: code
            for function in in_file
            if (code := function.__code__).co_firstlineno <= line.line
            and line.line in _lines_of(code)
        }
        with_source = {one: code for one, code in around.items() if source.definition(code)}
        self.functions |= with_source
        if around and not with_source:
            innermost = max(around.values(), key=lambda code: code.co_firstlineno)
            self.obstacles[innermost] = "its source cannot be found, or has changed"
        return bool(around)

    def rewritten_code(self) -> dict[FunctionType, CodeType]:
        found = {}
        for function, code in self.functions.items():
            taking_rest = frozenset(
                key for key in self.taking_rest if file_named(key.location.file) == code.co_filename
            )
            try:
                found[function] = self._rewrite(code, code.co_filename, taking_rest)
            except CannotRewrite as obstacle:
                self.obstacles[code] = str(obstacle)
        return found

    def blame(self, site: Site, reason: str) -> bool:
        """Tries the next best way to stage the statement. Returns whether there was one."""
        ways = [site.key] if site.can_take_rest else []
        ways += [hoisted(site.key)] if type(site) is BranchInLoop else []
        untried = [way for way in ways if way not in self.taking_rest]
        if untried and len(self.taking_rest) < _MOST_DUPLICATIONS:
            self.taking_rest.add(untried[0])
            return True
        is_new = site.key not in self.refused
        self.refused.setdefault(site.key, reason)
        return is_new


def _functions_by_file() -> dict[str, list[FunctionType]]:
    """Code does not know its functions, and there may be many: closures, and wrapped originals."""
    found, everything = collections.defaultdict(list), gc.get_objects()
    is_function = map(operator.is_, map(type, everything), itertools.repeat(FunctionType))
    for function in itertools.compress(everything, is_function):
        found[function.__code__.co_filename].append(function)
    return found


def unrewritten(code: CodeType, obstacle: str) -> RatedFinding:
    message = f"The branches and loops of `{code.co_name}` keep their guards, since {obstacle}."
    return RatedFinding(
        Kind.UNSTAGED, "function", message, (shown_name(code.co_filename), code.co_firstlineno)
    )


def unstaged(key: Key, reason: str) -> RatedFinding:
    noun = "loop" if key.part.startswith("loop") else "branch"
    return RatedFinding(
        Kind.UNSTAGED, noun, f"This {noun} keeps its guard: {reason}.", key.location
    )


@functools.lru_cache(maxsize=1024)
def _lines_of(code: CodeType) -> set[int]:
    return {line for inner in source.nested_code(code) for _, _, line in inner.co_lines() if line}
