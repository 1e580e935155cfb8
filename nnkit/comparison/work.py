"""What the runs of a comparison share, and one run as a worker does it."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from nnkit.config import resolve, user_sources
from nnkit.data import Data
from nnkit.division import Rows
from nnkit.errors import NnkitError
from nnkit.hashing import input_keys
from nnkit.loading import blame
from nnkit.parts import Record
from nnkit.registry import Registry
from nnkit.run import Run
from nnkit.seen import unseen_rows
from nnkit.settings import FIELDS, in_groups
from nnkit.watcher import Watcher

VALIDATION_SHARE = 0.15
DATA_GROUPS = ("data", "reading", "columns")


@dataclass
class Shared:
    """All that a worker needs, since it may not see this machine's files. No test row is here."""

    training: Data
    validation: Data
    options: dict[str, Any]
    files: dict[str, bytes]  # plugin and config files, by the path that they were given as
    plugins: list[str]
    seed: int


@dataclass
class Prepared:
    shared: Shared
    test: Rows | None
    registry: Registry


def prepare(
    dataset: Any, fixed: dict[str, Any], combinations: list[dict[str, Any]], watcher: Watcher
) -> Prepared:
    """Load and split the data once, as a run with these settings would."""
    given = resolve(user_sources(fixed))
    if given.validation == 0 and "validation" in fixed:
        raise NnkitError("compare ranks on validation rows, so --validation cannot be 0.")
    about_data = {key: getattr(given, key) for key in in_groups(*DATA_GROUPS)}
    about_data |= {"seed": given.seed, "plugin": given.plugin, "epochs": 0, "hidden": "none"}
    run = Run(dataset, about_data | {"validation": given.validation or None}, watcher)
    if not run.validation:  # a truth table has no row to spare, and is its own measure
        validation = VALIDATION_SHARE if len(run.index) >= 20 else run.data
        run = Run(run.data, about_data | {"validation": validation})
    assert run.validation
    for note in run.data.notes:
        watcher.note(note)
    configs = {settings["config"] for settings in (fixed, *combinations) if "config" in settings}
    in_files = [resolve(user_sources({"config": config})) for config in sorted(configs)]
    if any(one.save or one.from_ is not None for one in (given, *in_files)):
        raise NnkitError(
            "compare takes no --save or --from. Give them to nnkit run, with the winner's settings."
        )
    plugins = [*run.registry.given, *(path for one in in_files for path in one.plugin or ())]
    if not all(isinstance(plugin, str | Path) for plugin in plugins):
        raise NnkitError(
            "compare runs in other processes, so give plugins as files or install them."
        )
    paths = [*map(str, plugins), *sorted(configs)]
    options = {
        k: v
        for k, v in fixed.items()
        if FIELDS[k].metadata["group"] not in DATA_GROUPS and k not in ("plugin", "force")
    }
    shared = Shared(
        _copied(Rows(run.data, run.index)),
        _copied(run.validation),
        options,
        {path: Path(path).read_bytes() for path in paths},
        list(dict.fromkeys(map(str, plugins))),
        given.seed,
    )
    if (test := run.test) and test.chosen is None:
        unseen, notes = unseen_rows(run.model.seen, test.data)
        test = Rows(test.data, unseen if len(unseen) else None)
        for note in notes:
            watcher.note(f"Test rows: {note}")
    return Prepared(shared, test, Registry(shared.plugins))


def _copied(rows: Rows) -> Data:
    data, index = rows.data, np.arange(len(rows)) if rows.chosen is None else rows.chosen
    assert data.y is not None
    keys = input_keys(data)[index]
    return replace(
        data,
        x=data.x.take(index, axis=0),
        y=data.y[index],
        keys=keys,
        identity=None if data.identity is None else data.identity[index],
        ids=None,
        test=None,
        validation=None,
    )


def train_once(
    handle: Callable[[], Shared], settings: dict[str, Any], seed: int
) -> tuple[dict[str, Any], Record | None]:
    """The run's figures and its model. A run that fails gives its `error`, and raises nothing."""
    shared = handle()
    try:
        with tempfile.TemporaryDirectory(prefix="nnkit-") as folder:
            local = {}
            for i, (path, content) in enumerate(shared.files.items()):
                (copy := Path(folder, str(i), Path(path).name)).parent.mkdir()
                copy.write_bytes(content)
                local[path] = copy
            options = shared.options | settings
            options |= {"config": local[options["config"]]} if "config" in options else {}
            options |= {
                "seed": seed,
                "validation": shared.validation,
                "holdout": 0,
            }
            run = Run(
                shared.training,
                options | {"plugin": Registry(local[path] for path in shared.plugins)},
            )
            model = run.finish()
    except Exception as error:
        known = str(error) if isinstance(error, NnkitError) else blame(error)
        return {"error": known or f"{type(error).__name__}: {error}"}, None
    assert run.validation
    score = run.score(run.validation)
    figure = "accuracy" if model.classes else "r2"
    return {
        "score": getattr(score, figure),
        "loss": score.loss,
        "seconds": run.training.tally.seconds,
        "curve": [entry[f"validation_{figure}"] for entry in model.history],
    }, model.record()
