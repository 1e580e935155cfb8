"""Arrays as a data set: (x, y) from Python, and Keras's .npz files."""

import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from nnkit import Array, Data, Dataset, NnkitError, Schema, Shape
from nnkit_builtins.datasets import recipes
from nnkit_builtins.datasets.flags import Handwriting, ImageShape, Task
from nnkit_builtins.datasets.labels import are_label_lists, fill_labels, is_multilabel

MAX_CLASSES = 1000


class Arrays(Dataset):
    """The pair (x, y) from Python, or an .npz file with x_train, y_train, x_test and y_test."""

    def __init__(
        self, task: Task = None, image_shape: ImageShape = None, handwriting: Handwriting = None
    ) -> None:
        self.task, self.image_shape, self.handwriting = task, image_shape, handwriting

    @classmethod
    def recognises(cls, source: Any) -> bool:
        if isinstance(source, Path):
            return source.suffix.lower() == ".npz"
        is_pair = isinstance(source, tuple) and len(source) == 2
        return isinstance(source, np.ndarray) or (is_pair and not hasattr(source[0], "columns"))

    def load(self, source: Any, like: Schema | None) -> Data:
        source = (source, None) if isinstance(source, np.ndarray) else source
        (x, y), *tests = _pairs_in(source) if isinstance(source, Path) else [source]
        data = from_arrays(x, y, like, self.task, self.image_shape)
        like = like if like and not like.any_target else data
        data.test = next((from_arrays(x, y, like) for x, y in tests), None)
        return recipes.finished(data, self.handwriting)


def _pairs_in(path: Path) -> list[tuple[Array, Array | None]]:
    try:
        with np.load(path, allow_pickle=False) as file:
            ends = [end for end in ("_train", "", "_test") if f"x{end}" in file]
            pairs, names = [(file[f"x{end}"], file.get(f"y{end}")) for end in ends], list(file)
    except (ValueError, EOFError, zipfile.BadZipFile, MemoryError) as error:
        raise NnkitError(f"{path} is damaged, or holds more than plain arrays ({error}).") from None
    if not pairs:
        raise NnkitError(
            f"{path} must hold x_train and y_train, but it holds: {', '.join(names[:8])}"
        )
    return pairs


def from_arrays(
    x: Any,
    y: Any,
    like: Schema | None = None,
    task: str | None = None,
    image_shape: str | None = None,
) -> Data:
    """Data from inputs and targets. What is not told, by `like` or the options, is inferred."""
    try:
        x = np.asarray(x)
        x = x if x.dtype.kind in "uif" else x.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise NnkitError(
            f"x must hold only numbers ({error}). For text, pass a DataFrame."
        ) from None
    if x.ndim == 0 or x.size == 0:
        raise NnkitError(f"The data is empty: x has the shape {x.shape}.")
    shape = like.image_shape if like else picture_shape(x, image_shape)
    data = Data(x, image_shape=shape)
    if shape:
        data.x, data.notes = as_pixels(x)
        data.rescaled = bool(data.notes)
    if like and like.any_target:
        _fill_targets(data, y, task, None)
    elif not (like and like.reconstructs):
        _fill_targets(data, y, like.task if like else task, like)
    if like and "hash_order" in like.details and not like.encoding:
        from nnkit_builtins.datasets.tables.assembling import identify

        # The rows must be known again as they were when they came from a table.
        flat = Data(x.reshape(len(x), -1), details=like.details)
        if flat.x.shape[1] == like.width:
            identify(flat)
            data.identity = flat.identity
    return recipes.finished(data)


def _fill_targets(data: Data, y: Any, task: str | None, like: Schema | None) -> None:
    if y is None:
        return
    if task in (None, "multilabel") and are_label_lists(y):
        return fill_labels(data, list(y), like)
    names, y = getattr(y, "columns", None), np.asarray(y)
    if y.ndim == 2 and y.shape[1] > 1 and y.dtype.kind in "UO":
        y = _as_numbers(y)
    classes = None if task is None else task == "classification"
    data.y, data.classes = targets_of(y, classes, data.notes, bool(data.image_shape))
    if data.classes is None and (data.y.ndim == 2 or task == "multilabel"):
        data.y = data.y.reshape(len(y), -1)
        data.multilabel = is_multilabel(data.y, task)
        if like:
            data.targets = like.targets
        elif names is not None:
            data.targets = list(map(str, names))
        elif data.multilabel:
            data.targets = [f"label{i + 1}" for i in range(data.y.shape[1])]


def _as_numbers(y: Array) -> Array:
    """Several targets, which may be yes and no."""
    words = np.char.lower(np.char.strip(y.astype(str)))
    if np.isin(words, ["yes", "no", "true", "false"]).all():
        return np.isin(words, ["yes", "true"])
    try:
        return y.astype(float)
    except (TypeError, ValueError) as error:
        raise NnkitError(f"Several targets must be numbers, or yes and no ({error}).") from None


def picture_shape(x: Array, stated: str | None) -> Shape | None:
    """The shape of the pictures in `x`, or None if its rows are not pictures."""
    if stated:
        return None if stated.lower() == "none" else parse_shape(stated, math.prod(x.shape[1:]))
    shape = x.shape[1:] if x.ndim in (3, 4) else (28, 28) if x.shape[1:] == (784,) else None
    if shape is None or (x.dtype != np.uint8 and not _look_like_pixels(x, shape)):
        return None
    return shape[:2] if shape[2:] == (1,) else shape


def _look_like_pixels(x: Array, shape: Shape) -> bool:
    """Sequences have three axes too, but are seldom both near square and in a range of pixels."""
    if x.ndim == 3 and (min(shape) < 3 or max(shape) > 2 * min(shape)):
        return False
    highest = x.max()
    is_between_scales = x.ndim == 3 and 1.25 < highest < 64 and (x[:100] % 1).any()
    return bool(x.min() >= 0 and highest <= 255 and not is_between_scales)


def parse_shape(text: str, pixels: int | None = None) -> Shape:
    sides = [side.strip() for side in text.lower().replace(",", "x").split("x")]
    if len(sides) not in (2, 3) or not all(side.isdecimal() and int(side) for side in sides):
        raise NnkitError(f"--image-shape takes a size such as 28x28 or 32x32x3, not '{text}'.")
    shape = tuple(map(int, sides))
    if pixels is not None and math.prod(shape) != pixels:
        raise NnkitError(
            f"--image-shape {text} needs {math.prod(shape)} values a row, not {pixels}."
        )
    return shape[:2] if shape[2:] == (1,) else shape


def is_unit_scale(highest: float) -> bool:
    """Whether white is 1, not 255. Resizing or noise may take some pixels a little past it."""
    return bool(0 < highest < 2)


def as_pixels(x: Array) -> tuple[Array, list[str]]:
    """Pixels from 0 to 255, as bytes where that loses nothing, and a note if they were scaled."""
    if x.dtype == np.uint8:
        return x, []
    notes = []
    if x.min() >= 0 and is_unit_scale(x.max()):
        x = np.minimum(x * np.float32(255), 255)
        notes = ["Pixels ran from 0 to 1 and were multiplied by 255."]
    with np.errstate(invalid="ignore"):
        whole = np.rint(x).astype(np.uint8)
    is_whole = all(
        np.abs(x[i : i + 1024] - whole[i : i + 1024]).max() < 0.02 for i in range(0, len(x), 1024)
    )
    return (whole if is_whole else x), notes


def targets_of(
    y: Array, classes: bool | None, notes: list[str], of_pictures: bool = False
) -> tuple[Array, list[Any] | None]:
    """Class indices and the classes, or numbers and None."""
    y = y[:, 0] if y.shape[1:] == (1,) else y
    if y.dtype == object:
        y = np.array(y.tolist())
    if y.ndim == 0 or y.dtype == object or (y.dtype.kind == "f" and not np.isfinite(y).all()):
        raise NnkitError("y needs a target for each row, and none may be missing or infinite.")
    if (
        y.ndim == 2
        and classes is not False
        and np.isin(y, (0, 1)).all()
        and (y.sum(axis=1) == 1).all()
    ):
        return y.argmax(axis=1), list(range(y.shape[1]))  # one-hot rows
    if y.ndim > 1:
        if classes:
            raise NnkitError(f"Classes need one label for each row, but y has the shape {y.shape}.")
        return y, None
    numeric = y.dtype.kind in "uif"
    if classes is False and not (numeric or y.dtype == bool):
        raise NnkitError(f"The target holds text, such as '{y[0]}', so it cannot be a number.")
    labels, indices = np.unique(y, return_inverse=True)
    whole = numeric and bool((labels % 1 == 0).all())
    if classes is None:
        classes = not numeric or (whole and (of_pictures or _look_like_classes(labels, len(y))))
        if whole and len(labels) > 2 and not of_pictures:
            other = "regression" if classes else "classification"
            taken = f"{len(labels)} classes" if classes else "a number"
            notes.append(f"The target's whole numbers are taken as {taken} (else: --task {other}).")
    if not classes:
        return y, None
    if len(labels) > MAX_CLASSES:
        raise NnkitError(
            f"The target has {len(labels):,} different values, over the limit of {MAX_CLASSES:,} "
            "classes. Choose another --target, or --task regression."
        )
    return indices, (labels.astype(np.int64) if whole else labels).tolist()


def _look_like_classes(labels: Array, rows: int) -> bool:
    """Few values that repeat, or up to 100 that count from 0 or 1 without a gap."""
    count = len(labels)
    if count <= 2 or (count <= 20 and count <= rows / 3):
        return True
    return (
        count <= min(100, rows / 10) and labels[0] in (0, 1) and labels[-1] - labels[0] + 1 == count
    )
