"""How well a model does on rows with known targets."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from nnkit.data.dataset import Data, Label, Schema
from nnkit.errors import NnkitError, readable
from nnkit.nn.base import Array, Metric
from nnkit.registry.registry import Registry
from nnkit.specs import parse_specs

# The first of a task's figures is its main one.
FIGURES = {
    "classification": ("accuracy", "correct"),
    "regression": ("r2", "rmse", "mae"),
    "multilabel": ("f1", "accuracy", "correct"),
}
USUAL_METRICS = {
    "classification": "accuracy auc log-loss precision recall f1",
    "regression": "r2 rmse mae",
    "multilabel": "auc log-loss precision recall f1",
}
Z_95 = 1.96
PERIODS = 8
SAMPLE_ROWS = 10_000


@dataclass(repr=False)
class Score:
    """Answers beside the truth: class indices, or numbers in the target's units."""

    data: Data
    truth: Array
    answers: Array
    probabilities: Array | None  # a column for each class that the model knows
    rows: Array  # where each row stands in `data`, from 0
    loss: float
    seconds: float = 0.0
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # those notes that doubt the inputs
    on_training_rows: bool = False  # there were no others
    metrics: dict[str, float] = field(default_factory=dict)  # by name, with those asked for first
    baseline: dict[str, float] = field(default_factory=dict)  # the same, for a constant answer

    def measure(self, metrics: Mapping[str, Metric]) -> None:
        """Fill in `metrics` and `baseline`."""
        constant = self.constant()
        for name, metric in metrics.items():
            self.metrics[name] = self.measured(metric)
            self.baseline[name] = constant.measured(metric)

    def measured(self, metric: Metric) -> float:
        targets, outputs, count = self.truth, self.probabilities, len(self.classes or ())
        if outputs is None:
            targets, outputs = (a[:, 0] if a.shape[1] == 1 else a for a in (targets, self.answers))
        elif metric.takes_answers:
            outputs = np.equal(self.answers[:, None], range(count)) if count else self.answers
            outputs = outputs.astype(np.float32)
        elif count:  # a class that the model does not know has the probability 0
            outputs = np.pad(outputs, [(0, 0), (0, count - outputs.shape[1])])
        return float(metric.value(targets.copy(), outputs.copy()))

    def constant(self) -> "Score":
        """That of the best answer that ignores the inputs: the commonest class, or the mean."""
        if self.classes:
            mean = np.bincount(self.truth, minlength=len(self.classes)) / self.total
        else:
            mean = _mean(self.truth, self.answers)
        means = np.broadcast_to(mean, (self.total, len(mean)))
        if self.probabilities is None:
            return replace(self, answers=means)
        answers = means.argmax(axis=1) if self.classes else (means > 0.5).astype(np.intp)
        return replace(self, answers=answers, probabilities=means)

    @property
    def main_figure(self) -> str:
        return FIGURES[self.data.task][0]

    def figure(self, name: str) -> float:
        """A metric that was measured, or one of the task's own figures."""
        return float(self.metrics[name] if name in self.metrics else getattr(self, name))

    @cached_property
    def margin(self) -> float:
        """How far the main figure may be off, with 95% confidence, since the rows are a sample."""
        count, groups, times = self.total, self.data.groups, self.data.times
        if self.classes and groups is None:  # the far end of Wilson's interval
            p, extra = self.accuracy, Z_95**2 / count
            reach = Z_95 * math.sqrt(p * (1 - p) / count + extra / (4 * count))
            margin = (reach + extra * abs(p - 0.5)) / (1 + extra)
        else:
            margin = _margin_over(
                self._influence, self.rows if groups is None else groups[self.rows]
            )
        if times is None:
            return margin
        # Neighbours in time err alike, so only long periods are independent.
        ranks = np.searchsorted(np.sort(own := times[self.rows]), own)
        return max(margin, _margin_over(self._influence, ranks * PERIODS // count))

    @cached_property
    def _influence(self) -> Array:
        """How far each row moves the main figure, which is a ratio of two sums over the rows."""
        count = self.total
        truth, answers = (a.reshape(count, -1) for a in (self.truth, self.answers))
        if self.classes:
            top, bottom = (truth == answers)[:, 0], np.ones(count)
        elif self.data.multilabel:
            top, bottom = (2 * truth * answers).sum(axis=1), (truth + answers).sum(axis=1)
        else:
            variance = _squared_errors(truth, mean := _mean(truth, answers)).mean(0, float)
            weights = _varying(truth) / np.where(variance > 0, variance, np.inf)
            top, bottom = (
                np.einsum("ij,j->i", _squared_errors(truth, one), weights)
                for one in (answers, mean)
            )
        influence: Array = (top - bottom * top.sum() / (bottom.sum() or 1)) / (bottom.sum() or 1)
        return influence

    @property
    def classes(self) -> list[Label] | None:
        return self.data.classes

    @property
    def confidence(self) -> Array | None:
        """The probability of each row's answer."""
        if not self.classes or self.probabilities is None:
            return None
        own: Array = self.probabilities[np.arange(self.total), self.answers]
        return own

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

    @cached_property
    def r2(self) -> float:
        return r_squared(self.truth, self.answers)

    @property
    def rmse(self) -> float:
        return math.sqrt(_squared_errors(self.truth, self.answers).mean(dtype=float))

    @property
    def mae(self) -> float:
        return float(np.abs(self.truth - self.answers).mean())

    def figures(self) -> dict[str, Any]:
        """What the command line gives as JSON."""
        names = *FIGURES[self.data.task], "total", "margin", "on_training_rows"
        defined = {  # AUC, for one, has no value where all rows are of one class
            key: {name: value for name, value in getattr(self, key).items() if math.isfinite(value)}
            for key in ("metrics", "baseline")
        }
        return {name: getattr(self, name) for name in names} | defined

    def __repr__(self) -> str:
        rows = "training rows" if self.on_training_rows else "rows"
        if self.data.multilabel:
            right = f"{self.correct:,} of {self.total:,} {rows}"
            return f"F1 {self.f1:.4f}; every label is right in {right}"
        if self.classes:
            where = f" on {rows}" if self.on_training_rows else ""
            return f"{self.correct:,} of {self.total:,} correct ({self.accuracy:.2%}){where}"
        errors = f"RMSE {readable(self.rmse)}, MAE {readable(self.mae)}"
        return f"R² {self.r2:.4f}, {errors} on {self.total:,} {rows}"


def _margin_over(influence: Array, units: Array) -> float:
    """Rows of one unit count as one draw."""
    errors = np.bincount(np.unique(units, return_inverse=True)[1], influence)
    freedom = max(len(errors) - 1, 1)
    students_t = Z_95 * (1 + (Z_95**2 + 1) / (4 * freedom))  # to first order
    return students_t * math.sqrt(errors @ errors * len(errors) / freedom)


def pooled(scores: Sequence[Score]) -> Score:
    """Scores on different rows of one data set, as one."""
    names = "truth", "answers", "rows", *["probabilities"] * (scores[0].probabilities is not None)
    joined: dict[str, Any] = {n: np.concatenate([getattr(one, n) for one in scores]) for n in names}
    loss = float(np.average([one.loss for one in scores], weights=[one.total for one in scores]))
    return replace(scores[0], **joined, loss=loss, notes=[], warnings=[], metrics={}, baseline={})


def r_squared(truth: Array, answers: Array) -> float:
    """The fraction of the targets' variance that the answers explain, averaged over the targets."""
    truth, answers = (array.reshape(len(truth), -1) for array in (truth, answers))
    error, variance = (
        _squared_errors(truth, one).mean(0, float) for one in (answers, _mean(truth, answers))
    )
    unexplained = np.divide(error, variance, out=(error > 0) * 1.0, where=variance > 0)
    return float(1 - unexplained[_varying(truth)].mean())


def _varying(truth: Array) -> Array:
    """Targets that hardly ever vary, as a picture's corners, have no variance to explain."""
    if truth.shape[1] == 1:
        return np.ones(1, bool)
    sample = truth[np.random.default_rng(0).permutation(len(truth))[:SAMPLE_ROWS]]
    varies: Array = (sample != np.median(sample, axis=0)).mean(axis=0) > 0.05
    return varies if varies.any() else ~varies


def _mean(truth: Array, answers: Array) -> Array:
    """Of each target. An autoencoder's stays float32, in which its errors take half the memory."""
    return np.asarray(truth.mean(0, float), np.result_type(truth, answers, np.float32))


def _squared_errors(truth: Array, answers: Array) -> Array:
    errors: Array = truth - answers
    return np.square(errors, out=errors)


def make_metrics(
    text: str | None, schema: Schema, registry: Registry, usual: bool = False
) -> dict[str, Metric]:
    """By name or, where a name is given with several options, by SPEC. Then the `usual` ones."""
    specs, task = parse_specs(text), schema.task
    if usual:
        specs += [
            s for s in parse_specs(USUAL_METRICS[task]) if all(s.name != o.name for o in specs)
        ]
    names, metrics = [spec.name for spec in specs], {}
    for spec in specs:
        metric = registry.make("metric", spec)
        if metric.suits(task):
            metrics[spec.name if names.count(spec.name) == 1 else repr(metric)] = metric
        elif spec in parse_specs(text):
            tasks = " or ".join(np.ravel(metric.task))
            raise NnkitError(f"The metric '{metric}' is for {tasks}, but this is {task}.")
    return metrics
