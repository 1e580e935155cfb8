"""The target column as classes or numbers."""

import re
from typing import Any

import numpy as np

from nnkit import Array, Data, NnkitError
from nnkit.data.reconstruction import INPUTS
from nnkit.errors import counted, listing
from nnkit_builtins.datasets.arrays import targets_of
from nnkit_builtins.datasets.labels import fill_labels, is_multilabel
from nnkit_builtins.datasets.tables import cells, kinds
from nnkit_builtins.datasets.tables.categories import are_booleans, categories_of
from nnkit_builtins.datasets.tables.table import Table


def find_targets(table: Table, words: str) -> list[int]:
    """One column or several. `inputs` names none, but a column of labels is no input even then."""
    is_one = table.named(words) is not None
    if not is_one and words.lower() == INPUTS:
        return label_columns(table)[:1]
    places = [
        table.find(word.strip(), "--target") for word in ([words] if is_one else words.split(","))
    ]
    if len(set(places)) < len(places):
        raise NnkitError(f"--target {words} names a column twice.")
    return places


def label_columns(table: Table) -> list[int]:
    """Those that are named as targets usually are."""
    return [place for name in cells.TARGET_NAMES if (place := table.named(name)) is not None]


def drop_rows_without(table: Table, targets: list[int], task: str | None) -> None:
    if len(targets) > 1 or task != "multilabel":  # in a column of lists, an empty one is an answer
        for target in targets:
            _drop_rows_without(table, target)


def _drop_rows_without(table: Table, target: int) -> None:
    column, hint = table.column(target), ""
    if column.is_numeric:
        missing = np.isnan(column.numbers())
    else:
        missing = np.array([*(not text for text in column.texts), True])[column.codes]
        has_na = "NA" in set(column.spellings) - {*column.texts, *table.missing}
        if has_na and not table.is_for_model and not np.isfinite(column.values).any():
            hint = f" If NA is a class, give --categories '{column.name}'."
    if missing.all():
        raise NnkitError(f"The target column '{column.name}' of {table.name} is empty.")
    if missing.any():
        table.keep_rows(~missing)
        table.notes.append(f"Dropped {counted(missing.sum(), 'row')} with no target.{hint}")


def fill_targets(table: Table, places: list[int], task: str | None, data: Data) -> None:
    """`data` comes with the targets' meaning, if that is a model's."""
    if len(places) > 1:
        _fill_several(table, places, task, data)
    elif task == "multilabel":
        table.keep_na(places)
        column = table.column(places[0])
        fill_labels(data, [*map(_listed, column.texts), []], data)
        assert data.y is not None
        data.y = data.y[column.codes]
    else:
        data.y, data.classes = _read_one(table, places[0], task, data)


def _listed(text: str) -> list[str]:
    """Of `a; b`, and of a list or set as Python, pandas or JSON writes it."""
    if inside := re.fullmatch(r"[\[{(](.*)[]})]|set\(\)", text):
        items = re.findall(r"""'([^']*)'|"([^"]*)"|([^,;|\s][^,;|]*)""", inside[1] or "")
        return ["".join(item).strip() for item in items]
    return [*filter(None, map(str.strip, re.split("[;,|]", text)))]


def _fill_several(table: Table, places: list[int], task: str | None, data: Data) -> None:
    for place in places:
        column = table.column(place)
        if not column.is_numeric and are_booleans([*filter(None, column.texts)]):
            table.binary.add(place)
        elif not table.is_for_model:
            table.learn_unit(place)
    fix = "; each of several targets is a number, or yes and no"
    data.y = np.column_stack([table.column(place).numbers(fix) for place in places])
    data.targets = data.targets or [table.names[place] for place in places]
    data.multilabel = is_multilabel(data.y, task)


def _read_one(
    table: Table, place: int, task: str | None, data: Data
) -> tuple[Array, list[Any] | None]:
    """Class indices and the classes, or numbers and None. `data` has any model's classes."""
    y, labels = _targets(table, place, task, data)
    known = {cells.truth(cells.spelling(label)): label for label in data.classes or []}
    if labels and len(known) == len(data.classes or []) == 2 and None not in known:
        texts = list(map(cells.spelling, labels))
        if are_booleans(texts):
            places = [list(known).index(cells.truth(text)) for text in texts]
            return np.array(places)[y], data.classes
    return y, labels


def _targets(
    table: Table, place: int, task: str | None, data: Data
) -> tuple[Array, list[Any] | None]:
    column, notes = table.column(place), data.notes
    classes = None if task is None else task == "classification"
    if column.series.dtype == bool or (column.is_categorical and _holds_bools(table, place)):
        return targets_of(column.series.to_numpy(bool), classes, notes)
    if (
        column.is_numeric
        or classes is False
        or (classes is None and kinds.kind_of_text(column) is None)
    ):
        if not table.is_for_model:
            table.learn_unit(place)
        classes = False if place in table.units else classes
        numbers = table.column(place).numbers("; for classes, give --task classification")
        if np.isnan(numbers).any():
            row = int(np.isnan(numbers).argmax())
            raise column.error(
                row,
                f"this is no number. Give --missing '{column.series.iloc[row]}' to drop such rows.",
            )
        y, labels = targets_of(numbers, classes, notes, bool(data.image_shape))
        # A model of version 0.1 knows 1.1 and 1.10 as one class.
        is_loose = "kinds" in data.details and "categories" not in data.details
        if labels is None or is_loose or (data.image_shape and column.is_numeric):
            return y, labels
        table.keep_spelling([place])
        column = table.column(place)
        if not any(map(cells.CODE.fullmatch, column.texts)):
            return y, labels
    codes, categories = categories_of(column)
    spellings = list(categories.values())
    if merged := sorted(set(filter(None, column.texts)) - set(spellings)):
        notes.append(f"Labels taken as other spellings of a class: {listing(merged, 5)}.")
    if "NA" in spellings and not table.is_for_model:
        notes.append("NA is taken as a class. If it marks a missing value, give --missing NA")
    places, labels = targets_of(_typed_labels(categories), True, notes)
    return places[codes], labels


def _holds_bools(table: Table, place: int) -> bool:
    return bool(table.column(place).series.cat.categories.dtype == bool)


def _typed_labels(categories: dict[str, str]) -> Array:
    """Plain numbers are labels of the same type as in a column that pandas read as numbers."""
    spellings = list(categories.values())
    are_numbers = all(
        re.fullmatch(r"[-+]?\d{1,15}(\.\d+)?", text) and not cells.CODE.fullmatch(text)
        for text in spellings
    )
    return np.array(spellings, float if are_numbers else str)
