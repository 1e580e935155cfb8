"""The course of a run: generations, then epochs with their rates, validation and stopping."""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnkit.engine import Engine, Job, Search
from nnkit.errors import Diverged
from nnkit.feed import Feed
from nnkit.model import Model
from nnkit.parts import Array, Record
from nnkit.scores import Score

# The share of the peak rate at the time t, which runs from 0 to 1.
SCHEDULES: dict[str, Callable[[Array], Array]] = {
    "ramp": lambda t: np.minimum(t / 0.1, (1 - t) / 0.9),
    "cosine": lambda t: (1 + np.cos(np.pi * t)) / 2,
    "constant": np.ones_like,
}


@dataclass
class Tally:
    """The running totals, which a checkpoint keeps."""

    epochs: int = 0
    epoch_loss: float = 0.0
    epoch_seconds: float = 0.0
    seconds: float = 0.0
    generations: int = 0
    mean_params: Array | None = None  # with the setting `average`
    best_loss: float | None = None  # on the validation rows
    best_epoch: int = 0
    best_params: Array | None = None
    best_states: list[dict[str, Array]] | None = None
    stopped: str = ""  # why the run ended early


class Training:
    def __init__(
        self,
        model: Model,
        feed: Feed,
        job: Job,
        engine: Engine,
        search: Search | None,
        validate: Callable[[], Score] | None,
    ) -> None:
        self.model, self.feed, self.job, self.engine = model, feed, job, engine
        self.search, self.validate, self.settings = search, validate, model.settings
        self.tally, self.running = Tally(), False
        self.steps_per_epoch = math.ceil(len(feed.index) / job.batch_size)
        self.total_steps = self.steps_per_epoch * self.settings.epochs
        # Long enough to make its overhead small, short enough for the cache and for Ctrl-C.
        width, weights = math.prod(job.network.in_shape), job.network.params.size
        rows = min(8192, 2**21 // width, 2**32 // max(weights, 1))
        self.steps_per_span = max(1, 2 ** max(rows, 1).bit_length() // 2 // job.batch_size)

    def steps(self) -> Iterator[None]:
        """Train, pausing wherever a checkpoint can be taken."""
        tally = self.tally
        while self.search and tally.generations < self.settings.evolve and not tally.stopped:
            self._generation(self.search)
            yield
        if tally.epochs < self.settings.epochs:
            self.engine.start(self.job)
            self.running = True
        while tally.epochs < self.settings.epochs and not tally.stopped:
            order = self.feed.index
            if self.settings.shuffle:
                order = np.random.default_rng([self.settings.seed, 2, tally.epochs]).permutation(
                    order
                )
            while self.job.step < (tally.epochs + 1) * self.steps_per_epoch and not tally.stopped:
                self._span(order)
                yield
            self._end_epoch()
        self.running = False
        self._keep_best()
        self._require_usable()

    def _span(self, order: Array) -> None:
        started, job, tally = time.perf_counter(), self.job, self.tally
        first = job.step % self.steps_per_epoch
        count = min(self.steps_per_span, self.steps_per_epoch - first)
        schedule, peak = SCHEDULES[self.settings.schedule], self.settings.lr or 0.0
        rates = (peak * schedule((job.step + np.arange(count) + 0.5) / self.total_steps)).tolist()
        index = order[first * job.batch_size : (first + count) * job.batch_size]
        with np.errstate(all="ignore"):  # an overflow is reported once, below
            span = self.feed.span(index, job.batch_size, rates, job.step / self.total_steps)
            losses = job.loss.value(self.engine.run(job, span), span.targets)
            if not (finite := np.isfinite(losses)).all():
                raise self._diverged(job.step + int(finite.argmin()) // job.batch_size + 1)
        job.network.require_shared()
        job.step += count
        tally.epoch_loss += float(losses.sum(dtype=np.float64))
        tally.epoch_seconds += self._count_time(started)
        job.watcher.progress("Training", job.step, self.total_steps)

    def _flush(self) -> None:
        if self.running:
            self.engine.flush(self.job)
        if not np.isfinite(self.job.network.params).all():
            raise self._diverged(self.job.step)

    def _require_usable(self) -> None:
        """The last step has no later one to show that it left weights too large to compute with."""
        span = self.feed.draw(64)
        with np.errstate(all="ignore"):
            losses = self.job.loss.value(self.job.network.forward(span.inputs)[-1], span.targets)
        if not np.isfinite(losses).all():
            raise self._diverged(self.job.step)

    def _diverged(self, step: int) -> Diverged:
        epoch = math.ceil(step / self.steps_per_epoch)
        return Diverged(
            f"Training diverged: the loss stopped being finite in epoch {epoch}, "
            f"at step {step:,}. No model was saved. "
            f"Try a lower rate, such as --lr {(self.settings.lr or 0) / 10:.3g}."
        )

    def _end_epoch(self) -> None:
        tally, settings = self.tally, self.settings
        steps = self.job.step - tally.epochs * self.steps_per_epoch
        if steps == 0:
            return
        self._flush()
        rows = min(steps * self.job.batch_size, len(self.feed.index))
        entry: dict[str, Any] = {
            "epoch": len(self.model.history) + 1,
            "loss": tally.epoch_loss / rows,
            "seconds": tally.epoch_seconds,
        }
        tally.epochs, tally.epoch_loss, tally.epoch_seconds = tally.epochs + 1, 0.0, 0.0
        if self.validate:
            with np.errstate(all="ignore"):
                score = self._validate(self.validate)
            if not math.isfinite(score.loss):
                raise self._diverged(self.job.step)
            figure = "accuracy" if score.classes else "r2"
            entry |= {"validation_loss": score.loss, f"validation_{figure}": getattr(score, figure)}
        self.model.history.append(entry)
        self.job.watcher.epoch(entry)
        self._stop_if_reached(entry["loss"])
        if settings.patience and tally.epochs - tally.best_epoch >= settings.patience:
            tally.stopped = f"the validation loss did not improve for {settings.patience} epochs"

    def _generation(self, search: Search) -> None:
        started, tally, total = time.perf_counter(), self.tally, self.settings.evolve
        with np.errstate(all="ignore"):  # a candidate that overflows simply loses
            best, mean = search.advance(
                self.job, self.feed.draw, self.feed.rng, tally.generations / total
            )
        tally.generations += 1
        entry = {"best": best, "mean": mean, "seconds": self._count_time(started)}
        self.model.generations.append(entry)
        self.job.watcher.generation(entry)
        self.job.watcher.progress("Evolving", tally.generations, total)
        self._stop_if_reached(best)

    def _count_time(self, started: float) -> float:
        seconds, limit = time.perf_counter() - started, self.settings.time_limit
        self.tally.seconds += seconds
        if limit is not None and self.tally.seconds >= limit:
            self.tally.stopped = f"the time limit of {limit:g} s was reached"
        return seconds

    def _stop_if_reached(self, loss: float) -> None:
        if self.settings.stop_loss is not None and loss <= self.settings.stop_loss:
            self.tally.stopped = f"the loss reached {self.settings.stop_loss:g}"

    def _validate(self, validate: Callable[[], Score]) -> Score:
        """Score the weights and, with `average`, their running mean. The better one counts."""
        tally, params = self.tally, self.job.network.params
        score = validate()
        self._remember_if_best(score.loss)
        if self.settings.average:
            latest = params.copy()
            if tally.mean_params is not None:
                params += self.settings.average * (tally.mean_params - params)
                score = min(score, validate(), key=lambda one: one.loss)
                self._remember_if_best(score.loss)
            tally.mean_params, params[:] = params.copy(), latest
        return score

    def _remember_if_best(self, loss: float) -> None:
        tally, settings, network = self.tally, self.settings, self.job.network
        may_stop = (settings.patience, settings.stop_loss, settings.time_limit) != (None,) * 3
        if (may_stop or settings.average) and (tally.best_loss is None or loss < tally.best_loss):
            tally.best_loss, tally.best_epoch = loss, tally.epochs
            tally.best_params = network.params.copy()
            tally.best_states = copy.deepcopy([layer.state for layer in network.layers])

    def _keep_best(self) -> None:
        tally, network = self.tally, self.job.network
        if tally.stopped:
            self.job.watcher.note(f"Stopped early: {tally.stopped}.")
        if tally.best_params is not None:
            network.params[:] = tally.best_params
            for layer, state in zip(network.layers, tally.best_states or [], strict=True):
                layer.state.update(state)
        if tally.best_params is not None and tally.best_epoch < tally.epochs:
            epoch = self.model.history[tally.best_epoch - tally.epochs - 1]
            epoch["kept"] = True
            self.job.watcher.note(
                f"Kept the weights of epoch {epoch['epoch']}, the best on validation."
            )

    def snapshot(self) -> Record:
        """All that `resume` needs, besides the model itself."""
        self._flush()
        return {
            "step": self.job.step,
            "optimizer": self.job.state,
            "tally": vars(self.tally),
            "search": self.search.state if self.search else {},
            "generators": [rng.bit_generator.state for rng in self._generators()],
        }

    def resume(self, snapshot: Record) -> None:
        self.job.step, self.tally = snapshot["step"], Tally(**snapshot["tally"])
        self.job.state[:] = snapshot["optimizer"]
        if self.search:
            self.search.state = snapshot["search"]
        for rng, state in zip(self._generators(), snapshot["generators"], strict=True):
            rng.bit_generator.state = state

    def _generators(self) -> list[np.random.Generator]:
        return [self.job.network.rng, self.feed.rng]
