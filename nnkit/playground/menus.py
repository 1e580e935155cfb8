"""What the page may choose from: the installed plugins, and data that can be drawn."""

import math
import typing
from contextlib import suppress
from pathlib import Path
from typing import Any

from nnkit.data.dataset import Data
from nnkit.errors import NnkitError
from nnkit.options import REQUIRED, Option
from nnkit.registry.entries import Entry
from nnkit.registry.registry import Registry
from nnkit.settings.fields import checked
from nnkit.sources import load_data
from nnkit.specs import spell

FORMULA = "formula"  # the one part whose text is parsed, and so can name no file
OWN, BY_HAND = "(yours)", "(points)"
KINDS = ("activation", "optimizer", "loss", "initializer", "search")
LIMITS = {"layers": 8, "units": 16, "points": 300, "batch": 1024, "option": 1000}


class Menus:
    def __init__(self, registry: Registry, source: Any, reading: dict[str, Any]) -> None:
        self.registry, self.source, self.reading = registry, source, checked(reading, registry)
        self.own = None if source is None else load_data(source, registry, self.reading)
        if self.own and not _has_one_target(self.own):
            raise NnkitError(f"play needs one target to predict in {self.own.name}. Give --target.")
        self.columns = _columns_of(self.own) if self.own else []
        entries = {kind: registry.of_kind(kind) for kind in KINDS}
        entries["activation"] += [e for e in registry.of_kind("layer") if e.plugin.is_activation]
        entries["dataset"] = [e for e in registry.of_kind("dataset") if self._can_be_drawn(e)]
        self.parts = {
            kind: {
                entry.name: controls for entry in own if (controls := _controls(entry)) is not None
            }
            for kind, own in entries.items()
        }

    def _can_be_drawn(self, entry: Entry) -> bool:
        if entry.plugin.is_named() and not entry.plugin.downloads:
            with suppress(Exception):  # a stranger's set that fails is only left out
                data = load_data(entry.name, self.registry)
                return _fits_a_plane(data) and _has_one_target(data)
        return False

    def described(self) -> dict[str, Any]:
        rates = {e.name: e.plugin.default_rate for e in self.registry.of_kind("optimizer")}
        own = self.own and {"name": Path(self.own.name).name, "columns": self.columns}
        return {"parts": self.parts, "rates": rates, "own": own, "limits": LIMITS}


def _has_one_target(data: Data) -> bool:
    return data.y is not None and bool(data.classes or data.outputs == 1)


def _fits_a_plane(data: Data) -> bool:
    return data.width <= 2 and not data.encoding


def _columns_of(data: Data) -> list[str]:
    """The numeric columns to choose two of; none, if the data can be drawn as it is."""
    if _fits_a_plane(data):
        return []
    kinds = zip(data.columns or [], data.details.get("kinds", []), strict=False)
    columns = [name for name, kind in kinds if kind == "number" and "," not in name]
    if data.image_shape or not columns:
        raise NnkitError(
            f"play draws one or two numbers, so it needs a table with some, not {data.name}."
        )
    return columns


def _controls(entry: Entry) -> dict[str, dict[str, Any]] | None:
    """The options that an address may set. None if the part needs one that it may not."""
    found = {}
    for name, option in entry.options.items():
        control = _control(option, entry.name == FORMULA)
        # Their other options could ask for any amount of work.
        if entry.kind in ("dataset", "search") and name not in ("noise", "mutation", "crossover"):
            control = None
        if control:
            found[name] = control
        elif option.default is REQUIRED:
            return None
    return found


def _control(option: Option, takes_text: bool) -> dict[str, Any] | None:
    default = option.default
    if option.type is bool:
        return {"choices": ["false", "true"], "default": spell(default is True)}
    if typing.get_origin(option.type) is typing.Literal:
        choices = [*map(spell, typing.get_args(option.type))]
        return {
            "choices": choices,
            "default": spell(default) if spell(default) in choices else choices[0],
        }
    if option.type is str:
        return {"text": True, "default": "sin(z)"} if takes_text else None
    if isinstance(default, int | float) and math.isfinite(default):
        return {"whole": option.type is int, "default": default}
    return (
        {"whole": option.type is int, "default": 1, "needed": True} if default is REQUIRED else None
    )
