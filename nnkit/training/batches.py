"""Training rows, turned into spans of network inputs and targets as they are needed."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from nnkit.data.dataset import Label
from nnkit.data.transform import Augmentation, Transform
from nnkit.engine import Span
from nnkit.errors import NnkitError, suggest
from nnkit.model.model import Model, finite_inputs
from nnkit.nn.base import Array, Layer
from nnkit.nn.sequential import forward
from nnkit.options import convert
from nnkit.training.holdout import Division

MAX_VALUES_AHEAD = 1 << 24


def prepared_ahead(
    model: Model, rows: Array, transforms: list[Transform]
) -> tuple[Array, list[Transform]]:
    """A table of moderate size is prepared once, and leaves no transforms for each epoch."""
    width = math.prod(model.network.in_shape)
    if model.schema.image_shape or len(rows) * width > MAX_VALUES_AHEAD:
        return rows, transforms
    inputs, size = np.empty((len(rows), width), np.float32), 1 + 2**17 // width
    for start in range(0, len(rows), size):
        part = slice(start, start + size)
        inputs[part] = finite_inputs(rows[part], transforms, range(start, len(rows)))
    return inputs, []


class Feed:
    """The training rows. Pictures are never copied whole, so their pixels stay bytes on disk."""

    def __init__(
        self,
        model: Model,
        rows: Division,
        augmentations: Sequence[Augmentation],
        rng: np.random.Generator,
    ) -> None:
        data, index = rows.data, rows.index
        assert data.y is not None
        self.model, self.y, self.rng = model, data.y, rng
        self.weights = None if data.weights is None else data.weights / data.weights[index].mean()
        classes = np.arange(len(data.classes or ()))
        self.class_targets = model.head.targets(classes) if data.classes else None
        self.early = [one for one in augmentations if one.on_raw_rows]
        self.late = [one for one in augmentations if not one.on_raw_rows]
        self.rows, self.transforms = model.encode(data.x, rows.folds)
        if self.early:  # they vary an encoding's numbers, not its compact form
            self.rows, self.transforms = _encoded(model, self.rows, self.transforms)
        else:
            self.rows, self.transforms = prepared_ahead(model, self.rows, self.transforms)
        self.class_weights = _class_weights(
            model.settings.class_weights, data.classes, self.y[index]
        )

    def span(
        self,
        index: Array,
        batch_size: int,
        rates: list[float],
        progress: float | None,
        frozen: Sequence[Layer] = (),
    ) -> Span:
        """The rows `index`, augmented unless `progress` is None. `frozen` layers prepare them."""
        rows, y = self._vary(self.rows.take(index, axis=0), self.early, progress), self.y[index]

        def prepare() -> Array:
            inputs = finite_inputs(rows, self.transforms, index)
            inputs = np.ascontiguousarray(self._vary(inputs, self.late, progress), np.float32)
            return self._through(frozen, inputs) if frozen else inputs

        table = self.class_targets
        targets = self.model.head.targets(y) if table is None else table.take(y, axis=0)
        weights = np.full((len(y), 1), 1 / batch_size, np.float32)
        if short := len(y) % batch_size:
            weights[-short:] = 1 / short
        if self.class_weights is not None:
            weights *= self.class_weights[y, None]
        if self.weights is not None:
            weights *= self.weights[index, None]
        return Span(prepare, targets, weights, rates, None if self.late or frozen else rows)

    def draw(self, index: Array, frozen: Sequence[Layer], count: int) -> Span:
        """One batch of `count` random rows of these, or of all if there are no more."""
        if count < len(index):
            index = self.rng.choice(index, count, replace=False)
        return self.span(index, len(index), [], None, frozen)

    def _through(self, frozen: Sequence[Layer], inputs: Array) -> Array:
        rows = inputs.reshape(len(inputs), *self.model.network.in_shape)
        chunks = (rows[start : start + 256] for start in range(0, len(rows), 256))
        return np.concatenate([forward(frozen, x, False)[-1].reshape(len(x), -1) for x in chunks])

    def _vary(self, rows: Array, steps: list[Augmentation], progress: float | None) -> Array:
        if progress is not None:
            for augmentation in steps:
                rows = augmentation.vary(rows, self.rng, progress)
        return rows


def _encoded(
    model: Model, rows: Array, remaining: list[Transform]
) -> tuple[Array, list[Transform]]:
    later = model.transforms[model.schema.encoders :]
    for transform in remaining[: len(remaining) - len(later)]:
        rows = transform.apply(rows)
    return rows, later


def _class_weights(text: str | None, classes: list[Label] | None, y: Array) -> Array | None:
    """Each class's weight, scaled so that the mean over the rows is one."""
    if text is None or text.lower() == "none":
        return None
    if classes is None:
        raise NnkitError("--class-weights needs a target with one class for each row.")
    counts, names = np.bincount(y, minlength=len(classes)), [str(label) for label in classes]
    weights = np.ones(len(classes))
    if text.lower() == "balanced":
        weights /= np.maximum(counts, 1)
    else:
        for item in text.split(","):
            name, _, number = (part.strip() for part in item.rpartition("="))
            if name not in names:
                raise NnkitError(
                    f"--class-weights takes 'balanced' or class=weight pairs, and '{item}' names "
                    f"no class. {suggest(name or number, ['balanced', *names])}"
                )
            weights[names.index(name)] = convert(number, float, f"The weight of class {name}")
    if weights.min() < 0 or weights @ counts == 0:
        raise NnkitError("--class-weights cannot be negative, nor all zero.")
    scaled: Array = (weights * len(y) / (weights @ counts)).astype(np.float32)
    return scaled
