"""Traced formulas as machine code. Each takes milliseconds, so none is ever kept on disk."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from nnkit import Activation
from nnkit.nn.tracing import Node, Tracer, erf, trace_slope, trace_value
from nnkit_builtins.engines.updates import Update
from nnkit_numba.vectors import FLOAT, INT32, INT64, call_llvm, load_from, spread, store_to

LANES = 16
VECTOR, WHOLE = ir.VectorType(FLOAT, LANES), ir.VectorType(INT32, LANES)
COMPARISONS = {
    "greater": ">",
    "greater_equal": ">=",
    "less": "<",
    "less_equal": "<=",
    "equal": "==",
}
INSTRUCTIONS = {
    "add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv", "negative": "fneg",
    "where": "select", "logical_and": "and_", "logical_or": "or_", "logical_not": "not_",
}  # fmt: skip
INTRINSICS = {"absolute": "fabs", "sqrt": "sqrt", "floor": "floor"}
C_NAMES = {"power": "pow", "arctan": "atan"}


def compile_value(activation: Activation | None) -> int:
    """The address of value(z, y, count)."""
    y = trace_value(activation).outputs[0] if activation else Node("input", value="z")
    return _compile(["z", "y"], {"y": y})


def compile_slope(activation: Activation | None) -> int:
    """The address of slope(z, y, dy, dz, count), which sets dz = dy * slope."""
    dz = Node("input", value="dy")
    if activation:
        dz = Node("multiply", (dz, trace_slope(activation).outputs[0]))
    return _compile(["z", "y", "dy", "dz"], {"dz": dz})


def compile_exp() -> int:
    """The address of exp(z, y, count)."""
    return _compile(["z", "y"], {"y": Node("exp", (Node("input", value="z"),))})


def compile_update(update: Update, stride: int) -> int:
    """The address of update(w, g, scalars, count). The state follows w, `stride` apart."""
    slots = {f"s{i}": (i + 1) * stride for i in range(len(update.scales))}
    results = dict(zip(["w", *slots], update.formula.outputs, strict=True))
    return _compile(["w", "g", "scalars"], results, slots, update.scalars)


def _compile(
    arrays: list[str],
    results: dict[str, Node],
    offsets: dict[str, int] | None = None,
    scalars: Sequence[Node] = (),
) -> int:
    """A function of pointers and a count, a multiple of LANES. `offsets` are from the first."""
    module = ir.Module()
    signature = ir.FunctionType(ir.VoidType(), [FLOAT.as_pointer()] * len(arrays) + [INT64])
    function = ir.Function(module, signature, "formula")
    builder = ir.IRBuilder(function.append_basic_block())
    pointers = dict(zip(arrays, function.args, strict=False))
    pointers |= {
        name: builder.gep(function.args[0], [INT64(at)]) for name, at in (offsets or {}).items()
    }
    values = {}
    for i, node in enumerate(scalars):
        value = spread(builder, builder.load(builder.gep(pointers["scalars"], [INT64(i)])), LANES)
        values[node] = builder.fcmp_ordered("!=", value, _constant(0)) if node.is_truth else value

    with cgutils.for_range_slice(builder, INT64(0), function.args[-1], INT64(LANES)) as (index, _):

        def emit(node: Node) -> Any:
            if node not in values:
                if node.operation == "input":
                    values[node] = load_from(
                        builder, builder.gep(pointers[node.value], [index]), LANES
                    )
                elif node.operation == "constant":
                    values[node] = _constant(node.value)
                elif node.operation == "erf":
                    values[node] = emit(erf(Tracer(node.arguments[0])).node)
                else:
                    values[node] = _operate(builder, node.operation, *map(emit, node.arguments))
            return values[node]

        for name, vector in [(name, emit(node)) for name, node in results.items()]:
            store_to(builder, builder.gep(pointers[name], [index]), vector)
    builder.ret_void()
    address: int = _machine_code(str(module)).get_function_address("formula")
    return address


@cache  # by the code's own text; it also keeps the code alive
@global_compiler_lock  # type: ignore[untyped-decorator]
def _machine_code(text: str) -> Any:
    triple, processor, features = cpu_target.target_context.codegen().magic_tuple()
    machine = llvm.Target.from_triple(triple).create_target_machine(
        processor, features, opt=3, jit=True
    )
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine)
    engine.finalize_object()
    return engine


def _constant(value: Any) -> Any:
    return ir.Constant(VECTOR, [float(np.asarray(value, np.float32).item())] * LANES)


def _operate(builder: Any, operation: str, *arguments: Any) -> Any:
    first = arguments[0]
    if operation in INSTRUCTIONS:
        return getattr(builder, INSTRUCTIONS[operation])(*arguments)
    if operation in COMPARISONS:
        return builder.fcmp_ordered(COMPARISONS[operation], *arguments)
    if operation in ("not_equal", "isnan"):
        return builder.fcmp_unordered("!=", first, arguments[-1])
    if operation in ("maximum", "minimum"):  # a NaN in the first argument passes, as in NumPy
        loses = builder.fcmp_ordered("<" if operation == "maximum" else ">", *arguments)
        return builder.select(loses, arguments[1], first)
    if operation in INTRINSICS:
        return call_llvm(builder, INTRINSICS[operation], first)
    if operation in ("exp", "tanh"):
        return (_exp if operation == "exp" else _tanh)(builder, first)
    # The rest are rare, and go to the C library lane by lane.
    signature = ir.FunctionType(FLOAT, [FLOAT] * len(arguments))
    function = cgutils.get_or_insert_function(
        builder.module, signature, C_NAMES.get(operation, operation) + "f"
    )
    result = ir.Constant(VECTOR, None)
    for lane in map(INT32, range(LANES)):
        value = builder.call(function, [builder.extract_element(one, lane) for one in arguments])
        result = builder.insert_element(result, value, lane)
    return result


def _split_exp(builder: Any, x: Any, low: float, high: float) -> tuple[Any, Any]:
    """n and e^r - 1, where x = n ln 2 + r with r near 0, after clipping x."""
    x = _operate(
        builder, "minimum", _operate(builder, "maximum", x, _constant(low)), _constant(high)
    )
    n = call_llvm(
        builder,
        "floor",
        call_llvm(builder, "fmuladd", x, _constant(1 / math.log(2)), _constant(0.5)),
    )
    for part in (355 / 512, math.log(2) - 355 / 512):  # the first product is exact
        x = call_llvm(builder, "fmuladd", n, _constant(-part), x)
    series = _constant(1 / math.factorial(7))
    for power in range(6, 0, -1):
        series = call_llvm(builder, "fmuladd", series, x, _constant(1 / math.factorial(power)))
    return builder.fptosi(n, WHOLE), builder.fmul(series, x)


def _power_of_two(builder: Any, n: Any) -> Any:
    return builder.bitcast(
        builder.shl(builder.add(n, WHOLE([127] * LANES)), WHOLE([23] * LANES)), VECTOR
    )


def _exp(builder: Any, x: Any) -> Any:
    # At the two bounds, the exponent's bits spell zero and infinity.
    n, rest = _split_exp(builder, x, -88.0, 88.8)
    return builder.fmul(builder.fadd(rest, _constant(1)), _power_of_two(builder, n))


def _tanh(builder: Any, x: Any) -> Any:
    """m / (m + 2) with m = e^2x - 1, which keeps its precision near 0."""
    n, rest = _split_exp(builder, builder.fadd(x, x), -20.0, 20.0)
    scale = _power_of_two(builder, n)
    grown = call_llvm(builder, "fmuladd", rest, scale, builder.fsub(scale, _constant(1)))
    return builder.fdiv(grown, builder.fadd(grown, _constant(2)))
