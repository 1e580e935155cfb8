"""A table's chosen columns as Data."""

import zlib
from typing import Any

import numpy as np
import pandas as pd

from nnkit import Array, Data, Schema
from nnkit_builtins.datasets.arrays import as_pixels
from nnkit_builtins.datasets.tables import cells
from nnkit_builtins.datasets.tables.categories import categories_of, coded
from nnkit_builtins.datasets.tables.column import Column
from nnkit_builtins.datasets.tables.dates import days_of
from nnkit_builtins.datasets.tables.table import Table
from nnkit_builtins.datasets.tables.targets import fill_targets
from nnkit_builtins.datasets.tables.text_file import WIDE


def assemble(
    table: Table, schema: Schema, used: list[int], targets: list[int], task: str | None
) -> Data:
    data = Data(None, **vars(schema), notes=table.notes)
    if schema.encoding:
        columns = zip(schema.columns or [], used, schema.details["kinds"], strict=True)
        typed = {
            name: _typed(table.column(place), name, kind, schema.details)
            for name, place, kind in columns
        }
        data.x = pd.DataFrame(typed, copy=False)
    else:
        data.x = table.matrix(used)
    if schema.image_shape:
        if data.x.dtype.kind == "f" and (missing := np.isnan(data.x)).any():
            row, place = divmod(int(missing.argmax()), len(used))
            raise table.column(used[place]).error(row, "this pixel is missing.")
        if data.x.dtype != np.uint8 and len(used) >= WIDE:
            data.x = data.x.astype(np.float32)  # ample for pixels, in half the memory
        data.x, notes = as_pixels(data.x)
        data.notes += notes
        data.rescaled = bool(notes)
    if targets:
        fill_targets(table, targets, task, data)
        is_named = table.has_header or not schema.image_shape
        data.target = ",".join(table.names[place] for place in targets) if is_named else None
    return data


def _typed(column: Column, name: str, kind: str, details: dict[str, Any]) -> Any:
    if kind == "date":
        days, details["date_order"] = days_of(column, details["date_order"])
        return days
    if kind == "number":
        return column.numbers()
    if "categories" in details:
        codes, keys = categories_of(column, details["categories"].get(name, ()))
    else:  # a model of version 0.1, whose categories and held-out rows go by loose keys
        mark = column.table.decimal.mark
        codes, keys = coded(column, [text and cells.loose_key(text, mark) for text in column.texts])
    return pd.Categorical.from_codes(codes, pd.Index(list(keys), dtype=object))


def identify(data: Data) -> None:
    """Set the identity. Its columns are in the model's order, else in one set by content."""
    identity = _identity_of(data)
    if "hash_order" not in data.details:
        # Rounding hides the order in which the rows were added.
        totals = np.abs(identity).sum(axis=0, dtype=np.float64)
        keys = [
            (float(f"{total:.9g}"), cells.name_key(name))
            for total, name in zip(totals, data.columns or [], strict=True)
        ]
        data.details["hash_order"] = sorted(range(len(keys)), key=keys.__getitem__)
    data.identity = identity[:, data.details["hash_order"]]


def _identity_of(data: Data) -> Array:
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
