"""How unlike any digit some ink is. A classifier cannot tell, having only ever seen digits."""

import gzip
from functools import cache
from importlib.resources import files

import numpy as np

from nnkit import Array

EXAMPLES = 6000  # the first of MNIST's training digits


def strangeness(picture: Array) -> float:
    """One less the cosine to the nearest example, for a normalised picture of 28x28."""
    return 1 - float((_examples() @ _features(picture[None])[0]).max())


@cache
def _examples() -> Array:
    path = files("nnkit_builtins") / "datasets/mnist_files/train-images-idx3-ubyte.gz"
    with path.open("rb") as packed, gzip.open(packed) as file:
        return _features(np.frombuffer(file.read(16 + 784 * EXAMPLES), np.uint8, offset=16))


def _features(pictures: Array) -> Array:
    """Blurred to half the size, so that a small shift does not count, and of length 1."""
    blur = np.exp(-0.5 * (np.arange(28) - np.arange(0.5, 28, 2)[:, None]) ** 2, dtype=np.float32)
    rows = (blur @ pictures.reshape(-1, 28, 28).astype(np.float32) @ blur.T).reshape(-1, 196)
    features: Array = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return features
