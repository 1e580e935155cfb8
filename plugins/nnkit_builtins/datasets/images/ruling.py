"""Taking the printed lines of ruled or squared paper out of the ink."""

import numpy as np

from nnkit import Array
from nnkit_builtins.datasets.images.morphology import closing, dilate

SLOPES = np.linspace(-0.4, 0.4, 161)
SAMPLES = 20


def without_ruling(ink: Array, floor: float) -> tuple[Array, float]:
    """The ink without the lines, and their strength.

    A printed line is straight and runs from edge to edge, which a stroke of the pen does not.
    """
    fine = ink + closing(-ink, 4)  # without what is too broad to be a printed line
    (across, count), (down, other) = _lines(fine, floor), _lines(fine.T, floor)
    rest: Array = np.maximum(ink - 1.2 * np.maximum(across, down.T), 0)
    # With few lines that are as dark as anything, it is rather a digit cropped close.
    if count + other == 0 or (
        count + other < 4 and rest.max() < 1.5 * max(across.max(), down.max())
    ):
        return ink, 0.0
    crossings = dilate(np.minimum(across, down.T), 1)
    strength = float(np.quantile(np.concatenate([across[across > 0], down[down > 0]]), 0.9))
    rest = np.maximum(rest - crossings * (rest < 1.5 * crossings), 0)
    # A pen covers a line, and is no darker for it, so there nothing must be taken away.
    is_pen = ink > 1.6 * np.maximum(across, down.T) + 0.4 * crossings
    return np.where(is_pen, ink, rest), strength


def _lines(ink: Array, floor: float) -> tuple[Array, int]:
    """The ink of the lines that run from left to right, and how many there are."""
    height, width = ink.shape
    thick = np.pad(
        dilate(ink, 1), [(1, 1), (0, 0)], constant_values=np.inf
    )  # off the page counts as inked
    rows = np.arange(-height // 8, height + height // 8)

    def heights(slopes: Array, rows: Array, xs: Array) -> Array:
        found: Array = (
            np.rint(rows[..., None] + slopes[..., None] * (xs - width / 2))
            .astype(np.intp)
            .clip(-1, height)
            + 1
        )
        return found

    xs = np.linspace(1, width - 2, SAMPLES).astype(np.intp)
    samples = thick[heights(SLOPES[:, None], rows[None], xs), xs]
    ends = np.minimum(samples[..., 0], samples[..., -1])
    samples.sort(axis=2)
    level = np.where(
        np.isfinite(samples[..., SAMPLES // 3]) & (ends > floor / 2), samples[..., 2], 0
    )
    best = level.argmax(axis=0)
    is_line = level.max(axis=0) > floor
    xs, lines = np.arange(width), np.zeros_like(thick)
    for row in np.flatnonzero(is_line):
        own = samples[best[row], row]
        ys = heights(SLOPES[best[row]], rows[row], xs)
        lines[ys, xs] = np.maximum(lines[ys, xs], np.quantile(own[np.isfinite(own)], 0.6))
    return dilate(lines[1:-1], 1), int((is_line[1:] & ~is_line[:-1]).sum())
