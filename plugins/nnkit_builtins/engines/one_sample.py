"""The NumPy engine's shortcut for SGD on one sample at a time.

The shortcut is exact. Within a block of samples X, the first layer's weights after some steps are
W + sum of outer(X[j], d[j]), where d[j] is sample j's step at that layer. So sample i's input is

    (X @ W)[i] + sum over j < i of (X @ X.T)[i, j] * d[j]

and the large matrix is read and written once a block, by matrix products, not once a sample.
What remains is so small that Python's own overhead would be most of it. So each sample's NumPy
calls are listed once, with their arrays, and the list is run again for every block.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import cast

import numpy as np

from nnkit import Activation, Array, Job, Span
from nnkit.nn.tracing import Formula, Untraceable, trace, trace_slope, trace_value
from nnkit_builtins.engines.calls import Calls, can_list, list_calls
from nnkit_builtins.layers import Dense
from nnkit_builtins.optimizers import Sgd

BLOCK = 96


def is_plain_one_sample(job: Job) -> bool:
    """Whether the job is dense layers under SGD without momentum or decay, a row at a time."""
    sgd = job.optimizer
    plain = type(sgd) is Sgd and not sgd.momentum and not sgd.decay
    return plain and job.batch_size == 1 and all(type(one) is Dense for one in job.network.layers)


class Blocks:
    def __init__(self, job: Job) -> None:
        self.first, *self.later = self.layers = cast(list[Dense], job.network.layers)
        outputs = self.layers[-1].units
        # Row i holds (X @ W)[i] until sample i's turn and d[i] after it, so one product gives z.
        self.rows, self.mixing = _zeros(BLOCK, self.first.units), _zeros(BLOCK, BLOCK)
        self.targets, self.steps, self.outputs = (_zeros(BLOCK, outputs) for _ in range(3))
        # A bias is a last row of weights, whose input is always one.
        self.weights = [_zeros(len(one.params["W"]) + one.bias, one.units) for one in self.later]
        self.calls = self._list_calls(job)

    def _list_calls(self, job: Job) -> list[Calls]:
        """Forward and backward for each sample of a block."""
        activations = [layer.activation or _Identity() for layer in self.layers]
        values = [_Function(one.value, partial(trace_value, one)) for one in activations]
        slopes = [_Function(one.slope, partial(trace_slope, one)) for one in activations]
        y, t = np.linspace(0.1, 0.9, 2 * self.outputs.shape[1]).reshape(2, 1, -1)
        gradient = _Function(
            job.loss.gradient,
            lambda: trace(job.loss, lambda y, t: [job.loss.gradient(y, t)], {"y": y, "t": t}),
        )
        z, slope, dy, dz = ([_zeros(1, layer.units) for layer in self.layers] for _ in range(4))
        unscaled = np.empty_like(dy[-1])
        x = [np.ones((1, len(weights)), np.float32) for weights in self.weights]
        changes = [np.empty_like(weights) for weights in self.weights]
        program = []
        for i in range(BLOCK):
            own = slice(i, i + 1)
            ys = [
                *(x[n][:, : one.units] for n, one in enumerate(self.layers[:-1])),
                self.outputs[own],
            ]
            calls: Calls = [partial(self.mixing[own, : i + 1].dot, self.rows[: i + 1], z[0])]
            for n in range(len(self.layers)):
                calls += [partial(x[n - 1].dot, self.weights[n - 1], z[n])] if n else []
                calls += values[n].calls([z[n]], ys[n])
            calls += gradient.calls([ys[-1], self.targets[own]], unscaled)
            calls.append(partial(np.multiply, unscaled, self.steps[own], dy[-1]))
            for n in reversed(range(len(self.layers))):
                calls += slopes[n].calls([z[n], ys[n]], slope[n])
                calls.append(partial(np.multiply, dy[n], slope[n], dz[n] if n else self.rows[own]))
                if n:
                    weights, change = self.weights[n - 1], changes[n - 1]
                    passed = dz[n] if self.layers[n].feedback == "gradient" else dy[n]
                    calls.append(partial(passed.dot, weights[: dy[n - 1].size].T, dy[n - 1]))
                    calls += [
                        partial(x[n - 1].T.dot, dz[n], change),
                        partial(np.add, weights, change, weights),
                    ]
            program.append(calls)
        return program

    def run(self, span: Span) -> Array:
        for layer, weights in zip(self.later, self.weights, strict=True):
            weights[...] = np.vstack(list(layer.params.values()))
        params, outputs = self.first.params, np.empty_like(span.targets)
        steps = span.importance * -np.array(span.rates, np.float32)[:, None]
        for start in range(0, len(outputs), BLOCK):
            block = slice(start, start + BLOCK)
            x = span.inputs[block]
            count, rows = len(x), self.rows[: len(x)]
            np.matmul(x, params["W"], out=rows)
            self.mixing[:count, :count] = x @ x.T
            if self.first.bias:
                rows += params["b"]
                self.mixing += 1
            np.fill_diagonal(self.mixing, 1)
            self.targets[:count], self.steps[:count] = span.targets[block], steps[block]
            for calls in self.calls[:count]:
                for call in calls:
                    call()
            outputs[block] = self.outputs[:count]
            params["W"] += x.T @ rows
            if self.first.bias:
                params["b"] += rows.sum(axis=0)
        for layer, weights in zip(self.later, self.weights, strict=True):
            layer.params["W"][...] = weights[: len(layer.params["W"])]
            if layer.bias:
                layer.params["b"][...] = weights[-1]
        return outputs


class _Function:
    """A function as calls that write into arrays made beforehand; as itself, if it has no trace."""

    def __init__(self, function: Callable[..., Array], tracing: Callable[[], Formula]) -> None:
        self.function, self.formula = function, None
        # Arrays as large as the result, even for constants, are the quickest at this size.
        self.filled = cache(lambda shape, value, _: np.full(shape, value, np.float32))
        with suppress(Untraceable):
            formula = tracing()
            if can_list(formula) and all(np.ndim(node.value) == 0 for node in formula.steps):
                self.formula = formula

    def calls(self, inputs: list[Array], out: Array) -> Calls:
        if self.formula is None:
            return [lambda: np.copyto(out, self.function(*inputs))]
        arrays = dict(zip(self.formula.inputs, inputs, strict=True))
        given = {
            n: arrays[n.value] if n.operation == "input" else self.filled(out.shape, n.value, None)
            for n in self.formula.steps
            if not n.arguments
        }
        return list_calls(self.formula, given, [out], partial(self.filled, out.shape, 0))


class _Identity(Activation):
    def value(self, z: Array) -> Array:
        return z

    def slope(self, z: Array, y: Array) -> Array:
        return np.ones_like(z)


def _zeros(*shape: int) -> Array:
    return np.zeros(shape, np.float32)
