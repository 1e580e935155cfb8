"""Reading a picture's text: of all the ways to cut its ink into characters, the likeliest."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nnkit.data.dataset import Candidate
from nnkit.nn.base import Array

if TYPE_CHECKING:
    from nnkit.model.model import Model

NOT_SURE = "not sure"
SHIFTS = (0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)


class Character(NamedTuple):
    label: Any  # None where the ink is no character, or the model doubts it
    box: list[int]
    pixels: Array
    probabilities: Array
    begins_word: bool

    @property
    def confidence(self) -> float:
        return 0.0 if self.label is None else float(self.probabilities.max())


def read_characters(model: Model, candidates: list[Candidate]) -> list[Character]:
    """The cheapest path through the slices. `candidates` are in the order of their starts."""
    pictures = np.stack([one.pixels for one in candidates])
    # Where a character's middle lies is a guess to within a pixel, so those guesses are averaged.
    moved = np.concatenate([np.roll(pictures, by, (1, 2)) for by in SHIFTS])
    outputs = model.run(*model.encode(moved.reshape(len(moved), -1)))
    outputs = outputs.reshape(len(SHIFTS), len(candidates), -1).mean(axis=0)
    probabilities, labels = model.head.probabilities(outputs), model.head.answers(outputs).tolist()
    # Before calibration, a network is less sure of half a character than of a whole one.
    doubts = -np.log(model.loss.probabilities(outputs).max(axis=1))
    is_read = probabilities.max(axis=1) >= [one.least_confidence for one in candidates]
    best: dict[int, tuple[float, list[int]]] = {0: (0.0, [])}
    for i, one in enumerate(candidates):
        cost, path = best[one.start]
        cost += one.cost + doubts[i]
        if one.stop not in best or cost < best[one.stop][0]:
            best[one.stop] = cost, [*path, i]
    path, characters = best[end := max(best)][1], []
    whole = [i for i, one in enumerate(candidates) if (one.start, one.stop) == (0, end)]
    if whole and is_read[whole].all() and not is_read[path].all():  # then it was cut for nothing
        path = whole
    for i in path:
        one, p = candidates[i], probabilities[i]
        label = labels[i] if is_read[i] else None
        characters.append(Character(label, one.box, one.pixels, p, one.begins_word))
    return characters


def text_of(characters: list[Character]) -> Any:
    """One character's own label; or text, with ? for each doubtful one. None if all are."""
    if len(characters) == 1 or all(one.label is None for one in characters):
        return characters[0].label
    spelt = (
        " " * one.begins_word + ("?" if one.label is None else str(one.label)) for one in characters
    )
    return "".join(spelt).strip()
