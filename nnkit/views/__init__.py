"""What there is to see in data, models and scores, as plain values for a terminal or a plot."""

import itertools
import math
from contextlib import suppress

import numpy as np

from nnkit.data.dataset import Data, Schema
from nnkit.errors import NnkitError
from nnkit.model.model import Model
from nnkit.model.scores import Score
from nnkit.nn.base import Activation, Array
from nnkit.nn.derivatives import derived_slope
from nnkit.nn.ensemble import members_of
from nnkit.nn.gradcheck import has_slope
from nnkit.nn.notation import written
from nnkit.nn.tracing import trace_slope, trace_value
from nnkit.views.inside import class_pictures, deciding_pixels, gradients
from nnkit.views.kinds import Bars, Curves, Matrix, Pictures, Plane, View
from nnkit.views.plane import boundary, has_boundary

__all__ = [
    "Bars", "Curves", "Matrix", "Pictures", "Plane", "View", "activation_curves", "boundary",
    "class_pictures", "confusion", "deciding_pixels", "errors", "first_weights", "gradients",
    "has_boundary", "journey", "learning_curves", "mistake_pictures", "reconstructions", "samples",
]  # fmt: skip


def label_of(data: Data, row: int) -> str:
    if data.y is None or (data.reconstructs and data.image_shape):
        return ""
    return str(data.classes[data.y[row]]) if data.classes else spelt(data, data.y[row].tolist())


def spelt(schema: Schema, values: list[float]) -> str:
    """A row of targets or answers that are no classes."""
    if schema.multilabel:
        return ", ".join(itertools.compress(schema.targets or [], values)) or "no label"
    return ", ".join(f"{value:.15g}" for value in values[:8]) + ", ..." * (len(values) > 8)


def require_rows(data: Data, rows: list[int]) -> list[int]:
    for row in rows:
        if not 0 <= row < len(data.x):
            raise NnkitError(f"--index {row} is out of range: give 0 to {len(data.x) - 1:,}.")
    return rows


def samples(data: Data, rows: list[int]) -> Pictures:
    """These rows of a set of pictures, with their labels."""
    pictures = [data.x[row].reshape(data.image_shape) for row in rows]
    return Pictures("Samples", pictures, [f"index {row}: {label_of(data, row)}" for row in rows])


def learning_curves(model: Model) -> list[View]:
    """The loss by generation and by epoch, as far as the model had any."""
    views: list[View] = []
    for title, entries, keys in (
        ("Loss by generation", model.generations, ("mean", "best")),
        ("Loss by epoch", model.history, ("loss", "validation_loss")),
    ):
        points = {key: [(i, e[key]) for i, e in enumerate(entries, 1) if key in e] for key in keys}
        curves = {key.replace("_", " "): _columns(pairs) for key, pairs in points.items() if pairs}
        views += [Curves(title, curves)] if curves else []
    return views


def _columns(pairs: list[tuple[int, float]]) -> tuple[Array, Array]:
    x, y = np.array(pairs, float).T
    return x, y


def first_weights(model: Model, most: int) -> list[View]:
    """Each unit of the first layer as a picture of its weights. Mid-grey is zero."""
    shape, weights = model.schema.image_shape, next(iter(model.get_weights()), np.zeros(0))
    if shape and weights.ndim == 2 and len(weights) == math.prod(shape):
        units = [column.reshape(shape) for column in weights.T[:most]]
    elif shape and weights.ndim == 4:  # filters: height, width, channels, count
        units = [weights[..., i].mean(axis=2) for i in range(min(most, weights.shape[3]))]
    else:
        return []
    pictures = [127.5 + 127.5 * unit / (np.abs(unit).max() or 1) for unit in units]
    title = "First-layer weights (light is positive, dark negative)"
    return [Pictures(title, pictures, [f"unit {i}" for i in range(len(units))])]


def confusion(score: Score) -> Matrix:
    """How often each class got each answer."""
    names = [str(name) for name in score.classes or ()]
    return Matrix("Confusion (rows are the truth, columns the answers)", names, score.confusion)


def worst_mistakes(score: Score, most: int) -> Array:
    """Positions in the score: the most confident wrong answers, or the largest errors."""
    if score.confidence is None:
        return np.argsort(-np.abs(score.truth - score.answers).sum(axis=1), kind="stable")[:most]
    wrong = np.flatnonzero(score.truth != score.answers)
    return wrong[np.argsort(-score.confidence[wrong], kind="stable")[:most]]


def mistake_pictures(score: Score, most: int) -> Pictures:
    """The pictures with the most confident wrong answers."""
    confidence = score.confidence
    assert score.classes and confidence is not None
    pictures, captions = [], []
    for i in worst_mistakes(score, most):
        truth, answer = score.classes[score.truth[i]], score.classes[score.answers[i]]
        pictures.append(score.data.x[score.rows[i]].reshape(score.data.image_shape))
        captions.append(
            f"index {score.rows[i]} is {truth}\ntaken for {answer} ({confidence[i]:.0%})"
        )
    return Pictures("The most confident mistakes", pictures, captions)


def reconstructions(score: Score, most: int = 6) -> Pictures:
    """The first rows, each followed by the autoencoder's answer."""
    pictures, captions = list[Array](), list[str]()
    for row, truth, answer in zip(score.rows[:most], score.truth, score.answers, strict=False):
        pictures += [one.reshape(score.data.row_shape) for one in (truth, answer)]
        captions += [f"index {row}", "its reconstruction"]
    return Pictures("Reconstructions", pictures, captions)


def journey(model: Model, activations: list[Array]) -> Pictures:
    """One sample's activations, each layer's as a square, from its lowest to its highest."""
    pictures = []
    for y in activations:
        values = 255 * (y[0] - y.min()) / (np.ptp(y) or 1)
        if values.ndim == 1:
            side = math.ceil(math.sqrt(len(values)))
            values = np.pad(values, (0, -len(values) % side)).reshape(-1, side)
        pictures.append(values if values.ndim == 2 else values.mean(axis=2))
    return Pictures("Layer by layer", pictures, ["input", *members_of(model.network)[0].names])


def activation_curves(activation: Activation) -> Curves:
    """An activation and its derivative, from -5 to 5."""
    z = np.linspace(-5, 5, 201, dtype=np.float32)
    y = activation.value(z)
    curves = {"value": (z, y)}
    if has_slope(activation):
        name = "derivative" if activation.exact else "surrogate gradient"
        curves = {name: (z, np.broadcast_to(activation.slope(z, y), z.shape))} | curves
    return Curves(repr(activation), curves)


def activation_formulas(activation: Activation) -> list[tuple[str, str]]:
    """Its value and its derivative as text, as far as they can be traced. y is the value."""
    is_derived = type(activation).slope is Activation.slope
    tracers = {"Value": trace_value, "Derivative": derived_slope if is_derived else trace_slope}
    found = []
    for title, tracer in tracers.items():
        with suppress(NnkitError):
            formula, *parts = written(tracer(activation))
            name = "y" if title == "Value" else "dy/dz" if activation.exact else "surrogate"
            found.append((title, f"{name} = {formula}{', where ' * bool(parts)}{'; '.join(parts)}"))
    return found


def errors(score: Score) -> Curves:
    """A numeric target's answers beside the truth, with the rows in the order of the truth."""
    order = np.argsort(score.truth[:, 0])[:: max(1, score.total // 2000)]
    places = np.arange(len(order))
    curves = {"answer": (places, score.answers[order, 0]), "truth": (places, score.truth[order, 0])}
    return Curves("Answers and truth, from the lowest target to the highest", curves)
