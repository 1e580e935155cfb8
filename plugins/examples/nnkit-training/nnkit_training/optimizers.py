"""Three optimizers that take norms, and so need more than a slice of the weights."""

from collections.abc import Sequence

import numpy as np

import nnkit
from nnkit import Array


class ClippedSgd(nnkit.Optimizer):
    """Gradient descent with the whole gradient cut down to the length `limit`."""

    needs = "everything"

    def __init__(self, limit: float = 1.0) -> None:
        self.limit = limit

    def update(
        self, weights: Array, grads: Array, state: Sequence[Array], rate: float, step: int
    ) -> None:
        weights -= rate * self.limit / max(float(np.linalg.norm(grads)), self.limit) * grads


class Lars(nnkit.Optimizer):
    """Each parameter's step is in proportion to that parameter's size (You and others, 2017)."""

    needs, slots, default_rate = "parameters", 1, 1.0

    def __init__(self, momentum: float = 0.9, trust: float = 0.002) -> None:
        self.momentum, self.trust = momentum, trust

    def update(
        self, weights: Array, grads: Array, state: Sequence[Array], rate: float, step: int
    ) -> None:
        (v,) = state
        size = max(float(np.linalg.norm(weights)), 0.1)  # a bias starts at zero
        v[...] = self.momentum * v + self.trust * size / (np.linalg.norm(grads) + 1e-9) * grads
        weights -= rate * v


class Muon(nnkit.Optimizer):
    """Momentum, with each matrix's step made nearly orthogonal (Jordan and others, 2024)."""

    needs, slots, default_rate = "parameters", 1, 0.02

    def __init__(self, momentum: float = 0.95) -> None:
        self.momentum = momentum

    def update(
        self, weights: Array, grads: Array, state: Sequence[Array], rate: float, step: int
    ) -> None:
        (v,) = state
        v[...] = self.momentum * v + grads
        x = v.reshape(-1, v.shape[-1]) / (np.linalg.norm(v) + 1e-9)
        for _ in range(5 if v.ndim > 1 else 0):  # Newton and Schulz: singular values go towards 1
            square = x.T @ x
            x = 3.4445 * x + x @ (2.0315 * square @ square - 4.775 * square)
        weights -= rate * x.reshape(weights.shape)
