"""A table in CSV or similar text, read in chunks."""

from __future__ import annotations

import copy
import io
import itertools
import re
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nnkit import NnkitError, Schema
from nnkit.text import encoding_of
from nnkit_builtins.datasets.tables import layout as layouts
from nnkit_builtins.datasets.tables.cells import CODE, MISSING, TARGET_NAMES, name_key, number
from nnkit_builtins.datasets.tables.decimals import choose_decimal
from nnkit_builtins.datasets.tables.ids import ID_NAME
from nnkit_builtins.datasets.tables.table import Table

if TYPE_CHECKING:
    from nnkit_builtins.datasets.tables import TableReader

SAMPLE_LINES, SAMPLE_CHARACTERS = 1000, 100_000
CELLS_PER_CHUNK = 2_000_000
WIDE = 200  # from this many numeric columns on, they are stored in the smallest type that fits


def read_text(content: bytes, options: TableReader, like: Schema | None, names: list[str]) -> Table:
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
    details, is_predicting = like.details if like else {}, not options.needs_targets
    if options.skip_rows is None and (start := _arff_start(text())):
        if details.get("header", True):
            raise NnkitError(
                f"it is ARFF. Save it as CSV, or give --skip-rows {start} to read it without names."
            )
        options = copy.copy(options)
        options.skip_rows = start
    expected = options.decimal or details.get("decimal") or details.get("shown_decimal")
    separator = (
        layouts.stated_separator(options.separator)
        if options.separator
        else layouts.find_separator(lines[options.skip_rows :], expected)
    )
    rows = list(layouts.rows_of(lines, separator))
    layout = layouts.find_layout(rows, options, like, names)
    body = rows[layout.first_row :]
    decimal = choose_decimal(body, layout.header, options.decimal, like, separator)
    as_text = _text_columns(body, layout.width, decimal.mark)
    as_text |= _likely_names(body, layout, options, like)
    if decimal.mark == separator:  # pandas would take a late 8.500 for 8.5
        as_text = set(range(layout.width))
    dialect = {
        "sep": r"\s+" if separator == layouts.SPACE else separator,
        "decimal": decimal.mark if decimal.mark != separator else ".",
    }
    # A cell that says NA must stay visible in text, and where each row needs an answer.
    missing = [""] if is_predicting and layout.width < WIDE else list(MISSING)
    na_values = {i: [""] if i in as_text else missing for i in range(layout.width + 1)}
    pixels = None if as_text else _as_bytes(text(), body, layout, separator)
    chunks = _chunks(
        text(),
        layout,
        dtype=dict.fromkeys(as_text, object) or None,
        na_values=na_values if as_text else missing,
        **dialect,
    )
    frame = pd.concat([_compact(c, is_predicting) for c in chunks]) if pixels is None else pixels
    last = max((i for i, name in enumerate(layout.header or []) if name), default=layout.width - 1)
    if frame[last].isna().any():  # pandas pads a short row, as if its cells were empty
        blank = _blank_lines(text(), separator, layout.first_row, last + 1)
        # With one column, a blank line between rows is an empty cell, unless every line has one.
        if layout.width == 1 and b"\r\r\n" not in content:
            end = max(frame.index.difference(blank), default=0)
            blank = [row for row in blank if row > end]
        frame = frame.drop(index=blank, errors="ignore") if blank and is_predicting else frame

    def reread(places: list[int]) -> pd.DataFrame:
        places = [place for place in places if place not in as_text]
        if not places or pixels is not None:
            return pd.DataFrame()
        return pd.concat(
            _chunks(text(), layout, usecols=places, dtype=object, na_values=[""], **dialect)
        )

    told = [f"{layouts.SEPARATOR_NAMES.get(separator, repr(separator))} between cells"]
    if "," in (decimal.mark, expected):
        told.append("decimal commas" if decimal.mark == "," else "decimal points")
    told += [encoding] * (encoding.lower() not in ("ascii", "utf-8", "utf-8-sig"))
    table = Table(frame, layout.header, decimal, [layouts.told(told, rows, layout)], reread)
    table.separator = separator
    return table


def _arff_start(file: io.TextIOWrapper) -> int:
    """How many lines stand above the data of an ARFF file; 0 for any other."""
    for count, line in enumerate(map(str.strip, file), start=1):
        if line.lower() == "@data":
            return count
        if line and line[0] not in "%@":
            break
    return 0


def _text_columns(rows: layouts.Rows, width: int, decimal: str) -> set[int]:
    """Columns whose spelling must be kept: words, and codes such as 007."""

    def is_plain_number(cell: str) -> bool:
        is_code = cell.isdecimal() and CODE.fullmatch(cell)
        return cell in MISSING or (not is_code and number(cell, decimal) is not None)

    columns = itertools.zip_longest(*rows, fillvalue="")
    return {
        i
        for i, cells in enumerate(columns)
        if i < width and not all(is_plain_number(c.strip()) for c in set(cells))
    }


def _likely_names(
    rows: layouts.Rows, layout: layouts.Layout, options: TableReader, like: Schema | None
) -> set[int]:
    """Columns of ids or class numbers. Reading them as text at once saves a second pass."""
    header, inputs = layout.header or [], set(map(name_key, like.columns or [] if like else []))
    if layout.width >= WIDE:
        return set()
    if like and not options.needs_targets:
        spare = ((i, name) for i, name in enumerate(header) if name_key(name) not in inputs)
        return {i for i, name in spare if ID_NAME.fullmatch(name) or name == like.details.get("id")}
    target = options.target or (like and like.target)
    keys = [name_key(target)] if target else TARGET_NAMES
    places = [i for i, name in enumerate(header) if name_key(name) in keys]
    places = places or {"first": [0], "last": [layout.width - 1]}.get(options.target or "", [])
    samples = {i: {row[i].strip() for row in rows if i < len(row)} for i in places}
    return {i for i, cells in samples.items() if len(cells) <= 100 and "".join(cells).isdecimal()}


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
    is_whole = "usecols" not in dialect
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.ParserWarning)
            for chunk in pd.read_csv(
                file,
                header=None,
                names=range(spare + is_whole),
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
                if is_whole and len(extra := chunk.pop(chunk.columns[-1]).dropna()):
                    raise _ragged(int(extra.index[0]), "more", spare)
                yield chunk
    except pd.errors.ParserError as error:
        if line := re.search(r"in line (\d+), saw", str(error)):
            raise _ragged(int(line[1]), "more", spare) from None
        raise NnkitError(f"a quote is never closed, or the file is damaged ({error}).") from None


def _compact(chunk: pd.DataFrame, keep_empty_rows: bool) -> pd.DataFrame:
    """Columns of pixels as bytes, before the next chunk is read. Others keep their type."""
    numeric = chunk.select_dtypes("number")
    if numeric.shape[1] < WIDE:
        return chunk
    values = numeric.to_numpy()
    if values.dtype.kind == "f" and numeric.shape == chunk.shape and not keep_empty_rows:
        filled = ~np.isnan(values).all(axis=1)
        values, chunk = (values, chunk) if filled.all() else (values[filled], chunk[filled])
    with np.errstate(invalid="ignore"):
        small = values.astype(np.uint8)
    fits = (small == values).all(axis=0)
    if fits.sum() < WIDE or (values.dtype.kind == "f" and fits.mean() < 0.9):
        return chunk.copy()  # which joins its columns into a block for each type
    compact = pd.DataFrame(small[:, fits], chunk.index, numeric.columns[fits], copy=False)
    return (
        compact
        if compact.shape == chunk.shape
        else compact.join(chunk.drop(columns=compact.columns))[chunk.columns]
    )


def _blank_lines(file: io.TextIOWrapper, separator: str, first_row: int, width: int) -> list[int]:
    """The numbers of the lines that have no cells at all. A row with too few is refused."""
    blank = []
    for line, row in enumerate(layouts.rows_of(file, separator), start=1):
        if line > first_row and len(row) < width:
            if any(map(str.strip, row)):
                raise _ragged(line, f"only {len(row)}", width, row[0])
            if len(row) <= 1:
                blank.append(line)
    return blank


def _ragged(row: int, count: str, width: int, start: str = "") -> NnkitError:
    return NnkitError(
        f"row {row}{start and f' ({start[:30]!r})'} has {count} cells, "
        f"where the table has {width}. "
        "Fix or remove that row, or give --separator or --skip-rows."
    )
