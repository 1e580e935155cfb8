"""The settings that data sets suggest. They depend on a set's kind and size, never on its name."""

import math
from typing import Any

from nnkit import Data, NnkitError

MIN_ENSEMBLE_ROWS = 100


def suggest(data: Data, rows: int | None = None, plain: bool = False) -> dict[str, Any]:
    """The settings that nnkit's own readers would suggest for this data, or for some rows.

    `plain` ones are for a network that the user states: only one, on the inputs as they are.
    """
    rows = rows or len(data.x)
    if data.image_shape:
        recipe = _for_pictures(rows, bool(data.details.get("handwriting")))
    elif plain or data.reconstructs or data.x.ndim > 2 or data.shape or rows < MIN_ENSEMBLE_ROWS:
        recipe = _for_tables(rows, bool(data.classes))
    else:
        recipe = _for_ensembles(rows)
    if data.reconstructs:  # without a bottleneck, it would learn to copy
        narrow = max(min(math.isqrt(data.width) + 4, data.width // 2), 1)
        recipe |= {"layers": f"dense:256 relu dense:{narrow} dense:256 relu"}
        recipe |= {
            "hidden": None,
            "augment": None,
            "lr": round(recipe["lr"] / 3, 4),
            "epochs": max(recipe["epochs"], 8),
        }
    return recipe | ({"loss": "cross-entropy:0.1"} if data.classes else {})


def finished(data: Data, handwriting: bool | None = None) -> Data:
    """`data` with its suggestions. A given `handwriting` overrules what the reader knows."""
    if handwriting and len(data.image_shape or ()) != 2:
        raise NnkitError("--handwriting needs grey pictures, which this data does not hold.")
    if handwriting is not None:
        data.details["handwriting"] = handwriting
    data.suggested, data.suggest = suggest(data), suggest
    return data


def _for_pictures(rows: int, handwriting: bool) -> dict[str, Any]:
    batch_size = _power_of_two(rows / 200, 16, 256)
    strength = 1.5 if rows < 100 else 1 if rows < 1500 else 0.5  # the fewer, the more variety
    return {
        "prepare": "centre:2",
        "hidden": "208,128",
        "optimizer": "adam:beta2=0.99,decay=0.05",
        "lr": round(0.0095 * math.sqrt(batch_size / 256), 4),
        "batch_size": batch_size,
        "epochs": min(max(round(1400 * batch_size / rows), 2), 200 if handwriting else 60),
        "augment": f"distort:{strength}" if handwriting else None,
    }


def _for_tables(rows: int, has_classes: bool) -> dict[str, Any]:
    """How long to train depends on the noise, which only validation rows can tell.

    A small table has too few to spare, and relies on strong weight decay instead.
    """
    is_small = rows < 2500
    batch_size = _power_of_two(rows / 200, 64, 512)
    if is_small:
        epochs = round(700 / math.ceil(rows / batch_size))
    else:
        epochs = min(max(round(700_000 / rows), 4), 20)
    decay = 0.9 if is_small else 0.1 if rows < 100_000 else 0.02
    validates = not is_small or (not has_classes and rows >= 150)
    return {
        # Squashing would bend the straight lines that a numeric target often follows.
        "prepare": "standardize:robust=true squash" if has_classes else "standardize",
        "hidden": "256,128",
        "optimizer": f"adam:beta2=0.99,decay={decay}",
        "lr": 0.01 if is_small else 0.012,
        "batch_size": batch_size,
        "epochs": epochs,
        "validation": (0.15 if is_small else round(min(0.1, 20_000 / rows), 3)) if validates else 0,
        "patience": (epochs if is_small else 8) if validates else None,
        "average": 0.6 * validates,
    }


def _for_ensembles(rows: int) -> dict[str, Any]:
    """The fewer the rows, the lower the ramps and the stronger the decay, against overfitting."""
    is_small, is_large = rows < 2500, rows >= 10_000
    height = round(min(max(math.sqrt(rows / 8000), 0.4), 1), 1)
    ramps = f"ramps:{24 if is_small else 32},height={height}"
    decay = 0.9 if is_small else 0.4 if not is_large else 0.25 if rows < 100_000 else 0.05
    return {
        "ensemble": 5 if not is_large else 4 if rows < 100_000 else 2,
        "prepare": f"standardize:robust=true,flags=true squash {ramps}",
        "hidden": "128,128",
        "optimizer": f"adam:beta2=0.99,decay={decay}",
        "lr": 0.004 if is_small else 0.005,
        "batch_size": _power_of_two(rows / 40, 32, 256 if rows < 100_000 else 512),
        "epochs": 60 if is_small else min(max(round(1_200_000 / rows), 6), 40),
        "out_of_bag": 0.2 if is_small else round(min(0.1, 20_000 / rows), 3),
        "patience": 15 if is_small else 10,
        "average": 0.75,
    }


def _power_of_two(near: float, least: int, most: int) -> int:
    return int(min(max(2 ** round(math.log2(near)), least), most))
