"""An optimizer's traced update, rearranged so that it passes over the arrays fewer times.

Each array is carried with a pending factor, which is applied only where it must be. So Adam's
bias corrections become arithmetic on single numbers, done once a step.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nnkit import Array, Optimizer
from nnkit.nn.tracing import Formula, Node, Tracer, apply, trace_update

SCALARS = ("rate", "step")


class Term(NamedTuple):
    """factor * array. The factor is a number, or a tracer that depends on SCALARS alone."""

    factor: Any
    array: Any = None

    def plain(self) -> Any:
        if self.array is None:
            return self.factor
        return self.array if _is(self.factor, 1) else self.array * self.factor


class Update:
    """`formula` gives w, s0, s1, ... from those, the gradient g, and the nodes in `scalars`.

    With `rescale`, it works on the state divided by `scales`, which spares further passes.
    """

    def __init__(self, optimizer: Optimizer, rescale: bool = False) -> None:
        traced, self.scales = trace_update(optimizer), [1.0] * optimizer.slots
        if rescale:
            factors = [term.factor for term in _terms(traced, self.scales)[1:]]
            self.scales = [f if isinstance(f, float) and abs(f) > 1e-9 else 1.0 for f in factors]
        terms = zip(_terms(traced, self.scales), [1.0, *self.scales], strict=True)
        outputs = [Term(term.factor / scale, term.array).plain() for term, scale in terms]
        self.formula = Formula(traced.inputs, [apply("copy", output).node for output in outputs])
        arrays = _arrays(self.formula)
        used = [one for node in self.formula.steps if node in arrays for one in node.arguments]
        used += self.formula.outputs
        self.scalars = [
            n for n in dict.fromkeys(used) if n not in arrays and n.operation != "constant"
        ]
        self._scalars = Formula(list(SCALARS), self.scalars)

    def table(self, rates: Sequence[float], first_step: int) -> Array:
        """The scalars, with a row for each step. They are computed in float64, as in the loop."""
        steps = np.arange(len(rates), dtype=float) + first_step
        columns = self._scalars.evaluate({"rate": np.array(rates, float), "step": steps})
        table = np.empty((len(rates), len(columns)), np.float32)
        for i, values in enumerate(columns):
            table[:, i] = values
        return table


def _arrays(formula: Formula) -> set[Node]:
    found: set[Node] = set()
    for node in formula.steps:
        is_input = node.operation == "input" and node.value not in SCALARS
        if is_input or found.intersection(node.arguments):
            found.add(node)
    return found


def _terms(formula: Formula, scales: list[float]) -> list[Term]:
    arrays, terms = _arrays(formula), dict[Node, Term]()
    slots = {f"s{i}": scale for i, scale in enumerate(scales)}
    for node in formula.steps:
        if node not in arrays:
            terms[node] = Term(node.value if node.operation == "constant" else Tracer(node))
        elif node.operation == "input":
            terms[node] = Term(slots.get(node.value, 1.0), Tracer(node))
        else:
            terms[node] = _combined(node.operation, *(terms[one] for one in node.arguments))
    return [terms[node] for node in formula.outputs]


def _combined(operation: str, *terms: Term) -> Term:
    a, b = terms[0], terms[-1]
    if operation == "multiply":
        both = a.array is not None and b.array is not None
        either = b.array if a.array is None else a.array
        return Term(a.factor * b.factor, a.array * b.array if both else either)
    if (
        operation == "divide"
        and a.array is not None
        and (b.array is None or _is_positive(b.factor))
    ):
        return Term(a.factor / b.factor, a.array if b.array is None else a.array / b.array)
    if operation == "sqrt" and _is_positive(a.factor):
        return Term(a.factor**0.5, np.sqrt(a.array))
    if operation in ("add", "subtract") and not any(_is(t.factor, 1) for t in terms):
        for pivot in (b, a):
            if pivot.array is not None and _is_positive(pivot.factor):
                rest = (
                    Term(1.0 if t is pivot else t.factor / pivot.factor, t.array) for t in terms
                )
                return Term(pivot.factor, apply(operation, *(term.plain() for term in rest)))
    return Term(1.0, apply(operation, *(term.plain() for term in terms)))


def _is(factor: Any, number: float) -> bool:
    return isinstance(factor, float) and factor == number


def _is_positive(factor: Any) -> bool:
    """Whether it is safe to divide by, at any step and also when the learning rate is zero."""
    if isinstance(factor, Tracer):
        inputs = {"rate": np.array([[0.0], [1.0]]), "step": np.append(np.arange(1.0, 200), 1e7)}
        with np.errstate(all="ignore"):
            factor = Formula([], [factor.node]).evaluate(inputs)[0]
    return bool(np.all((factor > 1e-9) & (factor < 1e9)))
