"""How a run tells the world what it is doing. The core itself never prints."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nnkit.training.run import Run


class Watcher:
    """Extend it and pass it as `watcher=` to follow a run. This one ignores everything."""

    def note(self, text: str) -> None:
        """Something that the user should know."""

    def progress(self, task: str, done: float, total: float | None) -> None:
        """A slow task has advanced. It has ended when `done` equals `total`."""

    def started(self, run: Run) -> None:
        """The data is loaded and the network is built."""

    def generation(self, entry: dict[str, Any]) -> None:
        """A generation has ended, with its `best` and `mean` loss."""

    def epoch(self, entry: dict[str, Any]) -> None:
        """An epoch has ended, with its `loss`, `seconds` and any validation figures."""
