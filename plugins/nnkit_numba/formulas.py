"""Traced formulas as instructions on vectors."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from nnkit.nn.tracing import Formula, Node, Tracer, erf
from nnkit_numba.machine import FLOAT, INT32, LANES, call_llvm, call_named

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


def description(formula: Formula) -> str:
    """Text that is the same only for the same formula."""
    places = {node: i for i, node in enumerate(formula.steps)}
    steps = [(n.operation, n.value, *map(places.get, n.arguments)) for n in formula.steps]
    return repr((steps, [*map(places.get, formula.outputs)]))


def substituted(
    formula: Formula, inputs: Mapping[str, Tracer], known: Mapping[Node, Tracer] | None = None
) -> list[Tracer]:
    """Its outputs, with other tracers for its inputs and for any `known` nodes."""
    made = {n: (one != 0 if n.is_truth else one).node for n, one in (known or {}).items()}
    made |= {
        n: inputs[n.value].node
        for n in formula.steps
        if n.operation == "input" and n.value in inputs
    }
    for node in formula.steps:
        made.setdefault(
            node, Node(node.operation, (*map(made.__getitem__, node.arguments),), node.value)
        )
    return [Tracer(made[node]) for node in formula.outputs]


def emit(
    builder: Any, outputs: Sequence[Node], load: Callable[[str], Any], known: dict[Node, Any]
) -> list[Any]:
    """The vector of each output. `load` gives an input's, and `known` has some already."""

    def vector(node: Node) -> Any:
        if node not in known:
            if node.operation == "input":
                known[node] = load(node.value)
            elif node.operation == "constant":
                known[node] = _constant(node.value)
            elif node.operation == "erf":
                known[node] = vector(erf(Tracer(node.arguments[0])).node)
            else:
                known[node] = _operate(builder, node.operation, *map(vector, node.arguments))
        return known[node]

    return [*map(vector, outputs)]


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
    name = C_NAMES.get(operation, operation) + "f"
    result = ir.Constant(VECTOR, None)
    for lane in map(INT32, range(LANES)):
        value = call_named(
            builder, name, *(builder.extract_element(one, lane) for one in arguments)
        )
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
