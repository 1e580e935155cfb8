"""From grey pictures of more than 8 bits to pixels from 0 to 255."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from PIL import Image

from nnkit import Array

Range: TypeAlias = list[float]  # the values of black and white
MAX_FLOAT = 1e30  # beyond it lie the marks for "no data", which would swamp the range
BITS_PER_SAMPLE, PHOTOMETRIC, SAMPLE_FORMAT = 258, 262, 339  # TIFF tags


class Deep(NamedTuple):
    """A picture's values as stored."""

    values: Array
    kind: str  # pictures of one kind share a range
    white: int | None = None  # if the file states it


def stated_white(image: Image.Image) -> int | None:
    """Ask before loading, which discards a PGM's maximum."""
    if image.format == "PPM" and image.mode == "I":
        arguments = [tile[3] for tile in getattr(image, "tile", ())]
        if any(isinstance(own, tuple) and own[-1] != 65535 for own in arguments):
            return 65535  # Pillow scales the stated maximum to this
    return 4095 if getattr(image, "tag_v2", {}).get(BITS_PER_SAMPLE) == (12,) else None


def stored_values(image: Image.Image) -> tuple[Array, str]:
    """The values as floats, and their kind."""
    values, tags = np.asarray(image), getattr(image, "tag_v2", {})
    is_signed = tags.get(SAMPLE_FORMAT) == (2,)
    if image.mode == "F":
        return np.where(np.abs(values) < MAX_FLOAT, values, np.float32(0)), "float"
    if image.mode == "I" and image.format not in ("PNG", "PPM"):
        unsigned = tags and not is_signed  # Pillow takes these for signed too
        return (values.view(np.uint32) if unsigned else values).astype(np.float32), "integer"
    if tags.get(PHOTOMETRIC) == 0:  # zero is white, which Pillow only heeds up to 8 bits
        values = 65535 - values
    return values.astype(np.float32), "16-bit"


def fitted_range(pictures: list[Array]) -> Range:
    """The fewest bits that hold every value, so that 12-bit data keeps its contrast."""
    low, high = min(p.min() for p in pictures), max(p.max() for p in pictures)
    return [-_ceiling(-low) if low < 0 else 0, _ceiling(high)]


def usual_range(pictures: list[Array], kind: str) -> Range:
    """All of 16 bits. Other kinds have no set white, so most of their values choose one."""
    if kind == "16-bit":
        return [0, 65535]
    values = np.concatenate([picture[picture > 0] for picture in pictures])
    bright = float(np.quantile(values, 0.99, method="lower")) if values.size else 0
    return [0, next((top for top in (1, 255, 65535) if bright < 2 * top), _ceiling(bright))]


def own_range(values: Array) -> Range:
    """For when only contrast matters. A few hot pixels do not count."""
    rank = max(0, values.size - max(4, values.size // 4000))
    return fitted_range([values.min(), np.partition(values, rank, axis=None)[rank]])


def to_bytes(values: Array, limits: Range) -> Array:
    black, white = limits
    scaled = (values.clip(black, white).astype(np.float64) - black) * (255 / (white - black))
    return scaled.round().astype(np.uint8)


def _ceiling(value: float) -> float:
    """The next power of two, or the largest whole number of that many bits."""
    power = 2.0 ** math.ceil(math.log2(value)) if value > 0 else 1.0
    return power - 1 if power >= 256 and value <= power - 1 else power
