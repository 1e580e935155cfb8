"""Activations, learnable ones, and dropout."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nnkit import Activation, Array, Layer, Shape
from nnkit.nn.derivatives import differentiate
from nnkit.nn.sequential import Activate
from nnkit.nn.tracing import Formula, Untraceable, samples_of, trace, trace_slope, trace_value
from nnkit_builtins.layers import Dropout
from nnkit_numba.formulas import substituted
from nnkit_numba.general.plan import Plan, Planned


def is_traceable(activation: Activation) -> bool:
    try:
        trace_value(activation), trace_slope(activation)
    except Untraceable:
        return False
    return True


def compiler_of(layer: Layer, in_shape: Shape) -> Callable[..., Planned] | None:
    """For a layer that is one formula of each input and of weights that go by its channel."""
    if type(layer) is Activate:
        is_known = is_traceable(layer.activation)
        return (
            (lambda plan, _, x, shape: activated(plan, layer.activation, x)) if is_known else None
        )
    shapes = {array.shape for array in layer.params.values()}
    if layer.state or len(layer.members()) > 1 or not shapes <= {in_shape[-1:], (1,)}:
        return None
    try:
        return partial(_learnable, *_formulas(layer, in_shape))
    except Exception:  # whatever the stand-ins cannot do, NumPy will
        return None


def activated(plan: Plan, activation: Activation | None, z: Array) -> Planned:
    if activation is None:
        return z, lambda dy: dy
    y, value = plan.new(*z.shape), trace_value(activation)
    plan.by_rows(lambda z: substituted(value, {"z": z}), [y], z)

    def backward(dy: Array) -> Array:
        slope = trace_slope(activation)
        plan.by_rows(lambda dy, z, y: dy * substituted(slope, {"z": z, "y": y})[0], [dy], dy, z, y)
        return dy

    return y, backward


def dropout(plan: Plan, layer: Dropout, x: Array, shape: Shape) -> Planned:
    """The layer draws its own masks, so that they are the plain loop's."""
    if not plan.training:
        return x, lambda dy: dy
    mask = plan.new(*x.shape)
    plan.python(lambda: np.copyto(mask, layer.draw_mask(x.shape)))

    def masked(array: Array) -> Array:
        plan.by_rows(np.multiply, [out := plan.new(*x.shape)], array, mask)
        return out

    return masked(x), masked


def _formulas(layer: Layer, in_shape: Shape) -> tuple[Formula, list[Formula]]:
    """y, and its derivatives by the input and each parameter, if `backward` agrees with them."""
    twin, x = copy.deepcopy(layer), samples_of(4, *in_shape)
    params = {name: a + samples_of(*a.shape) / 50 for name, a in twin.params.items()}
    samples = {"z": x} | {f"params {name}": array for name, array in params.items()}

    def forward(x: Any, *params: Any, training: bool = True) -> list[Any]:
        twin.params = dict(zip(layer.params, params, strict=True))
        return [twin.forward(x, training)]

    value = trace(layer, forward, samples)
    if any(np.ndim(node.value) for node in value.steps):
        raise Untraceable("it holds an array of its own")
    slopes, dy = [differentiate(value, name) for name in samples], np.cos(np.float32(7) * x + 1)
    predicted, y = (forward(*samples.values(), training=mode)[0] for mode in (False, True))
    twin.needs_dx = True
    wanted: list[Any] = [twin.backward(x, y, dy), *twin.grads.values()]
    got = [dy * slope.evaluate(samples | {"y": y})[0] for slope in slopes]
    got[1:] = [a.reshape(-1, b.size).sum(0) for a, b in zip(got[1:], params.values(), strict=True)]
    pairs = zip([predicted, *got], [y, *wanted], strict=True)
    if not all(np.allclose(a, b, 1e-3, 1e-4 * np.abs(b).max()) for a, b in pairs):
        raise Untraceable("its backward pass is not its formula's derivative")
    return value, slopes


def _learnable(
    value: Formula, slopes: list[Formula], plan: Plan, layer: Layer, x: Array, shape: Shape
) -> Planned:
    y, params = plan.new(*x.shape), [plan.values(layer, name) for name in layer.params]

    def applied(formula: Formula, *tracers: Any) -> Any:
        return substituted(formula, dict(zip([*value.inputs, "y"], tracers, strict=False)))[0]

    def chained(slope: Formula, dy: Any, *tracers: Any) -> Any:
        return dy * applied(slope, *tracers)

    plan.by_rows(partial(applied, value), [y], x, *params)

    def backward(dy: Array) -> Array:
        for name, slope in zip(layer.params, slopes[1:], strict=True):
            partials = plan.gradient(plan.weights.of(layer, name))
            for i, rows in plan.chunks():
                inputs = dy[rows], x[rows], *params, y[rows]
                plan.sums(partial(chained, slope), [partials[i]], *inputs)
        plan.by_rows(partial(chained, slopes[0]), [dy], dy, x, *params, y)
        return dy

    return y, backward
