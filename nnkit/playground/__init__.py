"""A page on this machine on which a small network learns, as you watch."""

import json
import tempfile
from pathlib import Path
from typing import Any

from nnkit.errors import NnkitError
from nnkit.playground.menus import Menus
from nnkit.playground.session import Session
from nnkit.playground.setup import read_address
from nnkit.registry.registry import as_registry
from nnkit.serving import PageServer

MAX_BYTES, MAX_SESSIONS, MAX_STEPS = 16_000, 8, 50


class PlayServer(PageServer):
    """Any `dataset` joins the menu. It is read with the options in `reading`, such as `target`."""

    def __init__(
        self, dataset: Any = None, port: int = 0, plugin: Any = None, **reading: Any
    ) -> None:
        self.menus = Menus(as_registry(plugin), dataset, reading)
        self.sessions: dict[tuple[str, str], Session] = {}
        actions = {
            "menus": lambda _: self.menus.described(),
            "step": self.step,
            "model": self.model,
        }
        super().__init__(Path(__file__).parent, actions, MAX_BYTES, port)

    def step(self, body: bytes) -> dict[str, Any]:
        """Train for some `steps`, which are epochs or generations, and give the frame to draw."""
        session, steps = self._session(body)
        session.advance(steps)
        return session.frame() | ({} if steps else session.scene())

    def model(self, body: bytes) -> dict[str, str]:
        with tempfile.TemporaryDirectory() as folder:
            self._session(body)[0].finished().save(path := Path(folder, "model.json"))
            return {"text": path.read_text("utf-8")}

    def _session(self, body: bytes) -> tuple[Session, int]:
        """Each `run` of an `address` has its own, so that two tabs do not disturb each other."""
        match json.loads(body):
            case {"address": str(address), "run": str(run), "steps": int(steps)} if (
                0 <= steps <= MAX_STEPS
            ):
                session = self.sessions.pop((address, run), None)
            case _:
                raise NnkitError(f"A request has an address, a run and up to {MAX_STEPS} steps.")
        if session is None and steps:
            raise NnkitError("This run has been forgotten. Reset it.")
        self.sessions[address, run] = session = session or Session(
            read_address(address, self.menus)
        )
        if len(self.sessions) > MAX_SESSIONS:
            del self.sessions[next(iter(self.sessions))]
        return session, steps
