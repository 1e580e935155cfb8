"""The built-in metrics."""

import numpy as np

from nnkit import Array, Metric, r_squared


class Accuracy(Metric):
    """The fraction of rows whose likeliest class is the true one."""

    task = "classification"

    def value(self, targets: Array, outputs: Array) -> float:
        return float((outputs.argmax(axis=1) == targets).mean())


class LogLoss(Metric):
    """The mean of -log(the true class's probability)."""

    task, higher_is_better = "classification", False

    def value(self, targets: Array, outputs: Array) -> float:
        own = outputs[np.arange(len(targets)), targets].astype(np.float64)
        return float(-np.log(np.maximum(own, 1e-15)).mean())


class R2(Metric):
    """The fraction of the target's variance that the answers explain."""

    task = "regression"

    def value(self, targets: Array, outputs: Array) -> float:
        return r_squared(targets, outputs)


class Rmse(Metric):
    """The root of the mean squared error."""

    task, higher_is_better = "regression", False

    def value(self, targets: Array, outputs: Array) -> float:
        return float(np.sqrt(((targets - outputs) ** 2).mean()))


class Mae(Metric):
    """The mean absolute error."""

    task, higher_is_better = "regression", False

    def value(self, targets: Array, outputs: Array) -> float:
        return float(np.abs(targets - outputs).mean())
