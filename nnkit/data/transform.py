"""What a transform plugin provides."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from nnkit.data.dataset import Schema
from nnkit.nn.base import Array, Part


class Transform(Part):
    """A step that prepares input rows. It returns new rows and leaves the given ones alone."""

    state: dict[str, Any]  # what `fit` learned, as arrays or JSON values; saved with the model

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        transform = super().__new__(cls, *args, **kwargs)
        transform.state = {}
        return transform

    def fit(self, rows: Any, schema: Schema) -> None:
        """Learn `state` from training rows."""

    def check(self, rows: Any) -> list[str]:
        """Look at a whole input before it is used: refuse it, or return notes for the user."""
        return []

    def apply(self, rows: Any) -> Any:
        """The prepared rows."""
        return rows

    def fit_targets(self, rows: Any, y: Array, folds: Array) -> None:
        """For an encoding, after `fit`: learn from the targets, apart for each fold of the rows."""

    def compact(self, rows: Any, folds: Array | None = None) -> Array | None:
        """For an encoding whose output is wide: a narrow matrix that `apply` takes as well.

        A run keeps only this. With `folds`, no row may get what its own fold's targets taught.
        """
        return None

    def describe(self) -> list[str]:
        """For an encoding: what each output column holds, which exports state."""
        return []


class Augmentation(Transform):
    """A transform that varies rows at random, in training only."""

    on_raw_rows: ClassVar[bool] = False  # run before the preparation, while pixels are bytes

    def vary(self, rows: Array, rng: np.random.Generator, progress: float) -> Array:
        """`progress` runs from 0 to 1 over the whole run."""
        raise self.lacks("vary")
