"""A table for a model that exists: its columns are found, not decided."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from nnkit import Data, NnkitError, Schema
from nnkit.errors import listing
from nnkit_builtins.tables import kinds
from nnkit_builtins.tables.assembling import assemble, identity_of
from nnkit_builtins.tables.planning import TARGET_NAMES, evident_target
from nnkit_builtins.tables.table import Table

if TYPE_CHECKING:
    from nnkit_builtins.tables import TableReader


def match(table: Table, options: TableReader, like: Schema) -> Data:
    table.missing = [*like.details.get("missing", []), *options.missing]
    details: dict[str, Any] = like.details | (
        {"date_order": options.date_order} if options.date_order else {}
    )
    stated = table.find(options.target, "--target") if options.target and table.has_header else None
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
        target, id_place = table.named(like.target or ""), table.named(details["id"] or "")
    else:
        used, target, id_place = _by_position(table, like, options.target)
    if id_place is None and table.has_header:
        spare = (p for p in range(len(table.names)) if p not in (*used, target))
        id_place = next((p for p in spare if kinds.ID_NAME.fullmatch(table.headings[p])), None)
    if stated is not None and stated not in used:
        target = stated
    if not options.needs_targets:
        target = None
    elif target is not None:
        table.drop_rows_without(target)
    task = "classification" if like.classes else "regression"
    data = assemble(table, replace(like, details=details), used, target, task, id_place)
    if "hash_order" in details and options.needs_targets:
        data.identity = identity_of(data)[:, details["hash_order"]]
    return data


def _by_position(
    table: Table, like: Schema, stated: str | None
) -> tuple[list[int], int | None, int | None]:
    """The inputs, the target and the id, where the table or the model has no names to go by."""
    count, trained = len(table.names), like.details.get("all_columns", [])
    if not like.image_shape:
        for names in (trained, [name for name in trained if name != like.target]):
            if len(names) == count:
                places = {name: place for place, name in enumerate(names)}
                return (
                    [places[name] for name in like.columns or []],
                    places.get(like.target),
                    places.get(like.details["id"]),
                )
    rest = [
        p
        for p in range(count)
        if count == like.width or not kinds.ID_NAME.fullmatch(table.headings[p])
    ]
    if len(rest) == like.width:
        return rest, None, None
    if len(rest) == like.width + 1 and (like.image_shape or not trained):
        named = [place for name in TARGET_NAMES if (place := table.named(name)) is not None]
        if not (stated or named or like.image_shape):
            raise NnkitError(
                f"Which column of {table.name} is the target? Give --target first or last."
            )
        target = table.find(stated, "--target") if stated else evident_target(table)
        return [place for place in rest if place != target], target, None
    raise NnkitError(
        f"{table.name} has {count} columns, but the model takes {like.width}"
        + (f": {listing(like.columns)}." if like.columns and not like.image_shape else ".")
    )
