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
        """A view with each square's row and column as the first two axes.

        A pixel's channels count as one item here, which NumPy copies far quicker than many.
        """
        (rows, columns, channels), size = self.out_shape, self.size
        pixels = x.reshape(len(x), *self.in_shape).view((np.void, channels * x.itemsize))
        whole = pixels[:, : rows * size, : columns * size]
        return whole.reshape(len(x), rows, size, columns, size, 1).transpose(2, 4, 0, 1, 3, 5)

    def forward(self, x: Array, training: bool) -> Array:
        # One gathering copy, after which every operation runs over long, unbroken arrays.
        gathered = self._squares(np.ascontiguousarray(x)).copy()
        corners = gathered.view(x.dtype).reshape(-1, len(x), *self.out_shape)
        if training:
            self.corners = corners
        y: Array = corners.max(axis=0)
        return y

    def backward(self, x: Array, y: Array, dy: Array) -> Array:
        wins = self.corners == y
        taken = wins[0].copy()
        for later in wins[1:]:
            later &= ~taken
            taken |= later
        shares = wins.astype(dy.dtype)
        shares *= dy
        dx = np.zeros(x.shape, dy.dtype)
        squares = self._squares(dx)
        squares[...] = shares.view(squares.dtype).reshape(squares.shape)
        return dx
