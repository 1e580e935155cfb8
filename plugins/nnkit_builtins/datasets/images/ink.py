"""Telling ink from paper, in a photo, a scan or a painting."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from nnkit import Array, Shape
from nnkit_builtins.datasets.images.morphology import Pieces, closing, dilate, pieces, resized
from nnkit_builtins.datasets.images.ruling import without_ruling

SMALLEST_SIDE = 112
LEAST_CONTRAST = 0.03  # as a fraction of the paper's brightness


class Ink(NamedTuple):
    values: Array  # how much each pixel differs from the paper
    level: float  # above it, a pixel is ink
    strength: float  # of the pen
    has_rim: bool  # what touches the edge may be a desk or a shadow

    def of(self, mask: Array, window: tuple[slice, slice] = np.s_[:, :]) -> Array:
        """The ink under a mask, from 0 to 1."""
        own: Array = mask * np.clip(
            (self.values[window] - self.level) / (0.4 * self.strength) + 0.5, 0, 1
        )
        return own


def find_ink(picture: Image.Image, working_side: int, paper: int | None = None) -> Ink | None:
    """None if it is blank. Where the `paper`'s exact grey is known, all else is ink."""
    side = max(picture.size)
    scale = min(max(side, SMALLEST_SIDE), working_side) / side
    grey = resized(np.atleast_3d(np.asarray(picture)).mean(axis=2, dtype=np.float32), scale)
    if paper is not None:
        exact = np.abs(grey - paper) / 255
        return Ink(exact, 0.4, 1, False) if exact.max() > 0.5 else None
    # Noise is measured at the picture's own resolution, or below it.
    blurred = Image.fromarray(grey.clip(0, 255).round().astype(np.uint8))
    if side > 2 * SMALLEST_SIDE:
        blurred = blurred.filter(ImageFilter.GaussianBlur(0.6))
    values, floor = _against_paper(np.asarray(blurred, np.float32))
    ruling = 0.0
    if min(picture.size) > SMALLEST_SIDE:
        values, ruling = without_ruling(values, floor / 2)
    strength = float(np.sort(values, axis=None)[-max(4, min(values.size // 4000, 60))])
    # A first look, faint enough to see a pencil beside a black speck, finds the pen's own strength.
    first = Ink(values, max(floor, 0.2 * strength), strength, side > SMALLEST_SIDE)
    if not (values > first.level).any():
        return None
    parts, main, _ = main_part(first)
    strength = float(np.quantile(values[(parts.labels == main) & (values > floor)], 0.9))
    if strength < 0.25 and first.has_rim and _is_soft(values / strength, parts.labels == main):
        return None
    # Where the paper bends, some of its ruling is left, and the level must rise above that.
    level = max(floor, 0.33 * strength, min(1.2 * ruling, 0.62 * strength))
    return first._replace(level=level, strength=strength) if strength >= 1.5 * floor else None


def _is_soft(values: Array, mask: Array) -> bool:
    """A pale shadow has no sharp rim, as even a pencil's line has."""
    return min(mask.shape) > 1 and bool(
        np.quantile(np.hypot(*np.gradient(values))[mask], 0.9) < 0.16
    )


def main_part(ink: Ink) -> tuple[Pieces, int, Array]:
    """The parts of the ink, the one most like a character, and each one's weight."""
    mask = ink.values > ink.level
    parts = pieces(dilate(mask, 1 + max(mask.shape) // 300))
    mass: Array = np.bincount(parts.labels.ravel(), (ink.values * mask).ravel())
    extent = parts.boxes[:, 2:] - parts.boxes[:, :2]
    # At the edge lie the table, the next character and the rim of the sheet.
    if ink.has_rim:
        mass *= 0.05 ** np.minimum(edges_touched(parts, mask.shape), 2)
    mass[0] = 0
    return parts, int((np.sqrt(mass) * extent.max(axis=1)).argmax()), mass


def _against_paper(grey: Array) -> tuple[Array, float]:
    """How much darker each pixel is than the paper around it, and the level of the noise."""
    side, darkest, lightest = max(grey.shape), grey.min(), grey.max()
    darks, lights = (grey < darkest + 2).mean(), (grey > lightest - 2).mean()
    is_two_flat_tones = min(darks, lights) > 0.1 and darks + lights > 0.85
    if is_two_flat_tones or side <= SMALLEST_SIDE:  # then the rim is the paper
        rim = np.median(np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]]))
        grey = 255 - grey if ((grey - rim) ** 3).sum() > 0 else grey
    elif _is_light_on_dark(grey):
        grey = 255 - grey
    if is_two_flat_tones:
        return 1 - (grey + 8) / (grey.max() + 8), LEAST_CONTRAST
    # The narrowest closing that the strokes allow, since a wider one takes shadows for ink.
    papers = [closing(grey, max(2, side // part)) for part in (56, 24, 7)]
    inks, chosen = [1 - (grey + 8) / (paper + 8) for paper in papers], 0
    for wider in (1, 2):
        if side <= SMALLEST_SIDE or _has_thick_strokes(inks[chosen], inks[wider]):
            chosen = wider
    ink, paper = inks[chosen], papers[chosen]
    on_sheet = paper > 0.36 * np.quantile(paper[::4, ::4], 0.95)  # not the dark desk around it
    lower, usual = np.quantile(ink[on_sheet][::3], [0.1, 0.4])
    return np.maximum(ink - usual, 0) * on_sheet, max(LEAST_CONTRAST, 5 * float(usual - lower))


def _has_thick_strokes(narrow: Array, wide: Array) -> bool:
    """Whether what only the wide closing finds is ink. A shadow is soft, or leaves the page."""
    strong = wide > 0.6 * np.quantile(wide, 0.999)
    missed = pieces(strong & (narrow < wide / 2))
    inner = edges_touched(missed, wide.shape) == 0
    inner[0] = False
    thick = inner[missed.labels]
    if thick.sum() <= 0.15 * (strong & (narrow >= wide / 2)).sum():
        return False
    steepness = np.hypot(*np.gradient(wide))
    rim, thin = thick & dilate(~strong, 1), narrow >= 0.5 * np.quantile(narrow, 0.999)
    return bool(rim.any() and np.median(steepness[rim]) > 0.4 * np.quantile(steepness[thin], 0.8))


def _is_light_on_dark(grey: Array) -> bool:
    """Ink is the rare extreme: a median over a wide area keeps paper and shadows, and loses it."""
    step = max(1, max(grey.shape) // 24)
    coarse = grey[step // 2 :: step, step // 2 :: step] if min(grey.shape) > step else grey
    median = Image.fromarray(coarse.astype(np.uint8)).filter(ImageFilter.MedianFilter(9))
    paper = np.asarray(median.resize(grey.shape[::-1], Image.Resampling.BILINEAR), np.float32)
    # The edge of a shadow or a sheet differs from the median too, but is no narrow mark.
    marks = [
        [
            np.minimum(sign * (paper - grey), closing(sign * grey, radius) - sign * grey).clip(0)
            for sign in (1, -1)
        ]
        for radius in (max(grey.shape) // 40, max(grey.shape) // 10)
    ]
    narrow, wide = (max(np.quantile(one[::2, ::2], 0.9995) for one in pair) for pair in marks)
    dark, light = marks[0] if narrow > 0.5 * wide else marks[1]
    return bool((light**3).sum() > (dark**3).sum())


def edges_touched(parts: Pieces, shape: Shape) -> Array:
    near, far = parts.boxes[:, :2] <= 1, parts.boxes[:, 2:] >= np.array(shape) - 1
    counts: Array = near.sum(axis=1) + far.sum(axis=1)
    return counts
