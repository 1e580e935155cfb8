"""Layers in a row: the forward pass and backpropagation."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from nnkit.errors import NnkitError
from nnkit.nn.base import Activation, Array, Layer, Layers, Shape

MAX_WEIGHTS = 500_000_000


def forward(layers: Sequence[Layer], x: Array, training: bool) -> list[Array]:
    """The activations: the input, followed by each layer's output."""
    activations = [x]
    for layer in layers:
        activations.append(layer.forward(activations[-1], training))
    return activations


def backward(layers: Sequence[Layer], activations: list[Array], dy: Array) -> Array | None:
    """Pass the loss's gradient from the last layer to the first, filling their `grads`."""
    for i, layer in reversed(list(enumerate(layers))):
        x, y = activations[i], activations[i + 1]
        dx = layer.backward(x, y, dy)
        if not layer.needs_dx:
            return None
        if dx is None or dx.size != x.size:
            raise _no_dx(layer, x, dx)
        dy = dx
    return dy


class Chain(Layer):
    """Layers in a row, as one layer."""

    def __init__(self, layers: Layers) -> None:
        self.layers, self.names = _fold_activations(self.parts_of(layers))
        self.exact = all(layer.exact for layer in self.layers)
        self.takes_ids = self.layers[0].takes_ids

    @property
    def parts(self) -> list[Layer | Activation]:
        return list(self._arguments["layers"])

    @staticmethod
    def parts_of(layers: Layers) -> Layers:
        if not (isinstance(layers, list | tuple) and layers):
            raise ValueError("it takes a list of layers or, in a SPEC, some layers in brackets.")
        return layers

    def build(self, in_shape: Shape, rng: np.random.Generator) -> Shape:
        self.shapes = [in_shape]  # of one row: the input's, then each layer's output's
        for layer in self.layers:
            self.shapes.append(tuple(layer.build(self.shapes[-1], rng)))
        return self.shapes[-1]

    def forward(self, x: Array, training: bool) -> Array:
        activations = forward(self.layers, x, training)
        if training:
            self.activations = activations
        return activations[-1]

    def backward(self, x: Array, y: Array, dy: Array) -> Array | None:
        return backward(self.layers, self.activations, dy)

    def outline(self, in_shape: Shape) -> tuple[Shape, int]:
        shape, weights = in_shape, 0
        for layer in self.layers:
            shape, count = layer.outline(shape)
            weights += count
        return shape, weights


class Sequential:
    """A whole network. Its layers' params and grads are views of two flat float32 vectors."""

    def __init__(self, in_shape: Shape, parts: Layers, rng: np.random.Generator) -> None:
        self.in_shape, self.parts, self.rng, chain = in_shape, list(parts), rng, Chain(parts)
        require_memory(chain.layers, in_shape)
        chain.build(in_shape, rng)
        self.layers, self.names, self.shapes = chain.layers, chain.names, chain.shapes
        # For each layer, itself and all the layers that it holds, by their paths.
        self.members = [layer.members() for layer in self.layers]
        if len({id(layer) for layer in self.all_layers}) < len(self.all_layers):
            raise NnkitError("One layer stands in two places. Make a new one for each.")
        self._share_vectors()

    def forward(self, x: Array, training: bool = False) -> list[Array]:
        return forward(self.layers, x.reshape(len(x), *self.in_shape), training)

    def backward(self, activations: list[Array], dy: Array) -> None:
        backward(self.layers, activations, dy)

    @property
    def all_layers(self) -> list[Layer]:
        """Also those inside others, in the order of their weights."""
        return [layer for members in self.members for layer in members.values()]

    def members_of(self, layer: Layer) -> dict[str, Layer]:
        return next(members for members in self.members if members[""] is layer)

    def arrays(self, layer: Layer, kind: str) -> dict[str, Array]:
        """A layer's params, grads or state, with those of the layers inside it."""
        members = self.members_of(layer).items()
        return {path + k: v for path, one in members for k, v in getattr(one, kind).items()}

    def _share_vectors(self) -> None:
        self.params = np.concatenate([[], *map(np.ravel, self._weights())], dtype=np.float32)
        self.grads = np.zeros_like(self.params)
        views = zip(self.split(self.params), self.split(self.grads), strict=True)
        for layer in self.all_layers:
            for name in layer.params:
                layer.params[name], layer.grads[name] = next(views)
        self._skip_idle_dx()

    def _skip_idle_dx(self) -> None:
        """Only an earlier layer's weights have a use for a layer's dx."""
        has_weights = False
        for layer in self.layers:
            layer.needs_dx = has_weights
            has_weights = has_weights or bool(self.arrays(layer, "params"))

    def split(self, vector: Array) -> list[Array]:
        """Views of a flat vector, one for each parameter and in its shape."""
        views, start = [], 0
        for array in self._weights():
            views.append(vector[start : start + array.size].reshape(array.shape))
            start += array.size
        return views

    def tail(self, first: int) -> Sequential:
        """The layers from `first` on, as a network that shares their weights."""
        skipped = (
            one for layer in self.layers[:first] for one in self.arrays(layer, "params").values()
        )
        return self.view(self, first, sum(array.size for array in skipped))

    def view(self, row: Chain | Sequential, first: int, start: int) -> Sequential:
        """Of the layers in `row` from `first` on, whose weights begin at `start` of the vectors."""
        view = copy.copy(self)
        view.parts, view.layers, view.names = row.parts, row.layers[first:], row.names[first:]
        view.shapes, view.in_shape = row.shapes[first:], row.shapes[first]
        view.members = [layer.members() for layer in view.layers]
        own = slice(start, start + sum(array.size for array in view._weights()))
        view.params, view.grads = self.params[own], self.grads[own]
        view._skip_idle_dx()
        return view

    @property
    def all_shapes(self) -> list[Shape]:
        """Of one row at every step, also inside combinators."""
        chains = (layer for layer in self.all_layers if isinstance(layer, Chain))
        return self.shapes + [shape for chain in chains for shape in chain.shapes[1:]]

    def __copy__(self) -> Sequential:
        twin = object.__new__(Sequential)
        vars(twin).update(vars(self))
        return twin

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A deep copy has turned the views into separate arrays.
        vars(self).update(state)
        self._share_vectors()

    def require_shared(self) -> None:
        """Refuse a layer that has replaced one of its arrays, which the optimizer then misses."""
        for layer in self.all_layers:
            for kind, flat in ("params", self.params), ("grads", self.grads):
                for name, view in getattr(layer, kind).items():
                    if view.size and not np.may_share_memory(view, flat):
                        raise NnkitError(
                            f"{kind}['{name}'] of the layer '{layer}' was replaced, so the "
                            "optimizer cannot see it. "
                            f"Write into it: self.{kind}['{name}'][...] = ..."
                        )

    def _weights(self) -> list[Array]:
        return [array for layer in self.all_layers for array in layer.params.values()]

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

    def __repr__(self) -> str:
        return repr(self.activation)

    def forward(self, x: Array, training: bool) -> Array:
        return self.activation.value(x)

    def backward(self, x: Array, y: Array, dy: Array) -> Array:
        dx: Array = np.multiply(dy, self.activation.slope(x, y), dtype=dy.dtype)
        return dx


def _fold_activations(parts: Layers) -> tuple[list[Layer], list[str]]:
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
        try:
            shape, count = layer.outline(shape)
        except NnkitError:  # `build` will say so, unless an earlier layer's outline was too vague
            break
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
