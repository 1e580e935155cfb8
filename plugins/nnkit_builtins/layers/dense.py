import math
from typing import Annotated, Literal

import numpy as np

from nnkit import Activation, Array, Flag, Initializer, Layer, NnkitError, Registry, Shape, dot


class Dense(Layer):
    """A layer of neurons: y = f(z) with z = x @ W + b, where f is the activation that follows it.

    With dz = dy * f'(z), backpropagation is three equations:

        dW = x.T @ dz        db = the sum of dz's rows        dx = dz @ W.T
    """

    def __init__(
        self,
        units: int,
        bias: Annotated[bool, Flag("Whether layers have biases.", scope="fixed")] = True,
        init: Annotated[Initializer | str, Flag("Starting weights.", "SPEC", "fixed")] = "auto",
        feedback: Annotated[
            Literal["gradient", "error"],
            Flag("What a layer passes back: gradient, or error (no derivative).", "NAME", "fixed"),
        ] = "gradient",
    ) -> None:
        if units < 1:
            raise ValueError("a dense layer needs at least one unit.")
        self.units, self.bias, self.feedback = units, bias, feedback
        self.init = Registry().make("initializer", init) if isinstance(init, str) else init
        self.activation: Activation | None = None
        self.exact = feedback == "gradient"

    def forward(self, x: Array, training: bool) -> Array:
        z = dot(x.reshape(len(x), -1), self.params["W"])
        if self.bias:
            z += self.params["b"]
        if training:
            self.z = z
        return z if self.activation is None else np.asarray(self.activation.value(z), z.dtype)

    def backward(self, x: Array, y: Array, dy: Array) -> Array | None:
        dz = dy
        if self.activation is not None:
            dz = np.multiply(dy, self.activation.slope(self.z, y), dtype=dy.dtype)
        dot(x.reshape(len(x), -1).T, dz, out=self.grads["W"])
        if self.bias:
            np.add.reduce(dz, axis=0, out=self.grads["b"])
        if not self.needs_dx:
            return None
        dx = dot(dz if self.feedback == "gradient" else dy, self.params["W"].T)
        return dx.reshape(x.shape)

    def build(self, in_shape: Shape, rng: "np.random.Generator") -> Shape:
        inputs = math.prod(in_shape)
        weights = self.init.weights((inputs, self.units), inputs, self.activation, rng)
        if np.shape(weights) != (inputs, self.units) or not np.isfinite(weights).all():
            raise NnkitError(
                f"The initializer '{self.init}' must give finite weights of the shape "
                f"{inputs, self.units}, but gives the shape {np.shape(weights)}."
            )
        self.params["W"] = weights
        if self.bias:
            self.params["b"] = self.init.biases((self.units,), rng)
        return (self.units,)

    def outline(self, in_shape: Shape) -> tuple[Shape, int]:
        return (self.units,), (math.prod(in_shape) + self.bias) * self.units

    def fold(self, activation: Activation) -> bool:
        if self.activation is not None:
            return False
        self.activation, self.exact = activation, self.exact and activation.exact
        return True
