"""A trained model: input preparation, a network, and the meaning of its outputs."""

from __future__ import annotations

import itertools
import math
import os
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from nnkit.data.dataset import Data, Schema
from nnkit.data.seen import Seen, unseen_rows
from nnkit.data.transform import Transform
from nnkit.errors import NnkitError, NnkitWarning
from nnkit.model import files
from nnkit.model.characters import NOT_SURE, read_characters, text_of
from nnkit.model.gradients import input_gradient
from nnkit.model.head import Head
from nnkit.model.rows import read_rows
from nnkit.model.scores import Score, make_metrics
from nnkit.model.serialization import make_record, restore_parts
from nnkit.nn.base import Array, Loss
from nnkit.nn.ensemble import activations_of
from nnkit.nn.sequential import Sequential
from nnkit.registry.contracts import Record
from nnkit.registry.registry import Registry, as_registry
from nnkit.settings.fields import Settings, checked
from nnkit.settings.scopes import in_scopes, recipe
from nnkit.sources import aligned, load_data
from nnkit.threads import one_blas_thread

VALUES_PER_CHUNK = 1 << 19  # bounds the memory of a prediction, whatever the number of rows
VALUES_PER_CHECK = 1 << 24


@dataclass(repr=False, eq=False)
class Model:
    """What `train` and `load` give: the preparation, the network, and what its outputs mean."""

    network: Sequential
    transforms: list[Transform]
    head: Head
    settings: Settings
    registry: Registry
    seen: list[Seen] = field(default_factory=list)
    history: list[dict[str, Any]] = field(default_factory=list)  # an entry for each epoch
    generations: list[dict[str, Any]] = field(default_factory=list)
    checkpoint: Record | None = None  # what an unfinished run needs in order to resume
    score: Score | None = None  # on the test rows of the run that made this object
    folds: list[Score] = field(default_factory=list)  # of that run's cross-validation
    findings: list[str] = field(default_factory=list)  # what went badly in that run

    def predict(self, rows: Any, threshold: float | str | None = None) -> Array:
        """The label or value for each raw row. `rows` is an array, a DataFrame or a path.

        Of two classes, the second is the answer where its probability is above any `threshold`.
        A photo of several digits gives their text, and ink that is no digit gives "not sure".
        """
        raw, candidates = read_rows(self, rows)
        outputs, notes = self.infer(raw)
        _warn(notes, 3)
        answers = self.head.with_threshold(threshold).answers(outputs)
        for row, own in candidates.items():
            text = text_of(read_characters(self, own))
            if text not in (self.classes or ()):
                answers = answers.astype(object)
            answers[row] = NOT_SURE if text is None else text
        return answers

    def probabilities(self, rows: Any) -> Array:
        """A matrix with a row for each input and a column for each class or label."""
        if self.schema.task == "regression":
            raise NnkitError(
                "This model predicts a number, so it has no probabilities. Use predict."
            )
        return self.head.probabilities(self.outputs(rows))

    def layer_outputs(self, rows: Any) -> list[Array]:
        """The prepared input, followed by each layer's output."""
        _warn(self.check(raw := self.raw(rows)))
        return activations_of(self.network, self.prepare(raw))

    def outputs(self, rows: Any) -> Array:
        """The last layer's outputs."""
        outputs, notes = self.infer(self.raw(rows))
        _warn(notes)
        return outputs

    def input_gradient(self, rows: Any, targets: Any = None) -> Array:
        """The derivative of each row's loss by its raw values, in the shape of `rows`.

        The loss is that against `targets`, or else against the model's own answers, so a step along
        it weakens them. Of a model of numbers without `targets`, it is the answer's derivative.
        """
        return input_gradient(self, rows, targets)

    def evaluate(
        self, source: Any, metric: Any = None, threshold: float | str | None = None, **reading: Any
    ) -> Score:
        """Score a data set's test part, else all its rows, but none that trained the model."""
        registry = Registry([self.registry])
        specs = checked({"metric": metric}, registry).get("metric")
        metrics = make_metrics(specs, self.schema, registry, usual=True)
        model = replace(self, head=self.head.with_threshold(threshold))
        data = self.read(source, needs_targets=True, **reading)
        score = model.score_unseen(aligned(data.test or data, self.schema))
        score.measure(metrics)
        _warn(score.warnings)
        return score

    @property
    def classes(self) -> list[Any] | None:
        return self.schema.classes

    @property
    def schema(self) -> Schema:
        return self.head.schema

    @property
    def loss(self) -> Loss:
        return self.head.loss

    def get_weights(self) -> list[Array]:
        """Copies, layer by layer: W of shape (inputs, outputs), then its bias."""
        return self.network.get_weights()

    def set_weights(self, arrays: Iterable[Array]) -> None:
        """Take arrays as `get_weights` gives them. New weights end the calibration."""
        before = self.network.params.copy()
        self.network.set_weights(arrays)
        if not np.array_equal(before, self.network.params):
            self.head.calibration = None

    def save(self, path: str | os.PathLike[str], force: bool = False) -> None:
        """Write the format that the extension names. `force` lets it replace any file."""
        files.save(self, Path(path), force)

    def record(self) -> Record:
        return make_record(self)

    def read(self, source: Any, needs_targets: bool = False, **reading: Any) -> Data:
        """Load a name, path or object so that its rows suit this model."""
        options = self.reading_options | checked(reading, self.registry)
        return load_data(source, self.registry, options, self.schema, needs_targets=needs_targets)

    @property
    def reading_options(self) -> dict[str, Any]:
        return in_scopes(self.settings.options, self.registry, "model")

    def recipe(self) -> dict[str, Any]:
        """The settings that a model file keeps."""
        return recipe(self.settings.values(), self.registry)

    def prepare(self, rows: Any) -> Array:
        """Raw rows as the network's float32 inputs."""
        return finite_inputs(*self.encode(rows), range(len(rows)))

    def encode(self, rows: Any, folds: Array | None = None) -> tuple[Array, list[Transform]]:
        """Raw rows as numbers, and the transforms that are still to be applied to those.

        Training rows come with their `folds`, so that none is encoded by its own target.
        """
        count = self.schema.encoders
        for i, transform in enumerate(self.transforms[:count]):
            if (compact := transform.compact(rows, folds)) is not None:
                return compact, self.transforms[i:]
            rows = transform.apply(rows)
        return rows, self.transforms[count:]

    def check(self, rows: Any) -> list[str]:
        """Refuse raw rows that do not suit the model, and return any notes about them."""
        if not (count := self.schema.encoders):
            if rows.shape[1] != self.schema.width:
                raise NnkitError(
                    f"The model takes rows of {self.schema.width} values, not {rows.shape[1]}."
                )
            return self.transforms[0].check(rows) if self.transforms else []
        notes, size = self.transforms[0].check(rows), VALUES_PER_CHECK // self.network.in_shape[0]
        # Each transform up to the first on numbers sees them, in parts if they are many.
        for start in range(0, len(rows), size):
            part, found = rows[start : start + size], []
            for before, transform in itertools.pairwise(self.transforms[: count + 1]):
                found += transform.check(part := before.apply(part))
            if found:
                return notes + found
        return notes

    def score_unseen(self, data: Data) -> Score:
        """Score the rows that did not train the model or, failing that, all rows as such."""
        index, notes = unseen_rows(self.seen, data)
        score = self.score_rows(data, index if 0 < len(index) < len(data.x) else None)
        score.notes, score.on_training_rows = score.notes + notes, not len(index)
        return score

    def score_rows(self, data: Data, index: Array | None = None) -> Score:
        """Score data whose classes are aligned with the model's, or the rows `index` of it."""
        started = time.perf_counter()
        outputs, doubts = self.infer(data.x if index is None else data.x.take(index, axis=0))
        score = self.score_outputs(
            data, np.arange(len(outputs)) if index is None else index, outputs
        )
        seconds = time.perf_counter() - started
        return replace(score, seconds=seconds, notes=data.notes + doubts, warnings=doubts)

    def score_outputs(self, data: Data, index: Array, outputs: Array) -> Score:
        assert data.y is not None
        y, size = data.y[index], 1 + VALUES_PER_CHUNK // outputs.shape[1]
        parts = [slice(start, start + size) for start in range(0, len(y), size)]
        if self.schema.classes is None:
            if y.shape != outputs.shape:
                raise NnkitError(
                    f"The model gives {outputs.shape[1]} values a row, not {y.shape[1]}."
                )
            answers = np.concatenate([self.head.values(outputs[part]) for part in parts])
            probabilities = self.head.probabilities(outputs) if self.schema.multilabel else None
        else:
            answers, probabilities = self.head.classes(outputs), self.head.probabilities(outputs)
        each = [self.loss.value(outputs[part], self.head.targets(y[part])) for part in parts]
        losses = np.concatenate(each, dtype=np.float64)
        loss = np.average(losses, weights=None if data.weights is None else data.weights[index])
        return Score(data, y, answers, probabilities, index, float(loss))

    def raw(self, rows: Any) -> Any:
        """Whatever `predict` takes, as a matrix or a DataFrame of raw rows."""
        return read_rows(self, rows)[0]

    def infer(self, rows: Any) -> tuple[Array, list[str]]:
        """The outputs for raw rows that have been read, and any notes about those rows."""
        notes = self.check(rows)
        return self.run(*self.encode(rows)), notes

    @one_blas_thread
    def run(self, rows: Array, remaining: list[Transform]) -> Array:
        """The outputs for what `encode` gives."""
        widest, chunks = max(map(math.prod, self.network.all_shapes)) if len(rows) > 1 else 1, []
        faster = self._predictor(len(rows)) if len(rows) * widest > VALUES_PER_CHUNK else None
        size = max(1, VALUES_PER_CHUNK // (math.prod(self.network.in_shape) if faster else widest))
        for start in range(0, len(rows), size):
            inputs = finite_inputs(rows[start : start + size], remaining, range(start, len(rows)))
            chunks.append(faster(inputs) if faster else self.network.forward(inputs)[-1])
        if len(chunks) == 1:
            return chunks[0]
        chunks = chunks or [np.empty((0, *self.network.shapes[-1]), np.float32)]
        return np.concatenate(chunks)

    def _predictor(self, rows: int) -> Callable[[Array], Array] | None:
        name = self.settings.engine.lower().partition(":")[0]
        engines = (one for one in self.registry.engines() if name in ("auto", one.spec.name))
        return next(filter(None, (one.predictor(self.network, rows) for one in engines)), None)

    def __reduce__(self) -> tuple[Any, ...]:
        # By way of the record, since a plugin file's classes cannot be pickled by name.
        return from_record, (self.record(), self.registry)

    def __repr__(self) -> str:
        classes = self.schema.classes
        return (
            f"Model({self.network}, {f'{len(classes)} classes' if classes else self.schema.task})"
        )


def _warn(notes: list[str], depth: int = 4) -> None:
    for note in notes:
        warnings.warn(note, NnkitWarning, stacklevel=depth)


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
            "Fix or remove that row."
        )
    return rows


def load(path: str | os.PathLike[str], plugin: object = None) -> Model:
    """Open a model or checkpoint. `plugin` gives any plugin files or classes that it needs."""
    registry = as_registry(plugin)
    return from_record(files.read(Path(path), registry), registry, str(path))


def from_record(record: Record, registry: Registry, name: str = "The model") -> Model:
    return Model(registry=registry, **restore_parts(record, registry, name))
