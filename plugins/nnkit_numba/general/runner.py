"""Training and prediction, batch by batch, with a plan for each size of batch."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from nnkit import Array, Job, Span
from nnkit.nn.sequential import Sequential
from nnkit_builtins.engines.numpy_engine import drop_denormals
from nnkit_builtins.engines.updates import Update
from nnkit_numba.costs import products_per_row
from nnkit_numba.general.layers import in_a_row
from nnkit_numba.general.plan import Plan
from nnkit_numba.general.weights import Weights
from nnkit_numba.inputs import scale_and_blank
from nnkit_numba.threads import Team

VALUES_PER_PREDICTION = 1 << 21  # of all layers' outputs for one batch


class Runner:
    def __init__(self, job: Job, threads: int) -> None:
        self.job = job
        self.team = Team(job.batch_size * products_per_row(job.network), most=threads)
        self.weights, self.update = Weights(job.network, job.state), Update(job.optimizer)
        self.load, self.store = self.weights.load, self.weights.store
        self.bytes = scale_and_blank(job)
        self._plans: dict[tuple[int, bool], tuple[Plan, Array]] = {}

    def run(self, span: Span) -> Array:
        job, size, count = self.job, self.job.batch_size, len(span.targets)
        is_raw = bool(self.bytes and span.raw is not None and span.raw.dtype == np.uint8)
        inputs = span.raw if is_raw and span.raw is not None else span.inputs
        self._span, self._outputs = span, np.empty(span.targets.shape, np.float32)
        scalars = self.update.table(span.rates, job.step + 1)

        def take(plan: Plan, x: Array, step: int) -> None:
            self._rows = slice(step * size, (step + 1) * size)
            x[...], plan.scalars[:] = inputs[self._rows], scalars[step]

        for rows, steps in (size, range(count // size)), (count % size, [count // size]):
            if rows and steps:
                plan, x = self._plan(rows, is_raw)
                _run(plan, [partial(take, plan, x, step) for step in steps])
        drop_denormals(self.weights.packed[1:], job.step, len(span.rates))
        return self._outputs

    def _plan(self, rows: int, is_raw: bool) -> tuple[Plan, Array]:
        """With the array that takes a batch's inputs."""
        if (rows, is_raw) not in self._plans:
            network, plan = self.job.network, Plan(rows, self.team, self.weights, self.update)
            given = x = plan.new(rows, math.prod(network.in_shape))
            plan.wait()
            if is_raw and self.bytes:
                given, (scale, blank) = np.zeros(x.shape, np.uint8), self.bytes
                plan.by_rows(lambda raw, blank: raw * scale + blank, [x], given, blank)
            y, backward = in_a_row(plan, network.layers, network.shapes, _shaped(x, network))
            plan.python(partial(self._loss_gradient, y, dy := plan.new(*y.shape)))
            backward(dy)
            plan.wait()
            for learn in plan.at_the_end:
                learn()
            plan.finish()
            self._plans[rows, is_raw] = plan, given
        return self._plans[rows, is_raw]

    def _loss_gradient(self, y: Array, dy: Array) -> None:
        span, rows = self._span, self._rows
        self._outputs[rows] = y
        np.multiply(span.importance[rows], self.job.loss.gradient(y, span.targets[rows]), out=dy)


class Predictor:
    """For one network, whose weights may change between calls of `load`."""

    def __init__(self, network: Sequential) -> None:
        rows = min(max(VALUES_PER_PREDICTION // sum(map(math.prod, network.all_shapes)), 16), 128)
        self.plan = plan = Plan(
            rows, Team(rows * products_per_row(network)), Weights(network), None
        )
        self.x = plan.new(rows, math.prod(network.in_shape))
        plan.wait()
        self.y, _ = in_a_row(plan, network.layers, network.shapes, _shaped(self.x, network))
        plan.finish()
        plan.weights.load()

    def __call__(self, inputs: Array) -> Array:
        size = len(self.x)
        outputs = np.empty((math.ceil(len(inputs) / size), *self.y.shape), np.float32)

        def take(step: int) -> None:
            outputs[step - 1] = self.y
            batch = inputs[step * size : (step + 1) * size]
            self.x[: len(batch)] = batch

        _run(self.plan, [partial(take, step) for step in range(len(outputs))])
        outputs[-1] = self.y
        return outputs.reshape(-1, *self.y.shape[1:])[: len(inputs)]


def _shaped(x: Array, network: Sequential) -> Array:
    return x.reshape(len(x), *network.in_shape)


def _run(plan: Plan, batches: list[Callable[[], None]]) -> None:
    """One step after each of `batches` has put its rows in place."""
    with plan.team.helping(lambda thread: plan.help(thread, len(batches))):
        for take in batches:
            take()
            plan.step()
