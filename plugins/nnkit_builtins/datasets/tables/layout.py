"""A table's separator and header, judged from its first rows."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nnkit import NnkitError, Schema
from nnkit.errors import counted
from nnkit_builtins.datasets.tables.cells import (
    MISSING,
    MISSING_AMONG_NUMBERS,
    is_value,
    name_key,
    tidy,
)

if TYPE_CHECKING:
    from nnkit_builtins.datasets.tables import TableReader

Rows = list[list[str]]
MAX_COLUMNS = 20_000
SPACE = " "
SEPARATOR_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", SPACE: "spaces"}
# The two rows that Orange writes under the names.
ORANGE_TYPES = {"c", "continuous", "d", "discrete", "s", "string", "t", "time"}
ORANGE_ROLES = {"", "c", "class", "m", "meta", "i", "ignore", "w", "weight"}


@dataclass
class Layout:
    first_row: int  # of the data, from 0
    header: list[str] | None
    width: int
    header_rows: int = 0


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


def find_separator(lines: list[str], decimal: str | None) -> str:
    """The mark that cuts most rows into the same number of cells."""
    fractions = {}
    for mark in SEPARATOR_NAMES:
        widths = [len(row) for row in rows_of(lines, mark) if any(map(str.strip, row))]
        counts = Counter(width for width in widths if width > 1)
        fractions[mark] = max(counts.values(), default=0) / max(len(widths), 1)
    # Commas that all stand inside numbers such as 1,5 are decimal marks, not separators.
    words = [
        word
        for line in lines[len(lines) // 2 :]
        for word in re.split(r"[\s;|]+", line)
        if "," in word
    ]
    others = max(fraction for mark, fraction in fractions.items() if mark != ",")
    is_one_column = decimal == "," and "," not in "".join(lines[:1])
    names_have_commas = re.fullmatch(r"(\w+,)+[^\W\d]\w*\s*", "".join(lines[:1]))
    if (is_one_column or (others >= 0.5 and not names_have_commas)) and all(
        re.fullmatch(r'"?-?[\d.]+,\d+([eE][-+]?\d+)?"?', word) for word in words
    ):
        fractions[","] = 0
    fractions[SPACE] *= 0.5  # spaces also stand between words, so any other mark that fits wins
    best = max(fractions, key=lambda mark: fractions[mark])
    return best if fractions[best] >= 0.25 else ";" if is_one_column else ","


def find_layout(
    rows: Rows, options: TableReader, like: Schema | None, names: Collection[str]
) -> Layout:
    """Where the table starts. `names` are column names that a header is expected to hold."""
    has_header, skip_rows = options.has_header, options.skip_rows
    if max(map(len, rows), default=0) > MAX_COLUMNS:
        raise NnkitError(f"it has more columns than the limit of {MAX_COLUMNS:,}.")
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
    known = {name_key(name) for name in names if not name.strip().lstrip("-").isdecimal()}
    if has_header is None:
        has_header = bool(known & set(map(name_key, first))) or _is_header(first, rest, numeric)
    if not has_header:
        while place > (skip_rows or 0) and rows[place - 1] == [""] * width:
            place -= 1  # a row of empty cells has an answer too
        return Layout(place, None, width)
    missing = {*options.missing, *(like.details.get("missing", []) if like else [])}
    count = 1 + _further_headers(rows[place + 1 :], numeric, missing)
    first = max(rows[place : place + count], key=lambda row: len(known & set(map(name_key, row))))
    if rest and len(first) == width - 1 and any(row[-1].strip() for row in rest):
        first = ["", *first]  # R leaves the column of row names without a heading
    return Layout(place + count, [tidy(name) for name in first], max(width, len(first)), count)


def _further_headers(rows: Rows, numeric: list[int], missing: set[str]) -> int:
    """How many of the rows under the header hold units, types or other names."""
    top = [[tidy(cell) for cell in row] for row in rows[:3]]
    if len(top) == 3:
        types, roles = {cell for cell in top[0] if cell and " " not in cell}, set(top[1])
        if types and types <= ORANGE_TYPES and roles <= ORANGE_ROLES and roles & {"", "class"}:
            return 2
    no_words = {*MISSING, *MISSING_AMONG_NUMBERS, *missing, "unknown", "missing", "inf", "-inf"}
    for count, row in enumerate(top[:-1]):
        cells = {i: cell for i, cell in enumerate(row) if not no_words & {cell, cell.lower()}}
        if (
            sum(i in cells for i in numeric) < 2  # one word is as likely a mistake in the data
            or any(is_value(cell) or cell.startswith("#") for cell in cells.values())
            or any(
                other[i].strip() == cell
                for other in rows[count + 1 :]
                for i, cell in cells.items()
                if i < len(other)
            )
        ):
            return count
    return max(len(top) - 1, 0)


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
    # An incomplete row is still data, and a row of the table's width may be a sparse header.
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
    above = rows[: layout.first_row - layout.header_rows]
    count = layout.header_rows
    facts.append(["no header", "a header", f"a header of {count} rows"][min(count, 2)])
    if any(cell.strip() for row in above for cell in row):
        facts.append(f"{counted(len(above), 'line')} above it skipped")
    return f"Read with {', '.join(facts)}."
