"""What a network is made of and trained with. Plugins extend these classes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from nnkit.errors import NnkitError
from nnkit.nn.derivatives import derived_slope
from nnkit.options import options_of
from nnkit.specs import Spec

Array: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[Any]]
Shape: TypeAlias = tuple[int, ...]
Task: TypeAlias = Literal["classification", "regression", "multilabel"]


class Part:
    """Anything a plugin provides. The constructor's typed arguments are its options."""

    spec: Spec  # set by the registry: the name, every option's value and the providing package
    _arguments: dict[str, Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Here and not in __init__, so that a subclass need not call super().__init__(). Through
        # vars(), which a frozen dataclass allows.
        part = super().__new__(cls)
        vars(part)["_arguments"] = dict(zip(options_of(cls), args, strict=False)) | kwargs
        return part

    def __init_subclass__(cls) -> None:
        # A part's repr is its SPEC, and a dataclass replaces one that is only inherited.
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]

    def inner_parts(self) -> dict[str, Sequence[Part]]:
        """The options that are lists of parts, as a combinator's layers are."""
        lists = {k: v for k, v in self._arguments.items() if isinstance(v, list | tuple) and v}
        return {k: v for k, v in lists.items() if all(isinstance(one, Part) for one in v)}

    def lacks(self, method: str) -> NnkitError:
        """The error for a method that a plugin should have defined."""
        return NnkitError(f"The plugin '{self}' cannot be used for this: it defines no {method}().")

    def __repr__(self) -> str:
        """The shortest SPEC that makes this part or, before it has a name, its Python call."""
        if not hasattr(self, "spec"):
            arguments = ", ".join(f"{key}={value!r}" for key, value in self._arguments.items())
            return f"{type(self).__name__}({arguments})"
        known = options_of(type(self))
        first = next(iter(known), None)
        changed = {
            "" if key == first and not isinstance(value, bool) else key: value
            for key, value in self.spec.options.items()
            if value != known[key].default
        }
        return str(Spec(self.spec.name, changed))


def all_parts(parts: Iterable[Part]) -> Iterator[Part]:
    """Each part, followed by those inside it."""
    for part in parts:
        yield part
        for inner in part.inner_parts().values():
            yield from all_parts(inner)


class Activation(Part):
    """An elementwise function y = f(z), written in plain NumPy."""

    exact: ClassVar[bool] = True  # False when `slope` is a surrogate gradient

    def value(self, z: Array) -> Array:
        raise self.lacks("value")

    def slope(self, z: Array, y: Array) -> Array:
        """The derivative dy/dz, given z and y = value(z). Unless defined, it is derived."""
        slope: Array = derived_slope(self).evaluate({"z": z, "y": y})[0]
        return slope


class Layer(Part):
    """One step of a network. Arrays are float32, with one row per sample."""

    params: dict[str, Array]  # trained; once built, change them only in place
    grads: dict[str, Array]  # one for each of `params`, made by the network
    state: dict[str, Array]  # saved, not trained
    exact: bool = True  # False when `backward` is knowingly not the gradient
    needs_dx: bool = True  # the network clears it where `backward` may return None
    takes_ids: bool = False  # as the first layer, it wants whole numbers as they are
    is_activation: ClassVar[bool] = False  # a learnable activation, which --activation replaces

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        layer = super().__new__(cls, *args, **kwargs)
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

    def onnx_operator(self) -> Operator | None:
        """An operator on pictures that ONNX can use in place of the traced `forward`."""
        return None

    def members(self, path: str = "", found: dict[str, Layer] | None = None) -> dict[str, Layer]:
        """Itself, and the layers in its attributes and their lists, whose weights train with it."""
        found, own = (found or {}) | {path: self}, set(map(id, self.params.values()))
        for name, value in vars(self).items():
            for place, inner in _layers_in(value, name) if name != "_arguments" else []:
                # One whose arrays this layer has listed as its own is trained through those.
                is_new = all(inner is not layer for layer in found.values())
                if is_new and own.isdisjoint(map(id, inner.params.values())):
                    found = inner.members(f"{path}{place}.", found)
        return found


Layers: TypeAlias = Sequence[Layer | Activation]  # as an option, SPECs in brackets


class Operator(NamedTuple):
    """An ONNX operator's name, its inputs after the picture, and its attributes."""

    name: str
    constants: list[Array]
    attributes: dict[str, Any]


def _layers_in(value: Any, name: str) -> Iterator[tuple[str, Layer]]:
    if isinstance(value, Layer):
        yield name, value
    elif isinstance(value, list | tuple | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _layers_in(item, f"{name}.{key}")


class Initializer(Part):
    """A rule for a layer's starting weights."""

    def weights(
        self, shape: Shape, fan_in: int, activation: Activation | None, rng: np.random.Generator
    ) -> Array:
        """Each unit has `fan_in` inputs, and `activation` follows it. Draw only from `rng`."""
        raise self.lacks("weights")

    def biases(self, shape: Shape, rng: np.random.Generator) -> Array:
        return np.zeros(shape, np.float32)


class Loss(Part):
    """How wrong the outputs are. Training follows the mean of `value` over a batch."""

    classes_only: ClassVar[bool] = False
    takes_logits: ClassVar[bool] = False  # `probabilities` is a softmax, which can be calibrated
    floor: ClassVar[float] = 1e-12  # gives a row with no positive output equal odds, not 0 / 0

    def soften(self, targets: Array) -> Array:
        """The class targets to train towards, given one-hot rows."""
        return targets

    def value(self, outputs: Array, targets: Array) -> Array:
        """Each row's loss."""
        raise self.lacks("value")

    def gradient(self, outputs: Array, targets: Array) -> Array:
        """A new array with the derivative of each row's loss by that row's outputs."""
        raise self.lacks("gradient")

    def probabilities(self, outputs: Array) -> Array:
        """Each output's fraction of the row. A single output is the second class's probability."""
        if outputs.shape[1] == 1:
            return np.clip(outputs, 0, 1)
        positive: Array = np.maximum(outputs, self.floor)
        positive /= positive.sum(axis=1, keepdims=True)
        return positive

    def label_probabilities(self, outputs: Array) -> Array:
        """Where a row may have several labels: each one's own probability."""
        return np.clip(outputs, 0, 1)


class Optimizer(Part):
    """A rule that moves the weights against their gradients.

    `needs` says what one call of `update` must see: any slice of the weights, if the rule is
    elementwise; each parameter, such as one layer's W, whole and in its shape; or everything, as
    one vector.
    """

    default_rate: float = 0.1  # the learning rate
    slots: int = 0  # how many arrays of state it keeps, shaped as the weights and zero at first
    needs: ClassVar[Literal["slices", "parameters", "everything"]] = "slices"

    def update(
        self, weights: Array, grads: Array, state: Sequence[Array], rate: float, step: int
    ) -> None:
        """Change `weights` and `state` in place. `grads` may be spoilt; `step` counts from 1."""
        raise self.lacks("update")


class Schedule(Part):
    """The course of the learning rate over a run."""

    def factor(self, progress: float) -> float:
        """What multiplies the learning rate, for progress from 0 to 1."""
        raise self.lacks("factor")


class Metric(Part):
    """A figure that judges answers. Unlike a loss, it needs no gradient."""

    higher_is_better: ClassVar[bool] = True
    task: ClassVar[Task | tuple[Task, ...] | None] = None  # None suits all
    takes_answers: ClassVar[bool] = False  # 1 or 0 for each class, in place of its probability

    def suits(self, task: str) -> bool:
        return self.task is None or task in np.ravel(self.task)

    def value(self, targets: Array, outputs: Array) -> float:
        """Of class indices and a matrix of probabilities, or of targets and their predictions."""
        raise self.lacks("value")
