"""Settings from INI files and presets, and the order in which sources override each other."""

import configparser
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from nnkit.errors import NnkitError, suggest
from nnkit.settings import FIELDS, Settings, checked
from nnkit.specs import Spec, normal_key
from nnkit.text import encoding_of

PRESETS = Path(__file__).with_name("presets")
LARGEST_CONFIG = 1 << 20  # bytes


class Source(NamedTuple):
    """Checked settings, and the file they came from ('' for flags and keywords)."""

    values: dict[str, Any]
    origin: str = ""


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(PRESETS.glob("*.ini"))}


def preset_path(name: str) -> Path:
    if name.lower() not in presets():
        raise NnkitError(f"There is no preset '{name}'. {suggest(name, presets())}")
    return presets()[name.lower()]


def read_config(path: Path) -> Source:
    if not path.is_file():
        raise NnkitError(f"There is no config file {path}. Start one from: nnkit presets quick")
    if path.stat().st_size > LARGEST_CONFIG:
        raise NnkitError(f"{path} is over 1 MiB, so it is no config file. For a model, use --from.")
    content = path.read_bytes()
    return _parse(content.decode(encoding_of(content), "replace"), str(path))


def read_preset(name: str) -> Source:
    return _parse(preset_path(name).read_text("utf-8"), f"preset {name}")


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
    return Source(checked(values, path), path)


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


def user_sources(options: Mapping[str, Any]) -> list[Source]:
    """The preset, the config file and the flags, weakest first."""
    sources = [Source(checked(options))]
    if config := sources[0].values.get("config"):
        sources.insert(0, read_config(Path(config)))
    if preset := resolve(sources).preset:
        sources.insert(0, read_preset(preset))
    return sources


def resolve(sources: Iterable[Source]) -> Settings:
    """The defaults, overridden by each source in turn."""
    settings = Settings()
    for values, _ in sources:
        dropped: dict[str, Any] = {}
        if values.get("layers"):
            dropped |= {"hidden": None, "activation": None}
        for part, dependants in ("optimizer", ["lr"]), ("search", _SEARCH_OPTIONS):
            if part in values and _name(values[part]) != _name(getattr(settings, part)):
                dropped |= dict.fromkeys(dependants)
        if isinstance(settings.plugin, list) and isinstance(values.get("plugin"), list):
            values = values | {"plugin": settings.plugin + values["plugin"]}
        settings = replace(settings, **(dropped | values))
    return settings


_SEARCH_OPTIONS = [name for name, item in FIELDS.items() if item.metadata.get("to") == "search"]


def _name(spec: str) -> str:
    return Spec.parse(spec).name
