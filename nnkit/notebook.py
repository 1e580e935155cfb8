"""A progress bar for Jupyter and its like."""

import html
import sys
import time
from typing import Any

from nnkit.watcher import Watcher


def default_watcher() -> Watcher:
    """Silent, except in a notebook."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    return NotebookBar() if hasattr(shell, "kernel") else Watcher()


class NotebookBar(Watcher):
    def __init__(self) -> None:
        self._handle: Any = None
        self._is_full = False
        self._bar, self._figures, self._notes, self._drawn = "", "", list[str](), 0.0

    def note(self, text: str) -> None:
        self._notes.append(text)
        self._draw()

    def epoch(self, entry: dict[str, Any]) -> None:
        self._figures = f"epoch {entry['epoch']}, loss {entry['loss']:.4f}"
        if self._is_full:
            self._draw()

    def progress(self, task: str, done: float, total: float | None) -> None:
        self._is_full = done == total
        amount = f' value="{done}" max="{total}"' if total else ""
        self._bar = f"<label>{html.escape(task)} <progress{amount}></progress></label>"
        if self._is_full or time.monotonic() > self._drawn + 0.2:
            self._draw()

    def _draw(self) -> None:
        lines = [f"{self._bar} {self._figures}", *map(html.escape, self._notes)]
        content = {"text/html": "<br>".join(lines), "text/plain": self._figures}
        if self._handle:
            self._handle.update(content, raw=True)
        else:
            self._handle = sys.modules["IPython.display"].display(
                content, raw=True, display_id=True
            )
        self._drawn = time.monotonic()
