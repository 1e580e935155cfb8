"""Settings from INI files and presets, and the order in which sources override each other."""

from __future__ import annotations

import configparser
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from nnkit.errors import NnkitError
from nnkit.settings.fields import FIELDS, Settings, checked
from nnkit.specs import Spec, normal_key
from nnkit.text import encoding_of

if TYPE_CHECKING:
    from nnkit.registry.registry import Registry

MAX_CONFIG_BYTES = 1 << 20  # bytes


class Source(NamedTuple):
    """Settings, and the file they came from ('' for flags and keywords)."""

    values: dict[str, Any]
    origin: str = ""


def read_config(path: Path) -> Source:
    if not path.is_file():
        raise NnkitError(f"There is no config file {path}. Start one from: nnkit presets quick")
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise NnkitError(f"{path} is over 1 MiB, so it is no config file. For a model, use --from.")
    content = path.read_bytes()
    return _parse(content.decode(encoding_of(content), "replace"), str(path))


def read_preset(name: str, registry: Registry) -> Source:
    path = registry.find("preset", Spec(name.lower())).plugin
    source = _checked(_parse(path.read_text("utf-8-sig"), f"preset {name}"), registry)
    if named := {"preset", "plugin", "from_", "save"} & set(source.values):
        raise NnkitError(f"The preset {name} is only a recipe, so it cannot set {min(named)}.")
    return source


def _parse(text: str, path: str) -> Source:
    """Sections only group the keys for the reader: any key may stand in any, or in none."""
    if "nnkit_format" in text:
        raise NnkitError(f"{path} is a model, not a config file. Use --from {path}")
    parser = configparser.ConfigParser(interpolation=None, default_section="", strict=True)
    parser.optionxform = normal_key  # type: ignore[method-assign, assignment]
    try:
        parser.read_string("\n".join(["[settings]", *map(_plain, text.splitlines())]))
    except configparser.DuplicateOptionError as error:
        raise NnkitError(f"{path}: {error.option} is given twice. Give it once.") from None
    except configparser.ParsingError as error:
        line, text = error.errors[0]
        raise NnkitError(
            f"{path}, line {line - 1}: cannot read {text}. Write key = value."
        ) from None
    values: dict[str, Any] = {key: _unquoted(value) for key, value in parser["settings"].items()}
    if not values:
        raise NnkitError(f"{path} holds no settings. Write lines such as: epochs = 5")
    if "config" in values:
        raise NnkitError(f"{path}: a config file cannot name another. It may name a preset.")
    if empty := [key for key, value in values.items() if not value]:
        raise NnkitError(f"{path}: {empty[0]} has no value. Give one, or remove the line.")
    if "plugin" in values:
        values["plugin"] = [
            _unquoted(name.strip()) for name in parser["settings"]["plugin"].split(",")
        ]
    return Source(values, path)


def _plain(line: str) -> str:
    """A line without its indent, comment or section heading. Quotes protect # and ;."""
    line = line.strip()
    if re.fullmatch(r"\[[^\]]*\]\s*([#;].*)?", line):
        return ""
    setting = re.match(r"""[^#;=:]+[=:]\s*("[^"]*"|'[^']*'|;(?=\s|$))?.*?(?=\s+[#;]|$)""", line)
    return setting[0] if setting else line


def _unquoted(value: str) -> str:
    quoted = re.fullmatch(r"""(["'])((?:(?!\1).)*)\1""", value)
    return quoted[2] if quoted else value


def plugins_named_by(options: Mapping[str, Any]) -> list[Any]:
    """The plugins in the options and in their config file, which bring settings of their own."""
    given = options.get("plugin") or []
    if hasattr(given, "entries"):  # a registry, whose maker has chosen them all
        return [given]
    given = list(given) if isinstance(given, list | tuple) else [given]
    config = options.get("config")
    return given + (read_config(Path(config)).values.get("plugin", []) if config else [])


def user_sources(options: Mapping[str, Any], registry: Registry) -> list[Source]:
    """The preset, the config file and the flags, checked and weakest first."""
    sources = [_checked(Source(dict(options)), registry)]
    if config := sources[0].values.get("config"):
        sources.insert(0, _checked(read_config(Path(config)), registry))
    if preset := resolve(sources).preset:
        sources.insert(0, read_preset(preset, registry))
    return sources


def _checked(source: Source, registry: Registry) -> Source:
    return Source(checked(source.values, registry, source.origin), source.origin)


def resolve(sources: Iterable[Source]) -> Settings:
    """The defaults, overridden by each source in turn."""
    merged = Settings().values()
    for values, _ in sources:
        if values.get("layers"):
            merged |= {"hidden": None, "activation": None}
        optimizers = (Spec.parse(one.get("optimizer", "")).name for one in (merged, values))
        if "optimizer" in values and len(set(optimizers)) > 1:
            merged["lr"] = None
        merged |= values
    options = {k: value for k, value in merged.items() if k not in FIELDS and value is not None}
    return Settings(**{name: merged[name] for name in FIELDS}, options=options)
