"""From a file or a Python object to a Table of cells, by way of pandas."""

from __future__ import annotations

import csv
import gzip
import io
import zipfile
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nnkit import NnkitError, Schema
from nnkit.data.reconstruction import INPUTS
from nnkit_builtins.datasets.tables.cells import tidy
from nnkit_builtins.datasets.tables.decimals import choose_decimal
from nnkit_builtins.datasets.tables.rows import keep_data_rows
from nnkit_builtins.datasets.tables.table import Table
from nnkit_builtins.datasets.tables.text_file import read_text
from nnkit_builtins.datasets.tables.workbook import SAMPLE_ROWS, read_workbook

if TYPE_CHECKING:
    from nnkit_builtins.datasets.tables import TableReader

MAX_BYTES = 2 << 30  # unpacked


def open_table(source: Any, options: TableReader, like: Schema | None) -> Table:
    if isinstance(source, Path):
        table = _from_file(source, options, like)
    else:
        table = _from_python(source, options, like)
    table.start_reading(
        [*(like.details.get("missing", []) if like else []), *options.missing], bool(like)
    )
    return table


def _from_file(source: Path, options: TableReader, like: Schema | None) -> Table:
    names = (
        [*(like.columns or []), like.target or ""] if like and like.details.get("header") else []
    )
    names += [options.target or "", *(options.target or "").split(",")]
    names = [name for name in dict.fromkeys(names) if name not in ("", "first", "last", INPUTS)]
    try:
        content = _unpacked(source)
        read = read_workbook if content.startswith(b"PK\x03\x04") else read_text
        table = read(content, options, like, names)
        table.name = str(source)
        keep_data_rows(table, is_predicting=not options.needs_targets)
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
    return table


def _unpacked(path: Path) -> bytes:
    too_large = NnkitError(
        "it is over the limit of 2 GiB. Use a part of it, or arrays from Python."
    )
    if path.stat().st_size > MAX_BYTES:
        raise too_large
    content = path.read_bytes()
    if content.startswith(b"\x1f\x8b"):
        with gzip.open(io.BytesIO(content)) as file:
            if file.seek(MAX_BYTES + 1) > MAX_BYTES:  # measures it without keeping it
                raise too_large
        content = gzip.decompress(content)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise NnkitError("it is an old .xls or a locked workbook. Save it as .xlsx or CSV.")
    return content


def _from_python(source: Any, options: TableReader, like: Schema | None) -> Table:
    target: Any = None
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
    if getattr(target, "ndim", 1) == 2 and target.shape[1] > 1:
        several = pd.DataFrame(target).reset_index(drop=True)
        if len(several) != len(frame):
            raise NnkitError(f"x has {len(frame):,} rows, but y has the shape {several.shape}.")
        names = getattr(target, "columns", [f"target{i + 1}" for i in range(several.shape[1])])
        options.target = ",".join(map(str, range(-len(names), 0)))
        frame = pd.concat([frame, several], axis=1, ignore_index=True)
        header = header and [*header, *map(tidy, names)]
    elif target is not None:
        values = np.asarray(target).squeeze() if len(frame) > 1 else np.ravel(target)
        if values.shape != (len(frame),):
            raise NnkitError(f"x has {len(frame):,} rows, but y has the shape {values.shape}.")
        is_categorical = any(
            isinstance(dtype, pd.CategoricalDtype)
            for dtype in np.ravel([getattr(target, "dtypes", getattr(target, "dtype", None))])
        )
        column = pd.Series(pd.Categorical(values) if is_categorical else values)
        frame = pd.concat([frame, column.rename(frame.shape[1])], axis=1)
        name = str(getattr(target, "name", None) or "target")
        header, options.target = header and [*header, name], "last"
    frame.index += 1
    has_text = any(dtype.kind == "O" for dtype in set(frame.dtypes))
    sample = frame[: SAMPLE_ROWS if has_text else 0].to_numpy(object)
    texts = [[cell if isinstance(cell, str) else "" for cell in row] for row in sample]
    return Table(frame, header, choose_decimal(texts, header, options.decimal, like), [])
