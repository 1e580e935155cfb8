"""Checks of the arithmetic of activations, layers, losses and optimizers.

The first line of each check's docstring is its title in the report.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from nnkit.nn.base import Array, Layer, Loss, Optimizer
from nnkit.nn.gradcheck import differences, disagrees, has_slope, slope_fault
from nnkit.nn.sequential import Sequential
from nnkit.testing.base import Fault, Skip, Subject, call, normal, require

EXTREMES = (0.0, 1e-30, 100.0, 1e4, 1e9)
IN_SHAPES = ((6,), (7, 6, 2))  # a row of numbers, and a picture with channels


def activation_types(subject: Subject) -> None:
    """Keeps float32, the shape and its input."""
    activation, z = subject.make(), normal(5, 7)
    y = call("value", activation.value, z, shape=z.shape)
    if has_slope(activation):
        call("slope", activation.slope, z, y, shape=z.shape)
    require(
        np.allclose(activation.value(z[:2, :3].copy()), y[:2, :3], atol=1e-6, equal_nan=True),
        "value is not elementwise: one input's result depends on the others. Make it a layer.",
    )


def slope(subject: Subject) -> None:
    """Derivative against finite differences."""
    activation = subject.make()
    if not has_slope(activation):
        raise Skip("it has no derivative, so only --evolve can train it")
    if not activation.exact:
        raise Skip("it declares a surrogate gradient")
    if fault := slope_fault(activation):
        raise Fault(fault)


def activation_extremes(subject: Subject) -> None:
    """Finite and quiet at extreme inputs."""
    activation = subject.make()

    def run(size: float) -> list[Array]:
        z = np.full((2, 2), size, np.float32)
        y = activation.value(z)
        return [y, activation.slope(z, y)] if has_slope(activation) else [y]

    _at_extremes(run)


def _at_extremes(run: Callable[[float], list[Array]]) -> None:
    for size in (sign * size for size in EXTREMES for sign in (1, -1)):
        try:
            with np.errstate(all="raise", under="ignore"):
                results = run(size)
        except FloatingPointError as error:
            raise Fault(
                f"At the input {size:g}: {error}. Bound what goes into exp, log or a power."
            ) from None
        require(
            all(np.isfinite(one).all() for one in results),
            f"At the input {size:g} it gives NaN or infinity.",
        )


def built(subject: Subject) -> list[Sequential]:
    """The layer alone in a network, for each kind of input that it takes."""
    stacks, refusal = [], None
    for shape in IN_SHAPES:
        try:
            stack = Sequential(shape, [subject.make()], np.random.default_rng(0))
            stack.forward(normal(4, *shape))
        except Exception as error:  # a layer need not take both kinds
            refusal = refusal or error
            continue
        stack.layers[0].needs_dx = True
        stack.params += 0.3 * normal(stack.params.size)  # zeros and ones hide mistakes
        stacks.append(stack)
    if refusal and not stacks:
        raise refusal
    return stacks


def _passes(stack: Sequential, x: Array) -> tuple[Array, Array]:
    layer, shape = stack.layers[0], (len(x), *stack.shapes[1])
    call("forward", layer.forward, x, False, shape=shape)
    y = call("forward", layer.forward, x, True, shape=shape)
    return y, call("backward", layer.backward, x, y, normal(*shape, seed=1), shape=x.shape)


def layer_types(subject: Subject) -> None:
    """Keeps float32 and its input, and overwrites its grads in place."""
    for stack in built(subject):
        layer = stack.layers[0]
        stack.grads[:] = np.nan
        _passes(stack, normal(5, *stack.in_shape))
        stack.require_shared()
        for name, grad in layer.grads.items():
            require(
                np.isfinite(grad).all(),
                f"backward must overwrite grads['{name}'], not skip it or add to it.",
            )


def layer_gradients(subject: Subject) -> None:
    """Gradients against finite differences."""
    for stack in built(subject):
        layer = stack.layers[0]
        if not layer.exact:
            raise Skip("it declares its gradient inexact")
        x = normal(5, *stack.in_shape).astype(np.float64)
        for arrays in (layer.params, layer.grads):
            arrays.update({name: array.astype(np.float64) for name, array in arrays.items()})
        dy, chance = (
            normal(5, *stack.shapes[1], seed=1).astype(np.float64),
            stack.rng.bit_generator.state,
        )
        forward = partial(_repeatable_forward, layer, x, stack.rng, chance)
        dx = layer.backward(x, forward(), dy)
        if dx is None:
            raise Fault("backward returns no dx, though needs_dx is set.")
        claims = {"dx": (x, dx.copy())} | {
            f"grads['{k}']": (layer.params[k], g.copy()) for k, g in layer.grads.items()
        }
        for name, (array, claimed) in claims.items():
            _compare(name, array, claimed, lambda f=forward, dy=dy: float((f() * dy).sum()))  # type: ignore[misc]


def _repeatable_forward(layer: Layer, x: Array, rng: np.random.Generator, chance: object) -> Array:
    rng.bit_generator.state = chance  # type: ignore[assignment]
    return layer.forward(x, True)


def _compare(name: str, array: Array, claimed: Array, total: Callable[[], float]) -> None:
    """Nudge entries of `array` in place, and see whether `total` moves as `claimed` says."""

    def nudged(place: tuple[np.intp, ...], step: float) -> float:
        before = array[place]
        array[place] = before + step
        result = total()
        array[place] = before
        return result

    for flat in np.random.default_rng(0).permutation(array.size)[:60]:
        place = np.unravel_index(flat, array.shape)
        estimates, margins = differences(partial(nudged, place))
        require(
            not disagrees(claimed[place], estimates, margins),
            f"{name} is wrong at {list(map(int, place))}, where the value is {array[place]:.4g}: "
            f"it gives {claimed[place]:.4g}, but finite differences give {estimates[1]:.4g}.",
        )


def short_batch(subject: Subject) -> None:
    """Takes a short last batch."""
    for stack in built(subject):
        x, layer = normal(8, *stack.in_shape), stack.layers[0]
        for rows in (8, 3, 1, 8):
            finite = all(np.isfinite(one).all() for one in _passes(stack, x[:rows]))
            require(finite, f"A batch of {rows} gives NaN or infinity.")
        whole = layer.forward(x, False).copy()
        require(
            np.allclose(layer.forward(x[:3], False), whole[:3], atol=1e-4),
            "Outside training, a row's output must not depend on chance or on the other rows.",
        )


def layer_extremes(subject: Subject) -> None:
    """Finite and quiet at extreme inputs."""
    for stack in built(subject):
        x = np.abs(normal(4, *stack.in_shape))
        _at_extremes(lambda size, stack=stack, x=x: list(_passes(stack, x * size)))  # type: ignore[misc]


def _loss_case(subject: Subject) -> tuple[Loss, Array, Array]:
    """Outputs between 0 and 1, which suit a loss on probabilities as well as one on scores."""
    loss, outputs = subject.make(), np.random.default_rng(0).uniform(0.05, 0.95, (5, 3))
    targets = loss.soften(np.eye(3, dtype=np.float32)[[0, 2, 1, 1, 0]])
    return loss, outputs.astype(np.float32), targets


def loss_types(subject: Subject) -> None:
    """Keeps float32 and its input, for any number of rows."""
    loss, outputs, targets = _loss_case(subject)
    for rows in (5, 1):
        call("value", loss.value, outputs[:rows], targets[:rows], shape=(rows,))
        gradient = call("gradient", loss.gradient, outputs[:rows], targets[:rows], shape=(rows, 3))
        require(not np.shares_memory(gradient, outputs), "gradient must return a new array.")
    p = call("probabilities", loss.probabilities, outputs, shape=outputs.shape)
    require(np.allclose(p.sum(axis=1), 1, atol=1e-4), "Each row's probabilities must add up to 1.")


def loss_gradient(subject: Subject) -> None:
    """Gradient against finite differences."""
    loss, *arrays = _loss_case(subject)
    outputs, targets = (array.astype(np.float64) for array in arrays)
    _compare(
        "gradient",
        outputs,
        loss.gradient(outputs, targets),
        lambda: float(loss.value(outputs, targets).sum()),
    )


def loss_extremes(subject: Subject) -> None:
    """Finite and quiet at extreme inputs."""
    loss, outputs, targets = _loss_case(subject)
    _at_extremes(lambda size: [f(outputs * size, targets) for f in (loss.value, loss.gradient)])


def _steps(
    optimizer: Optimizer, weights: Array, gradient: Callable[[Array], Array], count: int
) -> Array:
    """One that needs whole parameters gets a matrix and a vector."""
    weights, state = weights.copy(), np.zeros((optimizer.slots, len(weights)), np.float32)
    for step in range(1, count + 1):
        arrays = [weights, gradient(weights), *state]
        portions = [arrays]
        if optimizer.needs == "parameters":
            portions = [[a[:-4].reshape(-1, 4) for a in arrays], [a[-4:] for a in arrays]]
        for params, grads, *own in portions:
            optimizer.update(params, grads, own, optimizer.default_rate, step)
    return weights


def descends(subject: Subject) -> None:
    """Goes down a bowl."""
    start = normal(20)
    end = _steps(subject.make(), start, np.copy, 300)
    require(
        not np.array_equal(start, end),
        "update leaves the weights as they are. Change them in place: weights -= ...",
    )
    require(
        end @ end < 0.95 * (start @ start),
        f"After 300 steps, the sum of squares went from {start @ start:.3g} to {end @ end:.3g}.",
    )


def elementwise(subject: Subject) -> None:
    """Gives the same steps on pieces of the weights."""
    if (needs := subject.make().needs) != "slices":
        require(needs in ("parameters", "everything"), f"needs cannot be {needs!r}.")
        raise Skip(f"it needs {needs}, and gets no pieces")
    start = normal(20)
    # Gradients unlike the weights, or a ratio of their norms would be the same in every piece.
    pull = normal(20, seed=1) * np.geomspace(0.01, 100, 20, dtype=np.float32)
    whole, *halves = (
        _steps(subject.make(), start[part], partial(np.add, pull[part]), 5)
        for part in (slice(None), slice(7), slice(7, None))
    )
    require(
        np.allclose(whole - start, np.concatenate(halves) - start, rtol=1e-3, atol=1e-6),
        "update is called on pieces of the weights, "
        "so it must be elementwise and keep its state in `slots`. "
        'If it takes norms, set needs = "parameters" or "everything" in the class.',
    )


def optimizer_extremes(subject: Subject) -> None:
    """Finite and quiet at extreme gradients."""
    optimizer = subject.make()
    _at_extremes(lambda size: [_steps(optimizer, normal(12), lambda w: np.full_like(w, size), 3)])
