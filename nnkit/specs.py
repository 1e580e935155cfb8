"""A SPEC, `name:key=value,key=value`. Brackets protect spaces, commas and equals signs in it.

`name(SPECS)` gives SPECs as the first option.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from nnkit.errors import NnkitError

MAX_LENGTH, MAX_DEPTH = 100_000, 60
# Spaces that a person may type inside one SPEC: around its marks, or a formula's operators.
_LOOSE = re.compile(r"(?<=[:,=+*/^<>&|-]) | (?=[:,=+*/^<>&|-])")


class Nested(str):
    """SPECs as an option's value."""


@dataclass(frozen=True)
class Spec:
    """A plugin's name with its options. An option given without its key has the key ''."""

    name: str
    options: Mapping[str, Any] = field(default_factory=dict)
    package: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Spec":
        name, _, rest = text.partition(":")
        options: dict[str, str] = {}
        if nested := re.fullmatch(
            r"([^:(]*)\((_*)\)(?::(.*))?", _outside_brackets(text), re.DOTALL
        ):
            name, rest = nested[1], text[nested.end(2) + 2 :]
            options[""] = Nested(text[nested.start(2) : nested.end(2)].strip())
            if not name.strip():
                raise NnkitError(f"Brackets follow a name, with no space: chain{text[:60]}")
        for item in _split(rest, ",") if rest.strip() else []:
            keyed = re.fullmatch(r"([\w\s-]+)=(?!=)(.*)", item, re.DOTALL)
            key, value = (normal_key(keyed[1]), keyed[2]) if keyed else ("", item)
            if key in options or (options and not key):
                raise NnkitError(
                    f"Cannot read '{text}'. Write name:key=value,key=value with each key once; "
                    "only the first option may go without its key."
                )
            value = value.strip()
            options[key] = value[1:-1] if _is_enclosed(value) else value
        return cls(name.strip().lower(), options)

    def __str__(self) -> str:
        name, options = self.name, dict(self.options)
        if isinstance(next(iter(options.values()), None), Nested):
            name += f"({options.pop(next(iter(options)))})"
        items = (f"{key}{key and '='}{_protected(spell(v))}" for key, v in options.items())
        return f"{name}:{','.join(items)}" if options else name


def parse_specs(text: str | None) -> list[Spec]:
    """SPECs separated by spaces. 'none' is the empty list."""
    words: list[str] = []
    for word in filter(None, _split(text or "", r"\s")):
        if words and _LOOSE.match(f"{words[-1][-1]} {word[0]}", 1):
            words[-1] += word
        else:
            words.append(word)
    return [Spec.parse(word) for word in words if word.lower() != "none"]


def _outside_brackets(text: str) -> str:
    """`text` with all that stands inside brackets blanked out."""
    if len(text) > MAX_LENGTH:
        raise NnkitError(f"A SPEC has at most {MAX_LENGTH:,} characters, not {len(text):,}.")
    if "(" not in text and ")" not in text:
        return text
    kept, depth = [], 0
    for character in text:
        depth -= character == ")"
        if depth < 0:
            break
        kept.append("_" if depth else character)
        depth += character == "("
        if depth > MAX_DEPTH:
            raise NnkitError(f"Brackets are nested at most {MAX_DEPTH} deep.")
    if depth:
        raise NnkitError(f"The brackets in '{text[:200]}' do not match.")
    return "".join(kept)


def _split(text: str, mark: str) -> list[str]:
    cuts = [found.start() for found in re.finditer(mark, _outside_brackets(text))]
    return [text[i + 1 : j] for i, j in zip([-1, *cuts], [*cuts, len(text)], strict=True)]


def _is_enclosed(text: str) -> bool:
    return bool(re.fullmatch(r"\(_*\)", _outside_brackets(text)))


def _protected(value: str) -> str:
    is_plain = re.fullmatch(r"[^\s,=]*[^\s,=:+*/^<>&|-]", _outside_brackets(value))
    return value if is_plain and not _is_enclosed(value) else f"({value})"


def normal_key(key: str) -> str:
    return re.sub(r"[-_\s]+", "_", key.lower()).strip("_")


def spell(value: object) -> str:
    """A value as a person would type it."""
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
