"""Checks of the arithmetic of activations, losses and optimizers.

The first line of each check's docstring is its title in the report.
"""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

from nnkit.nn.base import Array, Loss, Optimizer
from nnkit.nn.gradcheck import differences, disagrees, has_slope, slope_fault
from nnkit.testing.base import Fault, Skip, Subject, call, normal, require

EXTREMES = (0.0, 1e-30, 100.0, 1e4, 1e9)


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

    at_extremes(run)


def at_extremes(run: Callable[[float], list[Array]]) -> None:
    for size in (sign * size for size in EXTREMES for sign in (1, -1)):
        try:
            with np.errstate(all="warn", under="ignore"), warnings.catch_warnings():
                warnings.simplefilter("error", RuntimeWarning)
                # Apple's Accelerate reports errors in sound products. Real ones show below.
                warnings.filterwarnings("ignore", ".* in (matmul|dot)")
                results = run(size)
        except RuntimeWarning as error:
            raise Fault(
                f"At the input {size:g}: {error}. Bound what goes into exp, log or a power."
            ) from None
        require(
            all(np.isfinite(one).all() for one in results),
            f"At the input {size:g} it gives NaN or infinity.",
        )


def compare(name: str, array: Array, claimed: Array, total: Callable[[], float]) -> None:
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
    compare(
        "gradient",
        outputs,
        loss.gradient(outputs, targets),
        lambda: float(loss.value(outputs, targets).sum()),
    )


def loss_extremes(subject: Subject) -> None:
    """Finite and quiet at extreme inputs."""
    loss, outputs, targets = _loss_case(subject)
    at_extremes(lambda size: [f(outputs * size, targets) for f in (loss.value, loss.gradient)])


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
    at_extremes(lambda size: [_steps(optimizer, normal(12), lambda w: np.full_like(w, size), 3)])
