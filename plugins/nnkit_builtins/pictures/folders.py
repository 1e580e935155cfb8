"""Picture files as Data: their classes, their size, and how each is prepared."""

from __future__ import annotations

import math
import os
import unicodedata
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nnkit import Array, Data, NnkitError, Schema, Shape
from nnkit.errors import listing
from nnkit_builtins.datasets import recipes
from nnkit_builtins.datasets.arrays import parse_shape, targets_of
from nnkit_builtins.pictures import files, handwriting, pictures_in

if TYPE_CHECKING:
    from nnkit_builtins.pictures import Pictures

LARGEST_KEPT_SIDE, USUAL_SIDE = 64, 32
MOST_BYTES = 4 << 30


def load_pictures(source: files.Source, reader: Pictures, like: Schema | None) -> Data:
    if like and not like.image_shape:
        raise NnkitError(f"{source} holds pictures, but this model was not trained on pictures.")
    # Pillow warns of sizes that have a limit of their own here, and of odd Exif data.
    with warnings.catch_warnings(action="ignore"):
        if not (isinstance(source, Path) and source.is_dir()):
            return _load([source], None, reader, like)
        parts = {path.name.lower(): path for path in source.iterdir() if path.is_dir()}
        train = parts.get("train") or parts.get("training")
        if not (train and reader.needs_targets):
            return _load(list(pictures_in(source)), source, reader, like)
        data = _load(list(pictures_in(train)), train, reader, like)
        test = next(
            (parts[name] for name in ("test", "testing", "val", "valid") if name in parts), None
        )
        tested = _load(list(pictures_in(test)), test, reader, like or data) if test else None
        return replace(data, test=tested if tested and tested.y is not None else None)


def _load(sources: list[Any], folder: Path | None, reader: Pictures, like: Schema | None) -> Data:
    if not sources:
        raise NnkitError(f"{folder} holds no pictures.")
    cleaned = bool(like and like.handwriting) if reader.handwriting is None else reader.handwriting
    shape = (like and like.image_shape) or _shape(sources, reader.image_shape, cleaned)
    if cleaned and len(shape) != 2:
        raise NnkitError("--handwriting needs grey pictures, such as --image-shape 28x28.")
    if len(sources) * math.prod(shape) > MOST_BYTES:
        raise NnkitError(
            f"{len(sources):,} pictures of this size are over the limit of 4 GiB. "
            "Use a smaller --image-shape."
        )
    x = _pixels(sources, shape, cleaned, reader)
    size = "x".join(map(str, shape))
    if cleaned:
        note = f"Pictures are cleaned up as handwriting: the ink is found, and centred on {size}."
    else:
        hint = " For photos of handwriting, add --handwriting." * (len(shape) == 2)
        note = f"Pictures are only resized to {size}{', as in training' * bool(like)}.{hint}"
    data = Data(x, image_shape=shape, handwriting=cleaned, notes=[note], id_name="file")
    data.ids = [str(source) if isinstance(source, Path) else "the picture" for source in sources]
    data.details["paper"] = int(np.median(x[:, 0, 0]))
    if cleaned:
        data.skipped = dict.fromkeys(np.flatnonzero(x.max(axis=(1, 2)) == 0).tolist(), "blank")
        if data.skipped:
            data.notes.append(f"Blank: {listing((data.ids[row] for row in data.skipped), 5)}")
    if folder and reader.needs_targets:
        _label(data, [source.relative_to(folder).parts for source in sources])
    data.suggested = recipes.suggest(data)
    return data


def _pixels(sources: list[files.Source], shape: Shape, cleaned: bool, reader: Pictures) -> Array:
    def prepare(source: files.Source) -> Array:
        if cleaned:
            return handwriting.clean(files.read(source, handwriting.WORKING_SIDE), shape)
        return files.resized(source, shape)

    x = np.empty((len(sources), *shape), np.uint8)
    # Threads pay only where decoding outweighs the Python around it.
    are_large = isinstance(sources[0], Path) and sources[0].stat().st_size > 50_000
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        for i, pixels in enumerate((pool.map if are_large else map)(prepare, sources)):
            x[i] = pixels
            if len(sources) > 100:
                reader.watcher.progress("Reading pictures", i + 1, len(sources))
    return x


def _shape(sources: list[files.Source], stated: str | None, cleaned: bool) -> Shape:
    """Small pictures of one size keep it. They are in colour if any of an even sample is."""
    if stated:
        shape = parse_shape(stated)
        if shape[2:] not in ((), (3,)):
            raise NnkitError("Pictures have one channel or three, as in --image-shape 32x32x3.")
        return shape
    if cleaned:
        return 28, 28
    sample, sizes = sources[:: 1 + len(sources) // 50], set()
    for source in sample:
        with files.opened(source) as image:
            sizes.add((image.height, image.width))
    size = sizes.pop()
    if sizes or max(size) > LARGEST_KEPT_SIDE:
        size = USUAL_SIDE, USUAL_SIDE
    in_colour = any(
        np.ptp(files.resized(source, (*size, 3)), axis=2).max() > 16 for source in sample
    )
    return (*size, 3) if in_colour else size


def _label(data: Data, places: list[tuple[str, ...]]) -> None:
    """Each picture's class is the subfolder that it is in."""
    loose = [parts[0] for parts in places if len(parts) == 1]
    if len(loose) == len(places):
        return
    if loose:
        raise NnkitError(
            f"Some pictures are in no class's subfolder: {listing(loose, 5)}. Move them into one, "
            "or away."
        )
    names = [unicodedata.normalize("NFC", parts[0]) for parts in places]
    are_numbers = all(
        name.isdecimal() and name == str(int(name)) and len(name) < 16 for name in set(names)
    )
    data.y, data.classes = targets_of(
        np.array(names, int if are_numbers else str), True, data.notes
    )
