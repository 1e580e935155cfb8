"""One example for each step of training, written as any third party would write them."""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

import nnkit
from nnkit import Activation, Array, Shape, TrainingState
from nnkit_training.optimizers import ClippedSgd, Lars, Muon


class WarmRestarts(nnkit.Schedule):
    """Half a cosine wave, several times over."""

    def __init__(self, cycles: int = 3) -> None:
        self.cycles = cycles

    def factor(self, progress: float) -> float:
        return (1 + math.cos(math.pi * (progress * self.cycles % 1))) / 2


class Orthogonal(nnkit.Initializer):
    """Units whose weights are at right angles to each other, as far as there is room."""

    def __init__(self, gain: float = 1.0) -> None:
        self.gain = gain

    def weights(
        self, shape: Shape, fan_in: int, activation: Activation | None, rng: np.random.Generator
    ) -> Array:
        noise = rng.standard_normal((math.prod(shape[:-1]), shape[-1]))
        left, _, right = np.linalg.svd(noise, full_matrices=False)
        weights: Array = self.gain * (left @ right).reshape(shape)
        return weights


class TopK(nnkit.Metric):
    """The fraction of rows whose true class is among the k likeliest."""

    task = "classification"

    def __init__(self, k: int = 3) -> None:
        self.k = k

    def value(self, targets: Array, outputs: Array) -> float:
        likeliest = np.argsort(-outputs, axis=1)[:, : self.k]
        return float((likeliest == targets[:, None]).any(axis=1).mean())


class Plateau(nnkit.Callback):
    """Multiplies the learning rate by `factor` whenever the validation loss stalls."""

    needs_validation = True

    def __init__(self, factor: float = 0.5, wait: int = 2) -> None:
        self.factor, self.wait = factor, wait

    def on_epoch_end(self, state: TrainingState) -> None:
        if state.logs["validation_loss"] < self.state.get("best", math.inf):
            self.state |= {"best": state.logs["validation_loss"], "since": state.epoch}
        elif state.epoch - self.state["since"] >= self.wait:
            state.lr, self.state["since"] = state.lr * self.factor, state.epoch
        state.logs["lr"] = state.lr


def norms(model: Path, registry: nnkit.Registry) -> None:
    """Print the shape and the norm of each of a model's parameters."""
    for array in nnkit.load(model, registry).get_weights():
        print(f"{'x'.join(map(str, array.shape)):>12}  {np.linalg.norm(array):.4g}")


@nnkit.hookimpl
def nnkit_optimizers() -> dict[str, type[nnkit.Optimizer]]:
    return {"clipped-sgd": ClippedSgd, "lars": Lars, "muon": Muon}


@nnkit.hookimpl
def nnkit_schedules() -> dict[str, type[nnkit.Schedule]]:
    return {"warm-restarts": WarmRestarts}


@nnkit.hookimpl
def nnkit_initializers() -> dict[str, type[nnkit.Initializer]]:
    return {"orthogonal": Orthogonal}


@nnkit.hookimpl
def nnkit_metrics() -> dict[str, type[nnkit.Metric]]:
    return {"top-k": TopK}


@nnkit.hookimpl
def nnkit_callbacks() -> dict[str, type[nnkit.Callback]]:
    return {"plateau": Plateau}


@nnkit.hookimpl
def nnkit_presets() -> dict[str, Path]:
    return {"muon": Path(__file__).with_name("muon.ini")}


@nnkit.hookimpl
def nnkit_commands() -> dict[str, Callable[..., None]]:
    return {"norms": norms}
