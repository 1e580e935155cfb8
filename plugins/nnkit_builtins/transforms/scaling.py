"""Elementwise input preparation. Every `apply` here can be traced, so that it can be exported."""

import numpy as np

from nnkit import Array, NnkitError, Schema, Transform
from nnkit.errors import counted, listing
from nnkit_builtins.datasets.arrays import is_unit_scale
from nnkit_builtins.datasets.tables.cells import number

FAR = 1.0  # widths of the training range, from which a value beyond it is reported


class PixelTransform(Transform):
    """A transform of pixels from 0 to 255, which refuses what is evidently something else."""

    def fit(self, rows: Array, schema: Schema) -> None:
        if schema.image_shape is None:
            raise NnkitError(
                f"'{self}' prepares pixels from 0 to 255, but this data is not pictures. "
                "Use --prepare standardize or, if they are pictures, give --image-shape."
            )

    def check(self, rows: Array) -> list[str]:
        if rows.dtype != np.uint8 and rows.size:
            low, high = rows.min(), rows.max()
            if is_unit_scale(high) or low < 0 or high > 256:
                raise NnkitError(
                    f"The model takes pixels from 0 to 255, but these run from {low:.3g} to "
                    f"{high:.3g}. "
                    f"Give the raw pixels{': multiply by 255' if 0 <= low <= high < 2 else ''}."
                )
        return []


class Rescale(PixelTransform):
    """Maps pixels from 0..255 to low..high."""

    def __init__(self, low: float = 0.0, high: float = 1.0) -> None:
        self.low, self.high = low, high

    def apply(self, rows: Array) -> Array:
        scaled = rows.astype(np.float32)
        scaled *= (self.high - self.low) / 255
        if self.low:
            scaled += self.low
        return scaled


class Centre(PixelTransform):
    """Subtracts the mean picture, and scales so that 255 becomes `span`."""

    def __init__(self, span: float = 1.0) -> None:
        self.span = span

    def fit(self, rows: Array, schema: Schema) -> None:
        super().fit(rows, schema)
        self.state["mean"] = rows.mean(axis=0, dtype=np.float64).astype(np.float32)

    def apply(self, rows: Array) -> Array:
        scaled = rows.astype(np.float32)
        scaled -= self.state["mean"]
        scaled *= self.span / 255
        return scaled


class Threshold(PixelTransform):
    """1 where a pixel is at least `level`, else 0."""

    def __init__(self, level: float = 128.0) -> None:
        self.level = level

    def apply(self, rows: Array) -> Array:
        return (rows >= self.level).astype(np.float32)


class Standardize(Transform):
    """Gives each column mean 0 and standard deviation 1. A missing value gets the mean.

    The steps of a sequence share their features' figures.
    `robust` divides by the mean distance from the mean, which a few huge values inflate less.
    `flags` adds an input for each column with missing values, which is 1 where the value is one.
    """

    def __init__(self, robust: bool = False, flags: bool = False) -> None:
        self.robust, self.flags = robust, flags

    def fit(self, rows: Array, schema: Schema) -> None:
        width = rows.shape[1]
        if schema.shape and width == schema.width:
            rows = rows.reshape(-1, schema.shape[-1])
        # A column that never varies keeps a scale of 0, since its weights learn nothing.
        mean, scale, low, high = np.zeros((4, rows.shape[1]))
        for i, column in enumerate(rows.T):
            column = column.astype(np.float64)
            known = column if (finite := np.isfinite(column)).all() else column[finite]
            if len(known):
                mean[i], low[i], high[i] = known.mean(), known.min(), known.max()
                deviation = np.abs(known - mean[i]).mean() if self.robust else known.std()
                # One-hot columns stay as they are: scaled, a rare one would shout over the others.
                is_one_hot = ((known == 0) | (known == 1)).all()
                if deviation > 1e-12 * abs(mean[i]):
                    scale[i] = 1 if is_one_hot else 1 / deviation
        mean, scale, low, high = (np.resize(one, width) for one in (mean, scale, low, high))
        codes = [n for code in schema.details.get("missing", []) if (n := number(code)) is not None]
        self.state |= {"mean": mean, "scale": scale, "missing": codes}
        if self.flags and not schema.shape:
            self.state["flagged"] = np.flatnonzero(self._missing(rows).any(axis=0)).tolist()
        if not schema.image_shape:  # where one pixel's range says nothing
            names = schema.columns or [f"input {i + 1}" for i in range(len(mean))]
            self.state |= {"low": low, "high": high, "names": names}

    def check(self, rows: Array) -> list[str]:
        if "names" not in self.state or not len(rows):
            return []
        low, high, names = (self.state[key] for key in ("low", "high", "names"))
        if self.state["missing"]:
            rows = np.where(np.isin(rows, self.state["missing"]), np.nan, rows)
        least, most = _down_columns(np.fmin, rows), _down_columns(np.fmax, rows)
        used, notes = self.state["scale"] > 0, []
        if (empty := used & np.isnan(least)).any():
            notes.append(
                f"Empty in every row: {listing((names[i] for i in np.flatnonzero(empty)), 8)}. "
                "The training mean stands in, so the answers may be far off."
            )
        lowest, highest = low - FAR * (high - low), high + FAR * (high - low)
        for i in np.flatnonzero(used & ((least < lowest) | (most > highest)))[:8]:
            far = np.flatnonzero((rows[:, i] < lowest[i]) | (rows[:, i] > highest[i]))
            least_known, most_known, example = map(_spelt, (low[i], high[i], rows[far[0], i]))
            notes.append(
                f"{names[i]}: {counted(len(far), 'row')} far outside the training range of "
                f"{least_known} to {most_known}, such as {example}. "
                "Check the units; such answers are guesses."
            )
        return notes

    def apply(self, rows: Array) -> Array:
        scaled = rows - self.state["mean"]
        scaled *= self.state["scale"]
        missing = self._missing(rows)
        filled = np.where(missing, 0, scaled.astype(np.float32))
        if flagged := self.state.get("flagged"):
            return np.concatenate([filled, missing[:, flagged].astype(np.float32)], axis=1)
        return filled

    def _missing(self, rows: Array) -> Array:
        missing: Array = np.isnan(rows)
        for code in self.state["missing"]:
            missing = missing | (rows == code)
        return missing


def _spelt(value: float) -> str:
    """Without the digits that are only float32's rounding."""
    is_rounded = abs(value) < 1e7 and float(np.float32(value)) == value
    return f"{value:.{7 if is_rounded else 12}g}"


def _down_columns(reducer: np.ufunc, rows: Array) -> Array:
    """NumPy is slow over short rows, so many are first taken as one long row."""
    width, count = rows.shape[1], len(rows) // 64 * 64
    blocks = reducer.reduce(rows[:count].reshape(-1, 64 * width), axis=0) if count else rows[:0]
    reduced: Array = reducer.reduce(np.vstack([blocks.reshape(-1, width), rows[count:]]), axis=0)
    return reduced


class Squash(Transform):
    """Leaves values within `limit` of 0 as they are, and takes the log of what lies beyond."""

    def __init__(self, limit: float = 3.0) -> None:
        self.limit = limit

    def apply(self, rows: Array) -> Array:
        inside = np.minimum(np.maximum(rows, -self.limit), self.limit)
        squashed: Array = inside + np.sign(rows) * np.log(np.abs(rows - inside) + 1)
        return squashed
