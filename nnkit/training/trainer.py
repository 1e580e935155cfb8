"""The course of a run: generations, then epochs in spans, with callbacks between them."""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nnkit.engine import Engine, Job
from nnkit.errors import Diverged, NnkitError
from nnkit.model.model import Model
from nnkit.nn.base import Activation, Array, Layer, Schedule, all_parts
from nnkit.registry.contracts import Callback, Record, Search, TrainingState
from nnkit.threads import one_blas_thread
from nnkit.training.batches import Feed

SAVED_STATE = ("lr", "epoch", "generation", "seconds", "stopped")
PAIRS = "(pairs)"


class Member(NamedTuple):
    """One network in training. An ensemble's members take each span in turn."""

    job: Job
    engine: Engine
    search: Search | None
    rows: Array  # the index of its training rows
    frozen: list[Layer]  # before the job's network; they are only more preparation


class Trainer:
    def __init__(
        self,
        model: Model,
        feed: Feed,
        members: list[Member],
        schedule: Schedule,
        callbacks: dict[str, Callback] | None = None,
        validate: Callable[[], dict[str, float]] | None = None,
    ) -> None:
        self.model, self.feed, self.members = model, feed, members
        self.job, self.engine, self.search = members[0][:3]
        job, self.rows_per_epoch = self.job, max(len(member.rows) for member in members)
        self.schedule, self.callbacks = schedule, callbacks or {}
        self.settings, self.watcher = model.settings, job.watcher
        self.state = TrainingState(model, self.settings.lr or 0.0, job.watcher.note, validate)
        self.epoch_so_far: dict[str, float] | None = None  # the sums, while an epoch is under way
        self.steps_per_epoch = math.ceil(self.rows_per_epoch / job.batch_size)
        self.total_steps = self.steps_per_epoch * self.settings.epochs
        # Long enough to make its overhead small, short enough for the cache and for Ctrl-C.
        width = math.prod(model.network.in_shape)
        weights = model.network.params.size // len(members)
        rows = min(8192, 2**21 // width, 2**32 // max(weights, 1))
        self.steps_per_span = max(1, 2 ** max(rows, 1).bit_length() // 2 // job.batch_size)

    def steps(self) -> Iterator[None]:
        """Train, pausing wherever a checkpoint can be taken."""
        state, settings = self.state, self.settings
        self._call("on_train_begin")
        if self.model.checkpoint:
            self._resume(self.model.checkpoint)
        while self.search and state.generation < settings.evolve and not state.stopped:
            self._generation()
            yield
        started, before = False, self._checksum()
        while self.epoch_so_far or (state.epoch < settings.epochs and not state.stopped):
            if not self.epoch_so_far:
                state.epoch, self.epoch_so_far = state.epoch + 1, {"loss": 0.0, "seconds": 0.0}
                self._call("on_epoch_begin")
            if self.callbacks or not started:  # a callback may have changed the weights
                for member in self.members:
                    member.engine.start(member.job)
            orders, started = self._orders(), True
            while self.job.step < state.epoch * self.steps_per_epoch and not state.stopped:
                self._span(orders, self.epoch_so_far)
                yield
            self._end_epoch(self.epoch_so_far)
        if started and self._checksum() == before:
            self._refuse_idle_optimizer()
        if state.stopped:
            self.watcher.note(f"Stopped early: {state.stopped}.")
        for callback in reversed(self.callbacks.values()):
            callback.on_train_end(state)
        self._require_usable()

    def _call(self, event: str) -> None:
        for callback in self.callbacks.values():
            getattr(callback, event)(self.state)

    def _orders(self) -> list[Array]:
        """Each member's rows for this epoch. One with fewer than the others repeats some."""
        rng = np.random.default_rng([self.settings.seed, 2, self.state.epoch - 1])
        shuffled = rng.permutation if self.settings.shuffle else np.asarray
        return [np.resize(shuffled(member.rows), self.rows_per_epoch) for member in self.members]

    @one_blas_thread
    def _span(self, orders: list[Array], sums: dict[str, float]) -> None:
        started, step, size = time.perf_counter(), self.job.step, self.job.batch_size
        first = step % self.steps_per_epoch
        count = min(self.steps_per_span, self.steps_per_epoch - first)
        rates, begun = self._rates(count), []
        with np.errstate(all="ignore"):  # an overflow is reported once, below
            for (job, engine, _, _, frozen), order in zip(self.members, orders, strict=True):
                index = order[first * size : (first + count) * size]
                span = self.feed.span(index, size, rates, step / self.total_steps, frozen)
                begun.append((engine.submit(job, span), span.targets))
            results = [self.job.loss.value(outputs(), targets) for outputs, targets in begun]
        for member, losses in zip(self.members, results, strict=True):
            if not (finite := np.isfinite(losses)).all():
                raise self._diverged(step + int(finite.argmin()) // size + 1)
            member.job.network.require_shared()
            self.state.step = member.job.step = step + count
            sums["loss"] += float(losses.sum(dtype=np.float64)) / len(orders)
        sums["seconds"] += self._count_time(started)
        self._call("on_steps_end")
        self.watcher.progress("Training", self.job.step, self.total_steps)

    def _rates(self, count: int) -> list[float]:
        """The learning rates of the next steps, each taken at the middle of its step."""
        progress = (self.job.step + np.arange(count) + 0.5) / self.total_steps
        factors = np.array(list(map(self.schedule.factor, progress.tolist())), float)
        if not (right := (factors >= 0) & (factors < np.inf)).all():
            raise NnkitError(
                f"The schedule '{self.schedule}' gives {factors[right.argmin()]:g} at the progress "
                f"{progress[right.argmin()]:.3g}. A factor must be a number of at least 0."
            )
        rates: list[float] = (self.state.lr * factors).tolist()
        return rates

    def _end_epoch(self, sums: dict[str, float]) -> None:
        state = self.state
        self._flush()
        self.epoch_so_far = None
        if not (steps := self.job.step - (state.epoch - 1) * self.steps_per_epoch):
            return
        rows = min(steps * self.job.batch_size, self.rows_per_epoch)
        state.logs = {"epoch": len(self.model.history) + 1} | sums | {"loss": sums["loss"] / rows}
        if state.validate:
            state.logs |= state.validate()
            if not math.isfinite(state.logs["validation_loss"]):
                raise self._diverged(self.job.step)
        self.model.history.append(state.logs)
        self._call("on_epoch_end")
        state.logs.update(_packed(state.logs))
        self.watcher.epoch(state.logs)

    @one_blas_thread
    def _generation(self) -> None:
        started, state, total = time.perf_counter(), self.state, self.settings.evolve
        with np.errstate(all="ignore"):  # a candidate that overflows simply loses
            progress, feed = state.generation / total, self.feed
            losses = [
                search.advance(job, partial(feed.draw, index, frozen), feed.rng, progress)
                for job, _, search, index, frozen in self.members
                if search
            ]
            best, mean = np.mean(losses, axis=0).tolist()
        state.generation += 1
        state.logs = {"best": best, "mean": mean, "seconds": self._count_time(started)}
        self.model.generations.append(state.logs)
        self._call("on_generation_end")
        state.logs.update(_packed(state.logs))
        self.watcher.generation(state.logs)
        self.watcher.progress("Evolving", state.generation, total)

    def _count_time(self, started: float) -> float:
        seconds = time.perf_counter() - started
        self.state.seconds += seconds
        return seconds

    def _flush(self) -> None:
        if self.epoch_so_far:
            for member in self.members:
                member.engine.flush(member.job)
        if not np.isfinite(self.model.network.params).all():
            raise self._diverged(self.job.step)

    def _checksum(self) -> int:
        return int(self.job.network.params.view(np.uint32).sum(dtype=np.uint64))

    def _refuse_idle_optimizer(self) -> None:
        """No weight has moved, as happens when an optimizer writes `weights = weights - ...`."""
        optimizer = self.job.optimizer
        shape = (2, 2) if optimizer.needs == "parameters" else (4,)
        weights, grads, *state = np.ones((2 + optimizer.slots, *shape), np.float32)
        optimizer.update(weights, grads, state, 0.1, max(self.job.step, 1))
        if (weights == 1).all() and self.job.network.grads.any():
            raise NnkitError(
                f"The optimizer '{optimizer}' leaves the weights as they are. "
                "Change them in place: weights -= ..."
            )

    def _require_usable(self) -> None:
        """The last step has no later one to show that it left weights too large to compute with."""
        for job, _, _, index, frozen in self.members:
            span = self.feed.draw(index, frozen, 64)
            with np.errstate(all="ignore"):
                losses = job.loss.value(job.network.forward(span.inputs)[-1], span.targets)
            if not np.isfinite(losses).all():
                raise self._diverged(job.step)

    def _diverged(self, step: int) -> Diverged:
        epoch = math.ceil(step / self.steps_per_epoch)
        fix = f"Try a lower learning rate, such as --lr {self.state.lr / 10:.3g}."
        z = np.linspace(-4, 4, 17, dtype=np.float32)
        for part in all_parts(self.job.network.parts):
            with np.errstate(all="ignore"):
                if isinstance(part, Activation) and not (ok := np.isfinite(part.value(z))).all():
                    fix = f"The activation '{part}' has no value at z = {z[ok.argmin()]:g}."
        return Diverged(
            f"Training diverged: the loss stopped being finite in epoch {epoch}, "
            f"at step {step:,}. No model was saved. {fix}"
        )

    def snapshot(self) -> Record:
        """All that resuming needs, besides the model itself."""
        self._flush()
        return {
            "step": self.job.step,
            "optimizer": np.hstack([member.job.state for member in self.members]),
            "state": _packed({name: getattr(self.state, name) for name in SAVED_STATE}),
            "epoch_so_far": self.epoch_so_far,
            "callbacks": {name: _packed(one.state) for name, one in self.callbacks.items()},
            "searches": [one.search.state if one.search else {} for one in self.members],
            "generators": [rng.bit_generator.state for rng in self._generators()],
        }

    def _resume(self, snapshot: Record) -> None:
        states = np.hsplit(snapshot["optimizer"], len(self.members))
        for member, state, found in zip(self.members, states, snapshot["searches"], strict=True):
            self.state.step = member.job.step = snapshot["step"]
            member.job.state[:] = state
            if member.search:
                member.search.state = found
        self.epoch_so_far = snapshot["epoch_so_far"] if self.job.step else None
        vars(self.state).update({name: snapshot["state"][name] for name in SAVED_STATE})
        for name, callback in self.callbacks.items():
            callback.state = _unpacked(snapshot["callbacks"].get(name, callback.state))
        for rng, state in zip(self._generators(), snapshot["generators"], strict=True):
            rng.bit_generator.state = state

    def _generators(self) -> list[np.random.Generator]:
        return [self.job.network.rng, self.feed.rng]


def _packed(value: Any) -> Any:
    """As a model file can hold it: with Python's numbers for NumPy's, and only text as keys."""
    if isinstance(value, dict):
        if all(isinstance(key, str) for key in value):
            return {key: _packed(item) for key, item in value.items()}
        return {PAIRS: _packed(list(value.items()))}
    if isinstance(value, list | tuple):
        return [_packed(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _unpacked(value: Any) -> Any:
    if isinstance(value, dict):
        pairs = value.get(PAIRS, value.items())
        return {tuple(k) if isinstance(k, list) else k: _unpacked(item) for k, item in pairs}
    return [*map(_unpacked, value)] if isinstance(value, list) else copy.deepcopy(value)
