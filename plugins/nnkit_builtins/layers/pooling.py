"""Layers that sum up each square of a picture in one pixel. A remainder at the edge is left out."""

from __future__ import annotations

from typing import Literal

import numpy as np

from nnkit import Array, Layer, Operator, Shape
from nnkit_builtins.layers.convolution import picture_shape


class Pool(Layer):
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

    def gathered(self, x: Array) -> Array:
        """Each square's pixels along a new first axis, so that sums run over unbroken arrays."""
        squares = self._squares(np.ascontiguousarray(x)).copy()
        return squares.view(x.dtype).reshape(-1, len(x), *self.out_shape)

    def scattered(self, corners: Array, x: Array) -> Array:
        """The opposite: an array shaped like x."""
        dx = np.zeros(x.shape, corners.dtype)
        squares = self._squares(dx)
        squares[...] = corners.view(squares.dtype).reshape(squares.shape)
        return dx

    def _squares(self, x: Array) -> Array:
        (rows, columns, _), size = self.out_shape, self.size
        pixels = x.reshape(len(x), *self.in_shape)
        if isinstance(x, np.ndarray):  # NumPy copies a pixel's channels far quicker as one item
            pixels = pixels.view((np.void, pixels.shape[3] * x.itemsize))
        whole = pixels[:, : rows * size, : columns * size]
        return whole.reshape(len(x), rows, size, columns, size, -1).transpose(2, 4, 0, 1, 3, 5)


class MaxPool(Pool):
    """Keeps the largest value of each square. Among equals, the first gets the gradient."""

    def forward(self, x: Array, training: bool) -> Array:
        corners = self.gathered(x)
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
        passed = wins.astype(dy.dtype)
        passed *= dy
        return self.scattered(passed, x)

    def onnx_operator(self) -> Operator:
        return Operator(
            "MaxPool", [], {"kernel_shape": [self.size] * 2, "strides": [self.size] * 2}
        )


class AvgPool(Pool):
    """The mean of each square. avgpool:global is each channel's, over a picture or sequence."""

    def __init__(self, size: int | Literal["global"] = 2) -> None:
        self.is_global = size == "global"
        super().__init__(1 if size == "global" else size)

    def outline(self, in_shape: Shape) -> tuple[Shape, int]:
        shape, _ = super().outline(in_shape)
        return in_shape[-1:] if self.is_global else shape, 0

    def forward(self, x: Array, training: bool) -> Array:
        if self.is_global:
            means: Array = x.reshape(len(x), -1, x.shape[-1]).mean(axis=1)
        else:
            means = self.gathered(x).mean(axis=0)
        return means

    def backward(self, x: Array, y: Array, dy: Array) -> Array:
        if self.is_global:
            count = x.size // y.size
            return np.repeat(dy[:, None] / count, count, axis=1).reshape(x.shape)
        return self.scattered(np.repeat(dy[None] / self.size**2, self.size**2, axis=0), x)
