"""A random split that is stratified, and keeps copies of a row on one side whatever the order.

Where rows come in groups or in time, those decide in its place.
"""

from __future__ import annotations

import numpy as np

from nnkit.data.dataset import Data
from nnkit.data.hashing import input_keys, mix, numbered, places, row_keys
from nnkit.data.repeats import Repeats
from nnkit.nn.base import Array

# A row's role. Where a row has had several, the lowest counts.
TRAINING, VALIDATION, TEST, NEW = range(4)


def split(
    data: Data, repeats: Repeats, roles: Array, seed: int, test: float, validation: float
) -> Array:
    """`roles`, with about these fractions of the NEW rows held out and the rest for training."""
    if data.groups is not None:  # a new row of a known group shares its role
        roles = np.where(roles == NEW, _lowest_in_group(roles, data.groups), roles)
    new, roles = np.flatnonzero(roles == NEW), np.where(roles == NEW, TRAINING, roles)
    if not (len(new) and (test or validation)):
        return roles
    at = places_of(data, repeats, seed)
    members, is_timed = _lined_up(data, at, new), data.times is not None
    for role, fraction, sign in (TEST, test, 1), (VALIDATION, validation, 1 if is_timed else -1):
        members = [own[roles[own] == TRAINING][::sign] for own in members]
        owed = 0.0  # rounding is carried from class to class, since all of them may be small
        # Under one whole row there is too little to spare any, as in a truth table.
        for own in members if fraction * sum(map(len, members)) >= 1 else []:
            owed += fraction * len(own)
            cuts = np.append(0, np.flatnonzero(np.diff(at[own])) + 1)  # they part no copies
            fair = fraction * len(own)
            wanted = np.clip(owed, np.floor(fair), np.ceil(fair))
            if len(members) == 1 and len(cuts) > 1:  # one group too many is better than none
                cuts = cuts[1:]
            count = int(cuts[np.abs(cuts - wanted).argmin()])
            roles[own[:count]] = role
            owed -= count
    return roles


def places_of(data: Data, repeats: Repeats, seed: int) -> Array:
    """Each row's place from 0 to 1: by chance, or from the latest. Equal places stay together."""
    if data.times is not None:
        _, ranks = np.unique(-data.times, return_inverse=True)
        if data.groups is not None:
            ranks = _lowest_in_group(ranks, data.groups)
        return np.asarray(ranks / (ranks.max() + 1))
    if data.groups is not None:
        return places(mix(data.groups.astype(np.uint64)), seed)
    keys = np.where(repeats.distinctive, input_keys(data), row_keys(data))
    if repeats.by_chance.any():
        keys = np.where(repeats.by_chance, numbered(keys), keys)
    return places(keys, seed)


def positions(data: Data, repeats: Repeats, index: Array, seed: int) -> Array:
    """For the rows `index`, even places from 0 to 1. Any range of them is a fair fold."""
    at, found = places_of(data, repeats, seed), np.empty(len(data.x))
    for i, own in enumerate(_lined_up(data, at, index)):
        first, last = (np.searchsorted(at[own], at[own], side) for side in ("left", "right"))
        # Each class starts elsewhere, or all the rare ones would fall into one fold.
        found[own] = ((first + last) / (2 * max(len(own), 1)) + i * 0.618034) % 1
    return found[index]


def _lowest_in_group(values: Array, groups: Array) -> Array:
    """For each row, the lowest of the whole numbers `values` among the rows of its group."""
    _, group_of = np.unique(groups, return_inverse=True)
    lowest = np.full(group_of.max() + 1, int(values.max()))
    np.minimum.at(lowest, group_of, values)
    return np.asarray(lowest[group_of])


def _lined_up(data: Data, at: Array, index: Array) -> list[Array]:
    """Each class's rows by their places; all rows as one, if groups or times cross the classes."""
    classes = data.strata()
    if data.times is not None or (data.groups is not None and not _has_pure_groups(data)):
        classes = np.zeros_like(classes)
    index = index[np.lexsort((at[index], classes[index]))]
    return np.split(index, np.cumsum(np.bincount(classes[index]))[:-1])


def _has_pure_groups(data: Data) -> bool:
    """Whether each group has one class, and the classes have groups to spare."""
    assert data.groups is not None
    _, firsts, groups = np.unique(data.groups, return_index=True, return_inverse=True)
    classes = data.strata()
    return bool(
        (classes[firsts][groups] == classes).all() and np.bincount(classes[firsts]).min() > 3
    )


def subsample(data: Data, index: Array, count: int, seed: int) -> Array:
    """`count` of these rows, with every class in proportion. A larger sample holds a smaller."""
    at, classes = places(numbered(row_keys(data)), seed + 1)[index], data.strata()[index]
    order = np.lexsort((at, classes))
    ranks = np.arange(len(index)) - np.searchsorted(classes[order], classes[order])
    progress = ranks / np.bincount(classes)[classes[order]]
    return np.sort(index[order[np.lexsort((at[order], progress))[:count]]])
