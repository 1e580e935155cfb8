"""The settings of a run. This one class serves flags, INI files and Python keywords."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from nnkit.errors import NnkitError, suggest
from nnkit.specs import convert, normal_key


def _in(group: str, default: Any, metavar: str, text: str, **more: Any) -> Any:
    """A setting. `to` names the kind of plugin that takes it as an option, `many` allows a list,
    and `least` and `below` bound a number."""
    return field(
        default=default, metadata={"group": group, "metavar": metavar, "help": text} | more
    )


def _reading(metavar: str, text: str, **more: Any) -> Any:
    return _in("reading", None, metavar, text, to="dataset", **more)


def _columns(metavar: str, text: str, **more: Any) -> Any:
    return _in("columns", None, metavar, text, to="dataset", **more)


def _evolution(metavar: str, text: str) -> Any:
    return _in("evolution", None, metavar, text, to="search")


@dataclass(frozen=True)
class Settings:
    """None leaves the choice to the data or to the plugin concerned."""

    hidden: str | None = _in(
        "network",
        "128",
        "SIZES",
        "Hidden sizes such as 256,128; sqrt[:1-10], log2, geometric; or none.",
    )
    activation: str | None = _in("network", "relu", "SPEC", "Activation of every hidden layer.")
    layers: str | None = _in(
        "network", None, "SPECS", 'Hidden layers in full: "dense:256 relu dropout:0.2".'
    )
    output_activation: str | None = _in("network", None, "SPEC", "Activation of the output layer.")
    bias: bool | None = _in("network", None, "", "Whether layers have biases.", to="layer")
    init: str | None = _in(
        "network", None, "NAME", "Starting weights: auto, uniform, triangular or zeros.", to="layer"
    )
    feedback: str | None = _in(
        "network",
        None,
        "NAME",
        "What a layer passes back: gradient, or error (no slope).",
        to="layer",
    )
    prepare: str | None = _in(
        "network", None, "SPECS", "Transforms that prepare the inputs, or none."
    )

    loss: str | None = _in(
        "training", None, "SPEC", "cross-entropy for classes, squared-error for numbers."
    )
    optimizer: str = _in("training", "adam", "SPEC", "Such as adam or sgd:momentum=0.9.")
    lr: float | None = _in("training", None, "X", "Learning rate at the schedule's peak.", least=0)
    schedule: Literal["ramp", "cosine", "constant"] = _in(
        "training", "ramp", "NAME", "Course of the rate: ramp, cosine or constant."
    )
    epochs: int = _in("training", 20, "N", "Passes over the training rows.", least=0)
    batch_size: int = _in("training", 32, "N", "Rows per step.", least=1)
    shuffle: bool = _in("training", True, "", "Whether each epoch takes the rows in a new order.")
    seed: int = _in("training", 0, "N", "The same seed gives the same result.", least=0)
    augment: str | None = _in(
        "training", None, "SPECS", "Random variation of training rows, or none."
    )
    class_weights: str | None = _in(
        "training", None, "WEIGHTS", "balanced, or such as spam=5,ham=1."
    )
    stop_loss: float | None = _in(
        "training", None, "X", "Stop when an epoch's loss is this low.", least=0
    )
    time_limit: float | None = _in(
        "training", None, "SECONDS", "Stop after this much training.", least=0
    )
    patience: int | None = _in(
        "training", None, "N", "Stop after N epochs without a better validation loss.", least=1
    )
    average: float = _in(
        "training",
        0.0,
        "SHARE",
        "Also validate a running mean of the weights, with this share for the past.",
        least=0,
        below=1,
    )
    calibrate: bool | None = _in(
        "training", None, "", "Whether to calibrate probabilities; on with label smoothing."
    )
    engine: str = _in("training", "auto", "NAME", "auto, numpy, numba or loop.")

    evolve: int = _in(
        "evolution", 0, "GENERATIONS", "Evolve the weights before backpropagation.", least=0
    )
    search: str = _in("evolution", "genetic", "SPEC", "The method that --evolve uses.")
    population: int | None = _evolution("N", "Candidates per generation.")
    selection: str | None = _evolution("NAME", "How parents are chosen.")
    crossover: float | None = _evolution("SHARE", "Share of children with two parents.")
    mutation: float | None = _evolution("X", "Strength of mutation.")
    elitism: int | None = _evolution("N", "Best candidates kept unchanged.")

    validation: Any = _in(
        "data", 0.0, "FRACTION|DATASET", "Rows that are scored after every epoch."
    )
    test: Any = _in("data", None, "DATASET", "Rows that are scored at the end.")
    holdout: float = _in(
        "data",
        0.2,
        "FRACTION",
        "Share held out to test where there are no test rows.",
        least=0,
        below=1,
    )
    split_seed: int | None = _in(
        "data", None, "N", "Seed for holding rows out, if not --seed.", least=0
    )

    target: str | None = _reading(
        "COLUMN", "The column to predict: a name, a position from 1, first or last."
    )
    task: Literal["classification", "regression"] | None = _columns(
        "NAME", "classification or regression."
    )
    missing: str | None = _reading(
        "CODES", "Further spellings of a missing cell, such as -200.", many=True
    )
    drop: str | None = _columns("COLUMNS", "Columns to leave out.", many=True)
    numbers: str | None = _columns("COLUMNS", "Columns to use as numbers.", many=True)
    categories: str | None = _columns("COLUMNS", "Columns to use as categories.", many=True)
    dates: str | None = _columns("COLUMNS", "Columns to use as dates.", many=True)
    date_order: str | None = _reading("ORDER", "How 01/02/2024 is meant: dmy or mdy.")
    id: str | None = _columns("COLUMN", "The column that names rows in predictions, or none.")
    image_shape: str | None = _columns("HxW", "Treat rows as pictures of this size, or none.")
    separator: str | None = _reading("TEXT", "What separates cells: a character, tab or space.")
    decimal: str | None = _reading("MARK", "The decimal mark: . or ,")
    encoding: str | None = _reading("NAME", "The text encoding, such as cp1252.")
    has_header: bool | None = _reading("", "Whether the table starts with column names.")
    skip_rows: int | None = _reading("N", "Lines to skip above the table.", least=0)
    sheet: str | None = _reading("NAME", "The sheet of a workbook.")
    handwriting: bool | None = _reading("", "Whether pictures are cleaned up as handwriting.")
    subset: str | None = _reading("NAME", "Which set to take from a folder with several.")
    mirror: str | None = _reading("URL", "Where to download a named data set from.")

    preset: str | None = _in("files", None, "NAME", "A shipped config file; see nnkit presets.")
    config: str | None = _in("files", None, "FILE.ini", "Settings from a file.")
    suggestions: bool = _in(
        "files", True, "", "Whether to start from the data set's suggested settings."
    )
    from_: Any = _in("files", None, "MODEL", "Go on from a model or checkpoint.")
    save: str | None = _in("files", None, "MODEL", "Save the model as .json, .ini or .npz.")
    force: bool = _in("files", False, "", "Let --save replace any file.")
    plugin: Any = _in(
        "files", None, "FILE.py", "Load a plugin from a file; may be repeated.", many=True
    )

    def handed_to(self, kind: str) -> dict[str, Any]:
        """The settings that reach plugins of this kind as options."""
        names = [name for name, item in FIELDS.items() if item.metadata.get("to") == kind]
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def record(self) -> dict[str, Any]:
        """What a model keeps: the recipe, without this machine's files and addresses."""
        values = {name: getattr(self, name) for name in RECIPE}
        if not isinstance(self.validation, float):
            values["validation"] = 0.0
        return values


FIELDS = {item.name: item for item in fields(Settings)}
RECIPE = [
    name
    for name, item in FIELDS.items()
    if item.metadata["group"] != "files" and name not in ("test", "mirror")
]


def in_groups(*groups: str) -> list[str]:
    return [name for name, item in FIELDS.items() if item.metadata["group"] in groups]


def flag(name: str) -> str:
    return "--" + name.strip("_").replace("_", "-")


def checked(values: Mapping[str, Any], origin: str = "") -> dict[str, Any]:
    """One source's settings under their proper names and types. None means 'not given'."""
    names = {normal_key(name): name for name in FIELDS}
    prefix = f"{origin}: " if origin else ""
    result: dict[str, Any] = {}
    for key, value in values.items():
        word = normal_key(key)
        negated = word.startswith("no_") and word[3:] in names
        name = names.get(word[3:] if negated else word)
        if name is None:
            raise NnkitError(f"{prefix}There is no setting '{key}'. {suggest(word, names)}")
        if value is None:
            continue
        what = prefix + key if origin else flag(name)
        if name in result:
            raise NnkitError(f"{what} is given twice. Give it once.")
        result[name] = _typed(name, not convert(value, bool, what) if negated else value, what)
    return result


def _typed(name: str, value: Any, what: str) -> Any:
    item = FIELDS[name]
    hint, limits = item.type, dict(item.metadata)
    if name == "validation" and isinstance(value, str | int | float) and not _is_name(value):
        hint, limits = float, {"least": 0, "below": 1}
    elif hint is Any:
        return value
    if isinstance(value, Mapping):
        value = [f"{key}={weight}" for key, weight in value.items()]
    if isinstance(value, list | tuple):
        value = (" " if limits["metavar"] == "SPECS" else ",").join(map(str, value)) or "none"
    value = convert(os.fspath(value) if isinstance(value, os.PathLike) else value, hint, what)
    if value is not None and "least" in limits and value < limits["least"]:
        raise NnkitError(f"{what} must be at least {limits['least']}, not {value}.")
    if "below" in limits and value >= limits["below"]:
        raise NnkitError(f"{what} is a share and must be below 1, such as 0.1, not {value:g}.")
    return value


def _is_name(value: str | float) -> bool:
    try:
        float(value)
    except ValueError:
        return True
    return False
