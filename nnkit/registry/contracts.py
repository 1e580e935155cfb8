"""The classes for plugins that deal with a whole run or a whole model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import numpy as np

from nnkit.engine import Job, Span
from nnkit.errors import NnkitError
from nnkit.nn.base import Part

if TYPE_CHECKING:
    from nnkit.model.model import Model

Record: TypeAlias = dict[str, Any]


@dataclass
class TrainingState:
    """What a callback sees of a run, and can change."""

    model: Model
    lr: float  # the learning rate at the schedule's peak; a callback may set it
    note: Callable[[str], None]  # tells the user
    validate: Callable[[], dict[str, float]] | None  # the weights' figures on the validation rows
    epoch: int = 0  # of this run, from 1
    generation: int = 0
    step: int = 0
    seconds: float = 0.0  # spent on training
    logs: dict[str, Any] = field(default_factory=dict)  # the last epoch's or generation's figures
    stopped: str = ""  # why the run ends early

    def stop(self, reason: str = "a callback asked for it") -> None:
        """End the run. The reason completes the sentence 'Stopped early: ...'."""
        self.stopped = self.stopped or reason or "a callback asked for it"


class Callback(Part):
    """Code that runs during training. It may change the weights, except in `on_steps_end`."""

    state: dict[str, Any]  # its own arrays and JSON values, which a checkpoint keeps
    priority: ClassVar[int] = 0  # the highest is called first, but last when training ends
    needs_validation: bool = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        callback = super().__new__(cls, *args, **kwargs)
        callback.state = {}
        return callback

    def on_train_begin(self, state: TrainingState) -> None:
        """Also when a run resumes; the checkpoint's `self.state` is restored after it."""

    def on_generation_end(self, state: TrainingState) -> None:
        """`state.logs` has the generation's `best` and `mean` loss."""

    def on_epoch_begin(self, state: TrainingState) -> None:
        """`state.epoch` is the epoch to come."""

    def on_steps_end(self, state: TrainingState) -> None:
        """After every few thousand rows. The weights may be in an engine's own memory."""

    def on_epoch_end(self, state: TrainingState) -> None:
        """`state.logs` has `loss`, `seconds` and any validation figures. It joins the history."""

    def on_train_end(self, state: TrainingState) -> None:
        """Before the model is calibrated, saved and scored."""


class Search(Part):
    """A way to find weights without a gradient, run before backpropagation."""

    state: dict[str, Any]  # arrays and JSON values, empty at first and kept in a checkpoint

    def advance(
        self, job: Job, draw: Callable[[int], Span], rng: np.random.Generator, progress: float
    ) -> tuple[float, float]:
        """Run a generation, put the best weights in the network, and return best and mean loss.

        `draw(n)` gives n random training rows, or all of them if there are no more than n.
        """
        raise self.lacks("advance")


class Format(Part):
    """A kind of model file, registered under its extension.

    A format that stores models has `write` and `read`. One that only exports them has `export`
    and `wrote` instead.
    """

    def write(self, record: Record, path: Path) -> None:
        """Store a record: nested dicts and lists of JSON values and arrays."""
        raise self.lacks("write")

    def read(self, path: Path) -> Record:
        raise NnkitError(f"{path} is an export, which nnkit cannot open. Use the saved model.")

    def export(self, model: Model, path: Path) -> None:
        """Write `model` to `path`, which has the name that the finished file will have."""
        self.write(model.record(), path)

    def wrote(self, path: Path) -> bool:
        """Whether the file is a finished model that nnkit wrote, so that a save may replace it."""
        record = self.read(path)
        return "nnkit_format" in record and not record.get("checkpoint")
