"""What a column holds: numbers, categories, or something that a network is better off without."""

import re

import numpy as np

from nnkit import Array
from nnkit_builtins.datasets.tables import cells, ids
from nnkit_builtins.datasets.tables.categories import are_booleans
from nnkit_builtins.datasets.tables.column import Column

CODE_NAME = re.compile(r"(?i)(.*[\W_])?(zip|post(al)?)[\W_]?code|(.*[\W_])?(zip|plz)")
USED = ("number", "category", "date")
ROW_NUMBERS = "row numbers"
SAMPLE_ROWS = 2000


def kind_of(column: Column) -> str:
    """One of `number` and `category`, or why the column is left out."""
    if column.series.dtype.kind in "Mm":
        return "dates"
    if not column.is_categorical and ids.is_id(column):
        return "id"
    if kind := _left_out_by_a_sample(column):
        return kind
    if not column.is_numeric and not any(column.texts):
        return "empty"
    if column.is_categorical or _holds_codes(column):
        return "category"
    if not column.is_numeric and (kind := kind_of_text(column)):
        if kind == "constant":
            column.refuse_errors()
        return kind
    column.table.learn_unit(column.place)
    numbers = column.numbers(f"; else give --categories or --drop '{column.name}'")
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    if not low < high:
        return "empty" if np.isnan(low) else "constant"
    is_plain = column.place not in column.table.units
    return ROW_NUMBERS if is_plain and ids.numbers_the_rows(column) else "number"


def _left_out_by_a_sample(column: Column) -> str | None:
    """Judging each of a million different dates or comments would take seconds."""
    rows = len(column.series)
    if column.is_numeric or column.is_categorical or rows < 10 * SAMPLE_ROWS:
        return None
    kind = kind_of_text(Column(column.table, column.place, rows // SAMPLE_ROWS))
    is_unused = kind in ("dates", "free text") and column.series.nunique() > 0.8 * rows
    return kind if is_unused else None


def _holds_codes(column: Column) -> bool:
    """Named like a postcode or an id, with values that repeat: their size means nothing."""
    heading = column.table.headings[column.place]
    is_id = ids.ID_NAME.fullmatch(heading) and not ids.is_index_name(column)
    is_named = is_id or CODE_NAME.fullmatch(heading)
    return bool(is_named) and 2 < column.series.nunique() <= len(column.series) / 2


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
    if len(texts) < 50 and are_booleans(spelt := set(texts) - {""}):
        return "category" if len(spelt) > 1 or known < len(column.series) else "constant"
    if len(words) and _are_amounts({texts[i]: counts[i] for i in tried}, np.isfinite(values).sum()):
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
    if distinct_numbers > 20 and len(words) <= 2:  # numbers among a word that marks missing ones
        return None
    levels, filled = sum(map(bool, texts)), counts[[bool(text) for text in texts]].sum()
    if levels == 1 and filled == len(column.series):
        return "constant"
    is_free = (levels > filled / 2 and levels > 20) or levels == filled >= 8
    return "free text" if is_free else "category"


def _are_amounts(words: dict[str, int], plain: int) -> bool:
    """Whether the counted words, beside so many distinct plain numbers, are numbers with a unit."""
    amounts = [(word, *cells.split_unit(word)) for word in words]
    amounts = [(word, digits, unit) for word, digits, unit in amounts if unit]
    units = {unit for _, _, unit in amounts}
    # One letter straight after a whole number makes a code too: 4G, or the seat 12A.
    are_codes = all(re.fullmatch(r"\d+[^\W\d]", word) for word, _, _ in amounts)
    if len(units) == 1 and len(amounts) == len(words) and plain <= 1:
        return len(words) > 10 or not are_codes
    # Several units or stray words are a mistake among measurements, but not among a few levels.
    are_measured = len(amounts) > 10 or any(re.search(r"[.,]\d", n) for _, n, _ in amounts)
    are_codes = are_codes and len(units) > 1 and all(map(str.isupper, units))
    are_most = sum(words[word] for word, _, _ in amounts) >= 0.8 * sum(words.values())
    return are_measured and are_most and not are_codes and len(units) <= 5


def suspected_code(numbers: Array) -> float | None:
    """A value such as -200 or 9999 that repeats far outside the others, as a missing code does."""
    for code in (np.fmin.reduce(numbers, initial=0), np.fmax.reduce(numbers, initial=0)):
        if not re.fullmatch(r"-9+|-[1-9]00+|999+", f"{code:g}"):
            continue
        known = numbers[~np.isnan(numbers)]
        others = known[known != code]
        if len(known) - len(others) >= 2 and len(np.unique(others[:1000])) > 5:
            distance = np.abs(others - code).min()
            if distance > np.ptp(others) or (code < 0 <= others.min()):
                return float(code)
    return None
