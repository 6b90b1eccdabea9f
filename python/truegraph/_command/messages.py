"""What the command prints, and its errors for what it cannot find or load."""

from __future__ import annotations

import contextlib
import importlib.util
import sys
import warnings
from collections.abc import Iterator
from typing import IO

from .._errors import Error, GraphWarning, UsageError
from .._findings import printable


def say(text: str, file: IO[str] | None = None) -> None:
    print("\n".join(map(printable, text.split("\n"))), file=file or sys.stderr, flush=True)


def warn(message: str) -> None:
    warnings.warn(message, GraphWarning, stacklevel=2)


def require(purpose: str, *packages: str) -> None:
    if missing := [name for name in packages if importlib.util.find_spec(name) is None]:
        raise UsageError(f"{purpose} needs more packages: pip install {' '.join(missing)}")


@contextlib.contextmanager
def loading(source: str) -> Iterator[None]:
    """Loaders raise errors of every class."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        raise UsageError(f"cannot load {source}: {type(error).__name__}: {error}") from error
