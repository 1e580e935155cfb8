"""Probabilities that mean what they say: a scale for the logits, and a bias for each class."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnkit.data.dataset import Data
from nnkit.errors import NnkitError
from nnkit.model.model import Model
from nnkit.nn.base import Array
from nnkit.threads import one_blas_thread
from nnkit.training.build import new_model
from nnkit.training.holdout import Division
from nnkit.training.setup import make_trainer
from nnkit.training.trainer import Trainer
from nnkit.training.validation import Validation
from nnkit.watcher import Watcher

SAMPLE_ROWS = 5000
SCALES = 0.05, 4.0  # the lowest and the highest
MAX_TRIAL_WORK = 6e9  # rows times epochs times weights


class Logits(NamedTuple):
    """A network's outputs for some rows, with their classes and the rows' weights."""

    values: Array
    classes: Array
    weights: Array


@one_blas_thread
def calibrate(trainer: Trainer, rows: Division, validation: Validation | None) -> None:
    """Only unseen rows show how sure a network should be, so they set the scale.

    Without them the training rows stand in, as if some had been wrong. The biases then make each
    class's probabilities add up to its count.
    """
    model, class_weights = trainer.model, trainer.feed.class_weights
    if not _is_wanted(model):
        return
    scale = None
    if judge := validation or _trial(trainer, rows):
        chosen, weights = _sample(model, judge.data, judge.index, class_weights)
        if len(chosen):
            unseen = Logits(
                judge.outputs()[chosen], judge.data.strata()[judge.index[chosen]], weights
            )
            scale = _fit(unseen, 1 / (weights.sum() + 2), None)[0]
    chosen, weights = _sample(model, rows.data, rows.index, class_weights)
    index = rows.index[chosen]
    trained = Logits(model.run(*rows.encoded(model, index)), rows.data.strata()[index], weights)
    scale, bias = _fit(trained, min(0.4 / trained.weights.sum() ** 0.5, 0.5), scale)
    if model.schema.single_output:
        bias = bias[1:] - bias[0]
    model.head.calibration = np.stack([np.full_like(bias, scale), bias]).astype(np.float32)


def _is_wanted(model: Model) -> bool:
    settings, hard = model.settings, np.eye(2, dtype=np.float32)
    if not (model.classes and model.loss.takes_logits and (settings.epochs or settings.evolve)):
        return False
    smooths = not np.array_equal(model.loss.soften(hard.copy()), hard)
    return smooths if settings.calibrate is None else settings.calibrate


def _trial(trainer: Trainer, rows: Division) -> Validation | None:
    """A small run can afford a second model on half its rows, which the other half judges."""
    model, epochs = trainer.model, trainer.state.epoch
    is_new = len(model.history) == epochs and not model.generations
    work = len(rows.index) * epochs * model.network.params.size
    if is_new and len(rows.index) >= 40 and work < MAX_TRIAL_WORK:
        halves = rows.halved()
        with suppress(NnkitError):
            if len(halves.index) and halves.validation:
                trial = new_model(replace(model.settings, epochs=epochs), halves, model.registry)
                for _ in make_trainer(trial, halves, Watcher()).steps():
                    pass
                return Validation(trial, halves)
    return None


def _sample(
    model: Model, data: Data, index: Array, class_weights: Array | None
) -> tuple[Array, Array]:
    """Places in `index`, as many for each class, with weights by which they stand for all rows."""
    classes, known = data.strata()[index], len(model.classes or ())
    counts = np.bincount(classes, minlength=known)
    limit = max(SAMPLE_ROWS // len(counts), 1) if len(index) > SAMPLE_ROWS else len(index)
    members = np.split(np.argsort(classes, kind="stable"), np.cumsum(counts)[:-1])[:known]
    chosen = np.concatenate(
        [own[np.linspace(0, len(own) - 1, min(len(own), limit)).astype(int)] for own in members]
    )
    weights = (counts / counts.clip(1, limit))[classes[chosen]]
    if class_weights is not None:  # they are meant to shift the answers, so they must not be undone
        weights *= class_weights[classes[chosen]]
    if data.weights is not None:
        weights *= data.weights[index[chosen]] / data.weights.mean()
    return chosen, weights


def _fit(logits: Logits, doubt: float, fixed_scale: float | None) -> tuple[float, Array]:
    """Lower the log loss by Newton's steps. `doubt` moves the targets towards the base rates."""
    z = logits.values.T.astype(np.float64, order="C")  # a row for each class
    if len(z) == 1:  # a single output is set against a fixed 0
        z = np.vstack([np.zeros_like(z), z])
    weights = logits.weights / logits.weights.sum()
    rates = np.bincount(logits.classes, weights, len(z))
    targets = (1 - doubt) * (logits.classes == np.arange(len(z))[:, None]) + doubt * rates[:, None]
    z -= z.mean(axis=0)
    centre = z @ weights  # about it, the scale and the biases hardly affect each other
    z -= centre[:, None]
    scale = fixed_scale or 1.0
    bias = scale * centre
    for _ in range(60):
        p = scale * z + bias[:, None]
        p = np.exp(p - p.max(axis=0))
        p /= p.sum(axis=0)
        # A class with no rows here keeps the bias that it has.
        errors = (p @ weights - rates) * (rates > 0)
        step = np.clip(0.5 * errors / ((p - p * p) @ weights + 1e-9), -1, 1)
        bias -= step
        before = scale
        if fixed_scale is None:
            curvature = ((p * z * z).sum(axis=0) - (p * z).sum(axis=0) ** 2) @ weights
            change = ((p - targets) * z).sum(axis=0) @ weights / (curvature + 1e-9)
            scale = float(np.clip(scale - np.clip(0.7 * change, -scale / 2, scale / 3), *SCALES))
        if max(abs(step).max(), abs(scale - before)) < 5e-3:
            break
    return scale, bias - scale * centre
