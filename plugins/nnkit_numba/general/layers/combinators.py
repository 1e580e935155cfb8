"""Layers made of layers. `in_a_row` compiles those inside."""

from collections.abc import Callable

import numpy as np

from nnkit import Array, Chain, Ensemble, Shape
from nnkit_builtins.layers import Parallel, Residual
from nnkit_numba.general.plan import Plan, Planned

InARow = Callable[..., Planned]


def chain(in_a_row: InARow, plan: Plan, layer: Chain, x: Array, shape: Shape) -> Planned:
    return in_a_row(plan, layer.layers, layer.shapes, x)


def residual(in_a_row: InARow, plan: Plan, layer: Residual, x: Array, shape: Shape) -> Planned:
    inner, backward = chain(in_a_row, plan, layer, x, shape)
    y = _sum(plan, x, inner.reshape(x.shape))
    return y, lambda dy: _sum(plan, dy, backward(plan.copied(dy).reshape(inner.shape)))


def parallel(in_a_row: InARow, plan: Plan, layer: Parallel, x: Array, shape: Shape) -> Planned:
    y, ends = plan.new(len(x), *shape), np.cumsum([one[-1] for one in layer.shapes])[:-1]
    branches = [chain(in_a_row, plan, branch, x, shape) for branch in layer.branches]
    for own, (output, _) in zip(np.split(y, ends, axis=-1), branches, strict=True):
        plan.by_rows(np.positive, [own], output.reshape(own.shape))

    def backward(dy: Array) -> Array:
        changes = []
        for own, (output, through) in zip(np.split(dy, ends, axis=-1), branches, strict=True):
            changes.append(through(plan.copied(own).reshape(output.shape)))
        return _sum(plan, *changes)

    return y, backward


def ensemble(in_a_row: InARow, plan: Plan, layer: Ensemble, x: Array, shape: Shape) -> Planned:
    outputs, passes = zip(
        *(chain(in_a_row, plan, one, x, shape) for one in layer.chains), strict=True
    )
    factor = 1 / len(outputs)

    def backward(dy: Array) -> Array:
        return _sum(plan, *(through(_sum(plan, dy, factor=factor)) for through in passes))

    return _sum(plan, *outputs, factor=factor), backward


def _sum(plan: Plan, *arrays: Array, factor: float = 1.0) -> Array:
    total = plan.new(*arrays[0].shape)
    plan.by_rows(lambda first, *others: sum(others, first) * factor, [total], *arrays)
    return total
