"""Tracing an elementwise NumPy formula, by running it on a stand-in for an array.

Derivatives, engines and exporters get activations, optimizers and transforms this way, so they need
no table of known ones. Every trace is checked against its original before it is used.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from nnkit.errors import NnkitError

if TYPE_CHECKING:
    from nnkit.data.transform import Transform
    from nnkit.nn.base import Activation, Array, Optimizer


def erf(x: Any) -> Any:
    """The error function, which NumPy lacks, to within 2e-7 (Abramowitz and Stegun, 7.1.26)."""
    size = np.minimum(abs(x), 6)
    t = 1 / (1 + 0.3275911 * size)
    series = 1.421413741 + t * (-1.453152027 + t * 1.061405429)
    series = t * (0.254829592 + t * (-0.284496736 + t * series))
    return np.sign(x) * (1 - series * np.exp(-size * size))


# What a trace is made of, under NumPy's names. Each is given here as NumPy computes it.
TESTS = ("greater", "greater_equal", "less", "less_equal", "equal", "not_equal", "isnan")
LOGIC = ("logical_and", "logical_or", "logical_not")
ARITHMETIC = ("add", "subtract", "multiply", "divide", "power", "negative", "absolute")
FUNCTIONS = ("sqrt", "exp", "expm1", "log", "log1p", "tanh", "sin", "cos", "arctan", "floor")
OPERATIONS: dict[str, Callable[..., Any]] = {"erf": erf} | {
    name: getattr(np, name)
    for name in (*TESTS, *LOGIC, *ARITHMETIC, *FUNCTIONS, "maximum", "minimum", "where")
}


class Untraceable(NnkitError):
    """The formula does something that a trace cannot hold."""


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

    @cached_property
    def steps(self) -> list[Node]:
        """Every node that the outputs need, each after its arguments."""
        ordered: dict[Node, None] = {}
        pending = self.outputs[::-1]
        while pending:
            if waiting := [one for one in pending[-1].arguments if one not in ordered]:
                pending += waiting[::-1]
            else:
                ordered[pending.pop()] = None
        return list(ordered)

    def evaluate(self, inputs: Mapping[str, Any]) -> list[Any]:
        """In the precision of the inputs. Tracers may be among them."""
        values: dict[Node, Any] = {}
        dtype = getattr(next(iter(inputs.values())), "dtype", np.dtype(float))
        for node in self.steps:
            if node.operation == "input":
                values[node] = inputs[node.value]
            elif node.operation == "constant":
                values[node] = node.value
            else:
                values[node] = _operate(node, [values[one] for one in node.arguments], dtype)
        return [values[node] for node in self.outputs]


def _operate(node: Node, arguments: list[Any], dtype: np.dtype[Any]) -> Any:
    if node.operation == "where" and all(type(one) is float for one in arguments[1:]):
        # np.where is slow, and would turn two plain numbers into float64.
        test, yes, no = arguments
        if (yes, no) == (1, 0) and hasattr(test, "astype"):
            return test.astype(dtype if dtype.kind == "f" else float)
        arguments = [test, *np.array([yes, no], dtype if dtype.kind == "f" else float)]
    return OPERATIONS[node.operation](*arguments)


class Tracer(NDArrayOperatorsMixin):
    """Stands in for an array. It is a mutable cell, so that in-place arithmetic is traced too."""

    dtype = np.dtype(np.float32)

    def __init__(self, node: Node) -> None:
        self.node = node

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Tracer:
        (out,), dtype = options.pop("out", (None,)), options.pop("dtype", None)
        if method != "__call__" or options:
            raise Untraceable(f"np.{ufunc.__name__} is not used plainly and elementwise")
        result = apply(ufunc.__name__, *inputs)
        return _stored(result.astype(dtype) if dtype else result, out)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        out = options.pop("out", None)
        return _stored(apply(function.__name__, *arguments, **options), out)

    def astype(self, dtype: Any, copy: bool = True) -> Tracer:
        kind = np.dtype(dtype).kind
        if kind not in "fb" and not self.node.is_truth:
            raise Untraceable(f"it converts to {np.dtype(dtype)}")
        return Tracer(_truth(self) if kind == "b" else _number(self))

    def copy(self) -> Tracer:
        return Tracer(self.node)

    def clip(self, min: Any = None, max: Any = None) -> Tracer:
        return apply("clip", self, min, max)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise Untraceable("it looks at its input's values, as `if`, np.asarray or indexing do")

    def __setitem__(self, place: Any, value: Any) -> None:
        if not (place is ... or (isinstance(place, slice) and place == slice(None))):
            self._refuse()
        self.node = _number(value)

    __bool__ = __array__ = __float__ = __len__ = __getitem__ = _refuse


def _stored(result: Tracer, out: Any) -> Tracer:
    if out is None:
        return result
    if not isinstance(out, Tracer):
        raise Untraceable("it writes into an array of its own")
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


def apply(name: str, /, *arguments: Any, **options: Any) -> Tracer:
    """NumPy's function of this name, on tracers and numbers."""
    if name == "power" and isinstance(arguments[1], int | float) and arguments[1] in _POWERS:
        return _POWERS[arguments[1]](Tracer(_node(arguments[0])))
    if name in _IN_OTHER_TERMS:
        first, *others = arguments
        return cast(Tracer, _IN_OTHER_TERMS[name](Tracer(_node(first)), *others, **options))
    if name not in OPERATIONS:
        raise Untraceable(f"it uses np.{name}")
    kinds = (
        [_truth, _number, _number]
        if name == "where"
        else [_truth if name in LOGIC else _number] * len(arguments)
    )
    return Tracer(Node(name, tuple(kind(one) for kind, one in zip(kinds, arguments, strict=True))))


def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for name, bound in ("maximum", a_min), ("maximum", min), ("minimum", a_max), ("minimum", max):
        is_open = bound is None or (name == "minimum" and bound is np.inf)
        x = x if is_open else apply(name, x, bound)
    return x


_POWERS: dict[float, Callable[[Any], Tracer]] = {
    0.5: np.sqrt,
    1: lambda x: x.copy(),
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
    "expit": lambda x: np.tanh(x * 0.5) * 0.5 + 0.5,
    "erfc": lambda x: 1 - apply("erf", x),
    "ndtr": lambda x: 0.5 + 0.5 * apply("erf", x * 0.5**0.5),
    "clip": _clip,
    "bitwise_and": np.logical_and,
    "bitwise_or": np.logical_or,
    "invert": np.logical_not,
    "ones_like": lambda x, dtype=None: Tracer(_node(1)),
    "zeros_like": lambda x, dtype=None: Tracer(_node(0)),
    "full_like": lambda x, fill_value, dtype=None: Tracer(_node(fill_value)),
}


def trace(
    part: object, function: Callable[..., Sequence[Any]], samples: Mapping[str, Any]
) -> Formula:
    """Trace `function`, which returns a list, and check it on `samples` of its inputs."""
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
                raise Untraceable("its trace gives other values than it does itself")
    except Exception as error:  # any use that the stand-in does not know ends here
        raise Untraceable(
            f"'{part}' cannot be traced as an elementwise formula: {error}."
        ) from error
    return formula


def samples_of(*shape: int) -> Array:
    """Values of many sizes and both signs."""
    rng = np.random.default_rng(0)
    return (rng.standard_normal(shape) * 10 ** rng.uniform(-2, 1.2, shape)).astype(np.float32)


def trace_value(activation: Activation) -> Formula:
    """y from z."""
    return trace(activation, lambda z: [activation.value(z)], {"z": samples_of(8, 32)})


def trace_slope(activation: Activation) -> Formula:
    """The derivative from z and y."""
    z = samples_of(8, 32)
    with np.errstate(all="ignore"):
        y = activation.value(z.copy())
    return trace(activation, lambda z, y: [activation.slope(z, y)], {"z": z, "y": y})


def trace_update(optimizer: Optimizer) -> Formula:
    """The new w, s0, s1, ... from w, the gradient g, rate, step and the state s0, s1, ..."""

    def update(w: Any, g: Any, rate: Any, step: Any, *state: Any) -> list[Any]:
        optimizer.update(w, g, state, rate, step)
        return [w, *state]

    w, g, *state = samples_of(2 + optimizer.slots, 256)
    samples = {"w": w, "g": g, "rate": 0.3, "step": 7} | {
        f"s{i}": abs(s) for i, s in enumerate(state)
    }
    return trace(optimizer, update, samples)


def trace_transform(transform: Transform, width: int) -> Formula:
    """The prepared row from the raw row x. A constant may hold a value for each column."""
    return trace(transform, lambda x: [transform.apply(x)], {"x": abs(samples_of(8, width)) * 20})
