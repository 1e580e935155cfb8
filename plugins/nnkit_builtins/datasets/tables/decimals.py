"""Which mark stands before a table's decimals."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from nnkit import NnkitError, Schema
from nnkit_builtins.datasets.tables.cells import name_key, number, split_unit

# The mark could stand between thousands as well as before decimals.
AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
OTHER = {".": ",", ",": "."}
ASK = "Say which mark is the decimal one, with --decimal . or --decimal ,"


@dataclass(frozen=True)
class Decimal:
    mark: str = "."
    grouped: bool = False  # the other mark is known to stand between thousands
    shown: str | None = None  # the mark that the cells show beyond doubt
    assumed: bool = False  # the mark is the model's, and the first rows do not confirm it

    def read(self, text: str) -> float | None:
        value = number(text, self.mark, self.grouped)
        if value is None and not AMBIGUOUS.fullmatch(text):
            value = number(text, OTHER[self.mark])
            return number(text, self.mark, True) if value is None else value
        return value

    def groups(self, text: str) -> bool:
        """Whether the text, such as 1,234.5, proves that the other mark groups thousands."""
        other = OTHER[self.mark]
        return other in text and _grouping_shows(text) == self.mark


def choose_decimal(
    rows: Sequence[Sequence[str]],
    header: list[str] | None,
    stated: str | None,
    like: Schema | None,
    separator: str | None = None,
) -> Decimal:
    """The stated mark, else the model's unless these rows show another, else the rows' own."""
    details = like.details if like else {}
    remembered, trained = details.get("decimal"), details.get("shown_decimal")
    columns = dict(enumerate(zip_longest(*rows, fillvalue="")))
    if like and like.columns and (remembered or trained) and header and details["header"]:
        # An id or a category such as 1.10 says nothing about the numbers.
        pairs = zip(like.columns, details["kinds"], strict=True)
        names = [name for name, kind in pairs if kind == "number"]
        keys = set(map(name_key, names if like.classes else [*names, like.target or ""]))
        columns = {i: columns.get(i, ()) for i, name in enumerate(header) if name_key(name) in keys}
    shown = shown_mark(cell for column in columns.values() for cell in column)
    # A run hands its --decimal to its --test file too, which may come from elsewhere.
    if stated and (stated != remembered or "shown_decimal" not in details):
        return Decimal(stated, True, shown)
    if remembered and shown in (None, remembered, trained):
        # Commas that newly stand between cells hint at decimal points, but prove nothing.
        if not (stated or shown) and remembered == separator != details.get("separator", separator):
            for place, column in columns.items():
                if cell := next(filter(AMBIGUOUS.fullmatch, column), None):
                    raise NnkitError(f"in column {place + 1}, {doubt(cell)}")
        return Decimal(remembered, True, shown, assumed=shown is None)
    mark = shown or trained or "."
    for place, column in columns.items():
        if cell := doubtful_cell(column, mark):
            raise NnkitError(f"in column {place + 1}, {doubt(cell)}")
    return Decimal(mark, False, shown, assumed=bool(trained) and shown is None)


def shown_mark(cells: Iterable[str]) -> str | None:
    """The mark that most cells show beyond doubt: 1,234 shows none."""
    marked = [cell.strip() for cell in cells if "," in cell or "." in cell]
    marks = Counter(filter(None, map(_fraction_shows, marked)))
    if not marks:
        amounts = (split_unit(cell)[0] for cell in marked)
        marks = Counter(filter(None, (_fraction_shows(a) or _grouping_shows(a) for a in amounts)))
    return None if not marks else "," if marks[","] > marks["."] else "."


def _fraction_shows(text: str) -> str | None:
    match = re.fullmatch(r"[-+]?\d*([.,])\d+([eE][-+]?\d+)?", text)
    return match[1] if match and not AMBIGUOUS.fullmatch(text) else None


def _grouping_shows(text: str) -> str | None:
    if text.count(".") + text.count(",") < 2:
        return None
    return next((mark for mark in OTHER if number(text, mark, True) is not None), None)


def doubtful_cell(column: Collection[str], mark: str) -> str | None:
    """Such as 1.046 beside 955 and no other kind of decimals: most likely a thousand and more."""
    marked = [cell.strip() for cell in column if mark in cell]
    if marked and all(AMBIGUOUS.fullmatch(cell) and cell.index(mark) < 3 for cell in marked):
        hundreds = {cell for cell in column if re.fullmatch(r"\s*[1-9]\d\d\s*", cell)}
        return marked[0] if len(hundreds) > 1 else None
    return None


def doubt(cell: str) -> str:
    return f"the mark in '{cell}' may stand before decimals or between thousands. {ASK}"
