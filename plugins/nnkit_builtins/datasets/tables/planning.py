"""A training table: which column is the target, and what is done with each of the others."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from nnkit import Data, NnkitError, Schema, Shape
from nnkit.errors import counted, listing
from nnkit_builtins.datasets.arrays import parse_shape, picture_shape
from nnkit_builtins.datasets.tables import ids, kinds
from nnkit_builtins.datasets.tables.assembling import assemble, identify
from nnkit_builtins.datasets.tables.categories import na_is_a_code
from nnkit_builtins.datasets.tables.cells import spelling
from nnkit_builtins.datasets.tables.grouping import fill_groups_and_times
from nnkit_builtins.datasets.tables.table import Table
from nnkit_builtins.datasets.tables.targets import drop_rows_without, find_targets, label_columns

if TYPE_CHECKING:
    from nnkit_builtins.datasets.tables import TableReader

MNIST_PIXELS = 784


def plan(table: Table, options: TableReader) -> Data:
    targets = find_targets(table, options.target) if options.target else [evident_target(table)]
    if not targets and len(table.names) == MNIST_PIXELS + 1:
        targets = [evident_target(table)]
    stated, task = _stated_kinds(table, options, targets), options.task
    if len(targets) == 1 and _holds_labels(table, targets[0], stated.pop(targets[0], None)):
        task = task or "classification"
    drop_rows_without(table, targets, task)
    others = [place for place in range(len(table.names)) if place not in targets]
    pixels = [p for p in others if p not in stated and not ids.ID_NAME.fullmatch(table.headings[p])]
    if len(pixels) > 9 and table.column(pixels[0]).is_numeric:
        pixels = pixels[ids.numbers_the_rows(table.column(pixels[0])) :]
    shape = (
        None
        if set(stated.values()) & set(kinds.USED)
        else _image_shape(table, pixels, options.image_shape)
    )
    if shape:
        found = dict.fromkeys(pixels, "number") | {p: "id" for p in others if p not in pixels}
        found |= stated
    else:
        found = _kinds(table, others, stated)
        for place in others if options.wants_ids else []:
            column = table.column(place)
            if place not in stated and column.is_numeric and not ids.numbers_the_rows(column):
                found[place] = "number"
    used = [place for place in others if found[place] in kinds.USED]
    if not used:
        raise NnkitError(
            f"{table.name} has no usable input: {_left_out(table, found)}. "
            "Name some with --numbers or --categories."
        )
    for place in used:
        table.named(table.names[place])  # two of one name could not be told apart in predictions
    named = [p for p in others if found[p] in ("id", kinds.ROW_NUMBERS) and options.id != "none"]
    id_place = min(
        named, key=lambda p: -1 if p in stated else ids.id_rank(table.column(p)), default=None
    )
    details: dict[str, Any] = {
        "header": table.has_header,
        "all_columns": table.names,
        "kinds": [found[place] for place in used],
        "id": None if id_place is None else table.names[id_place],
        "id_stated": options.id is not None,
        "id_numbers_rows": id_place is not None and found[id_place] == kinds.ROW_NUMBERS,
        "missing": options.missing,
        "date_order": options.date_order,
        "decimal": options.decimal,
        "shown_decimal": table.decimal.shown,
        "separator": table.separator,
        "categories": {},
    }
    schema = Schema(
        columns=[table.names[place] for place in used],
        image_shape=shape,
        encoding="" if set(details["kinds"]) == {"number"} else "columns",
        details=details,
    )
    data = assemble(table, schema, used, targets, task)
    if data.classes and len(data.classes) == len(data.x) > 20:
        raise NnkitError(
            f"No two rows share a value of '{data.target}', so there is no class to learn. "
            "Choose another --target."
        )
    fill_groups_and_times(table, options, data)
    if not shape:
        _remember(table, data, used)
        identify(data)
        data.notes += _notes(table, data, found)
    return data


def _holds_labels(table: Table, target: int, stated: str | None) -> bool:
    if not table.column(target).is_numeric:
        table.keep_spelling([target])
    if stated or na_is_a_code(table.column(target)):
        table.keep_na([target])
    return bool(stated) or table.column(target).is_categorical


def _kinds(table: Table, places: list[int], stated: dict[int, str]) -> dict[int, str]:
    found = {place: stated.get(place) or kinds.kind_of(table.column(place)) for place in places}
    if not set(found.values()) & set(kinds.USED):
        counting = [place for place in places if found[place] == kinds.ROW_NUMBERS]
        named = [place for place in counting if not ids.is_index_name(table.column(place))]
        found |= dict.fromkeys(named or counting, "number")
    for place in stated:
        if stated[place] == "number":
            table.learn_unit(place)
    categories = [place for place in places if found[place] == "category"]
    table.keep_spelling(categories)
    table.keep_na([place for place in categories if na_is_a_code(table.column(place))])
    return found


def _remember(table: Table, data: Data, used: list[int]) -> None:
    """What the whole file shows about its columns, for new files to be read alike."""
    details = data.details
    details["units"] = {table.names[place]: unit for place, unit in table.units.items()}
    details["binary"], details["spellings"] = [], {}
    for place, kind in zip(used, details["kinds"], strict=True):
        name = table.names[place]
        if kind == "category":
            column = data.x[name]
            keys = column.cat.categories.tolist()
            details["categories"][name] = [*keys, *[""] * bool(column.hasnans)]
            cells, codes = table.column(place), column.cat.codes.to_numpy()
            rows = np.unique(np.where(codes < 0, -1, cells.codes), return_index=True)[1]
            pairs = ((cells.texts[cells.codes[i]], keys[codes[i]]) for i in rows if codes[i] >= 0)
            details["spellings"][name] = {text: key for text, key in sorted(pairs) if text != key}
        elif kind == "number":
            numbers = table.column(place).numbers()
            if ((numbers == 0) | (numbers == 1) | np.isnan(numbers)).all():
                details["binary"].append(name)


def evident_target(table: Table) -> int:
    count = len(table.names)
    named = label_columns(table)
    if len(named) == 1:
        return named[0]
    if count == MNIST_PIXELS + 1 and not named:
        # A corner pixel is nearly always blank, and a label is not.
        first, last = ((table.column(place).series != 0).mean() for place in (0, count - 1))
        return 0 if first >= last else count - 1
    if not table.has_header and count > 1:
        text = [
            p
            for p in range(count)
            if not (c := table.column(p)).is_numeric
            and np.isinf(c.values) @ c.counts > len(c.series) / 2
        ]
        if text in ([0], [count - 1]):
            return text[0]
    shown = (
        table.names
        if table.has_header
        else [f"{i + 1} ({spelling(table.frame.iat[0, i])})" for i in range(count)]
    )
    raise NnkitError(
        f"Which column of {table.name} is to be predicted? Give --target with a name, a position, "
        f"first or last. The columns are: {listing(shown, 60)}"
    )


def _stated_kinds(table: Table, options: TableReader, targets: list[int]) -> dict[int, str]:
    flags = {
        "number": "--numbers",
        "category": "--categories",
        "date": "--dates",
        "dropped": "--drop",
        "id": "--id",
    }
    id_words = [options.id] if options.id not in (None, "none") else []
    stated: dict[int, str] = {}
    for kind, words in (options.kinds | {"dropped": options.drop, "id": id_words}).items():
        for word in words:
            place = table.find(str(word), flags[kind])
            is_target = place in targets and (kind != "category" or len(targets) > 1)
            if is_target or stated.setdefault(place, kind) != kind:
                other = "--target" if is_target else flags[stated[place]]
                raise NnkitError(
                    f"The column '{table.names[place]}' is given to both {other} and {flags[kind]}."
                )
    if only := {table.find(word, "--only") for word in options.only}:
        others = set(range(len(table.names))) - only - set(targets)
        stated |= {place: "dropped" for place in others if stated.get(place) != "id"}
    groups = (table.find(word, "--group") for word in options.group)
    # A held-out group is new to the model, so its name can teach nothing.
    return {place: "group" for place in groups if place not in targets} | stated


def _image_shape(table: Table, places: list[int], stated: str | None) -> Shape | None:
    if stated:
        return None if stated.lower() == "none" else parse_shape(stated, len(places))
    side = math.isqrt(len(places))
    named = side > 2 and all(
        re.fullmatch(r"(?i)pixel[\d_]+", table.names[place]) for place in places
    )
    if side * side != len(places) or not (named or len(places) == MNIST_PIXELS):
        return None
    return picture_shape(table.matrix(places).reshape(-1, side, side), None)


def _left_out(table: Table, found: dict[int, str]) -> str:
    return listing(
        f"{table.names[p]} ({kind})" for p, kind in found.items() if kind not in kinds.USED
    )


def _notes(table: Table, data: Data, found: dict[int, str]) -> list[str]:
    notes = []
    for kind, heading in ("number", "Numbers"), ("category", "Categories"), ("date", "Dates"):
        if names := [table.names[place] for place in found if found[place] == kind]:
            notes.append(f"{heading}: {listing(names, 8)}.")
    if units := data.details["units"]:
        notes.append(f"Units: {listing((f'{name} ({unit})' for name, unit in units.items()), 8)}.")
    if left_out := _left_out(table, found):
        fix = "--dates" if "dates" in found.values() else "--numbers or --categories"
        notes.append(f"Left out: {left_out}. To use one, give {fix}.")
    numbers = [table.column(place).numbers() for place in found if found[place] == "number"]
    if count := sum(int(np.isnan(column).sum()) for column in numbers):
        notes.append(f"{counted(count, 'missing number')} filled with the column's mean.")
    numbers += (
        [*np.atleast_2d(data.y.T)] if data.task == "regression" and data.y is not None else []
    )
    for code in {kinds.suspected_code(column) for column in numbers} - {None}:
        notes.append(
            f"{code:g} looks like a code for a missing value. If it is, give --missing={code:g}"
        )
    return notes
