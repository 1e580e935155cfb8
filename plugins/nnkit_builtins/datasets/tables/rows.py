"""Which of a file's rows are data."""

import re

import numpy as np

from nnkit import Array
from nnkit.errors import counted
from nnkit_builtins.datasets.tables.cells import tidy
from nnkit_builtins.datasets.tables.table import Table

TOTAL = re.compile(r"(?i)\s*(grand )?(totals?|sum|mean|average):?\s*")


def keep_data_rows(table: Table, is_predicting: bool) -> None:
    """Predictions are matched to rows by their place, so they lose only padding and headers."""
    if set(table.frame.dtypes) == {np.dtype(np.uint8)}:
        return
    _drop_repeated_headers(table)
    filled = table.frame.notna().to_numpy()
    used = np.asarray(filled.any(axis=1))
    if not table.column(0).is_numeric:
        alone = np.flatnonzero(filled[:, 0] & ~filled[:, 1:].any(axis=1))
        used[alone] = [bool(str(cell).strip()) for cell in table.frame.iloc[alone, 0]]
    if not is_predicting:
        table.keep_rows(used)
        _drop_total(table, filled if used.all() else filled[used])
    elif len(table.names) > 1 and (padding := int(used[::-1].argmax())):
        table.keep_rows(np.arange(len(used)) < len(used) - padding)
        table.notes.append(f"Left out {counted(padding, 'empty row')} at the end.")


def _drop_repeated_headers(table: Table) -> None:
    """Files that were joined end to end have them."""
    named = [place for place, heading in enumerate(table.headings) if heading]
    if len(named) < 2 or any(table.column(place).is_numeric for place in named):
        return
    rows = np.arange(len(table.frame))
    for place in reversed(named):
        cells = table.frame.iloc[rows, place]
        heading = table.headings[place]
        same = [cell for cell in cells.unique() if tidy(cell).strip('\ufeff"') == heading]
        rows = rows[cells.isin(same)]
    if len(rows):
        table.keep_rows(~np.isin(np.arange(len(table.frame)), rows))
        table.notes.append(f"Left out {counted(len(rows), 'repeated header row')}.")


def _drop_total(table: Table, filled: Array) -> None:
    first = table.frame.iloc[:, int(filled[-1].argmax())]
    word = str(first.iloc[-1])
    if len(first) < 3 or not TOTAL.fullmatch(word) or (first == word).sum() > 1:
        return
    # A rating such as Average is a whole row, and its numbers are its own.
    if (filled[:-1].all(axis=0) & ~filled[-1]).any() or _sums_up(table):
        table.notes.append(f"Left out row {first.index[-1]}, '{word}', which sums up the others.")
        table.keep_rows(np.arange(len(first)) < len(first) - 1)


def _sums_up(table: Table) -> bool:
    """Whether at least half of the last row's numbers are the sum or mean of those above."""
    matches = []
    for place in range(len(table.names)):
        column = table.column(place)
        numbers = column.floats(column.commonest_unit())
        above = numbers[:-1][np.isfinite(numbers[:-1])]
        if np.isfinite(numbers[-1]) and len(above):
            totals = np.array([above.sum(), above.mean()])
            rounded = [totals.round(digits) for digits in range(3)]
            matches.append(bool(np.isclose(numbers[-1], [totals, *rounded], rtol=1e-3).any()))
    return sum(matches) * 2 >= len(matches) > 0
