"""A model as the plain steps that every exporter needs: formulas, dense products and a softmax."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from nnkit import Activation, Array, Layer, Loss, Model, NnkitError, Part
from nnkit.nn.tracing import Formula, trace, trace_transform, trace_value
from nnkit_builtins.activations import logistic
from nnkit_builtins.layers import Dense, Dropout
from nnkit_builtins.losses import CrossEntropy
from nnkit_builtins.transforms.scaling import Standardize

MARK = "Exported by nnkit"
# Standard deviations from zero. Beyond them, float32's steps are over a thousandth of one.
MAX_OFFSET = 2**13


@dataclass
class Elementwise:
    formula: Formula
    width: int


@dataclass
class Product:
    weights: Array
    bias: Array


@dataclass
class Normalize:
    """Each value divided by the row's sum: after exp (softmax), or after a floor just above 0."""

    width: int
    softmax: bool


@dataclass
class Exportable:
    inputs: int
    outputs: int
    steps: list["Step"]
    input_notes: list[str]  # what the caller must pass, for a person to read
    classes: list[str]


Step: TypeAlias = Elementwise | Product | Normalize


def exportable(model: Model) -> Exportable:
    """Refuses, by name, a part that cannot be exported."""
    network, schema = model.network, model.schema
    encoders = model.transforms[: schema.encoders]
    width = math.prod(network.in_shape)
    steps: list[Step] = [
        Elementwise(trace_transform(t, width), width) for t in model.transforms[len(encoders) :]
    ]
    size = width
    for part in network.parts:
        if isinstance(part, Activation):
            steps.append(Elementwise(trace_value(part), size))
        elif type(part) is Dense:
            size = part.units
            steps.append(
                Product(part.params["W"], part.params.get("b", np.zeros(size, np.float32)))
            )
        elif type(part) is not Dropout:
            steps.append(_elementwise_layer(part, size))
    steps += _output_steps(model, size)
    if encoders:
        notes = encoders[-1].describe()
    elif schema.image_shape:
        notes = [f"{'x'.join(map(str, schema.image_shape))} pixels from 0 to 255, row by row"]
    else:
        notes = schema.columns or [f"{width} raw values"]
    classes = [str(label) for label in schema.classes or ()]
    _require_precision(model)
    return Exportable(width, len(classes) or size, steps, notes, classes)


def _require_precision(model: Model) -> None:
    """Refuse inputs or answers that float32 would blur within their training range."""
    sides = [
        (t.state.get("names"), "input", t.state["mean"] * t.state["scale"], t.state["mean"])
        for t in model.transforms
        if isinstance(t, Standardize)
    ]
    if (scale := model.head.target_scale) is not None:
        target = model.schema.target
        sides.append((target and [target], "target", scale[0] / scale[1], scale[0]))
    for names, kind, offsets, means in sides:
        if np.abs(offsets).max() > MAX_OFFSET:
            i = int(np.abs(offsets).argmax())
            raise NnkitError(
                f"The {kind} {repr(names[i]) if names else i + 1} lies around {means[i]:.10g} and "
                "varies too little for float32, in which exports compute, so they would give other "
                f"answers than nnkit. Subtract {means[i]:.10g} from it, and train again."
            )


def _elementwise_layer(layer: Layer, width: int) -> Elementwise:
    """A stranger's layer exports if its inference is elementwise, as a PReLU's is."""
    sample = np.random.default_rng(0).standard_normal((8, width), np.float32)
    try:
        formula = trace(layer, lambda x: [layer.forward(x, False)], {"x": sample})
    except NnkitError as error:
        raise NnkitError(
            f"The layer '{layer}' cannot be exported: only dense, "
            "dropout and elementwise layers can."
        ) from error
    return Elementwise(formula, width)


def _output_steps(model: Model, width: int) -> list[Step]:
    def formula(part: Part, function: Callable[[Array], Array]) -> Elementwise:
        sample = np.linspace(-3, 3, 8 * width, dtype=np.float32).reshape(8, width)
        return Elementwise(trace(part, lambda x: [function(x)], {"x": sample}), width)

    loss = model.loss
    if not model.classes:
        return [formula(loss, model.head.values)]
    softmax = type(loss).probabilities is CrossEntropy.probabilities
    if not softmax and type(loss).probabilities is not Loss.probabilities:
        raise NnkitError(f"The loss '{loss}' cannot be exported: it has probabilities of its own.")
    steps: list[Step] = (
        [] if model.head.calibration is None else [formula(loss, model.head.calibrated)]
    )
    if not model.schema.single_output:
        return [*steps, Normalize(width, softmax)]
    squash = (lambda x: logistic(x, 1.0)) if softmax else (lambda x: np.clip(x, 0, 1))
    return [
        *steps,
        formula(loss, squash),
        Product(np.array([[-1, 1]], np.float32), np.array([1, 0], np.float32)),
    ]
