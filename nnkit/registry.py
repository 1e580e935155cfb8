"""The registry: every plugin class by kind and name, with its provider."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pluggy

from nnkit.errors import NnkitError, suggest
from nnkit.hooks import KINDS, Hooks
from nnkit.loading import blame, import_file, installed_plugins
from nnkit.parts import Part
from nnkit.specs import Spec, bind, options_of


class Entry(NamedTuple):
    kind: str
    name: str
    plugin: type[Any]
    package: str


class Registry:
    """The installed plugins, plus any given as files or modules.

    A plugin that fails to load is left out whole and described in `problems`.
    """

    def __init__(self, plugins: Iterable[object] = ()) -> None:
        self.entries: list[Entry] = []
        self.problems: list[str] = []
        for installed in installed_plugins():
            self._add(installed.package, installed.load)
        self.given = list(plugins)
        seen = set()
        for plugin in self.given:
            if not isinstance(plugin, str | os.PathLike):
                self._add(
                    getattr(plugin, "__name__", type(plugin).__name__), partial(_same, plugin)
                )
            elif not (path := Path(plugin)).is_file():
                raise NnkitError(f"There is no plugin file {path}. Give the path of a .py file.")
            elif path.resolve() not in seen:
                seen.add(path.resolve())
                self._add(path.name, partial(import_file, path))

    def __reduce__(self) -> tuple[Any, ...]:
        return Registry, (self.given,)

    def _add(self, package: str, load: Callable[[], object]) -> None:
        try:
            entries = list(_entries_of(load(), package))
        except (Exception, SystemExit) as error:
            cause = str(error) if isinstance(error, NnkitError) else blame(error)
            cause = cause or f"{type(error).__name__}: {error}"
            self.problems.append(f"The plugin {package} was left out. {cause}")
            return
        for entry in entries:
            if rivals := self.named(entry.kind, entry.name):
                self.problems.append(_clash([*rivals, entry]))
            self.entries.append(entry)

    def of_kind(self, kind: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind == kind]

    def named(self, kind: str, name: str) -> list[Entry]:
        """The entries of this name. Layers and activations share their names."""
        kinds = ("layer", "activation") if kind in ("layer", "activation") else (kind,)
        return [entry for entry in self.entries if entry.name == name and entry.kind in kinds]

    def find(self, kind: str, spec: Spec) -> Entry:
        """The one entry that `spec` names. A spec from a model file also names the package."""
        entries = self.named(kind, spec.name)
        if spec.package:
            entries = [entry for entry in entries if entry.package == spec.package]
        if len(entries) > 1:
            raise NnkitError(_clash(entries))
        if entries:
            return entries[0]
        if spec.package:
            is_file = spec.package.endswith(".py")
            mend = f"Add --plugin {spec.package}" if is_file else "Install that package"
            message = f"The model needs the {kind} '{spec.name}' from {spec.package}. {mend}."
        else:
            known = self.of_kind(kind) + (self.of_kind("activation") if kind == "layer" else [])
            near = suggest(spec.name, [entry.name for entry in known])
            message = f"There is no {kind} '{spec.name}'. {near}"
        raise NnkitError("\n".join([message, *self.problems]))

    def make(self, kind: str, spec: Spec | str, handed: Mapping[str, Any] | None = None) -> Any:
        """Construct what `spec` names. `handed` fills those of its options that it leaves open."""
        spec = Spec.parse(spec) if isinstance(spec, str) else spec
        entry = self.find(kind, spec)
        options = bind(entry.plugin, spec, handed or {})
        try:
            part: Part = entry.plugin(**options)
        except NnkitError:
            raise
        except ValueError as error:
            raise NnkitError(f"'{spec}' is not valid: {error}") from error
        part.spec = Spec(entry.name, options, entry.package)
        return part


def as_registry(plugin: object = None) -> Registry:
    """The registry for a `plugin=` argument: a file, a module, several of them, or a Registry."""
    if isinstance(plugin, Registry):
        return plugin
    return Registry(plugin if isinstance(plugin, list | tuple) else [plugin] if plugin else [])


def _entries_of(plugin: object, package: str) -> Iterator[Entry]:
    # A manager for each plugin: pluggy keeps the earlier hooks of one that fails half-way, and
    # its results do not say who gave them.
    manager = pluggy.PluginManager("nnkit")
    manager.add_hookspecs(Hooks)
    manager.register(plugin)
    hooks = [hook for hook, _ in KINDS.values()]
    used = [caller.name for caller in manager.get_hookcallers(plugin) or []]
    if not used:
        raise NnkitError(
            "It has no hook. Mark a function such as nnkit_activations with @nnkit.hookimpl."
        )
    for hook in used:
        if hook not in hooks:
            raise NnkitError(f"There is no hook '{hook}'. {suggest(hook, hooks)}")
    for kind, (hook, base) in KINDS.items():
        for result in getattr(manager.hook, hook)():
            if not isinstance(result, Mapping):
                raise NnkitError(f"{hook} must return a dict from name to class.")
            for name, made in result.items():
                if not (isinstance(made, type) and issubclass(made, base)):
                    raise NnkitError(
                        f"'{name}' must be a class that extends nnkit.{base.__name__}."
                    )
                options_of(made)  # fails here, not in a listing, if its annotations are broken
                yield Entry(kind, name.lower(), made, package)


def _clash(entries: list[Entry]) -> str:
    providers = " and ".join(entry.package for entry in entries)
    return (
        f"The {entries[0].kind} '{entries[0].name}' is provided by both {providers}. "
        "Rename or remove one of them to use it."
    )


def _same(plugin: object) -> object:
    return plugin
