"""The ways in which a page's marks could be digits. Only a model can choose among them.

Two marks may be one digit of two strokes, and one mark may be two digits that touch.
"""

from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np

from nnkit import Array, Candidate, Shape
from nnkit_builtins.datasets.images.handwriting import FILLED, is_dot, normalised
from nnkit_builtins.datasets.images.likeness import strangeness
from nnkit_builtins.datasets.images.lines import Mark, together, usual_height
from nnkit_builtins.datasets.images.morphology import pieces, resized

MNIST = 28, 28
WIDEST, WIDEST_ALONE, MAX_GAP = 1.45, 1.8, 0.25  # of one digit, in the line's usual height
PLAIN, DOUBTFUL, ODD = (
    0.07,
    0.11,
    0.21,
)  # strangeness: not worth cutting; rare; too high for a digit
MAX_INK_LENGTH, MAX_HOLES = 3.9, 3  # of a digit's strokes, in its own size; and its loops
# What each trait costs, as -log(probability). Fitted on sheets of MNIST's last training digits.
COSTS = {"any": -0.5, "strange": 18, "wide": 4.5, "short": 9}
COSTS |= {"cut": 0.7, "severed": 0.9, "alone": 2, "joined": 0.2, "gap": 10}

Slice = tuple[Mark, Mark]  # a piece, and the whole mark that it was cut from


def candidates(lines: list[list[Mark]], shape: Shape, scale: float) -> Iterator[Candidate]:
    """`scale` takes the marks' places to those in the whole picture."""
    start = 0
    for word in (word for line in lines for word in _words(line)):
        height = usual_height(word)
        slices = [(piece, mark) for mark in word for piece in _slices(mark, height)]
        for i, j in combinations(range(len(slices) + 1), 2):
            if (j - i < 12 or j - i == len(slices) < 24) and (
                found := _traits(slices, i, j, height)
            ):
                mark, traits = found
                pixels = normalised(mark.ink, MNIST)
                traits["strange"] = strangeness(pixels)
                yield Candidate(
                    pixels if shape == MNIST else normalised(mark.ink, shape),
                    [round(scale * at) for at in (mark.left, mark.top, mark.right, mark.bottom)],
                    start + i,
                    start + j,
                    sum(COSTS[name] * value for name, value in traits.items()),
                    begins_word=i == 0,
                    least_confidence=_least_confidence(mark, traits["strange"], len(word)),
                )
        start += len(slices)


def _traits(
    slices: list[Slice], i: int, j: int, height: float
) -> tuple[Mark, dict[str, float]] | None:
    """Of the slices from i up to j as one digit, if they could be one."""
    own, wholes = zip(*slices[i:j], strict=True)
    begins, ends = (k in (0, len(slices)) or slices[k - 1][1] is not slices[k][1] for k in (i, j))
    is_joined = wholes[0] is not wholes[-1]
    width = (max(one.right for one in own) - min(one.left for one in own)) / height
    gap = max((a.gaps(b)[0] for a, b in pairwise(own)), default=0) / height * is_joined
    is_needed = j == i + 1 or (begins and ends and not is_joined)  # so that there is always a way
    widest = WIDEST_ALONE if j - i == len(slices) else WIDEST
    if not is_needed and (width > widest or gap > MAX_GAP or (is_joined and not (begins and ends))):
        return None
    mark = together([*own])
    is_alone = slices[0][1] is slices[-1][1] and slices[0][1].width < 1.6 * height  # so likely one
    return mark, {
        "any": 1,
        "cut": ((not begins) + (not ends)) / 2,
        "severed": (mark.ink[:, 0].sum() * (not begins) + mark.ink[:, -1].sum() * (not ends))
        / height,
        "alone": is_alone and not ends,
        "wide": max(mark.width / max(height, mark.height) - 0.8, 0),
        "short": max(0.8 - mark.height / height, 0),
        "joined": is_joined,
        "gap": max(gap, -0.1),
    }


def _words(line: list[Mark]) -> Iterator[list[Mark]]:
    """A line is parted where a gap is wide, both for its height and beside its other gaps."""
    gaps = np.array([a.gaps(b)[0] for a, b in pairwise(line)] or [0])
    wide = np.flatnonzero(gaps > max(1.5 * usual_height(line), 3.5 * np.median(gaps))) + 1
    return (line[i:j] for i, j in pairwise([0, *wide, len(line)]))


def _slices(mark: Mark, height: float) -> list[Mark]:
    """A wide or strange mark, cut where it is thinnest."""
    width = mark.width / max(height, mark.height)
    is_plain = width < 0.5 or (width < 1 and strangeness(normalised(mark.ink, MNIST)) < PLAIN)
    if is_plain or (_is_no_digit(mark.ink) and (width < 1.15 or mark.ink.mean() > FILLED)):
        return [mark]
    reach, cuts, solid = max(round(0.12 * height), 2), [0, mark.width], mark.ink > 0.5
    spread = mark.height - solid.argmax(axis=0) - solid[::-1].argmax(axis=0)
    for x in np.argsort(solid.sum(axis=0) + 0.3 * spread * solid.any(axis=0), kind="stable"):
        if min(abs(x - cut) for cut in cuts) >= reach:
            cuts.append(int(x))
    spans = ((i, j) for i, j in pairwise(sorted(cuts)) if solid[:, i:j].any())
    return [Mark(mark.top, mark.left + i, mark.ink[:, i:j]) for i, j in spans]


def _least_confidence(mark: Mark, strange: float, marks: int) -> float:
    """The stranger the ink, the surer the model must be, unless it stands among others."""
    if _is_no_digit(mark.ink):
        return np.inf
    return (
        0.5
        if marks > 1 and strange < ODD
        else max(1 - 0.5 * (ODD - strange) / (ODD - DOUBTFUL), 0.5)
    )


def _is_no_digit(ink: Array) -> bool:
    """A dot, a dash, or a scribble with more line or more loops than any digit has."""
    small = np.pad(resized(ink, 40 / max(ink.shape)), 1)
    solid = small > 0.4 * np.quantile(small[small > 0], 0.8)
    crossings = sum(np.count_nonzero(np.diff(solid, axis=axis)) for axis in (0, 1))
    is_dash = ink.shape[1] > 2.2 * ink.shape[0]
    length, holes = crossings / 80 * np.pi / 4, len(pieces(~solid).boxes) - 2
    return bool(is_dot(ink) or is_dash or length > MAX_INK_LENGTH or holes > MAX_HOLES)
