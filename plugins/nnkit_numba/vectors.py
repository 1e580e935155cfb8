"""What numba lacks for fast kernels: pointers, SIMD vectors and atomics, as LLVM instructions.

A vector may be wider than any register. LLVM then spreads it over several, on any processor.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

FLOAT, INT32, INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)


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
            value = emit(builder, *cgutils.unpack_tuple(builder, values[0]))
            return context.get_dummy_value() if result is types.none else value

        kinds = [types.unliteral(kind) for kind in arguments]
        returned = kinds[result] if isinstance(result, int) else result
        return returned(types.StarArgTuple.from_types(kinds)), generate

    return intrinsic(define)


def load_from(builder: Any, pointer: Any, lanes: int, item: Any = FLOAT) -> Any:
    vector = ir.VectorType(item, lanes)
    return builder.load(builder.bitcast(pointer, vector.as_pointer()), align=1, typ=vector)


def store_to(builder: Any, pointer: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(pointer, vector.type.as_pointer()), align=1)


def shuffled(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(
        first, second, ir.Constant(ir.VectorType(INT32, len(order)), order)
    )


def spread(builder: Any, value: Any, lanes: int) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, INT32(0))
    return shuffled(builder, one, one, [0] * lanes)


def call_llvm(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{kind.count}f32"),
        vectors,
    )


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


def _call(builder: Any, address: Any, *arguments: Any) -> None:
    signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(builder.inttoptr(address, signature.as_pointer()), arguments)


def _pointer_to(dtype: Any, item: Any) -> Any:
    return instruction(Pointer(dtype), lambda b, address: b.inttoptr(address, item.as_pointer()))


floats, ints = _pointer_to(types.float32, FLOAT), _pointer_to(types.int32, INT32)
octets, longs = _pointer_to(types.uint8, ir.IntType(8)), _pointer_to(types.int64, INT64)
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
sum_of = instruction(types.float32, lambda b, vector: _sum(b, vector))
nonzero_bits = instruction(types.int64, _nonzero_bits)  # of 64 lanes
count_bits = instruction(types.int64, lambda b, bits: b.ctpop(bits))
lowest_bit = instruction(types.int64, lambda b, bits: b.cttz(bits, ir.IntType(1)(1)))
transpose8 = instruction(types.none, _transpose)
call = instruction(types.none, _call)
atomic_increase = instruction(
    types.int64, lambda b, pointer: b.atomic_rmw("add", pointer, INT64(1), "acq_rel")
)
atomic_read = instruction(
    types.int64, lambda b, pointer: b.load_atomic(pointer, "acquire", 8, typ=INT64)
)
_advance = instruction(0, lambda b, pointer, count: b.gep(pointer, [count]))


def _sum(builder: Any, vector: Any) -> Any:
    while (half := vector.type.count // 2) > 0:
        vector = builder.fadd(
            *(shuffled(builder, vector, vector, list(range(i, i + half))) for i in (0, half))
        )
    return builder.extract_element(vector, INT32(0))


@overload(operator.add, strict=False)  # type: ignore[untyped-decorator]
def _add_to_pointer(pointer: Any, count: Any) -> Any:
    return (
        (lambda pointer, count: _advance(pointer, count)) if isinstance(pointer, Pointer) else None
    )
