"""What one recorded run needs in order to stage statements."""

from __future__ import annotations

import collections
import contextlib
import dis
import functools
import operator
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, FrameType
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from .. import _locations, _torch, _undo
from .._locations import FileKind, Location, classify_file
from .._record import source
from .._record.numbers import Bool, hint, is_symbolic
from .._record.session import Session
from .._record.wrapper import OWN_ATTRIBUTES, Wrapper, real
from . import fingerprints, objects, sandbox
from .checkpoints import Checkpoint, RandomState
from .int_or_tensor import REASON, GiveUp, IntOrTensor, Totals
from .plan import Plan
from .sites import Abandon, Key, Refusal, Restart, Site
from .snapshots import Snapshot
from .values import Truth, is_state, is_tuple_of_values
from .watching import Watcher

SECONDS_FOR_A_SIDE = 15.0  # and twenty times the longest run so far
_DEEPEST = 24  # Protobuf's readers stop at 100 levels, and each `If` or `Loop` takes three
_REPEATS = 4  # of a guard, after which a run that will be repeated anyway is cut short
_NOWHERE = Location("", 0)
_UNTAKEN = "a path that the example does not take"


class _Current(threading.local):
    stager: Stager | None = None


current = _Current()


def running_site(part: str) -> Site:
    """For a branch or a loop that has no syntax tree, only the user's running line."""
    at = current.stager and Location.of(current.stager.recorder.location())
    return Site(Key(at or _NOWHERE, 0, part))


def _is_raised_by_model(error: BaseException) -> bool:
    """Whether a `raise` or an `assert` of the user's made it, and not an operator."""
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    if last is None or not isinstance(error, Exception):
        return False
    if isinstance(error, torch.jit.Error):
        return True
    code = last.tb_frame.f_code
    return (
        classify_file(code.co_filename) is FileKind.USER
        and code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"]
    )


def _refusal_for(error: BaseException) -> Refusal:
    place = _locations.of_error(error)
    message = str(error).partition("\n")[0][:200].rstrip(".")
    at = f" at {place.file.rpartition('/')[2]}:{place.line}" if place else ""
    reason = f"{_UNTAKEN} raises {type(error).__name__}{at}: {message}"
    return Refusal(reason, is_assertion=_is_raised_by_model(error))


def _forget_stale_variables() -> None:
    """Before Python 3.13, `f_locals` leaves a copy in the frame, whose references would count."""
    frame = sys._getframe().f_back if sys.version_info < (3, 13) else None
    while frame is not None:
        if source.is_rewritten(frame.f_code):
            frame.f_locals.clear()
        frame = frame.f_back


class Stager:
    def __init__(
        self, session: Session, plan: Plan, random_state: Callable[[], RandomState]
    ) -> None:
        self.session, self.recorder, self.plan = session, session.recorder, plan
        self._random_state = random_state
        self.snapshots: list[Snapshot] = []  # of the statements that are being staged
        self.checkpoints: list[Checkpoint] = []
        self.loop_depth = 0
        self.staged: dict[int, Site] = {}  # by number, in the order begun
        self.unstaged: dict[Key, str] = {}  # that keep a guard in this run, and why
        self.wanted: set[Location] = set()  # lines whose functions should be rewritten
        self._merged: dict[int, tuple[object, Site]] = {}  # what stands for several, by id
        self._copied: list[tuple[list[Any], objects.Contents, Site]] = []  # see `note_copied`
        self._items: list[tuple[Tensor, Site]] = []  # see `note_item`
        self._sources = WeakIdKeyDictionary()  # see `note_source`
        self.abandoned: Abandon | None = None  # kept, in case the model catches it
        self._has_restarted = False  # likewise
        self.at_end: list[Callable[[], None]] = []  # steps for `clean_up`
        self.totals = Totals()
        self._speculating: list[Site] = []
        self._guard_counts: collections.Counter[Location] = collections.Counter()
        self.watcher = Watcher(self.snapshots, self.abandon)

    def start(self, boundary: CodeType) -> None:
        """Lasts as long as the scope. `boundary` is the code that calls the model."""
        self.watcher.prepare(boundary)
        _undo.later(self._stop)
        self.session.staging = current.stager = self

    def finish(self, *kept: object) -> None:
        """After the model's call. `kept` is what the graph takes its outputs from."""
        if self.abandoned:
            raise self.abandoned
        if self._has_restarted:
            raise Restart
        if not self.staged:
            return
        self.check_copied()
        for item, site in self._items:
            if vars(item).keys() - OWN_ATTRIBUTES:
                self.abandon(site, "a list's length depends on it, and an item gets an attribute")
        for entry in Snapshot(Site(Key(_NOWHERE, 0, "")), kept, []).entries.values():
            for value in entry.before.values:
                kind = type(value)
                if kind is IntOrTensor or (is_state(kind) and hasattr(kind, "abandon")):
                    value.abandon("the model returns it")

    def _stop(self) -> None:
        self.session.staging = current.stager = None
        self._merged.clear()
        self._copied.clear()
        self._items.clear()

    def clean_up(self) -> None:
        """Once the graph has all that it takes from the model's state."""
        while self.at_end:
            self.at_end[-1]()
            self.at_end.pop()

    @property
    def lines_to_rewrite(self) -> set[Location]:
        return self.wanted | self.watcher.unrewritten_tests

    @property
    def is_speculating(self) -> bool:
        """Whether the running code is on a path that the example may not take."""
        return bool(self._speculating)

    # Conditions.

    def unguarded(self, function: Callable[..., Any], *args: object) -> Any:
        """Where the recorder would decide a condition, this gets it as a Bool."""
        self.recorder.keep_conditions(True)
        try:
            result = function(*args)
        finally:
            self.recorder.keep_conditions(False)
        if type(result) is Bool:
            self.watcher.start()
        return result

    def compare(self, comparison: Callable[[Any, Any], Any], a: Any, b: Any) -> Truth:
        return self.unguarded(comparison, a, b)

    def truth(self, value: Any) -> Truth:
        """`bool(value)`, with no guard."""
        kind = type(value)
        if kind in (Wrapper, Tensor, torch.nn.Parameter):
            if real(value).numel() != 1:
                return bool(value)
            is_nonzero = torch.ops.aten.is_nonzero.default
            if self.is_literal(value):
                return bool(self.read_literal(is_nonzero, value))
            value = self.unguarded(self.session.record, is_nonzero, value)
        elif kind is not Bool and is_symbolic(value):
            value = self.compare(operator.ne, value, 0)
        elif is_state(kind) and hasattr(kind, "length"):
            value = self.compare(operator.gt, value.length(), 0)
        if type(value) is not Bool:
            return bool(value)
        known = self.recorder.known_truth(value)
        return value if known is None else known

    def is_literal(self, tensor: Tensor) -> bool:
        """Whether the model's code alone gives its elements. In a loop, a pass may write to it."""
        is_rewritten = bool(self.plan.functions)  # else all is to be as without staging
        return is_rewritten and self.loop_depth == 0 and self.recorder.is_literal(tensor)

    def read_literal(self, operator: _torch.Operator, tensor: Tensor) -> object:
        """The plain number that it gives. The node is there for the check of aliases."""
        with self.synthesizing():
            return hint(self.unguarded(self.session.record, operator, tensor))

    def negated(self, truth: Truth) -> Truth:
        return self.recorder.number(truth.node.sym_not()) if type(truth) is Bool else not truth

    def both(self, a: Truth, b: Truth) -> Truth:
        if type(a) is not Bool:
            return a and b
        return self.recorder.number(a.node.sym_and(b))

    def either(self, a: Truth, b: Truth) -> Truth:
        return self.negated(self.both(self.negated(a), self.negated(b)))

    def are_known_equal(self, a: Any, b: Any) -> bool:
        if not (self.recorder.is_visible(a) and self.recorder.is_visible(b)):
            return False
        return a is b or self.truth(self.compare(operator.eq, a, b)) is True

    def decided(self, truth: Truth, is_assertion: bool = False) -> bool:
        """The example's outcome, with a guard."""
        if type(truth) is not Bool:
            return bool(truth)
        self.recorder.guard_truth(truth if truth.hint else self.negated(truth), is_assertion)
        return truth.hint

    def asserted(self, truth: Truth) -> bool:
        """For a condition without which the model raises. False only if it does so here."""
        if type(truth) is Bool and (truth.hint or self.is_speculating):
            self.recorder.guard_truth(truth, True)
            return True
        return self.decided(truth)

    @contextlib.contextmanager
    def synthesizing(self) -> Iterator[None]:
        """What is recorded in here is not the user's, and goes if nothing needs it."""
        before = self.recorder.synthesize(True)
        try:
            yield
        finally:
            self.recorder.synthesize(before)

    # Statements.

    @contextlib.contextmanager
    def snapshot(self, site: Site, roots: Sequence[Callable[..., object]]) -> Iterator[Snapshot]:
        if len(self.snapshots) == _DEEPEST:
            raise Refusal(f"it is inside {_DEEPEST} others")
        self.watcher.start()
        _forget_stale_variables()
        self.snapshots.append(Snapshot(site, roots, self.snapshots))
        self.note_staged(site)
        self.watcher.note_snapshot()
        try:
            yield self.snapshots[-1]
        finally:
            self.snapshots.pop()

    @contextlib.contextmanager
    def checkpoint(self) -> Iterator[Checkpoint]:
        self.checkpoints.append(Checkpoint(self.session, self._random_state))
        try:
            yield self.checkpoints[-1]
        finally:
            self.checkpoints.pop()

    def changes(
        self, site: Site, snapshot: Snapshot, checkpoint: Checkpoint
    ) -> dict[int, objects.Contents]:
        """What a side or a pass has changed. Abandons the statement if that cannot be merged."""
        changes, changed_opaque = snapshot.changes(), snapshot.changed_opaque()
        with _torch.Aside():
            if changed_opaque:
                holder, _ = changed_opaque[0]
                reason = f"it changes `{snapshot.name_of(id(holder))}`, a {type(holder).__name__}"
            elif checkpoint.random.python_has_drawn():
                reason = "it draws from Python's or NumPy's generator"
            elif checkpoint.has_other_settings():
                reason = "it changes a setting of PyTorch or Python"
            elif self.is_speculating and self.session.broken_watches():
                reason = "it writes to memory that an array shares"
            else:
                return changes
        if self.is_speculating:
            snapshot.restore(changes)
            for holder, before in changed_opaque:
                fingerprints.restore(holder, before)
        return self.abandon(site, reason)

    @contextlib.contextmanager
    def speculating(self, site: Site) -> Iterator[None]:
        self._speculating.append(site)
        try:
            yield
        finally:
            self._speculating.pop()

    def confined(self, work: Callable[[], Any]) -> Any:
        """Turns whatever goes wrong into a Refusal."""
        earlier = self.session.refusal
        try:
            self.watcher.hear_native_calls(True)
            return sandbox.confined(work, SECONDS_FOR_A_SIDE + 20 * self.plan.longest_run)
        except sandbox.Overtime:
            self.abandon(self._speculating[-1], f"{_UNTAKEN} does not end")
        except Refusal as refusal:
            raise Refusal(f"{_UNTAKEN} {refusal}") from None
        except (Exception, SystemExit) as error:
            self.note_failure(error)
            raise _refusal_for(error) from None
        finally:
            self.watcher.hear_native_calls(sandbox.confinement.is_on)
            self.session.refusal = earlier  # a later one is of code that is not in the graph

    @staticmethod
    def is_violating() -> bool:
        """Whether the Refusal under way is that of a confinement around the statement."""
        return sandbox.confinement.violation is not None

    def note_failure(self, error: BaseException) -> None:
        """A function of PyTorch may have been given a Bool, or a list's stand-in."""
        if isinstance(error, TypeError) and (place := _locations.of_error(error)):
            self.wanted.add(place)

    def close_block(self, block: int) -> bool:
        """Returns whether it has guards."""
        self.recorder.close_block()
        return self.note_guards(block)

    def note_guards(self, block: int = -1) -> bool:
        sites = self.recorder.guard_sites(block)
        self.wanted.update(Location(*at) for at, is_assertion in sites if at and not is_assertion)
        return bool(sites)

    def abandon(self, site: Site, reason: str) -> NoReturn:
        self.abandoned = self.abandoned or Abandon(site, reason)
        raise Abandon(site, reason)

    def restart(self) -> NoReturn:
        self._has_restarted = True
        raise Restart

    def mixing(self, site: Site) -> GiveUp:
        """Notes a statement that makes an `IntOrTensor`."""
        self.note_staged(site)
        return functools.partial(self.abandon, site, REASON)

    def abandon_if_merged(self, tensor: object, reason: str) -> None:
        if id(tensor) in self._merged:
            _, site = self._merged[id(tensor)]
            self.abandon(site, reason)

    def has_more_to_rewrite(self) -> bool:
        return not self.is_speculating and any(map(self.plan.is_promising, self.lines_to_rewrite))

    def is_refused(self, site: Site) -> bool:
        """Whether an earlier run has shown that it cannot be staged."""
        return site.key in self.plan.refused

    def check_allowed(self, site: Site) -> None:
        if self.is_refused(site):
            raise Refusal(self.plan.refused[site.key])

    def note_staged(self, site: Site) -> None:
        self.staged[site.number] = site

    def keep_guard(self, site: Site, reason: object) -> None:
        self.unstaged.setdefault(site.key, str(reason))

    def note_merged(self, value: object, site: Site) -> None:
        if type(value) is Wrapper or is_tuple_of_values(value):
            self._merged[id(value)] = value, site

    def note_item(self, value: object, site: Site) -> None:
        """A stand-in has made it anew, where the real list gives the same object each time."""
        self.note_merged(value, site)
        if type(value) is Wrapper:
            self._items.append((value, site))

    def note_source(self, tensor: Tensor, site: Site) -> None:
        """A stand-in has a copy of it, where Python has the object itself."""
        self._sources[tensor] = site

    def note_copied(self, row: list[Any], site: Site) -> None:
        """It stands for a list inside a `ListStandIn`, which a change to it would not reach."""
        self._copied.append((row, objects.read(row), site))
        self._merged[id(row)] = row, site
        for inner in row:
            if type(inner) is list:
                self.note_copied(inner, site)

    def check_copied(self) -> None:
        for row, before, site in self._copied:
            if not before.is_unchanged_in(objects.read(row)):
                self.abandon(site, "a list's length depends on it, and a list inside it is changed")

    # What the session calls.

    def before_write(self, tensor: Tensor) -> None:
        for checkpoint in self.checkpoints:
            checkpoint.journal.save(tensor)

    def before_replace(self, tensor: Tensor) -> None:
        what = "the shape, `data` or `requires_grad` of a tensor"
        for snapshot in reversed(self.snapshots):
            if tensor in snapshot or type(tensor) is not Wrapper:
                self.abandon(snapshot.site, f"it changes {what} in place")
        self.abandon_if_merged(tensor, f"{what} from it is changed in place")
        if tensor in self._sources:
            self.abandon(self._sources[tensor], f"{what} that it keeps is changed in place")

    def on_identity(self, tensor: Tensor, asker: FrameType) -> None:
        """The code asks for something that belongs to the object, and not to its value."""
        if classify_file(asker.f_code.co_filename) is FileKind.USER:
            self.abandon_if_merged(tensor, "the model asks which tensor it has given")

    def on_guard(self) -> None:
        if line := self._line_to_rewrite():
            self._guard_counts[line] += 1
            if self._guard_counts[line] == _REPEATS:
                self._cut_short(line)

    def on_pin(self) -> None:
        frame, line = _locations.users_frame(), self._line_to_rewrite()
        if frame and line and source.is_loop_head(frame.f_code, frame.f_lasti):
            self._cut_short(line)

    def _line_to_rewrite(self) -> Location | None:
        line = Location.of(self.recorder.location())
        return line if line and self.plan.is_promising(line) else None

    def _cut_short(self, line: Location) -> None:
        """There is no use in unrolling a loop that the next run will stage."""
        frame = _locations.users_frame()
        if frame and source.top_statement(frame.f_code):
            self.wanted.add(line)
            self.restart()
