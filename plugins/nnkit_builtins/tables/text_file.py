"""A table in CSV or similar text, read in chunks."""

from __future__ import annotations

import io
import itertools
import re
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nnkit import NnkitError
from nnkit.text import encoding_of
from nnkit_builtins.tables import layout as layouts
from nnkit_builtins.tables.cells import MISSING, number
from nnkit_builtins.tables.table import Table

if TYPE_CHECKING:
    from nnkit_builtins.tables import TableReader

SAMPLE_LINES, SAMPLE_CHARACTERS = 1000, 100_000
CELLS_PER_CHUNK = 2_000_000
WIDE = 200  # from this many numeric columns on, they are stored in the smallest type that fits


def read_text(content: bytes, options: TableReader, names: list[str], keep_gaps: bool) -> Table:
    encoding = options.encoding or encoding_of(content)

    def text() -> io.TextIOWrapper:
        try:
            file = io.TextIOWrapper(io.BytesIO(content), encoding)
        except LookupError:
            raise NnkitError(
                f"there is no --encoding '{encoding}'. Try utf-8, cp1252 or gbk."
            ) from None
        if file.read(1) != "\ufeff":
            file.seek(0)
        return file

    file = text()
    lines = file.readlines(SAMPLE_CHARACTERS)[:SAMPLE_LINES]
    lines += itertools.islice(file, max(0, 20 - len(lines)))
    if any("\0" in line for line in lines):
        raise NnkitError("it holds NUL bytes, so it is not plain text. Save it as CSV or .xlsx.")
    if "".join(lines[:1]).lstrip().lower().startswith(("<!doctype", "<html", "<?xml", "{", "[{")):
        raise NnkitError("it is a web page, XML or JSON. Save the table as CSV or .xlsx.")
    separator = (
        layouts.stated_separator(options.separator)
        if options.separator
        else layouts.find_separator(lines)
    )
    rows = list(layouts.rows_of(lines, separator))
    layout = layouts.find_layout(rows, options.has_header, options.skip_rows, names)
    body = rows[layout.first_row :]
    decimal = options.decimal or layouts.find_decimal(body)
    as_text = _text_columns(body, layout.width, decimal)
    # A cell that says NA must stay visible where each row needs an answer, even one of gaps alone.
    gaps = [""] if keep_gaps and layout.width < WIDE else list(MISSING)
    chunks = _chunks(
        text(),
        layout,
        sep=r"\s+" if separator == layouts.SPACE else separator,
        decimal=decimal if decimal != separator else ".",
        dtype=dict.fromkeys(as_text, object) or None,
        na_values=gaps,
    )
    frame = _as_bytes(text(), body, layout, separator)
    frame = pd.concat(list(chunks)) if frame is None else frame
    last = max((i for i, name in enumerate(layout.header or []) if name), default=layout.width - 1)
    if frame[last].isna().any():  # pandas fills a short row with gaps, as if its cells were empty
        _refuse_short_rows(text(), separator, layout.first_row, last + 1)
    told = [f"{layouts.SEPARATOR_NAMES.get(separator, repr(separator))} between cells"]
    told += ["decimal commas"] * (decimal == ",") + [encoding] * (
        encoding.lower() not in ("ascii", "utf-8", "utf-8-sig")
    )
    return Table(
        frame, layout.header, layouts.told(told, rows, layout), decimal, options.decimal is not None
    )


def _text_columns(rows: layouts.Rows, width: int, decimal: str) -> list[int]:
    """Columns whose spelling must be kept: words, and codes such as 007."""

    def is_plain_number(cell: str) -> bool:
        is_code = cell.isdecimal() and (len(cell) > 15 or (len(cell) > 1 and cell[0] == "0"))
        return cell in MISSING or (not is_code and number(cell, decimal) is not None)

    columns = itertools.zip_longest(*rows, fillvalue="")
    return [
        i
        for i, cells in enumerate(columns)
        if i < width and not all(is_plain_number(c.strip()) for c in set(cells))
    ]


def _as_bytes(
    file: io.TextIOWrapper, sample: layouts.Rows, layout: layouts.Layout, separator: str
) -> pd.DataFrame | None:
    """A wide table of nothing but pixels, which NumPy reads in a third of pandas' time."""
    if layout.width < WIDE or not sample or not all(cell.isdecimal() for cell in sample[0]):
        return None
    try:
        values = np.loadtxt(
            file, np.uint8, None, separator.strip(" ") or None, skiprows=layout.first_row, ndmin=2
        )
    except ValueError:
        return None
    frame = pd.DataFrame(
        values, range(layout.first_row + 1, layout.first_row + 1 + len(values)), copy=False
    )
    return frame if frame.shape[1] == layout.width else None


def _chunks(
    file: io.TextIOWrapper, layout: layouts.Layout, **dialect: Any
) -> Iterator[pd.DataFrame]:
    """The rows, each under its number in the file."""
    spare = layout.width  # one column more, since pandas can cut a long row short without a word
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.ParserWarning)
            for chunk in pd.read_csv(
                file,
                header=None,
                names=range(spare + 1),
                index_col=False,
                skiprows=layout.first_row,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                low_memory=False,
                chunksize=max(1, CELLS_PER_CHUNK // spare),
                **dialect,
            ):
                chunk.index += layout.first_row + 1
                if len(extra := chunk.pop(chunk.columns[-1]).dropna()):
                    raise _ragged(int(extra.index[0]), "more", spare)
                yield _compact(chunk)
    except pd.errors.ParserError as error:
        if line := re.search(r"in line (\d+), saw", str(error)):
            raise _ragged(int(line[1]), "more", spare) from None
        raise NnkitError(f"a quote is never closed, or the file is damaged ({error}).") from None


def _compact(chunk: pd.DataFrame) -> pd.DataFrame:
    """Pixels as bytes, before the next chunk is read."""
    numeric = chunk.select_dtypes("number")
    if numeric.shape[1] < WIDE:
        return chunk
    values, index = numeric.to_numpy(), chunk.index
    if values.dtype.kind == "f" and numeric.shape == chunk.shape:
        filled = ~np.isnan(values).all(axis=1)
        values, index = values[filled], index[filled]
    with np.errstate(invalid="ignore", over="ignore"):
        small = values.astype(np.uint8)
        if not np.array_equal(small, values):
            small = values.astype(np.float32) if not np.nanmax(np.abs(values)) > 2**24 else values
    compact = pd.DataFrame(small, index, numeric.columns, copy=False)
    return (
        compact
        if numeric.shape == chunk.shape
        else compact.join(chunk.drop(columns=numeric.columns))[chunk.columns]
    )


def _refuse_short_rows(file: io.TextIOWrapper, separator: str, first_row: int, width: int) -> None:
    for place, row in enumerate(layouts.rows_of(file, separator)):
        if place >= first_row and len(row) < width and any(map(str.strip, row)):
            raise _ragged(place + 1, f"only {len(row)}", width, row[0])


def _ragged(row: int, count: str, width: int, start: str = "") -> NnkitError:
    return NnkitError(
        f"row {row}{start and f' ({start[:30]!r})'} has {count} cells, "
        f"where the table has {width}. "
        "Mend or remove that row, or give --separator or --skip-rows."
    )
