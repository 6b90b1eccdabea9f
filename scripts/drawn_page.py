"""A page that `draw` wrote, in headless Chromium, used with the pointer and the keys."""

import json
from pathlib import Path
from typing import Any

from chromium import Tab, wait_for

HELPERS = """
function all(selector) { return [...document.querySelectorAll(selector)]; }
function box(title) { return all('.box').find(one => one.ariaLabel === title); }
"""


class DrawnPage(Tab):
    """`errors` also gets all that is logged, and `requests` what the page asked the network for."""

    helpers = HELPERS

    def __init__(self, commands: int, replies: int) -> None:
        self.requests: list[str] = []
        super().__init__(commands, replies)
        self._call("Log.enable")
        self._call("Network.enable")

    def _note(self, event: dict[str, Any]) -> None:
        super()._note(event)
        if event.get("method") in ("Log.entryAdded", "Runtime.consoleAPICalled"):
            self.errors.append(json.dumps(event["params"]))
        elif event.get("method") == "Network.requestWillBeSent":
            self.requests.append(event["params"]["request"]["url"])

    def open(self, path: Path, size: tuple[int, int] = (1280, 860), theme: str = "light") -> None:
        self.resize(size)
        preferences = {"prefers-color-scheme": theme, "prefers-reduced-motion": "reduce"}
        features = [{"name": name, "value": value} for name, value in preferences.items()]
        self._call("Emulation.setEmulatedMedia", features=features)
        self.evaluate("window.isOld = true")
        self._call("Page.navigate", url=path.resolve().as_uri())
        is_placed = "!window.isOld && all('#world[transform]').length"
        wait_for("the page", lambda: self.evaluate(is_placed) or self.errors)
        if self.errors:
            raise RuntimeError(f"the page failed: {self.errors[0]}")
        self.requests = [url for url in self.requests if url != path.resolve().as_uri()]

    def titles(self, selector: str = "") -> list[str]:
        """Of the boxes that are drawn, from the top down."""
        return self.evaluate(f"""all({json.dumps(".box" + selector)})
            .sort((a, b) => a.getBoundingClientRect().y - b.getBoundingClientRect().y)
            .map(one => one.ariaLabel)""")

    def text(self, selector: str) -> str:
        return self.evaluate(f"all({json.dumps(selector)}).map(one => one.textContent).join('\\n')")

    def mouse(self, kind: str, x: float, y: float, **more: Any) -> None:
        self._call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **more)

    def click(self, element: str, count: int = 1) -> None:
        """Near the top left corner of what the script `element` gives."""
        corner = self.evaluate(f"{element}.getBoundingClientRect().toJSON()")
        x = corner["x"] + min(12, corner["width"] / 2)
        y = corner["y"] + min(12, corner["height"] / 2)
        for number in range(1, count + 1):
            for kind in ("mousePressed", "mouseReleased"):
                self.mouse(kind, x, y, button="left", clickCount=number)

    def press(self, *keys: str) -> None:
        for key in keys:
            for kind in ("keyDown", "keyUp"):
                self._call("Input.dispatchKeyEvent", type=kind, key=key)

    def search(self, query: str) -> None:
        """Goes to the best match."""
        self.press("/")
        self._call("Input.insertText", text=query)
        self.press("Enter")
