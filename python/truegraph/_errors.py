"""What truegraph raises when it refuses, and warns with."""


class Error(Exception):
    """truegraph cannot do what was asked. The message says why, where, and what would help."""


class UsageError(Error, ValueError):
    """An argument is wrong, or a file is malformed."""


class UnsupportedError(Error):
    """The model does something that a graph, or the chosen format, cannot express."""


class GuardError(Error):
    """The graph is not the program for these inputs."""


class GraphWarning(UserWarning):
    """A graph was written, and there is something to know about it."""
