"""A table for a model that exists: its columns are found, not decided."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from nnkit import Data, NnkitError, Schema
from nnkit.data.reconstruction import INPUTS
from nnkit.errors import listing
from nnkit_builtins.datasets.tables import ids
from nnkit_builtins.datasets.tables.assembling import assemble, identify
from nnkit_builtins.datasets.tables.grouping import fill_groups_and_times
from nnkit_builtins.datasets.tables.planning import evident_target
from nnkit_builtins.datasets.tables.table import Table
from nnkit_builtins.datasets.tables.targets import drop_rows_without, find_targets, label_columns

if TYPE_CHECKING:
    from nnkit_builtins.datasets.tables import TableReader


def match(table: Table, options: TableReader, like: Schema) -> Data:
    details: dict[str, Any] = like.details | (
        {"date_order": options.date_order} if options.date_order else {}
    )
    is_free = table.has_header or like.any_target
    stated = find_targets(table, options.target) if options.target and is_free else []
    by_name = table.has_header and details.get("header") and like.columns
    found = [table.named(name) for name in like.columns or []] if by_name else []
    if by_name and (None not in found or not like.image_shape):
        if absent := [
            name for name, place in zip(like.columns or [], found, strict=True) if place is None
        ]:
            raise NnkitError(
                f"{table.name} lacks columns that the model needs: {listing(absent)}. "
                f"Its columns are: {listing(table.names)}"
            )
        used = [place for place in found if place is not None]
        targets = _all_of(map(table.named, _target_names(like)))
        id_place = table.named(details["id"] or "")
    else:
        used, targets, id_place = _by_position(table, like, options.target)
    if stated and set(stated).isdisjoint(used):
        targets = stated
    elif stated and like.any_target:
        raise NnkitError(f"--target {options.target} is one of the model's inputs.")
    elif (
        like.any_target
        and not (targets or options.target)
        and (evident := evident_target(table)) not in used
    ):
        targets = [evident]
    id_place = _id_place(table, details, id_place, {*used, *targets})
    if not options.needs_targets or (like.reconstructs and not like.any_target):
        targets = []
    task: str | None = like.task
    if like.any_target:
        like = replace(like, classes=None, targets=None, multilabel=False, reconstructs=False)
        task = options.task
    _read_as_trained(table, like, used, targets, id_place)
    drop_rows_without(table, targets, task)
    data = assemble(table, replace(like, details=details), used, targets, task)
    if id_place is not None:
        data.ids, data.id_name = table.column(id_place).ids(), table.headings[id_place] or "id"
    if options.needs_targets:
        fill_groups_and_times(table, options, data)
    if "hash_order" in details and options.needs_targets:
        identify(data)
    return data


def _target_names(like: Schema) -> list[str]:
    """The columns that held the targets in training."""
    if like.targets and like.target == ",".join(like.targets):
        return like.targets
    return [like.target] if like.target else []


def _all_of(places: Iterable[int | None]) -> list[int]:
    found = list(places)
    return [] if None in found else [place for place in found if place is not None]


def _id_place(
    table: Table, details: dict[str, Any], trained: int | None, taken: set[int]
) -> int | None:
    """The model's id column, unless nobody chose it and the table has a better one."""
    was_stated = details.get("id_stated") and (trained is not None or not details["id"])
    if was_stated or not table.has_header:
        return trained
    named = (p for p, name in enumerate(table.headings) if ids.ID_NAME.fullmatch(name))
    places = [p for p in (trained, *named) if p is not None and p not in taken]
    if len(set(places)) < 2:
        return next(iter(places), None)
    best = min(places, key=lambda place: ids.id_rank(table.column(place)))
    if trained is None:
        return best
    gives_way = details.get("id_numbers_rows") or ids.is_index_name(table.column(trained))
    return best if gives_way and ids.id_rank(table.column(best)) < 2 else trained


def _read_as_trained(
    table: Table, like: Schema, used: list[int], targets: list[int], id_place: int | None
) -> None:
    """Give the columns the units and the meanings of words that they had in training."""
    details = like.details
    names = dict(zip(used, like.columns or [], strict=False))
    kinds = dict(zip(used, details.get("kinds", []), strict=False))
    known = {p: details.get("categories", {}).get(name, ()) for p, name in names.items()}
    spelt = [place for place, kind in kinds.items() if kind == "category"]
    for target, name in zip(targets, _target_names(like), strict=False):
        names[target], known[target] = name, like.classes or ()
        spelt += [target] * bool(like.classes and not table.column(target).is_numeric)
    units, binary = details.get("units", {}), set(details.get("binary", []))
    table.units = {place: units[name] for place, name in names.items() if name in units}
    table.binary = {place for place, name in names.items() if name in binary}
    table.keep_spelling(spelt if id_place is None else [*spelt, id_place])
    table.keep_na([place for place in known if "NA" in known[place]])


def _by_position(
    table: Table, like: Schema, stated: str | None
) -> tuple[list[int], list[int], int | None]:
    """The inputs, the targets and the id, where the table or the model has no names to go by."""
    count, trained = len(table.names), like.details.get("all_columns", [])
    if not like.image_shape:
        for names in (trained, [name for name in trained if name not in _target_names(like)]):
            if len(names) == count:
                places = {name: place for place, name in enumerate(names)}
                return (
                    [places[name] for name in like.columns or []],
                    _all_of(map(places.get, _target_names(like))),
                    places.get(like.details["id"]),
                )
    rest = [
        p
        for p in range(count)
        if count == like.width or not ids.ID_NAME.fullmatch(table.headings[p])
    ]
    if len(rest) == like.width:
        return rest, [], None
    if len(rest) == like.width + 1 and (like.image_shape or not trained):
        if not (stated or label_columns(table) or like.image_shape):
            raise NnkitError(
                f"Which column of {table.name} is the target? Give --target first or last."
            )
        stated = None if str(stated).lower() == INPUTS else stated
        target = table.find(stated, "--target") if stated else evident_target(table)
        return [place for place in rest if place != target], [target], None
    raise NnkitError(
        f"{table.name} has {count} columns, but the model takes {like.width}"
        + (f": {listing(like.columns)}." if like.columns and not like.image_shape else ".")
    )
