"""An embedding: rows of a table are copied out, and their gradients added back."""

import numpy as np

from nnkit import Array, Shape
from nnkit_builtins.layers import Embedding
from nnkit_numba.general.plan import Plan, Planned
from nnkit_numba.machine import LANES


def embedding(plan: Plan, layer: Embedding, x: Array, shape: Shape) -> Planned:
    table, ids, y = plan.values(layer, "E"), np.zeros(x.shape, np.int64), plan.new(len(x), *shape)
    plan.python(lambda: np.copyto(ids, layer.ids(x)))  # which refuses any outside the table
    for _, rows in plan.chunks():
        plan.lookup(y[rows], table, ids[rows])

    def backward(dy: Array) -> Array:
        (gradient,) = plan.gradient(plan.weights.of(layer, "E"), 1)
        for part in plan.split(gradient.size, LANES):
            plan.clear(gradient[part])
        plan.wait()  # one thread adds them all, in order, since an id may be in any chunk
        plan.lookup(dy, gradient.reshape(table.shape), ids, adds=True)
        plan.by_rows(lambda: 0.0, [dx := plan.new(*x.shape)])
        return dx

    return y, backward
