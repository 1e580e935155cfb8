"""Traced formulas as functions of pointers, for the dense kernels to call."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from nnkit import Activation
from nnkit.nn.tracing import Formula, Node, trace_slope, trace_value
from nnkit_builtins.engines.updates import Update
from nnkit_numba.formulas import description, emit
from nnkit_numba.machine import (
    FLOAT,
    INT64,
    LANES,
    compiled,
    finished,
    load_from,
    loop,
    new_function,
    spread,
    store_to,
)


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
    formula = Formula([], [*results.values(), *scalars])
    key = repr((arrays, [*results], offsets, description(formula)))
    return compiled(key, partial(_source, arrays, results, offsets or {}, scalars))


def _source(
    arrays: list[str], results: dict[str, Node], offsets: dict[str, int], scalars: Sequence[Node]
) -> str:
    b = new_function(*[FLOAT.as_pointer()] * len(arrays), INT64)
    *starts, count = b.function.args
    pointers = dict(zip(arrays, starts, strict=True))
    pointers |= {name: b.gep(starts[0], [INT64(at)]) for name, at in offsets.items()}
    known = {}
    for i, node in enumerate(scalars):
        value = spread(b, b.load(b.gep(pointers["scalars"], [INT64(i)])), LANES)
        known[node] = b.fcmp_ordered("!=", value, value.type(None)) if node.is_truth else value
    with loop(b, count, LANES) as index:

        def load(name: str) -> Any:
            return load_from(b, b.gep(pointers[name], [index]), LANES)

        for name, vector in zip(results, emit(b, [*results.values()], load, known), strict=True):
            store_to(b, b.gep(pointers[name], [index]), vector)
    return finished(b)
