"""The NumPy engine: the plain loop, tuned."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from nnkit import Array, Engine, Job, Span
from nnkit.threads import allowed_threads, begin, share
from nnkit_builtins.engines.calls import Calls, list_calls
from nnkit_builtins.engines.one_sample import BLOCK, Blocks, is_plain_one_sample
from nnkit_builtins.engines.updates import Update
from nnkit_builtins.layers import Dense
from nnkit_builtins.optimizers import Adam, Sgd

PIECE = 65_536  # weights at a time: few enough for an optimizer's many passes to stay in the cache
MIN_WORK_SIDE_BY_SIDE = 1 << 22  # in a step; with less, threads only wait for Python's lock


class NumpyEngine(Engine):
    """The plain loop with cache-sized updates, and an exact shortcut for one-sample SGD."""

    priority = 10
    blocks: Blocks | None = None
    listed: "_ListedUpdate | None" = None

    def run(self, job: Job, span: Span) -> Array:
        if len(span.targets) >= BLOCK and is_plain_one_sample(job):
            self.blocks = self.blocks or Blocks(job)
            return self.blocks.run(span)
        # Only these are known to do nothing but arithmetic, so that a trace can stand for them.
        if type(job.optimizer) in (Adam, Sgd) and len(span.rates) > 1:
            self.listed = self.listed or _ListedUpdate(job)
            self.listed.begin(job, span)
            outputs = super().run(job, span)
            self.listed.end(job)
        else:
            outputs = super().run(job, span)
        drop_denormals(job.state, job.step, len(span.rates))
        return outputs

    def submit(self, job: Job, span: Span) -> Callable[[], Array]:
        """An ensemble's members work side by side where they can."""
        work = job.batch_size * job.network.params.size
        if job.members > 1 and work >= MIN_WORK_SIDE_BY_SIDE and is_safe_in_threads(job):
            _ = span.inputs  # made here, since an augmentation draws random numbers
            return begin(partial(self.run, job, span)).result
        return super().submit(job, span)

    def updater(self, job: Job) -> Callable[[float, int], None]:
        if self.listed and self.listed.rows is not None:
            return self.listed.step
        if job.optimizer.needs != "slices":
            return super().updater(job)
        pieces = _pieces(job)

        def update(lr: float, step: int) -> None:
            for params, grads, *state in pieces:
                job.optimizer.update(params, grads, state, lr, step)

        return update

    def __getstate__(self) -> dict[str, Any]:
        # A copy would turn their views into separate arrays.
        return vars(self) | {"blocks": None, "listed": None}


def is_safe_in_threads(job: Job) -> bool:
    """Only dense layers with built-in parts are known to share no state or random numbers."""
    parts = job.loss, job.optimizer, *job.network.parts
    return all(type(layer) is Dense for layer in job.network.layers) and all(
        type(part).__module__.startswith("nnkit_builtins.") for part in parts
    )


class _ListedUpdate:
    def __init__(self, job: Job) -> None:
        self.update = Update(job.optimizer, rescale=True)
        self.scales = np.array(self.update.scales, np.float32)[:, None]
        self.scalars = np.zeros(len(self.update.scalars), np.float32)
        self.rows: Any = None
        formula, pieces = self.update.formula, _pieces(job)
        shared = {node: self.scalars[i, ...] for i, node in enumerate(self.update.scalars)}
        shared |= {n: np.array(n.value, "f4") for n in formula.steps if n.operation == "constant"}
        count = max(1, min(allowed_threads(), len(pieces) // 2))
        self.tasks = []
        for i in range(count):
            calls, spare = Calls(), cache(lambda _: np.empty(PIECE, np.float32))
            for params, grads, *state in pieces[i::count]:
                arrays = {"w": params, "g": grads} | {f"s{i}": one for i, one in enumerate(state)}
                given = {n: arrays[n.value] for n in formula.steps if n.value in arrays} | shared
                scratch = partial(_start_of, spare, len(params))
                calls += list_calls(formula, given, [params, *state], scratch, [grads])
            self.tasks.append(partial(_call_each, calls))

    def begin(self, job: Job, span: Span) -> None:
        """The state is rescaled only during a span, so a checkpoint holds the optimizer's own."""
        self.rows = iter(self.update.table(span.rates, job.step + 1))
        if (self.scales != 1).any():
            job.state *= 1 / self.scales

    def step(self, lr: float, step: int) -> None:
        self.scalars[:] = next(self.rows)
        share(self.tasks)

    def end(self, job: Job) -> None:
        self.rows = None
        if (self.scales != 1).any():
            job.state *= self.scales


def _call_each(calls: Calls) -> None:
    for call in calls:
        call()


def _start_of(spare: Callable[[int], Array], size: int, i: int) -> Array:
    return spare(i)[:size]


def _pieces(job: Job) -> list[list[Array]]:
    vectors = job.network.params, job.network.grads, *job.state
    return [[v[i : i + PIECE] for v in vectors] for i in range(0, len(vectors[0]), PIECE)]


def drop_denormals(state: Array, step: int, count: int) -> None:
    """Now and then, zero the state that is fading to sizes on which many processors crawl."""
    if (step + count) // 256 > step // 256:
        state *= np.abs(state) > 1e-24
