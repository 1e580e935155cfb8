"""One column's cells as text and as numbers."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nnkit import Array, NnkitError
from nnkit_builtins.datasets.tables import cells, decimals

if TYPE_CHECKING:
    from nnkit_builtins.datasets.tables.table import Table

_NO_NUMBER = {"", *cells.MISSING_AMONG_NUMBERS}
_DIGITS = re.compile(r"[-+.,]*\d[-+.,\d eE]*")  # all that may be a number


class Column:
    """Text is judged once for each distinct cell, so long columns are quick."""

    def __init__(self, table: Table, place: int, every: int = 1) -> None:
        self.table, self.place, self.name = table, place, table.names[place]
        self.series = table.frame.iloc[::every, place]
        self.is_numeric = self.series.dtype.kind in "uif"
        self.is_categorical = isinstance(self.series.dtype, pd.CategoricalDtype)
        self.days: dict[str | None, tuple[Array, str | None]] = {}  # by the order asked for
        self._by_unit: dict[str, Array] = {}
        self._missing_numbers = [n for c in table.missing if (n := cells.number(c)) is not None]

    @cached_property
    def _distinct(self) -> tuple[Array, list[Any]]:
        codes, values = pd.factorize(self.series)
        return codes, values.tolist()

    @property
    def codes(self) -> Array:
        """Each row's place among the distinct cells. An empty cell is -1, a lookup's last item."""
        return self._distinct[0]

    @cached_property
    def spellings(self) -> list[str]:
        """The distinct cells as tidy text."""
        return list(map(cells.spelling, self._distinct[1]))

    @cached_property
    def texts(self) -> list[str]:
        """The spellings, with '' for a missing value."""
        missing = set(cells.MISSING) - ({"NA"} if self.place in self.table.keeps_na else set())
        missing.update(self.table.missing)
        texts = ["" if text in missing else text for text in self.spellings]
        if self._missing_numbers:
            read = self.table.decimal.read
            return ["" if read(text) in self._missing_numbers else text for text in texts]
        return texts

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]

    @cached_property
    def values(self) -> Array:
        """The distinct cells as plain numbers: NaN if missing, infinity for what is no number."""
        return self._read(self.texts)

    @cached_property
    def amounts(self) -> list[tuple[str, str]]:
        """Each distinct cell's number and unit, as text."""
        return list(map(cells.split_unit, self.texts))

    def commonest_unit(self) -> str:
        """The unit of most cells, or '' if most are plain numbers."""
        if self.is_numeric or not np.isinf(self.values).any():
            return ""
        units: Counter[str] = Counter()
        for (amount, unit), count in zip(self.amounts, self.counts, strict=True):
            if unit or (cells.is_value(amount) and amount != "0"):
                units[unit] += count
        return max(sorted(units), key=lambda unit: units[unit], default="")

    def _read(self, texts: list[str], is_money: bool = False) -> Array:
        decimal, given = self.table.decimal, self._distinct[1]
        if decimal.assumed and (shown := decimals.shown_mark(texts)) not in (None, decimal.mark):
            decimal = decimals.Decimal(str(shown))
        values = np.where([text.lower() in _NO_NUMBER for text in texts], np.nan, np.inf)
        places = [*compress(range(len(texts)), map(_DIGITS.fullmatch, texts))]
        # Money seldom has three decimals.
        if is_money or any(decimal.groups(texts[i]) for i in places):
            decimal = replace(decimal, grouped=True)
        read = (
            given[i] if type(given[i]) in (int, float) else decimal.read(texts[i]) for i in places
        )
        values[places] = [np.inf if value is None else value for value in read]
        return values

    def _in_unit(self, unit: str) -> Array:
        pairs = zip(self.texts, self.amounts, strict=True)
        texts = [amount if own == unit else text for text, (amount, own) in pairs]
        decimal = self.table.decimal
        if not decimal.grouped and (cell := decimals.doubtful_cell(texts, decimal.mark)):
            raise self.error(self.first_row(texts.index(cell)), decimals.doubt(cell))
        if not self.table.is_for_model:  # a model's unit may be left off, but here it is in doubt
            bare = [i for i, (n, own) in enumerate(self.amounts) if not own and cells.number(n)]
            if bare:
                text = f"'{texts[bare[0]]}' has no unit, but the column is in {unit}. Add its unit."
                raise self.error(self.first_row(bare[0]), text)
        return self._read(texts, bool(re.fullmatch(cells.CURRENCY, unit)))

    def floats(self, unit: str | None = None) -> Array:
        """Each row as a number in `unit`, else in the column's, with the meanings of `values`."""
        if self.is_numeric:
            numbers = self.series.to_numpy(np.float64, na_value=np.nan)
        else:
            unit = unit or self.table.units.get(self.place)
            if unit and unit not in self._by_unit:
                self._by_unit[unit] = self._in_unit(unit)
            values = self._by_unit[unit] if unit else self.values
            if self.place in self.table.binary:
                pairs = zip(values, map(cells.truth, self.texts), strict=True)
                values = np.array([value if truth is None else truth for value, truth in pairs])
            numbers = np.append(values, np.nan)[self.codes]
        if self._missing_numbers:
            return np.where(np.isin(numbers, self._missing_numbers), np.nan, numbers)
        return numbers

    def numbers(self, fix: str = "") -> Array:
        """Each row as a number, or NaN. `fix` is one more way out, should a cell be no number."""
        numbers, unit = self.floats(), self.table.units.get(self.place, "")
        if (stray := np.isinf(numbers)).any():
            self.refuse_errors()
            raise self._not_a_number(int(stray.argmax()), unit, fix)
        # A spreadsheet stores 51% as 0.51.
        is_bare = unit == "%" and (self.is_numeric or not self.commonest_unit())
        if is_bare and 0 < np.abs(np.nan_to_num(numbers)).max() <= 1:
            row = int(np.abs(np.nan_to_num(numbers)).argmax())
            raise self.error(
                row,
                f"the model takes percentages, and {numbers[row]:g} may mean {numbers[row]:g}% "
                f"or {numbers[row] * 100:g}%. Write the cells as text with a percent sign.",
            )
        return numbers

    def _not_a_number(self, row: int, unit: str, fix: str) -> NnkitError:
        text = cells.tidy(self.series.iloc[row])[:40]
        amount, own = cells.split_unit(text)
        if own and own != unit:
            expected = f"is in {unit}" if unit else "holds plain numbers"
            return self.error(
                row,
                f"'{text}' has the unit {own}, but the column {expected}"
                f"{' in the training data' * self.table.is_for_model}. Convert it{fix}.",
            )
        if re.fullmatch(r"[-+]?[\d.,]+", amount) and not self.table.decimal.grouped:
            return self.error(row, f"'{text}' is not a number. {decimals.ASK}")
        if row == 0 and self.table.has_header:
            fix = f", or remove the row if it is a second header{fix}"
        elif row == 0:
            fix = f", or --has-header if that row names the columns{fix}"
        return self.error(
            row,
            f"'{text}' is not a number. "
            f"Fix the cell, or give --missing '{text}' if it marks a missing value{fix}.",
        )

    def refuse_errors(self) -> None:
        """Refuse what a spreadsheet leaves where it has no value."""
        if self.is_numeric or cells.ERRORS.isdisjoint(self.texts):
            return
        place, text = next((i, text) for i, text in enumerate(self.texts) if text in cells.ERRORS)
        raise self.error(
            self.first_row(place),
            "its formula has no stored value. Open the workbook in a spreadsheet and save it."
            if text == cells.UNCOMPUTED
            else f"'{text}' is a spreadsheet's error. Fix the cell, or give --missing '{text}'.",
        )

    def first_row(self, code: int) -> int:
        return int((self.codes == code).argmax())

    def error(self, row: int, text: str) -> NnkitError:
        return NnkitError(
            f"{self.table.name}, row {self.series.index[row]}, column '{self.name}': {text}"
        )

    def ids(self) -> list[str]:
        return [
            cell.strip() if isinstance(cell, str) else "" if pd.isna(cell) else cells.spelling(cell)
            for cell in self.series.tolist()
        ]
