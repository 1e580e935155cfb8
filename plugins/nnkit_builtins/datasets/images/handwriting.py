"""From a photo, scan or painting of one character to a picture like MNIST's."""

import numpy as np
from PIL import Image, ImageFilter

from nnkit import Array, Shape
from nnkit_builtins.datasets.images.morphology import Pieces, closing, dilate, pieces
from nnkit_builtins.datasets.images.ruling import without_ruling

WORKING_SIDE = 560  # of the longer side, at most
SMALLEST_SIDE = 112
LEAST_CONTRAST = 0.03  # as a fraction of the paper's brightness
STROKE = 1 / 8  # of the character's size


def clean(picture: Image.Image, shape: Shape) -> Array:
    """Light ink on black, sized and centred as MNIST's digits are. All black if blank."""
    side = max(picture.size)
    scale = min(max(side, SMALLEST_SIDE), WORKING_SIDE) / side
    grey = _resized(np.atleast_3d(np.asarray(picture)).mean(axis=2, dtype=np.float32), scale)
    # Noise is measured at the picture's own resolution, or below it.
    blurred = Image.fromarray(grey.clip(0, 255).round().astype(np.uint8))
    if side > 2 * SMALLEST_SIDE:
        blurred = blurred.filter(ImageFilter.GaussianBlur(0.6))
    ink, floor = _ink(np.asarray(blurred, np.float32))
    ruling = 0.0
    if min(picture.size) > SMALLEST_SIDE:
        ink, ruling = without_ruling(ink, floor / 2)
    character = _character(ink, floor, ruling)
    return np.zeros(shape, np.uint8) if character is None else _placed(_thickened(character), shape)


def _resized(image: Array, scale: float) -> Array:
    size = [max(1, round(side * scale)) for side in image.shape[::-1]]
    return np.asarray(
        Image.fromarray(image.astype(np.float32)).resize(
            (size[0], size[1]), Image.Resampling.BILINEAR
        )
    )


def _ink(grey: Array) -> tuple[Array, float]:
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
    inner = _edges_touched(missed, wide.shape) == 0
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
    narrow, wide = (max(np.quantile(one[::2, ::2], 0.998) for one in pair) for pair in marks)
    dark, light = marks[0] if narrow > 0.5 * wide else marks[1]
    return bool((light**3).sum() > (dark**3).sum())


def _edges_touched(parts: Pieces, shape: Shape) -> Array:
    near, far = parts.boxes[:, :2] <= 1, parts.boxes[:, 2:] >= np.array(shape) - 1
    counts: Array = near.sum(axis=1) + far.sum(axis=1)
    return counts


def _character(ink: Array, floor: float, ruling: float) -> Array | None:
    """The character's ink from 0 to 1, cropped, without specks and stray marks. None if blank."""
    strength = float(np.sort(ink, axis=None)[-max(4, ink.size // 4000)])
    # A first look, faint enough to see a pencil beside a black speck, finds the pen's own strength.
    if (first := _main_part(ink, max(floor, 0.2 * strength))) is None:
        return None
    parts, main, _ = first
    strength = float(np.quantile(ink[(parts.labels == main) & (ink > floor)], 0.9))
    # Where the paper bends, some of its ruling is left, and the level must rise above that.
    level = max(floor, 0.33 * strength, min(1.2 * ruling, 0.62 * strength))
    if strength < 1.5 * floor or (second := _main_part(ink, level)) is None:
        return None
    parts, main, mass = second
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
    own = np.isin(parts.labels, kept) * np.clip((ink - level) / (0.4 * strength) + 0.5, 0, 1)
    rows, columns = (own > 0.5).nonzero()
    if not len(rows) or max(np.ptp(rows), np.ptp(columns)) < max(8, 0.025 * max(ink.shape)):
        return None
    rim, (height, width) = min(ink.shape) / 10, ink.shape
    if min(rows.max(), columns.max(), height - rows.min(), width - columns.min()) < rim:
        return None  # a sliver of shadow or desk along one edge
    character: Array = own[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    is_blot = character.mean() > 0.6 and max(character.shape) < min(
        2 * min(character.shape), 0.1 * max(ink.shape)
    )
    return None if is_blot else character


def _main_part(ink: Array, level: float) -> tuple[Pieces, int, Array] | None:
    """The parts of the ink above `level`, the one most like a character, and each one's weight."""
    mask = ink > level
    if not mask.any():
        return None
    parts = pieces(dilate(mask, 1 + max(ink.shape) // 300))
    mass: Array = np.bincount(parts.labels.ravel(), (ink * mask).ravel())
    extent = parts.boxes[:, 2:] - parts.boxes[:, :2]
    # At the edge lie the table, the next character and the rim of the sheet.
    if max(ink.shape) > SMALLEST_SIDE:
        mass *= 0.05 ** np.minimum(_edges_touched(parts, ink.shape), 2)
    mass[0] = 0
    return parts, int((np.sqrt(mass) * extent.max(axis=1)).argmax()), mass


def _thickened(character: Array) -> Array:
    """Grown until its strokes are as thick, for its size, as MNIST's."""
    size = 96
    # Shrinking would fade a thin line away.
    grown = max(character.shape) // (2 * size)
    ink = _resized(dilate(np.pad(character, grown), grown), size / max(character.shape))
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
    small = _resized(character, min(shape) * 20 / 28 / max(character.shape))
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
