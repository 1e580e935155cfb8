"""Layers in a row: the forward pass and backpropagation."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from nnkit.errors import NnkitError
from nnkit.nn.base import Activation, Array, Layer, Shape

MAX_WEIGHTS = 500_000_000


class Sequential:
    """Layers in a row. Their params and grads are views of two flat float32 vectors."""

    def __init__(
        self, in_shape: Shape, parts: Sequence[Layer | Activation], rng: np.random.Generator
    ) -> None:
        self.in_shape, self.parts, self.rng = in_shape, list(parts), rng
        self.layers, self.names = _fold_activations(parts)
        require_memory(self.layers, in_shape)
        self.shapes = [in_shape]  # of one row: the input's, then each layer's output's
        for layer in self.layers:
            self.shapes.append(tuple(layer.build(self.shapes[-1], rng)))
        self._share_vectors()

    def forward(self, x: Array, training: bool = False) -> list[Array]:
        """The activations: the input, followed by each layer's output."""
        activations = [x.reshape(len(x), *self.in_shape)]
        for layer in self.layers:
            activations.append(layer.forward(activations[-1], training))
        return activations

    def backward(self, activations: list[Array], dy: Array) -> None:
        """Pass the loss's gradient from the last layer to the first, filling `grads`."""
        for i, layer in reversed(list(enumerate(self.layers))):
            x, y = activations[i], activations[i + 1]
            dx = layer.backward(x, y, dy)
            if not layer.needs_dx:
                break
            if dx is None or dx.size != x.size:
                raise _no_dx(layer, x, dx)
            dy = dx

    def _share_vectors(self) -> None:
        self.params = np.concatenate([[], *map(np.ravel, self._weights())], dtype=np.float32)
        self.grads = np.zeros_like(self.params)
        params, grads, has_weights = (
            iter(self.split(self.params)),
            iter(self.split(self.grads)),
            False,
        )
        for layer in self.layers:
            layer.needs_dx = has_weights  # only an earlier layer's weights have a use for it
            for name in layer.params:
                layer.params[name], layer.grads[name], has_weights = next(params), next(grads), True

    def split(self, vector: Array) -> list[Array]:
        """Views of a flat vector, one for each parameter and in its shape."""
        views, start = [], 0
        for array in self._weights():
            views.append(vector[start : start + array.size].reshape(array.shape))
            start += array.size
        return views

    def require_shared(self) -> None:
        """Refuse a layer that has replaced one of its arrays, which the optimizer then misses."""
        for layer in self.layers:
            for kind, flat in ("params", self.params), ("grads", self.grads):
                for name, view in getattr(layer, kind).items():
                    if view.size and not np.may_share_memory(view, flat):
                        raise NnkitError(
                            f"{kind}['{name}'] of the layer '{layer}' was replaced, so the "
                            "optimizer cannot see it. "
                            f"Write into it: self.{kind}['{name}'][...] = ..."
                        )

    def __setstate__(self, state: dict[str, object]) -> None:
        # Copying an object turns its views into separate arrays.
        self.__dict__.update(state)
        self._share_vectors()

    def _weights(self) -> list[Array]:
        return [array for layer in self.layers for array in layer.params.values()]

    def get_weights(self) -> list[Array]:
        """Copies, layer by layer: W of shape (inputs, outputs), then its bias."""
        return [array.copy() for array in self._weights()]

    def set_weights(self, arrays: Iterable[Array]) -> None:
        """Take arrays as `get_weights` gives them. Nothing changes unless all of them fit."""
        given = [np.asarray(array, np.float32) for array in arrays]
        shapes, wanted = [a.shape for a in given], [a.shape for a in self._weights()]
        if shapes != wanted:
            raise NnkitError(f"The network takes arrays of the shapes {wanted}, not {shapes}.")
        if not all(np.isfinite(array).all() for array in given):
            raise NnkitError("Weights must be finite, but these hold NaN or infinity.")
        for own, array in zip(self._weights(), given, strict=True):
            own[...] = array

    def __repr__(self) -> str:
        inputs = "x".join(map(str, self.in_shape))
        return f"{inputs} -> {' '.join(map(repr, self.parts))} ({self.params.size:,} weights)"


class Activate(Layer):
    """An activation as a layer of its own, where the layer before it does not take it over."""

    def __init__(self, activation: Activation) -> None:
        self.activation, self.exact = activation, activation.exact

    def forward(self, x: Array, training: bool) -> Array:
        return self.activation.value(x)

    def backward(self, x: Array, y: Array, dy: Array) -> Array:
        dx: Array = np.multiply(dy, self.activation.slope(x, y), dtype=dy.dtype)
        return dx


def _fold_activations(parts: Sequence[Layer | Activation]) -> tuple[list[Layer], list[str]]:
    """The layers, and a name for each."""
    layers: list[Layer] = []
    names: list[str] = []
    for part in parts:
        if isinstance(part, Activation) and layers and layers[-1].fold(part):
            names[-1] += f" {part}"
        else:
            layers.append(Activate(part) if isinstance(part, Activation) else part)
            names.append(repr(part))
    return layers, names


def _no_dx(layer: Layer, x: Array, dx: Array | None) -> NnkitError:
    return NnkitError(
        f"backward of the layer '{layer}' returns {'nothing' if dx is None else dx.shape}, so the "
        f"layers before it cannot learn. Return dx, with the shape of x: {x.shape}."
    )


def require_memory(layers: Iterable[Layer], shape: Shape, batch: int = 1, copies: int = 4) -> None:
    """Refuse layers whose `copies` of the weights and one batch of activations cannot fit."""
    weights = units = 0
    for layer in layers:
        shape, count = layer.outline(shape)
        weights, units = weights + count, units + math.prod(shape)
    needed = 4 * (copies * weights + 4 * batch * units)
    try:
        if weights > MAX_WEIGHTS:
            raise MemoryError
        np.empty(needed, np.uint8)  # asks the system for the addresses, and touches no memory
    except (MemoryError, ValueError):
        raise NnkitError(
            f"This network has {weights:,} weights and needs about {needed / 2**30:,.1f} GiB of "
            f"memory, which is too large (nnkit's own limit is {MAX_WEIGHTS:,} weights). "
            "Use smaller layers (--hidden) or a smaller --batch-size."
        ) from None
