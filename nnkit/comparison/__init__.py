"""Comparing settings: every combination of a grid, on one split and with the same seeds."""

from __future__ import annotations

import itertools
import os
import statistics
import tempfile
from collections.abc import Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any

from nnkit.comparison.executors import Pool, default_workers, open_pool
from nnkit.comparison.ledger import Ledger
from nnkit.comparison.ranking import Comparison, Trial
from nnkit.comparison.work import is_about_data, share, train_once
from nnkit.errors import NnkitError, counted
from nnkit.model import files
from nnkit.model.scores import FIGURES, make_metrics
from nnkit.notebook import default_watcher
from nnkit.predictions import save_csv
from nnkit.registry.registry import Registry
from nnkit.settings.fields import checked, flag, known_settings
from nnkit.settings.files import plugins_named_by
from nnkit.watcher import Watcher

__all__ = ["Comparison", "Trial", "compare"]

MAX_RUNS = 10_000
Task = tuple[Trial, int]  # with its seed


def compare(
    dataset: Any,
    *,
    seeds: int = 1,
    output: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    watcher: Watcher | None = None,
    **options: Any,
) -> Comparison:
    """Run every combination of the options given as lists, and rank them on validation rows.

    Only the winner sees the test rows. `output` is a CSV file for the table; the finished runs are
    kept beside it, and a repeat skips them.
    """
    watcher = watcher or default_watcher()
    configs = options.get("config") or []
    in_files = (
        plugin
        for config in (configs if isinstance(configs, list) else [configs])
        for plugin in plugins_named_by({"config": config})
    )
    registry = Registry([*plugins_named_by({"plugin": options.pop("plugin", None)}), *in_files])
    fixed, grid = _fixed_and_grid(options, registry)
    combinations = [
        dict(zip(grid, values, strict=True))
        for values in itertools.islice(itertools.product(*grid.values()), MAX_RUNS + 1)
    ]
    if not 1 <= seeds * len(combinations) <= MAX_RUNS or (workers is not None and workers < 1):
        raise NnkitError(
            f"A comparison takes from 1 to {MAX_RUNS:,} runs, and at least one seed and worker."
        )
    table = Path(output) if output else None
    if table:
        files.require_new(table, bool(fixed.get("force")) or _is_earlier_table(table))
    prepared = share(dataset, fixed, combinations, registry, watcher)
    shared, trials = prepared.shared, [Trial(settings) for settings in combinations]
    with tempfile.TemporaryDirectory(prefix="nnkit-", ignore_cleanup_errors=True) as scratch:
        ledger = Ledger(
            table.with_suffix(".runs") if table else Path(scratch), prepared, bool(table)
        )
        todo = []
        for seed, trial in itertools.product(range(shared.seed, shared.seed + seeds), trials):
            if result := ledger.recall(trial.settings, seed):
                trial.runs[seed] = result
            else:
                todo.append((trial, seed))
        if skipped := seeds * len(trials) - len(todo):
            watcher.note(f"Skipped {counted(skipped, 'finished run')}, kept in {ledger.folder}")
        count = min(workers or default_workers(), len(todo))
        with open_pool(shared, Path(scratch), count if count > 1 else 0, cluster) as pool:
            lost = _run_all(todo, pool, ledger, watcher)
        # One worker's death ends all the runs in its pool, so each gets a second try alone.
        for run in [] if cluster else lost:
            with open_pool(shared, Path(scratch), 1, None) as pool:
                _run_all([run], pool, ledger, watcher)
        metrics = make_metrics(prepared.metric, shared.training.schema(), registry)
        measure = next(iter(metrics), FIGURES[shared.training.task][0])
        higher = metrics[measure].higher_is_better if metrics else True
        comparison = Comparison(
            trials,
            measure,
            len((shared.validation or shared.training).x),
            higher,
            shared.options["folds"],
        )
        if (winner := comparison.winner) and (test := prepared.test):
            models = (ledger.model(winner.settings, seed) for seed in winner.runs)
            scores = [model.score_rows(test.data, test.chosen) for model in models]
            for score in scores:
                score.measure(metrics)
            winner.test = statistics.fmean(score.figure(measure) for score in scores)
    if table:
        save_csv(comparison.table(), table)
    return comparison


def _run_all(todo: list[Task], pool: Pool, ledger: Ledger, watcher: Watcher) -> list[Task]:
    """Returns the runs that were lost with their worker."""
    (executor, handle, trouble), total, lost = pool, len(todo), []
    pending: dict[Future[Any], Task] = {}
    watcher.progress("Comparing", 0, total)
    while todo or pending:
        if todo:
            trial, seed = todo.pop(0)
            try:
                future = executor.submit(train_once, handle, trial.settings, seed)
            except Exception as error:  # the pool has broken
                (future := Future()).set_exception(error)
            pending[future] = trial, seed
        # Each run is kept as soon as it ends, even where submitting is what runs it.
        for future in wait(pending, 0 if todo else 0.5, FIRST_COMPLETED).done:
            trial, seed = pending.pop(future)
            if future.cancelled() or future.exception():
                trial.runs[seed] = {"error": "Its worker was lost."}
                lost.append((trial, seed))
                continue
            trial.runs[seed], record = future.result()
            if record:
                ledger.keep(trial.settings, seed, trial.runs[seed], record)
        if (lost or (pending and not todo)) and (cause := trouble()):
            raise NnkitError(f"{cause} {ledger.advice()}")
        watcher.progress("Comparing", total - len(todo) - len(pending), total)
    return lost


def _is_earlier_table(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.readline(4096).rstrip().endswith(b",within_noise,test,error")


def _fixed_and_grid(
    options: Mapping[str, Any], registry: Registry
) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    fixed: dict[str, Any] = {}
    grid: dict[str, list[Any]] = {}
    for key, given in options.items():
        first = given[0] if isinstance(given, list) and given else given
        for name in checked({key: first}, registry):
            is_axis = isinstance(given, list) and not known_settings(registry)[name][1].many
            values = [
                checked({key: value}, registry)[name] for value in (given if is_axis else [given])
            ]
            if len(values) == 1:
                fixed[name] = values[0]
            elif is_about_data(name, registry) or name in ("seed", "save", "from_"):
                fix = (
                    "Use --seeds N"
                    if name == "seed"
                    else "All runs share one split of the data, so give it once"
                )
                raise NnkitError(f"{flag(name)} cannot be compared. {fix}.")
            else:
                grid[name] = list(dict.fromkeys(values))
    return fixed, grid
