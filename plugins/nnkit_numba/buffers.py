"""Arrays that are laid out for vectors and caches."""

import math

import numpy as np

from nnkit import Array
from nnkit_numba.machine import LANES


def rounded_up(count: int, unit: int = LANES) -> int:
    return -(-count // unit) * unit


def aligned(*shape: int) -> Array:
    """Zeros that start on a cache line."""
    whole = np.zeros((count := math.prod(shape)) + LANES, np.float32)
    return whole[-whole.ctypes.data % 64 // 4 :][:count].reshape(shape)


def state_stride(weights: int) -> int:
    """The odd distance that keeps a weight and its optimizer's state out of the same cache set."""
    return rounded_up(weights, 1024) + 336
