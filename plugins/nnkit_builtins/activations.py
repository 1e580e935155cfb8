"""The built-in activations. Each formula stands here alone: engines and exports trace it."""

from typing import Literal

import numpy as np

from nnkit import Activation, Array


class Sigmoid(Activation):
    """1 / (1 + exp(-response * z))."""

    def __init__(self, response: float = 1.0) -> None:
        self.response = response

    def value(self, z: Array) -> Array:
        return logistic(z, self.response)

    def slope(self, z: Array, y: Array) -> Array:
        slope: Array = y - y * y
        return slope if self.response == 1 else slope * self.response


class ClassicSigmoid(Sigmoid):
    """A sigmoid whose derivative, y * (1 - y), leaves the response out, as some tutorials' does."""

    exact = False

    def slope(self, z: Array, y: Array) -> Array:
        slope: Array = y - y * y
        return slope


class Tanh(Activation):
    """The hyperbolic tangent."""

    def value(self, z: Array) -> Array:
        return np.tanh(z)

    def slope(self, z: Array, y: Array) -> Array:
        slope: Array = 1 - y * y
        return slope


class Relu(Activation):
    """max(z, 0)."""

    def value(self, z: Array) -> Array:
        return z.clip(0, np.inf)  # three times as fast as np.maximum(z, 0)

    def slope(self, z: Array, y: Array) -> Array:
        return (y > 0).astype(z.dtype)


class Step(Activation):
    """1 where z >= threshold, else 0. It trains through a surrogate gradient: a sigmoid's, or 1."""

    exact = False

    def __init__(
        self, threshold: float = 0.0, stand_in: Literal["sigmoid", "one"] = "sigmoid"
    ) -> None:
        self.threshold, self.stand_in = threshold, stand_in

    def value(self, z: Array) -> Array:
        return (z >= self.threshold).astype(z.dtype)

    def slope(self, z: Array, y: Array) -> Array:
        if self.stand_in == "one":
            return np.ones_like(z)
        soft = logistic(z - self.threshold, 1.0)
        slope: Array = soft - soft * soft
        return slope


def logistic(z: Array, response: float) -> Array:
    """The sigmoid by way of tanh, which cannot overflow as exp does."""
    half = response / 2
    if abs(half) > 1:  # the product itself could overflow
        z = np.clip(z, -1e20, 1e20)
    return np.tanh(z * half) * 0.5 + 0.5
