"""An earlier model's layers, for another task: a new output layer, and frozen first layers."""

from dataclasses import replace

from nnkit.errors import NnkitError
from nnkit.model.model import Model
from nnkit.model.serialization import copy_weights, remade
from nnkit.nn.ensemble import members_of
from nnkit.nn.sequential import Sequential
from nnkit.settings.fields import Settings
from nnkit.training.architecture import DENSE, output_layer
from nnkit.training.build import layer_options, new_head, new_network
from nnkit.training.holdout import Division

ABOUT_TARGETS = ("classes", "target", "targets", "multilabel", "reconstructs", "single_output")


def replace_output(model: Model, settings: Settings, rows: Division) -> None:
    """Give the model a new last dense layer, and a head for the targets of `rows`."""
    members, registry = members_of(model.network), model.registry
    old = members[0]
    hidden = old.parts[: -len(output_layer(model.settings, 1))]
    if (last := old.parts[len(hidden)]).spec.name != DENSE:
        raise NnkitError(f"--new-output replaces a last dense layer, but this model's is '{last}'.")
    schema = replace(model.schema, **{name: getattr(rows.data, name) for name in ABOUT_TARGETS})
    model.head = new_head(settings, schema, rows.data, rows.index, registry)
    options = layer_options(settings.options, registry)
    parts = [remade(part, registry) for part in hidden] + [
        registry.make("layer", spec, options) for spec in output_layer(settings, rows.data.outputs)
    ]
    model.network = new_network(old.in_shape, parts, settings, registry)
    kept = next(i for i, one in enumerate(old.layers) if one is last)
    for source, target in zip(members, members_of(model.network), strict=True):
        copy_weights(source, target, kept)


def first_trained(network: Sequential, frozen: int) -> int:
    """The place of the layer that follows the first `frozen` of those with weights."""
    places = [i for i, layer in enumerate(network.layers) if network.arrays(layer, "params")]
    if frozen and frozen >= len(places):
        raise NnkitError(
            f"--freeze {frozen} leaves nothing to train: the model has {len(places)} layers with "
            "weights. nnkit show MODEL lists them."
        )
    return places[frozen] if frozen else 0
