"""The few operations on images that finding ink needs. Pillow's filters are too slow when wide."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from nnkit import Array


def dilate(image: Array, radius: int) -> Array:
    """The largest value in the square around each pixel. Each pass doubles the reach."""
    for _ in range(2):
        image, covered = np.pad(image, [(radius, radius), (0, 0)], "edge"), 1
        while covered < 2 * radius + 1:
            step = min(covered, 2 * radius + 1 - covered)
            image, covered = np.maximum(image[step:], image[:-step]), covered + step
        image = image.T
    return image


def closing(image: Array, radius: int) -> Array:
    """The image with dark marks narrower than twice the radius filled in."""
    # Padded, or a shadow that deepens towards the edge would be filled in too.
    padded = np.pad(image, radius, "edge")
    return -dilate(-dilate(padded, radius), radius)[radius:-radius, radius:-radius]


class Pieces(NamedTuple):
    """The connected parts of a mask. Part 0 is the background."""

    labels: Array  # each pixel's part
    boxes: Array  # each part's top, left, bottom and right; the last two lie just outside it


def pieces(mask: Array) -> Pieces:
    """Runs of set pixels are joined wherever they touch a run in the row above."""
    height, width = mask.shape[0], mask.shape[1] + 2
    edges = np.diff(np.pad(mask, [(0, 0), (1, 1)]).ravel().astype(np.int8))
    starts, stops = np.flatnonzero(edges == 1) + 1, np.flatnonzero(edges == -1) + 1
    parent = list(range(len(starts)))

    def root(run: int) -> int:
        while parent[run] != run:
            parent[run] = run = parent[parent[run]]
        return run

    firsts = np.searchsorted(stops, starts - width)
    lasts = np.searchsorted(starts, stops - width, "right")
    for run, (first, last) in enumerate(zip(firsts.tolist(), lasts.tolist(), strict=True)):
        for above in range(first, last):
            parent[root(above)] = root(run)
    parts = np.unique([root(run) for run in range(len(starts))], return_inverse=True)[1] + 1
    marks = np.zeros(height * width, np.intp)
    marks[starts], marks[stops] = parts, -parts
    boxes = np.tile([height, width, 0, 0], (parts.max(initial=0) + 1, 1))
    np.minimum.at(boxes[:, :2], parts, np.transpose([starts // width, starts % width - 1]))
    np.maximum.at(boxes[:, 2:], parts, np.transpose([starts // width + 1, stops % width - 1]))
    return Pieces(marks.cumsum().reshape(height, width)[:, 1:-1], boxes)


def resized(image: Array, scale: float) -> Array:
    size = [max(1, round(side * scale)) for side in image.shape[::-1]]
    return np.asarray(
        Image.fromarray(image.astype(np.float32)).resize(
            (size[0], size[1]), Image.Resampling.BILINEAR
        )
    )
