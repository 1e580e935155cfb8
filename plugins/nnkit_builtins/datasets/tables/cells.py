"""What the text of one cell means."""

import re
import unicodedata
from functools import cache

MISSING = ("", "NA", "N/A", "n/a", "na", "NaN", "nan", "NAN", "null", "NULL", "?", "#N/A", "<NA>")
# Among numbers these are missing values too, but in text they can be categories.
MISSING_AMONG_NUMBERS = ("none", "-", "--", ".", "nan", "na", "n/a", "null")
TARGET_NAMES = ("label", "class", "target")

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
_TIME = r"\d{1,2}(:\d\d(:\d\d(\.\d+)?)?|\.\d\d\.\d\d)\s*([ap]m)?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)|\d{4}-\d\d"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
)
CLOCK = rf"{_TIME}\s*(z|utc|[-+]\d\d:?\d\d)?"
DATE = re.compile(rf"({_DAY})([T ]+{CLOCK})?|{_TIME}", re.IGNORECASE)
# Meant as a number, whether or not it can be read as one: $1,200 or (15) or 40%.
NUMBER_LIKE = re.compile(r"[-+($€£¥\s]*\d[\d.,'\s]*(?<![\s])\s?[-)%$€£¥]?")
# A number whose spelling may be its meaning: 007, 1.10, 12E3, or more digits than a float has.
CODE = re.compile(r"[-+]?(0\d+([.,]\d+)?|\d*[.,]\d*[1-9]0+|\d+[eE]\d+|\d{16,})")

_SIGN = "[$¢£¤¥֏؋৳฿៛\u20a0-\u20c0]"
CURRENCY = rf"[A-Z]{{0,2}}{_SIGN}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?|kr\.?|zł|Kč|元|円"
_UNIT = r"[%‰]|°\s?[CF]?|[^\W\d_]{1,12}(?:\^?[23])?\.?"
_AMOUNT = re.compile(
    rf"(?P<sign>[-+(]?)\s?(?P<before>{CURRENCY})?\s?(?P<inner>[-+(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,]|\s(?=\d))*)(?P<close>\)?)"
    rf"\s*(?P<after>(?:{CURRENCY}|{_UNIT})?(?:/\w{{1,8}}){{0,2}})(?P<end>\)?)"
)
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "falsch", "faux", "falso"), False),
}
UNCOMPUTED = "#UNCOMPUTED!"  # stands in for a workbook's formula that has no stored value
ERRORS = {UNCOMPUTED, "#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!"}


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
    if grouped:  # in India, 1,23,456
        whole += r"|\d\d?(,\d\d)+,\d{3}" * (decimal == ".")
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


def split_unit(text: str) -> tuple[str, str]:
    """An amount's number and its unit, currency or percent sign; else the text and ''."""
    match = _AMOUNT.fullmatch(text)
    if not match or re.fullmatch(r"(?i)\d+(st|nd|rd|th|[ap]m)", text):
        return text, ""
    sign, after = match["sign"] + match["inner"], match["after"]
    unit = (match["before"] or "") + (
        after.removesuffix("s") if len(after) > 2 and "/" not in after else after
    )
    if not unit or len(sign) > 1 or len(match["close"] + match["end"]) != (sign == "("):
        return text, ""
    return sign.replace("(", "-") + match["digits"], unit  # accountants write ($5) for -$5


def truth(text: str) -> bool | None:
    """The boolean that tidy text spells, or None."""
    return _TRUTHS.get(loose_key(text).lower())


def category_key(text: str, decimal: str = ".") -> str:
    """What the spellings of one category have in common: 1.0 is 1, but 007 is not 7."""
    return text.replace(decimal, ".") if CODE.fullmatch(text) else loose_key(text, decimal)


def loose_key(text: str, decimal: str = ".") -> str:
    """A number's value, or a word without a full stop. Case counts in short codes: a is not A."""
    value = number(text, decimal)
    if value is not None and len(text) < 16:
        return spelling(value)
    text = text.removesuffix(".") or text
    return text.casefold() if len(text) > 2 or text.lower() == "no" else text
