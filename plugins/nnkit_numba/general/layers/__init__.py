"""A compiler for each kind of layer. Any other layer runs on NumPy, between compiled ones."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from nnkit import Array, Chain, Ensemble, Layer, Shape
from nnkit.nn.sequential import Activate
from nnkit_builtins import layers as built_in
from nnkit_builtins.activations import Relu
from nnkit_numba.general.layers import (
    combinators,
    elementwise,
    embedding,
    linear,
    normalization,
    pooling,
)
from nnkit_numba.general.layers.on_numpy import on_numpy
from nnkit_numba.general.plan import Plan, Planned

# By exact class, since one that extends these may compute something else.
COMPILERS: dict[type, Callable[..., Planned]] = {
    built_in.Dense: linear.dense,
    built_in.Conv: linear.convolution,
    built_in.Embedding: embedding.embedding,
    built_in.MaxPool: pooling.max_pool,
    built_in.AvgPool: pooling.average_pool,
    built_in.BatchNorm: normalization.batch_norm,
    built_in.LayerNorm: normalization.layer_norm,
    built_in.Dropout: elementwise.dropout,
    Chain: lambda *args: combinators.chain(in_a_row, *args),
    Ensemble: lambda *args: combinators.ensemble(in_a_row, *args),
    built_in.Residual: lambda *args: combinators.residual(in_a_row, *args),
    built_in.Parallel: lambda *args: combinators.parallel(in_a_row, *args),
}


def compiler_of(layer: Layer, in_shape: Shape) -> Callable[..., Planned]:
    if type(layer) not in COMPILERS:
        return elementwise.compiler_of(layer, in_shape) or on_numpy
    activation = getattr(layer, "activation", None)
    is_vast = isinstance(layer, built_in.MaxPool) and layer.size > pooling.MAX_SIZE
    if is_vast or (activation and not elementwise.is_traceable(activation)):
        return on_numpy
    return COMPILERS[type(layer)]


def compiles(layer: Layer, in_shape: Shape) -> bool:
    return compiler_of(layer, in_shape) is not on_numpy


def in_a_row(plan: Plan, layers: Sequence[Layer], shapes: Sequence[Shape], x: Array) -> Planned:
    """`shapes` are those of a row of x, and then of each layer's output."""
    steps, passes = list(zip(layers, shapes[1:], strict=True)), []
    for i, (first, second) in enumerate(itertools.pairwise(layers)):
        is_relu = type(first) is Activate and type(first.activation) is Relu
        if is_relu and type(second) is built_in.MaxPool:  # the same result, from fewer values
            steps[i : i + 2] = (second, shapes[i + 2]), (first, shapes[i + 2])
    is_spare = False  # whether the backward pass of the layer that made x can do without it
    for layer, shape in steps:
        compiler = compiler_of(layer, x.shape[1:])
        x, backward = compiler(plan, layer, x, shape, *[is_spare] * (compiler is pooling.max_pool))
        is_spare = type(layer) in (built_in.Conv, built_in.BatchNorm)
        passes.append((layer, backward))

    def backward_through_all(dy: Any) -> Any:
        for layer, backward in reversed(passes):
            dy = backward(dy)
            if not layer.needs_dx:
                return None
        return dy

    return x, backward_through_all
