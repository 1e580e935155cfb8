"""A dense layer's three products for one batch. Each thread does its share, then `wait`s."""

from typing import Any

import numpy as np

from nnkit_numba.dense.memory import PANEL
from nnkit_numba.dense.products import (
    MAX_NONZERO,
    is_sparse,
    kernel,
    list_row,
    multiply,
    multiply_row,
)
from nnkit_numba.dense.vectors import (
    call,
    floats,
    ints,
    load16,
    octets,
    scaled,
    store,
    times,
    transpose8,
    widen16,
)
from nnkit_numba.machine import LANES

GROUP = 64  # rows made at a time, so that their next use finds them in the nearest cache


@kernel
def wait(work: Any) -> None:
    """Until every thread has come this far."""
    if work.threads > 1:
        call(work.wait, work.wait_arguments)


@kernel
def share(work: Any, panels: int, rows: int, panel: int) -> tuple[int, int]:
    """This thread's rows of one panel. Where it can, a thread has whole panels, always the same."""
    groups = (rows + 3) // 4
    first = panels * groups * work.thread // work.threads - panel * groups
    last = panels * groups * (work.thread + 1) // work.threads - panel * groups
    return max(4 * first, 0), min(4 * last, rows)


@kernel
def used_width(layer: Any, panel: int) -> int:
    width: int = min(layer.width, (layer.units - panel * layer.width + LANES - 1) // LANES * LANES)
    return width


@kernel
def _is_wide(layer: Any) -> bool:
    return bool(layer.inputs >= PANEL and layer.width == PANEL)


@kernel
def _begin_input(layer: Any, values: int, step: int, rows: int, sparse: bool) -> None:
    by_row, by_column = layer.by_row, layer.by_column
    by_row.values, by_row.row_step = values, step
    by_column.values, by_column.depth_step, by_column.depth = values, step, rows
    by_row.sparse = by_column.sparse = sparse
    for k in range(layer.inputs):
        ints(by_column.counts)[k] = 0


@kernel
def take_input(layer: Any, values: int, step: int, rows: int) -> None:
    """Make these rows the layer's input. Each thread lists their nonzero items for itself."""
    _begin_input(
        layer,
        values,
        step,
        rows,
        _is_wide(layer) and is_sparse(floats(values), step, rows, layer.inputs),
    )
    if layer.by_row.sparse:
        for i in range(rows):
            list_row(floats(values) + i * step, i, layer.by_row, layer.by_column, True)


@kernel
def widen(work: Any, row: int, length: int, out: Any) -> None:
    """A raw row of bytes, scaled. The blank row that centres it is added in the products."""
    pixels, scale = octets(work.inputs) + row * length, floats(work.scale)[0]
    for k in range(0, length - LANES + 1, LANES):
        store(out + k, scaled(scale, widen16(pixels + k)))
    for k in range(length - length % LANES, length):
        out[k] = scale * np.float32(pixels[k])


@kernel
def take_batch(work: Any, layer: Any, start: int, rows: int) -> None:
    """Make the span's rows from `start` on the first layer's input."""
    length = layer.inputs
    if not work.are_bytes:
        take_input(layer, work.inputs + 4 * start * length, length, rows)
        return
    x, nonzero = floats(work.x), 0
    for i in range(0, rows, 8):
        pixels = octets(work.inputs) + (start + i) * length
        for k in range(length):
            nonzero += pixels[k] != 0
    _begin_input(
        layer,
        work.x,
        length,
        rows,
        _is_wide(layer) and nonzero < MAX_NONZERO * length * ((rows + 7) // 8),
    )
    for i in range(rows):
        if layer.by_row.sparse:
            widen(work, start + i, length, x)
            list_row(x, i, layer.by_row, layer.by_column, True)
        else:
            widen(work, start + i, length, x + i * length)


@kernel
def forward(work: Any, layer: Any, start: int, rows: int, is_first: bool, activate: bool) -> None:
    """z = x @ W + b, then y = f(z), then any dropout."""
    for p in range(layer.panels):
        first, last = share(work, layer.panels, rows, p)
        if first >= last:
            continue
        panel = floats(layer.weights) + p * layer.panel_size
        width = used_width(layer, p)
        column = p * layer.width
        bias = with_blank(
            work, layer, panel, layer.width, panel + layer.bias_row * layer.width, is_first
        )
        for group in range(first, last, GROUP):
            end = min(group + GROUP, last)
            z = floats(layer.z) + (group * layer.step + column)
            multiply(layer.by_row, group, end, panel, layer.width, width, bias, z, layer.step)
            for i in range(group, end if activate else group):
                at = i * layer.step + column
                call(layer.value, floats(layer.z) + at, floats(layer.y) + at, width)
                if layer.masks:
                    _mask(
                        layer,
                        start + i,
                        column,
                        width,
                        floats(layer.y) + at,
                        floats(layer.out) + at,
                    )


@kernel
def with_blank(work: Any, layer: Any, panel: Any, width: int, bias: Any, is_first: bool) -> Any:
    """bias + blank @ panel: centring the inputs, moved into the bias so that zeros stay zeros."""
    if not (is_first and work.are_bytes):
        return bias
    multiply_row(
        floats(layer.by_column.factors),
        layer.inputs,
        panel,
        width,
        width,
        bias,
        floats(work.vector),
    )
    return floats(work.vector)


@kernel
def _mask(layer: Any, row: int, column: int, width: int, values: Any, out: Any) -> None:
    mask = floats(layer.masks) + (row * layer.step + column)
    for k in range(0, width, LANES):
        store(out + k, times(load16(values + k), load16(mask + k)))


@kernel
def apply_slope(layer: Any, at: int, width: int) -> None:
    call(
        layer.slope,
        floats(layer.z) + at,
        floats(layer.y) + at,
        floats(layer.dy) + at,
        floats(layer.dz) + at,
        width,
    )


@kernel
def pass_back(work: Any, layer: Any, before: Any, start: int, rows: int) -> None:
    """The layer before gets dy = dz @ W.T, and its own dz = dy * slope."""
    errors, transposed = layer.errors, floats(work.scratch)
    errors.sparse = before.width == PANEL <= layer.units and is_sparse(
        floats(errors.values), layer.step, rows, layer.units
    )
    for i in range(rows if errors.sparse else 0):
        list_row(floats(errors.values) + i * layer.step, i, errors, errors, False)
    for p in range(before.panels):
        first, last = share(work, before.panels, rows, p)
        if first >= last:
            continue
        width, column = used_width(before, p), p * before.width
        for q in range(layer.panels):
            panel = floats(layer.weights) + q * layer.panel_size
            for k in range(column, min(column + width, layer.bias_row), 8):
                for j in range(0, used_width(layer, q), 8):
                    target = transposed + ((q * layer.width + j) * before.width + k - column)
                    transpose8(panel + (k * layer.width + j), layer.width, target, before.width)
        for group in range(first, last, GROUP):
            end = min(group + GROUP, last)
            dy = floats(before.dy) + (group * before.step + column)
            multiply(
                errors,
                group,
                end,
                transposed,
                before.width,
                width,
                floats(work.zeros),
                dy,
                before.step,
            )
            for i in range(group, end):
                at = i * before.step + column
                if before.masks:
                    _mask(
                        before,
                        start + i,
                        column,
                        width,
                        floats(before.dy) + at,
                        floats(before.dy) + at,
                    )
                apply_slope(before, at, width)


@kernel
def learn(work: Any, layer: Any, rows: int, scalars: Any) -> None:
    """dW = x.T @ dz, a few rows at a time, each handed straight to the optimizer."""
    grads, sums = floats(work.scratch), floats(work.vector)
    for p in range(layer.panels):
        first, last = share(work, layer.panels, layer.inputs, p)
        if first >= last:
            continue
        panel, dz = floats(layer.weights) + p * layer.panel_size, floats(layer.dz) + p * layer.width
        multiply_row(
            floats(layer.by_row.factors),
            rows,
            dz,
            layer.step,
            layer.width,
            floats(work.zeros),
            sums,
        )
        for group in range(first, last, GROUP):
            end = min(group + GROUP, last)
            multiply(
                layer.by_column,
                group,
                end,
                dz,
                layer.step,
                used_width(layer, p),
                sums,
                grads,
                layer.width,
            )
            call(
                work.update,
                panel + group * layer.width,
                grads,
                scalars,
                (end - group) * layer.width,
            )
        if last == layer.inputs and layer.has_bias:
            call(work.update, panel + layer.bias_row * layer.width, sums, scalars, layer.width)
