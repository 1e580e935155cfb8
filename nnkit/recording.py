"""Recording an elementwise NumPy formula by running it on a stand-in for an array.

The compiled engine and the exporters get activations, optimizers and transforms this way, so they
need no table of known ones. Every recording is checked against its original before it is used.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from nnkit.errors import NnkitError
from nnkit.parts import Activation, Array, Optimizer, Part, Transform

# What a recording is made of, under NumPy's names. Each is given here as NumPy computes it.
TESTS = ("greater", "greater_equal", "less", "less_equal", "equal", "not_equal", "isnan")
LOGIC = ("logical_and", "logical_or", "logical_not")
OPERATIONS: dict[str, Callable[..., Any]] = {
    name: getattr(np, name)
    for name in (
        *(
            "add",
            "subtract",
            "multiply",
            "divide",
            "power",
            "negative",
            "absolute",
            "maximum",
            "minimum",
        ),
        *("sqrt", "exp", "expm1", "log", "log1p", "tanh", "sin", "cos", "arctan", "floor", "where"),
        *TESTS,
        *LOGIC,
    )
}


class Unrecordable(NnkitError):
    """The formula does something that a recording cannot hold."""


@dataclass(frozen=True, eq=False)
class Node:
    """One step: an `input` with its name, a `constant` with its value, or one of OPERATIONS."""

    operation: str
    arguments: tuple[Node, ...] = ()
    value: Any = None

    @property
    def is_truth(self) -> bool:
        return self.operation in TESTS or self.operation in LOGIC


@dataclass
class Formula:
    inputs: list[str]
    outputs: list[Node]

    def steps(self) -> list[Node]:
        """Every node that the outputs need, each after its arguments."""
        ordered: dict[Node, None] = {}

        def visit(node: Node) -> None:
            if node not in ordered:
                for argument in node.arguments:
                    visit(argument)
                ordered[node] = None

        for output in self.outputs:
            visit(output)
        return list(ordered)

    def evaluate(self, inputs: Mapping[str, Any]) -> list[Any]:
        values: dict[Node, Any] = {}
        for node in self.steps():
            if node.operation in OPERATIONS:
                values[node] = OPERATIONS[node.operation](*(values[one] for one in node.arguments))
            else:
                values[node] = inputs[node.value] if node.operation == "input" else node.value
        return [values[node] for node in self.outputs]


class Tracer(NDArrayOperatorsMixin):
    """Stands in for an array. It is a mutable cell, so that in-place arithmetic is recorded too."""

    dtype = np.dtype(np.float32)

    def __init__(self, node: Node) -> None:
        self.node = node

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Tracer:
        (out,), dtype = options.pop("out", (None,)), options.pop("dtype", None)
        if method != "__call__" or options:
            raise Unrecordable(f"np.{ufunc.__name__} is not used plainly and elementwise")
        result = _call(ufunc.__name__, *inputs)
        return _stored(result.astype(dtype) if dtype else result, out)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        out = options.pop("out", None)
        return _stored(_call(function.__name__, *arguments, **options), out)

    def astype(self, dtype: Any, copy: bool = True) -> Tracer:
        kind = np.dtype(dtype).kind
        if kind not in "fb" and not self.node.is_truth:
            raise Unrecordable(f"it converts to {np.dtype(dtype)}")
        return Tracer(_truth(self) if kind == "b" else _number(self))

    def copy(self) -> Tracer:
        return Tracer(self.node)

    def clip(self, min: Any = None, max: Any = None) -> Tracer:
        return _call("clip", self, min, max)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise Unrecordable("it looks at its input's values, as `if`, np.asarray or indexing do")

    __bool__ = __array__ = __float__ = __len__ = __getitem__ = __setitem__ = _refuse


def _stored(result: Tracer, out: Any) -> Tracer:
    if out is None:
        return result
    if not isinstance(out, Tracer):
        raise Unrecordable("it writes into an array of its own")
    out.node = result.node if out.node.is_truth else _number(result)
    return out


def _node(value: Any) -> Node:
    if isinstance(value, Tracer):
        return value.node
    constant = np.asarray(value, np.float64)
    return Node("constant", value=constant if constant.ndim else float(constant))


def _number(value: Any) -> Node:
    node = _node(value)
    return Node("where", (node, _node(1), _node(0))) if node.is_truth else node


def _truth(value: Any) -> Node:
    node = _node(value)
    return node if node.is_truth else Node("not_equal", (node, _node(0)))


def _call(name: str, /, *arguments: Any, **options: Any) -> Tracer:
    if name == "power" and isinstance(arguments[1], int | float) and arguments[1] in _POWERS:
        return _POWERS[arguments[1]](arguments[0])
    if name in _IN_OTHER_TERMS:
        return cast(Tracer, _IN_OTHER_TERMS[name](*arguments, **options))
    if name not in OPERATIONS:
        raise Unrecordable(f"it uses np.{name}")
    kinds = (
        [_truth, _number, _number]
        if name == "where"
        else [_truth if name in LOGIC else _number] * len(arguments)
    )
    return Tracer(Node(name, tuple(kind(one) for kind, one in zip(kinds, arguments, strict=True))))


def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for name, bound in ("maximum", a_min), ("maximum", min), ("minimum", a_max), ("minimum", max):
        is_open = bound is None or (name == "minimum" and bound is np.inf)
        x = x if is_open else _call(name, x, bound)
    return x


_POWERS: dict[float, Callable[[Any], Tracer]] = {
    0.5: np.sqrt,
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    4: lambda x: np.square(x * x),
}
_IN_OTHER_TERMS: dict[str, Callable[..., Any]] = {
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "positive": lambda x: x.copy(),
    "copy": lambda x: x.copy(),
    "fabs": np.absolute,
    "ceil": lambda x: -np.floor(-x),
    "sign": lambda x: np.where(x > 0, 1, np.where(x < 0, -1, 0)),
    "heaviside": lambda x, at_zero: np.where(x > 0, 1, np.where(x < 0, 0, at_zero)),
    "logaddexp": lambda a, b: np.maximum(a, b) + np.log1p(np.exp(-abs(a - b))),
    "sinh": lambda x: (np.expm1(x) - np.expm1(-x)) / 2,
    "cosh": lambda x: (np.exp(x) + np.exp(-x)) / 2,
    "clip": _clip,
    "bitwise_and": np.logical_and,
    "bitwise_or": np.logical_or,
    "invert": np.logical_not,
    "ones_like": lambda x, dtype=None: Tracer(_node(1)),
    "zeros_like": lambda x, dtype=None: Tracer(_node(0)),
    "full_like": lambda x, fill_value, dtype=None: Tracer(_node(fill_value)),
}


def record(
    part: Part, function: Callable[..., Sequence[Any]], samples: Mapping[str, Any]
) -> Formula:
    """Record `function`, which returns a list, and check it on `samples` of its inputs."""
    try:
        with np.errstate(all="ignore"):
            tracers = [Tracer(Node("input", value=name)) for name in samples]
            formula = Formula(list(samples), [_number(result) for result in function(*tracers)])
            wanted = function(
                *(v.copy() if isinstance(v, np.ndarray) else v for v in samples.values())
            )
            pairs = zip(formula.evaluate(samples), wanted, strict=True)
            if not all(
                np.allclose(got, real, rtol=1e-3, atol=1e-5, equal_nan=True) for got, real in pairs
            ):
                raise Unrecordable("its recording gives other values than it does itself")
    except Exception as error:  # any use that the stand-in does not know ends here
        raise Unrecordable(
            f"'{part}' cannot be recorded as an elementwise formula: {error}."
        ) from error
    return formula


def _spread(*shape: int) -> Array:
    """Values of many sizes and both signs."""
    rng = np.random.default_rng(0)
    return (rng.standard_normal(shape) * 10 ** rng.uniform(-2, 1.2, shape)).astype(np.float32)


def record_value(activation: Activation) -> Formula:
    """y from z."""
    return record(activation, lambda z: [activation.value(z)], {"z": _spread(8, 32)})


def record_slope(activation: Activation) -> Formula:
    """The slope from z and y."""
    z = _spread(8, 32)
    with np.errstate(all="ignore"):
        y = activation.value(z.copy())
    return record(activation, lambda z, y: [activation.slope(z, y)], {"z": z, "y": y})


def record_update(optimizer: Optimizer) -> Formula:
    """The new w, s0, s1, ... from w, the gradient g, rate, step and the state s0, s1, ..."""

    def update(w: Any, g: Any, rate: Any, step: Any, *state: Any) -> list[Any]:
        optimizer.update(w, g, state, rate, step)
        return [w, *state]

    w, g, *state = _spread(2 + optimizer.slots, 256)
    samples = {"w": w, "g": g, "rate": 0.3, "step": 7} | {
        f"s{i}": abs(s) for i, s in enumerate(state)
    }
    return record(optimizer, update, samples)


def record_transform(transform: Transform, width: int) -> Formula:
    """The prepared row from the raw row x. A constant may hold a value for each column."""
    return record(transform, lambda x: [transform.apply(x)], {"x": abs(_spread(8, width)) * 20})
