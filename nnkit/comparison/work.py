"""What the runs of a comparison share, and one run as a worker does it."""

from __future__ import annotations

import copy
import pickle
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from nnkit.data.dataset import Data
from nnkit.data.hashing import input_keys
from nnkit.data.seen import unseen_rows
from nnkit.errors import NnkitError
from nnkit.registry.contracts import Record
from nnkit.registry.discovery import blame
from nnkit.registry.entries import PYTHON
from nnkit.registry.hookspecs import kind_of
from nnkit.registry.registry import Registry
from nnkit.settings.fields import FLAGS
from nnkit.settings.files import resolve, user_sources
from nnkit.training.holdout import Rows
from nnkit.training.run import Run, prepare
from nnkit.watcher import Watcher

VALIDATION_FRACTION = 0.15


def is_about_data(name: str, registry: Registry) -> bool:
    if name in FLAGS:
        return name in ("validation", "test", "holdout", "split_seed", "folds")
    return all(entry.kind == "dataset" for entry in registry.settings()[name].takers)


@dataclass
class Shared:
    """All that a worker needs, since it may not see this machine's files. No test row is here."""

    training: Data
    validation: Data | None  # None where folds take its place
    options: dict[str, Any]
    files: dict[str, bytes]  # plugin, preset and config files, by the path that they were given as
    places: dict[str, tuple[str, ...]]  # the parts of their full paths, for copies to lie alike
    plugins: list[str]
    objects: bytes  # the parts and classes that were given from Python, pickled
    seed: int
    live_objects: list[Any] | None  # unpickling them where they came from would alter their classes

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"live_objects": None}


@dataclass
class Common:
    """What stays in the calling process."""

    shared: Shared
    test: Rows | None
    registry: Registry
    metric: str | None
    presets: list[bytes]


def share(
    dataset: Any,
    fixed: dict[str, Any],
    combinations: list[dict[str, Any]],
    registry: Registry,
    watcher: Watcher,
) -> Common:
    """Load and split the data once, as a run with these settings would."""
    given = resolve(user_sources(fixed, registry))
    is_zero = isinstance(given.validation, float) and not given.validation
    if is_zero and "validation" in fixed:
        raise NnkitError("compare ranks on validation rows, so --validation cannot be 0.")
    configs = sorted({one["config"] for one in (fixed, *combinations) if "config" in one})
    in_files = [resolve(user_sources({"config": config}, registry)) for config in configs]
    if any(one.save or one.from_ is not None for one in (given, *in_files)):
        raise NnkitError(
            "compare takes no --save or --from. Give them to nnkit run, with the winner's settings."
        )
    objects = [one for one in registry.given if kind_of(one)]
    if len(objects) + len(registry.files) < len(registry.given):
        raise NnkitError(
            "compare runs in other processes, so give plugins as files or classes, or install them."
        )
    about_data = {k: v for k, v in given.values().items() if is_about_data(k, registry)}
    about_data |= {
        "seed": given.seed,
        "plugin": registry,
        "folds": None,
        "validation": None if is_zero else given.validation,
    }
    if given.folds:
        about_data["validation"] = 0
    rows = prepare(dataset, about_data, watcher).rows
    if not (rows.validation or given.folds):
        # A truth table has no row to spare, and is its own measure.
        validation = VALIDATION_FRACTION if len(rows.index) >= 20 else rows.data
        rows = prepare(rows.data, about_data | {"validation": validation}).rows
    notes, test = list(rows.data.notes), rows.test
    if test and test.chosen is None:
        unseen, doubts = unseen_rows(rows.seen, test.data)
        test = Rows(test.data, unseen if len(unseen) else None)
        notes += [f"Test rows: {doubt}" for doubt in doubts]
    for note in notes:
        watcher.note(note)
    own = [str(e.plugin) for e in registry.entries if e.kind == "preset" and e.is_given]
    paths = [*registry.files, *own, *configs]
    shared = Shared(
        _copied(Rows(rows.data, rows.index)),
        None if given.folds or not rows.validation else _copied(rows.validation),
        {k: v for k, v in fixed.items() if k != "force" and not is_about_data(k, registry)}
        | {"folds": given.folds, "split_seed": given.seed_of_split},
        {path: Path(path).read_bytes() for path in paths},
        {path: Path(path).resolve().parts[1:] for path in paths},
        registry.files,
        _pickled(objects, registry),
        given.seed,
        objects,
    )
    presets = [entry.plugin.read_bytes() for entry in registry.of_kind("preset")]
    return Common(shared, test, registry, given.metric, presets)


def _pickled(objects: list[Any], registry: Registry) -> bytes:
    """With their classes' code, since a worker cannot import a notebook's cell."""
    names = {entry.plugin.__module__ for entry in registry.entries if entry.package == PYTHON}
    names -= {"__main__", *cloudpickle.list_registry_pickle_by_value()}
    modules = [sys.modules[name] for name in names if name in sys.modules]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(objects))
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _copied(rows: Rows) -> Data:
    input_keys(rows.data)  # which tell rows apart as the whole data does
    return rows.data.take(rows.index)


def train_once(
    handle: Callable[[], Shared], settings: dict[str, Any], seed: int
) -> tuple[dict[str, Any], Record | None]:
    """The run's figures and its model. A run that fails gives its `error`, and raises nothing."""
    shared = handle()
    try:
        with tempfile.TemporaryDirectory(prefix="nnkit-") as folder:
            local = {path: Path(folder, *parts) for path, parts in shared.places.items()}
            for path, content in shared.files.items():
                local[path].parent.mkdir(parents=True, exist_ok=True)
                local[path].write_bytes(content)
            options = shared.options | settings
            options |= {"config": local[options["config"]]} if "config" in options else {}
            options |= {
                "seed": seed,
                "validation": shared.validation,
                "holdout": 0,
            }
            objects = copy.deepcopy(shared.live_objects) or pickle.loads(shared.objects)
            plugins = [*(local[path] for path in shared.plugins), *objects]
            run = Run(prepare(shared.training, options | {"plugin": Registry(plugins)}))
            model = run.fit()
            score = run.cross_validated() or run.score(run.rows.validation or Rows(run.data))
    except Exception as error:
        known = str(error) if isinstance(error, NnkitError) else blame(error)
        return {"error": known or f"{type(error).__name__}: {error}"}, None
    figure = next(iter(run.metrics), score.main_figure)
    return {
        "score": score.figure(figure),
        "loss": score.loss,
        "seconds": run.trainer.state.seconds,
        "curve": [entry[f"validation_{figure}"] for entry in model.history if run.validation],
    }, model.record()
