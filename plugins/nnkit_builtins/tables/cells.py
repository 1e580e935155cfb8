"""What the text of one cell means."""

import re
import unicodedata
from functools import cache

MISSING = ("", "NA", "N/A", "n/a", "na", "NaN", "nan", "NAN", "null", "NULL", "?", "#N/A", "<NA>")
# Among numbers these are gaps too, but in text they can be categories.
MISSING_AMONG_NUMBERS = ("none", "-", "--", ".", "nan", "na", "n/a", "null")

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
_TIME = r"\d{1,2}(:\d\d(:\d\d(\.\d+)?)?|\.\d\d\.\d\d)\s*([ap]m)?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)|\d{4}-\d\d"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
)
DATE = re.compile(rf"({_DAY})([T ]+{_TIME}\s*(z|utc|[-+]\d\d:?\d\d)?)?|{_TIME}", re.IGNORECASE)
# Meant as a number, whether or not it can be read as one: $1,200 or (15) or 40%.
NUMBER_LIKE = re.compile(r"[-+($€£¥\s]*\d[\d.,'\s]*(?<![\s])\s?[-)%$€£¥]?")
WITH_UNIT = re.compile(r"[-+]?\d+(?:[.,]\d+)?\s?([^\W\d_]{1,5}|°[CF]?)")
# Where the mark could stand between thousands as well as before decimals.
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")


def tidy(cell: object) -> str:
    """The text without outer spaces, and with one spelling for accents and wide characters."""
    text = str(cell)
    return (
        text if text.isascii() else unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    ).strip()


def name_key(name: str) -> str:
    """A column's name without its letter case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", tidy(name).casefold())


def number(text: str, decimal: str = ".", grouped: bool = False) -> float | None:
    """The number that tidy text spells, or None. `grouped` allows a mark between thousands."""
    if not _number_pattern(decimal, grouped).fullmatch(text):
        return None
    other = "," if decimal == "." else "."
    return float(text.replace(" ", "").replace(other, "").replace(",", "."))


@cache
def _number_pattern(decimal: str, grouped: bool) -> re.Pattern[str]:
    marks = " " + (("," if decimal == "." else ".") if grouped else "")
    whole = rf"\d+|\d{{1,3}}([{marks}]\d{{3}})+"
    return re.compile(rf"[-+]?(({whole})([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?", re.ASCII)


def is_value(text: str) -> bool:
    """Whether tidy text is a number or a date, in any spelling."""
    return bool(
        NUMBER_LIKE.fullmatch(text)
        or number(text) is not None
        or number(text, ",") is not None
        or DATE.fullmatch(text)
    )


def spelling(cell: object) -> str:
    """A cell as it was most likely typed: 1, never 1.0."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return str(int(cell))
    return tidy(cell)


def category_key(text: str, decimal: str = ".") -> str:
    """What the spellings of one category share. Case counts in short codes, such as a and A."""
    value = number(text, decimal)
    if value is not None and len(text) < 16:
        return spelling(value)
    text = text.removesuffix(".") or text
    return text.casefold() if len(text) > 2 or text.lower() == "no" else text
