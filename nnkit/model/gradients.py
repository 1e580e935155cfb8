"""Gradients of a finished model, which is left as it is: by its raw inputs, and layer by layer."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from nnkit.errors import NnkitError
from nnkit.nn.base import Array, Layer
from nnkit.nn.ensemble import members_of
from nnkit.nn.sequential import backward

if TYPE_CHECKING:
    from nnkit.model.model import Model

ROWS_AT_ONCE = 256
MAX_MIXED = 2048  # inputs that are nudged one by one
NUDGE = 2e-3  # of a prepared input: well above float32's rounding, and below a ramp's height


def gradient_sizes(model: Model, rows: Any, y: Array) -> list[tuple[str, float]]:
    """Each layer with weights, and the length of a typical row's gradient when it arrives."""
    network = members_of(copy.deepcopy(model.network))[0]
    activations, sizes = network.forward(model.prepare(rows), training=True), []
    dy: Any = model.loss.gradient(activations[-1], model.head.targets(y))
    for i, layer in reversed([*enumerate(network.layers)]):
        if network.arrays(layer, "params"):
            sizes.append(
                (network.names[i], float(np.square(dy, dtype=float).sum() / len(y)) ** 0.5)
            )
        if (dy := backward([layer], activations[i : i + 2], dy)) is None:
            break
    return sizes[::-1]


def input_gradient(model: Model, rows: Any, targets: Any) -> Array:
    gradient, raw, head = InputGradient(model), model.raw(rows), model.head
    model.check(raw)
    y = None if targets is None else head.counted(targets, len(raw))

    def dy(outputs: Array, part: slice) -> Array:
        if y is None and model.schema.task == "regression":
            return np.asarray((head.values(outputs + 0.01) - head.values(outputs - 0.01)) * 50)
        own = head.classes(outputs) if model.classes else head.values(outputs)
        return head.sharp_gradient(outputs, own if y is None else y[part])

    is_array = isinstance(rows, np.ndarray | list | tuple) and np.size(rows) == raw.size
    return gradient(raw, dy).reshape(np.shape(rows) if is_array else raw.shape)


class InputGradient:
    """Backpropagation carried on through the first layer and the preparation."""

    def __init__(self, model: Model) -> None:
        if model.schema.encoding or model.network.layers[0].takes_ids:
            raise NnkitError("Categories, dates and ids have no gradient. Use nnkit.explain.")
        self.prepare, self.network = model.prepare, copy.deepcopy(model.network)
        for layer in self.network.all_layers:
            layer.needs_dx = True
            if len(layer.members()) == 1:
                _as_in_prediction(layer)

    def __call__(self, rows: Array, dy: Callable[[Array, slice], Array]) -> Array:
        """`dy` gives the gradient by the outputs of some of the rows."""
        found = np.zeros(rows.shape)
        for start in range(0, len(rows), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            activations = self.network.forward(self.prepare(rows[part]), training=True)
            dx = backward(self.network.layers, activations, dy(activations[-1], part).astype("f4"))
            assert dx is not None
            found[part] = _pulled_back(
                self.prepare, rows[part].astype(float), dx.reshape(len(dx), -1)
            )
        return found


def _as_in_prediction(layer: Layer) -> None:
    """`backward` follows a training pass, which for dropout or batch norm is another function."""
    own_forward, own_backward, differs = layer.forward, layer.backward, False

    def forward(x: Array, training: bool) -> Array:
        nonlocal differs
        y, state = np.array(own_forward(x, False)), copy.deepcopy(layer.state)
        differs = not np.allclose(own_forward(x, True), y, atol=1e-6)
        layer.state.update(state)
        return y

    def backward(x: Array, y: Array, dy: Array) -> Array | None:
        if not differs:
            return own_backward(x, y, dy)

        def flat(rows: Array) -> Array:
            return own_forward(rows.reshape(x.shape).astype(x.dtype), False).reshape(len(x), -1)

        dx = _pulled_back(flat, x.reshape(len(x), -1).astype(float), dy.reshape(len(x), -1))
        return dx.reshape(x.shape).astype(x.dtype)

    vars(layer).update(forward=forward, backward=backward)


def _pulled_back(function: Callable[[Array], Array], x: Array, dy: Array) -> Array:
    """The gradient by `x`, from central differences: of all columns at once, if elementwise."""

    def change(step: Array) -> Array:
        return np.asarray(function(x + step) - function(x - step), float)

    width = x.shape[1]
    some = np.random.default_rng(0).random((width,)) < 0.5
    is_elementwise = (
        dy.shape == x.shape and width > 16 and not change(np.where(some, 1.0, 0.0))[:, ~some].any()
    )
    if not is_elementwise and width > MAX_MIXED:
        raise NnkitError(f"A step that mixes over {MAX_MIXED:,} inputs has no gradient here.")
    dx = np.zeros(x.shape)
    for columns in (
        [np.ones(width)] if is_elementwise else (np.arange(width) == i for i in range(width))
    ):
        size = np.full(width, 0.01)
        for _ in range(5):  # the columns' units are unknown, so the step is fitted to its effect
            moved, step = change(size * columns), size
            effect = np.abs(moved).max(axis=0 if is_elementwise else None)
            if np.all((effect == 0) | (abs(np.log(effect / NUDGE + 1e-30)) < 1.5)) and np.any(
                effect
            ):
                break
            size = size * np.clip(NUDGE / (effect + 1e-30), 1e-3, 1e3)
        terms = moved * dy
        dx += columns * (terms if is_elementwise else terms.sum(axis=1, keepdims=True)) / (2 * step)
    return dx
