"""Layers made of layers, which give a network branches. `nnkit.Chain` is the third."""

from __future__ import annotations

import math

import numpy as np

from nnkit import Activation, Array, Chain, Layer, Layers, NnkitError, Shape


class Residual(Chain):
    """y = x + f(x), where f is the layers in brackets: residual(dense:64 relu dense:64)."""

    def build(self, in_shape: Shape, rng: np.random.Generator) -> Shape:
        out_shape = super().build(in_shape, rng)
        if out_shape not in (in_shape, (*in_shape, 1)):  # a grey picture may gain its channel
            raise NnkitError(
                f"'{self}' adds its input to its output, but turns the shape {in_shape} into "
                f"{out_shape}. End it with a layer of the input's size."
            )
        return in_shape

    def forward(self, x: Array, training: bool) -> Array:
        return x + super().forward(x, training).reshape(x.shape)

    def backward(self, x: Array, y: Array, dy: Array) -> Array:
        inner = super().backward(x, y, dy.reshape(len(x), *self.shapes[-1]))
        assert inner is not None
        return dy + inner


class Parallel(Layer):
    """Gives each branch the input, and joins their outputs: parallel(dense:8 relu dense:4 tanh).

    Each layer starts a branch, to which any activations after it belong; chain(...) makes a longer
    one. Outputs that differ only in their last axis are joined along it, and others as flat rows.
    """

    def __init__(self, layers: Layers) -> None:
        groups: list[list[Layer | Activation]] = []
        for part in Chain.parts_of(layers):
            if not groups or (isinstance(part, Layer) and not part.is_activation):
                groups.append([])
            groups[-1].append(part)
        self.branches = [Chain(group) for group in groups]
        self.exact = all(branch.exact for branch in self.branches)
        self.takes_ids = any(branch.takes_ids for branch in self.branches)

    def build(self, in_shape: Shape, rng: np.random.Generator) -> Shape:
        self.shapes = _joinable([branch.build(in_shape, rng) for branch in self.branches])
        return *self.shapes[0][:-1], sum(shape[-1] for shape in self.shapes)

    def forward(self, x: Array, training: bool) -> Array:
        pairs = zip(self.branches, self.shapes, strict=True)
        outputs = [branch.forward(x, training).reshape(len(x), *shape) for branch, shape in pairs]
        return np.concatenate(outputs, axis=-1)

    def backward(self, x: Array, y: Array, dy: Array) -> Array:
        dx, ends = np.zeros_like(x), np.cumsum([shape[-1] for shape in self.shapes])
        for branch, own in zip(self.branches, np.split(dy, ends[:-1], axis=-1), strict=True):
            output = branch.activations[-1]
            dx += branch.backward(x, output, np.ascontiguousarray(own).reshape(output.shape))
        return dx

    def outline(self, in_shape: Shape) -> tuple[Shape, int]:
        shapes, weights = zip(*(branch.outline(in_shape) for branch in self.branches), strict=True)
        joinable = _joinable(list(shapes))
        return (*joinable[0][:-1], sum(shape[-1] for shape in joinable)), sum(weights)


def _joinable(shapes: list[Shape]) -> list[Shape]:
    if len({shape[:-1] for shape in shapes}) == 1:
        return shapes
    return [(math.prod(shape),) for shape in shapes]
