"""What a network does to one row, as a list of steps on whole arrays. Exporters translate it.

Moving data is no step. Every value has an id, and an operand is just an array of ids, so NumPy
itself works out each reshape, slice, transpose and window.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nnkit.nn.base import Array, Shape
from nnkit.nn.tracing import Untraceable

MAX_STEPS = 100_000
REDUCERS: dict[str, Callable[..., Array]] = {"sum": np.sum, "max": np.max, "min": np.min}


class View(NamedTuple):
    """The values at these places of a step's flat result."""

    step: Step
    places: Array

    @property
    def shape(self) -> Shape:
        return self.places.shape


Operand: TypeAlias = View | Array  # an array is constant


@dataclass(eq=False, repr=False)
class Step:
    """One of these operations, whose result has the given shape:

    - input, constant: no operands;
    - formula: `detail` is a Formula, whose inputs are the operands, each of the result's shape;
    - product: of operands shaped (..., m, k) and (..., k, n);
    - sum, max, min: along the last axis of the operand;
    - assemble: `detail` has an array of the result's places for each operand to fill;
    - lookup: `detail` is a table, and the operand holds the numbers of its rows;
    - operator: `detail` is an Operator that gives the second operand from the first, a picture.
    """

    operation: str
    shape: Shape
    operands: Sequence[Operand]
    detail: Any
    samples: Array  # its flat result for each of some rows, by which the trace is checked


class Graph:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._starts = [0]  # each step's first id
        self.constant(np.zeros(1))  # so that where NumPy fills in zeros, they are right

    def _ids(self, step: Step) -> Array:
        if len(self.steps) > MAX_STEPS:
            raise Untraceable(f"it takes more than {MAX_STEPS:,} steps")
        self.steps.append(step)
        self._starts.append(self._starts[-1] + step.samples.shape[1])
        return np.arange(*self._starts[-2:]).reshape(step.shape)

    def input(self, samples: Array) -> Array:
        """The ids of a batch of one row like these."""
        flat = samples.reshape(len(samples), -1).astype(np.float32)
        return self._ids(Step("input", (1, *samples.shape[1:]), [], None, flat))

    def constant(self, value: Any) -> Array:
        array = np.asarray(value, np.float32)
        return self._ids(Step("constant", array.shape, [], None, array.reshape(1, -1)))

    def add(self, operation: str, operands: Sequence[Operand], detail: Any = None) -> Array:
        """A new step, and the ids of its result."""
        result = _compute(operation, [samples_of(one) for one in operands], detail)
        flat = np.asarray(result, np.float32).reshape(len(result), -1)
        if not any(isinstance(one, View) for one in operands):
            return self.constant(result[0])
        return self._ids(Step(operation, result.shape[1:], operands, detail, flat))

    def operand(self, ids: Array) -> Operand:
        """What the ids stand for. Values from several steps are first assembled in one."""
        ends = np.searchsorted(self._starts, [ids.min(), ids.max()], "right") - 1
        if ends[0] == ends[1]:
            return self._of(ends[0], ids)
        flat = ids.ravel()
        owners = np.searchsorted(self._starts, flat, "right") - 1
        pieces, places = [], []
        for owner in np.unique(owners):
            own, step = np.flatnonzero(owners == owner), self.steps[owner]
            shape = step.shape if len(own) == step.samples.shape[1] else own.shape
            pieces.append(self._of(owner, flat[own].reshape(shape)))
            places.append(own.reshape(shape))
        return self.operand(self.add("assemble", pieces, places).reshape(ids.shape))

    def _of(self, index: int, ids: Array) -> Operand:
        step, places = self.steps[index], np.asarray(ids - self._starts[index])
        return (
            np.asarray(step.samples[0][places])
            if step.operation == "constant"
            else View(step, places)
        )

    def needed(
        self, output: Operand, operands_of: Callable[[Step], Sequence[Operand]]
    ) -> list[Step]:
        """The steps that lead to `output`, in order."""
        wanted = {output.step} if isinstance(output, View) else set()
        for step in reversed(self.steps):
            if step in wanted:
                wanted.update(one.step for one in operands_of(step) if isinstance(one, View))
        return [step for step in self.steps if step in wanted]


def samples_of(operand: Operand) -> Array:
    """Its values, with a first axis for the sample rows."""
    return operand.step.samples[:, operand.places] if isinstance(operand, View) else operand[None]


def _compute(operation: str, operands: list[Array], detail: Any) -> Array:
    rows = max(map(len, operands))
    result: Array
    if operation == "formula":
        values = detail.evaluate(dict(zip(detail.inputs, operands, strict=True)))[0]
        result = np.broadcast_to(values, (rows, *operands[0].shape[1:]))
    elif operation == "product":
        result = operands[0] @ operands[1]
    elif operation == "assemble":
        result = np.empty((rows, sum(places.size for places in detail)), np.float32)
        for places, values in zip(detail, operands, strict=True):
            result[:, places] = values
    elif operation == "lookup":
        result = detail[operands[0].astype(np.intp)]
    elif operation == "operator":
        result = operands[1]
    else:
        result = REDUCERS[operation](operands[0], axis=-1)
    return result


def unbroadcast(array: Array) -> Array:
    """With the size 1 along each axis on which it only repeats."""
    for axis in range(array.ndim):
        first = array[(slice(None),) * axis + (slice(1),)]
        if array.strides[axis] == 0 or (array == first).all():
            array = first
    return array
