"""The hooks. Most return a mapping from name to class; training then calls ordinary methods."""

from collections.abc import Callable, Mapping
from os import PathLike
from typing import Protocol

import pluggy

from nnkit.data.dataset import Dataset
from nnkit.data.transform import Transform
from nnkit.engine import Engine
from nnkit.nn.base import Activation, Initializer, Layer, Loss, Metric, Optimizer, Part, Schedule
from nnkit.registry.contracts import Callback, Format, Search

hookspec = pluggy.HookspecMarker("nnkit")
hookimpl = pluggy.HookimplMarker("nnkit")


class Hooks(Protocol):
    @hookspec
    def nnkit_activations(self) -> Mapping[str, type[Activation]]:
        """Elementwise functions and their derivatives."""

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

    @hookspec
    def nnkit_schedules(self) -> Mapping[str, type[Schedule]]:
        """Courses of the learning rate."""

    @hookspec
    def nnkit_initializers(self) -> Mapping[str, type[Initializer]]:
        """Rules for starting weights."""

    @hookspec
    def nnkit_metrics(self) -> Mapping[str, type[Metric]]:
        """Figures that judge answers."""

    @hookspec
    def nnkit_callbacks(self) -> Mapping[str, type[Callback]]:
        """Code that runs during training."""

    @hookspec
    def nnkit_presets(self) -> Mapping[str, str | PathLike[str]]:
        """Config files, by the name that --preset takes."""

    @hookspec
    def nnkit_commands(self) -> Mapping[str, Callable[..., object]]:
        """Further commands, as functions for typer."""


# Each kind of plugin that is a class, and the class that it extends.
BASES: dict[str, type[Part]] = {
    "activation": Activation,
    "layer": Layer,
    "initializer": Initializer,
    "dataset": Dataset,
    "transform": Transform,
    "loss": Loss,
    "optimizer": Optimizer,
    "schedule": Schedule,
    "metric": Metric,
    "callback": Callback,
    "search": Search,
    "engine": Engine,
    "format": Format,
}
# Every kind, and the hook that registers it.
HOOKS = {
    kind: f"nnkit_{kind}{'es' if kind in ('loss', 'search') else 's'}"
    for kind in (*BASES, "preset", "command")
}


def kind_of(plugin: object) -> str | None:
    """The kind of a part, or of its class."""
    made = plugin if isinstance(plugin, type) else type(plugin)
    return next((kind for kind, base in BASES.items() if issubclass(made, base)), None)
