"""Columns that name or number the rows."""

import re

import numpy as np

from nnkit import Array
from nnkit_builtins.datasets.tables.column import Column

_INDEX = r"index|row|level_0|unnamed: 0(\.\d+)*"
ID_NAME = re.compile(
    rf"(?i:(.*[\W_])?id|{_INDEX}|.*(passenger|image|user|customer)id)|.*[a-z]I[Dd]"
)
INDEX_NAME = re.compile(rf"(?i:{_INDEX}|#|(s[lr]?\W*)?n[or]\.?|row\W?n\w+)|X(\.\d+)?|\.\.\.1|")
MIN_DENSITY = 0.1  # the fraction of a numbering that is left when rows have been removed
MAX_CHANCE, MAX_CHANCE_IF_NAMED = 1e-6, 0.05


def is_id(column: Column) -> bool:
    """Named like an id, and hardly repeating."""
    heading = column.table.headings[column.place]
    return bool(ID_NAME.fullmatch(heading)) and column.series.nunique() > len(column.series) / 2


def is_index_name(column: Column) -> bool:
    table = column.table
    return table.has_header and bool(INDEX_NAME.fullmatch(table.headings[column.place]))


def id_rank(column: Column) -> int:
    """Lowest for the column that names rows best."""
    if is_index_name(column):
        return 3
    return 2 if not is_id(column) else column.name.lower() != "id"


def numbers_the_rows(column: Column) -> bool:
    """Whole numbers so close together that measurements would have repeated, in any order."""
    numbers, rows = column.floats(), len(column.series)
    heading = column.table.headings[column.place]
    if (np.nan_to_num(numbers[:100], posinf=0.5, neginf=0.5) % 1).any():
        return False
    known = np.isfinite(numbers)
    numbers = numbers[known]
    if len(numbers) <= rows / 2 or not 0 < np.ptp(numbers) < 2**53 or (numbers % 1).any():
        return False
    if re.search(r"(?i)year|^yr$|jahr", heading) and numbers.min() > 1000 and numbers.max() < 2200:
        return False
    if column.table.has_header and not heading and not column.place:  # pandas' index
        return len(np.unique(numbers)) >= rows / 2
    offsets, span = (numbers - numbers.min()).astype(np.int64), np.ptp(numbers) + 1
    if span * MIN_DENSITY > rows:
        return False
    counts = np.bincount(offsets)
    distinct = np.flatnonzero(counts)
    if len(distinct) < max(rows / 2, span * MIN_DENSITY) or np.gcd.reduce(distinct) > 1:
        return False
    chance = np.exp(np.log1p(-np.arange(len(distinct)) / span).sum())
    if chance > (MAX_CHANCE_IF_NAMED if is_index_name(column) else MAX_CHANCE):
        return False
    return _repeats_are_copies(column, np.flatnonzero(known), offsets, counts)


def _repeats_are_copies(column: Column, rows: Array, offsets: Array, counts: Array) -> bool:
    """Whether a number repeats only where its whole row does."""
    repeated = np.flatnonzero(counts > 1)
    return all(
        len(column.table.frame.iloc[rows[np.isin(offsets, some)]].drop_duplicates()) == len(some)
        for some in (repeated[:5], repeated)  # a few settle it for measurements
        if len(some)
    )
