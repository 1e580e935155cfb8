"""The training loop, and the classes that plugins extend to replace or precede it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from nnkit.network import Stack
from nnkit.parts import Array, Loss, Optimizer, Part, Transform
from nnkit.watcher import Watcher

if TYPE_CHECKING:
    from nnkit.registry import Registry

PIECE = 32_768  # weights per optimizer call: few enough for its many passes to stay in the cache


@dataclass
class Job:
    """What is trained, and how far it has come."""

    network: Stack
    loss: Loss
    optimizer: Optimizer
    batch_size: int
    total_rows: int  # over all epochs
    watcher: Watcher = field(default_factory=Watcher)
    transforms: list[Transform] = field(default_factory=list)
    step: int = 0  # steps taken so far

    def __post_init__(self) -> None:
        self.state = np.zeros((self.optimizer.slots, self.network.params.size), np.float32)


@dataclass
class Span:
    """Rows for some steps in a row. Only the last batch may be short."""

    prepare: Callable[[], Array]
    targets: Array
    importance: Array  # a column: each row's class weight, divided by the size of its batch
    rates: list[float]  # one for each step
    raw: Array | None = None  # the rows before the job's `transforms`, if only those are to come

    @cached_property
    def inputs(self) -> Array:
        """The prepared rows, as float32. An engine that works from `raw` spares their making."""
        return self.prepare()


class Engine(Part):
    """The readable loop, which takes any job. A faster engine must agree with it."""

    priority: ClassVar[int] = 0  # the highest engine that accepts a job gets it

    def declines(self, job: Job) -> str | None:
        """Why this engine cannot run the job, or None if it can."""
        return None

    def repays(self, job: Job) -> bool:
        """Whether the job is long enough for `auto` to start this engine."""
        return True

    def start(self, job: Job) -> None:
        """Get ready for spans. Until `flush`, it may work on its own copy of weights and state."""

    def flush(self, job: Job) -> None:
        """Bring the network's params and the job's state up to date. More spans may follow."""

    def run(self, job: Job, span: Span) -> Array:
        """Take one step for each batch, and return the outputs that each row got on the way."""
        network, outputs = job.network, np.empty_like(span.targets)
        cuts = [slice(i, i + PIECE) for i in range(0, network.params.size, PIECE)]
        pieces = [(network.params[c], network.grads[c], list(job.state[:, c])) for c in cuts]
        for i, rate in enumerate(span.rates):
            batch = slice(i * job.batch_size, (i + 1) * job.batch_size)
            signals = network.forward(span.inputs[batch], training=True)
            outputs[batch] = signals[-1]
            dy = job.loss.gradient(signals[-1], span.targets[batch])
            dy *= span.importance[batch]
            network.backward(signals, dy)
            for weights, grads, state in pieces:
                job.optimizer.update(weights, grads, state, rate, job.step + i + 1)
        drop_denormals(job.state, job.step, len(span.rates))
        return outputs


def drop_denormals(state: Array, step: int, count: int) -> None:
    """Now and then, zero the state that is fading to sizes on which many processors crawl."""
    if (step + count) // 256 > step // 256:
        state *= np.abs(state) > 1e-24


def choose_engine(name: str, job: Job, registry: Registry) -> Engine:
    """The named engine or, if it declines, the next below it. Never a matter of timing."""
    engines: list[Engine] = [registry.make("engine", e.name) for e in registry.of_kind("engine")]
    if name != "auto":
        wanted: Engine = registry.make("engine", name)
        if not (reason := wanted.declines(job)):
            return wanted
        job.watcher.note(f"The engine {wanted} is not used: {reason}")
        engines = [engine for engine in engines if engine.priority < wanted.priority]
    engines.sort(key=lambda engine: -engine.priority)
    return next((e for e in engines if e.repays(job) and not e.declines(job)), Engine())


class Search(Part):
    """A way to find weights without a gradient, run before backpropagation."""

    state: dict[str, Any]  # arrays and JSON values, empty at first and kept in a checkpoint

    def advance(
        self, job: Job, draw: Callable[[int], Span], rng: np.random.Generator, progress: float
    ) -> tuple[float, float]:
        """Run a generation, put the best weights in the network, and return best and mean loss.

        `draw(n)` gives n random training rows, or all of them if there are no more than n.
        """
        raise self.lacks("advance")
