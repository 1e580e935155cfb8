"""A column's cells as dates."""

import re

import numpy as np
import pandas as pd

from nnkit import Array
from nnkit_builtins.datasets.tables.column import Column


def days_of(column: Column, order: str | None) -> tuple[Array, str | None]:
    """Dates as days since 1970, and the order of day and month that they were read in."""
    column.refuse_errors()
    texts = pd.Series(
        [
            re.sub(r"(\b\d\d?)\.(\d\d)\.(\d\d)$", r"\1:\2:\3", t) if " " in t else t
            for t in column.texts
        ],
        dtype=object,
    )
    unclear = texts.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]").astype(float)
    if order is None and unclear[0].notna().any():
        orders = [name for name, first in (("dmy", 0), ("mdy", 1)) if (unclear[first] > 12).any()]
        if len(orders) != 1:
            row = column.first_row(int(unclear[0].notna().argmax()))
            raise column.error(
                row,
                f"'{column.series.iloc[row]}' could be day first or month first. "
                "Give --date-order dmy or mdy.",
            )
        order = orders[0]
    days = np.full(len(texts) + 1, np.nan)
    for chosen, day_first in (unclear[0].notna(), order == "dmy"), (unclear[0].isna(), False):
        dates = pd.to_datetime(
            texts[chosen], format="mixed", dayfirst=day_first, utc=True, errors="coerce"
        )
        days[:-1][chosen] = (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    # pandas turns a date round when it does not fit the order, and puts a bare time on today.
    bad = (
        np.isnan(days[:-1])
        | (unclear[1 if order == "dmy" else 0] > 12)
        | texts.str.match(r"\d\d?:")
    )
    if (wrong := np.append(bad & (texts != ""), False)[column.codes]).any():
        row = int(wrong.argmax())
        raise column.error(
            row,
            f"'{column.series.iloc[row]}' is not a "
            f"date{f' in the order {order}' if order else ''}. "
            f"Fix it, {'give another --date-order, ' * bool(order)}or --drop the column.",
        )
    return days[column.codes], order
