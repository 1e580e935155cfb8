"""An untrained model from settings and data."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from nnkit.architecture import DENSE, hidden_layers, output_layer
from nnkit.data import Data, Schema
from nnkit.errors import NnkitError
from nnkit.model import Model
from nnkit.network import Stack, require_memory
from nnkit.parts import Activation, Array, Augmentation, Layer, Loss, Transform
from nnkit.registry import Registry
from nnkit.seen import Seen
from nnkit.settings import Settings
from nnkit.specs import parse_specs

MOST_PIXELS_TO_FIT = 1 << 23


def new_model(
    settings: Settings, data: Data, index: Array, seen: list[Seen], registry: Registry
) -> Model:
    """A model whose preparation is fitted on the rows `index`, and on no others."""
    assert data.y is not None
    schema, target_scale = data.schema(), None
    transforms = make_transforms(settings, schema, registry)
    rows = sample_to_fit(data, index)
    described = schema
    for transform in transforms:
        transform.fit(rows, described)
        transform.check(rows)
        rows = transform.apply(rows)
        described = replace(described, columns=transform.describe() or described.columns)
    width = rows.shape[1]
    in_shape = schema.image_shape if math.prod(schema.image_shape or [0]) == width else None
    if schema.classes is None:
        outputs = data.y.shape[1]
        # An output activation has a range of its own, which scaled targets would leave.
        if not parse_specs(settings.output_activation):
            mean, spread = data.y[index].mean(axis=0), data.y[index].std(axis=0)
            target_scale = np.stack([mean, np.where(spread > 0, spread, 1)])
    elif len(schema.classes) < 2:
        raise NnkitError(
            f"{data.name} has only one class, '{schema.classes[0]}'. Is the target right?"
        )
    else:
        outputs = 1 if schema.single_output else len(schema.classes)
    parts = make_parts(settings, width, outputs, registry)
    layers = [part for part in parts if isinstance(part, Layer)]
    require_memory(layers, in_shape or (width,), min(settings.batch_size, len(index)))
    network = Stack(in_shape or (width,), parts, np.random.default_rng([settings.seed, 0]))
    if schema.columns and not schema.image_shape:
        _deal_by_content(network, rows)
    hidden = parts[: -len(output_layer(settings, outputs))]
    sizes = [part.spec.options["units"] for part in hidden if part.spec.name == DENSE]
    settings = replace(
        settings,
        layers=" ".join(map(repr, hidden)) or "none",
        hidden=",".join(map(str, sizes)) or "none",
    )
    loss = make_loss(settings, schema, registry)
    floor = None if schema.classes else target_floor(data.y[index])
    return Model(network, transforms, loss, schema, settings, registry, seen, target_scale, floor)


def target_floor(y: Array) -> Array | None:
    """Half the least value of each target that is never negative. The rest get no floor."""
    least = y.min(axis=0)
    return np.where(least >= 0, least / 2, -1e30) if (least >= 0).any() else None


def _deal_by_content(network: Stack, rows: Array) -> None:
    """Give a table's columns their starting weights by content, so their order does not count."""
    weights = network.get_weights()
    if weights[0].ndim == 2 and len(weights[0]) == rows.shape[1]:
        head = np.asarray(rows[:4096], np.float64)
        signatures = np.random.default_rng(0).standard_normal(len(head)) @ head
        weights[0][np.argsort(signatures, kind="stable")] = weights[0].copy()
        network.set_weights(weights)


def sample_to_fit(data: Data, index: Array) -> Any:
    """The training rows or, of many pictures, an even sample of them."""
    stride = math.ceil(len(index) * data.width / MOST_PIXELS_TO_FIT) if data.image_shape else 1
    return data.x.take(index[::stride], axis=0)


def make_parts(
    settings: Settings, inputs: int, outputs: int, registry: Registry
) -> list[Layer | Activation]:
    specs = hidden_layers(settings, inputs, outputs, registry) + output_layer(settings, outputs)
    return [registry.make("layer", spec, settings.handed_to("layer")) for spec in specs]


def make_transforms(settings: Settings, schema: Schema, registry: Registry) -> list[Transform]:
    specs = parse_specs(schema.encoding)
    # A run prints the encoding with the preparation, so it may be pasted back with it.
    specs += [spec for spec in parse_specs(settings.prepare) if spec not in specs]
    transforms = [registry.make("transform", spec) for spec in specs]
    for transform in transforms:
        if isinstance(transform, Augmentation):
            raise NnkitError(f"'{transform}' varies training rows. Give it to --augment.")
    return transforms


def make_augmentations(model: Model, data: Data, index: Array) -> list[Augmentation]:
    augmentations = [
        model.registry.make("transform", s) for s in parse_specs(model.settings.augment)
    ]
    for augmentation in augmentations:
        if not isinstance(augmentation, Augmentation):
            raise NnkitError(f"'{augmentation}' is no augmentation. Give it to --prepare.")
        rows = sample_to_fit(data, index)
        augmentation.fit(rows if augmentation.on_raw_rows else model.prepare(rows), model.schema)
    return augmentations


def make_loss(settings: Settings, schema: Schema, registry: Registry) -> Loss:
    usual = "cross-entropy" if schema.classes else "squared-error"
    loss: Loss = registry.make("loss", settings.loss or usual)
    if loss.classes_only and not schema.classes:
        raise NnkitError(
            f"The loss {loss} needs classes, but the target is a number. Use --loss {usual}."
        )
    return loss
