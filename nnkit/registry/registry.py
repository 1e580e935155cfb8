"""The registry: every plugin by kind and name, and the making of parts from SPECs."""

from __future__ import annotations

import copy
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nnkit.errors import NnkitError, suggest
from nnkit.nn.base import Layers, Part
from nnkit.options import REQUIRED, Flag, Option, bind, is_stand_in, options_of
from nnkit.registry.discovery import OWN_PACKAGE, blame, import_file, installed_plugins
from nnkit.registry.entries import PYTHON, Entry, entries_of
from nnkit.registry.hookspecs import kind_of
from nnkit.specs import Nested, Spec, parse_specs

# Every option of these kinds is a setting of its own. Other kinds mark theirs with a Flag.
FLAGGED_KINDS = ("dataset", "search", "engine")


class Setting(NamedTuple):
    """An option that is a setting of its own, and the plugins that take it."""

    option: Option
    flag: Flag
    takers: list[Entry]


class Registry:
    """The installed plugins, plus any given as files, modules, classes, parts or registries.

    A plugin that fails to load is left out whole and described in `problems`.
    """

    def __init__(self, plugins: Iterable[object] = ()) -> None:
        self.entries: list[Entry] = []
        self.problems: list[str] = []
        self.given: list[Any] = []
        self.notes: dict[str, None] = {}  # on names that were used in another's place
        self._parts: list[tuple[Spec, Part]] = []  # given as objects
        self._objects: dict[str, Any] = {}  # options that have no spelling, by their stand-ins
        self._settings: tuple[int, dict[str, Setting]] = 0, {}  # for this many entries
        plugins = list(plugins)
        if plugins and isinstance(plugins[0], Registry):
            base = plugins.pop(0)
            vars(self).update({name: copy.copy(value) for name, value in vars(base).items()})
            self.notes.clear()
        else:
            for installed in installed_plugins():
                self._load(installed.package, installed.load, is_given=False)
        for plugin in plugins:
            for one in plugin.given if isinstance(plugin, Registry) else [plugin]:
                self._add(one)

    def __reduce__(self) -> tuple[Any, ...]:
        return Registry, (self.given,)

    def _add(self, plugin: Any) -> None:
        if any(plugin is one for one in self.given):
            return
        if kind_of(plugin):
            self.adopt(plugin)
        elif not isinstance(plugin, str | os.PathLike):
            self.given.append(plugin)
            self._load(getattr(plugin, "__name__", type(plugin).__name__), lambda: plugin)
        elif not (path := Path(plugin)).is_file():
            raise NnkitError(f"There is no plugin file {path}. Give the path of a .py file.")
        elif path.resolve() not in (Path(one).resolve() for one in self.files):
            self.given.append(plugin)
            self._load(path.name, partial(import_file, path))

    @property
    def files(self) -> list[str]:
        return [os.fspath(one) for one in self.given if isinstance(one, str | os.PathLike)]

    def _load(self, package: str, load: Callable[[], object], is_given: bool = True) -> None:
        try:
            entries = list(entries_of(load(), package, is_given))
        except (Exception, SystemExit) as error:
            cause = str(error) if isinstance(error, NnkitError) else blame(error)
            cause = cause or f"{type(error).__name__}: {error}"
            self.problems.append(f"The plugin {package} was left out. {cause}")
            return
        for entry in entries:
            if rivals := [e for e in self.named(entry.kind, entry.name) if e.rank == entry.rank]:
                self.problems.append(_clash([*rivals, entry]))
            self.entries.append(entry)

    def of_kind(self, kind: str) -> list[Entry]:
        """Those that no other of the same name wins over."""
        entries = [entry for entry in self.entries if entry.kind == kind]
        return [e for e in entries if e.rank == max(r.rank for r in self.named(kind, e.name))]

    def engines(self, options: Mapping[str, Any] | None = None) -> Iterator[Any]:
        """One of each whose required options are given, from the highest priority down."""
        for entry in sorted(self.of_kind("engine"), key=lambda entry: -entry.plugin.priority):
            needed = {name for name, o in entry.options.items() if o.default is REQUIRED}
            if needed <= set(options or ()):
                yield self.make("engine", entry.name, options)

    def named(self, kind: str, name: str) -> list[Entry]:
        """The entries of this name. Layers and activations share their names."""
        kinds = ("layer", "activation") if kind in ("layer", "activation") else (kind,)
        return [entry for entry in self.entries if entry.name == name and entry.kind in kinds]

    def settings(self) -> dict[str, Setting]:
        """The plugins' options that are settings of their own, by name."""
        count, found = self._settings
        if count == len(self.entries):
            return found
        found = {}
        for entry in sorted(self.entries, key=lambda entry: entry.rank):
            takes_all = getattr(entry.plugin, "options_are_settings", entry.kind in FLAGGED_KINDS)
            for name, option in entry.options.items():
                if option.flag or takes_all:
                    flag = option.flag or Flag(f"An option of the {entry.kind} {entry.name}.")
                    first = found.setdefault(name, Setting(option, flag, []))
                    first.takers.append(entry)
                    if first.option.type != option.type:  # each taker will convert it for itself
                        found[name] = first._replace(option=Option(Any, None))
        self._settings = len(self.entries), found
        return found

    def find(self, kind: str, spec: Spec) -> Entry:
        """The entry that `spec` names. A spec from a model file also names the provider."""
        entries = named = self.named(kind, spec.name)
        if spec.package:
            entries = self._provided(kind, spec)
        if not entries:
            raise NnkitError("\n".join([self._lacking(kind, spec), *self.problems]))
        best = [entry for entry in entries if entry.rank == max(e.rank for e in entries)]
        if len(best) > 1:
            raise NnkitError(_clash(best))
        if not spec.package and (loser := next((e for e in named if e is not best[0]), None)):
            whose = (
                "the built-in one" if loser.package == OWN_PACKAGE else f"that of {loser.package}"
            )
            note = f"The {best[0].kind} '{spec.name}' of {best[0].package} is used, not {whose}."
            self.notes[note] = None
        return best[0]

    def _provided(self, kind: str, spec: Spec) -> list[Entry]:
        """The provider's own entry. A file or a class may have been packaged since."""
        name = spec.name.removeprefix("my-")
        entries = [
            entry for one in {spec.name, name, f"my-{name}"} for entry in self.named(kind, one)
        ]
        entries = [e for e in entries if e.name == spec.name or PYTHON in (spec.package, e.package)]
        own = [entry for entry in entries if entry.package == spec.package]
        if not own and (spec.package == PYTHON or str(spec.package).endswith(".py")):
            own = [entry for entry in entries if entry.package != OWN_PACKAGE]
        return [entry for entry in own if entry.name == spec.name] or own

    def _lacking(self, kind: str, spec: Spec) -> str:
        if not spec.package:
            known = self.of_kind(kind) + (self.of_kind("activation") if kind == "layer" else [])
            return (
                f"There is no {kind} '{spec.name}'. {suggest(spec.name, (e.name for e in known))}"
            )
        fix = "Install that package"
        if spec.package == PYTHON:
            fix = "Give its class, as in nnkit.load(path, plugin=TheClass), or a plugin that has it"
        elif spec.package.endswith(".py"):
            fix = f"Add --plugin {spec.package}, or install it as a package"
        return f"The model needs the {kind} '{spec.name}' from {spec.package}. {fix}."

    def make(self, kind: str, spec: Spec | str, handed: Mapping[str, Any] | None = None) -> Any:
        """Construct what `spec` names. `handed` fills those of its options that it leaves open."""
        spec = Spec.parse(spec) if isinstance(spec, str) else spec
        entry = self.find(kind, spec)
        made = Spec(entry.name, bind(entry.plugin, spec, handed or {}), entry.package)
        part = next((part for own, part in reversed(self._parts) if own == made), None)
        if part is None:
            part = self._construct(entry, made, spec, handed)
        elif kind != "callback":  # whose owner may want to read afterwards what it gathered
            part = copy.deepcopy(part)
        nested = {k: Nested(" ".join(map(repr, v))) for k, v in part.inner_parts().items()}
        vars(part)["spec"] = replace(made, options={**made.options, **nested})
        return part

    def _construct(
        self, entry: Entry, made: Spec, given: Spec, handed: Mapping[str, Any] | None
    ) -> Part:
        arguments = dict(made.options)
        for name, value in arguments.items():
            if is_stand_in(value):
                if value not in self._objects:
                    raise NnkitError(
                        f"The option {name} of '{entry.name}' is an object, which no file holds. "
                        f"Give the {entry.kind} itself: plugin={entry.plugin.__name__}(...)"
                    )
                arguments[name] = self._objects[value]
            elif isinstance(value, str) and entry.options[name].type == Layers:
                arguments[name] = [self.make("layer", one, handed) for one in parse_specs(value)]
            elif isinstance(value, str) and (inner := kind_of(entry.options[name].type)):
                arguments[name] = self.make(inner, value)
        try:
            part: Part = entry.plugin(**arguments)
        except NnkitError:
            raise
        except ValueError as error:
            raise NnkitError(f"'{given}' is not valid: {error}") from error
        return part

    def adopt(self, thing: Any) -> Spec:
        """The SPEC by which `make` gives this part, or one of this class, from now on."""
        plugin, kind = thing if isinstance(thing, type) else type(thing), str(kind_of(thing))
        if not any(thing is one for one in self.given):
            self.given.append(thing)
        if thing is plugin:
            return Spec(self._entry_for(kind, plugin).name)
        if known := next((spec for spec, part in self._parts if part is thing), None):
            return Spec(known.name, known.options)
        if kind == "layer" and any(layer.grads for layer in thing.members().values()):
            raise NnkitError(f"The layer '{thing}' is in a network already. Make a new one.")
        entry = self._entry_for(kind, plugin, again=kind == "callback")
        options = {name: self._spelt(value) for name, value in _present_arguments(thing).items()}
        spec = Spec(entry.name, bind(plugin, Spec(entry.name, options), {}), entry.package)
        self._parts.append((spec, thing))
        vars(thing)["spec"] = spec
        return Spec(entry.name, options)

    def _entry_for(self, kind: str, plugin: type, again: bool = False) -> Entry:
        """The class's entry, under a name that leads to no other. `again` wants an unused one."""
        used = [spec.name for spec, _ in self._parts] if again else []
        for entry in self.of_kind(kind):
            if entry.plugin is plugin and entry.name not in used:
                return entry
        own = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "-", plugin.__name__).strip("-").lower()
        names = itertools.chain([own, f"my-{own}"], (f"{own}-{i}" for i in itertools.count(2)))
        name = next(name for name in names if not self.named(kind, name))
        self.entries.append(Entry(kind, name, plugin, PYTHON, is_given=True))
        return self.entries[-1]

    def _spelt(self, value: Any) -> Any:
        """An option's value as a SPEC and a model file can hold it."""
        if value is None or isinstance(value, bool | int | float | str | np.generic):
            return value.item() if isinstance(value, np.generic) else value
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, Part):
            return str(self.adopt(value))
        if isinstance(value, list | tuple) and value and all(isinstance(v, Part) for v in value):
            return Nested(" ".join(str(self.adopt(part)) for part in value))
        names = (f"<{type(value).__name__}{i}>" for i in itertools.count(1))
        name = next(name for name in names if self._objects.setdefault(name, value) is value)
        return name


def _present_arguments(part: Part) -> dict[str, Any]:
    """Those that it was made with, but for an attribute of the same name that was set since."""
    given, plain = part._arguments, bool | int | float | str
    unlike = {
        name: value
        for name, option in options_of(type(part)).items()
        if isinstance(value := vars(part).get(name), plain)
        and isinstance(made := given.get(name, option.default), plain)
        and value != made
    }
    if unlike and kind_of(part) != "callback":  # its constructor may itself have changed them
        fresh = vars(type(part)(**given))
        return given | {name: value for name, value in unlike.items() if value != fresh.get(name)}
    return given


def as_registry(plugin: object = None) -> Registry:
    """A new registry for a `plugin=` argument: one of the things that Registry takes, or a list."""
    return Registry(plugin if isinstance(plugin, list | tuple) else [plugin] if plugin else [])


def _clash(entries: list[Entry]) -> str:
    providers = " and ".join(entry.package for entry in entries)
    return (
        f"The {entries[0].kind} '{entries[0].name}' is provided by both {providers}. "
        "Rename or remove one of them to use it."
    )
