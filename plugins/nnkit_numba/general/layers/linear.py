"""Dense layers and convolution. Both multiply a view of their input by panels of W."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from nnkit import Array, Shape
from nnkit_builtins.layers import Conv, Dense
from nnkit_numba.general.layers.elementwise import activated
from nnkit_numba.general.plan import Plan, Planned
from nnkit_numba.general.program import cut, panels
from nnkit_numba.general.weights import in_panels, panel_places

GROUP = 96  # rows of dW made at a time, which the optimizer then finds in the nearest cache


def dense(plan: Plan, layer: Dense, x: Array, shape: Shape) -> Planned:
    flat, z = x.reshape(len(x), -1), plan.new(len(x), *shape)
    for rows in plan.shares():
        _forward(plan, layer, flat[rows], z[rows])
    y, through_activation = activated(plan, layer.activation, z)
    transposed = _transposed(plan, layer, panel_places(flat.shape[1], layer.units))

    def backward(dy: Array) -> Array | None:
        dz = through_activation(dy if layer.feedback == "gradient" else plan.copied(dy))
        _learn_bias(plan, layer, dz)
        plan.at_the_end.append(lambda: _learn_dense(plan, layer, flat, dz))
        if not layer.needs_dx:
            return None
        dx, errors = plan.new(*flat.shape), dz if layer.feedback == "gradient" else dy
        for rows in plan.shares():
            for columns, panel in transposed:
                plan.multiply(dx[rows, columns], errors[rows], panel)
        return dx.reshape(x.shape)

    return y, backward


def _learn_dense(plan: Plan, layer: Dense, x: Array, dz: Array) -> None:
    """dW = x.T @ dz. Where it can, a thread has whole panels."""
    inputs, start = x.shape[1], plan.weights.of(layer, "W").start
    groups = [
        (c, rows) for c in panels(layer.units) for rows in cut(inputs, -(-inputs // GROUP), 6)
    ]
    for part in plan.split(len(groups)):
        scratch = plan.new(2 * GROUP * max(c.stop - c.start for c, _ in groups))
        for columns, rows in groups[part]:
            width = columns.stop - columns.start
            grads = scratch[: (rows.stop - rows.start) * width]
            plan.multiply(grads.reshape(-1, width), x.T[rows], dz[:, columns])
            plan.learn(start + inputs * columns.start + rows.start * width, grads)


def convolution(plan: Plan, layer: Conv, x: Array, shape: Shape) -> Planned:
    padded, inside = _with_border(plan, layer) if layer.pad else (x, None)
    if inside is not None:
        plan.by_rows(np.positive, [inside], x.reshape(inside.shape))
    patches, y = _patches(layer, padded), plan.new(len(x), *shape)
    for _, rows in plan.chunks():
        _forward(plan, layer, patches[rows], y[rows])
    weights = plan.weights.of(layer, "W")
    by_row = panel_places(patches[0, 0, 0].size, layer.filters).reshape(
        layer.size, -1, layer.filters
    )
    transposed = [_transposed(plan, layer, places) for places in by_row]

    def backward(dy: Array) -> Array | None:
        _learn_bias(plan, layer, dy)
        partials = plan.gradient(weights)
        for i, rows in plan.chunks():
            by_place, errors = patches[rows].transpose(3, 4, 0, 1, 2), dy[rows]
            for columns, grads in in_panels(partials[i], by_row[..., 0].size, layer.filters):
                panel = errors.reshape(-1, layer.filters)[:, columns]
                plan.multiply(grads.reshape(*by_row.shape[:2], -1), by_place, panel)
        return _scatter(plan, layer, dy, transposed).reshape(x.shape) if layer.needs_dx else None

    return y, backward


def _scatter(
    plan: Plan, layer: Conv, dy: Array, transposed: list[list[tuple[slice, Array]]]
) -> Array:
    """dx: each pixel of dy, times each row of the filters, is added to the patch that made it."""
    padded, inside = _with_border(plan, layer)
    patches, dx = _patches(layer, padded), plan.new(*inside.shape) if layer.pad else padded
    for _, rows in plan.chunks():
        plan.clear(padded[rows])
        for i, own in enumerate(transposed):
            for columns, panel in own:
                plan.multiply(patches[rows, :, :, i, columns], dy[rows], panel, "out")
        if layer.pad:
            plan.copy(dx[rows], inside[rows])
    return dx


def _with_border(plan: Plan, layer: Conv) -> tuple[Array, Array]:
    (height, width, channels), pad = layer.in_shape, layer.pad
    padded = plan.new(plan.rows, height + 2 * pad, width + 2 * pad, channels)
    return padded, padded[:, pad : pad + height, pad : pad + width]


def _patches(layer: Conv, pictures: Array) -> Array:
    """A view: picture, row and column of the output, the patch's row, and the run along that."""
    pixel = 4 * layer.in_shape[2]
    line = pixel * (layer.in_shape[1] + 2 * layer.pad)
    shape = len(pictures), *layer.out_shape[:2], layer.size, layer.size * layer.in_shape[2]
    strides = pictures.strides[0], line * layer.stride, pixel * layer.stride, line, 4
    return as_strided(pictures, shape, strides)


def _forward(plan: Plan, layer: Dense | Conv, a: Array, z: Array) -> None:
    values, width = plan.weights.of(layer, "W").values, z.shape[-1]
    for columns, panel in in_panels(values, values.size // width, width):
        start = plan.values(layer, "b")[columns] if layer.bias else "zero"
        plan.multiply(z[..., columns], a, panel, start)


def _transposed(plan: Plan, layer: Dense | Conv, places: Array) -> list[tuple[slice, Array]]:
    """The panels of a matrix's transpose, made afresh in each step."""
    if not (plan.training and layer.needs_dx):
        return []
    made = in_panels(plan.new(places.size), *places.T.shape)
    for part in plan.split(len(made)):
        for columns, panel in made[part]:
            plan.gather(panel, plan.weights.of(layer, "W").values, places[columns].T)
    return made


def _learn_bias(plan: Plan, layer: Dense | Conv, dz: Array) -> None:
    if layer.bias:
        partials = plan.gradient(plan.weights.of(layer, "b"))
        for i, rows in plan.chunks():
            plan.sums(np.positive, [partials[i]], dz[rows])
