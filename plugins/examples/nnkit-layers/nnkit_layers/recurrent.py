from __future__ import annotations

import numpy as np

from nnkit import Array, Layer, Shape


class Recurrent(Layer):
    """h = tanh(x[t] @ W + h @ U + b) for each step t in turn. The output is the last h."""

    def __init__(self, units: int = 32) -> None:
        self.units = units

    def build(self, in_shape: Shape, rng: np.random.Generator) -> Shape:
        _, features = in_shape
        self.params["W"] = rng.standard_normal((features, self.units)) / features**0.5
        # An orthogonal U lets a signal pass through many steps without fading or growing.
        self.params["U"] = np.linalg.qr(rng.standard_normal((self.units, self.units)))[0]
        self.params["b"] = np.zeros(self.units)
        return (self.units,)

    def forward(self, x: Array, training: bool) -> Array:
        z = x @ self.params["W"] + self.params["b"]
        self.h = np.zeros((len(x), x.shape[1] + 1, self.units), x.dtype)
        for t in range(x.shape[1]):
            self.h[:, t + 1] = np.tanh(z[:, t] + self.h[:, t] @ self.params["U"])
        return self.h[:, -1]

    def backward(self, x: Array, y: Array, dy: Array) -> Array:
        """Backpropagation through time: the same chain rule, from the last step to the first."""
        dz = np.empty_like(self.h[:, 1:])
        for t in reversed(range(x.shape[1])):
            dz[:, t] = dy * (1 - self.h[:, t + 1] ** 2)
            dy = dz[:, t] @ self.params["U"].T
        self.grads["W"][...] = np.tensordot(x, dz, ((0, 1), (0, 1)))
        self.grads["U"][...] = np.tensordot(self.h[:, :-1], dz, ((0, 1), (0, 1)))
        self.grads["b"][...] = dz.sum(axis=(0, 1))
        dx: Array = dz @ self.params["W"].T
        return dx
