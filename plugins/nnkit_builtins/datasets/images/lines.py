"""The marks on a page of digits, in lines from the top and from the left."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from nnkit import Array, NnkitError
from nnkit_builtins.datasets.images.handwriting import is_dot
from nnkit_builtins.datasets.images.ink import Ink, edges_touched
from nnkit_builtins.datasets.images.morphology import dilate, pieces

MAX_MARKS = 2000
TALL = 0.45  # of the usual height; a lower mark is at most a part of a digit


@dataclass(eq=False)
class Mark:
    """Some ink, from 0 to 1, and where on the page it begins."""

    top: int
    left: int
    ink: Array
    at_edge: bool = False

    def __post_init__(self) -> None:
        rows, columns = (self.ink > 0.5).nonzero()
        self.ink = self.ink[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
        self.top, self.left = self.top + int(rows.min()), self.left + int(columns.min())
        self.height, self.width = map(int, self.ink.shape)
        self.bottom, self.right = self.top + self.height, self.left + self.width

    def __or__(self, other: "Mark") -> "Mark":
        top, left = min(self.top, other.top), min(self.left, other.left)
        ink = np.zeros((max(self.bottom, other.bottom) - top, max(self.right, other.right) - left))
        for one in self, other:
            ink[one.top - top : one.bottom - top, one.left - left : one.right - left] += one.ink
        return Mark(top, left, ink.clip(0, 1), self.at_edge and other.at_edge)

    def gaps(self, other: "Mark") -> tuple[int, int]:
        """Between the two boxes, across and down. An overlap is negative."""
        across = max(self.left, other.left) - min(self.right, other.right)
        return across, max(self.top, other.top) - min(self.bottom, other.bottom)


def find_lines(ink: Ink) -> list[list[Mark]]:
    if not (marks := _marks(ink)):
        return []
    height = usual_height(marks)
    marks = [mark for mark in marks if not mark.at_edge or 0.7 < mark.height / height < 1.4]
    marks = [mark for mark in marks if max(mark.ink.shape) >= 0.13 * height]
    if len(marks) > MAX_MARKS:
        raise NnkitError(f"A picture may hold up to {MAX_MARKS:,} marks. Crop it to the digits.")
    while len(joined := _joined(marks, height)) < len(marks):
        marks = joined
    height, lines = usual_height(marks), list[list[Mark]]()
    for mark in sorted(marks, key=lambda mark: mark.left + mark.right):
        if TALL < mark.height / height < 3:
            # It goes by the line's last mark, so that a line may slope.
            overlaps = [
                -mark.gaps(line[-1])[1] / min(mark.height, line[-1].height) for line in lines
            ]
            if max(overlaps, default=0) > 0.3:
                lines[int(np.argmax(overlaps))].append(mark)
            else:
                lines.append([mark])
    lines = [line for line in lines if not all(_is_sliver(mark, ink) for mark in line)]
    inner = [line for line in lines if not all(mark.at_edge for mark in line)]
    return sorted(inner or lines, key=lambda line: sum(m.top + m.bottom for m in line) / len(line))


def _is_sliver(mark: Mark, ink: Ink) -> bool:
    """Of the desk, a shadow or a printed line, along one edge."""
    height, width = ink.values.shape
    depth = min(mark.bottom, mark.right, height - mark.top, width - mark.left)
    is_thin = max(mark.ink.shape) > 5 * min(mark.ink.shape)
    return ink.has_rim and depth < min(height, width) / 10 and (is_thin or mark.at_edge)


def usual_height(marks: list[Mark]) -> float:
    """The median over the ink, in which marks at the edge and long flat ones hardly count."""
    marks = sorted(marks, key=lambda mark: mark.height)
    weights = [m.ink.sum() * 0.02**m.at_edge * min(m.height / m.width, 1) ** 2 for m in marks]
    return marks[int(np.searchsorted(np.cumsum(weights), sum(weights) / 2))].height if marks else 1


def _marks(ink: Ink) -> list[Mark]:
    """The connected pieces of ink, without specks, pale stains and slivers along the edge."""
    shape, side = ink.values.shape, max(ink.values.shape)
    solid = ink.values > ink.level
    if len((parts := pieces(solid)).boxes) > 4 * len((coarse := pieces(dilate(solid, 1))).boxes):
        parts = coarse  # the strokes are in crumbs, as a dry pen's are
    at_edge = ink.has_rim & (edges_touched(parts, shape) > 0)
    extents = (parts.boxes[:, 2:] - parts.boxes[:, :2]).max(axis=1)
    marks = []
    for part in np.flatnonzero(extents[1:] > 3) + 1:
        top, left, bottom, right = parts.boxes[part]
        mask = parts.labels[(window := np.s_[top:bottom, left:right])] == part
        if ink.values[window][mask].max() < max(0.55 * ink.strength, 1.01 * ink.level):
            continue
        mark = Mark(top, left, ink.of(mask, window), bool(at_edge[part]))
        is_speck = is_dot(mark.ink) and extents[part] < 0.1 * side
        if not (ink.has_rim and (is_speck or (mark.at_edge and _is_sliver(mark, ink)))):
            marks.append(mark)
    return marks


def _joined(marks: list[Mark], height: float) -> list[Mark]:
    """Strokes that lie above each other, and short ones beside a taller, as one mark."""
    whole, is_alone = list[Mark](), sum(mark.height > TALL * height for mark in marks) < 4
    for mark in sorted(marks, key=lambda mark: -mark.height):
        near = [one for one in whole if _belongs(mark, one, height, is_alone)]
        if near:
            closest = min(near, key=lambda one: sum(mark.gaps(one)))
            whole[whole.index(closest)] |= mark
        else:
            whole.append(mark)
    return whole


def _belongs(mark: Mark, taller: Mark, height: float, is_alone: bool) -> bool:
    """On a page with few marks the usual height may be that of half a digit."""
    across, down = mark.gaps(taller)
    if down > 0.3 * height or across > 0.3 * height:
        return False
    if mark.height + taller.height + down > (2.3 if is_alone else 1.4) * max(height, taller.height):
        return False
    if mark.height > TALL * height:
        return -across > 0.5 * min(mark.width, taller.width) and -down < 0.5 * mark.height
    is_bar = mark.bottom < taller.top + 0.4 * taller.height and mark.left > taller.left  # of a 5
    return mark.width < 1.3 * height and (across < 0.1 * height or is_bar)


def together(marks: list[Mark]) -> Mark:
    return reduce(Mark.__or__, marks)
