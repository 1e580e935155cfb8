"""The four kernels of which every layer is made. Each takes the address of its arguments."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from llvmlite import ir

from nnkit.nn.tracing import Formula
from nnkit_numba.formulas import emit
from nnkit_numba.machine import (
    BYTE,
    FLOAT,
    HAS_AVX512,
    INT32,
    INT64,
    LANES,
    call_llvm,
    finished,
    load_from,
    loop,
    new_function,
    resized,
    spread,
    store_to,
    sum_of_lanes,
)

# A tile's sums stay in registers: 24 of AVX-512's 32, or 12 of AVX2's 16 half as wide.
PANEL, TILE_VECTORS = (64, 24) if HAS_AVX512 else (16, 6)
MAX_TILE_ROWS = 10  # each also takes an integer register


def _begin(count: int) -> tuple[Any, list[Any]]:
    b = new_function(INT64.as_pointer())
    return b, [b.load(b.gep(b.function.args[0], [INT64(i)])) for i in range(count)]


def _at(b: Any, address: Any, offset: Any = 0, item: Any = FLOAT) -> Any:
    """A pointer to the item that lies `offset` bytes on."""
    offset = INT64(offset) if isinstance(offset, int) else offset
    return b.bitcast(b.gep(b.inttoptr(address, BYTE.as_pointer()), [offset]), item.as_pointer())


def _entry(b: Any, table: Any, index: Any, item: Any = INT64) -> Any:
    return b.load(b.gep(b.inttoptr(table, item.as_pointer()), [index]))


def product(width: int, tile: int, start: str) -> str:
    """out[i] = start + the sum over k of a[i, k] * panel[k], for `tile` rows i at a time.

    Tables give the offsets of the rows of `a` and `out`, and of k, so any view will do for them.
    `start` is zero, bias, or out; rows of `out` may then overlap.
    """
    b, (a, a_rows, rows, a_depth, depth, panel, panel_step, out, out_rows, bias) = _begin(10)
    pieces = [(4 * column, min(LANES, width - column)) for column in range(0, width, LANES)]
    zero = ir.VectorType(FLOAT, LANES)(None)
    sums: list[list[Any]] = []

    def vectors(address: Any) -> list[Any]:
        return [resized(b, load_from(b, _at(b, address, at), n), LANES) for at, n in pieces]

    with loop(b, rows, tile) as first:
        places = [b.add(first, INT64(i)) for i in range(tile)]
        is_inside = [b.icmp_signed("<", place, rows) for place in places]
        places = [b.select(ok, place, first) for ok, place in zip(is_inside, places, strict=True)]
        sources, before = [b.add(a, _entry(b, a_rows, place)) for place in places], b.block
        with loop(b, depth) as k:
            running = [[b.phi(zero.type) for _ in pieces] for _ in places]
            offset, row = _entry(b, a_depth, k), vectors(b.add(panel, b.mul(k, panel_step)))
            for source, own in zip(sources, running, strict=True):
                factor = spread(b, b.load(_at(b, source, offset)), LANES)
                pairs = zip(row, own, strict=True)
                sums.append([call_llvm(b, "fmuladd", factor, v, total) for v, total in pairs])
                for total, following in zip(own, sums[-1], strict=True):
                    total.add_incoming(zero, before)
                    total.add_incoming(following, b.block)
        for ok, place, own in zip(is_inside, places, sums, strict=True):
            with b.if_then(ok, likely=True):
                target = b.add(out, _entry(b, out_rows, place))
                if start != "zero":
                    own = [*map(b.fadd, own, vectors(target if start == "out" else bias))]
                for (at, lanes), total in zip(pieces, own, strict=True):
                    store_to(b, _at(b, target, at), resized(b, total, lanes))
    return finished(b)


def gather() -> str:
    """out[i] = values[places[i]]."""
    b, (out, values, places, count) = _begin(4)
    with loop(b, count) as i:
        value = _entry(b, values, _entry(b, places, i, INT32), FLOAT)
        b.store(value, b.gep(_at(b, out), [i]))
    return finished(b)


def lookup(width: int, adds: bool) -> str:
    """rows[i] = table[ids[i]] or, with `adds`, table[ids[i]] += rows[i]."""
    b, (rows, table, ids, count) = _begin(4)
    with loop(b, count) as i:
        starts = b.mul(i, INT64(width)), b.mul(_entry(b, ids, i, INT64), INT64(width))
        for column in range(0, width, LANES):
            row, entry = (
                b.gep(_at(b, address), [b.add(start, INT64(column))])
                for address, start in zip((rows, table), starts, strict=True)
            )
            found = load_from(b, entry, lanes := min(LANES, width - column))
            if adds:
                store_to(b, entry, b.fadd(found, load_from(b, row, lanes)))
            else:
                store_to(b, row, found)
    return finished(b)


class Operand(NamedTuple):
    strides: tuple[int, ...]  # in bytes; 0 along an axis on which it repeats, or is summed
    is_bytes: bool


def elementwise(
    formula: Formula, sizes: Sequence[int], operands: Sequence[Operand], adds: bool
) -> str:
    """The formula's outputs, stored in the first operands or added to them, from the others.

    `sizes` are those of the axes after the first, whose own size is the first argument.
    """
    b, (count, *addresses) = _begin(1 + len(operands))
    outputs, width = len(formula.outputs), sizes[-1]

    def moved(axis: int, index: Any) -> list[Any]:
        pairs = zip(addresses, operands, strict=True)
        return [b.add(at, b.mul(index, INT64(one.strides[axis]))) for at, one in pairs]

    def load(address: Any, operand: Operand, lanes: int) -> Any:
        if not operand.strides[-1]:
            return spread(b, b.load(_at(b, address)), LANES)
        vector = load_from(b, _at(b, address), lanes, BYTE if operand.is_bytes else FLOAT)
        if operand.is_bytes:
            vector = b.uitofp(vector, ir.VectorType(FLOAT, lanes))
        return resized(b, vector, LANES)

    def compute(column: Any, lanes: int) -> None:
        pairs = list(zip(moved(-1, column), operands, strict=True))
        inputs = dict(zip(formula.inputs, pairs[outputs:], strict=True))
        results = emit(b, formula.outputs, lambda name: load(*inputs[name], lanes), {})
        for (address, operand), result in zip(pairs, results, strict=False):
            if adds and not operand.strides[-1]:
                total = sum_of_lanes(b, resized(b, resized(b, result, lanes), LANES))
                b.store(b.fadd(b.load(_at(b, address)), total), _at(b, address))
            else:
                result = b.fadd(result, load(address, operand, lanes)) if adds else result
                store_to(b, _at(b, address), resized(b, result, lanes))

    with ExitStack() as loops:
        for axis, size in enumerate([count, *map(INT64, sizes[:-1])]):
            addresses = moved(axis, loops.enter_context(loop(b, size)))
        if whole := width // LANES * LANES:
            with loop(b, INT64(whole), LANES) as column:
                compute(column, LANES)
        if width > whole:
            compute(INT64(whole), width - whole)
    return finished(b)
