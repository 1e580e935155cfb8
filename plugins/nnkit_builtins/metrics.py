"""The built-in metrics."""

import numpy as np

from nnkit import Array, Metric, r_squared


class Accuracy(Metric):
    """The fraction of rows whose likeliest class is the true one."""

    task, takes_answers = "classification", True

    def value(self, targets: Array, outputs: Array) -> float:
        return float((outputs.argmax(axis=1) == targets).mean())


class LogLoss(Metric):
    """The mean of -log(the true class's probability)."""

    task, higher_is_better = ("classification", "multilabel"), False

    def value(self, targets: Array, outputs: Array) -> float:
        if targets.ndim == 2:
            own = np.where(targets, outputs, 1 - outputs)
        else:
            own = outputs[np.arange(len(targets)), targets]
        return float(-np.log(np.maximum(own.astype(np.float64), 1e-15)).mean())


class ByClass(Metric):
    """Of two classes, the second's figure; of more, the mean; of several labels, all as one."""

    task = ("classification", "multilabel")

    def value(self, targets: Array, outputs: Array) -> float:
        if targets.ndim == 2:
            return self.of_one(targets.ravel() > 0, outputs.ravel())
        answered = np.flatnonzero(outputs.any(axis=0)) if self.takes_answers else targets
        classes = [1] if outputs.shape[1] == 2 else np.union1d(targets, answered)
        return float(np.mean([self.of_one(targets == k, outputs[:, k]) for k in classes]))

    def of_one(self, truth: Array, outputs: Array) -> float:
        raise self.lacks("of_one")


class Auc(ByClass):
    """The area under the ROC curve: the chance that a row of the class outranks another row."""

    def of_one(self, truth: Array, outputs: Array) -> float:
        own, others = np.sort(outputs[truth]), np.sort(outputs[~truth])
        below = sum(np.searchsorted(others, own, side).sum() for side in ("left", "right")) / 2
        return float(below / (len(own) * len(others))) if len(own) and len(others) else np.nan


class Precision(ByClass):
    """The fraction of the rows given a class that truly have it."""

    takes_answers = True

    def of_one(self, truth: Array, outputs: Array) -> float:
        return float(outputs[truth].sum() / max(outputs.sum(), 1e-30))


class Recall(ByClass):
    """The fraction of a class's rows that are found."""

    takes_answers = True

    def of_one(self, truth: Array, outputs: Array) -> float:
        return float(outputs[truth].sum() / max(truth.sum(), 1))


class F1(ByClass):
    """The harmonic mean of precision and recall."""

    takes_answers = True

    def of_one(self, truth: Array, outputs: Array) -> float:
        return float(2 * outputs[truth].sum() / max(truth.sum() + outputs.sum(), 1e-30))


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
