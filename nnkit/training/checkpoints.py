"""Training under guard: checkpoints as it goes, Ctrl-C, and the save at the end."""

from __future__ import annotations

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from nnkit.errors import NnkitError
from nnkit.model import files
from nnkit.model.model import Model
from nnkit.training.holdout import Division
from nnkit.training.trainer import Trainer

SECONDS_BETWEEN_CHECKPOINTS = 3.0


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during training. Pass `model` or `path` as `from_` to resume."""

    def __init__(self, model: Model, path: Path | None) -> None:
        super().__init__(
            f"the work so far is in {path or 'the attribute `model` of this exception'}"
        )
        self.model, self.path = model, path


def train_and_save(trainer: Trainer, rows: Division, finish: Callable[[], None]) -> None:
    """`finish` is called between the last step and the save."""
    model, settings, watcher = trainer.model, trainer.settings, trainer.watcher
    from_file = model.checkpoint and isinstance(settings.from_, str | os.PathLike)
    resumed = Path(settings.from_) if from_file else None
    path: Path | None = None

    def keep(destination: str) -> Path:
        nonlocal path
        path = path or files.checkpoint_path(Path(destination), resumed)
        files.save(model, path, force=True)
        return path

    due = time.monotonic() + SECONDS_BETWEEN_CHECKPOINTS
    with _deferred_interrupt() as interrupt:
        for _ in trainer.steps():
            stopping, started = interrupt.is_set(), time.monotonic()
            if not (stopping or (settings.save and started > due)):
                continue
            model.checkpoint, kept = trainer.snapshot() | {"data": rows.fingerprints}, None
            try:
                kept = keep(settings.save) if settings.save else None
            except (OSError, NnkitError) as error:
                watcher.note(f"Could not write a checkpoint: {error}")
            if stopping:
                raise Interrupted(model, kept)
            # A large model is written less often, so that this takes at most 5% of the run.
            now = time.monotonic()
            due = now + max(SECONDS_BETWEEN_CHECKPOINTS, 20 * (now - started))
        model.checkpoint = None
        finish()
        if settings.save:
            destination = Path(settings.save)
            replaces_resumed = bool(
                resumed and destination.exists() and resumed.samefile(destination)
            )
            files.save_or_rescue(model, destination, settings.force or replaces_resumed)
            (path or files.checkpoint_path(destination, resumed)).unlink(missing_ok=True)


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into a flag, so that no step is torn. A second one acts at once."""
    flag = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield flag
        return

    def handle(*_: object) -> None:
        if flag.is_set():
            raise KeyboardInterrupt
        flag.set()

    previous = signal.signal(signal.SIGINT, handle)
    try:
        yield flag
    finally:
        signal.signal(signal.SIGINT, previous)
