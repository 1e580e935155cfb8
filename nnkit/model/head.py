"""What a network's outputs mean: classes with their probabilities, or numbers in their units."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nnkit.data.dataset import Schema
from nnkit.errors import NnkitError, suggest
from nnkit.nn.base import Array, Loss
from nnkit.options import convert

NO_FLOOR = -1e30


@dataclass(eq=False)
class Head:
    loss: Loss
    schema: Schema
    target_scale: Array | None = None  # the mean and standard deviation of each target, as rows
    target_floor: Array | None = None  # below it, answers level off so as to stay positive
    calibration: Array | None = None  # the scale and the bias of each logit, as rows
    threshold: float | None = None  # above it, the second class or a label is the answer

    def targets(self, y: Array) -> Array:
        """What the network should output for these class indices or numbers."""
        if self.schema.multilabel:
            return self.loss.soften(y.astype(np.float32))
        if self.schema.classes is None:
            scale = self.target_scale
            return np.asarray(y if scale is None else (y - scale[0]) / scale[1], np.float32)
        units = [1] if self.schema.single_output else np.arange(len(self.schema.classes))
        return self.loss.soften(np.equal(y[:, None], units).astype(np.float32))

    def counted(self, targets: Any, rows: int) -> Array:
        """A user's labels as class indices, or numbers as a matrix. One may stand for all."""
        if (classes := self.schema.classes) is None:
            y = np.asarray(targets, float)
            y = y.reshape(rows, -1) if y.size % rows == 0 else y.reshape(1, -1)
        else:
            places = {str(label): i for i, label in enumerate(classes)}
            if unknown := sorted({*map(str, np.ravel(targets))} - set(places)):
                raise NnkitError(f"There is no class '{unknown[0]}'. {suggest(unknown[0], places)}")
            y = np.array([places[str(label)] for label in np.ravel(targets)])
        if len(y) not in (1, rows):
            raise NnkitError(f"There are {rows:,} rows, but {len(y):,} targets.")
        return np.broadcast_to(y, (rows, *y.shape[1:]))

    def sharp_gradient(self, outputs: Array, y: Array) -> Array:
        """Of the loss, by the outputs. Label smoothing would turn it round where they are sure."""
        if not (self.schema.classes and self.loss.takes_logits) or self.schema.single_output:
            return self.loss.gradient(outputs, self.targets(y))
        errors, rows = self.probabilities(outputs.astype(float)), np.arange(len(y))
        errors[rows, y] = 0
        errors[rows, y] = -errors.sum(axis=1)  # p - 1, without rounding to 0
        return errors if self.calibration is None else errors * self.calibration[0]

    def answers(self, outputs: Array) -> Array:
        """Labels, or values: one for each row, or a row of them."""
        if self.schema.classes is None:
            values = self.own_values(outputs)
            return values[:, 0] if values.shape[1] == 1 else values
        return self._labels.take(self.classes(outputs))

    @cached_property
    def _labels(self) -> Array:
        return np.asarray(self.schema.classes)

    def calibrated(self, outputs: Array) -> Array:
        line = self.calibration
        return outputs if line is None else outputs * line[0] + line[1]

    def probabilities(self, outputs: Array) -> Array:
        if self.schema.multilabel:
            return self.loss.label_probabilities(outputs)
        p = self.loss.probabilities(self.calibrated(outputs))
        return np.hstack([1 - p, p]) if self.schema.single_output else p

    def classes(self, outputs: Array) -> Array:
        """The index of each row's answer: the likeliest class."""
        if self.threshold is not None:
            return (self.probabilities(outputs)[:, 1] > self.threshold).astype(np.intp)
        rank = self.probabilities if self.schema.single_output else self.calibrated
        indices: Array = rank(outputs).argmax(axis=1)
        return indices

    def with_threshold(self, threshold: float | str | None) -> "Head":
        """Of the second class or, as in `fraud=0.2`, of the one named."""
        if threshold is None:
            return self
        classes = [str(label) for label in self.schema.classes or ()]
        if len(classes) != 2 and not self.schema.multilabel:
            raise NnkitError("--threshold needs a model of two classes, or of several labels.")
        name, _, text = (word.strip() for word in str(threshold).rpartition("="))
        if name and name not in classes:
            raise NnkitError(f"--threshold names no class '{name}'. {suggest(name, classes)}")
        if not 0 <= (value := convert(text, float, "--threshold")) <= 1:
            raise NnkitError(f"--threshold is a probability from 0 to 1, not {value:g}.")
        return replace(self, threshold=1 - value if name in classes[:1] else value)

    def values(self, outputs: Array) -> Array:
        """Numbers in their units or, for each of several labels, 1 or 0."""
        if self.schema.multilabel:
            threshold = 0.5 if self.threshold is None else self.threshold
            return (self.probabilities(outputs) > threshold).astype(np.intp)
        scale, floor = self.target_scale, self.target_floor
        values = outputs if scale is None else outputs * scale[1] + scale[0]
        if floor is None:
            return values
        floor = floor.astype(values.dtype)
        # A hyperbola that leaves the straight line at the floor, and never reaches zero.
        below = floor * (floor / (2 * floor - np.minimum(values, floor) + 1e-30))
        return np.where(values < floor, below, values)

    def own_values(self, outputs: Array) -> Array:
        """As `values`, but a reconstructed picture is in the range that the training ones had."""
        if not (self.schema.reconstructs and self.schema.image_shape):
            return self.values(outputs)
        pixels: Array = np.minimum(self.values(outputs), 255)
        return pixels / 255 if self.schema.rescaled else pixels

    def rounded(self, values: Array) -> list[Any]:
        """Values with only the digits that float32 outputs give them."""
        if values.dtype.kind != "f":
            return list(values.tolist())
        scale, digits = self.target_scale, 7
        if scale is not None:
            digits += math.ceil(math.log10(max(np.abs(scale[0] / scale[1]).max() / 10, 1)))
        spell = f"%.{min(digits, 17)}g".__mod__
        flat = np.array(list(map(float, map(spell, values.ravel().tolist()))))
        rounded: list[Any] = flat.reshape(values.shape).tolist()
        return rounded


def floor_for(y: Array, earlier: Array | None = None) -> Array | None:
    """Half the least value of each target that is never negative, nor was in `earlier` training."""
    half = y.min(axis=0) / 2 if earlier is None else np.minimum(y.min(axis=0) / 2, earlier)
    return np.where(half >= 0, half, NO_FLOOR).astype(float) if (half >= 0).any() else None
