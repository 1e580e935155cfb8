"""A model's answers for whole inputs, with the names of their rows, and their CSV form."""

from __future__ import annotations

import csv
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from nnkit.data.dataset import Data
from nnkit.errors import NnkitError
from nnkit.model.characters import NOT_SURE, Character, read_characters, text_of
from nnkit.model.files import replacing
from nnkit.nn.base import Array

if TYPE_CHECKING:
    from nnkit.model.model import Model


@dataclass
class Predictions:
    """A model's answers for one source."""

    data: Data
    ids: list[str]
    answers: list[Any]  # labels, or numbers; None for a row that has none, such as a blank picture
    probabilities: Array | None
    notes: list[str]
    names: list[str]  # of the classes or labels
    confidence: Array | None  # the probability of each row's class
    characters: dict[int, list[Character]]  # of the pictures that hold digits

    def entries(self, probabilities: bool = False) -> list[dict[str, Any]]:
        """For each row its `id`, and its `label` and `confidence`, its `labels`, or its `value`."""
        entries = self._answers()
        for entry, row in (
            zip(entries, self.probability_rows(), strict=True) if probabilities else ()
        ):
            entry["probabilities"] = dict(zip(self.names, row, strict=True))
        return entries

    def probability_rows(self) -> list[list[float | None]]:
        if self.probabilities is None:
            raise NnkitError("This model predicts a number, so it has no --probabilities.")
        rows: list[list[float | None]] = self.probabilities.astype(float).round(7).tolist()
        for row in (*self.data.skipped, *(i for i, own in self.characters.items() if own[1:])):
            rows[row] = [None] * len(self.names)
        return rows

    def _answers(self) -> list[dict[str, Any]]:
        if self.data.multilabel:
            found = ([*compress(self.names, np.ravel(answer))] for answer in self.answers)
            return [{"id": i, "labels": own} for i, own in zip(self.ids, found, strict=True)]
        if self.confidence is None:
            return [
                {"id": i, "value": value} for i, value in zip(self.ids, self.answers, strict=True)
            ]
        rows = zip(self.ids, self.answers, self.confidence.tolist(), strict=True)
        entries = [{"id": i, "label": str(label), "confidence": sure} for i, label, sure in rows]
        for row, own in self.characters.items():
            keys = "label", "box", "confidence"
            each = [(None if c.label is None else str(c.label), c.box, c.confidence) for c in own]
            entries[row]["characters"] = [dict(zip(keys, one, strict=True)) for one in each]
        unsure = {row: NOT_SURE for row in self.characters if self.answers[row] is None}
        for row, reason in (self.data.skipped | unsure).items():
            entries[row] |= {"label": None, "confidence": 0.0, "note": reason}
        return entries


def predictions(
    model: Model,
    source: Any,
    first_row: int = 1,
    threshold: float | str | None = None,
    **reading: Any,
) -> Predictions:
    """Answer every row of a source; of a data set with a test part, that part's rows."""
    head, data = model.head.with_threshold(threshold), model.read(source, **reading)
    data = data.test or data
    outputs, notes = model.infer(data.x)
    probabilities = None if model.schema.task == "regression" else head.probabilities(outputs)
    if model.classes and probabilities is not None:
        answers = head.answers(outputs).tolist()
        confidence = probabilities[np.arange(len(outputs)), head.classes(outputs)]
    else:
        answers, confidence = head.rounded(head.answers(outputs)), None
    for row in data.skipped:
        answers[row] = None
    characters = {row: read_characters(model, own) for row, own in data.candidates.items()}
    for row, own in characters.items():
        assert probabilities is not None and confidence is not None
        answers[row], probabilities[row] = text_of(own), own[0].probabilities
        confidence[row] = math.prod(one.confidence for one in own)
    ids = data.ids or [str(row) for row in range(first_row, first_row + len(answers))]
    names = [str(name) for name in model.classes or model.schema.targets or ()]
    return Predictions(
        data, ids, answers, probabilities, data.notes + notes, names, confidence, characters
    )


def table_of(
    model: Model,
    results: Sequence[Predictions],
    header: str | None = None,
    probabilities: bool = False,
) -> list[list[Any]]:
    """A header, then a row for each input: its id, its answer and, if wanted, its probabilities."""
    target = model.schema.target or ("label" if model.classes else "value")
    count = 1 if model.classes else model.network.shapes[-1][0]
    numbered = [target] if count == 1 else [f"{target}{i + 1}" for i in range(count)]
    names = [results[0].data.id_name, *(model.schema.targets or numbered)]
    pairs = (
        (name, NOT_SURE if answer is None and row in result.characters else answer)
        for result in results
        for row, (name, answer) in enumerate(zip(result.ids, result.answers, strict=True))
    )
    rows = [[i, *answer] if isinstance(answer, list) else [i, answer] for i, answer in pairs]
    if probabilities:
        names += [f"probability_{name}" for name in results[0].names]
        further = (row for result in results for row in result.probability_rows())
        rows = [row + more for row, more in zip(rows, further, strict=True)]
    if header is not None:
        given = [name.strip() for name in header.split(",")]
        if len(given) != len(names):
            raise NnkitError(f"--header needs {len(names)} names, in place of {','.join(names)}")
        names = given
    return [names, *rows]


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
