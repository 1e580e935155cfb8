"""Export to ONNX."""

import importlib.util
import json
from pathlib import Path

from nnkit import Format, Model
from nnkit.errors import missing_extra
from nnkit_builtins.formats.exportable import MARK, exportable
from nnkit_builtins.formats.onnx_steps import Nodes

OPSET, IR_VERSION = 17, 8  # old enough for most runtimes


class Onnx(Format):
    """An ONNX graph from raw float32 rows to probabilities or values. Needs the extra `onnx`."""

    def __init__(self) -> None:
        if not importlib.util.find_spec("onnx"):
            raise missing_extra("Export to ONNX", "onnx")

    def export(self, model: Model, path: Path) -> None:
        import onnx
        from onnx import helper

        plan = exportable(model)
        graph, output = Nodes(plan.graph, plan.output), "probabilities" if plan.classes else "value"
        nodes = [
            helper.make_node(operator, inputs, [name], **attributes)
            for operator, inputs, name, attributes in graph.calls
        ]
        nodes.append(helper.make_node("Identity", [graph.output], [output]))
        ends = [
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", width])]
            for name, width in (("input", plan.inputs), (output, plan.output.places.size))
        ]
        constants = [
            onnx.numpy_helper.from_array(array, name) for name, array in graph.constants.values()
        ]
        result = helper.make_model(
            helper.make_graph(nodes, "nnkit", ends[0], ends[1], constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="nnkit",
            doc_string=f"{MARK}. The metadata 'columns' says what a row holds; NaN is missing.",
        )
        about = {"classes": plan.classes, "inputs": plan.input_notes, "columns": plan.columns}
        helper.set_model_props(
            result, {key: json.dumps(value, ensure_ascii=False) for key, value in about.items()}
        )
        onnx.checker.check_model(result, full_check=True)
        path.write_bytes(result.SerializeToString())

    def wrote(self, path: Path) -> bool:
        with path.open("rb") as file:
            return MARK.encode() in file.read(256)
