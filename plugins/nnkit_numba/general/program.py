"""One step as a list of calls for each thread, with pauses in which Python has its turn.

A batch is cut into chunks, which do not depend on the number of threads, and each thread has the
same chunks throughout. It takes one chunk through as many layers as it can, while that is in its
cache. Sums over rows are made for each chunk and then added in order, so results are repeatable.
"""

import ctypes
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from nnkit import Array, Shape
from nnkit.nn.tracing import Formula, Node, Tracer, apply
from nnkit_numba.buffers import aligned
from nnkit_numba.formulas import description
from nnkit_numba.general import kernels
from nnkit_numba.machine import INT64, LANES, call_address, compiled, finished, loop, new_function
from nnkit_numba.threads import Team

CHUNKS = 16
SLAB = 8192  # values of a panel that stay in the nearest cache while many rows use them

Call = list[int]  # a kernel's address, and its arguments


def cut(count: int, parts: int, unit: int = 1) -> list[slice]:
    """Into nearly equal parts, each a multiple of `unit` but for the last. Some may be empty."""
    units = math.ceil(count / unit)
    ends = [min(units * i // parts * unit, count) for i in range(parts + 1)]
    return list(itertools.starmap(slice, itertools.pairwise(ends)))


def panels(width: int) -> list[slice]:
    """The columns of a matrix, in as many parts as a product needs."""
    return cut(width, math.ceil(width / kernels.PANEL), LANES)


class Program:
    def __init__(self, rows: int, team: Team) -> None:
        self.rows, self.team, self._kept = rows, team, list[Array]()
        self.chunk_rows = cut(rows, min(CHUNKS, rows))
        self._owned = cut(len(self.chunk_rows), team.size)  # each thread's chunks
        self._by_chunk: list[list[Call]] = [[] for _ in self.chunk_rows]
        self._by_thread: list[list[Call]] = [[] for _ in range(team.size)]
        self._calls = self._by_thread[0]  # where the next one goes
        self._helpers: list[list[Call]] = [[] for _ in range(team.size - 1)]
        self._turns: list[Callable[[], None]] = []

    def new(self, *shape: int) -> Array:
        self._kept.append(aligned(*shape))
        return self._kept[-1]

    # Who makes the calls that follow.

    def chunks(self) -> Iterator[tuple[int, slice]]:
        for i, rows in enumerate(self.chunk_rows):
            self._calls = self._by_chunk[i]
            yield i, rows

    def shares(self) -> Iterator[slice]:
        """All the rows of each thread's chunks at once."""
        self._hand_out()
        for calls, owned in zip(self._by_thread, self._owned, strict=True):
            if own := self.chunk_rows[owned]:
                self._calls = calls
                yield slice(own[0].start, own[-1].stop)

    def split(self, count: int, unit: int = 1) -> Iterator[slice]:
        """Work that is not by rows, and needs nothing that was made since the last `wait`."""
        for calls, part in zip(self._by_thread, cut(count, self.team.size, unit), strict=True):
            if part.start < part.stop:
                self._calls = calls
                yield part

    def wait(self) -> None:
        """For all threads. The first of them makes any calls that follow directly."""
        self._hand_out()
        for calls in self._by_thread:
            calls.append([self.team.wait, *self.team.arguments.tolist()])
        self._calls = self._by_thread[0]

    def python(self, function: Callable[[], Any]) -> None:
        """The other threads wait for it."""
        if any(self._by_chunk) or any(len(calls) > 1 for calls in self._by_thread):
            self.wait()
            self._turns.append(_runner(self._by_thread[0]))
            for later, calls in zip(self._helpers, self._by_thread[1:], strict=True):
                later += calls
        self._by_thread = [[] for _ in self._by_thread]
        self._turns.append(function)
        self.wait()

    def _hand_out(self) -> None:
        for calls, owned in zip(self._by_thread, self._owned, strict=True):
            for own in self._by_chunk[owned]:
                calls += own
                own.clear()

    # The calls.

    def each(
        self, function: Callable[..., Any], outs: Sequence[Array], *ins: Array, adds: bool = False
    ) -> None:
        """outs = function(*ins), elementwise. With `adds`, an out may be smaller, and sums."""
        names = [str(i) for i in range(len(ins))]
        results = function(*(Tracer(Node("input", value=name)) for name in names))
        results = results if isinstance(results, list | tuple) else [results]
        formula = Formula(names, [apply("copy", one).astype(float).node for one in results])
        count, sizes, operands = _loops([*outs, *ins])
        key = repr((description(formula), sizes, operands, adds))
        kernel = compiled(key, partial(kernels.elementwise, formula, sizes, operands, adds))
        self._kept += ins
        self._calls.append([kernel, count, *(array.ctypes.data for array in (*outs, *ins))])

    def by_rows(self, function: Callable[..., Any], outs: Sequence[Array], *ins: Array) -> None:
        """`each` for every chunk. An input with fewer axes than the outputs has no rows."""
        for _, rows in self.chunks():
            own = (one[rows] if one.ndim == outs[0].ndim else one for one in ins)
            self.each(function, [out[rows] for out in outs], *own)

    def sums(self, function: Callable[..., Any], outs: Sequence[Array], *ins: Array) -> None:
        """outs = function(*ins), summed over all axes but the last."""
        # A picture's columns first get sums of their own, or each addition would await the last.
        wide = [self.new(*ins[0].shape[2:]) for _ in outs] if ins[0].ndim == 4 else []
        for array in (*outs, *wide):
            self.clear(array)
        self.each(function, wide or outs, *ins, adds=True)
        if wide:
            self.each(lambda *same: same, outs, *wide, adds=True)

    def clear(self, array: Array) -> None:
        self.each(lambda: 0.0, [array])

    def copy(self, out: Array, array: Array) -> None:
        self.each(np.positive, [out], array)

    def copied(self, array: Array) -> Array:
        self.by_rows(np.positive, [out := self.new(*array.shape)], array)
        return out

    def multiply(self, out: Array, a: Array, panel: Array, start: str | Array = "zero") -> None:
        """out = start + a @ panel. `a` has the leading axes of `out`, then any for the depth."""
        axes, (depth, width) = out.ndim - 1, panel.shape
        a_rows, out_rows = (_offsets(one.shape[:axes], one.strides[:axes]) for one in (a, out))
        a_depth, tile = _offsets(a.shape[axes:], a.strides[axes:]), _tile(len(a_rows), width)
        bias, mode = (0, start) if isinstance(start, str) else (start.ctypes.data, "bias")
        for slab in cut(depth, math.ceil(depth * width / SLAB)):
            kernel = compiled(
                repr((width, tile, mode)), partial(kernels.product, width, tile, mode)
            )
            left = a.ctypes.data, a_rows.ctypes.data, len(a_rows), a_depth[slab].ctypes.data
            right = slab.stop - slab.start, panel[slab].ctypes.data, panel.strides[0]
            self._calls.append([kernel, *left, *right, out.ctypes.data, out_rows.ctypes.data, bias])
            mode = "out"

    def gather(self, out: Array, values: Array, places: Array) -> None:
        self._kept.append(places := np.array(places, np.int32, order="C"))
        addresses = (array.ctypes.data for array in (out, values, places))
        self._calls.append([compiled("gather", kernels.gather), *addresses, places.size])

    def lookup(self, rows: Array, table: Array, ids: Array, adds: bool = False) -> None:
        width = table.shape[1]
        kernel = compiled(repr(("lookup", width, adds)), partial(kernels.lookup, width, adds))
        self._kept.append(ids)
        self._calls.append([kernel, *(one.ctypes.data for one in (rows, table, ids)), ids.size])

    # Running it.

    def finish(self) -> None:
        self.python(lambda: None)
        self._turns.pop()
        self._helpers_work = [*map(_runner, self._helpers)]

    def step(self) -> None:
        """The first thread's part of one step."""
        for turn in self._turns:
            turn()

    def help(self, thread: int, steps: int) -> None:
        self._helpers_work[thread - 1](steps)


def _loops(arrays: list[Array]) -> tuple[int, list[int], list[kernels.Operand]]:
    """The first axis's size, then the others', joined where every array runs on unbroken."""
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    shape = (1, *shape) if len(shape) < 2 else shape
    strides = np.array([np.broadcast_to(array, shape).strides for array in arrays]).T
    sizes, kept = list[int](), list[Array]()
    for size, own in zip(shape[1:], strides[1:], strict=True):
        if size > 1 and sizes and (kept[-1] == own * size).all():
            sizes[-1], kept[-1] = sizes[-1] * size, own
        elif size > 1:
            sizes, kept = [*sizes, size], [*kept, own]
    items = np.array([array.itemsize for array in arrays])
    if not sizes or ((kept[-1] != 0) & (kept[-1] != items)).any():  # then there are no vectors
        sizes, kept = [*sizes, 1], [*kept, items]
    columns = zip(np.transpose([strides[0], *kept]).tolist(), arrays, strict=True)
    return shape[0], sizes, [kernels.Operand(tuple(s), a.dtype == np.uint8) for s, a in columns]


@cache
def _offsets(shape: Shape, strides: Shape) -> Array:
    """In bytes, of each item of a view."""
    steps = (np.arange(size, dtype=np.int64) * s for size, s in zip(shape, strides, strict=True))
    return np.ravel(sum(np.ix_(*steps)))


def _tile(rows: int, width: int) -> int:
    """The number of rows at a time that leaves the least unused in the last tile."""
    most = min(kernels.TILE_VECTORS // math.ceil(width / LANES), kernels.MAX_TILE_ROWS)
    return math.ceil(rows / math.ceil(rows / most))


def _runner(calls: list[Call]) -> Callable[..., None]:
    """A function that makes the calls, a given number of times, without Python's lock."""
    starts = np.cumsum([len(calls), *map(len, calls)])[:-1]
    table = np.array([*starts, *itertools.chain(*calls)], np.int64)
    run = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 3)(compiled("interpret", _interpreter))
    address = table.ctypes.data
    return lambda times=1, kept=table: run(address, len(calls), times)


def _interpreter() -> str:
    b = new_function(INT64.as_pointer(), INT64, INT64)
    table, count, times = b.function.args
    with loop(b, times), loop(b, count) as i:
        call = b.gep(table, [b.load(b.gep(table, [i]))])
        call_address(b, b.load(call), b.gep(call, [INT64(1)]))
    return finished(b)
