"""From the ink of one character to a picture like MNIST's."""

import numpy as np

from nnkit import Array, Shape
from nnkit_builtins.datasets.images.ink import Ink, main_part
from nnkit_builtins.datasets.images.morphology import dilate, resized

WORKING_SIDE = 560  # of a picture's longer side, at most
STROKE = 1 / 8  # of the character's size
FILLED = 0.72  # the share of its box that a dot's ink covers, at least


def normalised(character: Array | None, shape: Shape) -> Array:
    """Light ink on black, sized and centred as MNIST's digits are. All black for no character."""
    return np.zeros(shape, np.uint8) if character is None else _placed(_thickened(character), shape)


def main_character(ink: Ink) -> Array | None:
    """Its ink from 0 to 1, cropped, without specks and stray marks. None if that is all."""
    parts, main, mass = main_part(ink)
    shape = ink.values.shape
    kept, box = [main], parts.boxes[main]
    for _ in range(4):  # a broken stroke is a chain of parts
        for part in np.flatnonzero(mass > 0.04 * mass[main]):
            other, size = parts.boxes[part], (box[2:] - box[:2]).max()
            gap = np.maximum(other[:2] - box[2:], box[:2] - other[2:]).max()
            is_stroke = (other[2:] - other[:2]).max() > 0.13 * size
            if part not in kept and gap < (0.3 if is_stroke else 0) * size:
                kept.append(int(part))
                box = np.concatenate(
                    [np.minimum(box[:2], other[:2]), np.maximum(box[2:], other[2:])]
                )
    own = ink.of(np.isin(parts.labels, kept))
    rows, columns = (own > 0.5).nonzero()
    if not len(rows) or max(np.ptp(rows), np.ptp(columns)) < max(8, 0.025 * max(shape)):
        return None
    if (
        ink.has_rim
        and min(rows.max(), columns.max(), shape[0] - rows.min(), shape[1] - columns.min())
        < min(shape) / 10
    ):
        return None  # a sliver of shadow or desk along one edge
    character: Array = own[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    return None if is_blot(character) and max(character.shape) < 0.1 * max(shape) else character


def is_blot(character: Array) -> bool:
    return bool(character.mean() > 0.6 and max(character.shape) < 2 * min(character.shape))


def is_dot(character: Array) -> bool:
    return is_blot(character) and bool(character.mean() > FILLED)


def _thickened(character: Array) -> Array:
    """Grown until its strokes are as thick, for its size, as MNIST's."""
    size = 96
    # Shrinking would fade a thin line away.
    grown = max(character.shape) // (2 * size)
    ink = resized(dilate(np.pad(character, grown), grown), size / max(character.shape))
    ink = np.pad(np.clip(ink / max(float(np.quantile(ink[ink > 0.1], 0.7)), 0.1), 0, 1), size // 8)
    outline = np.hypot(*np.gradient(ink)).sum()
    for step in range(round((STROKE * size - 2 * ink.sum() / outline) / 2)):
        if step % 2:  # squares and crosses in turn grow a nearly round tip
            ink = dilate(ink, 1)
        else:
            ink = np.maximum.reduce(
                [ink, *(np.roll(ink, by, axis) for by in (1, -1) for axis in (0, 1))]
            )
    rows, columns = (ink > 0.3).nonzero()
    return ink[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def _placed(character: Array, shape: Shape) -> Array:
    """Its longer side 20/28 of the field, and its centre of mass in the middle."""
    small = resized(character, min(shape) * 20 / 28 / max(character.shape))
    centre = [(small * places).sum() / small.sum() for places in np.indices(small.shape)]
    top, left = (
        int(np.clip(round(side / 2 - at), 0, side - own))
        for side, at, own in zip(shape, centre, small.shape, strict=True)
    )
    field = np.zeros(shape, np.uint8)
    field[top : top + small.shape[0], left : left + small.shape[1]] = np.clip(
        small / small.max() * 280, 0, 255
    )
    return field
