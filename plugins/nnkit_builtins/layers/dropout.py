from __future__ import annotations

import math

import numpy as np

from nnkit import Array, Layer, Shape


class Dropout(Layer):
    """In training, silences a random fraction of the units and scales up the rest."""

    def __init__(self, rate: float = 0.5) -> None:
        if not 0 <= rate < 1:
            raise ValueError("the rate must be at least 0 and below 1.")
        self.rate = rate

    def build(self, in_shape: Shape, rng: np.random.Generator) -> Shape:
        self.rng = rng
        return in_shape

    def draw_mask(self, shape: Shape) -> Array:
        # 16 random bits are enough for a unit, and far quicker to draw than a float.
        count = math.prod(shape)
        draws = self.rng.bit_generator.random_raw(-(-count // 4)).view("<u2")[:count]
        kept = draws.reshape(shape) >= int(self.rate * 2**16)
        return np.multiply(kept, 1 / (1 - self.rate), dtype=np.float32)

    def forward(self, x: Array, training: bool) -> Array:
        if not training:
            return x
        self.mask = self.draw_mask(x.shape)
        return x * self.mask

    def backward(self, x: Array, y: Array, dy: Array) -> Array:
        return dy * self.mask
