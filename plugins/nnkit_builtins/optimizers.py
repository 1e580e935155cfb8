"""The built-in optimizers, as their papers state them. The engines make them fast."""

from collections.abc import Sequence

import numpy as np

from nnkit import Array, Optimizer


class Sgd(Optimizer):
    """Gradient descent: v = momentum * v + gradient, then w -= rate * v."""

    default_rate = 0.1

    def __init__(self, momentum: float = 0.0, decay: float = 0.0) -> None:
        _require_fractions(momentum=momentum, decay=decay)
        self.momentum, self.decay, self.slots = momentum, decay, int(momentum > 0)

    def update(
        self, weights: Array, grads: Array, state: Sequence[Array], rate: float, step: int
    ) -> None:
        v = grads
        if self.momentum:
            (v,) = state
            v[...] = self.momentum * v + grads
        if self.decay:
            weights *= 1 - rate * self.decay
        weights -= rate * v


class Adam(Optimizer):
    """Steps by the gradient's moving mean m over the root of its moving mean square v.

    Both start at zero, which m_hat and v_hat correct for (Kingma and Ba, 2015). Weight decay is
    AdamW's.
    """

    default_rate = 0.003
    slots = 2

    def __init__(
        self, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-8, decay: float = 0.0
    ) -> None:
        _require_fractions(beta1=beta1, beta2=beta2, decay=decay)
        if epsilon <= 0:
            raise ValueError("epsilon must be above 0.")
        self.beta1, self.beta2, self.epsilon, self.decay = beta1, beta2, epsilon, decay

    def update(
        self, weights: Array, grads: Array, state: Sequence[Array], rate: float, step: int
    ) -> None:
        m, v = state
        m[...] = self.beta1 * m + (1 - self.beta1) * grads
        v[...] = self.beta2 * v + (1 - self.beta2) * grads**2
        m_hat = m / (1 - self.beta1**step)
        v_hat = v / (1 - self.beta2**step)
        if self.decay:
            weights *= 1 - rate * self.decay
        weights -= rate * m_hat / (np.sqrt(v_hat) + self.epsilon)


def _require_fractions(**options: float) -> None:
    for name, value in options.items():
        if not 0 <= value < 1:
            raise ValueError(f"{name} must be at least 0 and below 1.")
