"""Pooling, as formulas on views of the squares' pixels."""

from functools import reduce
from typing import Any

import numpy as np

from nnkit import Array, Shape
from nnkit_builtins.layers import AvgPool, MaxPool
from nnkit_numba.general.plan import Plan, Planned

MAX_SIZE = 5  # of a square whose pixels are all operands of one formula


def _squares(layer: MaxPool | AvgPool, x: Array) -> Array:
    """A view: picture, the square's row, the row in it, its column, the column in it, channel."""
    (rows, columns, channels), size = layer.out_shape, layer.size
    whole = x.reshape(len(x), *layer.in_shape)[:, : rows * size, : columns * size]
    return whole.reshape(len(x), rows, size, columns, size, channels)


def _new_dx(plan: Plan, x: Array, is_covered: bool) -> Array:
    """A remainder at the edge must be cleared in each step, since earlier layers write on dx."""
    dx = plan.new(*x.shape)
    if not is_covered:
        plan.by_rows(lambda: 0.0, [dx])
    return dx


def max_pool(plan: Plan, layer: MaxPool, x: Array, shape: Shape, spare: bool = False) -> Planned:
    """If x is `spare` by then, dx takes its place in the cache."""

    def corners(array: Array) -> list[Array]:
        return [
            _squares(layer, array)[:, :, i, :, j] for i, j in np.ndindex(layer.size, layer.size)
        ]

    def to_the_first_winner(dy: Any, y: Any, *pixels: Any) -> list[Any]:
        passed = []
        for pixel in pixels:
            passed.append(np.where(pixel == y, dy, 0))
            dy = np.where(pixel == y, 0, dy)
        return passed

    def backward(dy: Array) -> Array:
        is_covered = _squares(layer, x).size == x.size
        dx = x if spare and is_covered else _new_dx(plan, x, is_covered)
        plan.by_rows(to_the_first_winner, corners(dx), dy, y, *corners(x))
        return dx

    y = plan.new(len(x), *shape)
    plan.by_rows(lambda *pixels: reduce(np.maximum, pixels), [y], *corners(x))
    return y, backward


def average_pool(plan: Plan, layer: AvgPool, x: Array, shape: Shape) -> Planned:
    def groups(array: Array) -> Array:
        return array.reshape(len(x), -1, x.shape[-1]) if layer.is_global else _squares(layer, array)

    def means(array: Array) -> Array:
        return array[:, None] if layer.is_global else array[:, :, None, :, None]

    def backward(dy: Array) -> Array:
        dx = _new_dx(plan, x, groups(x).size == x.size)
        plan.by_rows(lambda dy: dy * share, [groups(dx)], means(dy))
        return dx

    y = plan.new(len(x), *shape)
    share = y.size / groups(x).size
    for _, rows in plan.chunks():
        plan.clear(y[rows])
        plan.each(lambda x: x * share, [means(y)[rows]], groups(x)[rows], adds=True)
    return y, backward
