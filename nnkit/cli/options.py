"""Flags that several commands share, and flags made from the fields of Settings."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from nnkit.cli.console import Screen
from nnkit.errors import NnkitError
from nnkit.registry import Registry
from nnkit.settings import FIELDS, flag

Command = TypeVar("Command", bound=Callable[..., None])

DatasetArgument = Annotated[
    str, typer.Argument(metavar="DATASET", help="A name such as mnist, a file or a folder.")
]
ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that --save wrote.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value, and nothing else.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the output file, whatever it holds.")]
Plot = Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw it as .png or .svg.")]
Plugins = Annotated[
    list[str] | None, typer.Option(metavar="FILE.py", help=FIELDS["plugin"].metadata["help"])
]


def with_settings(*groups: str, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Give a command that takes `**flags` a flag for each setting in these groups, or in all."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        names = [
            n
            for n, f in FIELDS.items()
            if (not groups or f.metadata["group"] in groups) and n not in without
        ]
        added = [_parameter(name) for name in names]
        command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        command.__annotations__ |= {p.name: p.annotation for p in added}
        return command

    return decorate


def _parameter(name: str) -> inspect.Parameter:
    about = FIELDS[name].metadata
    hint: Any
    if about["metavar"]:  # kept as text and as a list, for Settings to judge
        hint, option = (
            list[str] | None,
            typer.Option(flag(name), metavar=about["metavar"], help=about["help"]),
        )
    else:
        both = flag(name) if name == "force" else f"{flag(name)}/{flag('no_' + name)}"
        hint, option = bool | None, typer.Option(both, help=about["help"], show_default=False)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[hint, option]
    )


def choices_of(flags: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The different values given for each flag. A flag that takes a list has it as one value."""
    return {
        name: list(dict.fromkeys(value))
        if isinstance(value, list) and not FIELDS[name].metadata.get("many")
        else [value]
        for name, value in flags.items()
        if value is not None and value != []
    }


def single(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The flags as keywords for Python."""
    choices = choices_of(flags)
    for name, values in choices.items():
        if len(values) > 1:
            raise NnkitError(
                f"{flag(name)} is given as both {values[0]} and {values[1]}. "
                "Give it once; nnkit compare tries several."
            )
    return {name: values[0] for name, values in choices.items()}


def registry_for(plugin: list[str] | None) -> Registry:
    registry = Registry(plugin or ())
    for problem in registry.problems:
        Screen(errors=True).verbatim(problem, "yellow")
    return registry
