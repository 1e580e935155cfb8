"""What makes a score too good: a column derived from the target, or rows like their neighbours."""

import itertools

import numpy as np

from nnkit.data.dataset import Data
from nnkit.data.hashing import input_keys
from nnkit.nn.base import Array

SAMPLE_ROWS = 400
MAX_COLUMNS = 200
PAIRED = 10  # of the best single columns
NEARLY_ALL = 0.95


def giveaway(data: Data) -> list[str]:
    """The names of one or two columns that tell the target nearly always, if there are such."""
    assert data.y is not None
    is_table = not (data.image_shape or data.shape or data.reconstructs)
    if not (is_table and 1 < data.width <= MAX_COLUMNS and len(data.x) >= 30):
        return []
    rows = _sample(data)
    x, y = _as_numbers(data, rows), data.y[rows]
    skills = [_skill(x[:, [i]], y) for i in range(data.width)]
    ranked = np.argsort(skills)[::-1].tolist()
    best, skill = ranked[:1], max(skills)
    if skill < NEARLY_ALL and data.width > 2:
        pairs = map(sorted, itertools.combinations(ranked[:PAIRED], 2))
        skill, best = max((_skill(x[:, pair], y), pair) for pair in pairs)
    return [data.input_names[i] for i in best] if skill >= NEARLY_ALL else []


def neighbour_skill(data: Data) -> float:
    """The R² of answering a row from those beside it, if their inputs are alike too; else 0.

    Sorting by the target, or by one input, also makes neighbours alike, but not in most columns.
    """
    assert data.y is not None
    if (
        data.image_shape
        or data.reconstructs
        or not 2 < data.width <= MAX_COLUMNS
        or len(data.x) < 100
    ):
        return 0.0
    rng = np.random.default_rng(0)
    rows = 1 + rng.choice(len(data.x) - 2, min(len(data.x) - 2, 2000), replace=False)
    before, y, after = (data.y[rows + step] for step in (-1, 0, 1))
    if data.classes:
        before, y, after = (one[:, None] == np.unique(y) for one in (before, y, after))
    skill = 1 - ((y - before / 2 - after / 2) ** 2).mean() / (y.var(axis=0).mean() + 1e-30)
    if skill < 0.5:
        return 0.0
    x, following = np.split(_as_numbers(data, np.append(rows, rows + 1)), 2)
    alike = np.argsort(data.y[rows].reshape(len(rows), -1)[:, 0], kind="stable")  # in the target
    near, far = (np.abs(steps).mean(axis=0) for steps in (x - following, np.diff(x[alike], axis=0)))
    return float(skill) if far.any() and np.median(near[far > 0] / far[far > 0]) < 0.4 else 0.0


def _sample(data: Data) -> Array:
    """Distinct rows, since a copy would be its original's neighbour, with rare classes too."""
    assert data.y is not None
    rows = np.unique(input_keys(data), return_index=True)[1]
    if len(rows) < 30:  # then rows repeat by nature
        rows = np.random.default_rng(0).permutation(len(data.x))
    if not data.classes:
        return rows[:SAMPLE_ROWS]
    classes = np.unique(data.y[rows])[:40]
    return np.concatenate([rows[data.y[rows] == k][: SAMPLE_ROWS // len(classes)] for k in classes])


def _as_numbers(data: Data, rows: Array) -> Array:
    """Standardized columns. A category's number is arbitrary, but it is nearest to itself."""
    x = data.x.take(rows, axis=0)
    columns = x.T if isinstance(x, np.ndarray) else (cells for _, cells in x.items())
    x = np.column_stack([c if c.dtype.kind in "uif" else c.factorize()[0] for c in columns])
    x = x.astype(np.float64)
    least = np.nan_to_num(np.fmin.reduce(x, axis=0))
    x = np.nan_to_num(x - least, nan=-1)  # that a value is missing can give the answer away too
    scaled: Array = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-30)
    return scaled


def _skill(x: Array, y: Array) -> float:
    """The fraction of a blind guess's error that a simple rule on these columns removes."""
    distances = np.diag(np.full(len(x), np.inf, np.float32))
    for column in x.T.astype(np.float32):
        distances += np.subtract.outer(column, column) ** 2
    neighbours = y[np.argmin(distances, axis=1)]
    terms = np.column_stack([np.ones(len(x)), x, x.prod(axis=1)])
    if y.ndim == 1:
        counts = np.bincount(y)
        error = (neighbours != y).mean()
        if (counts > 0).sum() == 2:  # a straight boundary, whose edge neighbours blur
            side = y == y[0]
            scores = terms[:, :-1] @ np.linalg.lstsq(terms[:, :-1], side)[0]
            passed = np.cumsum(np.where(side[np.argsort(scores)], 1, -1))
            ends = np.diff(np.sort(scores), append=np.inf) > 1e-9
            error = min(error, ((~side).sum() + passed[ends].min()) / len(y))
        return float(1 - error / (1 - counts.max() / len(y))) if counts.max() < len(y) else 0.0
    fitted = terms @ np.linalg.lstsq(terms, y)[0]
    error = min(((guess - y) ** 2).mean() for guess in (neighbours, fitted))
    return float(1 - error / y.var(axis=0).mean()) if y.var(axis=0).any() else 0.0
