"""What numba lacks for fast kernels: pointers, records and SIMD vectors."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import from_dtype, types
from numba.extending import intrinsic, models, overload, register_model

from nnkit_numba.dense.memory import LAYER, WORK
from nnkit_numba.machine import (
    BYTE,
    FLOAT,
    INT32,
    INT64,
    call_address,
    call_llvm,
    load_from,
    shuffled,
    spread,
    store_to,
    sum_of_lanes,
)


class Pointer(types.CPointer):  # type: ignore[misc]
    """A C pointer to which a number of items can be added."""

    def __init__(self, dtype: Any) -> None:
        super().__init__(dtype)
        self.name = f"nnkit.Pointer({dtype})"


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int) -> None:
        super().__init__(f"nnkit.Vector({lanes})")
        self.lanes = lanes


register_model(Pointer)(models.PointerModel)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(FLOAT, vector.lanes))


def instruction(result: Any, emit: Callable[..., Any]) -> Any:
    """A function for compiled code, from `emit(builder, *arguments)`.

    `result` is its type, or the position of the argument whose type it has.
    """

    def define(typing: Any, *arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = emit(builder, *(builder.extract_value(values[0], i) for i in range(len(kinds))))
            return context.get_dummy_value() if result is types.none else value

        kinds = [types.unliteral(kind) for kind in arguments]
        returned = kinds[result] if isinstance(result, int) else result
        return returned(types.StarArgTuple.from_types(kinds)), generate

    return intrinsic(define)


def _nonzero_bits(builder: Any, vector: Any) -> Any:
    return builder.bitcast(builder.fcmp_unordered("!=", vector, vector.type(None)), INT64)


def _transpose(builder: Any, source: Any, source_step: Any, target: Any, target_step: Any) -> None:
    def row(pointer: Any, step: Any, i: int) -> Any:
        return builder.gep(pointer, [builder.mul(step, INT64(i))])

    rows = [load_from(builder, row(source, source_step, i), 8) for i in range(8)]
    for size in (1, 2, 4):  # swap the two off-diagonal squares of this size, everywhere
        for i in (i for i in range(8) if not i & size):
            upper = [j + 8 - size if j & size else j for j in range(8)]
            lower = [j + 8 if j & size else j + size for j in range(8)]
            rows[i], rows[i + size] = (
                shuffled(builder, rows[i], rows[i + size], order) for order in (upper, lower)
            )
    for i, vector in enumerate(rows):
        store_to(builder, row(target, target_step, i), vector)


def _record_at(dtype: Any) -> Any:
    pointer = ir.ArrayType(BYTE, dtype.itemsize).as_pointer()
    return instruction(from_dtype(dtype), lambda b, address: b.inttoptr(address, pointer))


def _pointer_to(dtype: Any, item: Any) -> Any:
    return instruction(Pointer(dtype), lambda b, address: b.inttoptr(address, item.as_pointer()))


floats, ints = _pointer_to(types.float32, FLOAT), _pointer_to(types.int32, INT32)
octets = _pointer_to(types.uint8, BYTE)
work_at = _record_at(WORK)
layer_at = _record_at(LAYER)
load16 = instruction(Vector(16), lambda b, pointer: load_from(b, pointer, 16))
load64 = instruction(Vector(64), lambda b, pointer: load_from(b, pointer, 64))
widen16 = instruction(
    Vector(16), lambda b, p: b.uitofp(load_from(b, p, 16, ir.IntType(8)), ir.VectorType(FLOAT, 16))
)
store = instruction(types.none, store_to)
scaled = instruction(
    1, lambda b, factor, vector: b.fmul(spread(b, factor, vector.type.count), vector)
)
plus_scaled = instruction(
    0,
    lambda b, total, factor, v: call_llvm(b, "fmuladd", spread(b, factor, v.type.count), v, total),
)
times = instruction(0, lambda b, first, second: b.fmul(first, second))
sum_of = instruction(types.float32, sum_of_lanes)
nonzero_bits = instruction(types.int64, _nonzero_bits)  # of 64 lanes
count_bits = instruction(types.int64, lambda b, bits: b.ctpop(bits))
lowest_bit = instruction(types.int64, lambda b, bits: b.cttz(bits, ir.IntType(1)(1)))
transpose8 = instruction(types.none, _transpose)
call = instruction(types.none, call_address)
_advance = instruction(0, lambda b, pointer, count: b.gep(pointer, [count]))


@overload(operator.add, strict=False)  # type: ignore[untyped-decorator]
def _add_to_pointer(pointer: Any, count: Any) -> Any:
    return (
        (lambda pointer, count: _advance(pointer, count)) if isinstance(pointer, Pointer) else None
    )
