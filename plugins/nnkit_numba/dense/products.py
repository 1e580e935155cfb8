"""Matrix products against one panel, dense or skipping zeros."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from nnkit_numba.dense.memory import PANEL
from nnkit_numba.dense.vectors import (
    count_bits,
    floats,
    ints,
    load16,
    load64,
    lowest_bit,
    nonzero_bits,
    plus_scaled,
    scaled,
    store,
)
from nnkit_numba.machine import HAS_AVX512, LANES

Function = TypeVar("Function", bound=Callable[..., Any])
# Skipping zeros reads twice as much for each product it does make, and its lists take time too.
MAX_NONZERO = 0.35 if HAS_AVX512 else 0.5
SLAB = 128  # rows of a panel that stay in the nearest cache while many rows use them
ZERO, ONE = np.float32(0), np.float32(1)


def kernel(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    options = {
        "error_model": "numpy",
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
        "_nrt": False,
    }
    compiled = numba.njit(**options)(function)
    # numba would compile it again for every constant that it is called with.
    template = compiled.get_call_template
    compiled.get_call_template = lambda kinds, named: template(
        [*map(numba.types.unliteral, kinds)], named
    )
    return cast(Function, compiled)


@kernel
def multiply(
    a: Any,
    first: int,
    last: int,
    panel: Any,
    panel_step: int,
    width: int,
    start: Any,
    out: Any,
    out_step: int,
) -> None:
    """Rows `first` to `last` of a @ panel + outer(a.factors, start), from `out` on."""
    factors = floats(a.factors)
    if a.sparse:
        lists, list_step, counts, cursors = a.lists, a.list_step, ints(a.counts), ints(a.cursors)
        for low in range(0, a.depth, SLAB):
            for i in range(first, last):
                places, items = ints(lists) + i * list_step, floats(lists) + i * list_step
                row, k, end = out + (i - first) * out_step, cursors[i] if low else 0, 2 * counts[i]
                total = load64(row) if low else scaled(factors[i], load64(start))
                while k < end and places[k] < low + SLAB:
                    total = plus_scaled(total, items[k + 1], load64(panel + places[k] * panel_step))
                    k += 2
                cursors[i] = k
                store(row, total)
        return
    if HAS_AVX512 and width == PANEL:
        _wide_tiles(a, first, last, panel, panel_step, width, start, out, out_step)
    else:
        _narrow_tiles(a, first, last, panel, panel_step, width, start, out, out_step)


def _tiles(load: Any, lanes: int) -> Any:
    """`multiply` with no skipping. Four rows share each load; past the end, the last repeats."""

    def tiles(
        a: Any,
        first: int,
        last: int,
        panel: Any,
        step: int,
        width: int,
        start: Any,
        out: Any,
        out_step: int,
    ) -> None:
        values = floats(a.values)
        factors = floats(a.factors)
        row_step = a.row_step
        depth_step = a.depth_step
        for i0 in range(first, last, 4):
            i1, i2, i3 = min(i0 + 1, last - 1), min(i0 + 2, last - 1), min(i0 + 3, last - 1)
            a0, a1 = values + i0 * row_step, values + i1 * row_step
            a2, a3 = values + i2 * row_step, values + i3 * row_step
            for column in range(0, width, lanes):
                b = load(start + column)
                t0, t1 = scaled(factors[i0], b), scaled(factors[i1], b)
                t2, t3 = scaled(factors[i2], b), scaled(factors[i3], b)
                for k in range(a.depth):
                    b, at = load(panel + (k * step + column)), k * depth_step
                    t0, t1 = plus_scaled(t0, a0[at], b), plus_scaled(t1, a1[at], b)
                    t2, t3 = plus_scaled(t2, a2[at], b), plus_scaled(t3, a3[at], b)
                store(out + ((i0 - first) * out_step + column), t0)
                store(out + ((i1 - first) * out_step + column), t1)
                store(out + ((i2 - first) * out_step + column), t2)
                store(out + ((i3 - first) * out_step + column), t3)

    return kernel(tiles)


# The wide tile's sums take 16 of AVX-512's registers, and would not fit into AVX2's.
_narrow_tiles, _wide_tiles = _tiles(load16, LANES), _tiles(load64, PANEL)


@kernel
def multiply_row(
    row: Any, depth: int, panel: Any, panel_step: int, width: int, start: Any, out: Any
) -> None:
    """out = row @ panel + start."""
    if width == PANEL:
        wide = load64(start)
        for k in range(depth):
            wide = plus_scaled(wide, row[k], load64(panel + k * panel_step))
        store(out, wide)
        return
    for column in range(0, width, LANES):
        total = load16(start + column)
        for k in range(depth):
            total = plus_scaled(total, row[k], load16(panel + (k * panel_step + column)))
        store(out + column, total)


@kernel
def _nonzero(row: Any, start: int, length: int) -> int:
    """A bit for each nonzero item among the 64 from `start` on."""
    inside = min(start, length - 64)  # a row has at least 64 items, and none beyond it is read
    return np.int64(np.uint64(nonzero_bits(load64(row + inside))) >> np.uint64(start - inside))  # type: ignore[return-value]


@kernel
def is_sparse(values: Any, step: int, rows: int, length: int) -> bool:
    """Whether skipping zeros pays, judged by every eighth row."""
    nonzero = seen = 0
    for i in range(0, rows, 8):
        seen += length
        for start in range(0, length, 64):
            nonzero += count_bits(_nonzero(values + i * step, start, length))
    return nonzero < MAX_NONZERO * seen


@kernel
def list_row(row: Any, i: int, by_row: Any, by_column: Any, both: bool) -> None:
    """Enter row i's nonzero items in the lists of `by_row` and, if `both`, of its transpose."""
    own, length, count = by_row.lists + 4 * i * by_row.list_step, by_row.depth, 0
    lists, list_step, counts = by_column.lists, by_column.list_step, ints(by_column.counts)
    for start in range(0, length, 64):
        bits = _nonzero(row, start, length)
        while bits:
            k = start + lowest_bit(bits)
            bits &= bits - 1
            item = row[k]
            ints(own)[2 * count], floats(own)[2 * count + 1] = k, item
            count += 1
            if both:
                place = counts[k]
                at = k * list_step + 2 * place
                ints(lists)[at], floats(lists)[at + 1], counts[k] = i, item, place + 1
    ints(by_row.counts)[i] = count
