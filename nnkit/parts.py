"""The classes that plugins extend. Datasets are in data.py, engines and searches in engine.py."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import numpy as np

from nnkit.errors import NnkitError
from nnkit.specs import Spec, options_of

if TYPE_CHECKING:
    from nnkit.data import Schema
    from nnkit.model import Model

Array: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[Any]]
Shape: TypeAlias = tuple[int, ...]
Record: TypeAlias = dict[str, Any]


class Part:
    """Anything a plugin provides. The constructor's typed arguments are its options."""

    spec: Spec  # set by the registry: the name, every option's value and the providing package

    def lacks(self, method: str) -> NnkitError:
        return NnkitError(f"The plugin '{self}' cannot be used for this: it defines no {method}().")

    def __repr__(self) -> str:
        """The shortest SPEC that makes this part."""
        if not hasattr(self, "spec"):
            return f"{type(self).__name__}()"
        known = options_of(type(self))
        first = next(iter(known), None)
        changed = {
            "" if key == first and not isinstance(value, bool) else key: value
            for key, value in self.spec.options.items()
            if value != known[key].default
        }
        return str(Spec(self.spec.name, changed))


class Activation(Part):
    """An elementwise function y = f(z), written in plain NumPy."""

    exact: ClassVar[bool] = True  # False when `slope` is knowingly not the derivative

    def value(self, z: Array) -> Array:
        raise self.lacks("value")

    def slope(self, z: Array, y: Array) -> Array:
        """dy/dz, given the input z and the output y = value(z)."""
        raise NnkitError(
            f"The activation '{self}' has no slope, which backpropagation needs. "
            "Define slope(z, y), or train it with --evolve 200 --epochs 0."
        )


class Layer(Part):
    """One step of a network. Arrays are float32, with one row per sample."""

    params: dict[str, Array]  # trained; once built, change them only in place
    grads: dict[str, Array]  # one for each of `params`, made by the network
    state: dict[str, Array]  # saved, not trained
    exact: bool = True  # False when `backward` is knowingly not the gradient
    needs_dx: bool = True  # the network clears it where `backward` may return None
    is_activation: ClassVar[bool] = False  # a learnable activation, which --activation replaces

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Here and not in __init__, so that a subclass need not call super().__init__().
        layer = super().__new__(cls)
        layer.params, layer.grads, layer.state = {}, {}, {}
        return layer

    def outline(self, in_shape: Shape) -> tuple[Shape, int]:
        """The output shape and the number of weights, so that memory is checked before `build`."""
        return in_shape, 0

    def fold(self, activation: Activation) -> bool:
        """Take over the activation that follows this layer, or return False to leave it."""
        return False

    def build(self, in_shape: Shape, rng: np.random.Generator) -> Shape:
        """Fill `params` and `state`, and return the shape of one output row."""
        return in_shape

    def forward(self, x: Array, training: bool) -> Array:
        raise self.lacks("forward")

    def backward(self, x: Array, y: Array, dy: Array) -> Array | None:
        """Overwrite `grads` in place and return dx, for the latest training `forward`."""
        raise self.lacks("backward")


class Loss(Part):
    """How wrong the outputs are. Training follows the mean of `value` over a batch."""

    classes_only: ClassVar[bool] = False
    takes_logits: ClassVar[bool] = False  # `probabilities` is a softmax, which can be calibrated
    floor: ClassVar[float] = 1e-12  # gives a row with no positive output equal shares, not 0 / 0

    def soften(self, targets: Array) -> Array:
        """The class targets to train towards, given rows of 0 and 1."""
        return targets

    def value(self, outputs: Array, targets: Array) -> Array:
        """Each row's loss."""
        raise self.lacks("value")

    def gradient(self, outputs: Array, targets: Array) -> Array:
        """A new array with the derivative of each row's loss by that row's outputs."""
        raise self.lacks("gradient")

    def probabilities(self, outputs: Array) -> Array:
        """Each output's share of the row. A single output is the second class's probability."""
        if outputs.shape[1] == 1:
            return np.clip(outputs, 0, 1)
        shares: Array = np.maximum(outputs, self.floor)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares


class Optimizer(Part):
    """A rule that moves the weights, written in plain elementwise NumPy."""

    default_rate: float = 0.1
    slots: int = 0  # how many arrays of state it keeps, each starting at zero

    def update(
        self, weights: Array, grads: Array, state: Sequence[Array], rate: float, step: int
    ) -> None:
        """Change `weights` and `state` in place. `grads` may be spoilt; `step` counts from 1."""
        raise self.lacks("update")


class Transform(Part):
    """A step that prepares input rows. It returns new rows and leaves the given ones alone."""

    state: dict[str, Any]  # what `fit` learned, as arrays or JSON values; saved with the model

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        transform = super().__new__(cls)
        transform.state = {}
        return transform

    def fit(self, rows: Any, schema: Schema) -> None:
        """Learn `state` from training rows."""

    def check(self, rows: Any) -> list[str]:
        """Look at a whole input before it is used: refuse it, or return notes for the user."""
        return []

    def apply(self, rows: Any) -> Any:
        return rows

    def describe(self) -> list[str]:
        """For a table's encoding: what each output column holds, which exports state."""
        return []


class Augmentation(Transform):
    """A transform that varies rows at random, in training only."""

    on_raw_rows: ClassVar[bool] = False  # run before the preparation, while pixels are bytes

    def vary(self, rows: Array, rng: np.random.Generator, progress: float) -> Array:
        """`progress` runs from 0 to 1 over the whole run."""
        raise self.lacks("vary")


class Format(Part):
    """A kind of model file, registered under its extension.

    A format that stores models has `write` and `read`. One that only exports them has `export`
    and `wrote` instead.
    """

    def write(self, record: Record, path: Path) -> None:
        """Store a record: nested dicts and lists of JSON values and arrays."""
        raise self.lacks("write")

    def read(self, path: Path) -> Record:
        raise NnkitError(f"{path} is an export, which nnkit cannot open. Use the saved model.")

    def export(self, model: Model, path: Path) -> None:
        """Write `model` to `path`, which has the name that the finished file will have."""
        self.write(model.record(), path)

    def wrote(self, path: Path) -> bool:
        """Whether the file is a finished model that nnkit wrote, so that a save may replace it."""
        record = self.read(path)
        return "nnkit_format" in record and not record.get("checkpoint")
