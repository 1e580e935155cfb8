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
    confidence: Array | None  # of each answer, for classes
    rows: Array  # where each row stands in `data`, from 0
    loss: float
    seconds: float
    notes: list[str] = field(default_factory=list)

    @property
    def classes(self) -> list[Label] | None:
        return self.data.classes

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
        """The share of the targets' variance that the answers explain, averaged over outputs."""
        error, variance = ((self.truth - self.answers) ** 2).mean(axis=0), self.truth.var(axis=0)
        unexplained = np.divide(error, variance, out=(error > 0) * 1.0, where=variance > 0)
        return float(1 - unexplained.mean())

    @property
    def rmse(self) -> float:
        return float(np.sqrt(((self.truth - self.answers) ** 2).mean()))

    @property
    def mae(self) -> float:
        return float(np.abs(self.truth - self.answers).mean())

    def figures(self) -> dict[str, Any]:
        names = ("accuracy", "correct", "total") if self.classes else ("r2", "rmse", "mae", "total")
        return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        if self.classes:
            return f"{self.correct:,} of {self.total:,} correct ({self.accuracy:.2%})"
        return f"R² {self.r2:.4f}, RMSE {self.rmse:.4g}, MAE {self.mae:.4g} on {self.total:,} rows"
