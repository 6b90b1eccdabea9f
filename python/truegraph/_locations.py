"""Which source files are the user's."""

from __future__ import annotations

import enum
import functools
import inspect
import linecache
import os
import sys
import traceback
from types import FrameType
from typing import Any, NamedTuple

import torch

from . import _core


class Location(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{shown_name(self.file)}:{self.line}"

    @staticmethod
    def of(pair: tuple[str, int] | None) -> Location | None:
        return Location(shown_name(pair[0]), pair[1]) if pair else None


class FileKind(enum.IntEnum):
    USER = _core.USER_FILE
    TORCH = _core.TORCH_FILE
    OTHER = _core.OTHER_FILE  # truegraph's own, Python's, or NumPy's


_OWN = os.path.dirname(__file__) + os.sep
_OWN_MODELS = _OWN + os.path.join("_command", "pretrained", "")  # the steps of decoders
_TORCH = os.path.dirname(torch.__file__) + os.sep
_STANDARD = os.path.dirname(os.__file__) + os.sep
_TORCH_MODELS = (_TORCH + "nn" + os.sep, _TORCH + "functional.py")


@functools.lru_cache(maxsize=4096)
def classify_file(name: str) -> FileKind:
    if name == _TORCH + "_ops.py":  # its line would be the same for every call of `torch.ops`
        return FileKind.OTHER
    if name.startswith(_TORCH):
        return FileKind.TORCH
    if name.startswith(_OWN_MODELS):
        return FileKind.USER
    is_standard = name.startswith(_STANDARD) and "-packages" not in name
    is_numpy = f"-packages{os.sep}numpy{os.sep}" in name
    if name.startswith((_OWN, "<frozen ")) or is_standard or is_numpy:
        return FileKind.OTHER
    return FileKind.USER


_cell_files: dict[str, str] = {}  # by the name that is shown for each


def shown_name(file: str) -> str:
    """A notebook's cell is "Cell In[3]", as in its tracebacks, and not a temporary file."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    name_cell = getattr(shell and shell.compile, "format_code_name", None)  # since IPython 8
    words = name_cell(file) if name_cell else None
    if not words:
        return file
    _cell_files[" ".join(words)] = file
    return " ".join(words)


def file_named(shown: str) -> str:
    """The reverse of `shown_name`."""
    return _cell_files.get(shown, shown)


def source_of(name: str) -> str:
    """The text of a cell or of a `.py` file; empty for anything else, whatever a graph names."""
    if name in _cell_files:
        return "".join(linecache.getlines(_cell_files[name]))
    is_python = name.endswith(".py") and os.path.isfile(name)
    return "".join(linecache.getlines(name)) if is_python else ""


@functools.lru_cache(maxsize=4096)
def may_be_model(name: str) -> bool:
    return classify_file(name) is FileKind.USER or name.startswith(_TORCH_MODELS)


def caller() -> FrameType:
    """The innermost running frame that is not truegraph's."""
    frame = sys._getframe(1)
    while frame.f_back and (name := frame.f_code.co_filename).startswith(_OWN):
        if name.startswith(_OWN_MODELS):
            break
        frame = frame.f_back
    return frame


def is_own(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_OWN)


def users_frame() -> FrameType | None:
    """The innermost running frame of the user's."""
    frame: FrameType | None = sys._getframe(1)
    while frame and classify_file(frame.f_code.co_filename) is not FileKind.USER:
        frame = frame.f_back
    return frame


def of_definition(model: Any) -> Location | None:
    code = getattr(inspect.unwrap(getattr(model, "forward", model)), "__code__", None)
    return Location(shown_name(code.co_filename), code.co_firstlineno) if code else None


def of_error(error: BaseException) -> Location | None:
    """The user's innermost line in the traceback."""
    lines = [
        Location(shown_name(frame.f_code.co_filename), line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if classify_file(frame.f_code.co_filename) is FileKind.USER
    ]
    return lines[-1] if lines else None


def at(location: tuple[str, int] | None) -> str:
    """The last line of a message."""
    return f"\n  at {Location(*location)}" if location else ""
