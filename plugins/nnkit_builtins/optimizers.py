"""The built-in optimizers. They work in place, since a fresh array costs more than its sums."""

from collections.abc import Sequence

import numpy as np

from nnkit import Array, Optimizer


class Sgd(Optimizer):
    """Gradient descent: v = momentum * v + gradient, then w -= rate * v."""

    default_rate = 0.1

    def __init__(self, momentum: float = 0.0, decay: float = 0.0) -> None:
        _require_shares(momentum=momentum, decay=decay)
        self.momentum, self.decay, self.slots = momentum, decay, int(momentum > 0)

    def update(
        self, weights: Array, grads: Array, state: Sequence[Array], rate: float, step: int
    ) -> None:
        direction = grads
        if self.momentum:
            (direction,) = state
            direction *= self.momentum
            direction += grads
        if self.decay:
            weights *= 1 - rate * self.decay
        weights -= np.multiply(direction, rate, out=grads)


class Adam(Optimizer):
    """Steps by the gradient's running mean over its running root mean square. Decay is AdamW's."""

    default_rate = 0.003
    slots = 2

    def __init__(
        self, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-8, decay: float = 0.0
    ) -> None:
        _require_shares(beta1=beta1, beta2=beta2, decay=decay)
        if epsilon <= 0:
            raise ValueError("epsilon must be above 0.")
        self.beta1, self.beta2, self.epsilon, self.decay = beta1, beta2, epsilon, decay

    def update(
        self, weights: Array, grads: Array, state: Sequence[Array], rate: float, step: int
    ) -> None:
        # The state holds fading sums. Dividing by the sum of their weights makes them means, and
        # doing that to the scalars spares passes over the arrays.
        total, squares = state
        count = (1 - self.beta1**step) / (1 - self.beta1)
        root_count = ((1 - self.beta2**step) / (1 - self.beta2)) ** 0.5
        total *= self.beta1
        total += grads
        squares *= self.beta2
        squares += np.square(grads, out=grads)
        change = np.sqrt(squares, out=grads)
        change += self.epsilon * root_count
        np.divide(total, change, out=change)
        change *= rate * root_count / count
        if self.decay:
            weights *= 1 - rate * self.decay
        weights -= change


def _require_shares(**options: float) -> None:
    for name, value in options.items():
        if not 0 <= value < 1:
            raise ValueError(f"{name} must be at least 0 and below 1.")
