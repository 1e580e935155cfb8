"""The hooks. Each returns a mapping from name to class; training then calls ordinary methods."""

from collections.abc import Mapping
from typing import Protocol

import pluggy

from nnkit.data import Dataset
from nnkit.engine import Engine, Search
from nnkit.parts import Activation, Format, Layer, Loss, Optimizer, Part, Transform

hookspec = pluggy.HookspecMarker("nnkit")
hookimpl = pluggy.HookimplMarker("nnkit")


class Hooks(Protocol):
    @hookspec
    def nnkit_activations(self) -> Mapping[str, type[Activation]]:
        """Elementwise functions and their slopes."""

    @hookspec
    def nnkit_layers(self) -> Mapping[str, type[Layer]]:
        """Steps of a network."""

    @hookspec
    def nnkit_datasets(self) -> Mapping[str, type[Dataset]]:
        """Named data sets, and readers of files."""

    @hookspec
    def nnkit_losses(self) -> Mapping[str, type[Loss]]:
        """Measures of how wrong the outputs are."""

    @hookspec
    def nnkit_optimizers(self) -> Mapping[str, type[Optimizer]]:
        """Rules that turn gradients into steps."""

    @hookspec
    def nnkit_transforms(self) -> Mapping[str, type[Transform]]:
        """Input preparation and augmentation."""

    @hookspec
    def nnkit_engines(self) -> Mapping[str, type[Engine]]:
        """Faster ways to run the training loop."""

    @hookspec
    def nnkit_formats(self) -> Mapping[str, type[Format]]:
        """Model files, each named by its extension."""

    @hookspec
    def nnkit_searches(self) -> Mapping[str, type[Search]]:
        """Ways to find weights without a gradient."""


# Each kind of plugin: the hook that registers it, and the class it extends.
KINDS: dict[str, tuple[str, type[Part]]] = {
    "activation": ("nnkit_activations", Activation),
    "layer": ("nnkit_layers", Layer),
    "dataset": ("nnkit_datasets", Dataset),
    "loss": ("nnkit_losses", Loss),
    "optimizer": ("nnkit_optimizers", Optimizer),
    "transform": ("nnkit_transforms", Transform),
    "engine": ("nnkit_engines", Engine),
    "format": ("nnkit_formats", Format),
    "search": ("nnkit_searches", Search),
}
