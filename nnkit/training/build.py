"""The model that a run starts from: a new one, or an earlier one with new settings."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nnkit.data.dataset import Data, Schema, extent_of
from nnkit.data.transform import Augmentation, Transform
from nnkit.errors import NnkitError
from nnkit.model.head import Head, floor_for
from nnkit.model.model import Model
from nnkit.nn.base import Activation, Array, Layer, Loss, Shape
from nnkit.nn.sequential import Sequential, require_memory
from nnkit.registry.discovery import OWN_PACKAGE
from nnkit.registry.registry import Registry
from nnkit.settings.fields import FLAGS, Settings
from nnkit.specs import Spec, parse_specs
from nnkit.training.architecture import DENSE, hidden_layers, output_layer
from nnkit.training.holdout import Division

MAX_VALUES_TO_FIT = 1 << 23
USUAL_LOSSES = {
    "classification": "cross-entropy",
    "regression": "squared-error",
    "multilabel": "binary-cross-entropy",
}


def new_model(settings: Settings, division: Division, registry: Registry) -> Model:
    """A model whose preparation is fitted on the training rows, and on no others."""
    data, index, schema = division.data, division.index, division.data.schema()
    transforms = make_transforms(settings, schema, registry)
    rows = sample_to_fit(data, index)
    described = schema = replace(schema, extent=extent_of(rows))
    for i, transform in enumerate(transforms):
        transform.fit(rows, described)
        if i == 0 and division.folds is not None and data.y is not None:
            transform.fit_targets(rows, data.y[index], division.folds[index])
            rows = _encodable(transform, rows, division.folds[index])
        any_to_fit = any(type(later).fit is not Transform.fit for later in transforms[i + 1 :])
        rows = transform.apply(rows if any_to_fit else rows[:2])
        described = replace(described, columns=transform.describe() or described.columns)
    width = rows.shape[1]
    in_shape = schema.row_shape if math.prod(schema.row_shape) == width else (width,)
    head, outputs = new_head(settings, schema, data, index, registry), data.outputs
    parts = make_parts(settings, width, outputs, registry)
    layers = [part for part in parts if isinstance(part, Layer)]
    require_memory(layers, in_shape, min(settings.batch_size, len(index)))
    network = new_network(in_shape, parts, settings, registry)
    hidden = parts[: -len(output_layer(settings, outputs))]
    sizes = [next(iter(part.spec.options.values())) for part in hidden if part.spec.name == DENSE]
    settings = replace(
        settings,
        layers=" ".join(map(repr, hidden)) or "none",
        hidden=",".join(map(str, sizes)) or "none",
    )
    return Model(network, transforms, head, settings, registry)


def _encodable(encoder: Transform, rows: Any, folds: Array) -> Any:
    """The rows in their compact form, and only a sample if all would take too much memory."""
    if (compact := encoder.compact(rows, folds)) is None:
        return rows
    count = MAX_VALUES_TO_FIT // encoder.apply(compact[:1]).size + 1
    return (
        compact if count >= len(compact) else np.random.default_rng(0).permutation(compact)[:count]
    )


def new_network(
    in_shape: Shape, parts: list[Layer | Activation], settings: Settings, registry: Registry
) -> Sequential:
    if settings.ensemble > 1:
        whole = Spec("ensemble", {"layers": parts, "count": settings.ensemble}, OWN_PACKAGE)
        parts = [registry.make("layer", whole)]
    return Sequential(in_shape, parts, np.random.default_rng([settings.seed, 0]))


def new_head(
    settings: Settings, schema: Schema, data: Data, index: Array, registry: Registry
) -> Head:
    assert data.y is not None
    if schema.classes and len(schema.classes) < 2:
        raise NnkitError(
            f"{data.name} has only one class, '{schema.classes[0]}'. Is the target right?"
        )
    head = Head(make_loss(settings, schema, registry), schema)
    if schema.task != "regression":
        return head
    are_pixels = schema.reconstructs and schema.image_shape
    y = sample_to_fit(data, index) if are_pixels else data.y[index]
    head.target_floor = floor_for(y)
    # An output activation has a range of its own, which scaled targets would leave.
    if parse_specs(settings.output_activation):
        if are_pixels:
            head.target_scale = np.array([[0], [255]], np.float32).repeat(y.shape[1], axis=1)
        return head
    mean, deviation = y.mean(axis=0, dtype=np.float64), y.std(axis=0, dtype=np.float64)
    if are_pixels:  # one scale for all, or the corners would count most
        deviation[:] = np.sqrt(np.mean(deviation**2))
    scale = np.stack([mean, np.where(deviation > 0, deviation, 1)])
    head.target_scale = scale.astype(np.float32) if are_pixels else scale
    return head


def continued_model(model: Model, settings: Settings, rows: Division) -> Model:
    """It keeps its network and its fitted preparation."""
    own = {name: getattr(model.settings, name) for name in FLAGS if FLAGS[name].scope == "fixed"}
    model.settings, head = replace(settings, **own), model.head
    head.loss = make_loss(settings, model.schema, model.registry)
    if settings.epochs or settings.evolve:
        head.calibration = None
        if head.target_floor is not None and rows.data.y is not None:
            head.target_floor = floor_for(rows.data.y[rows.index], head.target_floor)
    return model


def sample_to_fit(data: Data, index: Array) -> Any:
    """The training rows or, of many pictures, an even sample of them."""
    stride = math.ceil(len(index) * data.width / MAX_VALUES_TO_FIT) if data.image_shape else 1
    return data.x.take(index[::stride], axis=0)


def make_parts(
    settings: Settings, inputs: int, outputs: int, registry: Registry
) -> list[Layer | Activation]:
    specs = hidden_layers(settings, inputs, outputs, registry) + output_layer(settings, outputs)
    options = layer_options(settings.options, registry)
    return [registry.make("layer", spec, options) for spec in specs]


def layer_options(options: Mapping[str, Any], registry: Registry) -> dict[str, Any]:
    """Those that some layer has marked as a setting. They reach every layer that takes them."""
    known = registry.settings() if options else {}
    return {
        name: value
        for name, value in options.items()
        if name in known and any(entry.kind == "layer" for entry in known[name].takers)
    }


def make_transforms(settings: Settings, schema: Schema, registry: Registry) -> list[Transform]:
    specs = parse_specs(schema.encoding)
    # A run prints the encoding with the preparation, so it may be pasted back with it.
    specs += [spec for spec in parse_specs(settings.prepare) if spec not in specs]
    transforms = [registry.make("transform", spec) for spec in specs]
    for transform in transforms:
        if isinstance(transform, Augmentation):
            raise NnkitError(f"'{transform}' varies training rows. Give it to --augment.")
    return transforms


def make_loss(settings: Settings, schema: Schema, registry: Registry) -> Loss:
    usual = USUAL_LOSSES[schema.task]
    loss: Loss = registry.make("loss", settings.loss or usual)
    if loss.classes_only and schema.task == "regression":
        raise NnkitError(
            f"The loss {loss} needs classes, but the target is a number. Use --loss {usual}."
        )
    if loss.takes_logits and schema.multilabel:
        raise NnkitError(f"The loss {loss} gives a row only one label. Use --loss {usual}.")
    return loss
