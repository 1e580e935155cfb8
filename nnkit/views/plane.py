"""All that a model of one or two inputs answers."""

from typing import Any

import numpy as np

from nnkit.data.dataset import Data, extent_of
from nnkit.errors import NnkitError, readable
from nnkit.model.model import Model
from nnkit.nn.base import Array
from nnkit.sources import aligned
from nnkit.views.kinds import Curves, Plane, Shades

MAX_POINTS = 600


def has_boundary(model: Model) -> bool:
    """Whether `boundary` can draw this model."""
    schema = model.schema
    is_one = bool(schema.classes) or model.network.shapes[-1] == (1,)
    return (
        schema.width <= 2 and is_one and not (schema.encoding or model.network.layers[0].takes_ids)
    )


def boundary(model: Model, source: Any = None, side: int = 200) -> Plane | Curves:
    """The decision boundary of a model of two inputs or, of one input, its curve.

    With a `source`, some of its rows stand on it.
    """
    if not has_boundary(model):
        raise NnkitError("A boundary needs a model with one or two numeric inputs, and one target.")
    data = None if source is None else model.read(source, needs_targets=True)
    x, y = (
        points_of(aligned(data, model.schema))
        if data
        else (np.empty((0, model.schema.width)), np.empty(0))
    )
    extent = widened(extent_of(x) if len(x) else model.schema.extent)
    places = grid(extent, side)
    outputs = model.run(*model.encode(places))
    names = model.schema.input_names
    if len(extent) == 1:
        curves = {name: (places[:, 0], values) for name, values in _curves(model, outputs).items()}
        rows = {"data": (x[:, 0], y)} if len(x) and not model.classes else {}
        return Curves(f"The answer by {names[0]}", rows | curves, [*rows])
    shades, point_shades, labels = shaded(model, outputs, y)
    shades = Shades(*(one.reshape(side, side) for one in shades))
    title = "The decision boundary" if model.classes else "The answers"
    return Plane(title, dict(zip(names, extent, strict=False)), labels, shades, x, point_shades)


def _curves(model: Model, outputs: Array) -> dict[str, Array]:
    if not model.classes:
        return {"model": model.head.values(outputs)[:, 0]}
    names = (f"probability of {label}" for label in model.classes[:8])
    return dict(zip(names, model.head.probabilities(outputs).T, strict=False))


def points_of(data: Data, index: Array | None = None) -> tuple[Array, Array]:
    """The inputs and targets of a sample of the rows that have no missing value."""
    assert data.y is not None
    index = np.arange(len(data.x)) if index is None else index
    index = np.random.default_rng(0).permutation(index[~np.isnan(data.x[index]).any(axis=1)])
    return data.x[index[:MAX_POINTS]].astype(float), data.y[index[:MAX_POINTS]].ravel()


def widened(extent: list[list[float]] | None) -> list[list[float]]:
    if extent is None:
        raise NnkitError("This model does not know its inputs' range. Give it some rows.")
    margins = [(high - low) / 8 or 1 for low, high in extent]
    return [[low - m, high + m] for (low, high), m in zip(extent, margins, strict=True)]


def grid(extent: list[list[float]], side: int) -> Array:
    """The middles of `side` cells along each input, row by row from the top left."""
    across, *up = (low + (high - low) * (np.arange(side) + 0.5) / side for low, high in extent)
    return np.column_stack([one.ravel() for one in np.meshgrid(across, *(y[::-1] for y in up))])


def shaded(
    model: Model, outputs: Array, y: Array, like: Array | None = None
) -> tuple[Shades, Shades, list[str]]:
    """Shades for these outputs and for these targets, and the names that they stand for.

    Numbers are shaded by the range of `like`, or else of the targets.
    """
    if model.classes:
        p, even = model.head.probabilities(outputs), 1 / len(model.classes)
        answers = Shades(p.argmax(axis=1), (p.max(axis=1) - even) / (1 - even))
        return answers, Shades(y.astype(int), np.ones(len(y))), [*map(str, model.classes)]
    values = model.head.values(outputs)[:, 0]
    low, high = np.quantile(like if like is not None else y if len(y) else values, [0.02, 0.98])
    first, second = (signed(one - (low + high) / 2, (high - low) / 2) for one in (values, y))
    return first, second, [f"{readable(low)} or less", f"{readable(high)} or more"]


def signed(values: Array, full: Any) -> Shades:
    """The first name for what is negative, and the second for what is positive."""
    return Shades((values > 0).astype(int), np.minimum(np.abs(values) / (full + 1e-30), 1))
