from __future__ import annotations

import numpy as np

from nnkit import Array, Layer, Shape


class Attention(Layer):
    """Self-attention: each step becomes a mean of all values, weighted by softmax(q @ k.T)."""

    def __init__(self, size: int = 16) -> None:
        self.size = size  # of a query and a key

    def build(self, in_shape: Shape, rng: np.random.Generator) -> Shape:
        _, features = in_shape
        for name, width in ("Q", self.size), ("K", self.size), ("V", features):
            self.params[name] = rng.standard_normal((features, width)) / features**0.5
        return in_shape

    def forward(self, x: Array, training: bool) -> Array:
        self.q, self.k, self.v = (x @ self.params[name] for name in "QKV")
        scores = self.q @ self.k.swapaxes(1, 2) / self.size**0.5
        grown = np.exp(scores - scores.max(axis=2, keepdims=True))
        self.p = grown / grown.sum(axis=2, keepdims=True)
        y: Array = self.p @ self.v
        return y

    def backward(self, x: Array, y: Array, dy: Array) -> Array:
        dp = dy @ self.v.swapaxes(1, 2)
        dscores = self.p * (dp - (dp * self.p).sum(axis=2, keepdims=True)) / self.size**0.5
        changes = dscores @ self.k, dscores.swapaxes(1, 2) @ self.q, self.p.swapaxes(1, 2) @ dy
        dx = np.zeros_like(x)
        for name, change in zip("QKV", changes, strict=True):
            self.grads[name][...] = np.tensordot(x, change, ((0, 1), (0, 1)))
            dx += change @ self.params[name].T
        return dx
