"""A genetic algorithm on the network's flat weight vector. It needs no derivative."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal, cast

import numpy as np

from nnkit import Array, Flag, Job, NnkitError, Search, Span, dot
from nnkit.threads import share
from nnkit_builtins.engines.numpy_engine import is_safe_in_threads
from nnkit_builtins.layers import Dense

MAX_GENES = 500_000_000  # over the whole population
VALUES_PER_GROUP = 1 << 17  # larger arrays would come fresh from the system each time
MUTATED_FRACTION = 0.05


class Genetic(Search):
    """Evolves a population of weight vectors, scored by their loss on the same `rows` rows.

    `selection` picks parents by tournaments of three, or from the best fifth (`truncation`).
    `crossover` is the fraction of children that take each neuron from either of two parents.
    `mutation` is the size of the noise added to some weights; it fades as the run goes on.
    `elitism` is how many of the best pass on unchanged.
    """

    def __init__(
        self,
        population: Annotated[int, Flag("Candidates per generation.", "N", "run")] = 100,
        selection: Annotated[
            Literal["truncation", "tournament"], Flag("How parents are chosen.", "NAME", "run")
        ] = "truncation",
        crossover: Annotated[float, Flag("Children with two parents.", "FRACTION", "run")] = 0.9,
        mutation: Annotated[float, Flag("Strength of mutation.", "X", "run")] = 1.0,
        elitism: Annotated[int, Flag("Best candidates kept unchanged.", "N", "run")] = 2,
        rows: Annotated[int, Flag("Rows that a generation is scored on.", "N", "run")] = 512,
    ) -> None:
        if population < 2 or not 0 <= elitism < population:
            raise ValueError("the population must be at least 2, and elitism from 0 to below it.")
        if not 0 <= crossover <= 1 or mutation < 0 or rows < 1:
            raise ValueError(
                "crossover must be from 0 to 1, mutation at least 0, and rows at least 1."
            )
        self.population, self.selection, self.crossover = population, selection, crossover
        self.mutation, self.elitism, self.rows = mutation, elitism, rows

    def advance(
        self, job: Job, draw: Callable[[int], Span], rng: np.random.Generator, progress: float
    ) -> tuple[float, float]:
        network = job.network
        if not hasattr(self, "neurons"):
            self.neurons, self.scales = _genes(job)
        if "ranked" in self.state:
            candidates = self._children(self.state["ranked"], rng, progress)
        else:
            candidates = self._founders(network.params, rng)
        self.state["age"] = self.state.get("age", 0) + 1
        span = draw(self.rows)
        # The best so far always competes, so that it is only ever replaced by a better one.
        entrants = candidates if self.elitism else np.vstack([network.params, candidates])
        losses = np.nan_to_num(_losses(job, entrants, span), nan=np.inf, posinf=np.inf)
        network.params[:] = entrants[losses.argmin()]
        if any(layer.state for layer in network.all_layers):
            network.forward(span.inputs, training=True)  # lets running statistics follow the best
        self.state["ranked"] = candidates[np.argsort(losses[-len(candidates) :], kind="stable")]
        if not np.isfinite(losses).any():
            raise NnkitError("No candidate has a finite loss. Try a lower --mutation.")
        return float(losses.min()), float(losses[np.isfinite(losses)].mean(dtype=np.float64))

    def _founders(self, weights: Array, rng: np.random.Generator) -> Array:
        if self.population * len(weights) > MAX_GENES:
            raise NnkitError(
                f"{self.population:,} candidates of {len(weights):,} weights are over the limit of "
                f"{MAX_GENES:,} in all. Use a smaller --population or --hidden."
            )
        founders = rng.standard_normal((self.population, len(weights)), np.float32)
        founders *= self.scales
        founders[0] = 0  # the network as it is, which may be a trained one
        founders += weights
        return founders

    def _children(self, ranked: Array, rng: np.random.Generator, progress: float) -> Array:
        count, size = len(ranked) - self.elitism, ranked.shape[1]
        if self.selection == "tournament":
            mothers, fathers = rng.integers(len(ranked), size=(2, count, 3)).min(axis=2)
        else:
            mothers, fathers = rng.integers(max(2, len(ranked) // 5), size=(2, count))
        population: Array = ranked[np.concatenate([np.arange(self.elitism), mothers])]
        children = population[self.elitism :]
        crossed = (rng.random((count, self.neurons.max() + 1)) < 0.5) & (
            rng.random((count, 1)) < self.crossover
        )
        # Exact, as one of the two products is zero, and several times as fast as np.where.
        mask = crossed.astype(np.float32).take(self.neurons, axis=1)
        inherited = ranked[fathers]
        inherited *= mask
        children *= np.subtract(1, mask, out=mask)
        children += inherited
        places = rng.integers(size, size=(count, max(2, round(size * MUTATED_FRACTION))))
        noise = rng.standard_normal(places.shape, np.float32) * self.scales[places]
        # Weights that hardly matter drift with every mutation, so a long run needs gentler ones.
        noise *= self.mutation * (1 - 0.95 * progress**2) / (0.3 + self.state["age"] / 35) ** 0.5
        children.ravel()[places + size * np.arange(count)[:, None]] += noise
        return population


def _genes(job: Job) -> tuple[Array, Array]:
    """For each weight, the neuron that it belongs to and the size that suits it.

    A layer's neurons are the last axis of its params, so a bias stays with its column of weights.
    """
    neurons, scales, first = [], [], 0
    for layer in job.network.all_layers:
        shaped = [np.atleast_1d(array) for array in layer.params.values()]
        fan_in = max((array.size // array.shape[-1] for array in shaped), default=1)
        for array in shaped:
            neurons.append(first + np.arange(array.size) % array.shape[-1])
            scales.append(np.full(array.size, fan_in**-0.5, np.float32))
        first += max((array.shape[-1] for array in shaped), default=0)
    return np.concatenate(neurons), np.concatenate(scales)


def _losses(job: Job, candidates: Array, span: Span) -> Array:
    """Each candidate's mean loss on the span."""
    network, rows = job.network, len(span.inputs)
    size = max(
        1, VALUES_PER_GROUP // (rows * max(int(np.prod(shape)) for shape in network.shapes[1:]))
    )
    all_dense = all(type(layer) is Dense for layer in network.layers)
    losses = np.empty(len(candidates), np.float32)

    def score(start: int) -> None:
        group = candidates[start : start + size]
        outputs = (_dense_outputs if all_dense else _any_outputs)(job, group, span.inputs)
        # Column-major, since sums over a row's few outputs are many times as fast that way.
        outputs = outputs.transpose(1, 0, 2).reshape(outputs.shape[1], -1).T
        values = job.loss.value(outputs, np.tile(span.targets.T, len(group)).T)
        losses[start : start + size] = values.reshape(len(group), rows) @ span.importance[:, 0]

    starts = range(0, len(candidates), size)
    if is_safe_in_threads(job):
        share([partial(score, start) for start in starts])
    else:
        for start in starts:
            score(start)
    return losses


def _any_outputs(job: Job, group: Array, inputs: Array) -> Array:
    """Outputs by candidate, unit and row, from the layers' own forward pass."""
    outputs = []
    for candidate in group:
        job.network.params[:] = candidate
        outputs.append(job.network.forward(inputs)[-1].T)
    return np.stack(outputs)


def _dense_outputs(job: Job, group: Array, inputs: Array) -> Array:
    """The same for dense layers. The candidates share their inputs, so the first is one product."""
    z, start = inputs.T, 0
    for layer in cast(list[Dense], job.network.layers):
        fan_in, units = layer.params["W"].shape
        weights = (
            group[:, start : start + fan_in * units].reshape(-1, fan_in, units).transpose(0, 2, 1)
        )
        start += fan_in * units
        if z.ndim == 2:
            z = dot(weights.reshape(-1, fan_in), z).reshape(len(group), units, -1)
        else:
            z = weights @ z
        if layer.bias:
            z += group[:, start : start + units, None]
            start += units
        if layer.activation:
            z = np.asarray(layer.activation.value(z), np.float32)
    return z
