"""A table in an .xlsx workbook."""

from __future__ import annotations

import io
import re
import zipfile
from contextlib import closing
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nnkit import NnkitError, Schema
from nnkit.errors import suggest
from nnkit_builtins.datasets.tables import layout as layouts
from nnkit_builtins.datasets.tables.cells import UNCOMPUTED, name_key, spelling
from nnkit_builtins.datasets.tables.decimals import choose_decimal
from nnkit_builtins.datasets.tables.table import Table

if TYPE_CHECKING:
    from nnkit_builtins.datasets.tables import TableReader

MAX_WORKBOOK_BYTES = 512 << 20  # unpacked
SAMPLE_ROWS = 200


def read_workbook(
    content: bytes, options: TableReader, like: Schema | None, names: list[str]
) -> Table:
    has_merges, has_formulas = _inspect(content)
    # openpyxl's quick mode does not see merged cells.
    with closing(_open(content, read_only=not has_merges, data_only=True)) as book:
        sheets = {sheet.title: _Sheet(sheet) for sheet in _candidates(book, options.sheet)}
    # A sheet of notes has one column, or is tiny beside the table.
    sizes = {name: s.frame.size * (s.frame.shape[1] > 1) for name, s in sheets.items()}
    filled = [name for name, size in sizes.items() if size * 10 >= max(sizes.values())]
    if len(filled) > 1:
        raise NnkitError(f"it has several sheets. Choose one with --sheet: {', '.join(filled)}")
    sheet = sheets[filled[0]]
    if has_formulas and sheet.valueless:
        with closing(_open(content, read_only=True)) as book:
            sheet.mark_formulas(book[filled[0]])
    sheet.unmerge()
    sample = sheet.frame[:SAMPLE_ROWS].to_numpy()
    rows = [["" if pd.isna(cell) else spelling(cell) for cell in row] for row in sample]
    layout = layouts.find_layout(rows, options, like, names)
    sheet.unmerge(across_from=layout.first_row)
    texts = [[cell if isinstance(cell, str) else "" for cell in row] for row in sample]
    return Table(
        sheet.frame[layout.first_row :].infer_objects(),
        layout.header,
        choose_decimal(texts[layout.first_row :], layout.header, options.decimal, like),
        [layouts.told([f"the sheet {filled[0]}"], rows, layout)],
        sheet.as_displayed,
    )


def _inspect(content: bytes) -> tuple[bool, bool]:
    """Whether any sheet has merged cells, and whether any has formulas."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise NnkitError(
                "it is a zip archive, but no .xlsx workbook. Unpack it, or save it as CSV."
            )
        if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise NnkitError("the workbook is over the limit of 512 MiB unpacked. Save it as CSV.")
        parts = [archive.read(name) for name in archive.namelist() if "worksheets/" in name]
    return (
        any(b"mergeCell " in part for part in parts),
        any(tag in part for part in parts for tag in (b"<f>", b"<f ", b":f>")),
    )


def _open(content: bytes, **mode: bool) -> Any:
    import openpyxl  # type: ignore[import-untyped]

    return openpyxl.load_workbook(io.BytesIO(content), keep_links=False, **mode)


def _candidates(book: Any, name: str | None) -> list[Any]:
    if not name:
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        if not visible:
            raise NnkitError("it has no visible sheet of cells. Choose one with --sheet.")
        return visible
    if named := [sheet for sheet in book.worksheets if name_key(sheet.title) == name_key(name)]:
        return named[:1]
    raise NnkitError(f"it has no sheet '{name}'. {suggest(name, book.sheetnames)}")


def _rows_of(sheet: Any) -> Any:
    if sheet.parent.read_only:
        sheet.reset_dimensions()  # some programs state a wrong size
    return sheet.iter_rows()


class _Sheet:
    """A sheet's values, under their row numbers."""

    def __init__(self, sheet: Any) -> None:
        self.displayed: dict[int, dict[int, str]] = {}  # by column and row, such as 00042 for 42
        self.valueless: set[tuple[int, int]] = set()  # cells that may hold an uncomputed formula
        self.merges = [] if sheet.parent.read_only else list(sheet.merged_cells.ranges)
        rows = []
        for number, cells in enumerate(_rows_of(sheet), start=1):
            row = [self._value(cell, number, place) for place, cell in enumerate(cells)]
            while row and row[-1] is None:
                row.pop()
            rows.append(row)
        while rows and not rows[-1]:
            rows.pop()
        width = max(map(len, rows), default=0)
        rows = [row + [None] * (width - len(row)) for row in rows]
        self.frame = pd.DataFrame(rows, range(1, len(rows) + 1), dtype=object)

    def _value(self, cell: Any, row: int, place: int) -> Any:
        value = cell.value
        if value is None and cell.data_type == "n" and hasattr(cell, "row"):
            self.valueless.add((row, place))
        elif type(value) in (int, float):
            if zeros := re.fullmatch(r"0+(?:\.(0+))?", cell.number_format):
                text = f"{value:0{len(zeros[0])}.{len(zeros[1] or '')}f}"
                if float(text) == value:
                    self.displayed.setdefault(place, {})[row] = text
            return int(value) if value % 1 == 0 else value
        return None if value == "" else value

    def mark_formulas(self, with_formulas: Any) -> None:
        found = [
            (row, place)
            for row, cells in enumerate(_rows_of(with_formulas), start=1)
            for place, cell in enumerate(cells)
            if cell.data_type == "f" and (row, place) in self.valueless
        ]
        if found:
            rows, places = np.transpose(found)
            shape = np.maximum(self.frame.shape, (rows.max(), places.max() + 1))
            values = np.full(shape, None, object)
            values[: len(self.frame), : self.frame.shape[1]] = self.frame
            values[rows - 1, places] = UNCOMPUTED
            self.frame = pd.DataFrame(values, range(1, len(values) + 1), dtype=object)

    def unmerge(self, across_from: int | None = None) -> None:
        """Copy merged values down, and across in the data. A title or a footnote is one cell."""
        if not self.merges:
            return
        values = self.frame.to_numpy(object, copy=True)
        for area in self.merges:
            is_data = across_from is not None and area.min_row > across_from
            is_across = is_data and area.size["columns"] < values.shape[1]
            right = area.max_col if is_across else area.min_col
            block = values[area.min_row - 1 : area.max_row, area.min_col - 1 : right]
            if block.size:
                block[:] = block[0, 0]
        self.frame = pd.DataFrame(values, self.frame.index, dtype=object)

    def as_displayed(self, places: list[int]) -> pd.DataFrame:
        frame = self.frame[places].copy()
        for place in set(places) & set(self.displayed):
            texts = self.displayed[place]
            frame.loc[list(texts), place] = list(texts.values())
        return frame
