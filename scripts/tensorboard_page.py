"""The real TensorBoard's graph page in headless Chromium, for tests and for screenshots.

TensorBoard listens on loopback only. Chromium is driven through a pair of pipes, and can resolve
no other host.
"""

import base64
import contextlib
import fcntl
import itertools
import json
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PATIENCE = 180  # seconds, for any one step

# The page is made of nested shadow roots, which `querySelector` does not enter.
HELPERS = """
function element(tag) {
  const roots = [document];
  for (const root of roots)
    for (const item of root.querySelectorAll('*')) {
      if (item.localName === tag) return item;
      if (item.shadowRoot) roots.push(item.shadowRoot);
    }
}
function view() {
  const progress = element('tf-graph-board')?.progress;
  if (progress?.error) throw new Error(progress.msg);
  const canvas = element('tf-graph-scene')?.$.root;
  if (progress?.value !== 100 || !canvas) return null;
  const {width, height} = canvas.getBBox();
  const boxes = [...canvas.querySelectorAll('g.node:not(.bridge)')];
  const aside = boxes.filter(box => box.closest('.in-extract, .out-extract'));
  const names = list => list.map(box => box.dataset.name);
  return boxes.length ? {boxes: names(boxes), aside: names(aside), width, height} : null;
}
"""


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


@dataclass
class Server:
    url: str

    def get(self, route: str, **query: str) -> str:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        address = f"{self.url}/data/{route}?{urllib.parse.urlencode(query)}"
        with opener.open(address, timeout=PATIENCE) as reply:
            return reply.read().decode()

    def runs_with_graphs(self) -> set[str]:
        runs = json.loads(self.get("plugin/graphs/info"))
        return {name for name, run in runs.items() if run["run_graph"]}


@contextlib.contextmanager
def serve(logdir: Path, runs: set[str], *flags: str) -> Iterator[Server]:
    """Starts TensorBoard, and waits until it has the graphs of `runs`."""
    command = [sys.executable, "-m", "tensorboard.main", f"--logdir={logdir}", *flags]
    command += ["--host=127.0.0.1", "--port=0"]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        log = Path(scratch, "log")
        options = {"env": os.environ | {"TMPDIR": scratch}, "stderr": subprocess.STDOUT}
        with (
            log.open("w") as output,
            running(command, stdout=output, **options) as process,
        ):

            def announcement() -> re.Match[str] | None:
                if process.poll() is not None:
                    raise RuntimeError(f"TensorBoard did not start:\n{log.read_text()}")
                return re.search(r"(http://127\.0\.0\.1:\d+)/", log.read_text())

            server = Server(wait_for("TensorBoard", announcement)[1])
            wait_for("the graphs to load", lambda: runs <= server.runs_with_graphs())
            yield server


@dataclass
class View:
    """What the page has drawn."""

    boxes: list[str]
    aside: list[str]  # those that it took off the main graph
    width: float
    height: float


class Page:
    """One tab, over the DevTools protocol. `errors` collects what the page's scripts threw."""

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
        reply = self._call("Runtime.evaluate", expression=HELPERS + script, returnByValue=True)
        if "exceptionDetails" in reply:
            raise RuntimeError(reply["result"].get("description"))
        return reply["result"].get("value")

    def view(self) -> View:
        """Waits until the drawing has stopped moving."""
        seen: list[Any] = []

        def settled() -> Any:
            seen.append(self.evaluate("view()"))
            if self.errors:
                raise RuntimeError(f"the page failed: {self.errors[0]}")
            return seen[-4:] == [seen[-1]] * 4 and seen[-1]

        return View(**wait_for("the drawing", settled))

    def open(self, server: Server, run: str, size: tuple[int, int] = (1400, 1100)) -> View:
        metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        self._call("Emulation.setDeviceMetricsOverride", **metrics)
        if not self.evaluate(f"location.href.startsWith({json.dumps(server.url)})"):
            self._call("Page.navigate", url=f"{server.url}/#graphs")
            self.view()
        self.evaluate(f"""{{
            const controls = element('tf-graph-controls');
            controls._selectedRunIndex = controls.datasets.findIndex(
                run => run.name === {json.dumps(run)});
        }}""")
        return self.view()

    def expand(self, *groups: str) -> View:
        """Opens these groups, parents first; or every group."""
        self.evaluate(f"""{{
            const tree = element('tf-graph').renderHierarchy, wanted = {json.dumps(groups)};
            const names = [tree.root.node.name];
            for (const name of names) {{
                const box = tree.getRenderNodeByName(name);
                if (!box.node.isGroupNode) continue;
                if (wanted.length && box !== tree.root && !wanted.includes(name)) continue;
                tree.buildSubhierarchy(name);
                box.expanded = true;
                names.push(...box.node.metagraph.nodes());
            }}
            element('tf-graph-scene').setNodeExpanded(tree.root);
        }}""")
        return self.view()

    def select(self, node: str) -> None:
        """Shows a node's card."""
        self.evaluate(f"element('tf-graph').selectedNode = {json.dumps(node)}")

    def show_profile(self) -> None:
        """Picks the run's profile, and colours by time."""
        self.evaluate("element('tf-graph-controls')._selectedTagIndex = 1")
        wait_for("the profile", lambda: self.evaluate("!!element('tf-graph-controls').stats"))
        self.evaluate("element('tf-graph-controls').colorBy = 'compute_time'")
        self.view()

    def screenshot(self) -> bytes:
        """A PNG of the whole graph."""
        self.evaluate("element('tf-graph').fit()")
        time.sleep(1.5)  # the zoom is animated
        return base64.b64decode(self._call("Page.captureScreenshot")["data"])


@contextlib.contextmanager
def browse(chromium: str) -> Iterator[Page]:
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
        yield Page(commands, replies)
