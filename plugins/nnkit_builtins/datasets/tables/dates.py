"""A column's cells as dates."""

import re
from typing import Any

import numpy as np
import pandas as pd

from nnkit import Array
from nnkit_builtins.datasets.tables import cells
from nnkit_builtins.datasets.tables.column import Column

_CLOCK = re.compile(rf"(?:,? at |T|,? )({cells.CLOCK})$", re.IGNORECASE)
_SHORT_YEAR = re.compile(
    r"^((?:\d\d?[-/. ]+(?:\d\d?|[^\W\d]+)|[^\W\d]+[-/. ]+\d\d?)[-/., ]+)(\d\d)$"
)


def days_of(column: Column, order: str | None) -> tuple[Array, str | None]:
    """Dates as days since 1970, and the order of day and month that they were read in."""
    if column.series.dtype.kind == "M" and not column.table.missing:
        return _days(pd.to_datetime(column.series, utc=True)), order
    if order not in column.days:
        days, found = _read(column, order)
        column.days[order] = column.days[found] = days, found
    return column.days[order]


def _read(column: Column, order: str | None) -> tuple[Array, str | None]:
    """Parsing is slow, and a million stamps have only thousands of days and of times of day."""
    column.refuse_errors()
    matches = zip(column.texts, map(_CLOCK.search, column.texts), strict=True)
    parts = np.array([(t[: m.start()], m[1]) if m else (t, "") for t, m in matches], object)
    is_filled = np.array([*map(bool, column.texts), False])
    (day_of, dates), (time_of, times) = map(pd.factorize, parts.reshape(-1, 2).T)
    texts = pd.Series(
        [_SHORT_YEAR.sub(_with_century, date.strip()) for date in dates], dtype=object
    )
    unclear = texts.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]").astype(float)
    is_unclear = unclear[0].notna().to_numpy()
    if order is None and is_unclear.any():
        orders = [name for name, first in (("dmy", 0), ("mdy", 1)) if (unclear[first] > 12).any()]
        if len(orders) != 1:
            row = column.first_row(int(is_unclear[day_of].argmax()))
            raise column.error(
                row,
                f"'{column.series.iloc[row]}' could be day first or month first. "
                "Give --date-order dmy or mdy.",
            )
        order = orders[0]
    days = np.empty(len(texts))
    for chosen, day_first in (is_unclear, order == "dmy"), (~is_unclear, False):
        days[chosen] = _parsed(texts[chosen], day_first)
    # pandas turns a date round when it does not fit the order, and puts a bare time on today.
    days[(unclear[1 if order == "dmy" else 0] > 12) | texts.str.match(r"\d\d?:")] = np.nan
    clocks = (re.sub(r"^(\d+)\.(\d\d)\.", r"\1:\2:", time) for time in times)
    days = days[day_of] + _parsed([f"1970-01-01 {clock}".strip() for clock in clocks])[time_of]
    days = np.append(days, np.nan)[column.codes]
    if (wrong := np.isnan(days) & is_filled[column.codes]).any():
        row = int(wrong.argmax())
        raise column.error(
            row,
            f"'{column.series.iloc[row]}' is not a "
            f"date{f' in the order {order}' if order else ''}. "
            f"Fix it, {'give another --date-order, ' * bool(order)}or --drop the column.",
        )
    return days, order


def _with_century(date: re.Match[str]) -> str:
    """From 1950 to 2049. pandas would go by today's year."""
    return f"{date[1]}{20 if date[2] < '50' else 19}{date[2]}"


def _parsed(texts: Any, day_first: bool = False) -> Array:
    return _days(
        pd.to_datetime(texts, format="mixed", dayfirst=day_first, utc=True, errors="coerce")
    )


def _days(dates: Any) -> Array:
    return np.asarray((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1), float)
