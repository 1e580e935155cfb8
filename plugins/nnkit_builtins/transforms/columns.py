"""A table's typed columns as a matrix of numbers."""

from typing import Any

import numpy as np

from nnkit import Array, NnkitError, Schema, Transform
from nnkit.errors import counted, listing

MAX_CELLS = 1_000_000_000
MISSING = "(missing)"
UNSEEN = -1
CYCLES = {"year": 365.2425, "week": 7.0, "day": 1.0}  # in days


class Columns(Transform):
    """Keeps numbers, one-hot encodes categories, and turns a date into a trend and its cycles."""

    def fit(self, rows: Any, schema: Schema) -> None:
        if not hasattr(rows, "columns"):
            raise NnkitError("'columns' encodes categories and dates, and there are none here.")
        known = schema.details.get("categories", {})
        self.state["columns"] = [
            {"name": name, "kind": kind}
            | (_categories(rows[name], known.get(name, [])) if kind == "category" else {})
            for name, kind in zip(rows.columns, schema.details["kinds"], strict=True)
        ]

    def check(self, rows: Any) -> list[str]:
        if len(rows) * (width := len(self.describe())) > MAX_CELLS:
            raise NnkitError(
                f"{len(rows):,} rows of {width:,} inputs are over the limit of {MAX_CELLS:,} "
                "cells. "
                "--drop the columns with the most categories."
            )
        notes = []
        for column in self.state["columns"]:
            if column["kind"] == "category":
                cells = rows[column["name"]]
                unseen = cells[_places(cells, column) == UNSEEN]
                if len(cells) and cells.isna().all():
                    notes.append(f"{column['name']}: the column is empty in every row.")
                elif len(unseen):
                    names = (key if isinstance(key, str) else MISSING for key in unseen.unique())
                    notes.append(
                        f"{column['name']}: {counted(len(unseen), 'row')} with a category "
                        f"unseen in training ({listing(names, 4)}), which counts as none."
                    )
        return notes

    def apply(self, rows: Any) -> Array:
        # float32 would round large numbers that differ little, before they are centred.
        numbers = (rows[c["name"]] for c in self.state["columns"] if c["kind"] != "category")
        largest = max(
            (np.fmax.reduce(abs(cells.to_numpy()), initial=0) for cells in numbers), default=0
        )
        matrix = np.zeros(
            (len(rows), len(self.describe())), np.float64 if largest > 2**20 else np.float32
        )
        start = 0
        for column in self.state["columns"]:
            cells = rows[column["name"]]
            if column["kind"] == "category":
                places = _places(cells, column)
                known = np.flatnonzero(places != UNSEEN)
                matrix[known, start + places[known]] = 1
                start += len(column["categories"])
                continue
            parts = [cells.to_numpy()]
            if column["kind"] == "date":
                angles = [2 * np.pi * (parts[0] % days) / days for days in CYCLES.values()]
                parts += [wave(angle) for angle in angles for wave in (np.sin, np.cos)]
            matrix[:, start : start + len(parts)] = np.transpose(parts)
            start += len(parts)
        return matrix

    def describe(self) -> list[str]:
        lines = []
        for column in self.state["columns"]:
            name = column["name"]
            if column["kind"] == "category":
                lines += [f"1 if {name} is {category}, else 0" for category in column["categories"]]
            elif column["kind"] == "date":
                lines.append(f"{name}, as days since 1970")
                lines += [
                    f"{wave}(2 pi * {name} in days / {days})"
                    for days in CYCLES.values()
                    for wave in ("sin", "cos")
                ]
            else:
                lines.append(name)
        return lines


def _categories(cells: Any, keys: list[str]) -> dict[str, list[str]]:
    """The whole file's, so that no split changes the inputs, and those that `cells` lack."""
    seen = {key if isinstance(key, str) else MISSING for key in cells.unique()}
    categories = [key or MISSING for key in keys]
    return {"categories": categories, "unseen": [key for key in categories if key not in seen]}


def _places(cells: Any, column: dict[str, Any]) -> Array:
    """Each row's place among the categories. A short code may differ in case, if that is clear."""
    places = {category: i for i, category in enumerate(column["categories"])}
    places |= dict.fromkeys(column.get("unseen", []), UNSEEN)
    lookup = [
        next((places[form] for form in (key, key.upper(), key.lower()) if form in places), UNSEEN)
        for key in (*cells.cat.categories, MISSING)
    ]
    found: Array = np.array(lookup)[cells.cat.codes]
    return found
