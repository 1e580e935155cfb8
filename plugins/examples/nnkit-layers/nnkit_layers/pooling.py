from __future__ import annotations

import numpy as np

from nnkit import Array, Layer, Shape
from nnkit_layers.convolution import picture_shape


class MaxPool(Layer):
    """Keeps the largest value of each square. Among equals, the first gets the gradient."""

    def __init__(self, size: int = 2) -> None:
        if size < 1:
            raise ValueError("the size must be at least 1.")
        self.size = size

    def outline(self, in_shape: Shape) -> tuple[Shape, int]:
        height, width, channels = picture_shape(in_shape, self, self.size)
        return (height // self.size, width // self.size, channels), 0

    def build(self, in_shape: Shape, rng: np.random.Generator) -> Shape:
        self.in_shape, self.out_shape = picture_shape(in_shape, self, 1), self.outline(in_shape)[0]
        return self.out_shape

    def _squares(self, x: Array) -> Array:
        """A view with each square's row and column as the first two axes."""
        (rows, columns, channels), size = self.out_shape, self.size
        whole = x.reshape(len(x), *self.in_shape)[:, : rows * size, : columns * size]
        return whole.reshape(len(x), rows, size, columns, size, channels).transpose(
            2, 4, 0, 1, 3, 5
        )

    def forward(self, x: Array, training: bool) -> Array:
        # One gathering copy, after which every operation runs over long, unbroken arrays.
        corners = self._squares(x).reshape(-1, len(x), *self.out_shape)
        if training:
            self.corners = corners
        y: Array = corners.max(axis=0)
        return y

    def backward(self, x: Array, y: Array, dy: Array) -> Array:
        dx, unclaimed = np.zeros(x.shape, dy.dtype), dy.copy()
        for place, corner in zip(np.ndindex(self.size, self.size), self.corners, strict=True):
            claimed = unclaimed * (corner == y)
            unclaimed -= claimed
            self._squares(dx)[place] = claimed
        return dx
