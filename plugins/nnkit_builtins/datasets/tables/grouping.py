"""The columns that decide a split: each row's group, and its time."""

from __future__ import annotations

import hashlib
from typing import TYPE_CHECKING

import numpy as np

from nnkit import Array, Data
from nnkit.data.hashing import mix
from nnkit_builtins.datasets.tables import kinds
from nnkit_builtins.datasets.tables.categories import categories_of
from nnkit_builtins.datasets.tables.column import Column
from nnkit_builtins.datasets.tables.dates import days_of
from nnkit_builtins.datasets.tables.table import Table

if TYPE_CHECKING:
    from nnkit_builtins.datasets.tables import TableReader


def fill_groups_and_times(table: Table, options: TableReader, data: Data) -> None:
    """Another file for a model, such as its test rows, need not have these columns."""

    def columns(words: list[str], flag: str) -> list[Column]:
        if table.is_for_model and not all(
            table.named(word) is not None or not table.has_header for word in words
        ):
            return []
        return [table.column(table.find(word, flag)) for word in words]

    if grouped := columns(options.group, "--group"):
        data.groups = np.zeros(len(data.x), np.uint64)
        for column in grouped:
            data.groups = mix(data.groups ^ _keys(column))
        if not table.is_for_model:
            count = len(np.unique(data.groups))
            if count < 2:
                raise grouped[0].error(0, "every row is in this group, so none can be held out.")
            data.notes.append(f"{count:,} groups by {', '.join(options.group)}; none is split.")
    if timed := columns(options.time, "--time"):
        times = np.column_stack([_times(column, options, data) for column in timed])
        data.times = np.unique(times, axis=0, return_inverse=True)[1].ravel()
        if not table.is_for_model:
            if not data.times.any():
                raise timed[0].error(0, "every row has this time, so none is the latest.")
            data.notes.append(f"The latest rows by {', '.join(options.time)} are held out.")


def _keys(column: Column) -> Array:
    """Hashes, so that a group's side does not depend on which others there are."""
    codes, keys = categories_of(column)
    if (codes < 0).any():
        raise column.error(
            int(codes.argmin()), "the group is missing. Fill it in, or remove the row."
        )
    digests = b"".join(hashlib.blake2b(key.encode(), digest_size=8).digest() for key in keys)
    found: Array = np.frombuffer(digests, "<u8")[codes]
    return found


def _times(column: Column, options: TableReader, data: Data) -> Array:
    is_number = column.is_numeric or (
        column.series.dtype.kind != "M" and not kinds.kind_of_text(column)
    )
    order = options.date_order or data.details.get("date_order")
    times = column.numbers() if is_number else days_of(column, order)[0]
    if (missing := np.isnan(times)).any():
        raise column.error(
            int(missing.argmax()), "the time is missing. Fill it in, or remove the row."
        )
    return times
