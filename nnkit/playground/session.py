"""One run that the page steps through, and what there is to draw of it."""

import base64
import copy
import time
from dataclasses import replace
from typing import Any

import numpy as np

from nnkit import views
from nnkit.data.dataset import extent_of
from nnkit.errors import Diverged, NnkitError
from nnkit.model.model import Model
from nnkit.nn.base import Activation, Array, Layer
from nnkit.playground.setup import GENERATIONS, POINTS_FILE, Setup
from nnkit.training.architecture import DENSE
from nnkit.training.run import Run, prepare
from nnkit.views import plane
from nnkit.views.kinds import Shades

MAX_EPOCHS = 100_000
SECONDS_A_REQUEST = 0.2
SIDE, EVERY = 72, 3  # cells of the large picture; a neuron's has every third


class Session:
    def __init__(self, setup: Setup) -> None:
        self.setup, self.evolves = setup, "evolve" in setup.options
        self.last = GENERATIONS if self.evolves else MAX_EPOCHS
        options = {"suggestions": False, "epochs": 0 if self.evolves else MAX_EPOCHS}
        self.run = run = Run(prepare(setup.source, setup.options | options))
        self.model, self.steps, self.count = run.model, run.trainer.steps(), 0
        self.points = {"training": plane.points_of(run.data, run.rows.index)}
        if test := run.rows.test:
            self.points["test"] = plane.points_of(test.data, test.index)
        self.extent = plane.widened(extent_of(np.vstack([x for x, _ in self.points.values()])))
        if setup.name == POINTS_FILE:
            self.extent = [[-1, 1], [-1, 1]]
        self.grid = self.model.prepare(plane.grid(self.extent, SIDE))

    def advance(self, count: int) -> None:
        trainer, deadline = self.run.trainer, time.monotonic() + SECONDS_A_REQUEST
        for _ in range(min(count, self.last - self.count)):
            self.count += 1
            try:
                next(self.steps)
                while not self.evolves and trainer.job.step % trainer.steps_per_epoch:
                    next(self.steps)
            except Diverged as error:
                self.last = self.count
                raise NnkitError(str(error).replace(" No model was saved.", "")) from None
            if time.monotonic() > deadline:
                break

    def finished(self) -> Model:
        """The model as it stands, with the settings that lead to it."""
        done = {"evolve" if self.evolves else "epochs": self.count}
        return replace(self.model, settings=replace(self.model.settings, **done))  # type: ignore[arg-type]

    def scene(self) -> dict[str, Any]:
        """What stays the same in every frame."""
        model, y = self.model, self.points["training"][1]
        outputs, points = model.network.forward(self.grid[:1])[-1], {}
        for name, (x, own) in self.points.items():
            shades = plane.shaded(model, outputs, own, y)[1]
            points[name] = np.column_stack([x, own, *shades]).round(4).tolist()
        curves = [_curves(part) for part in model.network.parts if part.spec.name != DENSE]
        return {
            "extent": self.extent,
            "inputs": model.schema.input_names,
            "names": plane.shaded(model, outputs, y)[2],
            "hasClasses": bool(model.classes),
            "points": points,
            "activations": curves,
        }

    def frame(self) -> dict[str, Any]:
        model, network, y = self.model, self.model.network, self.points["training"][1]
        with np.errstate(all="ignore"):
            activations = network.forward(self.grid)
            scores = {name: self._score(*own) for name, own in self.points.items()}
        if not (np.isfinite(activations[-1]).all() and np.isfinite([*scores.values()]).all()):
            raise NnkitError(
                "Some outputs are no finite numbers. Lower the learning rate, "
                "or check that each activation has a value for every z."
            )
        dense = [i for i, name in enumerate(network.names) if name.startswith(DENSE)]
        is_line = len(self.extent) == 1 and not model.classes
        return {
            "count": self.count,
            "ended": self.count == self.last,
            "scores": scores,
            "answers": _packed(plane.shaded(model, activations[-1], y)[0]),
            "curve": model.head.values(activations[-1])[:, 0].tolist() if is_line else None,
            "neurons": [self._neurons(activations[i]) for i in dense],
            "weights": [
                network.layers[i].params["W"].astype(float).round(3).tolist() for i in dense
            ],
            "command": self.setup.command(self.count),
        }

    def _score(self, x: Array, y: Array) -> tuple[float, float]:
        """The loss, and the accuracy or R²."""
        model = self.model
        data = replace(self.run.data, x=x, y=y if model.classes else y[:, None], weights=None)
        score = model.score_outputs(data, np.arange(len(x)), model.run(*model.encode(x)))
        return score.loss, score.figure(score.main_figure)

    def _neurons(self, outputs: Array) -> list[str]:
        cells = (
            outputs.reshape(-1, SIDE, outputs.shape[1])[EVERY // 2 :: EVERY]
            if len(self.extent) == 2
            else outputs[None]
        )
        cells = np.nan_to_num(cells[:, EVERY // 2 :: EVERY].reshape(-1, outputs.shape[1]).T)
        return [_packed(plane.signed(own, max(np.abs(own).max(), 1))) for own in cells]


def _packed(shades: Shades) -> str:
    """Two bytes for each place: which colour, and how strong."""
    pairs = np.column_stack([shades.which % 256, 255 * shades.strength.clip(0, 1)])
    return base64.b64encode(pairs.astype(np.uint8).tobytes()).decode()


def _curves(part: Layer | Activation) -> dict[str, list[float | None]]:
    """An activation's value and derivative from -5 to 5; a learnable one's, as it starts."""
    with np.errstate(all="ignore"):
        if isinstance(part, Activation):
            curves = {name: y for name, (_, y) in views.activation_curves(part).curves.items()}
        else:
            z, layer = np.linspace(-5, 5, 201, dtype=np.float32), copy.deepcopy(part)
            layer.build((1,), np.random.default_rng(0))
            value = layer.forward(z[:, None], False)[:, 0]
            curves = {"derivative": np.gradient(value, z), "value": value}
    return {
        k: [round(v, 4) if np.isfinite(v) else None for v in y.tolist()] for k, y in curves.items()
    }
