"""A table's cells under their column names and row numbers."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd

from nnkit import Array, NnkitError
from nnkit.errors import suggest
from nnkit_builtins.datasets.tables import cells
from nnkit_builtins.datasets.tables.column import Column
from nnkit_builtins.datasets.tables.decimals import Decimal


class Table:
    """`frame` has its columns numbered from 0 and its rows as a spreadsheet would number them.

    `reread` gives those of some columns that have lost their spelling, as the file writes them.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        header: list[str] | None,
        decimal: Decimal,
        notes: list[str],
        reread: Callable[[list[int]], pd.DataFrame] | None = None,
    ) -> None:
        self.name, self.frame, self.decimal, self.notes = "the table", frame, decimal, notes
        self.has_header, self.is_for_model = header is not None, False
        self.missing: list[str] = []  # the user's own codes for a missing value
        self.separator: str | None = None
        self.units: dict[int, str] = {}
        self.binary: set[int] = set()  # numeric columns in which yes is 1
        self.keeps_na: set[int] = set()  # columns in which NA is a category
        self._reread, self._spelt = reread, set[int]()
        self._columns: dict[int, Column] = {}
        self.headings = [*(header or []), *[""] * frame.shape[1]][: frame.shape[1]]
        # A column with neither a name nor a value at the right is only a trailing separator.
        while self.headings[-1:] == [""] and frame.iloc[:, len(self.headings) - 1].isna().all():
            self.headings.pop()
        self.names = [name or f"column {i + 1}" for i, name in enumerate(self.headings)]
        self.places: dict[str, list[int]] = {}
        for i, name in enumerate(self.names):
            self.places.setdefault(cells.name_key(name), []).append(i)
        if not len(frame) or not self.names:
            raise NnkitError("it has no rows of data.")

    def start_reading(self, missing: list[str], is_for_model: bool) -> None:
        self.missing, self.is_for_model, self._columns = missing, is_for_model, {}

    def keep_rows(self, kept: Array) -> None:
        if not kept.any():
            raise NnkitError("it has no rows of data.")
        if not kept.all():
            self.frame, self._columns = self.frame[kept], {}

    def keep_spelling(self, places: Iterable[int]) -> None:
        """Hold these columns as they are written, where 1.10 is not 1.1."""
        if self._reread and (wanted := sorted(set(places) - self._spelt)):
            written = self._reread(wanted)
            self._spelt.update(wanted)
            self.frame = self.frame.copy(deep=False)
            for place in written.columns.tolist():
                self.frame[place] = written[place]
                self._columns.pop(int(place), None)

    def keep_na(self, places: Sequence[int]) -> None:
        self.keep_spelling(places)
        self.keeps_na.update(places)
        for place in places:
            self._columns.pop(place, None)

    def learn_unit(self, place: int) -> None:
        if unit := self.column(place).commonest_unit():
            self.units[place] = unit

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

    def column(self, place: int) -> Column:
        if place not in self._columns:
            self._columns[place] = Column(self, place)
        return self._columns[place]

    def matrix(self, places: Sequence[int]) -> Array:
        """Numeric columns side by side, with NaN if missing, in the type they are stored in."""
        in_a_row = list(places) == list(range(places[0], places[-1] + 1))  # then nothing is copied
        part = self.frame.iloc[:, slice(places[0], places[-1] + 1) if in_a_row else list(places)]
        if not (self.missing or self.units) and all(
            dtype.kind in "uif" and isinstance(dtype, np.dtype) for dtype in part.dtypes
        ):
            values = part.to_numpy()
            if values.dtype.kind != "f" or not np.isinf(values).any():
                return np.ascontiguousarray(values)
        return np.stack([self.column(place).numbers() for place in places], axis=1)
