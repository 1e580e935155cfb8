"""A model's answers for whole inputs, with the names of their rows, and their CSV form."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from nnkit.data.dataset import Data
from nnkit.errors import NnkitError
from nnkit.model.files import replacing
from nnkit.nn.base import Array

if TYPE_CHECKING:
    from nnkit.model.model import Model


@dataclass
class Predictions:
    data: Data
    ids: list[str]
    answers: list[Any]  # labels, or numbers; None for a row that has none, such as a blank picture
    probabilities: Array | None
    notes: list[str]
    labels: list[str] | None = None  # the names, where a row may have several

    def entries(self) -> list[dict[str, Any]]:
        """For each row its `id`, and its `label` and `confidence`, its `labels`, or its `value`."""
        if self.labels:
            found = ([*compress(self.labels, np.ravel(answer))] for answer in self.answers)
            return [{"id": i, "labels": own} for i, own in zip(self.ids, found, strict=True)]
        if self.probabilities is None:
            return [
                {"id": i, "value": value} for i, value in zip(self.ids, self.answers, strict=True)
            ]
        rows = zip(self.ids, self.answers, self.probabilities.max(axis=1).tolist(), strict=True)
        entries = [{"id": i, "label": str(label), "confidence": sure} for i, label, sure in rows]
        for row, reason in self.data.skipped.items():
            entries[row] |= {"label": None, "confidence": 0.0, "note": reason}
        return entries


def predictions(model: Model, source: Any, first_row: int = 1, **reading: Any) -> Predictions:
    """Answer every row of a source; of a data set with a test part, that part's rows."""
    data = model.read(source, **reading)
    data = data.test or data
    outputs, notes = model.infer(data.x)
    if model.classes:
        answers = model.head.answers(outputs).tolist()
        probabilities = model.head.probabilities(outputs)
    else:
        answers, probabilities = model.head.rounded(model.head.answers(outputs)), None
    for row in data.skipped:
        answers[row] = None
    ids = data.ids or [str(row) for row in range(first_row, first_row + len(answers))]
    labels = model.schema.targets if model.schema.multilabel else None
    return Predictions(data, ids, answers, probabilities, data.notes + notes, labels)


def table_of(
    model: Model, results: Sequence[Predictions], header: str | None = None
) -> list[list[Any]]:
    """A header, then a row for each input: its id and its answer."""
    target = model.schema.target or ("label" if model.classes else "value")
    count = 1 if model.classes else model.network.shapes[-1][0]
    numbered = [target] if count == 1 else [f"{target}{i + 1}" for i in range(count)]
    names = [results[0].data.id_name, *(model.schema.targets or numbered)]
    if header is not None:
        given = [name.strip() for name in header.split(",")]
        if len(given) != len(names):
            raise NnkitError(f"--header needs {len(names)} names, in place of {','.join(names)}")
        names = given
    rows = [pair for result in results for pair in zip(result.ids, result.answers, strict=True)]
    return [
        names,
        *([i, *answer] if isinstance(answer, list) else [i, answer] for i, answer in rows),
    ]


def write_csv(rows: Iterable[Iterable[Any]], file: TextIO) -> None:
    csv.writer(file, lineterminator="\n").writerows(map(_inert, row) for row in rows)


def save_csv(rows: Iterable[Iterable[Any]], path: Path) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        write_csv(rows, file)


_FORMULA = re.compile(r"\s*(=|[-+@](?![\d.]*([eE][-+]?\d+)?$))")


def _inert(cell: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(cell, str) or cell.isalnum():
        return cell
    cell = cell.replace("\r", "\n")  # which csv would leave unquoted
    return f"'{cell}" if _FORMULA.match(cell) else cell
