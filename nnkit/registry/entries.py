"""What one plugin provides, read from its hooks."""

import inspect
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pluggy

from nnkit.errors import NnkitError, suggest
from nnkit.options import Option, options_of
from nnkit.registry.discovery import OWN_PACKAGE
from nnkit.registry.hookspecs import BASES, HOOKS, Hooks

PYTHON = "Python"  # the provider of a class that a program hands over itself


class Entry(NamedTuple):
    kind: str
    name: str
    plugin: Any  # a class; a preset's path; a command's function
    package: str
    is_given: bool = False  # by the user, as opposed to installed

    @property
    def rank(self) -> int:
        """Of two entries with one name, the higher wins."""
        return 2 if self.is_given else int(self.package != OWN_PACKAGE)

    @property
    def options(self) -> dict[str, Option]:
        return options_of(self.plugin) if self.kind in BASES else {}


def entries_of(plugin: object, package: str, is_given: bool) -> Iterator[Entry]:
    # A manager for each plugin: pluggy keeps the earlier hooks of one that fails half-way, and
    # its results do not say who gave them.
    manager = pluggy.PluginManager("nnkit")
    manager.add_hookspecs(Hooks)
    manager.register(plugin)
    if not (callers := manager.get_hookcallers(plugin)):
        raise NnkitError(
            "It has no hook. Mark a function such as nnkit_activations with @nnkit.hookimpl."
        )
    for caller in callers:
        if not caller.has_spec() and not all(one.optionalhook for one in caller.get_hookimpls()):
            near = suggest(caller.name, HOOKS.values())
            raise NnkitError(f"There is no hook '{caller.name}'. {near}")
    for kind, hook in HOOKS.items():
        for result in getattr(manager.hook, hook)():
            if not isinstance(result, Mapping):
                raise NnkitError(f"{hook} must return a dict from name to {kind}.")
            for name, made in result.items():
                yield Entry(kind, name.lower(), _checked(kind, name, made), package, is_given)


def _checked(kind: str, name: str, made: Any) -> Any:
    if kind == "preset":
        if not (isinstance(made, str | os.PathLike) and Path(made).is_file()):
            raise NnkitError(f"The preset '{name}' must be the path of an INI file, not {made!r}.")
        return Path(made)
    if kind == "command":
        if not callable(made):
            raise NnkitError(f"The command '{name}' must be a function.")
    elif not (isinstance(made, type) and issubclass(made, BASES[kind])):
        raise NnkitError(f"'{name}' must be a class that extends nnkit.{BASES[kind].__name__}.")
    elif kind == "dataset" and inspect.isfunction(inspect.getattr_static(made, "recognises")):
        raise NnkitError(f"recognises of '{name}' must be marked with @classmethod.")
    else:
        options_of(made)  # fails here, not in a listing, if its annotations are broken
    return made
