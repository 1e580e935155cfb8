"""A formula as a list of NumPy calls on arrays made beforehand, with no Python between them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from nnkit import Array
from nnkit.nn.tracing import OPERATIONS, Formula, Node

Calls: TypeAlias = list[Callable[[], object]]


def can_list(formula: Formula) -> bool:
    """A choice would take several calls, where the original's astype or np.where is one."""
    return all(isinstance(OPERATIONS[n.operation], np.ufunc) for n in formula.steps if n.arguments)


def list_calls(
    formula: Formula,
    given: Mapping[Node, Array],
    outputs: Sequence[Array],
    spare: Callable[[int], Array],
    spoilable: Sequence[Array] = (),
) -> Calls:
    """Calls that fill `outputs`, which may be inputs too, from the nodes in `given`.

    `spare(i)` is the i-th scratch array. Each result takes the place of a value that has had its
    last use, so that few arrays are touched and they stay in the cache.
    """
    steps = _needed(formula, given)
    uses = Counter([*(one for node in steps for one in node.arguments), *formula.outputs])
    places, calls, scratch = dict(given), Calls(), list(spoilable)
    for node in steps:
        operands = [places[one] for one in node.arguments]
        uses.subtract(node.arguments)
        taken = {id(array) for one, array in places.items() if uses[one]}
        own = [out for one, out in zip(formula.outputs, outputs, strict=True) if one is node]
        writable = {id(array) for array in (*scratch, *(() if own else outputs))}
        choices = [*own, *(array for array in operands if id(array) in writable), *scratch]
        out = next((array for array in choices if id(array) not in taken), None)
        if out is None:
            scratch.append(out := spare(len(scratch) - len(spoilable)))
        places[node] = out
        operation: Any = OPERATIONS[node.operation]
        by_name = node.operation in ("maximum", "minimum")  # these take `out` in no other way
        calls.append(
            partial(operation, *operands, out=out)
            if by_name
            else partial(operation, *operands, out)
        )
    pairs = zip(formula.outputs, outputs, strict=True)
    return calls + [partial(np.copyto, out, places[n]) for n, out in pairs if places[n] is not out]


def _needed(formula: Formula, given: Mapping[Node, Array]) -> list[Node]:
    needed = set(formula.outputs)
    for node in reversed(formula.steps):
        if node in needed and node not in given:
            needed.update(node.arguments)
    return [node for node in formula.steps if node in needed and node not in given]
