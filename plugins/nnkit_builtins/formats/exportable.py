"""A whole model as one graph, from raw values to probabilities or answers."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnkit import Array, Model, NnkitError
from nnkit.nn.graph import Graph, View
from nnkit.nn.tracing_layers import Trace
from nnkit_builtins.transforms.columns import Columns
from nnkit_builtins.transforms.scaling import Standardize

MARK = "Exported by nnkit"
# Standard deviations from zero. Beyond them, float32's steps are over a thousandth of one.
MAX_OFFSET = 2**13
KINDS = {"number": "", "category": ", as its category's code", "date": ", as days since 1970"}


@dataclass
class Exportable:
    graph: Graph
    inputs: int
    output: View  # a flat row
    input_notes: list[str]  # what the caller must pass, for a person to read
    columns: list[dict[str, Any]]  # the same as data, where there are named columns
    classes: list[str]  # or labels: the names of the probabilities


def exportable(model: Model) -> Exportable:
    """Refuses, by name, a part that cannot be exported."""
    network, schema, head = model.network, model.schema, model.head
    _require_precision(model)
    first, described = schema.encoders, list[str]()
    names = [] if schema.image_shape or schema.shape else schema.columns or []
    columns: list[dict[str, Any]] = [{"name": name, "kind": "number"} for name in names]
    if first and isinstance(encoder := model.transforms[0], Columns):
        first, columns = 0, encoder.inputs(schema)
    elif first:  # another encoding is the caller's to apply
        described, columns = model.transforms[first - 1].describe(), []
    width = len(described) or (math.prod(network.in_shape) if first else schema.width)
    rng = np.random.default_rng(0)
    samples = rng.normal(0, 1, (3, width)) * (200 if schema.image_shape else 1)
    samples[:, [i for i, column in enumerate(columns) if column["kind"] == "category"]] = 0
    trace = Trace(np.float32(not network.layers[0].takes_ids) * samples.astype(np.float32))
    is_unit_scale = bool(schema.image_shape and schema.rescaled)
    if is_unit_scale:
        trace.add(model.loss, _as_pixels)
    for transform in model.transforms[first:]:
        trace.add(transform, transform.apply)
    trace.add(network.layers[0], lambda x: x.reshape(len(x), *network.in_shape))
    for layer, name in zip(network.layers, network.names, strict=True):
        trace.add_layer(layer, name)
    classes = [str(label) for label in model.classes or ()]
    classes = list(schema.targets or []) if schema.multilabel else classes
    last = head.probabilities if classes else head.own_values
    trace.add(model.loss, lambda y: last(y.reshape(len(y), -1)))
    if not isinstance(output := trace.output[0].operand(), View):
        raise NnkitError("The model cannot be exported: its answers do not depend on its inputs.")
    if shape := schema.image_shape or schema.shape:
        values = "pixels from 0 to 255" if schema.image_shape else "raw values"
        values += " or from 0 to 1" * is_unit_scale
        described = [f"{'x'.join(map(str, shape))} {values}, row by row"]
    notes = described or [one["name"] + KINDS[one["kind"]] for one in columns]
    notes = notes or [f"{width} raw values"]
    return Exportable(trace.graph, width, output, notes, columns, classes)


def _as_pixels(rows: Array) -> Array:
    """What the reader did to the training rows, which ran from 0 to 1."""
    return np.where(rows.max(axis=1, keepdims=True) < 2, np.minimum(rows * 255, 255), rows)


def _require_precision(model: Model) -> None:
    """Refuse inputs or answers that float32 would blur within their training range."""
    sides = [
        (t.state.get("names"), "input", t.state["mean"] * t.state["scale"], t.state["mean"])
        for t in model.transforms
        if isinstance(t, Standardize)
    ]
    if (scale := model.head.target_scale) is not None:
        names = model.schema.targets or (model.schema.target and [model.schema.target])
        sides.append((names, "target", scale[0] / scale[1], scale[0]))
    for names, kind, offsets, means in sides:
        if np.abs(offsets).max() > MAX_OFFSET:
            i = int(np.abs(offsets).argmax())
            raise NnkitError(
                f"The {kind} {repr(names[i]) if names else i + 1} lies around {means[i]:.10g} and "
                "varies too little for float32, in which exports compute, so they would give other "
                f"answers than nnkit. Subtract {means[i]:.10g} from it, and train again."
            )
