"""A generated data set and a reader of files, written as any third party would write them."""

from pathlib import Path
from typing import Any

import numpy as np

import nnkit
from nnkit import Data, NnkitError, Schema


class Checkerboard(nnkit.Dataset):
    """Points on a board with `squares` to a side, classed by their square's colour."""

    options_are_settings = False  # --rows and --seed mean something else

    def __init__(self, rows: int = 2000, squares: int = 3, seed: int = 0) -> None:
        if not 2 <= rows <= 10_000_000 or squares < 2 or seed < 0:
            raise ValueError(
                "rows must be from 2 to 10,000,000, squares at least 2, seed at least 0."
            )
        self.rows, self.squares, self.seed = rows, squares, seed

    def load(self, source: str, like: Schema | None) -> Data:
        x = np.random.default_rng(self.seed).uniform(0, self.squares, (self.rows, 2))
        colours = np.where(x.astype(int).sum(axis=1) % 2, "white", "black")
        suggested = {"prepare": "standardize", "hidden": "64,64", "lr": 0.01, "epochs": 60}
        return Data.from_labels(x, colours, columns=["x", "y"], suggested=suggested)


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
    return {"checkerboard": Checkerboard, "fann": Fann}
