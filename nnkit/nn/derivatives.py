"""The derivative of a traced formula, by the chain rule."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from nnkit.errors import NnkitError
from nnkit.nn.tracing import Formula, Node, Tracer, Untraceable, samples_of, trace_value

if TYPE_CHECKING:
    from nnkit.nn.base import Activation

# Each operation's derivative by each of its arguments, from its result y and its arguments.
PARTIALS: dict[str, Callable[..., tuple[Any, ...]]] = {
    "add": lambda y, a, b: (1.0, 1.0),
    "subtract": lambda y, a, b: (1.0, -1.0),
    "multiply": lambda y, a, b: (b, a),
    "divide": lambda y, a, b: (1 / b, -y / b),
    "power": lambda y, a, b: (b * a ** (b - 1), y * np.log(a)),
    "negative": lambda y, a: (-1.0,),
    "absolute": lambda y, a: (2 * (a > 0) - 1,),
    "sqrt": lambda y, a: (0.5 / y,),
    "exp": lambda y, a: (y,),
    "expm1": lambda y, a: (y + 1,),
    "log": lambda y, a: (1 / a,),
    "log1p": lambda y, a: (1 / (1 + a),),
    "tanh": lambda y, a: (1 - y * y,),
    "sin": lambda y, a: (np.cos(a),),
    "cos": lambda y, a: (-np.sin(a),),
    "arctan": lambda y, a: (1 / (1 + a * a),),
    "erf": lambda y, a: (2 / math.sqrt(math.pi) * np.exp(-a * a),),
    "floor": lambda y, a: (0.0,),
}
MAY_OVERFLOW = ("divide", "power", "exp", "expm1")


class NoDerivative(NnkitError):
    """An activation defines no slope, and none can be derived."""


def derived_slope(activation: Activation) -> Formula:
    """The derivative of `value`, from z and y. It is kept until an attribute changes."""
    attributes = [value for name, value in vars(activation).items() if name != "_derived"]
    before, formula = vars(activation).get("_derived", ([], None))
    if not (
        formula and len(before) == len(attributes) and all(map(operator.is_, before, attributes))
    ):
        formula = _derive(activation)
        vars(activation)["_derived"] = attributes, formula
    kept: Formula = formula
    return kept


def _derive(activation: Activation) -> Formula:
    z = samples_of(8, 32)
    try:
        value = trace_value(activation)
    except Untraceable as error:
        cause = str(error)
    else:
        with np.errstate(all="ignore"):
            formula = differentiate(value)
            if np.any(formula.evaluate({"z": z, "y": value.evaluate({"z": z})[0]})[0]):
                return formula
        cause = "Its derivative is zero everywhere."
    raise NoDerivative(
        f"The activation '{activation}' has no slope, which backpropagation needs. "
        f"Define slope(z, y), or train it with --evolve 200 --epochs 0. {cause}"
    )


def differentiate(formula: Formula, by: str = "z") -> Formula:
    """dy/dz from z and y, for a formula that gives y from z. `by` names another input."""
    (output,), slopes = formula.outputs, dict[Node, Any]()

    def operand(node: Node) -> Any:
        return np.float64(node.value) if node.operation == "constant" else Tracer(node)

    for node in formula.steps:
        arguments, inner = [*map(operand, node.arguments)], [slopes[a] for a in node.arguments]
        if node.is_truth or all(_equals(slope, 0) for slope in inner):
            slopes[node] = float(node.operation == "input" and node.value == by)
        elif node.operation == "where":
            slopes[node] = np.where(arguments[0], *inner[1:])
        elif node.operation in ("maximum", "minimum"):
            a, b = arguments
            slopes[node] = np.where(a > b if node.operation == "maximum" else a < b, *inner)
        else:
            result = Tracer(Node("input", value="y") if node is output else node)
            terms = map(_times, PARTIALS[node.operation](result, *arguments), inner)
            slopes[node] = functools.reduce(_plus, terms)
    slope = slopes[output]
    if not isinstance(slope, Tracer):  # a constant must still have the shape of z
        slope = Tracer(Node("input", value="z")) * 0 + slope
    if any(node.operation in MAY_OVERFLOW for node in Formula([], [slope.node]).steps):
        # Where a curve has levelled off, infinity over infinity stands for a derivative of zero.
        slope = np.where(abs(slope) < 1e30, slope, 0)
    return Formula(["z", "y"], [slope.node])


def _equals(value: Any, number: float) -> bool:
    return isinstance(value, float) and value == number


def _times(a: Any, b: Any) -> Any:
    if _equals(a, 0) or _equals(b, 0):
        return 0.0
    return b if _equals(a, 1) else a if _equals(b, 1) else -b if _equals(a, -1) else b * a


def _plus(a: Any, b: Any) -> Any:
    return b if _equals(a, 0) else a if _equals(b, 0) else a + b
