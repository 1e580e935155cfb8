"""Generated data with one or two inputs, so that all that a network does with it can be drawn."""

import numpy as np

from nnkit import Array, Data, Dataset, Schema


class Generated(Dataset):
    """Points with noise. `seed` decides them, whatever the run's own seed."""

    options_are_settings = False  # --rows and --seed mean something else

    def __init__(self, rows: int = 1000, noise: float = 0.05, seed: int = 0) -> None:
        if not 2 <= rows <= 10_000_000 or noise < 0 or seed < 0:
            raise ValueError(
                "rows must be from 2 to 10,000,000; noise and seed cannot be negative."
            )
        self.rows, self.noise, self.seed = rows, noise, seed

    def curve(self, along: Array, side: Array) -> Array:
        """Points as complex numbers, `along` from 0 to 1 on the curve of the class `side`."""
        raise self.lacks("curve")

    def load(self, source: str, like: Schema | None) -> Data:
        rng, side = np.random.default_rng(self.seed), np.arange(self.rows) % 2
        points = self.curve(rng.random(self.rows), side)
        x = np.column_stack([points.real, points.imag]) + rng.normal(0, self.noise, (self.rows, 2))
        return Data.from_labels(x, side, columns=["x", "y"], suggested=self.suggested())

    def suggested(self) -> dict[str, object]:
        epochs = min(max(2, 200_000 // self.rows), 500)
        return {"prepare": "standardize", "hidden": "64,64", "lr": 0.01, "epochs": epochs}


class Circles(Generated):
    """One ring inside another."""

    def curve(self, along: Array, side: Array) -> Array:
        points: Array = (1 - 0.55 * side) * np.exp(2j * np.pi * along)
        return points


class Moons(Generated):
    """Two half circles that reach into each other."""

    def curve(self, along: Array, side: Array) -> Array:
        arc = np.exp(1j * np.pi * along)
        return np.where(side, 1 + 0.5j - arc, arc)


class Spirals(Generated):
    """Two spirals, wound twice round each other."""

    def curve(self, along: Array, side: Array) -> Array:
        points: Array = (0.2 + 1.8 * along) * np.exp(1j * np.pi * (4 * along + side))
        return points


class Wave(Generated):
    """A curve to fit: y = sin(2x) + x / 3, for x from -3 to 3."""

    def load(self, source: str, like: Schema | None) -> Data:
        rng = np.random.default_rng(self.seed)
        x = rng.uniform(-3, 3, (self.rows, 1))
        y = np.sin(2 * x) + x / 3 + rng.normal(0, self.noise, x.shape)
        return Data(x, y, columns=["x"], target="y", suggested=self.suggested())
