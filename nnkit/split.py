"""Holding rows out by a hash of their content.

Each row gets a place between 0 and 1 from its hash and a seed. Test rows lie below their class's
lower cut and validation rows above its upper cut. So identical rows stay together, and a model
that keeps the cuts can split a grown or re-sorted file without knowing any row.
"""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

import numpy as np

from nnkit.data import Data
from nnkit.parts import Array

VALUES_PER_CHUNK = 1 << 17


@dataclass
class Split:
    seed: int
    test_below: list[float]  # for each class
    validation_above: list[float]

    @classmethod
    def choose(cls, data: Data, seed: int, test: float, validation: float) -> Split:
        """Cuts that hold out these shares of every class, and leave each a row to train on."""
        count = len(data.classes) if data.classes else 1
        split = cls(seed, [0.0] * count, [1.0] * count)
        if not (test or validation):
            return split
        places, groups = split._places(data), _groups(data)
        order = np.lexsort((places, groups))
        ends = np.cumsum(np.bincount(groups, minlength=count))
        for group, own in enumerate(np.split(places[order], ends[:-1])):
            if len(own) > 1:
                first = min(_share(len(own), test), len(own) - 1)
                last = max(len(own) - 1 - _share(len(own) - first, validation), first)
                if first:
                    split.test_below[group] = float(own[first])
                if last < len(own) - 1:
                    split.validation_above[group] = float(own[last])
        return split

    def parts(self, data: Data) -> tuple[Array, Array, Array]:
        """The indices of the training, validation and test rows, each in file order."""
        places, groups = self._places(data), _groups(data)
        test = places < np.array(self.test_below)[groups]
        validation = places > np.array(self.validation_above)[groups]
        return np.flatnonzero(~test & ~validation), np.flatnonzero(validation), np.flatnonzero(test)

    def _places(self, data: Data) -> Array:
        salt = _mix(np.array([self.seed % 2**64], np.uint64))
        places: Array = (_mix(row_keys(data) ^ salt) >> 11) / 2.0**53
        return places


def _share(rows: int, fraction: float) -> int:
    # Under one whole row there is too little to spare any, as in a truth table.
    return round(rows * fraction) if rows * fraction >= 1 else 0


def _groups(data: Data) -> Array:
    return data.y if data.classes and data.y is not None else np.zeros(len(data.x), np.intp)


def row_keys(data: Data) -> Array:
    """A hash of each row's inputs, the same on every machine. It is kept in `data.keys`."""
    if data.keys is None:
        x, keys = data.x if data.identity is None else data.identity, []
        rows_per_chunk = max(1, VALUES_PER_CHUNK // x.shape[1])
        factors = _mix(np.arange(x.shape[1], dtype=np.uint64)) | 1
        for start in range(0, len(x), rows_per_chunk):
            chunk = x[start : start + rows_per_chunk]
            if data.image_shape and chunk.dtype == np.uint8 and x.shape[1] % 4 == 0:
                words = np.ascontiguousarray(chunk).view("<u4")
            else:  # adding zero turns -0.0 into 0.0
                words = np.add(chunk, 0, dtype="<f4", order="C").view("<u4")
            keys.append(words.astype(np.uint64) @ factors[: words.shape[1]])
        data.keys = _mix(np.concatenate(keys))
    return data.keys


def fingerprint(data: Data, in_order: bool = False) -> str:
    """A hash of all rows and targets, by which a model knows its training data again."""
    assert data.y is not None
    targets = (data.y.reshape(len(data.y), -1).sum(axis=1) + 0.0).view(np.uint64)
    keys = row_keys(data) ^ _mix(targets)
    return hashlib.sha256((keys if in_order else np.sort(keys)).astype("<u8").data).hexdigest()[:32]


def _mix(keys: Array) -> Array:
    """SplitMix64's scrambling. Saved cuts depend on it, so it must never change."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> 27)) * np.uint64(0x94D049BB133111EB)
    mixed: Array = keys ^ (keys >> 31)
    return mixed
