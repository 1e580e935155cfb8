"""The errors that a user can fix, and the wording they share."""

import math
from collections.abc import Iterable
from typing import SupportsInt


class NnkitError(ValueError):
    """A mistake in the input. The message names the cause and the fix."""


class Diverged(NnkitError):
    """The loss or the weights stopped being finite."""


class NnkitWarning(UserWarning):
    """Input that gets an answer, but one that deserves doubt."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the known words nearest to `word`, or else all of them."""
    import difflib

    by_lower_case = {name.lower(): name for name in known}
    if near := difflib.get_close_matches(word.lower(), by_lower_case, n=3):
        return f"Did you mean {' or '.join(repr(by_lower_case[name]) for name in near)}?"
    return f"Choose from: {listing(by_lower_case.values())}." if by_lower_case else "There is none."


def listing(items: Iterable[object], most: int = 20) -> str:
    """The items separated by commas, cut short when there are many."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def counted(count: SupportsInt, noun: str) -> str:
    """Such as '1 row' and '1,200 rows'."""
    return f"{int(count):,} {noun}{'' if int(count) == 1 else 's'}"


def readable(value: float) -> str:
    """Four digits or all the whole ones, with no exponent unless it is extreme: 25,251; 0.01234."""
    if not 1e-6 <= abs(value) < 1e15:
        return f"{value:.4g}"
    return f"{value:,.{max(3 - math.floor(math.log10(abs(value))), 0)}f}"


def missing_extra(purpose: str, extra: str) -> NnkitError:
    """The error for a feature whose optional packages are not installed."""
    return NnkitError(
        f"{purpose} needs the extra '{extra}'. "
        f'In the folder with nnkit\'s source, run: pip install ".[{extra}]"'
    )
