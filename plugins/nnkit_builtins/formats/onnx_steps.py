"""A graph's steps as ONNX nodes. Each value gains a first axis, for any number of rows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nnkit import Array, Shape
from nnkit.nn.graph import Graph, Operand, Step, View, unbroadcast
from nnkit.nn.tracing import Node

OPERATORS = {
    "add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow",
    "negative": "Neg", "absolute": "Abs", "maximum": "Max", "minimum": "Min", "sqrt": "Sqrt",
    "exp": "Exp", "log": "Log", "tanh": "Tanh", "sin": "Sin", "cos": "Cos", "arctan": "Atan",
    "floor": "Floor", "erf": "Erf",
    "where": "Where", "greater": "Greater", "greater_equal": "GreaterOrEqual",
    "less": "Less", "less_equal": "LessOrEqual", "equal": "Equal", "isnan": "IsNaN",
    "logical_and": "And", "logical_or": "Or", "logical_not": "Not",
}  # fmt: skip


class Call(NamedTuple):
    operator: str
    inputs: Sequence[str]
    output: str
    attributes: dict[str, Any]


class Nodes:
    """`calls` and `constants` lead from 'input' to `output`."""

    def __init__(self, graph: Graph, output: View) -> None:
        self.calls: list[Call] = []
        self.constants: dict[Any, tuple[str, Array]] = {}  # by content
        self._shapes: dict[str, Shape] = {}  # of one row
        self._names: dict[Step, str] = {}
        for step in graph.needed(output, _operands):
            self._names[step], shape = self._step(step)
            self._shapes[self._names[step]] = shape
        self.output = self._gathered(output.step, output.places)

    def _step(self, step: Step) -> tuple[str, Shape]:
        """Its result, in a shape of the same size."""
        shape, operands = _squeezed(step.shape), step.operands
        if step.operation == "input":
            return "input", (math.prod(shape),)
        if step.operation == "formula":
            return self._formula(step, shape)
        if step.operation == "product":
            return self._product(step)
        if step.operation == "assemble":
            return self._assembled(step), shape
        view = operands[0]
        assert isinstance(view, View)
        if step.operation == "lookup":
            ids = self._add("Cast", self._gathered(view.step, view.places), to=7)  # int64
            return self._add("Gather", self._constant(step.detail), ids), step.shape
        if step.operation == "operator":
            picture = self._add(
                "Transpose", self._gathered(view.step, view.places), perm=[0, 3, 1, 2]
            )
            name, constants, attributes = step.detail
            result = self._add(name, picture, *map(self._constant, constants), **attributes)
            return self._add("Transpose", result, perm=[0, 2, 3, 1]), step.shape
        keep = int(math.prod(shape) == 1)
        x = self._gathered(view.step, view.places.reshape(*(() if keep else shape), -1))
        if step.operation == "sum":
            return self._add("ReduceSum", x, self._constant([-1], np.int64), keepdims=keep), shape
        return self._add(f"Reduce{step.operation.title()}", x, axes=[-1], keepdims=keep), shape

    def _formula(self, step: Step, shape: Shape) -> tuple[str, Shape]:
        names: dict[Node, str] = {}
        inputs = dict(zip(step.detail.inputs, step.operands, strict=True))
        for node in step.detail.steps:
            arguments = [names[argument] for argument in node.arguments]
            match node.operation:
                case "input":
                    names[node] = self._operand(inputs[node.value], shape, len(shape))
                case "constant":
                    names[node] = self._constant(node.value)
                case "not_equal":
                    names[node] = self._add("Not", self._add("Equal", *arguments))
                case "expm1" | "log1p":
                    names[node] = self._near_zero(node.operation, *arguments)
                case operation:
                    names[node] = self._add(OPERATORS[operation], *arguments)
        return self._expanded(
            names[step.detail.outputs[0]], step.operands, shape, len(shape)
        ), shape

    def _near_zero(self, operation: str, x: str) -> str:
        """ONNX has neither expm1 nor log1p, and 1 + x loses a tiny x, so a series stands in."""
        one = self._constant(1)
        if operation == "expm1":
            plain, terms = self._add("Sub", self._add("Exp", x), one), (1 / 6, 1 / 2, 1)
        else:
            plain, terms = self._add("Log", self._add("Add", x, one)), (1 / 3, -1 / 2, 1)
        series = self._constant(0)
        for term in terms:
            series = self._add("Mul", self._add("Add", series, self._constant(term)), x)
        is_tiny = self._add("Less", self._add("Abs", x), self._constant(0.02))
        return self._add("Where", is_tiny, series, plain)

    def _product(self, step: Step) -> tuple[str, Shape]:
        (a, b), batch = step.operands, step.shape[:-2]
        if (
            isinstance(a, View)
            and not isinstance(b, View)
            and all(size == 1 for size in _repeats_dropped(b, len(batch)).shape[:-2])
        ):  # rows times one matrix, as in a dense layer
            rows = tuple(size for size in a.shape[:-1] if size > 1)
            x = self._gathered(a.step, a.places.reshape(*rows, -1))
            return self._add("MatMul", x, self._constant(b[(0,) * len(batch)])), (
                *rows,
                b.shape[-1],
            )
        result = self._add("MatMul", *(self._operand(one, one.shape, len(batch)) for one in (a, b)))
        return self._expanded(result, step.operands, step.shape, len(batch)), step.shape

    def _assembled(self, step: Step) -> str:
        """All the pieces in a row, and from those each place's value."""
        views = [one for one in step.operands if isinstance(one, View)]
        like = self._gathered(views[0].step, views[0].places.ravel()[:1])
        rows = self._add("Shape", like)
        pieces = [
            self._gathered(one.step, one.places.ravel())
            if isinstance(one, View)
            else self._add("Expand", self._constant(one.reshape(1, -1)), rows)
            for one in step.operands
        ]
        order = np.argsort(np.concatenate([places.ravel() for places in step.detail]))
        joined = self._add("Concat", *pieces, axis=1)
        if (order == np.arange(len(order))).all():
            return joined
        return self._add("Gather", joined, self._constant(order, np.int64), axis=1)

    def _operand(self, operand: Operand, shape: Shape, axes: int) -> str:
        """In this shape, but for those of the first `axes` that ONNX can broadcast."""
        if isinstance(operand, View):
            return self._gathered(
                operand.step, _repeats_dropped(operand.places.reshape(shape), axes)
            )
        return self._constant(_repeats_dropped(operand.reshape(shape), axes))

    def _expanded(self, name: str, operands: Sequence[Operand], shape: Shape, axes: int) -> str:
        """In full, even along an axis on which every operand only repeats."""
        arrays = (one.places if isinstance(one, View) else one for one in operands)
        leading = [
            _repeats_dropped(a.reshape(shape) if axes == len(shape) else a, axes).shape[:axes]
            for a in arrays
        ]
        if np.broadcast_shapes(*leading) == shape[:axes]:
            return name
        return self._add("Expand", name, self._constant([1, *shape], np.int64))

    def _gathered(self, step: Step, places: Array) -> str:
        name, size = self._names[step], math.prod(step.shape)
        if np.array_equal(places.ravel(), np.arange(size)):
            return self._reshaped(name, places.shape)
        return self._add(
            "Gather", self._reshaped(name, (size,)), self._constant(places, np.int64), axis=1
        )

    def _reshaped(self, name: str, shape: Shape) -> str:
        if self._shapes[name] == shape:
            return name
        return self._add("Reshape", name, self._constant([0, *shape], np.int64))  # 0 keeps the rows

    def _add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self.calls.append(
            Call(operator, inputs, f"{operator.lower()}{len(self.calls)}", attributes)
        )
        return self.calls[-1].output

    def _constant(self, value: Any, dtype: Any = np.float32) -> str:
        array = np.array(value, dtype)
        key = array.dtype, array.shape, array.tobytes()
        return self.constants.setdefault(key, (f"constant{len(self.constants)}", array))[0]


def _operands(step: Step) -> Sequence[Operand]:
    return step.operands[:1] if step.operation == "operator" else step.operands


def _squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size > 1) or (1,)


def _repeats_dropped(array: Array, axes: int) -> Array:
    """With the size 1 along each of the first `axes` on which it only repeats."""
    return array[tuple(slice(size) for size in unbroadcast(array).shape[:axes])]
