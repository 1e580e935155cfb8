"""What a column holds: numbers, categories, or something that a network is better off without."""

import re

import numpy as np

from nnkit import Array
from nnkit_builtins.tables import cells
from nnkit_builtins.tables.table import Column

ID_NAME = re.compile(
    r"(?i:(.*[\W_])?id|index|row|unnamed: 0|.*(passenger|image|user|customer)id)|.*[a-z]I[Dd]"
)
MOST_CATEGORIES = 1000
USED = ("number", "category", "date")


def kind_of(column: Column) -> str:
    """One of `number` and `category`, or why the column is left out."""
    if column.series.dtype.kind in "Mm":
        return "dates"
    if not column.is_numeric and not any(column.texts):
        return "empty"
    if is_id(column):
        return "id"
    if not column.is_numeric and (kind := kind_of_text(column)):
        return kind
    numbers = column.numbers(f"; else give --categories or --drop '{column.name}'")
    known = numbers[~np.isnan(numbers)]
    return "empty" if not len(known) else "constant" if known.min() == known.max() else "number"


def is_id(column: Column) -> bool:
    """Named like an id and hardly repeating, or serial numbers under a name that may be an id's."""
    rows, heading = len(column.series), column.table.headings[column.place]
    if ID_NAME.fullmatch(heading):
        return column.series.nunique() > rows / 2
    is_first = not heading and not column.place and len(column.table.names) > 2
    if not column.is_numeric or not (is_first or heading.lower().endswith("id")):
        return False
    numbers = column.series.to_numpy(np.float64, na_value=np.nan)
    if not np.isfinite(numbers).all() or (numbers % 1).any() or len(np.unique(numbers)) < rows:
        return False
    return (is_first and column.table.has_header) or (rows >= 30 and np.ptp(numbers) < 2 * rows)


def kind_of_text(column: Column) -> str | None:
    """None for a column that is meant as numbers, whether or not every cell is one."""
    texts, counts, values = column.texts, column.counts, column.values
    words = np.flatnonzero(np.isinf(values))
    if not len(words) and np.isfinite(values).any():
        return None
    known = counts[~np.isnan(values)].sum()
    tried = words[:: 1 + len(words) // 1000]  # an even sample stands for many
    scale = counts[words].sum() / max(counts[tried].sum(), 1)
    if scale * sum(counts[i] for i in tried if cells.DATE.fullmatch(texts[i])) > known / 2:
        return "dates"
    units = {match and match[1] for match in (cells.WITH_UNIT.fullmatch(texts[i]) for i in tried)}
    if len(words) > 10 and len(units) == 1 and None not in units:
        return None
    distinct_numbers = np.isfinite(values).sum()
    number_like = scale * sum(counts[i] for i in tried if cells.NUMBER_LIKE.fullmatch(texts[i]))
    numeric = counts[np.isfinite(values)].sum() + number_like
    # Levels such as 2, 3, 4, 5more are categories, and codes such as a ticket's have many words.
    is_levels = (
        distinct_numbers <= 10
        and not number_like
        and counts[words].min(initial=known) >= max(3, 0.04 * known)
    )
    is_codes = numeric < 0.9 * known and len(words) > 5 and not number_like
    if numeric > known / 2 and not is_levels and not is_codes:
        return None
    if distinct_numbers > 20 and len(words) <= 2:  # numbers among a word that marks their gaps
        return None
    levels, filled = sum(map(bool, texts)), counts[[bool(text) for text in texts]].sum()
    if levels == 1 and filled == len(column.series):
        return "constant"
    is_free = (
        levels > MOST_CATEGORIES or (levels > filled / 2 and levels > 20) or levels == filled >= 8
    )
    return "free text" if is_free else "category"


def suspected_code(numbers: Array) -> float | None:
    """A value such as -200 or 9999 that repeats far outside the others, as a code for gaps does."""
    known = numbers[~np.isnan(numbers)]
    for code in (known.min(initial=0), known.max(initial=0)):
        if not re.fullmatch(r"-9+|-[1-9]00+|999+", f"{code:g}"):
            continue
        others = known[known != code]
        if len(known) - len(others) >= 2 and len(np.unique(others[:1000])) > 5:
            gap = np.abs(others - code).min()
            if gap > np.ptp(others) or (code < 0 <= others.min()):
                return float(code)
    return None
