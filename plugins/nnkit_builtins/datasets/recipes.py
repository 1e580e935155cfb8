"""The settings that data sets suggest. They depend on a set's kind and size, never on its name."""

import math
from typing import Any

from nnkit import Data, NnkitError


def suggest(data: Data, rows: int | None = None) -> dict[str, Any]:
    """The settings that nnkit's own readers would suggest for this data, or for some rows."""
    rows = rows or len(data.x)
    recipe = (
        _for_pictures(rows, bool(data.details.get("handwriting")))
        if data.image_shape
        else _for_tables(rows, bool(data.classes))
    )
    if data.reconstructs:  # without a bottleneck, it would learn to copy
        narrow = max(min(math.isqrt(data.width) + 4, data.width // 2), 1)
        recipe |= {"layers": f"dense:256 relu dense:{narrow} dense:256 relu"}
        recipe |= {"hidden": None, "augment": None}
        recipe |= {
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


def _power_of_two(near: float, least: int, most: int) -> int:
    return int(min(max(2 ** round(math.log2(near)), least), most))
