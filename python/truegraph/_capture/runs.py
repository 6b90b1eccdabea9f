"""`capture`: as many recorded runs as keep the sizes symbolic, then one plain call."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from .. import _core, _locations, _memory
from .._call.arguments import Call, Dynamic
from .._call.state import State, unwrapped
from .._errors import Error, UnsupportedError, UsageError
from .._findings import Comparison, RawFinding, Severity
from .._graph import Graph
from .._record.intercepts import NeedsAutograd
from .._record.symbolic_builtins import Shadows
from . import environment, plain_call
from .attempt import Attempt, Options, plain_alias

_MAX_RERUNS = 4


def capture(
    model: Any,
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic: Dynamic | None = None,
    backward: bool = False,
    check: bool = True,
) -> Graph:
    """The graph of `model(*args, **kwargs)`. The model and its arguments stay as they were.

    Args:
        model: A module, or any other callable.
        args: The positional arguments; a lone tensor may stand for them.
        kwargs: The keyword arguments.
        dynamic: The sizes that may differ later, as in `{"x": {0: "batch"}, "rows": "n"}`.
        backward: Also record the backward pass. `run` then returns the result, and a dict of
            gradients by the name of the parameter or input.
        check: Compare the result with that of one plain call.
    """
    return capture_with(
        model, args, kwargs, dynamic, Options(backward, has_autograd=backward), check
    )


def capture_with(
    model: Any, args: Any, kwargs: Any, dynamic: Dynamic | None, options: Options, check: bool
) -> Graph:
    graph, comparison = capture_unchecked(model, args, kwargs, dynamic, options, check)
    if blocker := comparison():
        _core.add_finding(graph._core, blocker)
    return graph


def capture_unchecked(
    model: Any, args: Any, kwargs: Any, dynamic: Dynamic | None, options: Options, check: bool
) -> tuple[Graph, Comparison]:
    """Leaves the plain call to the caller, who may have a better time for it."""
    if not callable(model):
        raise UsageError(f"the model must be a module or a function, not {type(model).__name__}")
    model = unwrapped(model)
    call = Call(model, args, kwargs, dynamic)
    with environment.exclusive(), torch.inference_mode(False):
        state = _materialized(model, call)
        attempt, recorded = _best_attempt(model, call, state, options, check)

    def comparison() -> RawFinding | None:
        with environment.exclusive(), torch.inference_mode(False):
            return _compare(model, call, state, attempt, recorded) if check else None

    return Graph(recorded, attempt.program), comparison


def _materialized(model: Any, call: Call) -> State:
    """Lazy modules get their weights as in any first call; all else that it does is undone."""
    state = State(model)
    lazy = [m for m in state.modules if isinstance(m, nn.modules.lazy.LazyModuleMixin)]
    if not any(module.has_uninitialized_params() for module in lazy):  # type: ignore[attr-defined]
        return state
    state.forget(lazy)
    ready = [t for _, _, t, _ in state.weights if not nn.parameter.is_lazy(t)]
    tensors = [one.value for one in call.inputs if torch.is_tensor(one.value)]
    journal = _memory.Journal([t for t in ready if not isinstance(t, nn.Parameter)] + tensors)

    def save(module: nn.Module, args: Any) -> None:
        for buffer in module.buffers(recurse=False):
            journal.save(buffer)

    hooks = [module.register_forward_pre_hook(save) for module in lazy]
    inputs = [plain_alias(i.value) if torch.is_tensor(i.value) else i.value for i in call.inputs]
    try:
        with environment.eager(state), call.with_inputs(inputs) as (args, kwargs), torch.no_grad():
            model(*args, **kwargs)
    finally:
        journal.restore()
        for hook in hooks:
            hook.remove()
    return State(model)


def _best_attempt(
    model: Any, call: Call, state: State, options: Options, check: bool
) -> tuple[Attempt, _core.Graph]:
    shadows = Shadows()
    attempt = Attempt(model, call, state, shadows, options)
    try:
        best = attempt, attempt.run()
    except NeedsAutograd:
        options = dataclasses.replace(options, has_autograd=True)
        return _best_attempt(model, call, state, options, check)
    except Error:
        raise
    except Exception as error:
        if check and _runs_plainly(model, call, state, attempt):
            raise UnsupportedError(
                f"the model runs, but not while it is captured: {type(error).__name__}: {error}"
                + _locations.at(_locations.of_error(error))
            ) from error
        raise
    tried = 0
    for _ in range(_MAX_RERUNS):
        if len(shadows) == tried:
            break
        tried = len(shadows)
        attempt = Attempt(model, call, state, shadows, options)
        try:
            rerun = attempt, attempt.run()
        except Exception:  # the model uses a shadowed name in another way; its sizes stay pinned
            break
        if plain_call.disagree(attempt, best[0]):
            break
        best = rerun
    return best


def _runs_plainly(model: Any, call: Call, state: State, attempt: Attempt) -> bool:
    try:
        plain_call.run(model, call, state, attempt)
    except Exception:
        return False
    return True


def _compare(
    model: Any, call: Call, state: State, attempt: Attempt, recorded: _core.Graph
) -> RawFinding | None:
    if any(torch.is_tensor(value) and value.is_meta for _, value in attempt.results):
        return None
    location = None
    try:
        difference = plain_call.compare(attempt, *plain_call.run(model, call, state, attempt))
    except Exception as error:
        difference = f"the model runs, but a plain call raises {type(error).__name__}: {error}"
        location = _locations.of_error(error)
    # A plain call reads whatever the memory held, so it is no measure then.
    if difference is None or _reads_uninitialized(recorded):
        return None
    message = (
        f"While it is captured, {difference}. The model can tell that it is captured, or keeps "
        "state outside its modules; `check=False` accepts the captured run."
    )
    location = location or _locations.of_definition(model)
    return "differs-from-eager", "", message, location, Severity.BLOCKER


def _reads_uninitialized(recorded: _core.Graph) -> bool:
    findings = _core.findings(_core.functionalize(recorded, True))
    return any(kind == "uninitialized-read" for kind, *_ in findings)
