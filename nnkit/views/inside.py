"""What a model's gradients show."""

from typing import Any

import numpy as np

from nnkit.errors import NnkitError
from nnkit.model.gradients import InputGradient, gradient_sizes
from nnkit.model.model import Model
from nnkit.nn.base import Array
from nnkit.sources import aligned
from nnkit.training.diagnostics import SAMPLE_ROWS, are_vanishing
from nnkit.views.kinds import Bars, Pictures

STEPS = 16


def gradients(model: Model, source: Any) -> Bars:
    """The size of each layer's gradient, on a sample of rows with targets."""
    data = aligned(model.read(source, needs_targets=True), model.schema, new_classes=False)
    assert data.y is not None
    rows = np.random.default_rng(0).permutation(len(data.x))[:SAMPLE_ROWS]
    sizes = gradient_sizes(model, data.x.take(rows, axis=0), data.y[rows])
    verdict = ": vanishing gradients" * are_vanishing([size for _, size in sizes])
    named = {f"{i} {name}": size for i, (name, size) in enumerate(sizes, 1)}
    return Bars(f"Gradient size by layer{verdict}", named)


def class_pictures(model: Model, most: int = 12) -> Pictures:
    """What each class looks like to the network: a neutral picture, changed to raise its output.

    Each step is taken on a noisy copy and smoothed, or single pixels would run away.
    """
    gradient, classes = _for_pictures(model), (model.classes or [])[:most]
    wanted, rng = _towards(model, np.arange(len(classes))), np.random.default_rng(0)
    x = np.tile(start := _neutral(model), (len(classes), 1))
    for _ in range(2 * STEPS):
        step = _smoothed(
            gradient(x + rng.normal(0, 60, x.shape), lambda _, part: wanted[part]), model
        )
        step *= 20 / (np.abs(step).max(axis=1, keepdims=True) + 1e-30)
        x = np.clip(start + 0.93 * (x - start) + step, 0, 255)
    pictures = [(255 * row / (row.max() or 1)).reshape(model.schema.row_shape) for row in x]
    return Pictures("What each class looks like to the network", pictures, [*map(str, classes)])


def _neutral(model: Model) -> Array:
    """The picture that is nearest to all zeros once prepared: the mean one, or black."""
    black, white = model.prepare(np.repeat([[0.0], [255.0]], model.schema.width, axis=1))
    if len(black) != model.schema.width:
        return np.zeros(model.schema.width)
    return np.asarray(np.clip(-255 * black / (white - black + 1e-9), 0, 255), float)


def deciding_pixels(model: Model, row: Any) -> Pictures:
    """Which pixels speak for a picture's answer, and which against (integrated gradients).

    The gradient is averaged on the way from an even grey to the picture.
    """
    gradient, x = _for_pictures(model), model.raw(row)[:1].astype(float)
    answer, grey = model.head.classes(model.run(*model.encode(x))), x.mean()
    way = grey + (np.arange(STEPS)[:, None] + 0.5) / STEPS * (x - grey)
    wanted = _towards(model, answer.repeat(STEPS))
    credit = gradient(way, lambda _, part: wanted[part]).mean(axis=0) * (x - grey)
    picture = np.atleast_3d(credit.reshape(model.schema.row_shape)).sum(axis=2)
    caption = f"light or red is for {(model.classes or [])[answer[0]]}"
    picture = 127.5 + 127.5 * picture / (np.abs(picture).max() or 1)
    return Pictures("Which pixels decided the answer", [picture], [caption], signed=True)


def _for_pictures(model: Model) -> InputGradient:
    if not (model.schema.image_shape and model.classes):
        raise NnkitError("This view needs a model that classifies pictures.")
    return InputGradient(model)


def _towards(model: Model, classes: Array) -> Array:
    """The direction in which the outputs favour each of these classes over the others."""
    targets = model.head.targets(classes)
    middle: Any = 0.5 if model.schema.single_output else targets.mean(axis=1, keepdims=True)
    direction: Array = targets - middle
    return direction


def _smoothed(rows: Array, model: Model) -> Array:
    pictures = rows.reshape(len(rows), *model.schema.row_shape)
    for axis in 1, 2:
        pictures = 2 * pictures + np.roll(pictures, 1, axis) + np.roll(pictures, -1, axis)
    return pictures.reshape(rows.shape)
