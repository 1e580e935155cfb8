"""The built-in rules for starting weights."""

from __future__ import annotations

import math

import numpy as np

from nnkit import Activation, Array, Initializer, Shape

SIGNAL = 0.6  # the standard deviation of a new layer's outputs; 1 learned a little worse on MNIST


class Auto(Initializer):
    """Uniform, and scaled so that signals keep their size through the layer and its activation."""

    def weights(
        self, shape: Shape, fan_in: int, activation: Activation | None, rng: np.random.Generator
    ) -> Array:
        reach = math.sqrt(3 / fan_in) * gain(activation)
        return (rng.random(shape, np.float32) - np.float32(0.5)) * (2 * reach)


def gain(activation: Activation | None) -> float:
    """Measured, so that a new activation needs no settings of its own."""
    if activation is None:
        return 1.0
    z = np.random.default_rng(0).standard_normal((16, 256), np.float32)
    with np.errstate(all="ignore"):
        deviation = float(np.std(activation.value(z)))
    return min(max(SIGNAL / deviation, 0.1), 10.0) if deviation > 0 else 1.0


class Unscaled(Initializer):
    """Draws weights as it draws biases, whatever the layer's size."""

    def weights(
        self, shape: Shape, fan_in: int, activation: Activation | None, rng: np.random.Generator
    ) -> Array:
        return self.biases(shape, rng)


class Zeros(Unscaled):
    """All zero, as a perceptron starts."""


class Uniform(Unscaled):
    """Weights and biases in [-0.5, 0.5)."""

    def biases(self, shape: Shape, rng: np.random.Generator) -> Array:
        return rng.random(shape, np.float32) - np.float32(0.5)


class Triangular(Unscaled):
    """Weights and biases as the difference of two uniforms in [0, 1)."""

    def biases(self, shape: Shape, rng: np.random.Generator) -> Array:
        return rng.random(shape, np.float32) - rng.random(shape, np.float32)
