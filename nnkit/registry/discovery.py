"""Finding and importing plugins, and tracing an exception back to one."""

import hashlib
import importlib.util
import sys
import traceback
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from nnkit.errors import NnkitError

OWN_PACKAGE = "nnkit-core"
FILE_MODULE_PREFIX = "nnkit_plugin_file_"


class Installed(NamedTuple):
    package: str
    module: str
    load: Callable[[], object]


@cache
def installed_plugins() -> tuple[Installed, ...]:
    """Every entry point in the group `nnkit`, in sorted order."""
    from importlib.metadata import entry_points

    found = (
        Installed(point.dist.name if point.dist else point.name, point.module, point.load)
        for point in entry_points(group="nnkit")
    )
    return tuple(sorted(found, key=lambda plugin: plugin[:2]))


def installed_source() -> Iterator[bytes]:
    """The code and presets of nnkit and of every installed plugin."""
    for name in ("nnkit", *(plugin.module.partition(".")[0] for plugin in installed_plugins())):
        yield from _source_of(name)


def may_add_commands() -> bool:
    """Whether an installed plugin names the hook for commands, found without importing any."""
    packages = {p.module.partition(".")[0] for p in installed_plugins() if p.package != OWN_PACKAGE}
    return any(b"nnkit_commands" in source for name in packages for source in _source_of(name))


def _source_of(package: str) -> Iterator[bytes]:
    if (spec := importlib.util.find_spec(package)) and spec.origin:
        origin = Path(spec.origin)
        paths = origin.parent.rglob("*") if spec.submodule_search_locations else [origin]
        yield from (path.read_bytes() for path in sorted(paths) if path.suffix in (".py", ".ini"))


def import_file(path: Path) -> ModuleType:
    """Run a plugin file as a module of its own."""
    name = FILE_MODULE_PREFIX + hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None:
        raise NnkitError("a plugin file's name must end in .py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Compiled afresh, since cached bytecode misses an edit made within the same second.
    exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), module.__dict__)
    return module


def blame(error: BaseException) -> str | None:
    """Name the outside plugin in which `error` arose and show its line, if there is one."""
    packages = {
        plugin.module.partition(".")[0]: plugin.package
        for plugin in installed_plugins()
        if plugin.package != OWN_PACKAGE
    }
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    places = traceback.extract_tb(error.__traceback__)
    for frame, place in reversed(list(zip(frames, places, strict=True))):
        module = frame.f_globals.get("__name__", "").partition(".")[0]
        if module in packages or module.startswith(FILE_MODULE_PREFIX):
            return (
                f"The plugin {packages.get(module, Path(place.filename).name)} raised "
                f"{type(error).__name__}: {error}\n"
                f"  {place.filename}, line {place.lineno}, in {place.name}\n    {place.line}"
            )
    return None
