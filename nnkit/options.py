"""A constructor's typed arguments, which are the one statement of a plugin's options."""

import configparser
import inspect
import math
import numbers
import types
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple

from nnkit.errors import NnkitError, suggest
from nnkit.specs import Spec, normal_key, spell

REQUIRED = inspect.Parameter.empty


@dataclass(frozen=True)
class Flag:
    """Describes an option as a setting of its own: `Annotated[int, Flag("Help.", "N")]`.

    `scope` says how long a value lasts:
    - model: the model keeps it, for later training and for reading other data;
    - fixed: it shapes the model, so it can be given only in the first training;
    - run: it concerns one run or one file, so only a checkpoint hands it on;
    - local: it names a file or an address, so it is never saved.
    """

    help: str = ""
    metavar: str = "VALUE"
    scope: Literal["model", "fixed", "run", "local"] = "model"
    many: bool = False  # it is a list, to which a repeated flag adds
    least: float = -math.inf
    below: float = math.inf


class Option(NamedTuple):
    hint: Any
    default: Any
    flag: Flag | None = None

    @property
    def type(self) -> Any:
        """The hint's first alternative."""
        is_union = typing.get_origin(self.hint) in (types.UnionType, typing.Union)
        choices = typing.get_args(self.hint) if is_union else [self.hint]
        return next(one for one in choices if one is not type(None))

    def convert(self, value: Any, what: str) -> Any:
        """`value`, typed or as text, in this option's type. `what` names it in the error."""
        is_none = value is None or (self.type is not str and spell(value).strip().lower() == "none")
        if is_none and type(None) in typing.get_args(self.hint):
            return None
        words = [one for one in typing.get_args(self.hint) if typing.get_origin(one) is Literal]
        if words and value in typing.get_args(words[0]):  # as in `int | Literal["global"]`
            return value
        value = convert(value, self.type, what)
        if self.flag and isinstance(value, int | float):
            if value < self.flag.least:
                raise NnkitError(f"{what} must be at least {self.flag.least:g}, not {value}.")
            if value >= self.flag.below:
                raise NnkitError(f"{what} must be below {self.flag.below:g}, not {value:g}.")
        return value


def options_of(plugin: type[Any]) -> dict[str, Option]:
    """A constructor's arguments. One without a type has the type of its default.

    In a class with `inherits_options`, `**options` stands for those of the class that it extends.
    """
    own = _arguments_of(plugin.__init__)
    if getattr(plugin, "inherits_options", False) and inspect.getfullargspec(plugin.__init__).varkw:
        return own | {k: v for k, v in options_of(plugin.__mro__[1]).items() if k not in own}
    return own


@cache
def _arguments_of(constructor: Callable[..., None]) -> dict[str, Option]:
    options = {}
    for name, argument in [*inspect.signature(constructor, eval_str=True).parameters.items()][1:]:
        if argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
            hint, default, flag = argument.annotation, argument.default, None
            if typing.get_origin(hint) is Annotated:
                hint, *extras = typing.get_args(hint)
                flag = next((extra for extra in extras if isinstance(extra, Flag)), None)
            if hint is REQUIRED:
                hint = float if default is REQUIRED or default is None else type(default)
                hint = numbers.Real if hint is int else hint  # `scale=1` may well be given 2.5
            is_optional = default is None and hint is not Any
            options[name] = Option(hint | None if is_optional else hint, default, flag)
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
            if not known and key and inspect.isfunction(plugin.__init__):  # type: ignore[misc]
                raise NnkitError(f"'{spec.name}' takes no options: its __init__ names no '{key}'.")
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
        if value is not known[key].default and not is_stand_in(value):
            values[key] = known[key].convert(value, f"{spec.name}'s {key}")
    return values


def is_stand_in(value: object) -> bool:
    """Whether this is text such as <function>, which stands for an object that has no spelling."""
    return isinstance(value, str) and value.startswith("<") and value.endswith(">")


def convert(value: Any, hint: Any, what: str) -> Any:
    word = value.strip().lower() if isinstance(value, str) else value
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
    if hint is numbers.Real:
        number = _number(word, False, what)
        return int(number) if number.is_integer() else number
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
