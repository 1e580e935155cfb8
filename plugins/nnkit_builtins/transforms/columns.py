"""A table's typed columns as a matrix of numbers."""

from typing import Any

import numpy as np

from nnkit import Array, NnkitError, Schema, Transform
from nnkit.errors import counted, listing

MOST_CELLS = 1_000_000_000
GAP = "(missing)"
UNSEEN = -1
CYCLES = {"year": 365.2425, "week": 7.0, "day": 1.0}  # in days


class Columns(Transform):
    """Keeps numbers, gives each category a flag, and turns a date into a trend and its cycles."""

    def fit(self, rows: Any, schema: Schema) -> None:
        if "kinds" not in schema.details:
            raise NnkitError("'columns' encodes a table, which this data is not.")
        self.state["columns"] = [
            {"name": name, "kind": kind}
            | ({"categories": _categories(rows[name])} if kind == "category" else {})
            for name, kind in zip(rows.columns, schema.details["kinds"], strict=True)
        ]

    def check(self, rows: Any) -> list[str]:
        if len(rows) * (width := len(self.describe())) > MOST_CELLS:
            raise NnkitError(
                f"{len(rows):,} rows of {width:,} inputs are over the limit of {MOST_CELLS:,} "
                "cells. "
                "--drop the columns with the most categories."
            )
        notes = []
        for column in self.state["columns"]:
            if column["kind"] == "category":
                cells = rows[column["name"]]
                unseen = cells[(_places(cells, column["categories"]) == UNSEEN) & cells.notna()]
                if len(unseen):
                    notes.append(
                        f"{column['name']}: {counted(len(unseen), 'row')} with a category "
                        f"unseen in training ({listing(unseen.unique(), 4)}), which counts as none."
                    )
        return notes

    def apply(self, rows: Any) -> Array:
        # float32 would round large numbers that differ little, before they are centred.
        largest = rows.select_dtypes("number").abs().max().max()
        matrix = np.zeros(
            (len(rows), len(self.describe())), np.float64 if largest > 2**20 else np.float32
        )
        start = 0
        for column in self.state["columns"]:
            cells = rows[column["name"]]
            if column["kind"] == "category":
                places = _places(cells, column["categories"])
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


def _categories(cells: Any) -> list[str]:
    """Those in use, in the order of their first rows. A gap is one too."""
    return [category if isinstance(category, str) else GAP for category in cells.unique()]


def _places(cells: Any, categories: list[str]) -> Array:
    """Each row's place among the categories. A short code may differ in case, if that is clear."""
    places = {category: i for i, category in enumerate(categories)}
    lookup = [
        next((places[form] for form in (key, key.upper(), key.lower()) if form in places), UNSEEN)
        for key in (*cells.cat.categories, GAP)
    ]
    found: Array = np.array(lookup)[cells.cat.codes]
    return found
