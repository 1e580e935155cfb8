"""A table's typed columns as a matrix of numbers."""

from typing import Any

import numpy as np

from nnkit import Array, NnkitError, Schema, Transform
from nnkit.errors import counted, listing
from nnkit_builtins.transforms import target_means

MAX_ONE_HOT = 64
MISSING = "(missing)"
UNSEEN = -1
CYCLES = {"year": 365.2425, "week": 7.0, "day": 1.0}  # in days


class Columns(Transform):
    """Keeps numbers, one-hot encodes categories, and turns a date into a trend and its cycles.

    A column of over 64 categories becomes each one's mean target and frequency instead.
    """

    def fit(self, rows: Any, schema: Schema) -> None:
        if not hasattr(rows, "columns"):
            raise NnkitError("'columns' encodes categories and dates, and there are none here.")
        known = schema.details.get("categories", {})
        self.state["columns"] = [
            {"name": name, "kind": kind}
            | (_categories(rows[name], known.get(name, [])) if kind == "category" else {})
            for name, kind in zip(rows.columns, schema.details["kinds"], strict=True)
        ]

    def fit_targets(self, rows: Any, y: Array, folds: Array) -> None:
        wide = [
            one for one in self.state["columns"] if len(one.get("categories", ())) > MAX_ONE_HOT
        ]
        if not wide:
            return
        targets = target_means.as_numbers(y)
        for column in wide:
            codes, count = _places(rows[column["name"]], column) - UNSEEN, len(column["categories"])
            column["means"] = target_means.tables_of(codes, count + 1, targets, folds)

    def check(self, rows: Any) -> list[str]:
        notes = []
        for column in self.state["columns"]:
            if column["kind"] == "category":
                cells = rows[column["name"]]
                unseen = cells[_places(cells, column) == UNSEEN]
                if len(cells) and cells.isna().all():
                    notes.append(f"{column['name']}: the column is empty in every row.")
                elif len(unseen) > (0.9 * len(cells) if "means" in column else 0):
                    names = (key if isinstance(key, str) else MISSING for key in unseen.unique())
                    notes.append(
                        f"{column['name']}: {counted(len(unseen), 'row')} with a category "
                        f"unseen in training ({listing(names, 4)}), which counts as none."
                    )
        return notes

    def compact(self, rows: Any, folds: Array | None = None) -> Array:
        """One number for each column: a category is its place, and a date the days since 1970."""
        # float32 would round large numbers that differ little, before they are centred.
        numbers = (rows[c["name"]] for c in self.state["columns"] if c["kind"] != "category")
        largest = max(
            (np.fmax.reduce(abs(cells.to_numpy()), initial=0) for cells in numbers), default=0
        )
        has_dates = any(column["kind"] == "date" for column in self.state["columns"])
        is_fine = largest > 2**20 or has_dates
        matrix = np.empty((len(rows), len(self.state["columns"])), float if is_fine else np.float32)
        for i, column in enumerate(self.state["columns"]):
            cells = rows[column["name"]]
            matrix[:, i] = _places(cells, column) if column["kind"] == "category" else cells
            if folds is not None and "means" in column:  # to the table without the row's fold
                tables, size, _ = column["means"].shape
                matrix[:, i] += (folds + 1) % tables * size
        return matrix

    def apply(self, rows: Any) -> Array:
        matrix = self.compact(rows) if type(rows).__name__ == "DataFrame" else rows
        columns = enumerate(self.state["columns"])
        return np.concatenate([_expanded(matrix[:, i : i + 1], c) for i, c in columns], axis=1)

    def inputs(self, schema: Schema) -> list[dict[str, Any]]:
        """What an export's caller needs: each column's name and kind, and its categories' codes."""
        found = []
        for column in self.state["columns"]:
            found.append({"name": column["name"], "kind": column["kind"]})
            if column["kind"] == "category":
                codes = _codes_of(column)
                codes.pop(MISSING, None)
                spellings = schema.details.get("spellings", {}).get(column["name"], {})
                codes |= {text: codes[key] for text, key in spellings.items() if key in codes}
                found[-1] |= {"categories": codes, "unknown": UNSEEN}
        return found

    def describe(self) -> list[str]:
        lines = []
        for column in self.state["columns"]:
            name = column["name"]
            if "means" in column:
                count = column["means"].shape[2] - 1
                lines += [f"the mean target by {name}"] * count + [f"the frequency of {name}"]
            elif column["kind"] == "category":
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


def _expanded(values: Array, column: dict[str, Any]) -> Array:
    """Exports trace this, so their callers pass one number for the column."""
    if column["kind"] == "date":
        days = np.array([*CYCLES.values()])
        angles = (values - np.floor(values / days) * days) * (2 * np.pi / days)
        waves = np.stack([np.sin(angles), np.cos(angles)], axis=2)
        return np.concatenate([values, waves.reshape(len(values), 2 * len(CYCLES))], axis=1)
    if column["kind"] != "category":
        return values
    if not (is_real := isinstance(values, np.ndarray)) or np.isnan(values).any():
        values = np.where(np.isnan(values), _codes_of(column).get(MISSING, UNSEEN), values)
    if "means" not in column:
        one_hot: Array = (values == np.arange(len(column["categories"]))).astype(np.float32)
        return one_hot
    tables = column["means"] if is_real else column["means"][:1]  # an export needs no folds
    found: Array = np.take(
        tables.reshape(-1, tables.shape[2]), (values[:, 0] - UNSEEN).astype(np.intp), axis=0
    )
    return found


def _codes_of(column: dict[str, Any]) -> dict[str, int]:
    """The number of each category."""
    places = {category: i for i, category in enumerate(column["categories"])}
    return places | dict.fromkeys(column.get("unseen", []), UNSEEN)


def _categories(cells: Any, keys: list[str]) -> dict[str, list[str]]:
    """The whole file's, so that no split changes the inputs, and those that `cells` lack."""
    seen = {key if isinstance(key, str) else MISSING for key in cells.unique()}
    categories = [key or MISSING for key in keys]
    return {"categories": categories, "unseen": [key for key in categories if key not in seen]}


def _places(cells: Any, column: dict[str, Any]) -> Array:
    """Each row's place among the categories. A short code may differ in case, if that is clear."""
    places = _codes_of(column)
    lookup = [
        places[key] if key in places else places.get(key.upper(), places.get(key.lower(), UNSEEN))
        for key in (*cells.cat.categories.tolist(), MISSING)
    ]
    found: Array = np.array(lookup)[cells.cat.codes]
    return found
