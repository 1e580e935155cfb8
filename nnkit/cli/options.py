"""Flags that several commands share, and flags made from the core's and the plugins' settings."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from nnkit.errors import NnkitError
from nnkit.options import Flag, Option
from nnkit.registry.registry import Registry
from nnkit.settings.fields import FLAGS, flag, known_settings
from nnkit.settings.files import plugins_named_by

Command = TypeVar("Command", bound=Callable[..., None])
Wanted = Callable[[str, Flag, set[str]], bool]  # of a setting's name, flag and kinds of plugin

DatasetArgument = Annotated[
    str, typer.Argument(metavar="DATASET", help="A name such as mnist, a file or a folder.")
]
ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that --save wrote.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value, and nothing else.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the output file, whatever it holds.")]
Plot = Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw it as .png or .svg.")]
Threshold = Annotated[
    str | None,
    typer.Option(metavar="P", help="Answer the second class above this probability; or CLASS=P."),
]


def registry_for(arguments: Sequence[str]) -> Registry:
    """With the plugins that the arguments name, since those may add flags and commands."""
    if not any(word.startswith(("--plugin", "--config")) for word in arguments):
        return Registry()
    import argparse

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for name in ("--plugin", "--config"):
        parser.add_argument(name, action="append", nargs="?", default=[])
    named = parser.parse_known_args(arguments)[0]
    in_files = (one for path in named.config for one in plugins_named_by({"config": path}))
    return Registry([*filter(None, named.plugin), *in_files])


def with_settings(wanted: Wanted) -> Callable[[Command], Command]:
    """Mark a command whose `**flags` takes these settings, each as the list of its values."""

    def mark(command: Command) -> Command:
        vars(command)["wanted_settings"] = wanted
        return command

    return mark


def for_reading(name: str, about: Flag, kinds: set[str]) -> bool:
    """The readers' options that may be given for a model that exists."""
    return "dataset" in kinds and about.scope != "fixed"


def for_scoring(name: str, about: Flag, kinds: set[str]) -> bool:
    return name == "metric" or for_reading(name, about, kinds)


def completed(command: Callable[..., Any], registry: Registry) -> Callable[..., Any]:
    """The command with its settings and --plugin as flags. It may ask for the `registry`."""
    parameters = inspect.signature(command, eval_str=True).parameters
    own = [p for p in parameters.values() if p.kind is not p.VAR_KEYWORD and p.name != "registry"]
    wanted, takers = getattr(command, "wanted_settings", lambda *_: False), registry.settings()

    def kinds(name: str) -> set[str]:
        return set() if name in FLAGS else {entry.kind for entry in takers[name].takers}

    settings = {
        name: (option, about)
        for name, (option, about) in known_settings(registry).items()
        if name not in (*parameters, "help")
        and (name == "plugin" or wanted(name, about, kinds(name)))
    }

    @functools.wraps(command)
    def call(**values: Any) -> Any:
        for name, (_, about) in settings.items():
            value = values.pop(name)
            if name != "plugin" and value is not None and value != []:
                is_one = about.many or not isinstance(value, list)
                values[name] = [value] if is_one else list(dict.fromkeys(value))
        return command(**values, **({"registry": registry} if "registry" in parameters else {}))

    everything = [*own, *(_parameter(name, *setting) for name, setting in settings.items())]
    call.__signature__ = inspect.Signature(everything)  # type: ignore[attr-defined]
    call.__annotations__ = {p.name: p.annotation for p in everything if p.annotation is not p.empty}
    return call


def _parameter(name: str, option: Option, about: Flag) -> inspect.Parameter:
    hint: Any = list[str] | None  # kept as text and as a list, for the settings to judge
    names = flag(name)
    if option.type is bool:
        hint, names = bool | None, names if name == "force" else f"{names}/{flag('no_' + name)}"
    metavar = None if option.type is bool else about.metavar
    described = typer.Option(names, metavar=metavar, help=about.help, show_default=False)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[hint, described]
    )


def single(flags: Mapping[str, list[Any]]) -> dict[str, Any]:
    """The flags as keywords for Python."""
    for name, values in flags.items():
        if len(values) > 1:
            raise NnkitError(
                f"{flag(name)} is given as both {values[0]} and {values[1]}. "
                "Give it once; nnkit compare tries several."
            )
    return {name: values[0] for name, values in flags.items()}
