"""Permutation importance: how much worse the score gets when one column is shuffled."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnkit.data.seen import unseen_rows
from nnkit.errors import NnkitError
from nnkit.model.model import Model
from nnkit.model.scores import make_metrics
from nnkit.nn.base import Array
from nnkit.registry.registry import Registry
from nnkit.settings.fields import checked
from nnkit.sources import aligned
from nnkit.watcher import Watcher

ROWS_IN_ALL = 200_000  # that are shuffled and answered, over all columns
MIN_ROWS, MAX_ROWS, MAX_SHUFFLES = 500, 10_000, 10  # for each column


@dataclass
class Explanation:
    metric: str
    score: float  # with no column shuffled
    rows: int
    columns: list[dict[str, Any]]  # each `column` with its `importance`, from the highest down
    notes: list[str]


def explain(
    model: Model, source: Any, metric: Any = None, watcher: Watcher | None = None, **reading: Any
) -> Explanation:
    """Rank the model's columns by how much its score on held-out rows needs them.

    Columns that say the same can stand in for each other, and then each seems to matter less.
    """
    schema, registry = model.schema, Registry([model.registry])
    if schema.image_shape:
        raise NnkitError(
            "explain ranks a table's columns. To see which pixels decided an answer, use: "
            "nnkit show MODEL DATASET --index N"
        )
    usual = "rmse" if schema.task == "regression" else "log-loss"
    specs = checked({"metric": metric}, registry).get("metric") or usual
    name, measure = next(iter(make_metrics(specs, schema, registry).items()))
    data = model.read(source, needs_targets=True, **reading)
    data = aligned(data.test or data, schema)
    index, notes = unseen_rows(model.seen, data)
    count = schema.row_shape[-1]  # of a sequence, the features
    wanted = int(np.clip(ROWS_IN_ALL // count, MIN_ROWS, MAX_ROWS))
    rng = np.random.default_rng(0)
    index = rng.permutation(index if len(index) else len(data.x))[:wanted]
    if len(index) < 2:
        raise NnkitError("explain shuffles a column among the held-out rows, so it needs several.")
    shuffles = min(wanted // len(index), MAX_SHUFFLES)
    rows = np.tile(index, shuffles)
    others = np.concatenate([rng.permutation(index) for _ in range(shuffles)])
    own, theirs = (data.x.take(one, axis=0) for one in (rows, others))

    def scored(x: Any) -> float:
        return model.score_outputs(data, rows, model.run(*model.encode(x))).measured(measure)

    base, columns = scored(own), list[dict[str, Any]]()
    names = schema.columns if not schema.shape else None
    for i, column in enumerate(names or [f"input {i + 1}" for i in range(count)]):
        change = scored(_with_column(own, theirs, i, count)) - base
        columns.append(
            {"column": column, "importance": -change if measure.higher_is_better else change}
        )
        (watcher or Watcher()).progress("Shuffling columns", i + 1, count)
    columns.sort(key=lambda entry: -entry["importance"])
    return Explanation(name, base, len(index), columns, notes)


def _with_column(rows: Any, others: Any, i: int, count: int) -> Array | Any:
    mixed = rows.copy()
    if isinstance(rows, np.ndarray):
        mixed[:, i::count] = others[:, i::count]
    else:
        mixed[rows.columns[i]] = others.iloc[:, i].array
    return mixed
