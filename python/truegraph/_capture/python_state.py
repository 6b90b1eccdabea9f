"""Findings about what a run changes or draws from in Python, which its graph cannot follow."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor

from .. import _devices, _torch
from .._call.state import ABSENT, Change, State
from .._call.trees import ATOMS
from .._findings import Kind, RatedFinding, Severity
from .._record.numbers import is_symbolic
from .._record.session import Session
from .._record.wrapper import real
from .generators import Draws

_KEPT_NUMBERS = "and the graph keeps this call's numbers. Use PyTorch's random operators."


def _brief(value: object) -> str:
    value = real(value) if is_symbolic(value) else value
    return repr(value)[:40] if type(value) in ATOMS else ""


def of_change(change: Change, location: tuple[str, int] | None) -> RatedFinding:
    # Libraries mark what they have set up on a first call in a new, private attribute.
    is_new = change.before is ABSENT and str(change.key).startswith("_")
    is_set_up = is_new and not isinstance(change.after, Tensor)
    before, after = _brief(change.before), _brief(change.after)
    detail = f" from {before} to {after}" if before and after else ""
    message = (
        f"The call changes `{change.path}`{detail}, which the graph does not. It is this one "
        "call; keep state in a buffer to have it carried over."
    )
    severity = Severity.NOTE if is_set_up else Severity.WARNING
    return RatedFinding(Kind.PYTHON_STATE, change.path, message, location, severity)


def of_generators(session: Session, state: State, draws: Draws) -> Iterator[RatedFinding]:
    if draws.own() - {"torch"}:
        message = f"The model draws from Python's or NumPy's generator, {_KEPT_NUMBERS}"
        yield RatedFinding(Kind.PYTHON_STATE, "random", message, None)
    # The generators of PyTorch that outlive the call: the devices' own, and the model's.
    lasting = dict.fromkeys(map(_torch.generator_identity, _devices.default_generators()))
    for saved in state.generators:
        if isinstance(saved.generator, torch.Generator):
            lasting[_torch.generator_identity(saved.generator)] = saved
        elif saved.has_moved():
            message = f"The model draws from `{saved.path}`, {_KEPT_NUMBERS}"
            yield RatedFinding(Kind.PYTHON_STATE, saved.path, message, None)
    for identity, (_, first_state, location) in session.generators.items():
        if identity not in lasting:
            message = (
                "This generator is neither the model's nor an argument. The graph goes on "
                "drawing from it, and never makes or seeds it anew."
            )
            yield RatedFinding(Kind.PYTHON_STATE, "generator", message, location)
        elif (own := lasting[identity]) and not own.was(first_state):
            message = f"The model seeds `{own.path}`, which a graph cannot. Seed it outside."
            yield RatedFinding(Kind.PYTHON_STATE, "seed", message, location, Severity.BLOCKER)
