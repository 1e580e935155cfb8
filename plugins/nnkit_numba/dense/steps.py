"""A span of training steps, compiled whole: by batches, or one sample at a time."""

import math
from typing import Any

import numpy as np

from nnkit_numba.dense.layers import (
    apply_slope,
    forward,
    learn,
    pass_back,
    share,
    take_batch,
    take_input,
    wait,
    widen,
    with_blank,
)
from nnkit_numba.dense.memory import BLOCK, LAYER
from nnkit_numba.dense.products import ONE, ZERO, kernel, multiply, multiply_row
from nnkit_numba.dense.vectors import (
    call,
    floats,
    layer_at,
    load16,
    plus_scaled,
    scaled,
    store,
    sum_of,
    times,
    transpose8,
    work_at,
)
from nnkit_numba.machine import LANES

LAYER_BYTES = LAYER.itemsize


@kernel
def _loss_gradient(work: Any, layer: Any, i: int, row: int) -> None:
    """dy and dz of the batch's row i, which is the span's `row`."""
    units, at = layer.units, i * layer.step
    y, dy = floats(layer.y) + at, floats(layer.dy) + at
    top = y[0]
    for j in range(units):
        dy[j] = floats(work.outputs)[row * units + j] = y[j]
        top = max(top, y[j])
    factor = ONE
    if work.softmax:
        top = top if units > 1 else max(top, ZERO)  # a single output is set against a fixed 0
        for j in range(units):
            dy[j] -= top
        call(work.softmax, dy, dy, _padded(layer))
        total = ZERO if units > 1 else np.float32(math.exp(-top))
        for j in range(units):
            total += dy[j]
        factor = ONE / total
    targets, importance = floats(work.targets) + row * units, floats(work.importance)[row]
    for j in range(units):
        dy[j] = (dy[j] * factor - targets[j]) * importance
    for j in range(units, _padded(layer)):
        dy[j] = ZERO
    apply_slope(layer, at, _padded(layer))


@kernel
def _layer(work: Any, n: int) -> Any:
    return layer_at(work.layers + n * LAYER_BYTES)


def by_batches(address: int) -> None:
    work = work_at(address)
    for start in range(0, work.rows, work.batch):
        rows = min(work.batch, work.rows - start)
        for n in range(work.depth):
            if n == 0:
                take_batch(work, _layer(work, n), start, rows)
            else:
                take_input(_layer(work, n), _layer(work, n - 1).out, _layer(work, n - 1).step, rows)
            forward(work, _layer(work, n), start, rows, n == 0, True)
            wait(work)
        first, last = share(work, 1, rows, 0)
        for i in range(first, last):
            _loss_gradient(work, _layer(work, work.depth - 1), i, start + i)
        wait(work)
        scalars = floats(work.scalars) + start // work.batch * work.scalar_count
        for n in range(work.depth - 1, -1, -1):
            if n > 0:
                pass_back(work, _layer(work, n), _layer(work, n - 1), start, rows)
                wait(work)  # no weight moves until every thread has passed its errors through it
            learn(work, _layer(work, n), rows, scalars)
        wait(work)


def one_by_one(address: int) -> None:
    """The method of `nnkit_builtins.engines.one_sample`. The rate comes with `importance`."""
    work = work_at(address)
    layer = _layer(work, 0)
    for start in range(0, work.rows, BLOCK):
        rows = min(BLOCK, work.rows - start)
        take_batch(work, layer, start, rows)
        forward(work, layer, start, rows, True, False)
        _transpose_inputs(work, layer, start, rows)
        wait(work)
        first, last = share(work, 1, rows, 0)
        columns = floats(work.columns)
        bias = floats(
            layer.by_row.factors if layer.has_bias else work.zeros
        )  # a weight whose input is 1
        bias = with_blank(work, layer, columns, BLOCK, bias, True)
        multiply(
            layer.by_row,
            first,
            last,
            columns,
            BLOCK,
            BLOCK,
            bias,
            floats(work.overlap) + first * BLOCK,
            BLOCK,
        )
        wait(work)
        for i in range(rows if work.thread == 0 else 0):
            _one_sample(work, i, start + i)
        wait(work)
        learn(work, layer, rows, floats(work.scalars))
        wait(work)


@kernel
def _transpose_inputs(work: Any, layer: Any, start: int, rows: int) -> None:
    """The block's prepared rows become the columns of a panel."""
    length, step, blank = layer.inputs, layer.bias_row + LANES, floats(layer.by_column.factors)
    for group in range(8 * work.thread, rows, 8 * work.threads):
        eight = floats(work.scratch)
        for i in range(group, min(group + 8, rows)):
            row = eight + (i - group) * step
            if work.are_bytes:
                widen(work, start + i, length, row)
                for k in range(0, length, LANES):
                    store(row + k, plus_scaled(load16(row + k), ONE, load16(blank + k)))
            else:
                source = floats(work.inputs) + (start + i) * length
                for k in range(length):
                    row[k] = source[k]
        for k in range(0, length, 8):
            transpose8(eight + k, step, floats(work.columns) + (k * BLOCK + group), BLOCK)


@kernel
def _one_sample(work: Any, i: int, row: int) -> None:
    """The block's sample i through the later layers and back, which learn at once."""
    layer, sums = _layer(work, 0), floats(work.vector)
    for p in range(layer.panels):  # catch up with the steps of the samples before it
        z, width = floats(layer.z) + (i * layer.step + p * layer.width), layer.width
        multiply_row(
            floats(work.overlap) + i * BLOCK,
            i,
            floats(layer.dz) + p * width,
            layer.step,
            width,
            floats(work.zeros),
            sums,
        )
        for k in range(0, width, LANES):
            store(z + k, plus_scaled(load16(z + k), -ONE, load16(sums + k)))
    for n in range(work.depth):
        layer = _layer(work, n)
        z = floats(layer.z) + i * layer.step
        for p in range(layer.panels if n else 0):
            x = floats(_layer(work, n - 1).y) + i * _layer(work, n - 1).step
            panel = floats(layer.weights) + p * layer.panel_size
            multiply_row(
                x,
                layer.inputs,
                panel,
                layer.width,
                layer.width,
                panel + layer.bias_row * layer.width,
                z + p * layer.width,
            )
        call(layer.value, z, floats(layer.y) + i * layer.step, _padded(layer))
    _loss_gradient(work, layer, i, row)
    for n in range(work.depth - 1, 0, -1):
        _step_back(work, _layer(work, n), _layer(work, n - 1), i)
        apply_slope(_layer(work, n - 1), i * _layer(work, n - 1).step, _padded(_layer(work, n - 1)))


@kernel
def _padded(layer: Any) -> int:
    padded: int = (layer.units + LANES - 1) // LANES * LANES
    return padded


@kernel
def _step_back(work: Any, layer: Any, before: Any, i: int) -> None:
    """The layer before gets dy = dz @ W.T for one row, and W takes its step."""
    x = floats(before.y) + i * before.step
    dx = floats(before.dy) + i * before.step
    grads = floats(work.scratch)
    dz, errors = floats(layer.dz) + i * layer.step, floats(layer.errors.values) + i * layer.step
    inputs, step = layer.inputs, layer.width
    for k in range(layer.units, layer.panels * step):  # the padding takes part in the sums below
        dz[k] = errors[k] = ZERO
    for k in range(inputs):
        dx[k] = ZERO
    for p in range(layer.panels):
        panel = floats(layer.weights) + p * layer.panel_size
        for j in range(0, step, LANES):
            error, change = load16(errors + (p * step + j)), load16(dz + (p * step + j))
            for k in range(inputs):
                dx[k] += sum_of(times(error, load16(panel + (k * step + j))))
                store(grads + (k * step + j), scaled(x[k], change))
        call(work.update, panel, grads, floats(work.scalars), inputs * step)
        if layer.has_bias:
            call(
                work.update,
                panel + layer.bias_row * step,
                dz + p * step,
                floats(work.scalars),
                step,
            )
