"""Getting a graph into a TensorBoard run, by its directory or through a writer."""

import gc
import os
import sys
import threading
from typing import Any

from . import _core
from ._errors import UsageError

# The modules that define a SummaryWriter, and those that have the Event class that it takes.
_EVENT_MODULES = {
    "torch.utils.tensorboard.writer": "tensorboard.compat.proto.event_pb2",
    "tensorboardX.writer": "tensorboardX.proto.event_pb2",
}


def _event_classes() -> dict[type, Any]:
    """By class of writer. Nobody can have a writer whose module is not imported."""
    return {
        sys.modules[writers].SummaryWriter: sys.modules[events].Event
        for writers, events in _EVENT_MODULES.items()
        if writers in sys.modules
    }


def _directory_of(writer: Any) -> Any:
    return writer.get_logdir() if hasattr(writer, "get_logdir") else writer.logdir


def _open_writer_on(directory: str) -> Any:
    """A writer of this process that is open on `directory`, or None.

    TensorBoard's Python loader would stop following its file once it saw a later one.
    """
    classes = tuple(_event_classes())
    # Each open writer has a thread and a file, which are cheaper to look for than it is.
    if not classes or threading.active_count() == 1 or not os.path.isdir(directory):
        return None
    if not any("tfevents" in name and ".truegraph." not in name for name in os.listdir(directory)):
        return None
    wanted = os.path.realpath(directory)
    for item in gc.get_objects():
        files = issubclass(type(item), classes) and getattr(item, "file_writer", None)
        if hasattr(files, "event_writer") and os.path.realpath(_directory_of(item)) == wanted:
            return item
    return None


def resolve(destination: Any) -> Any:
    """`destination` if it is an open writer; else its directory, as a str."""
    if isinstance(destination, tuple(_event_classes())):
        if destination.file_writer is not None:  # type: ignore[attr-defined]
            return destination
        destination = _directory_of(destination)
    if not isinstance(destination, str | bytes | os.PathLike):
        raise UsageError(
            "a graph goes to a log directory, or to a SummaryWriter of torch or tensorboardX, "
            f"not to a {type(destination).__name__}"
        )
    directory = os.fsdecode(destination)
    if "://" in directory:
        raise UsageError(f"{directory!r} is no local directory: pass an open SummaryWriter for it")
    return directory


def write(graph: _core.Graph, destination: Any) -> None:
    target = resolve(destination)
    if isinstance(target, str):
        target = _open_writer_on(target) or target
    if isinstance(target, str):
        _core.write_tensorboard(graph, os.fsencode(target))
        return
    event = next(event for kind, event in _event_classes().items() if isinstance(target, kind))
    files = target.file_writer
    # tensorboardX's `flush` does not wait for its queue, so there the events go around it.
    direct = getattr(getattr(files, "event_writer", None), "_ev_writer", None)
    files.flush()  # its earlier graphs decide the step of this one
    for message in _core.tensorboard_events(graph, os.fsencode(_directory_of(target))):
        (direct.write_event if direct else files.add_event)(event.FromString(message))
    files.flush()
