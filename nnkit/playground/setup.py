"""From the page's address to the data and settings of a run. An address may be a stranger's."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs

import numpy as np

from nnkit.errors import NnkitError, suggest
from nnkit.options import convert
from nnkit.playground.menus import BY_HAND, LIMITS, OWN, Menus
from nnkit.settings.fields import flag
from nnkit.specs import Spec, spell
from nnkit.text import command_line

ROWS, MAX_ROWS = 400, 2000  # of a generated set; and to train on, of any
GENERATIONS = 500
POINTS_FILE = "points.csv"


@dataclass
class Setup:
    source: Any
    name: str  # of the source, as a command gives it
    options: dict[str, Any]

    def command(self, epochs: int) -> str:
        """It repeats the run: up to this epoch, or through all the generations."""
        options: dict[str, Any] = self.options | {
            "epochs": 0 if "evolve" in self.options else epochs
        }
        words = ["nnkit", "run", self.name, "--no-suggestions"]
        words += [word for path in options.pop("plugin").files for word in ("--plugin", path)]
        for key, value in options.items():
            is_switch = isinstance(value, bool)
            words += (
                [flag(key if value else f"no_{key}")] if is_switch else [flag(key), spell(value)]
            )
        return command_line(words)


def read_address(address: str, menus: Menus) -> Setup:
    fields = parse_qs(address)

    def one(key: str, default: str) -> str:
        return fields.get(key, [default])[0]

    if len(layers := fields.get("layer", [])) > LIMITS["layers"]:
        raise NnkitError(f"This page takes up to {LIMITS['layers']} hidden layers.")
    blocks = (layer.partition(" ")[::2] for layer in layers)
    specs = [f"dense:{_count(n, 'units')} {_part('activation', f, menus)}" for n, f in blocks]
    setup = _data(one("data", "circles"), fields.get("column", []), one("points", ""), menus)
    options = setup.options
    options |= {"prepare": "standardize", "layers": " ".join(specs) or "none"}
    for key, kind in ("loss", "loss"), ("init", "initializer"):
        options |= {key: _part(kind, one(key, ""), menus)} if key in fields else {}
    if "search" in fields:
        options |= {"search": _part("search", one("search", ""), menus), "evolve": GENERATIONS}
    else:
        options["optimizer"] = _part("optimizer", one("optimizer", "adam"), menus)
        options["lr"] = convert(one("lr", "0.01"), float, "The learning rate")
        options |= {"batch_size": _count(one("batch", "32"), "batch"), "schedule": "constant"}
    options["seed"] = convert(one("seed", "0")[:9], int, "The seed")
    options |= {"engine": "numpy", "plugin": menus.registry}
    return setup


def _data(chosen: str, columns: list[str], points: str, menus: Menus) -> Setup:
    if chosen == BY_HAND:
        reading = {"target": "class", "task": "classification", "numbers": "x,y", "holdout": 0}
        return Setup(_points(points), POINTS_FILE, reading)
    if chosen != OWN:
        spec = Spec.parse(_part("dataset", chosen, menus))
        if "rows" in menus.registry.find("dataset", spec).options:
            spec = Spec(spec.name, {**spec.options, "rows": ROWS})
        return Setup(str(spec), str(spec), {})
    if not menus.own:
        raise NnkitError("This address is for a table. Start nnkit play with that table.")
    options = dict(menus.reading)
    if menus.columns:
        if not 0 < len(columns) <= 2 or not set(columns) <= set(menus.columns):
            raise NnkitError(f"Choose one or two columns. {suggest('', menus.columns)}")
        options["only"] = ",".join(dict.fromkeys(columns))
    options |= {"limit": MAX_ROWS} if len(menus.own.x) > MAX_ROWS else {}
    return Setup(menus.source, menus.own.name, options)


def _points(text: str) -> dict[str, Any]:
    """x,y,class for each, separated by semicolons."""
    rows = [point.split(",") for point in text.split(";") if point]
    if len(rows) > LIMITS["points"] or any(len(row) != 3 for row in rows):
        raise NnkitError(f"This page takes up to {LIMITS['points']} points, each as x,y,class.")
    table = np.array([[convert(cell, float, "A point") for cell in row] for row in rows]).reshape(
        -1, 3
    )
    if (np.abs(table[:, :2]) > 1).any() or not np.isin(table[:, 2], range(3)).all():
        raise NnkitError("A point lies between -1 and 1, and has the class 0, 1 or 2.")
    if len(set(table[:, 2])) < 2:
        raise NnkitError("Place points of at least two classes on the picture.")
    return {"x": table[:, 0], "y": table[:, 1], "class": table[:, 2].astype(int)}


def _count(text: str, limit: str) -> int:
    count: int = convert(text[:20], int, limit.capitalize())
    if not 1 <= count <= LIMITS[limit]:
        raise NnkitError(f"{limit.capitalize()} must be from 1 to {LIMITS[limit]:,} on this page.")
    return count


def _part(kind: str, text: str, menus: Menus) -> str:
    """The SPEC, if it keeps to the menus and makes a part."""
    spec, known = Spec.parse(text), menus.parts[kind]
    if spec.name not in known:
        raise NnkitError(f"There is no {kind} '{spec.name[:40]}' here. {suggest(spec.name, known)}")
    controls, maker = known[spec.name], "layer" if kind == "activation" else kind
    first = next(iter(menus.registry.find(maker, spec).options), "")
    for key, value in spec.options.items():
        if (key := key or first) not in controls:
            raise NnkitError(f"The option '{key}' of {spec.name} cannot be set on this page.")
        most = 1 if kind == "dataset" else LIMITS["option"]
        if "whole" in controls[key] and abs(convert(value, float, f"{spec.name}'s {key}")) > most:
            raise NnkitError(f"{spec.name}'s {key} is at most {most:,} on this page.")
    return repr(menus.registry.make(maker, spec))
