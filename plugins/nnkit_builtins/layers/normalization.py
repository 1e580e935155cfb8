from __future__ import annotations

import numpy as np

from nnkit import Array, Layer, Shape


class BatchNorm(Layer):
    """Gives each unit or channel mean 0 and variance 1, then a learned scale and shift.

    Training uses the batch's own statistics. Inference uses their running means, kept in `state`.
    """

    def __init__(self, momentum: float = 0.1, epsilon: float = 1e-5) -> None:
        if not 0 < momentum <= 1 or epsilon <= 0:
            raise ValueError("momentum must be above 0 and at most 1, and epsilon above 0.")
        self.momentum, self.epsilon = momentum, epsilon

    def build(self, in_shape: Shape, rng: np.random.Generator) -> Shape:
        self.count = 1 if len(in_shape) == 2 else in_shape[-1]
        ones, zeros = np.ones(self.count, np.float32), np.zeros(self.count, np.float32)
        self.params |= {"scale": ones, "shift": zeros}
        self.state |= {"mean": zeros.copy(), "variance": ones.copy()}
        return in_shape

    def forward(self, x: Array, training: bool) -> Array:
        mean, variance = self.state["mean"], self.state["variance"]
        # One value has no variance, so a last batch of one row uses the running statistics too.
        self.own_statistics = training and x.size > self.count
        if self.own_statistics:
            values = x.reshape(-1, self.count)
            running = mean, variance
            mean = _mean(values)
            variance = _mean(np.square(values - mean))
            unbiased = variance * len(values) / (len(values) - 1)
            for old, new in zip(running, (mean, unbiased), strict=True):
                old += self.momentum * (new - old)
        factor = 1 / np.sqrt(variance + self.epsilon)
        normal = (x - mean) * factor
        if training:
            self.normal, self.factor = normal, factor
        y: Array = normal * self.params["scale"] + self.params["shift"]
        return y

    def backward(self, x: Array, y: Array, dy: Array) -> Array:
        dy, normal = dy.reshape(-1, self.count), self.normal.reshape(-1, self.count)
        along_shift, along_scale = _mean(dy), _mean(dy * normal)
        self.grads["shift"][...] = along_shift * len(dy)
        self.grads["scale"][...] = along_scale * len(dy)
        if self.own_statistics:  # every value also moved the mean and the variance
            dy = dy - along_shift - normal * along_scale
        dx: Array = dy * (self.params["scale"] * self.factor)
        return dx.reshape(x.shape)


def _mean(values: Array) -> Array:
    """Down the columns, as a product: with few columns NumPy's own mean is many times slower."""
    mean: Array = np.full(len(values), 1 / len(values), values.dtype) @ values
    return mean


class LayerNorm(Layer):
    """Gives the last axis of each row mean 0 and variance 1, then a learned scale and shift."""

    def __init__(self, epsilon: float = 1e-5) -> None:
        if epsilon <= 0:
            raise ValueError("epsilon must be above 0.")
        self.epsilon = epsilon

    def build(self, in_shape: Shape, rng: np.random.Generator) -> Shape:
        self.params["scale"] = np.ones(in_shape[-1], np.float32)
        self.params["shift"] = np.zeros(in_shape[-1], np.float32)
        return in_shape

    def forward(self, x: Array, training: bool) -> Array:
        centred = x - _row_means(x)
        factor = 1 / np.sqrt(_row_means(centred * centred) + self.epsilon)
        normal = centred * factor
        if training:
            self.normal, self.factor = normal, factor
        y: Array = normal * self.params["scale"] + self.params["shift"]
        return y

    def backward(self, x: Array, y: Array, dy: Array) -> Array:
        for name, terms in ("scale", dy * self.normal), ("shift", dy):
            self.grads[name][...] = terms.reshape(-1, x.shape[-1]).sum(axis=0)
        # Every value also moved its row's mean and variance.
        dn = dy * self.params["scale"]
        dx: Array = (dn - _row_means(dn) - self.normal * _row_means(dn * self.normal)) * self.factor
        return dx


def _row_means(values: Array) -> Array:
    """Likewise along the last axis, which is kept."""
    width = values.shape[-1]
    means = values.reshape(-1, width) @ np.full(width, 1 / width, values.dtype)
    return means.reshape(*values.shape[:-1], 1)
