"""The built-in losses."""

import numpy as np

from nnkit import Array, Loss
from nnkit_builtins.activations import logistic


class CrossEntropy(Loss):
    """Softmax and cross-entropy in one, whose gradient is simply probabilities - targets."""

    classes_only = takes_logits = True

    def __init__(self, smoothing: float = 0.0) -> None:
        if not 0 <= smoothing < 1:
            raise ValueError("smoothing must be at least 0 and below 1.")
        self.smoothing = smoothing

    def soften(self, targets: Array) -> Array:
        return targets * (1 - self.smoothing) + self.smoothing / max(targets.shape[1], 2)

    def value(self, outputs: Array, targets: Array) -> Array:
        if outputs.shape[1] == 1:
            return np.ravel(np.logaddexp(0, outputs) - targets * outputs)
        shifted = np.array(outputs, order="F")  # sums over short rows are far quicker by columns
        shifted -= shifted.max(axis=1, keepdims=True)
        losses: Array = np.log(np.exp(shifted).sum(axis=1)) - np.einsum(
            "ij,ij->i", targets, shifted
        )
        return losses

    def gradient(self, outputs: Array, targets: Array) -> Array:
        gradient = self.probabilities(outputs)
        gradient -= targets
        return gradient

    def probabilities(self, outputs: Array) -> Array:
        if outputs.shape[1] == 1:
            return logistic(outputs, 1.0)
        p: Array = outputs - np.maximum.reduce(outputs, axis=1, keepdims=True)
        np.exp(p, out=p)
        p /= np.add.reduce(p, axis=1, keepdims=True)
        return p


class BinaryCrossEntropy(Loss):
    """A sigmoid and cross-entropy for each output alone, so that a row may have many labels."""

    classes_only = True

    def value(self, outputs: Array, targets: Array) -> Array:
        losses: Array = (np.logaddexp(0, outputs) - targets * outputs).sum(axis=1)
        return losses

    def gradient(self, outputs: Array, targets: Array) -> Array:
        return logistic(outputs, 1.0) - targets

    def probabilities(self, outputs: Array) -> Array:
        return super().probabilities(self.label_probabilities(outputs))

    def label_probabilities(self, outputs: Array) -> Array:
        return logistic(outputs, 1.0)


class SquaredError(Loss):
    """Half the sum of the squared errors. A class's targets are `low` and `high`."""

    def __init__(self, low: float = 0.0, high: float = 1.0) -> None:
        if low >= high:
            raise ValueError("low must be below high.")
        self.low, self.high = low, high

    def soften(self, targets: Array) -> Array:
        return np.where(targets > 0, self.high, self.low).astype(targets.dtype)

    def value(self, outputs: Array, targets: Array) -> Array:
        errors = outputs - targets
        losses: Array = 0.5 * np.einsum("ij,ij->i", errors, errors)
        return losses

    def gradient(self, outputs: Array, targets: Array) -> Array:
        return outputs - targets


class AbsoluteError(Loss):
    """The sum of the errors' sizes. It aims at the median, which outliers hardly move."""

    def value(self, outputs: Array, targets: Array) -> Array:
        losses: Array = np.abs(outputs - targets).sum(axis=1)
        return losses

    def gradient(self, outputs: Array, targets: Array) -> Array:
        signs: Array = np.sign(outputs - targets)
        return signs


class Huber(Loss):
    """Squared error up to `delta` standard deviations of the target, and a straight line beyond."""

    def __init__(self, delta: float = 1.0) -> None:
        if delta <= 0:
            raise ValueError("delta must be above 0.")
        self.delta = delta

    def value(self, outputs: Array, targets: Array) -> Array:
        clipped = self.gradient(outputs, targets)
        losses: Array = (clipped * (outputs - targets - clipped / 2)).sum(axis=1)
        return losses

    def gradient(self, outputs: Array, targets: Array) -> Array:
        clipped: Array = np.clip(outputs - targets, -self.delta, self.delta)
        return clipped
