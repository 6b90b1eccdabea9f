"""Keeps code that the example would not have run from acting outside the capture."""

from __future__ import annotations

import ast
import ctypes
import functools
import io
import logging
import os
import sys
import threading
import warnings
from collections.abc import Callable
from types import BuiltinFunctionType, ClassMethodDescriptorType, FrameType, MethodDescriptorType
from typing import Any

from .. import _core, _locations, _undo
from .._record import running
from .._record.text_flow import is_console
from .sites import Refusal

# The modules whose C functions only compute.
_PURE_MODULES = frozenset(
    """
    builtins math cmath torch torchvision numpy scipy truegraph itertools collections re gc sys time
    random unicodedata zlib binascii _abc _bisect _collections _contextvars _functools _heapq _json
    _operator _random _sre _struct _thread _typing _warnings _weakref _opcode _ast _string _codecs
    """.split()
)
_NATIVE = (MethodDescriptorType, ClassMethodDescriptorType)
_PURE_FUNCTIONS = frozenset({os.fspath, os.getpid, os.getcwd, os.stat, os.cpu_count})
_ACTING_FUNCTIONS = frozenset(
    """
    input breakpoint tofile dump start_new_thread start_joinable_thread interrupt_main sleep
    set_flush_denormal _set_float32_matmul_precision _set_fp32_precision_setter
    _set_cublas_allow_tf32 _set_cudnn_allow_tf32
    """.split()
)
_ACTING_EVENTS = (
    "os.",
    "shutil.",
    "socket.",
    "subprocess.",
    "ctypes.",
    "sqlite3.",
    "builtins.input",
    "_thread.start",
)
_LOOKING_EVENTS = ("os.listdir", "os.scandir", "os.walk")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
# Python code that sets up logging, or deals with C++, another thread or another process.
_ACTING_CODE = {
    "torch.serialization": ("save",),
    "torch.jit._serialization": ("save",),
    "torch.jit._script": ("save",),
    "logging": ("setLevel", "addHandler", "removeHandler", "addFilter", "removeFilter"),
    "threading": ("set", "clear", "wait", "join"),
    "queue": ("put", "get"),
    "concurrent.futures.thread": ("submit",),
    "concurrent.futures.process": ("submit",),
    "multiprocessing.queues": ("put", "get"),
}
_COLLECTIVES = ("torch.distributed.distributed_c10d", "torch.distributed._functional_collectives")


class Overtime(BaseException):
    """A side or a pass does not end."""


class _Confinement(threading.local):
    is_on = False
    violation: str | None = None  # kept, in case the model catches the Refusal


confinement = _Confinement()


def _forbid(what: str, frame: FrameType | None) -> None:
    """Raises Refusal, unless it is for an import or for truegraph's own work."""
    has_met_model = False
    while frame is not None and frame.f_code is not _run.__code__:
        file = frame.f_code.co_filename
        if file.startswith("<frozen importlib") or (_locations.is_own(frame) and not has_met_model):
            return
        has_met_model |= _locations.classify_file(file) is not _locations.FileKind.OTHER
        frame = frame.f_back
    confinement.violation = f"would act outside the model, through `{what}`"
    raise Refusal(confinement.violation)


def _home_of(function: BuiltinFunctionType) -> str:
    """The package that defines it."""
    owner = function.__self__
    classes = (*(owner.__mro__ if isinstance(owner, type) else ()), *type(owner).__mro__)
    natives = (one for one in classes if isinstance(vars(one).get(function.__name__), _NATIVE))
    return str(function.__module__ or next(natives, type(owner)).__module__).partition(".")[0]


def _prints_to_console(frame: FrameType) -> bool:
    found = running.expression(frame)
    if found is None or not isinstance(found.node, ast.Call):
        return not running.may_pass_a_stream(frame.f_code)
    for word in found.node.keywords:
        if word.arg in ("file", None):
            given = found.scope.meaning(word.value)
            stream = given.get("file") if word.arg is None and type(given) is dict else given
            if not is_console(stream):
                return False
    return True


def check_native_call(function: BuiltinFunctionType, frame: FrameType) -> bool:
    """For a function that is written in C. Returns whether no call of it needs a check."""
    home = _home_of(function)
    is_for_log_record = (home, function.__name__) == ("_asyncio", "current_task")
    if function is print:
        if _prints_to_console(frame):
            return False
    elif (home, function.__name__) == ("_thread", "acquire"):  # a failure may leave it locked
        if _locations.classify_file(frame.f_code.co_filename) is not _locations.FileKind.USER:
            return False
    elif home in _PURE_MODULES and function.__name__ not in _ACTING_FUNCTIONS:
        return home in sys.stdlib_module_names  # pybind11's functions all share one address
    elif is_for_log_record or (home == os.name and function in _PURE_FUNCTIONS):
        return True
    _forbid(function.__name__, frame)
    return False


def check_call(frame: FrameType) -> bool:
    """Returns whether the function acts outside the model."""
    name, module = frame.f_code.co_name, frame.f_globals.get("__name__", "")
    is_acting = name in _ACTING_CODE.get(module, ())
    if module in _COLLECTIVES:
        is_acting = not name.startswith(("_", "is_", "get_", "<", "default_pg", "WORLD"))
    if is_acting and confinement.is_on:
        _forbid(name, frame)
    return is_acting


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if not confinement.is_on:
        return
    if event == "open":
        if args[2] & _WRITING:
            _forbid("open", sys._getframe(1))
    elif event not in _LOOKING_EVENTS:
        _forbid(event, sys._getframe(1))


@functools.cache
def _listen() -> None:
    """Python cannot remove an audit hook. This one does nothing outside a confinement."""
    sys.addaudithook(_core.for_events(("open", *_ACTING_EVENTS), _audit))


class _Muted:
    """A standard stream, which other threads still write to."""

    def __init__(self, stream: io.TextIOBase) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return len(text) if confinement.is_on else self._stream.write(text)

    def flush(self) -> None:
        if not confinement.is_on:
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _unless_confined(
    plain: Callable[..., None], instead: Callable[[], object]
) -> Callable[..., object]:
    return lambda *args, **kwargs: instead() if confinement.is_on else plain(*args, **kwargs)


def mutings() -> list[tuple[object, str, object]]:
    """The attributes to replace while anything may be confined."""
    private: Any = warnings
    return [
        *(
            (sys, name, _Muted(stream))
            for name in ("stdout", "stderr")
            if (stream := getattr(sys, name))
        ),
        (logging.Logger, "handle", _unless_confined(logging.Logger.handle, lambda: None)),
        # `logging.warning` calls this, which works only once.
        (logging, "basicConfig", _unless_confined(logging.basicConfig, lambda: None)),
        # A warning that was not shown must not count as shown.
        (
            warnings,
            "_showwarnmsg",
            _unless_confined(private._showwarnmsg, private._filters_mutated),
        ),
    ]


def _interrupt(thread: int) -> None:
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Overtime))


def _run(work: Callable[[], Any]) -> Any:
    return work()


def confined(work: Callable[[], Any], seconds: float) -> Any:
    """Raises Refusal before `work` acts outside the model, and Overtime if it takes too long."""
    if confinement.is_on:
        return _checked(work)
    _listen()
    with _undo.Scope():
        timer = threading.Timer(seconds, _interrupt, (threading.get_ident(),))
        timer.daemon = True
        _undo.later(timer.cancel)
        timer.start()
        _undo.later(setattr, confinement, "is_on", False)
        confinement.is_on = True
        return _checked(work)


def _checked(work: Callable[[], Any]) -> Any:
    try:
        result = _run(work)
    finally:
        violation, confinement.violation = confinement.violation, None
    if violation:
        raise Refusal(violation)
    return result
