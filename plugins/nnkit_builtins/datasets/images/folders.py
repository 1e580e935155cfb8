"""Picture files as Data: their classes, their size, and how each is prepared."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nnkit import Array, Candidate, Data, NnkitError, Schema, Shape
from nnkit.errors import listing
from nnkit_builtins.datasets import recipes
from nnkit_builtins.datasets.arrays import parse_shape, targets_of
from nnkit_builtins.datasets.images import cleaning, depth, files, pictures_in
from nnkit_builtins.datasets.images.layout import Classes, find_layout

if TYPE_CHECKING:
    from nnkit_builtins.datasets.images import Pictures

MAX_KEPT_SIDE, USUAL_SIDE = 64, 32
MAX_BYTES = 4 << 30


def load_pictures(source: files.Source, reader: Pictures, like: Schema | None) -> Data:
    if like and not like.image_shape:
        raise NnkitError(f"{source} holds pictures, but this model was not trained on pictures.")
    # Pillow warns of sizes that have a limit of their own here, and of odd Exif data.
    with warnings.catch_warnings(action="ignore"), files.refusing_truncated():
        if isinstance(source, Path) and source.is_dir():
            return _load_folder(source, reader, like)
        return _load([source], reader, like)


def _load_folder(folder: Path, reader: Pictures, like: Schema | None) -> Data:
    pictures = list(pictures_in(folder))
    if not pictures:
        raise NnkitError(f"{folder} holds no pictures.")
    if not reader.needs_targets:
        return _load(pictures, reader, like)
    layout = find_layout(folder, pictures, (like and like.classes) or ())
    if not layout.splits:
        return _load(pictures, reader, like)

    def load_split(classes: Classes, like: Schema | None) -> Data:
        sources = [picture for own in classes.values() for picture in own]
        data = _load(sources, reader, like, _labels(classes))
        data.notes += layout.notes  # in each split, since eval shows only the test part's
        return data

    data = load_split(layout.splits["train"], like)
    data.test, data.validation = (
        load_split(layout.splits[role], like or data) if role in layout.splits else None
        for role in ("test", "validation")
    )
    return data


def _load(
    sources: list[Any], reader: Pictures, like: Schema | None, labels: Array | None = None
) -> Data:
    as_before = bool(like and like.details.get("handwriting"))
    cleaned = as_before if reader.handwriting is None else reader.handwriting
    shape = (like and like.image_shape) or _shape(sources, reader.image_shape, cleaned)
    if cleaned and len(shape) != 2:
        raise NnkitError("--handwriting needs grey pictures, such as --image-shape 28x28.")
    if len(sources) * math.prod(shape) > MAX_BYTES:
        raise NnkitError(
            f"{len(sources):,} pictures of this size are over the limit of 4 GiB. "
            "Use a smaller --image-shape."
        )
    finds_digits = bool(like and not reader.needs_targets and _are_digits(like.classes))
    clean = partial(cleaning.cleaned, shape=shape, finds_digits=finds_digits)
    x, deep, found = _pixels(
        sources, shape, clean if cleaned else partial(files.resized, shape=shape), reader
    )
    size = "x".join(map(str, shape))
    if cleaned:
        note = f"Pictures are cleaned up as handwriting: the ink is found, and centred on {size}."
    else:
        hint = " For photos of handwriting, add --handwriting." * (len(shape) == 2)
        note = f"Pictures are only resized to {size}{', as in training' * bool(like)}.{hint}"
    data = Data(x, image_shape=shape, notes=[note], id_name="file", candidates=found)
    data.ids = [str(source) if isinstance(source, Path) else "the picture" for source in sources]
    if deep:
        _fill_in_deep(data, deep, like)
    data.details["paper"] = int(np.median(x[:, 0, 0]))
    if cleaned:
        data.skipped = dict.fromkeys(np.flatnonzero(x.max(axis=(1, 2)) == 0).tolist(), "blank")
        if data.skipped:
            data.notes.append(f"Blank: {listing((data.ids[row] for row in data.skipped), 5)}")
    if labels is not None:
        data.y, data.classes = targets_of(labels, True, data.notes)
    return recipes.finished(data, cleaned)


def _are_digits(classes: list[Any] | None) -> bool:
    return sorted(map(str, classes or ())) == list("0123456789")


def _pixels(
    sources: list[files.Source],
    shape: Shape,
    prepare: Callable[[files.Source], Any],
    reader: Pictures,
) -> tuple[Array, dict[int, depth.Deep], dict[int, list[Candidate]]]:
    """The pixels, the rows that wait for their range to be known, and any digits found."""
    found: dict[int, list[Candidate]] = {}
    x, deep, first = np.empty((len(sources), *shape), np.uint8), {}, sources[0]
    # Threads pay only where decoding outweighs the Python around it.
    are_large = isinstance(first, Path) and first.is_file() and first.stat().st_size > 50_000
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        for i, pixels in enumerate((pool.map if are_large else map)(prepare, sources)):
            if isinstance(pixels, depth.Deep):
                deep[i] = pixels
            elif isinstance(pixels, cleaning.Cleaned):
                x[i] = pixels.pixels
                found |= {i: pixels.candidates} if pixels.candidates else {}
            else:
                x[i] = pixels
            if len(sources) > 100:
                reader.watcher.progress("Reading pictures", i + 1, len(sources))
    return x, deep, found


def _fill_in_deep(data: Data, deep: dict[int, depth.Deep], like: Schema | None) -> None:
    """All pictures of a kind share one range, which the model keeps for later pictures."""
    ranges = data.details["ranges"] = dict(like.details.get("ranges", {}) if like else {})
    for kind in sorted({picture.kind for picture in deep.values()}):
        rows = {row: picture.values for row, picture in deep.items() if picture.kind == kind}
        if like is None and len(rows) == len(data.x) > 1:  # no other pictures to agree with
            ranges[kind] = depth.fitted_range(list(rows.values()))
        elif kind not in ranges:
            ranges[kind] = depth.usual_range(list(rows.values()), kind)
        (black, white), clipped = ranges[kind], []
        for row, values in rows.items():
            data.x[row] = depth.to_bytes(values, ranges[kind])
            if np.count_nonzero((values < black) | (values > white)) > values.size / 100:
                clipped.append((data.ids or [])[row])
        note = f"In {kind} pictures, {black:.10g} is black and {white:.10g} is white."
        data.notes.append(note + f" Clipped to that: {listing(clipped, 5)}." * bool(clipped))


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
        size = files.read(source, 2 * MAX_KEPT_SIDE).size[::-1]
        sizes.add(size)
        if len(sizes) > 1 or max(size) > MAX_KEPT_SIDE:
            size = USUAL_SIDE, USUAL_SIDE
            break
    pictures = (files.resized(source, (*size, 3)) for source in sample)
    in_colour = any(isinstance(p, np.ndarray) and np.ptp(p, axis=2).max() > 16 for p in pictures)
    return (*size, 3) if in_colour else size


def _labels(classes: Classes) -> Array:
    are_numbers = all(
        name.isdecimal() and name == str(int(name)) and len(name) < 16 for name in classes
    )
    names = np.array(list(classes), int if are_numbers else str)
    return names.repeat([len(own) for own in classes.values()])
