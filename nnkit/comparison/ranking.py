"""The results of a comparison, ranked."""

from __future__ import annotations

import math
import statistics
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnkit.settings.fields import flag
from nnkit.specs import spell


@dataclass
class Trial:
    """One combination of settings, with the figures of each seed's run."""

    settings: dict[str, Any]
    runs: dict[int, dict[str, Any]] = field(default_factory=dict)
    within_noise: bool = False  # of the winner
    test: float | None = None  # the winner's mean score on the test rows

    @property
    def name(self) -> str:
        return (
            " ".join(f"{flag(key)} {spell(value)}" for key, value in self.settings.items())
            or "as given"
        )

    @property
    def error(self) -> str | None:
        return next((run["error"] for _, run in sorted(self.runs.items()) if "error" in run), None)

    def each(self, figure: str) -> list[Any]:
        """A figure of each seed's run."""
        return [run[figure] for _, run in sorted(self.runs.items()) if figure in run]

    def mean(self, figure: str = "score") -> float:
        """A figure's mean over the seeds."""
        return statistics.fmean(self.each(figure))

    @property
    def spread(self) -> float | None:
        """The standard deviation over the seeds."""
        scores = self.each("score")
        return statistics.stdev(scores) if len(scores) > 1 else None

    @property
    def curve(self) -> list[float]:
        """The mean validation score after each epoch that all seeds reached."""
        return [float(np.mean(epoch)) for epoch in zip(*self.each("curve"), strict=False)]

    def entry(self) -> dict[str, Any]:
        good = not self.error
        return {
            "settings": self.settings,
            "mean": self.mean() if good else None,
            "spread": self.spread if good else None,
            "seconds": self.mean("seconds") if good else None,
            "within_noise": self.within_noise,
            "test": self.test,
            "error": self.error,
            "scores": self.each("score"),
            "curve": self.curve,
        }


@dataclass(repr=False)
class Comparison:
    """The trials from best to worst, by a metric on the validation rows."""

    trials: list[Trial]
    measure: str
    validation_rows: int
    higher_is_better: bool = True
    folds: int | None = None  # of a cross-validation, in which all those rows train too

    def __post_init__(self) -> None:
        good = [trial for trial in self.trials if not trial.error]
        sign = -1 if self.higher_is_better else 1
        good.sort(key=lambda trial: (sign * trial.mean(), trial.mean("loss")))
        self.trials = good + [trial for trial in self.trials if trial.error]
        for trial in good[1:]:
            trial.within_noise = abs(good[0].mean() - trial.mean()) <= 2 * self._noise(
                good[0], trial
            )

    @property
    def winner(self) -> Trial | None:
        """The best trial, unless all failed."""
        return None if self.trials[0].error else self.trials[0]

    def _noise(self, best: Trial, other: Trial) -> float:
        """The standard error of a difference: from the seeds, and from the rows being few."""
        seeds = sum((trial.spread or 0) ** 2 / len(trial.runs) for trial in (best, other))
        miss = min(max(1 - best.mean(), 1 / self.validation_rows), 1)
        # Any other metric is taken for a mean over the rows that varies as much as its own size.
        other_size = miss if self.higher_is_better else best.mean()
        spreads = dict.fromkeys(["accuracy", "f1"], miss * (1 - miss)) | {"r2": 2 * miss**2}
        rows = spreads.get(self.measure, other_size**2)
        return math.sqrt(seeds + rows / self.validation_rows)

    def table(self) -> list[list[Any]]:
        figures = ["mean", "spread", "seconds", "within_noise", "test", "error"]
        rows = [
            [i, *t.settings.values(), *map(t.entry().get, figures)]
            for i, t in enumerate(self.trials, 1)
        ]
        return [["rank", *self.trials[0].settings, *figures], *rows]

    def __repr__(self) -> str:
        return "\n".join(
            f"{trial.name}: {trial.error or f'{trial.mean():.4f}'}" for trial in self.trials
        )
