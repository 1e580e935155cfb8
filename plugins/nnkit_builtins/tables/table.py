"""A table's cells under their column names and row numbers, and its columns as values."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nnkit import Array, NnkitError
from nnkit.errors import counted, suggest
from nnkit_builtins.tables import cells


class Table:
    """`frame` has its columns numbered from 0 and its rows as a spreadsheet would number them."""

    def __init__(
        self,
        frame: pd.DataFrame,
        header: list[str] | None,
        told: str,
        decimal: str,
        grouped: bool,
        keep_empty_rows: bool = False,
    ) -> None:
        self.name, self.notes = "the table", [told] if told else []
        self.decimal, self.grouped = decimal, grouped
        self.missing: list[str] = []  # the user's own codes for a gap
        self.has_header = header is not None
        padded = [*(header or []), *[""] * frame.shape[1]][: frame.shape[1]]
        has_no_gaps = all(dtype == np.uint8 for dtype in set(frame.dtypes))
        filled: Array = frame[: 1 if has_no_gaps else None].notna().to_numpy()
        self.frame = (
            frame if keep_empty_rows or has_no_gaps else self._without_empty_rows(frame, filled)
        )
        # A column with neither a name nor a value at the right is only a trailing separator.
        count = max(
            (i + 1 for i, used in enumerate(np.asarray(filled.any(axis=0))) if used or padded[i]),
            default=0,
        )
        self.headings = padded[:count]
        self.names = [name or f"column {i + 1}" for i, name in enumerate(self.headings)]
        self.places: dict[str, list[int]] = {}
        for i, name in enumerate(self.names):
            self.places.setdefault(cells.name_key(name), []).append(i)
        if not len(self.frame) or not count:
            raise NnkitError("it has no rows of data.")

    def _without_empty_rows(self, frame: pd.DataFrame, filled: Array) -> pd.DataFrame:
        kept = np.asarray(filled.any(axis=1))
        for row in np.flatnonzero(filled[:, 0] & (filled.sum(axis=1) == 1)):
            kept[row] = bool(str(frame.iat[int(row), 0]).strip())
        if kept.sum() > 2:
            last = np.flatnonzero(kept)[-1]
            column = frame.iloc[:, int(filled[last].argmax())]
            word = str(column.iloc[last])
            if (
                re.fullmatch(r"(?i)\s*(grand )?(totals?|sum|mean|average):?\s*", word)
                and (column == word).sum() == 1
            ):
                kept[last] = False
                self.notes.append(
                    f"Left out row {frame.index[last]}, '{word}', which sums up the others."
                )
        return frame if kept.all() else frame[kept]

    def find(self, word: str, flag: str) -> int:
        """The column that a name, a position from 1, `first` or `last` stands for."""
        if (place := self.named(word)) is not None:
            return place
        count, lowered = len(self.names), word.strip().lower()
        if lowered in ("first", "last"):
            return 0 if lowered == "first" else count - 1
        if re.fullmatch(r"-?\d+", lowered):
            if not 1 <= abs(int(lowered)) <= count:
                raise NnkitError(f"{flag} {word}: positions run from 1 to {count} in {self.name}.")
            return int(lowered) - 1 if int(lowered) > 0 else count + int(lowered)
        near = (
            suggest(word, self.names)
            if self.has_header
            else "It has no header, so give a position, first or last."
        )
        raise NnkitError(f"{flag}: {self.name} has no column '{word}'. {near}")

    def named(self, name: str) -> int | None:
        places = self.places.get(cells.name_key(name), [])
        exact = [place for place in places if self.names[place] == name]
        if len(exact or places) > 1:
            raise NnkitError(
                f"{self.name} has several columns named '{name}'. Give each its own name."
            )
        return next(iter(exact or places), None)

    def drop_rows_without(self, target: int) -> None:
        column = self.column(target)
        if column.is_numeric:
            gaps = np.isnan(column.numbers())
        else:
            gaps = np.array([*(not text for text in column.texts), True])[column.codes]
        if gaps.all():
            raise NnkitError(f"The target column '{column.name}' of {self.name} is empty.")
        if gaps.any():
            self.frame = self.frame[~gaps]
            self.notes.append(f"Dropped {counted(gaps.sum(), 'row')} with no target.")

    def column(self, place: int) -> "Column":
        return Column(self, place)

    def matrix(self, places: Sequence[int]) -> Array:
        """Numeric columns side by side, with NaN for gaps, in the type that they are stored in."""
        in_a_row = list(places) == list(
            range(places[0], places[-1] + 1)
        )  # then pandas copies nothing
        part = self.frame.iloc[:, slice(places[0], places[-1] + 1) if in_a_row else list(places)]
        if not self.missing and all(
            dtype.kind in "uif" and isinstance(dtype, np.dtype) for dtype in part.dtypes
        ):
            values = part.to_numpy()
            if values.dtype.kind != "f" or not np.isinf(values).any():
                return np.ascontiguousarray(values)
        return np.stack([self.column(place).numbers() for place in places], axis=1)


class Column:
    """One column. Text is judged once for each distinct cell, so long columns are quick."""

    def __init__(self, table: Table, place: int) -> None:
        self.table, self.place, self.name = table, place, table.names[place]
        self.series = table.frame.iloc[:, place]
        self.is_numeric = self.series.dtype.kind in "uif"
        self._gap_numbers = [n for code in table.missing if (n := cells.number(code)) is not None]

    @cached_property
    def _distinct(self) -> tuple[Array, list[Any]]:
        codes, values = pd.factorize(self.series)
        return codes, values.tolist()

    @property
    def codes(self) -> Array:
        """Each row's place among the distinct cells. A gap is -1, a lookup's last item."""
        return self._distinct[0]

    @cached_property
    def texts(self) -> list[str]:
        """The distinct cells as tidy text, with '' for a gap."""
        gaps = {*cells.MISSING, *self.table.missing}
        texts = ["" if text in gaps else text for text in map(cells.spelling, self._distinct[1])]
        return (
            [("" if self._number(text) in self._gap_numbers else text) for text in texts]
            if self._gap_numbers
            else texts
        )

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]

    @cached_property
    def values(self) -> Array:
        """The distinct cells as numbers: NaN for a gap, and infinity for what is no number."""
        values = np.full(len(self.texts), np.nan)
        for i, (cell, text) in enumerate(zip(self._distinct[1], self.texts, strict=True)):
            if text and text.lower() not in cells.MISSING_AMONG_NUMBERS:
                value = cell if type(cell) in (int, float) else self._number(text)
                values[i] = np.inf if value is None else value
        return values

    def _number(self, text: str) -> float | None:
        value = cells.number(text, self.table.decimal, self.table.grouped)
        if value is None and not cells.THOUSANDS.fullmatch(
            text
        ):  # then the other mark is clear too
            return cells.number(text, "," if self.table.decimal == "." else ".")
        return value

    def numbers(self, mend: str = "") -> Array:
        if self.is_numeric:
            numbers = self.series.to_numpy(np.float64, na_value=np.nan, copy=True)
            numbers[np.isin(numbers, self._gap_numbers)] = np.nan
        else:
            numbers = np.append(self.values, np.nan)[self.codes]
        if (stray := np.isinf(numbers)).any():
            row = int(stray.argmax())
            text = cells.tidy(self.series.iloc[row])[:40]
            if re.fullmatch(r"[-+]?[\d.,]+", text) and not self.table.grouped:
                mend = "Say which mark is the decimal one, with --decimal . or --decimal ,"
            else:
                header = ", or --has-header if that row names the columns" * (
                    row == 0 and not self.table.has_header
                )
                mend = f"Mend the cell, or give --missing '{text}' if it marks a gap{header}{mend}."
            raise self.error(row, f"'{text}' is not a number. {mend}")
        return numbers

    def error(self, row: int, text: str) -> NnkitError:
        return NnkitError(
            f"{self.table.name}, row {self.series.index[row]}, column '{self.name}': {text}"
        )

    def categories(self) -> tuple[Array, list[str], list[str]]:
        """Each row's category (-1 for a gap), and the categories' keys and commonest spellings."""
        keys = [text and cells.category_key(text, self.table.decimal) for text in self.texts]
        spellings: dict[str, Counter[str]] = {}
        for key, text, count in zip(keys, self.texts, self.counts, strict=True):
            if key:
                spellings.setdefault(key, Counter())[text] += count
        places = {key: i for i, key in enumerate(spellings)}
        lookup = np.array([*(places.get(key, -1) for key in keys), -1])
        return (
            lookup[self.codes],
            list(spellings),
            [spelt.most_common(1)[0][0] for spelt in spellings.values()],
        )

    def categorical(self) -> "pd.Categorical[str]":
        codes, keys, _ = self.categories()
        return pd.Categorical.from_codes(codes, pd.Index(keys, dtype=object))

    def ids(self) -> list[str]:
        if self.series.dtype.kind in "ui":
            return list(map(str, self.series.tolist()))
        spelt = np.array([*map(cells.spelling, self._distinct[1]), ""], object)
        return list(spelt[self.codes])

    def days(self, order: str | None) -> tuple[Array, str | None]:
        """Dates as days since 1970, and the order of day and month that they were read in."""
        texts = pd.Series(
            [
                re.sub(r"(\b\d\d?)\.(\d\d)\.(\d\d)$", r"\1:\2:\3", t) if " " in t else t
                for t in self.texts
            ],
            dtype=object,
        )
        unclear = texts.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]").astype(float)
        if order is None and unclear[0].notna().any():
            orders = [
                name for name, first in (("dmy", 0), ("mdy", 1)) if (unclear[first] > 12).any()
            ]
            if len(orders) != 1:
                row = int((self.codes == unclear[0].notna().argmax()).argmax())
                raise self.error(
                    row,
                    f"'{self.series.iloc[row]}' could be day first or month first. "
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
        if (wrong := np.append(bad & (texts != ""), False)[self.codes]).any():
            row = int(wrong.argmax())
            raise self.error(
                row,
                f"'{self.series.iloc[row]}' is not a "
                f"date{f' in the order {order}' if order else ''}. Mend it, or --drop the column.",
            )
        return days[self.codes], order
