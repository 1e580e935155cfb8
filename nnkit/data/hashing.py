"""Hashes of rows, the same on every machine. Saved models depend on them, so they never change."""

import hashlib

import numpy as np

from nnkit.data.dataset import Data
from nnkit.nn.base import Array

VALUES_PER_CHUNK = 1 << 17


def input_keys(data: Data) -> Array:
    """A hash of each row's inputs. It is kept in `data.keys`."""
    if data.keys is None:
        x, keys = data.x if data.identity is None else data.identity, []
        rows_per_chunk = max(1, VALUES_PER_CHUNK // x.shape[1])
        factors = mix(np.arange(x.shape[1], dtype=np.uint64)) | 1
        for start in range(0, len(x), rows_per_chunk):
            chunk = x[start : start + rows_per_chunk]
            if data.image_shape and chunk.dtype == np.uint8 and x.shape[1] % 4 == 0:
                words = np.ascontiguousarray(chunk).view("<u4")
            else:  # adding zero turns -0.0 into 0.0
                words = np.add(chunk, 0, dtype="<f4", order="C").view("<u4")
            keys.append(words.astype(np.uint64) @ factors[: words.shape[1]])
        data.keys = mix(np.concatenate(keys))
    return data.keys


def row_keys(data: Data) -> Array:
    """A hash of each row's inputs and target."""
    assert data.y is not None
    y = data.y.reshape(len(data.y), -1)[:, : 0 if data.reconstructs else None]
    if data.multilabel:  # whose plain sum would only count the labels
        y = y * np.arange(1, y.shape[1] + 1) ** 3
    targets = (y.sum(axis=1, dtype=np.float64) + 0.0).view(np.uint64)
    keys: Array = input_keys(data) ^ mix(targets)
    return keys


def numbered(keys: Array) -> Array:
    """New keys that tell the first row with a key from the second, the third and so on."""
    order = np.argsort(keys)
    if (keys[order[1:]] != keys[order[:-1]]).all():
        return nth(keys, 0)
    order = np.argsort(keys, kind="stable")
    ranks = np.empty(len(keys), np.uint64)
    ranks[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return nth(keys, ranks)


def nth(keys: Array, ranks: Array | int) -> Array:
    return mix(mix(~keys) + ranks)


def places(keys: Array, seed: int) -> Array:
    """A random place from 0 to 1 for each key."""
    found: Array = (mix(keys ^ mix(np.array([seed % 2**64], np.uint64))) >> 11) / 2.0**53
    return found


def fingerprint(keys: Array) -> str:
    return hashlib.sha256(keys.astype("<u8").data).hexdigest()[:32]


def mix(keys: Array) -> Array:
    """SplitMix64's scrambling."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> 27)) * np.uint64(0x94D049BB133111EB)
    mixed: Array = keys ^ (keys >> 31)
    return mixed
