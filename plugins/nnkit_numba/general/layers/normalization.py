"""Batch and layer normalization. Neither keeps the normalized values, which are quick to redo."""

from typing import Any

import numpy as np

from nnkit import Array, Shape
from nnkit_builtins.layers import BatchNorm, LayerNorm
from nnkit_numba.general.plan import Plan, Planned


def _normalized(x: Any, mean: Any, factor: Any, scale: Any, shift: Any) -> Any:
    return (x - mean) * factor * scale + shift


def _gradients(plan: Plan, layer: BatchNorm | LayerNorm, dy: Array, *own: Array) -> list[Array]:
    """Of the shift and the scale, for each chunk, from x, the mean and the factor."""
    partials = [plan.gradient(plan.weights.of(layer, name)) for name in ("shift", "scale")]
    for i, rows in plan.chunks():
        inputs = (one[rows] if one.ndim == dy.ndim else one for one in (dy, *own))
        outs = [one[i] for one in partials]
        plan.sums(lambda dy, x, mean, factor: (dy, dy * (x - mean) * factor), outs, *inputs)
    return partials


def batch_norm(plan: Plan, layer: BatchNorm, x: Array, shape: Shape) -> Planned:
    mean, variance = (plan.weights.state(layer, name) for name in ("mean", "variance"))
    count, factor, y = x.size // layer.count, plan.new(layer.count), plan.new(*x.shape)
    if has_own_statistics := plan.training and count > 1:
        running, (mean, variance) = [mean, variance], _statistics(plan, x, layer.count)

        def follow(old_mean: Any, old_variance: Any, mean: Any, variance: Any) -> list[Any]:
            pairs = (old_mean, mean), (old_variance, variance * (count / (count - 1)))
            return [old + layer.momentum * (new - old) for old, new in pairs]

        plan.each(follow, running, *running, mean, variance)
    else:
        plan.wait()
    plan.each(lambda variance: 1 / np.sqrt(variance + layer.epsilon), [factor], variance)
    plan.wait()
    scale, shift = plan.values(layer, "scale"), plan.values(layer, "shift")
    plan.by_rows(_normalized, [y], x, mean, factor, scale, shift)

    def backward(dy: Array) -> Array:
        partials, along = _gradients(plan, layer, dy, x, mean, factor), plan.new(2, layer.count)
        if has_own_statistics:  # every value also moved the mean and the variance
            plan.wait()
            for out, parts in zip(along, partials, strict=True):
                plan.sums(lambda part: part * (1 / count), [out], parts)
            plan.wait()
        inputs = dy, x, mean, factor, scale, *along
        plan.by_rows(
            lambda dy, x, m, f, s, a, b: (dy - a - (x - m) * f * b) * (s * f), [dy], *inputs
        )
        return dy

    return y, backward


def _statistics(plan: Plan, x: Array, channels: int) -> Array:
    """The mean and the variance. Each chunk's squares are about its own mean, in the cache."""
    means, squares = plan.new(2, len(plan.chunk_rows), channels)
    counts = np.array([[x[rows].size // channels] for rows in plan.chunk_rows], np.float32)
    for i, rows in plan.chunks():
        plan.sums(np.positive, [means[i]], x[rows])
        plan.each(np.divide, [means[i]], means[i], counts[i])
        plan.sums(lambda x, mean: np.square(x - mean), [squares[i]], x[rows], means[i])
    plan.wait()
    (mean, variance), share = (both := plan.new(2, channels)), channels / x.size
    plan.sums(lambda own, count: own * count * share, [mean], means, counts)
    inputs = squares, means, counts, mean
    plan.sums(
        lambda s, own, count, m: (s + count * np.square(own - m)) * share, [variance], *inputs
    )
    return both


def layer_norm(plan: Plan, layer: LayerNorm, x: Array, shape: Shape) -> Planned:
    def row_means(function: Any, *inputs: Array) -> Array:
        means = plan.new(*x.shape[:-1], 1)
        for _, rows in plan.chunks():
            own = (one[rows] if one.ndim == x.ndim else one for one in inputs)
            plan.clear(means[rows])
            plan.each(lambda *v: function(*v) * (1 / shape[-1]), [means[rows]], *own, adds=True)
        return means

    scale, shift = plan.values(layer, "scale"), plan.values(layer, "shift")
    y, mean = plan.new(*x.shape), row_means(np.positive, x)
    factor = row_means(lambda x, mean: np.square(x - mean), x, mean)
    plan.by_rows(lambda variance: 1 / np.sqrt(variance + layer.epsilon), [factor], factor)
    plan.by_rows(_normalized, [y], x, mean, factor, scale, shift)

    def backward(dy: Array) -> Array:
        _gradients(plan, layer, dy, x, mean, factor)
        inputs: tuple[Array, ...] = dy, scale, x, mean, factor
        a = row_means(np.multiply, dy, scale)
        b = row_means(lambda dy, scale, x, mean, f: dy * scale * (x - mean) * f, *inputs)
        inputs += a, b
        plan.by_rows(lambda dy, s, x, m, f, a, b: (dy * s - a - (x - m) * f * b) * f, [dy], *inputs)
        return dy

    return y, backward
