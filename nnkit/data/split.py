"""A stratified random split that keeps copies of a row on one side, whatever the rows' order."""

from __future__ import annotations

import numpy as np

from nnkit.data.dataset import Data
from nnkit.data.hashing import input_keys, numbered, places, row_keys
from nnkit.data.repeats import Repeats
from nnkit.nn.base import Array

# A row's role. Where a row has had several, the lowest counts.
TRAINING, VALIDATION, TEST, NEW = range(4)


def split(
    data: Data, repeats: Repeats, roles: Array, seed: int, test: float, validation: float
) -> Array:
    """`roles`, with about these fractions of the NEW rows held out and the rest for training."""
    new, roles = np.flatnonzero(roles == NEW), np.where(roles == NEW, TRAINING, roles)
    if not (len(new) and (test or validation)):
        return roles
    keys = np.where(repeats.distinctive, input_keys(data), row_keys(data))
    if repeats.by_chance.any():
        keys = np.where(repeats.by_chance, numbered(keys), keys)
    at, classes = places(keys, seed), data.strata()
    new = new[np.lexsort((at[new], classes[new]))]
    members = np.split(new, np.cumsum(np.bincount(classes[new]))[:-1])
    for role, fraction, sign in (TEST, test, 1), (VALIDATION, validation, -1):
        members = [own[roles[own] == TRAINING][::sign] for own in members]
        owed = 0.0  # rounding is carried from class to class, since all of them may be small
        # Under one whole row there is too little to spare any, as in a truth table.
        for own in members if fraction * sum(map(len, members)) >= 1 else []:
            owed += fraction * len(own)
            count = _nearest_cut(at[own], owed, fraction * len(own))
            roles[own[:count]] = role
            owed -= count
    return roles


def subsample(data: Data, index: Array, count: int, seed: int) -> Array:
    """`count` of these rows, with every class in proportion. A larger sample holds a smaller."""
    at, classes = places(numbered(row_keys(data)), seed + 1)[index], data.strata()[index]
    order = np.lexsort((at, classes))
    ranks = np.arange(len(index)) - np.searchsorted(classes[order], classes[order])
    progress = ranks / np.bincount(classes)[classes[order]]
    return np.sort(index[order[np.lexsort((at[order], progress))[:count]]])


def _nearest_cut(places: Array, wanted: float, fair: float) -> int:
    """How many rows to take, such that no copies are parted and one row is left to train on."""
    cuts = np.append(0, np.flatnonzero(np.diff(places)) + 1)
    return int(cuts[np.abs(cuts - np.clip(wanted, np.floor(fair), np.ceil(fair))).argmin()])
