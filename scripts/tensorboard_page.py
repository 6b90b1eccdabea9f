"""The real TensorBoard's graph page in headless Chromium, for tests and for screenshots.

TensorBoard listens on loopback only.
"""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chromium import PATIENCE, Tab, running, wait_for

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


class Page(Tab):
    """TensorBoard's graph page."""

    helpers = HELPERS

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
        self.resize(size)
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
        return super().screenshot()
