"""A table's chosen columns as Data."""

import re
import zlib
from typing import Any

import numpy as np
import pandas as pd

from nnkit import Array, Data, Schema
from nnkit.errors import listing
from nnkit_builtins.datasets.arrays import as_pixels, targets_of
from nnkit_builtins.tables import kinds
from nnkit_builtins.tables.table import Column, Table


def assemble(
    table: Table,
    schema: Schema,
    used: list[int],
    target: int | None,
    task: str | None,
    id_place: int | None = None,
) -> Data:
    data = Data(None, **vars(schema), notes=table.notes)
    if schema.encoding:
        pairs = zip(used, schema.details["kinds"], strict=True)
        columns = [_typed(table.column(place), kind, schema.details) for place, kind in pairs]
        data.x = pd.DataFrame(dict(zip(schema.columns or [], columns, strict=True)), copy=False)
    else:
        data.x = table.matrix(used)
    if schema.image_shape:
        if data.x.dtype.kind == "f" and (gaps := np.isnan(data.x)).any():
            row, place = divmod(int(gaps.argmax()), len(used))
            raise table.column(used[place]).error(row, "this pixel is missing.")
        data.x, notes = as_pixels(data.x)
        data.notes += notes
    if id_place is not None:
        data.ids, data.id_name = table.column(id_place).ids(), table.headings[id_place] or "id"
    if target is None:
        return data
    column = table.column(target)
    data.y, data.classes = _targets(column, task, data)
    data.target = column.name if table.has_header or not schema.image_shape else None
    return data


def _targets(column: Column, task: str | None, data: Data) -> tuple[Array, list[Any] | None]:
    notes = data.notes
    classes = None if task is None else task == "classification"
    if column.series.dtype == bool:
        return targets_of(column.series.to_numpy(), classes, notes)
    if (
        column.is_numeric
        or classes is False
        or (classes is None and kinds.kind_of_text(column) is None)
    ):
        numbers = column.numbers("; for classes, give --task classification")
        if np.isnan(numbers).any():
            row = int(np.isnan(numbers).argmax())
            raise column.error(
                row,
                f"this is no number. Give --missing '{column.series.iloc[row]}' to drop such rows.",
            )
        y, labels = targets_of(numbers, classes, notes, bool(data.image_shape))
        if (
            labels is None
            or column.is_numeric
            or not any(re.match(r"0\d", text) for text in column.texts)
        ):
            return y, labels
    codes, _, spellings = column.categories()
    if merged := sorted(set(filter(None, column.texts)) - set(spellings)):
        notes.append(f"Labels taken as other spellings of a class: {listing(merged, 5)}.")
    # Whole numbers are labels of the same type as in a column that pandas read as numbers.
    are_whole = all(re.fullmatch(r"0|-?[1-9]\d{0,14}", text) for text in spellings)
    places, labels = targets_of(np.array(spellings, int if are_whole else str), True, notes)
    return places[codes], labels


def _typed(column: Column, kind: str, details: dict[str, Any]) -> Any:
    if kind == "date":
        days, details["date_order"] = column.days(details["date_order"])
        return days
    return column.categorical() if kind == "category" else column.numbers()


def identity_of(data: Data) -> Array:
    """The inputs as numbers that do not depend on the other rows: a category is its hash."""
    if isinstance(data.x, np.ndarray):
        return np.nan_to_num(data.x.astype(np.float32), nan=-1.2345e30)
    columns = []
    for _, column in data.x.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            hashes = [zlib.crc32(key.encode()) >> 8 for key in column.cat.categories]
            column = np.array([*hashes, np.nan])[column.cat.codes]
        columns.append(np.nan_to_num(np.asarray(column, np.float32), nan=-1.2345e30))
    return np.stack(columns, axis=1)
