from __future__ import annotations

import math
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nnkit import Array, Layer, NnkitError, Operator, Shape, dot


def picture_shape(in_shape: Shape, layer: Layer, least_side: int) -> tuple[int, int, int]:
    if len(in_shape) not in (2, 3) or min(in_shape[:2]) < least_side:
        raise NnkitError(
            f"'{layer}' needs pictures of at least {least_side}x{least_side}, but gets the shape "
            f"{in_shape}. Put it before any dense layer, or use a smaller size."
        )
    return in_shape[0], in_shape[1], (*in_shape, 1)[2]


class Conv(Layer):
    """A 2-D convolution: each patch of the picture, as a row, times a matrix of filters."""

    def __init__(
        self,
        filters: int = 16,
        size: int = 3,
        stride: int = 1,
        pad: int | Literal["auto"] = 0,
        bias: bool = True,
    ) -> None:
        self.pad, self.is_auto = (0, True) if pad == "auto" else (pad, False)
        if min(filters, size, stride) < 1 or self.pad < 0:
            raise ValueError("filters, size and stride must be at least 1, and pad at least 0.")
        self.filters, self.size, self.stride, self.bias = filters, size, stride, bias

    def outline(self, in_shape: Shape) -> tuple[Shape, int]:
        if self.is_auto:  # just enough for an output of 2x2, which pooling can halve
            self.pad = max(math.ceil((self.size + self.stride - min(in_shape[:2])) / 2), 0)
        *sides, channels = picture_shape(in_shape, self, self.size - 2 * self.pad)
        out_sides = ((side + 2 * self.pad - self.size) // self.stride + 1 for side in sides)
        return (*out_sides, self.filters), (self.size**2 * channels + self.bias) * self.filters

    def build(self, in_shape: Shape, rng: np.random.Generator) -> Shape:
        self.in_shape = picture_shape(in_shape, self, 1)
        shape = self.size, self.size, self.in_shape[2], self.filters
        self.params["W"] = rng.standard_normal(shape, np.float32) * math.sqrt(
            2 / math.prod(shape[:3])
        )
        if self.bias:
            self.params["b"] = np.zeros(self.filters, np.float32)
        self.out_shape = self.outline(in_shape)[0]
        return self.out_shape

    def _patches(self, x: Array) -> Array:
        x = x.reshape(len(x), *self.in_shape)
        if self.pad:
            x = np.pad(x, [(0, 0), (self.pad, self.pad), (self.pad, self.pad), (0, 0)])
        windows = sliding_window_view(x, (self.size, self.size), (1, 2))[
            :, :: self.stride, :: self.stride
        ]
        width = self.size**2 * x.shape[3]
        # Copying is quickest along a long run: with one channel, that is the picture's row.
        if x.shape[3] == 1:
            return windows.transpose(4, 5, 3, 0, 1, 2).reshape(width, -1).T
        return windows.transpose(0, 1, 2, 4, 5, 3).reshape(-1, width)

    def forward(self, x: Array, training: bool) -> Array:
        patches = self._patches(x)
        y = dot(patches, self.params["W"].reshape(-1, self.filters))
        if self.bias:
            y.reshape(len(x), -1)[...] += np.tile(self.params["b"], len(y) // len(x))
        if training:
            self.patches = patches
        return y.reshape(len(x), *self.out_shape)

    def backward(self, x: Array, y: Array, dy: Array) -> Array | None:
        flat = dy.reshape(-1, self.filters)
        dot(self.patches.T, flat, out=self.grads["W"].reshape(-1, self.filters))
        if self.bias:
            np.matmul(np.ones(len(flat), flat.dtype), flat, out=self.grads["b"])
        if not self.needs_dx:
            return None
        (height, width, channels), (rows, columns, _) = self.in_shape, self.out_shape
        # With the batch inside each pixel, every sum below runs over long, unbroken arrays.
        by_pixel = dy.transpose(1, 2, 0, 3).reshape(-1, self.filters)
        filters, pad = np.ascontiguousarray(self.params["W"].swapaxes(2, 3)), self.pad
        dx = np.zeros((height + 2 * pad, width + 2 * pad, len(x), channels), dy.dtype)
        for i, j in np.ndindex(self.size, self.size):
            reached = dx[i :: self.stride, j :: self.stride][:rows, :columns]
            reached += dot(by_pixel, filters[i, j]).reshape(reached.shape)
        inside = dx[pad : pad + height, pad : pad + width]
        return np.ascontiguousarray(inside.transpose(2, 0, 1, 3)).reshape(x.shape)

    def onnx_operator(self) -> Operator:
        filters = self.params["W"].transpose(3, 2, 0, 1)
        attributes = {"strides": [self.stride] * 2, "pads": [self.pad] * 4}
        return Operator("Conv", [filters, *([self.params["b"]] if self.bias else [])], attributes)
