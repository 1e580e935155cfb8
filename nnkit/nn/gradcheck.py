"""Derivatives against finite differences."""

from collections.abc import Callable

import numpy as np

from nnkit.errors import NnkitError
from nnkit.nn.base import Activation, Array
from nnkit.nn.derivatives import NoDerivative, derived_slope


def differences(function: Callable[[float], Array | float]) -> tuple[Array, Array]:
    """Estimates of the derivative at 0, and how far each can be trusted; a row for each step size.

    At a kink the left and right derivatives differ, and anything between them is right. The large
    step serves code that computes in float32 whatever it is given.
    """
    here = np.asarray(function(0.0), np.float64)
    estimates, margins = [], []
    for step in (1e-6, 4e-3):
        left, right = (here - function(-step)) / step, (function(step) - here) / step
        estimates.append((left + right) / 2)
        margins.append(np.abs(right - left) / 2)
    return np.array(estimates), np.array(margins)


def disagrees(claimed: Array | float, estimates: Array, margins: Array) -> Array:
    """Where `claimed` is off by more than rounding and kinks explain."""
    close = np.abs(claimed - estimates) <= margins + 2e-3 * np.abs(estimates) + 2e-4
    # Rounding noise in the small step shows as a margin far above the large step's.
    trusted = np.array([margins[0] <= margins[1] * 1.01 + 1e-6, np.ones_like(close[1])])
    wrong: Array = ~(close & trusted).any(axis=0)
    return wrong


def slope_fault(activation: Activation) -> str | None:
    """What is wrong with the activation's slope, if anything."""
    inner = np.random.default_rng(0).uniform(-4, 4, 208)
    z = np.concatenate([inner, np.geomspace(0.01, 30, 24), -np.geomspace(0.01, 30, 24)]).reshape(
        8, -1
    )
    with np.errstate(all="ignore"):
        estimates, margins = differences(
            lambda step: np.asarray(activation.value(z + step), np.float64)
        )
        claimed = np.broadcast_to(activation.slope(z.copy(), activation.value(z.copy())), z.shape)
        wrong = disagrees(claimed, estimates, margins)
    if not wrong.any():
        return None
    worst = np.unravel_index(
        np.where(wrong, np.nan_to_num(np.abs(claimed - estimates[1]), nan=np.inf), -1).argmax(),
        z.shape,
    )
    return (
        f"The slope of '{activation}' is wrong at z = {z[worst]:.4g}: "
        f"slope() gives {claimed[worst]:.4g}, "
        f"but value() changes at the rate {estimates[1][worst]:.4g} there. Fix it, delete it so "
        "that it is derived or, for a surrogate gradient, set exact = False in the class."
    )


def has_slope(activation: Activation) -> bool:
    """Whether it defines its derivative, or one can be derived."""
    try:
        require_slope(activation)
    except NoDerivative:
        return False
    return True


def require_slope(activation: Activation) -> None:
    if type(activation).slope is Activation.slope:
        derived_slope(activation)


def require_right_slope(activation: Activation) -> None:
    require_slope(activation)
    is_own = type(activation).slope is not Activation.slope
    if is_own and activation.exact and (fault := slope_fault(activation)):
        raise NnkitError(f"{fault} ({activation.spec.package})")
