"""How well a model does on rows with known targets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnkit.data.dataset import Data, Label, Schema
from nnkit.errors import NnkitError
from nnkit.nn.base import Array, Metric
from nnkit.registry.registry import Registry
from nnkit.specs import parse_specs

# The first of a task's figures is its main one.
FIGURES = {
    "classification": ("accuracy", "correct"),
    "regression": ("r2", "rmse", "mae"),
    "multilabel": ("f1", "accuracy", "correct"),
}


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
    metrics: dict[str, float] = field(default_factory=dict)  # those that were asked for, by name

    def measure(self, metrics: Mapping[str, Metric]) -> None:
        targets, outputs = self.truth, self.probabilities
        if outputs is None:
            targets, outputs = (a[:, 0] if a.shape[1] == 1 else a for a in (targets, self.answers))
        elif metrics and self.classes:  # a class that the model does not know has the probability 0
            outputs = np.pad(outputs, [(0, 0), (0, len(self.classes or ()) - outputs.shape[1])])
        for name, metric in metrics.items():
            self.metrics[name] = float(metric.value(targets.copy(), outputs.copy()))

    @property
    def main_figure(self) -> str:
        return FIGURES[self.data.task][0]

    @property
    def ranking_figure(self) -> float:
        """The first metric that was asked for, else the main figure."""
        return float(next(iter(self.metrics.values()), getattr(self, self.main_figure)))

    @property
    def classes(self) -> list[Label] | None:
        return self.data.classes

    @property
    def confidence(self) -> Array | None:
        """The probability of each row's answer."""
        return (
            self.probabilities.max(axis=1)
            if self.classes and self.probabilities is not None
            else None
        )

    @property
    def total(self) -> int:
        return len(self.truth)

    @property
    def correct(self) -> int:
        """The rows whose class, or whose every label, is right."""
        return int((self.truth == self.answers).reshape(self.total, -1).all(axis=1).sum())

    @property
    def accuracy(self) -> float:
        return self.correct / self.total

    @property
    def f1(self) -> float:
        """Over all labels of all rows: twice the hits, over the true plus the answered."""
        both = self.truth.sum() + self.answers.sum()
        return float(2 * (self.truth * self.answers).sum() / both) if both else 1.0

    @property
    def confusion(self) -> Array:
        """How often each true class (row) got each answer (column)."""
        count = len(self.classes or ())
        pairs = np.bincount(self.truth * count + self.answers, minlength=count * count)
        return pairs.reshape(count, count)

    @property
    def r2(self) -> float:
        return r_squared(self.truth, self.answers)

    @property
    def rmse(self) -> float:
        return float(np.sqrt(((self.truth - self.answers) ** 2).mean()))

    @property
    def mae(self) -> float:
        return float(np.abs(self.truth - self.answers).mean())

    def figures(self) -> dict[str, Any]:
        names = *FIGURES[self.data.task], "total", "on_training_rows", "metrics"
        return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        rows = "training rows" if self.on_training_rows else "rows"
        if self.data.multilabel:
            right = f"{self.correct:,} of {self.total:,} {rows}"
            return f"F1 {self.f1:.4f}; every label is right in {right}"
        if self.classes:
            where = f" on {rows}" if self.on_training_rows else ""
            return f"{self.correct:,} of {self.total:,} correct ({self.accuracy:.2%}){where}"
        return (
            f"R² {self.r2:.4f}, RMSE {self.rmse:.4g}, MAE {self.mae:.4g} on {self.total:,} {rows}"
        )


def r_squared(truth: Array, answers: Array) -> float:
    """The fraction of the targets' variance that the answers explain, averaged over the targets.

    Targets that hardly ever vary, as a picture's corners, have no variance to explain.
    """
    truth, answers = (array.reshape(len(truth), -1) for array in (truth, answers))
    error, variance = ((truth - answers) ** 2).mean(axis=0), truth.var(axis=0)
    unexplained = np.divide(error, variance, out=(error > 0) * 1.0, where=variance > 0)
    if len(variance) > 1:
        varies = (truth != np.median(truth, axis=0)).mean(axis=0) > 0.05
        unexplained = unexplained[varies] if varies.any() else unexplained
    return float(1 - unexplained.mean())


def make_metrics(text: str | None, schema: Schema, registry: Registry) -> dict[str, Metric]:
    """By name or, where a name is given with several options, by SPEC."""
    specs, task = parse_specs(text), schema.task
    names, metrics = [spec.name for spec in specs], {}
    for spec in specs:
        metric = registry.make("metric", spec)
        if metric.task not in (None, task):
            raise NnkitError(f"The metric '{metric}' is for {metric.task}, but this is {task}.")
        metrics[spec.name if names.count(spec.name) == 1 else repr(metric)] = metric
    return metrics
