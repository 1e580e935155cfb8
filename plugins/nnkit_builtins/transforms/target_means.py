"""Target encoding: a category among thousands is known by its rows' mean target and count."""

import numpy as np

from nnkit import Array

MAX_MEANS = 12  # for each category; more classes or targets are mixed into this many


def as_numbers(y: Array) -> Array:
    """Class indices or targets as a few columns, with mean 0."""
    count = int(y.max()) + 1 if y.ndim == 1 else y.shape[1]
    mixing = np.eye(count)[:, int(y.ndim == 1 and count == 2) :]
    if count > MAX_MEANS:
        mixing = np.random.default_rng(0).standard_normal((count, MAX_MEANS))
    numbers: Array = mixing[y] if y.ndim == 1 else y / (y.std(axis=0) + 1e-30) @ mixing
    numbers -= numbers.mean(axis=0)
    return numbers


def tables_of(codes: Array, levels: int, targets: Array, folds: Array) -> Array:
    """A table with a row for each code, and then one more table without each fold's rows.

    A training row is looked up in the table without its own fold, or it would see its own target.
    """
    count = int(folds.max()) + 1
    cells = folds * levels + codes
    columns = [np.bincount(cells, w, count * levels) for w in (None, *targets.T)]
    by_fold = np.stack(columns, axis=1).reshape(count, levels, -1)
    whole = by_fold.sum(axis=0)
    totals = np.concatenate([whole[None], whole - by_fold])
    rows, sums = totals[..., :1], totals[..., 1:]
    means = sums / (rows + _prior_rows(whole[:, :1], whole[:, 1:], targets))
    frequency = np.log1p(rows * len(codes) / rows.sum(axis=1, keepdims=True).clip(1))
    return np.concatenate([means, frequency], axis=2, dtype=np.float32)


def _prior_rows(rows: Array, sums: Array, targets: Array) -> Array:
    """How many rows the overall mean is worth: the variance within categories over that between."""
    known, total = (rows > 0).sum(), len(targets)
    explained = (sums**2 / rows.clip(1)).sum(axis=0)
    within = ((targets**2).sum(axis=0) - explained) / max(total - known, 1)
    between = (explained - known * within) / max(total - (rows**2).sum() / total, 1)
    prior: Array = np.clip(within / between.clip(1e-12), 0.01, 1000)
    return prior
