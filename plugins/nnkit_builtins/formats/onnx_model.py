"""Export to ONNX."""

import importlib.util
import json
from pathlib import Path
from typing import Any

import numpy as np

from nnkit import Format, Loss, Model
from nnkit.errors import missing_extra
from nnkit.nn.tracing import Formula, Node
from nnkit_builtins.formats.exportable import MARK, Elementwise, Normalize, Product, exportable

OPSET, IR_VERSION = 17, 8  # old enough for most runtimes
OPERATORS = {
    "add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow",
    "negative": "Neg", "absolute": "Abs", "maximum": "Max", "minimum": "Min", "sqrt": "Sqrt",
    "exp": "Exp", "log": "Log", "tanh": "Tanh", "sin": "Sin", "cos": "Cos", "arctan": "Atan",
    "floor": "Floor", "erf": "Erf",
    "where": "Where", "greater": "Greater", "greater_equal": "GreaterOrEqual",
    "less": "Less", "less_equal": "LessOrEqual", "equal": "Equal", "isnan": "IsNaN",
    "logical_and": "And", "logical_or": "Or", "logical_not": "Not",
}  # fmt: skip


class Onnx(Format):
    """An ONNX graph from raw float32 rows to probabilities or values. Needs the extra `onnx`."""

    def __init__(self) -> None:
        if not importlib.util.find_spec("onnx"):
            raise missing_extra("Export to ONNX", "onnx")

    def export(self, model: Model, path: Path) -> None:
        import onnx
        from onnx import helper

        plan, graph, signal = exportable(model), _Graph(), "input"
        for step in plan.steps:
            if isinstance(step, Elementwise):
                signal = graph.formula(step.formula, signal)
            elif isinstance(step, Product):
                signal = graph.add(
                    "Gemm", signal, graph.constant(step.weights), graph.constant(step.bias)
                )
            else:
                signal = graph.normalized(step, signal)
        output = "probabilities" if plan.classes else "value"
        nodes = [
            helper.make_node(op, inputs, [name])
            for op, inputs, name in [*graph.nodes, ("Identity", [signal], output)]
        ]
        ends = [
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", width])]
            for name, width in (("input", plan.inputs), (output, plan.outputs))
        ]
        constants = [
            onnx.numpy_helper.from_array(array, name) for name, array in graph.constants.items()
        ]
        result = helper.make_model(
            helper.make_graph(nodes, "nnkit", ends[0], ends[1], constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="nnkit",
            doc_string=f"{MARK}. The metadata 'inputs' says what a row holds; NaN is missing.",
        )
        about = {"classes": plan.classes, "inputs": plan.input_notes}
        helper.set_model_props(
            result, {key: json.dumps(value, ensure_ascii=False) for key, value in about.items()}
        )
        onnx.checker.check_model(result, full_check=True)
        path.write_bytes(result.SerializeToString())

    def wrote(self, path: Path) -> bool:
        with path.open("rb") as file:
            return MARK.encode() in file.read(256)


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[tuple[str, list[str], str]] = []
        self.constants: dict[str, Any] = {}

    def add(self, operator: str, *inputs: str) -> str:
        self.nodes.append((operator, list(inputs), name := f"{operator.lower()}{len(self.nodes)}"))
        return name

    def constant(self, value: Any, dtype: Any = np.float32) -> str:
        self.constants[name := f"constant{len(self.constants)}"] = np.asarray(value, dtype)
        return name

    def formula(self, formula: Formula, signal: str) -> str:
        names: dict[Node, str] = {}
        for node in formula.steps:
            arguments = [names[argument] for argument in node.arguments]
            match node.operation:
                case "input":
                    names[node] = signal
                case "constant":
                    names[node] = self.constant(node.value)
                case "not_equal":
                    names[node] = self.add("Not", self.add("Equal", *arguments))
                case "expm1":
                    names[node] = self.add("Sub", self.add("Exp", *arguments), self.constant(1))
                case "log1p":
                    names[node] = self.add("Log", self.add("Add", *arguments, self.constant(1)))
                case operation:
                    names[node] = self.add(OPERATORS[operation], *arguments)
        return names[formula.outputs[0]]

    def normalized(self, step: Normalize, signal: str) -> str:
        if step.softmax:
            return self.add("Softmax", signal)
        floored = self.add("Max", signal, self.constant(Loss.floor))
        return self.add(
            "Div", floored, self.add("ReduceSum", floored, self.constant([1], np.int64))
        )
