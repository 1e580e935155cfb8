"""The NumPy engine: the core's loop, with a shortcut for SGD on one sample at a time.

The shortcut is exact. Within a block of samples X, the first layer's weights after some steps are
W + sum of outer(X[j], d[j]), where d[j] is sample j's step at that layer. So sample i's input is

    (X @ W)[i] + sum over j < i of (X @ X.T)[i, j] * d[j]

and the large matrix is read and written once a block, by matrix products, not once a sample.
"""

from typing import cast

import numpy as np

from nnkit import Array, Engine, Job, Span
from nnkit_builtins.layers import Dense
from nnkit_builtins.optimizers import Sgd

BLOCK = 64


def is_plain_one_sample(job: Job) -> bool:
    """Whether the job is dense layers under SGD without momentum or decay, a row at a time."""
    sgd = job.optimizer
    plain = type(sgd) is Sgd and not sgd.momentum and not sgd.decay
    return plain and job.batch_size == 1 and all(type(one) is Dense for one in job.network.layers)


class NumpyEngine(Engine):
    """The core's loop, with an exact shortcut for one-sample SGD on dense layers."""

    priority = 10

    def run(self, job: Job, span: Span) -> Array:
        if len(span.inputs) < 4 or not is_plain_one_sample(job):
            return super().run(job, span)
        layers, outputs = cast(list[Dense], job.network.layers), np.empty_like(span.targets)
        steps = span.importance[:, 0] * -np.array(span.rates, np.float32)
        for start in range(0, len(outputs), BLOCK):
            block = slice(start, start + BLOCK)
            _train_block(
                job, layers, span.inputs[block], span.targets[block], steps[block], outputs[block]
            )
        return outputs


def _train_block(
    job: Job, layers: list[Dense], x: Array, targets: Array, steps: Array, outputs: Array
) -> None:
    first, dot, gradient = layers[0], np.dot, job.loss.gradient
    start, overlap = x @ first.params["W"], x @ x.T
    if first.bias:  # a bias is a weight whose input is always one
        start += first.params["b"]
        overlap += 1
    changes = np.zeros_like(start)
    # Looked up once, since at this size a lookup costs as much as the arithmetic.
    later = [
        (one, one.params["W"], one.params["W"].T, one.params.get("b"), one.activation)
        for one in layers[1:]
    ]
    activation = first.activation
    rows = zip(
        start[:, None],
        overlap[:, None],
        targets[:, None],
        steps.tolist(),
        changes[:, None],
        strict=True,
    )
    for i, (z, shared, target, step, change) in enumerate(rows):
        z += dot(shared, changes)
        y = first_y = activation.value(z) if activation else z
        trail = []
        for layer, weights, transposed, bias, f in later:
            before, inner = y, dot(y, weights)
            if bias is not None:
                inner += bias
            y = f.value(inner) if f else inner
            trail.append((layer, weights, transposed, bias, f, before, inner, y))
        outputs[i] = y
        error = gradient(y, target)
        error *= step
        for layer, weights, transposed, bias, f, before, inner, y in reversed(trail):
            delta = error * f.slope(inner, y) if f else error
            error = dot(delta if layer.feedback == "gradient" else error, transposed)
            weights += dot(before.T, delta)
            if bias is not None:
                bias += delta[0]
        np.multiply(error, activation.slope(z, first_y) if activation else 1, out=change)
    first.params["W"] += x.T @ changes
    if first.bias:
        first.params["b"] += changes.sum(axis=0)
