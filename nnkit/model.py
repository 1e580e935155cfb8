"""A trained model: input preparation, a network, and the meaning of its outputs."""

from __future__ import annotations

import math
import os
import time
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nnkit import storage
from nnkit.data import Data, Schema
from nnkit.errors import NnkitError, NnkitWarning
from nnkit.network import Stack
from nnkit.parts import Array, Loss, Record, Transform
from nnkit.record import make_record, restore_parts
from nnkit.registry import Registry, as_registry
from nnkit.scores import Score
from nnkit.seen import Seen, unseen_rows
from nnkit.settings import Settings, checked
from nnkit.sources import aligned, load_data

VALUES_PER_CHUNK = 1 << 19  # bounds the memory of a prediction, whatever the number of rows


@dataclass(repr=False, eq=False)
class Model:
    network: Stack
    transforms: list[Transform]
    loss: Loss
    schema: Schema
    settings: Settings
    registry: Registry
    seen: list[Seen]
    target_scale: Array | None = None  # the mean and spread of numeric targets, as two rows
    target_floor: Array | None = None  # below it, answers level off so as to stay positive
    calibration: Array | None = None  # the scale and the bias of each logit, as two rows
    history: list[dict[str, Any]] = field(default_factory=list)  # an entry for each epoch
    generations: list[dict[str, Any]] = field(default_factory=list)
    checkpoint: Record | None = None  # what an unfinished run needs in order to go on
    score: Score | None = None  # on the test rows of the run that made this object
    findings: list[str] = field(default_factory=list)  # what went badly in that run

    def predict(self, rows: Any) -> Array:
        """The label or value for each raw row. `rows` is an array, a DataFrame or a path."""
        return self.answers_of(self.outputs(rows))

    def probabilities(self, rows: Any) -> Array:
        """A matrix with a row for each input and a column for each of `classes`."""
        if self.schema.classes is None:
            raise NnkitError(
                "This model predicts a number, so it has no probabilities. Use predict."
            )
        return self.probabilities_of(self.outputs(rows))

    def layer_outputs(self, rows: Any) -> list[Array]:
        """The prepared input, followed by each layer's output."""
        _warn(self.check(raw := self._raw(rows)))
        return self.network.forward(self.prepare(raw))

    def outputs(self, rows: Any) -> Array:
        """The last layer's outputs."""
        outputs, notes = self.infer(self._raw(rows))
        _warn(notes)
        return outputs

    def evaluate(self, source: Any, **reading: Any) -> Score:
        """Score a data set's test part, else all its rows, but none that trained the model."""
        data = self.read(source, needs_targets=True, **reading)
        score = self.score_unseen(aligned(data.test or data, self.schema))
        _warn(score.warnings)
        return score

    @property
    def classes(self) -> list[Any] | None:
        return self.schema.classes

    def get_weights(self) -> list[Array]:
        """Copies, layer by layer: W of shape (inputs, outputs), then its bias."""
        return self.network.get_weights()

    def set_weights(self, arrays: Iterable[Array]) -> None:
        """Take arrays as `get_weights` gives them. New weights end the calibration."""
        before = self.network.params.copy()
        self.network.set_weights(arrays)
        if not np.array_equal(before, self.network.params):
            self.calibration = None

    def save(self, path: str | os.PathLike[str], force: bool = False) -> None:
        """Write the format that the extension names. `force` lets it replace any file."""
        storage.save(self, Path(path), force)

    def record(self) -> Record:
        return make_record(self)

    def read(self, source: Any, needs_targets: bool = False, **reading: Any) -> Data:
        """Load a name, path or object so that its rows suit this model."""
        return load_data(
            source, self.registry, checked(reading), self.schema, needs_targets=needs_targets
        )

    def prepare(self, rows: Any) -> Array:
        """Raw rows as the network's float32 inputs."""
        return finite_inputs(*self.encode(rows), range(len(rows)))

    def encode(self, rows: Any) -> tuple[Array, list[Transform]]:
        """Raw rows as numbers, and the transforms that are still to be applied to those."""
        count = len(self.schema.encoding.split())
        for transform in self.transforms[:count]:
            rows = transform.apply(rows)
        return rows, self.transforms[count:]

    def check(self, rows: Any) -> list[str]:
        """Refuse raw rows that do not suit the model, and return any notes about them."""
        return self._checked(rows)[1]

    def _checked(self, rows: Any) -> tuple[Array, list[str]]:
        """The rows as numbers, after each transform up to the first on numbers has seen them."""
        count, notes = len(self.schema.encoding.split()), []
        if not count and rows.shape[1] != self.schema.width:
            raise NnkitError(
                f"The model takes rows of {self.schema.width} values, not {rows.shape[1]}."
            )
        for i, transform in enumerate(self.transforms[: count + 1]):
            notes += transform.check(rows)
            rows = transform.apply(rows) if i < count else rows
        return rows, notes

    def targets_of(self, y: Array) -> Array:
        """What the network should output for these class indices or numbers."""
        if self.schema.classes is None:
            scale = self.target_scale
            return np.asarray(y if scale is None else (y - scale[0]) / scale[1], np.float32)
        units = [1] if self.schema.single_output else np.arange(len(self.schema.classes))
        return self.loss.soften(np.equal(y[:, None], units).astype(np.float32))

    def answers_of(self, outputs: Array) -> Array:
        if self.schema.classes is None:
            values = self.values_of(outputs)
            return values[:, 0] if values.shape[1] == 1 else values
        labels: Array = np.asarray(self.schema.classes)[self.classes_of(outputs)]
        return labels

    def values_of(self, outputs: Array) -> Array:
        scale, floor = self.target_scale, self.target_floor
        values = outputs if scale is None else outputs * scale[1] + scale[0]
        if floor is None:
            return values
        # A hyperbola that leaves the straight line at the floor, and never reaches zero.
        below = floor * (floor / (2 * floor - np.minimum(values, floor) + 1e-30))
        return np.where(values < floor, below, values)

    def rounded(self, values: Array) -> list[Any]:
        """Values with only the digits that float32 outputs give them."""
        scale, digits = self.target_scale, 7
        if scale is not None:
            digits += math.ceil(math.log10(max(np.abs(scale[0] / scale[1]).max() / 10, 1)))
        spell = f"%.{min(digits, 17)}g".__mod__
        flat = np.array(list(map(float, map(spell, values.ravel().tolist()))))
        rounded: list[Any] = flat.reshape(values.shape).tolist()
        return rounded

    def calibrated(self, outputs: Array) -> Array:
        line = self.calibration
        return outputs if line is None else outputs * line[0] + line[1]

    def probabilities_of(self, outputs: Array) -> Array:
        shares = self.loss.probabilities(self.calibrated(outputs))
        return np.hstack([1 - shares, shares]) if self.schema.single_output else shares

    def classes_of(self, outputs: Array) -> Array:
        """The index of each row's answer: the likeliest class."""
        rank = self.probabilities_of if self.schema.single_output else self.calibrated
        indices: Array = rank(outputs).argmax(axis=1)
        return indices

    def score_unseen(self, data: Data) -> Score:
        """Score the rows that did not train the model or, failing that, all rows as such."""
        index, notes = unseen_rows(self.seen, data)
        score = self.score_rows(data, index if 0 < len(index) < len(data.x) else None)
        score.notes, score.on_training_rows = score.notes + notes, not len(index)
        return score

    def score_rows(self, data: Data, index: Array | None = None) -> Score:
        """Score data whose classes are aligned with the model's, or the rows `index` of it."""
        assert data.y is not None
        started = time.perf_counter()
        x, y = (data.x, data.y) if index is None else (data.x.take(index, axis=0), data.y[index])
        outputs, doubts = self.infer(x)
        if self.schema.classes is None:
            if y.shape != outputs.shape:
                raise NnkitError(
                    f"The model gives {outputs.shape[1]} values a row, not {y.shape[1]}."
                )
            answers, probabilities = self.values_of(outputs), None
        else:
            answers, probabilities = self.classes_of(outputs), self.probabilities_of(outputs)
        loss = float(self.loss.value(outputs, self.targets_of(y)).mean(dtype=np.float64))
        rows = np.arange(len(y)) if index is None else index
        seconds = time.perf_counter() - started
        return Score(
            data, y, answers, probabilities, rows, loss, seconds, data.notes + doubts, doubts
        )

    def _raw(self, rows: Any) -> Any:
        is_array = isinstance(rows, np.ndarray) or (
            isinstance(rows, list | tuple) and not any(isinstance(row, dict) for row in rows[:1])
        )
        if is_array and not self.schema.encoding:
            rows = self._as_matrix(rows)
            return self.read((rows, None)).x if self.schema.rescaled and rows.size else rows
        data = self.read(list(rows) if is_array else rows)
        if data.skipped:
            row, reason = next(iter(data.skipped.items()))
            raise NnkitError(f"{data.ids[row] if data.ids else row + 1} is {reason}.")
        return (data.test or data).x

    def _as_matrix(self, rows: Any) -> Array:
        """Rows of numbers, where one row or one picture alone is a matrix of one row."""
        try:
            matrix = np.asarray(rows)
            matrix = matrix if matrix.dtype.kind in "uif" else matrix.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise NnkitError(f"The model takes equally long rows of numbers: {error}") from None
        width = self.schema.width
        if matrix.shape == self.schema.image_shape or (
            matrix.ndim < 2 and width > 1 and matrix.size
        ):
            return matrix.reshape(1, -1)
        return matrix.reshape(matrix.shape[0] if matrix.ndim else 1, -1 if matrix.size else width)

    def infer(self, rows: Any) -> tuple[Array, list[str]]:
        """The outputs for raw rows that have been read, and any notes about those rows."""
        widest = max(map(math.prod, self.network.shapes))
        size, chunks = max(1, VALUES_PER_CHUNK // widest), []
        rows, notes = self._checked(rows)
        remaining = self.transforms[len(self.schema.encoding.split()) :]
        for start in range(0, len(rows), size):
            inputs = finite_inputs(rows[start : start + size], remaining, range(start, len(rows)))
            chunks.append(self.network.forward(inputs)[-1])
        if len(chunks) == 1:
            return chunks[0], notes
        chunks = chunks or [np.empty((0, *self.network.shapes[-1]), np.float32)]
        return np.concatenate(chunks), notes

    def __reduce__(self) -> tuple[Any, ...]:
        # By way of the record, since a plugin file's classes cannot be pickled by name.
        return from_record, (self.record(), self.registry)

    def __repr__(self) -> str:
        classes = self.schema.classes
        return f"Model({self.network}, {f'{len(classes)} classes' if classes else 'regression'})"


def _warn(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(note, NnkitWarning, stacklevel=4)


def finite_inputs(rows: Array, transforms: Iterable[Transform], places: Any) -> Array:
    """Apply `transforms`, and refuse NaN and infinity. `places` are the rows' indices."""
    whole_numbers = rows.dtype.kind in "ui"
    for transform in transforms:
        rows = transform.apply(rows)
    rows = np.ascontiguousarray(rows, np.float32)
    if not (whole_numbers or np.isfinite(rows).all()):
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise NnkitError(
            f"Row {places[row] + 1}, input {column + 1} is NaN, infinite or too large. "
            "Mend or remove that row."
        )
    return rows


def load(path: str | os.PathLike[str], plugin: object = None) -> Model:
    """Open a model or checkpoint. `plugin` gives any plugin files that it needs."""
    registry = as_registry(plugin)
    return from_record(storage.read(Path(path), registry), registry, str(path))


def from_record(record: Record, registry: Registry, name: str = "The model") -> Model:
    return Model(registry=registry, **restore_parts(record, registry, name))
