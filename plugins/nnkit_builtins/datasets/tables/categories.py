"""A column's cells as categories: which spellings are one, and which category of a model's."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np

from nnkit import Array
from nnkit_builtins.datasets.tables import cells
from nnkit_builtins.datasets.tables.column import Column


def categories_of(column: Column, known: Collection[str] = ()) -> tuple[Array, dict[str, str]]:
    """Each row's category (-1 if missing), and the sorted keys with their commonest spellings."""
    keys = [text and cells.category_key(text, column.table.decimal.mark) for text in column.texts]
    matches = _matches(set(keys) - {""}, set(known) - {""})
    return coded(column, [matches.get(key, key) for key in keys])


def coded(column: Column, keys: list[str]) -> tuple[Array, dict[str, str]]:
    """The same, given the key of each distinct cell."""
    column.refuse_errors()
    counts: dict[str, Counter[str]] = {key: Counter() for key in sorted(set(keys) - {""})}
    for key, text, count in zip(keys, column.texts, column.counts, strict=True):
        if key:
            counts[key][text] += count
    places = {key: i for i, key in enumerate(counts)}
    lookup = np.array([*(places.get(key, -1) for key in keys), -1])
    spellings = {key: min((-n, text) for text, n in c.items())[1] for key, c in counts.items()}
    return lookup[column.codes], spellings


def _matches(keys: set[str], known: set[str]) -> dict[str, str]:
    """The keys that stand for another: spellings of a boolean, and codes that lost their zeros."""
    chosen = known or keys
    if are_booleans(chosen) and (known or len(set(map(cells.truth, keys))) == 2):
        by_truth = {cells.truth(key): key for key in sorted(chosen)}
        return {key: by_truth.get(cells.truth(key), key) for key in keys - known}
    # Spreadsheets and pandas turn 007 into 7, but nothing turns 7 into 007.
    lost = Counter(map(cells.loose_key, known))
    return {
        plain: key
        for key in known - keys
        if lost[plain := cells.loose_key(key)] == 1 and plain not in known
    }


def are_booleans(texts: Collection[str]) -> bool:
    """Y beside T is no second spelling: then the letters are codes."""
    if not texts or any(cells.truth(text) is None for text in texts):
        return False
    letters = {text.lower() for text in texts}
    return not (letters >= {"y", "t"} or letters >= {"n", "f"})


def na_is_a_code(column: Column) -> bool:
    """Whether NA stands among codes like it, as Namibia does among countries."""
    if column.is_numeric or "NA" not in column.spellings:
        return False
    others = set(column.texts) - {"", "NA"}
    return column.is_categorical or (
        not are_booleans(others)
        and all(re.fullmatch("[A-Z]{2,5}", text) for text in others)
        and sum(len(text) == 2 for text in others) * 2 >= len(others) > 0
    )
