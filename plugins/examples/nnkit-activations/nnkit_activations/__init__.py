"""Six more activations, written as any third party would write them."""

from __future__ import annotations

import math

import numpy as np

import nnkit
from nnkit import Array, Shape


class LeakyRelu(nnkit.Activation):
    """z where it is positive, else leak * z."""

    def __init__(self, leak: float = 0.01) -> None:
        self.leak = leak

    def value(self, z: Array) -> Array:
        return np.maximum(z, 0) + self.leak * np.minimum(z, 0)

    def slope(self, z: Array, y: Array) -> Array:
        slope: Array = (z > 0).astype(z.dtype) * (1 - self.leak) + self.leak
        return slope


class Elu(nnkit.Activation):
    """z where it is positive, else alpha * (exp(z) - 1)."""

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def value(self, z: Array) -> Array:
        y: Array = np.maximum(z, 0) + self.alpha * (np.exp(np.minimum(z, 0)) - 1)
        return y

    def slope(self, z: Array, y: Array) -> Array:
        slope: Array = np.minimum(y, 0) + self.alpha + (z > 0).astype(z.dtype) * (1 - self.alpha)
        return slope


class Gelu(nnkit.Activation):
    """z * (1 + tanh(sqrt(2 / pi) * (z + 0.044715 * z^3))) / 2."""

    SCALE, CUBIC = math.sqrt(2 / math.pi), 0.044715

    def _tanh(self, z: Array) -> Array:
        return np.tanh(self.SCALE * z * (1 + self.CUBIC * z * z))

    def value(self, z: Array) -> Array:
        y: Array = 0.5 * z * (1 + self._tanh(np.clip(z, -10, 10)))
        return y

    def slope(self, z: Array, y: Array) -> Array:
        z = np.clip(z, -10, 10)  # beyond it tanh is flat, and the cube could overflow
        t = self._tanh(z)
        slope: Array = 0.5 * (1 + t + z * (1 - t * t) * self.SCALE * (1 + 3 * self.CUBIC * z * z))
        return slope


class Silu(nnkit.Activation):
    """z * sigmoid(z)."""

    def value(self, z: Array) -> Array:
        return z * _sigmoid(z)

    def slope(self, z: Array, y: Array) -> Array:
        gate = _sigmoid(z)
        slope: Array = gate + y * (1 - gate)
        return slope


class Mish(nnkit.Activation):
    """z * tanh(log(1 + exp(z)))."""

    def _gate(self, z: Array) -> Array:
        grown = np.exp(np.minimum(z, 20))
        square = grown * (grown + 2)
        gate: Array = square / (square + 2)
        return gate

    def value(self, z: Array) -> Array:
        return z * self._gate(z)

    def slope(self, z: Array, y: Array) -> Array:
        gate = self._gate(z)
        slope: Array = gate + z * (1 - gate * gate) * _sigmoid(z)
        return slope


def _sigmoid(z: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * z)


class Prelu(nnkit.Layer):
    """A leaky ReLU that learns a leak for each unit or channel. Having weights, it is a layer."""

    is_activation = True

    def __init__(self, leak: float = 0.25) -> None:
        self.leak = leak

    def build(self, in_shape: Shape, rng: np.random.Generator) -> Shape:
        self.params["leak"] = np.full(in_shape[-1], self.leak, np.float32)
        return in_shape

    def forward(self, x: Array, training: bool) -> Array:
        y: Array = np.maximum(x, 0) + self.params["leak"] * np.minimum(x, 0)
        return y

    def backward(self, x: Array, y: Array, dy: Array) -> Array:
        self.grads["leak"][...] = (dy * np.minimum(x, 0)).reshape(-1, x.shape[-1]).sum(axis=0)
        dx: Array = dy + dy * (x <= 0) * (self.params["leak"] - 1)
        return dx


@nnkit.hookimpl
def nnkit_activations() -> dict[str, type[nnkit.Activation]]:
    return {"leaky-relu": LeakyRelu, "elu": Elu, "gelu": Gelu, "silu": Silu, "mish": Mish}


@nnkit.hookimpl
def nnkit_layers() -> dict[str, type[nnkit.Layer]]:
    return {"prelu": Prelu}
