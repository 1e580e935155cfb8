"""From a name, a path or a Python object to checked data, through the right dataset plugin."""

import math
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nnkit.data.dataset import Data, Dataset, Label, Schema
from nnkit.data.reconstruction import INPUTS, reconstructing
from nnkit.errors import NnkitError, listing, suggest
from nnkit.registry.registry import Registry
from nnkit.settings.fields import flag
from nnkit.specs import Spec
from nnkit.watcher import Watcher

TARGETS = {"classification": "classes", "regression": "numbers", "multilabel": "several labels"}


def load_data(
    source: Any,
    registry: Registry,
    options: Mapping[str, Any] | None = None,
    like: Schema | None = None,
    watcher: Watcher | None = None,
    needs_targets: bool = True,
    wants_ids: bool = False,
) -> Data:
    """Load `source` with the `options` that its reader takes, and to match any `like`."""
    wants_inputs = str((options or {}).get("target")).lower() == INPUTS
    if like and not like.any_target:
        wants_inputs = like.reconstructs
    if isinstance(source, Data):
        data = _checked(source, source.name or "data")
        return reconstructing(data) if wants_inputs else data
    if isinstance(source, Dataset):
        registry = Registry([registry])
        source = str(registry.adopt(source))
    name = str(source) if isinstance(source, str | os.PathLike) else "data from Python"
    spec, source = _reader_of(source, registry)
    takes_settings = registry.find("dataset", spec).plugin.options_are_settings
    dataset: Dataset = registry.make("dataset", spec, options if takes_settings else {})
    if like is None and options:
        takers = {key: setting.takers for key, setting in registry.settings().items()}
        unused = [
            flag(key)
            for key in options.keys() - dataset.spec.options.keys()
            if all(entry.kind == "dataset" for entry in takers.get(key, []))
            and not (key == "target" and wants_inputs)
        ]
        if unused:
            raise NnkitError(f"{listing(sorted(unused))} does not apply to {name}. Leave it out.")
    dataset.watcher, dataset.needs_targets = watcher or Watcher(), needs_targets
    dataset.wants_ids = wants_ids
    data = _checked(dataset.load(source, like), name)
    if isinstance(source, str) and Path(source).exists():
        data.notes.append(f"This is the data set named {source}. For your own, write ./{source}")
    is_a_column = str(data.target).lower() == INPUTS
    return reconstructing(data) if wants_inputs and needs_targets and not is_a_column else data


def _reader_of(source: Any, registry: Registry) -> tuple[Spec, Any]:
    entries = registry.of_kind("dataset")
    names = [entry.name for entry in entries if entry.plugin.is_named()]
    if isinstance(source, str) and source.partition(":")[0].lower() in names:
        return Spec.parse(source), source
    if isinstance(source, str | os.PathLike):
        source = Path(source).expanduser()
        if not source.exists():
            nearby = [str(p) for p in source.parent.glob("*") if p.suffix == source.suffix]
            near = suggest(str(source), names + nearby[:1000])
            raise NnkitError(
                "\n".join(
                    [f"There is no data set, file or folder '{source}'. {near}", *registry.problems]
                )
            )
    for fallback in (False, True):
        readers = [
            e for e in entries if e.plugin.fallback == fallback and e.plugin.recognises(source)
        ]
        readers = [entry for entry in readers if entry.rank == max(e.rank for e in readers)]
        if len(readers) > 1:
            rivals = listing(f"'{entry.name}' of {entry.package}" for entry in readers)
            raise NnkitError(
                f"Several readers claim this data: {rivals}. Keep its kinds of file apart."
            )
        if readers:
            return Spec(readers[0].name), source
    what = source if isinstance(source, Path) else f"a {type(source).__name__}"
    raise NnkitError(
        f"No dataset plugin can read {what}. Give a table, a folder of IDX files, a folder with "
        "a subfolder of pictures for each class or, from Python, the pair (x, y)."
    )


def _checked(data: Data, name: str) -> Data:
    """A copy with flat rows, and with targets as indices or as a matrix of numbers."""
    x, y = data.x, data.y
    if len(x) == 0:
        raise NnkitError(f"{name} has no rows.")
    if isinstance(x, np.ndarray):
        if x.ndim > 2 and not data.image_shape:
            data = replace(data, shape=x.shape[1:])
        x = x.reshape(len(x), math.prod(x.shape[1:]))
        if x.shape[1] == 0:
            raise NnkitError(f"{name} has no input columns.")
    if y is not None:
        if len(y) != len(x):
            raise NnkitError(f"{name} has {len(x):,} rows but {len(y):,} targets.")
        if data.classes is not None:
            y = np.asarray(y, np.intp)
            if y.min() < 0 or y.max() >= len(data.classes):
                raise NnkitError(f"The targets of {name} must be indices into its classes.")
        elif not data.reconstructs:
            y = np.asarray(y, np.float64).reshape(len(x), -1)
            if not np.isfinite(y).all():
                row = np.isfinite(y).all(axis=1).argmin() + 1
                raise NnkitError(f"The target in row {row} of {name} is NaN or infinite.")
    data = replace(data, x=x, y=y, width=x.shape[1], notes=list(data.notes), name=data.name or name)
    data.test = data.test and _checked(data.test, name)
    data.validation = data.validation and _checked(data.validation, name)
    return data


def aligned(data: Data, schema: Schema, new_classes: bool = True) -> Data:
    """`data` with its targets counted in the classes of `schema`, and any new ones after those."""
    if data.y is None:
        target = f" '{schema.target}'" if schema.target else ""
        raise NnkitError(f"{data.name} has no target{target}. To get its answers, use predict.")
    if data.task != schema.task:
        raise NnkitError(
            f"The targets of {data.name} are {TARGETS[data.task]}, but the model gives "
            f"{TARGETS[schema.task]}."
        )
    if data.classes is None or schema.classes is None or data.classes == schema.classes:
        return data
    classes = list(schema.classes)
    exact = {str(label): i for i, label in enumerate(classes)}
    loose: dict[object, list[int]] = {}
    for i, label in enumerate(classes):
        loose.setdefault(_loosely(label), []).append(i)
    present, places, respelt = np.unique(data.y), np.zeros(len(data.classes), np.intp), []
    spelt = {str(data.classes[i]) for i in present}
    for i in present:
        label = data.classes[i]
        if str(label) in exact:
            places[i] = exact[str(label)]
        elif len(matches := loose.get(_loosely(label), [])) == 1 and not (
            # Where the data has both 1.1 and 1.10, they are two codes.
            isinstance(_loosely(label), float) and str(classes[matches[0]]) in spelt
        ):
            places[i] = matches[0]
            respelt.append(f"'{label}' as '{classes[matches[0]]}'")
        else:
            places[i] = len(classes)
            classes.append(label)
    new = classes[len(schema.classes) :]
    if new and (not new_classes or len(new) == len(present)):
        raise NnkitError(
            f"{data.name} has classes that the model does not know: {listing(map(repr, new))}. "
            f"It knows {listing(map(repr, schema.classes))}. Spell them alike, "
            "or, to learn new classes from this model, give --from with --new-output."
        )
    notes = [f"Read the labels {listing(respelt, 4)}."] if respelt else []
    if new:
        notes.append(f"Classes not seen in training count as wrong: {listing(new, 8)}.")
    return replace(data, y=places[data.y], classes=classes, notes=data.notes + notes)


def _loosely(label: Label) -> object:
    """A label without what people and spreadsheets vary: case, a full stop, 1.0 for 1."""
    text = str(label).strip().removesuffix(".").casefold()
    try:
        return float(text)
    except ValueError:
        return text
