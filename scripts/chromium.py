"""Headless Chromium, for tests and for screenshots.

It is driven through a pair of pipes, and can resolve no host but loopback.
"""

import base64
import contextlib
import fcntl
import itertools
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

PATIENCE = 180  # seconds, for any one step


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)


def wait_for(what: str, attempt: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE
    while not (result := attempt()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {PATIENCE} s for {what}")
        time.sleep(0.1)
    return result


@contextlib.contextmanager
def running(command: list[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a program, and ends it together with its children."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


class Tab:
    """One tab, over the DevTools protocol. `errors` collects what the page's scripts threw."""

    helpers = ""  # script that comes before each one that is evaluated

    def __init__(self, commands: int, replies: int) -> None:
        self.errors: list[str] = []
        self._commands, self._replies = commands, replies
        self._numbers = itertools.count(1)
        self._unread = b""
        self._session: dict[str, str] = {}
        tab = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", **tab, flatten=True)
        self._call("Runtime.enable")

    def _receive(self) -> dict[str, Any]:
        while b"\0" not in self._unread:
            is_ready = select.select([self._replies], [], [], PATIENCE)[0]
            if not (more := is_ready and os.read(self._replies, 1 << 20)):
                raise RuntimeError("Chromium does not answer")
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def _note(self, event: dict[str, Any]) -> None:
        thrown = []
        if event.get("method") == "Runtime.exceptionThrown":
            thrown = [event["params"]["exceptionDetails"].get("exception", {})]
        elif event.get("method") == "Runtime.consoleAPICalled":  # Angular only logs them
            thrown = [arg for arg in event["params"]["args"] if arg.get("subtype") == "error"]
        self.errors += [error.get("description", "an error") for error in thrown]

    def _call(self, method: str, **params: Any) -> dict[str, Any]:
        number = next(self._numbers)
        message = {"id": number, "method": method, "params": params, **self._session}
        os.write(self._commands, json.dumps(message).encode() + b"\0")
        while (reply := self._receive()).get("id") != number:
            self._note(reply)
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return reply["result"]

    def evaluate(self, script: str) -> Any:
        reply = self._call("Runtime.evaluate", expression=self.helpers + script, returnByValue=True)
        if "exceptionDetails" in reply:
            raise RuntimeError(reply["result"].get("description"))
        return reply["result"].get("value")

    def resize(self, size: tuple[int, int], scale: float = 1) -> None:
        metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": scale, "mobile": False}
        self._call("Emulation.setDeviceMetricsOverride", **metrics)

    def processor_seconds(self) -> float:
        """What the tab's process has used so far, on all its threads."""
        self._call("Performance.enable")
        metrics = self._call("Performance.getMetrics")["metrics"]
        return next(one["value"] for one in metrics if one["name"] == "ProcessTime")

    def screenshot(self) -> bytes:
        """A PNG."""
        return base64.b64decode(self._call("Page.captureScreenshot")["data"])


SomeTab = TypeVar("SomeTab", bound=Tab)


@contextlib.contextmanager
def browse(chromium: str, kind: type[SomeTab]) -> Iterator[SomeTab]:
    with contextlib.ExitStack() as stack:
        (their_commands, commands), (replies, their_replies) = os.pipe(), os.pipe()
        for descriptor in (commands, replies):
            stack.callback(os.close, descriptor)

        def place_pipes() -> None:
            # Chromium expects them as 3 and 4, which either may be at present.
            spares = [fcntl.fcntl(fd, fcntl.F_DUPFD, 5) for fd in (their_commands, their_replies)]
            for target, spare in enumerate(spares, start=3):
                os.dup2(spare, target)

        profile = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        command = [
            chromium,
            "--headless",
            "--remote-debugging-pipe",
            f"--user-data-dir={profile}",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--no-proxy-server",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-dev-shm-usage",
            "--disable-gpu",
            *(["--no-sandbox"] if os.geteuid() == 0 else []),  # root cannot have the sandbox
        ]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        try:
            stack.enter_context(running(command, preexec_fn=place_pipes, close_fds=False, **quiet))
        finally:
            os.close(their_commands)
            os.close(their_replies)
        yield kind(commands, replies)
