"""The built-in layers."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from nnkit import Activation, Array, Layer, Shape

SIGNAL = 0.6  # the spread that a layer's outputs start with; 1 learned a little worse on MNIST


class Dense(Layer):
    """A layer of neurons: y = f(x @ W + b), where f is the activation that follows it."""

    def __init__(
        self,
        units: int,
        bias: bool = True,
        init: Literal["auto", "uniform", "triangular", "zeros"] = "auto",
        feedback: Literal["gradient", "error"] = "gradient",
    ) -> None:
        if units < 1:
            raise ValueError("a dense layer needs at least one unit.")
        self.units, self.bias, self.init, self.feedback = units, bias, init, feedback
        self.activation: Activation | None = None
        self.exact = feedback == "gradient"

    def outline(self, in_shape: Shape) -> tuple[Shape, int]:
        return (self.units,), (math.prod(in_shape) + self.bias) * self.units

    def fold(self, activation: Activation) -> bool:
        if self.activation is not None:
            return False
        self.activation, self.exact = activation, self.exact and activation.exact
        return True

    def build(self, in_shape: Shape, rng: np.random.Generator) -> Shape:
        inputs = math.prod(in_shape)
        if self.init == "auto":
            reach = math.sqrt(3 / inputs) * gain(self.activation)
            self.params["W"] = _starting_values("uniform", (inputs, self.units), rng) * (2 * reach)
        else:
            self.params["W"] = _starting_values(self.init, (inputs, self.units), rng)
        if self.bias:
            self.params["b"] = _starting_values(self.init, (self.units,), rng)
        return (self.units,)

    def forward(self, x: Array, training: bool) -> Array:
        z: Array = np.dot(x.reshape(len(x), -1), self.params["W"])
        if self.bias:
            z += self.params["b"]
        if training:
            self.z = z
        return z if self.activation is None else np.asarray(self.activation.value(z), z.dtype)

    def backward(self, x: Array, y: Array, dy: Array) -> Array | None:
        dz = dy
        if self.activation is not None:
            dz = np.multiply(dy, self.activation.slope(self.z, y), dtype=dy.dtype)
        np.dot(x.reshape(len(x), -1).T, dz, out=self.grads["W"])
        if self.bias:
            np.add.reduce(dz, axis=0, out=self.grads["b"])
        if not self.needs_dx:
            return None
        dx: Array = np.dot(dz if self.feedback == "gradient" else dy, self.params["W"].T)
        return dx.reshape(x.shape)


def _starting_values(init: str, shape: Shape, rng: np.random.Generator) -> Array:
    if init == "uniform":
        return rng.random(shape, np.float32) - np.float32(0.5)
    if init == "triangular":
        return rng.random(shape, np.float32) - rng.random(shape, np.float32)
    return np.zeros(shape, np.float32)


def gain(activation: Activation | None) -> float:
    """How much to scale starting weights so that signals keep their size through `activation`."""
    if activation is None:
        return 1.0
    z = np.random.default_rng(0).standard_normal((16, 256), np.float32)
    spread = float(np.std(activation.value(z)))
    return min(max(SIGNAL / spread, 0.1), 10.0) if spread > 0 else 1.0


class Dropout(Layer):
    """In training, silences a random share of the units and scales up the rest."""

    def __init__(self, rate: float = 0.5) -> None:
        if not 0 <= rate < 1:
            raise ValueError("the rate must be at least 0 and below 1.")
        self.rate = rate

    def build(self, in_shape: Shape, rng: np.random.Generator) -> Shape:
        self.rng = rng
        return in_shape

    def draw_mask(self, shape: Shape) -> Array:
        kept = self.rng.random(shape, np.float32) >= self.rate
        return np.multiply(kept, 1 / (1 - self.rate), dtype=np.float32)

    def forward(self, x: Array, training: bool) -> Array:
        if not training:
            return x
        self.mask = self.draw_mask(x.shape)
        return x * self.mask

    def backward(self, x: Array, y: Array, dy: Array) -> Array:
        return dy * self.mask
