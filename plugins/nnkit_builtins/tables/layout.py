"""A table's separator, header and decimal mark, judged from its first rows."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest

from nnkit import NnkitError
from nnkit.errors import counted
from nnkit_builtins.tables.cells import MISSING, THOUSANDS, is_value, name_key, tidy

Rows = list[list[str]]
MOST_COLUMNS = 20_000
SPACE = " "
SEPARATOR_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", SPACE: "spaces"}


@dataclass
class Layout:
    first_row: int  # of the data, from 0
    header: list[str] | None
    width: int


def rows_of(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == SPACE:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def stated_separator(text: str) -> str:
    names = {name.removesuffix("s"): mark for mark, name in SEPARATOR_NAMES.items()} | {"\\t": "\t"}
    separator = names.get(text.lower().removesuffix("s"), text)
    if len(separator) != 1 or separator in '"\r\n':
        raise NnkitError(f"--separator takes one character, tab or space, not '{text}'.")
    return separator


def find_separator(lines: list[str]) -> str:
    """The mark that cuts most rows into the same number of cells."""
    shares = {}
    for mark in SEPARATOR_NAMES:
        widths = [len(row) for row in rows_of(lines, mark) if any(map(str.strip, row))]
        counts = Counter(width for width in widths if width > 1)
        shares[mark] = max(counts.values(), default=0) / max(len(widths), 1)
    # Commas that all stand inside numbers such as 1,5 are decimal marks, not separators.
    words = [
        word
        for line in lines[len(lines) // 2 :]
        for word in re.split(r"[\s;|]+", line)
        if "," in word
    ]
    others = max(share for mark, share in shares.items() if mark != ",")
    if others >= 0.5 and all(
        re.fullmatch(r'"?-?[\d.]+,\d+([eE][-+]?\d+)?"?', word) for word in words
    ):
        shares[","] = 0
    shares[SPACE] *= 0.5  # spaces also stand between words, so any other mark that fits wins
    best = max(shares, key=lambda mark: shares[mark])
    return best if shares[best] >= 0.25 else ","


def find_decimal(rows: Rows) -> str:
    """A comma only where some number shows it beyond doubt: 1,234 could be either."""
    cells = [cell.strip() for row in rows for cell in row if "," in cell or "." in cell]
    marks = Counter(
        match[1]
        for cell in cells
        if (match := re.fullmatch(r"[-+]?\d*([.,])\d+([eE][-+]?\d+)?", cell))
        and not THOUSANDS.fullmatch(cell)
    )
    decimal = "," if marks[","] > marks["."] else "."
    for place, column in enumerate(zip_longest(*rows, fillvalue=""), start=1):
        # 955 beside 1,046 and no other kind of decimals: the mark most likely groups thousands.
        marked = [cell.strip() for cell in column if decimal in cell]
        if marked and all(THOUSANDS.fullmatch(cell) and cell.index(decimal) < 3 for cell in marked):
            hundreds = {cell for cell in column if re.fullmatch(r"\s*[1-9]\d\d\s*", cell)}
            if len(hundreds) > 1:
                raise NnkitError(
                    f"in column {place}, "
                    f"the mark in '{marked[0]}' may stand before decimals or between "
                    "thousands. Say which mark is the decimal one, with --decimal . or --decimal ,"
                )
    return decimal


def find_layout(
    rows: Rows, has_header: bool | None, skip_rows: int | None, names: Collection[str]
) -> Layout:
    """Where the table starts. `names` are column names that a header is expected to hold."""
    if max(map(len, rows), default=0) > MOST_COLUMNS:
        raise NnkitError(f"it has more columns than the limit of {MOST_COLUMNS:,}.")
    filled = [
        (i, row) for i, row in enumerate(rows) if i >= (skip_rows or 0) and any(map(str.strip, row))
    ]
    if not filled:
        raise NnkitError("it has no rows.")
    widths = Counter(len(row) for _, row in filled)
    width = max(widths, key=lambda count: (widths[count], count))
    lower = [row for _, row in filled[len(filled) // 2 :][:30] if len(row) == width]
    columns = [
        [cell for cell in map(tidy, column) if cell not in MISSING]
        for column in zip(*lower, strict=True)
    ]
    numeric = [i for i, cells in enumerate(columns) if sum(map(is_value, cells)) > len(cells) / 2]
    used = sum(map(bool, columns))
    if skip_rows is None:
        filled = filled[_titles([row for _, row in filled[:50]], width, numeric, used) :]
    (place, first), rest = filled[0], [row for _, row in filled[1:]]
    if has_header is None:
        known = {name_key(name) for name in names if not name.strip().lstrip("-").isdecimal()}
        has_header = bool(known & set(map(name_key, first))) or _is_header(first, rest, numeric)
    if not has_header:
        return Layout(place, None, width)
    if rest and len(first) == width - 1 and any(row[-1].strip() for row in rest):
        first = ["", *first]  # R leaves the column of row names without a heading
    return Layout(place + 1, [tidy(name) for name in first], max(width, len(first)))


def _titles(rows: Rows, width: int, numeric: list[int], used: int) -> int:
    """How many rows stand above the header, or above the data if there is none."""
    above = []
    for row in rows:
        cells = [tidy(cell) for cell in row]
        values = sum(is_value(cells[i]) for i in numeric if i < len(cells))
        is_full = len(row) >= width - (width > 3) and sum(map(bool, cells)) > used / 2
        if is_full and (values > len(numeric) / 2 or not numeric):
            break
        above.append(
            (
                len(set(filter(None, cells))) if is_full and not cells[0].startswith("# ") else 0,
                values,
            )
        )
    fullest = max((names for names, _ in above), default=0)
    if fullest:
        return [names for names, _ in above].index(fullest)
    # A row with gaps is still data, and a row of the table's width may be a sparse header.
    sparse = (i for i, (_, values) in enumerate(above) if values and len(rows[i]) == width)
    return min(next(sparse, len(above)), len(rows) - 1)


def _is_header(row: list[str], rest: Rows, numeric: list[int]) -> bool:
    cells = [tidy(cell) for cell in row]
    tops = [cells[i] for i in numeric if i < len(cells) and cells[i] not in MISSING]
    words = [top for top in tops if not is_value(top)]
    counted = [int(top) for top in tops if top.isdecimal()]
    if len(counted) >= 3 and counted == list(range(counted[0], counted[0] + len(counted))):
        # Columns named 0, 1, 2, as pandas writes them, or after years.
        nameless = counted[0] == 0 and (len(counted) >= 4 or len(counted) == len(cells))
        if rest and (words or nameless or 1900 <= counted[0] <= 2100):
            return True
    if numeric:
        return len(words) > len(tops) / 2 or (
            len(tops) == 2 and len(words) == 1 and not counted[1:] and tops[0] in words
        )
    # In a table of text alone, a heading is a word that its column does not use again.
    repeated = sum(
        any(cell == tidy(other[i]) for other in rest if i < len(other))
        for i, cell in enumerate(cells)
    )
    return bool(rest) and repeated < len(cells) / 2


def told(facts: list[str], rows: Rows, layout: Layout) -> str:
    """The note that says how a table was read."""
    above = rows[: layout.first_row - bool(layout.header)]
    facts.append("a header" if layout.header else "no header")
    if any(cell.strip() for row in above for cell in row):
        facts.append(f"{counted(len(above), 'line')} above it skipped")
    return f"Read with {', '.join(facts)}."
