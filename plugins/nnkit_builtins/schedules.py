"""The built-in courses of the learning rate."""

import math

from nnkit import Schedule


class Ramp(Schedule):
    """Warm-up and linear decay: up from zero for the fraction `warmup`, then down to zero."""

    def __init__(self, warmup: float = 0.1) -> None:
        if not 0 <= warmup < 1:
            raise ValueError("warmup must be at least 0 and below 1.")
        self.warmup = warmup

    def factor(self, progress: float) -> float:
        if progress < self.warmup:
            return progress / self.warmup
        return (1 - progress) / (1 - self.warmup)


class Cosine(Schedule):
    """Half a cosine wave, from 1 to 0."""

    def factor(self, progress: float) -> float:
        return (1 + math.cos(math.pi * progress)) / 2


class Constant(Schedule):
    """The same learning rate throughout."""

    def factor(self, progress: float) -> float:
        return 1.0
