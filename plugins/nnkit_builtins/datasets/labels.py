"""Several labels for each row, as a matrix of zeros and ones."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from nnkit import Data, NnkitError, Schema
from nnkit.errors import listing

MAX_LABELS = 1000


def are_label_lists(y: Any) -> bool:
    """Whether the rows are sets, or lists that make no matrix of numbers and no single column."""
    if getattr(y, "dtype", np.dtype(object)).kind != "O" or getattr(y, "ndim", 1) != 1:
        return False
    rows = list(y) if isinstance(y, Collection) else []
    if not rows or not all(isinstance(row, list | tuple | set | frozenset) for row in rows):
        return False
    sizes = set(map(len, rows))
    is_text = sizes != {1} and any(isinstance(label, str) for label in rows[0])
    return len(sizes) > 1 or is_text or isinstance(rows[0], set | frozenset)


def fill_labels(data: Data, rows: Sequence[Collection[Any]], like: Schema | None) -> None:
    """A model's labels keep their places. Letter case does not tell labels apart."""
    spellings = {text.casefold(): text for text in sorted({str(x) for row in rows for x in row})}
    names = like.targets if like and like.targets else [*map(spellings.get, sorted(spellings))]
    if not 0 < len(names) <= MAX_LABELS:
        raise NnkitError(f"The target has {len(names):,} labels. It needs 1 to {MAX_LABELS:,}.")
    places = {str(name).casefold(): i for i, name in enumerate(names)}
    data.y = np.zeros((len(rows), len(names)))
    for i, row in enumerate(rows):
        keys = (str(label).casefold() for label in row)
        data.y[i, [places[key] for key in keys if key in places]] = 1
    if unknown := [text for key, text in spellings.items() if key not in places]:
        data.notes.append(f"Labels not seen in training are left out: {listing(unknown, 8)}.")
    data.targets, data.multilabel, data.classes = list(map(str, names)), True, None


def is_multilabel(y: Any, task: str | None) -> bool:
    """Of a matrix of numbers."""
    is_binary = bool(((y == 0) | (y == 1)).all())
    if task in ("classification", "multilabel") and not is_binary:
        raise NnkitError("Several targets can be labels only if each holds just 0 and 1.")
    return is_binary and task != "regression"
