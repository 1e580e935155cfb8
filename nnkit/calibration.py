"""Probabilities that mean what they say: a scale for the logits, and a bias for each class."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nnkit.parts import Array

SAMPLE_ROWS = 5000
SCALES = 0.05, 4.0  # the lowest and the highest


class Logits(NamedTuple):
    """A network's outputs for some rows, with their classes and the rows' weights."""

    values: Array
    classes: Array
    weights: Array


def sample(outputs_of: Callable[[Array], Array], y: Array, class_weights: Array | None) -> Logits:
    """An equal number of rows of each class, weighted to stand for all, so rare ones count."""
    counts = np.bincount(y)
    order = np.argsort(y, kind="stable")
    limit = max(SAMPLE_ROWS // len(counts), 1) if len(y) > SAMPLE_ROWS else len(y)
    members = np.split(order, np.cumsum(counts)[:-1])
    spaced = (np.linspace(0, len(own) - 1, min(len(own), limit)).astype(int) for own in members)
    chosen = np.concatenate([own[i] for own, i in zip(members, spaced, strict=True)])
    weights = (counts / counts.clip(1, limit))[y[chosen]]
    if class_weights is not None:  # they are meant to shift the answers, so they must not be undone
        weights *= class_weights[y[chosen]]
    return Logits(outputs_of(chosen), y[chosen], weights)


def calibrate(trained: Logits, unseen: Logits | None) -> Array:
    """The scale and the bias of each output, as two rows.

    Only unseen rows show how sure a network should be. Without them, the training rows stand in,
    as if some had been wrong. The biases make each class's probabilities add up to its count.
    """
    scale = None
    doubt = 0.4 / trained.weights.sum() ** 0.5
    if unseen is not None:
        scale = _fit(unseen, 1 / (unseen.weights.sum() + 2), None)[0]
    scale, bias = _fit(trained, min(doubt, 0.5), scale)
    if trained.values.shape[1] == 1:
        bias = bias[1:] - bias[0]
    return np.stack([np.full_like(bias, scale), bias]).astype(np.float32)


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
