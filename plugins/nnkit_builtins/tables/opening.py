"""From a file or a Python object to a Table of cells, by way of pandas."""

from __future__ import annotations

import csv
import gzip
import io
import itertools
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nnkit import NnkitError, Schema
from nnkit.errors import counted, suggest
from nnkit.text import encoding_of
from nnkit_builtins.tables import layout as layouts
from nnkit_builtins.tables.cells import MISSING, name_key, number, spelling, tidy
from nnkit_builtins.tables.table import Table

if TYPE_CHECKING:
    from nnkit_builtins.tables import TableReader

MOST_BYTES = 2 << 30  # unpacked
MOST_WORKBOOK_BYTES = 512 << 20  # unpacked
MOST_COLUMNS = 20_000
SAMPLE_LINES, SAMPLE_CHARACTERS = 1000, 100_000
CELLS_PER_CHUNK = 2_000_000
WIDE = 200  # from this many numeric columns on, they are stored in the smallest type that fits


def open_table(source: Any, options: TableReader, like: Schema | None) -> Table:
    if not isinstance(source, Path):
        return _from_python(source, options)
    names = (
        [*(like.columns or []), like.target or ""] if like and like.details.get("header") else []
    )
    names = [name for name in (*names, options.target) if name and name not in ("first", "last")]
    try:
        content = _unpacked(source)
        if content.startswith(b"PK\x03\x04"):
            table = _from_workbook(content, options, names)
        else:
            table = _from_text(content, options, names, keep_gaps=not options.needs_targets)
    except UnicodeError as error:
        raise NnkitError(
            f"{source} is not text in the encoding it seems to have ({error}). Give --encoding."
        ) from None
    except (
        NnkitError,
        csv.Error,
        EOFError,
        zlib.error,
        gzip.BadGzipFile,
        zipfile.BadZipFile,
    ) as error:
        raise NnkitError(f"Cannot read {source} as a table: {error}") from None
    table.name = str(source)
    return table


def _unpacked(path: Path) -> bytes:
    too_large = NnkitError(
        "it is over the limit of 2 GiB. Use a part of it, or arrays from Python."
    )
    if path.stat().st_size > MOST_BYTES:
        raise too_large
    content = path.read_bytes()
    if content.startswith(b"\x1f\x8b"):
        with gzip.open(io.BytesIO(content)) as file:
            if file.seek(MOST_BYTES + 1) > MOST_BYTES:  # measures it without keeping it
                raise too_large
        content = gzip.decompress(content)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise NnkitError("it is an old .xls or a locked workbook. Save it as .xlsx or CSV.")
    return content


def _from_text(content: bytes, options: TableReader, names: list[str], keep_gaps: bool) -> Table:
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
    layout = _layout(rows, options, names)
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
    frame = pd.concat(list(chunks))
    last = max((i for i, name in enumerate(layout.header or []) if name), default=layout.width - 1)
    if frame[last].isna().any():  # pandas fills a short row with gaps, as if its cells were empty
        _refuse_short_rows(text(), separator, layout.first_row, last + 1)
    told = [f"{layouts.SEPARATOR_NAMES.get(separator, repr(separator))} between cells"]
    told += ["decimal commas"] * (decimal == ",") + [encoding] * (
        encoding.lower() not in ("ascii", "utf-8", "utf-8-sig")
    )
    return Table(
        frame, layout.header, _told(told, rows, layout), decimal, options.decimal is not None
    )


def _layout(rows: layouts.Rows, options: TableReader, names: list[str]) -> layouts.Layout:
    if max(map(len, rows), default=0) > MOST_COLUMNS:
        raise NnkitError(f"it has more columns than the limit of {MOST_COLUMNS:,}.")
    return layouts.find_layout(rows, options.has_header, options.skip_rows, names)


def _told(facts: list[str], rows: layouts.Rows, layout: layouts.Layout) -> str:
    above = rows[: layout.first_row - bool(layout.header)]
    facts.append("a header" if layout.header else "no header")
    if any(cell.strip() for row in above for cell in row):
        facts.append(f"{counted(len(above), 'line')} above it skipped")
    return f"Read with {', '.join(facts)}."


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


def _from_workbook(content: bytes, options: TableReader, names: list[str]) -> Table:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise NnkitError(
                "it is a zip archive, but no .xlsx workbook. Unpack it, or save it as CSV."
            )
        if sum(part.file_size for part in archive.infolist()) > MOST_WORKBOOK_BYTES:
            raise NnkitError("the workbook is over the limit of 512 MiB unpacked. Save it as CSV.")
    with pd.ExcelFile(io.BytesIO(content), engine="openpyxl") as book:
        sheets = {name_key(str(name)): str(name) for name in book.sheet_names}
        if options.sheet and name_key(options.sheet) not in sheets:
            raise NnkitError(
                f"it has no sheet '{options.sheet}'. {suggest(options.sheet, sheets.values())}"
            )
        wanted = [sheets[name_key(options.sheet)]] if options.sheet else sheets.values()
        frames = {
            name: pd.read_excel(
                book, name, header=None, dtype=object, keep_default_na=False, na_values=[""]
            )
            for name in wanted
        }
    # A sheet of notes has one column, or is tiny beside the table.
    sizes = {name: frame.size * (frame.shape[1] > 1) for name, frame in frames.items()}
    filled = [name for name, size in sizes.items() if size * 10 >= max(sizes.values())]
    if len(filled) > 1:
        raise NnkitError(f"it has several sheets. Choose one with --sheet: {', '.join(filled)}")
    frame = frames[filled[0]]
    rows = [
        ["" if pd.isna(cell) else spelling(cell) for cell in row] for row in frame[:200].to_numpy()
    ]
    layout = _layout(rows, options, names)
    frame.index += 1
    decimal = options.decimal or layouts.find_decimal(
        [[c for c in row if isinstance(c, str)] for row in frame[:200].to_numpy()]
    )
    told = _told([f"the sheet {filled[0]}"], rows, layout)
    return Table(
        frame[layout.first_row :].infer_objects(),
        layout.header,
        told,
        decimal,
        options.decimal is not None,
    )


def _from_python(source: Any, options: TableReader) -> Table:
    target = None
    if isinstance(source, tuple):
        source, target = source
    if hasattr(source, "to_frame"):  # a Series is one row
        source = [source.to_dict()]
    is_one_row = not hasattr(source, "columns") and not any(
        map(pd.api.types.is_list_like, source.values() if isinstance(source, dict) else source[:1])
    )
    frame = pd.DataFrame([source] if is_one_row else source).reset_index(drop=True)
    header = (
        None if isinstance(frame.columns, pd.RangeIndex) else [tidy(name) for name in frame.columns]
    )
    frame = frame.set_axis(range(frame.shape[1]), axis=1)
    if target is not None:
        values = np.asarray(target).squeeze() if len(frame) > 1 else np.ravel(target)
        if values.shape != (len(frame),):
            raise NnkitError(f"x has {len(frame):,} rows, but y has the shape {values.shape}.")
        frame = pd.concat([frame, pd.Series(values, name=frame.shape[1])], axis=1)
        name = str(getattr(target, "name", None) or "target")
        header, options.target = header and [*header, name], "last"
    frame.index += 1
    return Table(
        frame, header, "", options.decimal or ".", options.decimal is not None, keep_empty_rows=True
    )
