"""An activation from its formula as text. The text is parsed, and never run as Python."""

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from nnkit import Activation, Array
from nnkit.errors import suggest
from nnkit.nn.tracing import Formula, Node, Tracer, apply

MAX_LENGTH, MAX_DEPTH = 1000, 40
CONSTANTS = {"pi": math.pi, "e": math.e}
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.Pow: operator.pow, ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Lt: operator.lt,
    ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge, ast.Eq: operator.eq,
    ast.NotEq: operator.ne, ast.BitAnd: np.logical_and, ast.BitOr: np.logical_or,
}  # fmt: skip
# Each function's operation in a trace, and how many arguments it takes.
FUNCTIONS = {
    **{
        name: (name, 1) for name in ("exp", "expm1", "log", "log1p", "sqrt", "erf", "sign", "floor")
    },
    **{name: (name, 1) for name in ("ceil", "sin", "cos", "arctan", "sinh", "cosh", "tanh")},
    **{"abs": ("absolute", 1), "atan": ("arctan", 1), "sigmoid": ("expit", 1)},
    **{"max": ("maximum", 2), "min": ("minimum", 2), "clip": ("clip", 3), "where": ("where", 3)},
    **{"relu": ("maximum", 1), "softplus": ("logaddexp", 1)},
}


class TextFormula(Activation):
    """Any formula in z, such as formula:z*sigmoid(1.7*z). Its derivative is derived.

    It may use numbers, pi, e, + - * / ** ^, comparisons, & and |, and the functions abs, sign,
    floor, ceil, sqrt, exp, expm1, log, log1p, sin, cos, arctan, sinh, cosh, tanh, erf, sigmoid,
    relu, softplus, max(a, b), min(a, b), clip(a, low, high) and where(test, a, b).
    """

    def __init__(self, text: str) -> None:
        self.formula = parse(text)

    def value(self, z: Array) -> Array:
        with np.errstate(over="ignore"):  # as in 1/(1+exp(-z)), where infinity gives the right end
            y: Array = self.formula.evaluate({"z": z})[0]
        return y


def parse(text: str) -> Formula:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"a formula has at most {MAX_LENGTH:,} characters.")
    try:
        tree = ast.parse(" ".join(text.lower().replace("^", "**").split()), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ValueError(
            "it is no formula. Write one in z with every *, as in 2*z*sin(z)."
        ) from None
    z = Tracer(Node("input", value="z"))
    with np.errstate(all="ignore"):
        result = _walk(tree, z, MAX_DEPTH)
    if not isinstance(result, Tracer):
        raise ValueError("the formula does not use z.")
    return Formula(["z"], [result.astype(np.float32).node])


def _walk(tree: ast.expr, z: Tracer, depth: int) -> Any:
    """A tracer or, for a part without z, its number."""
    if depth == 0:
        raise ValueError(f"a formula is nested at most {MAX_DEPTH} deep.")
    function: Callable[..., Any]
    match tree:
        case ast.Name("z" | "x"):
            return z
        case ast.Name(name) if name in CONSTANTS:
            return np.float64(CONSTANTS[name])
        case ast.Name(name):
            raise ValueError(f"it knows z, pi and e, but no '{name}'. A function needs brackets.")
        case ast.Constant(int() | float() as number):
            function, parts = lambda: min(number, 1e39), []
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if (
            type(sign) in OPERATORS
        ):
            function, parts = OPERATORS[type(sign)], [left, right]
        case ast.UnaryOp(sign, operand) if type(sign) in OPERATORS:
            function, parts = OPERATORS[type(sign)], [operand]
        case ast.Call(ast.Name(name), parts, []):
            function = _function(name, len(parts))
        case _:
            raise ValueError(f"'{ast.unparse(tree)[:60]}' is not allowed in a formula.")
    result = function(*(_walk(part, z, depth - 1) for part in parts))
    if isinstance(result, Tracer):
        if any(node.operation == "input" for node in Formula([], [result.node]).steps):
            return result
        result = Formula([], [result.node]).evaluate({"z": np.float64(0)})[0]
    if not abs(result) < 1e38:
        raise ValueError(f"'{ast.unparse(tree)[:60]}' is no finite number.")
    return np.float64(result)


def _function(name: str, count: int) -> Callable[..., Any]:
    if name not in FUNCTIONS:
        raise ValueError(f"there is no function '{name}'. {suggest(name, FUNCTIONS)}")
    operation, wanted = FUNCTIONS[name]
    if count != wanted:
        raise ValueError(f"{name} takes {wanted} argument{'s' * (wanted > 1)}, not {count}.")
    extra = (0.0,) * (name in ("relu", "softplus"))
    return lambda *arguments: apply(operation, *arguments, *extra)
