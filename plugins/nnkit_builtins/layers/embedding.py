from __future__ import annotations

from typing import Annotated

import numpy as np

from nnkit import Array, Flag, Layer, NnkitError, Shape


class Embedding(Layer):
    """Looks up a learned vector of `size` values for each id, a whole number from 0."""

    takes_ids = True

    def __init__(
        self,
        size: int = 16,
        vocabulary: Annotated[
            int | None, Flag("How many ids an embedding has, if not the data's.", "N", "fixed")
        ] = None,
    ) -> None:
        if size < 1 or (vocabulary is not None and not 1 <= vocabulary <= 2**24):
            raise ValueError("size must be at least 1, and vocabulary from 1 to 16,777,216.")
        self.size, self.vocabulary = size, vocabulary or 0

    def build(self, in_shape: Shape, rng: np.random.Generator) -> Shape:
        if not self.vocabulary:
            raise NnkitError(f"'{self}' must be the first layer, or be given its vocabulary=N.")
        # Small, so that an id which training never met is close to neutral.
        self.params["E"] = 0.1 * rng.standard_normal((self.vocabulary, self.size), np.float32)
        return *in_shape, self.size

    def ids(self, x: Array) -> Array:
        ids = x.astype(np.intp)
        if (
            isinstance(x, np.ndarray)
            and (bad := (ids != x) | (x < 0) | (x >= self.vocabulary)).any()
        ):
            raise NnkitError(
                f"'{self}' takes ids from 0 to {self.vocabulary - 1:,}, not {x[bad][0]:.10g}."
            )
        return ids

    def forward(self, x: Array, training: bool) -> Array:
        y: Array = self.params["E"][self.ids(x)]
        return y

    def backward(self, x: Array, y: Array, dy: Array) -> Array:
        """Each id's vector gets the sum of dy over its places. Ids have no gradient."""
        places = x.astype(np.intp).reshape(-1, 1) * self.size + np.arange(self.size)
        self.grads["E"][...] = 0
        np.add.at(self.grads["E"].reshape(-1), places.ravel(), dy.ravel())
        return np.zeros_like(x)

    def outline(self, in_shape: Shape) -> tuple[Shape, int]:
        return (*in_shape, self.size), self.vocabulary * self.size
