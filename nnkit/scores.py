"""How well a model does on rows with known targets."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnkit.data import Data, Label
from nnkit.parts import Array


@dataclass(repr=False)
class Score:
    """Answers beside the truth: class indices, or numbers in the target's units."""

    data: Data
    truth: Array
    answers: Array
    probabilities: Array | None  # a column for each class that the model knows
    rows: Array  # where each row stands in `data`, from 0
    loss: float
    seconds: float
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # those notes that doubt the inputs
    on_training_rows: bool = False  # there were no others

    @property
    def classes(self) -> list[Label] | None:
        return self.data.classes

    @property
    def confidence(self) -> Array | None:
        """The probability of each row's answer."""
        return None if self.probabilities is None else self.probabilities.max(axis=1)

    @property
    def total(self) -> int:
        return len(self.truth)

    @property
    def correct(self) -> int:
        return int((self.truth == self.answers).sum())

    @property
    def accuracy(self) -> float:
        return self.correct / self.total

    @property
    def confusion(self) -> Array:
        """How often each true class (row) got each answer (column)."""
        count = len(self.classes or ())
        pairs = np.bincount(self.truth * count + self.answers, minlength=count * count)
        return pairs.reshape(count, count)

    @property
    def r2(self) -> float:
        """The fraction of the targets' variance that the answers explain, averaged over outputs.

        Outputs that hardly ever vary, as a picture's corners, have no variance to explain.
        """
        error, variance = ((self.truth - self.answers) ** 2).mean(axis=0), self.truth.var(axis=0)
        unexplained = np.divide(error, variance, out=(error > 0) * 1.0, where=variance > 0)
        if len(variance) > 1:
            varies = (self.truth != np.median(self.truth, axis=0)).mean(axis=0) > 0.05
            unexplained = unexplained[varies] if varies.any() else unexplained
        return float(1 - unexplained.mean())

    @property
    def rmse(self) -> float:
        return float(np.sqrt(((self.truth - self.answers) ** 2).mean()))

    @property
    def mae(self) -> float:
        return float(np.abs(self.truth - self.answers).mean())

    def figures(self) -> dict[str, Any]:
        names = ("accuracy", "correct", "total") if self.classes else ("r2", "rmse", "mae", "total")
        return {name: getattr(self, name) for name in (*names, "on_training_rows")}

    def __repr__(self) -> str:
        rows = "training rows" if self.on_training_rows else "rows"
        if self.classes:
            where = f" on {rows}" if self.on_training_rows else ""
            return f"{self.correct:,} of {self.total:,} correct ({self.accuracy:.2%}){where}"
        return (
            f"R² {self.r2:.4f}, RMSE {self.rmse:.4g}, MAE {self.mae:.4g} on {self.total:,} {rows}"
        )
