"""The training loop. A plugin may replace it with a faster engine, which must agree with it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from nnkit.data.transform import Transform
from nnkit.nn.base import Array, Layer, Loss, Optimizer, Part, Shape
from nnkit.nn.sequential import Sequential
from nnkit.watcher import Watcher


class Engine(Part):
    """The plain loop, which takes any job."""

    priority: ClassVar[int] = 0  # the highest engine that accepts a job gets it

    def run(self, job: Job, span: Span) -> Array:
        """Take one step for each batch, and return the outputs that each row got on the way."""
        network, loss, update, outputs = job.network, job.loss, self.updater(job), []
        for step, (x, targets, weight, lr) in enumerate(span.batches(job.batch_size), job.step + 1):
            activations = network.forward(x, training=True)
            network.backward(activations, weight * loss.gradient(activations[-1], targets))
            update(lr, step)
            outputs.append(activations[-1].copy())
        return np.concatenate(outputs)

    def submit(self, job: Job, span: Span) -> Callable[[], Array]:
        """Begin `run`, and return what waits for its outputs, so that members can work at once."""
        outputs = self.run(job, span)
        return lambda: outputs

    def updater(self, job: Job) -> Callable[[float, int], None]:
        """What moves the weights, given the learning rate and the step's number."""
        network, optimizer = job.network, job.optimizer
        vectors = [network.params, network.grads, *job.state]
        whole = optimizer.needs != "parameters"
        portions = [vectors] if whole else list(zip(*map(network.split, vectors), strict=True))

        def update(lr: float, step: int) -> None:
            for params, grads, *state in portions:
                optimizer.update(params, grads, state, lr, step)

        return update

    def declines(self, job: Job) -> str | None:
        """Why this engine cannot run the job, or None if it can."""
        return None

    def repays(self, job: Job) -> bool:
        """Whether the job is long enough for `auto` to start this engine."""
        return True

    def compiles(self, layer: Layer, in_shape: Shape) -> bool:
        """For `nnkit check`: whether it runs this layer as machine code."""
        return False

    def predictor(self, network: Sequential, rows: int) -> Callable[[Array], Array] | None:
        """A faster way from prepared inputs to outputs, if so many rows repay its start."""
        return None

    def start(self, job: Job) -> None:
        """Get ready for spans. Until `flush`, it may work on its own copy of weights and state."""

    def flush(self, job: Job) -> None:
        """Bring the network's params and the job's state up to date. More spans may follow."""


@dataclass
class Job:
    """What is trained, and how far it has come."""

    network: Sequential
    loss: Loss
    optimizer: Optimizer
    batch_size: int
    total_rows: int  # over all epochs
    watcher: Watcher = field(default_factory=Watcher)
    transforms: list[Transform] = field(default_factory=list)
    step: int = 0  # steps taken so far
    members: int = 1  # of the ensemble; each has a job and an engine of its own

    def __post_init__(self) -> None:
        self.state = np.zeros((self.optimizer.slots, self.network.params.size), np.float32)


@dataclass
class Span:
    """Rows for some steps in a row. Only the last batch may be short."""

    prepare: Callable[[], Array]
    targets: Array
    importance: Array  # a column of sample weights, each divided by the size of its batch
    rates: list[float]  # the learning rate of each step
    raw: Array | None = None  # the rows before the job's `transforms`, if only those are to come

    @cached_property
    def inputs(self) -> Array:
        """The prepared rows, as float32. An engine that works from `raw` spares their making."""
        return self.prepare()

    def batches(self, size: int) -> Iterator[tuple[Array, Array, Array, float]]:
        """Each step's inputs, targets, sample weights and learning rate."""
        for i, lr in enumerate(self.rates):
            rows = slice(i * size, (i + 1) * size)
            yield self.inputs[rows], self.targets[rows], self.importance[rows], lr
