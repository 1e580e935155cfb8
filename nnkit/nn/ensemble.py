"""Several networks of one design, as one layer whose output is the mean of theirs."""

import copy

import numpy as np

from nnkit.nn.base import Array, Layer, Layers, Shape
from nnkit.nn.sequential import Chain, Sequential

MAX_MEMBERS = 100


class Ensemble(Layer):
    """The mean output of `count` copies of the layers in brackets. --ensemble trains each alone."""

    def __init__(self, layers: Layers, count: int) -> None:
        if not 1 <= count <= MAX_MEMBERS:
            raise ValueError(f"the count must be from 1 to {MAX_MEMBERS}.")
        copies = [copy.deepcopy(layers) for _ in range(count - 1)]
        self.chains = [Chain(one) for one in (layers, *copies)]
        self.exact, self.takes_ids = self.chains[0].exact, self.chains[0].takes_ids

    def build(self, in_shape: Shape, rng: "np.random.Generator") -> Shape:
        for chain in self.chains:
            out_shape = chain.build(in_shape, rng)
        return out_shape

    def forward(self, x: Array, training: bool) -> Array:
        first, *others = (chain.forward(x, training) for chain in self.chains)
        return sum(others, first) / len(self.chains)

    def backward(self, x: Array, y: Array, dy: Array) -> Array | None:
        changes = [chain.backward(x, y, dy / len(self.chains)) for chain in self.chains]
        return sum((dx for dx in changes if dx is not None), np.zeros_like(x))

    def outline(self, in_shape: Shape) -> tuple[Shape, int]:
        shape, weights = self.chains[0].outline(in_shape)
        return shape, weights * len(self.chains)


def members_of(network: Sequential) -> list[Sequential]:
    """An ensemble's members, as networks that share its weights; of any other network, itself."""
    whole, *rest = network.layers
    if rest or not isinstance(whole, Ensemble):
        return [network]
    size = network.params.size // len(whole.chains)
    return [network.view(chain, 0, i * size) for i, chain in enumerate(whole.chains)]


def activations_of(network: Sequential, x: Array) -> list[Array]:
    """The input and each layer's output. An ensemble's hidden layers stand side by side."""
    each = [member.forward(x) for member in members_of(network)]
    if len(each) == 1:
        return each[0]
    inputs, *hidden, outputs = zip(*each, strict=True)
    joined = (np.concatenate(layer, axis=-1) for layer in hidden)
    return [inputs[0], *joined, sum(outputs[1:], outputs[0]) / len(each)]
