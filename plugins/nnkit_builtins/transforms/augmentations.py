"""Random variation of training rows."""

from __future__ import annotations

from functools import cache

import numpy as np

from nnkit import Array, Augmentation, NnkitError, Schema, Shape

ROWS_PER_MAP = 16
MAX_MAPPED_PIXELS = 1 << 23


class Distort(Augmentation):
    """Turns, scales, shifts and bends pictures, until the last part of the run.

    Each distortion is a map from a pixel to its source, made once, so a picture costs one lookup.
    `rotate` is in degrees; `scale` is a fraction; `shift` and `elastic` are in 28ths of the side.
    """

    on_raw_rows = True

    def __init__(
        self,
        strength: float = 1.0,
        rotate: float = 10.0,
        scale: float = 0.1,
        shift: float = 1.5,
        elastic: float = 0.8,
        until: float = 0.9,
        maps: int = 512,
    ) -> None:
        if min(strength, rotate, scale, shift, elastic, until) < 0 or maps < 1:
            raise ValueError("its options cannot be negative, and it needs at least one map.")
        self.rotate, self.scale = np.radians(rotate) * strength, scale * strength
        self.shift, self.elastic = shift * strength, elastic * strength
        self.until, self.count = until, maps

    def fit(self, rows: Array, schema: Schema) -> None:
        height, width, channels = _picture_shape(self, schema)
        count = max(1, min(self.count, MAX_MAPPED_PIXELS // rows.shape[1]))
        rng = np.random.default_rng(0)  # the maps are the same in every run; their order is not
        pixels = np.stack([self._map(height, width, rng) for _ in range(count)])
        self.maps = (pixels[..., None] * channels + np.arange(channels)).reshape(count, -1)

    def _map(self, height: int, width: int, rng: np.random.Generator) -> Array:
        angle, zoom_y, zoom_x, shift_y, shift_x = rng.uniform(-1, 1, 5)
        y, x = np.arange(height)[:, None] - (height - 1) / 2, np.arange(width) - (width - 1) / 2
        cos, sin = np.cos(angle * self.rotate), np.sin(angle * self.rotate)
        bends = _smoothing(height) @ rng.standard_normal((2, 7, 7)) @ _smoothing(width).T
        source: list[Array] = []
        for size, turned, zoom, shift, bend in (
            (height, cos * y - sin * x, zoom_y, shift_y, bends[0]),
            (width, sin * y + cos * x, zoom_x, shift_x, bends[1]),
        ):
            moved = (
                turned * (1 + zoom * self.scale)
                + (shift * self.shift + bend * self.elastic) * size / 28
            )
            source.append(np.clip(np.rint(moved + (size - 1) / 2), 0, size - 1).astype(np.intp))
        pixels: Array = source[0] * width + source[1]
        return pixels

    def vary(self, rows: Array, rng: np.random.Generator, progress: float) -> Array:
        if progress >= self.until:
            return rows
        varied, starts = np.empty_like(rows), range(0, len(rows), ROWS_PER_MAP)
        for start, chosen in zip(
            starts, rng.integers(len(self.maps), size=len(starts)), strict=True
        ):
            group = slice(start, start + ROWS_PER_MAP)
            rows[group].take(self.maps[chosen], axis=1, out=varied[group], mode="wrap")
        return varied


@cache
def _smoothing(size: int) -> Array:
    """Weights that spread seven random values smoothly over `size` pixels, keeping the variance."""
    distance = np.linspace(0, 6, size)[:, None] - np.arange(7)
    weights: Array = np.exp(-0.5 * distance**2)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    return weights


class Flip(Augmentation):
    """Mirrors about half of the pictures, left to right."""

    on_raw_rows = True

    def fit(self, rows: Array, schema: Schema) -> None:
        places = np.arange(rows.shape[1]).reshape(_picture_shape(self, schema))
        self.mirrored = places[:, ::-1].ravel()

    def vary(self, rows: Array, rng: np.random.Generator, progress: float) -> Array:
        varied, chosen = rows.copy(), rng.random(len(rows)) < 0.5
        varied[chosen] = rows[chosen].take(self.mirrored, axis=1)
        return varied


def _picture_shape(user: Augmentation, schema: Schema) -> Shape:
    if schema.image_shape is None:
        raise NnkitError(
            f"'{user.spec.name}' needs pictures, but this data is not. Use --augment none."
        )
    return (*schema.image_shape, 1)[:3]


class Noise(Augmentation):
    """Adds uniform noise from `low` up to `high` to the prepared inputs."""

    def __init__(self, high: float = 0.1, low: float = 0.0) -> None:
        self.high, self.low = high, low

    def vary(self, rows: Array, rng: np.random.Generator, progress: float) -> Array:
        noisy: Array = rng.random(rows.shape, np.float32)
        noisy *= self.high - self.low
        if self.low:
            noisy += self.low
        noisy += rows
        return noisy
