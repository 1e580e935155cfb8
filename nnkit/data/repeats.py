"""Why rows repeat: by chance, as a survey's answers do, or because one was copied.

Chance repeats are separate observations, which a fair split deals to both sides. A copy is one
observation, and would give away the answer to its original.
"""

from typing import NamedTuple

import numpy as np

from nnkit.data.dataset import Data
from nnkit.data.hashing import input_keys, row_keys
from nnkit.nn.base import Array

MAX_COPIES = 4  # more are no accident, unless the rows hold fine measurements
FINE = 32  # distinct values, from which a column counts as a fine measurement
SAMPLE_ROWS = 4096


class Repeats(NamedTuple):
    """For each row, how many rows share its inputs, how many its target too, and why."""

    same_inputs: Array
    same_row: Array
    by_chance: Array

    @property
    def distinctive(self) -> Array:
        """Whether any row with these inputs is this very observation."""
        found: Array = ~self.by_chance & (self.same_inputs == self.same_row)
        return found


def find_repeats(data: Data) -> Repeats:
    same_inputs = _group_sizes(input_keys(data))
    if same_inputs.max() == 1 or data.image_shape:
        return Repeats(same_inputs, same_inputs, np.zeros(len(data.x), bool))
    _, firsts, groups, sizes = np.unique(
        row_keys(data), return_index=True, return_inverse=True, return_counts=True
    )
    repeated, by_chance = sizes > 1, np.zeros(len(sizes), bool)
    # In the order of their hashes, the first distinct rows are a random sample of them.
    likelihood, fine_columns = _likelihood(data, firsts[repeated], firsts[:SAMPLE_ROWS])
    by_chance[repeated] = len(sizes) * likelihood > repeated.mean() / 4
    # Columns that depend on each other make chance repeats likelier than that. But a table that
    # was pasted or resampled repeats its rows alike, and oversampling spares the largest class.
    is_many, classes = sizes > MAX_COPIES, data.strata()[firsts]
    counts = sizes[repeated]
    is_pasted = len(counts) > FINE and (
        np.gcd.reduce(sizes) > 1 or counts.var() < 2 * counts.mean()
    )
    if (
        fine_columns < 2
        and not is_pasted
        and is_many[classes == np.bincount(classes).argmax()].any()
    ):
        by_chance |= is_many
    if data.classes:  # inputs that come with several classes evidently do repeat
        by_chance |= same_inputs[firsts] > sizes
    if by_chance @ sizes > len(groups) / 2:  # then even a rare row will come again
        by_chance[:] = True
    return Repeats(same_inputs, sizes[groups], by_chance[groups])


def _likelihood(data: Data, rows: Array, sample: Array) -> tuple[Array, int]:
    """The chance of drawing each of `rows` column by column, and the number of fine columns."""
    assert data.y is not None
    x = np.asarray(data.x if data.identity is None else data.identity)
    likelihood, fine_columns = np.ones(len(rows)), 0
    for column in (*x.T, *([] if data.reconstructs else data.y.reshape(len(x), -1).T)):
        known, wanted = np.sort(column[sample]), column[rows]
        counts = np.searchsorted(known, wanted, "right") - np.searchsorted(known, wanted)
        likelihood *= counts.clip(1) / len(sample)
        fine_columns += len(np.unique(known)) > FINE
    return likelihood, fine_columns


def _group_sizes(keys: Array) -> Array:
    if np.diff(np.sort(keys)).all():
        return np.ones(len(keys), np.intp)
    _, groups, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    found: Array = sizes[groups]
    return found
