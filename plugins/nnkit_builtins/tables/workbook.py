"""A table in an .xlsx workbook."""

from __future__ import annotations

import io
import zipfile
from typing import TYPE_CHECKING

import pandas as pd

from nnkit import NnkitError
from nnkit.errors import suggest
from nnkit_builtins.tables import layout as layouts
from nnkit_builtins.tables.cells import name_key, spelling
from nnkit_builtins.tables.table import Table

if TYPE_CHECKING:
    from nnkit_builtins.tables import TableReader

MOST_WORKBOOK_BYTES = 512 << 20  # unpacked


def read_workbook(content: bytes, options: TableReader, names: list[str]) -> Table:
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
    layout = layouts.find_layout(rows, options.has_header, options.skip_rows, names)
    frame.index += 1
    decimal = options.decimal or layouts.find_decimal(
        [[c for c in row if isinstance(c, str)] for row in frame[:200].to_numpy()]
    )
    told = layouts.told([f"the sheet {filled[0]}"], rows, layout)
    return Table(
        frame[layout.first_row :].infer_objects(),
        layout.header,
        told,
        decimal,
        options.decimal is not None,
    )
