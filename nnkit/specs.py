"""A SPEC, `name:key=value,key=value`, and the typed options of the class that it names."""

import configparser
import inspect
import math
import numbers
import re
import types
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, NamedTuple

from nnkit.errors import NnkitError, suggest

REQUIRED = inspect.Parameter.empty


class Option(NamedTuple):
    hint: Any
    default: Any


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
        for item in rest.split(",") if rest.strip() else []:
            key, _, value = item.partition("=") if "=" in item else ("", "", item)
            key = normal_key(key)
            if key in options or (options and not key):
                raise NnkitError(
                    f"Cannot read '{text}'. Write name:key=value,key=value with each key once; "
                    "only the first option may go without its key."
                )
            options[key] = value.strip()
        return cls(name.strip().lower(), options)

    def __str__(self) -> str:
        items = (f"{key}={spell(v)}" if key else spell(v) for key, v in self.options.items())
        return f"{self.name}:{','.join(items)}" if self.options else self.name


def parse_specs(text: str | None) -> list[Spec]:
    """SPECs separated by spaces. 'none' is the empty list."""
    words = re.sub(r"\s*([:,=])\s*", r"\1", text or "").split()
    return [Spec.parse(word) for word in words if word.lower() != "none"]


def normal_key(key: str) -> str:
    return re.sub(r"[-_\s]+", "_", key.lower()).strip("_")


def spell(value: object) -> str:
    """A value as a person would type it."""
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def options_of(plugin: type[Any]) -> dict[str, Option]:
    """A constructor's arguments. One without a type has the type of its default."""
    return _arguments_of(plugin.__init__)


@cache
def _arguments_of(constructor: Callable[..., None]) -> dict[str, Option]:
    options = {}
    for name, argument in inspect.signature(constructor, eval_str=True).parameters.items():
        if name != "self" and argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
            hint = argument.annotation
            if hint is REQUIRED:
                hint = float if argument.default in (REQUIRED, None) else type(argument.default)
            options[name] = Option(
                hint if argument.default is not None else hint | None, argument.default
            )
    return options


def bind(plugin: type, spec: Spec, handed: Mapping[str, Any]) -> dict[str, Any]:
    """Every option's value: from the SPEC, else from `handed`, else the default."""
    known = options_of(plugin)
    names = {normal_key(name): name for name in known}
    values = {key: handed.get(key, option.default) for key, option in known.items()}
    given: set[str] = set()
    for key, value in spec.options.items():
        name = names.get(normal_key(key)) if key else next(iter(known), None)
        if name is None:
            if not known:
                raise NnkitError(f"'{spec.name}' takes no options, but got '{spec}'.")
            raise NnkitError(f"'{spec.name}' has no option '{key}'. {suggest(key, known)}")
        if name in given:
            raise NnkitError(f"'{spec}' gives {name} twice. Give it once.")
        given.add(name)
        values[name] = value
    for key, value in values.items():
        if value is REQUIRED:
            raise NnkitError(f"'{spec.name}' needs its {key}. Write {spec.name}:{key}=VALUE.")
        values[key] = convert(value, known[key].hint, f"{spec.name}'s {key}")
    return values


def convert(value: Any, hint: Any, what: str) -> Any:
    """`value`, typed or as text, as the type `hint`. `what` names it in the error."""
    word = value.strip().lower() if isinstance(value, str) else value
    if typing.get_origin(hint) in (types.UnionType, typing.Union):
        hint = next(one for one in typing.get_args(hint) if one is not type(None))
        if word is None or (hint is not str and isinstance(word, str) and word == "none"):
            return None
    if typing.get_origin(hint) is Literal:
        choices = {spell(choice).lower(): choice for choice in typing.get_args(hint)}
        if spell(word) not in choices:
            raise NnkitError(f"{what} cannot be '{value}'. {suggest(spell(word), choices)}")
        return choices[spell(word)]
    if hint is bool:
        truth = configparser.ConfigParser.BOOLEAN_STATES.get(str(word).lower())
        if truth is None:
            raise NnkitError(f"{what} must be true or false, not '{value}'.")
        return truth
    if hint in (int, float):
        return _number(word, hint is int, what)
    return str(value) if hint is str else value


def _number(value: Any, whole: bool, what: str) -> float:
    if whole and (isinstance(value, numbers.Integral) or str(value).isdecimal()):
        return int(value)
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number) or (whole and not number.is_integer()):
        wanted = "a whole number, such as 10" if whole else "a number, such as 0.5"
        raise NnkitError(f"{what} must be {wanted}, not '{value}'.")
    return int(number) if whole else number
