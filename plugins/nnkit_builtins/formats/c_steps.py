"""A graph's steps as C loops over one array on the stack."""

import math
from collections.abc import Sequence

import numpy as np

from nnkit import Array
from nnkit.nn.graph import Graph, Operand, Step, View, unbroadcast
from nnkit.nn.tracing import Node

EXPRESSIONS = {
    "add": "{} + {}", "subtract": "{} - {}", "multiply": "{} * {}", "divide": "{} / {}",
    "power": "powf({}, {})", "negative": "-{}", "absolute": "fabsf({})", "arctan": "atanf({})",
    "maximum": "{0} < {1} || isnan({1}) ? {1} : {0}", "where": "{} ? {} : {}",
    "minimum": "{0} > {1} || isnan({1}) ? {1} : {0}",
    "greater": "{} > {}", "greater_equal": "{} >= {}", "less": "{} < {}", "less_equal": "{} <= {}",
    "equal": "{} == {}", "not_equal": "{} != {}", "isnan": "isnan({})", "logical_and": "{} && {}",
    "logical_or": "{} || {}", "logical_not": "!{}",
} | {
    name: name + "f({})"
    for name in ("sqrt", "erf", "exp", "expm1", "log", "log1p", "tanh", "sin", "cos", "floor")
}  # fmt: skip
# Each reduction's starting value, and how it takes in the next value x.
REDUCTIONS = {
    "product": ("0.0f", "r += x;"),
    "sum": ("0.0f", "r += x;"),
    "max": ("-INFINITY", "if (x > r || isnan(x)) r = x;"),
    "min": ("INFINITY", "if (x < r || isnan(x)) r = x;"),
}


class Program:
    """`lines` compute `output` from `input`, with `tables` above them and `floats` on the stack."""

    def __init__(self, name: str, graph: Graph, output: View) -> None:
        self.name, self.lines, self.floats = name, list[str](), 0
        self.tables: dict[bytes, tuple[str, str]] = {}  # by content: the name and the definition
        self._starts: dict[Step, int] = {}
        steps = graph.needed(output, _operands)
        last_use = {
            one.step: step for step in steps for one in _operands(step) if isinstance(one, View)
        }
        for step in steps[1:]:  # the first is the input
            self._place(step, [one for one in self._starts if last_use.get(one) is step])
        self._loops(
            output.shape,
            f"output[{self._index(np.arange(output.places.size))}] = {self._item(output)};",
        )

    def _place(self, step: Step, ending: list[Step]) -> None:
        """Write the step into the first free room, then free that of the steps which end here."""
        size, start = math.prod(step.shape), 0
        for other in sorted(self._starts, key=self._starts.__getitem__):
            if other in ending and _may_overwrite(step, other):
                start = self._starts[other]
                break
        else:
            for other in sorted(self._starts, key=self._starts.__getitem__):
                if self._starts[other] < start + size:
                    start = max(start, self._starts[other] + math.prod(other.shape))
        self._starts[step], self.floats = start, max(self.floats, start + size)
        self._write(step)
        for other in ending:
            del self._starts[other]

    def _write(self, step: Step) -> None:
        whole = np.arange(math.prod(step.shape)).reshape(step.shape)
        result, first = self._item(View(step, whole)), step.operands[0]
        if step.operation == "formula":
            self._loops(step.shape, *self._formula(step, result))
        elif step.operation == "operator":
            self._loops(step.shape, f"{result} = {self._item(step.operands[1])};")
        elif step.operation == "assemble":
            for piece, places in zip(step.operands, step.detail, strict=True):
                self._loops(
                    places.shape, f"{self._item(View(step, places))} = {self._item(piece)};"
                )
        elif step.operation == "lookup":
            width = step.detail[0].size
            result = self._item(View(step, whole.reshape(*first.shape, width)))
            column = f"i{len(first.shape)}" if width > 1 else "0"
            row = f"{self._table(step.detail)}[(long)id * {width} + {column}]"
            self._loops(
                (*first.shape, width),
                f"const float id = {self._item(first)};",
                f"{result} = id >= 0 && id < {len(step.detail)} ? {row} : NAN;",
            )
        else:
            if step.operation == "product":  # both as (..., m, n, k)
                a, b = step.operands
                x = f"{self._item(_moved(a, (..., None, slice(None))))} * "
                x += self._item(_moved(b, (..., None, slice(None), slice(None)), swap=True))
            else:
                x = self._item(first)
            start, update = REDUCTIONS[step.operation]
            inner = _loop(len(step.shape), first.shape[-1])
            self._loops(
                step.shape,
                f"float r = {start};",
                f"{inner}{{ const float x = {x}; {update} }}",
                f"{result} = r;",
            )

    def _formula(self, step: Step, result: str) -> list[str]:
        names: dict[Node, str] = {}
        inputs, lines = dict(zip(step.detail.inputs, step.operands, strict=True)), []
        for node in step.detail.steps:
            if node.operation == "input":
                expression = self._item(inputs[node.value])
            elif node.operation == "constant":
                expression = _number(float(np.float32(node.value)))
            else:
                expression = EXPRESSIONS[node.operation].format(*map(names.get, node.arguments))
            names[node] = f"v{len(names)}"
            lines.append(
                f"const {'int' if node.is_truth else 'float'} {names[node]} = {expression};"
            )
        return [*lines, f"{result} = {names[step.detail.outputs[0]]};"]

    def _loops(self, shape: Sequence[int], *body: str) -> None:
        loops = "".join(_loop(axis, size) for axis, size in enumerate(shape))
        self.lines += [f"{loops}{{", *(f"    {line}" for line in body), "}"]

    def _item(self, operand: Operand) -> str:
        """Its value at i0, i1, ..., which count along its axes."""
        if not isinstance(operand, View):
            values = unbroadcast(operand)
            if values.size == 1:
                return f"({_number(values.item())})"
            return self._listed(values)
        if operand.step.operation == "input":
            return f"input[{self._index(operand.places)}]"
        return f"m[{self._index(operand.places + self._starts[operand.step])}]"

    def _index(self, places: Array) -> str:
        """As a sum of a term for each axis, where it is one; else from a table of all places."""
        places = unbroadcast(places)
        first, terms, total = int(places.flat[0]), [], np.int64(places.flat[0])
        for axis in (axis for axis, size in enumerate(places.shape) if size > 1):
            along = (
                places[tuple(slice(None if i == axis else 1) for i in range(places.ndim))] - first
            )
            offsets, total = along.ravel(), total + along
            if (offsets == offsets[1] * np.arange(len(offsets))).all():
                terms.append(f"i{axis}" if offsets[1] == 1 else f"i{axis} * {offsets[1]}")
            else:
                terms.append(f"{self._table(offsets)}[i{axis}]")
        if not (total == places).all():
            return self._listed(places)
        return " + ".join(terms + [str(first)] * bool(first or not terms))

    def _listed(self, values: Array) -> str:
        places = np.arange(values.size).reshape(values.shape)
        return f"{self._table(values)}[{self._index(places)}]"

    def _table(self, values: Array) -> str:
        kind, spell = ("long", str) if values.dtype.kind == "i" else ("float", _number)
        if (key := kind.encode() + values.tobytes()) not in self.tables:
            name = f"{self.name}_table{len(self.tables)}"
            numbers = [*map(spell, values.ravel().tolist())]
            rows = (f"    {', '.join(numbers[i : i + 6])}," for i in range(0, len(numbers), 6))
            head = f"static const {kind} {name}[{len(numbers)}] = {{"
            self.tables[key] = name, "\n".join([head, *rows, "};\n"])
        return self.tables[key][0]


def _operands(step: Step) -> Sequence[Operand]:
    return step.operands[1:] if step.operation == "operator" else step.operands


def _may_overwrite(step: Step, other: Step) -> bool:
    """Whether each value of `other` is read only to give the value in its own place."""
    views = (one for one in _operands(step) if isinstance(one, View) and one.step is other)
    in_order = np.arange(math.prod(other.shape))
    return step.operation in ("formula", "operator") and all(
        np.array_equal(view.places.ravel(), in_order) for view in views
    )


def _moved(operand: Operand, key: tuple[object, ...], swap: bool = False) -> Operand:
    array = operand.places if isinstance(operand, View) else operand
    array = (array.mT if swap else array)[key]  # type: ignore[index]
    return View(operand.step, array) if isinstance(operand, View) else array


def _loop(axis: int, size: int) -> str:
    return f"for (long i{axis} = 0; i{axis} < {size}; i{axis}++) " if size > 1 else ""


def _number(value: float) -> str:
    return f"{value:.8e}f".replace("inff", "INFINITY").replace("nanf", "NAN")
