"""An embedding of numbers, by which a network can bend its answer anywhere along a column."""

import numpy as np

from nnkit import Array, Schema, Transform

MAX_RAMPS = 640  # in all; a wide table's columns get fewer each
SAMPLE_ROWS = 20_000


def _edges(column: Array, count: int) -> Array:
    """Quantiles, in which no one value, such as the 0 of most rows, counts for over one step."""
    values, counts = np.unique(column, return_counts=True)
    if len(values) > count + 1:
        ranked = np.sort(counts)[::-1]
        shares = (len(column) - np.cumsum(ranked) + ranked)[:count] / np.arange(count, 0, -1)
        passed = np.cumsum(np.minimum(counts, shares.min()))
        values = values[np.unique(np.searchsorted(passed, np.linspace(0, passed[-1], count + 1)))]
    edges: Array = values[np.diff(values, prepend=-np.inf) > 1e-5 * np.ptp(values)]
    return edges


class Ramps(Transform):
    """Adds `count` inputs for each number, each rising by `height` from one quantile to the next.

    This is the piecewise linear encoding of Gorishniy, Rubachev and Babenko (2022). Beyond the
    training range all of a number's ramps rise together, so that its overall trend continues.
    """

    def __init__(self, count: int = 32, height: float = 1.0) -> None:
        if count < 2 or height <= 0:
            raise ValueError("the count must be at least 2, and the height above 0.")
        self.count, self.height = count, height

    def fit(self, rows: Array, schema: Schema) -> None:
        low, high = rows.min(axis=0), rows.max(axis=0)
        self.state = {"low": low.astype(np.float32), "high": high.astype(np.float32)}
        if len(rows) > SAMPLE_ROWS:
            rows = rows[np.random.default_rng(0).choice(len(rows), SAMPLE_ROWS, replace=False)]
        inner = (rows > rows.min(axis=0)) & (rows < rows.max(axis=0))
        columns = np.flatnonzero(inner.any(axis=0)).tolist()  # with more than two values
        count = min(self.count, MAX_RAMPS // max(len(columns), 1))
        sources, starts, ends = list[int](), list[float](), list[float]()
        for i in columns if count > 1 else []:
            edges = _edges(rows[:, i].astype(np.float32), count)
            sources += [i] * (len(edges) - 1)
            starts, ends = [*starts, *edges[:-1]], [*ends, *edges[1:]]
        self.state["sources"] = np.array(sources, np.int64)
        self.state |= {"starts": np.array(starts, "f4"), "ends": np.array(ends, "f4")}
        self.state["means"] = self._within(rows).mean(axis=0, dtype=np.float64).astype(np.float32)

    def _within(self, rows: Array) -> Array:
        values: Array = rows.astype(np.float32, copy=False).take(self.state["sources"], axis=1)
        np.maximum(values, self.state["starts"], out=values)
        np.minimum(values, self.state["ends"], out=values)
        return values

    def apply(self, rows: Array) -> Array:
        if not len(self.state["sources"]):
            return rows
        ramps = self._within(rows)
        ramps -= self.state["means"]
        ramps *= self.height / (self.state["ends"] - self.state["starts"])
        low, high = self.state["low"], self.state["high"]
        beyond = (rows - np.minimum(np.maximum(rows, low), high)) / (high - low + (high == low))
        ramps += (self.height * beyond).astype(np.float32).take(self.state["sources"], axis=1)
        return np.concatenate([rows, ramps], axis=1)
