"""Two generated data sets and a reader of files, written as any third party would write them."""

from pathlib import Path
from typing import Any

import numpy as np

import nnkit
from nnkit import Array, Data, NnkitError, Schema


class Generated(nnkit.Dataset):
    """Points along a curve for each class, with noise."""

    def __init__(self, rows: int = 1000, noise: float = 0.05, seed: int = 0) -> None:
        if not 2 <= rows <= 10_000_000 or noise < 0 or seed < 0:
            raise ValueError(
                "rows must be from 2 to 10,000,000; noise and seed cannot be negative."
            )
        self.rows, self.noise, self.seed = rows, noise, seed

    def curve(self, along: Array, side: Array) -> Array:
        """Points as complex numbers, `along` from 0 to 1 on the curve of class `side`."""
        raise NotImplementedError

    def load(self, source: str, like: Schema | None) -> Data:
        rng, side = np.random.default_rng(self.seed), np.arange(self.rows) % 2
        points = self.curve(rng.random(self.rows), side)
        x = np.column_stack([points.real, points.imag]) + rng.normal(0, self.noise, (self.rows, 2))
        epochs = max(2, 200_000 // self.rows)
        suggested = {
            "prepare": "standardize",
            "hidden": "64,64",
            "lr": 0.01,
            "epochs": min(epochs, 500),
        }
        return Data.from_labels(x, side, columns=["x", "y"], suggested=suggested)


class Spirals(Generated):
    """Two spirals, wound twice round each other."""

    def curve(self, along: Array, side: Array) -> Array:
        points: Array = (0.2 + 1.8 * along) * np.exp(1j * np.pi * (4 * along + side))
        return points


class Moons(Generated):
    """Two half circles that reach into each other."""

    def curve(self, along: Array, side: Array) -> Array:
        arc = np.exp(1j * np.pi * along)
        return np.where(side, 1 + 0.5j - arc, arc)


class Fann(nnkit.Dataset):
    """FANN's training files: the counts of pairs, inputs and outputs, then each pair's numbers."""

    @classmethod
    def recognises(cls, source: Any) -> bool:
        if not (isinstance(source, Path) and source.is_file()):
            return False
        with source.open("rb") as file:
            lines = [
                line.split()
                for line in file.read(1 << 16).removeprefix(b"\xef\xbb\xbf").splitlines()
                if line.strip()
            ]
        if len(lines) < 2 or len(lines[0]) != 3 or not all(word.isdigit() for word in lines[0]):
            return False
        pairs, inputs, outputs = map(int, lines[0])
        # A table of three whole-number columns begins alike, but all its lines have three cells.
        if all(len(line) == 3 for line in lines[1:-1]):
            return (inputs, outputs) == (3, 3) or (
                inputs + outputs == 3 and len(lines) == pairs + 1
            )
        return len(lines[1]) in (inputs, inputs + outputs) or len(lines) == 2

    def load(self, source: Path, like: Schema | None) -> Data:
        words = source.read_text("utf-8-sig").split()
        pairs, inputs, outputs = map(int, words[:3])
        if len(words) - 3 != pairs * (inputs + outputs):
            raise NnkitError(
                f"{source} promises {pairs} pairs of {inputs} and {outputs} numbers, "
                f"but holds {len(words) - 3} numbers. Fix its first line."
            )
        try:
            x, y = np.hsplit(np.array(words[3:], float).reshape(pairs, -1), [inputs])
        except ValueError as error:
            raise NnkitError(f"{source} must hold only numbers: {error}") from None
        suggested = {
            "prepare": "standardize",
            "lr": 0.01,
            "epochs": max(5, min(500, 200_000 // pairs)),
        }
        on = y == 1
        if (
            np.isin(y, (-1, 0, 1)).all()
            and len(np.unique(y)) <= 2
            and not (like and not like.classes)
        ):
            if outputs == 1:
                return Data.from_labels(x, y[:, 0].astype(int), suggested=suggested)
            if (on.sum(axis=1) == 1).all():
                return Data(x, on.argmax(axis=1), classes=list(range(outputs)), suggested=suggested)
        return Data(x, y, suggested=suggested)


@nnkit.hookimpl
def nnkit_datasets() -> dict[str, type[nnkit.Dataset]]:
    return {"spirals": Spirals, "moons": Moons, "fann": Fann}
